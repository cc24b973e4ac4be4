/* SPDX-License-Identifier: MIT */
#include "ingest/ahead.h"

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
	bool ended;
	double fraction;
	uint64_t taken;

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t changed;
	uint64_t made;
	uint64_t delivered;
	bool made_last;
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

static void *run(void *data)
{
	struct ahead *ahead = data;

	pthread_setname_np(pthread_self(), "tracetop-read");
	pthread_mutex_lock(&ahead->lock);
	while (!ahead->made_last && !ahead->closing) {
		uint32_t slot = ahead->made % AHEAD_SLOTS;

		if (ahead->made - ahead->delivered == AHEAD_SLOTS) {
			pthread_cond_wait(&ahead->changed, &ahead->lock);
			continue;
		}
		pthread_mutex_unlock(&ahead->lock);

		struct parcel parcel = make(ahead, slot);

		pthread_mutex_lock(&ahead->lock);
		ahead->parcels[slot] = parcel;
		ahead->made_last = !parcel.count;
		if (++ahead->made - ahead->delivered == WAKE_SLOTS || ahead->made_last)
			pthread_cond_signal(&ahead->changed);
	}
	pthread_mutex_unlock(&ahead->lock);
	return NULL;
}

static struct parcel receive(struct ahead *ahead)
{
	pthread_mutex_lock(&ahead->lock);
	ahead->delivered = ahead->taken;
	if (ahead->made - ahead->delivered == AHEAD_SLOTS - WAKE_SLOTS)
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

	if (ahead->ended)
		return 0;
	if (ahead->taken == PARCELS_BEFORE_THREAD)
		try_thread(ahead);

	/* Without a thread one slot does, and stays in the cache. */
	struct parcel parcel = ahead->threaded ? receive(ahead) : make(ahead, 0);

	ahead->taken++;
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
