/* SPDX-License-Identifier: MIT */
/*
 * -f perfetto: turns the merged events, and each interval's stalls, findings and counters, into a
 * trace for ui.perfetto.dev. It keeps only a little for each live thread, CPU and counter. The
 * pipeline owns it and calls it on the capture thread. It does no I/O: the main thread writes the
 * bytes.
 */
#pragma once

#include <glib.h>

#include "state/state.h"

struct perfetto;

/* The state and `spans`, its "BEGIN,END" pairs, must outlive the result. */
struct perfetto *perfetto_new(struct state *state, char *const *spans);
void perfetto_free(struct perfetto *perfetto);
/* An event_sink to call in place of state_feed(): it feeds the state as it goes. */
void perfetto_feed(void *perfetto, const struct event *events, uint32_t count);
/* For --from: the trace begins not with EVENT_BEGIN, but when the second of these is called. */
void perfetto_begin_later(struct perfetto *perfetto);
void perfetto_begin_at(struct perfetto *perfetto, uint64_t time_ns);
/* Takes each interval's snapshot, with its findings. */
void perfetto_add_interval(struct perfetto *perfetto, struct snapshot *snapshot);
/* The packets since the last call, for the caller to free, or NULL if there are none. */
GString *perfetto_take_bytes(struct perfetto *perfetto);
