/* SPDX-License-Identifier: MIT */
#include "ingest/perf/perf_threads.h"

/* Threads whose exit was lost stay in the table. Past this many, a loss empties it. */
#define STALE_LIMIT 0x40000

static void free_thread(void *data)
{
	struct perf_thread *thread = data;

	fd_table_release(thread->fds);
	g_free(thread->fork_info);
	g_free(thread);
}

static void unref_table(void *table)
{
	fd_table_release(table);
}

void perf_threads_clear(struct perf_threads *threads)
{
	intmap_clear(&threads->by_global_tid, free_thread);
	intmap_clear(&threads->tables, unref_table);
}

struct perf_thread *perf_threads_add(struct perf_threads *threads, int32_t global_tid)
{
	struct perf_thread *thread = g_new(struct perf_thread, 1);

	*thread = (struct perf_thread){ .global_tid = global_tid,
					.id = global_tid,
					.local_tid = threads->namespaced ? ID_UNKNOWN : global_tid,
					.local_pid = ID_UNKNOWN,
					.policy_prio = PRIO_UNKNOWN };
	intmap_put(&threads->by_global_tid, (uint32_t)global_tid, thread);
	return thread;
}

void perf_threads_link_ids(struct perf_threads *threads, int32_t global_tid, int32_t local_pid,
			   int32_t local_tid)
{
	if (global_tid <= 0 || local_tid < 0 || local_pid < 0)
		return;

	struct perf_thread *thread = perf_threads_find(threads, global_tid);

	if (thread && thread->local_tid == local_tid)
		return;
	if (thread && thread->local_tid == ID_UNKNOWN) {
		thread->ids_unreported = local_tid;
	} else {
		thread = thread ? thread : perf_threads_add(threads, global_tid);
		thread->id = local_tid ? perf_threads_id_of_local(threads, local_tid) : global_tid;
	}
	thread->local_tid = local_tid;
	thread->local_pid = local_pid;
}

struct task_info perf_thread_info(const struct perf_threads *threads,
				  const struct perf_thread *thread)
{
	struct task_info info = task_info_of(thread->id);

	info.pid = perf_threads_id_of_local(threads, thread->local_pid);
	info.local_tid = thread->local_tid;
	info.local_pid = thread->local_pid;
	return info;
}

static bool is_leader(const struct perf_thread *thread)
{
	return thread->local_pid > 0 && thread->local_pid == thread->local_tid;
}

void perf_threads_remove(struct perf_threads *threads, struct perf_thread *thread)
{
	/* The process may live on, so its table stays while a thread of it is known to use it. */
	struct fd_table *table = intmap_get(&threads->tables, (uint32_t)thread->local_pid);
	uint32_t pid = thread->local_pid;

	intmap_remove(&threads->by_global_tid, (uint32_t)thread->global_tid);
	free_thread(thread);
	if (table && table->refs == 1)
		fd_table_release(intmap_remove(&threads->tables, pid));
}

void perf_threads_exchange_tids(struct perf_threads *threads, struct perf_thread *thread,
				int32_t leader_global_tid)
{
	struct perf_thread *leader = perf_threads_find(threads, leader_global_tid);

	intmap_remove(&threads->by_global_tid, (uint32_t)thread->global_tid);
	if (leader) {
		leader->global_tid = thread->global_tid;
		leader->id = thread->id;
		leader->local_tid = thread->local_tid;
		intmap_put(&threads->by_global_tid, (uint32_t)leader->global_tid, leader);
	}
	thread->global_tid = leader_global_tid;
	thread->local_tid = threads->namespaced ? thread->local_pid : leader_global_tid;
	thread->id = thread->local_tid > 0 ? perf_threads_id_of_local(threads, thread->local_tid)
					   : leader_global_tid;
	intmap_put(&threads->by_global_tid, (uint32_t)leader_global_tid, thread);
}

struct fd_table *perf_thread_fds(struct perf_threads *threads, struct perf_thread *thread)
{
	if (G_LIKELY(thread->fds))
		return thread->fds;

	struct fd_table *table = intmap_get(&threads->tables, (uint32_t)thread->local_pid);

	thread->fds = table ? fd_table_share(table) : fd_table_new(&threads->files->pool);
	if (!table && thread->local_pid > 0)
		intmap_put(&threads->tables, thread->local_pid, fd_table_share(thread->fds));
	return thread->fds;
}

void perf_thread_set_fds(struct perf_threads *threads, struct perf_thread *thread,
			 struct fd_table *table)
{
	fd_table_release(thread->fds);
	thread->fds = table;
	if (is_leader(thread))
		fd_table_release(
			intmap_put(&threads->tables, thread->local_pid, fd_table_share(table)));
}

void perf_threads_forget_syscalls(struct perf_threads *threads)
{
	if (threads->by_global_tid.count > STALE_LIMIT)
		intmap_clear(&threads->by_global_tid, free_thread);
	intmap_for_each(entry, &threads->by_global_tid) {
		struct perf_thread *thread = entry->value;

		thread->call = NULL;
		fd_table_release(g_steal_pointer(&thread->fds));
	}
	intmap_clear(&threads->tables, unref_table);
}
