/* SPDX-License-Identifier: MIT */
/* Each disk's figures, and their reports. */
#include "state/io/disk.h"

#include <stdlib.h>

#define DISK_LIMIT 4096

struct disks *disks_new(void)
{
	return g_new0(struct disks, 1);
}

void disk_record_clear(struct disk_record *record)
{
	label_unref(record->name);
	hist_clear(&record->queue);
	hist_clear(&record->latency);
}

static void disk_free(void *disk)
{
	disk_record_clear(&((struct disk *)disk)->record);
	disk_record_clear(&((struct disk *)disk)->total);
	g_free(disk);
}

void disks_free(struct disks *disks)
{
	intmap_clear(&disks->by_device, disk_free);
	requests_clear(disks);
	g_free(disks);
}

char *disks_name(struct state *state, uint32_t device)
{
	char *name = intmap_get(&state->names[NAME_DISK], device);

	if (!name && intmap_get(&state->disks->by_device, device)) {
		g_autofree char *numbers = g_strdup_printf("%u:%u", device >> 20, device & 0xfffff);

		name = label_new(numbers);
		intmap_put(&state->names[NAME_DISK], device, name);
	}
	return name;
}

struct disk *disk_get(struct disks *disks, uint32_t device)
{
	struct disk *disk = intmap_get(&disks->by_device, device);

	if (!disk && device && disks->by_device.count < DISK_LIMIT) {
		disk = g_new0(struct disk, 1);
		disk->record.device = disk->total.device = device;
		intmap_put(&disks->by_device, device, disk);
	}
	return disk;
}

void disk_charge_busy(struct disk *disk, uint64_t now_ns)
{
	if (disk->record.in_flight > disk->doubted)
		disk->record.busy_ns += now_ns - disk->busy_since_ns;
	else if (disk->doubted)
		disk->doubted_ns += now_ns - disk->busy_since_ns;
	disk->busy_since_ns = now_ns;
}

void disk_rank_slowest(struct disk_record *record, const struct disk_request *request)
{
	uint32_t at = record->slowest_count;

	for (; at && record->slowest[at - 1].device_ns < request->device_ns; at--)
		if (at < DISK_SLOWEST)
			record->slowest[at] = record->slowest[at - 1];
	if (at < DISK_SLOWEST)
		record->slowest[at] = *request;
	record->slowest_count = MIN(record->slowest_count + 1, DISK_SLOWEST);
}

static void reset(struct disk *disk, uint64_t now_ns)
{
	disk->record = (struct disk_record){ .device = disk->record.device,
					     .in_flight = disk->record.in_flight };
	disk->busy_since_ns = now_ns;
	disk->doubted_ns = 0;
}

void disks_begin(struct state *state)
{
	intmap_for_each(entry, &state->disks->by_device) {
		disk_record_clear(&((struct disk *)entry->value)->record);
		reset(entry->value, state->now_ns);
	}
}

static void record_merge(struct disk_record *into, const struct disk_record *from)
{
	into->reads += from->reads;
	into->writes += from->writes;
	into->flushes += from->flushes;
	into->read_bytes += from->read_bytes;
	into->write_bytes += from->write_bytes;
	into->busy_ns += from->busy_ns;
	into->in_flight = from->in_flight;
	hist_merge(&into->queue, &from->queue);
	hist_merge(&into->latency, &from->latency);
	for (uint32_t i = 0; i < from->slowest_count; i++)
		disk_rank_slowest(into, &from->slowest[i]);
}

static int by_device(const void *a, const void *b)
{
	uint32_t x = ((const struct disk_record *)a)->device,
		 y = ((const struct disk_record *)b)->device;

	return x < y ? -1 : x > y;
}

struct disk_record *disk_record_in(const struct snapshot *snapshot, const struct disk *disk)
{
	return bsearch(&disk->record, snapshot->disks, snapshot->disk_count,
		       sizeof(*snapshot->disks), by_device);
}

static void report(struct state *state, struct snapshot *snapshot, bool totals)
{
	struct disks *disks = state->disks;

	if (!disks->by_device.count)
		return;
	snapshot->disks = g_new0(struct disk_record, disks->by_device.count);
	intmap_for_each(entry, &disks->by_device) {
		struct disk *disk = entry->value;
		struct disk_record *record = &snapshot->disks[snapshot->disk_count++];

		record->device = disk->record.device;
		record->name = label_ref(disks_name(state, record->device));
		record_merge(record, totals ? &disk->total : &disk->record);
		snapshot->bytes +=
			sizeof(*record) +
			(record->queue.capacity + record->latency.capacity) * sizeof(uint64_t);
	}
	qsort(snapshot->disks, snapshot->disk_count, sizeof(*snapshot->disks), by_device);
	requests_rank(state, snapshot);
}

void disks_end_interval(struct state *state, struct snapshot *snapshot)
{
	requests_drop_stale(state);
	intmap_for_each(entry, &state->disks->by_device) {
		struct disk *disk = entry->value;

		disk_charge_busy(disk, state->now_ns);
		record_merge(&disk->total, &disk->record);
	}
	report(state, snapshot, false);
	disks_begin(state);
}

void disks_totals(struct state *state, struct snapshot *snapshot)
{
	report(state, snapshot, true);
}
