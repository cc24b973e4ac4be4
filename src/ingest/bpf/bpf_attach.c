/* SPDX-License-Identifier: MIT */
#include "ingest/bpf/bpf_attach.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ingest/perf/tracefs.h"

/* The event stays disabled and its CPU means nothing: a program on it runs at every hit anyway. */
static int open_perf_event(uint64_t id)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_TRACEPOINT, .size = sizeof(attr), .config = id, .disabled = true
	};

	return (int)syscall(SYS_perf_event_open, &attr, -1, sched_getcpu(), -1,
			    PERF_FLAG_FD_CLOEXEC);
}

bool bpf_probe_use_perf(struct bpf_probe *probe, const char *system_and_name)
{
	struct tracefs *tracefs = tracefs_open(NULL);
	const struct tep_event *format = tracefs ? tracefs_format(tracefs, system_and_name) : NULL;

	probe->perf_fd = format ? open_perf_event(format->id) : -1;
	if (format && probe->perf_fd >= 0)
		probe->perf_id = format->id;
	tracefs_close(tracefs);
	return probe->perf_id;
}

bool bpf_probe_attach(struct bpf_probe *probe)
{
	if (probe->perf_id) {
		if (probe->perf_fd < 0)
			probe->perf_fd = open_perf_event(probe->perf_id);
		return probe->perf_fd >= 0 && !ioctl(probe->perf_fd, PERF_EVENT_IOC_SET_BPF,
						     bpf_program__fd(probe->copies[0]));
	}
	/* A tracepoint runs its programs in the order in which they were attached. */
	for (unsigned int i = 0; i < probe->copy_count; i++) {
		probe->links[i] = bpf_program__attach(probe->copies[i]);
		if (!probe->links[i])
			return false;
	}
	return true;
}

void bpf_probe_detach(struct bpf_probe *probe)
{
	if (probe->perf_fd >= 0)
		close(probe->perf_fd);
	probe->perf_fd = -1;
	for (unsigned int i = probe->copy_count; i-- > 0;)
		bpf_link__destroy(g_steal_pointer(&probe->links[i]));
}

uint64_t bpf_probe_misses(const struct bpf_probe *probe)
{
	struct bpf_prog_info info = { 0 };
	__u32 size = sizeof(info);

	bpf_obj_get_info_by_fd(bpf_program__fd(probe->copies[0]), &info, &size);
	return info.recursion_misses;
}

int bpf_open_task_iterator(int program_fd, int32_t pid, int32_t tid)
{
	/* The `task` member of union bpf_iter_link_info, which older headers lack. */
	struct {
		uint32_t tid;
		uint32_t pid;
		uint32_t pid_fd;
	} tasks = { .tid = tid, .pid = pid };
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = (void *)&tasks,
		    .iter_info_len = sizeof(tasks));
	int link = bpf_link_create(program_fd, 0, BPF_TRACE_ITER, &options);
	int iterator = link >= 0 ? bpf_iter_create(link) : -1;

	if (link >= 0)
		close(link);
	return iterator >= 0 ? iterator : -1;
}
