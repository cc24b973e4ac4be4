/* SPDX-License-Identifier: MIT */
/* Threads, and the three ways to group them: processes, commands and cgroups. */
#include "views/profile/stack_tables.h"
#include "views/memory/memory_columns.h"
#include "views/tables/cgroup_name.h"
#include "views/tables/groups.h"

static GETTER(get_ppid)
{
	return row->process_id ? value_id(row->group->representative->identity.ppid)
			       : value_unknown();
}

static GETTER(get_process)
{
	const char *name = process_name(row->group->representative->process);

	return value_text(*name ? name : NULL);
}

static GETTER(get_state)
{
	static const char *const names[] = {
		[STATE_UNKNOWN] = NULL,	     [STATE_RUNNING] = "running",
		[STATE_WAITING] = "waiting", [STATE_SLEEPING] = "sleeping",
		[STATE_BLOCKED] = "blocked", [STATE_EXITED] = "exited",
		[STATE_STOPPED] = "stopped",
	};

	return value_text(names[row->group->state]);
}

static GETTER(get_cpu)
{
	uint16_t cpu = row->group->representative->cpu;

	return cpu == NO_CPU ? value_unknown() : value_unsigned(cpu);
}

static GETTER(get_policy)
{
	const struct group_member *member = row->group->representative;

	return member->folded ? value_unknown() : value_policy(&member->identity.self);
}

static GETTER(get_priority)
{
	const struct group_member *member = row->group->representative;

	return member->folded ? value_unknown() : value_priority(&member->identity.self);
}

static GETTER(get_affinity)
{
	return value_text(row->group->representative->identity.affinity);
}

/* A command's folded processes may have been in many cgroups. */
static const char *cgroup_of(const struct row *row)
{
	return row->folded && !row->process_id ? NULL : row->group->representative->identity.cgroup;
}

static GETTER(get_cgroup)
{
	return value_text(cgroup_of(row));
}

static GETTER(get_short_cgroup)
{
	const char *path = cgroup_of(row);

	return value_text(path ? rows_keep_and_free(rows, cgroup_short_name(path)) : NULL);
}

static const struct column thread_columns[] = {
	TID_COLUMN("The thread's id"),
	PID_COLUMN,
	COMM_COLUMN("The thread's name"),
	COLUMN("process", "PROCESS", UNIT_TEXT, "Its process's name", .get = get_process,
	       .flags = COLUMN_NAMES, .drop = 6),
	COLUMN("cpu", "CPU", UNIT_ID, "The CPU that it last ran on", .get = get_cpu, .width = 4,
	       .drop = 6),
	COLUMN("affinity", "AFFINITY", UNIT_TEXT, "The CPUs that it may run on",
	       .get = get_affinity, .width = 8, .drop = 9),
	{ 0 },
};

static const struct column process_columns[] = {
	PID_COLUMN,
	COLUMN("ppid", "PPID", UNIT_ID, "Its parent's id", .get = get_ppid, .drop = 9),
	COMM_COLUMN("The process's name"),
	{ 0 },
};

static const struct column task_columns[] = {
	COLUMN("exited", "GONE", UNIT_FLAG, "Whether it has exited", .get = get_exited, .drop = 9),
	COLUMN("state", "STATE", UNIT_TEXT,
	       "At the end: running, waiting, blocked, stopped, sleeping or exited",
	       .get = get_state, .width = 8, .drop = 5),
	COLUMN("policy", "POLICY", UNIT_TEXT, "The scheduling policy; of a process, its leader's",
	       .get = get_policy, .width = 14, .drop = 8),
	COLUMN("priority", "PRI", UNIT_ID, "1 to 99 under a real-time policy, else the nice value",
	       .get = get_priority, .width = 3, .drop = 7),
	COLUMN("cgroup", "CGROUP", UNIT_PATH, "Its cgroup's path", .get = get_cgroup,
	       .flags = COLUMN_GROWS, .drop = 9),
	COLUMN("unit", "UNIT", UNIT_TEXT,
	       "Its cgroup's short name: a service, a container or a pod", .get = get_short_cgroup,
	       .width = 20, .flags = COLUMN_GROWS, .drop = 8),
	{ 0 },
};

static const struct column command_columns[] = {
	COMM_COLUMN("The name that its processes share"),
	{ 0 },
};

static const struct column cgroup_columns[] = {
	COLUMN("cgroup", "CGROUP", UNIT_PATH,
	       "The cgroup's path. Its figures leave out its children's", .get = get_name,
	       .flags = COLUMN_NAMES | COLUMN_GROWS, .drop = 9),
	COLUMN("name", "NAME", UNIT_TEXT, "Its short name: a service, a container or a pod",
	       .get = get_short_cgroup, .width = 22, .flags = COLUMN_NAMES | COLUMN_GROWS),
	{ 0 },
};

static const struct column process_count_columns[] = {
	COLUMN("processes", "PROCS", UNIT_COUNT, "Its processes, live or exited",
	       READ(get_u32, struct thread_group, processes), .width = 5, .drop = 3),
	{ 0 },
};

static const struct column size_columns[] = {
	COLUMN("threads", "THR", UNIT_COUNT, "The threads that the row stands for, live or exited",
	       READ(get_u32, struct thread_group, threads), .width = 5, .drop = 5),
	COLUMN("folded", "FOLDED", UNIT_FLAG,
	       "Whether it takes in exited threads that no longer have rows of their own",
	       READ(get_flag, struct thread_group, folded), .drop = 9),
	{ 0 },
};

/* A record with no threads holds only stat entries, and gets no row here. */
static void build_groups(struct rows *rows, enum grouping by)
{
	uint32_t kept = 0;

	groups_build(rows, by);
	for (uint32_t i = 0; i < rows->count; i++)
		if (rows->row[i].group->threads)
			rows->row[kept++] = rows->row[i];
	rows->count = kept;
}

static void build_threads(struct rows *rows)
{
	build_groups(rows, BY_THREAD);
}

static void build_processes(struct rows *rows)
{
	build_groups(rows, BY_PROCESS);
}

static void build_commands(struct rows *rows)
{
	build_groups(rows, BY_COMMAND);
}

static void build_cgroups(struct rows *rows)
{
	build_groups(rows, BY_CGROUP);
}

#define BRIEF_COUNTERS \
	"cpu_percent wait_percent switches syscalls latency_p99_ns latency_max_ns read_bytes write_bytes behind"

const struct table table_threads = {
	.name = "threads",
	.help = "thread",
	.columns = COLUMN_SETS(thread_columns, task_columns, size_columns, group_columns,
			       delay_columns, resident_columns, memory_columns,
			       process_detail_columns, code_columns),
	.sort = "cpu_percent",
	.brief = "tid pid comm " BRIEF_COUNTERS,
	.build = build_threads,
};

const struct table table_processes = {
	.name = "processes",
	.help = "process",
	.columns = COLUMN_SETS(process_columns, task_columns, size_columns, group_columns,
			       delay_columns, resident_columns, memory_columns,
			       process_detail_columns, code_columns),
	.sort = "cpu_percent",
	.brief = "pid comm threads " BRIEF_COUNTERS,
	.build = build_processes,
};

const struct table table_commands = {
	.name = "commands",
	.help = "name of a process",
	.columns = COLUMN_SETS(command_columns, process_count_columns, size_columns, group_columns,
			       delay_columns, resident_columns, memory_columns),
	.sort = "cpu_percent",
	.brief = "comm processes " BRIEF_COUNTERS,
	.build = build_commands,
};

const struct table table_cgroups = {
	.name = "cgroups",
	.help = "cgroup",
	.columns =
		COLUMN_SETS(cgroup_columns, process_count_columns, size_columns, group_columns,
			    delay_columns, resident_columns, memory_columns, cgroup_memory_columns),
	.sort = "cpu_percent",
	.brief =
		"name processes cpu_percent wait_percent throttled_ns latency_p99_ns latency_max_ns disk_read_bytes disk_write_bytes behind",
	.build = build_cgroups,
};
