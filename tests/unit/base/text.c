/* SPDX-License-Identifier: MIT */
#include <string.h>

#include "base/text.h"

static void test_clean(void)
{
	static const struct {
		const char *raw, *utf8, *ascii, *json;
	} cases[] = {
		{ "a) R 1 (b", "a) R 1 (b", "a) R 1 (b", "\"a) R 1 (b\"" },
		{ "\033[2J", "\\x1b[2J", "\\x1b[2J", "\"\\u001b[2J\"" },
		{ "a\nb\x7f", "a\\x0ab\\x7f", "a\\x0ab\\x7f", "\"a\\nb\\u007f\"" },
		{ "\xc2\x9bm", "\\u009bm", "\\u009bm", "\"\\u009bm\"" },
		{ "\x9bm\xff", "\\x9bm\\xff", "\\x9bm\\xff", "\"\\\\x9bm\\\\xff\"" },
		{ "日\xe6\x9c", "日\\xe6\\x9c", "\\u65e5\\xe6\\x9c", "\"日\\\\xe6\\\\x9c\"" },
		{ "a\xe2\x80\xaez\xe2\x80\xac", "a\\u202ez\\u202c", "a\\u202ez\\u202c",
		  "\"a\\u202ez\\u202c\"" },
		{ "\xe2\x80\xa8", "\\u2028", "\\u2028", "\"\\u2028\"" },
		{ "\xf3\xa0\x80\x81", "\\U000e0001", "\\U000e0001", "\"\\udb40\\udc01\"" },
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80", "\\xed\\xa0\\x80",
		  "\"\\\\xed\\\\xa0\\\\x80\"" },
		{ "\xc0\xaf", "\\xc0\\xaf", "\\xc0\\xaf", "\"\\\\xc0\\\\xaf\"" },
		{ "\xcc\x81o\xcc\x81", "\\u0301o\xcc\x81", "\\u0301o\\u0301",
		  "\"\xcc\x81o\xcc\x81\"" },
		{ "5 µs \"\\", "5 µs \"\\", "5 us \"\\", "\"5 µs \\\"\\\\\"" },
		{ NULL, "", "", "\"\"" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *utf8 = text_clean(cases[i].raw, CHARSET_UTF8);
		g_autofree char *ascii = text_clean(cases[i].raw, CHARSET_ASCII);
		g_autoptr(GString) json = g_string_new(NULL);

		text_append_json(json, cases[i].raw, -1);
		g_assert_cmpstr(utf8, ==, cases[i].utf8);
		g_assert_cmpstr(ascii, ==, cases[i].ascii);
		g_assert_cmpstr(json->str, ==, cases[i].json);
	}
}

static void test_length(void)
{
	g_autoptr(GString) out = g_string_new(NULL);

	text_append(out, "a\0é", 3, CHARSET_UTF8);
	g_assert_cmpstr(out->str, ==, "a\\x00\\xc3");
}

static void test_fit(void)
{
	static const struct {
		const char *raw;
		int columns;
		enum text_fit fit;
		const char *fitted;
	} cases[] = {
		{ "ab", 4, FIT_LEFT, "ab  " },	     { "ab", 4, FIT_RIGHT, "  ab" },
		{ "abcde", 4, FIT_LEFT, "abc…" },    { "/a/bcd", 5, FIT_PATH, "…/bcd" },
		{ "日本語", 6, FIT_LEFT, "日本語" }, { "日本語", 4, FIT_LEFT, "日… " },
		{ "日本語", 4, FIT_PATH, "…語 " },   { "abc", 1, FIT_LEFT, "…" },
		{ "abc", 0, FIT_LEFT, "" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GString) out = g_string_new("|");

		text_append_fitted(out, cases[i].raw, cases[i].columns, cases[i].fit, CHARSET_UTF8);
		g_assert_cmpstr(out->str + 1, ==, cases[i].fitted);
	}
}

static void test_random_bytes(void)
{
	static const char *const pieces[] = { "a",    "日",   "\xcc\x81", "\033", "\xc2",
					      "\x9b", "\xe6", "😀",	  "\\" };

	for (int round = 0; round < 20000; round++) {
		g_autoptr(GString) raw = g_string_new(NULL);
		g_autoptr(GString) fitted = g_string_new(NULL);
		enum charset charset = round % 2;
		int columns = g_test_rand_int_range(0, 20);

		for (int left = g_test_rand_int_range(0, 12); left; left--) {
			if (g_test_rand_bit())
				g_string_append_c(raw, (char)g_test_rand_int_range(1, 256));
			else
				g_string_append(
					raw,
					pieces[g_test_rand_int_range(0, G_N_ELEMENTS(pieces))]);
		}

		g_autofree char *clean = text_clean(raw->str, charset);
		g_autofree char *again = text_clean(clean, charset);

		g_assert_true(charset == CHARSET_UTF8 ? g_utf8_validate(clean, -1, NULL)
						      : g_str_is_ascii(clean));
		g_assert_cmpstr(again, ==, clean);
		for (const char *at = clean; *at; at = g_utf8_next_char(at))
			g_assert_true(g_unichar_isprint(g_utf8_get_char(at)));
		text_append_fitted(fitted, raw->str, columns, round % 3, charset);
		g_assert_cmpint(text_width(fitted->str), ==, columns);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/text/clean", test_clean);
	g_test_add_func("/text/length", test_length);
	g_test_add_func("/text/fit", test_fit);
	g_test_add_func("/text/random-bytes", test_random_bytes);
	return g_test_run();
}
