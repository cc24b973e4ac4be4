/* SPDX-License-Identifier: MIT */
/*
 * The LTTng control worker, which talks to the session daemon, where one stopped program can delay
 * an answer by seconds. It keeps a tracing session going once any event is selected, and cleans up
 * after killed runs. The UST source owns it, and calls these functions on the capture thread. Only
 * ust_control_new() and ust_control_free() wait.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum ust_command {
	UST_ENABLE, /* a pattern, starting a session if there is none */
	UST_LIST, /* the tracepoints of running programs */
	UST_RENEW, /* start a new session; the old one runs until UST_DESTROY_PREVIOUS */
	UST_DESTROY_PREVIOUS,
};

/* One of the three pointers is set. */
struct ust_result {
	char *folder; /* of a session that has begun to capture */
	uint64_t ring_bytes;
	char **tracepoints;
	char *error;
};

struct ust_control;

/* If there are `patterns`, they are being captured by the time it returns. */
struct ust_control *ust_control_new(char **patterns, uint64_t ring_bytes, GError **error);
/* Has the worker destroy its sessions and end, without waiting for that. */
void ust_control_stop(struct ust_control *control);
/* Destroys its sessions. False if the daemon did not answer in time, and they were left. */
bool ust_control_free(struct ust_control *control);

/* `pattern` is for UST_ENABLE, and otherwise NULL. */
void ust_control_send(struct ust_control *control, enum ust_command command, const char *pattern);
/* The oldest result, or NULL. The caller frees it with ust_result_free(). */
struct ust_result *ust_control_take_result(struct ust_control *control);
void ust_result_free(struct ust_result *result);
