/* SPDX-License-Identifier: MIT */
/*
 * Reads the payloads of events, keeps a row's newest one, and measures the range and mean of its
 * numbers. The row owns that memory, charged to a budget. It is used on the capture thread.
 */
#pragma once

#include <string.h>

#include "event/event.h"
#include "state/apps/mem_budget.h"
#include "state/public/app_report.h"

/* Room to decode into. The fields last only as long as the payload that they came from. */
struct payload_fields {
	uint32_t count;
	struct field items[FIELD_LIMIT];
};

void payload_decode(struct payload_fields *fields, const struct event *event);
/* These look among the fields at the top. A missing one is NULL, or 0. */
const struct field *payload_find(const struct payload_fields *fields, const char *name);
uint64_t payload_integer(const struct payload_fields *fields, const char *name);
/* A new label; NULL too if it is longer than `limit`. */
char *payload_label(const struct payload_fields *fields, const char *name, size_t limit);

/* A raw copy. All zeroes is an empty payload. */
struct kept_payload {
	const struct payload_decoder *decoder;
	void *data;
	uint32_t size;
	uint32_t capacity;
	bool missing; /* there was no room for it */
};

bool payload_grow(struct kept_payload *kept, uint32_t size, struct mem_budget *budget);
void payload_clear(struct kept_payload *kept, struct mem_budget *budget);
/* Decodes it into the record's `last`, which is one block to free. Returns that block's size. */
size_t payload_report(const struct kept_payload *kept, struct payload_fields *room,
		      struct event_record *record);

static inline void payload_keep(struct kept_payload *kept, const struct event *event,
				struct mem_budget *budget)
{
	uint32_t size = event->payload.size;

	kept->decoder = event->payload.decoder;
	kept->size = size;
	kept->missing = G_UNLIKELY(size > kept->capacity) && !payload_grow(kept, size, budget);
	if (G_LIKELY(size && !kept->missing))
		memcpy(kept->data, event->payload.data, size);
}

/* All zeroes is empty. */
struct payload_stats {
	struct tracked_field *items;
	uint32_t count;
};

/* False if the payload has no number to measure. Adds those that find no room to `left_out`. */
bool payload_stats_add(struct payload_stats *stats, const struct payload_fields *fields,
		       struct mem_budget *budget, uint64_t *left_out);
void payload_stats_merge(struct payload_stats *into, const struct payload_stats *from,
			 struct mem_budget *budget);
/* Empties it and keeps its memory. */
void payload_stats_reset(struct payload_stats *stats);
void payload_stats_clear(struct payload_stats *stats, struct mem_budget *budget);
/* Gives the record its `stats`, and returns their size. */
size_t payload_stats_report(const struct payload_stats *stats, struct event_record *record);
