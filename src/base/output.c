/* SPDX-License-Identifier: MIT */
#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/limits.h"
#include "base/safe_path.h"
#include "base/text.h"

struct output {
	char *name; /* clean, for messages */
	char *replaced; /* the path, if each report replaces it */
	int fd;
	bool owns_fd;
};

static bool fail(const struct output *output, GError **error)
{
	g_prefix_error(error, "cannot write to %s: ", output->name);
	return false;
}

int output_write_all(int fd, const GString *bytes)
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

static bool is_standard(const char *path)
{
	return !path || !strcmp(path, "-");
}

int output_await_reader(const char *path)
{
	SAFE_PATH_AUTO struct safe_path file = { .directory = -1 };

	if (is_standard(path) || !safe_path_resolve(&file, path, 0, NULL) || !file.exists ||
	    !S_ISFIFO(file.status.st_mode))
		return -1;
	return safe_path_open(&file, O_WRONLY, NULL);
}

static bool is_replaceable(const struct safe_path *file)
{
	return !file->exists || (S_ISREG(file->status.st_mode) && !file->proc_link);
}

/*
 * The path is resolved again for each report, since its directory may have been made anew. There is
 * no fsync, which would cost a troubled disk a flush in each interval to protect figures that a
 * crash makes stale anyway.
 */
static bool replace(const struct output *output, const GString *report, GError **error)
{
	SAFE_PATH_AUTO struct safe_path file;

	return safe_path_resolve(&file, output->replaced, 0, error) &&
	       (is_replaceable(&file) ||
		error_set(error, ERROR_FAILED, "it is no longer a regular file")) &&
	       safe_path_replace(&file, report, 0666, error);
}

static bool open_file(struct output *output, const char *path, bool replaces, GError **error)
{
	SAFE_PATH_AUTO struct safe_path file;

	if (!safe_path_resolve(&file, path, 0, error))
		return false;
	if (replaces && is_replaceable(&file)) {
		output->replaced = g_strdup(path);
		return safe_path_replace(&file, NULL, 0666, error);
	}
	output->fd = safe_path_open(&file, O_WRONLY | O_CREAT | O_TRUNC, error);
	output->owns_fd = output->fd >= 0;
	return output->owns_fd;
}

struct output *output_open(const char *path, bool replaces, GError **error)
{
	struct output *output = g_new0(struct output, 1);
	bool standard = is_standard(path);

	output->name = text_clean(standard ? "standard output" : path, CHARSET_UTF8);
	output->fd = STDOUT_FILENO;
	if (!standard && !open_file(output, path, replaces, error)) {
		fail(output, error);
		g_clear_pointer(&output, output_close);
	}
	return output;
}

bool output_write(struct output *output, const GString *report, GError **error)
{
	if (output->replaced)
		return replace(output, report, error) || fail(output, error);

	int code = output_write_all(output->fd, report);

	return !code ||
	       error_set(error, ERROR_FAILED, "%s",
			 code == EPIPE ? "its reader has closed the pipe"
				       : limits_strerror(code)) ||
	       fail(output, error);
}

void output_close(struct output *output)
{
	if (output->owns_fd)
		close(output->fd);
	g_free(output->replaced);
	g_free(output->name);
	g_free(output);
}
