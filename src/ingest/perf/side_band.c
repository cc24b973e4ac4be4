/* SPDX-License-Identifier: MIT */
#include "ingest/perf/side_band.h"

#include <string.h>
#include <unistd.h>

void side_band_copy(struct perf_event_mmap_page *page, size_t ring_bytes, GPtrArray *records)
{
	const uint8_t *data = (uint8_t *)page + getpagesize();
	uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);

	for (uint64_t tail = page->data_tail; tail < head;) {
		size_t offset = tail % ring_bytes;
		size_t size = ((const struct perf_event_header *)(data + offset))->size;
		size_t first = MIN(size, ring_bytes - offset);

		if (size < sizeof(struct perf_sample))
			break;

		uint8_t *record = g_malloc(size);

		memcpy(record, data + offset, first);
		memcpy(record + first, data, size - first);
		g_ptr_array_add(records, record);
		tail += size;
	}
	__atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
}

const struct perf_sample_id *side_band_id(const struct perf_event_header *header)
{
	if (header->type == PERF_RECORD_SAMPLE)
		return &((const struct perf_sample *)header)->id;
	return (const struct perf_sample_id *)((const uint8_t *)header + header->size) - 1;
}

static int by_time(const void *a, const void *b)
{
	uint64_t x = side_band_id(*(void *const *)a)->time_ns;
	uint64_t y = side_band_id(*(void *const *)b)->time_ns;

	return (x > y) - (x < y);
}

void side_band_sort(GPtrArray *records)
{
	g_ptr_array_sort(records, by_time);
}
