/* SPDX-License-Identifier: MIT */
#include "symbols/parser/usdt_operands.h"

#include <string.h>

#include "symbols/parser/symbol_table.h"

#define ARM64_SP_INDEX 31

static bool parse_number(const char *text, long long *number)
{
	char *end;

	*number = (long long)g_ascii_strtoull(text, &end, 0);
	return end != text && !*end;
}

/* ---- x86-64 ---- */

static bool parse_x86_register(const char *text, unsigned char *index)
{
	static const char
		*const names[] = {
			"%r15 %r15d %r15w %r15b", "%r14 %r14d %r14w %r14b",
			"%r13 %r13d %r13w %r13b", "%r12 %r12d %r12w %r12b",
			"%rbp %ebp %bp %bpl",	  "%rbx %ebx %bx %bl",
			"%r11 %r11d %r11w %r11b", "%r10 %r10d %r10w %r10b",
			"%r9 %r9d %r9w %r9b",	  "%r8 %r8d %r8w %r8b",
			"%rax %eax %ax %al",	  "%rcx %ecx %cx %cl",
			"%rdx %edx %dx %dl",	  "%rsi %esi %si %sil",
			"%rdi %edi %di %dil",	  [19] = "%rsp %esp %sp %spl",
		};

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		g_auto(GStrv) widths = g_strsplit(names[i] ?: "", " ", -1);

		if (g_strv_contains((const char *const *)widths, text)) {
			*index = i;
			return true;
		}
	}
	return false;
}

struct variable_search {
	const char *name;
	uint64_t address;
	bool is_ambiguous;
};

static void match_variable(void *context, const char *name, const GElf_Sym *symbol)
{
	struct variable_search *search = context;

	if (strcmp(name, search->name) != 0)
		return;
	search->is_ambiguous |= search->address && search->address != symbol->st_value;
	search->address = symbol->st_value;
}

/* "NBuffers", "40+Stats" or "Stats+40". The binary moves as a whole, so it counts from the probe.
 */
static bool parse_variable(const char *text, const struct elf_image *image, uint64_t address,
			   struct usdt_operand *operand)
{
	g_auto(GStrv) terms = g_strsplit(text, "+", 2);
	struct variable_search search = { .name = terms[0] };
	long long offset = 0;

	if (!terms[0])
		return false;
	if (terms[1] && parse_number(terms[0], &offset))
		search.name = terms[1];
	else if (terms[1] && !parse_number(terms[1], &offset))
		return false;
	symbol_for_each(image, match_variable, &search);
	operand->base = USDT_X86_PC;
	operand->value = (long long)(search.address + (uint64_t)offset - address);
	return search.address && !search.is_ambiguous;
}

/* "-16(%rbp)", "8(%rax,%rdx,4)" or a variable. */
static bool parse_x86_memory(char *text, const struct elf_image *image, uint64_t address,
			     struct usdt_operand *operand)
{
	char *inner = strchr(text, '(');
	long long scale = 1;

	if (inner && !g_str_has_suffix(text, ")"))
		return false;
	if (inner) {
		text[strlen(text) - 1] = '\0';
		*inner++ = '\0';
	}
	if (!inner || !strcmp(inner, "%rip"))
		return parse_variable(text, image, address, operand);

	g_auto(GStrv) parts = g_strsplit(inner, ",", 3);

	if (!parts[0] || !parse_x86_register(parts[0], &operand->base) ||
	    (*text && !parse_number(text, &operand->value)))
		return false;
	if (!parts[1])
		return true;
	if (parts[2] && (!parse_number(parts[2], &scale) || scale < 1 || scale > 8))
		return false;
	operand->scale = scale;
	return parse_x86_register(parts[1], &operand->index);
}

static enum usdt_operand_kind parse_x86(char *text, const struct elf_image *image, uint64_t address,
					struct usdt_operand *operand)
{
	if (*text == '$')
		return parse_number(text + 1, &operand->value) ? OPERAND_CONSTANT : OPERAND_UNKNOWN;
	if (*text == '%')
		return parse_x86_register(text, &operand->base) ? OPERAND_REGISTER
								: OPERAND_UNKNOWN;
	return parse_x86_memory(text, image, address, operand) ? OPERAND_MEMORY : OPERAND_UNKNOWN;
}

/* ---- arm64 ---- */

static bool parse_arm64_register(const char *text, unsigned char *index)
{
	guint64 number = ARM64_SP_INDEX;
	bool known = !strcmp(text, "sp") ||
		     (*text == 'x' && g_ascii_string_to_unsigned(
					      text + 1, 10, 0, ARM64_SP_INDEX - 1, &number, NULL));

	*index = number;
	return known;
}

/* "x0", "42", "[x0]", "[sp, 16]" or "[x0, x1]". */
static enum usdt_operand_kind parse_arm64(char *text, struct usdt_operand *operand)
{
	if (parse_number(text, &operand->value))
		return OPERAND_CONSTANT;
	if (parse_arm64_register(text, &operand->base))
		return OPERAND_REGISTER;
	if (*text != '[' || !g_str_has_suffix(text, "]"))
		return OPERAND_UNKNOWN;
	text[strlen(text) - 1] = '\0';

	g_auto(GStrv) parts = g_strsplit(text + 1, ",", 2);

	if (!parts[0] || !parse_arm64_register(parts[0], &operand->base))
		return OPERAND_UNKNOWN;
	if (!parts[1] || parse_number(g_strdelimit(parts[1], "#", ' '), &operand->value))
		return OPERAND_MEMORY;
	operand->value = 0;
	operand->scale = 1;
	return parse_arm64_register(g_strstrip(parts[1]), &operand->index) ? OPERAND_MEMORY
									   : OPERAND_UNKNOWN;
}

/* ---- Either ---- */

/* "-4@" is a signed integer of 4 bytes, and "8f@" a double. */
static struct usdt_operand parse_operand(char *text, const struct elf_image *image,
					 uint64_t address)
{
	bool is_signed = *text == '-';
	char *size = text + is_signed;

	if (!*size || !strchr("1248", *size))
		return (struct usdt_operand){ 0 };

	struct usdt_operand operand = { .type = is_signed ? USDT_SIGNED : USDT_UNSIGNED,
					.size = *size - '0' };
	char *at = size + 1;

	if (*at == 'f' && operand.size >= sizeof(float)) {
		operand.type = operand.size == sizeof(float) ? USDT_FLOAT : USDT_DOUBLE;
		at++;
	}
	if (*at == '@')
		operand.kind = image->machine == EM_AARCH64
				       ? parse_arm64(at + 1, &operand)
				       : parse_x86(at + 1, image, address, &operand);
	return operand.kind == OPERAND_UNKNOWN ? (struct usdt_operand){ 0 } : operand;
}

/* arm64 has spaces between its brackets. */
static size_t operand_length(const char *text)
{
	size_t length = strcspn(text, " [");

	if (text[length] == '[')
		length += strcspn(text + length, "]");
	return length + strcspn(text + length, " ");
}

uint32_t usdt_operands_parse(const char *text, const struct elf_image *image, uint64_t address,
			     struct usdt_operand *operands)
{
	uint32_t count = 0;

	for (text += strspn(text, " "); *text && count < USDT_ARGUMENT_LIMIT;
	     text += strspn(text, " ")) {
		size_t length = operand_length(text);
		g_autofree char *one = g_strndup(text, length);

		operands[count++] = parse_operand(one, image, address);
		text += length;
	}
	return count;
}
