/* SPDX-License-Identifier: MIT */
#include "export/record/flight_buffer.h"

#include <glib.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/thread.h"

/* The writer is woken for this many full chunks, as a wake-up costs more than filling one. */
#define CHUNKS_A_WAKE 8

struct history {
	struct history_config config;
	/* The ingest thread's. */
	struct chunk *spare;
	uint64_t fed_ns;

	/*
	 * Guards the rest, and the chunks' bookkeeping. The ingest thread reads what it alone sets.
	 */
	pthread_mutex_t lock;
	pthread_cond_t news;
	pthread_cond_t progress;
	struct chunk *oldest;
	struct chunk *newest;
	size_t bytes;
	uint64_t ready_ns;
	uint32_t cursors;
	bool woken;
	bool copying; /* the writer is reading the scene without the lock */
	struct scene *scene;
};

static struct chunk *new_chunk(struct history *history, uint32_t capacity)
{
	struct chunk *chunk;

	if (history->spare && history->spare->capacity == capacity)
		return g_steal_pointer(&history->spare);
	chunk = g_malloc(sizeof(*chunk) + capacity);
	chunk->capacity = capacity;
	return chunk;
}

struct history *history_new(const struct history_config *config)
{
	struct history *history = g_new0(struct history, 1);

	history->config = *config;
	history->scene = scene_new();
	history->oldest = history->newest = new_chunk(history, CHUNK_BYTES);
	history->bytes = CHUNK_BYTES;
	tape_reset(history->newest, 0, 0);
	pthread_mutex_init(&history->lock, NULL);
	thread_condition_init(&history->news);
	pthread_cond_init(&history->progress, NULL);
	return history;
}

void history_free(struct history *history)
{
	for (struct chunk *chunk = history->oldest, *next; chunk; chunk = next) {
		next = chunk->next;
		g_free(chunk);
	}
	g_free(history->spare);
	scene_free(history->scene);
	pthread_cond_destroy(&history->news);
	pthread_cond_destroy(&history->progress);
	pthread_mutex_destroy(&history->lock);
	g_free(history);
}

static void evict_oldest(struct history *history)
{
	struct chunk *chunk = history->oldest;

	tape_visit_lasting(chunk, scene_absorb, history->scene);
	history->oldest = chunk->next;
	history->bytes -= chunk->capacity;
	chunk->evicted = true;
	if (!chunk->pins) {
		g_free(history->spare);
		history->spare = chunk;
	}
}

static void wake_locked(struct history *history)
{
	history->woken = true;
	pthread_cond_signal(&history->news);
}

/* A few chunks at a time, so that shrinking is no stall either. */
static void evict(struct history *history, bool may_wait)
{
	const struct history_config *config = &history->config;

	for (int budget = 4; budget && history->oldest != history->newest && !history->copying;) {
		uint64_t age_ns = history->fed_ns - history->oldest->next->base_ns;
		bool at_limit = history->bytes > config->limit_bytes;

		if (history->bytes <= config->keep_bytes && age_ns <= config->keep_ns)
			break;
		if (!history->oldest->pins || (at_limit && !config->patient)) {
			evict_oldest(history);
			budget--;
		} else if (at_limit && may_wait) {
			wake_locked(history);
			pthread_cond_wait(&history->progress, &history->lock);
		} else {
			break;
		}
	}
}

static void start_chunk(struct history *history, const struct event *event)
{
	struct chunk *full = history->newest, *chunk = new_chunk(history, tape_capacity_for(event));

	history->fed_ns = MAX(history->fed_ns, event->time_ns);
	tape_reset(chunk, history->fed_ns, full->counted_before + full->counted);
	chunk->serial = full->serial + 1;

	pthread_mutex_lock(&history->lock);
	full->published = full->used;
	full->next = chunk;
	history->newest = chunk;
	history->bytes += chunk->capacity;
	evict(history, true);
	if (history->cursors && chunk->serial % CHUNKS_A_WAKE == 0)
		wake_locked(history);
	pthread_mutex_unlock(&history->lock);
}

void history_feed(struct history *history, const struct event *events, uint32_t count)
{
	for (uint32_t done = 0; done < count;) {
		done += tape_append(history->newest, events + done, count - done);
		if (G_UNLIKELY(done < count))
			start_chunk(history, &events[done]);
		else
			history->fed_ns = MAX(history->fed_ns, events[count - 1].time_ns);
	}
}

void history_publish(struct history *history, uint64_t time_ns)
{
	pthread_mutex_lock(&history->lock);
	history->newest->published = history->newest->used;
	if (time_ns != UINT64_MAX)
		history->ready_ns = MAX(history->ready_ns, time_ns);
	evict(history, false);
	pthread_mutex_unlock(&history->lock);
}

uint64_t history_now_ns(const struct history *history)
{
	return MAX(history->fed_ns, history->ready_ns);
}

void history_hold(struct history *history, struct cursor *cursor)
{
	pthread_mutex_lock(&history->lock);
	*cursor = (struct cursor){ .chunk = history->oldest, .offset = CHUNK_START };
	cursor->chunk->pins++;
	history->cursors++;
	pthread_mutex_unlock(&history->lock);
}

void history_wake(struct history *history)
{
	pthread_mutex_lock(&history->lock);
	wake_locked(history);
	pthread_mutex_unlock(&history->lock);
}

static void move_cursor(struct history *history, struct cursor *cursor, struct chunk *to)
{
	struct chunk *from = cursor->chunk;

	if (to)
		to->pins++;
	if (!--from->pins && from->evicted)
		g_free(from);
	cursor->chunk = to;
	cursor->offset = CHUNK_START;
	pthread_cond_signal(&history->progress);
}

struct stretch history_next(struct history *history, struct cursor *cursor)
{
	struct stretch stretch = { 0 };
	struct chunk *chunk = cursor->chunk;

	pthread_mutex_lock(&history->lock);
	if (cursor->seated && cursor->offset == chunk->published && chunk != history->newest) {
		cursor->seated = chunk->serial + 1 >= history->oldest->serial;
		if (cursor->seated)
			move_cursor(history, cursor, chunk->next);
	}
	if (!cursor->seated) {
		move_cursor(history, cursor, history->oldest);
		cursor->seated = history->copying = true;
		pthread_mutex_unlock(&history->lock);
		stretch.scene = scene_copy(history->scene);
		pthread_mutex_lock(&history->lock);
		history->copying = false;
	}
	stretch.end = cursor->chunk->published;
	stretch.last = cursor->chunk == history->newest;
	stretch.ready_ns = history->ready_ns;
	pthread_mutex_unlock(&history->lock);
	return stretch;
}

void history_release(struct history *history, struct cursor *cursor)
{
	pthread_mutex_lock(&history->lock);
	move_cursor(history, cursor, NULL);
	history->cursors--;
	pthread_mutex_unlock(&history->lock);
}

void history_wait(struct history *history, uint64_t timeout_ns)
{
	uint64_t until_ns = clock_now_ns() + timeout_ns;

	pthread_mutex_lock(&history->lock);
	if (!history->woken && timeout_ns)
		thread_wait_until(&history->news, &history->lock, until_ns);
	while (!history->woken && !timeout_ns)
		pthread_cond_wait(&history->news, &history->lock);
	history->woken = false;
	pthread_mutex_unlock(&history->lock);
}
