/* SPDX-License-Identifier: MIT */
/*
 * Turns the records of one machine's traces into events. A reader gives it every record in order of
 * time, on one thread, with the batch's time and CPU set. Fields are found by name when a class's
 * first record comes, and make the class's rule.
 */
#pragma once

#include "ingest/trace/batch.h"
#include "ingest/ust/ust_event.h"
#include "ingest/source.h"

/* No clock gets this far: a later time is damage. */
#define TRACE_TIME_LIMIT_NS (UINT64_C(1) << 62)

struct translator;
struct rule;

typedef void rule_fn(const struct rule *rule, const struct ctf_record *record, struct batch *batch);

#define RULE_FIELD_LIMIT 10

struct rule {
	rule_fn *apply;
	struct translator *translator;
	uint32_t name; /* its NAME_EVENT id */
	uint8_t type; /* of the event, where several rules share a function */
	uint8_t variety; /* likewise */
	const struct known_syscall *syscall;
	struct origin *origin;
	const struct contexts *contexts;
	struct ctf_ref fields[RULE_FIELD_LIMIT];
};

struct translator *translator_new(struct source_host *host);
/* The traces go with it. */
void translator_free(struct translator *translator);

/* Takes over a trace. */
void translator_add(struct translator *translator, struct ctf_trace *trace);
/* Takes in new traces and classes. It comes before their times are asked for or records given. */
void translator_survey(struct translator *translator);
bool trace_is_kernel(const struct ctf_trace *trace);

/* What to add to a trace's own time, modulo 2^64, for all the traces to be on one clock. */
uint64_t translator_shift_ns(const struct ctf_trace *trace);

struct rule *translator_bind(struct translator *translator, struct ctf_event_class *class,
			     struct batch *batch);

static inline void translator_record(struct translator *translator, const struct ctf_record *record,
				     struct batch *batch)
{
	const struct rule *rule = record->class->user;

	if (G_UNLIKELY(!rule))
		rule = translator_bind(translator, record->class, batch);
	rule->apply(rule, record, batch);
}

enum gap_edge {
	GAP_BEGIN,
	GAP_END
};

/* A stream of `trace` lacks events from one edge to the other. Both are given the same `lost`. */
void translator_gap(struct translator *translator, const struct ctf_trace *trace,
		    enum gap_edge edge, uint64_t lost, struct batch *batch);
