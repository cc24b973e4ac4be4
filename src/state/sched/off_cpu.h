/* SPDX-License-Identifier: MIT */
/*
 * Starts and ends a thread's waits and sleeps, and charges their time. It works on the model's
 * threads, on the capture thread.
 */
#pragma once

#include "state/io/sleep_reason.h"
#include "state/sched/sched_data.h"
#include "state/waits/spells.h"

#define AWAKE_GAP_LIMIT_NS (100 * NS_PER_MS)

/* Charges a waiting, sleeping or blocked thread up to now. */
void off_cpu_charge(struct model *model, struct thread *thread);
void off_cpu_begin_wait(struct model *model, struct thread *thread, uint16_t cpu, uint64_t time_ns);

static inline void off_cpu_note_awake(struct thread *thread, uint64_t time_ns)
{
	thread->awake_ns = time_ns;
	thread->awake_wait_ns = thread->stats.counters.wait_ns;
}

/* For a thread of unknown state that turns out to run. A short gap does not end its time awake. */
static inline void off_cpu_note_found_running(const struct model *model, struct thread *thread)
{
	if (!thread->awake_ns || model->now_ns - thread->began_ns > AWAKE_GAP_LIMIT_NS)
		off_cpu_note_awake(thread, model->now_ns);
}

/* Call it when a thread that was running goes to sleep or exits. */
static inline void off_cpu_end_time_awake(struct model *model, struct thread *thread)
{
	if (G_UNLIKELY(model->now_ns - (thread->awake_ns ?: thread->began_ns) >= SPELL_MIN_NS))
		spells_add_time_awake(model, thread);
}

static inline void off_cpu_begin_sleep(struct model *model, struct thread *thread,
				       const struct switch_event *sw)
{
	thread->reason = G_UNLIKELY(sw->prev_state == TASK_STOPPED)
				 ? REASON_STOPPED
				 : sleep_reason(model, thread, sw);
	thread_enter(thread, sw->prev_state == TASK_BLOCKED ? STATE_BLOCKED : STATE_SLEEPING,
		     model->now_ns);
}

/* Charges the sleep and counts it under its waker. The caller gives the thread its next state. */
void off_cpu_end_sleep(struct model *model, struct thread *thread, const struct actor *waker,
		       uint64_t time_ns);
/* Ends the wait or sleep where it was last charged, because the rest of it is unknown. */
void off_cpu_abandon(struct model *model, struct thread *thread);
/* Reports the wait or sleep as an ongoing stall if it is one. */
void off_cpu_report_stall(struct model *model, struct thread *thread);
void off_cpu_end_interval(struct model *model, struct thread *thread);

/* EVENT_THREAD: gives a thread of unknown state the state that a listing found it in. */
void off_cpu_apply_listing(struct model *model, const struct task_info *info);
