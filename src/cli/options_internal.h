/* SPDX-License-Identifier: MIT */
/*
 * The three steps of options_parse(): taking each option's value, checking how the options combine,
 * and deriving the configurations. Main thread only.
 */
#pragma once

#include "cli/option_table.h"
#include "cli/options.h"

/* The state of one pass over the command line. */
struct parse {
	struct options *options;
	enum option option;
	const char *value;
	GError **error;
	bool given[OPTION_COUNT];
	const char *config;
	uint64_t history_ns;
};

/* Each step sets `parse->error` if it fails. `argv` ends before any "--". */
bool options_read_values(struct parse *parse, int argc, char **argv);
bool options_check_combinations(const struct parse *parse);
bool options_derive_config(const struct parse *parse);
