/* SPDX-License-Identifier: MIT */
/*
 * What the writer and the reader of a recording agree on, beside the layouts in events.def.
 * docs/dev/recording-format.md describes the format. It is only constants and types, for any
 * thread.
 */
#pragma once

#include <stdint.h>

#define FORMAT_VERSION 2
#define FORMAT_FOLDER "kernel"
#define FORMAT_METADATA "metadata"
#define FORMAT_STREAM "channel0_%u_%u" /* the CPU and the segment */
#define FORMAT_MAGIC 0xc1fc1fc1

/*
 * SIGKILL and a full disk cut a write short only between pages. A packet is one page, unless one
 * event needs more, so a file that was being written still ends in a whole packet.
 */
#define PACKET_BYTES 4096
#define PACKET_LIMIT_BYTES (4 << 20)

struct __attribute__((packed)) packet_head {
	uint32_t magic;
	uint32_t stream_id;
	uint64_t stream_instance_id;
	uint64_t begin_ns;
	uint64_t end_ns;
	uint64_t content_bits;
	uint64_t packet_bits;
	uint64_t number;
	uint64_t discarded;
	uint32_t cpu;
};

enum event_mark {
	MARK_UNCOUNTED = 1 << 0,
	MARK_NO_CPU = 1 << 1, /* it belongs to no CPU, and is stored in CPU 0's stream */
	MARK_STATEDUMP = 1 << 2, /* it is part of the statedump that starts a segment */
	MARK_NULL = 1 << 3, /* this bit and those above it: which of its strings are NULL */
};

#define MARK_NULL_BITS 5

struct __attribute__((packed)) event_head {
	uint16_t class_id;
	uint32_t time_ns; /* the low bits */
	uint32_t sequence; /* counts through all streams, and so gives the order of ties */
	uint8_t marks;
};

/* Between the layout and the payload of an event that counts in the events table. */
struct __attribute__((packed)) payload_head {
	uint32_t name;
	uint32_t size;
};

/* A longer text or stack is truncated, and a longer payload is left out. */
#define TEXT_LIMIT 16384
#define STACK_LIMIT 256
#define PAYLOAD_LIMIT_BYTES (1 << 20)

#define EVENT_ID_LIMIT (1 << 20)
