/* SPDX-License-Identifier: MIT */
#include "cli/settings_syntax.h"

#include <string.h>

static bool refuse_line(const struct settings *settings, unsigned int line, const char *cause,
			GError **error)
{
	return error_set(error, ERROR_USAGE, "%s, line %u: %s", settings->path, line, cause);
}

static char *line_key(const char *group, const char *key)
{
	return g_strconcat(group, "\n", key, NULL);
}

bool settings_refuse(const struct settings *settings, const char *group, const char *key,
		     GError **error, const char *format, ...)
{
	g_autofree char *name = line_key(group, key);
	va_list args;

	va_start(args, format);
	g_autofree char *cause = g_strdup_vprintf(format, args);
	va_end(args);

	return refuse_line(settings, GPOINTER_TO_UINT(g_hash_table_lookup(settings->lines, name)),
			   cause, error);
}

/* These two do without iconv, whose modules a static program cannot load. */
static char *from_utf16(const GString *bytes)
{
	const guint8 *pair = (const guint8 *)bytes->str;
	size_t count = bytes->len / 2 - 1, high = pair[0] == 0xff;
	gunichar2 *units = g_new0(gunichar2, count + 1);

	for (size_t i = 0; i < count; i++) {
		pair += 2;
		units[i] = pair[high] << 8 | pair[!high];
	}

	char *text = bytes->len % 2 ? NULL : g_utf16_to_utf8(units, (glong)count, NULL, NULL, NULL);

	g_free(units);
	return text;
}

static char *from_latin1(const GString *bytes)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < bytes->len; i++)
		g_string_append_unichar(text, (guint8)bytes->str[i]);
	return g_string_free(text, FALSE);
}

/* Returns UTF-8 without a byte order mark, or NULL if the bytes are no text. */
static char *decode(const GString *bytes)
{
	if (g_str_has_prefix(bytes->str, "\xff\xfe") || g_str_has_prefix(bytes->str, "\xfe\xff"))
		return from_utf16(bytes);
	if (strlen(bytes->str) != bytes->len)
		return NULL;
	if (!g_utf8_validate(bytes->str, -1, NULL))
		return from_latin1(bytes);
	return g_strdup(bytes->str + (g_str_has_prefix(bytes->str, "\xef\xbb\xbf") ? 3 : 0));
}

static char *lower_name(const char *text, size_t length)
{
	return g_strstrip(g_ascii_strdown(text, length));
}

struct settings_parser {
	struct settings *settings;
	GString *clean;
	char *group;
	unsigned int number;
};

static bool read_heading(struct settings_parser *parser, const char *line, GError **error)
{
	const char *end = strchr(line, ']');
	const char *rest = end ? end + 1 + strspn(end + 1, " \t") : NULL;

	g_free(parser->group);
	parser->group = end ? lower_name(line + 1, end - line - 1) : NULL;
	if (!end || !*parser->group || strchr(parser->group, '[') || (*rest && *rest != '#'))
		return refuse_line(parser->settings, parser->number,
				   "a group's heading looks like [" SETTINGS_MAIN_GROUP "]", error);
	g_string_append_printf(parser->clean, "[%s]\n", parser->group);
	if (*rest)
		g_string_append_printf(parser->clean, "%s\n", rest);
	return true;
}

static bool read_pair(struct settings_parser *parser, char *line, GError **error)
{
	char *value = strchr(line, '=');

	if (!value || value == line)
		return refuse_line(parser->settings, parser->number,
				   "expected key=value, a [group] or a # comment", error);

	g_autofree char *key = lower_name(line, value - line);

	value++;
	if (strpbrk(key, "[]"))
		return refuse_line(parser->settings, parser->number, "a key has no brackets",
				   error);
	if (!parser->group) {
		parser->group = g_strdup(SETTINGS_MAIN_GROUP);
		g_string_append(parser->clean, "[" SETTINGS_MAIN_GROUP "]\n");
	}
	if (!g_hash_table_insert(parser->settings->lines, line_key(parser->group, key),
				 GUINT_TO_POINTER(parser->number)))
		return settings_refuse(
			parser->settings, parser->group, key, error,
			"'%s' is set twice in [%s]; keep one, and part the items of a list with ';'",
			key, parser->group);
	g_string_append_printf(parser->clean, "%s=%s\n", key, g_strstrip(value));
	return true;
}

static bool read_line(struct settings_parser *parser, char *line, GError **error)
{
	g_strstrip(line);
	if (*line == '[')
		return read_heading(parser, line, error);
	if (*line && *line != '#' && *line != ';')
		return read_pair(parser, line, error);
	g_string_append_printf(parser->clean, "%s%s\n", *line == ';' ? "#" : "",
			       line + (*line == ';'));
	return true;
}

/* GKeyFile is strict about case and spaces and names no lines, so each line is tidied for it. */
static bool parse(struct settings *settings, const char *text, GError **error)
{
	g_autoptr(GString) unified = g_string_new(text);
	g_autoptr(GString) clean = g_string_new(NULL);
	g_autoptr(GError) cause = NULL;
	struct settings_parser parser = { .settings = settings, .clean = clean };
	bool ok = true;

	g_string_replace(unified, "\r\n", "\n", 0);
	g_string_replace(unified, "\xc2\xa0", " ", 0);

	g_auto(GStrv) lines = g_strsplit_set(g_strchomp(unified->str), "\r\n", -1);

	for (char **line = lines; ok && *line; line++) {
		parser.number++;
		ok = read_line(&parser, *line, error);
	}
	g_free(parser.group);
	if (!ok)
		return false;
	if (!g_key_file_load_from_data(settings->file, clean->str, clean->len,
				       G_KEY_FILE_KEEP_COMMENTS, &cause))
		return error_set(error, ERROR_USAGE, "%s: %s", settings->path, cause->message);
	return true;
}

bool settings_syntax_parse(struct settings *settings, const GString *bytes, GError **error)
{
	g_autofree char *text = decode(bytes);

	if (!text)
		return error_set(error, ERROR_USAGE, "%s is not text, so it is no settings file",
				 settings->path);
	return parse(settings, text, error);
}
