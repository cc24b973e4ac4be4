/* SPDX-License-Identifier: MIT */
/*
 * What the wait tracker keeps for itself and in each thread. The files of waits/ share it, on the
 * capture thread.
 */
#pragma once

#include "state/waits/wait_graph.h"
#include "state/waits/wait_tracker.h"

/* Evidence can come this late, so edges and spells are kept for this long after their interval. */
#define WAIT_MEMORY_NS (3 * NS_PER_S)

/* A time from `from_ns` to `to_ns`. */
struct period {
	uint64_t from_ns;
	uint64_t to_ns;
};

static inline uint64_t period_ns(struct period period)
{
	return period.to_ns > period.from_ns ? period.to_ns - period.from_ns : 0;
}

static inline struct period period_overlap(struct period a, struct period b)
{
	return (struct period){ MAX(a.from_ns, b.from_ns), MIN(a.to_ns, b.to_ns) };
}

/* How far apart two sources of evidence may put the same end of this period. */
static inline uint64_t period_slack_ns(struct period period)
{
	return 20 * NS_PER_MS + period_ns(period) / 16;
}

static inline uint64_t distance_ns(uint64_t a_ns, uint64_t b_ns)
{
	return a_ns > b_ns ? a_ns - b_ns : b_ns - a_ns;
}

/* Names a thread that may be gone by the end of the interval. All zeroes is nobody. */
struct thread_ref {
	struct actor actor;
	int32_t kernel_tid;
	int32_t pid;
	uint32_t process_id;
	const char *command;
};

static inline struct thread_ref thread_ref_of(const struct thread *thread)
{
	if (!thread)
		return (struct thread_ref){ .actor = actor_none(), .pid = NO_ID };

	const struct process *process = thread_process(thread);

	return (struct thread_ref){ thread->identity.self, thread->task.tid, process->shown_pid,
				    process->id, process->command };
}

/* The thread, which may have exited in this interval, or NULL. */
static inline struct thread *thread_ref_get(const struct model *model, const struct thread_ref *ref)
{
	struct thread *thread = ref->kernel_tid > 0 ? thread_lookup(model, ref->kernel_tid) : NULL;

	return thread && thread->identity.self.id == ref->actor.id ? thread : NULL;
}

static inline struct thread *thread_of_actor(const struct model *model, const struct actor *actor)
{
	struct thread *thread = actor->kind == ACTOR_THREAD && actor->tid != NO_ID
					? thread_lookup_local(model, actor->tid)
					: NULL;

	return thread && thread->identity.self.id == actor->id ? thread : NULL;
}

/* A struct wait_edge as the graph keeps it. */
struct graph_edge {
	struct thread_ref waiter;
	struct thread_ref holder;
	bool any_thread; /* the holder stands for its whole process */
	bool ongoing;
	bool given_up;
	bool tentative;
	bool earlier; /* an earlier interval has reported it; now it is only a link in chains */
	uint8_t evidence;
	uint8_t variant;
	char *address; /* labels */
	char *on;
	uint64_t object;
	struct period period;
	uint64_t held_ns;
	uint64_t usual_ns;
	uint32_t count;
	struct graph_edge *next; /* of the same waiter, and no longer than this one */
};

/* What two threads did for most of its period says nothing of these short waits for a lock. */
static inline bool is_sparse_lock_sum(const struct graph_edge *edge)
{
	return (edge->evidence == WAIT_LOCK || edge->evidence == WAIT_KERNEL_LOCK) &&
	       edge->held_ns < period_ns(edge->period) / 2;
}

/* A long time in one state. */
struct spell {
	struct period period;
	uint8_t state; /* enum thread_state; STATE_RUNNING and STATE_WAITING are times awake */
	uint8_t reason;
	bool signalled; /* `waker` ended it by sending a signal */
	struct actor waker; /* ACTOR_NONE unless a thread ended it */
};

#define THREAD_SPELLS 8

/* How a thread has slept of late; see rhythm.h. */
struct rhythm {
	uint64_t since_ns;
	uint64_t window_ns; /* when the present window began */
	uint64_t longest_ns[2]; /* in that window, and in the one before */
	uint64_t total_ns;
	uint32_t sleeps;
	uint32_t window_sleeps;
	uint32_t waker_id;
	uint8_t reason;
};

struct wait_thread {
	struct spell *spells; /* THREAD_SPELLS of them in no order, or NULL */
	uint8_t last_spell;
	uint8_t stop_signal; /* in a process's leader: the last stop signal that it got, or 0 */
	struct actor stop_sender;
	uint64_t stop_ns; /* when it got that signal */
	struct rhythm rhythm;
	uint64_t in_chain_ns; /* when it last held another thread up */
	uint64_t held_until_ns; /* its time up to here is in `held_up_ns`, if it was held up */
};

struct stall_item {
	struct stall *stall;
	struct stall_item *next;
};

static inline struct period stall_period(const struct stall *stall)
{
	return (struct period){ stall->start_ns, stall->start_ns + stall->duration_ns };
}

struct wait_state {
	struct tracker tracker;
	GPtrArray *edges; /* struct graph_edge, of this interval and the last few seconds */
	uint32_t new_edges; /* of this interval */

	/* These are set while an interval ends. */
	struct intmap edges_by_waiter; /* by serial: its longest edge */
	struct intmap sleeps_by_victim; /* by serial: its stalls, but for waits for a CPU */
	int64_t search_budget; /* how many more threads may be looked at to pick one */
	GArray *causes; /* struct root_cause */
};

static inline struct wait_thread *wait_thread(const struct wait_state *waits,
					      const struct thread *thread)
{
	return tracker_thread_data(waits, thread);
}

/* Sorts `edges`, longest first, and fills in `edges_by_waiter`. */
void wait_graph_index(struct wait_state *waits);
/* Forgets the edges that no later chain can pass through. */
void wait_graph_start_interval(struct wait_state *waits);
void graph_edge_free(void *edge);
