/* SPDX-License-Identifier: MIT */
/* Adds up the threads of intervals. */
#include "base/hash.h"
#include "history/stored_interval.h"
#include "history/sum_parts.h"
#include "state/public/profile_report.h"
#include "state/public/stat_table.h"
#include "state/public/thread_record.h"

/* Past these, a thread that has ended is folded into its command. */
#define ENDED_LIMIT 20000
#define ENDED_BYTES (32 << 20)
#define FOLD_LIMIT 2048

struct thread_sum {
	struct thread_record record;
	uint32_t seen_in; /* the last interval that had it */
};

static void free_sum(void *pointer)
{
	struct thread_sum *sum = pointer;

	thread_identity_clear(&sum->record.identity);
	thread_stats_clear(&sum->record.stats);
	g_free(sum);
}

static struct thread_record *fold_of(struct thread_sums *sums, struct thread_identity identity)
{
	uint64_t key = hash_mix(hash_text(identity.process_comm), hash_text(identity.cgroup));

	if (sums->folds.count >= FOLD_LIMIT &&
	    !intmap_get(&sums->folds, 2 * key + identity.selected)) {
		g_strlcpy(identity.process_comm, "(others)", COMM_SIZE);
		identity.cgroup = NULL;
		key = 0;
	}

	struct thread_sum *fold = intmap_get(&sums->folds, 2 * key + identity.selected);

	if (fold)
		return &fold->record;
	fold = g_new0(struct thread_sum, 1);
	identity.self = actor_others();
	g_strlcpy(identity.self.name, identity.process_comm, ACTOR_NAME_SIZE);
	identity.process_id = 0;
	identity.pid = identity.ppid = NO_ID;
	identity.leader = false;
	identity.affinity = NULL;
	thread_identity_copy(&fold->record.identity, &identity);
	fold->record.state = STATE_EXITED;
	fold->record.cpu = NO_CPU;
	fold->record.folded = true;
	intmap_put(&sums->folds, 2 * key + identity.selected, fold);
	return &fold->record;
}

void thread_sums_fold(struct thread_sums *sums, const struct thread_record *record)
{
	struct thread_record *fold = fold_of(sums, record->identity);

	fold->threads += record->threads;
	fold->processes += record->processes + record->identity.leader;
	thread_stats_merge(&fold->stats, &record->stats, STAT_ALL);
}

/* Packs it without the sleeps that have all gone to their wakers. */
static struct thread_record *pack(const struct thread_record *sum)
{
	struct thread_record record = *sum;
	g_autofree struct stat_entry *rows = g_new(struct stat_entry, sum->stats.stat_table.count);

	record.stats.stat_table = (struct stat_table){ .rows = rows };
	stat_table_for_each(entry, &sum->stats.stat_table)
		if (stat_kind(entry) != STAT_WAIT || entry->time.total_ns || entry->time.count)
			rows[record.stats.stat_table.count++] = *entry;
	return thread_record_pack(&record);
}

/*
 * An interval has the part of a sleep that goes on under no waker. In totals, all of a sleep
 * belongs to its waker, as far as it lies within them.
 */
static void give_sleeps_to_wakers(struct stat_table *sum, const struct stat_table *interval)
{
	const struct actor nobody = actor_none();

	stat_table_for_each(entry, interval) {
		if (stat_kind(entry) != STAT_WAIT || !entry->wait.earlier_ns)
			continue;

		struct stat_entry *ended = stat_table_find(sum, entry->key);
		struct stat_entry *open =
			stat_table_find(sum, wait_key(stat_variant(entry), &nobody));
		uint64_t ns = ended && open ? MIN(entry->wait.earlier_ns, open->time.total_ns) : 0;

		if (ended)
			ended->wait.earlier_ns = 0;
		if (ns) {
			open->time.total_ns -= ns;
			ended->time.total_ns += ns;
		}
	}
}

static void add_open_sleep(struct stat_table *sum, const struct snapshot *interval, uint32_t id)
{
	const struct open_sleep *sleep = profile_open_sleep(interval, id);

	if (!sleep || !sleep->stack || sleep->since_ns >= interval->end_ns)
		return;

	struct stat_entry *entry =
		stat_table_get(sum, stat_key_of_stack(PROFILE_SLEEP, sleep->stack));

	if (!entry->stack)
		entry->stack = callstack_ref(sleep->stack);
	entry->time.total_ns += interval->end_ns - MAX(sleep->since_ns, interval->start_ns);
	entry->time.count = MAX(entry->time.count, 1);
	entry->time.max_ns = MAX(entry->time.max_ns, interval->end_ns - sleep->since_ns);
}

struct thread_visit {
	struct thread_sums *sums;
	const struct snapshot *interval;
};

static void add_thread(void *context, const struct thread_record *record, bool idle G_GNUC_UNUSED)
{
	const struct thread_visit *visit = context;
	struct intmap *living = &visit->sums->living;
	uint32_t id = record->identity.self.id;

	if (record->folded) {
		thread_sums_fold(visit->sums, record);
		return;
	}

	struct thread_sum *sum = intmap_get(living, id);

	if (!sum) {
		sum = g_new0(struct thread_sum, 1);
		intmap_put(living, id, sum);
	}
	thread_identity_clear(&sum->record.identity);
	thread_identity_copy(&sum->record.identity, &record->identity);
	sum->record.state = record->state;
	sum->record.reason = record->reason;
	sum->record.cpu = record->cpu;
	sum->record.threads = record->threads;
	sum->seen_in = visit->sums->intervals;
	thread_stats_merge(&sum->record.stats, &record->stats, STAT_ALL);
	give_sleeps_to_wakers(&sum->record.stats.stat_table, &record->stats.stat_table);
	add_open_sleep(&sum->record.stats.stat_table, visit->interval, id);
}

static void retire(struct thread_sums *sums, struct thread_sum *sum)
{
	intmap_remove(&sums->living, sum->record.identity.self.id);
	if (sums->ended->len < ENDED_LIMIT && sums->ended_bytes < ENDED_BYTES) {
		struct thread_record *record = pack(&sum->record);

		/* One that was last seen alive belongs to an earlier run. */
		if (record->state != STATE_EXITED)
			record->state = STATE_UNKNOWN;
		sums->ended_bytes += thread_record_size(record);
		g_ptr_array_add(sums->ended, record);
	} else {
		thread_sums_fold(sums, &sum->record);
	}
	free_sum(sum);
}

void thread_sums_add(struct thread_sums *sums, const struct snapshot *interval)
{
	g_autoptr(GPtrArray) gone = g_ptr_array_new();

	if (!sums->intervals++)
		sums->ended = g_ptr_array_new_with_free_func(thread_record_unref);
	snapshot_for_each_thread(interval, add_thread, &(struct thread_visit){ sums, interval });
	intmap_for_each(entry, &sums->living)
		if (((struct thread_sum *)entry->value)->seen_in != sums->intervals)
			g_ptr_array_add(gone, entry->value);
	for (guint i = 0; i < gone->len; i++)
		retire(sums, gone->pdata[i]);
}

void thread_sums_list_folds(const struct thread_sums *sums, GPtrArray *records)
{
	intmap_for_each(entry, &sums->folds)
		g_ptr_array_add(records, pack(entry->value));
}

void thread_sums_report(const struct thread_sums *sums, struct snapshot *totals)
{
	GPtrArray *records = g_ptr_array_new();

	for (guint i = 0; i < sums->ended->len; i++)
		g_ptr_array_add(records, thread_record_ref(sums->ended->pdata[i]));
	intmap_for_each(entry, &sums->living)
		g_ptr_array_add(records, pack(entry->value));
	thread_sums_list_folds(sums, records);
	totals->record_count = records->len;
	totals->records = (struct thread_record **)g_ptr_array_free(records, false);
}

void thread_sums_clear(struct thread_sums *sums)
{
	intmap_clear(&sums->living, free_sum);
	intmap_clear(&sums->folds, free_sum);
	g_clear_pointer(&sums->ended, g_ptr_array_unref);
}
