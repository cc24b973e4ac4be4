/* SPDX-License-Identifier: MIT */
#include "export/perfetto/perfetto_internal.h"

struct perfetto *perfetto_new(struct state *state, char *const *spans)
{
	struct perfetto *perfetto = g_new0(struct perfetto, 1);

	perfetto->state = state;
	perfetto->spans = spans;
	perfetto->span_count = spans ? g_strv_length((char **)spans) : 0;
	perfetto->out = g_string_new(NULL);
	perfetto->cpus = g_ptr_array_new_with_free_func(perfetto_cpu_free);
	return perfetto;
}

void perfetto_free(struct perfetto *perfetto)
{
	if (!perfetto)
		return;
	g_string_free(perfetto->out, true);
	g_ptr_array_unref(perfetto->cpus);
	intmap_clear(&perfetto->threads, g_free);
	intmap_clear(&perfetto->event_roles, g_free);
	intmap_clear(&perfetto->counters, NULL);
	g_clear_pointer(&perfetto->last_interval, snapshot_unref);
	g_free(perfetto);
}

GString *perfetto_take_bytes(struct perfetto *perfetto)
{
	GString *bytes = perfetto->out;

	perfetto_flush_cpus(perfetto);
	if (!bytes->len)
		return NULL;
	perfetto->out = g_string_sized_new(bytes->len);
	return bytes;
}

static void begin(struct perfetto *perfetto)
{
	perfetto->begun = true;
	perfetto->begin_ns = perfetto->now_ns;
	packet_add_clocks(perfetto->out, perfetto->now_ns, perfetto->wall_offset_ns);
	perfetto->findings_track = perfetto_new_track(perfetto);
	track_add(perfetto->out, perfetto->now_ns, perfetto->findings_track, 0, "Findings", false);
	perfetto_add_marker(perfetto, "Start");
	perfetto_begin_cpus(perfetto);
}

static void end(struct perfetto *perfetto)
{
	if (perfetto->last_interval)
		perfetto_add_stalls(perfetto, perfetto->last_interval, true);
	perfetto_add_marker(perfetto, "End");
}

/* The end of any slice that is open may be among the events that are missing. */
static void end_open_slices(struct perfetto *perfetto, bool spans_too)
{
	intmap_for_each(entry, &perfetto->threads) {
		perfetto_end_syscall(perfetto, entry->value);
		if (spans_too)
			perfetto_end_spans(perfetto, entry->value);
	}
}

static void add_capture_event(struct perfetto *perfetto, const struct event *event)
{
	if (event->type == EVENT_CAPTURE && event->capture.wall_offset_ns)
		packet_add_clocks(perfetto->out, perfetto->now_ns, event->capture.wall_offset_ns);
	if (event->type == EVENT_END) {
		end(perfetto);
	} else if (event->type == EVENT_CAPTURE && event->capture.shed & CAPABILITY_SYSCALLS) {
		end_open_slices(perfetto, false);
		perfetto_add_marker(perfetto, "Syscalls were shed for their overhead");
	} else if (event->type == EVENT_LOSS_BEGIN || event->type == EVENT_DROPPED) {
		end_open_slices(perfetto, true);
		perfetto_add_marker(perfetto, "Events were lost");
	}
}

static void add_event(struct perfetto *perfetto, const struct event *event)
{
	if (event_is(event->type, EVENT_CLASS_SYSCALL))
		perfetto_add_syscall(perfetto, event);
	else if (event_is(event->type, EVENT_CLASS_CAPTURE))
		add_capture_event(perfetto, event);
	if (event->cpu != EVENT_NO_CPU)
		perfetto_add_cpu_event(perfetto, event);
	if (event->name)
		perfetto_add_named_event(perfetto, event);
}

static void feed_before_begin(struct perfetto *perfetto, const struct event *event)
{
	state_feed(perfetto->state, event, 1);
	if (event->cpu != EVENT_NO_CPU)
		perfetto_note_cpu(perfetto, event->cpu);
	if (event->type == EVENT_CAPTURE && event->capture.wall_offset_ns)
		perfetto->wall_offset_ns = event->capture.wall_offset_ns;
	else if (event->type == EVENT_BEGIN && !perfetto->begins_later)
		begin(perfetto);
}

void perfetto_begin_later(struct perfetto *perfetto)
{
	perfetto->begins_later = true;
}

void perfetto_begin_at(struct perfetto *perfetto, uint64_t time_ns)
{
	perfetto->now_ns = MAX(perfetto->now_ns, time_ns);
	begin(perfetto);
}

void perfetto_feed(void *context, const struct event *events, uint32_t count)
{
	struct perfetto *perfetto = context;

	for (const struct event *event = events; event < events + count; event++) {
		perfetto->now_ns = MAX(perfetto->now_ns, event->time_ns);
		if (!perfetto->begun) {
			feed_before_begin(perfetto, event);
			continue;
		}
		if (event->type == EVENT_SWITCH && event->cpu != EVENT_NO_CPU)
			perfetto_feed_switch(perfetto, event);
		else
			state_feed(perfetto->state, event, 1);
		add_event(perfetto, event);
	}
}

void perfetto_add_interval(struct perfetto *perfetto, struct snapshot *snapshot)
{
	perfetto->now_ns = MAX(perfetto->now_ns, snapshot->end_ns);
	perfetto_add_stalls(perfetto, snapshot, false);
	perfetto_add_findings(perfetto, snapshot);
	perfetto_add_counters(perfetto, snapshot);
	perfetto_forget_exited(perfetto);
	g_clear_pointer(&perfetto->last_interval, snapshot_unref);
	perfetto->last_interval = snapshot_ref(snapshot);
}
