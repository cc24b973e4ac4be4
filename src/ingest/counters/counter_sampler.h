/* SPDX-License-Identifier: MIT */
/*
 * The counter sampler is the worker that owns every known counter page and reads it on request.
 * Any local user can supply pages, so the sampler divides its slots and its time fairly between
 * users. The counter source owns it, and calls these functions on the capture thread.
 */
#pragma once

#include "ingest/counters/counter_reader.h"
#include "ingest/counters/found_page.h"

/* Notices that stand side by side. A newer one replaces the oldest. */
#define COUNTER_NOTICES 8

/* Readings arrive in batches: during a sample, and between samples as processes end. */
struct counter_batch {
	GArray *readings; /* of struct counter_reading */
	uint64_t missed; /* at least this many counters were not read */
	char *notices[COUNTER_NOTICES];
	bool ends_sample;
};

struct counter_sampler;

struct counter_sampler *counter_sampler_new(GError **error);
/* Makes counter_sampler_add() discard its page, so that the finder can be stopped. */
void counter_sampler_stop(struct counter_sampler *sampler);
void counter_sampler_free(struct counter_sampler *sampler);

/* A counter_found_fn, for the finder's thread. It waits while the sampler is behind. */
void counter_sampler_add(void *sampler, struct found_page *found);

/* Whether no page has ever been found, as on most machines. */
bool counter_sampler_is_unused(const struct counter_sampler *sampler);
/* Has every page read once. */
void counter_sampler_request(struct counter_sampler *sampler);
/* The oldest batch, or NULL if there is none by the deadline. */
struct counter_batch *counter_sampler_take(struct counter_sampler *sampler, uint64_t deadline_ns);
void counter_batch_free(struct counter_batch *batch);
