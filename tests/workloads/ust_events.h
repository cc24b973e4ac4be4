/* SPDX-License-Identifier: MIT */
/* The tracepoints of the ust_app workload. LTTng reads this header several times over. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER work
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "../tests/workloads/ust_events.h"

#if !defined(UST_EVENTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define UST_EVENTS_H

#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT(work, begin, LTTNG_UST_TP_ARGS(int, id),
	LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int, id, id)))
LTTNG_UST_TRACEPOINT_EVENT(work, end, LTTNG_UST_TP_ARGS(int, id),
	LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int, id, id)))
LTTNG_UST_TRACEPOINT_EVENT(work, tick, LTTNG_UST_TP_ARGS(long, number),
	LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(long, number, number)))
LTTNG_UST_TRACEPOINT_EVENT(work, bytes, LTTNG_UST_TP_ARGS(const char *, data, unsigned int, size),
	LTTNG_UST_TP_FIELDS(lttng_ust_field_sequence_text(char, data, data, unsigned int, size)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
