/* SPDX-License-Identifier: MIT */
#include "export/record/lttng_compat_fields.h"

enum {
	RWBS_WRITE = 1 << 0,
	RWBS_DISCARD = 1 << 1,
	RWBS_READ = 1 << 2,
	RWBS_SYNC = 1 << 5,
	RWBS_FLUSH = 1 << 8,
};

/* By enum task_state. */
static const uint16_t switch_states[] = { 0, 0, 1, 2, 16, 4 };
static const uint16_t statedump_statuses[] = { 0, 2, 5, 5, 4, 5 };
/* By enum block_op. */
static const uint32_t block_ops[] = { RWBS_READ, RWBS_WRITE, RWBS_FLUSH, 0, RWBS_DISCARD };

static int16_t lttng_prio(int16_t kernel_prio)
{
	return (int16_t)(kernel_prio == PRIO_UNKNOWN ? 20 : kernel_prio - 100);
}

static struct lttng_compat describe(const struct statedump_task *task)
{
	if (!task)
		return (struct lttng_compat){ .prio = lttng_prio(PRIO_UNKNOWN) };

	int32_t pid = task->task.process->pid;

	return (struct lttng_compat){ .comms = { task->task.comm },
				      .tid = task->task.tid,
				      .pid = pid == ID_UNKNOWN ? task->task.tid : pid,
				      .prio = lttng_prio(task->prio),
				      .cpu = task->cpu };
}

static struct lttng_compat compat_of_switch(const struct statedump *statedump,
					    const struct switch_event *sw)
{
	static const char idle[] = "swapper";
	struct lttng_compat compat = describe(statedump_find_task(statedump, sw->prev_tid));

	if (!sw->prev_tid)
		compat.comms[0] = idle;
	if (!sw->next_comm)
		compat.comms[1] =
			sw->next_tid
				? describe(statedump_find_task(statedump, sw->next_tid)).comms[0]
				: idle;
	compat.next_prio = lttng_prio(sw->next_prio);
	compat.state = switch_states[MIN(sw->prev_state, TASK_STOPPED)];
	return compat;
}

static struct lttng_compat compat_of_block(const struct statedump *statedump,
					   const struct event *event)
{
	struct lttng_compat compat = describe(statedump_current(statedump, event->cpu));

	compat.number = event->block.bytes / 512;
	compat.flags =
		block_ops[event->block.op] | (event->block.flags & BLOCK_WAITED ? RWBS_SYNC : 0);
	return compat;
}

struct lttng_compat lttng_compat_of(const struct statedump *statedump, const struct event *event)
{
	switch (event->type) {
	case EVENT_SWITCH:
		return compat_of_switch(statedump, &event->sw);
	case EVENT_WAKE:
	case EVENT_MIGRATE:
	case EVENT_THROTTLE:
	case EVENT_EXIT:
	case EVENT_RENAME:
		return describe(statedump_find_task(statedump, event->task.tid));
	case EVENT_FORK:
		return describe(statedump_current(statedump, event->cpu));
	case EVENT_EXEC:
		return (struct lttng_compat){ .comms = { event->exec.comm } };
	case EVENT_THREAD:
		return (struct lttng_compat){
			.flags = !!(event->thread->flags & THREAD_KERNEL),
			.state = statedump_statuses[MIN(event->thread->state, TASK_STOPPED)]
		};
	case EVENT_IRQ_ENTER:
		return (struct lttng_compat){ .text = statedump_name(
						      statedump, NAME_IRQ,
						      name_irq_id(IRQ_HARD, event->irq.number)) };
	case EVENT_IRQ_EXIT:
		return (struct lttng_compat){ .state = !event->irq.unhandled };
	case EVENT_BLOCK_QUEUE:
	case EVENT_BLOCK_ISSUE:
	case EVENT_BLOCK_REQUEUE:
	case EVENT_BLOCK_MERGE:
	case EVENT_BLOCK_COMPLETE:
		return compat_of_block(statedump, event);
	default:
		return (struct lttng_compat){ 0 };
	}
}
