/* SPDX-License-Identifier: MIT */
/* How an EVENT_SOFTIRQ_SERIES holds the times of each of its softirqs. Any thread may use this. */
#pragma once

#include <stdint.h>

/* `offset_ns` is from the entry of the first softirq of the series to the entry of this one. */
static inline uint64_t softirq_series_time(uint32_t offset_ns, uint32_t duration_ns)
{
	return (uint64_t)offset_ns << 32 | duration_ns;
}

static inline uint64_t softirq_series_offset_ns(uint64_t time)
{
	return time >> 32;
}

static inline uint64_t softirq_series_duration_ns(uint64_t time)
{
	return (uint32_t)time;
}
