/* SPDX-License-Identifier: MIT */
/* The source for a trace on disk: it picks a reader, and hands its batches to the merge. */
#include "ingest/trace/readahead.h"
#include "ingest/trace/find.h"
#include "ingest/trace/reader.h"
#include "export/record/recorder.h"

struct trace_source {
	struct source source;
	struct readahead *readahead;
	struct reader *reader;
	struct batch *batches[READAHEAD_SLOTS];
	uint64_t time_ns; /* that the last batch was left at */
};

static struct parcel read_batch(void *context, uint32_t slot)
{
	struct trace_source *self = context;
	g_autoptr(GError) error = NULL;

	if (!self->batches[slot])
		self->batches[slot] = batch_new();

	struct batch *batch = self->batches[slot];

	batch_reset(batch);
	batch->time_ns = self->time_ns;

	bool last = self->reader->fill(self->reader, batch, &error) >= READER_ENDED;

	self->time_ns = batch->time_ns;
	if (error)
		source_notice(self->source.host, "damage", "the rest of %s is left out: %s",
			      self->source.host->config->input, error->message);
	return (struct parcel){ batch->events, batch->count, last, batch->owned_bytes,
				self->reader->fraction };
}

static bool poll_trace(struct source *source, uint64_t now_ns G_GNUC_UNUSED,
		       struct source_progress *progress, GError **error G_GNUC_UNUSED)
{
	progress->ended = true;
	progress->fraction = readahead_fraction(((struct trace_source *)source)->readahead);
	return true;
}

static void close_trace(struct source *source)
{
	struct trace_source *self = (struct trace_source *)source;

	readahead_free(self->readahead);
	for (uint32_t slot = 0; slot < READAHEAD_SLOTS; slot++)
		batch_free(self->batches[slot]);
	self->reader->free(self->reader);
	g_free(self);
}

static const struct source_ops trace_ops = {
	.name = "ctf",
	.recorded = true,
	.seekable = true,
	.poll = poll_trace,
	.close = close_trace,
};

static struct reader *open_with_babeltrace(struct source_host *host G_GNUC_UNUSED,
					   const GPtrArray *folders G_GNUC_UNUSED, GError **error)
{
#ifdef WITH_BABELTRACE
	return babeltrace_open_files(host, folders, error);
#else
	g_set_error(error, TRACETOP_ERROR, ERROR_UNSUPPORTED, "this build has no libbabeltrace2");
	return NULL;
#endif
}

static const char *chosen_decoder(void)
{
	return g_getenv("TRACETOP_DECODER") ?: "";
}

static struct reader *open_reader(struct source_host *host, const GPtrArray *folders,
				  GError **error)
{
	const char *choice = chosen_decoder();
	g_autoptr(GError) declined = NULL;
	struct reader *reader;

	if (!strcmp(choice, "babeltrace"))
		return open_with_babeltrace(host, folders, error);
	if (*choice && strcmp(choice, "fast") != 0) {
		g_set_error(error, TRACETOP_ERROR, ERROR_USAGE,
			    "TRACETOP_DECODER is '%s', not fast or babeltrace", choice);
		return NULL;
	}
	reader = file_reader_open(host, folders, &declined);
	if (reader)
		return reader;
	if (*choice || !error_is(declined, ERROR_UNSUPPORTED)) {
		g_propagate_error(error, g_steal_pointer(&declined));
		return NULL;
	}
	reader = open_with_babeltrace(host, folders, error);
	if (!reader)
		g_prefix_error(error, "%s; and ", declined->message);
	return reader;
}

static struct source *open_traces(struct source_host *host, GError **error)
{
	g_autoptr(GPtrArray) folders = find_traces(host->config->input, error);
	struct reader *reader = folders ? open_reader(host, folders, error) : NULL;
	struct trace_source *self;

	if (!reader)
		return NULL;
	self = g_new0(struct trace_source, 1);
	self->source = (struct source){ &trace_ops, host };
	self->reader = reader;
	self->readahead = readahead_new(host->merge, read_batch, self);
	merge_peek(host->merge);
	if (!readahead_has_ended(self->readahead))
		return &self->source;
	g_set_error(
		error, TRACETOP_ERROR, ERROR_FAILED,
		"%s has no events that can be read; if its session is still tracing, run: lttng stop",
		host->config->input);
	close_trace(&self->source);
	return NULL;
}

struct source *trace_source_open(struct source_host *host, GError **error)
{
	GError *refusal = NULL;
	/* Forcing a decoder reads tracetop's own recordings as any other reader would. */
	struct source *source = *chosen_decoder() ? NULL : replay_source_open(host, &refusal);

	if (refusal)
		g_propagate_error(error, refusal);
	return source || refusal ? source : open_traces(host, error);
}
