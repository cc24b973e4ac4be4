/* SPDX-License-Identifier: MIT */
/* Works out which CPUs' events a recording lacks and when, and plays that as loss. */
#include "ingest/trace/replay_internal.h"

#define ENDS_EARLY "ends early"
#define NAMED_FILE_LIMIT 2

/* Plays an event that the recording does not hold. */
static void add_note(struct replay *replay, enum event_type type, uint16_t cpu, uint64_t time_ns,
		     uint64_t value)
{
	replay_play(replay, &(struct event){ .time_ns = time_ns,
					     .type = type,
					     .flags = EVENT_UNCOUNTED,
					     .cpu = cpu,
					     .value = value });
}

static void begin_loss(struct replay *replay, uint16_t cpu)
{
	if (replay->cpus[cpu] == CPU_LOSING || replay->cpus[cpu] == CPU_OFFLINE)
		return;
	replay->cpus[cpu] = CPU_LOSING;
	add_note(replay, EVENT_LOSS_BEGIN, cpu, replay->last_ns, 0);
}

void replay_bridge_gap(struct replay *replay, uint64_t time_ns)
{
	for (int cpu = 0; cpu < CPU_LIMIT; cpu++)
		if (replay->cpus[cpu] == CPU_ONLINE)
			begin_loss(replay, cpu);
	for (int cpu = 0; cpu < CPU_LIMIT; cpu++) {
		if (replay->cpus[cpu] != CPU_LOSING)
			continue;
		replay->cpus[cpu] = CPU_ONLINE;
		add_note(replay, EVENT_LOSS_END, cpu, time_ns, 0);
	}
	replay->resuming = false;
}

void replay_report_damage(struct replay *replay, struct recording_stream *stream)
{
	if (!stream->damage || stream->reported)
		return;
	stream->reported = true;
	if (replay->bad_files++ < NAMED_FILE_LIMIT)
		source_notice(
			replay->source.host, stream->path,
			"%s %s; where its events are missing, its CPU is unknown, and so are waits and sleeps",
			stream->path, stream->damage);
}

void replay_report_totals(const struct replay *replay)
{
	if (replay->bad_files > NAMED_FILE_LIMIT)
		source_notice(replay->source.host, "damage",
			      "the recording has %u more missing or damaged file%s",
			      replay->bad_files - NAMED_FILE_LIMIT,
			      replay->bad_files > NAMED_FILE_LIMIT + 1 ? "s" : "");
	if (replay->fds)
		fd_tracker_report(replay->fds, replay->source.host);
}

/*
 * Each CPU has a file in every segment, but nothing lists the CPUs. Events are missing that no file
 * explains: they were in the files that the numbering skips, or failing those, in the next one.
 */
static void add_missing_streams(struct replay *replay)
{
	const GArray *files = replay->recording->files;
	bool present[CPU_LIMIT] = { false };
	guint count = replay->streams->len;
	uint32_t end = 0;

	for (guint i = 0; i < count; i++)
		present[stream_at(replay, i)->cpu] = true;
	for (guint i = 0; i < files->len; i++)
		end = MAX(end, g_array_index(files, struct recording_file, i).cpu + 1);
	for (uint32_t cpu = 0; cpu < CPU_LIMIT && (cpu < end || count == replay->streams->len);
	     cpu++)
		if (!present[cpu] && replay->cpus[cpu] != CPU_OFFLINE)
			replay_add_missing_stream(replay, cpu);
}

/* CPU 0's file has the events that belong to no CPU. The classes can stand in for a few of them. */
static void begin_without_cpu_0(struct replay *replay)
{
	const struct recording_rules *rules = replay->batch.rules;
	struct event event = { replay->last_ns, EVENT_CAPTURE, EVENT_UNCOUNTED, EVENT_NO_CPU,
			       .name = 0 };

	event.capture.capabilities = recording_rules_capabilities(rules);
	event.capture.wall_offset_ns = rules->trace->clock.offset_ns;
	if (!replay->has_capture)
		replay_play(replay, &event);
	for (uint32_t id = 0; id < rules->count; id++) {
		const struct recording_rule *rule = &rules->by_id[id];
		const char *name = recording_rule_syscall(rule);

		event.type = EVENT_NAME;
		event.naming = (typeof(event.naming)){ .space = NAME_SYSCALL,
						       .id = rule->annotation->syscall,
						       .text = name };
		if (name)
			replay_play(replay, &event);
	}
	add_note(replay, EVENT_BEGIN, EVENT_NO_CPU, replay->last_ns, 0);
	replay->begun = true;
}

/*
 * Begins the loss of each CPU whose file lacks the events before this time, and returns whether
 * there is one. A file that looks whole counts only if it ended before `ended_by_ns`.
 */
static bool lose_streams(struct replay *replay, uint64_t time_ns, uint64_t ended_by_ns)
{
	bool found = false;

	for (guint i = 0; i < replay->streams->len; i++) {
		struct recording_stream *stream = stream_at(replay, i);
		bool in_gap = stream->gap_to_ns && stream->gap_from_ns <= time_ns;
		bool ended = stream->ended && stream->time_ns <= time_ns &&
			     (stream->damage || stream->end_ns < ended_by_ns);

		if (!in_gap && !ended)
			continue;
		if (!stream->damage && replay->recording->env.closed)
			stream->damage = ENDS_EARLY;
		found = true;
		replay_report_damage(replay, stream);
		if (!stream->cpu && !replay->begun)
			begin_without_cpu_0(replay);
		begin_loss(replay, stream->cpu);
		if (in_gap && stream->gap_to_ns != UINT64_MAX)
			replay->gap_end_ns =
				MIN(replay->gap_end_ns ?: UINT64_MAX, stream->gap_to_ns);
		else
			replay->lacks_stream = true;
	}
	return found;
}

void replay_mark_missing(struct replay *replay, uint64_t time_ns)
{
	for (guint i = 0; i < replay->streams->len; i++)
		recording_stream_check_overdue(stream_at(replay, i), time_ns);
	if (!lose_streams(replay, time_ns, time_ns) &&
	    !lose_streams(replay, time_ns, time_ns + 1)) {
		add_missing_streams(replay);
		lose_streams(replay, time_ns, time_ns);
	}
	if (replay->missing)
		add_note(replay, EVENT_DROPPED, EVENT_NO_CPU, replay->last_ns, replay->missing);
	replay->missing = 0;
	replay->lacks_start = false;
}

void replay_end_gaps(struct replay *replay, uint64_t time_ns)
{
	replay->gap_end_ns = 0;
	for (guint i = 0; i < replay->streams->len; i++) {
		struct recording_stream *stream = stream_at(replay, i);

		if (!stream->gap_to_ns || replay->cpus[stream->cpu] != CPU_LOSING)
			continue;
		if (stream->gap_to_ns > time_ns) {
			replay->gap_end_ns =
				MIN(replay->gap_end_ns ?: UINT64_MAX, stream->gap_to_ns);
			continue;
		}
		stream->gap_to_ns = 0;
		replay->cpus[stream->cpu] = CPU_ONLINE;
		add_note(replay, EVENT_LOSS_END, stream->cpu, time_ns, 0);
	}
}

void replay_check_end(struct replay *replay)
{
	const struct recording *recording = replay->recording;

	if (replay->streams->len && replay->next_file == recording->files->len &&
	    recording->env.closed && !replay->end_seen && !stream_at(replay, 0)->damage)
		stream_at(replay, 0)->damage = ENDS_EARLY;
}

void replay_lose_segments(struct replay *replay, uint32_t segments, uint32_t events)
{
	if (replay->bad_files++ < NAMED_FILE_LIMIT)
		source_notice(
			replay->source.host, "segments",
			"%s lacks the files of %u segment%s before segment %u; that time is unknown",
			replay->recording->path, segments, segments > 1 ? "s" : "",
			replay->segment);
	if (events <= INT32_MAX)
		add_note(replay, EVENT_DROPPED, EVENT_NO_CPU, replay->last_ns, events);
}
