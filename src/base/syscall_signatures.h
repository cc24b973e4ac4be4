/* SPDX-License-Identifier: MIT */
/*
 * What the arguments of the common file, process and socket syscalls mean, and what a failure of
 * one says. Like the traits in syscalls.h this goes by name. The tables are constant, so any thread
 * may call it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SYSCALL_ARGUMENTS 6

enum argument_kind {
	ARGUMENT_NONE,
	ARGUMENT_INT,
	ARGUMENT_LONG,
	ARGUMENT_POINTER,
	ARGUMENT_FD,
	ARGUMENT_DIRFD,
	ARGUMENT_MODE,
	ARGUMENT_CREATE_MODE, /* counts only if the flags before it create a file */
	ARGUMENT_SIGNAL,
	/* These three point to something that the probes copy. */
	ARGUMENT_PATH,
	ARGUMENT_ADDRESS, /* of a socket; its length is the next argument */
	ARGUMENT_ARGV,
	/* Named constants and flags. */
	ARGUMENT_ACCESS,
	ARGUMENT_AT_FLAGS,
	ARGUMENT_CLOCK,
	ARGUMENT_CLONE_FLAGS,
	ARGUMENT_EPOLL_OP,
	ARGUMENT_FAMILY,
	ARGUMENT_FCNTL,
	ARGUMENT_FD_FLAGS,
	ARGUMENT_FLOCK,
	ARGUMENT_FUTEX_OP,
	ARGUMENT_MAP_FLAGS,
	ARGUMENT_MSG_FLAGS,
	ARGUMENT_OPEN_FLAGS,
	ARGUMENT_PROT,
	ARGUMENT_RENAME_FLAGS,
	ARGUMENT_SHUTDOWN,
	ARGUMENT_SOCKET_FLAGS,
	ARGUMENT_SOCKET_TYPE,
	ARGUMENT_UNLINK_FLAGS,
	ARGUMENT_WAIT_FLAGS,
	ARGUMENT_WHENCE,
	ARGUMENT_KIND_COUNT
};

struct syscall_signature {
	const char *name;
	uint8_t arguments[SYSCALL_ARGUMENTS]; /* enum argument_kind, up to the first ARGUMENT_NONE
					       */
};

/* NULL for a syscall that is not among the common ones. */
const struct syscall_signature *syscall_signature_of(const char *name);

static inline bool argument_is_copied(enum argument_kind kind)
{
	return kind == ARGUMENT_PATH || kind == ARGUMENT_ADDRESS || kind == ARGUMENT_ARGV;
}

/* Whether the syscall makes a thread or a process. */
bool syscall_forks(const char *name);

enum error_class {
	ERROR_ORDINARY, /* control flow: nothing to read yet, a signal, a wait that timed out */
	ERROR_FAILURE,
	ERROR_EXHAUSTION, /* of descriptors, disk space, memory, ports or threads */
};

enum error_class syscall_error_class(const char *name, int error);

struct constant_name {
	char text[24];
};

/* "EMFILE" or "errno 600"; "SIGSEGV" or "signal 40". */
struct constant_name errno_name(int error);
struct constant_name signal_name(int number);
