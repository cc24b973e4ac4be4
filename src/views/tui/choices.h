/* SPDX-License-Identifier: MIT */
/*
 * The columns and sort order that the user has chosen for each list, on the screen or in the
 * settings file. The screen owns the table of choices. Main thread only.
 */
#pragma once

#include "cli/settings.h"
#include "views/tui/view.h"

struct choice {
	char **columns; /* as in list_spec, with its question marks */
	char *sort; /* NULL for the table's own order */
	bool reverse;
	bool cmdlines; /* these two are for lists of processes */
	bool tree;
};

/* A choice for every list. `settings` may be NULL; a wrong key in them is refused. */
GHashTable *choices_load(const struct settings *settings, GError **error);
/* Stores in the settings whatever differs from the defaults. */
void choices_store(GHashTable *choices, struct settings *settings);

static inline struct choice *choice_of(const struct screen *screen, const struct list_spec *spec)
{
	return g_hash_table_lookup(screen->choices, spec);
}

/* Whether the list's rows are processes in a tree. */
bool choice_is_tree(const struct screen *screen, const struct list_spec *spec);
/* The key of the column that command_cell_draw() draws, which comes last; or NULL. */
const char *choice_command_key(const struct screen *screen, const struct list_spec *spec);
/* The id and name columns, then the chosen ones. The caller frees them. */
char **choice_words(const struct screen *screen, const struct list_spec *spec);
void choice_reset(struct choice *choice, const struct list_spec *spec);
/* Saving a sort key for which this is false would make a file that does not load. */
bool choice_can_sort_by(const struct list_spec *spec, const char *key);
void choice_sort_by(struct choice *choice, const char *key);
/* The index of the key among the columns, with or without its question mark, or -1. */
int choice_find(const struct choice *choice, const char *key);
/* Every key that can be a column of the list. The caller unrefs the array. */
GPtrArray *choice_candidates(const struct list_spec *spec);
/* The definition of one of those keys, or NULL for the sparkline. */
const struct column *choice_column(const struct list_spec *spec, const char *key);
