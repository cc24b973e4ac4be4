/* SPDX-License-Identifier: MIT */
#include "state/sched/shares.h"

void shares_add(struct shares *shares, const struct actor *by, uint64_t ns)
{
	struct share *smallest = shares->items;

	if (!ns)
		return;
	for (struct share *share = shares->items; share < shares->items + shares->count; share++) {
		if (actor_equal(&share->by, by)) {
			share->ns += ns;
			return;
		}
		if (share->ns < smallest->ns)
			smallest = share;
	}
	if (shares->count < SHARE_LIMIT) {
		shares->items[shares->count++] = (struct share){ *by, ns, NULL };
	} else if (smallest->ns < ns) {
		shares->others_ns += smallest->ns;
		*smallest = (struct share){ *by, ns, NULL };
	} else {
		shares->others_ns += ns;
	}
}

void shares_merge(struct shares *into, const struct shares *from)
{
	into->others_ns += from->others_ns;
	for (uint32_t i = 0; i < from->count; i++)
		shares_add(into, &from->items[i].by, from->items[i].ns);
}
