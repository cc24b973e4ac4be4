/* SPDX-License-Identifier: MIT */
/*
 * The name of each syscall number, and what the syscall of each name does. Traits go by name, and
 * so hold for every ABI and source. The tables are constant, so any thread may call it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum syscall_flag {
	SYSCALL_SYNCS = 1 << 0, /* flushes the file in `out_arg`, or without one, many files */
	SYSCALL_MESSAGES = 1 << 1, /* its result counts the mmsghdrs in argument 1, not bytes */
	SYSCALL_FUTEX = 1 << 2, /* arguments 1 and 2 tell a lock from another wait */
	SYSCALL_FCNTL = 1 << 3, /* argument 1 tells whether it waits for a lock */
	SYSCALL_RENAMES = 1 << 4, /* may change the path of open files */
	SYSCALL_MULTIPLEXES = 1 << 5, /* socketcall and ipc: see syscall_sub_call() */
	SYSCALL_SUBMITS = 1 << 6, /* its result counts the asynchronous requests that it began */
	SYSCALL_REAPS = 1 << 7, /* its result counts the io_events that it stored in argument 3 */
	SYSCALL_EITHER_WAY = 1 << 8, /* vmsplice: it reads its fd if that is a pipe's read end */
	SYSCALL_MSYNC = 1 << 9, /* argument 2 tells whether it waits for the disk */
	SYSCALL_EXECS = 1 << 10, /* on success, its exit is reported as that of execve */
	SYSCALL_SIGRETURN = 1 << 11, /* its result is a register of the interrupted code */
	SYSCALL_RESUMES = 1 << 12, /* goes on with the timed sleep that a signal interrupted */
	SYSCALL_SIGNALS = 1 << 13, /* sends a signal, so a wake-up from within it is no release */
};

#define SYSCALL_NO_FD (-1)
/* MSG_PEEK and MSG_ERRQUEUE. A receive with either takes no data from its socket. */
#define SYSCALL_PEEK_FLAGS 0x2002
#define SYSCALL_SUB_CALLS 25

struct syscall_traits {
	uint8_t reason; /* enum reason of a sleep in it, unless the kind of its file decides */
	int8_t in_arg; /* the argument with the fd that it reads, or SYSCALL_NO_FD */
	int8_t out_arg; /* the argument with the fd that it writes or syncs, or SYSCALL_NO_FD */
	int8_t flags_arg; /* the argument with a receive's MSG_* flags, or -1 */
	uint16_t flags;
	uint16_t sub_call_base;
};

struct syscall_traits syscall_traits_of(const char *name);

/*
 * The number under which syscall_name() of a 32-bit ABI knows the call that a multiplexer makes for
 * this first argument, or -1 if it makes none. These numbers are tracetop's own, and below 1024.
 */
static inline int syscall_sub_call(struct syscall_traits traits, uint32_t arg0)
{
	uint32_t call = arg0 & 0xffff;

	return traits.sub_call_base && call && call < SYSCALL_SUB_CALLS
		       ? (int)(traits.sub_call_base + call)
		       : -1;
}

/* Whether this is such a number. */
bool syscall_is_sub_call(int number);

/* "read", "getpid" or "syscall_999", for a libseccomp SCMP_ARCH_* token. The caller frees it. */
char *syscall_name(uint32_t arch, int number);
/* The tokens of this machine's own ABI and of its 32-bit one; the latter is 0 if it has none. */
uint32_t syscall_native_arch(void);
uint32_t syscall_compat_arch(void);
