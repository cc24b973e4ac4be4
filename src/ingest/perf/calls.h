/* SPDX-License-Identifier: MIT */
/* The perf source's ids for syscalls, and what each does to fds. */
#pragma once

#include "base/intmap.h"
#include "base/syscalls.h"
#include "event/queue.h"

enum call_role {
	ROLE_NONE,
	ROLE_OPEN, /* returns a new fd */
	ROLE_SOCKET, /* likewise, of a socket */
	ROLE_CLOSE,
	ROLE_CLOSE_RANGE,
	ROLE_DUP,
	ROLE_DUP_TO,
	ROLE_UNSHARE,
	ROLE_URING, /* may close and open fds unseen */
};

struct call_kind {
	uint16_t id;
	uint8_t role;
	struct syscall_traits traits;
};

/* Numbers below this are named from the start, for both ABIs. */
#define USUAL_CALLS 640

struct call_kinds {
	struct call_kind kinds[SYSCALL_ID_LIMIT];
	struct intmap unusual;
	uint32_t count;
};

void call_kinds_init(struct call_kinds *calls, struct queue *names, uint64_t time_ns);
void call_kinds_clear(struct call_kinds *calls);

/* NULL for an unusual number. */
static inline const struct call_kind *call_kind_usual(const struct call_kinds *calls, bool compat,
						      long number)
{
	return number >= 0 && number < USUAL_CALLS ? &calls->kinds[compat * USUAL_CALLS + number]
						   : NULL;
}

/* If the kind is new, `name` gets its name for the caller to announce and free. */
const struct call_kind *call_kind_unusual(struct call_kinds *calls, bool compat, int number,
					  char **name);
