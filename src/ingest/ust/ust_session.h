/* SPDX-License-Identifier: MIT */
/*
 * One tracing session of ours, and the private folder on a tmpfs that holds its rings. Both have
 * the same name. We hold a lock on the folder, by which a later run tells what a killed one left.
 * These calls are slow, and only one thread may use liblttng-ctl.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct ust_session {
	char *folder;
	const char *name;
	int lock;
	bool exists; /* in the daemon */
	bool new_daemon; /* that was started for it */
	uint64_t ring_bytes; /* 0 until it has its channel */
	struct lttng_handle *handle;
};

/* A session that captures nothing yet. Starts a daemon if need be. */
struct ust_session *ust_session_new(GError **error);
void ust_session_free(struct ust_session *session);

/* With `ring_bytes` of 0 it chooses a size for each CPU's ring. */
bool ust_session_add_channel(struct ust_session *session, uint64_t ring_bytes, GError **error);
/*
 * Captures what a shell glob matches, but for what those entries of `patterns` match that start
 * with
 * "!". Where LTTng's own globs cannot say that, it captures more.
 */
bool ust_session_enable(struct ust_session *session, const char *glob, char *const *patterns,
			GError **error);
bool ust_session_start(struct ust_session *session, GError **error);
bool ust_session_alive(const struct ust_session *session);

/* Removes the sessions and folders of this user's killed runs. Returns whether there were any. */
bool ust_session_sweep(void);
