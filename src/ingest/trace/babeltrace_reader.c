/* SPDX-License-Identifier: MIT */
/* Reads through libbabeltrace2: live sessions, and files that src/ctf does not support. */
#include "ingest/trace/babeltrace_graph.h"
#include "ingest/trace/babeltrace_mirror.h"
#include "ingest/trace/trace_coverage.h"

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
	bt_graph *graph;
	struct source_host *host;
	GHashTable *traces; /* struct ctf_trace by bt_trace, of which it holds a reference */
	struct intmap streams; /* struct open_stream by bt_stream */
	GByteArray *bytes;
	bool has_new_classes;
	bool has_kernel;
	uint64_t missing_packets;
	struct trace_batch *batch;
	GError *failure;
	struct ctf_record record;
};

static bool learn_classes(struct babeltrace_reader *self, struct ctf_trace *trace,
			  const bt_stream *stream)
{
	self->has_new_classes = true;
	return mirror_classes(trace,
			      bt_trace_borrow_class_const(bt_stream_borrow_trace_const(stream)),
			      &self->failure);
}

static bool begin_stream(struct babeltrace_reader *self, const bt_stream *stream)
{
	const bt_trace *original = bt_stream_borrow_trace_const(stream);
	struct ctf_trace *trace = g_hash_table_lookup(self->traces, original);
	struct open_stream *open;
	bool is_new = !trace;

	if (is_new) {
		trace = mirror_trace(stream);
		translator_add(self->reader.translator, trace);
		bt_trace_get_ref(original);
		g_hash_table_insert(self->traces, (void *)original, trace);
	}
	if (!learn_classes(self, trace, stream))
		return false;
	if (is_new && trace_is_kernel(trace)) {
		if (self->has_kernel)
			return error_set(&self->failure, ERROR_FAILED,
					 "there are several kernel traces; name one of them");
		self->has_kernel = true;
	}
	open = g_new(struct open_stream, 1);
	*open = (struct open_stream){
		.trace = trace,
		.class = intmap_get(&trace->streams,
				    bt_stream_class_get_id(bt_stream_borrow_class_const(stream))),
		.cpu = EVENT_NO_CPU,
	};
	g_free(intmap_put(&self->streams, (uintptr_t)stream, open));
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

/* Gives the batch this stream's CPU, and this time if it is not NULL. */
static void select_stream(struct babeltrace_reader *self, const struct open_stream *open,
			  const bt_clock_snapshot *time)
{
	scan_new_classes(self);
	self->batch->cpu = open->cpu;
	if (time)
		move_to(self->batch,
			ctf_clock_ns(&open->trace->clock, bt_clock_snapshot_get_value(time)) +
				translator_shift_ns(open->trace));
}

static struct open_stream *find_stream(const struct babeltrace_reader *self,
				       const bt_stream *stream)
{
	return intmap_get(&self->streams, (uintptr_t)stream);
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

static bool take_event(struct babeltrace_reader *self, const bt_message *message)
{
	const bt_event *event = bt_message_event_borrow_event_const(message);
	const bt_stream *stream = bt_event_borrow_stream_const(event);
	const struct open_stream *open = find_stream(self, stream);
	uint64_t id = bt_event_class_get_id(bt_event_borrow_class_const(event));
	bool timed = bt_stream_class_borrow_default_clock_class_const(
		bt_stream_borrow_class_const(stream));
	uint32_t first = event_buffer_count(self->batch->buffer);
	struct ctf_cursor cursor = { 0 };

	if (!ctf_stream_event(open->class, id) && !learn_classes(self, open->trace, stream))
		return false;
	select_stream(self, open,
		      timed ? bt_message_event_borrow_default_clock_snapshot_const(message) : NULL);
	g_byte_array_set_size(self->bytes, 0);
	mirror_event(self->bytes, event);
	cursor.data = event_buffer_copy(self->batch->buffer, self->bytes->data, self->bytes->len);
	cursor.end = self->bytes->len;
	if (ctf_read_body(ctf_stream_event(open->class, id), &cursor, &self->record) != CTF_OK)
		return error_set(&self->failure, ERROR_FAILED,
				 "an event is larger than the limit of %u MiB",
				 CTF_EVENT_LIMIT >> 20);
	translator_record(self->reader.translator, &self->record, self->batch);
	if (open->discarded_events)
		only_count(self->batch, first);
	return true;
}

static void add_edge(struct babeltrace_reader *self, const struct open_stream *open,
		     const bt_clock_snapshot *time, enum gap_edge edge, uint64_t lost)
{
	select_stream(self, open, time);
	translator_gap(self->reader.translator, open->trace, edge, lost, self->batch);
}

static void begin_packet(struct babeltrace_reader *self, const bt_message *message)
{
	const bt_packet *packet = bt_message_packet_beginning_borrow_packet_const(message);
	const bt_stream *stream = bt_packet_borrow_stream_const(packet);
	struct open_stream *open = find_stream(self, stream);
	uint64_t cpu = mirror_cpu(packet, EVENT_NO_CPU);
	bool timed = bt_stream_class_packets_have_beginning_default_clock_snapshot(
		bt_stream_borrow_class_const(stream));

	if (open->missing_packets)
		add_edge(self, open,
			 timed ? bt_message_packet_beginning_borrow_default_clock_snapshot_const(
					 message)
			       : NULL,
			 GAP_END, open->missing_packets);
	open->missing_packets = 0;
	if (!open->discarded_events)
		open->cpu = translator_cpu(self->reader.translator, cpu);
	coverage_add_stream(&self->reader, open->trace, open->cpu);
}

static void end_packet(struct babeltrace_reader *self, const bt_message *message)
{
	const bt_stream *stream =
		bt_packet_borrow_stream_const(bt_message_packet_end_borrow_packet_const(message));
	struct open_stream *open = find_stream(self, stream);
	bool timed = bt_stream_class_packets_have_end_default_clock_snapshot(
		bt_stream_borrow_class_const(stream));

	if (open->discarded_events)
		add_edge(self, open,
			 timed ? bt_message_packet_end_borrow_default_clock_snapshot_const(message)
			       : NULL,
			 GAP_END, open->discarded_events);
	open->discarded_events = 0;
}

static void take_discarded_events(struct babeltrace_reader *self, const bt_message *message)
{
	const bt_stream *stream = bt_message_discarded_events_borrow_stream_const(message);
	struct open_stream *open = find_stream(self, stream);
	bool timed = bt_stream_class_discarded_events_have_default_clock_snapshots(
		bt_stream_borrow_class_const(stream));
	uint64_t count;

	/* With no count, they were lost before the stream's first packet. */
	if (!bt_message_discarded_events_get_count(message, &count) || !count ||
	    open->discarded_events)
		return;
	open->discarded_events = count;
	add_edge(self, open,
		 timed ? bt_message_discarded_events_borrow_beginning_default_clock_snapshot_const(
				 message)
		       : NULL,
		 GAP_BEGIN, count);
}

static void take_discarded_packets(struct babeltrace_reader *self, const bt_message *message)
{
	const bt_stream *stream = bt_message_discarded_packets_borrow_stream_const(message);
	struct open_stream *open = find_stream(self, stream);
	bool timed = bt_stream_class_discarded_packets_have_default_clock_snapshots(
		bt_stream_borrow_class_const(stream));
	uint64_t count;

	if (!bt_message_discarded_packets_get_count(message, &count) || !count ||
	    open->missing_packets)
		return;
	open->missing_packets = count;
	self->missing_packets += count;
	reader_report_missing_packets(self->host, self->missing_packets);
	add_edge(self, open,
		 timed ? bt_message_discarded_packets_borrow_beginning_default_clock_snapshot_const(
				 message)
		       : NULL,
		 GAP_BEGIN, count);
}

/* A live session says that nothing has happened up to some time. */
static void take_inactivity(struct babeltrace_reader *self, const bt_message *message)
{
	const bt_clock_snapshot *time =
		bt_message_message_iterator_inactivity_borrow_clock_snapshot_const(message);
	const bt_clock_class *clock = bt_clock_snapshot_borrow_clock_class_const(time);
	bool is_first = !self->batch->time_ns;

	/* A session's traces are of one boot, and none is known before its first packet. */
	move_to(self->batch, ctf_cycles_to_ns(bt_clock_snapshot_get_value(time),
					      bt_clock_class_get_frequency(clock)));
	/* Figures count from the first event. */
	if (is_first && self->batch->time_ns) {
		self->batch->cpu = EVENT_NO_CPU;
		batch_add(self->batch, EVENT_OTHER)->value = 0;
	}
}

static bool take_message(struct babeltrace_reader *self, const bt_message *message)
{
	switch (bt_message_get_type(message)) {
	case BT_MESSAGE_TYPE_EVENT:
		return take_event(self, message);
	case BT_MESSAGE_TYPE_STREAM_BEGINNING:
		return begin_stream(self, bt_message_stream_beginning_borrow_stream_const(message));
	case BT_MESSAGE_TYPE_STREAM_END:
		g_free(intmap_remove(
			&self->streams,
			(uintptr_t)bt_message_stream_end_borrow_stream_const(message)));
		break;
	case BT_MESSAGE_TYPE_PACKET_BEGINNING:
		begin_packet(self, message);
		break;
	case BT_MESSAGE_TYPE_PACKET_END:
		end_packet(self, message);
		break;
	case BT_MESSAGE_TYPE_DISCARDED_EVENTS:
		take_discarded_events(self, message);
		break;
	case BT_MESSAGE_TYPE_DISCARDED_PACKETS:
		take_discarded_packets(self, message);
		break;
	case BT_MESSAGE_TYPE_MESSAGE_ITERATOR_INACTIVITY:
		take_inactivity(self, message);
		break;
	}
	return true;
}

static bt_graph_simple_sink_component_consume_func_status consume(bt_message_iterator *iterator,
								  void *context)
{
	struct babeltrace_reader *self = context;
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
		if (!self->failure)
			take_message(self, messages[i]);
		bt_message_put_ref(messages[i]);
	}
	return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_OK;
}

static enum reader_status fill(struct trace_reader *reader, struct trace_batch *batch,
			       GError **error)
{
	struct babeltrace_reader *self = (struct babeltrace_reader *)reader;
	bt_graph_run_once_status status = BT_GRAPH_RUN_ONCE_STATUS_OK;

	self->batch = batch;
	/* A run takes a few messages, and not all of them make events. */
	for (int run = 0;
	     run < BATCH_EVENTS && !batch_is_full(batch->buffer, batch_limits_of(batch)) && !status;
	     run++) {
		status = bt_graph_run_once(self->graph);
		if (self->failure) {
			g_propagate_error(error, g_steal_pointer(&self->failure));
			return READER_FAILED;
		}
	}
	switch (status) {
	case BT_GRAPH_RUN_ONCE_STATUS_OK:
		return READER_MORE;
	case BT_GRAPH_RUN_ONCE_STATUS_AGAIN:
		return READER_WAITING;
	case BT_GRAPH_RUN_ONCE_STATUS_END:
		return READER_ENDED;
	default:
		graph_take_error(error);
		return READER_FAILED;
	}
}

static void free_reader(struct trace_reader *reader)
{
	struct babeltrace_reader *self = (struct babeltrace_reader *)reader;

	g_hash_table_unref(self->traces);
	bt_graph_put_ref(self->graph);
	bt_current_thread_clear_error();
	intmap_clear(&self->streams, g_free);
	g_byte_array_unref(self->bytes);
	translator_free(self->reader.translator);
	g_free(self);
}

static struct babeltrace_reader *new_reader(struct source_host *host)
{
	struct babeltrace_reader *self = g_new0(struct babeltrace_reader, 1);

	self->reader = (struct trace_reader){ .fill = fill, .free = free_reader };
	self->host = host;
	self->reader.translator = translator_new(host);
	self->traces = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)bt_trace_put_ref, NULL);
	self->bytes = g_byte_array_new();
	return self;
}

static struct trace_reader *with_graph(struct babeltrace_reader *self, bt_graph *graph)
{
	self->graph = graph;
	if (graph)
		return &self->reader;
	free_reader(&self->reader);
	return NULL;
}

struct trace_reader *babeltrace_open_files(struct source_host *host, const GPtrArray *folders,
					   GError **error)
{
	struct babeltrace_reader *self = new_reader(host);

	return with_graph(self,
			  graph_of_files(folders, (struct graph_sink){ consume, self }, error));
}

struct trace_reader *babeltrace_open_relay(struct source_host *host, const char *url,
					   GError **error)
{
	struct babeltrace_reader *self = new_reader(host);

	self->reader.live = true;
	return with_graph(self, graph_of_relay(url, (struct graph_sink){ consume, self }, error));
}
