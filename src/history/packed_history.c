/* SPDX-License-Identifier: MIT */
#include "history/packed_history.h"

#include "base/worker.h"
#include "history/stored_type.h"
#include "history/thinning.h"

/* A block is dropped and unpacked whole, so it ends at the first of these limits. */
#define BLOCK_INTERVALS 60
#define BLOCK_PLAIN_BYTES (4 << 20)
#define BLOCKS_AT_LEAST 8
#define BACKLOG 256
/* Room in intervals, for a block that is partly too old and for the debt that thinning allows. */
#define SPARE_INTERVALS (BLOCK_INTERVALS + 96)

struct packed_block {
	uint64_t first; /* the sequence of its first piece */
	GPtrArray *pieces; /* of GBytes */
	size_t bytes;
};

struct packed_history {
	size_t max_bytes;
	struct worker worker;

	/* The worker's lock guards these. */
	uint64_t oldest;
	GQueue unpacked; /* the snapshots of the worker's jobs, until they are in a block */
	GQueue blocks; /* oldest first. The last is never dropped, since the worker adds to it */
	size_t bytes;
	struct finding_log *finding_log; /* the newest */

	/* Only the worker uses these. */
	struct block_writer *writer; /* NULL between blocks */
	struct packed_block *open_block;
	struct thinning thinning;

	/* Only the main thread uses these. */
	struct block_reader *reader;
	uint64_t reader_first;
};

static void block_free(void *block)
{
	g_ptr_array_unref(((struct packed_block *)block)->pieces);
	g_free(block);
}

static uint64_t block_end(const struct packed_block *block)
{
	return block->first + block->pieces->len;
}

static bool has_room(const struct packed_history *history, uint64_t sequence)
{
	const struct packed_block *block = history->open_block;

	return history->writer && block_end(block) == sequence &&
	       block->pieces->len < BLOCK_INTERVALS &&
	       block->bytes < history->max_bytes / BLOCKS_AT_LEAST &&
	       block_writer_plain_bytes(history->writer) < BLOCK_PLAIN_BYTES;
}

static void pack(struct packed_history *history, struct snapshot *snapshot)
{
	bool new_block = !has_room(history, snapshot->sequence);

	if (new_block) {
		g_clear_pointer(&history->writer, block_writer_free);
		history->writer = block_writer_new();
		history->open_block = g_new0(struct packed_block, 1);
		history->open_block->first = snapshot->sequence;
		history->open_block->pieces =
			g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
	}

	GBytes *piece = thinning_write(&history->thinning, history->writer, snapshot);

	if (!piece)
		g_clear_pointer(&history->writer, block_writer_free);
	pthread_mutex_lock(&history->worker.lock);
	if (new_block)
		g_queue_push_tail(&history->blocks, history->open_block);
	if (piece) {
		g_ptr_array_add(history->open_block->pieces, piece);
		history->open_block->bytes += g_bytes_get_size(piece);
		history->bytes += g_bytes_get_size(piece);
	} else {
		history->oldest = MAX(history->oldest, snapshot->sequence + 1);
	}
	g_queue_pop_head(&history->unpacked);
	pthread_mutex_unlock(&history->worker.lock);
	snapshot_unref(snapshot);
}

static void *run(void *context)
{
	struct packed_history *history = context;
	struct snapshot *snapshot;

	while ((snapshot = worker_take_job(&history->worker, WORKER_UNLIMITED)) &&
	       !worker_is_stopping(&history->worker))
		pack(history, snapshot);
	return NULL;
}

struct packed_history *packed_history_new(uint64_t count, size_t max_bytes, GError **error)
{
	struct packed_history *history = g_new0(struct packed_history, 1);

	history->max_bytes = max_bytes;
	history->thinning.budget_bytes = CLAMP(max_bytes / (count + SPARE_INTERVALS), 1, G_MAXINT);
	if (!worker_start(&history->worker, "tracetop-pack", run, history, error))
		g_clear_pointer(&history, g_free);
	return history;
}

void packed_history_free(struct packed_history *history)
{
	worker_stop(&history->worker);
	worker_join(&history->worker, WORKER_UNLIMITED);
	g_queue_clear(&history->worker.jobs);
	g_queue_clear_full(&history->unpacked, (GDestroyNotify)snapshot_unref);
	g_queue_clear_full(&history->blocks, block_free);
	g_clear_pointer(&history->writer, block_writer_free);
	g_clear_pointer(&history->reader, block_reader_free);
	finding_log_unref(history->finding_log);
	g_free(history);
}

void packed_history_add(struct packed_history *history, struct snapshot *snapshot)
{
	pthread_mutex_lock(&history->worker.lock);
	if (history->unpacked.length >= BACKLOG)
		history->oldest = MAX(history->oldest, snapshot->sequence + 1);

	bool wanted = snapshot->sequence >= history->oldest;

	if (wanted)
		g_queue_push_tail(&history->unpacked, snapshot_ref(snapshot));
	finding_log_unref(history->finding_log);
	history->finding_log = finding_log_ref(snapshot->finding_log);
	pthread_mutex_unlock(&history->worker.lock);
	if (wanted)
		worker_send(&history->worker, snapshot, WORKER_UNLIMITED);
}

uint64_t packed_history_trim(struct packed_history *history, uint64_t oldest_wanted)
{
	pthread_mutex_lock(&history->worker.lock);

	uint64_t oldest = MAX(history->oldest, oldest_wanted);

	while (history->blocks.length > 1) {
		struct packed_block *block = g_queue_peek_head(&history->blocks);

		if (block_end(block) > oldest && history->bytes <= history->max_bytes)
			break;
		oldest = MAX(oldest, block_end(block));
		history->bytes -= block->bytes;
		block_free(g_queue_pop_head(&history->blocks));
	}
	history->oldest = oldest;
	pthread_mutex_unlock(&history->worker.lock);
	return oldest;
}

/* With the lock held. Copies the pieces of the sequence's block, as far as its own. */
static void find_pieces(const struct packed_history *history, uint64_t sequence, GPtrArray *pieces)
{
	for (const GList *link = history->blocks.head; link; link = link->next) {
		const struct packed_block *block = link->data;

		if (sequence < block->first || sequence >= block_end(block))
			continue;
		for (guint i = 0; i <= sequence - block->first; i++)
			g_ptr_array_add(pieces, g_bytes_ref(block->pieces->pdata[i]));
		return;
	}
}

static struct snapshot *unpack(struct packed_history *history, uint64_t sequence,
			       const GPtrArray *pieces)
{
	uint64_t first = sequence + 1 - pieces->len;

	if (!history->reader || history->reader_first != first) {
		g_clear_pointer(&history->reader, block_reader_free);
		history->reader = block_reader_new(&(struct rebase){ 0 });
		history->reader_first = first;
	}
	for (guint i = block_reader_count(history->reader); i < pieces->len; i++) {
		size_t size;
		const void *piece = g_bytes_get_data(pieces->pdata[i], &size);

		if (!block_reader_add(history->reader, piece, size)) {
			g_clear_pointer(&history->reader, block_reader_free);
			return NULL;
		}
	}
	return block_read_snapshot(history->reader, pieces->len - 1);
}

struct snapshot *packed_history_load(struct packed_history *history, uint64_t sequence)
{
	g_autoptr(GPtrArray) pieces = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
	struct snapshot *snapshot = NULL;

	pthread_mutex_lock(&history->worker.lock);
	for (const GList *link = history->unpacked.head; link; link = link->next)
		if (((struct snapshot *)link->data)->sequence == sequence)
			snapshot = snapshot_ref(link->data);
	if (!snapshot && sequence >= history->oldest)
		find_pieces(history, sequence, pieces);

	struct finding_log *log = finding_log_ref(history->finding_log);

	pthread_mutex_unlock(&history->worker.lock);
	if (pieces->len && (snapshot = unpack(history, sequence, pieces))) {
		snapshot->sequence = sequence;
		finding_log_unref(snapshot->finding_log);
		snapshot->finding_log = g_steal_pointer(&log);
	}
	finding_log_unref(log);
	return snapshot;
}
