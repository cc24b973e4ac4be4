/* SPDX-License-Identifier: MIT */
/* Applies --pid, --comm, --user and --cgroup to intervals that have been read from a log. */
#pragma once

#include "state/public/snapshot.h"
#include "state/public/state_config.h"

/* Does nothing without those options. The snapshot must not have been shared yet. */
void log_select(struct snapshot *snapshot, const struct state_config *config);
