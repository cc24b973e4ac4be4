/* SPDX-License-Identifier: MIT */
/* A small ring in LTTng-UST's layout, and a writer whose reserving and committing a test steers. */
#pragma once

#include <string.h>

#include "ingest/ust/ust_ring.h"

#define FAKE_PACKET 256
#define FAKE_PACKETS 4
#define FAKE_RING (FAKE_PACKET * FAKE_PACKETS)
#define FAKE_PACKET_HEADER 16 /* the content size, and a time */

enum fake_offset {
	FAKE_PRODUCER = 128,
	FAKE_COMMITS = 160, /* pairs of words: the sum, and the count in order */
	FAKE_SLOTS = 224,
	FAKE_PAGES = 256,
	FAKE_PAGE_DATA = 288,
	FAKE_DATA = 320,
};

struct fake_ring {
	_Alignas(8) uint8_t memory[FAKE_DATA + FAKE_RING];
	uint8_t word;
	uint64_t producer;
	uint64_t sums[FAKE_PACKETS];
};

static inline void fake_store(struct fake_ring *fake, size_t offset, uint64_t value)
{
	uint32_t half = value;

	memcpy(fake->memory + offset, fake->word == 4 ? (void *)&half : &value, fake->word);
}

static inline uint8_t *fake_at(struct fake_ring *fake, uint64_t position)
{
	return fake->memory + FAKE_DATA + position % FAKE_RING;
}

/* Starts as if this many laps had been written. */
static inline void fake_init(struct fake_ring *fake, uint8_t word, uint64_t laps)
{
	struct ust_ring_header header = {
		.length = sizeof(fake->memory),
		.endian = 0x1234,
		.word_size = word,
		.offset = { .producer = FAKE_PRODUCER,
			    .commits = FAKE_COMMITS,
			    .commit = word,
			    .slots = FAKE_SLOTS,
			    .pages = FAKE_PAGES },
		.size = { word, word, word, word, word, word, 8, 8 },
		.stride = { 16, 8, 8 },
		.ring_bytes = FAKE_RING,
		.packet_bytes = FAKE_PACKET,
		.packet_count = FAKE_PACKETS,
	};

	for (size_t i = 0; i < sizeof(header.magic); i++)
		header.magic[i] = "\x17\x7b\xf1\x77\xbf"[i % 5];
	*fake = (struct fake_ring){ .word = word, .producer = laps * FAKE_RING };
	memcpy(fake->memory, &header, sizeof(header));
	fake_store(fake, FAKE_PRODUCER, fake->producer);
	for (int i = 0; i < FAKE_PACKETS; i++) {
		fake->sums[i] = laps * FAKE_PACKET;
		fake_store(fake, FAKE_COMMITS + 16 * i, fake->sums[i]);
		fake_store(fake, FAKE_COMMITS + 16 * i + word, fake->sums[i]);
		fake_store(fake, FAKE_SLOTS + 8 * i, i);
		fake_store(fake, FAKE_PAGES + 8 * i, FAKE_PAGE_DATA + 8 * i);
		fake_store(fake, FAKE_PAGE_DATA + 8 * i, FAKE_DATA + FAKE_PACKET * i);
	}
}

static inline void fake_commit(struct fake_ring *fake, uint64_t position, size_t size)
{
	size_t index = position % FAKE_RING / FAKE_PACKET;
	uint64_t sum = fake->sums[index] += size;

	fake_store(fake, FAKE_COMMITS + 16 * index, sum);
	if (sum % FAKE_PACKET == 0 || sum % FAKE_PACKET == (position + size) % FAKE_PACKET)
		fake_store(fake, FAKE_COMMITS + 16 * index + fake->word, sum);
}

/* Returns the position of `size` bytes, in a new packet unless they leave room in this one. */
static inline uint64_t fake_reserve(struct fake_ring *fake, size_t size)
{
	uint64_t used = fake->producer % FAKE_PACKET, bits = used * 8;

	if (used + size >= FAKE_PACKET) {
		memcpy(fake_at(fake, fake->producer - used), &bits, sizeof(bits));
		fake_commit(fake, fake->producer, FAKE_PACKET - used);
		fake->producer += FAKE_PACKET - used;
	}
	if (fake->producer % FAKE_PACKET == 0) {
		memset(fake_at(fake, fake->producer), 0xff, sizeof(bits));
		fake_commit(fake, fake->producer, FAKE_PACKET_HEADER);
		fake->producer += FAKE_PACKET_HEADER;
	}
	fake->producer += size;
	fake_store(fake, FAKE_PRODUCER, fake->producer);
	return fake->producer - size;
}

static inline void fake_write(struct fake_ring *fake, const void *data, size_t size)
{
	uint64_t position = fake_reserve(fake, size);

	memcpy(fake_at(fake, position), data, size);
	fake_commit(fake, position, size);
}
