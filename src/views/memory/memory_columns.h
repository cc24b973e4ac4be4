/* SPDX-License-Identifier: MIT */
/* The columns that say what memory costs a thread or a group of them. Main thread only. */
#pragma once

#include "views/column.h"

/* For threads, processes, commands and cgroups. */
extern const struct column memory_columns[];
/* For cgroups alone: their use and their limits. */
extern const struct column cgroup_memory_columns[];
