/* SPDX-License-Identifier: MIT */
/* The parts of a snapshot_sum. Each starts as zeroes, and `_report` gives totals their copy of it.
 */
#pragma once

#include "base/intmap.h"
#include "state/exits/exit_list.h"

/* The most rows of each table. What does not fit is counted as left out. */
#define SUM_ROW_LIMIT 8192

/* The row with this key, of zeroes if it is new. NULL if there is no room for it. */
void *sum_row(struct intmap *rows, uint64_t key, size_t size, uint64_t *left_out);

struct thread_sums {
	struct intmap living; /* struct thread_record with writable statistics, by serial */
	GPtrArray *ended; /* packed records */
	size_t ended_bytes;
	struct intmap folds; /* like `living`, by command */
	uint32_t intervals;
};

void thread_sums_add(struct thread_sums *sums, const struct snapshot *interval);
/* Adds a thread that has ended to the one record of its command; and appends those, packed. */
void thread_sums_fold(struct thread_sums *sums, const struct thread_record *record);
void thread_sums_list_folds(const struct thread_sums *sums, GPtrArray *records);
void thread_sums_report(const struct thread_sums *sums, struct snapshot *totals);
void thread_sums_clear(struct thread_sums *sums);

struct report_sums {
	struct intmap locks;
	struct intmap peers;
	bool has_net;
	uint8_t coverage;
	struct exit_list exits;
};

/* `left_out` is indexed by enum left_out_kind. */
void report_sums_add(struct report_sums *sums, const struct snapshot *interval, uint64_t *left_out);
void report_sums_report(struct report_sums *sums, struct snapshot *totals);
void report_sums_clear(struct report_sums *sums);

struct app_sums {
	struct intmap counters;
	struct intmap events;
	struct intmap spans;
	bool any;
	uint64_t counters_left_out;
};

void app_sums_add(struct app_sums *sums, const struct snapshot *interval, uint64_t *left_out);
void app_sums_report(const struct app_sums *sums, struct snapshot *totals);
void app_sums_clear(struct app_sums *sums);
