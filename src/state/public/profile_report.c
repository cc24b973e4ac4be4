/* SPDX-License-Identifier: MIT */
#include "state/public/profile_report.h"

#include <stdlib.h>

#include "base/compare.h"

uint64_t stat_key_of_stack(enum profile_kind kind, const struct callstack *stack)
{
	return stat_key(STAT_STACK, kind, stack ? stack->id % (STAT_FOLDED - 1) + 1 : 0);
}

/*
 * A thread's samples stand for all of its run time, unless they are far too few for that: then
 * sampling was off for a while, and the rest of the time has no stack.
 */
#define SAMPLE_STRETCH 2
#define SPARE_SAMPLES 4

#define HOT_FUNCTION_LEAST_SAMPLES 3

void span_stacks_clear(void *stacks)
{
	callstack_unref(((struct span_stacks *)stacks)->cpu);
	callstack_unref(((struct span_stacks *)stacks)->sleep);
}

void profile_report_free(struct profile_report *report)
{
	if (!report)
		return;
	for (uint32_t i = 0; i < report->sleep_count; i++)
		callstack_unref(report->sleeps[i].stack);
	for (uint32_t i = 0; i < report->span_count; i++)
		span_stacks_clear(&report->spans[i]);
	g_free(report->sleeps);
	g_free(report->spans);
	g_free(report);
}

static int compare_thread_id(const void *id, const void *sleep)
{
	uint32_t wanted = *(const uint32_t *)id;
	uint32_t found = ((const struct open_sleep *)sleep)->thread_id;

	return COMPARE(wanted, found);
}

const struct open_sleep *profile_open_sleep(const struct snapshot *snapshot, uint32_t thread_id)
{
	const struct profile_report *report = snapshot->profile;

	if (!report || !report->sleep_count)
		return NULL;
	return bsearch(&thread_id, report->sleeps, report->sleep_count, sizeof(*report->sleeps),
		       compare_thread_id);
}

const struct span_stacks *profile_span_stacks(const struct snapshot *snapshot,
					      const struct span_instance *instance)
{
	const struct profile_report *report = snapshot->profile;

	for (uint32_t i = 0; report && i < report->span_count; i++)
		if (report->spans[i].thread_id == instance->thread.id &&
		    report->spans[i].start_ns == instance->start_ns &&
		    report->spans[i].duration_ns == instance->duration_ns)
			return &report->spans[i];
	return NULL;
}

static void add_time(GArray *times, struct stack_time time, struct stack_time *sum)
{
	g_array_append_val(times, time);
	sum->ns += time.ns;
	sum->count += time.count;
}

static void add_entries(GArray *times, const struct thread_stats *stats, struct stack_time *sum)
{
	stat_table_for_each(entry, &stats->stat_table)
		if (stat_kind(entry) == STAT_STACK && stat_variant(entry) == sum->kind)
			add_time(times,
				 (struct stack_time){ entry->stack, entry->time.total_ns,
						      entry->time.count, sum->kind,
						      stat_id(entry) == STAT_FOLDED,
						      entry->time.max_ns },
				 sum);
}

/* Scales the times from `first` on, whose sum is `from_ns`, so that they add up to `to_ns`. */
static void scale_times(GArray *times, guint first, uint64_t from_ns, uint64_t to_ns)
{
	uint64_t passed_ns = 0, given_ns = 0;

	for (guint i = first; from_ns && i < times->len; i++) {
		struct stack_time *time = &g_array_index(times, struct stack_time, i);

		passed_ns += time->ns;
		time->ns = (uint64_t)((unsigned __int128)passed_ns * to_ns / from_ns) - given_ns;
		given_ns += time->ns;
	}
}

static void add_time_without_stack(GArray *times, enum profile_kind kind, uint64_t ns)
{
	struct stack_time rest = { .ns = ns, .kind = kind };

	if (ns)
		g_array_append_val(times, rest);
}

void profile_add_cpu_times(GArray *times, const struct thread_stats *stats)
{
	struct stack_time sum = { .kind = PROFILE_CPU };
	guint first = times->len;

	if (!stats)
		return;
	add_entries(times, stats, &sum);

	uint64_t run_ns = thread_counters_run_ns(&stats->counters);
	uint64_t period_ns = sum.ns / MAX(sum.count, 1);
	uint64_t covered_ns = MIN(run_ns, SAMPLE_STRETCH * sum.ns + SPARE_SAMPLES * period_ns);

	scale_times(times, first, sum.ns, covered_ns);
	add_time_without_stack(times, PROFILE_CPU, run_ns - covered_ns);
}

void profile_add_sleep_times(GArray *times, const struct snapshot *snapshot, uint32_t thread_id,
			     const struct thread_stats *stats, uint64_t asleep_ns)
{
	const struct open_sleep *open = profile_open_sleep(snapshot, thread_id);
	struct stack_time sum = { .kind = PROFILE_SLEEP };
	guint first = times->len;

	if (stats)
		add_entries(times, stats, &sum);
	if (open && open->since_ns < snapshot->end_ns)
		add_time(times,
			 (struct stack_time){ .stack = open->stack,
					      .ns = snapshot->end_ns -
						    MAX(open->since_ns, snapshot->start_ns),
					      .count = 1,
					      .max_ns = snapshot->end_ns - open->since_ns,
					      .kind = PROFILE_SLEEP },
			 &sum);
	/* Short sleeps are sampled, so their sum is an estimate. */
	if (sum.ns > asleep_ns)
		scale_times(times, first, sum.ns, asleep_ns);
	else
		add_time_without_stack(times, PROFILE_SLEEP, asleep_ns - sum.ns);
}

static const struct callframe *own_frame_at(const GArray *times, guint index)
{
	return callstack_own_frame(g_array_index(times, struct stack_time, index).stack);
}

static const struct callframe *hottest_frame(const GArray *times)
{
	const struct callframe *hottest = NULL, *own;
	struct intmap sums = { 0 };
	uint64_t most_ns = 0;

	for (guint i = 0; i < times->len; i++) {
		if (!(own = own_frame_at(times, i)))
			continue;

		uint64_t ns = add_to_sum(&sums, own->function_id,
					 g_array_index(times, struct stack_time, i).ns);

		if (ns > most_ns) {
			most_ns = ns;
			hottest = own;
		}
	}
	intmap_clear(&sums, NULL);
	return hottest;
}

struct hot_function profile_hot_function(const GArray *times)
{
	const struct callframe *hottest = hottest_frame(times), *own;
	struct hot_function hot = { 0 };
	struct intmap by_caller = { 0 };
	uint64_t samples = 0, stack_ns = 0, caller_ns = 0;

	for (guint i = 0; hottest && i < times->len; i++) {
		const struct stack_time *time = &g_array_index(times, struct stack_time, i);

		if (!(own = own_frame_at(times, i)) || own->function_id != hottest->function_id)
			continue;

		const struct callframe *caller = callstack_own_caller(time->stack);
		uint64_t ns = caller ? add_to_sum(&by_caller, caller->function_id, time->ns) : 0;

		hot.ns += time->ns;
		samples += time->count;
		if (time->ns > stack_ns) {
			stack_ns = time->ns;
			hot.stack = time->stack;
		}
		if (ns > caller_ns) {
			caller_ns = ns;
			hot.caller = caller;
		}
	}
	intmap_clear(&by_caller, NULL);
	if (caller_ns < hot.ns / 4 * 3)
		hot.caller = NULL;
	return samples >= HOT_FUNCTION_LEAST_SAMPLES ? hot : (struct hot_function){ 0 };
}
