/* SPDX-License-Identifier: MIT */
#include "views/tui/task_handle.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

/* In /proc/PID/stat, counted from the state, which follows the name. */
#define STAT_START_TIME 19
/* /proc gives a start in clock ticks, and on another clock. */
#define START_TOLERANCE_NS (20 * NS_PER_MS)

static bool fail(GError **error, int number)
{
	if (number == ESRCH || number == ENOENT)
		return error_set(error, ERROR_FAILED, "it has exited");
	if (number == EPERM || number == EACCES)
		return error_set(error, ERROR_PRIVILEGE, "not permitted; run tracetop with sudo");
	return error_set(error, ERROR_FAILED, "%s", g_strerror(number));
}

static bool is_alive(const struct task_handle *handle)
{
	return poll(&(struct pollfd){ .fd = handle->pidfd, .events = POLLIN }, 1, 0) == 0;
}

/* A /proc that was mounted in another pid namespace has other processes under the same ids. */
static bool proc_has_same_ids(const struct task_handle *handle)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fdinfo/%d", handle->pidfd);
	g_autofree char *line = g_strdup_printf("\nPid:\t%d\n", handle->pid);
	g_autofree char *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) && strstr(text, line);
}

/* Too early by any time that the machine has been suspended since. INT64_MAX if unknown. */
static int64_t read_start_ns(int32_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/stat", pid);
	g_autofree char *text = NULL;

	if (!g_file_get_contents(path, &text, NULL, NULL) || !strrchr(text, ')'))
		return INT64_MAX;

	g_auto(GStrv) fields = g_strsplit(strrchr(text, ')') + 2, " ", -1);

	if (g_strv_length(fields) <= STAT_START_TIME)
		return INT64_MAX;

	uint64_t tick_ns = NS_PER_S / sysconf(_SC_CLK_TCK);
	uint64_t since_boot_ns = g_ascii_strtoull(fields[STAT_START_TIME], NULL, 10) * tick_ns;
	uint64_t now_ns = clock_now_ns();

	return (int64_t)(now_ns - (clock_read_ns(CLOCK_BOOTTIME) - since_boot_ns));
}

/* The pidfd came first. If its process lives at the end, all that was read is of that process. */
static bool identify(struct task_handle *handle, uint64_t started_ns, GError **error)
{
	g_autofree char *threads = g_strdup_printf("/proc/%d/task", handle->pid);

	if (!proc_has_same_ids(handle) && is_alive(handle))
		return error_set(error, ERROR_UNSUPPORTED,
				 "/proc is missing, or is that of another pid namespace");
	handle->threads_fd = open(threads, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (handle->threads_fd < 0)
		return fail(error, errno);
	if (read_start_ns(handle->pid) > (int64_t)(started_ns + START_TOLERANCE_NS) ||
	    !is_alive(handle))
		return fail(error, ESRCH);
	return true;
}

bool task_handle_open(struct task_handle *handle, int32_t pid, int32_t tid, uint64_t started_ns,
		      GError **error)
{
	*handle = (struct task_handle){ .pid = pid, .tid = tid, .threads_fd = -1 };
	handle->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (handle->pidfd < 0)
		return fail(error, errno == EINVAL ? ESRCH : errno);
	if (identify(handle, started_ns, error))
		return true;
	task_handle_close(handle);
	return false;
}

void task_handle_close(struct task_handle *handle)
{
	if (handle->threads_fd >= 0)
		close(handle->threads_fd);
	if (handle->pidfd >= 0)
		close(handle->pidfd);
	handle->pidfd = handle->threads_fd = -1;
}

bool task_handle_signal(const struct task_handle *handle, int signal, GError **error)
{
	if (!is_alive(handle))
		return fail(error, ESRCH);
	return !syscall(SYS_pidfd_send_signal, handle->pidfd, signal, NULL, 0) ||
	       fail(error, errno);
}

bool task_handle_get_nice(const struct task_handle *handle, int *nice, GError **error)
{
	errno = 0;
	*nice = getpriority(PRIO_PROCESS, handle->tid < 0 ? handle->pid : handle->tid);
	return !errno || fail(error, errno);
}

/*
 * No syscall renices through a pidfd, so the thread is looked up in its process just before.
 * Returns an errno, or 0.
 */
static int renice_thread(const struct task_handle *handle, int32_t tid, int nice)
{
	char name[16];

	g_snprintf(name, sizeof(name), "%d", tid);
	if (faccessat(handle->threads_fd, name, F_OK, 0) || !is_alive(handle))
		return ESRCH;
	return setpriority(PRIO_PROCESS, tid, nice) ? errno : 0;
}

/* On Linux each thread has a nice value of its own. Those that exit meanwhile are no failure. */
static int renice_process(const struct task_handle *handle, int nice)
{
	struct dirent **entries;
	int count = scandirat(handle->threads_fd, ".", &entries, NULL, NULL);
	int result = ESRCH;

	if (count < 0)
		return errno;
	for (int i = 0; i < count; i++) {
		int32_t tid = (int32_t)g_ascii_strtoll(entries[i]->d_name, NULL, 10);
		int number = tid > 0 ? renice_thread(handle, tid, nice) : ESRCH;

		if (number != ESRCH && (result == ESRCH || !result))
			result = number;
		free(entries[i]);
	}
	free(entries);
	return result;
}

bool task_handle_set_nice(const struct task_handle *handle, int nice, GError **error)
{
	int number = handle->tid < 0 ? renice_process(handle, nice)
				     : renice_thread(handle, handle->tid, nice);

	return !number || fail(error, number);
}
