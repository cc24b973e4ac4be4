/* SPDX-License-Identifier: MIT */
/*
 * The source for an LTTng live session. The reader blocks for as long as the relay does, so it
 * runs on a worker, which shares only a struct relay_link with the capture thread. A worker that is
 * still blocked when the source closes is left behind, and the link is then never freed.
 */
#include "base/clock.h"
#include "base/worker.h"
#include "ingest/trace/trace_coverage.h"

#ifdef WITH_BABELTRACE

#define QUEUED_BATCH_LIMIT 32 /* beyond this the relay keeps the data */
#define RETRY_NS (20 * NS_PER_MS)
#define SLOW_NS (2 * NS_PER_S)
#define SILENT_NS (5 * NS_PER_S)
#define CLOSE_WAIT_NS (300 * NS_PER_MS)

struct relay_link {
	struct source_host host; /* the worker's own */
	char *url;
	struct worker worker; /* its results are event buffers, and its lock guards the rest */
	GHashTable *notices; /* texts by topic */
	uint64_t ready_ns;
	uint64_t asked_ns; /* since when the worker has been waiting for the relay, or 0 */
	uint64_t news_ns; /* when the session last got further */
	GError *failure;
	bool attached;
	bool ended;
};

enum relay_health {
	HEALTHY,
	SLOW,
	SILENT,
	OVER
};

struct relay_source {
	struct source source;
	struct stream stream;
	struct relay_link *link;
	struct event_buffer *delivering;
	enum relay_health health;
};

static void free_buffer(void *buffer)
{
	if (buffer)
		event_buffer_clear(buffer);
	g_free(buffer);
}

static void free_link(struct relay_link *link)
{
	g_queue_clear_full(&link->worker.results, free_buffer);
	g_hash_table_unref(link->notices);
	g_clear_error(&link->failure);
	g_free(link->url);
	g_free(link);
}

static void keep_notice(struct source_host *host, const char *topic, const char *text)
{
	struct relay_link *link = (struct relay_link *)host;

	pthread_mutex_lock(&link->worker.lock);
	g_hash_table_insert(link->notices, g_strdup(topic), g_strdup(text));
	pthread_mutex_unlock(&link->worker.lock);
}

/* Hands over the batch's buffer, and waits until the next is due. False if none is wanted. */
static bool pass_on(struct relay_link *link, const struct trace_batch *batch,
		    enum reader_status status)
{
	struct worker *worker = &link->worker;
	bool has_events = event_buffer_count(batch->buffer), wanted;

	pthread_mutex_lock(&worker->lock);
	link->asked_ns = 0;
	pthread_mutex_unlock(&worker->lock);
	if (has_events)
		worker_reply(worker, batch->buffer, QUEUED_BATCH_LIMIT);
	else
		free_buffer(batch->buffer);

	uint64_t now_ns = clock_now_ns();

	pthread_mutex_lock(&worker->lock);
	if (has_events || batch->time_ns > link->ready_ns)
		link->news_ns = now_ns;
	link->ready_ns = batch->time_ns;
	while (status == READER_WAITING && !worker->stopping &&
	       worker_wait(worker, now_ns + RETRY_NS))
		continue;
	link->asked_ns = clock_now_ns();
	wanted = !worker->stopping;
	pthread_mutex_unlock(&worker->lock);
	return wanted;
}

/* Returns false if the session cannot be read, or was lost before its first event. */
static bool follow(struct relay_link *link, struct trace_reader *reader, GError **error)
{
	struct trace_batch batch = { .cpu = EVENT_NO_CPU };
	uint32_t last_event_id = link->host.last_event_id;
	g_autoptr(GError) failure = NULL;
	enum reader_status status;

	do {
		batch.buffer = g_new0(struct event_buffer, 1);
		status = coverage_read(reader, &batch, &failure);
	} while (pass_on(link, &batch, status) && status < READER_ENDED);

	/* The first event of each class takes an id. */
	bool has_begun = link->host.last_event_id != last_event_id;

	if (error_is(failure, ERROR_UNSUPPORTED))
		return error_set(error, ERROR_FAILED, "%s cannot be read: %s", link->url,
				 failure->message);
	if (failure && !has_begun)
		return error_set(error, ERROR_FAILED, "%s was lost before its first event: %s",
				 link->url, failure->message);
	*error = g_steal_pointer(&failure);
	return true;
}

static void *run(void *data)
{
	struct relay_link *link = data;
	GError *failure = NULL;
	struct trace_reader *reader = babeltrace_open_relay(&link->host, link->url, &failure);
	bool attached = reader && follow(link, reader, &failure);

	pthread_mutex_lock(&link->worker.lock);
	link->failure = failure;
	link->attached = attached;
	link->ended = true;
	pthread_mutex_unlock(&link->worker.lock);
	/* Events point into the reader, so wait for worker_stop(). No job ever comes. */
	worker_take_job(&link->worker, WORKER_UNLIMITED);
	if (reader)
		reader->free(reader);
	return NULL;
}

static uint32_t refill(struct stream *stream, struct event **events)
{
	struct relay_source *self =
		G_STRUCT_MEMBER_P(stream, -offsetof(struct relay_source, stream));

	free_buffer(self->delivering);
	self->delivering = worker_take_result(&self->link->worker);
	if (!self->delivering)
		return 0;
	*events = self->delivering->events;
	return event_buffer_count(self->delivering);
}

static gboolean pass_notice(void *topic, void *text, void *data)
{
	struct source_host *host = data;

	host->notify(host, topic, text);
	return true;
}

/* With the lock held. */
static void report_health(struct relay_source *self)
{
	struct source_host *host = self->source.host;
	const struct relay_link *link = self->link;
	uint64_t now_ns = clock_now_ns();
	enum relay_health health = link->ended						 ? OVER
				   : link->asked_ns && now_ns > link->asked_ns + SLOW_NS ? SLOW
				   : now_ns > link->news_ns + SILENT_NS			 ? SILENT
											 : HEALTHY;

	if (health == self->health)
		return;
	self->health = health;
	if (health == HEALTHY)
		host->notify(host, "relay", NULL);
	else if (health == SLOW)
		source_notice(host, "relay", "the relay is slow: waiting for %s", link->url);
	else if (health == SILENT)
		source_notice(host, "relay", "the relay answers, but the session sends nothing");
	else if (link->failure)
		source_notice(host, "relay", "the relay is gone: %s", link->failure->message);
	else
		source_notice(host, "relay", "the session has ended");
}

static bool poll_relay(struct source *source, uint64_t now_ns G_GNUC_UNUSED,
		       struct source_progress *progress, GError **error)
{
	struct relay_source *self = (struct relay_source *)source;
	struct relay_link *link = self->link;
	bool refused;

	pthread_mutex_lock(&link->worker.lock);
	refused = link->ended && !link->attached;
	if (refused)
		g_propagate_error(error, g_error_copy(link->failure));
	else
		report_health(self);
	g_hash_table_foreach_remove(link->notices, pass_notice, source->host);
	progress->ended = link->ended;
	progress->ready_ns = link->ended ? UINT64_MAX : link->ready_ns;
	progress->poll_in_ns =
		link->worker.results.length > QUEUED_BATCH_LIMIT / 4 ? NS_PER_MS : RETRY_NS;
	pthread_mutex_unlock(&link->worker.lock);
	return !refused;
}

static void close_relay(struct source *source)
{
	struct relay_source *self = (struct relay_source *)source;
	struct relay_link *link = self->link;

	merge_remove(source->host->merge, &self->stream);
	free_buffer(self->delivering);
	worker_stop(&link->worker);
	if (worker_join(&link->worker, CLOSE_WAIT_NS))
		free_link(link);
	g_free(self);
}

static const struct source_ops relay_ops = {
	.name = "ctf",
	.recorded = true,
	.poll = poll_relay,
	.close = close_relay,
};

static struct relay_link *link_new(const struct source_host *host)
{
	struct relay_link *link = g_new0(struct relay_link, 1);

	/* No other source runs beside this one, so the worker may continue the host's event ids. */
	link->host =
		(struct source_host){ .last_event_id = host->last_event_id, .notify = keep_notice };
	link->url = g_strdup(host->config->input);
	link->notices = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	link->asked_ns = link->news_ns = clock_now_ns();
	return link;
}

struct source *relay_source_open(struct source_host *host, GError **error)
{
	struct relay_source *self = g_new0(struct relay_source, 1);

	self->source = (struct source){ &relay_ops, host };
	self->stream = (struct stream){ .refill = refill, .rank = RANK_SETUP };
	self->link = link_new(host);
	if (!worker_start(&self->link->worker, "tracetop-relay", run, self->link, error)) {
		free_link(self->link);
		g_free(self);
		return NULL;
	}
	merge_add(host->merge, &self->stream);
	return &self->source;
}

#else

struct source *relay_source_open(struct source_host *host G_GNUC_UNUSED, GError **error)
{
	g_set_error(error, TRACETOP_ERROR, ERROR_UNSUPPORTED,
		    "net:// needs libbabeltrace2, and this tracetop was built without it");
	return NULL;
}

#endif
