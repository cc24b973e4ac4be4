/* SPDX-License-Identifier: MIT */
/*
 * The events table: a row for each process and event name, with its count and its newest payload.
 * Each row belongs to its struct app_process, and is used on the capture thread.
 */
#pragma once

#include "state/apps/app_state.h"

void events_count(struct apps *apps, struct app_process *process, const struct app_event_name *name,
		  const struct event *event);
/*
 * A fast path for a kernel trace, most of whose events are only counted. `thread` is the current
 * one of the event's CPU, or NULL. Returns false, having done nothing, if events_count() is needed.
 */
bool events_count_again(struct apps *apps, const struct thread *thread, const struct event *event);
/* Copies the payloads that rows still borrow from the events of this batch. */
void events_end_batch(void *self);
/* Moves all rows from one process to another, or frees them if `into` is NULL. */
void events_move(struct apps *apps, struct app_process *into, struct app_process *from);
void events_report(struct apps *apps, enum app_period period, struct app_report *report);
/* Starts a new interval; the old one goes into the totals if `keep` is set. */
void events_next_interval(struct apps *apps, bool keep);
