/* SPDX-License-Identifier: MIT */
/* The figures of each disk. The disk tracker owns them, and uses them on the capture thread. */
#pragma once

#include "base/intmap.h"
#include "state/io/disk_usage.h"

struct disk {
	struct disk_record record; /* of this interval */
	struct disk_record total;
	struct disk_usage usage;
	uint64_t busy_since_ns;
	uint32_t maybe_lost; /* how many requests in flight may have completed unseen */
	uint64_t maybe_busy_ns; /* the time in this interval with only those in flight */
};

/* Adds the disk if it is new. NULL for device 0, and past the limit on disks. */
struct disk *disk_get(struct intmap *disks, uint32_t device);
void disk_free(void *disk);
/* Must come before any change to the disk's counts of requests in flight. */
void disk_charge_busy(struct disk *disk, uint64_t now_ns);
/* Starts the disk's figures again from zero. */
void disk_reset(struct disk *disk, uint64_t now_ns);

/* Returns the copy in the list, or NULL if the request is not among the slowest. */
struct disk_request *disk_rank_slowest(struct disk_record *record,
				       const struct disk_request *request);
void disk_record_merge(struct disk_record *into, const struct disk_record *from);
/* For qsort() and bsearch(): orders struct disk_record by device. */
int disk_record_compare(const void *a, const void *b);
