/* SPDX-License-Identifier: MIT */
/*
 * Loads the USDT program, and puts it on places in files. Each attachment is a descriptor, and
 * nothing is pinned. So the kernel removes the breakpoints and lowers the semaphores when tracetop
 * ends, however it ends. The attacher's worker opens and uses the loader; the capture thread reads
 * its ring and `shared`.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "ingest/usdt/usdt_record.h"

struct usdt_loader {
	struct usdt_bpf *object;
	struct usdt_globals *shared; /* mapped from the kernel */
	int ring_fd;
	uint32_t pmu_type; /* perf's, for uprobes; 0 where one link can hold many (Linux 6.6) */
};

struct uprobe {
	uint64_t offset; /* in the file */
	uint64_t semaphore; /* the same, or 0 */
	uint32_t site;
};

struct usdt_loader *usdt_loader_open(uint64_t ring_bytes, GError **error);
void usdt_loader_close(struct usdt_loader *loader);

/* These return an errno, or 0. */
int usdt_loader_describe(const struct usdt_loader *loader, uint32_t index,
			 const struct usdt_site *site);
/* Attaches an array of struct uprobe in all processes. Appends descriptors to `links`. */
int usdt_loader_attach(const struct usdt_loader *loader, int file, const GArray *uprobes,
		       bool at_return, GArray *links);
