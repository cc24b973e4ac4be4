/* SPDX-License-Identifier: MIT */
/*
 * What the main thread can ask of the capture thread, and the state machine of the sources. The
 * main thread's requests travel through the snapshot queue, which copies their text. Those of the
 * state machine (state/model/source_requests.h) have no text.
 */
#pragma once

#include <stdint.h>

struct process_wants;

#define REQUEST_ALL_PROCESSES (-1)

enum request_type {
	REQUEST_STOP, /* end the capture. number: not 0 if the view should end too */
	REQUEST_TOTALS, /* number: 1 to publish totals now and with each interval, 0 to cease */
	REQUEST_WATCH, /* number: the local tid whose affinity to follow, or 0 */
	REQUEST_RETRY, /* try shed probes again now */
	REQUEST_DETAIL, /* number: 1 while the screen needs traced syscalls, and then 0 */
	REQUEST_SAVE, /* write the last seconds as a recording; a notice says where */
	REQUEST_SEEK, /* number: bring this interval of a trace into the history */
	REQUEST_LIST_EVENTS, /* find out which UST tracepoints the applications have */
	REQUEST_ENABLE_UST, /* text: capture this PROVIDER:NAME too */
	REQUEST_LIST_PROBES, /* find out which USDT probes they have. number: a local pid, or 0 */
	REQUEST_ENABLE_USDT, /* text: capture these probes too, given as to --usdt */
	REQUEST_ADD_SPAN, /* text: time this BEGIN,END too */
	REQUEST_LIST_THREADS, /* describe every thread again */
	/* number: the local pid whose sleeps all get stacks, REQUEST_ALL_PROCESSES, or 0 */
	REQUEST_SLEEP_STACKS,

	/* From the pipeline. */
	REQUEST_LAST_SAMPLE, /* the capture ends with this interval */
	REQUEST_READ_PROCESSES, /* wants: what to read from /proc */

	/* From the state machine. */
	REQUEST_SELECT, /* number: a local pid that is selected now, or REQUEST_ALL_PROCESSES */
	REQUEST_UNSELECT, /* number: the local pid of a selected process that is gone */
	REQUEST_FOLLOW, /* number: the local tid of a thread whose stacks a wait chain needs */
};

struct request {
	enum request_type type;
	int64_t number;
	const char *text;
	const struct process_wants *wants;
};
