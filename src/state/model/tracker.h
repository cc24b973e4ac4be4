/* SPDX-License-Identifier: MIT */
/*
 * A tracker turns some types of event into one section of the figures. It declares what it needs in
 * a `struct tracker_ops`, and is listed in the table in state.c; nothing else calls it. The model
 * allocates and frees a tracker, with its data in every thread and CPU. All of it runs on the
 * capture thread.
 */
#pragma once

#include "event/event.h"
#include "state/public/snapshot.h"

struct cpu;
struct model;
struct process;
struct thread;

/*
 * `self` is the tracker. model->now_ns is the event's time, and the model and the trackers earlier
 * in the table have taken the event. `cpu` is NULL for an event with no CPU or an unknown one.
 */
typedef void event_handler(void *self, struct cpu *cpu, const struct event *event);

enum cpu_need {
	CPU_OPTIONAL,
	/* The event shows its CPU to be online. The handler does not get one that has no CPU. */
	CPU_REQUIRED,
};

struct subscription {
	enum event_type type;
	event_handler *handler;
	enum cpu_need cpu;
};

enum loss_kind {
	LOSS_CPU_EVENTS, /* all of a CPU's events are missing, for as long as model->lossy_cpus */
	LOSS_FEW_EVENTS, /* some kernel events have just been missed; threads' states still hold */
};

#define LONG_SLEEP_NS UINT64_C(1000000)

/* Any function may be NULL. */
struct tracker_ops {
	size_t size; /* of the tracker's struct, which starts with a struct tracker; or 0 */
	size_t thread_size; /* of its data in each thread and each CPU, which start as zeroes */
	size_t cpu_size;
	const struct subscription *events; /* ends with a NULL handler; may be NULL */
	/*
	 * Exactly one tracker has these two. It takes each event that has a `name` before the model
	 * does, and may keep pointers to those events until end_batch().
	 */
	event_handler *named_event;
	void (*end_batch)(void *self);

	void (*init)(void *self);
	void (*clear)(void *self); /* after every thread has been removed */

	/* EVENT_BEGIN: discard what was counted so far. Every thread is in model->active. */
	void (*begin)(void *self);
	void (*loss)(void *self, enum loss_kind kind);
	/*
	 * The interval is about to end, and no thread's statistics are closed yet. Add the waits
	 * that still go on to the wait graph (waits/wait_graph.h).
	 */
	void (*report_waits)(void *self);
	/* Fill in the tracker's section, add it to the totals, and start again from zero. */
	void (*end_interval)(void *self, struct snapshot *snapshot);
	/* Fill in the section with everything up to the end of the last interval. */
	void (*totals)(void *self, struct snapshot *snapshot);

	/* Call model_keep_serial() for each serial that the tracker took and still uses. */
	void (*keep_serials)(void *self);

	void (*cpu_added)(void *self, struct cpu *cpu);
	/* What the CPU has done since its `charged_ns` is not known. */
	void (*cpu_unknown)(void *self, struct cpu *cpu);

	void (*thread_added)(void *self, struct thread *thread);
	/* Charge a waiting, sleeping or blocked thread up to now. */
	void (*thread_charge)(void *self, struct thread *thread);
	/*
	 * The thread's sleep since `began_ns` has ended after LONG_SLEEP_NS or more. It is charged,
	 * and still in its old state. `waker` may be ACTOR_NONE, ACTOR_TIMEOUT or ACTOR_SIGNAL.
	 */
	void (*long_sleep_ended)(void *self, struct thread *thread, uint64_t end_ns,
				 const struct actor *waker);
	/* What the thread has done since its `charged_ns` is not known. It is in its old state. */
	void (*thread_unknown)(void *self, struct thread *thread);
	/*
	 * Comes before end_interval(), for each active thread: add what is still open to its stats.
	 * It comes earlier for exited threads, if there are many.
	 * Set thread->touched to be called for the next interval too, even if it has no event.
	 */
	void (*thread_end_interval)(void *self, struct thread *thread);
	/*
	 * The running thread has called execve. Its statistics so far are about to become those of
	 * an exited thread with this identity, and the thread and its process will get new serials.
	 */
	void (*program_ended)(void *self, struct thread *thread, const struct thread_identity *old);
	/* An exited thread is removed after thread_end_interval(), a process with its last thread.
	 */
	void (*thread_removed)(void *self, struct thread *thread);
	void (*process_removed)(void *self, struct process *process);
};

struct tracker {
	const struct tracker_ops *ops;
	struct model *model;
	size_t thread_offset;
	size_t cpu_offset;
};

static inline struct model *tracker_model(const void *self)
{
	return ((const struct tracker *)self)->model;
}

static inline void *tracker_thread_data(const void *self, const struct thread *thread)
{
	return (char *)thread + ((const struct tracker *)self)->thread_offset;
}

static inline void *tracker_cpu_data(const void *self, const struct cpu *cpu)
{
	return (char *)cpu + ((const struct tracker *)self)->cpu_offset;
}

/* Calls a member of struct tracker_ops for each tracker that has it, in the table's order. */
#define trackers_call(model_, function, ...)                                    \
	do {                                                                    \
		for (struct tracker **each = (model_)->trackers; *each; each++) \
			if ((*each)->ops->function)                             \
				(*each)->ops->function(*each, ##__VA_ARGS__);   \
	} while (0)
