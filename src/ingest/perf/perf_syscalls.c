/* SPDX-License-Identifier: MIT */
#include "ingest/perf/perf_syscalls.h"

#include <string.h>

static const struct {
	const char *name;
	enum perf_fd_effect fd_effect;
} fd_effects[] = {
	{ "open", EFFECT_OPEN },
	{ "openat", EFFECT_OPEN },
	{ "openat2", EFFECT_OPEN },
	{ "creat", EFFECT_OPEN },
	{ "open_by_handle_at", EFFECT_OPEN },
	{ "memfd_create", EFFECT_OPEN },
	{ "socket", EFFECT_SOCKET },
	{ "accept", EFFECT_SOCKET },
	{ "accept4", EFFECT_SOCKET },
	{ "close", EFFECT_CLOSE },
	{ "close_range", EFFECT_CLOSE_RANGE },
	{ "dup", EFFECT_DUP },
	{ "dup2", EFFECT_DUP_TO },
	{ "dup3", EFFECT_DUP_TO },
	{ "unshare", EFFECT_UNSHARE },
	{ "io_uring_enter", EFFECT_URING },
};

static struct perf_syscall *add_syscall(struct perf_syscalls *calls, const char *name)
{
	struct perf_syscall *kind = &calls->by_id[calls->count];

	*kind = (struct perf_syscall){ calls->count++, EFFECT_NONE, syscall_traits_of(name) };
	for (size_t i = 0; i < G_N_ELEMENTS(fd_effects); i++)
		if (!strcmp(name, fd_effects[i].name))
			kind->fd_effect = fd_effects[i].fd_effect;
	return kind;
}

static char *name_of(bool compat, int number)
{
	return syscall_name(compat && syscall_compat_arch() ? syscall_compat_arch()
							    : syscall_native_arch(),
			    number);
}

void perf_syscalls_init(struct perf_syscalls *calls, struct event_queue *names, uint64_t time_ns)
{
	for (int id = 0; id < 2 * LOW_SYSCALL_COUNT; id++) {
		g_autofree char *name = name_of(id >= LOW_SYSCALL_COUNT, id % LOW_SYSCALL_COUNT);

		event_queue_name(names, time_ns, NAME_SYSCALL, add_syscall(calls, name)->id, name);
	}
}

void perf_syscalls_clear(struct perf_syscalls *calls)
{
	intmap_clear(&calls->high, NULL);
}

const struct perf_syscall *perf_syscalls_find_high(struct perf_syscalls *calls, bool compat,
						   int number, char **name)
{
	uint64_t key = (uint64_t)compat << 32 | (uint32_t)number;
	struct perf_syscall *kind = intmap_get(&calls->high, key);

	if (kind)
		return kind;
	/*
	 * A program can try more numbers than there are ids. The last id stands for all the rest.
	 */
	if (calls->count == SYSCALL_ID_LIMIT)
		return &calls->by_id[SYSCALL_ID_LIMIT - 1];
	*name = calls->count < SYSCALL_ID_LIMIT - 1 ? name_of(compat, number)
						    : g_strdup("syscall_other");
	kind = add_syscall(calls, *name);
	intmap_put(&calls->high, key, kind);
	return kind;
}
