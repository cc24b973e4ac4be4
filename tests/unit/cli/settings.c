/* SPDX-License-Identifier: MIT */
#include <glib/gstdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "views/tui/choices.h"

struct fixture {
	char *folder;
	char *path;
	GString *text; /* the version 1 sample */
};

static void set_up(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	const char *sample = g_test_get_filename(G_TEST_DIST, "tests/data/settings-v1.conf", NULL);
	g_autofree char *text = NULL;

	g_assert_true(g_file_get_contents(sample, &text, NULL, NULL));
	fixture->text = g_string_new(text);
	fixture->folder = g_dir_make_tmp("tracetop-test-XXXXXX", NULL);
	fixture->path = g_build_filename(fixture->folder, "config", NULL);
}

static void tear_down(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	g_remove(fixture->path);
	/* A save leaves nothing else behind. */
	g_assert_no_errno(g_rmdir(fixture->folder));
	g_string_free(fixture->text, true);
	g_free(fixture->path);
	g_free(fixture->folder);
}

static void put(const struct fixture *fixture, const char *bytes, gssize size)
{
	g_assert_true(g_file_set_contents(fixture->path, bytes, size, NULL));
}

static void assert_words(char **words, const char *expected)
{
	g_autofree char *joined = g_strjoinv(" ", words);

	g_assert_cmpstr(joined, ==, expected);
}

static void assert_is_sample(const char *path)
{
	g_autoptr(GError) error = NULL;
	struct settings *settings = settings_load(path, &error);

	g_assert_no_error(error);

	g_autoptr(GHashTable) choices = choices_load(settings, &error);

	g_assert_no_error(error);

	const struct choice *latency = g_hash_table_lookup(choices, view_latency.lists[0]);

	g_assert_cmpuint(settings->interval_ns, ==, 250 * NS_PER_MS);
	assert_words(settings->kernel_events, "sched:sched_process_exec irq:* !irq:softirq_raise");
	assert_words(settings->ust_events, "shop:* lttng_ust_tracef:event");
	assert_words(settings->spans, "db:begin,db:end web:get,web:sent");
	assert_words(latency->columns, "wakeups latency_max_ns behind preemptions?");
	g_assert_cmpstr(latency->sort, ==, "wakeups");
	g_assert_true(latency->reverse);
	settings_free(settings);
}

static void test_as_typed(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	/* Each comes on top of those before it. */
	static const char *const changes[][2] = {
		{ "version", "version" },
		{ "[tracetop]\n", "" },
		{ "[latency]", "  [ Latency ]  # waits" },
		{ "interval=250ms", "\tINTERVAL = 0.25 # a quarter" },
		{ "ust=shop:*;lttng_ust_tracef:event",
		  "Ust = \"shop:*\", lttng_ust_tracef:event;" },
		{ "db:begin,db:end;", "db:begin , db:end ; " },
		{ "=wakeups", "= WAKEUPS\xc2\xa0" },
		{ "true", "Yes" },
		{ "# The worst", "; The worst" },
		{ "\n", " \r\n" },
		{ "# Settings", "\xef\xbb\xbf# Settings" },
	};
	size_t size;

	for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
		g_assert_cmpuint(g_string_replace(fixture->text, changes[i][0], changes[i][1], 0),
				 >, 0);
		put(fixture, fixture->text->str, -1);
		assert_is_sample(fixture->path);
	}

	g_autofree char *wide =
		g_convert(fixture->text->str, -1, "UTF-16LE", "UTF-8", NULL, &size, NULL);

	put(fixture, wide, (gssize)size);
	assert_is_sample(fixture->path);
}

static void test_wrong_lines(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	static const char *const cases[][3] = {
		{ "version=1", "version=2", "*config, line 3: *version 1, not '2'" },
		{ "250ms", "0,25", "*line 4: '0,25' is no interval*" },
		{ "250ms", "0", "*line 4: '0' is no interval*" },
		{ "interval=", "interval: ", "*line 4: expected key=value*" },
		{ "db:begin,db:end", "db:begin,", "*line 7: 'db:begin,' is no span*" },
		{ "colour-scheme", "UST", "*line 8: 'ust' is set twice*" },
		{ "[latency]", "[latency", "*line 11: a group's heading*" },
		{ "behind;", "behnid;",
		  "*line 12: [latency] has no column 'behnid'; it has *behind*" },
		{ "sort=wakeups", "sort=wakeups;behind", "*line 13: sort takes*" },
		{ "true", "maybe", "*line 14: reverse is true or false" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GString) text = g_string_new(fixture->text->str);
		g_autoptr(GError) error = NULL;

		g_string_replace(text, cases[i][0], cases[i][1], 1);
		g_string_replace(text, "\n", "\r\n", 0);
		put(fixture, text->str, -1);

		struct settings *settings = settings_load(fixture->path, &error);

		if (settings)
			g_assert_null(choices_load(settings, &error));
		g_assert_error(error, TRACETOP_ERROR, ERROR_USAGE);
		if (!g_pattern_match_simple(cases[i][2], error->message))
			g_test_fail_printf("%s", error->message);
		settings_free(settings);
	}
}

static void test_no_settings(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	const char *paths[] = { fixture->path, fixture->folder, "/dev/zero" };

	put(fixture, "\177ELF\0\0", 6);
	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
		g_autoptr(GError) error = NULL;

		g_assert_null(settings_load(paths[i], &error));
		g_assert_nonnull(strstr(error->message, paths[i]));
	}
}

static void save_again(const char *path)
{
	struct settings *settings = settings_load(path, NULL);
	g_autoptr(GHashTable) choices = choices_load(settings, NULL);

	choices_store(choices, settings);
	g_assert_true(settings_save(settings, NULL));
	settings_free(settings);
}

static void test_save_keeps_all(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	g_autofree char *link = g_build_filename(fixture->folder, "link", NULL);
	g_autofree char *saved = NULL;

	put(fixture, fixture->text->str, -1);
	g_assert_no_errno(symlink("config", link));
	save_again(link);
	save_again(link);
	g_assert_true(g_file_test(link, G_FILE_TEST_IS_SYMLINK));
	g_remove(link);
	g_assert_true(g_file_get_contents(fixture->path, &saved, NULL, NULL));
	/* GKeyFile puts an empty line before each heading. */
	g_string_replace(fixture->text, ".\n[", ".\n\n[", 0);
	g_assert_cmpstr(saved, ==, fixture->text->str);
}

static void test_defaults_are_not_saved(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	g_autofree char *saved = NULL;

	save_again(fixture->path);
	g_assert_true(g_file_get_contents(fixture->path, &saved, NULL, NULL));
	g_assert_cmpstr(saved, ==, "[tracetop]\nversion=1\n");
}

static void test_names_add_no_lines(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	g_autoptr(GError) error = NULL;

	put(fixture, fixture->text->str, -1);

	struct settings *settings = settings_load(fixture->path, NULL);

	g_strfreev(settings->ust_events);
	settings->ust_events = g_strsplit("shop:pay\ninterval=1ms", " ", -1);
	g_assert_false(settings_save(settings, &error));
	g_assert_error(error, TRACETOP_ERROR, ERROR_FAILED);
	settings_free(settings);
	assert_is_sample(fixture->path);
}

/* A key that no table has would silently be no column. */
static void test_lists_name_real_columns(void)
{
	const struct list_spec *spec;

	for (size_t i = 0; (spec = list_spec_at(i)); i++) {
		const char *parts[] = { spec->columns, spec->sort, spec->trend, spec->active };

		for (size_t part = 0; part < G_N_ELEMENTS(parts); part++) {
			g_auto(GStrv) keys =
				g_strsplit_set(parts[part] ? parts[part] : "", " ?", -1);

			for (char **key = keys; *key; key++) {
				if (**key && !choice_column(spec, *key) &&
				    !(spec->trend && !strcmp(*key, KEY_RECENT)))
					g_test_fail_printf("[%s] has no %s", spec->name, *key);
			}
		}
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(struct fixture *fixture, const void *data);
	} tests[] = {
		{ "/settings/as-typed", test_as_typed },
		{ "/settings/wrong-lines", test_wrong_lines },
		{ "/settings/no-settings", test_no_settings },
		{ "/settings/save-keeps-all", test_save_keeps_all },
		{ "/settings/defaults-are-not-saved", test_defaults_are_not_saved },
		{ "/settings/names-add-no-lines", test_names_add_no_lines },
	};

	g_test_init(&argc, &argv, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(tests); i++)
		g_test_add(tests[i].name, struct fixture, NULL, set_up, tests[i].run, tear_down);
	g_test_add_func("/settings/lists-name-real-columns", test_lists_name_real_columns);
	return g_test_run();
}
