/* SPDX-License-Identifier: MIT */
#include "state/profile/profile_tracker.h"

const struct tracker_ops profile_tracker = { 0 };
