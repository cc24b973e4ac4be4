/* SPDX-License-Identifier: MIT */
/*
 * Turns a thread's registers and a copy of its stack into named frames.
 *
 * The unwinder follows which files each process has mapped, opens them, and hands them to the
 * sandboxed parser (parser_process.h), which does all the unwinding and naming of user code. Any
 * call may block, so one worker thread owns the unwinder and makes all the calls. The parser ends
 * with that thread.
 *
 * Ids are those of tracetop's own /proc, and times are those of clock_now_ns().
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "symbols/python_walk.h"

#define UNWIND_STACK_BYTES_LIMIT (64 << 10) /* more of a copy is ignored */
#define UNWIND_KERNEL_FRAME_LIMIT 64
#define UNWIND_USER_FRAME_LIMIT 192

/* DWARF's numbers of the general registers. */
enum {
	X86_RAX,
	X86_RDX,
	X86_RCX,
	X86_RBX,
	X86_RSI,
	X86_RDI,
	X86_RBP,
	X86_RSP,
	X86_R8, /* up to r15 */
	X86_REGISTER_COUNT = 16,

	ARM64_FP = 29, /* after x0 to x28 */
	ARM64_LR,
	ARM64_SP,
	ARM64_REGISTER_COUNT,
};

/* A thread's registers in user mode. The stack pointer must be known, and the rest should be. */
struct user_registers {
	uint64_t pc;
	uint64_t general[ARM64_REGISTER_COUNT];
	uint32_t known; /* a bit for each valid entry of `general` */
};

/* It decides whether Python's frames may still be read from the process. */
enum stack_moment {
	STACK_RUNNING, /* a CPU sample */
	STACK_STILL_ASLEEP,
	STACK_PAST, /* a sleep that has ended, or a waker */
};

struct raw_stack {
	pid_t pid;
	pid_t tid;
	uint64_t time_ns;
	enum stack_moment moment;

	/* Innermost first. The frames of the tracing itself are dropped. */
	const uint64_t *kernel;
	size_t kernel_count;

	const struct user_registers *registers; /* NULL for a kernel thread */
	const void *bytes; /* the user stack, from the stack pointer up */
	size_t size;

	/* What python_walk() gave when the stack was copied, or NULL. */
	const struct python_stack *python;
};

enum code_kind {
	CODE_NATIVE,
	CODE_KERNEL,
	CODE_JIT, /* in memory that is no ELF file; named by a perf map */
	CODE_PYTHON,
};

/* Strings are raw bytes from the traced system. */
struct named_frame {
	const char *function; /* never NULL */
	const char *binary; /* a path, "[kernel]", "[vdso]", "[jit]" or "[unknown]" */
	const char *file; /* NULL if unknown */
	uint32_t line; /* 0 if unknown */
	enum code_kind kind;
	bool inlined; /* into the next frame */
	/* `function` is like "redis-server+0x1a40", with the function's start where that is known.
	 */
	bool unnamed;
};

/* All of it belongs to the unwinder, and lasts until the next call of any of its functions. */
struct named_stack {
	const struct named_frame *frames; /* innermost first: the kernel's, then the user's */
	size_t count;
	bool cut_short; /* callers are missing, or may be */
	/* What the user can do to get this process's missing names, as a sentence, or NULL. */
	const char *hint;
	/* If the process runs Python: what python_walk() needs for its later stacks. Else NULL. */
	const struct python_process *python;
};

struct unwinder;

/* Reads nothing and starts nothing before the first stack. */
struct unwinder *unwinder_new(bool debuginfod);
void unwinder_free(struct unwinder *unwinder);

/* Always gives a stack. If the parser is down, its user part is one unnamed frame, cut short. */
const struct named_stack *unwinder_unwind(struct unwinder *unwinder, const struct raw_stack *raw);

/* Call it about once a second. It lets go of ended processes and of files that are not in use. */
void unwinder_expire(struct unwinder *unwinder);
/* A sentence about a failure of the parser, once, for g_free(). NULL if there is no more. */
char *unwinder_next_notice(struct unwinder *unwinder);
/* The CPU time of all its parsers so far. */
uint64_t unwinder_parser_cpu_ns(struct unwinder *unwinder);
/* 0 while none runs. */
pid_t unwinder_parser_pid(const struct unwinder *unwinder);

/*
 * ---- Changes of address spaces ----
 *
 * /proc/PID/maps is read at a process's first stack. These calls keep that up to date, and make a
 * process known that has exited by the time its stack is unwound. They are perf's side-band
 * records. Give them in the order of time, and before any stack of a later time; they may run
 * ahead of the stacks. None of them blocks.
 */

/* PERF_RECORD_MMAP2, of executable memory. */
struct code_mapping {
	uint64_t start;
	uint64_t size;
	uint64_t offset; /* in the file */
	uint64_t inode;
	const char *path; /* as the kernel gives it, such as "//anon" or "/bin/sh (deleted)" */
};

void unwinder_note_mmap(struct unwinder *unwinder, pid_t pid, uint64_t time_ns,
			const struct code_mapping *mapping);
/* PERF_RECORD_FORK, if it is of a new process. */
void unwinder_note_fork(struct unwinder *unwinder, pid_t pid, uint64_t time_ns, pid_t parent);
/* PERF_RECORD_COMM with PERF_RECORD_MISC_COMM_EXEC. */
void unwinder_note_exec(struct unwinder *unwinder, pid_t pid, uint64_t time_ns);
/* PERF_RECORD_EXIT, if it is of the process's first thread. */
void unwinder_note_exit(struct unwinder *unwinder, pid_t pid, uint64_t time_ns);
/* Some of those records were lost, so every process's mappings have to be read again. */
void unwinder_note_loss(struct unwinder *unwinder);
