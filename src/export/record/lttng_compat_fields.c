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
static const uint16_t switch_states[] = { 0, 0, 1, 2, 16 };
static const uint16_t statedump_statuses[] = { 0, 2, 5, 5, 4 };
/* By enum block_op. */
static const uint32_t block_ops[] = { RWBS_READ, RWBS_WRITE, RWBS_FLUSH, RWBS_DISCARD };

static int16_t lttng_prio(int16_t kernel_prio)
{
	return (int16_t)(kernel_prio == PRIO_UNKNOWN ? 20 : kernel_prio - 100);
}

static struct gloss describe(const struct task_info *info)
{
	if (!info)
		return (struct gloss){ .prio = lttng_prio(PRIO_UNKNOWN) };
	return (struct gloss){ .comms = { info->comm },
			       .tid = info->tid,
			       .pid = info->pid == ID_UNKNOWN ? info->tid : info->pid,
			       .prio = lttng_prio(info->prio),
			       .cpu = info->cpu };
}

static struct gloss gloss_switch(const struct scene *scene, const struct switch_event *sw)
{
	static const char idle[] = "swapper";
	struct gloss gloss = describe(scene_thread(scene, sw->prev_tid));

	if (!sw->prev_tid)
		gloss.comms[0] = idle;
	if (!sw->next_comm)
		gloss.comms[1] =
			sw->next_tid ? describe(scene_thread(scene, sw->next_tid)).comms[0] : idle;
	gloss.next_prio = lttng_prio(sw->next_prio);
	gloss.state = switch_states[MIN(sw->prev_state, TASK_DEAD)];
	return gloss;
}

static struct gloss gloss_block(const struct scene *scene, const struct event *event)
{
	struct gloss gloss = describe(scene_current(scene, event->cpu));

	gloss.number = event->block.bytes / 512;
	gloss.flags = block_ops[MIN(event->block.op, BLOCK_OTHER)] |
		      (event->block.flags & BLOCK_WAITED ? RWBS_SYNC : 0);
	return gloss;
}

struct gloss gloss_of(const struct scene *scene, const struct event *event)
{
	switch (event->type) {
	case EVENT_SWITCH:
		return gloss_switch(scene, &event->sw);
	case EVENT_WAKE:
	case EVENT_MIGRATE:
	case EVENT_THROTTLE:
	case EVENT_EXIT:
	case EVENT_RENAME:
		return describe(scene_thread(scene, event->task.tid));
	case EVENT_FORK:
		return describe(scene_current(scene, event->cpu));
	case EVENT_EXEC:
		return (struct gloss){ .comms = { event->exec.comm } };
	case EVENT_THREAD:
		return (struct gloss){
			.flags = !!(event->thread->flags & THREAD_KERNEL),
			.state = statedump_statuses[MIN(event->thread->state, TASK_DEAD)]
		};
	case EVENT_IRQ_ENTER:
		return (struct gloss){ .text = scene_name(
					       scene, NAME_IRQ,
					       name_irq_id(IRQ_HARD, event->irq.number)) };
	case EVENT_IRQ_EXIT:
		return (struct gloss){ .state = !event->irq.unhandled };
	case EVENT_BLOCK_QUEUE:
	case EVENT_BLOCK_ISSUE:
	case EVENT_BLOCK_REQUEUE:
	case EVENT_BLOCK_MERGE:
	case EVENT_BLOCK_COMPLETE:
		return gloss_block(scene, event);
	default:
		return (struct gloss){ 0 };
	}
}
