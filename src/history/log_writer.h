/* SPDX-License-Identifier: MIT */
/*
 * --log: writes each interval to a directory, and removes the oldest files to stay within a size.
 * A worker does all the encoding and I/O. The pipeline owns the writer, and calls it from one
 * thread at a time.
 */
#pragma once

#include "base/error.h"
#include "state/public/snapshot.h"

#define LOG_MIN_BYTES (1 << 20)
#define LOG_DEFAULT_BYTES (1 << 30)

struct log_writer_config {
	const char *directory; /* must outlive the writer */
	uint64_t max_bytes; /* 0 for the default */
	/* The intervals come from a trace: none is dropped, and this machine's clock is not theirs.
	 */
	bool from_trace;
	/* Any thread may call it. NULL text withdraws the topic's notice. */
	void (*notify)(void *context, const char *topic, const char *text);
	void *context;
};

/* Fails if the directory cannot be written, or another process is logging to it. */
struct log_writer *log_writer_open(const struct log_writer_config *config, GError **error);
/* Takes its own reference. In a live capture it never waits, and no later failure ends the log. */
void log_writer_add(struct log_writer *writer, struct snapshot *snapshot);
/* Waits for the disk. Fails if the log of a trace lacks intervals. */
bool log_writer_close(struct log_writer *writer, GError **error);
