/* SPDX-License-Identifier: MIT */
/*
 * A dialect says what one tracer's events mean. It makes a rule for each class of events when the
 * first of them comes, and the rules are then applied to all the trace's events in order of time.
 */
#pragma once

#include "ingest/ctf/ust.h"
#include "ingest/source.h"

/* The events being made, and the time and CPU of the record that they are made from. */
struct ctf_batch {
	struct event *events;
	uint32_t count;
	uint32_t capacity;
	uint64_t time_ns;
	uint16_t cpu; /* the packet's cpu_id, or EVENT_NO_CPU */

	char *space; /* for ctf_batch_keep() */
	size_t space_used;
	GPtrArray *overflow;
};

void ctf_batch_init(struct ctf_batch *batch);
void ctf_batch_reset(struct ctf_batch *batch);
void ctf_batch_clear(struct ctf_batch *batch);
void ctf_batch_grow(struct ctf_batch *batch);

/* Memory that lasts until the batch has been delivered, as the record's own data does. */
void *ctf_batch_keep(struct ctf_batch *batch, size_t size);
/* A copy that ends in NUL, with at least COMM_SIZE readable bytes. */
const char *ctf_batch_keep_text(struct ctf_batch *batch, const char *text, size_t length);
void ctf_batch_name(struct ctf_batch *batch, enum name_space space, uint64_t id, const char *text);

/* Appends an uncounted event. The caller fills all of its union member, before adding another. */
static inline struct event *ctf_batch_add(struct ctf_batch *batch, enum event_type type)
{
	struct event *event;

	if (G_UNLIKELY(batch->count == batch->capacity))
		ctf_batch_grow(batch);
	event = &batch->events[batch->count++];
	event->time_ns = batch->time_ns;
	event->type = type;
	event->flags = EVENT_UNCOUNTED;
	event->cpu = batch->cpu;
	event->name = 0;
	event->payload.decoder = NULL;
	return event;
}

/* A dialect embeds this at the start of what it knows about a class. */
struct ctf_rule {
	void (*apply)(struct ctf_rule *rule, const struct ctf_record *record,
		      struct ctf_batch *batch);
	uint32_t
		name; /* the NAME_EVENT id of the class's name; set and announced for the dialect */
};

/* Appends the event that stands for the record: counted, with its name and payload. */
static inline struct event *ctf_batch_count(struct ctf_batch *batch, enum event_type type,
					    const struct ctf_rule *rule,
					    const struct ctf_record *record)
{
	struct event *event = ctf_batch_add(batch, type);

	event->flags = 0;
	event->name = rule->name;
	ctf_set_payload(event, record);
	return event;
}

enum ctf_gap {
	CTF_GAP_BEGIN, /* a stream's events are missing from the batch's time... */
	CTF_GAP_END, /* ...to here. One that is damaged to its end has no CTF_GAP_END */
};

struct ctf_dialect {
	/* Returns its state for one trace. `trace` outlives that. */
	void *(*open)(struct source_host *host, struct ctf_trace *trace, GError **error);
	/* Optional: called once before any rule, at the time of the first event of all. */
	void (*start)(void *state, struct ctf_batch *batch);
	/* Allocate the rule with ctf_pool_alloc() from the trace's pool. May add events. */
	struct ctf_rule *(*bind)(void *state, const struct ctf_event_class *class,
				 struct ctf_batch *batch);
	/* Optional: packets tell of discarded events, or are missing or damaged. */
	void (*gap)(void *state, const struct ctf_stream_class *stream, enum ctf_gap edge,
		    uint64_t lost, struct ctf_batch *batch);
	void (*close)(void *state);
};

/*
 * For traces whose environment has `tracetop_format`. It alone speaks for them: no EVENT_CAPTURE,
 * host name or loss is added. Its events must include an EVENT_BEGIN. Events of the same time come
 * in the order of their streams' class ids, and then of their CPUs.
 */
extern const struct ctf_dialect recording_dialect;
