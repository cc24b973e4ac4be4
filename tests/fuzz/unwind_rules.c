/* SPDX-License-Identifier: MIT */
/*
 * The input is a byte that is odd for arm64, a copied stack, and expressions for .eh_frame: first
 * the CFA's, then those of registers. Each has a byte for its register, one for its length, and two
 * for each operation. They are encoded soundly, so that libdw accepts them whatever they compute.
 */
#include <dwarf.h>

#include "fuzz/elf_file.h"
#include "symbols/parser/cfi_rule.h"

#define STACK_ADDRESS 0x7000
#define STACK_BYTES 640
#define EXPRESSION_LIMIT 40
#define STEP_LIMIT 16

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define APPEND(array, ...)                                           \
	g_byte_array_append(array, (const uint8_t[]){ __VA_ARGS__ }, \
			    sizeof((const uint8_t[]){ __VA_ARGS__ }))

static uint8_t take_byte(struct byte_range *input)
{
	return byte_range_number(take_bytes(input, 1), 0, 1);
}

static void append_operation(GByteArray *out, struct byte_range *input)
{
	static const uint8_t plain[] = { DW_OP_plus,  DW_OP_minus, DW_OP_mul,  DW_OP_and,
					 DW_OP_or,    DW_OP_shl,   DW_OP_shr,  DW_OP_ge,
					 DW_OP_lt,    DW_OP_swap,  DW_OP_dup,  DW_OP_drop,
					 DW_OP_deref, DW_OP_xor,   DW_OP_lit8, DW_OP_stack_value };
	uint8_t choice = take_byte(input), operand = take_byte(input) & 0x7f;

	if (choice < 32)
		APPEND(out, DW_OP_breg0 + choice, operand);
	else if (choice < 96)
		APPEND(out, DW_OP_bregx, choice - 32, operand);
	else if (choice < 112)
		APPEND(out, DW_OP_consts, operand);
	else if (choice < 128)
		APPEND(out, DW_OP_plus_uconst, operand);
	else
		APPEND(out, plain[choice % G_N_ELEMENTS(plain)]);
}

static void append_expression(GByteArray *out, struct byte_range *input)
{
	guint start = APPEND(out, 0)->len;

	for (int left = take_byte(input) % EXPRESSION_LIMIT; left >= 0; left--)
		append_operation(out, input);
	out->data[start - 1] = out->len - start;
}

/* One CIE, and an FDE for the addresses from 0 to 255. */
static GByteArray *eh_frame_of(uint16_t machine, struct byte_range input)
{
	const uint32_t cie_bytes = 16;
	GByteArray *out = g_byte_array_new();

	APPEND(out, cie_bytes - 4, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78,
	       machine == EM_AARCH64 ? ARM64_LR : X86_REGISTER_COUNT, 0, 0, 0);
	APPEND(out, 0, 0, 0, 0, cie_bytes + 4, 0, 0, 0);
	g_byte_array_append(out, (const uint8_t *)(const uint64_t[]){ 0, 256 }, 16);
	for (bool is_cfa = true; input.size; is_cfa = false) {
		uint8_t target = take_byte(&input);

		if (is_cfa)
			APPEND(out, DW_CFA_def_cfa_expression);
		else
			APPEND(out, target & 0x80 ? DW_CFA_val_expression : DW_CFA_expression,
			       target % 64);
		append_expression(out, &input);
	}
	memcpy(out->data + cie_bytes, &(uint32_t){ out->len - cie_bytes - 4 }, 4);
	return out;
}

/* Bits of `methods` choose steps that need no rule, to be taken first. */
static void walk(uint16_t machine, const struct cfi_rule *rule, struct byte_range stack,
		 uint8_t methods)
{
	struct user_registers registers = { .pc = 1 };
	enum step_result result = STEP_MOVED;
	struct frame_cursor cursor;

	for (int i = 0; i < (machine == EM_AARCH64 ? ARM64_REGISTER_COUNT : X86_REGISTER_COUNT);
	     i++)
		user_registers_set(&registers, i, STACK_ADDRESS);
	frame_cursor_init(&cursor, machine, &registers, stack);
	if (methods & 2)
		frame_cursor_step_signal(&cursor);
	if (methods & 4)
		frame_cursor_step_go(&cursor, methods & 0xf0);
	if (methods & 8)
		frame_cursor_step_by_frame_pointer(&cursor);
	for (int i = 0; rule && i < STEP_LIMIT && result == STEP_MOVED; i++) {
		uint64_t sp = cursor.registers.general[cursor.sp];

		result = cfi_rule_step(rule, &cursor);
		g_assert(cursor.registers.general[cursor.sp] >= sp);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct byte_range input = { data, size };
	uint8_t first = take_byte(&input);
	uint16_t machine = first & 1 ? EM_AARCH64 : EM_X86_64;
	struct byte_range stack = take_bytes(&input, STACK_BYTES);
	g_autofree uint8_t *stack_copy = g_memdup2(stack.data, stack.size);
	g_autoptr(GByteArray) frames = eh_frame_of(machine, input);
	struct elf_image image = elf_file_new(
		machine,
		&(struct section){ ".eh_frame", SHT_PROGBITS, { frames->data, frames->len } }, 1);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(image.elf);
	g_autofree struct cfi_rule *rule = cfi_rule_new(cfi, machine, 1);

	walk(machine, rule, (struct byte_range){ stack_copy, stack.size }, first);
	dwarf_cfi_end(cfi);
	elf_image_close(&image);
	return 0;
}
