/* SPDX-License-Identifier: MIT */
#include "ingest/usdt/mapping_watch.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "ingest/perf/perf_open.h"
#include "ingest/perf/side_band.h"

#define RING_BYTES (128 << 10)

struct mapping_watch {
	GArray *events; /* of struct pollfd */
	GPtrArray *pages;
};

/* Returns false, with errno set, unless the CPU is watched or offline. */
static bool watch_cpu(struct mapping_watch *watch, int cpu)
{
	struct perf_event_attr attr =
		perf_sampling_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, 0);

	attr.mmap = attr.mmap2 = attr.task = attr.watermark = true;
	attr.wakeup_watermark = 1;
	attr.disabled = false;

	struct pollfd event = { perf_open(&attr, cpu, -1), POLLIN, 0 };

	if (event.fd < 0)
		return errno == ENODEV;
	g_array_append_val(watch->events, event);

	void *page = mmap(NULL, getpagesize() + RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
			  event.fd, 0);

	if (page != MAP_FAILED)
		g_ptr_array_add(watch->pages, page);
	return page != MAP_FAILED;
}

struct mapping_watch *mapping_watch_open(GError **error)
{
	struct mapping_watch *watch = g_new(struct mapping_watch, 1);

	watch->events = g_array_new(false, false, sizeof(struct pollfd));
	watch->pages = g_ptr_array_new();
	for (int cpu = 0, count = get_nprocs_conf(); cpu < count; cpu++) {
		if (!watch_cpu(watch, cpu)) {
			perf_fail(error, "the perf event that follows programs for their probes");
			mapping_watch_close(watch);
			return NULL;
		}
	}
	return watch;
}

void mapping_watch_close(struct mapping_watch *watch)
{
	for (guint i = 0; i < watch->pages->len; i++)
		munmap(watch->pages->pdata[i], getpagesize() + RING_BYTES);
	for (guint i = 0; i < watch->events->len; i++)
		close(g_array_index(watch->events, struct pollfd, i).fd);
	g_ptr_array_unref(watch->pages);
	g_array_unref(watch->events);
	g_free(watch);
}

static void report(const void *record, const struct mapping_watch_ops *ops, void *context)
{
	const struct perf_mmap2_record *map = record;
	const struct perf_task_record *task = record;
	uint32_t type = task->header.type;

	if (type == PERF_RECORD_LOST)
		ops->lost(context);
	else if (task->pid <= 0) /* outside tracetop's pid namespace */
		return;
	else if (type == PERF_RECORD_MMAP2 && map->inode)
		ops->mapped(context, map->pid,
			    &(struct code_mapping){ map->start, map->size, map->offset, map->inode,
						    map->path });
	else if (type == PERF_RECORD_FORK && task->pid == task->tid)
		ops->forked(context, task->pid, task->parent_pid, task->parent_tid);
	else if (type == PERF_RECORD_EXIT && task->pid == task->tid)
		ops->exited(context, task->pid);
}

void mapping_watch_read(struct mapping_watch *watch, int timeout_ms,
			const struct mapping_watch_ops *ops, void *context)
{
	g_autoptr(GPtrArray) records = g_ptr_array_new_with_free_func(g_free);

	poll((void *)watch->events->data, watch->events->len, timeout_ms);
	for (guint i = 0; i < watch->pages->len; i++)
		side_band_copy(watch->pages->pdata[i], RING_BYTES, records);
	side_band_sort(records);
	for (guint i = 0; i < records->len; i++)
		report(records->pdata[i], ops, context);
}
