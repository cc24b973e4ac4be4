/* SPDX-License-Identifier: MIT */
#include "state/snapshot/exited_threads.h"

#include <string.h>

#include "base/label.h"
#include "state/public/thread_record.h"

#define KEPT_THREADS 20000
#define TRIM_AT_THREADS 22000
/* The stat table is most of a record, so less busy threads first lose only that to a fold. */
#define KEPT_TABLE_BYTES (10 << 20)
#define TRIM_AT_TABLE_BYTES (14 << 20)
#define COMMAND_LIMIT 2048

struct exited_threads {
	GPtrArray *records;
	size_t stat_table_bytes;
	struct intmap by_process; /* folds, as struct thread_record with writable statistics */
	GHashTable *by_command;
};

static void fold_free(void *pointer)
{
	struct thread_record *fold = pointer;

	thread_identity_clear(&fold->identity);
	thread_stats_clear(&fold->stats);
	g_free(fold);
}

struct exited_threads *exited_threads_new(void)
{
	struct exited_threads *exited_threads = g_new0(struct exited_threads, 1);

	exited_threads->records = g_ptr_array_new_with_free_func(thread_record_unref);
	exited_threads->by_command =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, fold_free);
	return exited_threads;
}

void exited_threads_free(struct exited_threads *exited_threads)
{
	g_ptr_array_unref(exited_threads->records);
	intmap_clear(&exited_threads->by_process, fold_free);
	g_hash_table_unref(exited_threads->by_command);
	g_free(exited_threads);
}

static size_t stat_table_bytes(const struct thread_record *record)
{
	return record->stats.stat_table.count ? thread_record_size(record) - sizeof(*record) : 0;
}

void exited_threads_add(struct exited_threads *exited_threads, struct thread_record *record)
{
	g_ptr_array_add(exited_threads->records, record);
	exited_threads->stat_table_bytes += stat_table_bytes(record);
}

static struct thread_record *fold_new(const struct thread_identity *like)
{
	struct thread_record *fold = g_new0(struct thread_record, 1);

	thread_identity_copy(&fold->identity, like);
	fold->identity.self = actor_others();
	g_strlcpy(fold->identity.self.name, like->process_comm, ACTOR_NAME_SIZE);
	fold->identity.leader = false;
	label_take(&fold->identity.affinity, NULL);
	fold->state = STATE_EXITED;
	fold->cpu = NO_CPU;
	fold->folded = true;
	return fold;
}

static struct thread_record *process_fold(struct exited_threads *exited_threads,
					  const struct thread_identity *identity)
{
	uint64_t key = (uint64_t)identity->selected << 32 | identity->process_id;
	struct thread_record *fold = intmap_get(&exited_threads->by_process, key);

	if (!fold) {
		fold = fold_new(identity);
		intmap_put(&exited_threads->by_process, key, fold);
	}
	return fold;
}

static struct thread_record *command_fold(struct exited_threads *exited_threads,
					  struct thread_identity identity)
{
	/* As the table fills up, new folds first omit the cgroup, and then the name too. */
	for (guint vagueness = 0;; vagueness++) {
		if (vagueness == 1)
			identity.cgroup = NULL;
		if (vagueness == 2)
			g_strlcpy(identity.process_comm, "(others)", COMM_SIZE);

		g_autofree char *key =
			g_strdup_printf("%d%-15s%s", identity.selected, identity.process_comm,
					identity.cgroup ? identity.cgroup : "");
		struct thread_record *fold = g_hash_table_lookup(exited_threads->by_command, key);

		if (fold)
			return fold;
		if (g_hash_table_size(exited_threads->by_command) >=
		    COMMAND_LIMIT * (vagueness + 1))
			continue;
		identity.process_id = 0;
		identity.pid = identity.ppid = NO_ID;
		fold = fold_new(&identity);
		g_hash_table_insert(exited_threads->by_command, g_steal_pointer(&key), fold);
		return fold;
	}
}

static void fold_in(struct thread_record *fold, const struct thread_record *record)
{
	fold->threads += record->threads;
	thread_stats_merge(&fold->stats, &record->stats, STAT_ALL);
}

static uint64_t busyness(const struct thread_record *record)
{
	const struct thread_counters *counters = &record->stats.counters;

	return thread_counters_run_ns(counters) + counters->wait_ns + counters->blocked_ns;
}

static int busiest_first(const void *a, const void *b)
{
	const struct thread_record *x = *(struct thread_record *const *)a;
	const struct thread_record *y = *(struct thread_record *const *)b;

	if (x->identity.selected != y->identity.selected)
		return y->identity.selected - x->identity.selected;
	if (busyness(x) != busyness(y))
		return busyness(x) > busyness(y) ? -1 : 1;
	return x->identity.self.id < y->identity.self.id ? -1 : 1;
}

static size_t members(const struct intmap *counts, uint32_t process_id)
{
	return GPOINTER_TO_SIZE(intmap_get(counts, process_id));
}

static void add_members(struct intmap *counts, uint32_t process_id, size_t more)
{
	intmap_put(counts, process_id, GSIZE_TO_POINTER(members(counts, process_id) + more));
}

/* A process of which nothing else is left becomes part of its command. */
static void fold_vanished_processes(struct exited_threads *exited_threads,
				    const struct intmap *counts)
{
	struct intmap remaining = { 0 };

	intmap_for_each(entry, &exited_threads->by_process) {
		struct thread_record *fold = entry->value;

		if (members(counts, fold->identity.process_id)) {
			intmap_put(&remaining, entry->key, fold);
			continue;
		}

		struct thread_record *command = command_fold(exited_threads, fold->identity);

		fold_in(command, fold);
		command->processes++;
		fold_free(fold);
	}
	intmap_clear(&exited_threads->by_process, NULL);
	exited_threads->by_process = remaining;
}

static void fold_stat_tables(struct exited_threads *exited_threads, const struct intmap *counts)
{
	exited_threads->stat_table_bytes = 0;
	for (guint i = 0; i < exited_threads->records->len; i++) {
		struct thread_record *record = exited_threads->records->pdata[i];
		struct thread_record bare = *record;

		if (!stat_table_bytes(record) ||
		    exited_threads->stat_table_bytes + stat_table_bytes(record) <=
			    KEPT_TABLE_BYTES) {
			exited_threads->stat_table_bytes += stat_table_bytes(record);
			continue;
		}

		struct thread_record *fold =
			members(counts, record->identity.process_id) > 1
				? process_fold(exited_threads, &record->identity)
				: command_fold(exited_threads, record->identity);

		stat_table_merge(&fold->stats.stat_table, &record->stats.stat_table, STAT_ALL);
		bare.stats.stat_table = (struct stat_table){ 0 };
		exited_threads->records->pdata[i] = thread_record_pack(&bare);
		thread_record_unref(record);
	}
}

void exited_threads_trim(struct exited_threads *exited_threads, const struct model *model)
{
	GPtrArray *records = exited_threads->records;
	guint kept = records->len > TRIM_AT_THREADS ? KEPT_THREADS : records->len;
	struct intmap counts = { 0 };

	if (kept == records->len && exited_threads->stat_table_bytes <= TRIM_AT_TABLE_BYTES)
		return;
	g_ptr_array_sort(records, busiest_first);
	intmap_for_each(entry, &model->tasks.processes)
		add_members(&counts, ((struct process *)entry->value)->id, 2);
	for (guint i = 0; i < records->len; i++) {
		struct thread_record *record = records->pdata[i];

		if (i < kept)
			add_members(&counts, record->identity.process_id, 1);
		else
			fold_in(process_fold(exited_threads, &record->identity), record);
	}
	g_ptr_array_set_size(records, (gint)kept);
	fold_vanished_processes(exited_threads, &counts);
	fold_stat_tables(exited_threads, &counts);
	intmap_clear(&counts, NULL);
}

void exited_threads_keep_serials(const struct exited_threads *exited_threads, struct model *model)
{
	for (guint i = 0; i < exited_threads->records->len; i++) {
		const struct thread_record *record = exited_threads->records->pdata[i];

		model_keep_serial(model, record->identity.self.id);
		model_keep_serial(model, record->identity.process_id);
	}
	intmap_for_each(entry, &exited_threads->by_process)
		model_keep_serial(model, (uint32_t)entry->key);
}

void exited_threads_list(const struct exited_threads *exited_threads, GPtrArray *records)
{
	GHashTableIter commands;
	void *fold;

	for (guint i = 0; i < exited_threads->records->len; i++)
		g_ptr_array_add(records, thread_record_ref(exited_threads->records->pdata[i]));
	intmap_for_each(entry, &exited_threads->by_process)
		g_ptr_array_add(records, thread_record_pack(entry->value));
	g_hash_table_iter_init(&commands, exited_threads->by_command);
	while (g_hash_table_iter_next(&commands, NULL, &fold))
		g_ptr_array_add(records, thread_record_pack(fold));
}
