/* SPDX-License-Identifier: MIT */
/* What the files of the Perfetto export share. Capture thread. */
#pragma once

#include "base/intmap.h"
#include "export/perfetto/perfetto.h"
#include "export/perfetto/perfetto_packets.h"

/*
 * Perfetto needs an id for every thread. Those that have none in tracetop's pid namespace get one
 * above this, which is the most that the kernel gives out.
 */
#define HIGHEST_REAL_TID (1 << 22)
/* It has the events that do not say which thread emitted them. */
#define UNKNOWN_TID (HIGHEST_REAL_TID + 1)
/* It is shown on a CPU whose events are missing, so that nobody else seems to run there. */
#define LOST_TID (HIGHEST_REAL_TID + 2)
#define FIRST_OUTSIDE_TID (HIGHEST_REAL_TID + 3)

struct span_track {
	uint64_t track; /* 0 until it is used */
	uint32_t depth;
};

struct perfetto_thread {
	int32_t tid;
	int32_t pid;
	char name[COMM_SIZE];
	uint64_t track;
	uint64_t process_track; /* only a leader has one */
	bool in_syscall;
	bool exited; /* it is kept to the end of the interval, for its stalls */
	struct span_track spans[]; /* one for each --span, and then one for functions */
};

struct perfetto {
	struct state *state;
	char *const *spans;
	uint32_t span_count;
	GString *out;
	uint64_t now_ns;
	uint64_t begin_ns;
	bool begins_later;
	bool begun;
	int64_t wall_offset_ns;
	uint64_t last_track;
	uint64_t findings_track;
	GPtrArray *cpus; /* struct perfetto_cpu by number, or NULL */
	struct intmap threads; /* by their tid in the trace */
	struct intmap event_roles; /* struct event_role by the id of a name */
	struct intmap counters; /* the tracks of the last interval's, by their ids */
	struct snapshot *last_interval;
	struct field fields[FIELD_LIMIT];
};

static inline uint64_t perfetto_new_track(struct perfetto *perfetto)
{
	return ++perfetto->last_track;
}

/* ---- perfetto_threads.c. A thread is described when it is first asked for, or has changed. ----
 */

struct perfetto_thread *perfetto_thread_named(struct perfetto *perfetto, int32_t tid, int32_t pid,
					      const char *name);
struct perfetto_thread *perfetto_thread_of_actor(struct perfetto *perfetto,
						 const struct actor *actor, int32_t pid);
/* NULL for NULL, and for an idle task. */
struct perfetto_thread *perfetto_thread_of(struct perfetto *perfetto,
					   const struct thread_identity *identity);
uint64_t perfetto_process_track(struct perfetto *perfetto, int32_t pid, const char *name);
/* A new thread is about to be seen, whose tid an exited one may have had. */
void perfetto_forget_tid(struct perfetto *perfetto, const struct thread_identity *identity);
void perfetto_forget_exited(struct perfetto *perfetto);
void perfetto_end_syscall(struct perfetto *perfetto, struct perfetto_thread *thread);
void perfetto_end_thread(struct perfetto *perfetto, struct perfetto_thread *thread);
void perfetto_add_syscall(struct perfetto *perfetto, const struct event *event);

/* ---- perfetto_cpus.c ---- */

/* It also feeds the event to the state, since it needs the state from before it and after it. */
void perfetto_feed_switch(struct perfetto *perfetto, const struct event *event);
void perfetto_add_cpu_event(struct perfetto *perfetto, const struct event *event);
/* For the events before EVENT_BEGIN, which only show which CPUs there are. */
void perfetto_note_cpu(struct perfetto *perfetto, uint16_t number);
/* Starts each CPU's track with the thread that is on it. */
void perfetto_begin_cpus(struct perfetto *perfetto);
void perfetto_flush_cpus(struct perfetto *perfetto);
void perfetto_cpu_free(void *cpu);

/* ---- perfetto_apps.c ---- */

void perfetto_add_named_event(struct perfetto *perfetto, const struct event *event);
void perfetto_end_spans(struct perfetto *perfetto, struct perfetto_thread *thread);
void perfetto_add_counters(struct perfetto *perfetto, const struct snapshot *snapshot);

/* ---- perfetto_stalls.c ---- */

/* A stall is in each interval that it lasts through, so only the last gives the ongoing ones. */
void perfetto_add_stalls(struct perfetto *perfetto, const struct snapshot *snapshot, bool ongoing);
void perfetto_add_findings(struct perfetto *perfetto, const struct snapshot *snapshot);
void perfetto_add_marker(struct perfetto *perfetto, const char *name);
