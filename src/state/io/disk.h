/* SPDX-License-Identifier: MIT */
/* What disks.c and requests.c share. */
#pragma once

#include "state/io/disks.h"

struct disk {
	struct disk_record record; /* of this interval */
	struct disk_record total;
	uint64_t busy_since_ns;
	uint32_t doubted; /* of the requests in flight */
	uint64_t doubted_ns; /* of this interval with only those, which is not yet known as busy */
};

struct disks {
	struct intmap by_device;
	struct intmap requests;
	uint32_t request_count;
};

/* NULL for device 0, and past the limit on disks. */
struct disk *disk_get(struct disks *disks, uint32_t device);
/* Comes before any change to its counts of requests in flight. */
void disk_charge_busy(struct disk *disk, uint64_t now_ns);
void disk_rank_slowest(struct disk_record *record, const struct disk_request *request);
struct disk_record *disk_record_in(const struct snapshot *snapshot, const struct disk *disk);

void requests_clear(struct disks *disks);
void requests_drop_stale(struct state *state);
/* A request shows among its disk's slowest while it lasts. */
void requests_rank(const struct state *state, struct snapshot *snapshot);
