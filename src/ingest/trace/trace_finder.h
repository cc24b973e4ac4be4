/* SPDX-License-Identifier: MIT */
/*
 * Finds the traces at a path, or says what is there instead. The caller owns the arrays that are
 * returned. Nothing here has state, so any thread may call it.
 */
#pragma once

#include "ingest/source.h"

#define FIND_DEPTH_LIMIT 16
#define FIND_ENTRY_LIMIT 200000

/* The input's folders that hold a file called "metadata", in order of name. There is at least one.
 */
GPtrArray *find_traces(struct source_host *host, GError **error);
/* The paths of a folder's entries that are not hidden, in order of name. */
GPtrArray *find_entries(const char *folder, GError **error);
