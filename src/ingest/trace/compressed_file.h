/* SPDX-License-Identifier: MIT */
/*
 * Reads a file of a compressed recording (event/recording_frames.h) as if it were the plain one,
 * and trusts none of it. Whatever is damaged reads as zeroes, which are no packet. The file does
 * not stay open. Its owner uses it on one thread at a time.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct compressed_file;

/* Lists the frames. A file that cannot be read has none. */
struct compressed_file *compressed_file_open(const char *path);
void compressed_file_free(struct compressed_file *file);

/* The size of the plain file. */
uint64_t compressed_file_size(const struct compressed_file *file);
/* As pread() on the plain file. It keeps the last frame that it decoded. */
ssize_t compressed_file_read(struct compressed_file *file, void *into, size_t size,
			     uint64_t offset);
/* Frees that frame. */
void compressed_file_drop_cache(struct compressed_file *file);
