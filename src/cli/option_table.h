/* SPDX-License-Identifier: MIT */
/*
 * The one list of options, for the parser, --help, the manual and the completions. It is constant,
 * so any thread may read it.
 */
#pragma once

#include <popt.h>

enum option {
	OPTION_BATCH = 1,
	OPTION_SUMMARY,
	OPTION_FORMAT,
	OPTION_OUTPUT,
	OPTION_DELAY,
	OPTION_ITERATIONS,
	OPTION_TABLE,
	OPTION_STACK_KIND,
	OPTION_SORT,
	OPTION_LIMIT,
	OPTION_PID,
	OPTION_COMM,
	OPTION_USER,
	OPTION_CGROUP,
	OPTION_ALL,
	OPTION_SOURCE,
	OPTION_BUFFER_SIZE,
	OPTION_SYSCALLS,
	OPTION_MAX_OVERHEAD,
	OPTION_STACKS,
	OPTION_SAMPLE_RATE,
	OPTION_DEBUGINFOD,
	OPTION_EVENT,
	OPTION_UST,
	OPTION_SPAN,
	OPTION_PERF_COUNTER,
	OPTION_NO_COUNTERS,
	OPTION_RECORD,
	OPTION_RECORD_SIZE,
	OPTION_TRIGGER,
	OPTION_COMPRESS,
	OPTION_FLIGHT_SIZE,
	OPTION_DUMP,
	OPTION_LOG,
	OPTION_LOG_SIZE,
	OPTION_FROM,
	OPTION_TO,
	OPTION_HISTORY,
	OPTION_HISTORY_SIZE,
	OPTION_CONFIG,
	OPTION_CHECK,
	OPTION_HELP,
	OPTION_VERSION,
	OPTION_COUNT
};

/* An entry's `val` is its enum option. */
extern const struct poptOption option_table[];

const char *option_name(enum option option);
void option_table_print_help(void);
