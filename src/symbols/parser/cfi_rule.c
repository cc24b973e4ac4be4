/* SPDX-License-Identifier: MIT */
#include "symbols/parser/cfi_rule.h"

#include <dwarf.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>

#define OPERATION_LIMIT 160
#define VALUE_STACK_LIMIT 16

/* One operation of a DWARF expression. libdw turns the simple rules into expressions too. */
struct cfi_operation {
	uint64_t operand;
	uint8_t atom; /* the many forms of constants and registers are each reduced to one */
	uint8_t source; /* the register of DW_OP_bregx */
	uint8_t target; /* the register that this operation's expression gives */
};

/* A target beside the registers: the canonical frame address, which is the caller's sp. */
#define TARGET_CFA UINT8_MAX

struct cfi_rule {
	uint8_t return_register;
	bool outermost;
	bool is_signal_frame;
	uint8_t count;
	struct cfi_operation operations[]; /* the CFA's expression, then each saved register's */
};

/* ---- Making a rule ---- */

static struct cfi_operation reduce(const Dwarf_Op *op)
{
	uint8_t atom = op->atom;

	if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
		return (struct cfi_operation){ atom - DW_OP_lit0, DW_OP_constu, 0, 0 };
	if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
		return (struct cfi_operation){ op->number, DW_OP_constu, 0, 0 };
	if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
		return (struct cfi_operation){ op->number, DW_OP_bregx, atom - DW_OP_breg0, 0 };
	if (atom == DW_OP_bregx || atom == DW_OP_regx)
		return (struct cfi_operation){ op->number2, atom, MIN(op->number, UINT8_MAX), 0 };
	return (struct cfi_operation){ op->number, atom, 0, 0 };
}

static bool add_expression(struct cfi_rule *rule, uint8_t target, const Dwarf_Op *ops, size_t count)
{
	if (count > (size_t)(OPERATION_LIMIT - rule->count))
		return false;
	for (size_t i = 0; i < count; i++) {
		rule->operations[rule->count] = reduce(&ops[i]);
		rule->operations[rule->count++].target = target;
	}
	return true;
}

static bool fill_rule(struct cfi_rule *rule, Dwarf_Frame *frame, uint16_t machine)
{
	/* x86-64's return address has a column of its own, after the registers. */
	int columns = machine == EM_AARCH64 ? ARM64_REGISTER_COUNT : X86_REGISTER_COUNT + 1;
	int return_register = dwarf_frame_info(frame, NULL, NULL, &rule->is_signal_frame);
	Dwarf_Op storage[3], *ops;
	size_t count;

	if (return_register < 0 || return_register >= columns ||
	    dwarf_frame_cfa(frame, &ops, &count) || !count ||
	    !add_expression(rule, TARGET_CFA, ops, count))
		return false;
	rule->return_register = return_register;
	for (int number = 0; number < columns; number++) {
		if (dwarf_frame_register(frame, number, storage, &ops, &count) ||
		    !add_expression(rule, number, ops, count))
			return false;
		/*
		 * No operations mean "undefined" if `ops` is set, and else "unchanged". Any other
		 * register is taken to be unchanged either way, as libdw has rbx as undefined.
		 */
		if (number == return_register)
			rule->outermost = !count && ops;
	}
	return true;
}

struct cfi_rule *cfi_rule_new(Dwarf_CFI *cfi, uint16_t machine, uint64_t address)
{
	Dwarf_Frame *frame;

	if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame))
		return NULL;

	g_autofree struct cfi_rule *rule =
		g_malloc0(sizeof(*rule) + OPERATION_LIMIT * sizeof(*rule->operations));
	bool filled = fill_rule(rule, frame, machine);

	free(frame);
	return filled ? g_memdup2(rule, sizeof(*rule) + rule->count * sizeof(*rule->operations))
		      : NULL;
}

/* ---- Evaluating an expression ---- */

struct evaluation {
	const struct frame_cursor *cursor;
	uint64_t cfa;
	uint64_t values[VALUE_STACK_LIMIT];
	size_t depth;
	bool is_value; /* the result is the register's value, and not where that was saved */
};

static bool push(struct evaluation *state, uint64_t value)
{
	if (state->depth == VALUE_STACK_LIMIT)
		return false;
	state->values[state->depth++] = value;
	return true;
}

static bool pop(struct evaluation *state, uint64_t *value)
{
	if (!state->depth)
		return false;
	*value = state->values[--state->depth];
	return true;
}

static bool apply_binary(struct evaluation *state, uint8_t atom, uint64_t a, uint64_t b)
{
	switch (atom) {
	case DW_OP_plus:
		return push(state, a + b);
	case DW_OP_minus:
		return push(state, a - b);
	case DW_OP_mul:
		return push(state, a * b);
	case DW_OP_and:
		return push(state, a & b);
	case DW_OP_or:
		return push(state, a | b);
	case DW_OP_shl:
		return push(state, b < 64 ? a << b : 0);
	case DW_OP_shr:
		return push(state, b < 64 ? a >> b : 0);
	case DW_OP_ge:
		return push(state, (int64_t)a >= (int64_t)b);
	case DW_OP_lt:
		return push(state, (int64_t)a < (int64_t)b);
	case DW_OP_swap:
		return push(state, b) && push(state, a);
	default:
		return false;
	}
}

static bool apply(struct evaluation *state, const struct cfi_operation *op)
{
	uint64_t a, b;

	switch (op->atom) {
	case DW_OP_call_frame_cfa:
		return push(state, state->cfa);
	case DW_OP_constu:
		return push(state, op->operand);
	case DW_OP_regx:
		state->is_value = true;
		return frame_cursor_get(state->cursor, op->source, &a) && push(state, a);
	case DW_OP_bregx:
		return frame_cursor_get(state->cursor, op->source, &a) &&
		       push(state, a + op->operand);
	case DW_OP_plus_uconst:
		return pop(state, &a) && push(state, a + op->operand);
	case DW_OP_deref:
		return pop(state, &a) && frame_cursor_read(state->cursor, a, &b) && push(state, b);
	case DW_OP_dup:
		return pop(state, &a) && push(state, a) && push(state, a);
	case DW_OP_drop:
		return pop(state, &a);
	case DW_OP_stack_value:
		state->is_value = true;
		return true;
	default:
		return pop(state, &b) && pop(state, &a) && apply_binary(state, op->atom, a, b);
	}
}

/* Evaluates the expression that starts at `*next`, and moves that past it. */
static bool evaluate(const struct cfi_rule *rule, size_t *next, struct evaluation *state,
		     uint64_t *result)
{
	uint8_t target = rule->operations[*next].target;
	bool valid = true;

	state->depth = 0;
	state->is_value = false;
	for (; *next < rule->count && rule->operations[*next].target == target; ++*next)
		valid = valid && apply(state, &rule->operations[*next]);
	return valid && pop(state, result);
}

/* ---- Applying a rule ---- */

/* Where a function has saved its caller's frame pointer is where its own frame pointer points. */
static bool find_cfa_by_frame_pointer(const struct cfi_rule *rule, struct evaluation *state)
{
	const struct frame_cursor *cursor = state->cursor;
	uint64_t fp, offset;
	size_t next = 0;

	while (next < rule->count && rule->operations[next].target != cursor->fp)
		next++;
	state->cfa = 0;
	if (next == rule->count || !evaluate(rule, &next, state, &offset) || state->is_value ||
	    !frame_cursor_get(cursor, cursor->fp, &fp))
		return false;
	state->cfa = fp - offset;
	return true;
}

static void restore_register(const struct cfi_rule *rule, size_t *next, struct evaluation *state,
			     struct user_registers *caller)
{
	const struct frame_cursor *cursor = state->cursor;
	uint8_t number = rule->operations[*next].target;
	uint64_t value;
	bool valid = evaluate(rule, next, state, &value);

	/* An epilogue has popped the register, although the rule still says where it was saved. */
	if (valid && !state->is_value && cursor->interrupted && number != rule->return_register &&
	    value < cursor->registers.general[cursor->sp])
		return;
	if (valid && (state->is_value || frame_cursor_read(cursor, value, &value)))
		user_registers_set(caller, number, value);
	else
		caller->known &= ~(UINT32_C(1) << number);
}

enum step_result cfi_rule_step(const struct cfi_rule *rule, struct frame_cursor *cursor)
{
	struct evaluation state = { .cursor = cursor };
	struct user_registers caller = cursor->registers;
	size_t next = 0;

	if (rule->outermost)
		return STEP_OUTERMOST;
	if (!evaluate(rule, &next, &state, &state.cfa) ||
	    (cursor->sp_is_low && !find_cfa_by_frame_pointer(rule, &state)))
		return STEP_FAILED;
	if (cursor->machine == EM_X86_64)
		caller.known &= ~(UINT32_C(1) << X86_REGISTER_COUNT);
	user_registers_set(&caller, cursor->sp, state.cfa);
	while (next < rule->count)
		restore_register(rule, &next, &state, &caller);
	if (!(caller.known >> rule->return_register & 1))
		return STEP_FAILED;
	caller.pc = caller.general[rule->return_register];

	enum step_result result = frame_cursor_return(cursor, caller);

	cursor->interrupted = rule->is_signal_frame;
	return result;
}

/* ---- The table of functions ---- */

uint64_t cfi_function_start(const struct elf_image *image, uint64_t address)
{
	/* The version, and the encodings of a pointer, the count and the table: all linkers agree.
	 */
	static const uint8_t usual[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					 DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	uint64_t base = 0, start = 0;
	struct byte_range header = elf_image_section(image, ".eh_frame_hdr", &base);
	struct byte_range table = byte_range_skip(header, 12);
	size_t low = 0, high = MIN(byte_range_number(header, 8, 4), table.size / 8);

	if (!high || memcmp(header.data, usual, sizeof(usual)) != 0)
		return 0;
	while (low < high) {
		size_t middle = (low + high) / 2;
		uint64_t entry = base + (int32_t)byte_range_number(table, 8 * middle, 4);

		if (entry <= address) {
			start = entry;
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return start;
}
