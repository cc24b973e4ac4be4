/* SPDX-License-Identifier: MIT */
/*
 * Another process's counter page, checked and mapped. Any local user can supply one, so nothing
 * about it is trusted. The counter finder opens it on its thread, and hands it to the sampler.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/terms.h"
#include "counter/page.h"

struct found_page {
	int32_t pid;
	uid_t uid; /* of whoever created the memfd */
	char comm[COMM_SIZE];
	ino_t inode; /* the same page may be found more than once */
	GError *error; /* why it cannot be read; it then has no mapping and no descriptor */
	bool unsealed; /* the error is a missing seal, which the owner may still add */
	const struct counter_page *page; /* sealed against shrinking */
	int fd;
	uint32_t counter_count; /* the slots in use, or 0 if unknown */
	bool was_sent; /* through the socket, so it was created a moment ago */
	int64_t clock_offset_ns; /* from the owner's time namespace to ours, or 0 if unknown */
};

/* What opening a page needs to know of this machine. */
struct page_opener {
	dev_t memfd_device;
	int64_t own_clock_offset_ns;
};

void page_opener_init(struct page_opener *opener);

/* Leaves `fd` open, and copies the page's header. On failure the result has an `error`. */
struct found_page *found_page_open(const struct page_opener *opener, int fd, int32_t pid,
				   struct counter_header *header);
void found_page_free(struct found_page *found);
/* Whether its owner has exited or called exec. */
bool found_page_ended(const struct found_page *found);
/* Reads the owner's current name, if it is still running. */
void found_page_update_comm(struct found_page *found);
