/* SPDX-License-Identifier: MIT */
/* The tables of stalls, with their culprits and wakers. */
#include "base/hash.h"
#include "views/tables/chain_tables.h"
#include "views/tables/groups.h"

#define STALL(getter, member) READ(getter, struct stall, member)

static GETTER(get_kind)
{
	return value_text(stall_kind_name(row->stall->kind));
}

static GETTER(get_reason)
{
	return value_text(row->stall->kind == STALL_WAIT ? NULL : reason_name(row->stall->reason));
}

static GETTER(get_cpu)
{
	return row->stall->cpu == NO_CPU ? value_unknown() : value_unsigned(row->stall->cpu);
}

static GETTER(get_behind)
{
	const struct stall *stall = row->stall;
	const struct share *worst = stall->command_count ? stall->commands : stall->culprits;

	return value_text(stall->culprit_count ? actor_label(&worst->by) : NULL);
}

static GETTER(get_waker)
{
	return value_text(row->stall->chain_length ? actor_label(&row->stall->chain[0]) : NULL);
}

static const struct column stall_columns[] = {
	TID_COLUMN("The thread that stalled"),
	COLUMN("pid", "PID", UNIT_ID, "Its process's id", .get = get_pid, .flags = COLUMN_NAMES,
	       .drop = 7),
	COMM_COLUMN("The thread's name"),
	COLUMN("kind", "KIND", UNIT_TEXT,
	       "wait (1 ms or more for a CPU); or, from 10 ms, blocked, lock, reply, write, pause or stopped",
	       .get = get_kind, .width = 7, .flags = COLUMN_NAMES, .drop = 1),
	COLUMN("reason", "REASON", UNIT_TEXT, "What it slept in", .get = get_reason, .width = 7,
	       .drop = 5),
	COLUMN("start_ns", "START", UNIT_MOMENT, "When it began", STALL(get_u64, start_ns),
	       .drop = 3),
	COLUMN("duration_ns", "LENGTH", UNIT_NS, "How long it lasted, or has so far",
	       STALL(get_u64, duration_ns)),
	COLUMN("ongoing", "NOW", UNIT_FLAG, "Whether it was still going on at the end",
	       STALL(get_flag, ongoing), .drop = 2),
	COLUMN("cpu", "CPU", UNIT_ID, "The CPU that it waited for longest, or went to sleep on",
	       .get = get_cpu, .width = 4, .drop = 4),
	COLUMN("irq_latency_ns", "IRQLAT", UNIT_NS,
	       "From the entry of the interrupt that woke it to running",
	       STALL(get_nonzero, irq_latency_ns), .drop = 6),
	COLUMN("behind", "BEHIND", UNIT_TEXT,
	       "The main culprit; threads of one command count together", .get = get_behind,
	       .drop = 1),
	COLUMN("woken_by", "WOKEN-BY", UNIT_TEXT, "Who woke it", .get = get_waker, .drop = 5),
	COLUMN("device", "DEVICE", UNIT_TEXT, "The disk that it slept on", STALL(get_text, device),
	       .width = 8, .drop = 6),
	COLUMN("file", "FILE", UNIT_PATH, "The file that it slept on", STALL(get_text, file),
	       .flags = COLUMN_GROWS, .drop = 7),
	COLUMN("culprits", "BY-THREAD", UNIT_TREE,
	       "Who held the CPU or the lock, used the disk, or ended the block; their times add up to the stall",
	       .nested = &table_culprits, .flags = COLUMN_GROWS, .drop = 1),
	COLUMN("chain", "WAKERS", UNIT_TREE, "Who woke it, and who woke that one, nearest first",
	       .nested = &table_chain, .flags = COLUMN_GROWS, .drop = 6),
	COLUMN("commands", "CULPRITS", UNIT_TREE,
	       "The culprits, with the threads of a command as one",
	       .nested = &table_culprit_commands, .flags = COLUMN_GROWS, .drop = 1),
	COLUMN("waits", "WAITS", UNIT_COUNT, "1, or how many short waits the stall is the sum of",
	       STALL(get_u32, waits), .drop = 7),
	{ 0 },
};

static bool involves(const struct stall *stall, struct scope scope)
{
	for (uint8_t i = 0; i < stall->culprit_count; i++)
		if (scope_equal(scope_of_actor(&stall->culprits[i].by), scope))
			return true;
	return stall->chain_length && scope_equal(scope_of_actor(&stall->chain[0]), scope);
}

static bool is_on_disk(const struct snapshot *snapshot, const struct stall *stall, uint64_t device)
{
	for (uint32_t i = 0; stall->device && i < snapshot->disk_count; i++)
		if (snapshot->disks[i].device == device)
			return !g_strcmp0(snapshot->disks[i].name, stall->device);
	return false;
}

static bool is_in_scope(const struct rows *rows, const struct process_filter *filter,
			const struct stall *stall)
{
	switch (rows->scope.kind) {
	case SCOPE_THREAD:
		return stall->victim.id == rows->scope.id;
	case SCOPE_CPU:
		return stall->kind == STALL_WAIT && stall->cpu == rows->scope.id;
	case SCOPE_IRQ:
		return involves(stall, rows->scope);
	case SCOPE_DISK:
		return is_on_disk(rows->snapshot, stall, rows->scope.id);
	default:
		return process_filter_has(filter, stall->process_id, stall->selected);
	}
}

static void build_stalls(struct rows *rows)
{
	struct process_filter filter;

	process_filter_init(&filter, rows);
	for (uint32_t i = 0; i < rows->snapshot->stall_count; i++) {
		const struct stall *stall = rows->snapshot->stalls[i];

		if (!is_in_scope(rows, &filter, stall))
			continue;

		struct row *row =
			rows_add(rows, hash_mix(stall->victim.id, stall->start_ns), stall);

		row_set_process(row, stall->process_id, stall->pid, NULL);
		row_set_actor(row, &stall->victim);
	}
	process_filter_clear(&filter);
}

static uint64_t stalls_left_out(const struct snapshot *snapshot)
{
	return snapshot->left_out[LEFT_OUT_STALLS];
}

const struct table table_stalls = {
	.name = "stalls",
	.help = "stall, longest first, at most 5 a thread",
	.columns = COLUMN_SETS(stall_columns, stall_chain_columns),
	.sort = "duration_ns",
	.brief = "tid comm kind start_ns duration_ns ongoing cpu commands root",
	.build = build_stalls,
	.left_out = stalls_left_out,
};

/* A culprit or a waker. */
struct stall_actor {
	struct actor actor;
	uint64_t ns;
	uint64_t stall_ns;
	uint8_t reason;
};

static void add_link(struct rows *rows, const struct row *stall, uint64_t id,
		     struct stall_actor link)
{
	struct stall_actor *kept = rows_alloc(rows, sizeof(*kept));

	*kept = link;
	row_set_actor(rows_add(rows, hash_mix(stall->id, id), kept), &kept->actor);
}

static GETTER(get_link_share)
{
	const struct stall_actor *link = row->data;

	return value_share(link->ns, link->stall_ns);
}

static GETTER(get_link_reason)
{
	const struct stall_actor *link = row->data;

	return value_text(link->actor.kind == ACTOR_THREAD ? reason_name(link->reason) : NULL);
}

#define LINK(getter, member) READ(getter, struct stall_actor, member)
#define LINK_KIND_COLUMN                                                                        \
	COLUMN("kind", "KIND", UNIT_TEXT, ACTOR_KINDS, LINK(get_actor_kind, actor), .width = 7, \
	       .drop = 2)

static const struct column culprit_columns[] = {
	LINK_KIND_COLUMN,
	TID_COLUMN("Its id, if it is a thread"),
	COLUMN("name", "NAME", UNIT_TEXT,
	       "Its name; it may be unknown while a block or a lock lasts", .get = get_name,
	       .flags = COLUMN_NAMES),
	COLUMN("ns", "TIME", UNIT_NS, "Its part of the stall", LINK(get_u64, ns)),
	COLUMN("share_percent", "SHARE%", UNIT_PERCENT, "The same in percent",
	       .get = get_link_share, .drop = 1),
	COLUMN("policy", "POLICY", UNIT_TEXT, "Its scheduling policy",
	       LINK(get_actor_policy, actor), .width = 14, .drop = 3),
	COLUMN("priority", "PRI", UNIT_ID, "Its real-time priority or nice value",
	       LINK(get_actor_priority, actor), .width = 3, .drop = 3),
	{ 0 },
};

static void add_shares(struct rows *rows, const struct row *stall, const struct share *shares,
		       uint8_t count)
{
	for (const struct share *share = shares; share < shares + count; share++)
		add_link(rows, stall, (uint64_t)share->by.kind << 32 | share->by.id,
			 (struct stall_actor){ .actor = share->by,
					       .ns = share->ns,
					       .stall_ns = stall->stall->duration_ns });
}

static void expand_culprits(struct rows *rows, const struct row *parent)
{
	add_shares(rows, parent, parent->stall->culprits, parent->stall->culprit_count);
}

static void expand_commands(struct rows *rows, const struct row *parent)
{
	if (parent->stall->command_count)
		add_shares(rows, parent, parent->stall->commands, parent->stall->command_count);
	else
		expand_culprits(rows, parent);
}

const struct table table_culprit_commands = {
	.name = "culprit_commands",
	.help = "culprit of a stall, with the threads of a command as one, largest first",
	.columns = COLUMN_SETS(culprit_columns),
	.brief = "tid name kind ns share_percent",
	.parent = &table_stalls,
	.expand = expand_commands,
	.summary = "name ns",
};

const struct table table_culprits = {
	.name = "culprits",
	.help = "culprit of a stall, largest first",
	.columns = COLUMN_SETS(culprit_columns),
	.brief = "tid name policy priority ns share_percent",
	.parent = &table_stalls,
	.expand = expand_culprits,
	.summary = "name ns",
};

static const struct column chain_columns[] = {
	TID_COLUMN("The waker's id, if it is a thread"),
	COMM_COLUMN("Its name"),
	COLUMN("reason", "SLEPT-IN", UNIT_TEXT, "What it had itself last slept in",
	       .get = get_link_reason, .width = 9),
	LINK_KIND_COLUMN,
	{ 0 },
};

static void expand_chain(struct rows *rows, const struct row *parent)
{
	const struct stall *stall = parent->stall;

	for (uint8_t i = 0; i < stall->chain_length; i++)
		add_link(rows, parent, i,
			 (struct stall_actor){ .actor = stall->chain[i],
					       .reason = stall->chain_reasons[i] });
}

const struct table table_chain = {
	.name = "chain",
	.help = "waker behind a stall, nearest first",
	.columns = COLUMN_SETS(chain_columns),
	.brief = "tid comm reason",
	.parent = &table_stalls,
	.expand = expand_chain,
	.summary = "comm reason",
};
