/* SPDX-License-Identifier: MIT */
/* The two columns with which the first view says for how long a row is held up, and on what. */
#include "base/clock.h"
#include "state/public/wait_chain.h"
#include "views/tables/groups.h"

/* Every server has shorter delays all the time, and rows would change places for them. */
#define NOTABLE_NS (100 * NS_PER_MS)
#define WAITS (CAPABILITY_SCHED | CAPABILITY_WAKEUPS)

static uint64_t tenth_of_the_time(const struct rows *rows)
{
	return MAX((rows->snapshot->end_ns - rows->snapshot->start_ns) / 10, 1);
}

/* `held_up_ns` ends at the edges of the interval, whereas a stall knows its whole length. */
static uint64_t member_held_ns(const struct snapshot *snapshot, const struct group_member *member)
{
	uint64_t ns = member->stats && !member->folded ? member->stats->counters.held_up_ns : 0;

	for (uint32_t i = 0; ns && i < snapshot->stall_count; i++) {
		const struct stall *stall = snapshot->stalls[i];

		if (stall->victim.id == member->identity.self.id && stall->wait_chain &&
		    stall->wait_chain->links->evidence != WAIT_NONE)
			ns = MAX(ns, stall->duration_ns);
	}
	return ns;
}

static GETTER(get_held_for)
{
	uint64_t ns = 0;

	for (const struct group_member *member = row->group->members; member; member = member->next)
		ns = MAX(ns, member_held_ns(rows->snapshot, member));
	return ns >= MIN(NOTABLE_NS, tenth_of_the_time(rows)) ? value_unsigned(ns)
							      : value_unknown();
}

static uint64_t disk_sleep_ns(struct rows *rows, const struct thread_group *group)
{
	const struct stat_table *waits = group_stat_table(rows, group, STAT_WAIT);
	uint64_t ns = 0;

	stat_table_for_each(entry, waits)
		if (stat_kind(entry) == STAT_WAIT && stat_variant(entry) == REASON_DISK)
			ns += entry->time.total_ns;
	return ns;
}

static const char *cpu_wait_text(struct rows *rows, const struct row *row)
{
	struct value behind = rows_get(rows, row, "behind");

	if (behind.type != VALUE_TEXT)
		return "CPU";
	return rows_keep_and_free(rows, g_strconcat("CPU behind ", behind.as_text, NULL));
}

static GETTER(get_delayed_by)
{
	uint64_t wait_ns = 0, blocked_ns = 0;

	if (get_held_for(rows, row, 0).type != VALUE_UNKNOWN)
		return rows_get(rows, row, "waiting_on");
	if (row->group->state == STATE_STOPPED)
		return value_text("stopped");
	for (const struct group_member *member = row->group->members; member;
	     member = member->next) {
		if (!member->stats || member->folded)
			continue;
		wait_ns = MAX(wait_ns, member->stats->counters.wait_ns);
		blocked_ns = MAX(blocked_ns, member->stats->counters.blocked_ns);
	}
	if (MAX(wait_ns, blocked_ns) < tenth_of_the_time(rows))
		return value_unknown();
	if (wait_ns >= blocked_ns)
		return value_text(cpu_wait_text(rows, row));
	return value_text(disk_sleep_ns(rows, row->group) >= blocked_ns / 2 ? "disk" : "kernel");
}

const struct column delay_columns[] = {
	COLUMN("held_for_ns", "HELD UP", UNIT_NS,
	       "How long others have held up its worst-hit thread, from the start of the stall; unknown below both 100 ms and a tenth of the time",
	       .get = get_held_for, .needs = WAITS, .drop = 1),
	COLUMN("delayed_by", "WAITING ON", UNIT_TEXT,
	       "What holds it up. Otherwise what took a tenth of a thread's time: a CPU, a disk or another uninterruptible sleep in the kernel",
	       .get = get_delayed_by, .needs = WAITS, .width = 20,
	       .flags = COLUMN_GROWS | COLUMN_ENDS_IN_ID, .drop = 1),
	{ 0 },
};
