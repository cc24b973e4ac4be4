/* SPDX-License-Identifier: MIT */
/*
 * Reads the counters in one mapped page, whose process may change any byte at any moment. The
 * counter sampler owns one reader for each page, and uses it on its worker.
 */
#pragma once

#include "base/error.h"
#include "counter/page.h"
#include "event/event.h"

/* A sample together with its strings; the sample's own pointers are NULL. */
struct counter_reading {
	struct counter_sample sample;
	char comm[COMM_SIZE];
	char provider[COUNTER_NAME_SIZE];
	char name[COUNTER_NAME_SIZE];
};

/* The caller sets the members up to `comm`, and zeroes the rest. */
struct counter_reader {
	const struct counter_page *page;
	int32_t local_pid;
	uint64_t since_ns; /* counters created before this and gone by the first read are ignored */
	int64_t clock_offset_ns; /* added to the page's times */
	uint64_t absent_ns; /* a time at which no unread counter existed yet, or 0 if none is known
			     */
	char comm[COMM_SIZE];

	uint64_t missed; /* counters that had no slot, or lost it unread; the caller resets this */
	uint32_t slot_end; /* as last checked */
	uint32_t row_end;
	uint32_t refused;
	GArray *states;
};

/* Validates the header of a file of this size. */
bool counter_header_check(const struct counter_header *header, uint64_t file_size, GError **error);

/* Validates how many slots and rows the next read covers, and gives its cost in cells. */
bool counter_reader_check(struct counter_reader *reader, uint64_t *cost, GError **error);
/* Appends a reading of each counter. New counters take their ids from `last_id`. */
bool counter_reader_read(struct counter_reader *reader, bool ended, uint64_t *last_id,
			 GArray *readings, GError **error);
/* Appends a last reading of each counter that has not had one, without touching the page. */
void counter_reader_finish(struct counter_reader *reader, GArray *readings);
