/* SPDX-License-Identifier: MIT */
/*
 * Decides which process and thread emitted an event, and follows the lives of the processes that
 * own rows and the threads that own open spans. `struct apps` owns them all; capture thread.
 */
#pragma once

#include "state/apps/app_state.h"

void owners_init(struct apps *apps);
void owners_clear(struct apps *apps);
/* Gives the thread a struct app_thread, whose owner is its present process. */
void owners_attach(struct apps *apps, struct thread *thread);
struct app_emitter owners_of_app_event(struct apps *apps, const struct event *event);
/* Gives the rows of orphans to the processes that their threads are in now. */
void owners_settle(struct apps *apps);
/* Frees the processes that are gone, or folds them once totals have grown large. */
void owners_sweep(struct apps *apps);
/* The owner for a report, with its present name and selection. */
struct app_owner owner_of(struct apps *apps, struct app_process *process);
struct app_owner owner_of_process(struct process *process);
struct app_process *owners_overflow(struct apps *apps, const struct app_process *process);
/* Whether the selection takes a process that the model lacks. */
bool owner_is_wanted(const struct apps *apps, const struct app_owner *owner);
struct process *process_find_local(const struct apps *apps, int32_t local_pid);

/* What the tracker passes on from the model. */
void owners_fork(struct apps *apps, struct process *parent, struct process *child);
void owners_exec(struct apps *apps, struct process *kernel);
void owners_end_program(void *self, struct thread *thread, const struct thread_identity *old);
void owners_keep_serials(void *self);
void owners_remove_thread(void *self, struct thread *thread);
void owners_remove_process(void *self, struct process *kernel);

static inline bool owners_is_overflow(const struct apps *apps, const struct app_process *process)
{
	return process == apps->others[false] || process == apps->others[true];
}

static inline struct app_emitter owners_of_thread(struct apps *apps, struct thread *thread)
{
	if (G_UNLIKELY(!app_thread_of(apps, thread) ||
		       app_thread_of(apps, thread)->process_id != thread_process(thread)->id))
		owners_attach(apps, thread);
	return (struct app_emitter){ app_thread_of(apps, thread)->owner,
				     app_thread_of(apps, thread) };
}
