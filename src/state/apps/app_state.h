/* SPDX-License-Identifier: MIT */
/*
 * The data of the applications' tracker, which the files of apps/ share on the capture thread. The
 * model owns the `struct apps`, and that owns everything else here.
 */
#pragma once

#include "base/label.h"
#include "base/span_spec.h"
#include "state/apps/ust_mappings.h"
#include "state/model/cpu_state.h"

/* Past these, new rows are folded into a process called "(others)". */
#define EVENT_ROW_LIMIT 131072
#define SPAN_ROW_LIMIT 32768
/* Past this many rows of that process, their names are folded too. */
#define OVERFLOW_ROWS 4096
#define FOLDED_NAME "(others)"
#define RECENT_ROWS 256

/* Which figures of a row: rows keep both, and each interval is added to the total. */
enum app_period {
	PERIOD_INTERVAL,
	PERIOD_TOTAL,
	PERIOD_COUNT
};

/* What an event means here, beyond being counted. */
enum app_role {
	ROLE_NONE,
	ROLE_MAP,
	ROLE_BUILD_ID,
	ROLE_UNMAP,
	ROLE_FUNCTION_ENTRY,
	ROLE_FUNCTION_EXIT,
	ROLE_COUNTER_CREATED,
	ROLE_COUNTER_REPORT,
	ROLE_COUNTER_DESTROYED,
};

/* Whether the events of a name give their thread a text for its spans; see span_text.h. */
enum text_use {
	TEXT_USE_UNKNOWN,
	TEXT_USE_NONE,
	TEXT_USE_THREAD,
};

/* All the events of one name, whichever ids their streams gave it. */
struct app_event_name {
	uint32_t serial;
	uint8_t role;
	uint8_t text_use;
	uint8_t *edges; /* enum span_edge for each --span; NULL if it is in none */
	char *text;
};

/* An owner of rows: a process of the model, or one that only its own events have reported. */
struct app_process {
	struct intmap events; /* struct event_row by the name's serial */
	struct intmap spans; /* struct span_row */
	struct process *process; /* NULL if the model lacks it, or it is gone */
	struct app_owner owner;
	struct ust_mappings *mappings; /* may be NULL */
	uint32_t execs;
	int32_t first_tid; /* the kernel's, of the thread that it was made for */
	bool named; /* by one of its own threads, where the model lacks it */
	bool uses_ust;
	bool forked_from_ust; /* and so may report its ancestor's ids */
	uint64_t key; /* in `reported_processes` */
	struct cds_list_head link; /* in one of the lists of struct apps, or on its own */
};

/* A thread's last sleep, if a timeout or a signal ended it. */
struct interrupted_sleep {
	uint64_t from_ns; /* or 0 */
	uint64_t run_ns; /* the thread's, by then */
	uint8_t reason;
};

struct app_thread {
	struct thread *thread; /* NULL if the model lacks it */
	uint32_t process_id; /* of the process that `owner` stands for */
	struct app_process *owner;
	struct span_stack *stacks; /* one for each --span, then one for functions; may be NULL */
	struct kept_payload span_text;
	struct interrupted_sleep interrupted;

	/* These are used only if `thread` is NULL. */
	struct actor actor;
	uint64_t key;
	struct cds_list_head link;
};

struct apps {
	struct tracker tracker;
	struct app_event_name **names; /* by event id */
	uint32_t name_capacity;
	GHashTable *names_by_text;
	struct app_event_name *folded_name;
	uint32_t span_count;
	uint32_t function_index; /* stands for traced functions; spans may be added up to it */
	char **span_names; /* labels */
	uint64_t losses; /* an open span is void once this has changed */

	struct intmap gaps; /* the CPUs whose events are missing for now */
	uint64_t gaps_end_ns; /* no span begins before this */

	struct intmap processes; /* by the address of their struct process */
	struct intmap reported_processes;
	struct intmap reported_threads;
	struct cds_list_head reported_order; /* these two: least recently heard from first */
	struct cds_list_head reported_thread_order;
	struct cds_list_head retired; /* gone, with rows still to report; oldest first */
	struct cds_list_head orphans; /* their one thread has turned out to be in another process */
	struct app_process *unknown;
	struct app_process *idle;
	struct app_process *others[2]; /* by whether they are selected */

	/* Rows are active if they have counted something in this interval. */
	struct cds_list_head active_events;
	struct cds_list_head idle_events;
	struct cds_list_head active_spans;
	struct cds_list_head idle_spans;
	struct event_row *borrowers; /* rows whose newest payload is still in its event */
	struct event_row *recent_rows[RECENT_ROWS]; /* a cache, by CPU and event id */
	uint32_t event_rows;
	uint32_t span_rows;

	struct app_counters *counters;
	struct mem_budget payload_bytes;
	struct mem_budget mapping_bytes;
	struct mem_budget stack_bytes;
	struct mem_budget text_bytes;
	struct payload_fields fields;
};

/* Who emitted an event. */
struct app_emitter {
	struct app_process *process;
	struct app_thread *thread; /* NULL if unknown */
};

/* NULL until the thread has emitted a named event. */
static inline struct app_thread *app_thread_of(const struct apps *apps, const struct thread *thread)
{
	return *(struct app_thread **)tracker_thread_data(apps, thread);
}
