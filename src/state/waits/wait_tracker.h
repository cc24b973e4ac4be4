/* SPDX-License-Identifier: MIT */
/*
 * Owns the wait graph (wait_graph.h), and fills in a snapshot's root causes. It adds the edges that
 * need no tracker of their own: those of stopped threads and of broken rhythms. It must be the last
 * tracker, and runs on the capture thread.
 */
#pragma once

#include "state/model/tracker.h"

extern const struct tracker_ops wait_tracker;

/* For each thread that is stopped when an interval ends, from tracker_ops.report_waits(). */
void waits_report_stopped(struct model *model, struct thread *thread);
