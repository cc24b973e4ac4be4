/* SPDX-License-Identifier: MIT */
/* The input is both a perf ring's contents, placed so that they wrap, and a /proc stat file. */
#include <unistd.h>

#include "ingest/perf/perf_ring.h"
#include "ingest/perf/procfs.h"
#include "ingest/perf/tracefs.h"

#define RING_BYTES 4096

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static uint32_t decode(struct perf_ring *ring G_GNUC_UNUSED, const struct perf_sample *sample,
		       struct event *event)
{
	struct raw_record raw = perf_sample_raw(sample, 0);
	struct raw_field text = { .size = 4, .dynamic = true };

	*event = (struct event){ .value = raw.after_count ? raw.after[raw.after_count - 1] : 0 };
	if (raw.size >= text.size) {
		text = raw_field_data(text, raw.data, raw.size);
		event->value += strnlen((const char *)raw.data + text.offset, text.size);
	}
	return 1;
}

static void decode_comm(struct perf_ring *ring G_GNUC_UNUSED, const struct perf_comm_record *record,
			struct event *event)
{
	*event = (struct event){
		.value = (uint8_t)record->comm[record->header.size - sizeof(*record) - 1]
	};
}

static void visit(struct perf_ring *ring, const struct perf_event_header *header)
{
	ring->last_ns = ((const uint8_t *)header)[header->size - 1];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct perf_ring_ops ops = { .decode = decode,
						  .decode_comm = decode_comm,
						  .loss = perf_ring_report_dropped };
	g_autofree struct perf_event_mmap_page *page = g_malloc0(getpagesize() + RING_BYTES);
	g_autofree char *text = g_strndup((const char *)data, size);
	struct proc_thread thread;
	struct event *events;
	struct perf_ring ring;

	procfs_parse_stat(&(struct procfs){ 0 }, text, &thread);
	perf_ring_init(&ring, &ops, NULL, 0);
	perf_ring_set_mapping(&ring, page, RING_BYTES);
	ring.tail = page->data_tail = page->data_head = RING_BYTES - 48;
	for (size_t i = 0; i < MIN(size, RING_BYTES - 8) / 8 * 8; i++)
		((uint8_t *)page + getpagesize())[page->data_head++ % RING_BYTES] = data[i];
	perf_ring_scan(&ring, visit);
	while (ring.stream.refill(&ring.stream, &events))
		continue;
	g_assert(ring.tail == page->data_head);
	perf_ring_clear(&ring);
	return 0;
}
