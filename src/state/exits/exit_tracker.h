/* SPDX-License-Identifier: MIT */
/*
 * Lists the processes that have ended: how, by whose signal, and after which failed syscall. Of
 * COMMAND's processes it also notes when only one was at work. It runs on the capture thread.
 */
#pragma once

#include "state/model/tracker.h"

extern const struct tracker_ops exit_tracker;
