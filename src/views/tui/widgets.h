/* SPDX-License-Identifier: MIT */
/*
 * The widgets of drill-downs. Each adds lines or a section to the detail page being drawn, which
 * owns any rows that it builds. Main thread only.
 */
#pragma once

#include "views/tui/detail_page.h"

/* The row that a detail page is about. */
struct row_ref {
	struct rows *rows;
	const struct row *row; /* NULL if the snapshot has none */
};

struct row_ref row_ref_by_id(struct detail_page *detail, const struct table *table,
			     uint64_t row_id);
/* The row whose subject is the page's. */
struct row_ref row_ref_of_subject(struct detail_page *detail, const struct table *table,
				  struct scope scope);
/* NAN if unknown. */
double row_ref_number(struct row_ref item, const char *key);
/* As a list would show it, or NULL if it is unknown. The caller frees it. */
char *row_ref_text(struct row_ref item, const char *key, enum charset charset);

/* Begins the page with a name. If the snapshot has no row, it says so and returns false. */
bool widget_heading(struct detail_page *detail, struct row_ref item, const char *name);

struct labeled_key {
	const char *label;
	const char *key; /* NULL ends a list */
};

/* Writes "label value" for each known value, from the current position, wrapping as needed. */
void widget_values(struct detail_page *detail, struct row_ref item,
		   const struct labeled_key *values);

/* The same for a few faint words. */
void widget_note(struct detail_page *detail, const char *note);

struct time_part {
	const char *label;
	const char *key;
	enum style style;
	bool hidden_at_zero;
};

/* The five parts of a thread's time. */
extern const struct time_part thread_time_parts[];

/* A bar of parts that add up, and their legend. `parts` ends in a NULL key. */
void widget_time_breakdown(struct detail_page *detail, struct row_ref item,
			   const struct time_part *parts);
/* A section of its own. */
void widget_histogram(struct detail_page *detail, const char *title, const struct hist *hist);
/* One line: a figure of the item through the intervals, and its peak. */
void widget_history(struct detail_page *detail, struct row_ref item, struct labeled_key figure);
/* A section of such lines. */
void widget_histories(struct detail_page *detail, enum section_width size, struct row_ref item,
		      const struct labeled_key *values);

/* How many rows a section shows before it offers the rest. */
uint32_t widget_row_limit(const struct detail_page *detail);
/* A section with the first rows of a list. */
void widget_list(struct detail_page *detail, enum section_width size, const struct list_spec *spec,
		 struct scope scope);
/* The same, but it takes no room if the list is empty. */
void widget_list_if_any(struct detail_page *detail, enum section_width size,
			const struct list_spec *spec, struct scope scope);
/* A line that opens the whole list, if `shown` rows are not all. */
void widget_more(struct detail_page *detail, const struct list_spec *spec, const struct rows *rows,
		 uint32_t shown);
/* Lines that follow a stall from its victim to the root. Enter on one goes to that thread. */
void widget_chain(struct detail_page *detail, const struct stall *stall);
/* One line: a stall's culprits in order of time. */
void widget_timeline(struct detail_page *detail, const struct stall *stall);
/* A section with the chain of the scope's longest stall and its findings; empty if it has none. */
void widget_trouble(struct detail_page *detail, struct scope scope);
/* A section with the worst stalls, each with its timeline. */
void widget_stalls(struct detail_page *detail, struct scope scope);
