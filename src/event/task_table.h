/* SPDX-License-Identifier: MIT */
/*
 * The task table says which thread has which id, name, process and cgroup, and what each process
 * runs, as listings, forks, execs and exits change them. The state machine and the recorder's
 * statedump each have one, so a recording restates the same tasks that the live figures were about.
 *
 * The table allocates and frees its tasks and processes. Its owner keeps data of its own in them,
 * by making `struct task` and `struct task_process` the first members of larger structs. A table
 * has no lock: one thread at a time may use it.
 */
#pragma once

#include <urcu/list.h>

#include "base/intmap.h"
#include "event/event.h"

/* A thread group. A task whose pid is not known yet has one to itself. */
struct task_process {
	int32_t pid; /* these four are as in struct task_info, and may be ID_UNKNOWN */
	int32_t ppid;
	int32_t local_pid;
	int32_t local_ppid;
	char comm[COMM_SIZE]; /* the leader's, or the first task's until that is known */
	uint32_t live_tasks;
	struct process_details *details; /* of the program that it runs now; may be NULL */
	uint64_t program_ns; /* when the process was added or last called execve */
	uint64_t old_max_rss_bytes; /* its ru_maxrss when its program started, or UINT64_MAX */
	struct cds_list_head tasks; /* includes those that have exited and are not yet removed */
};

/* The table's owner may set `kernel` and `exiting`, and only reads the rest. */
struct task {
	struct cds_list_head process_link;
	struct cds_list_head exited_link;
	uint64_t known_since_ns; /* when it was added to the table */
	uint64_t start_ns; /* 0 if unknown */
	uint64_t cgroup; /* a NAME_CGROUP id, or 0 */
	uint32_t listing; /* the latest listing during or after which it was seen */
	int32_t local_tid;
	char comm[COMM_SIZE]; /* empty if unknown */
	struct task_process *process;
	int32_t tid; /* ID_UNKNOWN for a placeholder, which no look-up finds */
	bool kernel;
	bool forked; /* its fork was seen */
	bool exiting; /* EVENT_EXIT was seen */
	bool exited;
};

/* What a table's owner stores and wants to be told. Any function may be NULL. */
struct task_table_ops {
	size_t task_size; /* of the owner's structs, which start as zeroes */
	size_t process_size;
	/* `start_ns` is when the task started, or 0 if unknown. */
	void (*task_added)(void *owner, struct task *task, uint64_t start_ns);
	/* Its ids, its name, its process or the ids of its process may have changed. */
	void (*task_changed)(void *owner, struct task *task);
	void (*cgroup_set)(void *owner, struct task *task);
	/* Another task has its id now. The table marks it as exited after this call. */
	void (*task_superseded)(void *owner, struct task *task);
	void (*task_removed)(void *owner, struct task *task);
	void (*process_removed)(void *owner, struct task_process *process);
};

struct task_table {
	struct intmap tasks; /* by tid; an exited task stays until it is removed or superseded */
	struct intmap processes; /* by pid */
	struct cds_list_head exited; /* oldest first */
	uint32_t exited_count;
	const struct task_table_ops *ops;
	void *owner;
	uint32_t listing;
	uint64_t listing_start_ns;
	bool listing_incomplete; /* the owner sets this when events are lost */
};

void task_table_init(struct task_table *table, const struct task_table_ops *ops, void *owner);
/* Removes every task but the live placeholders, which the owner must remove first. */
void task_table_clear(struct task_table *table);

/* The latest task with this tid, which may have exited, or NULL. */
static inline struct task *task_table_lookup(const struct task_table *table, int32_t tid)
{
	return intmap_get(&table->tasks, (uint32_t)tid);
}

/* The live task with this tid, or NULL. */
static inline struct task *task_table_find(const struct task_table *table, int32_t tid)
{
	struct task *task = task_table_lookup(table, tid);

	return task && !task->exited ? task : NULL;
}

/* Adds a task of which only the id is known. No live task may have that id. */
struct task *task_table_add(struct task_table *table, int32_t tid, uint64_t now_ns,
			    uint64_t start_ns);

/* The live task with this tid, which must be positive. It is added if there is none. */
static inline struct task *task_table_get(struct task_table *table, int32_t tid, uint64_t now_ns)
{
	struct task *task = task_table_find(table, tid);

	return task ? task : task_table_add(table, tid, now_ns, 0);
}

/* An empty or NULL name, and a pid that is not positive, change nothing. */
void task_table_rename(struct task_table *table, struct task *task, const char *comm);
void task_table_set_pid(struct task_table *table, struct task *task, int32_t pid);

/* EVENT_THREAD and EVENT_CURRENT. Returns NULL for the idle task and for one that has exited. */
struct task *task_table_describe(struct task_table *table, const struct task_info *info,
				 uint64_t now_ns);
/* EVENT_FORK. `parent` is NULL if unknown. Returns the child, or NULL if the event is invalid. */
struct task *task_table_fork(struct task_table *table, const struct task *parent,
			     const struct task_info *info, uint64_t now_ns);
/* EVENT_EXEC. Returns the task that called execve, or NULL if the event is invalid. */
struct task *task_table_exec(struct task_table *table, const struct event *event, uint64_t now_ns);
/* EVENT_PROCESS. Returns the process, or NULL if the sample is void. */
struct task_process *task_table_sample(struct task_table *table,
				       const struct process_sample *sample);
/* EVENT_CGROUP. */
void task_table_move_cgroup(struct task_table *table, const struct event *event);

/*
 * A thread that calls execve trades ids with its leader some time before EVENT_EXEC. Call this when
 * a CPU was running `current` and a switch calls its task `named`. If such a trade explains that,
 * it is made and the result is true.
 */
bool task_table_detect_exec(struct task_table *table, struct task *current, struct task *named);

/*
 * The task's last switch. It stays in the table until it is removed, so that a listing that was
 * read just before does not bring it back, and so that an execve can still take its id.
 */
void task_table_exit(struct task_table *table, struct task *task);
/* Frees a task, and its process if that has no other. */
void task_table_remove(struct task_table *table, struct task *task);
void task_table_remove_exited(struct task_table *table);

/* EVENT_LISTING with 0. `losing` says that events are being lost right now. */
void task_table_begin_listing(struct task_table *table, uint64_t now_ns, bool losing);

/* For a task that an event other than a listing shows to be alive. */
static inline void task_table_mark_seen(const struct task_table *table, struct task *task)
{
	task->listing = table->listing;
}

/* After EVENT_LISTING with 1: whether the listing should have had this live task, and did not. */
static inline bool task_table_is_unlisted(const struct task_table *table, const struct task *task)
{
	return !table->listing_incomplete && task->listing != table->listing &&
	       task->known_since_ns < table->listing_start_ns;
}

/* What the table knows of a task. The scheduling members are unknown. */
struct task_info task_table_info(const struct task *task);
/* A sample that restates the details of the task's process, which must have some. */
struct process_sample task_table_restate(const struct task *task);

/* The live task that stands for a process: its leader, unless that has exited. May be NULL. */
struct task *task_table_main_task(const struct task_table *table,
				  const struct task_process *process);
