/* SPDX-License-Identifier: MIT */
#include "cli/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/safe_path.h"
#include "base/span_spec.h"
#include "base/units.h"
#include "base/usdt_spec.h"
#include "cli/settings_syntax.h"
#include "findings/rule_set.h"

#define MAIN_GROUP SETTINGS_MAIN_GROUP
#define FINDINGS_GROUP "findings"
#define INTERVAL_MIN_NS NS_PER_MS

/* ---- Reading the file ---- */

/* Through another user's link to what is not theirs, root reads only what everyone may read. */
static FILE *open_file(const char *path)
{
	SAFE_PATH_AUTO struct safe_path file;
	g_autoptr(GError) error = NULL;
	struct stat status;
	int fd = safe_path_resolve(&file, path, 0, &error) ? safe_path_open(&file, O_RDONLY, &error)
							   : -1;

	if (error_is(error, ERROR_PRIVILEGE) && (fd = open(path, O_PATH | O_CLOEXEC)) >= 0) {
		g_autofree char *same = g_strdup_printf("/proc/self/fd/%d", fd);
		bool public =
			!fstat(fd, &status) && S_ISREG(status.st_mode) && status.st_mode & S_IROTH;
		FILE *opened = public ? fopen(same, "re") : NULL;

		close(fd);
		errno = EACCES;
		return opened;
	}
	return fd < 0 ? NULL : fdopen(fd, "r");
}

/* Returns the file's bytes, which are none if it does not exist. */
static GString *read_bytes(const char *path, GError **error)
{
	g_autoptr(GString) bytes = g_string_new(NULL);
	FILE *file = open_file(path);
	char chunk[4096];
	size_t size;
	int failure = file || errno == ENOENT || errno == ENOTDIR ? 0 : errno;

	if (file) {
		while (bytes->len <= SETTINGS_SIZE_LIMIT &&
		       (size = fread(chunk, 1, sizeof(chunk), file)))
			g_string_append_len(bytes, chunk, size);
		failure = ferror(file) ? errno : 0;
		fclose(file);
	}
	if (failure)
		g_set_error(error, TRACETOP_ERROR,
			    failure == EACCES	       ? ERROR_PRIVILEGE
			    : limits_is_cause(failure) ? ERROR_FAILED
						       : ERROR_USAGE,
			    "cannot read the settings in %s: %s", path, limits_strerror(failure));
	else if (bytes->len > SETTINGS_SIZE_LIMIT)
		g_set_error(error, TRACETOP_ERROR, ERROR_USAGE,
			    "%s is over 1 MiB, so it is no settings file", path);
	else
		return g_steal_pointer(&bytes);
	return NULL;
}

/* ---- Values ---- */

/* The value without a trailing comment or quotes; NULL if it is missing or empty. */
static char *get_value(const struct settings *settings, const char *group, const char *key)
{
	char *value = g_key_file_get_value(settings->file, group, key, NULL);

	for (char *c = value; c && *c; c++) {
		if (*c == '"' || *c == '\'')
			*c = ' ';
		else if (*c == '#' && (c == value || g_ascii_isspace(c[-1])))
			c[0] = c[1] = '\0';
	}
	if (value && !*g_strstrip(value))
		g_clear_pointer(&value, g_free);
	return value;
}

char **settings_get_list(const struct settings *settings, const char *group, const char *key,
			 const char *separators)
{
	g_autofree char *value = get_value(settings, group, key);
	char **items = g_strsplit_set(value ? value : "", separators, -1);
	size_t count = 0;

	for (size_t i = 0; items[i]; i++) {
		if (*g_strstrip(items[i]))
			items[count++] = items[i];
		else
			g_free(items[i]);
	}
	items[count] = NULL;
	if (!count)
		g_clear_pointer(&items, g_free);
	return items;
}

char **settings_get_words(const struct settings *settings, const char *group, const char *key)
{
	return settings_get_list(settings, group, key, ";, \t");
}

void settings_set_words(struct settings *settings, const char *group, const char *key,
			char *const *words)
{
	g_autofree char *value = g_strjoinv(";", words ? (char **)words : (char *[]){ NULL });
	g_autofree char *old = get_value(settings, group, key);

	if (!g_strcmp0(old ? old : "", value))
		return;
	if (*value)
		g_key_file_set_value(settings->file, group, key, value);
	else
		g_key_file_remove_key(settings->file, group, key, NULL);
}

static bool read_version(const struct settings *settings, GError **error)
{
	g_autofree char *text = get_value(settings, MAIN_GROUP, "version");

	if (text && !g_ascii_string_to_unsigned(text, 10, 1, SETTINGS_VERSION, NULL, NULL))
		return settings_refuse(settings, MAIN_GROUP, "version", error,
				       "this tracetop reads version %d, not '%s'", SETTINGS_VERSION,
				       text);
	return true;
}

static bool read_interval(struct settings *settings, GError **error)
{
	g_autofree char *text = get_value(settings, MAIN_GROUP, "interval");

	if (text && (!units_parse_time(text, &settings->interval_ns) ||
		     settings->interval_ns < INTERVAL_MIN_NS))
		return settings_refuse(
			settings, MAIN_GROUP, "interval", error,
			"'%s' is no interval; write 1ms or more, such as 0.5, 250ms or 2s", text);
	return true;
}

bool settings_get_spans(const struct settings *settings, const char *group, const char *key,
			char ***spans, GError **error)
{
	*spans = settings_get_list(settings, group, key, ";");
	for (char **span = *spans; span && *span; span++) {
		g_auto(GStrv) ends = g_strsplit(*span, ",", -1);
		g_autofree char *given = *span;

		for (char **end = ends; *end; end++)
			g_strstrip(*end);
		*span = g_strjoinv(",", ends);
		if (!span_is_valid(*span) || (span_is_function(*span) && strpbrk(*span, " \t")))
			return settings_refuse(
				settings, group, key, error,
				"'%s' is no span; write BEGIN,END or FILE:FUNCTION, and part spans with ';'",
				given);
	}
	return true;
}

bool settings_get_probes(const struct settings *settings, const char *group, const char *key,
			 char ***probes, GError **error)
{
	g_autoptr(GError) cause = NULL;

	*probes = settings_get_list(settings, group, key, ";");
	for (char **probe = *probes; probe && *probe; probe++)
		if (!usdt_spec_parse(*probe, NULL, &cause))
			return settings_refuse(settings, group, key, error,
					       "%s; part probes with ';'", cause->message);
	return true;
}

static bool read_findings_key(struct settings *settings, const char *key, GError **error)
{
	/* The screen's list of findings has the same group. */
	static const char *const list_keys[] = { "columns", "sort", "reverse", NULL };
	g_autofree char *value = get_value(settings, FINDINGS_GROUP, key);

	if (!value || g_strv_contains(list_keys, key))
		return true;
	if (strcmp(key, "mute") != 0)
		return rule_set_threshold(settings->rules, key, value, error);

	g_auto(GStrv) kinds = settings_get_words(settings, FINDINGS_GROUP, key);

	for (char **kind = kinds; kind && *kind; kind++)
		if (!rule_set_mute(settings->rules, *kind, error))
			return false;
	return true;
}

static bool read_findings(struct settings *settings, GError **error)
{
	g_auto(GStrv) keys = g_key_file_get_keys(settings->file, FINDINGS_GROUP, NULL, NULL);
	g_autoptr(GError) cause = NULL;

	for (char **key = keys; key && *key; key++)
		if (!read_findings_key(settings, *key, &cause))
			return settings_refuse(settings, FINDINGS_GROUP, *key, error, "%s",
					       cause->message);
	return true;
}

static bool read_file(struct settings *settings, const GString *bytes, GError **error)
{
	if (!settings_syntax_parse(settings, bytes, error))
		return false;
	settings->kernel_events = settings_get_words(settings, MAIN_GROUP, "events");
	settings->ust_events = settings_get_words(settings, MAIN_GROUP, "ust");
	return read_version(settings, error) && read_interval(settings, error) &&
	       settings_get_spans(settings, MAIN_GROUP, "spans", &settings->spans, error) &&
	       settings_get_probes(settings, MAIN_GROUP, "usdt", &settings->usdt_events, error) &&
	       read_findings(settings, error);
}

/* Takes over the path. */
static struct settings *settings_new(char *path)
{
	struct settings *settings = g_new0(struct settings, 1);

	settings->path = path;
	settings->rules = rule_set_new();
	settings->file = g_key_file_new();
	settings->lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return settings;
}

struct settings *settings_load_other(const char *path, const char *text, GError **error)
{
	struct settings *settings = settings_new(g_strdup(path));
	g_autoptr(GError) cause = NULL;
	g_autoptr(GString) bytes = text ? g_string_new(text) : read_bytes(path, &cause);

	if (bytes ? settings_syntax_parse(settings, bytes, &cause)
		  : error_is(cause, ERROR_PRIVILEGE))
		return settings;
	g_propagate_error(error, g_steal_pointer(&cause));
	settings_free(settings);
	return NULL;
}

struct settings *settings_load(const char *path, GError **error)
{
	struct settings *settings = settings_new(
		path ? g_strdup(path)
		     : g_build_filename(g_get_user_config_dir(), "tracetop", "config", NULL));
	g_autoptr(GError) cause = NULL;
	g_autoptr(GString) bytes = read_bytes(settings->path, &cause);

	/* After su, HOME may be another user's. An unreadable default file then counts as none. */
	if (bytes ? read_file(settings, bytes, &cause) : !path && error_is(cause, ERROR_PRIVILEGE))
		return settings;
	if (error_is(cause, ERROR_PRIVILEGE))
		cause->code = ERROR_FAILED;
	g_propagate_error(error, g_steal_pointer(&cause));
	settings_free(settings);
	return NULL;
}

void settings_free(struct settings *settings)
{
	if (!settings)
		return;
	g_free(settings->path);
	g_strfreev(settings->kernel_events);
	g_strfreev(settings->ust_events);
	g_strfreev(settings->usdt_events);
	g_strfreev(settings->spans);
	g_clear_pointer(&settings->presets, g_ptr_array_unref);
	rule_set_free(settings->rules);
	g_key_file_unref(settings->file);
	g_hash_table_unref(settings->lines);
	g_free(settings);
}

/* ---- Saving ---- */

/* Exact, which units_time() is not. */
static char *format_interval(uint64_t ns)
{
	if (ns % NS_PER_S == 0)
		return g_strdup_printf("%" G_GUINT64_FORMAT "s", ns / NS_PER_S);
	if (ns % NS_PER_MS == 0)
		return g_strdup_printf("%" G_GUINT64_FORMAT "ms", ns / NS_PER_MS);
	return g_strdup_printf("%" G_GUINT64_FORMAT "ns", ns);
}

/* A link into a folder of dotfiles stays a link. Under sudo, the user's file stays the user's. */
static bool write_file(const char *path, const char *text, GError **error)
{
	g_autoptr(GString) bytes = g_string_new(text);
	SAFE_PATH_AUTO struct safe_path file;
	bool saved = safe_path_resolve(
		&file, path, SAFE_PATH_MAKE_PARENTS | SAFE_PATH_INHERIT_OWNER | SAFE_PATH_SYNC,
		error);

	if (saved && file.exists && (!S_ISREG(file.status.st_mode) || file.proc_link))
		return error_set(error, ERROR_FAILED, "cannot save: %s is no regular file", path);
	saved = saved && safe_path_replace(&file, bytes, 0644, error);
	if (!saved)
		g_prefix_error(error, "cannot save %s: ", path);
	return saved;
}

/* Any program can name a tracepoint, and GKeyFile would write the rest as settings of their own. */
static bool check_one_line(char *const *words, GError **error)
{
	for (; words && *words; words++) {
		if (strpbrk(*words, "\r\n"))
			return error_set(error, ERROR_FAILED, "cannot save: '%s' has a line break",
					 *words);
	}
	return true;
}

bool settings_save(struct settings *settings, GError **error)
{
	if (!check_one_line(settings->kernel_events, error) ||
	    !check_one_line(settings->ust_events, error) ||
	    !check_one_line(settings->usdt_events, error) ||
	    !check_one_line(settings->spans, error))
		return false;

	g_autofree char *interval =
		settings->interval_ns ? format_interval(settings->interval_ns) : NULL;

	g_key_file_set_integer(settings->file, MAIN_GROUP, "version", SETTINGS_VERSION);
	settings_set_words(settings, MAIN_GROUP, "interval", (char *[]){ interval, NULL });
	settings_set_words(settings, MAIN_GROUP, "events", settings->kernel_events);
	settings_set_words(settings, MAIN_GROUP, "ust", settings->ust_events);
	settings_set_words(settings, MAIN_GROUP, "usdt", settings->usdt_events);
	settings_set_words(settings, MAIN_GROUP, "spans", settings->spans);

	g_autofree char *text = g_key_file_to_data(settings->file, NULL, NULL);

	return write_file(settings->path, text, error);
}
