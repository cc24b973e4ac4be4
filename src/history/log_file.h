/* SPDX-License-Identifier: MIT */
/*
 * One file of a log: a header, a block of intervals with a record for each, and, once the file is
 * complete, an index. docs/dev/log-format.md has the bytes. One thread at a time may use a file.
 */
#pragma once

#include "base/error.h"
#include "history/snapshot_block.h"

#define LOG_FORMAT_VERSION 1

struct log_header {
	uint64_t run_id; /* the same in all the files that one process wrote */
	int64_t wall_offset_ns;
};

enum log_record_kind {
	LOG_RECORD_INTERVAL = 1,
	LOG_RECORD_INDEX = 2,
};

struct log_file_name {
	char text[32];
};

struct log_file_name log_file_name(uint64_t number);
/* The numbers of the log's files in this directory, rising. The caller unrefs the array. */
GArray *log_list_files(int directory);
/* Whether the path is a directory with a file of a log in it. */
bool log_is_at(const char *path);

/* ---- Writing. These append bytes for the caller to write. ---- */

void log_append_header(GString *out, const struct log_header *header);
void log_append_record(GString *out, enum log_record_kind kind, GBytes *piece);

/* ---- Reading. A failure's message says only what is wrong, for the caller to prefix. ---- */

struct log_file {
	int fd;
	uint64_t number;
	struct log_header header;
	uint64_t offset; /* of the next record */
	struct block_reader *block; /* the intervals before `offset`; NULL until log_file_begin() */
};

enum log_read_result {
	LOG_READ,
	LOG_END, /* at the end of the bytes so far, or of the intervals */
	LOG_CUT_SHORT, /* the writer was killed, or has not finished this record yet */
	LOG_DAMAGED,
};

/* `*file` is set only with LOG_READ, and `error` only with LOG_DAMAGED. */
enum log_read_result log_file_open(int directory, uint64_t number, struct log_file **file,
				   GError **error);
void log_file_close(struct log_file *file);
/* False if the file has no intact index. The caller clears the outline, whatever the result. */
bool log_file_read_index(const struct log_file *file, const struct rebase *rebase,
			 struct outline *outline);
void log_file_begin(struct log_file *file, const struct rebase *rebase);
/* Adds the next interval to `block`. After LOG_DAMAGED, call it no more. */
enum log_read_result log_file_read_next(struct log_file *file);
