/* SPDX-License-Identifier: MIT */
#include "ingest/perf/time_namespace.h"

#include <glib.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/clock.h"

/* 0 if it cannot be read. */
static uint32_t inode_of(const char *process, const char *link)
{
	g_autofree char *path = g_strdup_printf("/proc/%s/ns/%s", process, link);
	struct stat status;

	return stat(path, &status) ? 0 : status.st_ino;
}

/* A line is the clock's name or number, then seconds and nanoseconds. */
static int64_t parse_offset(char *line)
{
	int64_t seconds = strtoll(line + strcspn(line, " "), &line, 10);

	return seconds * (int64_t)NS_PER_S + strtoll(line, NULL, 10);
}

static bool read_namespace(const char *process, struct time_namespace *namespace)
{
	g_autofree char *path = g_strdup_printf("/proc/%s/timens_offsets", process);
	g_autofree char *text = NULL;

	*namespace = (struct time_namespace){ .inode = inode_of(process, "time") };
	if (namespace->inode == TIME_NAMESPACE_ROOT)
		return true;
	/* The file is about the namespace of the process's children, which is usually its own. */
	if (!namespace->inode || !g_file_get_contents(path, &text, NULL, NULL) ||
	    !strchr(text, '\n') || inode_of(process, "time_for_children") != namespace->inode)
		return false;
	namespace->monotonic_ns = parse_offset(text);
	namespace->boottime_ns = parse_offset(strchr(text, '\n') + 1);
	return true;
}

bool time_namespace_of(int32_t pid, struct time_namespace *namespace)
{
	g_autofree char *process = g_strdup_printf("%d", pid);

	return read_namespace(process, namespace);
}

struct time_namespace time_namespace_own(void)
{
	struct time_namespace own;

	return read_namespace("self", &own)
		       ? own
		       : (struct time_namespace){ .inode = TIME_NAMESPACE_ROOT };
}

bool time_namespace_find(uint32_t inode, int32_t likely_pid, struct time_namespace *namespace)
{
	if (time_namespace_of(likely_pid, namespace) && namespace->inode == inode)
		return true;

	g_autoptr(GDir) proc = g_dir_open("/proc", 0, NULL);

	for (const char *name; proc && (name = g_dir_read_name(proc));)
		if (g_ascii_isdigit(name[0]) && inode_of(name, "time") == inode &&
		    read_namespace(name, namespace) && namespace->inode == inode)
			return true;
	return false;
}
