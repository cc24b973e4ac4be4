/* SPDX-License-Identifier: MIT */
#include "state/waits/wait_tracker.h"

#include <signal.h>

#include "state/model/cpu_state.h"
#include "state/model/source_requests.h"
#include "state/waits/rhythm.h"
#include "state/waits/root_causes.h"
#include "state/waits/spells.h"

static struct wait_thread *leader_data(const struct wait_state *waits, const struct thread *thread)
{
	return wait_thread(waits, thread_lookup(tracker_model(waits), thread->task.process->pid)
					  ?: thread);
}

/* A job that was stopped from its terminal, or before the capture, may be meant to stay so. */
static void add_if_stopped(struct wait_state *waits, struct thread *thread, uint64_t end_ns,
			   bool ongoing)
{
	if (thread_shown_state(thread) == STATE_STOPPED && thread->start_seen &&
	    leader_data(waits, thread)->stop_signal <= LINUX_SIGSTOP)
		wait_graph_add(tracker_model(waits),
			       &(struct wait_edge){ .evidence = WAIT_STOPPED,
						    .waiter = thread,
						    .holder = thread,
						    .from_ns = thread->began_ns,
						    .to_ns = end_ns,
						    .ongoing = ongoing });
}

static void long_sleep_ended(void *self, struct thread *thread, uint64_t end_ns,
			     const struct actor *waker)
{
	struct model *model = tracker_model(self);

	rhythm_note_sleep(self, thread, end_ns, waker);
	if (end_ns - thread->began_ns < SPELL_MIN_NS)
		return;
	spells_add_sleep(self, thread, end_ns, waker);
	add_if_stopped(self, thread, end_ns, false);
	/* It held another thread up during this sleep, so its waker may be the next link. */
	if (wait_thread(self, thread)->in_chain_ns > thread->began_ns)
		request_stacks_of(model, thread_of_actor(model, waker));
}

static bool is_stop(uint8_t signal)
{
	return signal >= LINUX_SIGSTOP && signal <= LINUX_SIGTTOU;
}

/* Whoever cancels or kills a thread that hangs is not what it was waiting for. */
static bool interrupts_work(uint8_t signal)
{
	return is_stop(signal) || signal == SIGHUP || signal == SIGINT || signal == SIGQUIT ||
	       signal == SIGABRT || signal == SIGKILL || signal == SIGTERM;
}

static void on_signal(void *self, struct cpu *cpu, const struct event *event)
{
	const struct signal_event *sent = &event->signal;
	const struct thread *target = thread_find(tracker_model(self), sent->tid);
	const struct thread *sender = sent->from_kernel ? NULL : cpu->current;

	if (!target)
		return;

	struct wait_thread *leader = leader_data(self, target);

	if (is_stop(sent->signal)) {
		leader->stop_signal = sent->signal;
		leader->stop_sender = sender ? sender->identity.self : actor_none();
		leader->stop_ns = tracker_model(self)->now_ns;
	}
	if (sender != target)
		spells_note_signal(self, target, interrupts_work(sent->signal) ? NULL : sender);
}

void waits_report_stopped(struct model *model, struct thread *thread)
{
	add_if_stopped(model_tracker(model, &wait_tracker), thread, model->now_ns, true);
}

static void report_waits(void *self)
{
	root_causes_find(self);
	wait_graph_start_interval(self);
}

static void end_interval(void *self, struct snapshot *snapshot)
{
	struct wait_state *waits = self;

	snapshot->cause_count = waits->causes->len;
	snapshot->causes = g_array_steal(waits->causes, NULL);
	for (uint32_t i = 0; i < snapshot->cause_count; i++)
		snapshot->bytes += sizeof(struct root_cause) + sizeof(struct stall) +
				   wait_chain_size(snapshot->causes[i].worst->wait_chain);
}

static void init(void *self)
{
	struct wait_state *waits = self;

	waits->edges = g_ptr_array_new_with_free_func(graph_edge_free);
	waits->causes = g_array_new(false, false, sizeof(struct root_cause));
}

static void clear(void *self)
{
	struct wait_state *waits = self;

	g_ptr_array_unref(waits->edges);
	g_array_unref(waits->causes);
}

static void begin(void *self)
{
	struct wait_state *waits = self;

	g_ptr_array_set_size(waits->edges, 0);
	waits->new_edges = 0;
}

static void thread_removed(void *self, struct thread *thread)
{
	g_free(wait_thread(self, thread)->spells);
}

const struct tracker_ops wait_tracker = {
	.size = sizeof(struct wait_state),
	.thread_size = sizeof(struct wait_thread),
	.events = (const struct subscription[]){ { EVENT_SIGNAL, on_signal, CPU_REQUIRED }, { 0 } },
	.init = init,
	.clear = clear,
	.begin = begin,
	.report_waits = report_waits,
	.end_interval = end_interval,
	.long_sleep_ended = long_sleep_ended,
	.thread_removed = thread_removed,
};
