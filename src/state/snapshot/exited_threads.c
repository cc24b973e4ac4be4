/* SPDX-License-Identifier: MIT */
#include "state/snapshot/exited_threads.h"

#include <string.h>

#include "state/snapshot/thread_record.h"

#define KEPT_THREADS 20000
#define TRIM_AT_THREADS 22000
/* Ledgers are most of a record, so the less busy lose theirs to the folds first. */
#define KEPT_LEDGER_BYTES (10 << 20)
#define TRIM_AT_LEDGER_BYTES (14 << 20)
#define COMMAND_LIMIT 2048

struct graveyard {
	GPtrArray *records;
	size_t ledger_bytes;
	struct intmap by_process; /* folds, as struct thread_record with a live account */
	GHashTable *by_command;
};

static void fold_free(void *pointer)
{
	struct thread_record *fold = pointer;

	identity_clear(&fold->identity);
	account_clear(&fold->account);
	g_free(fold);
}

struct graveyard *graveyard_new(void)
{
	struct graveyard *graveyard = g_new0(struct graveyard, 1);

	graveyard->records = g_ptr_array_new_with_free_func(record_unref);
	graveyard->by_command = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, fold_free);
	return graveyard;
}

void graveyard_free(struct graveyard *graveyard)
{
	g_ptr_array_unref(graveyard->records);
	intmap_clear(&graveyard->by_process, fold_free);
	g_hash_table_unref(graveyard->by_command);
	g_free(graveyard);
}

static size_t ledger_bytes(const struct thread_record *record)
{
	return record->account.ledger.count ? record_size(record) - sizeof(*record) : 0;
}

void graveyard_add(struct graveyard *graveyard, struct thread_record *record)
{
	g_ptr_array_add(graveyard->records, record);
	graveyard->ledger_bytes += ledger_bytes(record);
}

static struct thread_record *fold_new(const struct thread_identity *like)
{
	struct thread_record *fold = g_new0(struct thread_record, 1);

	identity_copy(&fold->identity, like);
	fold->identity.self = party_others();
	g_strlcpy(fold->identity.self.name, like->process_comm, PARTY_NAME_SIZE);
	fold->identity.leader = false;
	label_take(&fold->identity.affinity, NULL);
	fold->state = STATE_EXITED;
	fold->cpu = NO_CPU;
	fold->folded = true;
	return fold;
}

static struct thread_record *process_fold(struct graveyard *graveyard,
					  const struct thread_identity *identity)
{
	uint64_t key = (uint64_t)identity->selected << 32 | identity->process_id;
	struct thread_record *fold = intmap_get(&graveyard->by_process, key);

	if (!fold) {
		fold = fold_new(identity);
		intmap_put(&graveyard->by_process, key, fold);
	}
	return fold;
}

static struct thread_record *command_fold(struct graveyard *graveyard,
					  struct thread_identity identity)
{
	/* As the table fills up, first the cgroup and then the name is let go. */
	for (guint vagueness = 0;; vagueness++) {
		if (vagueness == 1)
			identity.cgroup = NULL;
		if (vagueness == 2)
			g_strlcpy(identity.process_comm, "(others)", COMM_SIZE);

		g_autofree char *key =
			g_strdup_printf("%d%-15s%s", identity.selected, identity.process_comm,
					identity.cgroup ? identity.cgroup : "");
		struct thread_record *fold = g_hash_table_lookup(graveyard->by_command, key);

		if (fold)
			return fold;
		if (g_hash_table_size(graveyard->by_command) >= COMMAND_LIMIT * (vagueness + 1))
			continue;
		identity.process_id = 0;
		identity.pid = identity.ppid = NO_ID;
		fold = fold_new(&identity);
		g_hash_table_insert(graveyard->by_command, g_steal_pointer(&key), fold);
		return fold;
	}
}

static void fold_in(struct thread_record *fold, const struct thread_record *record)
{
	fold->threads += record->threads;
	account_merge(&fold->account, &record->account, TALLY_ALL);
}

static uint64_t busyness(const struct thread_record *record)
{
	const struct figures *figures = &record->account.figures;

	return figures_run_ns(figures) + figures->wait_ns + figures->blocked_ns;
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
static void fold_vanished_processes(struct graveyard *graveyard, const struct intmap *counts)
{
	struct intmap remaining = { 0 };

	intmap_for_each(entry, &graveyard->by_process) {
		struct thread_record *fold = entry->value;

		if (members(counts, fold->identity.process_id)) {
			intmap_put(&remaining, entry->key, fold);
			continue;
		}

		struct thread_record *command = command_fold(graveyard, fold->identity);

		fold_in(command, fold);
		command->processes++;
		fold_free(fold);
	}
	intmap_clear(&graveyard->by_process, NULL);
	graveyard->by_process = remaining;
}

static void fold_ledgers(struct graveyard *graveyard, const struct intmap *counts)
{
	graveyard->ledger_bytes = 0;
	for (guint i = 0; i < graveyard->records->len; i++) {
		struct thread_record *record = graveyard->records->pdata[i];
		struct thread_record bare = *record;

		if (!ledger_bytes(record) ||
		    graveyard->ledger_bytes + ledger_bytes(record) <= KEPT_LEDGER_BYTES) {
			graveyard->ledger_bytes += ledger_bytes(record);
			continue;
		}

		struct thread_record *fold = members(counts, record->identity.process_id) > 1
						     ? process_fold(graveyard, &record->identity)
						     : command_fold(graveyard, record->identity);

		ledger_merge(&fold->account.ledger, &record->account.ledger, TALLY_ALL);
		bare.account.ledger = (struct ledger){ 0 };
		graveyard->records->pdata[i] = record_pack(&bare);
		record_unref(record);
	}
}

void graveyard_trim(struct graveyard *graveyard, const struct state *state)
{
	GPtrArray *records = graveyard->records;
	guint kept = records->len > TRIM_AT_THREADS ? KEPT_THREADS : records->len;
	struct intmap counts = { 0 };

	if (kept == records->len && graveyard->ledger_bytes <= TRIM_AT_LEDGER_BYTES)
		return;
	g_ptr_array_sort(records, busiest_first);
	intmap_for_each(entry, &state->processes)
		add_members(&counts, ((struct process *)entry->value)->id, 2);
	for (guint i = 0; i < records->len; i++) {
		struct thread_record *record = records->pdata[i];

		if (i < kept)
			add_members(&counts, record->identity.process_id, 1);
		else
			fold_in(process_fold(graveyard, &record->identity), record);
	}
	g_ptr_array_set_size(records, (gint)kept);
	fold_vanished_processes(graveyard, &counts);
	fold_ledgers(graveyard, &counts);
	intmap_clear(&counts, NULL);
}

void graveyard_list(const struct graveyard *graveyard, GPtrArray *records)
{
	GHashTableIter commands;
	void *fold;

	for (guint i = 0; i < graveyard->records->len; i++)
		g_ptr_array_add(records, record_ref(graveyard->records->pdata[i]));
	intmap_for_each(entry, &graveyard->by_process)
		g_ptr_array_add(records, record_pack(entry->value));
	g_hash_table_iter_init(&commands, graveyard->by_command);
	while (g_hash_table_iter_next(&commands, NULL, &fold))
		g_ptr_array_add(records, record_pack(fold));
}
