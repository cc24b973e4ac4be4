/* SPDX-License-Identifier: MIT */
/* Why threads were off their CPUs: by thread, and summed by cause. */
#include "views/tables/groups.h"

#define WAIT(getter, member) READ(getter, struct stat_entry, member)

/* A stat entry, and the total time of all the rows that it is listed with. */
struct wait_share {
	struct stat_entry entry;
	uint64_t *whole_ns;
};

static GETTER(get_reason)
{
	return value_text(reason_name(stat_variant(row->entry)));
}

static GETTER(get_share)
{
	const struct wait_share *part = row->data;

	return value_share(part->entry.time.total_ns, *part->whole_ns);
}

static const struct column waiter_columns[] = {
	TID_COLUMN("The thread that waited or slept"),
	COLUMN("pid", "PID", UNIT_ID, "Its process's id", .get = get_pid, .flags = COLUMN_NAMES,
	       .drop = 5),
	COMM_COLUMN("The thread's name"),
	FOLDED_COLUMN,
	{ 0 },
};

static const struct column cause_columns[] = {
	COLUMN("reason", "REASON", UNIT_TEXT,
	       "Of a wait: cpu, irq, throttled or idle-exit. Of a sleep: lock, futex, pipe, network, disk, timer, child, poll, fault, signal, ipc, stopped or other",
	       .get = get_reason, .width = 9, .flags = COLUMN_NAMES),
	COLUMN("by_tid", "BY-TID", UNIT_ID,
	       "The id of the thread that held the CPU or ended the sleep",
	       WAIT(get_actor_tid, wait.by), .drop = 3),
	COLUMN("by", "BY", UNIT_TEXT, "Who held the CPU or ended the sleep; unknown while it lasts",
	       WAIT(get_actor_name, wait.by), .flags = COLUMN_NAMES),
	COLUMN("by_kind", "KIND", UNIT_TEXT, ACTOR_KINDS, WAIT(get_actor_kind, wait.by), .width = 7,
	       .drop = 4),
	{ 0 },
};

static const struct column amount_columns[] = {
	COLUMN("count", "COUNT", UNIT_COUNT, "How many times", WAIT(get_u64, time.count),
	       .flags = COLUMN_SUM, .drop = 2),
	COLUMN("total_ns", "TOTAL", UNIT_NS, "For how long in all", WAIT(get_u64, time.total_ns),
	       .flags = COLUMN_SUM),
	COLUMN("max_ns", "MAX", UNIT_NS,
	       "The longest at one time; a sleep counts whole in the interval in which it ends",
	       WAIT(get_max, time), .width = 6, .drop = 3),
	{ 0 },
};

static const struct column share_columns[] = {
	COLUMN("share_percent", "SHARE%", UNIT_PERCENT, "Its share of all the rows' time",
	       .get = get_share, .drop = 1),
	COLUMN("policy", "POLICY", UNIT_TEXT, "That thread's scheduling policy",
	       WAIT(get_actor_policy, wait.by), .width = 14, .drop = 5),
	COLUMN("priority", "PRI", UNIT_ID, "Its real-time priority or nice value",
	       WAIT(get_actor_priority, wait.by), .width = 3, .drop = 5),
	{ 0 },
};

static GETTER(get_command)
{
	return value_text(row->entry->wait.command);
}

static const struct column command_columns[] = {
	COLUMN("by_command", "BY-COMMAND", UNIT_TEXT, "The command of the thread that held the CPU",
	       .get = get_command, .flags = COLUMN_NAMES, .drop = 2),
	{ 0 },
};

static bool is_by_scope(const struct rows *rows, const struct stat_entry *entry)
{
	return rows->scope.kind != SCOPE_IRQ ||
	       scope_equal(rows->scope, scope_of_actor(&entry->wait.by));
}

static void add_wait(struct rows *rows, const struct row *group, const struct stat_entry *entry)
{
	if (is_by_scope(rows, entry))
		groups_add_stat_entry(rows, group, entry);
}

static void build_waits(struct rows *rows)
{
	groups_for_each_stat_entry(rows, BY_THREAD | WITH_IDLE_SLEEPS, STAT_WAIT, add_wait);
}

const struct table table_waits = {
	.name = "waits",
	.help = "thread, reason and cause",
	.columns = COLUMN_SETS(waiter_columns, cause_columns, amount_columns),
	.sort = "total_ns",
	.brief = "tid comm reason by_tid by count total_ns max_ns",
	.build = build_waits,
};

static void add_share(struct rows *rows, const struct stat_entry *entry)
{
	struct wait_share *part = rows_alloc(rows, sizeof(*part));
	uint64_t *whole_ns = rows->count ? ((const struct wait_share *)rows->row->data)->whole_ns
					 : rows_alloc(rows, sizeof(*whole_ns));

	*part = (struct wait_share){ *entry, whole_ns };
	*whole_ns += entry->time.total_ns;
	row_set_actor(rows_add(rows, entry->key, part), &part->entry.wait.by);
}

static void add_culprit(struct rows *rows, G_GNUC_UNUSED const struct row *group,
			const struct stat_entry *entry)
{
	if (stat_entry_is_wait(entry) && is_by_scope(rows, entry))
		add_share(rows, entry);
}

static void add_sleep(struct rows *rows, G_GNUC_UNUSED const struct row *group,
		      const struct stat_entry *entry)
{
	if (!stat_entry_is_wait(entry) && is_by_scope(rows, entry))
		add_share(rows, entry);
}

static void build_behind(struct rows *rows)
{
	groups_for_each_stat_entry(rows, ALL_IN_ONE, STAT_WAIT, add_culprit);
}

static void build_sleeps(struct rows *rows)
{
	groups_for_each_stat_entry(rows, ALL_IN_ONE | WITH_IDLE_SLEEPS, STAT_WAIT, add_sleep);
}

static void build_active_sleeps(struct rows *rows)
{
	struct rows whole = *rows;

	groups_build(&whole, ALL_IN_ONE | WITH_IDLE_SLEEPS);
	if (whole.count) {
		const struct stat_table *waits = group_stat_table(
			rows, group_without_idle(rows, whole.row->group), STAT_WAIT);

		stat_table_for_each(entry, waits)
			if (stat_kind(entry) == STAT_WAIT)
				add_sleep(rows, whole.row, entry);
	}
	g_free(whole.row);
}

const struct table table_active_sleeps = {
	.name = "sleeps",
	.help = "reason and waker of the sleeps of the threads that are not idle",
	.columns = COLUMN_SETS(cause_columns, amount_columns, share_columns),
	.sort = "total_ns",
	.build = build_active_sleeps,
};

const struct table table_behind = {
	.name = "behind",
	.help = "holder of a CPU that the selected threads waited for",
	.columns = COLUMN_SETS(cause_columns, amount_columns, share_columns, command_columns),
	.sort = "total_ns",
	.brief = "by_tid by by_command reason count total_ns max_ns share_percent",
	.needs = CAPABILITY_WAKEUPS,
	.detail = true,
	.build = build_behind,
};

static void build_behind_commands(struct rows *rows)
{
	struct rows whole = *rows;

	groups_build(&whole, ALL_IN_ONE);

	g_autoptr(GArray) culprits = whole.count ? group_culprits(rows, whole.row->group) : NULL;

	for (guint i = 0; culprits && i < culprits->len; i++) {
		const struct stat_entry *entry = &g_array_index(culprits, struct culprit, i).entry;

		add_share(rows, entry);
		if (entry->wait.command)
			rows->row[i].id = id_of_text(entry->wait.command);
	}
	g_free(whole.row);
}

const struct table table_behind_commands = {
	.name = "behind_commands",
	.help = "holder of a CPU that the selected threads waited for, with the threads of a command as one",
	.columns = COLUMN_SETS(cause_columns, amount_columns, share_columns, command_columns),
	.sort = "total_ns",
	.brief = "by_tid by by_kind reason count total_ns max_ns share_percent",
	.needs = CAPABILITY_WAKEUPS,
	.detail = true,
	.build = build_behind_commands,
};

const struct table table_sleeps = {
	.name = "sleeps",
	.help = "reason and waker of the selected threads' sleeps",
	.columns = COLUMN_SETS(cause_columns, amount_columns, share_columns),
	.sort = "total_ns",
	.brief = "reason by_tid by count total_ns max_ns share_percent",
	.detail = true,
	.build = build_sleeps,
};
