/* SPDX-License-Identifier: MIT */
/*
 * Brings each process's details (base/process_details.h) from the task table into snapshots, with
 * the machine's load and the names of users. It also decides whose details are to be read again.
 *
 * Only a process's main thread is given new details, so that its idle threads stay idle. A view
 * takes the newest that it finds among the threads. Capture thread only.
 */
#pragma once

#include "event/process_wants.h"
#include "state/model/tracker.h"

extern const struct tracker_ops process_tracker;

/* See state_want_processes(). */
bool process_tracker_wants(struct model *model, struct process_wants *wants);
/* Outside the selection, only the processes in the chains of its stalls have their titles read. */
void process_tracker_note_holders(struct model *model, const struct snapshot *snapshot);
