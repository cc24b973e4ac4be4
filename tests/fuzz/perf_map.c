/* SPDX-License-Identifier: MIT */
/* The input is a perf map, which is read when half of it has been written and again at its end. */
#include <glib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "symbols/parser/perf_map.h"
#include "symbols/parser_protocol.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void append_and_look_up(struct perf_map *map, int fd, const uint8_t *data, size_t size)
{
	if (write(fd, data, size) != (ssize_t)size)
		return;
	perf_map_update(map, fd);
	for (uint64_t address = -8; address != 0x100; address += 8) {
		const struct source_frame *frame = perf_map_find(map, address);

		if (frame)
			g_assert(strlen(frame->function) < PARSER_NAME_LIMIT &&
				 strlen(frame->file ?: "") < PARSER_NAME_LIMIT);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct perf_map *map = perf_map_new();
	int fd = memfd_create("map", 0);

	append_and_look_up(map, fd, data, size / 2);
	append_and_look_up(map, fd, data + size / 2, size - size / 2);
	perf_map_free(map);
	close(fd);
	return 0;
}
