/* SPDX-License-Identifier: MIT */
/* The tables of --compare, each of which has a figure before, that figure now, and the change. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/compare.h"
#include "base/hash.h"
#include "views/builder.h"
#include "views/compare/baseline.h"

#define SAMPLED (CAPABILITY_STACKS | CAPABILITY_SAMPLES)
/* In the order of peers, one slow reply or retransmit a second counts as this many bytes. */
#define SLOW_REPLY_BYTES 1e8
#define RETRANSMIT_BYTES 1e6

/* The figures are in the order of the indexes in the columns below. */
const struct comparison comparisons[COMPARISON_COUNT] = {
	[COMPARE_COMMANDS] = { .source = &table_commands,
			       .names = { "comm" },
			       .figures = { { { "run_ns" }, 1 },
					    { { "wait_ns" }, 1 },
					    { { "blocked_ns" }, 1 },
					    { { "held_up_ns" }, 1 },
					    { { "switches" }, 0 },
					    { { "syscalls" }, 0 },
					    { { "read_bytes", "write_bytes" }, 0 } } },
	[COMPARE_FUNCTIONS] = { .source = &table_functions,
				.needs = SAMPLED,
				.names = { "comm", "function" },
				.figures = { { { "self_ns" }, 1 },
					     { { "own_ns" }, 1 },
					     { { "total_ns" }, 0 } } },
	[COMPARE_SYSCALLS] = { .source = &table_syscalls,
			       .names = { "comm", "name" },
			       .figures = { { { "calls" }, 1 },
					    { { "failures" }, 1 },
					    { { "total_ns" }, 0 } } },
	[COMPARE_PEERS] = { .source = &table_peers,
			    .names = { "comm", "role", "address" },
			    .figures = { { { "read_bytes", "write_bytes" }, 1 },
					 { { "slow_replies" }, SLOW_REPLY_BYTES },
					 { { "retransmits" }, RETRANSMIT_BYTES } } },
};

struct change {
	const char *names[COMPARED_NAMES];
	double before[COMPARED_FIGURES];
	double now[COMPARED_FIGURES];
	bool before_is_lower_bound;
	bool now_is_lower_bound;
	double size; /* the largest weighted change that is known */
	double level; /* the largest weighted figure, which breaks ties */
};

static const struct change *change_of(const struct row *row)
{
	return row->data;
}

static struct value rate_value(double rate, bool lower_bound)
{
	struct value value = value_real(rate);

	value.certainty = lower_bound ? AT_LEAST : CERTAIN;
	return value;
}

static GETTER(get_compared_name)
{
	return value_text(change_of(row)->names[arg]);
}

static GETTER(get_before)
{
	return rate_value(change_of(row)->before[arg], change_of(row)->before_is_lower_bound);
}

static GETTER(get_now)
{
	return rate_value(change_of(row)->now[arg], change_of(row)->now_is_lower_bound);
}

static GETTER(get_change)
{
	return value_real(change_of(row)->now[arg] - change_of(row)->before[arg]);
}

static GETTER(get_approximate)
{
	return value_unsigned(change_of(row)->before_is_lower_bound ||
			      change_of(row)->now_is_lower_bound);
}

#define NAME(index, key, heading, help, width_, flags_)                                 \
	COLUMN(key, heading, UNIT_TEXT, help, .get = get_compared_name, .arg = (index), \
	       .width = (width_), .flags = COLUMN_NAMES | (flags_))
#define COMMAND NAME(0, "comm", "COMMAND", "The name that its processes share", 15, 0)
#define FIGURE(index, key, heading, unit, help, drop_)                                             \
	COLUMN("before_" key, "WAS", unit, "The baseline's " key, .get = get_before,               \
	       .arg = (index), .drop = 2 * (drop_)),                                               \
		COLUMN(key, heading, unit, help, .get = get_now, .arg = (index), .drop = (drop_)), \
		COLUMN("change_" key, "CHANGE", unit, "Its " key " less the baseline's",           \
		       .get = get_change, .arg = (index), .drop = (drop_), .flags = COLUMN_SIGNED)
#define APPROXIMATE                                                                   \
	COLUMN("approximate", "APPROX", UNIT_FLAG,                                    \
	       "Whether either side has only lower bounds, as when events were lost", \
	       .get = get_approximate, .drop = 9)

static const struct column command_columns[] = {
	COMMAND,
	FIGURE(0, "cpu_percent", "CPU%", UNIT_PERCENT, "Time on a CPU, in percent of one CPU", 0),
	FIGURE(1, "wait_percent", "WAIT%", UNIT_PERCENT, "Time runnable but off a CPU", 1),
	FIGURE(2, "blocked_percent", "BLOCK%", UNIT_PERCENT, "Time in uninterruptible sleep", 1),
	FIGURE(3, "held_up_percent", "HELD%", UNIT_PERCENT, "Time in stalls on others", 1),
	FIGURE(4, "switch_rate", "SW/s", UNIT_RATE, "Times switched in, a second", 3),
	FIGURE(5, "syscall_rate", "CALL/s", UNIT_RATE, "Syscalls entered, a second", 4),
	FIGURE(6, "io_rate", "I/O/s", UNIT_BYTE_RATE,
	       "Bytes read and written through syscalls, a second", 3),
	APPROXIMATE,
	{ 0 },
};

static const struct column function_columns[] = {
	COMMAND,
	NAME(1, "function", "FUNCTION", "Its name, or binary+0xoffset if it has none", 24,
	     COLUMN_GROWS),
	FIGURE(0, "self_cpu_percent", "SELF%", UNIT_PERCENT,
	       "Time in the function itself, in percent of one CPU", 0),
	FIGURE(1, "own_cpu_percent", "OWN%", UNIT_PERCENT,
	       "The same with its calls of libc, the runtime and the kernel", 1),
	FIGURE(2, "total_cpu_percent", "TOTAL%", UNIT_PERCENT, "The same with all that it called",
	       3),
	APPROXIMATE,
	{ 0 },
};

static const struct column syscall_columns[] = {
	COMMAND,
	NAME(1, "name", "SYSCALL", "The syscall's name", 15, COLUMN_GROWS),
	FIGURE(0, "rate", "CALL/s", UNIT_RATE, "Times entered, a second", 0),
	FIGURE(1, "failure_rate", "FAIL/s", UNIT_RATE,
	       "Errors a second, but for ordinary control flow", 1),
	FIGURE(2, "time_percent", "TIME%", UNIT_PERCENT,
	       "Time in the calls that ended, asleep or not, in percent", 3),
	APPROXIMATE,
	{ 0 },
};

static const struct column peer_columns[] = {
	COMMAND,
	NAME(1, "role", "ROLE", "client if it opened the connections, else server", 6, 0),
	NAME(2, "address", "SERVICE", "The server's address, whichever the role", 16, COLUMN_GROWS),
	FIGURE(0, "byte_rate", "TCP/s", UNIT_BYTE_RATE,
	       "Bytes received and sent over TCP, a second", 1),
	FIGURE(1, "slow_reply_rate", "SLOW/s", UNIT_RATE,
	       "Replies a second that took 100 ms or more", 1),
	FIGURE(2, "retransmit_rate", "RETR/s", UNIT_RATE, "TCP segments sent again, a second", 3),
	APPROXIMATE,
	{ 0 },
};

/* `named` is whichever of the two has the names. Something idle on both sides gets no row. */
static void add_change(struct rows *rows, const struct comparison *comparison,
		       const struct named_rates *named, const struct named_rates *before,
		       const struct named_rates *now)
{
	struct change change = { .before_is_lower_bound = before->lower_bound,
				 .now_is_lower_bound = now->lower_bound };
	bool active = false;
	uint64_t id = 0;
	struct row *row;

	for (size_t i = 0; i < COMPARED_FIGURES; i++) {
		double weight = comparison->figures[i].weight,
		       level = fmax(before->rates[i], now->rates[i]);

		change.before[i] = before->rates[i];
		change.now[i] = now->rates[i];
		/* fmax() passes over an unknown figure. */
		change.size = fmax(change.size, weight * fabs(now->rates[i] - before->rates[i]));
		change.level = fmax(change.level, weight * level);
		active |= level > 0;
	}
	if (!active)
		return;
	for (size_t i = 0; i < COMPARED_NAMES; i++) {
		change.names[i] = rows_keep(rows, named->names[i]);
		id = hash_mix(id, id_of_text(named->names[i] ?: ""));
	}
	row = rows_add(rows, id, memcpy(rows_alloc(rows, sizeof(change)), &change, sizeof(change)));
	row->name = change.names[0];
	if (named == now && row->name)
		row->subject = scope_of(SCOPE_COMMAND, id_of_text(row->name));
}

static int largest_first(const void *a, const void *b)
{
	const struct row *first = a, *second = b;
	const struct change *x = first->data, *y = second->data;

	return COMPARE(y->size, x->size) ?: COMPARE(y->level, x->level) ?: COMPARE(first->id, second->id);
}

static void build_changes(struct rows *rows, enum comparison_id which)
{
	const struct comparison *comparison = &comparisons[which];
	const struct rate_set *before = &rows->baseline->sets[which];
	struct named_rates *named;
	GHashTableIter walk;
	struct rate_set now;

	rate_set_init(&now, comparison, rows->snapshot, scope_of(SCOPE_SELECTED, 0));
	g_hash_table_iter_init(&walk, now.rows);
	while (g_hash_table_iter_next(&walk, (void **)&named, NULL))
		add_change(rows, comparison, named, rate_set_find(before, named), named);
	g_hash_table_iter_init(&walk, before->rows);
	while (g_hash_table_iter_next(&walk, (void **)&named, NULL))
		if (!g_hash_table_contains(now.rows, named))
			add_change(rows, comparison, named, named, &now.absent);
	rate_set_clear(&now);
	if (rows->count)
		qsort(rows->row, rows->count, sizeof(*rows->row), largest_first);
}

static void build_commands(struct rows *rows)
{
	build_changes(rows, COMPARE_COMMANDS);
}

static void build_functions(struct rows *rows)
{
	build_changes(rows, COMPARE_FUNCTIONS);
}

static void build_syscalls(struct rows *rows)
{
	build_changes(rows, COMPARE_SYSCALLS);
}

static void build_peers(struct rows *rows)
{
	build_changes(rows, COMPARE_PEERS);
}

const struct table table_command_changes = {
	.name = "command_changes",
	.help = "command, here or in the baseline of --compare; the largest change of time first",
	.columns = COLUMN_SETS(command_columns),
	.brief =
		"comm before_cpu_percent cpu_percent change_cpu_percent wait_percent change_wait_percent blocked_percent change_blocked_percent held_up_percent change_held_up_percent",
	.needs = CAPABILITY_SCHED,
	.detail = true,
	.compares = true,
	.build = build_commands,
};

const struct table table_function_changes = {
	.name = "function_changes",
	.help = "command and function, here or in the baseline of --compare; the largest change of its self or own time first",
	.columns = COLUMN_SETS(function_columns),
	.brief =
		"comm before_self_cpu_percent self_cpu_percent change_self_cpu_percent own_cpu_percent change_own_cpu_percent total_cpu_percent change_total_cpu_percent function",
	.needs = SAMPLED,
	.detail = true,
	.compares = true,
	.build = build_functions,
};

const struct table table_syscall_changes = {
	.name = "syscall_changes",
	.help = "command and syscall, here or in the baseline of --compare; the largest change of rate first",
	.columns = COLUMN_SETS(syscall_columns),
	.brief =
		"comm name before_rate rate change_rate failure_rate change_failure_rate time_percent change_time_percent",
	.needs = CAPABILITY_SYSCALLS,
	.detail = true,
	.compares = true,
	.build = build_syscalls,
};

const struct table table_peer_changes = {
	.name = "peer_changes",
	.help = "command, role and service, here or in the baseline of --compare; the largest change of slow replies, retransmits or traffic first",
	.columns = COLUMN_SETS(peer_columns),
	.brief =
		"comm role address before_byte_rate byte_rate change_byte_rate slow_reply_rate change_slow_reply_rate retransmit_rate change_retransmit_rate",
	.needs = CAPABILITY_SOCKETS,
	.detail = true,
	.compares = true,
	.build = build_peers,
};
