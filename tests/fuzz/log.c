/* SPDX-License-Identifier: MIT */
/*
 * The input is a file of a log. Since its checksums keep mutations from the decoder, it is also
 * tried as one interval before compression.
 */
#include <glib/gstdio.h>

#include "history/log_file.h"
#include "history/log_reader.h"
#include "history/log_selection.h"
#include "history/message_reader.h"
#include "history/snapshot_sum.h"
#include "history/stored_types.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void ignore(void *context, const char *topic, const char *text)
{
	(void)context;
	(void)topic;
	(void)text;
}

static void use(struct snapshot *snapshot)
{
	char *comms[] = { "s*", NULL };
	struct snapshot_sum *sum = snapshot_sum_new();

	log_select(snapshot, &(struct state_config){ .comms = comms });
	snapshot_sum_add(sum, snapshot);
	snapshot_sum_add(sum, snapshot);
	snapshot_unref(snapshot_sum_totals(sum));
	snapshot_sum_free(sum);
}

static void read_as_interval(const uint8_t *data, size_t size)
{
	struct message_reader *reader = message_reader_new(&(struct rebase){ -1000, 1, true });
	struct interval_message message = { 0 };

	if (message_reader_add(reader, g_bytes_new(data, size)) &&
	    message_read(reader, 0, &stored_interval, &message) && message.snapshot)
		use(message.snapshot);
	snapshot_unref(message.snapshot);
	outline_clear(&message.outline);
	message_reader_free(reader);
}

static void read_log(const char *directory)
{
	struct log_reader *reader = log_reader_open(
		&(struct log_reader_config){ .directory = directory, .notify = ignore }, NULL);
	struct log_cursor cursor = { 0 };

	for (uint64_t i = 0; reader && i < log_reader_extent(reader).end; i++) {
		struct snapshot *snapshot = log_reader_load(reader, &cursor, i);

		use(snapshot);
		snapshot_unref(snapshot);
	}
	log_cursor_clear(&cursor);
	g_clear_pointer(&reader, log_reader_close);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *directory = g_dir_make_tmp("tracetop-fuzz-XXXXXX", NULL);
	g_autofree char *path = g_build_filename(directory, log_file_name(1).text, NULL);

	read_as_interval(data, size);
	g_file_set_contents_full(path, (const char *)data, (gssize)size, G_FILE_SET_CONTENTS_NONE,
				 0600, NULL);
	read_log(directory);
	g_unlink(path);
	g_rmdir(directory);
	return 0;
}
