/* SPDX-License-Identifier: MIT */
/*
 * One of tracetop's LTTng tracing sessions, and the private tmpfs folder that holds its rings. Both
 * have the same name. The folder is locked while in use, so a later run can tell what a killed one
 * left behind. The LTTng control worker owns every session and makes all these slow calls.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct ust_session {
	char *folder;
	const char *name;
	int lock;
	bool exists; /* the daemon has created it */
	bool new_daemon; /* a daemon was started for it */
	uint64_t ring_bytes; /* 0 until it has its channel */
	struct lttng_handle *handle;
};

/* A session that captures nothing yet. Starts a daemon if need be. */
struct ust_session *ust_session_new(GError **error);
void ust_session_free(struct ust_session *session);

/* With `ring_bytes` of 0 it chooses a size for each CPU's ring. */
bool ust_session_add_channel(struct ust_session *session, uint64_t ring_bytes, GError **error);
/*
 * Enables the events that a shell glob matches, except those that a "!" entry of `patterns`
 * matches. Where LTTng's own globs cannot express that, it enables more.
 */
bool ust_session_enable(struct ust_session *session, const char *glob, char *const *patterns,
			GError **error);
bool ust_session_start(struct ust_session *session, GError **error);
bool ust_session_alive(const struct ust_session *session);

/* Removes the sessions and folders of this user's killed runs. Returns whether there were any. */
bool ust_session_remove_stale(void);
