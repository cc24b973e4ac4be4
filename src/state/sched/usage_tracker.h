/* SPDX-License-Identifier: MIT */
/*
 * Takes the counts that the kernel keeps for each thread (EVENT_USAGE), which need no syscall
 * probes. Faults and dirtied bytes come only from there. Bytes read and written do too, for as long
 * as a thread's syscalls are not traced.
 *
 * It also divides run time into user and system time as the kernel does. Traced syscalls leave out
 * page faults and other ways into the kernel, so time is moved between the two figures until their
 * ratio is that of the kernel's tick samples, which is how getrusage() divides them.
 *
 * Its data are in the model's threads, on the capture thread.
 */
#pragma once

#include "state/model/tracker.h"

extern const struct tracker_ops usage_tracker;
