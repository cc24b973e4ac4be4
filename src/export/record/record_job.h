/* SPDX-License-Identifier: MIT */
/*
 * A take copies one stretch of time from the history into one recording: the whole capture, the
 * last seconds, or those around a stall. The ingest thread makes it and hands it to the writer.
 */
#pragma once

#include "export/record/flight_buffer.h"
#include "export/record/store.h"

#define TAKE_FOREVER UINT64_MAX

enum take_kind {
	TAKE_ALL, /* into the store's own directory */
	TAKE_STALL, /* into a new one in the store */
	TAKE_SAVE, /* into a new one in the working directory */
};

/* What takes share. It outlives them. */
struct studio {
	struct history *history;
	struct store *store; /* NULL without --record */
	char *run;
	/* Called on the writer thread. `flaw` says that a recording is not whole, and why. */
	void (*report)(struct studio *studio, const char *topic, const char *text, bool flaw);
};

struct take;

/* It stays open for `linger_ns` after its end, in case that is moved. */
struct take *take_new(struct studio *studio, enum take_kind kind, uint64_t from_ns,
		      uint64_t until_ns, uint64_t linger_ns);
/* Makes its folder now, rather than when it has something to write. */
bool take_prepare(struct take *take, GError **error);
/* For the ingest thread, before it has published anything as late as the lingering's end. */
void take_extend(struct take *take, uint64_t until_ns);

enum take_progress {
	TAKE_BUSY,
	TAKE_WAITING, /* for more events */
	TAKE_DONE,
};

/* Writes about a chunk. With `closing`, the history has all that it will ever have. */
enum take_progress take_step(struct take *take, bool closing);
void take_free(struct take *take);
