/* SPDX-License-Identifier: MIT */
#include "state/waits/wait_graph.h"

#include "base/compare.h"
#include "base/label.h"
#include "state/model/source_requests.h"
#include "state/waits/stall_list.h"
#include "state/waits/wait_state.h"

/* In one interval. Tentative edges may take only half, so idle connections hide no trouble. */
#define EDGE_LIMIT 16384
#define EARLIER_EDGE_LIMIT 2048

static struct thread *leader_of(struct process *process)
{
	struct thread *thread, *found = NULL;

	if (!process)
		return NULL;
	process_for_each_thread(thread, process) {
		if (thread->task.tid == process->group.pid && !thread->task.exited)
			return thread;
		if (!found || found->task.exited)
			found = thread;
	}
	return found;
}

static void note_stall(struct wait_state *waits, const struct wait_edge *edge,
		       const struct graph_edge *kept, struct thread *holder)
{
	struct model *model = tracker_model(waits);

	if (edge->waiter)
		stalls_note_length(model, edge->waiter, edge->from_ns, kept->held_ns);
	if (holder)
		wait_thread(waits, holder)->in_chain_ns = model->now_ns;
	if ((edge->waiter && edge->waiter->identity.selected) ||
	    (holder && holder->identity.selected)) {
		request_stacks_of(model, edge->waiter);
		request_stacks_of(model, holder);
	}
}

void wait_graph_add(struct model *model, const struct wait_edge *edge)
{
	struct wait_state *waits = model_tracker(model, &wait_tracker);
	struct period period = { edge->from_ns, MIN(edge->to_ns ?: model->now_ns, model->now_ns) };
	uint64_t held_ns = MIN(edge->held_ns ?: UINT64_MAX, period_ns(period));

	if (held_ns < WAIT_EDGE_MIN_NS || period.to_ns <= model->begin_ns)
		return;
	if (waits->new_edges >= (edge->tentative ? EDGE_LIMIT / 2 : EDGE_LIMIT)) {
		if (edge->waiter && !edge->tentative) {
			stalls_count(model, edge->waiter, edge->ongoing);
			stalls_note_length(model, edge->waiter, edge->from_ns, held_ns);
		}
		return;
	}

	struct thread *holder = edge->holder ?: leader_of(edge->holder_process);
	struct graph_edge *kept = g_new(struct graph_edge, 1);

	*kept = (struct graph_edge){
		.waiter = thread_ref_of(edge->waiter),
		.holder = thread_ref_of(holder),
		.any_thread = !edge->holder,
		.ongoing = edge->ongoing,
		.given_up = edge->given_up,
		.tentative = edge->tentative,
		.evidence = edge->evidence,
		.variant = edge->variant,
		.address = label_new(edge->address),
		.on = label_new(edge->on),
		.object = edge->object,
		.period = period,
		.held_ns = held_ns,
		.usual_ns = edge->usual_ns,
		.count = MAX(edge->count, 1),
	};
	g_ptr_array_add(waits->edges, kept);
	waits->new_edges++;
	if (!edge->tentative)
		note_stall(waits, edge, kept, holder);
}

void graph_edge_free(void *pointer)
{
	struct graph_edge *edge = pointer;

	if (!edge)
		return;
	label_unref(edge->address);
	label_unref(edge->on);
	g_free(edge);
}

static int longest_first(const void *a, const void *b)
{
	const struct graph_edge *x = *(struct graph_edge *const *)a;
	const struct graph_edge *y = *(struct graph_edge *const *)b;

	return LARGER_FIRST(x->held_ns, y->held_ns);
}

void wait_graph_index(struct wait_state *waits)
{
	g_ptr_array_sort(waits->edges, longest_first);
	for (guint i = waits->edges->len; i--;) {
		struct graph_edge *edge = waits->edges->pdata[i];

		edge->next =
			edge->waiter.actor.kind == ACTOR_NONE
				? NULL
				: intmap_put(&waits->edges_by_waiter, edge->waiter.actor.id, edge);
	}
}

void wait_graph_start_interval(struct wait_state *waits)
{
	uint64_t now_ns = tracker_model(waits)->now_ns;
	guint kept = 0;

	for (guint i = 0; i < waits->edges->len; i++) {
		struct graph_edge *edge = g_steal_pointer(&waits->edges->pdata[i]);
		/* A single wait that goes on will be added again, with its whole length. */
		bool comes_again = edge->ongoing && edge->count == 1;

		if (comes_again || now_ns - edge->period.to_ns > WAIT_MEMORY_NS ||
		    kept == EARLIER_EDGE_LIMIT) {
			graph_edge_free(edge);
			continue;
		}
		edge->earlier = true;
		edge->ongoing = false;
		waits->edges->pdata[kept++] = edge;
	}
	g_ptr_array_set_size(waits->edges, (gint)kept);
	intmap_clear(&waits->edges_by_waiter, NULL);
	waits->new_edges = 0;
}
