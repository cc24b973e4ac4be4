/* SPDX-License-Identifier: MIT */
#include "ingest/perf/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/limits.h"
#include "ingest/perf/mounts.h"

#define FORMAT_LIMIT (64 << 10)
#define LIST_LIMIT (4 << 20)

struct tracefs {
	int fd;
	struct tep_handle *formats;
};

static int open_mounted(const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs about;

	if (fd >= 0 && (fstatfs(fd, &about) || about.f_type != TRACEFS_MAGIC)) {
		close(fd);
		errno = ENOENT;
		return -1;
	}
	return fd;
}

static int open_root(GError **error)
{
	/* Not /sys/kernel/debug/tracing: looking there would mount it for everyone. */
	int fd = open_mounted("/sys/kernel/tracing");

	if (fd < 0 && !limits_is_cause(errno))
		fd = mount_privately("tracefs");
	if (fd >= 0)
		return fd;
	if (limits_is_cause(errno) || errno == EAGAIN)
		g_set_error(error, TRACETOP_ERROR, ERROR_FAILED, "cannot open tracefs: %s",
			    limits_strerror(errno));
	else if (errno == EPERM || errno == EACCES)
		g_set_error(
			error, TRACETOP_ERROR, ERROR_PRIVILEGE,
			"tracefs can be neither read nor mounted: use sudo, or grant CAP_PERFMON and read access to a tracefs at /sys/kernel/tracing");
	else if (errno == ENODEV)
		g_set_error(error, TRACETOP_ERROR, ERROR_UNSUPPORTED,
			    "this kernel has no tracefs: use one built with CONFIG_EVENT_TRACING");
	else
		g_set_error(
			error, TRACETOP_ERROR, ERROR_UNSUPPORTED,
			"cannot mount tracefs (%s): run 'mount -t tracefs none /sys/kernel/tracing'",
			g_strerror(errno));
	return -1;
}

struct tracefs *tracefs_open(GError **error)
{
	int fd = open_root(error);

	if (fd < 0)
		return NULL;
	/* Were no fd left to read formats with, every tracepoint would seem to be missing. */
	char start[8];

	if (read_text_at(fd, "events/header_page", start, sizeof(start)) < 0 &&
	    limits_is_cause(errno)) {
		g_set_error(error, TRACETOP_ERROR, ERROR_FAILED, "cannot read tracefs: %s",
			    limits_strerror(errno));
		close(fd);
		return NULL;
	}
	if (faccessat(fd, "events/header_page", R_OK, AT_EACCESS) && errno == EACCES) {
		close(fd);
		g_set_error(
			error, TRACETOP_ERROR, ERROR_PRIVILEGE,
			"may not read /sys/kernel/tracing/events: use sudo, or grant CAP_PERFMON and CAP_DAC_READ_SEARCH");
		return NULL;
	}

	struct tracefs *tracefs = g_new(struct tracefs, 1);

	*tracefs = (struct tracefs){ fd, tep_alloc() };
	tep_set_loglevel(TEP_LOG_NONE);
	tep_set_long_size(tracefs->formats, sizeof(long));
	return tracefs;
}

void tracefs_close(struct tracefs *tracefs)
{
	if (!tracefs)
		return;
	tep_free(tracefs->formats);
	close(tracefs->fd);
	g_free(tracefs);
}

char **tracefs_list(struct tracefs *tracefs)
{
	g_autofree char *text = g_malloc(LIST_LIMIT);

	if (read_text_at(tracefs->fd, "available_events", text, LIST_LIMIT) < 0)
		text[0] = '\0';
	return g_strsplit(g_strchomp(text), "\n", -1);
}

struct tep_event *tracefs_format(struct tracefs *tracefs, const char *name)
{
	g_auto(GStrv) parts = g_strsplit(name, ":", 2);

	if (g_strv_length(parts) != 2)
		return NULL;

	g_autofree char *path = g_strdup_printf("events/%s/%s/format", parts[0], parts[1]);
	g_autofree char *text = g_malloc(FORMAT_LIMIT);
	ssize_t length = read_text_at(tracefs->fd, path, text, FORMAT_LIMIT);
	struct tep_event *format = NULL;

	if (length <= 0)
		return NULL;
	/* libtraceevent fails on the C in many print formats, and only the fields are needed. */
	char *print = strstr(text, "\nprint fmt: ");

	if (print) {
		*print = '\0';
		length = g_strlcat(text, "\nprint fmt: \"\"\n", FORMAT_LIMIT);
	}
	tep_parse_format(tracefs->formats, &format, text, MIN(length, FORMAT_LIMIT - 1), parts[0]);
	return format;
}

struct raw_field raw_field_of(const struct tep_format_field *field)
{
	return (struct raw_field){ field->offset, field->size, field->flags & TEP_FIELD_IS_DYNAMIC,
				   g_str_has_prefix(field->type, "__rel_loc") };
}
