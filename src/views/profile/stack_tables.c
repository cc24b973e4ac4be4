/* SPDX-License-Identifier: MIT */
#include "views/profile/stack_tables.h"

#include <stdlib.h>
#include <string.h>

#include "base/compare.h"
#include "base/hash.h"
#include "views/profile/frame_columns.h"

/* ---- Frames ---- */

static void expand_frames(struct rows *rows, const struct row *parent)
{
	frames_expand(rows, parent->id, stack_time_of(parent)->stack);
}

static const struct table table_frames = {
	.name = "frames",
	.help = "frame of a stack, innermost first",
	.columns = COLUMN_SETS(frame_columns),
	.brief = "function binary file line",
	.parent = &table_stacks,
	.expand = expand_frames,
	.summary = "function",
};

/* ---- Stacks ---- */

static GETTER(get_kind)
{
	return value_text(stack_time_of(row)->kind == PROFILE_CPU ? "cpu" : "sleep");
}

static GETTER(get_share)
{
	const struct stack_row *stack_row = row->data;

	return value_share(stack_row->time.ns, stack_row->whole_ns);
}

static GETTER(get_function)
{
	return value_text(callstack_function(stack_time_of(row)->stack));
}

static GETTER(get_where)
{
	const struct callstack *stack = stack_time_of(row)->stack;

	/* Every sleep ends in the scheduler, which says nothing of why. */
	for (uint32_t i = 0; i < stack->depth && stack->frames[i]->kernel; i++)
		if (!strstr(stack->frames[i]->function, "schedule"))
			return value_text(stack->frames[i]->function);
	return value_unknown();
}

static GETTER(get_truncated)
{
	return value_unsigned(stack_time_of(row)->stack->truncated);
}

static GETTER(get_stack)
{
	const struct callstack *stack = stack_time_of(row)->stack;
	g_autoptr(GString) text = g_string_new(NULL);

	for (uint32_t i = 0; i < shown_depth(stack); i++) {
		const struct callframe *frame = shown_frame(stack, i);

		g_string_append_printf(text, "%s%s", i ? " < " : "", frame->function);
		if (frame->line)
			g_string_append_printf(text, ":%u", frame->line);
	}
	return value_text(rows_keep(rows, text->str));
}

static const struct column stack_columns[] = {
	PID_COLUMN,
	COMM_COLUMN("The process's name"),
	COLUMN("kind", "KIND", UNIT_TEXT, "cpu or sleep", .get = get_kind, .width = 5),
	COLUMN("total_ns", "TIME", UNIT_NS, "The time that its threads ran or slept there",
	       READ(get_u64, struct stack_row, time.ns)),
	COLUMN("share_percent", "SHARE%", UNIT_PERCENT,
	       "That, as a share of the process's time of this kind", .get = get_share, .drop = 4),
	COLUMN("count", "COUNT", UNIT_COUNT, "CPU samples, or sleeps",
	       READ(get_u64, struct stack_row, time.count), .drop = 3),
	COLUMN("max_ns", "MAX", UNIT_NS,
	       "The longest of those sleeps, with its part before this interval",
	       READ(get_nonzero, struct stack_row, time.max_ns), .width = 6, .drop = 5),
	COLUMN("where", "WHERE", UNIT_TEXT, "The kernel function that went to sleep, or that ran",
	       .get = get_where, .width = 24, .drop = 6),
	COLUMN("function", "FUNCTION", UNIT_TEXT,
	       "The program's own innermost function, past libc and the runtime",
	       .get = get_function, .width = 20, .flags = COLUMN_NAMES),
	COLUMN("truncated", "CUT", UNIT_FLAG, "Whether its outermost frames are missing",
	       .get = get_truncated, .drop = 9),
	COLUMN("stack", "STACK", UNIT_TEXT, "Its functions and their lines, innermost first",
	       .get = get_stack, .width = 24, .flags = COLUMN_NAMES | COLUMN_GROWS, .drop = 1),
	COLUMN("frames", "FRAMES", UNIT_TREE, "Its frames, innermost first",
	       .nested = &table_frames, .drop = 9),
	{ 0 },
};

static void add_stack_rows(struct rows *rows, const struct row *group)
{
	g_autoptr(GArray) times =
		group_stack_times(rows->snapshot, group->group, PROFILE_KINDS_ALL);
	const struct stack_time *all = (struct stack_time *)(void *)times->data;
	uint64_t whole_ns[] = { [PROFILE_CPU] = 0, [PROFILE_SLEEP] = 0 };

	for (guint i = 0; i < times->len; i++)
		whole_ns[all[i].kind] += all[i].ns;
	for (guint i = 0; i < times->len; i++) {
		struct stack_row *stack_row = rows_alloc(rows, sizeof(*stack_row));
		struct row *row = rows_add(rows, 0, NULL);

		*stack_row = (struct stack_row){ all[i], whole_ns[all[i].kind] };
		*row = *group;
		row->id = hash_mix(hash_mix(group->id, all[i].kind), all[i].stack->id);
		row->data = stack_row;
	}
}

/* A pool of idle threads sleeps for far longer than anything runs, so the kinds are not mixed. */
static int by_kind_and_time(const void *a, const void *b)
{
	const struct stack_time *x = stack_time_of(a), *y = stack_time_of(b);
	const struct row *first = a, *second = b;

	return COMPARE(x->kind, y->kind) ?: COMPARE(y->ns, x->ns) ?: COMPARE(first->id, second->id);
}

static void build_stacks(struct rows *rows)
{
	struct rows groups = *rows;

	stack_groups_build(&groups, groups_by_owner(rows));
	for (uint32_t i = 0; i < groups.count; i++)
		add_stack_rows(rows, &groups.row[i]);
	g_free(groups.row);
	if (rows->count)
		qsort(rows->row, rows->count, sizeof(*rows->row), by_kind_and_time);
}

void stack_rows_keep(struct rows *rows, unsigned int kinds)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < rows->count; i++)
		if (kinds & 1U << stack_time_of(&rows->row[i])->kind)
			rows->row[kept++] = rows->row[i];
	rows->count = kept;
}

const struct table table_stacks = {
	.name = "stacks",
	.help = "process, kind and stack; those on a CPU first",
	.columns = COLUMN_SETS(stack_columns),
	.brief = "pid comm kind total_ns share_percent count stack",
	.needs = CAPABILITY_STACKS,
	.detail = true,
	.build = build_stacks,
};

/* ---- Functions ---- */

struct function_row {
	const char *function;
	const char *binary;
	const char *file;
	bool kernel;
	uint64_t self_ns;
	uint64_t own_ns;
	uint64_t total_ns;
	uint64_t sleep_ns;
	uint64_t run_ns; /* of its process */
	const struct stack_time *counted_in; /* a recursive function counts once for each stack */
};

#define FUNCTION(getter, member) READ(getter, struct function_row, member)

static GETTER(get_share_of_run)
{
	const struct function_row *function = row->data;

	return value_share(get_u64(rows, row, arg).as_unsigned, function->run_ns);
}

static const struct column function_columns[] = {
	PID_COLUMN,
	COMM_COLUMN("The process's name"),
	COLUMN("function", "FUNCTION", UNIT_TEXT, "Its name, or binary+0xoffset if it has none",
	       FUNCTION(get_text, function), .width = 24, .flags = COLUMN_NAMES | COLUMN_GROWS),
	COLUMN("binary", "BINARY", UNIT_PATH, "The program or library that it is in",
	       FUNCTION(get_text, binary), .width = 16, .flags = COLUMN_NAMES, .drop = 5),
	COLUMN("file", "FILE", UNIT_PATH, "Its source file", FUNCTION(get_text, file), .width = 16,
	       .drop = 6),
	COLUMN("kernel", "KERNEL", UNIT_FLAG, "Whether it is the kernel's",
	       FUNCTION(get_flag, kernel), .drop = 9),
	COLUMN("self_ns", "SELF", UNIT_NS, "CPU time in the function itself",
	       FUNCTION(get_u64, self_ns)),
	COLUMN("own_ns", "OWN", UNIT_NS,
	       "CPU time with it as the program's innermost function, so with its calls of libc, the runtime and the kernel",
	       FUNCTION(get_u64, own_ns), .drop = 3),
	COLUMN("total_ns", "TOTAL", UNIT_NS, "CPU time in it and in all that it called",
	       FUNCTION(get_u64, total_ns), .drop = 1),
	COLUMN("sleep_ns", "SLEEP", UNIT_NS, "Time asleep in it and in all that it called",
	       FUNCTION(get_u64, sleep_ns), .drop = 4),
	COLUMN("self_percent", "SELF%", UNIT_PERCENT, "SELF, as a share of the process's CPU time",
	       FUNCTION(get_share_of_run, self_ns), .drop = 2),
	COLUMN("own_percent", "OWN%", UNIT_PERCENT, "OWN, as a share of the process's CPU time",
	       FUNCTION(get_share_of_run, own_ns)),
	COLUMN("total_percent", "TOTAL%", UNIT_PERCENT,
	       "TOTAL, as a share of the process's CPU time", FUNCTION(get_share_of_run, total_ns),
	       .drop = 2),
	{ 0 },
};

static struct function_row *function_row_of(struct rows *rows, const struct row *group,
					    struct intmap *functions, const struct callframe *frame)
{
	struct function_row *function = intmap_get(functions, frame->function_id);

	if (function)
		return function;

	struct row *row = rows_add(rows, 0, NULL);

	function = rows_alloc(rows, sizeof(*function));
	*function = (struct function_row){ frame->function, frame->binary, frame->file,
					   .kernel = frame->kernel };
	intmap_put(functions, frame->function_id, function);
	*row = *group;
	row->id = hash_mix(group->id, frame->function_id);
	row->data = function;
	return function;
}

static void add_function_rows(struct rows *rows, const struct row *group)
{
	g_autoptr(GArray) times =
		group_stack_times(rows->snapshot, group->group, PROFILE_KINDS_ALL);
	struct intmap functions = { 0 };
	uint64_t run_ns = 0;

	for (guint i = 0; i < times->len; i++) {
		const struct stack_time *time = &g_array_index(times, struct stack_time, i);
		uint64_t cpu_ns = time->kind == PROFILE_CPU ? time->ns : 0;

		run_ns += cpu_ns;
		for (uint32_t depth = 0; depth < time->stack->depth; depth++) {
			struct function_row *function = function_row_of(rows, group, &functions,
									time->stack->frames[depth]);

			function->self_ns += depth == 0 ? cpu_ns : 0;
			function->own_ns += depth == time->stack->own ? cpu_ns : 0;
			if (function->counted_in == time)
				continue;
			function->counted_in = time;
			function->total_ns += cpu_ns;
			function->sleep_ns += time->ns - cpu_ns;
		}
	}
	intmap_for_each(entry, &functions)
		((struct function_row *)entry->value)->run_ns = run_ns;
	intmap_clear(&functions, NULL);
}

static int by_self_then_total(const void *a, const void *b)
{
	const struct row *first = a, *second = b;
	const struct function_row *x = first->data, *y = second->data;

	return COMPARE(y->self_ns, x->self_ns) ?: COMPARE(y->total_ns, x->total_ns) ?:
	       COMPARE(y->sleep_ns, x->sleep_ns) ?: COMPARE(first->id, second->id);
}

static void build_functions(struct rows *rows)
{
	struct rows groups = *rows;

	stack_groups_build(&groups, groups_by_owner(rows));
	for (uint32_t i = 0; i < groups.count; i++)
		add_function_rows(rows, &groups.row[i]);
	g_free(groups.row);
	if (rows->count)
		qsort(rows->row, rows->count, sizeof(*rows->row), by_self_then_total);
}

const struct table table_functions = {
	.name = "functions",
	.help = "process and function; most CPU time first",
	.columns = COLUMN_SETS(function_columns),
	.brief = "pid comm self_ns self_percent total_ns sleep_ns binary function",
	.needs = CAPABILITY_STACKS,
	.detail = true,
	.build = build_functions,
};

/* ---- The hot function of a group ---- */

static GETTER(get_hot_function)
{
	g_autoptr(GArray) times = g_array_new(false, false, sizeof(struct stack_time));

	for (const struct group_member *member = row->group->members; member; member = member->next)
		profile_add_cpu_times(times, member->stats);
	return value_text(callstack_function(profile_hot_function(times).stack));
}

const struct column code_columns[] = {
	COLUMN("hot_function", "HOT FUNCTION", UNIT_TEXT,
	       "The function of its own code that had most of its CPU time",
	       .get = get_hot_function, .width = 16, .flags = COLUMN_GROWS, .drop = 2),
	{ 0 },
};
