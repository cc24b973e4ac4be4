/* SPDX-License-Identifier: MIT */
/* The command line, checked and with the settings file filled in behind it. */
#pragma once

#include "export/record/recorder.h"
#include "core/snapshot_queue.h"
#include "state/state.h"
#include "views/views.h"

enum action {
	ACTION_RUN,
	ACTION_DUMP,
	ACTION_CHECK,
	ACTION_DONE, /* --help or --version has been answered */
};

/* It owns all that its configurations point to. */
struct options {
	enum action action;
	const char *kernel_source; /* "auto", "bpf" or "perf" */
	char **command;
	uint64_t iterations; /* 0 for no end */
	struct source_config sources;
	struct state_config state;
	struct recorder_config recorder;
	struct snapshot_queue_config snapshots;
	struct view_config view;

	GPtrArray *texts;
	GArray *pids;
};

/* `options` starts as zeroes, and is to be cleared whatever the result. */
bool options_parse(struct options *options, int argc, char **argv, GError **error);
void options_clear(struct options *options);

bool options_input_is_relay(const struct options *options);
