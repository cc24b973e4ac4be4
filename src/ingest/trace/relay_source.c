/* SPDX-License-Identifier: MIT */
/*
 * The source for an LTTng live session. libbabeltrace2 blocks for as long as the relay does, so it
 * runs on a thread of its own, which shares nothing with the rest but a link. A thread that is
 * stuck when the source closes is left behind with that link.
 */
#include <pthread.h>

#include "base/clock.h"
#include "base/thread.h"
#include "ingest/trace/reader.h"

#ifdef WITH_BABELTRACE

#define QUEUED_BATCH_LIMIT 32 /* beyond this the relay keeps the data */
#define RETRY_NS (20 * NS_PER_MS)
#define SLOW_NS (2 * NS_PER_S)
#define SILENT_NS (5 * NS_PER_S)
#define CLOSE_WAIT_NS (300 * NS_PER_MS)

struct link {
	struct source_host host; /* the thread's own */
	char *url;
	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t changed;
	GQueue batches;
	GHashTable *notices; /* texts by topic */
	uint64_t ready_ns;
	uint64_t asked_ns; /* since when the thread has been waiting for the relay, or 0 */
	uint64_t news_ns; /* when the session last got further */
	GError *failure;
	bool attached;
	bool ended;
	bool closing; /* no event is in use any longer */
};

enum health {
	HEALTHY,
	SLOW,
	SILENT,
	OVER
};

struct relay_source {
	struct source source;
	struct stream stream;
	struct link *link;
	struct batch *delivering;
	pthread_t thread;
	enum health health;
};

static void clear_link(void *data)
{
	struct link *link = data;

	g_queue_clear_full(&link->batches, (GDestroyNotify)batch_free);
	g_hash_table_unref(link->notices);
	g_clear_error(&link->failure);
	pthread_cond_destroy(&link->changed);
	pthread_mutex_destroy(&link->lock);
	g_free(link->url);
}

static void keep_notice(struct source_host *host, const char *topic, const char *text)
{
	struct link *link = (struct link *)host;

	pthread_mutex_lock(&link->lock);
	g_hash_table_insert(link->notices, g_strdup(topic), g_strdup(text));
	pthread_mutex_unlock(&link->lock);
}

/* Hands over a batch, and waits until it is time for the next. False if none is wanted. */
static bool pass_on(struct link *link, struct batch *batch, enum reader_status status)
{
	uint64_t now_ns = clock_now_ns();
	bool wanted;

	pthread_mutex_lock(&link->lock);
	link->asked_ns = 0;
	if (batch->time_ns > link->ready_ns)
		link->news_ns = now_ns;
	link->ready_ns = batch->time_ns;
	if (batch->count)
		g_queue_push_tail(&link->batches, batch);
	else
		batch_free(batch);
	if (status == READER_WAITING && !link->closing)
		thread_wait_until(&link->changed, &link->lock, now_ns + RETRY_NS);
	while (link->batches.length >= QUEUED_BATCH_LIMIT && !link->closing) {
		pthread_cond_wait(&link->changed, &link->lock);
		link->news_ns = clock_now_ns();
	}
	link->asked_ns = clock_now_ns();
	wanted = !link->closing;
	pthread_mutex_unlock(&link->lock);
	return wanted;
}

static void follow(struct link *link, struct reader *reader, GError **error)
{
	enum reader_status status = READER_MORE;
	uint64_t time_ns = 0;

	pthread_mutex_lock(&link->lock);
	link->attached = true;
	pthread_mutex_unlock(&link->lock);
	for (bool wanted = true; wanted && status < READER_ENDED;) {
		struct batch *batch = batch_new();

		batch->time_ns = time_ns;
		status = reader->fill(reader, batch, error);
		time_ns = batch->time_ns;
		wanted = pass_on(link, batch, status);
	}
}

static void *run(void *data)
{
	struct link *link = data;
	GError *failure = NULL;
	struct reader *reader = babeltrace_open_relay(&link->host, link->url, &failure);

	if (reader)
		follow(link, reader, &failure);
	pthread_mutex_lock(&link->lock);
	link->failure = failure;
	link->ended = true;
	/* Events point into the reader. */
	while (!link->closing)
		pthread_cond_wait(&link->changed, &link->lock);
	pthread_mutex_unlock(&link->lock);
	if (reader)
		reader->free(reader);
	g_atomic_rc_box_release_full(link, clear_link);
	return NULL;
}

static uint32_t refill(struct stream *stream, struct event **events)
{
	struct relay_source *self =
		G_STRUCT_MEMBER_P(stream, -offsetof(struct relay_source, stream));
	struct link *link = self->link;

	batch_free(self->delivering);
	pthread_mutex_lock(&link->lock);
	if (link->batches.length == QUEUED_BATCH_LIMIT)
		pthread_cond_broadcast(&link->changed);
	self->delivering = g_queue_pop_head(&link->batches);
	pthread_mutex_unlock(&link->lock);
	if (!self->delivering)
		return 0;
	*events = self->delivering->events;
	return self->delivering->count;
}

static gboolean pass_notice(void *topic, void *text, void *data)
{
	struct source_host *host = data;

	host->notify(host, topic, text);
	return true;
}

/* With the lock held. */
static void tell_health(struct relay_source *self)
{
	struct source_host *host = self->source.host;
	const struct link *link = self->link;
	uint64_t now_ns = clock_now_ns();
	enum health health = link->ended					   ? OVER
			     : link->asked_ns && now_ns > link->asked_ns + SLOW_NS ? SLOW
			     : now_ns > link->news_ns + SILENT_NS		   ? SILENT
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
	struct link *link = self->link;
	bool refused;

	pthread_mutex_lock(&link->lock);
	refused = link->ended && !link->attached;
	if (refused)
		g_propagate_error(error, g_error_copy(link->failure));
	else
		tell_health(self);
	g_hash_table_foreach_remove(link->notices, pass_notice, source->host);
	progress->ended = link->ended;
	progress->ready_ns = link->ended ? UINT64_MAX : link->ready_ns;
	progress->poll_in_ns = link->batches.length > QUEUED_BATCH_LIMIT / 4 ? NS_PER_MS : RETRY_NS;
	pthread_mutex_unlock(&link->lock);
	return !refused;
}

static void close_relay(struct source *source)
{
	struct relay_source *self = (struct relay_source *)source;
	struct link *link = self->link;

	merge_remove(source->host->merge, &self->stream);
	batch_free(self->delivering);
	pthread_mutex_lock(&link->lock);
	link->closing = true;
	pthread_cond_broadcast(&link->changed);
	pthread_mutex_unlock(&link->lock);
	thread_join_within(self->thread, CLOSE_WAIT_NS);
	g_atomic_rc_box_release_full(link, clear_link);
	g_free(self);
}

static const struct source_ops relay_ops = {
	.name = "ctf",
	.recorded = true,
	.poll = poll_relay,
	.close = close_relay,
};

static struct link *link_new(const struct source_host *host)
{
	struct link *link = g_atomic_rc_box_new0(struct link);

	/* No other source runs beside this one, so the thread may go on with the host's ids. */
	link->host =
		(struct source_host){ .last_event_id = host->last_event_id, .notify = keep_notice };
	link->url = g_strdup(host->config->input);
	link->notices = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	link->asked_ns = link->news_ns = clock_now_ns();
	pthread_mutex_init(&link->lock, NULL);
	thread_condition_init(&link->changed);
	return link;
}

struct source *relay_source_open(struct source_host *host, GError **error)
{
	struct relay_source *self = g_new0(struct relay_source, 1);
	int failure;

	self->source = (struct source){ &relay_ops, host };
	self->stream = (struct stream){ .refill = refill, .rank = RANK_SETUP };
	self->link = link_new(host);
	failure = thread_start(&self->thread, run, g_atomic_rc_box_acquire(self->link));
	if (failure) {
		g_set_error(error, TRACETOP_ERROR, ERROR_FAILED, "cannot start a thread: %s",
			    g_strerror(failure));
		g_atomic_rc_box_release(self->link);
		g_atomic_rc_box_release_full(self->link, clear_link);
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
