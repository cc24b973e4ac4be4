/* SPDX-License-Identifier: MIT */
#include "ingest/perf/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

struct mounting {
	const char *type;
	int fd;
	int error;
};

/* A thread of its own takes the namespace with it when it ends. fsmount() would need Linux 5.2. */
static void *mount_in_new_namespace(void *context)
{
	struct mounting *mounting = context;
	const char *place = "/sys";

	if (!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) &&
	    !mount("none", place, mounting->type, MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL))
		mounting->fd = open(place, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	mounting->error = errno;
	return NULL;
}

int mount_privately(const char *type)
{
	struct mounting mounting = { type, -1, 0 };
	pthread_t thread;
	int error = pthread_create(&thread, NULL, mount_in_new_namespace, &mounting);

	if (!error)
		pthread_join(thread, NULL);
	errno = error ? error : mounting.error;
	return mounting.fd;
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
