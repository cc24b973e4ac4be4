/* SPDX-License-Identifier: MIT */
/*
 * The thread that talks to LTTng's session daemon, where one stopped program can delay an answer by
 * seconds. It keeps a tracing session going once any event is wanted, and cleans up after killed
 * runs. These functions are for the thread that owns the source; only the first and last wait.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* What has happened since it was last asked. The caller owns it all. */
struct ust_news {
	char *folder; /* of a session that has begun to capture */
	uint64_t ring_bytes;
	char **tracepoints;
	char *trouble;
};

struct ust_control;

/* If there are `patterns`, they are being captured by the time it returns. */
struct ust_control *ust_control_new(char **patterns, uint64_t ring_bytes, GError **error);
/* Destroys its sessions. False if the daemon did not answer in time, and they were left. */
bool ust_control_free(struct ust_control *control);

void ust_control_enable(struct ust_control *control, const char *pattern);
void ust_control_list(struct ust_control *control);
/* Asks for a new session. The old one goes on until ust_control_taken_over(). */
void ust_control_renew(struct ust_control *control);
void ust_control_taken_over(struct ust_control *control);

struct ust_news ust_control_news(struct ust_control *control);
