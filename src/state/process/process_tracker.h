/* SPDX-License-Identifier: MIT */
#pragma once

#include "state/model/tracker.h"

extern const struct tracker_ops process_tracker;
