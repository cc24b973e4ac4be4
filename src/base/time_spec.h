/* SPDX-License-Identifier: MIT */
/*
 * A time in a capture as a user spells it, for the g key, --from and --to. It keeps no state, so
 * any thread may call it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define TIME_SPEC_EXAMPLES "14:02:10, 2026-12-31 03:00, 90s, -2m or 50%"

enum time_spec_kind {
	TIME_NOT_GIVEN,
	TIME_OF_DAY, /* 14:02 or 14:02:10.5, in the local time zone */
	TIME_ON_DATE, /* 2026-12-31, or that with a space or a T and a time of day */
	TIME_AFTER_START, /* 90s */
	TIME_BEFORE_END, /* -2m */
	TIME_SHARE, /* 50% */
};

struct time_spec {
	enum time_spec_kind kind;
	int year, month, day, hour, minute;
	uint64_t ns; /* past that minute, after the start or before the end */
	double share; /* from 0 to 1 */
};

/* The time that a capture covers. */
struct time_extent {
	uint64_t start_ns;
	uint64_t end_ns;
	int64_t wall_offset_ns; /* as in a snapshot */
};

struct time_text {
	char text[40];
};

/* A time as a date that time_spec_parse() takes, or without a wall clock as "+12.5 s". */
struct time_text time_extent_text(const struct time_extent *extent, uint64_t ns);

bool time_spec_parse(const char *text, struct time_spec *spec);

static inline bool time_spec_needs_end(const struct time_spec *spec)
{
	return spec->kind == TIME_BEFORE_END || spec->kind == TIME_SHARE;
}

/*
 * The result may lie outside the extent. A time of day is the last such time within the extent, or
 * else the nearest. False if the spec needs the wall clock and the extent has none.
 */
bool time_spec_resolve(const struct time_spec *spec, const struct time_extent *extent,
		       uint64_t *ns);

/*
 * Narrows the extent to --from and --to, leaving 0 and UINT64_MAX for what was not given. Fails
 * with ERROR_USAGE. A time of day in `to` is the first such time after `from`.
 */
bool time_spec_choose_part(const struct time_spec *from, const struct time_spec *to,
			   struct time_extent *extent, GError **error);
