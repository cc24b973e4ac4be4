/* SPDX-License-Identifier: MIT */
/* Writes the merged events as CTF. Called on the ingest thread, which it never makes wait. */
#pragma once

#include "ingest/source.h"

struct recorder_config {
	const char *directory; /* --record; NULL to keep the last seconds in memory only */
	uint64_t trigger_ns; /* --trigger, or 0 to write everything */
	uint64_t max_bytes; /* --record-size, or 0 for the default */
	uint64_t interval_ns;
};

struct recorder;

struct recorder *recorder_open(const struct recorder_config *config, struct source_host *host,
			       GError **error);
/* An event_sink whose context is the recorder. */
void recorder_feed(void *recorder, const struct event *events, uint32_t count);
/* Every event before this time has been fed. Called after each poll of the sources. */
void recorder_advance(struct recorder *recorder, uint64_t time_ns);
/* A stall longer than `trigger_ns` has ended, or is still going on. */
void recorder_trigger(struct recorder *recorder, uint64_t start_ns, uint64_t duration_ns);
/* Saves the last seconds, and says where in a notice. */
void recorder_save(struct recorder *recorder);
/* Writes what is left and frees it. Fails if the recording is not whole. */
bool recorder_close(struct recorder *recorder, GError **error);
