/* SPDX-License-Identifier: MIT */
/*
 * What the parts of the screen share. Below the header there is always one page: a view, or the
 * top of a stack of drill-downs. All of it belongs to the main thread.
 */
#pragma once

#include "views/tui/keys.h"
#include "views/tui/line_writer.h"
#include "views/tui/time_cursor.h"
#include "views/views.h"

#define VIEW_COUNT 9

struct list_spec;
struct page;
struct screen;

struct page_ops {
	/* A page is drawn before each input that it gets, so it acts on what the user has seen. */
	void (*draw)(struct page *page, struct area area);
	void (*act)(struct page *page, struct command command);
	void (*click)(struct page *page, int y, int x);
	/* Frees what it holds beyond `struct page`. */
	void (*release)(struct page *page);
};

struct page {
	const struct page_ops *ops;
	struct screen *screen;
	char *title; /* raw bytes */
	const char *hints; /* for the footer: "Enter open|Esc back" */
	GString *filter; /* NULL if it has none */
	const struct list_spec *list; /* that has the cursor, or NULL */
	int32_t watched_tid; /* whose stacks it wants, or 0 */
	enum action opened_by; /* if one key opens it from anywhere */
};

enum row_level {
	GROUP_PROCESSES,
	GROUP_THREADS,
	GROUP_COMMANDS,
	GROUP_CGROUPS,
	GROUP_COUNT
};

enum prompt {
	PROMPT_NONE,
	PROMPT_FILTER,
	PROMPT_TIME,
};

struct screen {
	const struct view_config *config;
	struct snapshot_queue *snapshots;
	struct settings *settings;
	struct symbols *symbols;
	struct theme theme;
	struct playhead playhead;
	GPtrArray *notices;
	char **offered; /* the UST tracepoints that can be chosen */
	int32_t watched_tid;

	struct page *views[VIEW_COUNT];
	int view;
	GPtrArray *stack;

	enum row_level grouping;
	GHashTable *choices; /* see choices.h */
	GArray *marks; /* see marks.h */
	bool marked_only;
	GString *filter; /* the views share one */

	enum prompt prompt;
	GString *typed_time;
	char *message; /* stands in the footer until the next key */
	struct area tabs;
	struct area body;
	bool unfinished; /* another draw would show more */
	bool open_when_ready; /* Enter came before the figures that it was meant for */
	bool touched; /* the user has pressed a key */
	bool quit;
};

/* The page that is shown. */
struct page *screen_page(const struct screen *screen);
/* Takes over the page and shows it. */
void screen_push(struct screen *screen, struct page *page);
void screen_pop(struct screen *screen);
void screen_say(struct screen *screen, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The text of the topic's standing notice, or NULL. */
const char *screen_notice(const struct screen *screen, const char *topic);
/* rows_build(), with names for addresses. */
struct rows *screen_rows(const struct screen *screen, const struct table *table,
			 struct snapshot *snapshot, struct scope scope);
void page_free(struct page *page);

static inline void screen_request(struct screen *screen, enum request_type type, int64_t number)
{
	snapshot_queue_request(screen->snapshots,
			       &(struct request){ .type = type, .number = number });
}
