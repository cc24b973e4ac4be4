/* SPDX-License-Identifier: MIT */
/* The source of applications' counters: it reads every known page at the end of each interval. */
#include <sys/resource.h>

#include "base/clock.h"
#include "event/event_queue.h"
#include "ingest/counters/counter_finder.h"
#include "ingest/counters/counter_reader.h"
#include "ingest/source.h"

#define PAGE_LIMIT 8192
#define COST_LIMIT (4 << 20) /* cells read for one interval, which takes some tens of ms */
#define READING_LIMIT 131072 /* in one interval, with those of programs that came and went */
#define RETIRED_COUNT 1024
#define DROP_NOTICES 8 /* that stand side by side; a newer one replaces the oldest */
#define REAP_EVERY 64 /* new pages */
#define FIND_BATCH 64
#define POLL_NS (100 * NS_PER_MS)

struct watched_page {
	struct found_page *found;
	struct counter_reader reader;
	uint64_t cost;
	bool ended;
	bool warned;
};

struct counter_source {
	struct source source;
	struct counter_finder *finder;
	struct event_queue *queue;
	GHashTable *pages; /* inode to struct watched_page */
	uint32_t page_limit;
	uint32_t unreaped;
	uint64_t retired[RETIRED_COUNT]; /* inodes that are not to be taken up again */
	uint32_t retired_count;
	uint32_t drop_count;
	GArray *readings; /* for the next sample */
	uint64_t last_id;
	uint64_t opened_ns;
};

static void retire(struct counter_source *counters, struct found_page *found, const GError *error)
{
	char topic[24];

	g_snprintf(topic, sizeof(topic), "counters %u", counters->drop_count % DROP_NOTICES);
	counters->drop_count += !!error;
	if (error)
		source_notice(counters->source.host, topic, "dropped the counters of %s (%d): %s",
			      found->comm[0] ? found->comm : "a process", found->pid,
			      error->message);
	if (!found->unsealed)
		counters->retired[counters->retired_count++ % RETIRED_COUNT] = found->inode;
	found_page_free(found);
}

static void drop(struct counter_source *counters, struct watched_page *watched, const GError *error)
{
	counter_reader_finish(&watched->reader, counters->readings);
	g_hash_table_remove(counters->pages, GSIZE_TO_POINTER(watched->found->inode));
	retire(counters, watched->found, error);
	g_free(watched);
}

static bool is_known(const struct counter_source *counters, ino_t inode)
{
	for (uint32_t i = 0; i < MIN(counters->retired_count, RETIRED_COUNT); i++)
		if (counters->retired[i] == inode)
			return true;
	return g_hash_table_contains(counters->pages, GSIZE_TO_POINTER(inode));
}

static void add_page(struct counter_source *counters, struct found_page *found)
{
	struct watched_page *watched;

	if (is_known(counters, found->inode)) {
		found_page_free(found);
		return;
	}
	if (!found->error && g_hash_table_size(counters->pages) >= counters->page_limit)
		g_set_error(&found->error, TRACETOP_ERROR, ERROR_FAILED,
			    "%u other processes have counters%s", counters->page_limit,
			    counters->page_limit < PAGE_LIMIT ? "; raise ulimit -n" : "");
	if (found->error) {
		retire(counters, found, found->error);
		return;
	}
	watched = g_new(struct watched_page, 1);
	*watched = (struct watched_page){
		.found = found,
		.reader = { .page = found->page,
			    .local_pid = found->pid,
			    .since_ns = counters->opened_ns },
	};
	g_hash_table_insert(counters->pages, GSIZE_TO_POINTER(found->inode), watched);
	counters->unreaped++;
}

static void read_page(struct counter_source *counters, struct watched_page *watched,
		      uint64_t *spent)
{
	struct found_page *found = watched->found;
	g_autoptr(GError) error = NULL;

	if (!watched->ended)
		found_page_update_comm(found);
	memcpy(watched->reader.comm, found->comm, COMM_SIZE);
	if ((*spent += watched->cost) > COST_LIMIT || counters->readings->len > READING_LIMIT)
		g_set_error(&error, TRACETOP_ERROR, ERROR_FAILED,
			    "this machine has more counters than can be read each interval");
	else
		counter_reader_read(&watched->reader, watched->ended, &counters->last_id,
				    counters->readings, &error);
	if (!error && watched->reader.refused && !watched->warned) {
		watched->warned = true;
		source_notice(counters->source.host, "counter limit",
			      "%s (%d) has more than %d counters; the rest are not shown",
			      found->comm, found->pid, COUNTER_SLOTS - 1);
	}
	if (error || watched->ended)
		drop(counters, watched, error);
}

static int by_cost(const void *a, const void *b)
{
	const struct watched_page *left = a, *right = b;

	if (left->cost != right->cost)
		return left->cost < right->cost ? -1 : 1;
	return (left->found->inode > right->found->inode) -
	       (left->found->inode < right->found->inode);
}

/* The cheapest go first, so that a huge page cannot crowd out the ordinary ones. */
static void read_pages(struct counter_source *counters, bool only_ended)
{
	g_autoptr(GList) all = g_hash_table_get_values(counters->pages);
	g_autoptr(GList) due = NULL;
	uint64_t spent = 0;

	for (GList *link = all; link; link = link->next) {
		struct watched_page *watched = link->data;
		g_autoptr(GError) error = NULL;

		/* Asked before the read, so that a value called the last one is. */
		watched->ended = found_page_ended(watched->found);
		if (only_ended && !watched->ended)
			continue;
		if (counter_reader_check(&watched->reader, &watched->cost, &error))
			due = g_list_prepend(due, watched);
		else
			drop(counters, watched, error);
	}
	due = g_list_sort(due, by_cost);
	for (GList *link = due; link; link = link->next)
		read_page(counters, link->data, &spent);
	counters->unreaped = 0;
}

/* Returns whether there may be more. */
static bool take_found(struct counter_source *counters)
{
	for (int i = 0; i < FIND_BATCH; i++) {
		struct found_page *found = counter_finder_take(counters->finder);

		if (!found)
			return false;
		add_page(counters, found);
		/* Short-lived programs would otherwise fill the table within a long interval. */
		if (counters->unreaped >= REAP_EVERY)
			read_pages(counters, true);
	}
	return true;
}

static bool counters_poll(struct source *source, uint64_t now_ns G_GNUC_UNUSED,
			  struct source_progress *progress, GError **error G_GNUC_UNUSED)
{
	progress->poll_in_ns = take_found((struct counter_source *)source) ? NS_PER_MS : POLL_NS;
	return true;
}

static void queue_reading(struct event_queue *queue, const struct counter_reading *reading,
			  uint64_t time_ns, uint64_t now_ns)
{
	struct event *event = event_queue_push(queue, EVENT_COUNTER, time_ns);
	struct counter_reading *kept = event_buffer_copy(queue->buffer, reading, sizeof(*reading));

	kept->sample.comm = kept->comm;
	kept->sample.provider = kept->provider;
	kept->sample.name = kept->name;
	/* A time to come is from another time namespace, or a lie. */
	if (kept->sample.created_ns > now_ns)
		kept->sample.created_ns = 0;
	event->counter = &kept->sample;
}

static void counters_sample(struct source *source, uint64_t time_ns)
{
	struct counter_source *counters = (struct counter_source *)source;
	uint64_t now_ns = clock_now_ns(), deadline_ns = now_ns + POLL_NS;

	do
		counter_finder_flush(counters->finder);
	while (take_found(counters) && clock_now_ns() < deadline_ns);
	read_pages(counters, false);
	now_ns = clock_now_ns();
	for (guint i = 0; i < counters->readings->len; i++)
		queue_reading(counters->queue,
			      &g_array_index(counters->readings, struct counter_reading, i),
			      time_ns, now_ns);
	g_array_set_size(counters->readings, 0);
}

static void counters_close(struct source *source)
{
	struct counter_source *counters = (struct counter_source *)source;
	g_autoptr(GList) all = g_hash_table_get_values(counters->pages);

	counter_finder_free(counters->finder);
	for (GList *link = all; link; link = link->next)
		drop(counters, link->data, NULL);
	g_hash_table_unref(counters->pages);
	g_array_unref(counters->readings);
	event_queue_free(counters->queue);
	g_free(counters);
}

static const struct source_ops counter_ops = {
	.name = "counters",
	.poll = counters_poll,
	.sample = counters_sample,
	.close = counters_close,
};

struct source *counter_source_open(struct source_host *host, GError **error)
{
	struct counter_finder *finder = counter_finder_new(error);
	struct rlimit files = { 0 };
	struct counter_source *counters;

	if (!finder)
		return NULL;
	getrlimit(RLIMIT_NOFILE, &files);
	counters = g_new0(struct counter_source, 1);
	counters->source = (struct source){ &counter_ops, host };
	counters->finder = finder;
	counters->opened_ns = clock_now_ns();
	counters->queue = event_queue_new(host->merge, RANK_SAMPLES);
	counters->pages = g_hash_table_new(NULL, NULL);
	counters->page_limit = MIN(files.rlim_cur / 2, PAGE_LIMIT);
	counters->readings = g_array_new(false, false, sizeof(struct counter_reading));
	return &counters->source;
}
