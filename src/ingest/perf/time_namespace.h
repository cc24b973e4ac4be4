/* SPDX-License-Identifier: MIT */
/*
 * A time namespace shifts CLOCK_MONOTONIC. perf stamps its records with the kernel's own clock, and
 * an application stamps its events with its namespace's, so both may differ from clock_now_ns().
 * This module has no state. It reads /proc, so it is for the main thread and for workers.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define TIME_NAMESPACE_ROOT 0xeffffffa /* a fixed inode number */

struct time_namespace {
	uint32_t inode;
	int64_t monotonic_ns; /* what it adds to the kernel's clocks */
	int64_t boottime_ns;
};

/* False if the process has gone, or is not ours to inspect. */
bool time_namespace_of(int32_t pid, struct time_namespace *namespace);
/* tracetop's own. It is the root one if the kernel has no time namespaces. */
struct time_namespace time_namespace_own(void);
/* Looks for a process in this namespace: first `likely_pid`, then every other. */
bool time_namespace_find(uint32_t inode, int32_t likely_pid, struct time_namespace *namespace);
