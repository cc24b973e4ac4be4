/* SPDX-License-Identifier: MIT */
#include "symbols/symbols.h"

#include <inttypes.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/label.h"
#include "base/worker.h"
#include "symbols/debug_downloads.h"
#include "symbols/parser_process.h"

/* The cache has two generations of this size. An entry that is used moves to the newer one. */
#define GENERATION_SIZE 65536
#define QUEUE_LIMIT 4096
#define JOIN_TIMEOUT_NS (200 * NS_PER_MS)

/* Each string is NULL if there is none. */
struct code_names {
	char *function;
	char *source_line;
	char *failure; /* a sentence for the user, if the parser failed on this look-up */
};

/* The cache holds a reference, and so does the worker's job or result. */
struct symbol_entry {
	struct code_place place;
	bool resolved; /* until the owner sets this, `names` is the worker's */
	struct code_names names;
};

struct symbols {
	enum symbols_mode mode;
	bool may_download;
	int ready_fd;
	bool has_worker;
	struct worker worker;
	GHashTable *newer;
	GHashTable *older;
	GQueue failures;

	/* With SYMBOLS_BACKGROUND, only the worker uses this. */
	struct parser_process *parser; /* NULL until the first look-up */
};

static unsigned int hash_place(const void *key)
{
	const struct code_place *place = key;

	return g_int64_hash(&place->offset) ^ g_str_hash(place->binary);
}

static gboolean same_place(const void *left, const void *right)
{
	const struct code_place *a = left, *b = right;

	return a->offset == b->offset && !g_strcmp0(a->binary, b->binary) &&
	       !g_strcmp0(a->build_id, b->build_id);
}

static void entry_clear(void *data)
{
	struct symbol_entry *entry = data;

	label_unref(entry->place.binary);
	label_unref(entry->place.build_id);
	g_free(entry->names.function);
	g_free(entry->names.source_line);
	g_free(entry->names.failure);
}

static void entry_unref(void *entry)
{
	g_rc_box_release_full(entry, entry_clear);
}

static GHashTable *generation_new(void)
{
	return g_hash_table_new_full(hash_place, same_place, entry_unref, NULL);
}

/*
 * A tracepoint expands to an inline function whose lines are those of the event's definition. The
 * line that the user wants is the one that calls it.
 */
static char *source_line_of(const struct parser_answer *answer)
{
	const struct parser_frame *frame = &answer->frames[0];

	for (uint32_t i = 0; i + 1 < answer->summary.frame_count; i++)
		if (strstr(parser_answer_text(answer, answer->frames[i].function) ?: "",
			   "_tracepoint_cb_"))
			frame = &answer->frames[i + 1];
	if (!frame->file || !frame->line)
		return NULL;
	return g_strdup_printf("%s:%" PRIu32, parser_answer_text(answer, frame->file), frame->line);
}

static struct code_names describe(struct symbols *symbols, const struct code_place *place)
{
	bool may_download = debug_downloads_wanted(symbols->may_download);

	if (!symbols->parser)
		symbols->parser =
			parser_process_new(may_download ? DOWNLOAD_AND_WAIT : DOWNLOAD_NEVER);

	const struct parser_answer *answer = parser_process_describe(
		symbols->parser, place->binary, place->build_id, place->offset);
	struct code_names names = { .failure = parser_process_next_notice(symbols->parser) };
	uint32_t count = answer ? answer->summary.frame_count : 0;

	if (count) {
		names.function =
			g_strdup(parser_answer_text(answer, answer->frames[count - 1].function));
		names.source_line = source_line_of(answer);
	}
	return names;
}

static void mark_resolved(struct symbols *symbols, struct symbol_entry *entry)
{
	entry->resolved = true;
	if (entry->names.failure)
		g_queue_push_tail(&symbols->failures, g_steal_pointer(&entry->names.failure));
}

static void *run_worker(void *context)
{
	struct symbols *symbols = context;
	struct symbol_entry *entry;

	while (!worker_is_stopping(&symbols->worker) &&
	       (entry = worker_take_job(&symbols->worker, WORKER_UNLIMITED))) {
		entry->names = describe(symbols, &entry->place);
		worker_reply(&symbols->worker, entry, WORKER_UNLIMITED);
		eventfd_write(symbols->ready_fd, 1);
	}
	return NULL;
}

/* NULL if the worker's queue is full. The caller then asks again at a later draw. */
static struct symbol_entry *entry_new(struct symbols *symbols, const struct code_place *place)
{
	struct symbol_entry *entry = g_rc_box_new0(struct symbol_entry);

	entry->place.binary = label_new(place->binary);
	entry->place.build_id = label_new(place->build_id);
	entry->place.offset = place->offset;
	if (symbols->mode == SYMBOLS_BLOCKING) {
		entry->names = describe(symbols, &entry->place);
		mark_resolved(symbols, entry);
		return entry;
	}
	if (!symbols->has_worker)
		symbols->has_worker =
			worker_start(&symbols->worker, "symbols", run_worker, symbols, NULL);
	if (symbols->has_worker && worker_send(&symbols->worker, entry, QUEUE_LIMIT))
		return g_rc_box_acquire(entry);
	entry_unref(entry);
	return NULL;
}

static struct symbol_entry *find_entry(struct symbols *symbols, const struct code_place *place)
{
	void *entry = g_hash_table_lookup(symbols->newer, place);

	if (entry)
		return entry;
	if (!g_hash_table_steal_extended(symbols->older, place, &entry, NULL))
		entry = entry_new(symbols, place);
	if (!entry)
		return NULL;
	if (g_hash_table_size(symbols->newer) == GENERATION_SIZE) {
		g_hash_table_unref(symbols->older);
		symbols->older = symbols->newer;
		symbols->newer = generation_new();
	}
	g_hash_table_add(symbols->newer, entry);
	return entry;
}

static char *look_up(struct symbols *symbols, const struct code_place *place, bool want_line)
{
	const struct symbol_entry *entry = find_entry(symbols, place);

	if (!entry || !entry->resolved)
		return NULL;
	return g_strdup(want_line ? entry->names.source_line : entry->names.function);
}

char *symbols_function(struct symbols *symbols, const struct code_place *place)
{
	if (!place->binary)
		return place->offset ? g_strdup_printf("0x%" PRIx64, place->offset) : NULL;

	char *function = look_up(symbols, place, false);
	const char *slash = strrchr(place->binary, '/');

	if (function)
		return function;
	return g_strdup_printf("%s+0x%" PRIx64, slash ? slash + 1 : place->binary, place->offset);
}

char *symbols_source_line(struct symbols *symbols, const struct code_place *place)
{
	return place->binary ? look_up(symbols, place, true) : NULL;
}

struct symbols *symbols_new(enum symbols_mode mode)
{
	struct symbols *symbols = g_new0(struct symbols, 1);

	symbols->mode = mode;
	symbols->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	symbols->newer = generation_new();
	symbols->older = generation_new();
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	if (!symbols)
		return;
	if (symbols->has_worker) {
		worker_stop(&symbols->worker);
		/* A worker on a dead file system must not keep the user from quitting. */
		if (!worker_join(&symbols->worker, JOIN_TIMEOUT_NS))
			return;
		g_queue_clear_full(&symbols->worker.jobs, entry_unref);
		g_queue_clear_full(&symbols->worker.results, entry_unref);
	}
	g_hash_table_unref(symbols->newer);
	g_hash_table_unref(symbols->older);
	g_queue_clear_full(&symbols->failures, g_free);
	g_clear_pointer(&symbols->parser, parser_process_free);
	close(symbols->ready_fd);
	g_free(symbols);
}

void symbols_allow_downloads(struct symbols *symbols, bool allowed)
{
	symbols->may_download = allowed;
}

int symbols_fd(const struct symbols *symbols)
{
	return symbols->ready_fd;
}

void symbols_collect(struct symbols *symbols)
{
	struct symbol_entry *entry;
	eventfd_t count;

	eventfd_read(symbols->ready_fd, &count);
	while (symbols->has_worker && (entry = worker_take_result(&symbols->worker))) {
		mark_resolved(symbols, entry);
		entry_unref(entry);
	}
}

char *symbols_next_failure(struct symbols *symbols)
{
	return g_queue_pop_head(&symbols->failures);
}
