/* SPDX-License-Identifier: MIT */
#include "ingest/perf/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/worker.h"

struct mount_job {
	const char *type;
	int fd;
	int error;
};

/* Runs on a thread of its own, whose namespace ends with it. fsmount() would need Linux 5.2. */
static void *mount_in_new_namespace(void *context)
{
	struct mount_job *job = context;
	const char *place = "/sys";

	if (!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) &&
	    !mount("none", place, job->type, MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL))
		job->fd = open(place, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	job->error = errno;
	return NULL;
}

int mount_privately(const char *type)
{
	struct mount_job job = { type, -1, EAGAIN };
	struct worker worker = { 0 };

	if (worker_start(&worker, "mount", mount_in_new_namespace, &job, NULL))
		worker_join(&worker, WORKER_UNLIMITED);
	errno = job.error;
	return job.fd;
}

ssize_t read_text_at(int dir_fd, const char *path, char *text, size_t size)
{
	int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
	size_t length = 0;
	ssize_t got = 0;

	if (fd < 0)
		return -1;
	while (length < size - 1 && (got = read(fd, text + length, size - 1 - length)) > 0)
		length += got;
	close(fd);
	text[length] = '\0';
	return got < 0 ? -1 : (ssize_t)length;
}
