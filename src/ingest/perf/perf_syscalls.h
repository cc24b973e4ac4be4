/* SPDX-License-Identifier: MIT */
/*
 * Gives each syscall of each ABI the id that the perf source puts in events, and says what the call
 * does to the fd table. The perf decoder owns the table, on the capture thread.
 */
#pragma once

#include "base/intmap.h"
#include "base/syscalls.h"
#include "event/event_queue.h"

enum perf_fd_effect {
	EFFECT_NONE,
	EFFECT_OPEN, /* returns a new fd */
	EFFECT_SOCKET, /* returns a new fd of a socket */
	EFFECT_CLOSE,
	EFFECT_CLOSE_RANGE,
	EFFECT_DUP,
	EFFECT_DUP_TO,
	EFFECT_UNSHARE,
	EFFECT_URING, /* may open and close fds without a syscall for each */
};

struct perf_syscall {
	uint16_t id;
	uint8_t fd_effect;
	struct syscall_traits traits;
};

/* Syscall numbers below this get their ids and names at the start, for both ABIs. */
#define LOW_SYSCALL_COUNT 640

struct perf_syscalls {
	struct perf_syscall by_id[SYSCALL_ID_LIMIT];
	struct intmap high;
	uint32_t count;
};

void perf_syscalls_init(struct perf_syscalls *calls, struct event_queue *names, uint64_t time_ns);
void perf_syscalls_clear(struct perf_syscalls *calls);

/* NULL for a number that is negative or not below LOW_SYSCALL_COUNT. */
static inline const struct perf_syscall *perf_syscalls_find(const struct perf_syscalls *calls,
							    bool compat, long number)
{
	return number >= 0 && number < LOW_SYSCALL_COUNT
		       ? &calls->by_id[compat * LOW_SYSCALL_COUNT + number]
		       : NULL;
}

/* For any other number. On its first use, `name` gets a name to announce and free. */
const struct perf_syscall *perf_syscalls_find_high(struct perf_syscalls *calls, bool compat,
						   int number, char **name);
