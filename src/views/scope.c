/* SPDX-License-Identifier: MIT */
#include "views/scope.h"

#include "views/tables/groups.h"

struct scope scope_of_actor(const struct actor *actor)
{
	switch (actor->kind) {
	case ACTOR_THREAD:
		return scope_of(actor->id ? SCOPE_THREAD : SCOPE_NONE, actor->id);
	case ACTOR_COMMAND:
		return scope_of(SCOPE_COMMAND, id_of_text(actor->name));
	case ACTOR_DISK:
		return scope_of(SCOPE_DISK, actor->id);
	case ACTOR_IRQ:
	case ACTOR_SOFTIRQ:
	case ACTOR_VECTOR:
		return scope_of(SCOPE_IRQ, (uint64_t)actor->kind << 32 | actor->id);
	default:
		return scope_of(SCOPE_NONE, 0);
	}
}

void process_filter_init(struct process_filter *filter, const struct rows *rows)
{
	struct rows processes = { .snapshot = rows->snapshot,
				  .scope = rows->scope,
				  .store = rows->store };
	enum scope_kind kind = rows->scope.kind;

	*filter = (struct process_filter){ .scope = rows->scope };
	if (kind == SCOPE_ALL || kind == SCOPE_SELECTED || kind == SCOPE_PROCESS)
		return;
	groups_build(&processes, BY_PROCESS);
	for (uint32_t i = 0; i < processes.count; i++)
		if (processes.row[i].process_id)
			intmap_put(&filter->processes, processes.row[i].process_id, filter);
	g_free(processes.row);
}

bool process_filter_has(const struct process_filter *filter, uint32_t process_id, bool selected)
{
	switch (filter->scope.kind) {
	case SCOPE_ALL:
		return true;
	case SCOPE_SELECTED:
		return selected;
	case SCOPE_PROCESS:
		return process_id == filter->scope.id;
	default:
		return intmap_get(&filter->processes, process_id);
	}
}

void process_filter_clear(struct process_filter *filter)
{
	intmap_clear(&filter->processes, NULL);
}
