/* SPDX-License-Identifier: MIT */
/*
 * Turns events into the CTF packets and metadata of one recording. Its record job owns it, and uses
 * it on the writer.
 */
#pragma once

#include "export/record/statedump.h"
#include "export/record/store.h"

struct encoder;

/* Takes over the folder, and closes it on failure. `run` is as in struct recording_env. */
struct encoder *encoder_new(struct folder *folder, const char *run, GError **error);
void encoder_free(struct encoder *encoder);
const char *encoder_path(const struct encoder *encoder);

/* Starts a segment, and forgets any failure. Flush first, or what is not yet written is lost. */
void encoder_start_segment(struct encoder *encoder, uint64_t time_ns);
/* Call after a segment's statedump. The segment may then grow to at least twice that size. */
void encoder_end_statedump(struct encoder *encoder);
bool encoder_segment_is_full(const struct encoder *encoder);

/* Times must not fall. The statedump has not applied the event yet. `marks` are MARK_* bits. */
void encoder_write(struct encoder *encoder, const struct statedump *statedump,
		   const struct event *event, uint8_t marks);
/* Writes out all that it holds, with every CPU's packets reaching `time_ns`. */
void encoder_flush(struct encoder *encoder, const struct statedump *statedump, uint64_t time_ns);
/* Notes in the metadata that nothing more will come. */
void encoder_finish(struct encoder *encoder, const struct statedump *statedump);

/* After a failure nothing is written until the next segment. */
const GError *encoder_failure(const struct encoder *encoder);
/* How many events lack their fields, for their size or because there are too many schemas. */
uint64_t encoder_payloads_left_out(const struct encoder *encoder);
