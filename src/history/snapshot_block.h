/* SPDX-License-Identifier: MIT */
/*
 * A block is a run of intervals that share their definitions and one zstd stream, which is what
 * makes each of them small. Each interval is one piece of the stream, and reading it takes the
 * pieces before it. One thread at a time may use a writer or a reader.
 */
#pragma once

#include "history/stored_interval.h"

struct rebase;

struct block_writer *block_writer_new(void);
void block_writer_free(struct block_writer *writer);
/* Both return the next piece, or NULL if it cannot be made. Then the block has to end. */
GBytes *block_write_snapshot(struct block_writer *writer, struct snapshot *snapshot);
GBytes *block_write_outline(struct block_writer *writer, const struct outline *outline);
/* The memory that a reader needs for the pieces so far. */
size_t block_writer_plain_bytes(const struct block_writer *writer);

struct block_reader *block_reader_new(const struct rebase *rebase);
void block_reader_free(struct block_reader *reader);
/* Takes the next piece, which may be anything. After a failure, add no more. */
bool block_reader_add(struct block_reader *reader, const void *piece, size_t size);
uint32_t block_reader_count(const struct block_reader *reader);
/*
 * NULL if the piece is invalid. The snapshot has no sequence, and its finding_log has only the
 * findings of this interval.
 */
struct snapshot *block_read_snapshot(struct block_reader *reader, uint32_t index);
/* The caller clears the outline, whatever the result. */
bool block_read_outline(struct block_reader *reader, uint32_t index, struct outline *outline);
