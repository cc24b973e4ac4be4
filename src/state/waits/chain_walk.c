/* SPDX-License-Identifier: MIT */
#include "state/waits/chain_walk.h"

/* Of an event loop's many edges, only this many of the longest are looked at. */
#define EDGES_PER_THREAD 64
/* A queue of waiters can pass a wake-up on through more threads than a chain has links. */
#define WALK_LIMIT 256
/* A shorter cycle that has ended is left to the rules for locks, which report shorter waits. */
#define ENDED_DEADLOCK_NS (500 * NS_PER_MS)

static bool is_on_socket(const struct graph_edge *edge)
{
	return edge->evidence >= WAIT_REPLY && edge->evidence <= WAIT_CONNECT;
}

/* Whether the thread's own edge is why it kept another waiting through `period`. */
static bool explains(const struct graph_edge *edge, const struct spell *spell, struct period period)
{
	double density = (double)edge->held_ns / (double)period_ns(edge->period);

	if (edge->evidence == WAIT_STOPPED ||
	    (double)period_ns(period_overlap(edge->period, period)) * density <
		    (double)period_ns(period) / 2)
		return false;
	if (!is_on_socket(edge))
		return true;
	/* A request can be outstanding while its sender does something else. */
	if (spell->state != STATE_UNKNOWN &&
	    (spell->state != STATE_SLEEPING || spell->reason == REASON_TIMER))
		return false;
	/* An event loop may have kept a long poll open since well before. */
	return !edge->tentative || spell->reason != REASON_POLL ||
	       edge->period.from_ns + period_slack_ns(period) >= period.from_ns;
}

/* Of the edges that explain the period, the one that began nearest to its start. Or NULL. */
static const struct graph_edge *own_edge(const struct wait_state *waits,
					 const struct thread *thread, const struct spell *spell,
					 struct period period)
{
	const struct graph_edge *edge =
		intmap_get(&waits->edges_by_waiter, thread->identity.self.id);
	const struct graph_edge *best = NULL;

	for (int i = 0; edge && i < EDGES_PER_THREAD; edge = edge->next, i++)
		if (explains(edge, spell, period) &&
		    (!best || distance_ns(edge->period.from_ns, period.from_ns) <
				      distance_ns(best->period.from_ns, period.from_ns)))
			best = edge;
	return best;
}

/*
 * How badly a thread explains a wait for its process. The thread that matters changed its state
 * when the wait began, and is more likely busy or held up than parked like an idle one.
 */
static uint64_t misfit_ns(const struct wait_state *waits, const struct thread *thread,
			  struct period period)
{
	struct spell spell = spells_main(waits, thread, period);
	const struct graph_edge *edge = own_edge(waits, thread, &spell, period);
	uint64_t from_ns = edge ? edge->period.from_ns : spell.period.from_ns;

	/* If both began before the capture, they may have begun together. */
	if (period.from_ns <= tracker_model(waits)->begin_ns)
		from_ns = MAX(from_ns, period.from_ns);

	uint64_t gap_ns = period_slack_ns(period) + (edge || period_ns(spell.period)
							     ? distance_ns(from_ns, period.from_ns)
							     : period_ns(period));

	if (spell.state == STATE_STOPPED)
		return 0;
	if (edge || (spell.state != STATE_SLEEPING && spell.state != STATE_UNKNOWN))
		return MIN(gap_ns, period_ns(period));
	return gap_ns * (spell.reason == REASON_FUTEX || spell.reason == REASON_POLL ? 32 : 4);
}

static struct thread *pick_thread(struct wait_state *waits, struct thread *leader,
				  struct period period)
{
	struct thread *thread, *best = leader;
	uint64_t best_ns = misfit_ns(waits, leader, period);

	process_for_each_thread(thread, thread_process(leader)) {
		if (!best_ns || waits->search_budget-- <= 0)
			break;

		uint64_t ns = thread == leader ? best_ns : misfit_ns(waits, thread, period);

		if (ns < best_ns) {
			best_ns = ns;
			best = thread;
		}
	}
	return best;
}

/* The leader of the process's only child, or NULL. */
static struct thread *only_child(struct wait_state *waits, const struct process *parent)
{
	const struct model *model = tracker_model(waits);
	const struct process *found = NULL;

	waits->search_budget -= model->tasks.processes.count / 16;
	if (waits->search_budget <= 0 || parent->group.pid == ID_UNKNOWN)
		return NULL;
	intmap_for_each(entry, &model->tasks.processes) {
		const struct process *process = entry->value;

		if (process->group.ppid != parent->group.pid || !process->group.live_tasks)
			continue;
		if (found)
			return NULL;
		found = process;
	}
	return found ? thread_find(model, found->group.pid) : NULL;
}

/*
 * Whether the sleeper was waiting for the thread that woke it. A server that a client wakes was
 * only idle: to go on to that client would put the blame on whoever spoke next.
 */
static bool waited_for_waker(const struct thread *sleeper, const struct spell *spell,
			     const struct thread *waker)
{
	const struct process *own = thread_process(sleeper), *other = thread_process(waker);

	if (spell->reason == REASON_TIMER || spell->reason == REASON_DISK ||
	    spell->reason == REASON_STOPPED)
		return false;
	if (spell->signalled)
		return true;
	if (spell->reason == REASON_POLL)
		return own->command == other->command || other->group.ppid == own->group.pid;
	return spell->reason != REASON_NETWORK;
}

/* The thread that a sleep with no edge waited for, or NULL. */
static struct thread *awaited_thread(struct wait_state *waits, const struct thread *sleeper,
				     const struct spell *spell, struct period period)
{
	struct model *model = tracker_model(waits);
	struct thread *waker = thread_of_actor(model, &spell->waker);

	if (period_ns(period_overlap(spell->period, period)) < period_ns(period) / 2)
		return NULL;
	if (spell->reason == REASON_CHILD && spell->period.to_ns == model->now_ns) {
		struct thread *child = only_child(waits, thread_process(sleeper));

		return child ? pick_thread(waits, child, period) : NULL;
	}
	/* A wake-up that came after the victim had gone on is not what released the victim. */
	if (!waker || spell->period.to_ns > period.to_ns + period_slack_ns(period))
		return NULL;
	return waited_for_waker(sleeper, spell, waker) ? waker : NULL;
}

static void set_root(struct chain_walk *walk, const struct thread_ref *root, struct period period)
{
	walk->root = *root;
	walk->root_kind = root->actor.kind == ACTOR_THREAD ? ROOT_THREAD : ROOT_UNKNOWN;
	walk->root_period = period;
	walk->root_spell = (struct spell){ .state = STATE_UNKNOWN };
}

static void set_root_thread(struct chain_walk *walk, const struct thread *thread,
			    struct period period)
{
	struct thread_ref root = thread_ref_of(thread);

	set_root(walk, &root, period);
}

/* Adds the edge as a step. Returns its holder, or NULL if the chain ends there. */
static struct thread *take_edge(struct wait_state *waits, struct chain_walk *walk,
				const struct graph_edge *edge, uint8_t reason, struct period period)
{
	struct thread *holder = thread_ref_get(tracker_model(waits), &edge->holder);

	walk->steps[walk->length++] = (struct walk_step){ edge->waiter, edge, period, reason };
	set_root(walk, &edge->holder, period);
	if (walk->root_kind == ROOT_UNKNOWN && edge->address) {
		walk->root_kind = ROOT_ADDRESS;
		walk->address = edge->address;
	}
	if (holder && edge->any_thread)
		set_root_thread(walk, holder = pick_thread(waits, holder, period), period);
	return holder;
}

/*
 * The same for a sleep that `waker` ended. Of a queue that passes a wake-up on, one step is kept.
 */
static struct thread *take_wake_up(struct chain_walk *walk, const struct thread *sleeper,
				   const struct spell *spell, struct thread *waker,
				   struct period period)
{
	const struct walk_step *last = &walk->steps[walk->length - 1];

	if (walk->length == 1 || last->edge || last->reason != spell->reason ||
	    last->waiter.command != thread_process(sleeper)->command)
		walk->steps[walk->length++] =
			(struct walk_step){ thread_ref_of(sleeper), NULL, period, spell->reason };
	set_root_thread(walk, waker, period);
	return waker;
}

static int step_of(const struct chain_walk *walk, const struct thread *thread)
{
	for (int i = 0; i < walk->length; i++)
		if (actor_equal(&walk->steps[i].waiter.actor, &thread->identity.self))
			return i;
	return -1;
}

static bool is_served_by_many(const struct model *model, const struct graph_edge *edge)
{
	const struct thread *holder = thread_ref_get(model, &edge->holder);

	return edge->any_thread && holder && thread_process(holder)->group.live_tasks > 1;
}

/* An event loop can be on a cycle of requests and still serve them, so each must be blocked. */
static bool is_deadlock(const struct model *model, const struct chain_walk *walk, int first)
{
	for (const struct walk_step *step = &walk->steps[first]; step < walk->steps + walk->length;
	     step++) {
		const struct thread *thread = thread_ref_get(model, &step->waiter);

		if (!step->edge || !step->edge->ongoing || step->edge->count > 1 || !thread ||
		    !thread_is_asleep(thread) || thread->reason == REASON_STOPPED)
			return false;
		if (is_on_socket(step->edge) &&
		    (thread->reason == REASON_POLL || is_served_by_many(model, step->edge)))
			return false;
	}
	return true;
}

/* A deadlock ends only when one of its threads is killed or times out. */
static bool was_deadlock(const struct chain_walk *walk, int first)
{
	bool given_up = false;

	for (const struct walk_step *step = &walk->steps[first]; step < walk->steps + walk->length;
	     step++) {
		if (!step->edge || step->edge->evidence != WAIT_LOCK || step->edge->ongoing ||
		    step->edge->count > 1)
			return false;
		given_up |= step->edge->given_up;
	}
	return given_up && period_ns(walk->root_period) >= ENDED_DEADLOCK_NS;
}

/* The root is the waiter of step `first` already. */
static void close_cycle(struct wait_state *waits, struct chain_walk *walk, int first)
{
	struct model *model = tracker_model(waits);
	const struct walk_step *last = &walk->steps[walk->length - 1];

	if (is_deadlock(model, walk, first) || was_deadlock(walk, first)) {
		walk->root_kind = ROOT_DEADLOCK;
		walk->cycle_start = first;
		walk->root_spell = (struct spell){ .state = STATE_SLEEPING,
						   .reason = walk->steps[first].reason };
		return;
	}
	/* The last step leads nowhere new, so the chain ends at its waiter. */
	if (walk->length > 1) {
		set_root(walk, &last->waiter, last->period);
		walk->length--;
	}

	const struct thread *root = thread_ref_get(model, &walk->root);

	if (root)
		walk->root_spell = spells_main(waits, root, walk->root_period);
}

/* A holder's own short waits for the same lock are not why it held that lock. */
static bool takes_turns(const struct chain_walk *walk, const struct graph_edge *edge)
{
	const struct graph_edge *last = walk->steps[walk->length - 1].edge;

	return edge && last && !is_on_socket(edge) && edge->object &&
	       edge->object == last->object && (edge->count > 1 || last->count > 1);
}

/* Goes on from `thread`, which is the root so far. */
static void walk_on(struct wait_state *waits, struct chain_walk *walk, struct thread *thread)
{
	for (int steps = 0; thread; steps++) {
		struct period period = walk->root_period;
		int seen = step_of(walk, thread);

		walk->selected |= thread->identity.selected;
		if (seen >= 0) {
			close_cycle(waits, walk, seen);
			return;
		}

		struct spell spell = walk->root_spell = spells_main(waits, thread, period);
		const struct graph_edge *edge = own_edge(waits, thread, &spell, period);
		struct thread *waker = edge ? NULL : awaited_thread(waits, thread, &spell, period);

		if (spell.state == STATE_STOPPED || (!edge && !waker) || takes_turns(walk, edge))
			return;
		if (walk->length == CHAIN_LINKS || steps == WALK_LIMIT) {
			set_root_thread(walk, NULL, period);
			return;
		}
		thread = edge ? take_edge(waits, walk, edge, spell.reason,
					  period_overlap(edge->period, period))
			      : take_wake_up(walk, thread, &spell, waker,
					     period_overlap(spell.period, period));
	}
}

void chain_walk_edge(struct wait_state *waits, const struct graph_edge *edge,
		     struct chain_walk *walk)
{
	const struct model *model = tracker_model(waits);
	const struct thread *waiter = thread_ref_get(model, &edge->waiter);
	/* Nothing is known of what anybody did before the capture. */
	struct period period = { MAX(edge->period.from_ns, model->begin_ns), edge->period.to_ns };
	uint8_t reason = waiter ? spells_main(waits, waiter, period).reason : REASON_NONE;

	walk->length = 0;
	walk->address = NULL;
	walk->selected = waiter && waiter->identity.selected;

	struct thread *holder = take_edge(waits, walk, edge, reason, period);

	if (!is_sparse_lock_sum(edge))
		walk_on(waits, walk, holder);
}

void chain_walk_sleep(struct wait_state *waits, const struct thread_ref *victim,
		      const struct stall *stall, struct thread *holder, struct chain_walk *walk)
{
	struct period period = stall_period(stall);

	walk->steps[0] = (struct walk_step){ *victim, NULL, period, stall->reason };
	walk->length = 1;
	walk->address = NULL;
	walk->selected = stall->selected;
	set_root_thread(walk, holder, period);
	walk_on(waits, walk, holder);
}
