/* SPDX-License-Identifier: MIT */
/*
 * Backs a process's counter page with a memfd, and sends that to the running tracetops. The caller
 * holds the library's lock. Only system calls are made, so it is safe in a signal handler.
 */
#pragma once

#include <sys/types.h>

#include "counter/page.h"

struct counter_memfd {
	int fd; /* or -1 */
	dev_t device;
	ino_t inode;
};

/* Maps a new memfd over `page`, and fills in the header. On failure the page stays private. */
void counter_memfd_open(struct counter_memfd *memfd, struct counter_page *page);
/* Hands the page to the observers that are running. Later ones find it under /proc. */
void counter_memfd_announce(const struct counter_memfd *memfd);
/* Closes the descriptor, unless the program has closed it and its number means something else. */
void counter_memfd_close(struct counter_memfd *memfd);
