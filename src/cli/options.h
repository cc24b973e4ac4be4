/* SPDX-License-Identifier: MIT */
/*
 * The command line, checked, and completed from the settings file. The main thread parses it before
 * the capture starts; after that it does not change, and any thread may read it.
 */
#pragma once

#include "core/pipeline.h"
#include "views/views.h"

enum run_mode {
	MODE_RUN,
	MODE_CHECK,
	MODE_DONE, /* --help or --version has been answered */
};

/* The baseline of --compare. */
struct compare_config {
	const char *input; /* or NULL */
	struct time_spec from;
	struct time_spec to;
};

/* The options own all that their configurations point to. */
struct options {
	enum run_mode mode;
	char **command;
	struct source_config sources;
	struct pipeline_config pipeline;
	struct snapshot_queue_config snapshots;
	struct view_config view;
	struct compare_config compare;

	char **triggers; /* the values of --trigger */
	char **preset_names;
	GPtrArray *texts;
	GArray *pids;
};

/* `options` starts as zeroes, and is to be cleared whatever the result. */
bool options_parse(struct options *options, int argc, char **argv, GError **error);
void options_clear(struct options *options);
