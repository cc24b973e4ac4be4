/* SPDX-License-Identifier: MIT */
/*
 * A position in a copied stack, and the ways of stepping from it to the caller that need no table
 * of DWARF's. It knows x86-64 and arm64 on either machine, so both can be tested anywhere.
 */
#pragma once

#include "symbols/parser/elf_image.h"
#include "symbols/unwinder.h"

#ifdef __aarch64__
#define NATIVE_MACHINE EM_AARCH64
#elif defined(__x86_64__)
#define NATIVE_MACHINE EM_X86_64
#else
#define NATIVE_MACHINE EM_NUM /* no binary has it, so nothing is unwound */
#endif

enum step_result {
	STEP_FAILED,
	STEP_OUTERMOST, /* the frame has no caller */
	STEP_MOVED,
};

struct frame_cursor {
	uint16_t machine;
	unsigned int sp; /* the numbers of the stack pointer and the frame pointer */
	unsigned int fp;
	struct byte_range stack;
	uint64_t stack_start; /* the address of the copy's first byte */

	struct user_registers registers;
	bool interrupted; /* `pc` is the next instruction, and not a return address */
	bool sp_is_low; /* the stack pointer is only a lower bound */
};

void frame_cursor_init(struct frame_cursor *cursor, uint16_t machine,
		       const struct user_registers *registers, struct byte_range stack);

bool frame_cursor_get(const struct frame_cursor *cursor, uint64_t number, uint64_t *value);
/* Reads a word of the copy. */
bool frame_cursor_read(const struct frame_cursor *cursor, uint64_t address, uint64_t *value);
/* Ends a step: moves to a caller that has these registers, unless that would be no progress. */
enum step_result frame_cursor_return(struct frame_cursor *cursor, struct user_registers caller);

/* Follows the saved frame pointer. */
enum step_result frame_cursor_step_by_frame_pointer(struct frame_cursor *cursor);
/* Steps out of a Go function that has lowered the stack pointer by `frame_size`. */
enum step_result frame_cursor_step_go(struct frame_cursor *cursor, uint32_t frame_size);
/* Whether this code is the call of rt_sigreturn that a signal handler returns to. */
bool frame_cursor_is_sigreturn(uint16_t machine, struct byte_range code);
/* Steps from there to the code that the signal interrupted. */
enum step_result frame_cursor_step_signal(struct frame_cursor *cursor);

static inline void user_registers_set(struct user_registers *registers, unsigned int number,
				      uint64_t value)
{
	registers->general[number] = value;
	registers->known |= UINT32_C(1) << number;
}
