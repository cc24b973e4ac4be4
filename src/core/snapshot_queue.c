/* SPDX-License-Identifier: MIT */
/*
 * The only file that uses RCU. The reader takes its reference inside a read-side section; the
 * writer unlinks a snapshot, and a worker drops the writer's reference after a grace period. That
 * is what call_rcu does, but call_rcu aborts if it cannot start its thread.
 */
#include "core/snapshot_queue.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <urcu/urcu-memb.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/worker.h"
#include "history/packed_history.h"

/* ThreadSanitizer cannot see the barriers of liburcu, so these declare the order that they give. */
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
/* So does this much unwritten text of a dump, which also holds back a live capture's events. */
#define TEXT_BACKLOG_BYTES (1 << 20)
/* With a packed history, the newest intervals stay as they are in this part of the memory. */
#define UNPACKED_SHARE 8
#define RECLAIM_EVERY_NS (10 * NS_PER_MS)

typedef _Atomic(struct snapshot *) slot_t;

struct snapshot_queue {
	struct snapshot_queue_config config;
	int reader_fd;
	int request_fd;
	struct worker reclaimer;
	GError *failure; /* of snapshot_queue_new(); the reclaimer is then not running */
	_Atomic size_t text_bytes;
	slot_t *slots; /* by sequence, modulo history_count */
	slot_t totals;
	/* Either of these has the intervals before those in the slots. Both may be NULL. */
	struct packed_history *packed;
	struct interval_archive *archive;
	_Atomic uint64_t next; /* the interval that snapshot_queue_next() is to give */

	/* Only the writer uses these. */
	uint64_t first;
	uint64_t end;
	size_t bytes;

	/* Guards the rest. It is held only to copy them, never across I/O or drawing. */
	pthread_mutex_t lock;
	struct snapshot_queue_status status;
	GPtrArray *notices;
	uint64_t last_serial;
	char **offered;
	GPtrArray *offered_probes;
	GArray *requests;
	GQueue texts;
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

static void notify(int fd)
{
	eventfd_write(fd, 1);
}

static void drain(int fd)
{
	eventfd_t count;

	eventfd_read(fd, &count);
}

static void *reclaim(void *context)
{
	struct snapshot_queue *snapshots = context;
	struct worker *worker = &snapshots->reclaimer;

	for (struct snapshot *first; (first = worker_take_job(worker, WORKER_UNLIMITED));) {
		/* One grace period serves all that a fast replay retires meanwhile. */
		if (!worker_is_stopping(worker))
			g_usleep(RECLAIM_EVERY_NS / NS_PER_US);
		pthread_mutex_lock(&worker->lock);
		GQueue retired = worker->jobs;
		g_queue_init(&worker->jobs);
		pthread_mutex_unlock(&worker->lock);

		urcu_memb_synchronize_rcu();
		happens_after(snapshots);
		for (struct snapshot *old = first; old; old = g_queue_pop_head(&retired))
			snapshot_unref(old);
	}
	return NULL;
}

struct snapshot_queue *snapshot_queue_new(const struct snapshot_queue_config *config)
{
	struct snapshot_queue *snapshots = g_new0(struct snapshot_queue, 1);

	snapshots->config = *config;
	snapshots->config.history_count = MAX(config->history_count, 2 * BACKLOG);
	snapshots->slots = g_new0(slot_t, snapshots->config.history_count);
	snapshots->reader_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	snapshots->request_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (snapshots->reader_fd < 0 || snapshots->request_fd < 0)
		(void)error_set(&snapshots->failure, ERROR_FAILED, "cannot make an eventfd: %s",
				limits_strerror(errno));
	else
		worker_start(&snapshots->reclaimer, "tracetop-rcu", reclaim, snapshots,
			     &snapshots->failure);
	pthread_mutex_init(&snapshots->lock, NULL);
	snapshots->notices = g_ptr_array_new_with_free_func(notice_free);
	snapshots->requests = new_requests();
	urcu_memb_register_thread();
	return snapshots;
}

bool snapshot_queue_check(const struct snapshot_queue *snapshots, GError **error)
{
	return !snapshots->failure ||
	       error_set(error, ERROR_FAILED, "%s", snapshots->failure->message);
}

bool snapshot_queue_pack_history(struct snapshot_queue *snapshots, GError **error)
{
	size_t bytes = snapshots->config.history_bytes;

	snapshots->config.history_bytes = bytes / UNPACKED_SHARE;
	snapshots->packed = packed_history_new(snapshots->config.history_count,
					       bytes - bytes / UNPACKED_SHARE, error);
	return snapshots->packed;
}

void snapshot_queue_use_archive(struct snapshot_queue *snapshots, struct interval_archive *archive)
{
	snapshots->archive = archive;
}

struct interval_archive *snapshot_queue_archive(const struct snapshot_queue *snapshots)
{
	return snapshots->archive;
}

void snapshot_queue_free(struct snapshot_queue *snapshots)
{
	if (!snapshots)
		return;
	if (!snapshots->failure) {
		worker_stop(&snapshots->reclaimer);
		worker_join(&snapshots->reclaimer, WORKER_UNLIMITED);
	}
	g_clear_error(&snapshots->failure);
	g_clear_pointer(&snapshots->packed, packed_history_free);
	while (snapshots->texts.length)
		g_string_free(g_queue_pop_head(&snapshots->texts), TRUE);
	urcu_memb_unregister_thread();
	for (uint64_t i = 0; i < snapshots->config.history_count; i++)
		snapshot_unref(snapshots->slots[i]);
	snapshot_unref(snapshots->totals);
	close(snapshots->reader_fd);
	close(snapshots->request_fd);
	pthread_mutex_destroy(&snapshots->lock);
	g_ptr_array_unref(snapshots->notices);
	g_array_unref(snapshots->requests);
	g_strfreev(snapshots->offered);
	g_clear_pointer(&snapshots->offered_probes, g_ptr_array_unref);
	g_free(snapshots->slots);
	g_free(snapshots);
}

int snapshot_queue_fd(const struct snapshot_queue *snapshots)
{
	return snapshots->reader_fd;
}

struct snapshot_queue_status snapshot_queue_peek_status(struct snapshot_queue *snapshots)
{
	pthread_mutex_lock(&snapshots->lock);
	struct snapshot_queue_status status = snapshots->status;
	pthread_mutex_unlock(&snapshots->lock);
	return status;
}

struct snapshot_queue_status snapshot_queue_status(struct snapshot_queue *snapshots)
{
	drain(snapshots->reader_fd);
	return snapshot_queue_peek_status(snapshots);
}

static struct snapshot *acquire(struct snapshot_queue *snapshots, slot_t *slot)
{
	urcu_memb_read_lock();
	/* Pairs with the exchange in replace(). */
	struct snapshot *snapshot = atomic_load_explicit(slot, memory_order_acquire);

	if (snapshot)
		snapshot_ref(snapshot);
	happens_before(snapshots);
	urcu_memb_read_unlock();
	return snapshot;
}

struct snapshot *snapshot_queue_recent_interval(struct snapshot_queue *snapshots, uint64_t sequence)
{
	struct snapshot *snapshot =
		acquire(snapshots, &snapshots->slots[sequence % snapshots->config.history_count]);

	if (snapshot && snapshot->sequence != sequence)
		g_clear_pointer(&snapshot, snapshot_unref);
	return snapshot;
}

struct snapshot *snapshot_queue_interval(struct snapshot_queue *snapshots, uint64_t sequence)
{
	struct snapshot *snapshot = snapshot_queue_recent_interval(snapshots, sequence);

	if (!snapshot && snapshots->packed)
		return packed_history_load(snapshots->packed, sequence);
	if (!snapshot && snapshots->archive)
		return snapshots->archive->load(snapshots->archive, sequence);
	return snapshot;
}

struct snapshot *snapshot_queue_totals(struct snapshot_queue *snapshots)
{
	return acquire(snapshots, &snapshots->totals);
}

struct snapshot *snapshot_queue_next(struct snapshot_queue *snapshots)
{
	struct snapshot_queue_status status = snapshot_queue_peek_status(snapshots);
	struct snapshot *snapshot = NULL;
	uint64_t next = MAX(atomic_load(&snapshots->next), status.first);

	while (!snapshot && next < status.end)
		snapshot = snapshot_queue_interval(snapshots, next++);
	atomic_store(&snapshots->next, next);
	if (snapshot && status.seekable)
		notify(snapshots->request_fd);
	return snapshot;
}

GString *snapshot_queue_next_text(struct snapshot_queue *snapshots)
{
	pthread_mutex_lock(&snapshots->lock);
	GString *text = g_queue_pop_head(&snapshots->texts);
	pthread_mutex_unlock(&snapshots->lock);

	if (text &&
	    atomic_fetch_sub(&snapshots->text_bytes, text->allocated_len) >= TEXT_BACKLOG_BYTES)
		notify(snapshots->request_fd);
	return text;
}

GPtrArray *snapshot_queue_notices(struct snapshot_queue *snapshots)
{
	GPtrArray *copies = g_ptr_array_new_with_free_func(notice_free);

	pthread_mutex_lock(&snapshots->lock);
	for (guint i = 0; i < snapshots->notices->len; i++) {
		struct notice *copy = g_memdup2(snapshots->notices->pdata[i], sizeof(*copy));

		copy->topic = g_strdup(copy->topic);
		copy->text = g_strdup(copy->text);
		g_ptr_array_add(copies, copy);
	}
	pthread_mutex_unlock(&snapshots->lock);
	return copies;
}

char **snapshot_queue_offered_events(struct snapshot_queue *snapshots)
{
	pthread_mutex_lock(&snapshots->lock);
	char **names = g_strdupv(snapshots->offered);
	pthread_mutex_unlock(&snapshots->lock);
	return names;
}

GPtrArray *snapshot_queue_offered_probes(struct snapshot_queue *snapshots)
{
	pthread_mutex_lock(&snapshots->lock);
	GPtrArray *offers =
		snapshots->offered_probes ? g_ptr_array_ref(snapshots->offered_probes) : NULL;
	pthread_mutex_unlock(&snapshots->lock);
	return offers;
}

void snapshot_queue_request(struct snapshot_queue *snapshots, const struct request *request)
{
	struct request copy = { .type = request->type,
				.number = request->number,
				.text = g_strdup(request->text) };

	pthread_mutex_lock(&snapshots->lock);
	g_array_append_val(snapshots->requests, copy);
	pthread_mutex_unlock(&snapshots->lock);
	notify(snapshots->request_fd);
}

void snapshot_queue_writer_begin(struct snapshot_queue *snapshots)
{
	(void)snapshots;
	urcu_memb_register_thread();
}

void snapshot_queue_writer_end(struct snapshot_queue *snapshots)
{
	(void)snapshots;
	urcu_memb_unregister_thread();
}

static void replace(struct snapshot_queue *snapshots, slot_t *slot, struct snapshot *snapshot)
{
	struct snapshot *old = atomic_exchange(slot, snapshot);

	if (old)
		worker_send(&snapshots->reclaimer, old, WORKER_UNLIMITED);
}

static void evict_oldest(struct snapshot_queue *snapshots)
{
	slot_t *slot = &snapshots->slots[snapshots->first++ % snapshots->config.history_count];

	snapshots->bytes -= atomic_load(slot)->bytes;
	/* First, so that the reader finds it in one place or the other. */
	if (snapshots->packed)
		packed_history_add(snapshots->packed, atomic_load(slot));
	replace(snapshots, slot, NULL);
}

static bool must_evict(struct snapshot_queue *snapshots, size_t incoming_bytes)
{
	uint64_t held = snapshots->end - snapshots->first;

	if (!held)
		return false;
	if (held == snapshots->config.history_count)
		return true;
	if (snapshots->config.in_order && snapshots->first < atomic_load(&snapshots->next))
		return true;
	return snapshots->bytes + incoming_bytes > snapshots->config.history_bytes &&
	       (!snapshots->config.in_order || held > BACKLOG);
}

/* Makes room for the interval with this sequence. Returns the oldest that stays packed. */
static uint64_t trim_packed(struct snapshot_queue *snapshots, uint64_t sequence)
{
	uint64_t count = sequence == snapshots->end ? snapshots->config.history_count : 1;

	if (!snapshots->packed)
		return UINT64_MAX;
	return packed_history_trim(snapshots->packed, sequence + 1 - MIN(count, sequence + 1));
}

void snapshot_queue_publish(struct snapshot_queue *snapshots, struct snapshot *snapshot)
{
	uint64_t sequence = snapshot->sequence;
	uint64_t oldest_packed = trim_packed(snapshots, sequence);

	while (sequence != snapshots->end ? snapshots->first < snapshots->end
					  : must_evict(snapshots, snapshot->bytes))
		evict_oldest(snapshots);
	if (snapshots->first == snapshots->end)
		snapshots->first = sequence;
	snapshots->end = sequence + 1;
	snapshots->bytes += snapshot->bytes;
	replace(snapshots, &snapshots->slots[sequence % snapshots->config.history_count], snapshot);

	pthread_mutex_lock(&snapshots->lock);
	if (!snapshots->archive)
		snapshots->status.first = MIN(snapshots->first, oldest_packed);
	snapshots->status.end = snapshots->end;
	snapshots->status.known = MAX(snapshots->status.known, snapshots->end);
	pthread_mutex_unlock(&snapshots->lock);
	notify(snapshots->reader_fd);
}

void snapshot_queue_publish_totals(struct snapshot_queue *snapshots, struct snapshot *totals)
{
	replace(snapshots, &snapshots->totals, totals);
	notify(snapshots->reader_fd);
}

void snapshot_queue_publish_text(struct snapshot_queue *snapshots, GString *text)
{
	atomic_fetch_add(&snapshots->text_bytes, text->allocated_len);
	pthread_mutex_lock(&snapshots->lock);
	g_queue_push_tail(&snapshots->texts, text);
	pthread_mutex_unlock(&snapshots->lock);
	notify(snapshots->reader_fd);
}

bool snapshot_queue_text_is_backed_up(struct snapshot_queue *snapshots)
{
	return atomic_load(&snapshots->text_bytes) >= TEXT_BACKLOG_BYTES;
}

bool snapshot_queue_is_backed_up(struct snapshot_queue *snapshots)
{
	return snapshots->config.in_order &&
	       snapshots->end - atomic_load(&snapshots->next) >= BACKLOG;
}

uint64_t snapshot_queue_held(const struct snapshot_queue *snapshots)
{
	return snapshots->end - snapshots->first;
}

void snapshot_queue_set_status(struct snapshot_queue *snapshots,
			       const struct snapshot_queue_status *status)
{
	pthread_mutex_lock(&snapshots->lock);
	uint64_t known = snapshots->status.known;
	uint64_t first = snapshots->archive ? status->first : snapshots->status.first;

	snapshots->status = *status;
	snapshots->status.first = first;
	snapshots->status.end = snapshots->end;
	snapshots->status.known = known;
	pthread_mutex_unlock(&snapshots->lock);
	notify(snapshots->reader_fd);
}

void snapshot_queue_notify(struct snapshot_queue *snapshots, const char *topic, const char *text)
{
	bool changed = text;

	pthread_mutex_lock(&snapshots->lock);
	for (guint i = 0; i < snapshots->notices->len; i++) {
		if (!strcmp(((struct notice *)snapshots->notices->pdata[i])->topic, topic)) {
			g_ptr_array_remove_index(snapshots->notices, i);
			changed = true;
			break;
		}
	}
	if (text) {
		struct notice *notice = g_new(struct notice, 1);

		*notice = (struct notice){ g_strdup(topic), g_strdup(text),
					   ++snapshots->last_serial, clock_now_ns() };
		g_ptr_array_add(snapshots->notices, notice);
	}
	pthread_mutex_unlock(&snapshots->lock);
	if (changed)
		notify(snapshots->reader_fd);
}

void snapshot_queue_offer_events(struct snapshot_queue *snapshots, char **names)
{
	pthread_mutex_lock(&snapshots->lock);
	g_strfreev(snapshots->offered);
	snapshots->offered = names;
	pthread_mutex_unlock(&snapshots->lock);
	notify(snapshots->reader_fd);
}

void snapshot_queue_offer_probes(struct snapshot_queue *snapshots, GPtrArray *offers)
{
	pthread_mutex_lock(&snapshots->lock);
	g_clear_pointer(&snapshots->offered_probes, g_ptr_array_unref);
	snapshots->offered_probes = offers;
	pthread_mutex_unlock(&snapshots->lock);
	notify(snapshots->reader_fd);
}

int snapshot_queue_request_fd(const struct snapshot_queue *snapshots)
{
	return snapshots->request_fd;
}

void snapshot_queue_take_requests(struct snapshot_queue *snapshots,
				  void (*handle)(void *, const struct request *), void *context)
{
	drain(snapshots->request_fd);
	pthread_mutex_lock(&snapshots->lock);
	g_autoptr(GArray) requests = snapshots->requests;

	snapshots->requests = new_requests();
	pthread_mutex_unlock(&snapshots->lock);
	for (guint i = 0; i < requests->len; i++)
		handle(context, &g_array_index(requests, struct request, i));
}
