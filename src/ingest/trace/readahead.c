/* SPDX-License-Identifier: MIT */
#include "ingest/trace/readahead.h"

#include <glib.h>
#include <sched.h>

#include "base/thread.h"

/* Whichever side is faster sleeps through this many parcels, so that wake-ups are few. */
#define WAKE_SLOTS (AHEAD_SLOTS / 2)
#define PARCELS_BEFORE_THREAD 4

struct ahead {
	struct stream stream;
	struct merge *merge;
	ahead_read_fn *read;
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
	struct parcel parcels[AHEAD_SLOTS];
};

static struct parcel make(struct ahead *ahead, uint32_t slot)
{
	struct parcel parcel = ahead->read(ahead->context, slot);
	uint64_t last_ns = ahead->last_ns;

	for (uint32_t i = 0; i < parcel.count; last_ns = parcel.events[i++].time_ns)
		if (G_UNLIKELY(parcel.events[i].time_ns < last_ns))
			parcel.events[i].time_ns = last_ns;
	ahead->last_ns = last_ns;
	return parcel;
}

/* With the lock held. Waits until no more than this many parcels are yet to be delivered. */
static bool wait_for_backlog(struct ahead *ahead, uint64_t limit)
{
	while (ahead->made - ahead->delivered > limit && !ahead->closing)
		pthread_cond_wait(&ahead->changed, &ahead->lock);
	return !ahead->closing;
}

static void *run(void *data)
{
	struct ahead *ahead = data;
	bool wanted = true;

	pthread_setname_np(pthread_self(), "tracetop-read");
	for (uint32_t slot = 0; wanted;) {
		struct parcel parcel = make(ahead, slot);
		bool heavy = parcel.held_bytes > AHEAD_HEAVY_BYTES;

		pthread_mutex_lock(&ahead->lock);
		ahead->parcels[ahead->made++ % AHEAD_SLOTS] = parcel;
		if (ahead->made - ahead->delivered == WAKE_SLOTS || parcel.last || heavy)
			pthread_cond_signal(&ahead->changed);
		wanted = !parcel.last && wait_for_backlog(ahead, heavy ? 0 : AHEAD_SLOTS - 1);
		pthread_mutex_unlock(&ahead->lock);
		/* Using a slot again is what frees it. */
		slot = (slot + !heavy) % AHEAD_SLOTS;
	}
	return NULL;
}

static struct parcel receive(struct ahead *ahead)
{
	pthread_mutex_lock(&ahead->lock);
	ahead->delivered = ahead->taken;
	if (ahead->made - ahead->delivered == AHEAD_SLOTS - WAKE_SLOTS ||
	    ahead->made == ahead->delivered)
		pthread_cond_signal(&ahead->changed);
	while (ahead->made == ahead->taken)
		pthread_cond_wait(&ahead->changed, &ahead->lock);

	struct parcel parcel = ahead->parcels[ahead->taken % AHEAD_SLOTS];

	pthread_mutex_unlock(&ahead->lock);
	return parcel;
}

static void try_thread(struct ahead *ahead)
{
	cpu_set_t cpus;

	ahead->made = ahead->delivered = ahead->taken;
	if (sched_getaffinity(0, sizeof(cpus), &cpus) || CPU_COUNT(&cpus) > 1)
		ahead->threaded = !thread_start(&ahead->thread, run, ahead);
}

static uint32_t refill(struct stream *stream, struct event **events)
{
	struct ahead *ahead = (struct ahead *)stream;
	struct parcel parcel = { 0 };

	while (!parcel.count && !ahead->has_last) {
		if (ahead->taken == PARCELS_BEFORE_THREAD)
			try_thread(ahead);
		/* Without a thread one slot does, and stays in the cache. */
		parcel = ahead->threaded ? receive(ahead) : make(ahead, 0);
		ahead->taken++;
		ahead->has_last = parcel.last;
	}
	ahead->ended = !parcel.count;
	ahead->fraction = ahead->ended ? 1 : MIN(parcel.fraction, 1);
	*events = parcel.events;
	return parcel.count;
}

struct ahead *ahead_new(struct merge *merge, ahead_read_fn *read, void *context)
{
	struct ahead *ahead = g_new0(struct ahead, 1);

	ahead->stream = (struct stream){ .refill = refill, .rank = RANK_SETUP, .ordered = true };
	ahead->merge = merge;
	ahead->read = read;
	ahead->context = context;
	pthread_mutex_init(&ahead->lock, NULL);
	pthread_cond_init(&ahead->changed, NULL);
	merge_add(merge, &ahead->stream);
	return ahead;
}

void ahead_free(struct ahead *ahead)
{
	merge_remove(ahead->merge, &ahead->stream);
	if (ahead->threaded) {
		pthread_mutex_lock(&ahead->lock);
		ahead->closing = true;
		pthread_cond_signal(&ahead->changed);
		pthread_mutex_unlock(&ahead->lock);
		pthread_join(ahead->thread, NULL);
	}
	pthread_cond_destroy(&ahead->changed);
	pthread_mutex_destroy(&ahead->lock);
	g_free(ahead);
}

double ahead_fraction(const struct ahead *ahead)
{
	return ahead->fraction;
}

bool ahead_has_ended(const struct ahead *ahead)
{
	return ahead->ended;
}
