/* SPDX-License-Identifier: MIT */
/* Names for addresses, against this program's own functions and lines. */
#include <glib/gstdio.h>
#include <inttypes.h>
#include <link.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbols/symbols.h"
#include "symbols/kallsyms.h"

static __attribute__((noinline)) uintptr_t caller(void)
{
	return (uintptr_t)__builtin_return_address(0) - 1;
}

int method(void) __asm__("_ZN4shop4Cart3addEi");
int method(void)
{
	return 1;
}

static int take_base(struct dl_phdr_info *info, size_t size G_GNUC_UNUSED, void *base)
{
	const ElfW(Phdr) *segment = info->dlpi_phdr;

	while (segment->p_type != PT_LOAD)
		segment++;
	*(uintptr_t *)base = info->dlpi_addr + segment->p_vaddr;
	return 1;
}

static struct code_place own_place(uintptr_t address)
{
	uintptr_t base = 0;

	dl_iterate_phdr(take_base, &base);
	return (struct code_place){ .binary = "/proc/self/exe", .offset = address - base };
}

static void assert_function(struct symbols *symbols, struct code_place place, const char *expected)
{
	g_autofree char *name = symbols_function(symbols, &place);

	g_assert_cmpstr(name, ==, expected);
}

static void test_functions(void)
{
	struct symbols *symbols = symbols_new(SYMBOLS_BLOCKING);

	assert_function(symbols, own_place((uintptr_t)take_base), "take_base");
	assert_function(symbols, own_place((uintptr_t)take_base + 2), "take_base");
	assert_function(symbols, own_place((uintptr_t)method), "shop::Cart::add");
	assert_function(symbols, (struct code_place){ .offset = 0xabc }, "0xabc");
	assert_function(symbols, (struct code_place){ 0 }, NULL);
	assert_function(symbols, (struct code_place){ "/proc/self/exe", NULL, UINT64_C(1) << 40 },
			"exe+0x10000000000");
	symbols_free(symbols);
}

static void test_source_line(void)
{
	struct symbols *symbols = symbols_new(SYMBOLS_BLOCKING);
	const int call_line = __LINE__ + 1;
	struct code_place place = own_place(caller());
	g_autofree char *expected = g_strdup_printf("*tests/unit/symbols/symbols.c:%d", call_line);
	g_autofree char *line = symbols_source_line(symbols, &place);

	g_assert_nonnull(line);
	g_assert_true(g_pattern_match_simple(expected, line));
	symbols_free(symbols);
}

static void test_another_build(void)
{
	struct symbols *symbols = symbols_new(SYMBOLS_BLOCKING);
	struct code_place place = own_place((uintptr_t)take_base);
	g_autofree char *expected = g_strdup_printf("exe+0x%" PRIx64, place.offset);

	place.build_id = "0123456789abcdef";
	assert_function(symbols, place, expected);
	g_assert_null(symbols_source_line(symbols, &place));
	symbols_free(symbols);
}

static void test_files_that_are_no_binaries(void)
{
	struct symbols *symbols = symbols_new(SYMBOLS_BLOCKING);
	g_autofree char *folder = g_dir_make_tmp("tracetop-test-XXXXXX", NULL);
	g_autofree char *path = g_build_filename(folder, "odd", NULL);
	g_autofree char *image = NULL;
	size_t size;

	assert_function(symbols, (struct code_place){ path, "absent", 16 }, "odd+0x10");
	g_assert_cmpint(mkfifo(path, 0600), ==, 0);
	assert_function(symbols, (struct code_place){ path, "fifo", 16 }, "odd+0x10");
	g_assert_true(g_file_get_contents("/proc/self/exe", &image, &size, NULL));
	g_assert_true(g_file_set_contents(path, image, 2000, NULL));
	assert_function(symbols, (struct code_place){ path, NULL, 16 }, "odd+0x10");
	symbols_free(symbols);
	g_unlink(path);
	g_rmdir(folder);
}

static void test_background(void)
{
	struct symbols *symbols = symbols_new(SYMBOLS_BACKGROUND);
	struct code_place place = own_place((uintptr_t)take_base);
	struct pollfd news = { .fd = symbols_fd(symbols), .events = POLLIN };

	g_assert_cmpint(poll(&news, 1, 0), ==, 0);
	g_free(symbols_function(symbols, &place));
	g_assert_cmpint(poll(&news, 1, 60000), ==, 1);
	symbols_collect(symbols);
	assert_function(symbols, place, "take_base");
	g_assert_cmpint(poll(&news, 1, 0), ==, 0);
	symbols_free(symbols);
}

static void test_kernel_table(void)
{
	g_autofree char *path = NULL;

	close(g_file_open_tmp("tracetop-test-XXXXXX", &path, NULL));
	g_file_set_contents(path,
			    "0000000000000000 T hidden\n"
			    "ffffffffc0001000 t nvme_irq\t[nvme]\n"
			    "ffffffff81000100 T schedule\n"
			    "ffffffff81000200 D jiffies\n"
			    "ffffffff81000300\n",
			    -1, NULL);

	struct kernel_symbols *table = kernel_symbols_read(path);

	g_assert_null(kernel_symbols_find(table, 16));
	g_assert_cmpstr(kernel_symbols_find(table, 0xffffffff81000100), ==, "schedule");
	g_assert_cmpstr(kernel_symbols_find(table, 0xffffffff810001ff), ==, "schedule");
	g_assert_null(kernel_symbols_find(table, 0xffffffff81000200));
	g_assert_cmpstr(kernel_symbols_find(table, 0xffffffffc0001010), ==, "nvme_irq");
	g_assert_null(kernel_symbols_find(table, 0xffffffffc1000000));
	kernel_symbols_free(table);
	g_unlink(path);
}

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

	struct symbols *symbols = symbols_new(SYMBOLS_BLOCKING);
	g_autofree char *label =
		g_strdup_printf("10 %" PRIx64 " %" PRIx64 " 20", inside(kallsyms, "bpf_trace_run4"),
				inside(kallsyms, "schedule"));
	g_auto(GStrv) frames = symbols_kernel_stack(symbols, label);
	g_autofree char *joined = g_strjoinv(" ", frames);

	g_assert_cmpstr(joined, ==, "schedule 0x20");
	symbols_free(symbols);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/symbols/functions", test_functions);
	g_test_add_func("/symbols/source-line", test_source_line);
	g_test_add_func("/symbols/another-build", test_another_build);
	g_test_add_func("/symbols/files-that-are-no-binaries", test_files_that_are_no_binaries);
	g_test_add_func("/symbols/background", test_background);
	g_test_add_func("/symbols/kernel-table", test_kernel_table);
	g_test_add_func("/symbols/kernel-stack", test_kernel_stack);
	return g_test_run();
}
