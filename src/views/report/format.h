/* SPDX-License-Identifier: MIT */
/*
 * Report formats. A format turns a snapshot into the bytes of one report, and does no I/O. report.c
 * owns the `struct printer`, on the main thread.
 */
#pragma once

#include "base/error.h"
#include "views/table.h"

#define TABLE_LIMIT 48

/* The validated report options, and what a format keeps between reports. */
struct printer {
	const struct report_format *format;
	const struct table *tables[TABLE_LIMIT + 1]; /* then NULL */
	const char *sort;
	uint64_t limit; /* of rows in a table */
	unsigned int stack_kinds; /* the rows of the stacks table, as PROFILE_KINDS_* */
	enum charset charset;
	bool debuginfod;
	const struct baseline *baseline; /* or NULL */
	struct symbols *symbols;
	uint64_t printed; /* reports so far */
	uint64_t unreported_rows; /* cut by --limit, in a format that has no place to say so */
	void *state; /* the format's own */
};

struct report_format {
	const char *name;
	uint64_t limit; /* without --limit */
	bool one_table;
	bool stacks_only; /* it is one profile of the whole run, made from the stacks table */
	bool events; /* an export writes it from the events, so it has no `print` and no tables */
	bool binary; /* not for a terminal */
	bool replaces; /* each report takes the place of the last in a file */
	/* Whether it can show a table. If set, all such tables are the default. NULL allows any. */
	bool (*supports)(const struct table *table);
	void (*print)(struct printer *printer, struct snapshot *snapshot, GString *out);
	void (*free_state)(void *state);
};

extern const struct report_format format_text, format_csv, format_json, format_prometheus;
extern const struct report_format format_findings, format_folded, format_pprof, format_perfetto;

struct view_config;

/* Refuses a wrong call with ERROR_USAGE. The printer points into the config. */
bool printer_init(struct printer *printer, const struct view_config *config, GError **error);
bool printer_has_table(const struct printer *printer, const struct table *table);
void printer_print(struct printer *printer, struct snapshot *snapshot, GString *out);
void printer_clear(struct printer *printer);

/* For formats: the selected rows, sorted and cut to the limit. */
struct rows *printer_rows(const struct printer *printer, const struct table *table,
			  struct snapshot *snapshot, uint32_t *left_out);
/* "syscalls", for one bit of a snapshot's `shed`. */
const char *capability_name(uint32_t capability);

/* A cell as JSON, and a number in as few digits as keep it exact. */
void json_append_value(GString *out, struct value value, enum column_unit unit);
void json_append_real(GString *out, double number);
