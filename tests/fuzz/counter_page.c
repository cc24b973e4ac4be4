/* SPDX-License-Identifier: MIT */
/* The input's halves are the start of a counter page at two samples, and fill its first row too. */
#include <sys/mman.h>

#include "ingest/counters/counter_reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Whatever the page holds, each counter has names, and is reported gone once and for all. */
static void check_readings(const GArray *readings, uint64_t last_id)
{
	bool *open = g_new0(bool, last_id + 1);
	bool *gone = g_new0(bool, last_id + 1);

	for (guint i = 0; i < readings->len; i++) {
		const struct counter_reading *reading =
			&g_array_index(readings, struct counter_reading, i);
		uint64_t id = reading->sample.id;

		if (gone[id] || !memchr(reading->provider, '\0', COUNTER_NAME_SIZE) ||
		    !memchr(reading->name, '\0', COUNTER_NAME_SIZE))
			abort();
		gone[id] = reading->sample.gone;
		open[id] = !reading->sample.gone;
	}
	if (memchr(open, true, last_id + 1))
		abort();
	g_free(open);
	g_free(gone);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* What follows the page is not readable. */
	size_t reserved = 2 * sizeof(struct counter_page), half = MIN(size / 2, 8192);
	struct counter_page *page =
		mmap(NULL, reserved, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	g_autoptr(GArray) readings = g_array_new(false, false, sizeof(struct counter_reading));
	struct counter_reader reader = { .page = page, .since_ns = size % 2 * 1000 };
	uint64_t last_id = 0, cost;

	if (mprotect(page, sizeof(*page), PROT_READ | PROT_WRITE))
		abort();
	for (int sample = 0; sample < 2; sample++) {
		memcpy(page->slots, data + sample * half, half);
		memcpy(page->rows, data + sample * half, half);
		if (!counter_reader_check(&reader, &cost, NULL) ||
		    !counter_reader_read(&reader, false, &last_id, readings, NULL))
			break;
	}
	counter_reader_finish(&reader, readings);
	check_readings(readings, last_id);
	munmap(page, reserved);
	return 0;
}
