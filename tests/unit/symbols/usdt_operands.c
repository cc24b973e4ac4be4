/* SPDX-License-Identifier: MIT */
/* The operands of USDT notes, in the syntax of both machines. */
#include "symbols/parser/usdt_operands.h"

#include <glib.h>

/* "kind type size base index scale value" for each operand. */
static void expect(uint16_t machine, const char *text, const char *expected)
{
	struct usdt_operand operands[USDT_ARGUMENT_LIMIT];
	uint32_t count =
		usdt_operands_parse(text, &(struct elf_image){ .machine = machine }, 0, operands);
	g_autoptr(GString) found = g_string_new(NULL);

	for (const struct usdt_operand *each = operands; each < operands + count; each++) {
		if (each->kind == OPERAND_UNKNOWN)
			g_string_append_c(found, '?');
		else
			g_string_append_printf(found, "[%c %c%u r%u r%u*%u %lld]",
					       "?crm"[each->kind], "?sufd"[each->type],
					       each -> size, each -> base, each -> index,
					       each -> scale, each -> value);
	}
	g_assert_cmpstr(found->str, ==, expected);
}

static void test_x86(void)
{
	expect(EM_X86_64, "", "");
	expect(EM_X86_64, "-4@%edi 1@%r9b", "[r s4 r14 r0*0 0][r u1 r8 r0*0 0]");
	expect(EM_X86_64, "-8@$-1 4@$0x10", "[c s8 r0 r0*0 -1][c u4 r0 r0*0 16]");
	expect(EM_X86_64, "8@-144(%rbp) 2@(%r12)", "[m u8 r4 r0*0 -144][m u2 r3 r0*0 0]");
	expect(EM_X86_64, "8f@8(%rsp,%rdx,4) 4f@%eax", "[m d8 r19 r12*4 8][r f4 r10 r0*0 0]");
}

static void test_arm64(void)
{
	expect(EM_AARCH64, "-4@x19 8@[sp, 16] 4@7",
	       "[r s4 r19 r0*0 0][m u8 r31 r0*0 16][c u4 r0 r0*0 7]");
	expect(EM_AARCH64, "8@[x1] 1@[x2, x3]", "[m u8 r1 r0*0 0][m u1 r2 r3*1 0]");
	expect(EM_AARCH64, "8@x31 8@[x0, x1, lsl 3] 8@[] 8@[", "????");
}

static void test_unknown_operands_keep_their_place(void)
{
	expect(EM_X86_64, "8f@%xmm0 1@%ah 4@%fs:8 4@gone(%rip) 4@%eax", "????[r u4 r10 r0*0 0]");
	expect(EM_X86_64, "- 8 8@ 16@%rax 8@( 8@() 8@(%rax, 8@$ 8@+ 8@(%rax,%rbx,99)",
	       "??????????");
	expect(EM_X86_64, "a b c d e f g h i j k l m n", "????????????");
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/operands/x86", test_x86);
	g_test_add_func("/operands/arm64", test_arm64);
	g_test_add_func("/operands/unknown", test_unknown_operands_keep_their_place);
	return g_test_run();
}
