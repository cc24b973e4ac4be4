/* SPDX-License-Identifier: MIT */
/*
 * What the perf decoder needs to remember of each thread: its ids, the syscall that it is in and
 * its fd table. The decoder owns it, on the capture thread.
 *
 * Tracepoints name a thread by its global tid, that of the root pid namespace, and /proc by its
 * local tid. In a pid namespace the two cannot be paired until the thread runs. There, events name
 * the namespace's threads by PID_MAX_LIMIT plus the local tid, and all others by the global tid.
 */
#pragma once

#include "ingest/perf/perf_files.h"
#include "ingest/perf/perf_syscalls.h"

struct perf_thread {
	int32_t global_tid;
	int32_t id; /* what events call it */
	int32_t local_tid; /* 0 outside our namespace; this and the next may be ID_UNKNOWN */
	int32_t local_pid;
	bool ids_unreported; /* its local ids were learnt late, and need an EVENT_THREAD */
	bool has_run;
	bool exiting;
	bool took_leader_tid; /* in execve; its EVENT_EXEC has been pushed */
	uint8_t policy;
	int16_t policy_prio; /* the priority at which `policy` was read */
	uint64_t run_ns; /* roughly, since it was first seen */
	uint64_t usage_run_ns; /* `run_ns` when its usage was last requested */

	const struct perf_syscall *call; /* the syscall that it is in, or NULL */
	int32_t args[3];
	bool peeks; /* that call is a receive that leaves its data in the socket */
	bool has_abi; /* an entry has been seen since its last exec, and so `compat` is known */
	bool compat; /* its last syscall was of the 32-bit ABI */
	struct fd_table *fds; /* NULL until it is needed */
	struct task_info *fork_info; /* between its creation and its first wake-up */
};

struct perf_threads {
	bool namespaced;
	struct perf_files *files;
	struct intmap by_global_tid;
	struct intmap tables; /* each process's fd table, by local pid; holds a reference */
};

void perf_threads_clear(struct perf_threads *threads);

/* The id in events of a thread or process with this local id. */
static inline int32_t perf_threads_id_of_local(const struct perf_threads *threads, int32_t local_id)
{
	enum {
		PID_MAX_LIMIT = 0x400000
	};

	if (!threads->namespaced || local_id < 0)
		return local_id;
	return local_id ? PID_MAX_LIMIT + local_id : ID_UNKNOWN;
}

static inline struct perf_thread *perf_threads_find(const struct perf_threads *threads,
						    int32_t global_tid)
{
	return intmap_get(&threads->by_global_tid, (uint32_t)global_tid);
}

struct perf_thread *perf_threads_add(struct perf_threads *threads, int32_t global_tid);

static inline struct perf_thread *perf_threads_get(struct perf_threads *threads, int32_t global_tid)
{
	struct perf_thread *thread = perf_threads_find(threads, global_tid);

	return G_LIKELY(thread) ? thread : perf_threads_add(threads, global_tid);
}

/* Pairs a global tid with the local ids that the kernel reported with it. */
void perf_threads_link_ids(struct perf_threads *threads, int32_t global_tid, int32_t local_pid,
			   int32_t local_tid);
struct task_info perf_thread_info(const struct perf_threads *threads,
				  const struct perf_thread *thread);
void perf_threads_remove(struct perf_threads *threads, struct perf_thread *thread);
/* A non-leader thread in execve swaps ids with its leader, as the kernel's de_thread() does. */
void perf_threads_exchange_tids(struct perf_threads *threads, struct perf_thread *thread,
				int32_t leader_global_tid);

struct fd_table *perf_thread_fds(struct perf_threads *threads, struct perf_thread *thread);
/* Replaces the thread's fd table, and takes the caller's reference to `table`. */
void perf_thread_set_fds(struct perf_threads *threads, struct perf_thread *thread,
			 struct fd_table *table);
/* After missed syscalls: forgets every thread's current syscall and fd table. */
void perf_threads_forget_syscalls(struct perf_threads *threads);
