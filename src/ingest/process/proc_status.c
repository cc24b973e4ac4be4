/* SPDX-License-Identifier: MIT */
#include "ingest/process/proc_status.h"

#include <string.h>

#include "base/clock.h"
#include "ingest/perf/mounts.h"
#include "ingest/process/command_line.h"

/* The lines that are wanted come after "Groups:", which is long for a user in many groups. */
#define STATUS_BYTES 16384

static ssize_t read_file(int proc_fd, int32_t tid, const char *name, char *text, size_t size)
{
	char path[32];

	g_snprintf(path, sizeof(path), "%d/%s", tid, name);
	return read_text_at(proc_fd, path, text, size);
}

/* The `index`th number after the key, counted from 0; or 0. */
static uint64_t number_after(const char *text, const char *key, int index)
{
	char *at = (char *)strstr(text, key);
	uint64_t number = 0;

	for (at = at ? at + strlen(key) : NULL; at && index >= 0; index--)
		number = g_ascii_strtoull(at, &at, 10);
	return number;
}

uint64_t proc_status_bytes(const char *text, const char *key)
{
	return number_after(text, key, 0) * 1024;
}

/* Unlike /proc/PID/stat, the process's clock is exact. Both include the threads that have exited.
 */
static void read_cpu_time(int32_t pid, struct process_sample *sample)
{
	if (clock_process_cpu_ns(pid, &sample->cpu_time_ns))
		sample->known |= PROCESS_CPU_TIME;
}

bool proc_status_read(int proc_fd, const struct process_want *want, struct process_sample *sample)
{
	char text[STATUS_BYTES];

	if (want->wants_only_cpu_time) {
		*sample = (struct process_sample){ .tid = want->tid };
		read_cpu_time(want->local_pid, sample);
		return sample->known;
	}
	/* The kernel escapes a newline in the first line's name, so no process can forge a key. */
	if (read_file(proc_fd, want->local_tid, "status", text, sizeof(text)) <= 0 ||
	    !strstr(text, "\nUid:"))
		return false;
	*sample = (struct process_sample){
		.tid = want->tid,
		.known = PROCESS_UID | (strstr(text, "\nVmSwap:") ? PROCESS_MEMORY : 0),
		.uid = (uint32_t)number_after(text, "\nUid:", 1),
		.local_ppid = (int32_t)number_after(text, "\nPPid:", 0),
		.rss_bytes = proc_status_bytes(text, "\nVmRSS:"),
		.shared_bytes = proc_status_bytes(text, "\nRssFile:") +
				proc_status_bytes(text, "\nRssShmem:"),
		.swap_bytes = proc_status_bytes(text, "\nVmSwap:"),
		.virtual_bytes = proc_status_bytes(text, "\nVmSize:"),
		.peak_rss_bytes = proc_status_bytes(text, "\nVmHWM:"),
	};
	read_cpu_time(want->local_pid, sample);
	return true;
}

/* If not, it has called execve or its id has been reused, and the state is yet to hear of that. */
static bool has_same_name(int proc_fd, const struct process_want *want)
{
	char comm[COMM_SIZE + 1];
	ssize_t length = read_file(proc_fd, want->local_tid, "comm", comm, sizeof(comm));

	return length > 0 && !strncmp(comm, want->comm, length - 1) && !want->comm[length - 1];
}

char *proc_status_new_cmdline(int proc_fd, const struct process_want *want)
{
	char area[COMMAND_LINE_BYTES + 2];
	ssize_t length = read_file(proc_fd, want->local_tid, "cmdline", area, sizeof(area));
	g_autofree char *line = command_line_join(area, CLAMP(length, 0, COMMAND_LINE_BYTES),
						  length > COMMAND_LINE_BYTES);

	if (!line || !g_strcmp0(line, want->cmdline) || !has_same_name(proc_fd, want))
		return NULL;
	return g_steal_pointer(&line);
}
