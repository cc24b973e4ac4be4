/* SPDX-License-Identifier: MIT */
/* The applications' side of the state machine: counters, events and spans. */
#pragma once

#include "state/machine.h"

struct apps *apps_new(const struct state_config *config);
void apps_free(struct apps *apps);

/*
 * Takes each event that has a `name`, before the rest of the state does, and each EVENT_COUNTER.
 * state->now_ns is its time. The kernel's view of its CPU is state->cpus[event->cpu], if any.
 */
void apps_event(struct state *state, const struct event *event);
/*
 * The same made quick, given the current thread of the event's CPU, or NULL. Most of a kernel trace
 * is only to be counted. False if it has done nothing.
 */
bool apps_count_again(struct apps *apps, const struct thread *thread, const struct event *event);
/* The events given so far are about to go. */
void apps_release_events(struct apps *apps);
/* EVENT_BEGIN: drop what has been counted so far. */
void apps_begin(struct state *state);
/* EVENT_LOSS_BEGIN. */
void apps_lose(struct state *state);
/* EVENT_DROPPED: events are missing from now up to the next one on that CPU. */
void apps_miss(struct state *state, uint16_t cpu);

void apps_fork(struct state *state, struct process *parent, struct process *child);
void apps_exec(struct state *state, struct process *process);
/* These come just before it is freed: at a cut, after apps_end_interval(), or when it proves a
 * mistake. */
void apps_drop_thread(struct state *state, struct thread *thread);
void apps_drop_process(struct state *state, struct process *process);

/* NULL if there is nothing. A cut also adds the interval to the totals, if those are kept. */
struct app_report *apps_end_interval(struct state *state);
struct app_report *apps_totals(struct state *state);
