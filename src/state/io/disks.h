/* SPDX-License-Identifier: MIT */
/* Follows block requests from their owner to their completion, counting as /proc/diskstats does. */
#pragma once

#include "state/machine.h"

struct disks *disks_new(void);
void disks_free(struct disks *disks);

void disks_event(struct state *state, struct cpu *cpu, const struct event *event);
void disks_begin(struct state *state);
/* Events are missing: no request in flight can be followed any more. */
void disks_lose(struct state *state);
/* A completion may have been dropped: recent requests are not to be called stuck. */
void disks_doubt(struct state *state);
/* A label, or NULL for a device that has had no request. */
char *disks_name(struct state *state, uint32_t device);

/* Both fill in the snapshot's disks. */
void disks_end_interval(struct state *state, struct snapshot *snapshot);
void disks_totals(struct state *state, struct snapshot *snapshot);
void disk_record_clear(struct disk_record *record);
