/* SPDX-License-Identifier: MIT */
/*
 * Matches event names against the lists of --ust and --event: shell patterns, of which those that
 * start with '!' exclude. The caller owns the lists, and any thread may call it.
 */
#pragma once

#include <fnmatch.h>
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
