/* SPDX-License-Identifier: MIT */
/*
 * Finds counter pages: those that programs send to tracetop's socket, and those under /proc. The
 * search runs on the counter worker. The counter source owns the finder, and calls these functions
 * on the capture thread.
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
	bool unsealed; /* the error is a missing seal, which the owner may still add */
	const struct counter_page *page; /* sealed against shrinking */
	int fd;
};

void found_page_free(struct found_page *found);
/* Whether its owner has exited or called exec. */
bool found_page_ended(const struct found_page *found);
/* Reads the owner's current name, if it is still running. */
void found_page_update_comm(struct found_page *found);

struct counter_finder;

struct counter_finder *counter_finder_new(GError **error);
void counter_finder_free(struct counter_finder *finder);

/* Waits briefly until every page that has been sent so far can be taken. */
void counter_finder_flush(struct counter_finder *finder);
/* The next page, which the caller then owns, or NULL. */
struct found_page *counter_finder_take(struct counter_finder *finder);
