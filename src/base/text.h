/* SPDX-License-Identifier: MIT */
/*
 * The one sanitiser. Any user can name a thread or a file, so every string from the traced system
 * passes through here on its way out. What could drive a terminal or reorder a line, and bytes
 * that are not UTF-8, become visible escapes such as \x1b, \xff and \u202e. Cleaning clean text
 * changes nothing. None of it depends on the locale, and any thread may call it.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum charset {
	CHARSET_UTF8,
	CHARSET_ASCII, /* escapes all else too, but for µ, which becomes u */
};

/* What the environment's locale can show. */
enum charset text_locale_charset(void);

/* NULL is the empty string. A negative length means up to the NUL. */
void text_append(GString *out, const char *raw, gssize length, enum charset charset);
/* The caller frees it. */
char *text_clean(const char *raw, enum charset charset);
/* A quoted JSON string. It keeps every character, with JSON's own escapes for the unsafe ones. */
void text_append_json(GString *out, const char *raw, gssize length);

/* The columns that clean text takes on a terminal. */
int text_width(const char *clean);
/* How many bytes of clean text fit in `columns`, in whole characters. */
size_t text_prefix(const char *clean, int columns);

enum text_fit {
	FIT_LEFT,
	FIT_RIGHT,
	FIT_PATH, /* aligned left, but cut at its start */
};

/* Cleans it and pads or cuts it to exactly `columns`. A cut shows as … or ~. */
void text_append_fitted(GString *out, const char *raw, int columns, enum text_fit fit,
			enum charset charset);
