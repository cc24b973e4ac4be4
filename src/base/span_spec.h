/* SPDX-License-Identifier: MIT */
/*
 * The two forms of --span: "BEGIN,END", which are patterns of event names, and "FILE:FUNCTION".
 * Any thread may call these.
 */
#pragma once

#include <fnmatch.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* The events of a function's span are called as the span is, with these endings. */
#define SPAN_ENTRY ":entry"
#define SPAN_RETURN ":return"

enum span_edge {
	SPAN_BEGINS = 1 << 0,
	SPAN_ENDS = 1 << 1,
};

static inline bool span_is_function(const char *span)
{
	return !strchr(span, ',');
}

static inline bool span_is_valid(const char *span)
{
	const char *middle = strchr(span, span_is_function(span) ? ':' : ',');

	return middle && middle != span && middle[1] && !strchr(middle + 1, ',');
}

/* What an event of this name is to the span: any of enum span_edge. */
static inline uint8_t span_edges(const char *span, const char *name)
{
	if (span_is_function(span)) {
		const char *ending = g_str_has_prefix(name, span) ? name + strlen(span) : "";

		return (strcmp(ending, SPAN_ENTRY) ? 0 : SPAN_BEGINS) |
		       (strcmp(ending, SPAN_RETURN) ? 0 : SPAN_ENDS);
	}

	g_auto(GStrv) ends = g_strsplit(span, ",", 2);

	return (fnmatch(ends[0], name, 0) ? 0 : SPAN_BEGINS) |
	       (fnmatch(ends[1], name, 0) ? 0 : SPAN_ENDS);
}
