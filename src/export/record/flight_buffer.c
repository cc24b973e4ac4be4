/* SPDX-License-Identifier: MIT */
#include "export/record/flight_buffer.h"

/* The writer is woken for this many full chunks, as a wake-up costs more than filling one. */
#define CHUNKS_A_WAKE 8

struct flight_buffer {
	struct flight_config config;
	/* The capture thread's */
	struct flight_chunk *spare;
	uint64_t fed_ns;

	/* Guards the rest. The capture thread may read, without it, what only that thread sets. */
	pthread_mutex_t lock;
	pthread_cond_t progress;
	struct flight_chunk *oldest;
	struct flight_chunk *newest;
	size_t bytes;
	uint64_t ready_ns;
	uint32_t cursors;
	bool copying; /* the writer is reading the statedump without the lock */
	struct statedump *statedump;
};

static struct flight_chunk *new_chunk(struct flight_buffer *buffer, uint32_t capacity)
{
	struct flight_chunk *chunk;

	if (buffer->spare && buffer->spare->capacity == capacity)
		return g_steal_pointer(&buffer->spare);
	chunk = g_malloc(sizeof(*chunk) + capacity);
	chunk->capacity = capacity;
	return chunk;
}

struct flight_buffer *flight_buffer_new(const struct flight_config *config)
{
	struct flight_buffer *buffer = g_new0(struct flight_buffer, 1);

	buffer->config = *config;
	buffer->statedump = statedump_new();
	buffer->oldest = buffer->newest = new_chunk(buffer, CHUNK_BYTES);
	buffer->bytes = CHUNK_BYTES;
	flight_chunk_reset(buffer->newest, 0, 0);
	pthread_mutex_init(&buffer->lock, NULL);
	pthread_cond_init(&buffer->progress, NULL);
	return buffer;
}

void flight_buffer_free(struct flight_buffer *buffer)
{
	for (struct flight_chunk *chunk = buffer->oldest, *next; chunk; chunk = next) {
		next = chunk->next;
		g_free(chunk);
	}
	g_free(buffer->spare);
	statedump_free(buffer->statedump);
	pthread_cond_destroy(&buffer->progress);
	pthread_mutex_destroy(&buffer->lock);
	g_free(buffer);
}

static void evict_oldest(struct flight_buffer *buffer)
{
	struct flight_chunk *chunk = buffer->oldest;

	flight_chunk_visit_lasting(chunk, statedump_apply, buffer->statedump);
	buffer->oldest = chunk->next;
	buffer->bytes -= chunk->capacity;
	chunk->evicted = true;
	if (!chunk->pins) {
		g_free(buffer->spare);
		buffer->spare = chunk;
	}
}

static void wake_writer(struct flight_buffer *buffer)
{
	worker_send(buffer->config.writer, buffer, 1);
}

/* Evicts only a few chunks in each call, so that shrinking does not stall the capture thread. */
static void evict(struct flight_buffer *buffer, bool may_wait)
{
	const struct flight_config *config = &buffer->config;

	for (int budget = 4; budget && buffer->oldest != buffer->newest && !buffer->copying;) {
		uint64_t age_ns = buffer->fed_ns - buffer->oldest->next->base_ns;
		bool at_limit = buffer->bytes > config->limit_bytes;

		if ((buffer->bytes <= config->keep_bytes && age_ns <= config->keep_ns) ||
		    (buffer->bytes <= config->needed_bytes && age_ns <= config->needed_ns))
			break;
		if (!buffer->oldest->pins || (at_limit && !config->blocking)) {
			evict_oldest(buffer);
			budget--;
		} else if (at_limit && may_wait) {
			wake_writer(buffer);
			pthread_cond_wait(&buffer->progress, &buffer->lock);
		} else {
			break;
		}
	}
}

static void start_chunk(struct flight_buffer *buffer, const struct event *event)
{
	struct flight_chunk *full = buffer->newest,
			    *chunk = new_chunk(buffer, flight_chunk_capacity_for(event));

	buffer->fed_ns = MAX(buffer->fed_ns, event->time_ns);
	flight_chunk_reset(chunk, buffer->fed_ns, full->counted_before + full->counted);
	chunk->serial = full->serial + 1;

	pthread_mutex_lock(&buffer->lock);
	full->published = full->used;
	full->next = chunk;
	buffer->newest = chunk;
	buffer->bytes += chunk->capacity;
	evict(buffer, true);
	if (buffer->cursors && chunk->serial % CHUNKS_A_WAKE == 0)
		wake_writer(buffer);
	pthread_mutex_unlock(&buffer->lock);
}

void flight_buffer_feed(struct flight_buffer *buffer, const struct event *events, uint32_t count)
{
	for (uint32_t done = 0; done < count;) {
		done += flight_chunk_append(buffer->newest, events + done, count - done);
		if (G_UNLIKELY(done < count))
			start_chunk(buffer, &events[done]);
		else
			buffer->fed_ns = MAX(buffer->fed_ns, events[count - 1].time_ns);
	}
}

void flight_buffer_publish(struct flight_buffer *buffer, uint64_t time_ns)
{
	pthread_mutex_lock(&buffer->lock);
	buffer->newest->published = buffer->newest->used;
	if (time_ns != UINT64_MAX)
		buffer->ready_ns = MAX(buffer->ready_ns, time_ns);
	evict(buffer, false);
	pthread_mutex_unlock(&buffer->lock);
}

uint64_t flight_buffer_now_ns(const struct flight_buffer *buffer)
{
	return MAX(buffer->fed_ns, buffer->ready_ns);
}

void flight_buffer_hold(struct flight_buffer *buffer, struct flight_cursor *cursor)
{
	pthread_mutex_lock(&buffer->lock);
	*cursor = (struct flight_cursor){ .chunk = buffer->oldest, .offset = CHUNK_START };
	cursor->chunk->pins++;
	buffer->cursors++;
	pthread_mutex_unlock(&buffer->lock);
}

static void move_cursor(struct flight_buffer *buffer, struct flight_cursor *cursor,
			struct flight_chunk *to)
{
	struct flight_chunk *from = cursor->chunk;

	if (to)
		to->pins++;
	if (!--from->pins && from->evicted)
		g_free(from);
	cursor->chunk = to;
	cursor->offset = CHUNK_START;
	pthread_cond_signal(&buffer->progress);
}

struct flight_range flight_buffer_next(struct flight_buffer *buffer, struct flight_cursor *cursor)
{
	struct flight_range range = { 0 };
	struct flight_chunk *chunk = cursor->chunk;

	pthread_mutex_lock(&buffer->lock);
	if (cursor->started && cursor->offset == chunk->published && chunk != buffer->newest) {
		cursor->started = chunk->serial + 1 >= buffer->oldest->serial;
		if (cursor->started)
			move_cursor(buffer, cursor, chunk->next);
	}
	if (!cursor->started) {
		move_cursor(buffer, cursor, buffer->oldest);
		cursor->started = buffer->copying = true;
		pthread_mutex_unlock(&buffer->lock);
		range.statedump = statedump_copy(buffer->statedump);
		pthread_mutex_lock(&buffer->lock);
		buffer->copying = false;
	}
	range.end = cursor->chunk->published;
	range.last = cursor->chunk == buffer->newest;
	range.ready_ns = buffer->ready_ns;
	pthread_mutex_unlock(&buffer->lock);
	return range;
}

void flight_buffer_release(struct flight_buffer *buffer, struct flight_cursor *cursor)
{
	pthread_mutex_lock(&buffer->lock);
	move_cursor(buffer, cursor, NULL);
	buffer->cursors--;
	pthread_mutex_unlock(&buffer->lock);
}
