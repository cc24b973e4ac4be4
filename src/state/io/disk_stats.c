/* SPDX-License-Identifier: MIT */
#include "state/io/disk_stats.h"

#include <glib.h>

#include "base/compare.h"

#define DISK_LIMIT 4096

struct disk *disk_get(struct intmap *disks, uint32_t device)
{
	struct disk *disk = intmap_get(disks, device);

	if (!disk && device && disks->count < DISK_LIMIT) {
		disk = g_new0(struct disk, 1);
		disk->record.device = disk->total.device = device;
		intmap_put(disks, device, disk);
	}
	return disk;
}

void disk_free(void *disk)
{
	disk_record_clear(&((struct disk *)disk)->record);
	disk_record_clear(&((struct disk *)disk)->total);
	disk_usage_clear(&((struct disk *)disk)->usage);
	g_free(disk);
}

void disk_charge_busy(struct disk *disk, uint64_t now_ns)
{
	if (disk->record.in_flight > disk->maybe_lost)
		disk->record.busy_ns += now_ns - disk->busy_since_ns;
	else if (disk->maybe_lost)
		disk->maybe_busy_ns += now_ns - disk->busy_since_ns;
	disk->busy_since_ns = now_ns;
}

void disk_reset(struct disk *disk, uint64_t now_ns)
{
	disk_record_clear(&disk->record);
	disk->record = (struct disk_record){ .device = disk->record.device,
					     .in_flight = disk->record.in_flight };
	disk->busy_since_ns = now_ns;
	disk->maybe_busy_ns = 0;
}

struct disk_request *disk_rank_slowest(struct disk_record *record,
				       const struct disk_request *request)
{
	uint32_t at = record->slowest_count;

	for (; at && record->slowest[at - 1].device_ns < request->device_ns; at--)
		if (at < DISK_SLOWEST)
			record->slowest[at] = record->slowest[at - 1];
	if (at < DISK_SLOWEST)
		record->slowest[at] = *request;
	record->slowest_count = MIN(record->slowest_count + 1, DISK_SLOWEST);
	return at < DISK_SLOWEST ? &record->slowest[at] : NULL;
}

void disk_record_merge(struct disk_record *into, const struct disk_record *from)
{
	into->reads += from->reads;
	into->writes += from->writes;
	into->flushes += from->flushes;
	into->read_bytes += from->read_bytes;
	into->write_bytes += from->write_bytes;
	into->discards += from->discards;
	into->discard_bytes += from->discard_bytes;
	into->others += from->others;
	into->busy_ns += from->busy_ns;
	into->in_flight = from->in_flight;
	hist_merge(&into->queue, &from->queue);
	hist_merge(&into->latency, &from->latency);
	for (uint32_t i = 0; i < from->slowest_count; i++)
		disk_rank_slowest(into, &from->slowest[i]);
}

int disk_record_compare(const void *a, const void *b)
{
	uint32_t x = ((const struct disk_record *)a)->device,
		 y = ((const struct disk_record *)b)->device;

	return COMPARE(x, y);
}
