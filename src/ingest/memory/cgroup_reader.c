/* SPDX-License-Identifier: MIT */
#include "ingest/memory/cgroup_reader.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "event/process_wants.h"
#include "ingest/perf/mounts.h"

#define MOUNT_POINT "/sys/fs/cgroup"
#define NUMBER_BYTES 32
#define PID_LIST_BYTES (1 << 20)

/* One reading. Many processes share a cgroup, and many cgroups an ancestor. */
struct cgroup_reading {
	int root_fd;
	GHashTable *by_path; /* struct cgroup_memory_sample, with no path */
};

static bool read_file(int root_fd, const char *cgroup, const char *name, char *text, size_t size)
{
	g_autofree char *path = g_strconcat(".", cgroup, "/", name, NULL);

	return read_text_at(root_fd, path, text, size) > 0;
}

/* In a cgroup namespace, the mount may have another root than the paths in events have. */
static bool lists_this_process(int root_fd, int proc_fd)
{
	char text[PATH_MAX] = "\n", own[NUMBER_BYTES];
	char *path = read_text_at(proc_fd, "self/cgroup", text + 1, sizeof(text) - 1) > 0
			     ? strstr(text, "\n0::")
			     : NULL;

	if (!path)
		return false;
	path += strlen("\n0::");
	path[strcspn(path, "\n")] = '\0';
	g_snprintf(own, sizeof(own), "\n%d\n", getpid());

	char *pids = g_malloc(PID_LIST_BYTES);

	pids[0] = '\n';

	bool listed = read_file(root_fd, path, "cgroup.procs", pids + 1, PID_LIST_BYTES - 1) &&
		      strstr(pids, own);

	g_free(pids);
	return listed;
}

int cgroup_reader_open(int proc_fd)
{
	int fd = open(MOUNT_POINT, O_PATH | O_DIRECTORY | O_CLOEXEC);
	char controllers[256];

	if (fd < 0 || (read_file(fd, "", "cgroup.controllers", controllers, sizeof(controllers)) &&
		       strstr(controllers, "memory") && lists_this_process(fd, proc_fd)))
		return fd;
	close(fd);
	return -1;
}

/* "max" gives 0. */
static bool read_bytes(int root_fd, const char *cgroup, const char *name, uint64_t *bytes)
{
	char text[NUMBER_BYTES];
	bool found = read_file(root_fd, cgroup, name, text, sizeof(text));

	*bytes = found ? g_ascii_strtoull(text, NULL, 10) : 0;
	return found;
}

static uint64_t room(const struct cgroup_memory_sample *sample)
{
	if (!sample->limit_bytes)
		return UINT64_MAX;
	return sample->limit_bytes - MIN(sample->limit_used_bytes, sample->limit_bytes);
}

/* The cgroup's own limit and the use under it. */
static const struct cgroup_memory_sample *read_limit(struct cgroup_reading *reading,
						     const char *path)
{
	struct cgroup_memory_sample *own = g_hash_table_lookup(reading->by_path, path);

	if (own)
		return own;
	own = g_new0(struct cgroup_memory_sample, 1);
	read_bytes(reading->root_fd, path, "memory.max", &own->limit_bytes);
	if (own->limit_bytes)
		read_bytes(reading->root_fd, path, "memory.current", &own->limit_used_bytes);
	g_hash_table_insert(reading->by_path, g_strdup(path), own);
	return own;
}

static bool read_cgroup(struct cgroup_reading *reading, const char *path,
			struct cgroup_memory_sample *sample)
{
	*sample = (struct cgroup_memory_sample){ 0 };
	/* A cgroup outside tracetop's namespace has a path that leads out of the mount. */
	if (path[0] != '/' || g_str_has_prefix(path, "/..") ||
	    !read_bytes(reading->root_fd, path, "memory.current", &sample->used_bytes))
		return false;
	read_bytes(reading->root_fd, path, "memory.high", &sample->high_bytes);

	g_autofree char *ancestor = g_strdup(path);

	for (char *end = strchr(ancestor, '\0'); end; end = strrchr(ancestor, '/')) {
		*end = '\0';

		const struct cgroup_memory_sample *own = read_limit(reading, ancestor);

		if (room(own) < room(sample)) {
			sample->limit_bytes = own->limit_bytes;
			sample->limit_used_bytes = own->limit_used_bytes;
		}
	}
	sample->path = g_strdup(path);
	return true;
}

static void sample_clear(void *sample)
{
	g_free((char *)((struct cgroup_memory_sample *)sample)->path);
}

GArray *cgroup_reader_read(int root_fd, const GArray *wants)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) limits =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	struct cgroup_reading reading = { root_fd, limits };
	GArray *samples = g_array_new(false, false, sizeof(struct cgroup_memory_sample));

	g_array_set_clear_func(samples, sample_clear);
	for (guint i = 0; root_fd >= 0 && i < wants->len; i++) {
		char *path = g_array_index(wants, struct process_want, i).cgroup;
		struct cgroup_memory_sample sample;

		if (path && g_hash_table_add(seen, path) && read_cgroup(&reading, path, &sample))
			g_array_append_val(samples, sample);
	}
	return samples;
}

void cgroup_reader_queue(struct event_queue *queue, uint64_t time_ns, GArray *samples)
{
	for (guint i = 0; samples && i < samples->len; i++) {
		struct cgroup_memory_sample *sample =
			&g_array_index(samples, struct cgroup_memory_sample, i);
		struct event *event = event_queue_push(queue, EVENT_CGROUP_MEMORY, time_ns);

		event->cgroup_memory = event_buffer_copy(queue->buffer, sample, sizeof(*sample));
		event_buffer_own(queue->buffer, (char *)g_steal_pointer(&sample->path), 0);
	}
}
