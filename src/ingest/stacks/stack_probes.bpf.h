/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Decides which stacks are copied. A switch only stamps the thread's slot. The wake-up then knows
 * the length of the sleep, and if that is worth a stack, copies the waker's own and leaves a mark.
 * The sleeper finds the mark when it runs again, still inside the call that it slept in.
 *
 * A long sleep is worth a stack if it was blocked, if the thread is wanted, or if it is unusual for
 * the thread. Threads that idle in a steady rhythm therefore cost no copies.
 *
 * The loader leaves out the programs whose names end in "_stack" if stacks are off.
 */
#pragma once

#include "../bpf/lock_probes.bpf.h"
#include "stack_copy.bpf.h"

#define LONG_OFF_CPU_NS 10000000ULL
#define UNUSUAL_FACTOR 3
#define THINNING_LIMIT 8

/* Each CPU has two token buckets for the copies that are not CPU samples. */
enum copy_bucket {
	BUCKET_WANTED, /* for the threads that were asked for */
	BUCKET_TELLING, /* for sleeps and waits that look like trouble */
	BUCKET_COUNT
};

#define TOKEN_NS (1000000000ULL / 35)
#define BUCKET_TOKENS 256
/* What must be left of BUCKET_TELLING, so that the less telling stacks cannot crowd out others. */
#define RESERVE_BLOCKED 0
#define RESERVE_UNUSUAL 32
#define RESERVE_FIRST 96 /* a new thread's, for which nothing is usual yet */
#define RESERVE_ORDINARY 160
#define RESERVE_UNSELECTED 104 /* on top of those */

#define STATE_DEAD 0x80
#define STATE_NOLOAD 0x400
/* The futex value of a Rust thread that idles in a channel or a pool. It looks like a lock's. */
#define RUST_PARKED 0xffffffff

/* The time at which the bucket was empty, had it never overflowed. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u64));
	__uint(max_entries, BUCKET_COUNT);
} stack_buckets SEC(".maps");

/* The tokens that are left after this one, or -1 if the bucket is down to `reserve`. */
__noinline int take_token(__u32 bucket, __u64 now_ns, __u32 reserve)
{
	__s64 *empty_ns = bpf_map_lookup_elem(&stack_buckets, &bucket);
	__s64 full_ns = BUCKET_TOKENS * TOKEN_NS;

	if (!empty_ns)
		return -1;
	if ((__s64)now_ns - *empty_ns > full_ns)
		*empty_ns = (__s64)now_ns - full_ns;
	if ((__s64)now_ns - *empty_ns < (__s64)((reserve + 1) * TOKEN_NS))
		return -1;
	*empty_ns += TOKEN_NS;
	return (int)((now_ns - *empty_ns) / TOKEN_NS);
}

static __always_inline struct off_cpu_slot *slot_of(struct stack_control *control, __u32 global_tid)
{
	return &control->slots[global_tid % OFF_CPU_SLOTS];
}

static __always_inline bool wants_sleeps(const struct stack_control *control, __s32 pid, __s32 tid)
{
	const struct stack_interest *interest = &control->interest;

	if (!tid || pid == control->parser_pid)
		return false;
	return interest_follows(interest, pid, tid) ||
	       (interest->wants_selected_sleeps && interest_selects(interest, pid));
}

/* Sleeps shorter than this are sampled. */
static __always_inline __u64 short_limit_ns(const struct off_cpu_slot *slot)
{
	return LONG_OFF_CPU_NS << (slot->thinning & 15);
}

/* It is random, so that it cannot keep step with a program's own rhythm. */
static __always_inline __u64 next_sample_gap_ns(const struct off_cpu_slot *slot)
{
	__u64 least_ns = short_limit_ns(slot);

	return least_ns + (least_ns * (bpf_get_prandom_u32() & 0xffff) >> 15);
}

static __always_inline void claim_slot(struct stack_control *control, struct task_struct *task)
{
	struct off_cpu_slot *slot = slot_of(control, task->pid);

	__builtin_memset(slot, 0, sizeof(*slot));
	slot->global_tid = task->pid;
	slot->kernel = is_kernel_thread(task);
	slot->credit_ns = -(__s64)next_sample_gap_ns(slot);
	slot->pid = local_tid(task->group_leader);
	/* Naming a stack makes tracetop sleep, which must not give it more stacks to name. */
	if (slot->pid != control->own_pid)
		slot->tid = local_tid(task);
	slot->wanted = wants_sleeps(control, slot->pid, slot->tid);
}

__noinline int claim_own_slot(void)
{
	struct stack_control *control = get_stack_control();

	if (control)
		claim_slot(control, bpf_get_current_task_btf());
	return 0;
}

static __always_inline bool is_blocked(__u32 state, const struct decoded_call *call)
{
	return (state & (TASK_UNINTERRUPTIBLE | STATE_NOLOAD)) == TASK_UNINTERRUPTIBLE ||
	       call->id == CALL_FLOCK || call->id == CALL_FCNTL ||
	       (call->class & CLASS_FUTEX && (__u32)call->args[2] != RUST_PARKED &&
		waits_for_lock(call->args[1], call->args[2]));
}

static __always_inline void stamp_switch_out(struct stack_control *control, __u32 tid, __u32 state,
					     const struct decoded_call *call, __u64 now_ns)
{
	struct off_cpu_slot *slot = slot_of(control, tid);
	__u8 *due = &control->due_groups[tid % OFF_CPU_SLOTS / SLOTS_PER_GROUP];

	if ((__u32)slot->global_tid != tid)
		claim_own_slot();
	if (state & STATE_DEAD) {
		slot->global_tid = 0;
		state = 0;
	}
	slot->since_ns = now_ns;
	slot->phase = state ? PHASE_ASLEEP : PHASE_RUNNABLE;
	slot->blocked = is_blocked(state, call);
	slot->scanned = slot->copied = false;
	if (state && slot->blocked | slot->wanted && !READ_ONCE(*due) && slot->tid) {
		*due = true;
		wake_reader();
	}
}

/* A thread is still in PHASE_ASLEEP if its wake-up came while it was on its way off the CPU. */
static __always_inline void stamp_switch_in(struct stack_control *control, __u32 tid, __u64 now_ns)
{
	struct off_cpu_slot *slot = slot_of(control, tid);

	if ((__u32)slot->global_tid != tid || slot->phase == PHASE_WOKEN)
		return;
	slot->phase = slot->phase == PHASE_RUNNABLE &&
				      (__s64)(now_ns - slot->since_ns) >= (__s64)LONG_OFF_CPU_NS
			      ? PHASE_WAITED
			      : PHASE_RUNNING;
}

/* For sched_switch. `state` and `call` are those of `prev`. */
static __always_inline void stamp_switch(const struct task_struct *prev,
					 const struct task_struct *next, __u32 state,
					 const struct decoded_call *call, __u64 now_ns)
{
	struct stack_control *control = get_stack_control();

	if (control && prev->pid)
		stamp_switch_out(control, prev->pid, state, call, now_ns);
	if (control && next->pid)
		stamp_switch_in(control, next->pid, now_ns);
}

/* It also updates `*usual_us`, which forgets a long time after some tens of shorter ones. */
static __always_inline bool is_unusual(__u32 *usual_us, __u64 length_ns)
{
	__u64 us = length_ns / 1000, usual = *usual_us;

	if (us > 0xffffffff)
		us = 0xffffffff;
	*usual_us = us > usual ? us : usual - (usual - us) / 8;
	return us > UNUSUAL_FACTOR * usual;
}

static __always_inline bool take_telling_token(const struct stack_control *control,
					       const struct off_cpu_slot *slot, __u64 now_ns,
					       __u32 reserve)
{
	if (!slot->wanted && !interest_selects(&control->interest, slot->pid))
		reserve += RESERVE_UNSELECTED;
	return take_token(BUCKET_TELLING, now_ns, reserve) >= 0;
}

/* It also keeps the thread's rate to what the bucket can bear. */
static __always_inline bool take_wanted_token(struct stack_control *control,
					      struct off_cpu_slot *slot)
{
	int left = take_token(BUCKET_WANTED, slot->woken_ns, 0);

	if (left < BUCKET_TOKENS / 4 && slot->thinning < THINNING_LIMIT)
		slot->thinning++;
	else if (left > BUCKET_TOKENS / 2 && slot->thinning)
		slot->thinning--;
	if (left < 0)
		__sync_fetch_and_add(&control->missed, 1);
	return left >= 0;
}

/* A short sleep is chosen with a chance in proportion to its length. */
static __always_inline bool sample_short_sleep(struct stack_control *control,
					       struct off_cpu_slot *slot, __u64 length_ns)
{
	slot->credit_ns += (__s64)length_ns;
	slot->short_sleeps++;
	if (slot->credit_ns < 0)
		return false;
	slot->weight_ns = next_sample_gap_ns(slot);
	slot->credit_ns -= (__s64)slot->weight_ns;
	if (slot->wanted
		    ? take_wanted_token(control, slot)
		    : slot->blocked && !slot->kernel &&
			      take_telling_token(control, slot, slot->woken_ns, RESERVE_ORDINARY))
		return true;
	slot->short_sleeps = 0;
	return false;
}

/* The reserve that a long sleep must leave. It is more than there is, for an ordinary one. */
static __always_inline __u32 rank_long_sleep(struct off_cpu_slot *slot, __u64 length_ns)
{
	bool is_first = !slot->usual_sleep_us && !slot->short_sleeps;
	bool unusual =
		slot->since_ns && !slot->kernel && is_unusual(&slot->usual_sleep_us, length_ns);

	if (slot->blocked)
		return RESERVE_BLOCKED;
	if (unusual)
		return is_first ? RESERVE_FIRST : RESERVE_UNUSUAL;
	/* The scan has seen it, so a chain or the user has asked about this thread. */
	return slot->copied ? RESERVE_UNUSUAL : BUCKET_TOKENS;
}

static __always_inline bool choose_sleep(struct stack_control *control, struct off_cpu_slot *slot,
					 __u64 length_ns, __u32 reserve)
{
	slot->weight_ns = 0;
	if (take_telling_token(control, slot, slot->woken_ns, reserve))
		return true;
	if (length_ns < short_limit_ns(slot))
		return sample_short_sleep(control, slot, length_ns);
	if (slot->wanted)
		return take_wanted_token(control, slot);
	if (slot->blocked && interest_selects(&control->interest, slot->pid))
		__sync_fetch_and_add(&control->missed, 1);
	return false;
}

/* Marks the sleeper if its stack is to be taken. Returns whether the waker's is. */
__noinline int judge_sleep(__u32 global_tid, __u64 now_ns)
{
	struct stack_control *control = get_stack_control();

	if (!control)
		return false;

	struct off_cpu_slot *slot = slot_of(control, global_tid);
	__u64 length_ns = now_ns - slot->since_ns;
	bool is_long = length_ns >= LONG_OFF_CPU_NS;
	__u32 reserve = is_long ? rank_long_sleep(slot, length_ns) : BUCKET_TOKENS;

	if (!slot->tid || slot->pid == control->parser_pid) {
		slot->credit_ns = -(__s64)next_sample_gap_ns(slot);
		return false;
	}
	slot->wanted = wants_sleeps(control, slot->pid, slot->tid);
	if (!slot->wanted)
		slot->thinning = 0;
	slot->woken_ns = now_ns;
	if (!slot->copied) {
		if (!choose_sleep(control, slot, length_ns, reserve))
			return false;
		slot->phase = PHASE_WOKEN;
	}

	const struct task_struct *waker = bpf_get_current_task_btf();

	if (!(is_long || slot->blocked) || !waker->pid || !local_tid(waker))
		return false;
	return take_telling_token(control, slot, now_ns, is_long ? reserve : RESERVE_ORDINARY) ||
	       (slot->wanted && take_token(BUCKET_WANTED, now_ns, 0) >= 0);
}

/* For sched_waking. */
static __always_inline void copy_if_sleep_was_long(const void *arguments,
						   const struct task_struct *task, __u64 now_ns)
{
	struct stack_control *control = get_stack_control();

	if (!control)
		return;

	struct off_cpu_slot *slot = slot_of(control, task->pid);
	__u64 length_ns = now_ns - slot->since_ns;

	if (slot->global_tid != task->pid || slot->phase != PHASE_ASLEEP)
		return;
	slot->phase = PHASE_RUNNABLE;
	if (length_ns < LONG_OFF_CPU_NS && slot->credit_ns + (__s64)length_ns < 0) {
		slot->credit_ns += (__s64)length_ns;
		slot->short_sleeps++;
		slot->since_ns = now_ns;
		return;
	}

	struct stack_copy *copy =
		judge_sleep(task->pid, now_ns) ? begin_copy(CONTEXT_WAKING, COPY_WAKER) : NULL;

	/* The stack of a marked sleep serves for the wait that follows it too. */
	if (slot->phase != PHASE_WOKEN)
		slot->since_ns = now_ns;
	if (!copy)
		return;
	copy->from_ns = copy->to_ns = now_ns;
	copy->woken_pid = slot->pid;
	copy->woken_tid = slot->tid;
	copy_own_stack(arguments, CONTEXT_WAKING, copy);
}

static __always_inline struct stack_copy *begin_slept_copy(struct off_cpu_slot *slot)
{
	struct stack_copy *copy = begin_copy(CONTEXT_RESUME, COPY_SLEPT);

	if (!copy)
		return NULL;
	copy->from_ns = slot->since_ns;
	copy->to_ns = slot->woken_ns;
	copy->weight_ns = slot->weight_ns ?: slot->woken_ns - slot->since_ns;
	if (slot->weight_ns) {
		copy->count = slot->short_sleeps;
		slot->short_sleeps = 0;
	}
	return copy;
}

static __always_inline struct stack_copy *begin_waited_copy(struct stack_control *control,
							    struct off_cpu_slot *slot)
{
	__u64 now_ns = bpf_ktime_get_ns(), length_ns = now_ns - slot->since_ns;

	if (!slot->tid || slot->pid == control->parser_pid)
		return NULL;

	/* On a crowded CPU every turn is a long wait, so these get only what is to spare. */
	__u32 reserve = slot->usual_wait_us ? RESERVE_UNUSUAL : RESERVE_FIRST;

	if (!is_unusual(&slot->usual_wait_us, length_ns))
		reserve = RESERVE_ORDINARY;

	struct stack_copy *copy = take_telling_token(control, slot, now_ns, reserve)
					  ? begin_copy(CONTEXT_RESUME, COPY_WAITED)
					  : NULL;

	if (copy) {
		copy->from_ns = slot->since_ns;
		copy->weight_ns = length_ns;
	}
	return copy;
}

/* The current thread has just got a CPU. */
static __always_inline int copy_if_marked(const void *arguments)
{
	struct stack_control *control = get_stack_control();
	__u32 tid = bpf_get_current_pid_tgid();

	if (!control || !tid)
		return 0;

	struct off_cpu_slot *slot = slot_of(control, tid);
	__u8 phase = slot->phase;

	if ((__u32)slot->global_tid != tid || (phase != PHASE_WOKEN && phase != PHASE_WAITED))
		return 0;
	slot->phase = PHASE_RUNNING;

	struct stack_copy *copy =
		phase == PHASE_WOKEN ? begin_slept_copy(slot) : begin_waited_copy(control, slot);

	return copy ? copy_own_stack(arguments, CONTEXT_RESUME, copy) : 0;
}

EXTRA_PROBE(sched_exit_tp, resumed_stack)
{
	return copy_if_marked(args);
}

/* For kernels without sched_exit_tp. The stack source attaches it to finish_task_switch(). */
SEC("kprobe") int kprobe_resumed_stack(void *registers)
{
	return copy_if_marked(registers);
}

/* The stack source attaches it to each CPU's cpu-clock event. Returning 0 drops perf's sample. */
SEC("perf_event") int sample_stack(void *sample)
{
	const struct stack_control *control = get_stack_control();
	const struct task_struct *task = bpf_get_current_task_btf();
	struct stack_copy *copy =
		task->pid && local_tid(task) ? begin_copy(CONTEXT_SAMPLE, COPY_CPU) : NULL;

	if (!control || !copy)
		return 0;
	copy->weight_ns = control->sample_period_ns;
	return copy_own_stack(sample, CONTEXT_SAMPLE, copy);
}

static __always_inline __u64 count_switches(const struct task_struct *task)
{
	const struct task_struct___stack *view = (void *)task;

	return BPF_CORE_READ(view, nvcsw) + BPF_CORE_READ(view, nivcsw);
}

/* For a thread that has not left a CPU since the capture began, or has lost its slot. */
static __always_inline void adopt_if_due(struct stack_control *control, struct task_struct *task)
{
	struct off_cpu_slot *slot = slot_of(control, task->pid);
	struct decoded_call call = { 0 };
	__u32 state = task->__state;
	struct sleep_info sleep;

	read_sleep(task, state, false, &sleep, &call);

	bool blocked = is_blocked(state, &call);

	if (!state ||
	    !(blocked || wants_sleeps(control, local_tid(task->group_leader), local_tid(task))))
		return;
	claim_slot(control, task);
	slot->blocked = blocked;
	slot->phase = PHASE_ASLEEP;
}

/* Copies the stack of a sleep that is going on, if it is blocked or wanted, and only once. */
SEC("iter.s/task") int scan_asleep_stack(struct bpf_iter__task *context)
{
	struct stack_control *control = get_stack_control();
	struct task_struct *task = context->task;

	if (!control || !task || task->exit_state)
		return 0;

	struct off_cpu_slot *slot = slot_of(control, task->pid);
	__u64 switches = count_switches(task);

	if (slot->global_tid != task->pid)
		adopt_if_due(control, task);
	if (slot->global_tid != task->pid || !slot->tid)
		return 0;
	slot->wanted = wants_sleeps(control, slot->pid, slot->tid);
	if (!task->__state || slot->phase != PHASE_ASLEEP || slot->copied ||
	    !(slot->wanted || slot->blocked))
		return 0;
	if (stack_ring_is_fuller_than(4)) {
		control->scan_found_no_room = true;
		return 0;
	}

	struct stack_copy *copy = begin_copy(CONTEXT_SCAN, COPY_ASLEEP);

	if (!copy)
		return 0;
	set_kernel_count(copy, bpf_get_task_stack(task, copy->kernel, sizeof(copy->kernel), 0));
	fill_copy(task, false, copy);
	copy->slot = (__u32)task->pid % OFF_CPU_SLOTS;
	if (READ_ONCE(slot->phase) == PHASE_ASLEEP && count_switches(task) == switches)
		slot->copied = send_copy(control, copy);
	return 0;
}
