/* SPDX-License-Identifier: MIT */
/*
 * Puts a counter page where observers can find it. Only system calls, so safe in signal handlers.
 */
#pragma once

#include <sys/types.h>

#include "counter/page.h"

struct share {
	int fd; /* or -1 */
	dev_t device;
	ino_t inode;
};

/* Replaces the memory at `page` with a memfd's, and fills in the header. Else it stays private. */
void share_open(struct share *share, struct counter_page *page);
/* Hands the page to the observers that are running. Later ones find it under /proc. */
void share_announce(const struct share *share);
/* Closes the descriptor, unless the program has closed it and its number means something else. */
void share_close(struct share *share);
