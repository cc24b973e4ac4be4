/* SPDX-License-Identifier: MIT */
/*
 * Keeps the last seconds of the merged events in a flight buffer, and writes them as CTF for
 * --record, --trigger and the `w` key.
 *
 * The pipeline owns the recorder and calls it on the capture thread, which only copies events. A
 * worker, the writer, encodes them and does the I/O. The writer runs payload decoders, so the
 * recorder must be closed before the sources are.
 */
#pragma once

#include "base/error.h"
#include "event/event.h"

#define RECORDER_DEFAULT_BYTES (UINT64_C(1) << 30)
#define RECORDER_MIN_BYTES (UINT64_C(1) << 20)

struct recorder_config {
	const char *directory; /* --record; NULL to keep the last seconds in memory only */
	/* --trigger. With neither of these two, everything is written. */
	uint64_t trigger_ns; /* the stall that is long enough, or 0 */
	char **trigger_kinds; /* of finding, or NULL */
	uint64_t flight_bytes; /* --flight-size, or 0 for the default */
	bool compress;
	uint64_t max_bytes; /* --record-size, or 0 for the default */
	uint64_t interval_ns;
	bool blocking; /* the input can wait, so wait for the disk rather than drop events */
	/* Shows the user a notice. It is called on the capture thread and on the writer. */
	void (*notify)(void *context, const char *topic, const char *text);
	void *context;
};

struct recorder;

struct recorder *recorder_new(const struct recorder_config *config, GError **error);
/* An event_sink whose context is the recorder. It needs EVENT_BEGIN and EVENT_END too. */
void recorder_feed(void *recorder, const struct event *events, uint32_t count);
/* Every event before this time has been fed. Called after each poll of the sources. */
void recorder_advance(struct recorder *recorder, uint64_t time_ns);
/* A stall longer than `trigger_ns` has ended, or is still going on. */
void recorder_trigger(struct recorder *recorder, uint64_t start_ns, uint64_t duration_ns);
/* The same for a finding of one of `trigger_kinds`. The text of `kind` must outlive the recorder.
 */
void recorder_trigger_on_finding(struct recorder *recorder, const char *kind, uint64_t start_ns,
				 uint64_t duration_ns);
/* Saves the last seconds, and says where in a notice. */
void recorder_save(struct recorder *recorder);
/* Writes what is left and frees it. Fails if the recording is not whole. */
bool recorder_close(struct recorder *recorder, GError **error);
