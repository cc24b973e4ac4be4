/* SPDX-License-Identifier: MIT */
#include "ingest/perf/proc_listing.h"

#include "base/clock.h"
#include "base/hash.h"

#define REQUEST_LIMIT 4096 /* past this, a whole listing takes the requests' place */
#define RESULT_LIMIT 512
/* Under lasting overload, listings take at most a tenth of the time. */
#define PAUSE_FACTOR 9
#define PAUSE_MIN_NS (50 * NS_PER_MS)

enum listing_subject {
	LIST_THREAD,
	LIST_USAGE,
	LIST_PROCESS, /* only a job */
	LIST_DISKS,
	LIST_ALL, /* as a result: the listing begins */
	LIST_END, /* only a result */
};

struct listing_job {
	enum listing_subject subject;
	int32_t local_tid;
};

struct listing_result {
	enum listing_subject subject;
	uint64_t time_ns;
	struct intmap disk_names;
	struct proc_thread thread;
};

uint64_t proc_cgroup_id(const char *path)
{
	return hash_text(path) | 1;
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
	g_autofree struct listing_result *result = g_new0(struct listing_result, 1);
	struct task_info *info = &result->thread.info;

	if (!procfs_read_thread(listing->procfs, local_tid, &result->thread))
		return;
	result->time_ns = clock_now_ns();
	fill_syscall(listing, &result->thread);
	info->tid = perf_threads_id_of_local(listing->threads, local_tid);
	info->pid = perf_threads_id_of_local(listing->threads, info->local_pid);
	info->ppid = perf_threads_id_of_local(listing->threads, info->local_ppid);
	info->cgroup = result->thread.cgroup[0] ? proc_cgroup_id(result->thread.cgroup) : 0;
	worker_reply(&listing->worker, g_steal_pointer(&result), RESULT_LIMIT);
}

static void list_usage(struct proc_listing *listing, int32_t local_tid)
{
	g_autofree struct listing_result *result = g_new0(struct listing_result, 1);

	if (!procfs_read_stat(listing->procfs, local_tid, &result->thread))
		return;
	result->subject = LIST_USAGE;
	result->time_ns = clock_now_ns();
	result->thread.info.tid = perf_threads_id_of_local(listing->threads, local_tid);
	worker_reply(&listing->worker, g_steal_pointer(&result), RESULT_LIMIT);
}

static void reply(struct proc_listing *listing, enum listing_subject subject)
{
	struct listing_result *result = g_new0(struct listing_result, 1);

	if (subject == LIST_DISKS)
		procfs_read_disk_names(listing->procfs, &result->disk_names);
	result->subject = subject;
	result->time_ns = clock_now_ns();
	worker_reply(&listing->worker, result, RESULT_LIMIT);
}

static int32_t pop(GArray *ids)
{
	int32_t id = g_array_index(ids, int32_t, ids->len - 1);

	g_array_set_size(ids, ids->len - 1);
	return id;
}

/* `pids` and `tids` are stacks, so a request is served ahead of a whole listing that is running. */
static void *run(void *context)
{
	struct proc_listing *listing = context;
	g_autoptr(GArray) pids = g_array_new(false, false, sizeof(int32_t));
	g_autoptr(GArray) tids = g_array_new(false, false, sizeof(int32_t));
	bool whole = false;

	while (!worker_is_stopping(&listing->worker)) {
		bool busy = whole || pids->len || tids->len;
		g_autofree struct listing_job *job =
			worker_take_job(&listing->worker, busy ? 0 : WORKER_UNLIMITED);

		if (job && job->subject == LIST_ALL) {
			reply(listing, LIST_DISKS);
			reply(listing, LIST_ALL);
			procfs_list(listing->procfs, 0, pids);
			whole = true;
		} else if (job && job->subject == LIST_DISKS) {
			reply(listing, LIST_DISKS);
		} else if (job && job->subject == LIST_USAGE) {
			list_usage(listing, job->local_tid);
		} else if (job) {
			g_array_append_val(job->subject == LIST_THREAD ? tids : pids,
					   job->local_tid);
		}
		if (!tids->len && pids->len)
			procfs_list(listing->procfs, pop(pids), tids);
		if (tids->len) {
			list_thread(listing, pop(tids));
		} else if (whole && !pids->len) {
			reply(listing, LIST_END);
			whole = false;
		}
	}
	return NULL;
}

static void request(struct proc_listing *listing, enum listing_subject subject, int32_t local_tid)
{
	struct listing_job *job = g_new(struct listing_job, 1);

	*job = (struct listing_job){ subject, local_tid };
	if (worker_send(&listing->worker, job,
			subject == LIST_ALL ? WORKER_UNLIMITED : REQUEST_LIMIT))
		return;
	g_free(job);
	listing->wanted |= subject != LIST_USAGE;
}

void proc_listing_request(struct proc_listing *listing, int32_t local_tid)
{
	if (local_tid > 0)
		request(listing, LIST_THREAD, local_tid);
}

void proc_listing_request_process(struct proc_listing *listing, int32_t local_tid)
{
	if (local_tid > 0)
		request(listing, LIST_PROCESS, local_tid);
}

void proc_listing_request_usage(struct proc_listing *listing, int32_t local_tid)
{
	if (local_tid > 0)
		request(listing, LIST_USAGE, local_tid);
}

const char *proc_listing_use_disk(struct proc_listing *listing, uint32_t device)
{
	if (G_LIKELY(intmap_get(&listing->used_disks, device)))
		return NULL;
	intmap_put(&listing->used_disks, device, listing);
	request(listing, LIST_DISKS, 0);
	return intmap_get(&listing->disk_names, device);
}

/* Queues the names that are new or changed for disks in use, and keeps all of them. */
static void update_disk_names(struct proc_listing *listing, struct listing_result *result)
{
	intmap_for_each(entry, &result->disk_names)
		if (intmap_get(&listing->used_disks, entry->key) &&
		    g_strcmp0(intmap_get(&listing->disk_names, entry->key), entry->value))
			event_queue_name(listing->queue, result->time_ns, NAME_DISK, entry->key,
					 entry->value);
	intmap_clear(&listing->disk_names, g_free);
	listing->disk_names = result->disk_names;
	result->disk_names = (struct intmap){ 0 };
}

static void queue_usage(struct event_queue *queue, const struct listing_result *result)
{
	const struct proc_thread *thread = &result->thread;
	struct task_usage usage = { .tid = thread->info.tid,
				    .known = USAGE_TIMES,
				    .user_ns = thread->user_ns,
				    .system_ns = thread->system_ns };

	if (!(thread->info.flags & THREAD_KERNEL))
		event_queue_push(queue, EVENT_USAGE, result->time_ns)->usage =
			event_buffer_copy(queue->buffer, &usage, sizeof(usage));
}

static void queue_result(struct proc_listing *listing, struct listing_result *result)
{
	const struct task_info *info = &result->thread.info;
	uint64_t time_ns = result->time_ns;

	if (result->subject == LIST_THREAD) {
		if (info->cgroup && info->cgroup != listing->named_cgroup)
			event_queue_name(listing->queue, time_ns, NAME_CGROUP, info->cgroup,
					 result->thread.cgroup);
		listing->named_cgroup = info->cgroup;
		event_queue_thread(listing->queue, time_ns, info);
		queue_usage(listing->queue, result);
	} else if (result->subject == LIST_USAGE) {
		queue_usage(listing->queue, result);
	} else if (result->subject == LIST_DISKS) {
		update_disk_names(listing, result);
	} else if (result->subject == LIST_ALL) {
		listing->started_ns = time_ns;
		event_queue_push(listing->queue, EVENT_LISTING, time_ns)->value = 0;
	} else {
		listing->running = false;
		listing->pause_until_ns =
			time_ns + MAX(PAUSE_FACTOR * (time_ns - listing->started_ns), PAUSE_MIN_NS);
		event_queue_push(listing->queue, EVENT_LISTING, time_ns)->value = 1;
	}
}

static void free_result(void *result)
{
	intmap_clear(&((struct listing_result *)result)->disk_names, g_free);
	g_free(result);
}

bool proc_listing_poll(struct proc_listing *listing, bool may_start)
{
	struct listing_result *result;

	for (int i = 0; i <= RESULT_LIMIT && (result = worker_take_result(&listing->worker)); i++) {
		queue_result(listing, result);
		free_result(result);
	}
	if (may_start && listing->wanted && !listing->running &&
	    clock_now_ns() >= listing->pause_until_ns) {
		listing->wanted = false;
		listing->running = true;
		request(listing, LIST_ALL, 0);
	}
	return listing->running;
}

void proc_listing_init(struct proc_listing *listing, struct event_queue *queue,
		       const struct perf_threads *threads, const struct perf_syscalls *calls)
{
	*listing = (struct proc_listing){
		.queue = queue, .threads = threads, .calls = calls, .wanted = true
	};
}

bool proc_listing_start(struct proc_listing *listing, const struct procfs *procfs, GError **error)
{
	listing->procfs = procfs;
	if (!worker_start(&listing->worker, "perf-listing", run, listing, error))
		listing->procfs = NULL;
	return listing->procfs;
}

bool proc_listing_clear(struct proc_listing *listing)
{
	intmap_clear(&listing->disk_names, g_free);
	intmap_clear(&listing->used_disks, NULL);
	if (!listing->procfs)
		return true;
	worker_stop(&listing->worker);
	if (!worker_join(&listing->worker, NS_PER_S))
		return false;
	g_queue_clear_full(&listing->worker.jobs, g_free);
	g_queue_clear_full(&listing->worker.results, free_result);
	return true;
}
