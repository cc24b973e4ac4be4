/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What the stack probes and the stack source share: a copy of a stack, which threads are of
 * interest, and what the probes remember of each thread. Ids are those of tracetop's pid namespace
 * unless they are called global.
 */
#pragma once

#include "../../symbols/python_walk.h"

#define COPY_STACK_BYTES (64 << 10)
#define COPY_PAGE_BYTES 4096
#define COPY_KERNEL_FRAMES 64
#define COPY_REGISTERS 32

/* Each becomes the event of the same name in event/stack_events.def. */
enum copy_kind {
	COPY_CPU,
	COPY_ASLEEP,
	COPY_SLEPT,
	COPY_WAITED,
	COPY_WAKER,
};

/* The members from `from_ns` to `count` are as in struct seen_stack_event. */
struct stack_copy {
	__u64 time_ns; /* when it was taken */
	__u64 from_ns;
	__u64 to_ns;
	__u64 weight_ns;
	__u32 count;
	__s32 pid, tid;
	__s32 woken_pid, woken_tid;
	__u8 kind;
	__u8 kernel_count;
	__u8 has_registers;
	__u8 walked_python;
	__u32 size; /* of `bytes` */
	__u32 slot; /* COPY_ASLEEP: the index of its thread's off_cpu_slot */
	__u64 pc;
	__u64 registers[COPY_REGISTERS]; /* by their DWARF numbers */
	__u64 kernel[COPY_KERNEL_FRAMES];
	struct python_stack python;
	__u8 bytes[]; /* from the stack pointer up */
};

/* Ids share the entries of these tables. A collision only takes a stack that nobody wanted. */
#define INTEREST_SLOTS 16384

/* Only the capture thread writes it. */
struct stack_interest {
	__u32 changes; /* grows whenever something new is of interest */
	__u32 now_ticks; /* a coarse clock */
	__s32 opened_pid;
	__u8 selects_all;
	__u8 wants_selected_sleeps;
	__u16 selected[INTEREST_SLOTS]; /* by pid: how many of those processes are selected */
	__u32 followed_until_ticks[INTEREST_SLOTS]; /* by tid */
};

#ifdef __bpf__
#define INTEREST_READ(place) READ_ONCE(place)
#else
#define INTEREST_READ(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#endif

static inline __attribute__((always_inline)) int
interest_selects(const struct stack_interest *interest, __u32 pid)
{
	return INTEREST_READ(interest->selects_all) ||
	       INTEREST_READ(interest->selected[pid % INTEREST_SLOTS]);
}

/* Whether the user has opened the thread's process, or a wait chain leads through the thread. */
static inline __attribute__((always_inline)) int
interest_follows(const struct stack_interest *interest, __u32 pid, __u32 tid)
{
	return (__u32)INTEREST_READ(interest->opened_pid) == pid ||
	       INTEREST_READ(interest->followed_until_ticks[tid % INTEREST_SLOTS]) >
		       INTEREST_READ(interest->now_ticks);
}

enum off_cpu_phase {
	PHASE_RUNNING,
	PHASE_RUNNABLE,
	PHASE_ASLEEP,
	PHASE_WOKEN, /* from a sleep whose stack is to be taken when the thread runs again */
	PHASE_WAITED, /* it has just got a CPU after a long wait */
};

/* One cache line. A thread whose slot another has taken starts afresh at its next switch. */
struct off_cpu_slot {
	__s32 global_tid;
	__s32 pid, tid; /* 0 if it is to have no stacks but CPU samples */
	__u32 short_sleeps; /* since the last of them was sampled */
	__u64 since_ns; /* the start of its sleep or wait, or 0 if that was not seen */
	__u64 woken_ns;
	__s64 credit_ns; /* the short sleep that brings this up to 0 is sampled */
	__u64 weight_ns; /* of the sampled sleep, or 0 for one that stands for itself */
	__u32 usual_sleep_us; /* the longest of its recent long sleeps */
	__u32 usual_wait_us;
	__u8 phase;
	__u8 blocked; /* the sleep is uninterruptible, or on a lock */
	__u8 wanted; /* all its sleeps were wanted, when a probe last looked */
	__u8 scanned; /* the scan has tried to copy the stack of this sleep... */
	__u8 copied; /* ...and has succeeded */
	__u8 thinning; /* its sleeps are sampled 2^thinning times as rarely as usual */
	__u8 kernel;
};

#define OFF_CPU_SLOTS 16384
#define SLOTS_PER_GROUP 32

/* The one entry of the map `stack_control`, which the stack source maps. */
struct stack_control {
	__u32 enabled;
	__s32 own_pid;
	__s32 parser_pid;
	__u32 sample_period_ns;
	__u64 missed __attribute__((aligned(64)));
	__u32 scan_found_no_room;
	__u32 unread_copies; /* roughly how many the ring has */
	struct stack_interest interest __attribute__((aligned(64)));
	/* Not 0 if a slot of the group may have a sleep that is `blocked` or `wanted`. */
	__u8 due_groups[OFF_CPU_SLOTS / SLOTS_PER_GROUP] __attribute__((aligned(64)));
	struct off_cpu_slot slots[OFF_CPU_SLOTS];
};
