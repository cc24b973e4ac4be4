/* SPDX-License-Identifier: MIT */
/*
 * The state machine: events in, snapshots out. It has no clock and does no I/O, so the same events
 * always give the same figures. The pipeline owns it, and calls it on the capture thread.
 *
 * Inside, each event goes to the model (model/) and then to the trackers that declare its type
 * (sched/, io/, apps/; see model/tracker.h). snapshot/ collects their figures in the types of
 * public/, which are all that findings and views see.
 */
#pragma once

#include "event/event.h"
#include "event/process_wants.h"
#include "state/public/snapshot.h"
#include "state/public/state_config.h"

struct state;

struct state *state_new(const struct state_config *config);
void state_free(struct state *state);

/* An event_sink whose context is the state. An event from the past counts as happening now. */
void state_feed(void *state, const struct event *events, uint32_t count);

/* Selects the process with this local id, before or after it has been seen, and its descendants. */
void state_select_pid(struct state *state, int32_t pid);

/* Whether a process that only its own events report is selected. NO_ID and "" match nothing. */
bool state_selects(const struct state *state, int32_t local_pid, const char *comm);
/* Whether the source has named this cgroup, or one below it. */
bool state_has_cgroup(const struct state *state, const char *path);

/*
 * Ends the interval at `end_ns` and returns its snapshot. The first interval starts at EVENT_BEGIN,
 * or at the first event if there has been none.
 */
struct snapshot *state_end_interval(struct state *state, uint64_t end_ns);

/*
 * Says whose details are to be read at `wants->time_ns`, or returns false if it is too soon to read
 * any. The caller unrefs the arrays.
 */
bool state_want_processes(struct state *state, struct process_wants *wants);

/* Everything from the start to the end of the last interval. Needs `keep_totals`. */
struct snapshot *state_totals(struct state *state);

/* These are for --dump, which describes events as they are fed. Results last until the next event.
 */
const struct thread_identity *state_thread(struct state *state, int32_t tid);
const struct thread_identity *state_current(struct state *state, uint16_t cpu);
const char *state_name(const struct state *state, enum name_space space, uint64_t id);

struct open_call {
	const char *name;
	const struct call *call;
	uint64_t start_ns;
	const char *path; /* of the file that it works on, or NULL */
};

/* The syscall that the CPU's current thread was seen to enter and has not left. */
bool state_open_call(const struct state *state, uint16_t cpu, struct open_call *open);

/*
 * The longest stall of a selected thread that has ended since the last call, or that was going on
 * at the end of an interval since then. Returns its duration, or 0.
 */
uint64_t state_take_worst_stall(struct state *state, uint64_t *start_ns);
