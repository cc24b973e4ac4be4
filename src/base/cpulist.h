/* SPDX-License-Identifier: MIT */
/* Parses the kernel's lists of CPUs. It keeps no state, so any thread may call it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Marks the CPUs below `limit` of a list such as "0,2-3". Returns one more than the highest. */
uint32_t cpulist_parse(const char *list, bool *marks, uint32_t limit);
