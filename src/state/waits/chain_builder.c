/* SPDX-License-Identifier: MIT */
#include "state/waits/chain_builder.h"

#include "state/model/shares.h"
#include "state/model/source_requests.h"
#include "state/profile/profile_tracker.h"
#include "state/waits/stall_list.h"

#define STOP_DELAY_LIMIT_NS (2 * NS_PER_S)

static struct callstack *stack_of(const struct model *model, const struct thread *thread,
				  enum thread_state state, struct period period)
{
	if (state == STATE_RUNNING)
		return profile_cpu_stack(model, thread, period.from_ns, period.to_ns);
	if (state == STATE_WAITING)
		return profile_wait_stack(model, thread, period.from_ns, period.to_ns);
	if (state == STATE_UNKNOWN)
		return NULL;
	return profile_sleep_stack(model, thread, period.from_ns, period.to_ns);
}

static struct wait_link link_of(const struct model *model, const struct walk_step *step, bool first)
{
	const struct graph_edge *edge = step->edge;
	struct wait_link link = {
		.thread = step->waiter.actor,
		.process_id = step->waiter.process_id,
		.pid = step->waiter.pid,
		.command = step->waiter.command,
		.evidence = first ? WAIT_NONE : WAIT_WAKER,
		.reason = step->reason,
		.count = 1,
		.held_ns = period_ns(step->period),
		.stack = stack_of(model, thread_ref_get(model, &step->waiter),
				  step->reason == REASON_CPU ? STATE_WAITING : STATE_SLEEPING,
				  step->period),
	};

	if (edge) {
		link.evidence = edge->evidence;
		link.variant = edge->variant;
		link.on = edge->on;
		link.object = edge->object;
		link.count = edge->count;
		link.usual_ns = edge->usual_ns;
		link.held_ns = edge->held_ns;
		if (is_sparse_lock_sum(edge))
			link.stack = NULL;
	}
	return link;
}

/* The command, the interrupt or the quota that the thread waited behind most in this interval. */
static struct actor cpu_culprit(struct model *model, struct thread *thread)
{
	struct shares shares;

	thread_parts(model, thread);
	shares_init(&shares);
	stat_table_for_each(entry, &thread->stats.stat_table)
		if (stat_kind(entry) == STAT_WAIT && stat_variant(entry) >= REASON_CPU &&
		    stat_variant(entry) <= REASON_THROTTLED && entry->wait.by.kind != ACTOR_OTHERS)
			shares_add(&shares, &entry->wait.by, entry->wait.command,
				   entry->time.total_ns);
	return shares_largest_command(&shares).by;
}

/* On a crowded CPU, a thread with long work waits more than it runs. The work is still the news. */
static void describe_cpu_wait(struct model *model, struct thread *thread, struct period period,
			      struct wait_root *root)
{
	struct callstack *work = stack_of(model, thread, STATE_RUNNING, period);

	root->behind = cpu_culprit(model, thread);
	root->ran = work;
	root->stack = work ?: root->stack;
}

/* The command that had most of the disk during a block, unless that was the victim's own. */
static struct actor disk_culprit(const struct stall *stall, const char *own_command)
{
	const struct share *top = stall->commands;

	return stall->device && top->command && top->command != own_command ? top->by
									    : actor_none();
}

static void describe_block(const struct wait_state *waits, struct period period,
			   struct wait_root *root)
{
	for (const struct stall_item *item = intmap_get(&waits->sleeps_by_victim, root->actor.id);
	     item; item = item->next) {
		const struct stall *stall = item->stall;

		if (stall->kind == STALL_BLOCKED &&
		    period_ns(period_overlap(stall_period(stall), period))) {
			root->name = stall->device ?: stall->file;
			root->reason = stall->reason;
			root->behind = disk_culprit(stall, root->command);
			return;
		}
	}
}

static void describe_stop(const struct wait_state *waits, const struct thread *thread,
			  struct period stop, struct wait_root *root)
{
	const struct thread *leader =
		thread_lookup(tracker_model(waits), thread->task.process->pid);
	const struct wait_thread *own = wait_thread(waits, leader ?: thread);

	/* A debugger stops a thread with no signal, so the last one may be of an earlier stop. */
	if (!own->stop_signal || own->stop_ns > stop.from_ns ||
	    stop.from_ns - own->stop_ns > STOP_DELAY_LIMIT_NS)
		return;
	root->signal = own->stop_signal;
	root->behind = own->stop_sender;
}

/*
 * Short sleeps are only sampled, so an interval may have no stack of the holder's. One from the
 * same contention in an earlier interval serves as well. NULL if there is none.
 */
static struct callstack *earlier_holder_stack(const struct wait_state *waits,
					      const struct graph_edge *sum,
					      const struct thread *holder)
{
	const struct graph_edge *edge = intmap_get(&waits->edges_by_waiter, sum->waiter.actor.id);
	struct callstack *stack = NULL;

	for (; edge && !stack; edge = edge->next)
		if (edge->earlier && edge->object == sum->object && !is_sparse_lock_sum(edge) &&
		    actor_equal(&edge->holder.actor, &holder->identity.self))
			stack = stack_of(tracker_model(waits), holder, STATE_SLEEPING,
					 edge->period);
	return stack;
}

static struct wait_root root_of(struct wait_state *waits, const struct chain_walk *walk)
{
	struct model *model = tracker_model(waits);
	struct thread *thread = thread_ref_get(model, &walk->root);
	const struct graph_edge *last = walk->steps[walk->length - 1].edge;
	struct wait_root root = {
		.kind = walk->root_kind,
		.state = walk->root_spell.state,
		.reason = walk->root_spell.reason,
		.actor = walk->root.actor,
		.process_id = walk->root.process_id,
		.pid = walk->root.pid,
		.command = walk->root.command,
		.behind = actor_none(),
		.name = walk->address,
		.stack = stack_of(model, thread, walk->root_spell.state, walk->root_period),
	};

	if (thread && root.state == STATE_SLEEPING && !root.stack && last && last->count > 1)
		root.stack = earlier_holder_stack(waits, last, thread);
	else if (thread && root.state == STATE_WAITING)
		describe_cpu_wait(model, thread, walk->root_period, &root);
	else if (thread && root.state == STATE_BLOCKED)
		describe_block(waits, walk->root_period, &root);
	else if (thread && root.state == STATE_STOPPED)
		describe_stop(waits, thread, walk->root_spell.period, &root);
	return root;
}

static void follow(struct wait_state *waits, const struct thread_ref *ref)
{
	struct model *model = tracker_model(waits);
	const struct thread *thread = thread_ref_get(model, ref);

	if (!thread)
		return;
	request_stacks_of(model, thread);
	wait_thread(waits, thread)->in_chain_ns = model->now_ns;
}

struct wait_chain *chain_from_walk(struct wait_state *waits, const struct chain_walk *walk)
{
	struct wait_link links[CHAIN_LINKS];
	struct wait_root root = root_of(waits, walk);
	bool wants_stacks = walk->selected && walk->steps->edge;

	for (uint8_t i = 0; i < walk->length; i++) {
		links[i] = link_of(tracker_model(waits), &walk->steps[i], !i);
		if (wants_stacks)
			follow(waits, &walk->steps[i].waiter);
	}
	if (wants_stacks)
		follow(waits, &walk->root);
	return wait_chain_new(links, walk->length, &root);
}

/* A thread that had half of the CPU's time, or else the command or interrupt that had most. */
static struct wait_root cpu_root(const struct model *model, const struct stall *stall)
{
	const struct share *top = stall->culprits->by.kind == ACTOR_THREAD &&
						  stall->culprits->ns > stall->duration_ns / 2
					  ? stall->culprits
					  : stall->commands;
	const struct thread *thread = thread_of_actor(model, &top->by);
	struct thread_ref ref = thread_ref_of(thread);
	bool is_thread = top->by.kind == ACTOR_THREAD;
	bool known = top->by.kind != ACTOR_NONE && top->by.kind != ACTOR_OTHERS;

	return (struct wait_root){
		.kind = is_thread ? ROOT_THREAD
			: known	  ? ROOT_OTHER
				  : ROOT_UNKNOWN,
		.state = is_thread ? STATE_RUNNING : STATE_UNKNOWN,
		.actor = known ? top->by : actor_none(),
		.process_id = ref.process_id,
		.pid = ref.pid,
		.command = top->command,
		.behind = actor_none(),
		.stack = stack_of(model, thread, STATE_RUNNING, stall_period(stall)),
	};
}

static struct wait_root disk_root(const struct stall *stall, const char *own_command)
{
	struct wait_root root = { .kind = ROOT_OTHER,
				  .actor = actor_none(),
				  .pid = NO_ID,
				  .behind = disk_culprit(stall, own_command),
				  .name = stall->device };

	root.actor.kind = ACTOR_DISK;
	root.actor.id = g_str_hash(stall->device);
	g_strlcpy(root.actor.name, stall->device, sizeof(root.actor.name));
	return root;
}

struct wait_chain *chain_from_culprits(struct wait_state *waits, const struct stall *stall)
{
	const struct model *model = tracker_model(waits);
	const struct thread *thread = thread_of_actor(model, &stall->victim);
	struct thread_ref victim = thread_ref_of(thread);

	victim.actor = stall->victim;
	victim.process_id = stall->process_id;
	victim.pid = stall->pid;
	if (stall->kind != STALL_WAIT && !stall->device) {
		struct chain_walk walk;

		chain_walk_sleep(waits, &victim, stall,
				 thread_of_actor(model, &stall->culprits->by), &walk);
		return chain_from_walk(waits, &walk);
	}

	struct walk_step step = { victim, NULL, stall_period(stall),
				  stall->kind == STALL_WAIT ? REASON_CPU : stall->reason };
	struct wait_link link = link_of(model, &step, true);
	struct wait_root root =
		stall->device ? disk_root(stall, victim.command) : cpu_root(model, stall);

	return wait_chain_new(&link, 1, &root);
}
