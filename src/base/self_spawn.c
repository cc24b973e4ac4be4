/* SPDX-License-Identifier: MIT */
#include "base/self_spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

int self_spawn(const char *name, int socket_type, pid_t *pid, int *fd)
{
	const char *libraries = g_getenv("LD_LIBRARY_PATH");
	g_autofree char *setting =
		libraries ? g_strconcat("LD_LIBRARY_PATH=", libraries, NULL) : NULL;
	char *argv[] = { (char *)name, NULL }, *environment[] = { setting, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	pid_t child;
	int ends[2];

	if (socketpair(AF_UNIX, socket_type | SOCK_CLOEXEC, 0, ends))
		return errno;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

	int failure =
		posix_spawn(&child, "/proc/self/exe", &actions, &attributes, argv, environment);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	if (failure) {
		close(ends[0]);
		return failure;
	}
	*pid = child;
	*fd = ends[0];
	return 0;
}
