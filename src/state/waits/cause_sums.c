/* SPDX-License-Identifier: MIT */
#include "state/waits/cause_sums.h"

#include "base/compare.h"

/* A thread that waited for less than this, and for far less than the worst, is not counted a
 * victim. */
#define VICTIM_NS (100 * NS_PER_MS)

static int by_cause_victim_and_start(const void *a, const void *b)
{
	const struct cause_wait *x = a, *y = b;

	if (x->cause != y->cause)
		return COMPARE(x->cause, y->cause);
	return COMPARE(x->victim, y->victim) ?: COMPARE(x->period.from_ns, y->period.from_ns);
}

/* Adds the waits of one victim, which start at `first`. Returns the next victim's first. */
static const struct cause_wait *add_victim(struct cause_sums *sums, uint64_t worst_ns,
					   const struct cause_wait *first,
					   const struct cause_wait *end)
{
	const struct cause_wait *wait = first;
	uint64_t held_ns = 0, lost_ns = 0, single_until_ns = 0, until_ns = 0;

	do {
		struct period rest = { MAX(wait->period.from_ns, single_until_ns),
				       wait->period.to_ns };

		held_ns += wait->sum_ns ?: period_ns(rest);
		rest.from_ns = MAX(rest.from_ns, wait->counted_ns);
		lost_ns += wait->sum_ns ?: period_ns(rest);
		if (!wait->sum_ns)
			single_until_ns = MAX(single_until_ns, wait->period.to_ns);
		until_ns = MAX(until_ns, wait->period.to_ns);
	} while (++wait < end && wait->cause == first->cause && wait->victim &&
		 wait->victim == first->victim);

	held_ns = MIN(held_ns, until_ns - first->period.from_ns);
	sums->victims += held_ns >= MIN(VICTIM_NS, worst_ns / 8);
	sums->held_ns += held_ns;
	sums->lost_ns += MIN(lost_ns, held_ns);
	return wait;
}

/* The sums of each cause that the waits name. The caller frees them. */
static struct cause_sums *sum_up(const GArray *causes, GArray *waits)
{
	struct cause_sums *sums = g_new0(struct cause_sums, causes->len);

	g_array_sort(waits, by_cause_victim_and_start);

	const struct cause_wait *wait = (const struct cause_wait *)waits->data,
				*end = wait + waits->len;

	while (wait < end) {
		const struct stall *worst =
			g_array_index(causes, struct root_cause, wait->cause).worst;

		/* Among local victims, a sender with no thread is likely one of them that has hung
		 * up. */
		if (!wait->victim && worst->victim.kind == ACTOR_THREAD)
			wait++;
		else
			wait = add_victim(&sums[wait->cause], worst->duration_ns, wait, end);
	}
	return sums;
}

/* One thread can be the root behind several locks and services. */
static bool have_one_root(const struct root_cause *a, const struct root_cause *b)
{
	const struct wait_root *x = &a->worst->wait_chain->root, *y = &b->worst->wait_chain->root;

	return a->key == b->key || (x->kind == ROOT_THREAD && y->kind == ROOT_THREAD &&
				    actor_equal(&x->actor, &y->actor));
}

/* The index of the first cause that has the root of this one. */
static uint32_t first_of_root(const struct root_cause *causes, const uint32_t *firsts,
			      uint32_t index)
{
	for (uint32_t i = 0; i < index; i++)
		if (have_one_root(&causes[i], &causes[index]))
			return firsts[i];
	return index;
}

void cause_sums_fill(GArray *causes, GArray *waits)
{
	if (!causes->len)
		return;

	struct root_cause *all = (struct root_cause *)causes->data;
	uint32_t *firsts = g_new0(uint32_t, causes->len);
	struct cause_sums *own = sum_up(causes, waits);

	for (uint32_t i = 0; i < causes->len; i++)
		firsts[i] = first_of_root(all, firsts, i);
	for (guint i = 0; i < waits->len; i++) {
		struct cause_wait *wait = &g_array_index(waits, struct cause_wait, i);

		wait->cause = firsts[wait->cause];
	}

	struct cause_sums *of_root = sum_up(causes, waits);

	for (uint32_t i = 0; i < causes->len; i++) {
		all[i].victims = own[i].victims;
		all[i].held_ns = own[i].held_ns;
		all[i].lost_ns = own[i].lost_ns;
		all[i].of_root = of_root[firsts[i]];
		all[i].key = all[firsts[i]].key;
	}
	g_free(of_root);
	g_free(own);
	g_free(firsts);
}
