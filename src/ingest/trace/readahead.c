/* SPDX-License-Identifier: MIT */
#include "ingest/trace/readahead.h"

#include <sched.h>

#include "base/thread.h"

/* The faster thread sleeps through this many buffers, so that wake-ups are few. */
#define WAKE_SLOTS (READAHEAD_SLOTS / 2)
#define FILLS_BEFORE_THREAD 4

struct readahead_slot {
	struct event_buffer buffer;
	double fraction;
	bool last;
};

struct readahead {
	struct stream stream;
	struct merge *merge;
	readahead_fill_fn *fill;
	void *context;
	pthread_t thread;

	/* The capture thread's. */
	bool threaded;
	bool has_last;
	bool ended;
	double fraction;
	uint64_t taken;

	pthread_mutex_t lock; /* guards the next three */
	pthread_cond_t changed;
	uint64_t made;
	uint64_t delivered;
	bool closing;
	/* Those from `delivered` up to `made`, modulo their number, are the capture thread's. */
	struct readahead_slot slots[READAHEAD_SLOTS];
};

static struct readahead_slot *fill_slot(struct readahead *readahead, uint64_t number)
{
	struct readahead_slot *slot = &readahead->slots[number % READAHEAD_SLOTS];

	event_buffer_reset(&slot->buffer);
	slot->last = !readahead->fill(readahead->context, &slot->buffer, &slot->fraction);
	return slot;
}

/* With the lock held. Waits until no more than this many buffers are yet to be delivered. */
static bool wait_for_backlog(struct readahead *readahead, uint64_t limit)
{
	while (readahead->made - readahead->delivered > limit && !readahead->closing)
		pthread_cond_wait(&readahead->changed, &readahead->lock);
	return !readahead->closing;
}

static void *run(void *data)
{
	struct readahead *readahead = data;
	bool wanted = true;

	pthread_setname_np(pthread_self(), "tracetop-read");
	while (wanted) {
		struct readahead_slot *slot = fill_slot(readahead, readahead->made);
		bool heavy = slot->buffer.owned_bytes > READAHEAD_HEAVY_BYTES;

		pthread_mutex_lock(&readahead->lock);
		if (++readahead->made - readahead->delivered == WAKE_SLOTS || slot->last || heavy)
			pthread_cond_signal(&readahead->changed);
		wanted =
			!slot->last && wait_for_backlog(readahead, heavy ? 0 : READAHEAD_SLOTS - 1);
		pthread_mutex_unlock(&readahead->lock);
		if (wanted && heavy)
			event_buffer_reset(&slot->buffer);
	}
	return NULL;
}

static struct readahead_slot *receive(struct readahead *readahead)
{
	pthread_mutex_lock(&readahead->lock);
	readahead->delivered = readahead->taken;
	if (readahead->made - readahead->delivered == READAHEAD_SLOTS - WAKE_SLOTS ||
	    readahead->made == readahead->delivered)
		pthread_cond_signal(&readahead->changed);
	while (readahead->made == readahead->taken)
		pthread_cond_wait(&readahead->changed, &readahead->lock);
	pthread_mutex_unlock(&readahead->lock);
	return &readahead->slots[readahead->taken % READAHEAD_SLOTS];
}

static void try_thread(struct readahead *readahead)
{
	cpu_set_t cpus;

	readahead->made = readahead->delivered = readahead->taken;
	if (sched_getaffinity(0, sizeof(cpus), &cpus) || CPU_COUNT(&cpus) > 1)
		readahead->threaded = !thread_start(&readahead->thread, run, readahead);
}

static uint32_t refill(struct stream *stream, struct event **events)
{
	struct readahead *readahead = (struct readahead *)stream;
	uint32_t count = 0;

	while (!count && !readahead->has_last) {
		struct readahead_slot *slot;

		if (readahead->taken == FILLS_BEFORE_THREAD)
			try_thread(readahead);
		/* Without a thread one slot is enough, and stays in the cache. */
		slot = readahead->threaded ? receive(readahead) : fill_slot(readahead, 0);
		readahead->taken++;
		readahead->has_last = slot->last;
		readahead->fraction = MIN(slot->fraction, 1);
		*events = slot->buffer.events;
		count = event_buffer_count(&slot->buffer);
	}
	readahead->ended = !count;
	return count;
}

struct readahead *readahead_new(struct merge *merge, readahead_fill_fn *fill, void *context)
{
	struct readahead *readahead = g_new0(struct readahead, 1);

	readahead->stream =
		(struct stream){ .refill = refill, .rank = RANK_SETUP, .ordered = true };
	readahead->merge = merge;
	readahead->fill = fill;
	readahead->context = context;
	pthread_mutex_init(&readahead->lock, NULL);
	pthread_cond_init(&readahead->changed, NULL);
	merge_add(merge, &readahead->stream);
	return readahead;
}

void readahead_free(struct readahead *readahead)
{
	merge_remove(readahead->merge, &readahead->stream);
	if (readahead->threaded) {
		pthread_mutex_lock(&readahead->lock);
		readahead->closing = true;
		pthread_cond_signal(&readahead->changed);
		pthread_mutex_unlock(&readahead->lock);
		pthread_join(readahead->thread, NULL);
	}
	for (size_t i = 0; i < READAHEAD_SLOTS; i++)
		event_buffer_clear(&readahead->slots[i].buffer);
	pthread_cond_destroy(&readahead->changed);
	pthread_mutex_destroy(&readahead->lock);
	g_free(readahead);
}

double readahead_fraction(const struct readahead *readahead)
{
	return readahead->ended ? 1 : readahead->fraction;
}

bool readahead_has_ended(const struct readahead *readahead)
{
	return readahead->ended;
}
