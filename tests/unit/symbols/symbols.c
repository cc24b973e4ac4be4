/* SPDX-License-Identifier: MIT */
/* Names for addresses, against this program's own functions and lines. */
#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "own_code.h"
#include "symbols/kallsyms.h"
#include "symbols/parser/sandbox.h"

static __attribute__((noinline)) uintptr_t caller(void)
{
	return (uintptr_t)__builtin_return_address(0) - 1;
}

int method(void) __asm__("_ZN4shop4Cart3addEi");
int method(void)
{
	return 1;
}

static void test_functions(void)
{
	struct symbols *symbols = symbols_new(SYMBOLS_BLOCKING);

	assert_function(symbols, own_place((uintptr_t)find_base), "find_base");
	assert_function(symbols, own_place((uintptr_t)find_base + 2), "find_base");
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
	struct code_place place = own_place((uintptr_t)find_base);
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
	struct code_place place = own_place((uintptr_t)find_base);
	struct pollfd news = { .fd = symbols_fd(symbols), .events = POLLIN };

	g_assert_cmpint(poll(&news, 1, 0), ==, 0);
	g_free(symbols_function(symbols, &place));
	g_assert_cmpint(poll(&news, 1, 60000), ==, 1);
	symbols_collect(symbols);
	assert_function(symbols, place, "find_base");
	g_assert_cmpint(poll(&news, 1, 0), ==, 0);
	symbols_free(symbols);
}

static void run_in(const char *folder, const char *script)
{
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	const char *argv[] = { "sh", "-ec", script, self, NULL };
	int status;

	g_assert_true(g_spawn_sync(folder, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL,
				   NULL, NULL, &status, NULL));
	g_assert_cmpint(status, ==, 0);
}

static bool has_source_line(const char *binary)
{
	struct symbols *symbols = symbols_new(SYMBOLS_BLOCKING);
	struct code_place place = own_place((uintptr_t)method);

	place.binary = (char *)binary;

	g_autofree char *line = symbols_source_line(symbols, &place);

	g_assert_null(symbols_next_failure(symbols));
	if (line)
		assert_function(symbols, place, "shop::Cart::add");
	symbols_free(symbols);
	return line;
}

/* The parser can open nothing, so each of these reaches it as a descriptor. */
static void test_separate_debug_files(void)
{
	g_autofree char *folder = g_dir_make_tmp("tracetop-test-XXXXXX", NULL);
	g_autofree char *stripped = g_build_filename(folder, "stripped", NULL);
	g_autofree char *server = g_strconcat("file://", folder, NULL);

	g_setenv("DEBUGINFOD_URLS", server, true);
	g_setenv("DEBUGINFOD_CACHE_PATH", folder, true);
	run_in(folder, "objcopy --only-keep-debug \"$0\" own.debug\n"
		       "objcopy --strip-all --add-gnu-debuglink=own.debug \"$0\" stripped");
	g_assert_true(has_source_line(stripped));
	run_in(folder, "id=$(readelf -n stripped | sed -n 's/.*Build ID: //p')\n"
		       "mkdir -p buildid/$id; mv own.debug buildid/$id/debuginfo\n"
		       "objcopy --remove-section=.note.gnu.build-id \"$0\" own.debug");
	g_assert_false(has_source_line(stripped));
	g_setenv("TRACETOP_DEBUGINFOD", "1", true);
	g_assert_true(has_source_line(stripped));
	g_unsetenv("TRACETOP_DEBUGINFOD");
	run_in(folder, "rm -r \"$PWD\"");
}

static void assert_survives(int signal_number, const char *expected)
{
	struct symbols *symbols = symbols_new(SYMBOLS_BLOCKING);

	assert_function(symbols, own_place((uintptr_t)find_base), "find_base");

	pid_t parser = only_child();

	g_assert_cmpint(kill(parser, signal_number), ==, 0);
	g_assert_cmpint(waitid(P_PID, parser, &(siginfo_t){ 0 }, WEXITED | WSTOPPED | WNOWAIT), ==,
			0);
	/* No file is to blame, so another parser answers. The failure is told once. */
	assert_function(symbols, own_place((uintptr_t)method), "shop::Cart::add");
	g_assert_cmpint(only_child(), !=, parser);

	g_autofree char *failure = symbols_next_failure(symbols);

	g_assert_cmpstr(failure, ==, expected);
	g_assert_null(symbols_next_failure(symbols));
	symbols_free(symbols);
}

static void test_parser_dies(void)
{
	assert_survives(SIGKILL, "the process that reads symbols has ended; starting another");
}

static void test_parser_hangs(void)
{
	assert_survives(SIGSTOP, "the process that reads symbols took over 10 s; starting another");
}

static void test_parser_is_confined(void)
{
	struct symbols *symbols = symbols_new(SYMBOLS_BLOCKING);

	assert_function(symbols, own_place((uintptr_t)find_base), "find_base");
	assert_child_has("status", "^NoNewPrivs:\t1$");
	assert_child_has("status", "^Seccomp:\t2$");
	assert_child_has("limits", "^Max address space +\\d+ +\\d+ ");
	assert_child_has("limits", "^Max cpu time +\\d+ +\\d+ ");
	assert_child_has("oom_score_adj", "^1000$");
	symbols_free(symbols);
}

/* The number of the first thing that works although it should not, or 0. */
static int try_sandbox(int inherited)
{
	if (!sandbox_enter())
		return 1;
	if (open("/dev/null", O_RDONLY) >= 0 || errno != EPERM)
		return 2;
	if (socket(AF_UNIX, SOCK_STREAM, 0) >= 0 || errno != EPERM)
		return 3;
	if (fcntl(inherited, F_GETFD) >= 0 || errno != EBADF)
		return 4;
	if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
	    MAP_FAILED)
		return 5;
	if (mmap(NULL, SANDBOX_MEMORY_BYTES + (64 << 20), PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
		 -1, 0) != MAP_FAILED)
		return 6;
	if (mmap(NULL, 4096, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
		return 7;
	return write(STDERR_FILENO, "", 0) >= 0 ? 8 : 0;
}

static void test_sandbox(void)
{
	int inherited = open("/dev/null", O_RDONLY), status;
	pid_t child = fork();

	if (!child)
		_exit(try_sandbox(inherited));
	g_assert_cmpint(waitpid(child, &status, 0), ==, child);
	g_assert_true(WIFEXITED(status));
	g_assert_cmpint(WEXITSTATUS(status), ==, 0);
	close(inherited);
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

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/symbols/functions", test_functions);
	g_test_add_func("/symbols/source-line", test_source_line);
	g_test_add_func("/symbols/another-build", test_another_build);
	g_test_add_func("/symbols/files-that-are-no-binaries", test_files_that_are_no_binaries);
	g_test_add_func("/symbols/background", test_background);
	g_test_add_func("/symbols/kernel-table", test_kernel_table);
	g_test_add_func("/symbols/sandbox", test_sandbox);
	g_test_add_func("/symbols/parser-is-confined", test_parser_is_confined);
	g_test_add_func("/symbols/parser-dies", test_parser_dies);
	if (g_test_slow())
		g_test_add_func("/symbols/parser-hangs", test_parser_hangs);
	g_test_add_func("/symbols/separate-debug-files", test_separate_debug_files);
	return g_test_run();
}
