/* SPDX-License-Identifier: MIT */
#include "state/waits/wait_tracker.h"

const struct tracker_ops wait_tracker = { 0 };
