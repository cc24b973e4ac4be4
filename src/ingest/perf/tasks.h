/* SPDX-License-Identifier: MIT */
/*
 * What the perf source remembers of the threads that it has seen, by their root ids.
 *
 * Tracepoints name threads by root ids, and /proc by local ones. Inside a pid namespace nothing
 * joins the two until a thread runs, so there events name its threads by an id made from the local
 * one, and only outsiders by their root ids.
 */
#pragma once

#include "ingest/perf/calls.h"
#include "ingest/perf/fds.h"

struct task {
	int32_t root;
	int32_t id; /* in events */
	int32_t local_tid; /* 0 outside our namespace; this and the next may be ID_UNKNOWN */
	int32_t local_pid;
	bool misnamed; /* it was taken for an outsider, and its local ids are yet to be told */
	bool has_run;
	bool exiting;
	bool traded; /* it has its leader's id, and its exec has been told */
	uint8_t policy;
	int16_t policy_prio; /* at which `policy` was asked for */

	const struct call_kind *call; /* that it is in, or NULL */
	int32_t args[3];
	struct fd_map *fds; /* NULL until it is needed */
	struct task_info *birth; /* between its creation and its first wake-up */
};

struct tasks {
	bool namespaced;
	struct fds *fds;
	struct intmap by_root;
	struct intmap tables; /* of processes, by local pid, each with a reference */
};

void tasks_clear(struct tasks *tasks);

/* The id in events of a thread or process with this local id. */
static inline int32_t tasks_id_of_local(const struct tasks *tasks, int32_t local_id)
{
	enum {
		PID_MAX_LIMIT = 0x400000
	};

	if (!tasks->namespaced || local_id < 0)
		return local_id;
	return local_id ? PID_MAX_LIMIT + local_id : ID_UNKNOWN;
}

static inline struct task *tasks_find(const struct tasks *tasks, int32_t root)
{
	return intmap_get(&tasks->by_root, (uint32_t)root);
}

struct task *tasks_add(struct tasks *tasks, int32_t root);

static inline struct task *tasks_get(struct tasks *tasks, int32_t root)
{
	struct task *task = tasks_find(tasks, root);

	return G_LIKELY(task) ? task : tasks_add(tasks, root);
}

/* Joins a root id to the local ones that the kernel gave with it. */
void tasks_learn(struct tasks *tasks, int32_t root, int32_t local_pid, int32_t local_tid);
/* 0 if the thread has not been seen. */
int32_t tasks_root_of_local(const struct tasks *tasks, int32_t local_tid);
struct task_info tasks_facts(const struct tasks *tasks, const struct task *task);
void tasks_remove(struct tasks *tasks, struct task *task);
/* A thread that calls execve takes its leader's ids, and the leader gets its. */
void tasks_trade(struct tasks *tasks, struct task *task, int32_t leader_root);

struct fd_map *tasks_fds(struct tasks *tasks, struct task *task);
/* Hands over a reference to the table that it has from now on. */
void tasks_set_fds(struct tasks *tasks, struct task *task, struct fd_map *table);
/* Syscalls have been missed: who is in which, and which fd is what, is no longer known. */
void tasks_forget_calls(struct tasks *tasks);
