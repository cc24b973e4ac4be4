/* SPDX-License-Identifier: MIT */
#include "state/waits/held_up.h"

#include "base/compare.h"
#include "base/label.h"

struct held_wait {
	struct thread *victim;
	struct period period;
	uint64_t sum_ns; /* of many short waits in the period; 0 for a single wait */
	char *label;
};

GArray *held_up_new(void)
{
	return g_array_new(false, false, sizeof(struct held_wait));
}

/* "reply postgres 2295", "connect 192.0.2.7:53", "lock", "stopped" */
static char *label_of(const struct chain_walk *walk)
{
	const struct graph_edge *edge = walk->steps->edge;
	const struct actor *holder =
		walk->length > 1 ? &walk->steps[1].waiter.actor : &walk->root.actor;
	const char *what = wait_evidence_name(walk->root_kind == ROOT_DEADLOCK ? WAIT_DEADLOCK
									       : edge->evidence);
	char text[128];

	if (edge->evidence == WAIT_STOPPED || (holder->kind == ACTOR_NONE && !edge->address))
		return label_new(what);
	if (holder->kind == ACTOR_NONE)
		g_snprintf(text, sizeof(text), "%s %s", what, edge->address);
	else if (holder->tid == NO_ID)
		g_snprintf(text, sizeof(text), "%s %s", what, holder->name);
	else
		g_snprintf(text, sizeof(text), "%s %s %d", what, holder->name, holder->tid);
	return label_new(text);
}

void held_up_note(GArray *list, struct thread *victim, const struct chain_walk *walk)
{
	const struct graph_edge *edge = walk->steps->edge;
	struct held_wait wait = { victim, edge->period, edge->count > 1 ? edge->held_ns : 0,
				  label_of(walk) };

	g_array_append_val(list, wait);
}

/* Sums come last, since they may cover the same time as single waits and still be other waits. */
static int by_victim_and_start(const void *a, const void *b)
{
	const struct held_wait *x = a, *y = b;

	if (x->victim != y->victim)
		return x->victim->identity.self.id < y->victim->identity.self.id ? -1 : 1;
	if (!x->sum_ns != !y->sum_ns)
		return x->sum_ns ? 1 : -1;
	return COMPARE(x->period.from_ns, y->period.from_ns);
}

static void add(struct thread_stats *stats, char *label, uint64_t ns)
{
	if (!ns)
		return;

	struct stat_entry *entry =
		stat_table_get(&stats->stat_table, stat_key(STAT_HELD_UP, 0, g_str_hash(label)));

	if (!entry->label)
		entry->label = label_ref(label);
	entry->time.total_ns += ns;
	stats->counters.held_up_ns += ns;
}

static void charge(struct wait_state *waits, const struct held_wait *wait)
{
	struct model *model = tracker_model(waits);
	struct thread *victim = wait->victim;
	struct wait_thread *own = wait_thread(waits, victim);
	struct period interval = { model->interval_start_ns, model->now_ns };
	struct period fresh = { MAX(wait->period.from_ns, MAX(own->held_until_ns, model->begin_ns)),
				wait->period.to_ns };
	uint64_t now_ns = period_ns(period_overlap(fresh, interval));
	uint64_t earlier_ns = period_ns(fresh) - now_ns;

	thread_touch(model, victim);
	if (wait->sum_ns) {
		now_ns = wait->sum_ns;
		earlier_ns = 0;
	} else {
		own->held_until_ns = MAX(own->held_until_ns, wait->period.to_ns);
	}
	add(&victim->stats, wait->label,
	    MIN(now_ns, period_ns(interval) - victim->stats.counters.held_up_ns));
	/*
	 * The intervals before the evidence came are published, but the totals can still take it.
	 */
	if (model->config.keep_totals)
		add(thread_total(victim), wait->label, earlier_ns);
}

void held_up_charge(struct wait_state *waits, GArray *list)
{
	g_array_sort(list, by_victim_and_start);
	for (guint i = 0; i < list->len; i++) {
		charge(waits, &g_array_index(list, struct held_wait, i));
		label_unref(g_array_index(list, struct held_wait, i).label);
	}
	g_array_unref(list);
}
