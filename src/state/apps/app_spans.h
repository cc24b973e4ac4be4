/* SPDX-License-Identifier: MIT */
/*
 * Each thread's open spans. An end closes its thread's newest begin, so spans nest. They belong to
 * their struct app_thread, and are used on the capture thread.
 */
#pragma once

#include "state/apps/app_state.h"

void spans_mark(struct apps *apps, struct app_emitter emitter, const struct app_event_name *name,
		const struct event *event);
/* As tracker_ops.long_sleep_ended(): a sleep that another thread ended holds the open spans up. */
void spans_end_sleep(void *self, struct thread *thread, uint64_t end_ns, const struct actor *waker);
/* An exit's address is 0 if unknown. */
void spans_enter_function(struct apps *apps, struct app_emitter emitter, uint64_t address);
void spans_exit_function(struct apps *apps, struct app_emitter emitter, uint64_t address);
/* After execve: drops the thread's open functions. A --span may still end. */
void spans_leave_functions(struct apps *apps, struct app_thread *thread);
void spans_forget(struct apps *apps, struct app_thread *thread);
