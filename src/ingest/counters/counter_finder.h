/* SPDX-License-Identifier: MIT */
/*
 * Finds counter pages, on a thread of its own: those that programs hand over as they make them, and
 * those under /proc. Its functions are for the thread that owns the source.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/terms.h"
#include "counter/page.h"

struct found_page {
	int32_t pid;
	char comm[COMM_SIZE];
	ino_t inode; /* the same page may be found more than once */
	GError *error; /* why it cannot be read; it then has no mapping and no descriptor */
	bool unsealed; /* that error may yet go away */
	const struct counter_page *page; /* sealed against shrinking */
	int fd;
};

void found_page_free(struct found_page *found);
/* Whether its owner has exited or called exec. */
bool found_page_ended(const struct found_page *found);
/* Reads the owner's present name, if it still has one. */
void found_page_rename(struct found_page *found);

struct counter_finder;

struct counter_finder *counter_finder_new(GError **error);
void counter_finder_free(struct counter_finder *finder);

/* Waits, briefly, until every page that has been handed over so far can be taken. */
void counter_finder_settle(struct counter_finder *finder);
/* The next page, which the caller then owns, or NULL. */
struct found_page *counter_finder_take(struct counter_finder *finder);
