/* SPDX-License-Identifier: MIT */
/*
 * The settings file, as tracetop(1) describes it. It is read once, before the capture starts,
 * and written only when the user asks. Main thread only.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct rule_set;

#define SETTINGS_VERSION 1
#define SETTINGS_MAIN_GROUP "tracetop"
#define SETTINGS_SIZE_LIMIT (1 << 20)

/*
 * The public members are what a save writes, so whoever lets an option override one replaces it
 * here. The lists end in NULL, are NULL if empty, and are freed with g_strfreev().
 */
struct settings {
	char *path;
	uint64_t interval_ns; /* 0 if not set */
	char **kernel_events;
	char **ust_events;
	char **usdt_events;
	char **spans;
	GPtrArray *presets; /* from presets_load(), or NULL; they are freed with the settings */
	struct rule_set *rules; /* of findings; a save leaves their lines as they are */

	GKeyFile *file;
	GHashTable *lines; /* "group\nkey" to its line's number */
};

/*
 * Reads `path`, or the user's own file if that is NULL. A file that does not exist yet gives empty
 * settings. A wrong line is an ERROR_USAGE that names it.
 */
struct settings *settings_load(const char *path, GError **error);
/*
 * Reads another file of the same syntax, for the settings_get functions alone. With `text`, that is
 * read in its place. A file that is missing or not ours to read is empty.
 */
struct settings *settings_load_other(const char *path, const char *text, GError **error);
void settings_free(struct settings *settings);
/* Replaces the file atomically, keeping the comments and the keys that tracetop does not know. */
bool settings_save(struct settings *settings, GError **error);

/* The words of a key in the group of one of the screen's lists, or NULL. The caller frees them. */
char **settings_get_words(const struct settings *settings, const char *group, const char *key);
/* The same, with any of these characters between the items. */
char **settings_get_list(const struct settings *settings, const char *group, const char *key,
			 const char *separators);
/* These read and check a list as --span and --usdt take them. The caller frees it in any case. */
bool settings_get_spans(const struct settings *settings, const char *group, const char *key,
			char ***spans, GError **error);
bool settings_get_probes(const struct settings *settings, const char *group, const char *key,
			 char ***probes, GError **error);
/* NULL removes the key. */
void settings_set_words(struct settings *settings, const char *group, const char *key,
			char *const *words);
/* Sets an ERROR_USAGE that names the key's line, and is false. */
bool settings_refuse(const struct settings *settings, const char *group, const char *key,
		     GError **error, const char *format, ...) G_GNUC_PRINTF(5, 6);
