/* SPDX-License-Identifier: MIT */
/*
 * The processes that have ended, as a snapshot lists them. A record never changes, and an interval
 * and the totals share it, so any thread may read it.
 */
#pragma once

#include <glib.h>

#include "state/public/thread_stats.h"

struct failed_call {
	const char *syscall; /* interned; NULL if there was none */
	int error;
	char *path; /* a label, or NULL */
};

struct exit_record {
	struct actor process; /* its id is the process_id, and its tid the pid */
	struct actor parent; /* likewise, or ACTOR_NONE */
	struct actor killer; /* the process that sent the fatal signal, or ACTOR_NONE */
	int32_t ppid;
	bool selected;
	bool has_status;
	bool wrote; /* any bytes at all, such as an error message */
	bool start_seen; /* otherwise `run_ns` covers only the time that was traced */
	int status; /* as waitpid() gives it */
	char *cmdline; /* a label, or NULL */
	uint64_t start_ns; /* 0 if unknown */
	uint64_t end_ns;
	uint64_t exiting_ns; /* when it began to exit; its parent may act before `end_ns` */
	uint64_t run_ns;
	struct failed_call last_failure;

	/* With COMMAND: for how long it alone was at work, and when it began to be so longest. */
	bool has_alone;
	uint64_t alone_ns;
	uint64_t alone_since_ns;

	/* How often in a row its parent has started this command line and seen it fail so. */
	uint32_t failures_in_a_row;
	uint64_t failing_since_ns;
};

struct exit_report {
	GPtrArray *records; /* of struct exit_record: the failed first, and then the newest */
};

/* Zeroed, with one reference. */
struct exit_record *exit_record_new(void);
struct exit_record *exit_record_ref(struct exit_record *record);
void exit_record_unref(void *record);
void exit_report_free(struct exit_report *report);

static inline bool exit_record_failed(const struct exit_record *record)
{
	return record->has_status && record->status;
}

static inline uint64_t exit_record_duration_ns(const struct exit_record *record)
{
	return record->start_ns ? record->end_ns - MIN(record->start_ns, record->end_ns) : 0;
}
