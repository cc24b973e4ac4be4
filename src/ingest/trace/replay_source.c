/* SPDX-License-Identifier: MIT */
#include "ingest/trace/replay_source.h"

#include "ingest/trace/replay_internal.h"

static void follow_fds(struct replay *replay, struct event *event)
{
	struct trace_batch batch = { replay->batch.buffer, event->time_ns, event->cpu, 0 };
	struct call *call = &event->call;

	if (event->type == EVENT_NAME && event->naming.space == NAME_SYSCALL) {
		replay->syscalls[event->naming.id] = syscall_traits_of(event->naming.text);
	} else if (event->type != EVENT_SYSCALL_ENTER) {
		fd_tracker_follow(replay->fds, event);
	} else if (call->has_args && call->id < SYSCALL_ID_LIMIT && !call->in_file &&
		   !call->out_file) {
		const struct syscall_traits *traits = &replay->syscalls[call->id];

		call->in_file =
			fd_tracker_arg_handle(replay->fds, call->args, traits->in_arg, &batch);
		call->out_file =
			fd_tracker_arg_handle(replay->fds, call->args, traits->out_arg, &batch);
	}
}

void replay_play(struct replay *replay, struct event *event)
{
	if (replay->fds)
		follow_fds(replay, event);
	*event_buffer_add(replay->batch.buffer, EVENT_OTHER, 0, 0, 0) = *event;
}

/* Returns whether the event is to be played. */
static bool inspect(struct replay *replay, const struct event *event)
{
	struct source_host *host = replay->source.host;
	bool begun = replay->begun;

	switch (event->type) {
	case EVENT_CAPTURE:
		replay->has_capture = true;
		return true;
	case EVENT_BEGIN:
		replay->begun = true;
		return !begun;
	case EVENT_END:
		replay->end_seen = true;
		return replay->rule_sets->len == replay->recordings->len;
	case EVENT_NAME:
		if (event->naming.space == NAME_EVENT)
			host->last_event_id = MAX(host->last_event_id, event->naming.id);
		return true;
	case EVENT_CPU:
	case EVENT_LOSS_END:
	case EVENT_LOSS_BEGIN:
		if (event->cpu == EVENT_NO_CPU)
			return false;
		replay->cpus[event->cpu] =
			event->type == EVENT_LOSS_BEGIN ? CPU_LOSING : CPU_ONLINE;
		if (event->type == EVENT_CPU && !event->value)
			replay->cpus[event->cpu] = CPU_OFFLINE;
		return true;
	default:
		return true;
	}
}

/* Rewrites a batch that has empty slots, or events that cannot go to the merge as they are. */
static void edit_batch(struct replay *replay)
{
	const struct recording_batch *batch = &replay->batch;

	memcpy(replay->unedited, batch->buffer->events, sizeof(replay->unedited));
	for (uint32_t slot = 0; slot < BATCH_EVENTS; slot++) {
		struct event *event = &replay->unedited[slot];
		uint8_t action = batch->actions[slot];

		if (action == REPLAY_NOTHING)
			continue;
		replay->last_ns = replay->last_ns ? replay->last_ns : event->time_ns;
		replay->missing += batch->first + slot - replay->next_number;
		replay->next_number = batch->first + slot + 1;
		if (replay->resuming)
			replay_bridge_gap(replay, event->time_ns);
		if (replay->missing || replay->lacks_start)
			replay_mark_missing(replay, event->time_ns);
		if (replay->gap_end_ns && event->time_ns >= replay->gap_end_ns)
			replay_end_gaps(replay, event->time_ns);
		if (replay->needs_statedump)
			action &= ~REPLAY_STATEDUMP;
		if (action == REPLAY_PASS || (action == REPLAY_INSPECT && inspect(replay, event)))
			replay_play(replay, event);
		else if (action == REPLAY_FD_CHANGE)
			fd_tracker_change(replay->fds, event->cpu, event->indirect);
		replay->last_ns = event->time_ns;
	}
}

/* The lowest number that a stream has next, counting from `from`. False if all have ended. */
static bool find_first(struct replay *replay, uint32_t from, uint32_t *first)
{
	bool found = false;

	for (guint i = 0; i < replay->streams->len; i++) {
		uint32_t number;

		if (recording_stream_peek(stream_at(replay, i), &replay->batch, &number) &&
		    (!found || number - from < *first - from)) {
			*first = number;
			found = true;
		}
	}
	return found;
}

static void close_segment(struct replay *replay)
{
	for (guint i = 0; i < replay->streams->len; i++) {
		replay_report_damage(replay, stream_at(replay, i));
		/* A trace says nothing of its CPUs, so its recording's first segment does not. */
		if (replay->cpus[stream_at(replay, i)->cpu] == CPU_UNHEARD_OF)
			replay->cpus[stream_at(replay, i)->cpu] = CPU_ONLINE;
		replay->played_bytes += stream_at(replay, i)->reader.packet_end;
		recording_stream_clear(stream_at(replay, i), replay->batch.buffer);
	}
	g_array_set_size(replay->streams, 0);
}

static bool open_recording(struct replay *replay)
{
	struct recording_rules *rules;

	if (replay->failure || replay->rule_sets->len == replay->recordings->len)
		return false;
	rules = recording_read_rules(replay->recordings->pdata[replay->rule_sets->len],
				     &replay->failure);
	if (!rules)
		return false;
	replay->recording = replay->recordings->pdata[replay->rule_sets->len];
	replay->next_file = 0;
	replay->end_seen = false;
	replay->batch.rules = rules;
	g_ptr_array_add(replay->rule_sets, rules);
	if (rules->has_fd_changes && !replay->fds)
		replay->fds = fd_tracker_new();
	if (rules->unknown_names)
		source_notice(replay->source.host, "newer",
			      "%s was made by a newer tracetop; these events are left out: %s",
			      replay->recording->path, rules->unknown_names);
	if (!replay->recording->env.closed)
		source_notice(replay->source.host, "unclosed",
			      "%s was not closed, so it may lack its last moments",
			      replay->recording->path);
	return true;
}

static void add_stream(struct replay *replay, const struct recording_file *file, const char *damage)
{
	struct recording_stream stream;

	recording_stream_init(&stream, recording_file_path(replay->recording, file),
			      file->compressed, file->bytes, file->cpu);
	stream.damage = damage;
	stream.ended = damage;
	g_array_append_val(replay->streams, stream);
}

void replay_add_missing_stream(struct replay *replay, uint32_t cpu)
{
	add_stream(replay, &(struct recording_file){ .segment = replay->segment, .cpu = cpu },
		   STREAM_MISSING);
}

static bool open_segment(struct replay *replay)
{
	const struct recording_file *files;
	uint32_t first, skipped;
	bool is_first;

	if (replay->next_file == replay->recording->files->len && !open_recording(replay))
		return false;
	files = (const struct recording_file *)replay->recording->files->data;
	is_first = !replay->next_file;
	skipped = is_first ? 0 : files[replay->next_file].segment - replay->segment - 1;
	replay->segment = files[replay->next_file].segment;
	replay->lacks_start = files[replay->next_file].cpu || !files[replay->next_file].bytes;
	if (files[replay->next_file].cpu)
		replay_add_missing_stream(replay, 0);
	for (; replay->next_file < replay->recording->files->len &&
	       files[replay->next_file].segment == replay->segment;
	     replay->next_file++)
		add_stream(replay, &files[replay->next_file], NULL);

	/* The streams' first numbers are close together, but may lie on both sides of a wrap. */
	if (!find_first(replay, 0, &first) || !find_first(replay, first - INT32_MAX, &first))
		return true;
	replay->needs_statedump = is_first || replay->lacks_stream || replay->gap_end_ns ||
				  first != replay->next_number;
	replay->resuming |= replay->needs_statedump;
	if (skipped)
		replay_lose_segments(replay, skipped, first - replay->next_number);
	replay->lacks_stream = false;
	replay->gap_end_ns = 0;
	replay->next_number = first;
	return true;
}

static void play_batch(struct replay *replay)
{
	struct recording_batch *batch = &replay->batch;

	event_buffer_reserve(batch->buffer, BATCH_EVENTS);
	batch->has_special = false;
	memset(batch->actions, REPLAY_NOTHING, sizeof(batch->actions));
	for (guint i = 0; i < replay->streams->len; i++)
		recording_stream_fill(stream_at(replay, i), batch);
	if (memchr(batch->actions, REPLAY_NOTHING, BATCH_EVENTS) || batch->has_special ||
	    replay->resuming || replay->gap_end_ns || replay->fds ||
	    batch->first != replay->next_number) {
		edit_batch(replay);
		return;
	}
	batch->buffer->end += BATCH_EVENTS;
	replay->next_number += BATCH_EVENTS;
	replay->last_ns = batch->buffer->end[-1].time_ns;
}

/* Each file is in order of time, but damage can put the files at odds with each other. */
static void keep_in_order(struct replay *replay, const struct event_buffer *buffer)
{
	uint64_t latest_ns = replay->latest_ns;

	for (struct event *event = buffer->events, *end = buffer->end; event < end;
	     latest_ns = event++->time_ns)
		if (G_UNLIKELY(event->time_ns < latest_ns))
			event->time_ns = latest_ns;
	replay->latest_ns = latest_ns;
}

static bool fill_buffer(void *context, struct event_buffer *buffer, double *fraction)
{
	struct replay *replay = context;
	uint64_t bytes;
	bool more = true;

	replay->batch.buffer = buffer;
	if (find_first(replay, replay->next_number, &replay->batch.first)) {
		play_batch(replay);
	} else {
		replay_check_end(replay);
		close_segment(replay);
		more = open_segment(replay);
	}
	keep_in_order(replay, buffer);
	if (!more)
		replay_report_totals(replay);
	bytes = replay->played_bytes;
	for (guint i = 0; i < replay->streams->len; i++)
		bytes += stream_at(replay, i)->reader.packet_end;
	*fraction = (double)bytes / (double)MAX(replay->total_bytes, 1);
	return more;
}

static bool replay_poll(struct source *source, uint64_t now_ns, struct source_progress *progress,
			GError **error)
{
	struct replay *replay = (struct replay *)source;

	(void)now_ns;
	if (readahead_has_ended(replay->readahead) && replay->failure) {
		g_propagate_error(error, g_error_copy(replay->failure));
		return false;
	}
	progress->ended = true;
	progress->has_begin = true;
	progress->fraction = readahead_fraction(replay->readahead);
	return true;
}

static void replay_close(struct source *source)
{
	struct replay *replay = (struct replay *)source;

	readahead_free(replay->readahead);
	replay->batch.buffer = NULL;
	close_segment(replay);
	g_array_unref(replay->streams);
	g_ptr_array_unref(replay->rule_sets);
	g_ptr_array_unref(replay->recordings);
	fd_tracker_free(replay->fds);
	g_clear_error(&replay->failure);
	g_free(replay);
}

static const struct source_ops replay_ops = {
	.name = "ctf",
	.recorded = true,
	.seekable = true,
	.poll = replay_poll,
	.close = replay_close,
};

struct source *replay_source_open(struct source_host *host, GError **error)
{
	GPtrArray *recordings =
		host->config->input ? recordings_find(host->config->input, error) : NULL;
	struct replay *replay;

	if (!recordings)
		return NULL;
	replay = g_new0(struct replay, 1);
	replay->source = (struct source){ &replay_ops, host };
	replay->recordings = recordings;
	replay->rule_sets = g_ptr_array_new_with_free_func((GDestroyNotify)recording_rules_free);
	replay->streams = g_array_new(FALSE, FALSE, sizeof(struct recording_stream));
	for (guint i = 0; i < recordings->len; i++) {
		const GArray *files = ((struct recording *)recordings->pdata[i])->files;

		for (guint j = 0; j < files->len; j++)
			replay->total_bytes += g_array_index(files, struct recording_file, j).bytes;
	}
	replay->readahead = readahead_new(host->merge, fill_buffer, replay);
	if (open_recording(replay))
		return &replay->source;
	g_propagate_error(error, g_steal_pointer(&replay->failure));
	replay_close(&replay->source);
	return NULL;
}
