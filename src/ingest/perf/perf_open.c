/* SPDX-License-Identifier: MIT */
#include "ingest/perf/perf_open.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/limits.h"
#include "ingest/perf/mounts.h"

int perf_open(struct perf_event_attr *attr, int cpu, int group_fd)
{
	return syscall(SYS_perf_event_open, attr, -1, cpu, group_fd, PERF_FLAG_FD_CLOEXEC);
}

/* Debian and Ubuntu patch in levels above 2, at which their kernels may accept only CAP_SYS_ADMIN.
 */
static bool fail_for_privilege(GError **error, const char *what)
{
	char text[16];
	long level = read_text_at(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", text,
				  sizeof(text)) > 0
			     ? strtol(text, NULL, 10)
			     : 0;

	if (level > 2)
		return error_set(
			error, ERROR_PRIVILEGE,
			"may not open %s, since kernel.perf_event_paranoid is %ld: use sudo, grant CAP_SYS_ADMIN, or set it to 2 and grant CAP_PERFMON; a container must also allow perf_event_open",
			what, level);
	return error_set(
		error, ERROR_PRIVILEGE,
		"may not open %s: use sudo, or grant CAP_PERFMON (CAP_SYS_ADMIN before Linux 5.8); a container must also allow perf_event_open",
		what);
}

bool perf_fail(GError **error, const char *what)
{
	switch (errno) {
	case EACCES:
	case EPERM:
		return fail_for_privilege(error, what);
	case ENOSYS:
		return error_set(
			error, ERROR_UNSUPPORTED,
			"this kernel has no perf events: use one built with CONFIG_PERF_EVENTS");
	default:
		if (limits_is_cause(errno))
			return error_set(error, ERROR_FAILED, "cannot open %s: %s", what,
					 limits_strerror(errno));
		return error_set(error, ERROR_UNSUPPORTED, "the kernel refuses %s: %s", what,
				 g_strerror(errno));
	}
}

struct perf_event_attr perf_sampling_attr(uint32_t type, uint64_t config, uint64_t more_sample_type)
{
	return (struct perf_event_attr){ .size = sizeof(struct perf_event_attr),
					 .type = type,
					 .config = config,
					 .sample_period = 1,
					 .sample_type = RING_SAMPLE_TYPE | more_sample_type,
					 .sample_id_all = 1,
					 .disabled = 1,
					 .use_clockid = 1,
					 .clockid = CLOCK_MONOTONIC };
}
