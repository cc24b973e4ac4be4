/* SPDX-License-Identifier: MIT */
/*
 * Follows interrupts as they nest on each CPU, and fills in a snapshot's `irqs`. The figures are in
 * the model's CPUs and in its name table, on the capture thread.
 */
#pragma once

#include "state/model/tracker.h"

extern const struct tracker_ops irq_tracker;
