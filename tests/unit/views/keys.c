/* SPDX-License-Identifier: MIT */
/* The views' keys and the table of the other keys are declared apart, and must not collide. */
#include "views/tui/view.h"

static void test_each_view_has_its_own_key(void)
{
	for (int i = 0; i < view_count; i++) {
		struct key_command command = keys_lookup(all_views[i]->key);

		g_assert_true(g_ascii_isgraph(all_views[i]->key));
		g_assert_cmpint(command.action, ==, ACTION_VIEW);
		g_assert_cmpint(command.argument, ==, i);
	}
}

static void check_entry(const struct key_entry *entry, void *checked)
{
	for (const struct key_binding *binding = entry->bindings; binding->key; binding++) {
		struct key_command command = keys_lookup(binding->key);

		g_assert_cmpint(command.action, ==, entry->action);
		g_assert_cmpint(command.argument, ==, binding->argument);
		++*(int *)checked;
	}
}

static void test_no_key_hides_another(void)
{
	int checked = 0;

	keys_for_each(check_entry, &checked);
	g_assert_cmpint(checked, >, 0);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/keys/each-view-has-its-own-key", test_each_view_has_its_own_key);
	g_test_add_func("/keys/no-key-hides-another", test_no_key_hides_another);
	return g_test_run();
}
