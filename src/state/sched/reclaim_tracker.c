/* SPDX-License-Identifier: MIT */
#include "state/sched/reclaim_tracker.h"

#include "state/model/cpu_state.h"

/* The time up to which the thread's present reclaim is charged, or 0 if it is in none. */
static uint64_t *charged_ns(const void *self, const struct thread *thread)
{
	return tracker_thread_data(self, thread);
}

static void charge(void *self, struct thread *thread)
{
	uint64_t now_ns = tracker_model(self)->now_ns;

	if (!*charged_ns(self, thread))
		return;
	thread->stats.counters.reclaim_ns += now_ns - *charged_ns(self, thread);
	*charged_ns(self, thread) = now_ns;
	thread->touched = true;
}

static void forget(void *self, struct thread *thread)
{
	*charged_ns(self, thread) = 0;
}

static void on_begin(void *self, struct cpu *cpu, const struct event *event G_GNUC_UNUSED)
{
	if (cpu->current)
		*charged_ns(self, cpu->current) = tracker_model(self)->now_ns;
}

static void on_end(void *self, struct cpu *cpu, const struct event *event G_GNUC_UNUSED)
{
	if (!cpu->current)
		return;
	charge(self, cpu->current);
	forget(self, cpu->current);
}

static void begin(void *self)
{
	struct model *model = tracker_model(self);
	struct thread *thread;

	cds_list_for_each_entry(thread, &model->active, link)
		if (*charged_ns(self, thread))
			*charged_ns(self, thread) = model->now_ns;
}

const struct tracker_ops reclaim_tracker = {
	.thread_size = sizeof(uint64_t),
	.events =
		(const struct subscription[]){
			{ EVENT_RECLAIM_BEGIN, on_begin, CPU_REQUIRED },
			{ EVENT_RECLAIM_END, on_end, CPU_REQUIRED },
			{ 0 },
		},
	.begin = begin,
	.thread_unknown = forget,
	.thread_end_interval = charge,
};
