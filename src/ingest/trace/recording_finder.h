/* SPDX-License-Identifier: MIT */
/* Finds the recordings at a path, and the files that each is made of. */
#pragma once

#include "event/event_classes.h"

struct stream_file {
	uint32_t segment;
	uint32_t cpu;
	uint64_t bytes;
};

struct recording {
	char *path; /* of the directory with the metadata */
	struct catalog_env env;
	GArray *files; /* struct stream_file, by segment and CPU; each segment starts with CPU 0 */
	char *lost_file; /* the first for want of which a later segment is left out, or NULL */
	uint64_t begin_ns;
	uint64_t end_ns;
};

/*
 * The recordings in order of time, as struct recording. NULL with no error if there are none, or
 * other traces too. Fails unless they can be played one after another.
 */
GPtrArray *shelf_find(const char *path, GError **error);
struct catalog *recording_read_catalog(const struct recording *recording, GError **error);
/* The caller frees it. */
char *recording_file_path(const struct recording *recording, const struct stream_file *file);
/* Like pread(), but it opens the file for the while, and takes only a regular one. */
gssize shelf_read(const char *path, void *into, size_t size, uint64_t offset);
