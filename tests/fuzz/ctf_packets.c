/* SPDX-License-Identifier: MIT */
/* The input is TSDL text, a NUL and a stream's file. It is read and translated as a trace. */
#include <glib/gstdio.h>

#include "ingest/trace/trace_coverage.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void ignore(struct source_host *host G_GNUC_UNUSED, const char *topic G_GNUC_UNUSED,
		   const char *text G_GNUC_UNUSED)
{
}

static void check_payload(const struct event *event)
{
	g_autofree void *copy = g_memdup2(event->payload.data, event->payload.size);
	struct field fields[FIELD_LIMIT];
	uint32_t count = event->payload.decoder->decode(event->payload.decoder, copy,
							event->payload.size, fields);
	int depth = 0;

	for (uint32_t i = 0; i < count; i++) {
		depth += (fields[i].type == FIELD_STRUCT || fields[i].type == FIELD_ARRAY) -
			 (fields[i].type == FIELD_END);
		if (fields[i].type == FIELD_STRING)
			g_assert(!memchr(fields[i].as_string, 0, fields[i].length));
	}
	g_assert(!depth);
}

static void check_events(struct trace_reader *reader)
{
	struct event_buffer buffer = { 0 };
	struct trace_batch batch = { .buffer = &buffer, .cpu = EVENT_NO_CPU };
	uint64_t last_ns = 0;

	for (bool more = true; more; event_buffer_reset(&buffer)) {
		more = coverage_read(reader, &batch, NULL) == READER_MORE;
		for (const struct event *event = buffer.events; event < buffer.end; event++) {
			g_assert(event->time_ns >= last_ns);
			g_assert(event->cpu < CPU_LIMIT || event->cpu == EVENT_NO_CPU);
			g_assert(!event->name == !!(event->flags & EVENT_UNCOUNTED));
			last_ns = event->time_ns;
			if (event->name)
				check_payload(event);
		}
	}
	event_buffer_clear(&buffer);
}

static char *write_file(const char *folder, const char *name, const uint8_t *data, size_t size)
{
	char *path = g_build_filename(folder, name, NULL);

	if (!g_file_set_contents_full(path, (const char *)data, (gssize)size,
				      G_FILE_SET_CONTENTS_NONE, 0600, NULL))
		g_error("cannot write %s", path);
	return path;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	size_t length = size ? strnlen((const char *)data, size) : 0;
	struct source_host host = { .notify = ignore };

	if (length == size)
		return 0;

	g_autofree char *folder = g_dir_make_tmp("tracetop-fuzz-XXXXXX", NULL);
	g_autofree char *metadata = write_file(folder, "metadata", data, length);
	g_autofree char *stream =
		write_file(folder, "stream", data + length + 1, size - length - 1);
	g_autoptr(GPtrArray) folders = g_ptr_array_new();
	struct trace_reader *reader;

	g_ptr_array_add(folders, folder);
	reader = file_reader_open(&host, folders, NULL);
	if (reader) {
		check_events(reader);
		reader->free(reader);
	}
	g_unlink(metadata);
	g_unlink(stream);
	g_rmdir(folder);
	return 0;
}
