/* SPDX-License-Identifier: MIT */
/*
 * Guesses which binaries COMMAND will run, so that their probes can be attached before it starts. A
 * wrong guess does no harm: whatever COMMAND maps is noticed a moment later. It keeps no state.
 */
#pragma once

#include <glib.h>

/* These append paths for g_free(). */

/* The programs that its words name, since `env` and `taskset` run another, and their interpreters.
 */
void command_files_add_programs(GPtrArray *paths, char *const *argv);
/* The libraries that a binary needs. Both lists have colons between their items, or are NULL. */
void command_files_add_libraries(GPtrArray *paths, const char *binary, const char *libraries,
				 const char *folders);
/* Resolves links, and leaves out what does not exist or is there already. False if it is missing.
 */
gboolean command_files_add(GPtrArray *paths, const char *path);
