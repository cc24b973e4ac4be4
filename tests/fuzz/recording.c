/* SPDX-License-Identifier: MIT */
/*
 * The input is a recording's metadata, a NUL, a page of CPU 0's stream, and CPU 1's stream. The
 * last is taken for a compressed file if it starts as one does.
 */
#include <glib/gstdio.h>
#include <string.h>

#include "event/recording_format.h"
#include "event/recording_frames.h"
#include "ingest/trace/replay_source.h"
#include "state/state.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void ignore(struct source_host *host, const char *topic, const char *text)
{
	(void)host;
	(void)topic;
	(void)text;
}

static void play(const char *directory)
{
	struct source_config config = { .input = directory };
	struct source_host host = { .config = &config, .merge = merge_new(), .notify = ignore };
	struct source *source = replay_source_open(&host, NULL);

	if (source) {
		struct state *state = state_new(&(struct state_config){ .source = "ctf" });

		merge_run(host.merge, UINT64_MAX, UINT64_MAX, state_feed, state);
		snapshot_unref(state_end_interval(state, INT64_MAX));
		state_free(state);
		source->ops->close(source);
	}
	merge_free(host.merge);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const names[] = { FORMAT_METADATA, "channel0_0_0", "channel0_1_0" };
	g_autofree char *directory = g_dir_make_tmp("tracetop-fuzz-XXXXXX", NULL);
	char *paths[G_N_ELEMENTS(names)];
	size_t limits[] = { strnlen((const char *)data, size) + 1, PACKET_BYTES, size };

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		size_t length = MIN(size, limits[i]);
		bool compressed = i == 2 && length && data[0] == (FRAME_HEAD_MAGIC & 0xff);

		paths[i] = g_strconcat(directory, "/", names[i],
				       compressed ? COMPRESSED_SUFFIX : "", NULL);
		g_file_set_contents_full(paths[i], (const char *)data, (gssize)length,
					 G_FILE_SET_CONTENTS_NONE, 0600, NULL);
		data += length;
		size -= length;
	}
	play(directory);
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		g_unlink(paths[i]);
		g_free(paths[i]);
	}
	g_rmdir(directory);
	return 0;
}
