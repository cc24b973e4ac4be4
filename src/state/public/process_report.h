/* SPDX-License-Identifier: MIT */
/*
 * The part of a snapshot that top shows too: the machine's load, memory and network traffic, and
 * the names of users. What is known of each process is in its threads' identities. The snapshot
 * owns the report, and any thread may read it.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* As of the end of the snapshot. */
struct machine_status {
	double load[3]; /* the averages over 1, 5 and 15 minutes */
	uint64_t uptime_ns;
	uint64_t total_bytes;
	uint64_t available_bytes;
	uint64_t cache_bytes;
	uint64_t dirty_bytes;
	uint64_t swap_total_bytes;
	uint64_t swap_used_bytes;
	char interface[16]; /* the busiest network interface of the last interval, or empty */
	uint64_t receive_rate; /* its bytes a second */
	uint64_t send_rate;
};

struct process_report {
	bool has_machine;
	struct machine_status machine;
	GHashTable *users; /* names by uid; shared with other reports, and never changed */
};

/* These take a NULL report, and return NULL for what is unknown. */
const struct machine_status *process_report_machine(const struct process_report *report);
const char *process_report_user(const struct process_report *report, uint32_t uid);
void process_report_free(struct process_report *report);
