/* SPDX-License-Identifier: MIT */
#include "state/public/snapshot.h"

#include "base/label.h"
#include "state/public/exit_report.h"
#include "state/public/finding_log.h"
#include "state/public/idle_threads.h"
#include "state/public/lock_report.h"
#include "state/public/memory_report.h"
#include "state/public/net_report.h"
#include "state/public/process_report.h"
#include "state/public/profile_report.h"
#include "state/public/thread_record.h"
#include "state/public/wait_chain.h"

struct stall *stall_ref(struct stall *stall)
{
	return g_atomic_rc_box_acquire(stall);
}

static void stall_clear(void *stall)
{
	label_unref(((struct stall *)stall)->device);
	label_unref(((struct stall *)stall)->file);
	wait_chain_free(((struct stall *)stall)->wait_chain);
}

void stall_unref(void *stall)
{
	if (stall)
		g_atomic_rc_box_release_full(stall, stall_clear);
}

void finding_hold(const struct finding *finding)
{
	label_ref(finding->text);
	label_ref(finding->function);
	label_ref(finding->hint);
	if (finding->stall)
		stall_ref(finding->stall);
}

void finding_clear(void *pointer)
{
	struct finding *finding = pointer;

	label_unref(finding->text);
	label_unref(finding->function);
	label_unref(finding->hint);
	stall_unref(finding->stall);
}

void disk_record_clear(struct disk_record *record)
{
	label_unref(record->name);
	hist_clear(&record->queue);
	hist_clear(&record->latency);
}

struct snapshot *snapshot_ref(struct snapshot *snapshot)
{
	return g_atomic_rc_box_acquire(snapshot);
}

static void snapshot_clear(void *pointer)
{
	struct snapshot *snapshot = pointer;

	for (uint32_t i = 0; i < snapshot->record_count; i++)
		thread_record_unref(snapshot->records[i]);
	for (uint32_t i = 0; i < snapshot->stall_count; i++)
		stall_unref(snapshot->stalls[i]);
	for (uint32_t i = 0; i < snapshot->disk_count; i++)
		disk_record_clear(&snapshot->disks[i]);
	for (uint32_t i = 0; i < snapshot->finding_count; i++)
		finding_clear(&snapshot->findings[i]);
	for (uint32_t i = 0; i < snapshot->cause_count; i++)
		stall_unref(snapshot->causes[i].worst);
	for (uint32_t i = 0; i < snapshot->perf_count; i++)
		label_unref(snapshot->perf_names[i]);
	finding_log_unref(snapshot->finding_log);
	app_report_free(snapshot->apps);
	exit_report_free(snapshot->exits);
	memory_report_free(snapshot->memory);
	process_report_free(snapshot->processes);
	profile_report_free(snapshot->profile);
	lock_report_free(snapshot->locks);
	net_report_free(snapshot->net);
	label_unref(snapshot->host);
	stat_table_clear(&snapshot->irqs);
	idle_threads_free(snapshot->idle_threads);
	g_free(snapshot->records);
	g_free(snapshot->stalls);
	g_free(snapshot->disks);
	g_free(snapshot->causes);
	g_free(snapshot->findings);
	g_free(snapshot->short_lived);
	g_free(snapshot->cpus);
}

void snapshot_unref(struct snapshot *snapshot)
{
	if (snapshot)
		g_atomic_rc_box_release_full(snapshot, snapshot_clear);
}

void snapshot_for_each_thread(const struct snapshot *snapshot,
			      void (*visit)(void *context, const struct thread_record *record,
					    bool idle),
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
		[REASON_SIGNAL] = "signal",
		[REASON_IPC] = "ipc",
		[REASON_OTHER] = "other",
		[REASON_STOPPED] = "stopped",
	};

	return names[reason];
}

const char *actor_kind_name(enum actor_kind kind)
{
	static const char *const names[] = {
		[ACTOR_NONE] = "unknown",    [ACTOR_THREAD] = "thread", [ACTOR_IRQ] = "irq",
		[ACTOR_SOFTIRQ] = "softirq", [ACTOR_VECTOR] = "irq",	[ACTOR_QUOTA] = "throttled",
		[ACTOR_IDLE] = "idle-exit",  [ACTOR_OTHERS] = "others", [ACTOR_COMMAND] = "command",
		[ACTOR_TIMEOUT] = "timeout", [ACTOR_SIGNAL] = "signal", [ACTOR_DISK] = "disk",
	};

	return names[kind];
}

const char *stall_kind_name(enum stall_kind kind)
{
	static const char *const names[STALL_KIND_COUNT] = {
		[STALL_WAIT] = "wait",	     [STALL_BLOCKED] = "blocked", [STALL_LOCK] = "lock",
		[STALL_REPLY] = "reply",     [STALL_WRITE] = "write",	  [STALL_PAUSE] = "pause",
		[STALL_STOPPED] = "stopped",
	};

	return names[kind];
}

const char *left_out_name(enum left_out_kind kind)
{
	static const char *const names[LEFT_OUT_KIND_COUNT] = {
		[LEFT_OUT_STALLS] = "stalls",
		[LEFT_OUT_INTERRUPTS] = "interrupts",
		[LEFT_OUT_REQUESTS] = "requests",
		[LEFT_OUT_FILES] = "files",
		[LEFT_OUT_SPANS] = "spans",
		[LEFT_OUT_BINARIES] = "binaries",
		[LEFT_OUT_FIELDS] = "fields",
		[LEFT_OUT_FINDINGS] = "findings",
		[LEFT_OUT_STACKS] = "stacks",
		[LEFT_OUT_LOCKS] = "locks",
		[LEFT_OUT_CONNECTIONS] = "connections",
		[LEFT_OUT_EXITS] = "exits",
		[LEFT_OUT_ERRORS] = "errors",
	};

	return names[kind];
}

const char *policy_name(uint8_t policy)
{
	static const char *const names[] = { "SCHED_OTHER",    "SCHED_FIFO", "SCHED_RR",
					     "SCHED_BATCH",    NULL,	     "SCHED_IDLE",
					     "SCHED_DEADLINE", "SCHED_EXT" };

	return policy < G_N_ELEMENTS(names) ? names[policy] : NULL;
}
