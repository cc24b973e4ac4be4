/* SPDX-License-Identifier: MIT */
/*
 * A worker that collects copies of stacks, has the unwinder name them, and turns them into events.
 * The bytes of a stack go no further than this worker and the parser.
 *
 * A copy of a thread that is neither selected nor followed is held for a moment and then dropped
 * unread, since a wait chain may yet lead to that thread. The stack source owns the namer, and
 * calls it on the capture thread.
 */
#pragma once

#include "event/event_buffer.h"
#include "ingest/stacks/cpu_sampler.h"
#include "ingest/stacks/stack_maps.h"

/* All of these must outlive the namer. */
struct namer_inputs {
	struct stack_maps *maps; /* or NULL */
	struct cpu_sampler *sampler; /* or NULL */
	const struct stack_interest *interest;
	uint32_t sample_period_ns;
	bool debuginfod;
};

struct named_batch {
	struct event_buffer events; /* each has the time at which its stack was taken */
	uint64_t complete_ns; /* all earlier stacks are in this batch or a previous one */
	uint64_t parser_cpu_ns; /* since the previous batch */
	char *notice; /* or NULL */
};

struct stack_namer;

struct stack_namer *stack_namer_start(const struct namer_inputs *inputs, GError **error);
/* False if the worker is stuck, and so still uses the inputs. */
bool stack_namer_free(struct stack_namer *namer);

/* Has the worker detach its inputs from the kernel, once it has read what they hold. */
void stack_namer_detach(struct stack_namer *namer);
/* While it rests, the worker has a round only when it is flushed, and rarely otherwise. */
void stack_namer_rest(struct stack_namer *namer, bool resting);
/* Asks for a batch now, even if it would be empty. */
void stack_namer_flush(struct stack_namer *namer);
/* The oldest batch, or NULL. */
struct named_batch *stack_namer_take(struct stack_namer *namer);
void named_batch_free(void *batch);
