/* SPDX-License-Identifier: MIT */
/*
 * What the main thread can ask of the capture thread. Requests travel through the snapshot queue,
 * which copies their text.
 */
#pragma once

#include <stdint.h>

enum request_type {
	REQUEST_STOP, /* end the capture. number: not 0 if the view should end too */
	REQUEST_TOTALS, /* number: 1 to publish totals now and with each interval, 0 to cease */
	REQUEST_WATCH, /* number: the local tid whose stacks and affinity to follow, or 0 */
	REQUEST_RETRY, /* try shed probes again now */
	REQUEST_DETAIL, /* number: 1 while the screen needs traced syscalls, and then 0 */
	REQUEST_SAVE, /* write the last seconds as a recording; a notice says where */
	REQUEST_SEEK, /* number: bring this interval of a trace into the history */
	REQUEST_LIST_EVENTS, /* find out which UST tracepoints the applications have */
	REQUEST_ENABLE_UST, /* text: capture this PROVIDER:NAME too */
};

struct request {
	enum request_type type;
	int64_t number;
	const char *text;
};
