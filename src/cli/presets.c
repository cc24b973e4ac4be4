/* SPDX-License-Identifier: MIT */
#include "cli/presets.h"

#include "base/patterns.h"
#include "base/span_spec.h"
#include "base/usdt_spec.h"
#include "cli/settings.h"

static const char built_in[] =
#include "cli/presets.inc"
	;

static void preset_free(void *data)
{
	struct preset *preset = data;

	g_free(preset->name);
	g_free(preset->title);
	g_free(preset->span);
	g_strfreev(preset->probes);
	g_free(preset);
}

static bool check_keys(const struct settings *file, const char *name, GError **error)
{
	static const char *const known[] = { "title", "span", "usdt", NULL };
	g_auto(GStrv) keys = g_key_file_get_keys(file->file, name, NULL, NULL);

	for (char **key = keys; *key; key++) {
		if (!strcmp(name, SETTINGS_MAIN_GROUP))
			return settings_refuse(
				file, name, *key, error,
				"a preset begins with its name, such as [my-requests]");
		if (!g_strv_contains(known, *key))
			return settings_refuse(file, name, *key, error,
					       "a preset has title, span and usdt, and no '%s'",
					       *key);
	}
	return true;
}

static bool read_preset(const struct settings *file, struct preset *preset, GError **error)
{
	g_auto(GStrv) title = settings_get_list(file, preset->name, "title", "");
	g_auto(GStrv) spans = NULL;

	if (!check_keys(file, preset->name, error) ||
	    !settings_get_spans(file, preset->name, "span", &spans, error) ||
	    !settings_get_probes(file, preset->name, "usdt", &preset->probes, error))
		return false;
	if (!spans || spans[1])
		return error_set(error, ERROR_USAGE, "%s: [%s] needs exactly one span=BEGIN,END",
				 file->path, preset->name);
	preset->title = g_strdup(title ? title[0] : preset->name);
	preset->span = g_strdup(spans[0]);

	g_auto(GStrv) ends = g_strsplit(span_is_function(preset->span) ? "" : preset->span, ",", 2);

	for (char **end = ends; *end; end++) {
		if (!usdt_spec_parse(*end, NULL, NULL))
			return settings_refuse(file, preset->name, "span", error,
					       "'%s' is no PROVIDER:NAME", *end);
		if (!usdt_specs_match(preset->probes, *end, false))
			patterns_add(&preset->probes, *end);
	}
	return true;
}

static gboolean has_name(const void *preset, const void *name)
{
	return !g_ascii_strcasecmp(((const struct preset *)preset)->name, name);
}

static bool read_presets(GPtrArray *presets, const char *path, const char *text, GError **error)
{
	struct settings *file = settings_load_other(path, text, error);
	g_auto(GStrv) names = file ? g_key_file_get_groups(file->file, NULL) : NULL;
	bool read = file;
	guint index;

	for (char **name = names; read && *name; name++) {
		struct preset *preset = g_new0(struct preset, 1);

		preset->name = g_strdup(*name);
		if (g_ptr_array_find_with_equal_func(presets, *name, has_name, &index))
			g_ptr_array_remove_index(presets, index);
		else
			index = presets->len;
		g_ptr_array_insert(presets, (gint)index, preset);
		read = read_preset(file, preset, error);
	}
	settings_free(file);
	return read;
}

GPtrArray *presets_load(GError **error)
{
	g_autoptr(GPtrArray) presets = g_ptr_array_new_with_free_func(preset_free);
	g_autofree char *own =
		g_build_filename(g_get_user_config_dir(), "tracetop", "presets", NULL);

	if (!read_presets(presets, "the built-in presets", built_in, error) ||
	    !read_presets(presets, own, NULL, error))
		return NULL;
	return g_steal_pointer(&presets);
}

const struct preset *presets_find(const GPtrArray *presets, const char *name, GError **error)
{
	g_autoptr(GString) names = g_string_new(NULL);

	for (guint i = 0; i < presets->len; i++) {
		const struct preset *preset = presets->pdata[i];

		if (has_name(preset, name))
			return preset;
		g_string_append_printf(names, "%s%s", i ? ", " : "", preset->name);
	}
	g_set_error(error, TRACETOP_ERROR, ERROR_USAGE, "--preset: '%s' is not one of %s", name,
		    names->str);
	return NULL;
}

void preset_add_to(const struct preset *preset, char ***spans, char ***probes)
{
	patterns_add(spans, preset->span);
	for (char **probe = preset->probes; probe && *probe; probe++)
		patterns_add(probes, *probe);
}

char **presets_probes(const GPtrArray *presets)
{
	char **probes = NULL;

	for (guint i = 0; i < presets->len; i++)
		for (char **probe = ((struct preset *)presets->pdata[i])->probes; probe && *probe;
		     probe++)
			if (**probe != '!')
				patterns_add(&probes, *probe);
	return probes;
}

bool presets_know_provider(const GPtrArray *presets, const char *name)
{
	for (guint i = 0; i < presets->len; i++) {
		const struct preset *preset = presets->pdata[i];

		for (char **probe = preset->probes; probe && *probe; probe++)
			if (!strncmp(*probe, name, strcspn(name, ":") + 1))
				return true;
	}
	return false;
}
