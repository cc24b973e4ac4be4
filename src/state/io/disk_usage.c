/* SPDX-License-Identifier: MIT */
#include "state/io/disk_usage.h"

#include <string.h>

#include "base/clock.h"

#define BURST_LIMIT 512
#define BURST_NS (10 * NS_PER_MS)
/* How many of the newest bursts a request may join. */
#define OPEN_BURSTS 16

/* The requests of one thread that completed within BURST_NS. */
struct disk_burst {
	struct actor owner;
	uint64_t issued_ns; /* of the earliest */
	uint64_t first_end_ns;
	uint64_t last_end_ns;
	uint64_t device_ns; /* of all of them */
};

void disk_usage_clear(struct disk_usage *usage)
{
	g_free(usage->bursts);
}

/* Age 1 is the newest. */
static struct disk_burst *burst_of_age(const struct disk_usage *usage, uint64_t age)
{
	return &usage->bursts[(usage->count - age) % BURST_LIMIT];
}

void disk_usage_add(struct disk_usage *usage, const struct actor *owner, uint64_t issued_ns,
		    uint64_t now_ns)
{
	for (uint64_t age = 1; age <= MIN(usage->count, OPEN_BURSTS); age++) {
		struct disk_burst *burst = burst_of_age(usage, age);

		if (now_ns - burst->first_end_ns > BURST_NS)
			break;
		if (actor_equal(&burst->owner, owner)) {
			burst->issued_ns = MIN(burst->issued_ns, issued_ns);
			burst->last_end_ns = now_ns;
			burst->device_ns += now_ns - issued_ns;
			return;
		}
	}
	if (!usage->bursts)
		usage->bursts = g_new(struct disk_burst, BURST_LIMIT);
	usage->count++;
	*burst_of_age(usage, 1) =
		(struct disk_burst){ *owner, issued_ns, now_ns, now_ns, now_ns - issued_ns };
}

void disk_usage_since(const struct disk_usage *usage, uint64_t from_ns, struct disk_users *users)
{
	for (uint64_t age = 1; age <= MIN(usage->count, BURST_LIMIT); age++) {
		const struct disk_burst *burst = burst_of_age(usage, age);

		if (burst->first_end_ns + BURST_NS < from_ns)
			break;
		if (burst->last_end_ns <= MAX(from_ns, burst->issued_ns))
			continue;

		uint64_t inside_ns = burst->last_end_ns - MAX(from_ns, burst->issued_ns);

		disk_users_add(users, &burst->owner,
			       (unsigned __int128)burst->device_ns * inside_ns /
				       (burst->last_end_ns - burst->issued_ns));
	}
}

static bool same_name(const struct actor *a, const struct actor *b)
{
	return a->kind == b->kind && !strcmp(a->name, b->name);
}

/* Once the list is half full, a thread joins another of its name. */
void disk_users_add(struct disk_users *users, const struct actor *owner, uint64_t ns)
{
	struct share *user = users->items, *end = users->items + users->count;
	bool by_name = users->count >= DISK_USER_LIMIT / 2;

	if (!ns)
		return;
	while (user < end && !(by_name ? same_name : actor_equal)(&user->by, owner))
		user++;
	if (user == end && users->count == DISK_USER_LIMIT)
		(--user)->by = actor_others();
	else if (user == end)
		users->items[users->count++] = (struct share){ .by = *owner };
	user->ns += ns;
	users->total_ns += ns;
}

struct share disk_users_heaviest(const struct disk_users *users)
{
	struct share heaviest = { .by = actor_none() };
	uint64_t own_ns = 0;

	for (const struct share *user = users->items; user < users->items + users->count; user++) {
		uint64_t ns = 0;

		for (uint32_t i = 0; i < users->count; i++)
			ns += same_name(&users->items[i].by, &user->by) ? users->items[i].ns : 0;
		if (ns > heaviest.ns || (ns == heaviest.ns && user->ns > own_ns)) {
			heaviest = (struct share){ .by = user->by, .ns = ns };
			own_ns = user->ns;
		}
	}
	return heaviest;
}
