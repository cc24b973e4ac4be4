/* SPDX-License-Identifier: MIT */
#include "ingest/counters/counter_scan.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "counter/page.h"

/* In descriptors looked at; each takes about 2 µs. */
#define STEP_WORK 200
#define WORK_PER_SECOND 1000
#define PROCESS_WORK 8
#define REVISITS_PER_SECOND 32
/* Listing /proc costs time for every thread, so a few new ids are looked up one by one. */
#define NEW_PID_LIMIT 64
#define LIST_EVERY_S 30

#define PAGE_LINK "/memfd:" COUNTER_PAGE_NAME " (deleted)"

struct scanned_process {
	GList link;
	GQueue *queue; /* that it is in, or NULL */
	int32_t pid;
	ino_t inode; /* of its /proc folder, which differs when a pid is reused */
	uint32_t listing;
	bool visited;
	uint64_t cpu_ns; /* its CPU time before the last search, or 0 */
};

struct namespace_ids {
	char net[32];
	char user[32];
};

struct counter_scan {
	counter_scan_found *found;
	void *context;
	bool listening;
	struct namespace_ids own;

	GHashTable *processes;
	uint32_t listing;
	long last_pid;
	uint32_t unlisted_s; /* since /proc was last listed */
	GQueue due;
	GQueue unreachable;

	bool at_start; /* the first pass, which has no budget */
	int work_left;
	DIR *descriptors; /* of the process being searched */
	int32_t pid;
};

static void move_process(struct scanned_process *process, GQueue *queue, bool first)
{
	if (process->queue)
		g_queue_unlink(process->queue, &process->link);
	process->queue = queue;
	if (queue)
		(first ? g_queue_push_head_link : g_queue_push_tail_link)(queue, &process->link);
}

static void free_process(void *process)
{
	move_process(process, NULL, false);
	g_free(process);
}

/* Fails without permission to inspect the process. A namespace that it lacks stays empty. */
static bool read_namespaces(int32_t pid, struct namespace_ids *namespaces)
{
	char path[64];

	*namespaces = (struct namespace_ids){ 0 };
	g_snprintf(path, sizeof(path), "/proc/%d/ns/user", pid);
	if (readlink(path, namespaces->user, sizeof(namespaces->user) - 1) < 0 && errno != ENOENT)
		return false;
	g_snprintf(path, sizeof(path), "/proc/%d/ns/net", pid);
	return readlink(path, namespaces->net, sizeof(namespaces->net) - 1) > 0 || errno == ENOENT;
}

/* The last number on the line that begins with `start`, or 0. */
static long last_number(const char *path, const char *start)
{
	g_autofree char *text = NULL;
	char *line, *end;

	if (!g_file_get_contents(path, &text, NULL, NULL) || !(line = strstr(text, start)))
		return 0;
	end = strchrnul(line + strlen(start), '\n');
	while (end > line && g_ascii_isdigit(end[-1]))
		end--;
	return strtol(end, NULL, 10);
}

int32_t counter_scan_inner_pid(int32_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/status", pid);
	long inner = last_number(path, "\nNStgid:");

	return inner ? inner : last_number(path, "\nTgid:");
}

static gboolean is_unlisted(void *pid G_GNUC_UNUSED, void *process, void *scan)
{
	return ((struct scanned_process *)process)->listing !=
	       ((struct counter_scan *)scan)->listing;
}

static void note_process(struct counter_scan *scan, int32_t pid, ino_t inode)
{
	struct scanned_process *process =
		g_hash_table_lookup(scan->processes, GINT_TO_POINTER(pid));

	if (!process || process->inode != inode) {
		process = g_new(struct scanned_process, 1);
		*process = (struct scanned_process){ .link.data = process,
						     .pid = pid,
						     .inode = inode };
		g_hash_table_insert(scan->processes, GINT_TO_POINTER(pid), process);
		move_process(process, &scan->due, true);
	}
	process->listing = scan->listing;
}

/* /proc also has a hidden folder for each thread that is not a process's first. */
static void note_if_process(struct counter_scan *scan, int32_t pid)
{
	g_autofree char *folder = g_strdup_printf("/proc/%d", pid);
	g_autofree char *path = g_strconcat(folder, "/status", NULL);
	struct stat status;

	if (!stat(folder, &status) && last_number(path, "\nTgid:") == pid)
		note_process(scan, pid, status.st_ino);
}

static void list_processes(struct counter_scan *scan)
{
	long last_pid = last_number("/proc/loadavg", "");
	DIR *proc;

	if (scan->last_pid && last_pid >= scan->last_pid &&
	    last_pid - scan->last_pid <= NEW_PID_LIMIT && ++scan->unlisted_s < LIST_EVERY_S) {
		while (scan->last_pid < last_pid)
			note_if_process(scan, ++scan->last_pid);
		return;
	}
	if (!(proc = opendir("/proc")))
		return;
	scan->unlisted_s = 0;
	scan->last_pid = last_pid;
	scan->listing++;
	for (struct dirent *entry; (entry = readdir(proc));)
		if (g_ascii_isdigit(entry->d_name[0]))
			note_process(scan, strtol(entry->d_name, NULL, 10), entry->d_ino);
	closedir(proc);
	g_hash_table_foreach_remove(scan->processes, is_unlisted, scan);
}

void counter_scan_plan(struct counter_scan *scan)
{
	if (scan->at_start)
		return;
	scan->work_left = WORK_PER_SECOND;
	for (int i = scan->due.length; i < REVISITS_PER_SECOND && scan->unreachable.head; i++)
		move_process(scan->unreachable.head->data, &scan->due, false);
	list_processes(scan);
}

/* Once a process's first thread has ended, only its other threads show its descriptors. */
static int32_t other_thread(int32_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
	g_autoptr(GDir) threads = g_dir_open(path, 0, NULL);

	for (const char *name; threads && (name = g_dir_read_name(threads));)
		if (strtol(name, NULL, 10) != pid)
			return strtol(name, NULL, 10);
	return 0;
}

/* A process that has not run since its last search has no new page. */
static bool has_run(struct scanned_process *process)
{
	uint64_t before_ns = process->cpu_ns;

	return !clock_process_cpu_ns(process->pid, &process->cpu_ns) || !before_ns ||
	       process->cpu_ns != before_ns;
}

static void enter_process(struct counter_scan *scan, struct scanned_process *process)
{
	struct namespace_ids its;
	int32_t tid = process->pid;
	char path[64];

	if (!has_run(process)) {
		move_process(process, &scan->unreachable, false);
		return;
	}
	move_process(process, NULL, false);
	if (!read_namespaces(tid, &its))
		return;
	if (!its.net[0] && scan->own.net[0] &&
	    (!(tid = other_thread(tid)) || !read_namespaces(tid, &its)))
		return;
	/* A new process may not have loaded its libraries yet, so it is searched again soon. */
	if (!scan->listening || memcmp(&its, &scan->own, sizeof(its)) != 0)
		move_process(process, &scan->unreachable, !process->visited && !scan->at_start);
	process->visited = true;
	g_snprintf(path, sizeof(path), "/proc/%d/fd", tid);
	scan->descriptors = opendir(path);
	scan->pid = process->pid;
}

static void search_descriptor(struct counter_scan *scan)
{
	struct dirent *entry = readdir(scan->descriptors);
	int folder = dirfd(scan->descriptors), fd;
	char link[sizeof(PAGE_LINK)];
	struct stat status;

	if (!entry) {
		g_clear_pointer(&scan->descriptors, closedir);
		return;
	}
	if (readlinkat(folder, entry->d_name, link, sizeof(link)) != sizeof(link) - 1 ||
	    memcmp(link, PAGE_LINK, sizeof(link) - 1) != 0)
		return;
	/* Observers hold pages too, but only for reading. */
	if (fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) ||
	    !(status.st_mode & S_IWUSR))
		return;
	/* By now it may be a FIFO or a device, which O_PATH does not open. */
	fd = openat(folder, entry->d_name, O_PATH | O_CLOEXEC);
	if (fd >= 0)
		scan->found(scan->context, fd, scan->pid);
}

bool counter_scan_step(struct counter_scan *scan)
{
	int work = 0;

	while (work < STEP_WORK && (scan->at_start || work < scan->work_left)) {
		if (scan->descriptors) {
			search_descriptor(scan);
			work++;
		} else if (scan->due.head) {
			enter_process(scan, scan->due.head->data);
			work += PROCESS_WORK;
		} else {
			scan->at_start = false;
			scan->work_left = 0;
		}
	}
	if (!scan->at_start)
		scan->work_left -= work;
	return scan->at_start || scan->work_left > 0;
}

struct counter_scan *counter_scan_new(bool listening, counter_scan_found *found, void *context)
{
	struct counter_scan *scan = g_new(struct counter_scan, 1);

	*scan = (struct counter_scan){
		.found = found,
		.context = context,
		.listening = listening,
		.processes = g_hash_table_new_full(NULL, NULL, NULL, free_process),
		.at_start = true,
	};
	read_namespaces(getpid(), &scan->own);
	list_processes(scan);
	return scan;
}

void counter_scan_free(struct counter_scan *scan)
{
	g_clear_pointer(&scan->descriptors, closedir);
	g_hash_table_unref(scan->processes);
	g_free(scan);
}
