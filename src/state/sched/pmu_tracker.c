/* SPDX-License-Identifier: MIT */
#include "state/sched/pmu_tracker.h"

#include "base/label.h"
#include "state/model/cpu_state.h"

/* The last counts of a CPU or of a thread. A thread has only a pointer, which is mostly NULL. */
struct pmu_counts {
	uint64_t last[PERF_COUNTER_LIMIT];
	uint8_t known; /* a bit for each counter */
};

static void on_perf(void *self, struct cpu *cpu, const struct event *event)
{
	struct model *model = tracker_model(self);
	uint32_t id = event->perf.id;

	if (!cpu || id >= PERF_COUNTER_LIMIT)
		return;

	struct pmu_counts *counts = tracker_cpu_data(self, cpu);
	struct thread *thread = cpu->current;

	if (event->perf.tid == PERF_OUTGOING) {
		thread = thread_lookup(model, cpu->previous_tid);
	} else if (event->perf.tid != ID_UNKNOWN) {
		thread = thread_find(model, event->perf.tid);
		if (!thread)
			return;

		struct pmu_counts **own = tracker_thread_data(self, thread);

		if (!*own)
			*own = g_new0(struct pmu_counts, 1);
		counts = *own;
	}
	if (thread)
		thread_touch(model, thread);
	if (thread && counts->known & 1U << id && event->perf.count > counts->last[id])
		stat_table_get(&thread->stats.stat_table, stat_key(STAT_PERF, 0, id))->count +=
			event->perf.count - counts->last[id];
	counts->last[id] = event->perf.count;
	counts->known |= 1U << id;
}

static void report_names(void *self, struct snapshot *snapshot)
{
	const struct name_table *names = &tracker_model(self)->names;

	for (uint32_t i = 0; i < PERF_COUNTER_LIMIT; i++) {
		snapshot->perf_names[i] = label_ref(name_table_find(names, NAME_PERF, i));
		if (snapshot->perf_names[i])
			snapshot->perf_count = i + 1;
	}
	for (uint32_t i = 0; i < snapshot->perf_count; i++)
		if (!snapshot->perf_names[i])
			snapshot->perf_names[i] = label_new("");
}

static void cpu_unknown(void *self, struct cpu *cpu)
{
	((struct pmu_counts *)tracker_cpu_data(self, cpu))->known = 0;
}

static void thread_removed(void *self, struct thread *thread)
{
	g_free(*(struct pmu_counts **)tracker_thread_data(self, thread));
}

const struct tracker_ops pmu_tracker = {
	.thread_size = sizeof(struct pmu_counts *),
	.cpu_size = sizeof(struct pmu_counts),
	.events = (const struct subscription[]){ { EVENT_PERF, on_perf, CPU_OPTIONAL }, { 0 } },
	.end_interval = report_names,
	.totals = report_names,
	.cpu_unknown = cpu_unknown,
	.thread_removed = thread_removed,
};
