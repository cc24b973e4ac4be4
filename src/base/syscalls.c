/* SPDX-License-Identifier: MIT */
#include "base/syscalls.h"

#include <glib.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/terms.h"

#define X32_BIT 0x40000000
#define SOCKETCALL_BASE 995
#define IPC_BASE 970

/* clang-format off */
#define CLASS(reason, in, out, flags_arg, flags) { REASON_##reason, in, out, flags_arg, flags, 0 }
#define NONE SYSCALL_NO_FD

/* The classes of syscall_table.def: why it sleeps, its fds and MSG_* flags, and its traits. */
#define CLASS_PLAIN      CLASS(OTHER,   NONE, NONE, -1, 0)
#define CLASS_READ       CLASS(OTHER,   0,    NONE, -1, 0)
#define CLASS_WRITE      CLASS(OTHER,   NONE, 0,    -1, 0)
#define CLASS_RECV       CLASS(NETWORK, 0,    NONE, 3,  0)
#define CLASS_RECVMSG    CLASS(NETWORK, 0,    NONE, 2,  0)
#define CLASS_RECVMMSG   CLASS(NETWORK, 0,    NONE, 3,  SYSCALL_MESSAGES)
#define CLASS_SEND       CLASS(NETWORK, NONE, 0,    -1, 0)
#define CLASS_SENDMMSG   CLASS(NETWORK, NONE, 0,    -1, SYSCALL_MESSAGES)
#define CLASS_SENDFILE   CLASS(OTHER,   1,    0,    -1, 0)
#define CLASS_SPLICE     CLASS(OTHER,   0,    2,    -1, 0)
/* tee leaves the data in its input, as a peek does. */
#define CLASS_TEE        CLASS(PIPE,    NONE, 1,    -1, 0)
#define CLASS_VMSPLICE   CLASS(PIPE,    0,    0,    -1, SYSCALL_EITHER_WAY)
#define CLASS_FSYNC      CLASS(DISK,    NONE, 0,    -1, SYSCALL_SYNCS)
#define CLASS_SYNC       CLASS(DISK,    NONE, NONE, -1, SYSCALL_SYNCS)
#define CLASS_MSYNC      CLASS(DISK,    NONE, NONE, -1, SYSCALL_SYNCS | SYSCALL_MSYNC)
#define CLASS_AIO_SUBMIT CLASS(OTHER,   NONE, NONE, -1, SYSCALL_SUBMITS)
#define CLASS_AIO_REAP   CLASS(DISK,    NONE, NONE, -1, SYSCALL_REAPS)
#define CLASS_URING      CLASS(POLL,    NONE, NONE, -1, SYSCALL_SUBMITS)
#define CLASS_CONNECT    CLASS(NETWORK, NONE, NONE, -1, 0)
#define CLASS_IPC        CLASS(IPC,     NONE, NONE, -1, 0)
#define CLASS_FUTEX      CLASS(FUTEX,   NONE, NONE, -1, SYSCALL_FUTEX)
#define CLASS_FUTEX_WAIT CLASS(FUTEX,   NONE, NONE, -1, 0)
#define CLASS_FLOCK      CLASS(LOCK,    NONE, NONE, -1, 0)
#define CLASS_FCNTL      CLASS(OTHER,   NONE, NONE, -1, SYSCALL_FCNTL)
#define CLASS_TIMER      CLASS(TIMER,   NONE, NONE, -1, 0)
#define CLASS_CHILD      CLASS(CHILD,   NONE, NONE, -1, 0)
#define CLASS_POLL       CLASS(POLL,    NONE, NONE, -1, 0)
#define CLASS_SIGNAL     CLASS(SIGNAL,  NONE, NONE, -1, 0)
#define CLASS_KILL       CLASS(OTHER,   NONE, NONE, -1, SYSCALL_SIGNALS)
#define CLASS_RENAME     CLASS(OTHER,   NONE, NONE, -1, SYSCALL_RENAMES)
#define CLASS_EXEC       CLASS(OTHER,   NONE, NONE, -1, SYSCALL_EXECS)
#define CLASS_SIGRETURN  CLASS(OTHER,   NONE, NONE, -1, SYSCALL_SIGRETURN)
#define CLASS_RESTART    CLASS(OTHER,   NONE, NONE, -1, SYSCALL_RESUMES)
#define CLASS_SOCKETCALL { REASON_NETWORK, NONE, NONE, -1, SYSCALL_MULTIPLEXES, SOCKETCALL_BASE }
#define CLASS_IPC_CALL   { REASON_IPC, NONE, NONE, -1, SYSCALL_MULTIPLEXES, IPC_BASE }
/* clang-format on */

/* In the order of the columns of syscall_table.def. */
static const uint32_t arches[] = { SCMP_ARCH_X86_64, SCMP_ARCH_X86, SCMP_ARCH_X32,
				   SCMP_ARCH_AARCH64, SCMP_ARCH_ARM };

/* Sorted by name. */
static const struct syscall_row {
	const char *name;
	struct syscall_traits traits;
	int16_t numbers[G_N_ELEMENTS(arches)];
} rows[] = {
#define SYSCALL(name, class, ...) { #name, CLASS_##class, { __VA_ARGS__ } },
#include "base/syscall_table.def"
#undef SYSCALL
};

/* By the first argument of socketcall and of ipc. */
static const char *const socket_calls[SYSCALL_SUB_CALLS] = {
	NULL,	       "socket",     "bind",	"connect", "listen",  "accept",	  "getsockname",
	"getpeername", "socketpair", "send",	"recv",	   "sendto",  "recvfrom", "shutdown",
	"setsockopt",  "getsockopt", "sendmsg", "recvmsg", "accept4", "recvmmsg", "sendmmsg",
};
static const char *const ipc_calls[SYSCALL_SUB_CALLS] = {
	[1] = "semop", "semget", "semctl",	 "semtimedop", [11] = "msgsnd", "msgrcv",
	"msgget",      "msgctl", [21] = "shmat", "shmdt",      "shmget",	"shmctl",
};

static int compare_name(const void *name, const void *row)
{
	return strcmp(name, ((const struct syscall_row *)row)->name);
}

struct syscall_traits syscall_traits_of(const char *name)
{
	const struct syscall_row *row =
		bsearch(name, rows, G_N_ELEMENTS(rows), sizeof(*rows), compare_name);

	return row ? row->traits : (struct syscall_traits)CLASS_PLAIN;
}

static const char *sub_call_name(int number)
{
	if (number >= SOCKETCALL_BASE && number < SOCKETCALL_BASE + SYSCALL_SUB_CALLS)
		return socket_calls[number - SOCKETCALL_BASE] ?: "socketcall";
	if (number >= IPC_BASE && number < IPC_BASE + SYSCALL_SUB_CALLS)
		return ipc_calls[number - IPC_BASE] ?: "ipc";
	return NULL;
}

bool syscall_is_sub_call(int number)
{
	return sub_call_name(number);
}

static const char *table_name(uint32_t arch, int number)
{
	if (arch == SCMP_ARCH_X86_64 && number & X32_BIT)
		return table_name(SCMP_ARCH_X32, number & ~X32_BIT);
	for (size_t column = 0; column < G_N_ELEMENTS(arches); column++)
		for (size_t i = 0; arches[column] == arch && i < G_N_ELEMENTS(rows); i++)
			if (rows[i].numbers[column] == number)
				return rows[i].name;
	return arch == SCMP_ARCH_X86 || arch == SCMP_ARCH_ARM ? sub_call_name(number) : NULL;
}

char *syscall_name(uint32_t arch, int number)
{
	const char *listed = number >= 0 ? table_name(arch, number) : NULL;

	if (listed)
		return g_strdup(listed);

	/* libseccomp knows further ABIs. It gives negative numbers meanings of its own. */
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
