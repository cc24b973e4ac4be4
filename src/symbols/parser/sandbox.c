/* SPDX-License-Identifier: MIT */
#include "symbols/parser/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <grp.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool close_inherited_fds(void)
{
	g_autoptr(GDir) folder = g_dir_open("/proc/self/fd", 0, NULL);
	const char *name;
	long highest = STDERR_FILENO;

	if (!folder)
		return false;
	while ((name = g_dir_read_name(folder)))
		highest = MAX(highest, strtol(name, NULL, 10));
	g_clear_pointer(&folder, g_dir_close);
	for (int fd = STDERR_FILENO + 1; fd <= highest; fd++)
		close(fd);
	return true;
}

static bool lower_limit(int resource, rlim_t most)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit))
		return false;
	limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_cur, most);
	return !setrlimit(resource, &limit);
}

static bool limit_resources(void)
{
	enum {
		SIZE,
		DATA = 5,
		FIELD_COUNT
	};
	g_autofree char *statm = NULL;
	uint64_t bytes[FIELD_COUNT];

	/* If memory runs short, the kernel should end this process before any other. */
	g_file_set_contents_full("/proc/self/oom_score_adj", "1000", -1, G_FILE_SET_CONTENTS_NONE,
				 0, NULL);
	if (!g_file_get_contents("/proc/self/statm", &statm, NULL, NULL))
		return false;

	char *rest = statm;

	for (int i = 0; i < FIELD_COUNT; i++)
		bytes[i] = strtoull(rest, &rest, 10) * getpagesize();
	return lower_limit(RLIMIT_AS, bytes[SIZE] + SANDBOX_ADDRESS_SPACE_BYTES) &&
	       lower_limit(RLIMIT_DATA, bytes[DATA] + SANDBOX_MEMORY_BYTES) &&
	       lower_limit(RLIMIT_CPU, SANDBOX_CPU_SECONDS) && lower_limit(RLIMIT_CORE, 0);
}

/* EPERM is the lack of CAP_SETUID or CAP_SETGID, and EINVAL a user namespace without nobody. */
static bool done_or_impossible(int result)
{
	return !result || errno == EPERM || errno == EINVAL;
}

static bool drop_privileges(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	/* A change of user resets the last two settings, so they come after it. */
	return done_or_impossible(setgroups(0, NULL)) &&
	       done_or_impossible(setresgid(SANDBOX_NOBODY, SANDBOX_NOBODY, SANDBOX_NOBODY)) &&
	       done_or_impossible(setresuid(SANDBOX_NOBODY, SANDBOX_NOBODY, SANDBOX_NOBODY)) &&
	       !syscall(SYS_capset, &header, none) && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	       !prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) && !prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
}

static bool filter_syscalls(void)
{
	/* A syscall is allowed if its argument, under the mask, has the value. */
	static const struct {
		int syscall;
		unsigned int argument;
		uint32_t mask;
		uint32_t value;
	} allowed[] = {
		{ .syscall = SCMP_SYS(read) },
		{ .syscall = SCMP_SYS(pread64) },
		{ .syscall = SCMP_SYS(lseek) },
		{ .syscall = SCMP_SYS(fstat) },
		{ .syscall = SCMP_SYS(close) },
		{ .syscall = SCMP_SYS(brk) },
		{ .syscall = SCMP_SYS(munmap) },
		{ .syscall = SCMP_SYS(mremap) },
		{ .syscall = SCMP_SYS(futex) },
		{ .syscall = SCMP_SYS(sysinfo) }, /* qsort() asks for the size of memory */
		{ .syscall = SCMP_SYS(sigaltstack) }, /* AddressSanitizer, before any exit */
		{ .syscall = SCMP_SYS(exit_group) },
		{ SCMP_SYS(fcntl), 1, UINT32_MAX, F_GETFD },
		{ SCMP_SYS(newfstatat), 3, UINT32_MAX, AT_EMPTY_PATH }, /* glibc's fstat() */
		{ SCMP_SYS(recvmsg), 0, UINT32_MAX, STDIN_FILENO },
		{ SCMP_SYS(sendmsg), 0, UINT32_MAX, STDIN_FILENO },
	};
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	/* RLIMIT_DATA does not count memory that is shared or grows down. */
	bool ok = filter &&
		  !seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 2,
				    SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0),
				    SCMP_A3(SCMP_CMP_MASKED_EQ, MAP_SHARED | MAP_GROWSDOWN, 0));

	for (size_t i = 0; ok && i < G_N_ELEMENTS(allowed); i++) {
		struct scmp_arg_cmp test = { allowed[i].argument, SCMP_CMP_MASKED_EQ,
					     allowed[i].mask, allowed[i].value };

		ok = !seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, allowed[i].syscall,
					     allowed[i].mask ? 1 : 0, &test);
	}
	ok = ok && !seccomp_load(filter);
	seccomp_release(filter);
	return ok;
}

bool sandbox_enter(void)
{
	return close_inherited_fds() && limit_resources() && drop_privileges() && filter_syscalls();
}
