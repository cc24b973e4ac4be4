/* SPDX-License-Identifier: MIT */
#include "ingest/perf/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/limits.h"
#include "ingest/perf/mounts.h"
#include "ingest/perf/time_namespace.h"

/* The kernel's root namespaces have fixed inode numbers. */
#define ROOT_PID_NAMESPACE 0xeffffffc
#define ROOT_CGROUP_NAMESPACE 0xeffffffb
#define PF_IO_WORKER 0x10 /* from Linux 5.5 */
#define PF_USER_WORKER 0x4000 /* from Linux 6.4; the bit had other meanings before */
#define PF_KTHREAD 0x00200000
#define TEXT_SIZE 16384

/* The columns of a stat file, as proc(5) numbers them. */
enum stat_column {
	STAT_PPID = 4,
	STAT_FLAGS = 9,
	STAT_UTIME = 14,
	STAT_STIME = 15,
	STAT_PRIORITY = 18,
	STAT_START = 22,
	STAT_CPU = 39,
	STAT_POLICY = 41,
};

static bool is_of_our_pid_namespace(int fd)
{
	char text[TEXT_SIZE];

	if (fd < 0 || read_text_at(fd, "self/status", text, sizeof(text)) < 0)
		return false;

	/* NSpid has one id for each pid namespace from the mount's down to ours. */
	const char *ids = strstr(text, "\nNSpid:\t");

	return !ids || ids[8 + strspn(ids + 8, "0123456789")] == '\n';
}

static bool is_namespace(int fd, const char *link, ino_t inode)
{
	struct stat about;

	return fstatat(fd, link, &about, 0) || about.st_ino == inode;
}

/* The rest of the line that starts with `key`, or nothing if it does not fit. */
static void copy_value(const char *text, const char *key, char *value, size_t size)
{
	const char *line = text;

	value[0] = '\0';
	while (line && !g_str_has_prefix(line, key))
		line = (line = strchr(line, '\n')) ? line + 1 : NULL;
	if (!line)
		return;
	line += strlen(key);

	size_t length = strcspn(line, "\n");

	if (length < size && line[length])
		g_strlcpy(value, line, length + 1);
}

bool kernel_is_before(const char *version)
{
	struct utsname system;

	return !uname(&system) && strverscmp(system.release, version) < 0;
}

bool procfs_open(struct procfs *procfs, GError **error)
{
	char text[TEXT_SIZE], path[PATH_MAX] = "";

	procfs->fd = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (!is_of_our_pid_namespace(procfs->fd)) {
		procfs_close(procfs);
		procfs->fd = mount_privately("proc");
	}
	if (procfs->fd < 0 && (limits_is_cause(errno) || errno == EAGAIN))
		return error_set(error, ERROR_FAILED, "cannot open /proc: %s",
				 limits_strerror(errno));
	if (procfs->fd < 0)
		return error_set(
			error, ERROR_UNSUPPORTED,
			"/proc is not this pid namespace's: run 'mount -t proc proc /proc'");
	procfs->namespaced = !is_namespace(procfs->fd, "self/ns/pid", ROOT_PID_NAMESPACE);
	procfs->root_cgroups = is_namespace(procfs->fd, "self/ns/cgroup", ROOT_CGROUP_NAMESPACE);
	if (read_text_at(procfs->fd, "self/cgroup", text, sizeof(text)) > 0)
		copy_value(text, "0::", path, sizeof(path));
	procfs->has_cgroups = path[0];
	procfs->kernel_thread_flags = PF_KTHREAD | (kernel_is_before("5.5") ? 0 : PF_IO_WORKER) |
				      (kernel_is_before("6.4") ? 0 : PF_USER_WORKER);
	/* From Linux 5.11, /proc adds the offset of the reader's time namespace itself. */
	if (kernel_is_before("5.11"))
		procfs->start_offset_ns = time_namespace_own().boottime_ns;
	return true;
}

void procfs_close(struct procfs *procfs)
{
	if (procfs->fd >= 0)
		close(procfs->fd);
	procfs->fd = -1;
}

/* /proc counts from boot, with the time spent suspended. */
static uint64_t start_time_ns(const struct procfs *procfs, uint64_t since_boot_ns)
{
	uint64_t now_ns = clock_now_ns();
	uint64_t age_ns = clock_read_ns(CLOCK_BOOTTIME) - procfs->start_offset_ns - since_boot_ns;

	return age_ns < now_ns ? now_ns - age_ns : 0;
}

bool procfs_parse_stat(const struct procfs *procfs, const char *text, struct proc_thread *thread)
{
	struct task_info *info = &thread->info;
	uint64_t tick_ns = NS_PER_S / sysconf(_SC_CLK_TCK);
	/* A name may hold anything, but nothing after it has a parenthesis. */
	const char *open = strchr(text, '('), *close = strrchr(text, ')');
	long long columns[STAT_POLICY + 1];

	if (!open || !close || close < open || close[1] != ' ' || !close[2] ||
	    strchr("ZXx", close[2]))
		return false;

	char *at = (char *)close + 3;

	for (int column = STAT_PPID; column <= STAT_POLICY; column++) {
		if (*at != ' ')
			return false;
		columns[column] = strtoll(at, &at, 10);
	}
	info->flags = columns[STAT_FLAGS] & procfs->kernel_thread_flags ? THREAD_KERNEL : 0;
	g_strlcpy(info->comm, open + 1, MIN(close - open, COMM_SIZE));
	info->state = close[2] == 'R'	       ? TASK_RUNNABLE
		      : close[2] == 'D'	       ? TASK_BLOCKED
		      : strchr("Tt", close[2]) ? TASK_STOPPED
					       : TASK_SLEEPING;
	thread->user_ns = columns[STAT_UTIME] * tick_ns;
	thread->system_ns = columns[STAT_STIME] * tick_ns;
	info->local_ppid = columns[STAT_PPID];
	info->prio = (int16_t)columns[STAT_PRIORITY] + 100;
	info->policy = columns[STAT_POLICY];
	info->start_ns = start_time_ns(procfs, columns[STAT_START] * tick_ns);
	if (columns[STAT_CPU] >= 0 && columns[STAT_CPU] < CPU_LIMIT)
		info->cpu = columns[STAT_CPU];
	return true;
}

static bool read_file(const struct procfs *procfs, int32_t tid, const char *name, char *text)
{
	char path[64];

	/* Not TID/stat, which sums up the whole process. */
	snprintf(path, sizeof(path), "%d/task/%d/%s", tid, tid, name);
	return read_text_at(procfs->fd, path, text, TEXT_SIZE) > 0;
}

bool procfs_read_stat(const struct procfs *procfs, int32_t tid, struct proc_thread *thread)
{
	char text[TEXT_SIZE];

	return read_file(procfs, tid, "stat", text) && procfs_parse_stat(procfs, text, thread);
}

/* "running", "-1 SP PC", or the number, six arguments, SP and PC. */
static void parse_syscall(char *text, struct proc_thread *thread)
{
	struct call *call = &thread->info.call;
	uint64_t words[8];

	if (text[0] == '-')
		call->id = SYSCALL_NONE;
	if (!g_ascii_isdigit(text[0]))
		return;
	thread->syscall = strtol(text, &text, 10);
	for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
		words[i] = strtoull(text, &text, 16);
	for (size_t i = 0; i < G_N_ELEMENTS(call->args); i++)
		call->args[i] = (int32_t)words[i];
	call->has_args = words[7];
	thread->compat = sizeof(long) == 8 && (words[6] | words[7]) <= UINT32_MAX;
}

bool procfs_read_thread(const struct procfs *procfs, int32_t tid, struct proc_thread *thread)
{
	struct task_info *info = &thread->info;
	char text[TEXT_SIZE], pid[16];

	*info = task_info_of(ID_UNKNOWN);
	thread->cgroup[0] = '\0';
	if (!read_file(procfs, tid, "status", text))
		return false;
	copy_value(text, "Tgid:\t", pid, sizeof(pid));
	copy_value(text, "Cpus_allowed_list:\t", thread->affinity, sizeof(thread->affinity));
	info->local_tid = tid;
	info->local_pid = strtol(pid, NULL, 10);
	info->affinity = thread->affinity[0] ? thread->affinity : NULL;
	if (procfs->has_cgroups && read_file(procfs, tid, "cgroup", text))
		copy_value(text, "0::", thread->cgroup, sizeof(thread->cgroup));
	/* The leader may be a zombie, which is not listed. The name ends in a newline. */
	if (info->local_pid != tid && read_file(procfs, info->local_pid, "comm", text))
		g_strlcpy(info->process_comm, text, MIN(strlen(text), COMM_SIZE));
	if (read_file(procfs, tid, "syscall", text))
		parse_syscall(text, thread);
	/* Read last, so that the thread's state is as recent as possible. */
	return info->local_pid > 0 && procfs_read_stat(procfs, tid, thread);
}

/* Unlike /sys/dev/block, this has hidden disks too, such as the paths of an NVMe namespace. */
void procfs_read_disk_names(const struct procfs *procfs, struct intmap *names)
{
	int fd = openat(procfs->fd, "diskstats", O_RDONLY | O_CLOEXEC);
	FILE *file = fd >= 0 ? fdopen(fd, "r") : NULL;
	char line[1024];

	if (!file)
		return;
	while (fgets(line, sizeof(line), file)) {
		char *at;
		uint64_t major = strtoul(line, &at, 10), minor = strtoul(at, &at, 10);

		at += strspn(at, " ");
		g_free(intmap_put(names, major << 20 | minor, g_strndup(at, strcspn(at, " \n"))));
	}
	(void)fclose(file);
}

void procfs_list(const struct procfs *procfs, int32_t pid, GArray *ids)
{
	char path[32] = ".";

	if (pid)
		snprintf(path, sizeof(path), "%d/task", pid);

	int fd = openat(procfs->fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		int32_t id = strtol(entry->d_name, NULL, 10);

		if (id > 0)
			g_array_append_val(ids, id);
	}
	closedir(folder);
}

enum file_kind procfs_read_fd(const struct procfs *procfs, int32_t tid, int fd, char **path)
{
	static const char deleted[] = " (deleted)";
	char link[48], target[PATH_MAX];
	struct statx about;

	snprintf(link, sizeof(link), "%d/fd/%d", tid, fd);
	/* Never ask a network or FUSE file system's server, which may hang. */
	if (statx(procfs->fd, link, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_NLINK, &about))
		return FILE_UNKNOWN;
	if (path) {
		ssize_t length = readlinkat(procfs->fd, link, target, sizeof(target) - 1);

		if (length <= 0)
			return FILE_UNKNOWN;
		target[length] = '\0';
		if (!about.stx_nlink && g_str_has_suffix(target, deleted))
			target[length - strlen(deleted)] = '\0';
		*path = g_strdup(target);
	}
	if (g_str_has_prefix(path ? *path : "", "anon_inode:"))
		return FILE_OTHER;
	if (S_ISREG(about.stx_mode) || S_ISBLK(about.stx_mode))
		return FILE_REGULAR;
	if (S_ISFIFO(about.stx_mode))
		return FILE_PIPE;
	return S_ISSOCK(about.stx_mode) ? FILE_SOCKET : FILE_OTHER;
}
