/* SPDX-License-Identifier: MIT */
/*
 * What tracetop knows of each syscall. It goes by name, and so holds for every ABI and source. The
 * tables are constant, so any thread may call it.
 */
#pragma once

#include <stdint.h>

enum syscall_flag {
	SYSCALL_SYNCS = 1 << 0, /* flushes the file in argument 0 */
	SYSCALL_MESSAGES = 1 << 1, /* its result counts the mmsghdrs in argument 1, not bytes */
	SYSCALL_FUTEX = 1 << 2, /* arguments 1 and 2 tell a lock from another wait */
	SYSCALL_FCNTL = 1 << 3, /* argument 1 tells whether it waits for a lock */
	SYSCALL_RENAMES = 1 << 4, /* may change the path of open files */
};

#define SYSCALL_NO_FD (-1)

struct syscall_traits {
	uint8_t reason; /* enum reason of a sleep in it, unless its file says better */
	uint8_t flags;
	int8_t in_arg; /* which argument is the fd that it reads, or SYSCALL_NO_FD */
	int8_t out_arg; /* and the one that it writes or syncs */
};

struct syscall_traits syscall_traits_of(const char *name);

/* "read", "getpid" or "syscall_999", for a libseccomp SCMP_ARCH_* token. The caller frees it. */
char *syscall_name(uint32_t arch, int number);
/* The tokens of this machine's own ABI and of its 32-bit one; the latter is 0 if it has none. */
uint32_t syscall_native_arch(void);
uint32_t syscall_compat_arch(void);
