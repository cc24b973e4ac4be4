/* SPDX-License-Identifier: MIT */
#include "state/locks/pauses.h"

#define PAUSE_MIN_NS (100 * NS_PER_MS)
#define PAUSE_MIN_THREADS 2
/* A thread is active if it has not been parked for PAUSE_MIN_NS in this time before the pause. */
#define ACTIVE_NS (500 * NS_PER_MS)
/* All the threads are released within this time. */
#define RELEASE_NS (50 * NS_PER_MS)
#define OPEN_PAUSE_LIMIT 64

struct pause {
	struct thread_ref releaser;
	struct period period; /* of the first thread that was released */
	uint32_t parked; /* how many are expected to be; 0 if this is no pause after all */
	GArray *released; /* struct paused_thread */
};

struct paused_thread {
	struct thread_ref thread;
	struct period period;
};

static void clear_pause(void *pause)
{
	g_array_unref(((struct pause *)pause)->released);
}

GArray *pauses_new(void)
{
	GArray *pauses = g_array_new(false, false, sizeof(struct pause));

	g_array_set_clear_func(pauses, clear_pause);
	return pauses;
}

/* Whether the sleeping thread was active until it parked at about the start of `period`. */
static bool has_joined(const struct contention *contention, const struct thread *thread,
		       struct period period)
{
	const struct contention_thread *own = contention_thread(contention, thread);

	return thread->state == STATE_SLEEPING && thread->reason == REASON_FUTEX &&
	       !own->slept_on_lock && thread->start_seen &&
	       thread->began_ns >= own->unparked_ns + ACTIVE_NS &&
	       distance_ns(thread->began_ns, period.from_ns) <= period_ns(period) / 4;
}

/* How many threads are in the pause. 0 if about as many others have gone on running. */
static uint32_t count_parked(const struct contention *contention, const struct thread *releaser,
			     struct period period)
{
	uint32_t parked = 0, running = 0;
	const struct thread *thread;

	process_for_each_thread(thread, thread_process(releaser)) {
		if (thread == releaser || thread->task.exited)
			continue;
		if (has_joined(contention, thread, period))
			parked++;
		else if (!thread_is_asleep(thread) ||
			 thread->began_ns > period.from_ns + period_ns(period) / 2)
			running++;
	}
	return parked >= PAUSE_MIN_THREADS && parked > 2 * running ? parked : 0;
}

static struct pause *pause_of(struct contention *contention, const struct thread *releaser,
			      struct period period)
{
	GArray *pauses = contention->pauses;

	for (guint i = 0; i < pauses->len; i++) {
		struct pause *pause = &g_array_index(pauses, struct pause, i);

		if (thread_ref_is(&pause->releaser, releaser) &&
		    period.to_ns - pause->period.to_ns <= RELEASE_NS)
			return pause;
	}
	/* A releaser that slept meanwhile was as idle as the others. */
	if (pauses->len == OPEN_PAUSE_LIMIT ||
	    releaser->awake_ns > period.from_ns + period_ns(period) / 2)
		return NULL;

	struct pause pause = { thread_ref_of(releaser), period,
			       count_parked(contention, releaser, period),
			       g_array_new(false, false, sizeof(struct paused_thread)) };

	g_array_append_val(pauses, pause);
	return &g_array_index(pauses, struct pause, pauses->len - 1);
}

void pauses_note_unpark(struct contention *contention, struct thread *thread, uint64_t end_ns,
			struct thread *waker)
{
	struct paused_thread member = { .period = { thread->began_ns, end_ns } };

	if (period_ns(member.period) < PAUSE_MIN_NS)
		return;

	struct pause *pause = waker && waker->task.process == thread->task.process &&
					      has_joined(contention, thread, member.period)
				      ? pause_of(contention, waker, member.period)
				      : NULL;

	if (pause && pause->parked && has_joined(contention, thread, pause->period)) {
		member.thread = thread_ref_of(thread);
		g_array_append_val(pause->released, member);
	}
	contention_thread(contention, thread)->unparked_ns = end_ns;
}

static void add_edges(struct model *model, const struct pause *pause)
{
	for (guint i = 0; i < pause->released->len; i++) {
		const struct paused_thread *member =
			&g_array_index(pause->released, struct paused_thread, i);
		struct wait_edge edge = { .evidence = WAIT_PAUSE,
					  .waiter = thread_ref_get(model, &member->thread),
					  .holder = thread_ref_get(model, &pause->releaser),
					  .from_ns = member->period.from_ns,
					  .to_ns = member->period.to_ns };

		if (edge.waiter)
			wait_graph_add(model, &edge);
	}
}

void pauses_report(struct contention *contention)
{
	struct model *model = tracker_model(contention);

	for (guint i = contention->pauses->len; i--;) {
		const struct pause *pause = &g_array_index(contention->pauses, struct pause, i);
		uint32_t released = pause->released->len;

		if (released < pause->parked && model->now_ns - pause->period.to_ns <= RELEASE_NS)
			continue;
		if (released >= PAUSE_MIN_THREADS && released >= pause->parked - pause->parked / 4)
			add_edges(model, pause);
		g_array_remove_index(contention->pauses, i);
	}
}
