/* SPDX-License-Identifier: MIT */
/*
 * Call stacks with their names. Frames and stacks are immutable and reference-counted, so snapshots
 * share them and any thread may hold one. Their strings are labels: raw bytes from the traced
 * system. NULL is a valid stack and means unknown.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whose code a frame is in. A sentence names a frame of the highest origin that a stack has. */
enum code_origin {
	ORIGIN_KERNEL,
	ORIGIN_LIBC, /* or the loader, the vDSO and the program's entry point */
	ORIGIN_RUNTIME, /* a language's native runtime or standard library */
	ORIGIN_PROGRAM, /* or any other library */
	ORIGIN_SCRIPT_LIBRARY, /* the standard library of an interpreted or JIT-compiled language */
	ORIGIN_SCRIPT,
};

struct callframe {
	char *function; /* never NULL; "binary+0x1a40" if it is `unnamed` */
	char *binary; /* paths, or NULL if unknown */
	char *file;
	uint32_t line; /* or 0 */
	bool kernel;
	bool inlined; /* into the next frame */
	bool script; /* interpreted or JIT-compiled */
	bool unnamed;

	/* callframe_new() works these out. */
	uint8_t origin; /* enum code_origin */
	uint64_t function_id; /* a hash, the same for every line of a function */
};

struct callstack {
	uint64_t id; /* a hash of the frames and their lines */
	uint32_t depth; /* at least 1 */
	uint32_t own; /* the index of callstack_own_frame() */
	bool truncated; /* its outermost frames are missing */
	char *hint; /* a sentence on how to get the names that it lacks, or NULL */
	struct callframe *frames[]; /* innermost first */
};

/* Copies `like`, whose strings need not be labels. */
struct callframe *callframe_new(const struct callframe *like);
struct callframe *callframe_ref(struct callframe *frame);
void callframe_unref(void *frame);
/* The last part of a frame's path, such as "libc.so.6" or "orders.py". NULL for NULL. */
const char *path_last_part(const char *path);

/* Takes its own references to the frames. NULL if `depth` is 0. Its maker may add a `hint`. */
struct callstack *callstack_new(struct callframe *const *frames, uint32_t depth, bool truncated);
struct callstack *callstack_ref(struct callstack *stack);
void callstack_unref(void *stack);

/*
 * The frame to name in a sentence: the program's own innermost function, past the kernel, libc and
 * the wrappers of its language's runtime. For a thread in pthread_mutex_lock(), it is the caller of
 * that. A stack that has no such frame gives the nearest that it has.
 */
static inline const struct callframe *callstack_own_frame(const struct callstack *stack)
{
	return stack ? stack->frames[stack->own] : NULL;
}

/* The function of that frame, as a label that lasts as long as the stack. */
static inline char *callstack_function(const struct callstack *stack)
{
	return stack ? stack->frames[stack->own]->function : NULL;
}

/* The next function outwards that has the origin of callstack_own_frame(), or NULL. */
const struct callframe *callstack_own_caller(const struct callstack *stack);

/* Whether a function's name contains `text`: "rwsem_down_", or "take_gil". */
bool callstack_mentions(const struct callstack *stack, const char *text);

/* The syscall that the stack is in, such as "epoll_wait", or NULL. It lasts as the stack does. */
const char *callstack_syscall(const struct callstack *stack);
