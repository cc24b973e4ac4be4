/* SPDX-License-Identifier: MIT */
#include "cli/command.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/limits.h"
#include "base/output.h"

/* This much of the start of the output is kept, and at least as much of its end. */
#define KEPT_BYTES ((size_t)2 << 20)
#define PIPE_BYTES (1 << 20)

bool command_find(struct command *command, char **argv, GError **error)
{
	*command = (struct command){ .argv = argv,
				     .path = g_find_program_in_path(argv[0]),
				     .output_fd = -1 };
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
				  int output_fd, int report_fd)
{
	for (int fd = 0; output_fd >= 0 && fd <= STDERR_FILENO; fd++)
		if (isatty(fd))
			dup2(fd == STDIN_FILENO ? open("/dev/null", O_RDONLY | O_CLOEXEC)
						: output_fd,
			     fd);
	sigaction(SIGPIPE, &saved->on_pipe, NULL);
	sigaction(SIGXFSZ, &saved->on_file_size, NULL);
	sigprocmask(SIG_SETMASK, &saved->blocked, NULL);
	setrlimit(RLIMIT_NOFILE, &saved->files);
	execvp(command->path, command->argv);

	int code = errno;

	_exit(write(report_fd, &code, sizeof(code)) > 0 ? 127 : 126);
}

bool command_start(struct command *command, const struct saved_state *saved, bool under_screen,
		   GError **error)
{
	int output[2] = { -1, -1 }, report[2], code = 0;
	bool has_pipes = (!under_screen || !pipe2(output, O_CLOEXEC)) && !pipe2(report, O_CLOEXEC);
	pid_t pid = has_pipes ? fork() : -1;

	if (!pid)
		exec_child(command, saved, output[1], report[1]);
	code = pid < 0 ? errno : 0;
	if (output[0] >= 0) {
		close(output[1]);
		fcntl(output[0], F_SETFL, O_NONBLOCK);
		fcntl(output[0], F_SETPIPE_SZ, PIPE_BYTES);
		command->output_fd = output[0];
		command->output = g_string_new(NULL);
	}
	if (has_pipes) {
		close(report[1]);
		if (pid > 0 && read(report[0], &code, sizeof(code)) > 0)
			waitpid(pid, NULL, 0);
		close(report[0]);
	}
	command->pid = code ? 0 : pid;
	return !code || error_set(error, ERROR_FAILED, "cannot run '%s': %s", command->argv[0],
				  limits_strerror(code));
}

bool command_reap(struct command *command)
{
	int status;

	if (command->pid && waitpid(command->pid, &status, WNOHANG) == command->pid) {
		command->exit_status =
			WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
		command->pid = 0;
	}
	return !command->pid;
}

void command_read_output(struct command *command)
{
	GString *output = command->output;
	char bytes[65536];
	ssize_t got = -1;

	/* At most one pipe's worth, so that a fast writer cannot keep the caller here. */
	for (size_t total = 0; command->output_fd >= 0 && total < PIPE_BYTES &&
			       (got = read(command->output_fd, bytes, sizeof(bytes))) > 0;
	     total += got) {
		if (output->len + got >= 4 * KEPT_BYTES) {
			command->output_left_out += output->len - 2 * KEPT_BYTES;
			g_string_erase(output, KEPT_BYTES, (gssize)(output->len - 2 * KEPT_BYTES));
		}
		g_string_append_len(output, bytes, got);
	}
	if (!got) {
		close(command->output_fd);
		command->output_fd = -1;
	}
}

static void print_output(struct command *command)
{
	command_read_output(command);
	if (command->output_left_out) {
		g_autofree char *note =
			g_strdup_printf("\ntracetop: %" G_GUINT64_FORMAT
					" bytes of the command's output are left out "
					"here; redirect its output to a file to keep all of it\n",
					command->output_left_out);

		g_string_insert(command->output, KEPT_BYTES, note);
	}
	output_write_all(STDOUT_FILENO, command->output);
	g_string_free(g_steal_pointer(&command->output), TRUE);
	if (command->output_fd >= 0)
		close(command->output_fd);
}

void command_finish(struct command *command)
{
	if (command->output)
		print_output(command);
	if (command->pid)
		fprintf(stderr, "tracetop: the command, process %d, is still running\n",
			command->pid);
	g_clear_pointer(&command->path, g_free);
}
