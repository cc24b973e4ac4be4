/* SPDX-License-Identifier: MIT */
#include "ingest/ust/ust_ring.h"

#include <string.h>

#define RING_MAGIC "\x17\x7b\xf1\x77\xbf\x17\x7b\xf1\x77\xbf\x17\x7b\xf1\x77\xbf\x17"
#define RING_ENDIAN 0x1234
#define NEWEST_MAJOR 1 /* it differs from 0 only in discard mode */
#define PACKET_COUNT_LIMIT 4096
#define SMALLEST_PACKET 256
#define UNFINISHED UINT64_MAX /* the content size of a packet that is still open */

static bool corrupt(GError **error, const char *what)
{
	return error_set(error, ERROR_FAILED, "it is corrupt (%s)", what);
}

static bool contains(const struct ust_ring *ring, uint64_t offset, uint64_t size)
{
	return offset <= ring->size && size <= ring->size - offset;
}

static bool contains_words(const struct ust_ring *ring, uint64_t first, uint64_t stride,
			   uint64_t count)
{
	uint32_t word = ring->header.word_size;

	return !(first % word) && !(stride % word) &&
	       contains(ring, first, stride * (count - 1) + word);
}

static uint64_t load_word(const struct ust_ring *ring, uint64_t offset)
{
	const void *word = ring->memory + offset;

	if (ring->header.word_size == 4)
		return __atomic_load_n((const uint32_t *)word, __ATOMIC_ACQUIRE);
	return __atomic_load_n((const uint64_t *)word, __ATOMIC_ACQUIRE);
}

static uint64_t word_mask(const struct ust_ring *ring)
{
	return ring->header.word_size == 4 ? UINT32_MAX : UINT64_MAX;
}

static bool is_power_of_2(uint64_t number)
{
	return number && !(number & (number - 1));
}

static bool has_valid_sizes(const struct ust_ring_header *header, size_t size)
{
	uint8_t word = header->word_size;

	return (word == 4 || word == 8) && header->size.producer == word &&
	       header->size.commit == word && header->size.slot_id == word &&
	       header->size.page_ref == word && header->size.page_data == word &&
	       header->size.content_size == 8 && is_power_of_2(header->packet_bytes) &&
	       header->packet_bytes >= SMALLEST_PACKET && header->packet_bytes <= size &&
	       is_power_of_2(header->packet_count) && header->packet_count >= 2 &&
	       header->packet_count <= PACKET_COUNT_LIMIT &&
	       header->ring_bytes == header->packet_bytes * header->packet_count &&
	       header->ring_bytes <= MIN(size, INT32_MAX);
}

static bool has_valid_offsets(const struct ust_ring *ring)
{
	const struct ust_ring_header *header = &ring->header;

	return contains_words(ring, header->offset.producer, 0, 1) &&
	       contains_words(ring, (uint64_t)header->offset.commits + header->offset.commit,
			      header->stride.commits, header->packet_count) &&
	       contains_words(ring, (uint64_t)header->offset.slots + header->offset.slot_id,
			      header->stride.slots, header->packet_count) &&
	       !(header->offset.content_size % 8) && header->offset.content_size < SMALLEST_PACKET;
}

bool ust_ring_attach(struct ust_ring *ring, const void *memory, size_t size, GError **error)
{
	struct ust_ring_header *header = &ring->header;

	*ring = (struct ust_ring){ .memory = memory, .size = size };
	if (size < sizeof(*header))
		return error_set(error, ERROR_FAILED, "it is truncated");
	memcpy(header, memory, sizeof(*header));
	if (memcmp(header->magic, RING_MAGIC, sizeof(header->magic)) != 0 ||
	    header->endian != RING_ENDIAN)
		return corrupt(error, "no ring header");
	if (header->major > NEWEST_MAJOR || header->tracer || header->mode)
		return error_set(error, ERROR_UNSUPPORTED,
				 "it is of an unknown kind (version %u.%u, tracer %u, mode %u)",
				 header->major, header->minor, header->tracer, header->mode);
	if (header->length > size)
		return error_set(error, ERROR_FAILED, "it is truncated");
	if (!has_valid_sizes(header, size))
		return corrupt(error, "impossible sizes");
	return has_valid_offsets(ring) || corrupt(error, "offsets outside it");
}

/* The writers' position, extended to 64 bits. It is behind ours only in a corrupt ring. */
static uint64_t load_producer(const struct ust_ring *ring)
{
	uint64_t ahead =
		(load_word(ring, ring->header.offset.producer) - ring->producer) & word_mask(ring);

	return ring->producer + ahead;
}

/* Whether writers may have overwritten what was read of the packet at `base` before this call. */
static bool is_overwritten(const struct ust_ring *ring, uint64_t base)
{
	/* Pairs with the compare-and-swap by which a writer reserves before it writes. */
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return load_producer(ring) - base > ring->header.ring_bytes;
}

static uint64_t index_of(const struct ust_ring *ring, uint64_t base)
{
	return base / ring->header.packet_bytes % ring->header.packet_count;
}

/* NULL if the ring's tables lead outside it. */
static const uint8_t *find_packet(const struct ust_ring *ring, uint64_t base)
{
	const struct ust_ring_header *header = &ring->header;
	uint64_t at = (uint64_t)header->offset.slots + header->offset.slot_id +
		      index_of(ring, base) * header->stride.slots;
	uint64_t page = load_word(ring, at) & word_mask(ring) >> header->word_size * 4;

	at = (uint64_t)header->offset.pages + header->offset.page_ref + page * header->stride.pages;
	if (page > header->packet_count || !contains_words(ring, at, 0, 1))
		return NULL;
	at = load_word(ring, at) + header->offset.page_data;
	if (!contains_words(ring, at, 0, 1))
		return NULL;
	at = load_word(ring, at);
	return !(at % 8) && contains(ring, at, header->packet_bytes) ? ring->memory + at : NULL;
}

static uint64_t content_bits(const struct ust_ring *ring, const uint8_t *packet)
{
	const void *field = packet + ring->header.offset.content_size;

	return __atomic_load_n((const uint64_t *)field, __ATOMIC_ACQUIRE);
}

/* A commit count accumulates over all laps of the ring. Returns its part in the lap of `base`. */
static uint64_t load_commits(const struct ust_ring *ring, uint64_t base, uint32_t member)
{
	const struct ust_ring_header *header = &ring->header;
	uint64_t count = load_word(ring, (uint64_t)header->offset.commits + member +
						 index_of(ring, base) * header->stride.commits);

	return (count - base / header->ring_bytes * header->packet_bytes) &
	       word_mask(ring) / header->packet_count;
}

/*
 * LTTng's in-order commit count stalls after an out-of-order commit, until the next event. The
 * plain sum of commits, stored just before it, then shows whether any write is outstanding.
 */
static uint64_t committed_bytes(const struct ust_ring *ring, uint64_t base)
{
	const struct ust_ring_header *header = &ring->header;
	uint64_t in_order = load_commits(ring, base, header->offset.commit), sum;

	if (header->major || header->offset.commit != header->word_size ||
	    base + in_order >= ring->producer)
		return in_order;
	sum = load_commits(ring, base, 0);
	return sum < header->packet_bytes && base + sum == load_producer(ring) ? sum : in_order;
}

/* Skips to the newer half of the ring, so as not to be overwritten again at once. */
static void catch_up(struct ust_ring *ring)
{
	uint64_t base =
		(ring->producer - ring->header.ring_bytes / 2) & ~(ring->header.packet_bytes - 1);

	ring->lost_bytes += base - ring->base - ring->offset;
	ring->base = base;
	ring->offset = 0;
	ring->committed_end = MAX(ring->committed_end, base);
}

static bool update_producer(struct ust_ring *ring, GError **error)
{
	uint64_t producer = load_producer(ring);

	/* No writer fills a terabyte between two polls. */
	if (producer - ring->producer > MIN(word_mask(ring) / 2, UINT64_C(1) << 40) ||
	    producer < ring->base + ring->offset)
		return corrupt(error, "its write position jumps");
	ring->producer = producer;
	if (producer - ring->base > ring->header.ring_bytes)
		catch_up(ring);
	return true;
}

bool ust_ring_refresh(struct ust_ring *ring, GError **error)
{
	uint64_t packet_bytes = ring->header.packet_bytes;

	if (!update_producer(ring, error))
		return false;
	while (ring->committed_end < ring->producer) {
		uint64_t base = ring->committed_end & ~(packet_bytes - 1);
		uint64_t committed = committed_bytes(ring, base);
		const uint8_t *packet = find_packet(ring, base);

		if (!packet)
			return corrupt(error, "a packet lies outside it");
		if (committed > packet_bytes)
			return is_overwritten(ring, base) || corrupt(error, "impossible commits");
		if (committed == packet_bytes && content_bits(ring, packet) == UNFINISHED)
			break;
		ring->committed_end = MAX(ring->committed_end, base + committed);
		if (committed < packet_bytes)
			break;
	}
	return true;
}

bool ust_ring_copy(struct ust_ring *ring, void *buffer, size_t capacity, struct ust_chunk *chunk,
		   GError **error)
{
	uint64_t packet_bytes = ring->header.packet_bytes, end;
	bool finished = ring->committed_end >= ring->base + packet_bytes;
	const uint8_t *packet;

	*chunk = (struct ust_chunk){ 0 };
	if (!finished && ring->committed_end <= ring->base + ring->offset)
		return true;
	if (!(packet = find_packet(ring, ring->base)))
		return corrupt(error, "a packet lies outside it");
	end = finished ? content_bits(ring, packet) / 8 : ring->committed_end - ring->base;
	if (end < ring->offset || end > packet_bytes)
		return is_overwritten(ring, ring->base) ||
		       corrupt(error, "a packet's size is wrong");
	size_t size = MIN(end - ring->offset, capacity);
	bool partial = size < end - ring->offset;

	memcpy(buffer, packet + ring->offset, size);
	/* The next refresh counts the loss. */
	if (!is_overwritten(ring, ring->base))
		*chunk = (struct ust_chunk){ size, partial, finished && !partial };
	return true;
}

bool ust_ring_next_packet(struct ust_ring *ring, void *start, size_t size)
{
	const uint8_t *packet = find_packet(ring, ring->base);
	bool intact = packet && size <= ring->header.packet_bytes;

	if (intact)
		memcpy(start, packet, size);
	intact = intact && !is_overwritten(ring, ring->base);
	ring->base += ring->header.packet_bytes;
	ring->offset = 0;
	return intact;
}
