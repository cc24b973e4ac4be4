/* SPDX-License-Identifier: MIT */
/*
 * Matches event names against the lists of --ust and --event: shell patterns, of which those that
 * start with '!' exclude. The caller owns the lists, and any thread may call it.
 */
#pragma once

#include <fnmatch.h>
#include <glib.h>
#include <stdbool.h>

/* Whether one of the patterns that exclude, or one of the others, matches. The list may be NULL. */
static inline bool patterns_match(char *const *patterns, const char *name, bool excluding)
{
	for (; patterns && *patterns; patterns++)
		if ((**patterns == '!') == excluding && !fnmatch(*patterns + excluding, name, 0))
			return true;
	return false;
}

static inline bool patterns_choose(char *const *patterns, const char *name)
{
	return patterns_match(patterns, name, false) && !patterns_match(patterns, name, true);
}

/* Appends a copy to a list for g_strfreev(), unless the list has it. */
static inline void patterns_add(char ***patterns, const char *pattern)
{
	guint length = *patterns ? g_strv_length(*patterns) : 0;

	if (length && g_strv_contains((const char *const *)*patterns, pattern))
		return;
	*patterns = g_renew(char *, *patterns, length + 2);
	(*patterns)[length] = g_strdup(pattern);
	(*patterns)[length + 1] = NULL;
}
