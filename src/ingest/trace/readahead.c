/* SPDX-License-Identifier: MIT */
#include "ingest/trace/readahead.h"

#include <glib.h>
#include <sched.h>

#include "base/thread.h"

/* Whichever side is faster sleeps through this many parcels, so that wake-ups are few. */
#define WAKE_SLOTS (READAHEAD_SLOTS / 2)
#define PARCELS_BEFORE_THREAD 4

struct readahead {
	struct stream stream;
	struct merge *merge;
	readahead_read_fn *read;
	void *context;
	pthread_t thread;
	uint64_t last_ns; /* of the parcels made so far */

	/* The merge's side. */
	bool threaded;
	bool has_last;
	bool ended;
	double fraction;
	uint64_t taken;

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t changed;
	uint64_t made;
	uint64_t delivered;
	bool closing;
	struct parcel parcels[READAHEAD_SLOTS];
};

static struct parcel make(struct readahead *readahead, uint32_t slot)
{
	struct parcel parcel = readahead->read(readahead->context, slot);
	uint64_t last_ns = readahead->last_ns;

	for (uint32_t i = 0; i < parcel.count; last_ns = parcel.events[i++].time_ns)
		if (G_UNLIKELY(parcel.events[i].time_ns < last_ns))
			parcel.events[i].time_ns = last_ns;
	readahead->last_ns = last_ns;
	return parcel;
}

/* With the lock held. Waits until no more than this many parcels are yet to be delivered. */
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
	for (uint32_t slot = 0; wanted;) {
		struct parcel parcel = make(readahead, slot);
		bool heavy = parcel.held_bytes > READAHEAD_HEAVY_BYTES;

		pthread_mutex_lock(&readahead->lock);
		readahead->parcels[readahead->made++ % READAHEAD_SLOTS] = parcel;
		if (readahead->made - readahead->delivered == WAKE_SLOTS || parcel.last || heavy)
			pthread_cond_signal(&readahead->changed);
		wanted = !parcel.last &&
			 wait_for_backlog(readahead, heavy ? 0 : READAHEAD_SLOTS - 1);
		pthread_mutex_unlock(&readahead->lock);
		/* Using a slot again is what frees it. */
		slot = (slot + !heavy) % READAHEAD_SLOTS;
	}
	return NULL;
}

static struct parcel receive(struct readahead *readahead)
{
	pthread_mutex_lock(&readahead->lock);
	readahead->delivered = readahead->taken;
	if (readahead->made - readahead->delivered == READAHEAD_SLOTS - WAKE_SLOTS ||
	    readahead->made == readahead->delivered)
		pthread_cond_signal(&readahead->changed);
	while (readahead->made == readahead->taken)
		pthread_cond_wait(&readahead->changed, &readahead->lock);

	struct parcel parcel = readahead->parcels[readahead->taken % READAHEAD_SLOTS];

	pthread_mutex_unlock(&readahead->lock);
	return parcel;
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
	struct parcel parcel = { 0 };

	while (!parcel.count && !readahead->has_last) {
		if (readahead->taken == PARCELS_BEFORE_THREAD)
			try_thread(readahead);
		/* Without a thread one slot does, and stays in the cache. */
		parcel = readahead->threaded ? receive(readahead) : make(readahead, 0);
		readahead->taken++;
		readahead->has_last = parcel.last;
	}
	readahead->ended = !parcel.count;
	readahead->fraction = readahead->ended ? 1 : MIN(parcel.fraction, 1);
	*events = parcel.events;
	return parcel.count;
}

struct readahead *readahead_new(struct merge *merge, readahead_read_fn *read, void *context)
{
	struct readahead *readahead = g_new0(struct readahead, 1);

	readahead->stream =
		(struct stream){ .refill = refill, .rank = RANK_SETUP, .ordered = true };
	readahead->merge = merge;
	readahead->read = read;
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
	pthread_cond_destroy(&readahead->changed);
	pthread_mutex_destroy(&readahead->lock);
	g_free(readahead);
}

double readahead_fraction(const struct readahead *readahead)
{
	return readahead->fraction;
}

bool readahead_has_ended(const struct readahead *readahead)
{
	return readahead->ended;
}
