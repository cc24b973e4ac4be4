/* SPDX-License-Identifier: MIT */
/* The child process that runs libbabeltrace2's graph, and sends on what comes out of it. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "event/event.h"
#include "ingest/trace/babeltrace_mirror.h"

const char babeltrace_program_name[] = "tracetop-ctf";

struct babeltrace_child {
	struct babeltrace_channel channel;
	char *session; /* its full URL, if it is live */
	/* For each bt_trace, which is never released, the set of its classes that were sent. */
	GHashTable *sent;
};

static void send_message(struct babeltrace_child *self, enum babeltrace_message_kind kind,
			 const void *subject, uint64_t number, const bt_clock_snapshot *time)
{
	struct babeltrace_message message = {
		.kind = kind,
		.subject = (uintptr_t)subject,
		.number = number,
		.cycles = time ? bt_clock_snapshot_get_value(time) : NO_CYCLES,
	};

	channel_send(&self->channel, message);
}

static void send_status(struct babeltrace_child *self, enum babeltrace_message_kind kind,
			uint64_t number)
{
	send_message(self, kind, NULL, number, NULL);
	channel_flush(&self->channel);
}

static void send_new_classes(struct babeltrace_child *self, const bt_trace *trace)
{
	const bt_trace_class *all = bt_trace_borrow_class_const(trace);
	GHashTable *sent = g_hash_table_lookup(self->sent, trace);

	for (uint64_t i = 0; i < bt_trace_class_get_stream_class_count(all); i++) {
		const bt_stream_class *stream =
			bt_trace_class_borrow_stream_class_by_index_const(all, i);
		uint64_t id = bt_stream_class_get_id(stream);

		if (g_hash_table_add(sent, (void *)stream)) {
			mirror_stream_class(self->channel.body, stream);
			send_message(self, MESSAGE_STREAM_CLASS, trace, id, NULL);
		}
		for (uint64_t j = 0; j < bt_stream_class_get_event_class_count(stream); j++) {
			const bt_event_class *event =
				bt_stream_class_borrow_event_class_by_index_const(stream, j);

			if (!g_hash_table_add(sent, (void *)event))
				continue;
			mirror_event_class(self->channel.body, event);
			send_message(self, MESSAGE_EVENT_CLASS, trace, id, NULL);
		}
	}
}

static void send_stream_begin(struct babeltrace_child *self, const bt_message *message)
{
	const bt_stream *stream = bt_message_stream_beginning_borrow_stream_const(message);
	const bt_trace *trace = bt_stream_borrow_trace_const(stream);

	if (!g_hash_table_contains(self->sent, trace)) {
		bt_trace_get_ref(trace);
		g_hash_table_insert(self->sent, (void *)trace, g_hash_table_new(NULL, NULL));
		mirror_trace(self->channel.body, stream);
		send_message(self, MESSAGE_TRACE, trace, 0, NULL);
	}
	send_new_classes(self, trace);
	body_put_number(self->channel.body, (uintptr_t)trace);
	send_message(self, MESSAGE_STREAM_BEGIN, stream,
		     bt_stream_class_get_id(bt_stream_borrow_class_const(stream)), NULL);
}

static void send_event(struct babeltrace_child *self, const bt_message *message)
{
	const bt_event *event = bt_message_event_borrow_event_const(message);
	const bt_event_class *class = bt_event_borrow_class_const(event);
	const bt_stream *stream = bt_event_borrow_stream_const(event);
	const bt_trace *trace = bt_stream_borrow_trace_const(stream);
	bool timed = bt_stream_class_borrow_default_clock_class_const(
		bt_stream_borrow_class_const(stream));

	if (!g_hash_table_contains(g_hash_table_lookup(self->sent, trace), class))
		send_new_classes(self, trace);
	mirror_event(self->channel.body, event);
	send_message(self, MESSAGE_EVENT, stream, bt_event_class_get_id(class),
		     timed ? bt_message_event_borrow_default_clock_snapshot_const(message) : NULL);
}

static void send_packet_begin(struct babeltrace_child *self, const bt_message *message)
{
	const bt_packet *packet = bt_message_packet_beginning_borrow_packet_const(message);
	const bt_stream *stream = bt_packet_borrow_stream_const(packet);
	const bt_clock_snapshot *time = NULL;

	if (bt_stream_class_packets_have_beginning_default_clock_snapshot(
		    bt_stream_borrow_class_const(stream)))
		time = bt_message_packet_beginning_borrow_default_clock_snapshot_const(message);
	send_message(self, MESSAGE_PACKET_BEGIN, stream, mirror_cpu(packet, EVENT_NO_CPU), time);
}

static void send_packet_end(struct babeltrace_child *self, const bt_message *message)
{
	const bt_stream *stream =
		bt_packet_borrow_stream_const(bt_message_packet_end_borrow_packet_const(message));
	const bt_clock_snapshot *time = NULL;

	if (bt_stream_class_packets_have_end_default_clock_snapshot(
		    bt_stream_borrow_class_const(stream)))
		time = bt_message_packet_end_borrow_default_clock_snapshot_const(message);
	send_message(self, MESSAGE_PACKET_END, stream, 0, time);
}

static void send_discarded_events(struct babeltrace_child *self, const bt_message *message)
{
	const bt_stream *stream = bt_message_discarded_events_borrow_stream_const(message);
	const bt_clock_snapshot *time = NULL;
	uint64_t count;

	if (bt_stream_class_discarded_events_have_default_clock_snapshots(
		    bt_stream_borrow_class_const(stream)))
		time = bt_message_discarded_events_borrow_beginning_default_clock_snapshot_const(
			message);
	/* With no count, they were lost before the stream's first packet. */
	if (bt_message_discarded_events_get_count(message, &count) && count)
		send_message(self, MESSAGE_DISCARDED_EVENTS, stream, count, time);
}

static void send_discarded_packets(struct babeltrace_child *self, const bt_message *message)
{
	const bt_stream *stream = bt_message_discarded_packets_borrow_stream_const(message);
	const bt_clock_snapshot *time = NULL;
	uint64_t count;

	if (bt_stream_class_discarded_packets_have_default_clock_snapshots(
		    bt_stream_borrow_class_const(stream)))
		time = bt_message_discarded_packets_borrow_beginning_default_clock_snapshot_const(
			message);
	if (bt_message_discarded_packets_get_count(message, &count) && count)
		send_message(self, MESSAGE_DISCARDED_PACKETS, stream, count, time);
}

static void send_inactivity(struct babeltrace_child *self, const bt_message *message)
{
	const bt_clock_snapshot *time =
		bt_message_message_iterator_inactivity_borrow_clock_snapshot_const(message);
	uint64_t frequency =
		bt_clock_class_get_frequency(bt_clock_snapshot_borrow_clock_class_const(time));

	/* A session's traces are of one boot, and none is known before its first packet. */
	send_message(self, MESSAGE_INACTIVITY, NULL,
		     ctf_cycles_to_ns(bt_clock_snapshot_get_value(time), frequency), NULL);
}

static void forward(struct babeltrace_child *self, const bt_message *message)
{
	switch (bt_message_get_type(message)) {
	case BT_MESSAGE_TYPE_EVENT:
		send_event(self, message);
		break;
	case BT_MESSAGE_TYPE_STREAM_BEGINNING:
		send_stream_begin(self, message);
		break;
	case BT_MESSAGE_TYPE_STREAM_END:
		send_message(self, MESSAGE_STREAM_END,
			     bt_message_stream_end_borrow_stream_const(message), 0, NULL);
		break;
	case BT_MESSAGE_TYPE_PACKET_BEGINNING:
		send_packet_begin(self, message);
		break;
	case BT_MESSAGE_TYPE_PACKET_END:
		send_packet_end(self, message);
		break;
	case BT_MESSAGE_TYPE_DISCARDED_EVENTS:
		send_discarded_events(self, message);
		break;
	case BT_MESSAGE_TYPE_DISCARDED_PACKETS:
		send_discarded_packets(self, message);
		break;
	case BT_MESSAGE_TYPE_MESSAGE_ITERATOR_INACTIVITY:
		send_inactivity(self, message);
		break;
	}
}

static bt_graph_simple_sink_component_consume_func_status consume(bt_message_iterator *iterator,
								  void *context)
{
	bt_message_array_const messages;
	uint64_t count;

	switch (bt_message_iterator_next(iterator, &messages, &count)) {
	case BT_MESSAGE_ITERATOR_NEXT_STATUS_OK:
		break;
	case BT_MESSAGE_ITERATOR_NEXT_STATUS_AGAIN:
		return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_AGAIN;
	case BT_MESSAGE_ITERATOR_NEXT_STATUS_END:
		return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_END;
	default:
		return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_ERROR;
	}
	for (uint64_t i = 0; i < count; i++) {
		forward(context, messages[i]);
		bt_message_put_ref(messages[i]);
	}
	return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_OK;
}

static bt_graph *open_graph(struct babeltrace_child *self, GError **error)
{
	g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func(g_free);
	const struct graph_sink sink = { consume, self };
	struct babeltrace_message request;

	if (!channel_receive(&self->channel, &request, NULL))
		_exit(EXIT_FAILURE);
	do
		g_ptr_array_add(inputs, g_strdup(channel_take_text(&self->channel)));
	while (channel_has_more(&self->channel));
	g_byte_array_set_size(self->channel.body, 0);
	if (request.kind == MESSAGE_OPEN_FILES)
		return graph_of_files(inputs, sink, error);
	self->session = graph_find_session(inputs->pdata[0], error);
	return self->session ? graph_of_session(self->session, sink, error) : NULL;
}

/* The library reports a broken connection and bad data alike, so this asks the relay again. */
static void explain_failure(const struct babeltrace_child *self, GError **error)
{
	graph_take_error(error);

	g_autofree char *still_there =
		self->session ? graph_find_session(self->session, NULL) : NULL;

	if (still_there)
		(*error)->code = ERROR_UNSUPPORTED;
}

static void run_graph(struct babeltrace_child *self, bt_graph *graph, GError **error)
{
	struct babeltrace_message resume;
	bt_graph_run_once_status status;

	send_status(self, MESSAGE_OPENED, 0);
	while ((status = bt_graph_run_once(graph)) != BT_GRAPH_RUN_ONCE_STATUS_END) {
		if (status == BT_GRAPH_RUN_ONCE_STATUS_AGAIN) {
			send_status(self, MESSAGE_WAITING, 0);
			if (!channel_receive(&self->channel, &resume, NULL))
				return;
		} else if (status != BT_GRAPH_RUN_ONCE_STATUS_OK) {
			explain_failure(self, error);
			return;
		}
	}
}

/* A constructor, so that every program that links the reader can be its child. */
__attribute__((constructor)) static void run_if_child(void)
{
	if (strcmp(program_invocation_name, babeltrace_program_name) != 0)
		return;

	struct babeltrace_child *self = g_new0(struct babeltrace_child, 1);
	struct pollfd hangup = { .fd = STDIN_FILENO };
	GError *error = NULL;

	prctl(PR_SET_NAME, babeltrace_program_name, 0, 0, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
	/* A crash is reported as an error, and leaves no core file. */
	prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
	/* tracetop may have ended before the signal was asked for. */
	if (poll(&hangup, 1, 0) > 0)
		_exit(EXIT_FAILURE);
	self->sent = g_hash_table_new(NULL, NULL);
	channel_open(&self->channel, STDIN_FILENO);

	bt_graph *graph = open_graph(self, &error);

	if (graph)
		run_graph(self, graph, &error);
	if (error)
		body_put_text(self->channel.body, error->message);
	send_status(self, error ? MESSAGE_FAILED : MESSAGE_ENDED, error ? error->code : 0);
	_exit(EXIT_SUCCESS);
}
