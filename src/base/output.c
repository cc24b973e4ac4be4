/* SPDX-License-Identifier: MIT */
#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

struct output {
	char *name; /* clean, for messages */
	char *replaced; /* the path, if each report replaces it */
	int fd;
	bool owns_fd;
};

static bool fail(const struct output *output, int code, GError **error)
{
	return error_set(error, ERROR_FAILED, "cannot write to %s: %s", output->name,
			 code == EPIPE ? "its reader has closed the pipe" : g_strerror(code));
}

/* Returns an errno, or 0. */
static int write_all(int fd, const GString *bytes)
{
	for (size_t done = 0; done < bytes->len;) {
		ssize_t written = write(fd, bytes->str + done, bytes->len - done);

		if (written >= 0)
			done += written;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			return errno;
	}
	return 0;
}

/*
 * Without a report it only tries whether it could. There is no fsync, which would cost a troubled
 * disk a flush in each interval to protect figures that a crash makes stale anyway.
 */
static bool replace(const struct output *output, const GString *report, GError **error)
{
	/* The name must not end in .prom, or node_exporter would read it half written. */
	g_autofree char *draft = g_strconcat(output->replaced, ".XXXXXX", NULL);
	int fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0666);

	if (fd < 0)
		return fail(output, errno, error);

	int code = report ? write_all(fd, report) : 0;

	if (close(fd) && !code)
		code = errno;
	if (report && !code && rename(draft, output->replaced))
		code = errno;
	if (code || !report)
		unlink(draft);
	return !code || fail(output, code, error);
}

/* Where a link leads, so that the link stays. NULL unless it is a regular file or none yet. */
static char *replaceable(const char *path)
{
	struct stat status;

	if (lstat(path, &status))
		return errno == ENOENT && *path ? g_strdup(path) : NULL;
	return !stat(path, &status) && S_ISREG(status.st_mode) ? realpath(path, NULL) : NULL;
}

static bool open_file(struct output *output, const char *path, bool replaces, GError **error)
{
	output->replaced = replaces ? replaceable(path) : NULL;
	if (output->replaced)
		return replace(output, NULL, error);
	output->fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666);
	output->owns_fd = output->fd >= 0;
	return output->owns_fd || fail(output, errno, error);
}

struct output *output_open(const char *path, bool replaces, GError **error)
{
	struct output *output = g_new0(struct output, 1);
	bool standard = !path || !strcmp(path, "-");

	output->name = text_clean(standard ? "standard output" : path, CHARSET_UTF8);
	output->fd = STDOUT_FILENO;
	if (!standard && !open_file(output, path, replaces, error))
		g_clear_pointer(&output, output_close);
	return output;
}

bool output_write(struct output *output, const GString *report, GError **error)
{
	if (output->replaced)
		return replace(output, report, error);

	int code = write_all(output->fd, report);

	return !code || fail(output, code, error);
}

void output_close(struct output *output)
{
	if (output->owns_fd)
		close(output->fd);
	g_free(output->replaced);
	g_free(output->name);
	g_free(output);
}
