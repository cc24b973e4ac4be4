/* SPDX-License-Identifier: MIT */
/*
 * Units of time, and the clock that live sources stamp their events with. Any thread may call it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

static inline uint64_t clock_read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_now_ns(void)
{
	return clock_read_ns(CLOCK_MONOTONIC);
}

/* The CPU time of all of a process's threads. If it has gone, `*ns` stays as it is. */
static inline bool clock_process_cpu_ns(pid_t pid, uint64_t *ns)
{
	struct timespec used;
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &used))
		return false;
	*ns = (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
	return true;
}

/* The time since the epoch, less clock_now_ns(). */
static inline int64_t clock_wall_offset_ns(void)
{
	return (int64_t)(clock_read_ns(CLOCK_REALTIME) - clock_now_ns());
}
