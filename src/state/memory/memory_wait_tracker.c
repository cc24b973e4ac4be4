/* SPDX-License-Identifier: MIT */
#include "state/memory/memory_wait_tracker.h"

#include "state/model/cpu_state.h"
#include "state/public/memory_report.h"

/*
 * An EVENT_MEMORY_WAIT holds until the next, so the growth of the thread's `blocked_ns` in between
 * is its time. That keeps this tracker off the path of every wake-up.
 */
struct thread_memory_wait {
	uint64_t charged_blocked_ns; /* `blocked_ns` as far as it has been shared out */
	uint64_t compacting_ns; /* the time up to which its compaction is charged, or 0 */
	uint8_t reasons; /* enum memory_wait */
};

static void add_time(struct thread *thread, enum memory_figure figure, uint64_t ns)
{
	if (ns)
		stat_table_get(&thread->stats.stat_table, stat_key(STAT_MEMORY, figure, 0))
			->count += ns;
}

static void charge(void *self, struct thread *thread)
{
	static const uint8_t reasons_of[] = {
		[MEMORY_BLOCKED_NS] = UINT8_MAX,
		[MEMORY_FAULT_NS] = MEMORY_WAIT_FAULT,
		[MEMORY_SWAP_IN_NS] = MEMORY_WAIT_SWAP,
		[MEMORY_EVICTED_NS] = MEMORY_WAIT_SWAP | MEMORY_WAIT_REFAULT,
		[MEMORY_HIGH_NS] = MEMORY_WAIT_HIGH,
		[MEMORY_DIRTY_NS] = MEMORY_WAIT_DIRTY,
	};
	struct thread_memory_wait *wait = tracker_thread_data(self, thread);
	uint64_t blocked_ns = thread->stats.counters.blocked_ns;
	uint64_t now_ns = tracker_model(self)->now_ns;

	for (size_t figure = 0; wait->reasons && figure < G_N_ELEMENTS(reasons_of); figure++)
		if (wait->reasons & reasons_of[figure])
			add_time(thread, figure, blocked_ns - wait->charged_blocked_ns);
	wait->charged_blocked_ns = blocked_ns;
	if (wait->compacting_ns) {
		add_time(thread, MEMORY_COMPACTION_NS, now_ns - wait->compacting_ns);
		wait->compacting_ns = now_ns;
		thread->touched = true;
	}
}

static struct thread_memory_wait *charge_current(void *self, struct cpu *cpu)
{
	if (!cpu->current || cpu->current->task.kernel)
		return NULL;
	charge(self, cpu->current);
	return tracker_thread_data(self, cpu->current);
}

static void on_wait(void *self, struct cpu *cpu, const struct event *event)
{
	struct thread_memory_wait *wait = charge_current(self, cpu);

	if (wait)
		wait->reasons = (uint8_t)event->value;
}

static void on_compaction(void *self, struct cpu *cpu, const struct event *event)
{
	struct thread_memory_wait *wait = charge_current(self, cpu);

	if (wait)
		wait->compacting_ns = event->value ? tracker_model(self)->now_ns : 0;
}

/* The thread's counters are about to start again from 0. */
static void close_figures(void *self, struct thread *thread)
{
	charge(self, thread);
	((struct thread_memory_wait *)tracker_thread_data(self, thread))->charged_blocked_ns = 0;
}

static void program_ended(void *self, struct thread *thread,
			  const struct thread_identity *old G_GNUC_UNUSED)
{
	close_figures(self, thread);
}

static void thread_unknown(void *self, struct thread *thread)
{
	struct thread_memory_wait *wait = tracker_thread_data(self, thread);

	wait->compacting_ns = 0;
	charge(self, thread);
	wait->reasons = 0;
}

static void begin(void *self)
{
	struct model *model = tracker_model(self);
	struct thread *thread;

	cds_list_for_each_entry(thread, &model->active, link) {
		struct thread_memory_wait *wait = tracker_thread_data(self, thread);

		wait->charged_blocked_ns = 0;
		if (wait->compacting_ns)
			wait->compacting_ns = model->now_ns;
	}
}

const struct tracker_ops memory_wait_tracker = {
	.thread_size = sizeof(struct thread_memory_wait),
	.events =
		(const struct subscription[]){
			{ EVENT_MEMORY_WAIT, on_wait, CPU_REQUIRED },
			{ EVENT_COMPACTION, on_compaction, CPU_REQUIRED },
			{ 0 },
		},
	.begin = begin,
	.thread_unknown = thread_unknown,
	.thread_end_interval = close_figures,
	.program_ended = program_ended,
};
