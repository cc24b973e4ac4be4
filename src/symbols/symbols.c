/* SPDX-License-Identifier: MIT */
#include "symbols/symbols.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/label.h"
#include "base/thread.h"
#include "symbols/binary.h"
#include "symbols/kernel.h"

/* The cache has two generations of this size; what is used moves to the newer. */
#define GENERATION_SIZE 65536
#define QUEUE_LIMIT 4096
#define NEWS_PERIOD_NS (200 * NS_PER_MS)
#define JOIN_PATIENCE_NS (200 * NS_PER_MS)
#define TRACING_DEPTH 10

/* A question and, in time, its answer. The cache and the queue each hold a reference. */
struct entry {
	struct code_place place; /* without a binary, in the kernel */
	char *function;
	char *source_line;
};

struct symbols {
	enum symbols_mode mode;
	int news_fd;
	bool has_worker;
	pthread_t worker;

	/* For whoever answers: the worker if there is one. */
	struct binaries *binaries;
	struct kernel_symbols *kernel;

	GHashTable *newer;
	GHashTable *older;

	pthread_mutex_t lock; /* guards what follows, and the answers in entries */
	pthread_cond_t asked;
	GQueue queue;
	bool stopping;
};

static unsigned int hash_place(const void *key)
{
	const struct code_place *place = key;

	return g_int64_hash(&place->offset) ^ g_str_hash(place->binary ?: "");
}

static gboolean same_place(const void *left, const void *right)
{
	const struct code_place *a = left, *b = right;

	return a->offset == b->offset && !g_strcmp0(a->binary, b->binary) &&
	       !g_strcmp0(a->build_id, b->build_id);
}

static void entry_clear(void *data)
{
	struct entry *entry = data;

	label_unref(entry->place.binary);
	label_unref(entry->place.build_id);
	g_free(entry->function);
	g_free(entry->source_line);
}

static void entry_unref(void *entry)
{
	g_atomic_rc_box_release_full(entry, entry_clear);
}

static GHashTable *generation_new(void)
{
	return g_hash_table_new_full(hash_place, same_place, entry_unref, NULL);
}

static void answer(struct symbols *symbols, struct entry *entry)
{
	char *function, *source_line = NULL;

	if (entry->place.binary) {
		binaries_describe(symbols->binaries, &entry->place, &function, &source_line);
	} else {
		if (!symbols->kernel)
			symbols->kernel = kernel_symbols_read("/proc/kallsyms");
		function = g_strdup(kernel_symbols_find(symbols->kernel, entry->place.offset));
	}
	pthread_mutex_lock(&symbols->lock);
	entry->function = function;
	entry->source_line = source_line;
	pthread_mutex_unlock(&symbols->lock);
}

static void *work(void *data)
{
	struct symbols *symbols = data;
	uint64_t told_ns = 0;

	pthread_mutex_lock(&symbols->lock);
	while (!symbols->stopping) {
		struct entry *entry = g_queue_pop_head(&symbols->queue);

		if (!entry) {
			pthread_cond_wait(&symbols->asked, &symbols->lock);
			continue;
		}
		pthread_mutex_unlock(&symbols->lock);
		answer(symbols, entry);
		entry_unref(entry);
		pthread_mutex_lock(&symbols->lock);
		if (!symbols->queue.length || clock_now_ns() - told_ns > NEWS_PERIOD_NS) {
			eventfd_write(symbols->news_fd, 1);
			told_ns = clock_now_ns();
		}
	}
	pthread_mutex_unlock(&symbols->lock);
	return NULL;
}

/* False if the worker has too much to do. It will have news, and the caller then asks again. */
static bool ask_worker(struct symbols *symbols, struct entry *entry)
{
	if (!symbols->has_worker)
		symbols->has_worker = !pthread_create(&symbols->worker, NULL, work, symbols);
	pthread_mutex_lock(&symbols->lock);

	bool has_room = symbols->queue.length < QUEUE_LIMIT;

	if (has_room) {
		g_queue_push_tail(&symbols->queue, g_atomic_rc_box_acquire(entry));
		pthread_cond_signal(&symbols->asked);
	}
	pthread_mutex_unlock(&symbols->lock);
	return has_room;
}

static struct entry *ask(struct symbols *symbols, const struct code_place *place)
{
	struct entry *entry = g_atomic_rc_box_new0(struct entry);

	entry->place.binary = label_new(place->binary);
	entry->place.build_id = label_new(place->build_id);
	entry->place.offset = place->offset;
	if (symbols->mode == SYMBOLS_BLOCKING)
		answer(symbols, entry);
	else if (!ask_worker(symbols, entry))
		g_clear_pointer(&entry, entry_unref);
	return entry;
}

static struct entry *find_entry(struct symbols *symbols, const struct code_place *place)
{
	void *entry = g_hash_table_lookup(symbols->newer, place);

	if (entry)
		return entry;
	if (!g_hash_table_steal_extended(symbols->older, place, &entry, NULL))
		entry = ask(symbols, place);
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
	const struct entry *entry = find_entry(symbols, place);

	if (!entry)
		return NULL;
	pthread_mutex_lock(&symbols->lock);

	char *text = g_strdup(want_line ? entry->source_line : entry->function);

	pthread_mutex_unlock(&symbols->lock);
	return text;
}

static char *address_text(uint64_t address)
{
	return g_strdup_printf("0x%" PRIx64, address);
}

char *symbols_function(struct symbols *symbols, const struct code_place *place)
{
	if (!place->binary)
		return place->offset ? address_text(place->offset) : NULL;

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

static bool is_tracing(const char *function)
{
	static const char *const prefixes[] = { "bpf_get_stack", "bpf_prog_",	"bpf_trace_run",
						"__bpf_trace_",	 "perf_trace_", "__traceiter_" };

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(function, prefixes[i]))
			return true;
	return false;
}

char **symbols_kernel_stack(struct symbols *symbols, const char *label)
{
	GPtrArray *frames = g_ptr_array_new_with_free_func(g_free);
	const char *next = label ?: "";

	for (unsigned int depth = 0; *(next += strcspn(next, "0123456789abcdef")); depth++) {
		char *end;
		uint64_t address = strtoull(next, &end, 16);
		/* A return address may be the first byte of the next function. */
		char *function =
			look_up(symbols, &(struct code_place){ .offset = address - 1 }, false);

		g_ptr_array_add(frames, function ?: address_text(address));
		if (function && depth < TRACING_DEPTH && is_tracing(function))
			g_ptr_array_set_size(frames, 0);
		next = end;
	}
	g_ptr_array_add(frames, NULL);
	return (char **)g_ptr_array_free(frames, FALSE);
}

struct symbols *symbols_new(enum symbols_mode mode)
{
	struct symbols *symbols = g_new0(struct symbols, 1);

	symbols->mode = mode;
	symbols->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	symbols->binaries = binaries_new();
	symbols->newer = generation_new();
	symbols->older = generation_new();
	pthread_mutex_init(&symbols->lock, NULL);
	pthread_cond_init(&symbols->asked, NULL);
	return symbols;
}

static bool stop_worker(struct symbols *symbols)
{
	pthread_mutex_lock(&symbols->lock);
	symbols->stopping = true;
	pthread_cond_signal(&symbols->asked);
	pthread_mutex_unlock(&symbols->lock);
	return thread_join_within(symbols->worker, JOIN_PATIENCE_NS);
}

void symbols_free(struct symbols *symbols)
{
	/* A worker stuck on a dead file system keeps its memory, so that the user can quit. */
	if (!symbols || (symbols->has_worker && !stop_worker(symbols)))
		return;
	g_queue_clear_full(&symbols->queue, entry_unref);
	g_hash_table_unref(symbols->newer);
	g_hash_table_unref(symbols->older);
	binaries_free(symbols->binaries);
	kernel_symbols_free(symbols->kernel);
	pthread_cond_destroy(&symbols->asked);
	pthread_mutex_destroy(&symbols->lock);
	close(symbols->news_fd);
	g_free(symbols);
}

int symbols_fd(const struct symbols *symbols)
{
	return symbols->news_fd;
}

void symbols_clear_fd(struct symbols *symbols)
{
	eventfd_t count;

	eventfd_read(symbols->news_fd, &count);
}
