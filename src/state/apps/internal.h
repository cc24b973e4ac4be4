/* SPDX-License-Identifier: MIT */
/* What the files of src/state/apps/ share. Like the rest of the state, it belongs to one thread. */
#pragma once

#include "state/apps/apps.h"
#include "state/apps/mappings.h"
#include "state/apps/payload.h"

/* Past these, new rows are folded into a process called "(others)". */
#define EVENT_ROW_LIMIT 131072
#define SPAN_ROW_LIMIT 32768
/* Past this many rows of that process, their names are folded too. */
#define OVERFLOW_ROWS 4096
#define FOLDED_NAME "(others)"
#define RECENT_ROWS 256

/* Which figures of a row: rows keep both, and a cut adds the first to the second. */
enum period {
	PERIOD_INTERVAL,
	PERIOD_TOTAL,
	PERIOD_COUNT
};

/* What an event means here, beyond being counted. */
enum role {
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

enum span_edge {
	SPAN_BEGINS = 1 << 0,
	SPAN_ENDS = 1 << 1,
};

/* All the events of one name, whichever ids their streams gave it. */
struct kind {
	uint32_t serial;
	uint8_t role;
	uint8_t *edges; /* enum span_edge for each --span; NULL if it is in none */
	char *name;
};

/* Whoever owns rows: a process that the kernel's view has, or one known only by its own word. */
struct app_process {
	struct intmap events; /* struct event_row by the kind's serial */
	struct intmap spans; /* struct span_row */
	struct process *process; /* NULL if the kernel's view lacks it, or it is gone */
	struct app_owner owner;
	struct mappings *mappings; /* may be NULL */
	uint32_t execs;
	int32_t first_tid; /* the kernel's, of the thread that it was made for */
	bool named; /* by one of its own threads, where the kernel's view lacks it */
	bool uses_ust;
	bool forked_from_ust; /* and so may report its ancestor's ids */
	uint64_t key; /* in `reported_processes` */
	struct cds_list_head link; /* in one of the lists of struct apps, or on its own */
};

struct app_thread {
	struct thread *thread; /* NULL if the kernel's view lacks it */
	uint32_t process_id; /* that `owner` was found for */
	struct app_process *owner;
	struct span_stack *stacks; /* one for each --span, then one for functions; may be NULL */

	/* Only without `thread`: */
	struct actor actor;
	uint64_t key;
	struct cds_list_head link;
};

struct apps {
	const struct state_config *config;
	struct kind **kinds; /* by event id */
	uint32_t kind_capacity;
	GHashTable *kinds_by_name;
	struct kind *folded_kind;
	uint32_t span_count;
	char **span_names; /* labels */
	uint64_t losses; /* an open span is void once this has changed */

	struct intmap gaps; /* the CPUs whose events are missing for now */
	uint64_t gaps_end_ns; /* no span begins before this */

	struct intmap processes; /* by the id of their struct process */
	struct intmap reported_processes;
	struct intmap reported_threads;
	struct cds_list_head reported_order; /* these two: least recently heard from first */
	struct cds_list_head reported_thread_order;
	struct cds_list_head retired; /* gone, with rows still to report; oldest first */
	struct cds_list_head strays; /* their one thread has turned out to be in another process */
	struct app_process *unknown;
	struct app_process *idle;
	struct app_process *others[2]; /* by whether they are selected */

	/* Rows with something in this interval, and the rest. */
	struct cds_list_head active_events;
	struct cds_list_head resting_events;
	struct cds_list_head active_spans;
	struct cds_list_head resting_spans;
	struct event_row *borrowers; /* rows whose newest payload is still in its event */
	struct event_row *recent_rows[RECENT_ROWS]; /* guesses, by CPU and event id */
	uint32_t event_rows;
	uint32_t span_rows;

	struct counters *counters;
	struct allowance payload_bytes;
	struct allowance mapping_bytes;
	struct allowance stack_bytes;
	struct payload_fields fields;
};

/* Who emitted an event. */
struct emitter {
	struct app_process *process;
	struct app_thread *thread; /* NULL if unknown */
};

/* ---- owners.c ---- */

void owners_init(struct apps *apps);
void owners_clear(struct apps *apps);
void owners_attach(struct state *state, struct thread *thread);
struct emitter owners_of_app_event(struct state *state, const struct event *event);
/* Gives the rows of strays to the processes that their threads are in now. */
void owners_settle(struct state *state);
/* Frees the processes that are gone, or folds them once totals have grown large. */
void owners_sweep(struct apps *apps);
/* As of now. */
struct app_owner owner_of(struct state *state, struct app_process *process);
struct app_owner owner_of_process(struct process *process);
struct app_process *owners_overflow(struct apps *apps, const struct app_process *process);
/* For a process that the kernel's view lacks. */
bool owner_is_wanted(const struct state *state, const struct app_owner *owner);
struct process *process_find_local(const struct state *state, int32_t local_pid);

static inline bool owners_is_overflow(const struct apps *apps, const struct app_process *process)
{
	return process == apps->others[false] || process == apps->others[true];
}

static inline struct emitter owners_of_thread(struct state *state, struct thread *thread)
{
	if (G_UNLIKELY(!thread->apps || thread->apps->process_id != thread->process->id))
		owners_attach(state, thread);
	return (struct emitter){ thread->apps->owner, thread->apps };
}

/* ---- events.c ---- */

void events_count(struct apps *apps, struct app_process *process, const struct kind *kind,
		  const struct event *event);
/* Moves all rows from one process to another, or frees them if `into` is NULL. */
void events_move(struct apps *apps, struct app_process *into, struct app_process *from);
void events_report(struct state *state, enum period period, struct app_report *report);
/* Starts a new interval; the old one goes into the totals if it `counts`. */
void events_turn(struct apps *apps, bool counts);

/* ---- spans.c ---- */

void spans_mark(struct state *state, struct emitter emitter, const struct kind *kind);
/* An exit's address is 0 if untold. */
void spans_enter_function(struct state *state, struct emitter emitter, uint64_t address);
void spans_exit_function(struct state *state, struct emitter emitter, uint64_t address);
/* Its program has been replaced. A --span may still end. */
void spans_leave_functions(struct apps *apps, struct app_thread *thread);
void spans_forget(struct apps *apps, struct app_thread *thread);

/* ---- span_rows.c ---- */

/* `index` is that of a --span, or `span_count` for the function at `address`. */
void span_rows_add(struct apps *apps, struct app_process *process, uint32_t index, uint64_t address,
		   const struct span_instance *span);
void span_rows_move(struct apps *apps, struct app_process *into, struct app_process *from);
/* Gives a binary to the functions that were timed before their process had told of it. */
void span_rows_locate(struct apps *apps);
void span_rows_report(struct state *state, enum period period, struct app_report *report);
void span_rows_turn(struct apps *apps, bool counts);

/* ---- counters.c ---- */

struct counters *counters_new(void);
void counters_free(struct counters *counters);
void counters_sample(struct state *state, const struct counter_sample *sample);
void counters_take_event(struct state *state, struct app_process *process, enum role role,
			 const struct event *event, const struct payload_fields *fields);
void counters_report(struct state *state, enum period period, struct app_report *report);
void counters_turn(struct apps *apps, bool counts);
/* After the turn at EVENT_BEGIN: the values so far are those of the capture's start. */
void counters_begin(struct counters *counters);
