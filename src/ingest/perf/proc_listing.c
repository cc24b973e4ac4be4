/* SPDX-License-Identifier: MIT */
#include "ingest/perf/proc_listing.h"

#include "base/clock.h"

#define THREADS_PER_STEP 24
#define REQUEST_LIMIT 4096
/* Under lasting overload, listings take at most a tenth of the time. */
#define PAUSE_FACTOR 9
#define PAUSE_MIN_NS (50 * NS_PER_MS)

void proc_listing_init(struct proc_listing *listing, struct event_queue *queue,
		       const struct procfs *procfs, const struct perf_threads *threads,
		       const struct perf_syscalls *calls)
{
	*listing = (struct proc_listing){ .queue = queue,
					  .procfs = procfs,
					  .threads = threads,
					  .calls = calls,
					  .wanted = true,
					  .pids = g_array_new(false, false, sizeof(int32_t)),
					  .tids = g_array_new(false, false, sizeof(int32_t)) };
}

void proc_listing_clear(struct proc_listing *listing)
{
	g_array_unref(listing->pids);
	g_array_unref(listing->tids);
}

static void request(struct proc_listing *listing, GArray *ids, int32_t id)
{
	if (ids->len >= REQUEST_LIMIT)
		listing->wanted = true;
	else if (id > 0)
		g_array_append_val(ids, id);
}

void proc_listing_request(struct proc_listing *listing, int32_t local_tid)
{
	request(listing, listing->tids, local_tid);
}

void proc_listing_request_process(struct proc_listing *listing, int32_t local_tid)
{
	request(listing, listing->pids, local_tid);
}

uint64_t proc_cgroup_id(const char *path)
{
	uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */

	for (; *path; path++)
		hash = (hash ^ (uint8_t)*path) * UINT64_C(0x100000001b3);
	return hash | 1;
}

static void fill_syscall(const struct proc_listing *listing, struct proc_thread *thread)
{
	struct task_info *info = &thread->info;
	const struct perf_syscall *kind =
		info->call.has_args
			? perf_syscalls_find(listing->calls, thread->compat, thread->syscall)
			: NULL;

	if (!kind)
		return;

	int arg = kind->traits.in_arg != SYSCALL_NO_FD ? kind->traits.in_arg : kind->traits.out_arg;

	info->call.id = kind->id;
	if (arg != SYSCALL_NO_FD)
		info->file_kind = procfs_read_fd(listing->procfs, info->local_tid,
						 info->call.args[arg], NULL);
}

static void list_thread(struct proc_listing *listing, int32_t local_tid)
{
	struct proc_thread thread;
	struct task_info *info = &thread.info;

	if (!procfs_read_thread(listing->procfs, local_tid, &thread))
		return;

	uint64_t read_ns = clock_now_ns();

	fill_syscall(listing, &thread);
	info->tid = perf_threads_id_of_local(listing->threads, local_tid);
	info->pid = perf_threads_id_of_local(listing->threads, info->local_pid);
	info->ppid = perf_threads_id_of_local(listing->threads, info->local_ppid);
	info->cgroup = thread.cgroup[0] ? proc_cgroup_id(thread.cgroup) : 0;
	if (info->cgroup && info->cgroup != listing->named_cgroup)
		event_queue_name(listing->queue, read_ns, NAME_CGROUP, info->cgroup, thread.cgroup);
	listing->named_cgroup = info->cgroup;
	event_queue_thread(listing->queue, read_ns, info);
}

static int32_t pop(GArray *ids)
{
	int32_t id = g_array_index(ids, int32_t, ids->len - 1);

	g_array_set_size(ids, ids->len - 1);
	return id;
}

bool proc_listing_step(struct proc_listing *listing)
{
	uint64_t now_ns = clock_now_ns();

	if (listing->wanted && !listing->running && now_ns >= listing->pause_until_ns) {
		listing->wanted = false;
		listing->running = true;
		listing->started_ns = now_ns;
		event_queue_push(listing->queue, EVENT_LISTING, now_ns)->value = 0;
		procfs_list(listing->procfs, 0, listing->pids);
	}
	for (int done = 0; done < THREADS_PER_STEP; done++) {
		if (!listing->tids->len && listing->pids->len)
			procfs_list(listing->procfs, pop(listing->pids), listing->tids);
		if (listing->tids->len)
			list_thread(listing, pop(listing->tids));
	}
	if (listing->tids->len || listing->pids->len)
		return true;
	if (listing->running) {
		now_ns = clock_now_ns();
		listing->running = false;
		listing->pause_until_ns =
			now_ns + MAX(PAUSE_FACTOR * (now_ns - listing->started_ns), PAUSE_MIN_NS);
		event_queue_push(listing->queue, EVENT_LISTING, now_ns)->value = 1;
	}
	return false;
}
