/* SPDX-License-Identifier: MIT */
#include "symbols/process_files.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"

#define FILE_SIZE_LIMIT (INT64_C(8) << 30)
#define DEBUG_FOLDER "/usr/lib/debug"

/* Opening a device or a FIFO has side effects, so the type is checked through O_PATH first. */
static int open_ordinary_file(const char *path, int flags, struct stat *status)
{
	int handle = open(path, O_PATH | O_CLOEXEC | flags);
	struct statfs system;
	int fd = -1;

	if (handle < 0)
		return -1;
	if (!fstat(handle, status) && !fstatfs(handle, &system) && S_ISREG(status->st_mode) &&
	    status->st_size <= FILE_SIZE_LIMIT && system.f_type != PROC_SUPER_MAGIC &&
	    system.f_type != SYSFS_MAGIC) {
		g_autofree char *again = g_strdup_printf("/proc/self/fd/%d", handle);

		fd = open(again, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	}
	close(handle);
	return fd;
}

static int keep_if(bool wanted, int fd)
{
	if (wanted)
		return fd;
	close(fd);
	return -1;
}

/* The check of the magic number keeps every other kind of file out of the parser's hands. */
static int open_elf(const char *path, struct stat *status)
{
	int fd = open_ordinary_file(path, 0, status);
	char magic[SELFMAG];

	if (fd < 0)
		return -1;
	return keep_if(status->st_size >= EI_NIDENT && pread(fd, magic, SELFMAG, 0) == SELFMAG &&
			       !memcmp(magic, ELFMAG, SELFMAG),
		       fd);
}

int process_files_open_elf(const char *path)
{
	return open_elf(path, &(struct stat){ 0 });
}

/* The path as that process sees it, or as tracetop does if `pid` is 0. */
static char *path_in_root(pid_t pid, const char *path)
{
	return pid ? g_strdup_printf("/proc/%d/root%s", pid, path) : g_strdup(path);
}

static uint64_t timespec_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

char *process_files_read(pid_t task, const char *name, size_t *size)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", task, name);
	char *text = NULL;

	g_file_get_contents(path, &text, size, NULL);
	return text;
}

/* ---- Binaries ---- */

/* overlayfs may set high bits in the number that stat() gives. Its devices differ altogether. */
static bool same_inode(const struct stat *status, const struct mapping *mapping)
{
	return (uint32_t)status->st_ino == (uint32_t)mapping->inode;
}

/* The process may have mapped another file there since. This takes CAP_SYS_ADMIN. */
static int open_through_map_files(pid_t pid, const struct mapping *mapping, struct stat *status)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid,
						mapping->range.start, mapping->range.end);
	int fd = open_elf(path, status);

	if (fd < 0 || same_inode(status, mapping))
		return fd;

	g_autofree char *target = g_file_read_link(path, NULL);

	return keep_if(!g_strcmp0(target, mapping->path), fd);
}

static int open_executable(pid_t pid, const struct mapping *mapping, struct stat *status)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/exe", pid);
	g_autofree char *target = g_file_read_link(path, NULL);
	int fd = target && g_str_has_prefix(target, mapping->path) ? open_elf(path, status) : -1;

	return fd < 0 ? -1 : keep_if(same_inode(status, mapping), fd);
}

/* A program that was built again has the same path, and often the same inode number too. */
static int open_by_path(pid_t root, const struct mapping *mapping, struct stat *status)
{
	g_autofree char *path = path_in_root(root, mapping->path);
	int fd = open_elf(path, status);
	uint64_t seen_ns = mapping->seen_ns + clock_wall_offset_ns();

	if (fd < 0)
		return -1;
	return keep_if(same_inode(status, mapping) && timespec_ns(status->st_ctim) <= seen_ns, fd);
}

static int open_mapped_file(const struct address_space *space, const struct mapping *mapping,
			    struct stat *status)
{
	int fd = open_through_map_files(space->pid, mapping, status);

	if (fd < 0)
		fd = open_executable(space->pid, mapping, status);
	if (fd < 0)
		fd = open_by_path(space->pid, mapping, status);
	if (fd < 0)
		fd = open_by_path(0, mapping, status);
	/* A process that has exited in a container probably shared its root with an ancestor. */
	for (int i = 0; fd < 0 && i < ANCESTOR_COUNT && space->ancestors[i]; i++)
		fd = open_by_path(space->ancestors[i], mapping, status);
	return fd;
}

/* A cryptographic hash, so that no user can give a file the key of another. */
static uint64_t file_key(const struct stat *status)
{
	const uint64_t identity[] = { status->st_dev, status->st_ino, status->st_size,
				      timespec_ns(status->st_ctim) };
	g_autofree char *hex = g_compute_checksum_for_data(
		G_CHECKSUM_SHA256, (const guchar *)identity, sizeof(identity));

	hex[15] = '\0';
	return FILE_KEY_FIRST + g_ascii_strtoull(hex, NULL, 16);
}

int process_files_open_binary(const struct address_space *space, struct mapping *mapping)
{
	struct stat status;
	int fd = -1;

	if (mapping->range.kind != MAPPING_FILE)
		return -1;
	if (space->pid)
		fd = open_mapped_file(space, mapping, &status);
	else if (g_path_is_absolute(mapping->path))
		fd = open_elf(mapping->path, &status);
	mapping->range.file_key = fd < 0 ? FILE_KEY_UNUSABLE : file_key(&status);
	if (fd >= 0)
		mapping->owner = status.st_uid;
	return fd;
}

/* ---- Debug files ---- */

static char *path_by_build_id(pid_t root, const char *id)
{
	if (!*id)
		return NULL;

	g_autofree char *path =
		g_strdup_printf(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2);

	return path_in_root(root, path);
}

/* A debug link is a file name. A dwz link is a path in the system's folder. */
static char *path_by_link(pid_t root, const char *binary, enum debug_location location,
			  const char *link)
{
	g_autofree char *folder = g_path_get_dirname(binary);
	g_autofree char *path = NULL;

	if (!*link || strstr(link, ".."))
		return NULL;
	if (strchr(link, '/')) {
		if (location != DEBUG_IN_SYSTEM_FOLDER || !g_str_has_prefix(link, DEBUG_FOLDER "/"))
			return NULL;
		return path_in_root(root, link);
	}
	path = g_strconcat(location == DEBUG_IN_SYSTEM_FOLDER ? DEBUG_FOLDER : "", folder,
			   location == DEBUG_IN_HIDDEN_FOLDER ? "/.debug/" : "/", link, NULL);
	return path_in_root(root, path);
}

/* The process whose root the binary's path is in, or 0 if tracetop's own root has that file. */
static pid_t root_of(const struct address_space *space, const struct mapping *mapping)
{
	struct stat status;

	return !stat(mapping->path, &status) && same_inode(&status, mapping) ? 0 : space->pid;
}

int process_files_open_debug_file(const struct address_space *space, const struct mapping *mapping,
				  enum debug_location location, const char *build_id,
				  const char *link)
{
	g_autofree char *path = NULL;
	struct stat status;

	if (location == DEBUG_BY_BUILD_ID)
		path = path_by_build_id(0, build_id);
	else if (location == DEBUG_BY_BUILD_ID_IN_CONTAINER)
		path = space->pid ? path_by_build_id(space->pid, build_id) : NULL;
	else if (mapping->path)
		path = path_by_link(root_of(space, mapping), mapping->path, location, link);

	int fd = path ? open_elf(path, &status) : -1;

	/* The names will serve every process that runs this binary, so a stranger has no say. */
	return fd < 0 ? -1 : keep_if(!status.st_uid || status.st_uid == mapping->owner, fd);
}

/* ---- Perf maps ---- */

/* The last number on a line of /proc/PID/status, or -1. */
static long last_number(const char *status, const char *heading)
{
	const char *line = strstr(status, heading);
	const char *end = line ? strchr(line + 1, '\n') : NULL;
	const char *tab = end ? memrchr(line, '\t', end - line) : NULL;

	return tab ? strtol(tab, NULL, 10) : -1;
}

/* In nanoseconds since the epoch, or 0. */
static uint64_t start_time_ns(pid_t pid)
{
	g_autofree char *stat = process_files_read(pid, "stat", NULL);
	const char *field = stat ? strrchr(stat, ')') : NULL;

	/* The name is the second field, and the start time the 22nd. */
	for (int i = 2; field && i < 22; i++)
		field = strchr(field + 1, ' ');
	if (!field)
		return 0;
	return clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME) +
	       g_ascii_strtoull(field, NULL, 10) * (NS_PER_S / sysconf(_SC_CLK_TCK));
}

static pid_t inner_pid(pid_t pid, const char *status)
{
	long inner = status ? last_number(status, "\nNSpid:") : -1;

	return inner > 0 ? (pid_t)inner : pid;
}

pid_t process_files_inner_pid(pid_t pid)
{
	g_autofree char *status = process_files_read(pid, "status", NULL);

	return inner_pid(pid, status);
}

int process_files_open_perf_map(const struct address_space *space)
{
	g_autofree char *text =
		space->replaced ? NULL : process_files_read(space->pid, "status", NULL);
	struct stat status;

	if (!text)
		return -1;

	/* In a container, the map is in its own /tmp and under its own pid. */
	g_autofree char *path = g_strdup_printf("/proc/%d/root/tmp/perf-%d.map", space->pid,
						inner_pid(space->pid, text));
	int fd = open_ordinary_file(path, O_NOFOLLOW, &status);

	if (fd < 0)
		return -1;

	/* Anyone may write to /tmp, and an earlier process with this pid may have left its map. */
	bool is_trusted = status.st_nlink == 1 &&
			  (!status.st_uid || status.st_uid == last_number(text, "\nUid:"));

	return keep_if(is_trusted &&
			       timespec_ns(status.st_mtim) + NS_PER_S >= start_time_ns(space->pid),
		       fd);
}

/* ---- Memory ---- */

int process_files_open_memory(const struct address_space *space, pid_t tid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/mem", space->pid, tid);

	return space->replaced ? -1 : open(path, O_RDONLY | O_CLOEXEC);
}

bool process_files_thread_unmoved(const struct raw_stack *raw)
{
	/* "running", or a syscall and its arguments, the stack pointer and the program counter */
	g_autofree char *place = process_files_read(raw->tid, "syscall", NULL);

	if (!place || raw->moment == STACK_PAST)
		return false;
	if (raw->moment == STACK_RUNNING)
		return g_str_has_prefix(place, "running");

	g_autofree char *ending =
		g_strdup_printf(" 0x%" PRIx64 " 0x%" PRIx64 "\n",
				raw->registers->general[NATIVE_SP], raw->registers->pc);

	return g_str_has_suffix(place, ending);
}
