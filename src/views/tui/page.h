/* SPDX-License-Identifier: MIT */
/*
 * `struct screen`, the state of the whole interface, and the pages in it. Below the header there is
 * always one page: a view, or the top of a stack of drill-downs. screen_run() owns the screen, and
 * the screen owns its pages. Main thread only.
 */
#pragma once

#include "base/intmap.h"
#include "views/tui/keys.h"
#include "views/tui/line_writer.h"
#include "views/tui/time_cursor.h"
#include "views/views.h"

struct list_spec;
struct tui_page;
struct screen;

struct page_ops {
	/* A page is drawn before each input that it gets, so it acts on what the user has seen. */
	void (*draw)(struct tui_page *page, struct area area);
	void (*act)(struct tui_page *page, struct key_command command);
	/* May be NULL. Gets each key before keys.c does, and returns true if it has handled it. */
	bool (*take_key)(struct tui_page *page, int key);
	void (*click)(struct tui_page *page, int y, int x);
	/* May be NULL. Another view has been opened: frees what its next draw can rebuild. */
	void (*hide)(struct tui_page *page);
	/* Frees what it holds beyond `struct page`. */
	void (*release)(struct tui_page *page);
};

struct tui_page {
	const struct page_ops *ops;
	struct screen *screen;
	char *title; /* raw bytes */
	const char *hints; /* for the footer: "Enter open|Esc back" */
	GString *filter; /* NULL if it has none */
	const struct list_spec *list; /* the list that has the cursor, or NULL */
	int32_t watched_tid; /* the thread whose affinity it shows, or 0 */
	int32_t sleep_stacks_pid; /* what it wants of REQUEST_SLEEP_STACKS */
	int32_t cursor_pid; /* of the row that has the cursor in a list, or 0 */
	enum key_action opened_by; /* if one key opens it from anywhere */

	/* For the footer, as of its last draw. */
	bool lacks_cursor; /* it has no row for the cursor to be on */
	bool has_other_part; /* a list or a section that v would move the cursor to */
	bool scrolls; /* it is a detail page, and longer than the screen */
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
	struct time_cursor time_cursor;
	GPtrArray *notices;
	char **ust_tracepoints; /* the UST tracepoints that can be chosen */
	GPtrArray *usdt_offers; /* the USDT probes that can be, or NULL */
	bool asked_for_probes;
	int32_t probed_pid; /* the process whose probes come first, or 0 */
	int32_t watched_tid;
	int32_t sleep_stacks_pid;
	uint32_t page_needs; /* the capabilities that the lists of the last draw need */
	bool detail_requested;

	struct tui_page **views; /* one for each of all_views */
	int view;
	uint32_t views_with_tabs; /* bits by index; the open view has a tab in any case */
	GPtrArray *stack;

	enum row_level grouping;
	GHashTable *choices; /* see choices.h */
	GArray *marks; /* see marks.h */
	bool marked_only;
	bool hides_kernel_threads;
	struct intmap collapsed; /* a set: the rows of the tree whose descendants are hidden */
	unsigned int fold_count; /* how often that set has changed */
	GString *filter; /* the views share one */

	enum prompt prompt;
	GString *typed_time;
	char *message; /* shown in the footer until the next key */
	struct area tabs;
	struct area body;
	bool unfinished; /* sparklines are incomplete, so draw again */
	bool open_when_ready; /* Enter was pressed while the time cursor was waiting */
	bool had_input; /* the user has pressed a key */
	bool quit;
};

/* The page that is shown. */
struct tui_page *screen_page(const struct screen *screen);
/* Takes over the page and shows it. */
void screen_push(struct screen *screen, struct tui_page *page);
void screen_pop(struct screen *screen);
void screen_set_message(struct screen *screen, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The text of the current notice with this topic, or NULL. */
const char *screen_notice(const struct screen *screen, const char *topic);
/* rows_build(), with names for addresses. */
struct rows *screen_rows(const struct screen *screen, const struct table *table,
			 struct snapshot *snapshot, struct scope scope);
void page_free(struct tui_page *page);

static inline void screen_request(struct screen *screen, enum request_type type, int64_t number)
{
	snapshot_queue_request(screen->snapshots,
			       &(struct request){ .type = type, .number = number });
}
