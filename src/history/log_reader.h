/* SPDX-License-Identifier: MIT */
/*
 * Reads a log, also while it is being written. It numbers the intervals from 0, and puts those of
 * all runs and boots on one clock. What is damaged is named in a notice and left out. Any thread
 * may call these functions, but only one may call log_reader_refresh().
 */
#pragma once

#include "base/time_spec.h"
#include "history/stored_interval.h"

struct log_reader_config {
	const char *directory; /* must outlive the reader */
	struct time_spec from;
	struct time_spec to;
	void (*notify)(void *context, const char *topic, const char *text);
	void *context;
};

struct log_reader *log_reader_open(const struct log_reader_config *config, GError **error);
void log_reader_close(struct log_reader *reader);
/* Catches up with what has been written and dropped. Returns whether anything has. */
bool log_reader_refresh(struct log_reader *reader);

struct log_extent {
	uint64_t first; /* the oldest interval */
	uint64_t end; /* one more than the newest */
	struct time_extent times;
};

struct log_extent log_reader_extent(struct log_reader *reader);
/* Finds the newest interval with this time in it. If there is none, it gives the nearest and fails.
 */
bool log_reader_find(struct log_reader *reader, uint64_t time_ns, uint64_t *sequence);
/* The findings of the whole log, for the caller to unref. */
struct finding_log *log_reader_findings(struct log_reader *reader);

/* Keeps the file that one thread last read from. It starts as zeroes. */
struct log_cursor {
	struct log_file *file;
	bool damaged; /* past the intervals that the file has given */
};

void log_cursor_clear(struct log_cursor *cursor);
/*
 * NULL if the log has no such interval. One that turns out to be damaged has only its times, and no
 * `source`. The finding_log has only the interval's own findings.
 */
struct snapshot *log_reader_load(struct log_reader *reader, struct log_cursor *cursor,
				 uint64_t sequence);
