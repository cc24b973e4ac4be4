/* SPDX-License-Identifier: MIT */
/*
 * Divides each thread's run time into user and system time as the kernel does. Syscalls are traced
 * exactly, but page faults and other ways into the kernel are not. So this tracker moves time
 * between the two figures until their ratio is that of the kernel's own tick samples (EVENT_USAGE),
 * which is how getrusage() divides them. Its data are in the model's threads, on the capture
 * thread.
 */
#pragma once

#include "state/model/tracker.h"

extern const struct tracker_ops usage_tracker;
