/* SPDX-License-Identifier: MIT */
/* Reading a snapshot, and letting go of it. */
#include <sched.h>

#include "state/io/disks.h"
#include "state/snapshot/thread_record.h"
#include "state/snapshot/idle_threads.h"
#include "state/sched/stalls.h"

struct snapshot *snapshot_ref(struct snapshot *snapshot)
{
	return g_atomic_rc_box_acquire(snapshot);
}

static void snapshot_clear(void *pointer)
{
	struct snapshot *snapshot = pointer;

	for (uint32_t i = 0; i < snapshot->record_count; i++)
		record_unref(snapshot->records[i]);
	for (uint32_t i = 0; i < snapshot->stall_count; i++)
		stall_unref(snapshot->stalls[i]);
	for (uint32_t i = 0; i < snapshot->disk_count; i++)
		disk_record_clear(&snapshot->disks[i]);
	for (uint32_t i = 0; i < snapshot->finding_count; i++)
		label_unref(snapshot->findings[i].text);
	for (uint32_t i = 0; i < snapshot->perf_count; i++)
		label_unref(snapshot->perf_names[i]);
	if (snapshot->apps)
		app_report_free(snapshot->apps);
	label_unref(snapshot->host);
	stat_table_clear(&snapshot->irqs);
	idle_threads_free(snapshot->idle_threads);
	g_free(snapshot->records);
	g_free(snapshot->stalls);
	g_free(snapshot->disks);
	g_free(snapshot->findings);
	g_free(snapshot->cpus);
}

void snapshot_unref(struct snapshot *snapshot)
{
	if (snapshot)
		g_atomic_rc_box_release_full(snapshot, snapshot_clear);
}

void snapshot_for_each_thread(const struct snapshot *snapshot,
			      void (*visit)(void *context, const struct thread_record *record,
					    bool resting),
			      void *context)
{
	for (uint32_t i = 0; i < snapshot->record_count; i++)
		visit(context, snapshot->records[i], false);
	idle_threads_for_each(snapshot->idle_threads, snapshot->end_ns - snapshot->start_ns, visit,
			      context);
}

const char *reason_name(enum reason reason)
{
	static const char *const names[REASON_COUNT] = {
		[REASON_CPU] = "cpu",
		[REASON_IRQ] = "irq",
		[REASON_THROTTLED] = "throttled",
		[REASON_IDLE_EXIT] = "idle-exit",
		[REASON_LOCK] = "lock",
		[REASON_FUTEX] = "futex",
		[REASON_PIPE] = "pipe",
		[REASON_NETWORK] = "network",
		[REASON_DISK] = "disk",
		[REASON_TIMER] = "timer",
		[REASON_CHILD] = "child",
		[REASON_POLL] = "poll",
		[REASON_FAULT] = "fault",
		[REASON_OTHER] = "other",
	};

	return names[reason];
}

const char *actor_kind_name(enum actor_kind kind)
{
	static const char *const names[] = {
		[ACTOR_NONE] = "unknown",    [ACTOR_THREAD] = "thread", [ACTOR_IRQ] = "irq",
		[ACTOR_SOFTIRQ] = "softirq", [ACTOR_VECTOR] = "irq",	[ACTOR_QUOTA] = "throttled",
		[ACTOR_IDLE] = "idle-exit",  [ACTOR_OTHERS] = "others",
	};

	return names[kind];
}

const char *stall_kind_name(enum stall_kind kind)
{
	return kind == STALL_WAIT ? "wait" : kind == STALL_BLOCKED ? "blocked" : "lock";
}

const char *policy_name(uint8_t policy)
{
	static const char *const names[] = { "SCHED_OTHER",    "SCHED_FIFO", "SCHED_RR",
					     "SCHED_BATCH",    NULL,	     "SCHED_IDLE",
					     "SCHED_DEADLINE", "SCHED_EXT" };

	return policy < G_N_ELEMENTS(names) ? names[policy] : NULL;
}

bool actor_is_realtime(const struct actor *actor)
{
	return actor->policy == SCHED_FIFO || actor->policy == SCHED_RR ||
	       actor->policy == POLICY_DEADLINE;
}
