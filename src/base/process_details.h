/* SPDX-License-Identifier: MIT */
/*
 * What is known of a process beyond its ids and its name: its command line, its user and its
 * memory. Details never change once they are shared; a change makes new ones. They are
 * reference-counted, and any thread may hold them. NULL is valid, and means that nothing is known.
 */
#pragma once

#include <stdint.h>

/* Recordings store these values. */
enum process_known {
	PROCESS_UID = 1 << 0,
	PROCESS_MEMORY = 1 << 1,
	PROCESS_CPU_TIME = 1 << 2,
};

struct process_details {
	uint64_t version; /* of two details of one process, the newer has the higher */
	uint8_t known; /* enum process_known */
	uint32_t uid; /* the effective one */
	uint64_t rss_bytes; /* PROCESS_MEMORY covers these four */
	uint64_t shared_bytes;
	uint64_t swap_bytes;
	uint64_t virtual_bytes;
	uint64_t peak_rss_bytes; /* 0 if unknown */
	uint64_t cpu_time_ns; /* since the process started */
	char *cmdline; /* a label: the arguments with spaces between; NULL if unknown */
};

/* New details, a version after `old`, with the values of `values`. */
struct process_details *process_details_new(const struct process_details *old,
					    const struct process_details *values);
struct process_details *process_details_ref(struct process_details *details);
void process_details_unref(struct process_details *details);
/* Stores details whose reference the caller hands over. */
void process_details_take(struct process_details **place, struct process_details *details);
