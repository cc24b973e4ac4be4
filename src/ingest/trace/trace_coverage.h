/* SPDX-License-Identifier: MIT */
/*
 * Works out what a kernel trace does not cover, which its metadata never says: CPUs that were not
 * traced or whose files are gone, and tasks that a filter left out. It edits the translated events
 * so that the state takes those parts as unknown, and tells the user once.
 *
 * The evidence can come after the first events that it affects, so the start of a trace is read
 * ahead as one large batch. The translator owns the struct, on the thread that reads the trace.
 */
#pragma once

#include "ingest/trace/trace_reader.h"

enum cpu_coverage {
	COVERAGE_UNHEARD_OF,
	COVERAGE_NAMED, /* another CPU's event has named it, but it has had none of its own */
	COVERAGE_MISSING, /* the same, for long enough that its loss has begun */
	COVERAGE_TRACED,
};

struct trace_coverage {
	bool started;
	bool has_news; /* an event since the last look involves a CPU that is not yet known as
			  traced */
	bool some_tasks_only;
	bool said_missing_cpus;
	uint32_t named_count; /* of CPUs that are COVERAGE_NAMED */

	/* Each switch should take off its CPU the thread that the one before put there. */
	uint64_t switch_pairs;
	uint64_t broken_pairs;
	bool idle_left; /* some switch took the idle task off a CPU */
	bool idle_left_unseen; /* some broken pair began with a switch to the idle task */

	struct {
		uint8_t state; /* enum cpu_coverage */
		bool has_current;
		int32_t current;
		uint64_t named_ns;
	} cpus[CPU_LIMIT];
};

/* The rules call it for both CPUs of each scheduler event, so that most batches need no look. */
static inline void coverage_note_cpu(struct trace_coverage *coverage, uint16_t cpu)
{
	if (G_UNLIKELY(cpu < CPU_LIMIT && coverage->cpus[cpu].state != COVERAGE_TRACED))
		coverage->has_news = true;
}

/* The machine had this CPU at this time. */
void coverage_name_cpu(struct trace_coverage *coverage, uint64_t cpu, uint64_t time_ns);
/* The trace has a stream for this CPU, so a long silence there is no loss. */
void coverage_add_stream(const struct trace_reader *reader, const struct ctf_trace *trace,
			 uint16_t cpu);

/* What a source calls in place of `reader->fill`. */
enum reader_status coverage_read(struct trace_reader *reader, struct trace_batch *batch,
				 GError **error);
