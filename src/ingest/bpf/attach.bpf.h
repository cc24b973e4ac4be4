/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The macros that define a probe. The loader relies on the names of the functions that they make.
 */
#pragma once

#include "ring.bpf.h"

#define PROBE_ARGS const __u64 *args __attribute__((unused))

/* A probe on a tracepoint that fires with interrupts or preemption off. */
#define PROBE(tracepoint) SEC("tp_btf/" #tracepoint) int on_##tracepoint(PROBE_ARGS)

/* Such a probe that writes a record with no body. */
#define PLAIN_PROBE(tracepoint, type, arg) \
	PROBE(tracepoint)                  \
	{                                  \
		return emit(type, arg);    \
	}

/* A further probe on such a tracepoint, which the kernel may refuse without harm to the first. */
#define EXTRA_PROBE(tracepoint, topic) \
	SEC("tp_btf/" #tracepoint) int on_##tracepoint##__##topic(PROBE_ARGS)

/*
 * Whether no earlier copy of this probe has run for this hit of its tracepoint. The copies run in
 * order, and each leaves its number in a slot that belongs to the thread and the first argument.
 * A lower number there is from this hit, since the previous hit left the last copy's.
 */
static __always_inline bool is_first_copy(const __u64 *args, __u32 probe, __u32 copy)
{
	__u64 first_arg = 0;

	/* Loaded directly it would be a pointer, on which the verifier allows no arithmetic. */
	bpf_probe_read_kernel(&first_arg, sizeof(first_arg), args);

	__u64 hash = mix(mix(0, bpf_get_current_task()), first_arg);
	__u32 *slot = &globals.hits[hash % LENGTH(globals.hits)];
	__u32 tag = ((__u32)(hash >> 32) + probe) * PROBE_COPIES;
	__u32 earlier = READ_ONCE(*slot) - tag;

	READ_ONCE(*slot) = tag + copy;
	return earlier >= copy;
}

#define BACKUP_PROBE(tracepoint, copy)                                         \
	SEC("tp_btf/" #tracepoint) int backup##copy##_##tracepoint(PROBE_ARGS) \
	{                                                                      \
		return back_up_##tracepoint(args, copy);                       \
	}

/*
 * A probe on a tracepoint that can fire with preemption on. From Linux 7.0 a thread can be
 * preempted inside such a probe, and until it runs again the kernel skips that program on its CPU,
 * for every thread. There the loader attaches backups, and the first copy that runs does the work.
 */
#define PREEMPTIBLE_PROBE(tracepoint) PREEMPTIBLE_PROBE_NUMBERED(tracepoint, __LINE__)
#define PREEMPTIBLE_PROBE_NUMBERED(tracepoint, probe)                             \
	static __always_inline int handle_##tracepoint(PROBE_ARGS);               \
	PROBE(tracepoint)                                                         \
	{                                                                         \
		if (settings.has_backups)                                         \
			is_first_copy(args, probe, 0);                            \
		return handle_##tracepoint(args);                                 \
	}                                                                         \
	static __noinline int back_up_##tracepoint(const __u64 *args, __u32 copy) \
	{                                                                         \
		if (!is_first_copy(args, probe, copy))                            \
			return 0;                                                 \
		__sync_fetch_and_add(&globals.backed_up, 1);                      \
		return handle_##tracepoint(args);                                 \
	}                                                                         \
	BACKUP_PROBE(tracepoint, 1)                                               \
	BACKUP_PROBE(tracepoint, 2)                                               \
	BACKUP_PROBE(tracepoint, 3)                                               \
	static __always_inline int handle_##tracepoint(PROBE_ARGS)

_Static_assert(PROBE_COPIES == 4, "PREEMPTIBLE_PROBE makes three backups");
