/* SPDX-License-Identifier: MIT */
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define MICRO_SIGN 0xb5
/* Terminals keep only a few marks on one character, and pile the rest over other lines. */
#define MARK_LIMIT 4

enum charset text_locale_charset(void)
{
	static const char *const names[] = { "LC_ALL", "LC_CTYPE", "LANG" };

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		const char *locale = getenv(names[i]);

		if (!locale || !*locale)
			continue;
		return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8") ? CHARSET_UTF8
										 : CHARSET_ASCII;
	}
	return CHARSET_ASCII;
}

static bool is_plain(char byte)
{
	return byte >= ' ' && byte <= '~';
}

static bool is_safe(gunichar character)
{
	switch (g_unichar_type(character)) {
	case G_UNICODE_CONTROL:
	case G_UNICODE_FORMAT:
	case G_UNICODE_UNASSIGNED:
	case G_UNICODE_LINE_SEPARATOR:
	case G_UNICODE_PARAGRAPH_SEPARATOR:
		return false;
	default:
		return true;
	}
}

static int width_of(gunichar character)
{
	if (character < 0x80)
		return 1;
	return g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
}

/* Returns the character's length, or 0 if the first byte does not start one. */
static size_t decode(const char *at, const char *end, gunichar *character)
{
	*character = *at ? g_utf8_get_char_validated(at, end - at) : 0;
	return *character > 0x10ffff ? 0 : g_utf8_next_char(at) - at;
}

static const char *end_of(const char *raw, gssize length)
{
	return raw + (length < 0 ? strlen(raw) : (size_t)length);
}

static void append_escape(GString *out, gunichar character)
{
	if (character < 0x80)
		g_string_append_printf(out, "\\x%02x", character);
	else if (character <= 0xffff)
		g_string_append_printf(out, "\\u%04x", character);
	else
		g_string_append_printf(out, "\\U%08x", character);
}

void text_append(GString *out, const char *raw, gssize length, enum charset charset)
{
	int marks = MARK_LIMIT; /* a mark at the start would land on what came before */

	if (!raw)
		return;
	for (const char *end = end_of(raw, length); raw < end;) {
		if (is_plain(*raw)) {
			g_string_append_c(out, *raw++);
			marks = 0;
			continue;
		}

		gunichar character;
		size_t size = decode(raw, end, &character);
		bool shown = size && charset == CHARSET_UTF8 && is_safe(character) &&
			     (width_of(character) || marks < MARK_LIMIT);

		if (shown)
			g_string_append_len(out, raw, size);
		else if (!size)
			g_string_append_printf(out, "\\x%02x", (unsigned char)*raw);
		else if (character == MICRO_SIGN)
			g_string_append_c(out, 'u');
		else
			append_escape(out, character);
		marks = shown && !width_of(character) ? marks + 1 : 0;
		raw += MAX(size, 1);
	}
}

char *text_clean(const char *raw, enum charset charset)
{
	GString *out = g_string_new(NULL);

	text_append(out, raw, -1, charset);
	return g_string_free(out, false);
}

static void append_json_escape(GString *out, gunichar character)
{
	if (character == '\n')
		g_string_append(out, "\\n");
	else if (character <= 0xffff)
		g_string_append_printf(out, "\\u%04x", character);
	else
		g_string_append_printf(out, "\\u%04x\\u%04x", 0xd7c0 + (character >> 10),
				       0xdc00 + (character & 0x3ff));
}

void text_append_json(GString *out, const char *raw, gssize length)
{
	g_string_append_c(out, '"');
	for (const char *end = raw ? end_of(raw, length) : NULL; raw != end;) {
		if (is_plain(*raw)) {
			if (*raw == '"' || *raw == '\\')
				g_string_append_c(out, '\\');
			g_string_append_c(out, *raw++);
			continue;
		}

		gunichar character;
		size_t size = decode(raw, end, &character);

		if (!size)
			g_string_append_printf(out, "\\\\x%02x", (unsigned char)*raw);
		else if (is_safe(character))
			g_string_append_len(out, raw, size);
		else
			append_json_escape(out, character);
		raw += MAX(size, 1);
	}
	g_string_append_c(out, '"');
}

int text_width(const char *clean)
{
	int width = 0;

	for (; *clean; clean = g_utf8_next_char(clean))
		width += width_of(g_utf8_get_char(clean));
	return width;
}

size_t text_prefix(const char *clean, int columns)
{
	const char *at = clean;

	while (*at && (columns -= width_of(g_utf8_get_char(at))) >= 0)
		at = g_utf8_next_char(at);
	return at - clean;
}

/* What is left of clean text once at least `columns` have been taken from its start. */
static const char *skip(const char *clean, int columns)
{
	while (*clean && (columns > 0 || !width_of(g_utf8_get_char(clean)))) {
		columns -= width_of(g_utf8_get_char(clean));
		clean = g_utf8_next_char(clean);
	}
	return clean;
}

void text_append_fitted(GString *out, const char *raw, int columns, enum text_fit fit,
			enum charset charset)
{
	const char *cut = charset == CHARSET_UTF8 ? "…" : "~";
	size_t start = out->len;

	if (columns <= 0)
		return;
	text_append(out, raw, -1, charset);

	const char *clean = out->str + start;
	int excess = text_width(clean) - columns;

	if (excess > 0 && fit == FIT_PATH) {
		g_string_erase(out, start, skip(clean, excess + 1) - clean);
		g_string_insert(out, start, cut);
	} else if (excess > 0) {
		g_string_truncate(out, start + text_prefix(clean, columns - 1));
		g_string_append(out, cut);
	}
	for (int room = columns - text_width(out->str + start); room > 0; room--)
		g_string_insert_c(out, fit == FIT_RIGHT ? (gssize)start : -1, ' ');
}
