/* SPDX-License-Identifier: MIT */
/* What takes root: the kernel's addresses, and a parser that has privileges to give up. */
#include <string.h>
#include <unistd.h>

#include "own_code.h"
#include "symbols/unwinder.h"

static uint64_t inside(const char *kallsyms, const char *function)
{
	g_autofree char *ending = g_strdup_printf(" %s\n", function);
	const char *found = strstr(kallsyms, ending);

	if (!found)
		return 0;
	while (found > kallsyms && found[-1] != '\n')
		found--;

	uint64_t address = g_ascii_strtoull(found, NULL, 16);

	return address ? address + 4 : 0;
}

static void test_kernel_stack(void)
{
	g_autofree char *kallsyms = NULL;

	if (!g_file_get_contents("/proc/kallsyms", &kallsyms, NULL, NULL) ||
	    !inside(kallsyms, "bpf_trace_run4")) {
		g_test_skip("the kernel's addresses are hidden");
		return;
	}

	struct unwinder *unwinder = unwinder_new(false);
	const uint64_t addresses[] = { 0x10, inside(kallsyms, "bpf_trace_run4"),
				       inside(kallsyms, "schedule"), 0x20 };
	const struct named_stack *stack = unwinder_unwind(
		unwinder, &(struct raw_stack){ .moment = STACK_PAST,
					       .kernel = addresses,
					       .kernel_count = G_N_ELEMENTS(addresses) });

	g_assert_cmpuint(stack->count, ==, 2);
	g_assert_cmpstr(stack->frames[0].function, ==, "schedule");
	g_assert_cmpstr(stack->frames[1].function, ==, "[kernel]+0x20");
	unwinder_free(unwinder);
}

static void test_parser_is_nobody(void)
{
	if (geteuid()) {
		g_test_skip("needs root");
		return;
	}

	struct symbols *symbols = symbols_new(SYMBOLS_BLOCKING);
	int inherited = dup2(STDOUT_FILENO, 77);

	assert_function(symbols, own_place((uintptr_t)find_base), "find_base");
	assert_child_has("status", "^Uid:(\t65534){4}\nGid:(\t65534){4}$");
	assert_child_has("status", "^Groups:\\s*$");
	assert_child_has("status", "^CapInh:\t0+\nCapPrm:\t0+\nCapEff:\t0+$");

	g_autofree char *leaked = g_strdup_printf("/proc/%d/fd/%d", only_child(), inherited);

	g_assert_false(g_file_test(leaked, G_FILE_TEST_IS_SYMLINK));
	close(inherited);
	symbols_free(symbols);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/symbols/kernel-stack", test_kernel_stack);
	g_test_add_func("/symbols/parser-is-nobody", test_parser_is_nobody);
	return g_test_run();
}
