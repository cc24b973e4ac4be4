/* SPDX-License-Identifier: MIT */
/* How symbols and the lines of perf maps become the names of functions. */
#include <glib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "symbols/parser/function_name.h"
#include "symbols/parser/perf_map.h"
#include "symbols/parser_protocol.h"

static void test_symbols(void)
{
	static const char *const cases[][2] = {
		{ "", "" },
		{ "parse.part.0", "parse" },
		{ "parse.constprop.0.isra.0.cold", "parse" },
		{ "parse.cold", "parse" },
		{ "main.coldStart", "main.coldStart" },
		{ "memcpy@@GLIBC_2.14", "memcpy" },
		{ "_ZN4shop4Cart3addEi.isra.0", "shop::Cart::add" },
		{ "_ZNSt6vectorIiSaIiEE5clearEv", "std::vector<int, std::allocator<int> >::clear" },
		{ "_ZN4shop4main17h0123456789abcdefE.llvm.1234", "shop::main" },
		{ "_ZN52_$LT$shop..part..Cart$u20$as$u20$shop..part..Pay$GT$3pay17h0123456789abcdefE",
		  "<shop::part::Cart as shop::part::Pay>::pay" },
		{ "_RNvCs1234_4shop4main", "shop::main" },
		{ "_Znonsense", "_Znonsense" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *name = function_name_from_symbol(cases[i][0]);

		g_assert_cmpstr(name, ==, cases[i][1]);
	}
}

/* Each argument is a pair of the one before it, so the name doubles 30 times. */
static void test_exponential_symbol(void)
{
	g_autoptr(GString) symbol = g_string_new("_Z1fI1PIiiE");

	for (int i = 1; i <= 30; i++)
		g_string_append_printf(symbol, "S0_IS%c_S%c_E",
				       "0123456789ABCDEFGHIJKLMNOPQRSTU"[i],
				       "0123456789ABCDEFGHIJKLMNOPQRSTU"[i]);
	g_string_append(symbol, "Evv");

	g_autofree char *name = function_name_from_symbol(symbol->str);

	g_assert_true(g_str_has_prefix(name, "f<P<int, int>, P<P<int, int>, "));
	g_assert_cmpuint(strlen(name), ==, PARSER_NAME_LIMIT - 1);
}

static void append(struct perf_map *map, int fd, const char *text)
{
	g_assert_cmpint(write(fd, text, strlen(text)), ==, strlen(text));
	perf_map_update(map, fd);
}

static const char *function_at(struct perf_map *map, uint64_t address)
{
	const struct source_frame *frame = perf_map_find(map, address);

	return frame ? frame->function : NULL;
}

static void test_runtimes_names(void)
{
	static const struct {
		const char *line;
		struct source_frame frame;
	} cases[] = {
		{ "10 8 JS:*parse /srv/my app.js:12:3\n", { "parse", "/srv/my app.js", 12 } },
		{ "10 8 LazyCompile:~get size node:fs:7\n", { "get size", "node:fs", 7 } },
		{ "10 8 JS:^ file:///a.mjs:1:1\n", { "(anonymous)", "file:///a.mjs", 1 } },
		{ "10 8 py::parse:/srv/app.py\n", { "parse", "/srv/app.py", 0 } },
		{ "0x10 0x8 long shop.Cart.total(int, long)\n", { "shop.Cart.total", NULL, 0 } },
		{ "10 8 StubRoutines (1)\n", { "StubRoutines (1)", NULL, 0 } },
	};
	struct perf_map *map = perf_map_new();
	int fd = memfd_create("map", 0);

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		append(map, fd, cases[i].line);

		const struct source_frame *frame = perf_map_find(map, 0x17);

		g_assert_cmpstr(frame->function, ==, cases[i].frame.function);
		g_assert_cmpstr(frame->file, ==, cases[i].frame.file);
		g_assert_cmpuint(frame->line, ==, cases[i].frame.line);
	}
	perf_map_free(map);
	close(fd);
}

static void test_changing_map(void)
{
	struct perf_map *map = perf_map_new();
	int fd = memfd_create("map", 0);

	append(map, fd, "100 10 first\n200 10 sec");
	g_assert_cmpstr(function_at(map, 0x10f), ==, "first");
	g_assert_null(function_at(map, 0x110));
	g_assert_null(function_at(map, 0x200));
	append(map, fd, "ond\n108 10 reuse\n");
	g_assert_cmpstr(function_at(map, 0x200), ==, "second");
	g_assert_cmpstr(function_at(map, 0x108), ==, "reuse");
	g_assert_null(function_at(map, 0x100));

	g_assert_cmpint(lseek(fd, 0, SEEK_SET), ==, 0);
	append(map, fd, "300 10 written over the old lines, as jcmd does it\n");
	g_assert_nonnull(function_at(map, 0x300));
	g_assert_null(function_at(map, 0x200));
	perf_map_free(map);
	close(fd);
}

static void test_endless_map(void)
{
	g_autofree char *name = g_strnfill(1000, 'x');
	struct perf_map *map = perf_map_new();
	int fd = memfd_create("map", 0);
	const int count = 40000;

	for (int i = 1; i <= count; i++) {
		g_autofree char *line = g_strdup_printf("%x 1 %s\n", i, name);

		g_assert_cmpint(write(fd, line, strlen(line)), >, 0);
	}
	for (int i = 0; i < 3; i++)
		perf_map_update(map, fd);
	g_assert_null(function_at(map, 1));
	g_assert_cmpstr(function_at(map, count), ==, name);
	perf_map_free(map);
	close(fd);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/names/symbols", test_symbols);
	g_test_add_func("/names/exponential-symbol", test_exponential_symbol);
	g_test_add_func("/names/perf-map/runtimes", test_runtimes_names);
	g_test_add_func("/names/perf-map/changing", test_changing_map);
	g_test_add_func("/names/perf-map/endless", test_endless_map);
	return g_test_run();
}
