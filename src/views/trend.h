/* SPDX-License-Identifier: MIT */
/*
 * One column of a table through time, for sparklines. Each interval's rows are built once and only
 * their numbers are kept, so asking for every visible row at every redraw is cheap. The list or
 * detail page that draws a trend owns it. Main thread only.
 */
#pragma once

#include "views/table.h"

/* How many consecutive intervals it remembers. */
#define TREND_LENGTH 256

struct trend;

struct trend *trend_new(const struct table *table, struct scope scope, const char *key);
void trend_free(struct trend *trend);

/* Gives trend_value() without the interval, if that has been asked for before. */
bool trend_recall(const struct trend *trend, uint64_t sequence, uint64_t row_id, double *value);
/* 0 if the row is absent or its threads had no event, and NAN if the source could not tell. */
double trend_value(struct trend *trend, struct snapshot *interval, uint64_t row_id);
