/* SPDX-License-Identifier: MIT */
/*
 * Starts, queries and stops LTTng's session daemon. These calls are slow, and liblttng-ctl is not
 * thread-safe, so only the LTTng control worker makes them.
 */
#pragma once

#include "base/error.h"

bool ust_daemon_alive(void);
/* Uses the daemon that is running, else starts one. */
bool ust_daemon_ensure(bool *started, GError **error);
/* Stops the daemon if any tracetop started it and it has no session left. */
void ust_daemon_release(void);
/* The names of its tracing sessions, or NULL if it does not answer. */
char **ust_daemon_sessions(void);
/* The sorted names of the tracepoints in the programs that it knows. */
char **ust_daemon_tracepoints(GError **error);
