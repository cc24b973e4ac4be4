/* SPDX-License-Identifier: MIT */
#include "ingest/perf/tasks.h"

/* Threads whose end was lost stay behind; past this many, all are learnt anew. */
#define STALE_LIMIT 0x40000

static void free_task(void *data)
{
	struct task *task = data;

	fd_map_unref(task->fds);
	g_free(task->birth);
	g_free(task);
}

static void unref_table(void *table)
{
	fd_map_unref(table);
}

void tasks_clear(struct tasks *tasks)
{
	intmap_clear(&tasks->by_root, free_task);
	intmap_clear(&tasks->tables, unref_table);
}

struct task *tasks_add(struct tasks *tasks, int32_t root)
{
	struct task *task = g_new(struct task, 1);

	*task = (struct task){ .root = root,
			       .id = root,
			       .local_tid = tasks->namespaced ? ID_UNKNOWN : root,
			       .local_pid = ID_UNKNOWN,
			       .policy_prio = PRIO_UNKNOWN };
	intmap_put(&tasks->by_root, (uint32_t)root, task);
	return task;
}

void tasks_learn(struct tasks *tasks, int32_t root, int32_t local_pid, int32_t local_tid)
{
	if (root <= 0 || local_tid < 0 || local_pid < 0)
		return;

	struct task *task = tasks_find(tasks, root);

	if (task && task->local_tid == local_tid)
		return;
	if (task && task->local_tid == ID_UNKNOWN) {
		task->misnamed = local_tid;
	} else {
		task = task ? task : tasks_add(tasks, root);
		task->id = local_tid ? tasks_id_of_local(tasks, local_tid) : root;
	}
	task->local_tid = local_tid;
	task->local_pid = local_pid;
}

int32_t tasks_root_of_local(const struct tasks *tasks, int32_t local_tid)
{
	if (!tasks->namespaced)
		return local_tid;
	intmap_for_each(entry, &tasks->by_root)
		if (((const struct task *)entry->value)->local_tid == local_tid)
			return entry->key;
	return 0;
}

struct task_info tasks_facts(const struct tasks *tasks, const struct task *task)
{
	struct task_info info = task_info_of(task->id);

	info.pid = tasks_id_of_local(tasks, task->local_pid);
	info.local_tid = task->local_tid;
	info.local_pid = task->local_pid;
	return info;
}

static bool is_leader(const struct task *task)
{
	return task->local_pid > 0 && task->local_pid == task->local_tid;
}

void tasks_remove(struct tasks *tasks, struct task *task)
{
	/* The process may live on, so its table stays while a thread of it is known to use it. */
	struct fd_map *table = intmap_get(&tasks->tables, (uint32_t)task->local_pid);
	uint32_t pid = task->local_pid;

	intmap_remove(&tasks->by_root, (uint32_t)task->root);
	free_task(task);
	if (table && !fd_map_is_shared(table))
		fd_map_unref(intmap_remove(&tasks->tables, pid));
}

void tasks_trade(struct tasks *tasks, struct task *task, int32_t leader_root)
{
	struct task *leader = tasks_find(tasks, leader_root);

	intmap_remove(&tasks->by_root, (uint32_t)task->root);
	if (leader) {
		leader->root = task->root;
		leader->id = task->id;
		leader->local_tid = task->local_tid;
		intmap_put(&tasks->by_root, (uint32_t)leader->root, leader);
	}
	task->root = leader_root;
	task->local_tid = tasks->namespaced ? task->local_pid : leader_root;
	task->id = task->local_tid > 0 ? tasks_id_of_local(tasks, task->local_tid) : leader_root;
	intmap_put(&tasks->by_root, (uint32_t)leader_root, task);
}

struct fd_map *tasks_fds(struct tasks *tasks, struct task *task)
{
	if (G_LIKELY(task->fds))
		return task->fds;

	struct fd_map *table = intmap_get(&tasks->tables, (uint32_t)task->local_pid);

	task->fds = table ? fd_map_ref(table) : fd_map_new(tasks->fds, NULL);
	if (!table && task->local_pid > 0)
		intmap_put(&tasks->tables, task->local_pid, fd_map_ref(task->fds));
	return task->fds;
}

void tasks_set_fds(struct tasks *tasks, struct task *task, struct fd_map *table)
{
	fd_map_unref(task->fds);
	task->fds = table;
	if (is_leader(task))
		fd_map_unref(intmap_put(&tasks->tables, task->local_pid, fd_map_ref(table)));
}

void tasks_forget_calls(struct tasks *tasks)
{
	if (tasks->by_root.count > STALE_LIMIT)
		intmap_clear(&tasks->by_root, free_task);
	intmap_for_each(entry, &tasks->by_root) {
		struct task *task = entry->value;

		task->call = NULL;
		fd_map_unref(g_steal_pointer(&task->fds));
	}
	intmap_clear(&tasks->tables, unref_table);
}
