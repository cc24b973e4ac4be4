/* SPDX-License-Identifier: MIT */
/*
 * Reads through libbabeltrace2: live sessions, and files that src/ctf does not support. The library
 * runs in a child process, which ends with the reader, or with the thread that opened it.
 */
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/limits.h"
#include "base/self_spawn.h"
#include "ingest/trace/babeltrace_classes.h"
#include "ingest/trace/trace_coverage.h"

/* Not every message makes an event, and a fill must end all the same. */
#define MESSAGES_PER_FILL (16 * BATCH_EVENTS)

struct open_stream {
	struct ctf_trace *trace;
	const struct ctf_stream_class *class;
	uint16_t cpu;
	/* The library reports a loss first, and only the next packet shows where it ends. */
	uint64_t missing_packets;
	uint64_t discarded_events;
};

struct babeltrace_reader {
	struct trace_reader reader;
	struct source_host *host;
	pid_t child; /* 0 once it has been reaped */
	struct babeltrace_channel channel;
	bool child_waits;
	struct intmap traces; /* struct ctf_trace by subject; the translator owns them */
	struct intmap streams; /* struct open_stream by subject */
	bool has_new_classes;
	const struct ctf_trace *kernel;
	uint64_t missing_packets;
	struct trace_batch *batch;
	struct ctf_record record;
};

static bool refuse_message(GError **error)
{
	return error_set(error, ERROR_FAILED, "libbabeltrace2 gave a message that makes no sense");
}

static bool take_class(struct babeltrace_reader *self, const struct babeltrace_message *message,
		       GError **error)
{
	struct ctf_trace *trace = intmap_get(&self->traces, message->subject);
	struct ctf_stream_class *stream =
		trace ? intmap_get(&trace->streams, message->number) : NULL;

	self->has_new_classes = true;
	if (trace && message->kind == MESSAGE_STREAM_CLASS)
		return classes_take_stream(&self->channel, trace, message->number, error);
	return stream ? classes_take_event(&self->channel, stream, error) : refuse_message(error);
}

static void take_trace(struct babeltrace_reader *self, const struct babeltrace_message *message)
{
	struct ctf_trace *trace = classes_take_trace(&self->channel);

	translator_add(self->reader.translator, trace);
	intmap_put(&self->traces, message->subject, trace);
}

static bool begin_stream(struct babeltrace_reader *self, const struct babeltrace_message *message,
			 GError **error)
{
	struct ctf_trace *trace = intmap_get(&self->traces, channel_take_number(&self->channel));
	const struct open_stream open = {
		.trace = trace,
		.class = trace ? intmap_get(&trace->streams, message->number) : NULL,
		.cpu = EVENT_NO_CPU,
	};

	if (!open.class)
		return refuse_message(error);
	if (trace != self->kernel && trace_is_kernel(trace)) {
		if (self->kernel)
			return error_set(error, ERROR_FAILED,
					 "there are several kernel traces; name one of them");
		self->kernel = trace;
	}
	g_free(intmap_put(&self->streams, message->subject, g_memdup2(&open, sizeof(open))));
	return true;
}

static void scan_new_classes(struct babeltrace_reader *self)
{
	if (G_UNLIKELY(self->has_new_classes))
		translator_scan_classes(self->reader.translator);
	self->has_new_classes = false;
}

static void move_to(struct trace_batch *batch, uint64_t time_ns)
{
	if (time_ns < TRACE_TIME_LIMIT_NS)
		batch->time_ns = MAX(batch->time_ns, time_ns);
}

/* Gives the batch this stream's CPU, and the message's time if it has one. */
static void select_stream(struct babeltrace_reader *self, const struct open_stream *open,
			  const struct babeltrace_message *message)
{
	scan_new_classes(self);
	self->batch->cpu = open->cpu;
	if (message->cycles != NO_CYCLES)
		move_to(self->batch, ctf_clock_ns(&open->trace->clock, message->cycles) +
					     translator_shift_ns(open->trace));
}

/* Events were lost somewhere in this packet, so nothing in it may start or end a measurement. */
static void only_count(struct trace_batch *batch, uint32_t first)
{
	for (struct event *event = batch->buffer->events + first; event < batch->buffer->end;
	     event++)
		if (event->type == EVENT_SWITCH || event->type == EVENT_WAKE ||
		    event_is(event->type, EVENT_CLASS_SYSCALL | EVENT_CLASS_IRQ))
			event->type = EVENT_OTHER;
}

static bool take_event(struct babeltrace_reader *self, const struct open_stream *open,
		       const struct babeltrace_message *message, GError **error)
{
	struct ctf_event_class *class = ctf_stream_event(open->class, message->number);
	const GByteArray *body = self->channel.body;
	uint32_t first = event_buffer_count(self->batch->buffer);
	struct ctf_cursor cursor = { .end = body->len };

	if (!class)
		return refuse_message(error);
	select_stream(self, open, message);
	cursor.data = event_buffer_copy(self->batch->buffer, body->data, body->len);
	if (ctf_read_body(class, &cursor, &self->record) != CTF_OK)
		return error_set(error, ERROR_FAILED, "an event is larger than the limit of %u MiB",
				 CTF_EVENT_LIMIT >> 20);
	translator_record(self->reader.translator, &self->record, self->batch);
	if (open->discarded_events)
		only_count(self->batch, first);
	return true;
}

static void add_edge(struct babeltrace_reader *self, const struct open_stream *open,
		     const struct babeltrace_message *message, enum gap_edge edge, uint64_t lost)
{
	select_stream(self, open, message);
	translator_gap(self->reader.translator, open->trace, edge, lost, self->batch);
}

static void begin_packet(struct babeltrace_reader *self, struct open_stream *open,
			 const struct babeltrace_message *message)
{
	if (open->missing_packets)
		add_edge(self, open, message, GAP_END, open->missing_packets);
	open->missing_packets = 0;
	if (!open->discarded_events)
		open->cpu = translator_cpu(self->reader.translator, message->number);
	coverage_add_stream(&self->reader, open->trace, open->cpu);
}

static void end_packet(struct babeltrace_reader *self, struct open_stream *open,
		       const struct babeltrace_message *message)
{
	if (open->discarded_events)
		add_edge(self, open, message, GAP_END, open->discarded_events);
	open->discarded_events = 0;
}

static void take_discarded_events(struct babeltrace_reader *self, struct open_stream *open,
				  const struct babeltrace_message *message)
{
	if (open->discarded_events)
		return;
	open->discarded_events = message->number;
	add_edge(self, open, message, GAP_BEGIN, message->number);
}

static void take_discarded_packets(struct babeltrace_reader *self, struct open_stream *open,
				   const struct babeltrace_message *message)
{
	if (open->missing_packets)
		return;
	open->missing_packets = message->number;
	self->missing_packets += message->number;
	reader_report_missing_packets(self->host, self->missing_packets);
	add_edge(self, open, message, GAP_BEGIN, message->number);
}

static bool take_stream_message(struct babeltrace_reader *self,
				const struct babeltrace_message *message, GError **error)
{
	struct open_stream *open = intmap_get(&self->streams, message->subject);

	if (!open)
		return refuse_message(error);
	switch (message->kind) {
	case MESSAGE_EVENT:
		return take_event(self, open, message, error);
	case MESSAGE_STREAM_END:
		g_free(intmap_remove(&self->streams, message->subject));
		return true;
	case MESSAGE_PACKET_BEGIN:
		begin_packet(self, open, message);
		return true;
	case MESSAGE_PACKET_END:
		end_packet(self, open, message);
		return true;
	case MESSAGE_DISCARDED_EVENTS:
		take_discarded_events(self, open, message);
		return true;
	case MESSAGE_DISCARDED_PACKETS:
		take_discarded_packets(self, open, message);
		return true;
	default:
		return refuse_message(error);
	}
}

static void take_inactivity(struct babeltrace_reader *self, uint64_t until_ns)
{
	bool is_first = !self->batch->time_ns;

	move_to(self->batch, until_ns);
	/* Figures count from the first event. */
	if (is_first && self->batch->time_ns) {
		self->batch->cpu = EVENT_NO_CPU;
		batch_add(self->batch, EVENT_OTHER)->value = 0;
	}
}

static bool take_message(struct babeltrace_reader *self, const struct babeltrace_message *message,
			 GError **error)
{
	switch (message->kind) {
	case MESSAGE_TRACE:
		take_trace(self, message);
		return true;
	case MESSAGE_STREAM_CLASS:
	case MESSAGE_EVENT_CLASS:
		return take_class(self, message, error);
	case MESSAGE_STREAM_BEGIN:
		return begin_stream(self, message, error);
	case MESSAGE_INACTIVITY:
		take_inactivity(self, message->number);
		return true;
	default:
		return take_stream_message(self, message, error);
	}
}

/* ---- The child's life ---- */

/* Returns its wait status. A child that was dying already keeps its own. */
static int stop_child(struct babeltrace_reader *self)
{
	int status = 0;

	if (self->child) {
		kill(self->child, SIGKILL);
		waitpid(self->child, &status, 0);
	}
	self->child = 0;
	return status;
}

/* False if the child has failed or crashed. */
static bool receive(struct babeltrace_reader *self, struct babeltrace_message *message,
		    GError **error)
{
	GError *refusal = NULL;

	if (channel_receive(&self->channel, message, &refusal))
		return message->kind != MESSAGE_FAILED ||
		       error_set(error, (int)message->number, "%s",
				 channel_take_text(&self->channel));
	if (refusal) {
		g_propagate_error(error, refusal);
		return false;
	}

	int status = stop_child(self);

	return error_set(error, ERROR_UNSUPPORTED,
			 "libbabeltrace2 crashed (%s), as it does on some invalid metadata",
			 WIFSIGNALED(status) ? g_strsignal(WTERMSIG(status)) : "it exited");
}

static void request(struct babeltrace_reader *self, enum babeltrace_message_kind kind)
{
	channel_send(&self->channel, (struct babeltrace_message){ .kind = kind });
	channel_flush(&self->channel);
}

static enum reader_status fill(struct trace_reader *reader, struct trace_batch *batch,
			       GError **error)
{
	struct babeltrace_reader *self = (struct babeltrace_reader *)reader;
	struct babeltrace_message message;
	GError *failure = NULL;

	self->batch = batch;
	if (self->child_waits)
		request(self, MESSAGE_RESUME);
	self->child_waits = false;
	for (int i = 0;
	     i < MESSAGES_PER_FILL && !batch_is_full(batch->buffer, batch_limits_of(batch)); i++) {
		if (!receive(self, &message, error))
			return READER_FAILED;
		self->child_waits = message.kind == MESSAGE_WAITING;
		if (self->child_waits)
			return READER_WAITING;
		if (message.kind == MESSAGE_ENDED)
			return READER_ENDED;
		if (!take_message(self, &message, &failure)) {
			/* Whatever the cause, it lies in the data and not in the connection. */
			failure->code = ERROR_UNSUPPORTED;
			g_propagate_error(error, failure);
			return READER_FAILED;
		}
	}
	return READER_MORE;
}

static void free_reader(struct trace_reader *reader)
{
	struct babeltrace_reader *self = (struct babeltrace_reader *)reader;

	stop_child(self);
	channel_close(&self->channel);
	intmap_clear(&self->traces, NULL);
	intmap_clear(&self->streams, g_free);
	translator_free(self->reader.translator);
	g_free(self);
}

static struct trace_reader *open_reader(struct source_host *host, enum babeltrace_message_kind kind,
					const char *const *inputs, size_t count, GError **error)
{
	struct babeltrace_reader *self = g_new0(struct babeltrace_reader, 1);
	int fd = -1, failure = self_spawn(babeltrace_program_name, SOCK_STREAM, &self->child, &fd);
	struct babeltrace_message opened;

	if (failure) {
		g_set_error(error, TRACETOP_ERROR, ERROR_FAILED,
			    "cannot start a process for libbabeltrace2: %s",
			    limits_strerror(failure));
		g_free(self);
		return NULL;
	}
	self->reader = (struct trace_reader){ .fill = fill,
					      .free = free_reader,
					      .translator = translator_new(host),
					      .live = kind == MESSAGE_OPEN_RELAY };
	self->host = host;
	channel_open(&self->channel, fd);
	for (size_t i = 0; i < count; i++)
		body_put_text(self->channel.body, inputs[i]);
	request(self, kind);
	if (receive(self, &opened, error))
		return &self->reader;
	free_reader(&self->reader);
	return NULL;
}

struct trace_reader *babeltrace_open_files(struct source_host *host, const GPtrArray *folders,
					   GError **error)
{
	return open_reader(host, MESSAGE_OPEN_FILES, (const char *const *)folders->pdata,
			   folders->len, error);
}

struct trace_reader *babeltrace_open_relay(struct source_host *host, const char *url,
					   GError **error)
{
	return open_reader(host, MESSAGE_OPEN_RELAY, &url, 1, error);
}
