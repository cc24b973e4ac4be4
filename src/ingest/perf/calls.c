/* SPDX-License-Identifier: MIT */
#include "ingest/perf/calls.h"

#include <string.h>

static const struct {
	const char *name;
	enum call_role role;
} roles[] = {
	{ "open", ROLE_OPEN },
	{ "openat", ROLE_OPEN },
	{ "openat2", ROLE_OPEN },
	{ "creat", ROLE_OPEN },
	{ "open_by_handle_at", ROLE_OPEN },
	{ "memfd_create", ROLE_OPEN },
	{ "socket", ROLE_SOCKET },
	{ "accept", ROLE_SOCKET },
	{ "accept4", ROLE_SOCKET },
	{ "close", ROLE_CLOSE },
	{ "close_range", ROLE_CLOSE_RANGE },
	{ "dup", ROLE_DUP },
	{ "dup2", ROLE_DUP_TO },
	{ "dup3", ROLE_DUP_TO },
	{ "unshare", ROLE_UNSHARE },
	{ "io_uring_enter", ROLE_URING },
};

static struct call_kind *add_kind(struct call_kinds *calls, const char *name)
{
	struct call_kind *kind = &calls->kinds[calls->count];

	*kind = (struct call_kind){ calls->count++, ROLE_NONE, syscall_traits_of(name) };
	for (size_t i = 0; i < G_N_ELEMENTS(roles); i++)
		if (!strcmp(name, roles[i].name))
			kind->role = roles[i].role;
	return kind;
}

static char *name_of(bool compat, int number)
{
	return syscall_name(compat && syscall_compat_arch() ? syscall_compat_arch()
							    : syscall_native_arch(),
			    number);
}

void call_kinds_init(struct call_kinds *calls, struct queue *names, uint64_t time_ns)
{
	for (int id = 0; id < 2 * USUAL_CALLS; id++) {
		g_autofree char *name = name_of(id >= USUAL_CALLS, id % USUAL_CALLS);

		queue_name(names, time_ns, NAME_SYSCALL, add_kind(calls, name)->id, name);
	}
}

void call_kinds_clear(struct call_kinds *calls)
{
	intmap_clear(&calls->unusual, NULL);
}

const struct call_kind *call_kind_unusual(struct call_kinds *calls, bool compat, int number,
					  char **name)
{
	uint64_t key = (uint64_t)compat << 32 | (uint32_t)number;
	struct call_kind *kind = intmap_get(&calls->unusual, key);

	if (kind)
		return kind;
	/* A fuzzer can make up more numbers than there are ids; the last stands for the rest. */
	if (calls->count == SYSCALL_ID_LIMIT)
		return &calls->kinds[SYSCALL_ID_LIMIT - 1];
	*name = calls->count < SYSCALL_ID_LIMIT - 1 ? name_of(compat, number)
						    : g_strdup("syscall_other");
	kind = add_kind(calls, *name);
	intmap_put(&calls->unusual, key, kind);
	return kind;
}
