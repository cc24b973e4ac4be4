/* SPDX-License-Identifier: MIT */
/*
 * The text that tells one instance of a span from another, such as its query. Payloads are kept
 * raw, and decoded only for an instance that is among the slowest. Capture thread.
 */
#pragma once

#include "state/apps/app_state.h"

/* Keeps an event that has a string called "span_text", for the spans that its thread ends later. */
void span_text_note(struct apps *apps, struct app_thread *thread, struct app_event_name *name,
		    const struct event *event);
/*
 * A new label, or NULL. It is the first string of the span's first event, else of its last, else
 * the thread's "span_text", else the whole of the first event's payload.
 */
char *span_text_new(struct apps *apps, const struct app_thread *thread,
		    const struct kept_payload *begin, const struct event *end);
