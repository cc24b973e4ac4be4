/* SPDX-License-Identifier: MIT */
/* The parts that drill-downs are made of. Each adds lines or a section to a sheet being drawn. */
#pragma once

#include "views/tui/detail_page.h"

/* The one row that a sheet is about. */
struct item {
	struct rows *rows;
	const struct row *row; /* NULL if the snapshot has none */
};

struct item item_by_id(struct sheet *sheet, const struct table *table, uint64_t row_id);
/* The row whose subject is the sheet's. */
struct item item_of_subject(struct sheet *sheet, const struct table *table, struct scope scope);
/* NAN if unknown. */
double item_number(struct item item, const char *key);
/* As a list would show it, or NULL if it is unknown. The caller frees it. */
char *item_text(struct item item, const char *key, enum charset charset);

/*
 * Begins the sheet with the name of its item. If there is none, it says so and what to do, and
 * returns NULL.
 */
struct pen *part_heading(struct sheet *sheet, struct item item, const char *name);

struct fact {
	const char *label;
	const char *key; /* NULL ends a list */
};

/* Those that are known, from where the current line has got to and on more lines as needed. */
void part_facts(struct sheet *sheet, struct item item, const struct fact *facts);

struct budget_part {
	const char *label;
	const char *key;
	enum style style;
	bool rare; /* left out of the legend at 0 */
};

/* The five parts of a thread's time. */
extern const struct budget_part thread_budget[];

/* A bar of parts that add up, and their legend. `parts` ends in a NULL key. */
void part_budget(struct sheet *sheet, struct item item, const struct budget_part *parts);
/* A section of its own. */
void part_histogram(struct sheet *sheet, const char *title, const struct hist *hist);
/* One line: a figure of the item through the intervals, and its peak. */
void part_history(struct sheet *sheet, struct item item, struct fact fact);
/* A section of such lines. */
void part_histories(struct sheet *sheet, enum breadth breadth, struct item item,
		    const struct fact *facts);

/* How many rows a section shows before it offers the rest. */
uint32_t part_row_limit(const struct sheet *sheet);
/* A section with the first rows of a list. */
void part_list(struct sheet *sheet, enum breadth breadth, const struct list_spec *spec,
	       struct scope scope);
/* A line that opens the whole list, if `shown` rows are not all. */
void part_more(struct sheet *sheet, const struct list_spec *spec, const struct rows *rows,
	       uint32_t shown);
/* A section with the worst stalls, each with its timeline. */
void part_stalls(struct sheet *sheet, struct scope scope);
