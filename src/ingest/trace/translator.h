/* SPDX-License-Identifier: MIT */
/*
 * Turns the records of one machine's LTTng or perf traces into events. When a class's first record
 * comes, its fields are found by name and bound into a rule, which then translates each record.
 *
 * A trace reader owns the translator, and gives it every record in order of time, with the batch's
 * time and CPU set. All calls are on the thread that reads the trace.
 */
#pragma once

#include "ingest/trace/trace_batch.h"
#include "ingest/ust/ust_event.h"
#include "ingest/source.h"

/* No clock gets this far: a later time is damage. */
#define TRACE_TIME_LIMIT_NS (UINT64_C(1) << 62)

struct translator;
struct trace_rule;

typedef void rule_fn(const struct trace_rule *rule, const struct ctf_record *record,
		     struct trace_batch *batch);

#define RULE_FIELD_LIMIT 10

struct trace_rule {
	rule_fn *apply;
	struct translator *translator;
	uint32_t name; /* its NAME_EVENT id */
	uint8_t type; /* of the event that it emits */
	uint8_t variant; /* a parameter of `apply`: an IRQ kind, a name space, or "32-bit ABI" */
	const struct known_syscall *syscall;
	struct trace_info *info;
	const struct rule_contexts *contexts;
	struct ctf_ref fields[RULE_FIELD_LIMIT];
};

struct translator *translator_new(struct source_host *host);
/* Frees its traces too. */
void translator_free(struct translator *translator);

/* Takes over a trace. */
void translator_add(struct translator *translator, struct ctf_trace *trace);
/* Call it after adding traces or classes, before asking for their shift or giving their records. */
void translator_scan_classes(struct translator *translator);
bool trace_is_kernel(const struct ctf_trace *trace);
bool trace_is_perf(const struct ctf_trace *trace);
/* A trace's CPU number as events have it. One that is too high is noted, and becomes no CPU. */
uint16_t translator_cpu(struct translator *translator, uint64_t number);

/* What to add to a trace's own time, modulo 2^64, for all the traces to be on one clock. */
uint64_t translator_shift_ns(const struct ctf_trace *trace);

struct trace_rule *translator_bind(struct translator *translator, struct ctf_event_class *class,
				   struct trace_batch *batch);

static inline void translator_record(struct translator *translator, const struct ctf_record *record,
				     struct trace_batch *batch)
{
	const struct trace_rule *rule = record->class->user;

	if (G_UNLIKELY(!rule))
		rule = translator_bind(translator, record->class, batch);
	rule->apply(rule, record, batch);
}

enum gap_edge {
	GAP_BEGIN,
	GAP_END
};

/* Reports one end of a gap in a stream of `trace`. Pass the same `lost` for both ends. */
void translator_gap(struct translator *translator, const struct ctf_trace *trace,
		    enum gap_edge edge, uint64_t lost, struct trace_batch *batch);
