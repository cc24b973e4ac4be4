/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Lists the frames of a CPython thread, as addresses of code objects. Those frames are on the heap
 * and change at once, so a probe runs this at the moment at which it copies the native stack. The
 * parser runs the same code for a stack that came without them. It keeps no state.
 *
 * To get python_walk(), define PYTHON_READ(context, to, size, address) before including this. It
 * reads the process's memory, and is true if it could.
 */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

#define PYTHON_FRAME_LIMIT 128
#define PYTHON_THREAD_LIMIT 256
/* The most that may lie between a thread's stack pointer and its pthread_t. */
#define PYTHON_STACK_SPAN (2 << 20)

/* Offsets of members in one version's structs. */
struct python_offsets {
	__u16 thread_next;
	__u16 thread_id;
	__u16 thread_frame; /* the innermost frame, or the _PyCFrame that points to it */
	__u16 has_cframe;
	__u16 cframe_frame;
	__u16 frame_previous;
	__u16 frame_code;
	__u16 frame_instruction;
	__u16 frame_entry;
	__u16 unused[3];
};

struct python_process {
	__u64 threads; /* the address of the main interpreter's pointer to its first thread */
	struct python_offsets offsets;
};

struct python_frame {
	__u64 code;
	__u32 instruction; /* an index, or the low half of a pointer */
	__u32 entry; /* the byte that tells whether C code called this frame */
};

/* Only the first `count` frames have to be copied. */
struct python_stack {
	__u32 count;
	__u32 distance; /* from the stack pointer up to the pthread_t; 0 for the main thread */
	struct python_frame frames[PYTHON_FRAME_LIMIT]; /* innermost first */
};

#ifdef PYTHON_READ

/* 0 if it cannot be read. */
static inline __attribute__((always_inline)) __u64
python_read_word(__attribute__((unused)) void *context, __u64 address)
{
	__u64 word = 0;

	return PYTHON_READ(context, &word, sizeof(word), address) ? word : 0;
}

/*
 * Finds the PyThreadState of the thread that has this stack pointer. A thread's id is its
 * pthread_t, which glibc and musl put at the top of its stack, so it is the nearest id above. The
 * main thread's is elsewhere, but that thread is the last in the list.
 */
static inline __attribute__((always_inline)) __u64
python_find_thread(void *context, const struct python_process *process, __u64 sp, int is_main,
		   __u32 *distance)
{
	__u64 thread = python_read_word(context, process->threads);
	__u64 nearest = 0, least = PYTHON_STACK_SPAN, last = 0;

	for (int i = 0; i < PYTHON_THREAD_LIMIT && thread; i++) {
		__u64 above = python_read_word(context, thread + process->offsets.thread_id) - sp;

		if (above < least) {
			least = above;
			nearest = thread;
		}
		last = thread;
		thread = python_read_word(context, thread + process->offsets.thread_next);
	}
	*distance = nearest ? least : 0;
	if (nearest)
		return nearest;
	return is_main && !thread ? last : 0;
}

/* `is_main` says whether the thread's id is that of its process. */
static inline __attribute__((always_inline)) void python_walk(void *context,
							      const struct python_process *process,
							      __u64 sp, int is_main,
							      struct python_stack *stack)
{
	const struct python_offsets *offsets = &process->offsets;
	__u64 thread = python_find_thread(context, process, sp, is_main, &stack->distance);
	__u64 frame = thread ? python_read_word(context, thread + offsets->thread_frame) : 0;

	if (frame && offsets->has_cframe)
		frame = python_read_word(context, frame + offsets->cframe_frame);
	stack->count = 0;
	for (int i = 0; i < PYTHON_FRAME_LIMIT && frame; i++) {
		struct python_frame *out = &stack->frames[i];

		out->code = python_read_word(context, frame + offsets->frame_code);
		out->instruction = python_read_word(context, frame + offsets->frame_instruction);
		out->entry = python_read_word(context, frame + offsets->frame_entry) & 0xff;
		stack->count = i + 1;
		frame = python_read_word(context, frame + offsets->frame_previous);
	}
}

#endif
