/* SPDX-License-Identifier: MIT */
#include "symbols/parser/frame_cursor.h"

#include <glib.h>
#include <string.h>

/* Above these bits, arm64 keeps the signature of a return address. */
#define ARM64_ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

/* From the stack pointer at rt_sigreturn to the registers in the kernel's struct rt_sigframe */
#define X86_SIGNAL_REGISTERS 40
#define ARM64_SIGNAL_REGISTERS (128 + 176 + 8)

void frame_cursor_init(struct frame_cursor *cursor, uint16_t machine,
		       const struct user_registers *registers, struct byte_range stack)
{
	*cursor = (struct frame_cursor){
		.machine = machine,
		.sp = machine == EM_AARCH64 ? ARM64_SP : X86_RSP,
		.fp = machine == EM_AARCH64 ? ARM64_FP : X86_RBP,
		.stack = stack,
		.registers = *registers,
		.interrupted = true,
	};
	cursor->stack_start = registers->general[cursor->sp];
}

bool frame_cursor_get(const struct frame_cursor *cursor, uint64_t number, uint64_t *value)
{
	/* The rules of a PLT entry depend on rip. */
	if (cursor->machine == EM_X86_64 && number == X86_REGISTER_COUNT) {
		*value = cursor->registers.pc;
		return true;
	}
	if (number >= ARM64_REGISTER_COUNT || !(cursor->registers.known >> number & 1))
		return false;
	*value = cursor->registers.general[number];
	return true;
}

bool frame_cursor_read(const struct frame_cursor *cursor, uint64_t address, uint64_t *value)
{
	struct byte_range rest = byte_range_skip(cursor->stack, address - cursor->stack_start);

	if (rest.size < sizeof(*value))
		return false;
	memcpy(value, rest.data, sizeof(*value));
	return true;
}

enum step_result frame_cursor_return(struct frame_cursor *cursor, struct user_registers caller)
{
	uint64_t sp = cursor->registers.general[cursor->sp];

	if (cursor->machine == EM_AARCH64) {
		caller.pc &= ARM64_ADDRESS_MASK;
		caller.known &= ~(UINT32_C(1) << ARM64_LR);
	}
	if (!caller.pc)
		return STEP_OUTERMOST;
	/* Only an innermost function can do without a frame. */
	if (caller.general[cursor->sp] < sp ||
	    (caller.general[cursor->sp] == sp && !cursor->interrupted))
		return STEP_FAILED;
	cursor->registers = caller;
	cursor->interrupted = false;
	cursor->sp_is_low = false;
	return STEP_MOVED;
}

enum step_result frame_cursor_step_by_frame_pointer(struct frame_cursor *cursor)
{
	struct user_registers caller = { 0 };
	uint64_t fp, saved_fp;

	if (!frame_cursor_get(cursor, cursor->fp, &fp) || fp % 8 ||
	    fp < cursor->registers.general[cursor->sp] ||
	    !frame_cursor_read(cursor, fp, &saved_fp) ||
	    !frame_cursor_read(cursor, fp + 8, &caller.pc) || !caller.pc)
		return STEP_FAILED;
	user_registers_set(&caller, cursor->fp, saved_fp);
	user_registers_set(&caller, cursor->sp, fp + 16);

	enum step_result result = frame_cursor_return(cursor, caller);

	/* arm64 lets a function keep its locals above the saved pair. */
	cursor->sp_is_low = cursor->machine == EM_AARCH64;
	return result;
}

enum step_result frame_cursor_step_go(struct frame_cursor *cursor, uint32_t frame_size)
{
	struct user_registers caller = { 0 };
	uint64_t sp = cursor->registers.general[cursor->sp], top = sp + frame_size;
	bool found;

	if (cursor->machine == EM_X86_64) {
		found = frame_cursor_read(cursor, top, &caller.pc);
		top += 8;
	} else if (frame_size) {
		found = frame_cursor_read(cursor, sp, &caller.pc);
	} else {
		found = frame_cursor_get(cursor, ARM64_LR, &caller.pc);
	}
	user_registers_set(&caller, cursor->sp, top);
	return found && !cursor->sp_is_low ? frame_cursor_return(cursor, caller) : STEP_FAILED;
}

bool frame_cursor_is_sigreturn(uint16_t machine, struct byte_range code)
{
	/* mov $15, %rax; syscall */
	static const uint8_t x86[] = { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 };
	/* mov x8, #139; svc #0 */
	static const uint8_t arm64[] = { 0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4 };

	if (machine == EM_AARCH64)
		return code.size >= sizeof(arm64) && !memcmp(code.data, arm64, sizeof(arm64));
	return code.size >= sizeof(x86) && !memcmp(code.data, x86, sizeof(x86));
}

enum step_result frame_cursor_step_signal(struct frame_cursor *cursor)
{
	/* The order of struct sigcontext. arm64's is DWARF's. On both, the program counter follows.
	 */
	static const uint8_t x86_order[X86_REGISTER_COUNT] = {
		8,	 9,	  10,	   11,	    12,	     13,      14,      15,
		X86_RDI, X86_RSI, X86_RBP, X86_RBX, X86_RDX, X86_RAX, X86_RCX, X86_RSP,
	};
	bool is_arm64 = cursor->machine == EM_AARCH64;
	unsigned int count = is_arm64 ? ARM64_REGISTER_COUNT : X86_REGISTER_COUNT;
	uint64_t saved = cursor->registers.general[cursor->sp] +
			 (is_arm64 ? ARM64_SIGNAL_REGISTERS : X86_SIGNAL_REGISTERS);
	struct user_registers interrupted = { 0 };

	if (cursor->sp_is_low || !frame_cursor_read(cursor, saved + 8 * count, &interrupted.pc))
		return STEP_FAILED;
	for (unsigned int i = 0; i < count; i++) {
		uint64_t value;

		if (frame_cursor_read(cursor, saved + 8 * i, &value))
			user_registers_set(&interrupted, is_arm64 ? i : x86_order[i], value);
	}
	cursor->registers = interrupted;
	cursor->interrupted = true;
	return STEP_MOVED;
}
