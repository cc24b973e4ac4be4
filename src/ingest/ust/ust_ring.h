/* SPDX-License-Identifier: MIT */
/*
 * Reads one LTTng-UST ring in overwrite mode, through the self-describing header that LTTng keeps
 * for lttng-crash. It never writes, so writers never wait for it and may overwrite unread data. Any
 * byte of the ring may change at any moment. A ust_stream embeds it, on the capture thread.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* The start of a ring's file. Offsets are from there, or from an element of their array. */
struct ust_ring_header {
	uint8_t magic[16];
	uint64_t length;
	uint16_t endian;
	uint16_t major;
	uint16_t minor;
	uint8_t word_size;
	uint8_t tracer;
	struct __attribute__((packed)) {
		uint32_t producer, consumer, commits, commit, slots, slot_id, pages, page_ref;
		uint32_t page_data, content_size, packet_size;
	} offset;
	struct {
		uint8_t producer, consumer, commit, slot_id, page_ref, page_data, content_size;
		uint8_t packet_size;
	} size;
	struct __attribute__((packed)) {
		uint32_t commits, slots, pages;
	} stride;
	uint64_t ring_bytes;
	uint64_t packet_bytes;
	uint64_t packet_count;
	uint32_t mode;
} __attribute__((packed));

/* Positions count the bytes ever reserved in the ring. */
struct ust_ring {
	const uint8_t *memory;
	size_t size;
	struct ust_ring_header header; /* a checked copy */
	uint64_t producer; /* reserved up to here, at the last refresh */
	uint64_t committed_end; /* committed without a gap up to here */
	uint64_t base; /* the packet being read */
	uint64_t offset; /* within that packet; the caller adds what it has used of a chunk */
	uint64_t lost_bytes; /* overwritten before they were read; the caller resets it */
};

/* Part of one packet, from the ring's `offset` on. */
struct ust_chunk {
	size_t size;
	bool partial; /* more of the packet was ready than there was room for */
	bool last; /* the packet ends with it */
};

/* `memory` is aligned to 8 bytes. */
bool ust_ring_attach(struct ust_ring *ring, const void *memory, size_t size, GError **error);
/* Loads the writers' positions. Nothing past them is read until the next call. */
bool ust_ring_refresh(struct ust_ring *ring, GError **error);
/* A chunk that is empty and not `last` means that there is nothing more for now. */
bool ust_ring_copy(struct ust_ring *ring, void *buffer, size_t capacity, struct ust_chunk *chunk,
		   GError **error);
/* Moves past a finished packet. Returns whether `start` got an intact copy of its first bytes. */
bool ust_ring_next_packet(struct ust_ring *ring, void *start, size_t size);
