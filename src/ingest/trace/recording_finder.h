/* SPDX-License-Identifier: MIT */
/*
 * Finds the recordings at a path, and the files that each is made of. The caller owns what these
 * functions return. They keep no state, so any thread may call them.
 */
#pragma once

#include "ingest/trace/compressed_file.h"
#include "ingest/trace/recording_rules.h"

struct recording_file {
	uint32_t segment;
	uint32_t cpu;
	uint64_t bytes; /* of its plain form */
	struct compressed_file *compressed; /* NULL if it is plain or missing */
};

struct recording {
	char *path; /* of the directory with the metadata */
	bool compressed; /* its metadata is */
	struct recording_env env;
	GArray *files; /* struct recording_file, by segment and CPU */
	uint64_t begin_ns;
	uint64_t end_ns;
};

/*
 * The recordings in order of time, as struct recording. NULL with no error if there are none, or
 * other traces too. Fails unless they can be played one after another.
 */
GPtrArray *recordings_find(const char *path, GError **error);
struct recording_rules *recording_read_rules(const struct recording *recording, GError **error);
/* The caller frees it. */
char *recording_file_path(const struct recording *recording, const struct recording_file *file);
