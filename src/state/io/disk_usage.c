/* SPDX-License-Identifier: MIT */
#include "state/io/disk_usage.h"

#include "base/clock.h"

#define BURST_LIMIT 512
#define BURST_NS (10 * NS_PER_MS)
/* How many of the newest bursts a request may join. */
#define OPEN_BURSTS 16

/* The requests of one thread that completed within BURST_NS. */
struct disk_burst {
	struct share use; /* of all of them */
	uint64_t issued_ns; /* of the earliest */
	uint64_t first_end_ns;
	uint64_t last_end_ns;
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

void disk_usage_add(struct disk_usage *usage, const struct share *use, uint64_t now_ns)
{
	uint64_t issued_ns = now_ns - use->ns;

	for (uint64_t age = 1; age <= MIN(usage->count, OPEN_BURSTS); age++) {
		struct disk_burst *burst = burst_of_age(usage, age);

		if (now_ns - burst->first_end_ns > BURST_NS)
			break;
		if (actor_equal(&burst->use.by, &use->by)) {
			burst->issued_ns = MIN(burst->issued_ns, issued_ns);
			burst->last_end_ns = now_ns;
			burst->use.ns += use->ns;
			return;
		}
	}
	if (!usage->bursts)
		usage->bursts = g_new(struct disk_burst, BURST_LIMIT);
	usage->count++;
	*burst_of_age(usage, 1) = (struct disk_burst){ *use, issued_ns, now_ns, now_ns };
}

void disk_usage_since(const struct disk_usage *usage, uint64_t from_ns, struct shares *users)
{
	for (uint64_t age = 1; age <= MIN(usage->count, BURST_LIMIT); age++) {
		const struct disk_burst *burst = burst_of_age(usage, age);

		if (burst->first_end_ns + BURST_NS < from_ns)
			break;
		if (burst->last_end_ns <= MAX(from_ns, burst->issued_ns))
			continue;

		uint64_t inside_ns = burst->last_end_ns - MAX(from_ns, burst->issued_ns);

		shares_add(users, &burst->use.by, burst->use.command,
			   (unsigned __int128)burst->use.ns * inside_ns /
				   (burst->last_end_ns - burst->issued_ns));
	}
}
