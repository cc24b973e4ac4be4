/* SPDX-License-Identifier: MIT */
/*
 * A merge stream for input on disk. A readahead thread decodes the input into a ring of event
 * buffers while the capture thread runs the state machine. A short input, or any input on a machine
 * with one CPU, is decoded on the capture thread itself. The capture thread calls these functions.
 */
#pragma once

#include "event/event_buffer.h"
#include "event/merge.h"

#define READAHEAD_SLOTS 32
/* Another CPU read each buffer last, so whoever fills one prefetches this far ahead. */
#define READAHEAD_PREFETCH_BYTES (24 * sizeof(struct event))
/* A buffer that owns more than this is delivered before the next is filled, to bound the memory. */
#define READAHEAD_HEAVY_BYTES (512 << 10)

/*
 * Adds the next events, if any, to an empty buffer, and sets how much of the input has been read.
 * No event may be earlier than the one before it.
 * Returns false at the end of the input, and is then not called again. Calls come one at a time, on
 * either thread. Memory that a buffer owns lasts until all earlier buffers have been delivered too.
 */
typedef bool readahead_fill_fn(void *context, struct event_buffer *buffer, double *fraction);

struct readahead;

/* Adds the stream to the merge. */
struct readahead *readahead_new(struct merge *merge, readahead_fill_fn *fill, void *context);
/* Removes the stream. No call to `fill` is running afterwards. */
void readahead_free(struct readahead *readahead);

/* Both go by what the merge has taken. Once the stream has ended, `fill` no longer runs. */
double readahead_fraction(const struct readahead *readahead);
bool readahead_has_ended(const struct readahead *readahead);
