/* SPDX-License-Identifier: MIT */
/* What the command line asks of the state machine. Its maker owns it, and nobody changes it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Lists end in NULL and may be NULL. They and the strings must outlive the state. */
struct state_config {
	const char *source;
	const int32_t *pids; /* local ids */
	uint32_t pid_count;
	char **comms; /* globs */
	char **users; /* names or numbers */
	char **cgroups; /* paths */
	bool select_command; /* a selection is to come from state_select_pid() */
	char **spans; /* "BEGIN,END" */
	bool keep_totals;
	GArray *requests; /* of struct request: takes what the sources should look at; or NULL */
};
