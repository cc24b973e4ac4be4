/* SPDX-License-Identifier: MIT */
/*
 * The files of recordings under one directory. They are written in segments, a file for each CPU,
 * and the oldest segments are deleted to keep the total within a bound. Nothing that the store did
 * not make is ever written or deleted. The recorder owns the store of --record, and a job that
 * saves the last seconds owns its own. Once the writer has started, only that thread uses a store.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define STORE_STALL_PREFIX "stall-"

struct store;
/* The directory of one recording. */
struct folder;

/* Makes the directory if need be. With `exclusive`, fails if it holds a recording. */
struct store *store_open(const char *directory, uint64_t max_bytes, bool exclusive, GError **error);
/* Its folders must have been closed. */
void store_close(struct store *store);
/* Whether the disk has room that is worth another try. */
bool store_has_room(const struct store *store);
bool store_has_deleted(const struct store *store);

/*
 * In a new subdirectory called `name`, or something like it; with NULL, in the store's own.
 * With `compressed`, the names of its files say so.
 */
struct folder *folder_open(struct store *store, const char *name, bool compressed, GError **error);
void folder_close(struct folder *folder);
/* What to give tracetop to replay it. */
const char *folder_path(const struct folder *folder);
bool folder_is_compressed(const struct folder *folder);

/* Replaces the metadata in one step. */
bool folder_set_metadata(struct folder *folder, const GString *text, GError **error);
/* Writes whole packets or frames to a CPU's file in the current segment, at or before its end. */
bool folder_write(struct folder *folder, uint32_t cpu, uint64_t offset, const void *data,
		  size_t size, GError **error);
/* What is written from now on goes to a new segment. */
void folder_end_segment(struct folder *folder);
/* The size at which a segment should end. */
uint64_t folder_segment_limit(const struct folder *folder);
