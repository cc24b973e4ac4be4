/* SPDX-License-Identifier: MIT */
/*
 * The events that the model takes itself, before any tracker: those about the capture, about loss,
 * and about which threads and CPUs exist. The handlers run on the capture thread, and their `self`
 * is the model.
 */
#pragma once

#include "state/model/tracker.h"

extern const struct subscription model_events[];
