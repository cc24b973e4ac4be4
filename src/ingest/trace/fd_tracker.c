/* SPDX-License-Identifier: MIT */
#include "ingest/trace/fd_tracker.h"

#include <limits.h>

#include "ingest/fd_table.h"

#define HANDLE_LIMIT (1U << 22)
#define FD_LIMIT (1 << 20)

struct traced_file {
	struct fd_file base;
	uint8_t kind;
	char path[];
};

/* A thread whose pid the trace has not given yet has a process to itself. */
struct traced_process {
	int32_t pid; /* or ID_UNKNOWN */
	uint32_t threads;
	struct fd_table *fds; /* NULL until one of its fds changes */
};

struct traced_cpu {
	int32_t tid; /* 0 if the CPU is idle or its thread is not known */
	bool losing;
	struct fd_table *placeholder_fds; /* of the unknown thread that makes syscalls here */
};

struct fd_tracker {
	struct fd_pool pool;
	struct intmap by_tid; /* struct traced_process, as is the next */
	struct intmap by_pid;
	uint64_t left_out; /* opens and calls that a limit left without a file */
	struct traced_cpu cpus[CPU_LIMIT];
};

struct fd_tracker *fd_tracker_new(void)
{
	struct fd_tracker *tracker = g_new0(struct fd_tracker, 1);

	tracker->pool.handle_limit = HANDLE_LIMIT;
	return tracker;
}

static void leave_process(struct fd_tracker *tracker, struct traced_process *process)
{
	if (!process || --process->threads)
		return;
	if (process->pid != ID_UNKNOWN)
		intmap_remove(&tracker->by_pid, process->pid);
	fd_table_release(process->fds);
	g_free(process);
}

void fd_tracker_free(struct fd_tracker *tracker)
{
	if (!tracker)
		return;
	intmap_for_each(entry, &tracker->by_tid)
		leave_process(tracker, entry->value);
	for (size_t cpu = 0; cpu < CPU_LIMIT; cpu++)
		fd_table_release(tracker->cpus[cpu].placeholder_fds);
	intmap_clear(&tracker->by_tid, NULL);
	intmap_clear(&tracker->by_pid, NULL);
	fd_pool_clear(&tracker->pool);
	g_free(tracker);
}

void fd_tracker_report(const struct fd_tracker *tracker, struct source_host *host)
{
	if (tracker->left_out)
		source_notice(host, "fds",
			      "%" G_GUINT64_FORMAT
			      " %s unnamed: only fds below %d, and %u files at once, are followed",
			      tracker->left_out,
			      tracker->left_out > 1 ? "uses of files are" : "use of a file is",
			      FD_LIMIT, HANDLE_LIMIT);
}

/* The process of a thread. A positive `pid` first moves the thread, with its fds, into that one. */
static struct traced_process *process_of(struct fd_tracker *tracker, int32_t tid, int32_t pid)
{
	struct traced_process *old = intmap_get(&tracker->by_tid, tid), *process;

	if (old && (pid <= 0 || old->pid == pid))
		return old;
	process = pid > 0 ? intmap_get(&tracker->by_pid, pid) : NULL;
	if (!process) {
		process = g_new0(struct traced_process, 1);
		process->pid = pid > 0 ? pid : ID_UNKNOWN;
		if (pid > 0)
			intmap_put(&tracker->by_pid, pid, process);
	}
	if (old && !process->fds)
		process->fds = g_steal_pointer(&old->fds);
	process->threads++;
	leave_process(tracker, intmap_put(&tracker->by_tid, tid, process));
	return process;
}

static struct fd_table *table_in(struct fd_tracker *tracker, struct fd_table **slot)
{
	if (!*slot)
		*slot = fd_table_new(&tracker->pool);
	return *slot;
}

static void set_current(struct traced_cpu *cpu, int32_t tid)
{
	cpu->tid = MAX(tid, 0);
	if (G_UNLIKELY(cpu->placeholder_fds))
		g_clear_pointer(&cpu->placeholder_fds, fd_table_release);
}

static void follow_fork(struct fd_tracker *tracker, int32_t parent_tid,
			const struct task_info *info)
{
	struct traced_process *child, *parent;

	if (info->tid <= 0 || info->tid == parent_tid)
		return;
	leave_process(tracker, intmap_remove(&tracker->by_tid, info->tid));
	child = process_of(tracker, info->tid, info->pid);
	parent = parent_tid ? process_of(tracker, parent_tid, ID_UNKNOWN) : NULL;
	if (!parent || child->threads > 1)
		return;
	if (info->flags & THREAD_SHARES_FDS)
		child->fds = fd_table_share(table_in(tracker, &parent->fds));
	else if (parent->fds)
		child->fds = fd_table_copy(parent->fds);
}

static void follow_exec(struct fd_tracker *tracker, struct traced_cpu *cpu, int32_t tid,
			int32_t old_tid)
{
	struct traced_process *process;

	if (tid <= 0)
		return;
	/* A thread that is not the leader takes the leader's id. */
	if (old_tid != tid && (process = intmap_remove(&tracker->by_tid, old_tid)))
		leave_process(tracker, intmap_put(&tracker->by_tid, tid, process));
	if (cpu->tid == old_tid)
		cpu->tid = tid;
	process = process_of(tracker, tid, tid);
	if (process->fds)
		process->fds = fd_table_exec(process->fds);
}

void fd_tracker_follow(struct fd_tracker *tracker, const struct event *event)
{
	struct traced_cpu no_cpu = { 0 };
	struct traced_cpu *cpu = event->cpu < CPU_LIMIT ? &tracker->cpus[event->cpu] : &no_cpu;

	if (G_LIKELY(event->type == EVENT_SWITCH)) {
		if (G_UNLIKELY(event->sw.prev_state == TASK_DEAD))
			leave_process(tracker, intmap_remove(&tracker->by_tid, event->sw.prev_tid));
		set_current(cpu, event->sw.next_tid);
	} else if (event->type == EVENT_THREAD || event->type == EVENT_CURRENT) {
		if (event->thread->tid > 0 && event->thread->pid > 0)
			process_of(tracker, event->thread->tid, event->thread->pid);
		if (event->type == EVENT_CURRENT)
			set_current(cpu, event->thread->tid);
	} else if (event->type == EVENT_FORK) {
		follow_fork(tracker, cpu->tid, event->thread);
	} else if (event->type == EVENT_EXEC) {
		follow_exec(tracker, cpu, event->exec.tid, event->exec.old_tid);
	} else if (event->type == EVENT_LOSS_BEGIN || event->type == EVENT_LOSS_END) {
		if (!cpu->losing)
			set_current(cpu, 0);
		cpu->losing = event->type == EVENT_LOSS_BEGIN;
	} else if (event->type == EVENT_FILE) {
		tracker->pool.last_handle = MAX(tracker->pool.last_handle, event->file.handle);
	}
}

static struct fd_table *table_to_change(struct fd_tracker *tracker, uint16_t number, int32_t pid)
{
	struct traced_process *process;
	struct traced_cpu *cpu;

	if (pid > 0) {
		process = intmap_get(&tracker->by_pid, pid) ?: process_of(tracker, pid, pid);
		return table_in(tracker, &process->fds);
	}
	if (pid != ID_UNKNOWN || number >= CPU_LIMIT)
		return NULL;
	cpu = &tracker->cpus[number];
	return table_in(tracker, cpu->tid ? &process_of(tracker, cpu->tid, ID_UNKNOWN)->fds
					  : &cpu->placeholder_fds);
}

static struct fd_file *open_file(const struct fd_table *table, const struct fd_change *change)
{
	const struct traced_file *folder = (struct traced_file *)fd_table_get(table, change->other);
	g_autofree char *joined = NULL;
	const char *path = change->path;
	struct traced_file *file;
	size_t size;

	if (!path)
		return NULL;
	if (path[0] != '/' && folder && folder->path[0] == '/' && strlen(folder->path) < PATH_MAX)
		joined = g_canonicalize_filename(path, folder->path);
	path = joined ?: path;
	size = strlen(path) + 1;
	file = g_malloc(sizeof(*file) + size);
	*file = (struct traced_file){ .kind = change->kind };
	memcpy(file->path, path, size);
	return &file->base;
}

void fd_tracker_change(struct fd_tracker *tracker, uint16_t cpu, const struct fd_change *change)
{
	struct fd_table *table = table_to_change(tracker, cpu, change->pid);

	if (!table || change->fd < 0)
		return;
	if (change->fd >= FD_LIMIT) {
		tracker->left_out += change->op == FD_CHANGE_OPEN || change->op == FD_CHANGE_DUP;
		return;
	}
	if (change->op == FD_CHANGE_OPEN)
		fd_table_set(table, change->fd, open_file(table, change), change->cloexec);
	else if (change->op == FD_CHANGE_DUP)
		fd_table_set(table, change->fd, fd_table_get(table, change->other),
			     change->cloexec);
	else if (change->op == FD_CHANGE_CLOSE)
		fd_table_close(table, change->fd, change->other);
	else
		fd_table_set_cloexec(table, change->fd, change->cloexec);
}

static G_GNUC_NO_INLINE uint32_t give_handle(struct fd_tracker *tracker, struct traced_file *file,
					     struct trace_batch *batch)
{
	if (!fd_file_assign_handle(&tracker->pool, &file->base)) {
		tracker->left_out++;
		return 0;
	}

	struct event *event = batch_add(batch, EVENT_FILE);

	event->file = (typeof(event->file)){
		.handle = file->base.handle,
		.kind = file->kind,
		.path = event_buffer_copy_text(batch->buffer, file->path),
	};
	return file->base.handle;
}

uint32_t fd_tracker_handle(struct fd_tracker *tracker, int32_t fd, struct trace_batch *batch)
{
	const struct traced_process *process;
	const struct fd_table *table;
	struct fd_file *file;

	if (batch->cpu >= CPU_LIMIT)
		return 0;
	process = intmap_get(&tracker->by_tid, tracker->cpus[batch->cpu].tid);
	table = process ? process->fds : tracker->cpus[batch->cpu].placeholder_fds;
	file = table ? fd_table_get(table, fd) : NULL;
	if (!file)
		return 0;
	return G_LIKELY(file->handle) ? file->handle
				      : give_handle(tracker, (struct traced_file *)file, batch);
}
