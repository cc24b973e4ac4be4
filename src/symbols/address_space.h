/* SPDX-License-Identifier: MIT */
/*
 * The executable mappings of every process, from perf's side-band records and /proc/PID/maps. A
 * stack is unwound some time after it was taken, so an address space outlives its process's exit or
 * execve by a few seconds. The unwinder owns the table and uses it on its one thread.
 */
#pragma once

#include <glib.h>

#include "base/intmap.h"
#include "symbols/parser_protocol.h"

#define ANCESTOR_COUNT 3

struct mapping {
	struct parser_mapping range;
	char *path; /* a label, for MAPPING_FILE */
	uint64_t inode;
	uid_t owner; /* of the file, once it has been opened */
	uint64_t seen_ns; /* when the file was first known to be mapped */
	bool mapped_then; /* and it was not before */
};

/* What one process has mapped, from a fork or an execve to the next execve or its exit. */
struct address_space {
	uint64_t id;
	pid_t pid; /* 0 for a file that is read by its path alone */
	pid_t ancestors[ANCESTOR_COUNT]; /* the parent first; 0 if unknown */
	GArray *mappings; /* struct mapping, by address */
	bool complete; /* it was followed from its start, or read from /proc */
	bool replaced; /* its pid has a later address space */
	bool exited; /* its first thread has */
	bool forked; /* it began as a copy of its parent's */
	uint64_t start_ns;
	uint64_t expiry_ns;
	uint64_t next_read_ns; /* /proc is not read for it before then */
	unsigned int read_count;
	struct address_space *earlier; /* of the same pid */

	/* For hints.c */
	bool flags_read;
	bool keeps_frame_pointer;
};

/* All zeroes is an empty table. */
struct address_spaces {
	struct intmap by_pid; /* the latest of each */
	uint64_t last_id;
	size_t mapping_count;
};

void address_spaces_clear(struct address_spaces *spaces);

void address_spaces_mmap(struct address_spaces *spaces, pid_t pid, uint64_t time_ns,
			 const struct code_mapping *mapping);
void address_spaces_fork(struct address_spaces *spaces, pid_t pid, uint64_t time_ns, pid_t parent);
void address_spaces_exec(struct address_spaces *spaces, pid_t pid, uint64_t time_ns);
void address_spaces_exit(struct address_spaces *spaces, pid_t pid, uint64_t time_ns);
void address_spaces_expire(struct address_spaces *spaces, uint64_t now_ns);
/* Each will be read from /proc again at its next use. */
void address_spaces_distrust(struct address_spaces *spaces);

/*
 * The one that this stack was taken in, which lasts until the next change of the table. It reads
 * /proc if need be, and so may block. NULL if that address space has been forgotten.
 */
struct address_space *address_spaces_find(struct address_spaces *spaces,
					  const struct raw_stack *raw);
/* Reads /proc again, unless it did so lately. Returns whether it did. */
bool address_spaces_refresh(struct address_spaces *spaces, struct address_space *space, pid_t tid);

static inline struct mapping *address_space_mapping(const struct address_space *space, size_t index)
{
	return index < space->mappings->len ? &g_array_index(space->mappings, struct mapping, index)
					    : NULL;
}
