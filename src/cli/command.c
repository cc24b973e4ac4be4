/* SPDX-License-Identifier: MIT */
#include "cli/command.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define GRACE_MS 2000

bool command_find(struct command *command, char **argv, GError **error)
{
	*command = (struct command){ .argv = argv,
				     .path = g_find_program_in_path(argv[0]),
				     .spool_fd = -1 };
	if (command->path)
		return true;
	if (!strchr(argv[0], '/'))
		return error_set(error, ERROR_FAILED, "cannot run '%s': no such program in PATH",
				 argv[0]);
	return error_set(error, ERROR_FAILED, "cannot run '%s': %s", argv[0],
			 g_strerror(access(argv[0], X_OK) ? errno : EISDIR));
}

/* Runs between fork and exec. It makes few syscalls, because they are counted for COMMAND. */
static G_NORETURN void exec_child(const struct command *command, const struct saved_state *saved,
				  int report_fd)
{
	for (int fd = 0; command->spool_fd >= 0 && fd <= STDERR_FILENO; fd++)
		if (isatty(fd))
			dup2(fd == STDIN_FILENO ? open("/dev/null", O_RDONLY | O_CLOEXEC)
						: command->spool_fd,
			     fd);
	sigaction(SIGPIPE, &saved->on_pipe, NULL);
	sigaction(SIGXFSZ, &saved->on_file_size, NULL);
	sigprocmask(SIG_SETMASK, &saved->blocked, NULL);
	setrlimit(RLIMIT_NOFILE, &saved->files);
	execvp(command->path, command->argv);

	int code = errno;

	_exit(write(report_fd, &code, sizeof(code)) > 0 ? 127 : 126);
}

static bool open_spool(struct command *command, GError **error)
{
	g_autofree char *path = NULL;

	command->spool_fd = g_file_open_tmp("tracetop-output-XXXXXX", &path, error);
	if (command->spool_fd < 0)
		return false;
	fcntl(command->spool_fd, F_SETFD, FD_CLOEXEC);
	unlink(path);
	return true;
}

bool command_start(struct command *command, const struct saved_state *saved, bool under_screen,
		   GError **error)
{
	int report[2], code = 0;

	if (under_screen && !open_spool(command, error))
		return false;
	if (pipe2(report, O_CLOEXEC))
		return error_set(error, ERROR_FAILED, "cannot make a pipe: %s", g_strerror(errno));

	pid_t pid = fork();

	if (!pid)
		exec_child(command, saved, report[1]);
	code = pid < 0 ? errno : 0;
	close(report[1]);
	if (pid > 0 && read(report[0], &code, sizeof(code)) > 0)
		waitpid(pid, NULL, 0);
	close(report[0]);
	command->child.pid = code ? 0 : pid;
	return !code || error_set(error, ERROR_FAILED, "cannot run '%s': %s", command->argv[0],
				  g_strerror(code));
}

static void print_spool(int fd)
{
	char bytes[4096];
	ssize_t got;

	for (off_t at = 0; (got = pread(fd, bytes, sizeof(bytes), at)) > 0; at += got)
		fwrite(bytes, 1, got, stdout);
	fflush(stdout);
}

void command_finish(struct command *command)
{
	if (!command->argv)
		return;
	if (!child_reap(&command->child)) {
		child_signal(&command->child, SIGTERM);
		for (int ms = 0; ms < GRACE_MS && !child_reap(&command->child); ms += 10)
			g_usleep(10000);
		if (command->child.pid)
			fprintf(stderr, "tracetop: the command, process %d, is still running\n",
				command->child.pid);
		command->child.exit_status = 0;
	}
	if (command->spool_fd >= 0) {
		print_spool(command->spool_fd);
		close(command->spool_fd);
	}
	g_clear_pointer(&command->path, g_free);
	command->argv = NULL;
}
