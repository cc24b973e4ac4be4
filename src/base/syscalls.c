/* SPDX-License-Identifier: MIT */
#include "base/syscalls.h"

#include <glib.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/terms.h"

#define NONE SYSCALL_NO_FD

static const struct {
	struct syscall_traits traits;
	const char *names;
} families[] = {
	{ { REASON_OTHER, 0, NONE, -1, 0, 0 }, "read readv pread64 preadv preadv2" },
	{ { REASON_OTHER, NONE, 0, -1, 0, 0 }, "write writev pwrite64 pwritev pwritev2" },
	{ { REASON_NETWORK, 0, NONE, -1, 0, 0 }, "recv recvfrom recvmsg" },
	{ { REASON_NETWORK, NONE, 0, -1, 0, 0 }, "send sendto sendmsg" },
	{ { REASON_NETWORK, 0, NONE, -1, SYSCALL_MESSAGES, 0 }, "recvmmsg recvmmsg_time64" },
	{ { REASON_NETWORK, NONE, 0, -1, SYSCALL_MESSAGES, 0 }, "sendmmsg" },
	{ { REASON_OTHER, 1, 0, -1, 0, 0 }, "sendfile sendfile64" },
	{ { REASON_OTHER, 0, 2, -1, 0, 0 }, "splice copy_file_range" },
	{ { REASON_PIPE, 0, 1, -1, 0, 0 }, "tee" },
	{ { REASON_DISK, NONE, 0, -1, SYSCALL_SYNCS, 0 },
	  "fsync fdatasync sync_file_range sync_file_range2 arm_sync_file_range" },
	{ { REASON_DISK, NONE, NONE, -1, 0, 0 },
	  "sync syncfs msync io_getevents io_pgetevents io_pgetevents_time64" },
	{ { REASON_NETWORK, NONE, NONE, -1, 0, 0 }, "accept accept4 connect socketcall" },
	{ { REASON_PIPE, NONE, NONE, -1, 0, 0 }, "vmsplice" },
	{ { REASON_FUTEX, NONE, NONE, -1, SYSCALL_FUTEX, 0 }, "futex futex_time64" },
	{ { REASON_FUTEX, NONE, NONE, -1, 0, 0 }, "futex_waitv futex_wait" },
	{ { REASON_LOCK, NONE, NONE, -1, 0, 0 }, "flock" },
	{ { REASON_OTHER, NONE, NONE, -1, SYSCALL_FCNTL, 0 }, "fcntl fcntl64" },
	{ { REASON_TIMER, NONE, NONE, -1, 0, 0 },
	  "nanosleep clock_nanosleep clock_nanosleep_time64" },
	{ { REASON_CHILD, NONE, NONE, -1, 0, 0 }, "wait4 waitid waitpid vfork clone clone3" },
	{ { REASON_POLL, NONE, NONE, -1, 0, 0 },
	  "poll ppoll ppoll_time64 select _newselect pselect6 pselect6_time64 epoll_wait "
	  "epoll_pwait epoll_pwait2 io_uring_enter" },
	{ { REASON_OTHER, NONE, NONE, -1, SYSCALL_RENAMES, 0 },
	  "rename renameat renameat2 mount umount2 move_mount pivot_root" },
};

static bool has_word(const char *words, const char *word)
{
	size_t length = strlen(word);

	for (const char *at = words; length && (at = strstr(at, word)); at++)
		if ((at == words || at[-1] == ' ') && (!at[length] || at[length] == ' '))
			return true;
	return false;
}

struct syscall_traits syscall_traits_of(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
		if (has_word(families[i].names, name))
			return families[i].traits;
	return (struct syscall_traits){ REASON_OTHER, NONE, NONE, -1, 0, 0 };
}

char *syscall_name(uint32_t arch, int number)
{
	/* libseccomp gives negative numbers meanings of its own. */
	char *known = number >= 0 ? seccomp_syscall_resolve_num_arch(arch, number) : NULL;
	char *name = known ? g_strdup(known) : g_strdup_printf("syscall_%d", number);

	free(known);
	return name;
}

uint32_t syscall_native_arch(void)
{
	return seccomp_arch_native();
}

uint32_t syscall_compat_arch(void)
{
	switch (seccomp_arch_native()) {
	case SCMP_ARCH_X86_64:
		return SCMP_ARCH_X86;
	case SCMP_ARCH_AARCH64:
		return SCMP_ARCH_ARM;
	default:
		return 0;
	}
}
