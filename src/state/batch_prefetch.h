/* SPDX-License-Identifier: MIT */
/*
 * With many threads or CPUs, most of an event's time goes to cache misses, one after another. The
 * prefetcher walks a batch ahead of the state machine and asks for that memory early. No figure
 * depends on it. It lives on the stack of state_feed(), on the capture thread.
 */
#pragma once

#include "state/model/model.h"

/* It moves on by this many events at a time, and is up to PREFETCH_STEPS such strides ahead. */
#define PREFETCH_STRIDE 8
#define PREFETCH_STEPS 3

struct prefetch_stride {
	const struct event *events;
	uint32_t count;
	uint32_t sched_events; /* a bit for each wake-up and switch */
};

struct batch_prefetch {
	const struct model *model;
	const struct event *next;
	const struct event *end;
	bool for_threads;
	bool for_cpus;
	struct prefetch_stride strides[PREFETCH_STEPS]; /* the furthest ahead first */
};

/*
 * Returns whether the batch is worth prefetching for, and if so moves ahead of its first event.
 * `credit` starts at 0 and is kept between batches: it is how many more events are worth it.
 */
bool batch_prefetch_begin(struct batch_prefetch *ahead, struct model *model, uint32_t *credit,
			  const struct event *events, uint32_t count);
/* Must come before each stride of events. */
void batch_prefetch_advance(struct batch_prefetch *ahead);
