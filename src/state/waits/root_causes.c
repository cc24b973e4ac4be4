/* SPDX-License-Identifier: MIT */
#include "state/waits/root_causes.h"

#include "base/hash.h"
#include "state/waits/cause_sums.h"
#include "state/waits/chain_builder.h"
#include "state/waits/held_up.h"
#include "state/waits/stall_list.h"

#define CAUSE_LIMIT 256
#define SEARCH_BUDGET 200000
/* Until then a request to a stopped process may be one that would have waited anyway. */
#define PROMOTED_MIN_NS (50 * NS_PER_MS)

static enum wait_evidence evidence_of(const struct chain_walk *walk)
{
	if (walk->root_kind == ROOT_DEADLOCK)
		return WAIT_DEADLOCK;
	return walk->root_spell.state == STATE_STOPPED ? WAIT_STOPPED : walk->steps->edge->evidence;
}

static uint64_t key_of(const struct chain_walk *walk)
{
	const struct walk_step *last = &walk->steps[walk->length - 1];
	uint32_t lowest = UINT32_MAX;

	if (walk->root_kind == ROOT_DEADLOCK) {
		for (const struct walk_step *step = &walk->steps[walk->cycle_start]; step <= last;
		     step++)
			lowest = MIN(lowest, step->waiter.actor.id);
		return hash_mix(WAIT_DEADLOCK, lowest);
	}
	if (walk->root_spell.state != STATE_STOPPED && last->edge && last->edge->object)
		return hash_mix(WAIT_LOCK, last->edge->object);
	if (walk->address)
		return hash_mix(WAIT_CONNECT, hash_text(walk->address));
	return hash_mix(WAIT_NONE, walk->root.process_id ?: last->waiter.process_id);
}

static enum stall_kind kind_of(const struct graph_edge *edge)
{
	static const uint8_t kinds[WAIT_EVIDENCE_COUNT] = {
		[WAIT_LOCK] = STALL_LOCK,    [WAIT_KERNEL_LOCK] = STALL_BLOCKED,
		[WAIT_PAUSE] = STALL_PAUSE,  [WAIT_REPLY] = STALL_REPLY,
		[WAIT_UNREAD] = STALL_REPLY, [WAIT_WRITE] = STALL_WRITE,
		[WAIT_ACCEPT] = STALL_REPLY, [WAIT_CONNECT] = STALL_REPLY,
		[WAIT_RHYTHM] = STALL_PAUSE, [WAIT_STOPPED] = STALL_STOPPED,
	};

	return kinds[edge->evidence];
}

static void index_stall(struct wait_state *waits, struct stall *stall)
{
	struct stall_item *item = g_new(struct stall_item, 1);

	item->stall = stall_ref(stall);
	item->next = intmap_put(&waits->sleeps_by_victim, stall->victim.id, item);
}

static void free_stall_items(void *first)
{
	for (struct stall_item *item = first, *next; item; item = next) {
		next = item->next;
		stall_unref(item->stall);
		g_free(item);
	}
}

/* The stall that the scheduler's tracker, or other evidence, has made of this wait. Or NULL. */
static struct stall *same_stall(const struct wait_state *waits, const struct graph_edge *edge)
{
	uint64_t slack_ns = period_ns(edge->period) / 8;

	for (const struct stall_item *item =
		     intmap_get(&waits->sleeps_by_victim, edge->waiter.actor.id);
	     item && edge->count == 1; item = item->next)
		if (item->stall->waits == 1 &&
		    (item->stall->start_ns == edge->period.from_ns ||
		     distance_ns(item->stall->start_ns,
				 MAX(edge->period.from_ns, tracker_model(waits)->begin_ns)) <=
			     slack_ns) &&
		    distance_ns(stall_period(item->stall).to_ns, edge->period.to_ns) <= slack_ns)
			return item->stall;
	return NULL;
}

/* Makes whoever the victim waits for its one culprit. */
static void blame_holder(struct stall *stall)
{
	const struct wait_chain *chain = stall->wait_chain;

	stall->culprits[0] =
		(struct share){ *wait_chain_holder(chain, 0), stall->duration_ns,
				chain->length > 1 ? chain->links[1].command : chain->root.command };
	stall->commands[0] = stall->culprits[0];
	stall->culprit_count = stall->command_count = 1;
}

/* Only a signal or a timeout can end a deadlock, and neither is what its victim waited for. */
static bool lacks_culprit(const struct stall *stall, const struct chain_walk *walk)
{
	enum actor_kind kind = stall->culprits->by.kind;

	return kind == ACTOR_NONE || (walk->root_kind == ROOT_DEADLOCK &&
				      (kind == ACTOR_SIGNAL || kind == ACTOR_TIMEOUT));
}

static struct stall *new_stall(struct wait_state *waits, const struct chain_walk *walk)
{
	const struct graph_edge *edge = walk->steps->edge;
	/* The waits of a sum have ended, and the next interval has a sum of its own. */
	struct stall *stall =
		stall_new(thread_ref_get(tracker_model(waits), &edge->waiter), kind_of(edge),
			  edge->period.from_ns, edge->held_ns, edge->ongoing && edge->count == 1);

	stall->victim = edge->waiter.actor;
	stall->process_id = edge->waiter.process_id;
	stall->pid = edge->waiter.pid;
	stall->waits = edge->count;
	stall->reason = walk->steps->reason;
	stall->wait_chain = chain_from_walk(waits, walk);
	blame_holder(stall);
	return stall;
}

/* Returns a reference to the edge's stall, or NULL if the interval has no room for it. */
static struct stall *list_stall(struct wait_state *waits, const struct chain_walk *walk,
				struct thread *victim)
{
	struct model *model = tracker_model(waits);
	const struct graph_edge *edge = walk->steps->edge;
	struct stall *stall = same_stall(waits, edge);

	/* Other evidence has explained it already. */
	if (stall && stall->wait_chain)
		return NULL;
	if (stall) {
		stall->wait_chain = chain_from_walk(waits, walk);
		if (lacks_culprit(stall, walk))
			blame_holder(stall);
		return stall_ref(stall);
	}
	/* The scheduler's tracker has counted a single sleep on a lock, even if it was not kept. */
	bool counted = edge->count == 1 &&
		       (walk->steps->reason == REASON_LOCK || edge->evidence == WAIT_KERNEL_LOCK);
	bool kept = stalls_would_keep(model, victim, kind_of(edge), edge->held_ns);

	if (kept || !counted)
		stalls_count(model, victim, edge->ongoing && edge->count == 1);
	stalls_note_length(model, victim, edge->period.from_ns, edge->held_ns);
	if (!kept)
		return NULL;
	stall = new_stall(waits, walk);
	index_stall(waits, stall);
	stalls_keep(model, victim, stall_ref(stall));
	return stall;
}

/* What root_causes_find() needs while it runs. */
struct cause_finder {
	struct wait_state *waits;
	struct intmap causes; /* by key and evidence: one more than the index in waits->causes */
	GArray *counted; /* struct cause_wait */
	GArray *held; /* struct held_wait */
};

/* Edges come longest first, so the first of a cause is its worst. NULL if there is no room. */
static struct root_cause *cause_of(struct cause_finder *finder, const struct chain_walk *walk,
				   struct stall *stall)
{
	GArray *causes = finder->waits->causes;
	uint64_t key = key_of(walk), slot = hash_mix(key, evidence_of(walk));
	size_t number = GPOINTER_TO_SIZE(intmap_get(&finder->causes, slot));

	if (number)
		return &g_array_index(causes, struct root_cause, number - 1);
	if (causes->len == CAUSE_LIMIT)
		return NULL;

	struct root_cause cause = {
		.evidence = evidence_of(walk),
		.distance = walk->length,
		.key = key,
		.start_ns = UINT64_MAX,
		.worst = stall ? stall_ref(stall) : new_stall(finder->waits, walk),
	};

	g_array_append_val(causes, cause);
	intmap_put(&finder->causes, slot, GSIZE_TO_POINTER(causes->len));
	return &g_array_index(causes, struct root_cause, causes->len - 1);
}

static void add_to_cause(struct cause_finder *finder, const struct chain_walk *walk,
			 const struct thread *victim, struct stall *stall)
{
	const struct graph_edge *edge = walk->steps->edge;
	struct root_cause *cause = cause_of(finder, walk, stall);

	if (!cause)
		return;

	const struct cause_wait wait = {
		.cause = cause - (struct root_cause *)finder->waits->causes->data,
		.victim = edge->waiter.actor.id,
		.period = edge->period,
		.sum_ns = edge->held_ns < period_ns(edge->period) ? edge->held_ns : 0,
		.counted_ns = victim ? wait_thread(finder->waits, victim)->held_until_ns
				     : tracker_model(finder->waits)->interval_start_ns,
	};

	g_array_append_val(finder->counted, wait);
	cause->distance = MIN(cause->distance, walk->length);
	cause->ongoing |= edge->ongoing;
	cause->waits += edge->count;
	cause->start_ns = MIN(cause->start_ns, edge->period.from_ns);
	cause->end_ns = MAX(cause->end_ns, edge->period.to_ns);
}

/* A proxy looks as idle as the server of a long poll, but it has passed the request on. */
static bool was_passed_on(const struct chain_walk *walk)
{
	struct period own = walk->steps->edge->period;

	for (uint8_t i = 1; i < walk->length; i++) {
		const struct graph_edge *next = walk->steps[i].edge;

		if (!next ||
		    distance_ns(next->period.from_ns, own.from_ns) > period_slack_ns(own) ||
		    distance_ns(next->period.to_ns, own.to_ns) > period_slack_ns(own))
			return false;
		if (!next->tentative)
			return true;
	}
	return false;
}

/* Whether a wait that may be idleness is a stall after all. A stop counts only from its start. */
static bool promote(struct graph_edge *edge, const struct chain_walk *walk)
{
	if (was_passed_on(walk))
		return true;
	if (evidence_of(walk) == edge->evidence)
		return false;
	if (evidence_of(walk) == WAIT_STOPPED) {
		edge->period = period_overlap(edge->period, walk->root_spell.period);
		edge->held_ns = MIN(edge->held_ns, period_ns(edge->period));
	}
	return edge->held_ns >= PROMOTED_MIN_NS;
}

static void take_edge(struct cause_finder *finder, const struct graph_edge *original)
{
	struct graph_edge copy = *original, *edge = &copy;
	struct wait_state *waits = finder->waits;
	struct thread *victim = thread_ref_get(tracker_model(waits), &edge->waiter);
	struct chain_walk walk;

	chain_walk_edge(waits, edge, &walk);
	if (edge->tentative && !promote(edge, &walk))
		return;

	struct stall *stall = victim ? list_stall(waits, &walk, victim) : NULL;

	/* A stopped thread is a root cause only to those that wait for it. */
	if (walk.selected && edge->evidence != WAIT_STOPPED)
		add_to_cause(finder, &walk, victim, stall);
	if (victim)
		held_up_note(finder->held, victim, &walk);
	stall_unref(stall);
}

void root_causes_find(struct wait_state *waits)
{
	struct model *model = tracker_model(waits);
	g_autoptr(GArray) counted = g_array_new(false, false, sizeof(struct cause_wait));
	struct cause_finder finder = { .waits = waits, .counted = counted, .held = held_up_new() };
	GPtrArray *stalls = stalls_of_interval(model);

	waits->search_budget = SEARCH_BUDGET;
	for (guint i = stalls->len; i--;)
		if (((struct stall *)stalls->pdata[i])->kind != STALL_WAIT)
			index_stall(waits, stalls->pdata[i]);
	wait_graph_index(waits);
	for (guint i = 0; i < waits->edges->len; i++)
		if (!((struct graph_edge *)waits->edges->pdata[i])->earlier)
			take_edge(&finder, waits->edges->pdata[i]);
	cause_sums_fill(waits->causes, counted);
	held_up_charge(waits, finder.held);

	stalls = stalls_of_interval(model);
	for (guint i = 0; i < stalls->len; i++) {
		struct stall *stall = stalls->pdata[i];

		if (!stall->wait_chain)
			stall->wait_chain = chain_from_culprits(waits, stall);
	}
	intmap_clear(&finder.causes, NULL);
	intmap_clear(&waits->sleeps_by_victim, free_stall_items);
}
