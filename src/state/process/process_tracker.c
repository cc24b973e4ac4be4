/* SPDX-License-Identifier: MIT */
#include "state/process/process_tracker.h"

const struct tracker_ops process_tracker = { 0 };
