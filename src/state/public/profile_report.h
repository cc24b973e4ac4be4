/* SPDX-License-Identifier: MIT */
/*
 * Where threads' time went, by stack. A thread's STAT_STACK entries hold its CPU samples and its
 * sleeps that have ended. `snapshot->profile` holds the rest: sleeps that go on, and the stacks of
 * spans. The functions here weigh both against the thread's exact times. Any thread may call them,
 * and their results last as long as the snapshot.
 */
#pragma once

#include "base/intmap.h"
#include "state/public/callstack.h"
#include "state/public/snapshot.h"

/* The variant of a STAT_STACK entry. */
enum profile_kind {
	PROFILE_CPU,
	PROFILE_SLEEP, /* uninterruptible sleeps too */
};

/* The key of a STAT_STACK entry. `stack` may be NULL. */
uint64_t stat_key_of_stack(enum profile_kind kind, const struct callstack *stack);

/* A sleep that has not ended. Its thread may be idle, and then has no stat entries. */
struct open_sleep {
	uint32_t thread_id;
	uint64_t since_ns;
	struct callstack *stack;
};

/* Where one of the slowest instances of a span spent its time. Either stack may be NULL. */
struct span_stacks {
	uint32_t thread_id;
	uint64_t start_ns;
	uint64_t duration_ns;
	struct callstack *cpu;
	struct callstack *sleep;
};

struct profile_report {
	uint32_t sleep_count;
	uint32_t span_count;
	struct open_sleep *sleeps; /* by thread_id */
	struct span_stacks *spans;
};

void profile_report_free(struct profile_report *report);
void span_stacks_clear(void *stacks);

/* These two return NULL if nothing is known. */
const struct open_sleep *profile_open_sleep(const struct snapshot *snapshot, uint32_t thread_id);
const struct span_stacks *profile_span_stacks(const struct snapshot *snapshot,
					      const struct span_instance *instance);

struct stack_time {
	const struct callstack *stack; /* NULL for time without a stack, and if `folded` */
	uint64_t ns;
	uint64_t count; /* of samples or of sleeps */
	uint8_t kind; /* enum profile_kind */
	bool folded; /* it sums stacks that there was no room for */
	uint64_t max_ns; /* the whole of the longest sleep, or 0 */
};

/*
 * These append one thread's times to an array of struct stack_time. They add up to exactly its
 * run time, and to `asleep_ns`. `stats` is NULL for an idle thread.
 */
void profile_add_cpu_times(GArray *times, const struct thread_stats *stats);
void profile_add_sleep_times(GArray *times, const struct snapshot *snapshot, uint32_t thread_id,
			     const struct thread_stats *stats, uint64_t asleep_ns);

struct hot_function {
	const struct callstack
		*stack; /* its commonest; NULL if there are too few samples to tell */
	const struct callframe *caller; /* of most of that time, or NULL */
	uint64_t ns;
};

/* The callstack_function() that has most of these CPU times. */
struct hot_function profile_hot_function(const GArray *times);

/* For summing by stack or function: adds to the sum that a map holds, and returns that sum. */
static inline uint64_t add_to_sum(struct intmap *sums, uint64_t key, uint64_t amount)
{
	uint64_t sum = GPOINTER_TO_SIZE(intmap_get(sums, key)) + amount;

	if (sum)
		intmap_put(sums, key, GSIZE_TO_POINTER(sum));
	return sum;
}
