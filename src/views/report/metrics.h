/* SPDX-License-Identifier: MIT */
/*
 * Constant tables that say which columns become Prometheus series, and under what names.
 * format_prometheus.c reads them on the main thread.
 */
#pragma once

#include "views/table.h"

enum metric_type {
	METRIC_COUNTER,
	METRIC_GAUGE,
	METRIC_HISTOGRAM,
};

/* Adjacent metrics with one name form a family and differ in `label`. The first has the help. */
struct metric {
	const char *name; /* after the subject's prefix */
	enum metric_type type;
	const char *key; /* the column with its value and unit; for a histogram, the maximum */
	const char *help;
	const char *label;
	bool maximum; /* a gauge: of rows with equal labels it takes the largest, and not the sum */
	bool sparse; /* it does not apply to every row, so an unknown value leaves a sum known */
	const struct hist *(*hist)(struct rows *rows, const struct row *row);
};

#define SUBJECT_LABELS 3

/*
 * A table whose rows are told apart by labels. Rows with equal labels are summed. A table of
 * one row needs no labels.
 */
struct metric_subject {
	const struct table *table;
	const char *prefix;
	struct {
		const char *name;
		const char *key;
	} labels[SUBJECT_LABELS];
	const char *activity; /* the column that decides which rows get their own series */
	bool unbounded; /* --limit does not apply */
	const struct metric *metrics; /* ends in a NULL name */
};

/* NULL if the table has no series. */
const struct metric_subject *metric_subject_of(const struct table *table);
