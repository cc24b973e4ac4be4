/* SPDX-License-Identifier: MIT */
/*
 * The counter page: the one memfd through which a process shows its counters to observers. This is
 * the contract between libtracetop-counter and tracetop, which are released and upgraded apart, so
 * any change to it takes a new version. docs/dev/counter-page.md describes it in full.
 *
 * The owner writes and observers only read. A counter's value is its slot's base plus its cell in
 * every row, modulo 2^64. Numbers are in the machine's byte order, and the layout is the same for
 * 32-bit programs.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#define COUNTER_PAGE_NAME "tracetop-counters"
#define COUNTER_PAGE_MAGIC "TTOPCNTR"
#define COUNTER_PAGE_VERSION 1

#define COUNTER_SLOTS 1024 /* the header takes the place of slot 0 */
#define COUNTER_ROWS 1024 /* row 0 is shared, and takes atomic adds */
#define COUNTER_NAME_SIZE 112

/* A slot's sequence number only grows. Modulo COUNTER_PHASES it is one of these. */
enum counter_phase {
	COUNTER_UNUSED,
	COUNTER_FILLING,
	COUNTER_LIVE,
	COUNTER_GONE,
	COUNTER_PHASES,
};

struct counter_header {
	char magic[8];
	uint32_t version;
	int32_t pid; /* the owner, in its own pid namespace */
	uint32_t slot_end; /* slots from 1 up to this one, exclusive, have been used */
	uint32_t row_end; /* likewise rows, from 0 */
	uint32_t refused; /* counters that found no free slot */
	uint32_t reserved;
	char comm[16];
	char padding[208];
};

struct counter_slot {
	_Alignas(8) uint64_t sequence;
	uint64_t base;
	int64_t initial;
	uint64_t created_ns; /* CLOCK_MONOTONIC */
	char provider[COUNTER_NAME_SIZE];
	char name[COUNTER_NAME_SIZE];
};

struct counter_page {
	union {
		struct counter_header header;
		struct counter_slot slots[COUNTER_SLOTS];
	};
	_Alignas(8) uint64_t rows[COUNTER_ROWS][COUNTER_SLOTS];
};

_Static_assert(sizeof(struct counter_header) == 256 && sizeof(struct counter_slot) == 256 &&
		       sizeof(struct counter_page) == 8650752,
	       "the layout of version 1");

static inline uint64_t counter_page_sum(const struct counter_page *page, uint32_t slot,
					uint32_t row_end)
{
	uint64_t sum = 0;

	for (uint32_t row = 0; row < row_end; row++)
		sum += __atomic_load_n(&page->rows[row][slot], __ATOMIC_ACQUIRE);
	return sum;
}

/* Reads a value that the counter really had. Fails only while it is both set and added to. */
static inline bool counter_page_value(const struct counter_page *page, uint32_t slot,
				      uint32_t row_end, int64_t *value)
{
	const uint64_t *base = &page->slots[slot].base;
	uint64_t before = __atomic_load_n(base, __ATOMIC_ACQUIRE);
	uint64_t sum = counter_page_sum(page, slot, row_end);
	uint64_t after = __atomic_load_n(base, __ATOMIC_ACQUIRE);

	*value = (int64_t)(after + sum);
	return before == after || sum == counter_page_sum(page, slot, row_end);
}

/*
 * Each observer listens at the first free one of these abstract SOCK_SEQPACKET addresses. The owner
 * of a new page sends it, as SCM_RIGHTS with one byte, to each that is run by root or by its user.
 */
#define COUNTER_OBSERVERS 16

static inline socklen_t counter_observer_address(unsigned int index, struct sockaddr_un *address)
{
	static const char prefix[] = "\0" COUNTER_PAGE_NAME "/";

	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	memcpy(address->sun_path, prefix, sizeof(prefix) - 1);
	address->sun_path[sizeof(prefix) - 1] = "0123456789abcdef"[index];
	return offsetof(struct sockaddr_un, sun_path) + sizeof(prefix);
}
