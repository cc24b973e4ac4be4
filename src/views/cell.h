/* SPDX-License-Identifier: MIT */
/*
 * Formats values for people, on the screen and in text reports. The output is clean text: valid in
 * the charset and free of control characters. There is no state, so any thread may call it.
 */
#pragma once

#include "views/column.h"

struct cell_text {
	char text[32];
};

/* "59.8ms", "4.1k", "1.5M", "31.0": a number in at most six columns. */
struct cell_text cell_number(enum column_unit unit, double number, enum charset charset);
/*
 * "14:02:10.412" in local time, or "Dec 28 14:02" for a day or more before the snapshot's end.
 * "1234.567s" where the wall clock is unknown.
 */
struct cell_text cell_moment(const struct snapshot *snapshot, uint64_t ns);

/* The whole value, "-" if it is unknown. A lower bound starts with ≥ or >. */
void cell_append(GString *out, struct rows *rows, const struct row *row,
		 const struct column *column, enum charset charset);
/* The same, aligned in exactly `width` columns. */
void cell_append_fitted(GString *out, struct rows *rows, const struct row *row,
			const struct column *column, int width, enum charset charset);

/*
 * A sentence that counts what limits have kept out of the snapshot, or NULL. Stalls and stacks
 * are counted in their own views instead. The caller frees it.
 */
char *cell_left_out(const struct snapshot *snapshot);
