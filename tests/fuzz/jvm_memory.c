/* SPDX-License-Identifier: MIT */
/*
 * The input is the memory of a JVM from LIBRARY_ADDRESS on: libjvm.so with its exported tables, and
 * what those point to. It is mapped into this process, which then passes for that JVM.
 */
#include <glib.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ingest/locks/hotspot.h"

#define LIBRARY_ADDRESS 0x10000000
#define LIBRARY_BYTES 4096
#define PTHREAD_OFFSET 0x700
#define THREAD_ID 77

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static uint8_t *map_library(void)
{
	int fd = memfd_create("/libjvm.so", 0);
	bool sized = !ftruncate(fd, LIBRARY_BYTES);
	void *library = mmap(GSIZE_TO_POINTER(LIBRARY_ADDRESS), LIBRARY_BYTES,
			     PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED_NOREPLACE, fd, 0);

	g_assert(sized && library != MAP_FAILED);
	close(fd);
	return library;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint8_t *library = map_library();
	struct jvm_entry jvm = { .anchor = LIBRARY_ADDRESS + PTHREAD_OFFSET,
				 .inner_tid = THREAD_ID,
				 .local_pid = getpid() };

	memcpy(library, data, MIN(size, LIBRARY_BYTES));
	if (hotspot_read_layout(&jvm))
		g_assert(jvm.layout.eetop && jvm.layout.park_blocker &&
			 jvm.layout.java_thread % sizeof(uint64_t) == 0);
	munmap(library, LIBRARY_BYTES);
	return 0;
}
