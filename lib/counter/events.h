/* SPDX-License-Identifier: MIT */
/* The library's LTTng-UST provider. LTTng reads this header several times over. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER tracetop_counter
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "counter/events.h"

#if !defined(COUNTER_EVENTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define COUNTER_EVENTS_H

#include <lttng/tracepoint.h>

/* clang-format off */
#define COUNTER_EVENT_ARGS \
	LTTNG_UST_TP_ARGS(const char *, provider, const char *, name, int32_t, pid, int64_t, value)

LTTNG_UST_TRACEPOINT_EVENT_CLASS(tracetop_counter, value, COUNTER_EVENT_ARGS,
	LTTNG_UST_TP_FIELDS(
		lttng_ust_field_string(provider, provider)
		lttng_ust_field_string(name, name)
		lttng_ust_field_integer(int32_t, pid, pid)
		lttng_ust_field_integer(int64_t, value, value)))

LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(tracetop_counter, value, tracetop_counter, created,
	COUNTER_EVENT_ARGS)
LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(tracetop_counter, value, tracetop_counter, report,
	COUNTER_EVENT_ARGS)
LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(tracetop_counter, value, tracetop_counter, destroyed,
	COUNTER_EVENT_ARGS)
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
