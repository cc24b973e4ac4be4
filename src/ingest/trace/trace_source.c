/* SPDX-License-Identifier: MIT */
/* The source for a trace on disk: it picks a reader, and runs it through the readahead. */
#include "ingest/trace/readahead.h"
#include "ingest/trace/trace_finder.h"
#include "ingest/trace/trace_coverage.h"
#include "ingest/trace/replay_source.h"

struct trace_source {
	struct source source;
	struct readahead *readahead;
	struct trace_reader *reader;
	struct trace_batch batch;
	GError *failure; /* that ended the reading early */
};

static bool fill_buffer(void *context, struct event_buffer *buffer, double *fraction)
{
	struct trace_source *self = context;
	enum reader_status status;

	event_buffer_reserve(buffer, BATCH_EVENTS);
	self->batch.buffer = buffer;
	status = coverage_read(self->reader, &self->batch, &self->failure);
	if (self->failure)
		source_notice(self->source.host, "damage", "the rest of %s is left out: %s",
			      self->source.host->config->input, self->failure->message);
	*fraction = self->reader->fraction;
	return status < READER_ENDED;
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
	self->reader->free(self->reader);
	g_clear_error(&self->failure);
	g_free(self);
}

static const struct source_ops trace_ops = {
	.name = "ctf",
	.recorded = true,
	.seekable = true,
	.poll = poll_trace,
	.close = close_trace,
};

static struct trace_reader *open_with_babeltrace(struct source_host *host G_GNUC_UNUSED,
						 const GPtrArray *folders G_GNUC_UNUSED,
						 GError **error)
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

static struct trace_reader *open_reader(struct source_host *host, const GPtrArray *folders,
					GError **error)
{
	const char *choice = chosen_decoder();
	g_autoptr(GError) declined = NULL;
	struct trace_reader *reader;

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
	g_autoptr(GPtrArray) folders = find_traces(host, error);
	struct trace_reader *reader = folders ? open_reader(host, folders, error) : NULL;
	struct trace_source *self;

	if (!reader)
		return NULL;
	self = g_new0(struct trace_source, 1);
	self->source = (struct source){ &trace_ops, host };
	self->reader = reader;
	self->batch.cpu = EVENT_NO_CPU;
	self->readahead = readahead_new(host->merge, fill_buffer, self);
	merge_peek(host->merge);
	if (!readahead_has_ended(self->readahead))
		return &self->source;
	g_set_error(error, TRACETOP_ERROR, ERROR_FAILED, "%s has no events that can be read; %s",
		    host->config->input,
		    self->failure ? self->failure->message
				  : "if its session is still tracing, run: lttng stop");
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
