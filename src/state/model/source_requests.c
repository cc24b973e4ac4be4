/* SPDX-License-Identifier: MIT */
#include "state/model/source_requests.h"

#include "base/clock.h"
#include "state/model/selection.h"

/* The stack source follows a thread for longer than this. */
#define FOLLOW_AGAIN_NS (500 * NS_PER_MS)

struct thread_requests {
	uint64_t follow_again_ns;
	int32_t selected_pid; /* what the last REQUEST_SELECT for it said, or 0 */
};

void request_of_sources(struct model *model, enum request_type type, int64_t number)
{
	struct request request = { .type = type, .number = number };

	if (model->config.requests)
		g_array_append_val(model->config.requests, request);
}

void request_stacks_of(struct model *model, const struct thread *thread)
{
	if (!thread || thread->identity.self.tid <= 0)
		return;

	struct thread_requests *own =
		tracker_thread_data(model_tracker(model, &source_request_tracker), thread);

	if (model->now_ns < own->follow_again_ns)
		return;
	own->follow_again_ns = model->now_ns + FOLLOW_AGAIN_NS;
	request_of_sources(model, REQUEST_FOLLOW, thread->identity.self.tid);
}

static void init(void *self)
{
	if (selection_takes_all(&tracker_model(self)->config))
		request_of_sources(tracker_model(self), REQUEST_SELECT, REQUEST_ALL_PROCESSES);
}

static void announce_if_selected(void *self, struct thread *thread)
{
	struct model *model = tracker_model(self);

	if (!thread || !thread->identity.selected || selection_takes_all(&model->config))
		return;

	struct thread_requests *own = tracker_thread_data(self, thread);
	int32_t pid = thread_process(thread)->shown_pid;

	if (pid > 0 && pid != own->selected_pid)
		request_of_sources(model, REQUEST_SELECT, own->selected_pid = pid);
}

static void on_description(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	announce_if_selected(self, thread_find(tracker_model(self), event->thread->tid));
}

static void on_exec(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	announce_if_selected(self, thread_find(tracker_model(self), event->exec.tid));
}

static void on_rename(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	announce_if_selected(self, thread_find(tracker_model(self), event->task.tid));
}

static void on_cgroup(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	announce_if_selected(self, thread_find(tracker_model(self), event->cgroup.tid));
}

/* The selection spreads to descendants without an event about each. */
static void announce_all(void *self, struct cpu *cpu G_GNUC_UNUSED,
			 const struct event *event G_GNUC_UNUSED)
{
	struct thread *thread;

	cds_list_for_each_entry(thread, &tracker_model(self)->active, link)
		announce_if_selected(self, thread);
}

static void thread_removed(void *self, struct thread *thread)
{
	struct model *model = tracker_model(self);
	int32_t pid = ((struct thread_requests *)tracker_thread_data(self, thread))->selected_pid;
	const struct thread *successor = pid ? thread_lookup_local(model, pid) : NULL;

	/* A later process may have the pid already. */
	if (pid && !thread->task.process->live_tasks &&
	    !(successor && successor->task.process->live_tasks && successor->identity.selected))
		request_of_sources(model, REQUEST_UNSELECT, pid);
}

const struct tracker_ops source_request_tracker = {
	.thread_size = sizeof(struct thread_requests),
	.events =
		(const struct subscription[]){
			{ EVENT_THREAD, on_description, CPU_OPTIONAL },
			{ EVENT_FORK, on_description, CPU_OPTIONAL },
			{ EVENT_EXEC, on_exec, CPU_OPTIONAL },
			{ EVENT_RENAME, on_rename, CPU_OPTIONAL },
			{ EVENT_CGROUP, on_cgroup, CPU_OPTIONAL },
			{ EVENT_LISTING, announce_all, CPU_OPTIONAL },
			{ EVENT_BEGIN, announce_all, CPU_OPTIONAL },
			{ 0 },
		},
	.init = init,
	.thread_end_interval = announce_if_selected,
	.thread_removed = thread_removed,
};
