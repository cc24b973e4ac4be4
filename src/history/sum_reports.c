/* SPDX-License-Identifier: MIT */
/* Adds up the locks, the peers and the exits of intervals. */
#include <stdlib.h>

#include "base/compare.h"
#include "base/hash.h"
#include "base/label.h"
#include "history/sum_parts.h"
#include "state/public/lock_report.h"
#include "state/public/net_report.h"

#define EXIT_LIMIT 1000

struct lock_sum {
	struct lock_record record; /* who and where are as in the interval with most waiting */
	uint64_t most_ns;
};

static void add_lock(struct lock_sum *sum, const struct lock_record *part)
{
	struct lock_record before = sum->record;

	if (part->total_ns >= sum->most_ns) {
		sum->most_ns = part->total_ns;
		lock_record_hold(part);
		lock_record_clear(&sum->record);
		sum->record = *part;
	}
	sum->record.held_in_turns = false;
	sum->record.waiting = part->waiting;
	sum->record.waits = before.waits + part->waits;
	sum->record.total_ns = before.total_ns + part->total_ns;
	sum->record.max_ns = MAX(before.max_ns, part->max_ns);
}

static void add_locks(struct intmap *sums, const struct lock_report *report, uint64_t *left_out)
{
	intmap_for_each(entry, sums)
		((struct lock_record *)entry->value)->waiting = 0;
	for (uint32_t i = 0; report && i < report->count; i++) {
		const struct lock_record *part = &report->records[i];
		struct lock_sum *sum = sum_row(sums, part->id, sizeof(*sum), left_out);

		if (sum)
			add_lock(sum, part);
	}
}

static void add_peers(struct intmap *sums, const struct net_report *report, uint64_t *left_out)
{
	intmap_for_each(entry, sums) {
		struct peer_record *sum = entry->value;

		sum->open = sum->queue_length = 0;
	}
	for (uint32_t i = 0; report && i < report->count; i++) {
		const struct peer_record *part = &report->peers[i];
		struct peer_record *sum =
			sum_row(sums, hash_mix(part->id, part->process.id), sizeof(*sum), left_out);

		if (!sum)
			continue;

		struct peer_counts counts = sum->counts;

		label_unref(sum->address);
		*sum = *part;
		label_ref(sum->address);
		peer_counts_add(&sum->counts, &counts);
	}
}

static void add_exits(struct exit_list *list, const struct exit_report *report)
{
	if (!list->records)
		exit_list_init(list, EXIT_LIMIT);
	for (guint i = 0; report && i < report->records->len; i++)
		exit_list_add(list, report->records->pdata[i]);
}

void report_sums_add(struct report_sums *sums, const struct snapshot *interval, uint64_t *left_out)
{
	add_locks(&sums->locks, interval->locks, &left_out[LEFT_OUT_LOCKS]);
	add_peers(&sums->peers, interval->net, &left_out[LEFT_OUT_CONNECTIONS]);
	if (interval->net) {
		sums->coverage = sums->has_net ? MIN(sums->coverage, interval->net->coverage)
					       : interval->net->coverage;
		sums->has_net = true;
	}
	add_exits(&sums->exits, interval->exits);
}

static int most_waited_first(const void *a, const void *b)
{
	const struct lock_record *x = a, *y = b;

	return LARGER_FIRST(x->selected, y->selected) ?: LARGER_FIRST(x->total_ns, y->total_ns);
}

static struct lock_report *report_locks(const struct intmap *sums)
{
	struct lock_report *report =
		g_malloc0(sizeof(*report) + sums->count * sizeof(*report->records));

	intmap_for_each(entry, sums) {
		report->records[report->count++] = *(struct lock_record *)entry->value;
		lock_record_hold(entry->value);
	}
	qsort(report->records, report->count, sizeof(*report->records), most_waited_first);
	return report;
}

static struct net_report *report_peers(const struct report_sums *sums)
{
	struct net_report *report =
		g_malloc0(sizeof(*report) + sums->peers.count * sizeof(*report->peers));

	report->coverage = sums->coverage;
	intmap_for_each(entry, &sums->peers) {
		report->peers[report->count] = *(struct peer_record *)entry->value;
		label_ref(report->peers[report->count++].address);
	}
	return report;
}

void report_sums_report(struct report_sums *sums, struct snapshot *totals)
{
	uint64_t left_out_of_intervals = totals->left_out[LEFT_OUT_EXITS];

	if (sums->locks.count)
		totals->locks = report_locks(&sums->locks);
	if (sums->has_net)
		totals->net = report_peers(sums);
	exit_list_report(&sums->exits, totals);
	totals->left_out[LEFT_OUT_EXITS] += left_out_of_intervals;
}

static void free_lock(void *sum)
{
	lock_record_clear(sum);
	g_free(sum);
}

static void free_peer(void *sum)
{
	label_unref(((struct peer_record *)sum)->address);
	g_free(sum);
}

void report_sums_clear(struct report_sums *sums)
{
	intmap_clear(&sums->locks, free_lock);
	intmap_clear(&sums->peers, free_peer);
	if (sums->exits.records)
		exit_list_clear(&sums->exits);
}
