/* SPDX-License-Identifier: MIT */
/* Which columns of which tables become Prometheus series, and under what names. */
#pragma once

#include "views/table.h"

enum metric_type {
	METRIC_COUNTER,
	METRIC_GAUGE,
	METRIC_HISTOGRAM,
};

/* Neighbours with the same name are one family, told apart by `label`; the first has the help. */
struct metric {
	const char *name; /* after the subject's prefix */
	enum metric_type type;
	const char *key; /* its column, in whose unit it is; of a histogram, the longest sample's */
	const char *help;
	const char *label;
	const struct hist *(*hist)(struct rows *rows, const struct row *row);
};

#define SUBJECT_LABELS 3

/* A table whose rows are told apart by labels. Rows with equal labels are summed. */
struct metric_subject {
	const struct table *table;
	const char *prefix;
	struct {
		const char *name;
		const char *key;
	} labels[SUBJECT_LABELS];
	const char *activity; /* the key that says which rows most deserve series of their own */
	bool unbounded; /* the machine bounds them, so --limit does not */
	const struct metric *metrics; /* ends in a NULL name */
};

/* NULL if the table has no series. */
const struct metric_subject *metric_subject_of(const struct table *table);
