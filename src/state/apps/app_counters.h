/* SPDX-License-Identifier: MIT */
/*
 * The counters table. A counter is either sampled from its application's page, or followed through
 * the events of a trace. `struct apps` owns the table, and uses it on the capture thread.
 */
#pragma once

#include "state/apps/app_state.h"

struct app_counters *counters_new(void);
void counters_free(struct app_counters *counters);
void counters_sample(struct apps *apps, const struct counter_sample *sample);
/* The source could not read this many. */
void counters_miss(struct app_counters *counters, uint64_t count);
void counters_take_event(struct apps *apps, struct app_process *process, enum app_role role,
			 const struct event *event, const struct payload_fields *fields);
void counters_report(struct apps *apps, enum app_period period, struct app_report *report);
void counters_next_interval(struct apps *apps, bool keep);
/* At EVENT_BEGIN, after counters_next_interval(): the values so far are the starting ones. */
void counters_begin(struct app_counters *counters);
