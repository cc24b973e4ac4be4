/* SPDX-License-Identifier: MIT */
/*
 * A stream whose input is on disk, and is decoded on a thread of its own while the state machine
 * works. A short input, or a machine with one CPU, is read on the caller's thread.
 */
#pragma once

#include <stddef.h>

#include "event/merge.h"

#define READAHEAD_SLOTS 32
/* A slot was last in another CPU's cache: its writer prefetches this far on. */
#define READAHEAD_BYTES (24 * sizeof(struct event))

/* A parcel that holds more is delivered before the next is made, which bounds the memory. */
#define READAHEAD_HEAVY_BYTES (512 << 10)

struct parcel {
	struct event *events;
	uint32_t count; /* may be 0 */
	bool last;
	size_t held_bytes; /* what its slot holds for it, beside the events */
	double fraction; /* of the input that has been read */
};

/*
 * Makes the next parcel in the memory of this slot, whose last one has been delivered, as have all
 * before that. Calls come one at a time, from any thread, and none after the last parcel.
 */
typedef struct parcel readahead_read_fn(void *context, uint32_t slot);

struct readahead;

/* Adds the stream to the merge. */
struct readahead *readahead_new(struct merge *merge, readahead_read_fn *read, void *context);
/* Removes it. No call to `read` is running afterwards. */
void readahead_free(struct readahead *ahead);

/* These go by what the merge has taken. Once it has ended, the context is the caller's again. */
double readahead_fraction(const struct readahead *ahead);
bool readahead_has_ended(const struct readahead *ahead);
