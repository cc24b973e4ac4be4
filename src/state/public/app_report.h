/* SPDX-License-Identifier: MIT */
/*
 * The part of a snapshot that is about applications: counters, events and spans. It belongs to its
 * snapshot, and any thread may read it.
 */
#pragma once

#include "base/code_place.h"
#include "base/fields.h"
#include "state/public/thread_stats.h"

/* The process that a row belongs to. */
struct app_owner {
	uint32_t process_id; /* as in thread_identity; 0 if unknown or folded */
	int32_t pid; /* or NO_ID */
	char comm[COMM_SIZE]; /* empty if unknown */
	bool selected;
};

struct counter_record {
	struct app_owner owner;
	uint64_t id; /* the same in every snapshot */
	char *provider;
	char *name;
	int64_t value;
	int64_t delta;
	uint64_t delta_ns; /* the time that `delta` covers; 0 for the snapshot's own length */
	bool has_delta; /* false until there is an earlier value to compare with */
	bool exited;
};

/* The range and the sum of one numeric, top-level field of a payload. */
struct field_stats {
	char *name;
	struct field min; /* with their own type, and no name */
	struct field max;
	double sum;
	uint64_t count;
};

struct event_record {
	struct app_owner owner;
	char *name;
	uint64_t count;
	uint64_t last_ns;
	bool has_last;
	uint32_t last_count;
	struct field *last; /* the newest payload; the record owns all that it points to */
	uint32_t stats_count;
	struct field_stats *stats;
	struct code_place place; /* that emitted the newest; all 0 if unknown */
};

/* How a thread spent some time. The first five add up to that time. */
struct span_parts {
	uint64_t run_ns;
	uint64_t wait_ns;
	uint64_t sleep_ns;
	uint64_t blocked_ns;
	uint64_t unknown_ns;
	uint64_t held_up_ns; /* in sleeps and blocks that another thread ended */
};

#define SPAN_SLOWEST 5

struct span_instance {
	struct actor thread;
	uint64_t start_ns;
	uint64_t duration_ns;
	struct span_parts parts;
	struct actor holder; /* that ended the longest of those sleeps, if there was one */
	char *text; /* a label: what it was about, such as its query; or NULL */
};

struct span_record {
	struct app_owner owner;
	char *name; /* as in --span; NULL for a traced function, which `function` gives */
	struct code_place function;
	struct hist time;
	struct span_parts parts;
	uint32_t slowest_count;
	struct span_instance slowest[SPAN_SLOWEST]; /* slowest first */
};

struct app_report {
	uint32_t counter_count;
	uint32_t event_count;
	uint32_t span_count;
	struct counter_record *counters;
	struct event_record *events;
	struct span_record *spans;
	uint64_t counters_left_out; /* for want of room; the other tables fold into "(others)" */
	size_t bytes;
};

void app_report_free(struct app_report *report);
