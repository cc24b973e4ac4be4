/* SPDX-License-Identifier: MIT */
#include "views/tui/choices.h"

static void choice_free(void *data)
{
	struct choice *choice = data;

	g_strfreev(choice->columns);
	g_free(choice->sort);
	g_free(choice);
}

void choice_sort_by(struct choice *choice, const char *key)
{
	char *old = choice->sort;

	choice->sort = g_strdup(key);
	choice->reverse = false;
	g_free(old);
}

void choice_reset(struct choice *choice, const struct list_spec *spec)
{
	g_strfreev(choice->columns);
	choice->columns = g_strsplit(spec->columns, " ", -1);
	choice_sort_by(choice, spec->sort);
	choice->cmdlines = spec->cmdlines;
	choice->tree = false;
}

static bool is_key(const char *word, const char *key)
{
	size_t length = strlen(key);

	return !strncmp(word, key, length) && (!word[length] || !strcmp(word + length, "?"));
}

bool choice_is_tree(const struct screen *screen, const struct list_spec *spec)
{
	return choice_of(screen, spec)->tree &&
	       list_table(spec, screen->grouping) == &table_processes;
}

const char *choice_command_key(const struct screen *screen, const struct list_spec *spec)
{
	const struct table *table = list_table(spec, screen->grouping);

	if (!choice_of(screen, spec)->cmdlines && !choice_is_tree(screen, spec))
		return NULL;
	return table == &table_processes ? "comm" : table == &table_threads ? "process" : NULL;
}

char **choice_words(const struct screen *screen, const struct list_spec *spec)
{
	g_autofree char *chosen = g_strjoinv(" ", choice_of(screen, spec)->columns);
	g_autofree char *all =
		g_strjoin(" ", spec->table ? "" : grouping_keys(screen->grouping), chosen, NULL);
	g_auto(GStrv) words = g_strsplit(g_strchug(all), " ", -1);
	const char *last = choice_command_key(screen, spec);
	GPtrArray *ordered = g_ptr_array_new();

	for (char **word = words; *word; word++)
		if (!last || !is_key(*word, last))
			g_ptr_array_add(ordered, g_strdup(*word));
	if (last)
		g_ptr_array_add(ordered, g_strdup(last));
	g_ptr_array_add(ordered, NULL);
	return (char **)g_ptr_array_free(ordered, false);
}

int choice_find(const struct choice *choice, const char *key)
{
	for (int i = 0; choice->columns[i]; i++) {
		if (is_key(choice->columns[i], key))
			return i;
	}
	return -1;
}

const struct column *choice_column(const struct list_spec *spec, const char *key)
{
	const struct column *column = NULL;

	for (enum row_level grouping = 0; !column && grouping < GROUP_COUNT; grouping++)
		column = table_column(list_table(spec, grouping), key);
	return column;
}

bool choice_can_sort_by(const struct list_spec *spec, const char *key)
{
	return choice_column(spec, g_str_has_prefix(key, PERF_KEY_PREFIX) ? KEY_PERF : key);
}

GPtrArray *choice_candidates(const struct list_spec *spec)
{
	GPtrArray *keys = g_ptr_array_new();
	const struct column *column;

	for (enum row_level grouping = 0; grouping < GROUP_COUNT; grouping++) {
		for (size_t i = 0; (column = table_column_at(list_table(spec, grouping), i)); i++) {
			if (!g_ptr_array_find_with_equal_func(keys, column->key, g_str_equal, NULL))
				g_ptr_array_add(keys, (char *)column->key);
		}
	}
	if (spec->trend)
		g_ptr_array_add(keys, KEY_RECENT);
	return keys;
}

/* Checks the words of a key in the file, and puts them in lower case. */
static bool check_keys(const struct settings *settings, const struct list_spec *spec,
		       const char *setting, char **words, GError **error)
{
	g_autoptr(GPtrArray) keys = choice_candidates(spec);

	for (; words && *words; words++) {
		bool perf = !g_ascii_strncasecmp(*words, PERF_KEY_PREFIX, strlen(PERF_KEY_PREFIX));
		bool known = perf && !spec->table;

		for (char *c = *words; *c && *c != '.'; c++)
			*c = g_ascii_tolower(*c);
		for (guint i = 0; !known && i < keys->len; i++)
			known = is_key(*words, keys->pdata[i]);
		if (known)
			continue;
		g_ptr_array_add(keys, NULL);

		g_autofree char *valid = g_strjoinv(", ", (char **)keys->pdata);

		return settings_refuse(settings, spec->name, setting, error,
				       "[%s] has no column '%s'; it has %s", spec->name, *words,
				       valid);
	}
	return true;
}

/* Leaves the flag as it is if the file lacks the key. */
static bool load_flag(bool *flag, const char *key, const struct list_spec *spec,
		      const struct settings *settings, GError **error)
{
	static const char *const yes[] = { "true", "yes", "on", "1", NULL };
	static const char *const no[] = { "false", "no", "off", "0", NULL };
	g_auto(GStrv) words = settings_get_words(settings, spec->name, key);

	if (!words)
		return true;

	g_autofree char *word = g_ascii_strdown(words[0], -1);

	*flag = g_strv_contains(yes, word);
	if ((!*flag && !g_strv_contains(no, word)) || words[1])
		return settings_refuse(settings, spec->name, key, error, "%s is true or false",
				       key);
	return true;
}

static bool load(struct choice *choice, const struct list_spec *spec,
		 const struct settings *settings, GError **error)
{
	g_auto(GStrv) columns = settings_get_words(settings, spec->name, "columns");
	g_auto(GStrv) sort = settings_get_words(settings, spec->name, "sort");

	if (!check_keys(settings, spec, "columns", columns, error) ||
	    !check_keys(settings, spec, "sort", sort, error))
		return false;
	if (sort && (sort[1] || strchr(sort[0], '?') || !strcmp(sort[0], KEY_RECENT)))
		return settings_refuse(settings, spec->name, "sort", error,
				       "sort takes the key of one column, other than " KEY_RECENT);
	if (columns) {
		g_strfreev(choice->columns);
		choice->columns = g_steal_pointer(&columns);
	}
	if (sort)
		choice_sort_by(choice, sort[0]);
	return load_flag(&choice->reverse, "reverse", spec, settings, error) &&
	       load_flag(&choice->cmdlines, "cmdlines", spec, settings, error) &&
	       load_flag(&choice->tree, "tree", spec, settings, error);
}

GHashTable *choices_load(const struct settings *settings, GError **error)
{
	g_autoptr(GHashTable) choices = g_hash_table_new_full(NULL, NULL, NULL, choice_free);
	const struct list_spec *spec;

	for (size_t i = 0; (spec = list_spec_at(i)); i++) {
		struct choice *choice = g_new0(struct choice, 1);

		g_hash_table_insert(choices, (void *)spec, choice);
		choice_reset(choice, spec);
		if (settings && !load(choice, spec, settings, error))
			return NULL;
	}
	return g_steal_pointer(&choices);
}

static void store_flag(struct settings *settings, const struct list_spec *spec, const char *key,
		       bool flag, bool by_default)
{
	char *words[] = { flag ? "true" : "false", NULL };

	settings_set_words(settings, spec->name, key, flag == by_default ? NULL : words);
}

void choices_store(GHashTable *choices, struct settings *settings)
{
	const struct list_spec *spec;

	for (size_t i = 0; (spec = list_spec_at(i)); i++) {
		const struct choice *choice = g_hash_table_lookup(choices, spec);
		g_autofree char *columns = g_strjoinv(" ", choice->columns);
		char *sort[] = { g_strcmp0(choice->sort, spec->sort) ? choice->sort : NULL, NULL };

		settings_set_words(settings, spec->name, "columns",
				   strcmp(columns, spec->columns) ? choice->columns : NULL);
		settings_set_words(settings, spec->name, "sort", sort);
		store_flag(settings, spec, "reverse", choice->reverse, false);
		store_flag(settings, spec, "cmdlines", choice->cmdlines, spec->cmdlines);
		store_flag(settings, spec, "tree", choice->tree, false);
	}
}
