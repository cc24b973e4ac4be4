/* SPDX-License-Identifier: MIT */
/* Turns events into the packets and metadata of one recording. It belongs to the writer thread. */
#pragma once

#include "export/record/statedump.h"
#include "export/record/store.h"

struct encoder;

/* Takes over the folder, and closes it on failure. `run` is as in struct catalog_env. */
struct encoder *encoder_new(struct folder *folder, const char *run, GError **error);
void encoder_free(struct encoder *encoder);
const char *encoder_path(const struct encoder *encoder);

/* Starts a segment, and forgets any failure. Flush first, or what is not yet written is lost. */
void encoder_start_segment(struct encoder *encoder, uint64_t time_ns);
/* The segment's scene has been written: the bound is on what follows it, too. */
void encoder_end_scene(struct encoder *encoder);
bool encoder_segment_is_full(const struct encoder *encoder);

/* Times must not fall. `scene` is as it was before the event, and `marks` are enum mark. */
void encoder_write(struct encoder *encoder, const struct scene *scene, const struct event *event,
		   uint8_t marks);
/* Writes out all that it holds, with every CPU's packets reaching `time_ns`. */
void encoder_flush(struct encoder *encoder, const struct scene *scene, uint64_t time_ns);
/* Notes in the metadata that nothing more will come. */
void encoder_finish(struct encoder *encoder, const struct scene *scene);

/* After a failure nothing is written until the next segment. */
const GError *encoder_failure(const struct encoder *encoder);
