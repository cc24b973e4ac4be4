/* SPDX-License-Identifier: MIT */
/* What the command line tells the sources about tracing syscalls. */
#include "cli/options.h"

static struct source_config parse(const char *line, GError **error)
{
	g_autofree char *whole = g_strconcat("tracetop --batch --config=/dev/null ", line, NULL);
	g_auto(GStrv) words = g_strsplit(g_strstrip(whole), " ", -1);
	struct options options = { 0 };
	struct source_config config;

	options_parse(&options, (int)g_strv_length(words), words, error);
	config = options.sources;
	options_clear(&options);
	return config;
}

static struct source_config accepted(const char *line)
{
	g_autoptr(GError) error = NULL;
	struct source_config config = parse(line, &error);

	g_assert_no_error(error);
	return config;
}

static void assert_refused(const char *line, const char *cause)
{
	g_autoptr(GError) error = NULL;

	parse(line, &error);
	g_assert_error(error, TRACETOP_ERROR, ERROR_USAGE);
	g_assert_nonnull(strstr(error->message, cause));
}

static void test_syscalls(void)
{
	g_assert_cmpint(accepted("").syscalls, ==, SYSCALLS_AUTO);
	g_assert_cmpint(accepted("--syscalls=auto").syscalls, ==, SYSCALLS_AUTO);
	g_assert_cmpint(accepted("--syscalls=off --dump").syscalls, ==, SYSCALLS_OFF);
	g_assert_cmpint(accepted("--syscalls=on --max-overhead=1").syscalls, ==, SYSCALLS_ON);
	assert_refused("--syscalls=yes", "auto, on, off");
	assert_refused("--syscalls=off trace", "live capture");
}

static void test_detail(void)
{
	g_assert_false(accepted("").wants_detail);
	g_assert_false(accepted("--summary -T threads").wants_detail);
	g_assert_true(accepted("-T syscalls").wants_detail);
	g_assert_true(accepted("-- true").wants_detail);
	g_assert_true(accepted("--record=r").wants_detail);
	g_assert_true(accepted("--dump").wants_detail);
	g_assert_cmpfloat(accepted("--dump --max-overhead=50").max_overhead, ==, 0.5);
}

static void test_user_hint(void)
{
	assert_refused("-u root", "--user=root");
	assert_refused("-u 1000", "--user=1000");
	assert_refused("--user=no-such-user-here", "no user 'no-such-user-here'");
	accepted("-u root:login");
	accepted("-u root*");
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/options/syscalls", test_syscalls);
	g_test_add_func("/options/detail", test_detail);
	g_test_add_func("/options/user-hint", test_user_hint);
	return g_test_run();
}
