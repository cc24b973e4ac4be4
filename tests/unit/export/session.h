/* SPDX-License-Identifier: MIT */
/* For tests of recordings: events as text, and ways to record and replay them. */
#pragma once

#include "export/record/recorder.h"

/* A payload that is the address of a struct canned, which must outlive the recorder. */
struct canned {
	uint32_t count;
	const struct field *fields;
	const struct canned *self;
};

void event_give_payload(struct event *event, struct canned *canned);
/* It goes by the members of the event's body, so it shows one that a layout leaves out. */
char *event_text(const struct event *event);

/* A recorder in a temporary directory, the text of all that it was fed, and its notices. */
struct session {
	char *directory;
	struct recorder *recorder;
	GPtrArray *fed;
	GString *notices;
};

/* The configuration's directory is ignored, but for being NULL. */
struct session *session_new(struct recorder_config config);
void session_feed(struct session *session, struct event event);
bool session_close(struct session *session, GError **error);
/* Deletes the directory too. */
void session_free(struct session *session);
/* The size of all its files. */
uint64_t session_bytes(const struct session *session);

/* Plays a recording into the sink. `notices` may be NULL. */
bool play(const char *path, event_sink *sink, void *context, GString *notices, GError **error);
/* The text of each of its events. */
GPtrArray *play_text(const char *path, GString *notices);
void assert_same_lines(const GPtrArray *actual, const GPtrArray *expected);
