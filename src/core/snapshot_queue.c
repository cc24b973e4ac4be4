/* SPDX-License-Identifier: MIT */
/*
 * The only file that uses RCU. The reader takes its reference inside a read-side section; the
 * writer unlinks a snapshot and drops its own reference after a grace period, through call_rcu.
 */
#include "core/snapshot_queue.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <urcu/urcu-memb.h>

#include "base/clock.h"

/* ThreadSanitizer cannot see liburcu's barriers, so it is told of the order that they give. */
#if defined(__SANITIZE_THREAD__) || defined(THREAD_SANITIZER)
#include <sanitizer/tsan_interface.h>
#define happens_before(address) __tsan_release(address)
#define happens_after(address) __tsan_acquire(address)
#else
#define happens_before(address) ((void)(address))
#define happens_after(address) ((void)(address))
#endif

/* An in-order reader that is this many intervals behind makes a trace wait. */
#define BACKLOG 8

typedef _Atomic(struct snapshot *) slot_t;

struct feed {
	struct feed_config config;
	int news_fd;
	int request_fd;
	slot_t *slots; /* by sequence, modulo history_count */
	slot_t totals;
	_Atomic uint64_t next; /* the interval that feed_next() is to give */

	/* The writer's own. */
	uint64_t first;
	uint64_t end;
	size_t bytes;

	/* Held only to copy these, never across I/O or drawing. */
	pthread_mutex_t lock;
	struct feed_status status;
	GPtrArray *notices;
	uint64_t last_serial;
	char **offered;
	GArray *requests;
};

struct retired {
	struct rcu_head head;
	struct feed *feed;
	struct snapshot *snapshot;
};

static void notice_free(void *pointer)
{
	struct notice *notice = pointer;

	g_free(notice->topic);
	g_free(notice->text);
	g_free(notice);
}

static void request_clear(void *request)
{
	g_free((char *)((struct request *)request)->text);
}

static GArray *new_requests(void)
{
	GArray *requests = g_array_new(false, false, sizeof(struct request));

	g_array_set_clear_func(requests, request_clear);
	return requests;
}

static void ring(int fd)
{
	eventfd_write(fd, 1);
}

static void silence(int fd)
{
	eventfd_t count;

	eventfd_read(fd, &count);
}

struct feed *feed_new(const struct feed_config *config)
{
	struct feed *feed = g_new0(struct feed, 1);

	feed->config = *config;
	feed->config.history_count = MAX(config->history_count, 2 * BACKLOG);
	feed->slots = g_new0(slot_t, feed->config.history_count);
	feed->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	feed->request_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	pthread_mutex_init(&feed->lock, NULL);
	feed->notices = g_ptr_array_new_with_free_func(notice_free);
	feed->requests = new_requests();
	urcu_memb_register_thread();
	return feed;
}

void feed_free(struct feed *feed)
{
	if (!feed)
		return;
	urcu_memb_barrier();
	happens_after(&feed->config);
	urcu_memb_unregister_thread();
	for (uint64_t i = 0; i < feed->config.history_count; i++)
		snapshot_unref(feed->slots[i]);
	snapshot_unref(feed->totals);
	close(feed->news_fd);
	close(feed->request_fd);
	pthread_mutex_destroy(&feed->lock);
	g_ptr_array_unref(feed->notices);
	g_array_unref(feed->requests);
	g_strfreev(feed->offered);
	g_free(feed->slots);
	g_free(feed);
}

int feed_fd(const struct feed *feed)
{
	return feed->news_fd;
}

static struct feed_status peek_status(struct feed *feed)
{
	pthread_mutex_lock(&feed->lock);
	struct feed_status status = feed->status;
	pthread_mutex_unlock(&feed->lock);
	return status;
}

struct feed_status feed_status(struct feed *feed)
{
	silence(feed->news_fd);
	return peek_status(feed);
}

static struct snapshot *take(struct feed *feed, slot_t *slot)
{
	urcu_memb_read_lock();
	/* Pairs with the exchange in replace(). */
	struct snapshot *snapshot = atomic_load_explicit(slot, memory_order_acquire);

	if (snapshot)
		snapshot_ref(snapshot);
	happens_before(feed);
	urcu_memb_read_unlock();
	return snapshot;
}

struct snapshot *feed_interval(struct feed *feed, uint64_t sequence)
{
	struct snapshot *snapshot = take(feed, &feed->slots[sequence % feed->config.history_count]);

	if (snapshot && snapshot->sequence != sequence)
		g_clear_pointer(&snapshot, snapshot_unref);
	return snapshot;
}

struct snapshot *feed_totals(struct feed *feed)
{
	return take(feed, &feed->totals);
}

struct snapshot *feed_next(struct feed *feed)
{
	struct feed_status status = peek_status(feed);
	struct snapshot *snapshot = NULL;
	uint64_t next = MAX(atomic_load(&feed->next), status.first);

	while (!snapshot && next < status.end)
		snapshot = feed_interval(feed, next++);
	atomic_store(&feed->next, next);
	if (snapshot && status.seekable)
		ring(feed->request_fd);
	return snapshot;
}

GPtrArray *feed_notices(struct feed *feed)
{
	GPtrArray *copies = g_ptr_array_new_with_free_func(notice_free);

	pthread_mutex_lock(&feed->lock);
	for (guint i = 0; i < feed->notices->len; i++) {
		struct notice *copy = g_memdup2(feed->notices->pdata[i], sizeof(*copy));

		copy->topic = g_strdup(copy->topic);
		copy->text = g_strdup(copy->text);
		g_ptr_array_add(copies, copy);
	}
	pthread_mutex_unlock(&feed->lock);
	return copies;
}

char **feed_offered_events(struct feed *feed)
{
	pthread_mutex_lock(&feed->lock);
	char **names = g_strdupv(feed->offered);
	pthread_mutex_unlock(&feed->lock);
	return names;
}

void feed_request(struct feed *feed, const struct request *request)
{
	struct request copy = { request->type, request->number, g_strdup(request->text) };

	pthread_mutex_lock(&feed->lock);
	g_array_append_val(feed->requests, copy);
	pthread_mutex_unlock(&feed->lock);
	ring(feed->request_fd);
}

void feed_writer_begin(struct feed *feed)
{
	(void)feed;
	urcu_memb_register_thread();
}

void feed_writer_end(struct feed *feed)
{
	(void)feed;
	urcu_memb_unregister_thread();
}

static void drop_retired(struct rcu_head *head)
{
	struct retired *retired = caa_container_of(head, struct retired, head);

	happens_after(retired);

	struct feed *feed = retired->feed;

	happens_after(feed);
	snapshot_unref(retired->snapshot);
	g_free(retired);
	happens_before(&feed->config);
}

static void replace(struct feed *feed, slot_t *slot, struct snapshot *snapshot)
{
	struct snapshot *old = atomic_exchange(slot, snapshot);

	if (!old)
		return;

	struct retired *retired = g_new(struct retired, 1);

	retired->feed = feed;
	retired->snapshot = old;
	happens_before(retired);
	urcu_memb_call_rcu(&retired->head, drop_retired);
}

static void evict_oldest(struct feed *feed)
{
	slot_t *slot = &feed->slots[feed->first++ % feed->config.history_count];

	feed->bytes -= atomic_load(slot)->bytes;
	replace(feed, slot, NULL);
}

static bool must_evict(struct feed *feed, size_t incoming_bytes)
{
	uint64_t held = feed->end - feed->first;

	if (!held)
		return false;
	if (held == feed->config.history_count)
		return true;
	if (feed->config.in_order && feed->first < atomic_load(&feed->next))
		return true;
	return feed->bytes + incoming_bytes > feed->config.history_bytes &&
	       (!feed->config.in_order || held > BACKLOG);
}

void feed_publish(struct feed *feed, struct snapshot *snapshot)
{
	uint64_t sequence = snapshot->sequence;

	while (sequence != feed->end ? feed->first < feed->end : must_evict(feed, snapshot->bytes))
		evict_oldest(feed);
	if (feed->first == feed->end)
		feed->first = sequence;
	feed->end = sequence + 1;
	feed->bytes += snapshot->bytes;
	replace(feed, &feed->slots[sequence % feed->config.history_count], snapshot);

	pthread_mutex_lock(&feed->lock);
	feed->status.first = feed->first;
	feed->status.end = feed->end;
	feed->status.known = MAX(feed->status.known, feed->end);
	pthread_mutex_unlock(&feed->lock);
	ring(feed->news_fd);
}

void feed_publish_totals(struct feed *feed, struct snapshot *totals)
{
	replace(feed, &feed->totals, totals);
	ring(feed->news_fd);
}

bool feed_is_backed_up(struct feed *feed)
{
	return feed->config.in_order && feed->end - atomic_load(&feed->next) >= BACKLOG;
}

uint64_t feed_held(const struct feed *feed)
{
	return feed->end - feed->first;
}

void feed_set_status(struct feed *feed, const struct feed_status *status)
{
	pthread_mutex_lock(&feed->lock);
	uint64_t known = feed->status.known;

	feed->status = *status;
	feed->status.first = feed->first;
	feed->status.end = feed->end;
	feed->status.known = known;
	pthread_mutex_unlock(&feed->lock);
	ring(feed->news_fd);
}

void feed_notify(struct feed *feed, const char *topic, const char *text)
{
	bool changed = text;

	pthread_mutex_lock(&feed->lock);
	for (guint i = 0; i < feed->notices->len; i++) {
		if (!strcmp(((struct notice *)feed->notices->pdata[i])->topic, topic)) {
			g_ptr_array_remove_index(feed->notices, i);
			changed = true;
			break;
		}
	}
	if (text) {
		struct notice *notice = g_new(struct notice, 1);

		*notice = (struct notice){ g_strdup(topic), g_strdup(text), ++feed->last_serial,
					   clock_now_ns() };
		g_ptr_array_add(feed->notices, notice);
	}
	pthread_mutex_unlock(&feed->lock);
	if (changed)
		ring(feed->news_fd);
}

void feed_offer_events(struct feed *feed, char **names)
{
	pthread_mutex_lock(&feed->lock);
	g_strfreev(feed->offered);
	feed->offered = names;
	pthread_mutex_unlock(&feed->lock);
	ring(feed->news_fd);
}

int feed_request_fd(const struct feed *feed)
{
	return feed->request_fd;
}

void feed_take_requests(struct feed *feed, void (*handle)(void *, const struct request *),
			void *context)
{
	silence(feed->request_fd);
	pthread_mutex_lock(&feed->lock);
	g_autoptr(GArray) requests = feed->requests;

	feed->requests = new_requests();
	pthread_mutex_unlock(&feed->lock);
	for (guint i = 0; i < requests->len; i++)
		handle(context, &g_array_index(requests, struct request, i));
}
