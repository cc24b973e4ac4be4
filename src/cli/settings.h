/* SPDX-License-Identifier: MIT */
/*
 * The settings file, as docs/settings.md describes it. It is read once, before the capture starts,
 * and written only when the user asks. Main thread only.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct rule_set;

#define SETTINGS_VERSION 1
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
	char **spans;
	struct rule_set *rules; /* of findings; a save leaves their lines as they are */

	GKeyFile *file;
	GHashTable *lines; /* "group\nkey" to its line's number */
};

/*
 * Reads `path`, or the user's own file if that is NULL. A file that does not exist yet gives empty
 * settings. A wrong line is an ERROR_USAGE that names it.
 */
struct settings *settings_load(const char *path, GError **error);
void settings_free(struct settings *settings);
/* Replaces the file atomically, keeping the comments and the keys that tracetop does not know. */
bool settings_save(struct settings *settings, GError **error);

/* The words of a key in the group of one of the screen's lists, or NULL. The caller frees them. */
char **settings_get_words(const struct settings *settings, const char *group, const char *key);
/* NULL removes the key. */
void settings_set_words(struct settings *settings, const char *group, const char *key,
			char *const *words);
/* Sets an ERROR_USAGE that names the key's line, and is false. */
bool settings_refuse(const struct settings *settings, const char *group, const char *key,
		     GError **error, const char *format, ...) G_GNUC_PRINTF(5, 6);
