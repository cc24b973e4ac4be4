/* SPDX-License-Identifier: MIT */
/* Applications' events, spans and counters. */
#include <inttypes.h>

#include "base/span_spec.h"
#include "export/perfetto/perfetto_internal.h"

/* This bounds the slices of a span whose end never comes. */
#define SPAN_DEPTH_LIMIT 1024

/* What the events of one name mean. */
struct event_role {
	bool is_edge;
	uint8_t edges[]; /* as in struct perfetto_thread's `spans` */
};

static const struct event_role *role_of(struct perfetto *perfetto, uint32_t id, const char *name)
{
	static const char functions[] =
		"lttng_ust_cyg_profile*:func_entry,lttng_ust_cyg_profile*:func_exit";
	struct event_role *role = intmap_get(&perfetto->event_roles, id);

	if (role)
		return role;
	role = g_malloc0(sizeof(*role) + perfetto->span_count + 1);
	for (uint32_t i = 0; i <= perfetto->span_count; i++) {
		role->edges[i] =
			span_edges(i < perfetto->span_count ? perfetto->spans[i] : functions, name);
		role->is_edge |= role->edges[i] != 0;
	}
	intmap_put(&perfetto->event_roles, id, role);
	return role;
}

/* NULL if it is not selected. */
static struct perfetto_thread *emitter_of(struct perfetto *perfetto, const struct event *event)
{
	const struct app_event nobody = { .local_tid = ID_UNKNOWN, .local_pid = ID_UNKNOWN };
	const struct app_event *app =
		event->type == EVENT_APP && !event->app.foreign ? &event->app : &nobody;
	const struct thread_identity *identity =
		event->type == EVENT_TRACEPOINT && event->task.tid > 0
			? state_thread(perfetto->state, event->task.tid)
			: state_current(perfetto->state, event->cpu);
	char comm[COMM_SIZE] = "";

	if (identity && (app->local_tid <= 0 || identity->self.tid == app->local_tid))
		return identity->selected ? perfetto_thread_of(perfetto, identity) : NULL;
	if (app->comm)
		memcpy(comm, app->comm, COMM_SIZE - 1);
	if (!state_selects(perfetto->state, app->local_pid, comm))
		return NULL;
	if (app->local_tid <= 0)
		return perfetto_thread_named(perfetto, UNKNOWN_TID, UNKNOWN_TID, "[unknown]");
	return intmap_get(&perfetto->threads, app->local_tid)
		       ?: perfetto_thread_named(perfetto, app->local_tid, app->local_pid, comm);
}

static uint32_t decode_payload(struct perfetto *perfetto, const struct event *event)
{
	const struct payload_decoder *decoder = event->payload.decoder;

	return decoder ? decoder->decode(decoder, event->payload.data, event->payload.size,
					 perfetto->fields)
		       : 0;
}

static void add_with_payload(struct perfetto *perfetto, const struct event *event, uint64_t track,
			     enum track_event_type type, const char *name)
{
	struct open_packet packet =
		track_event_begin(perfetto->out, perfetto->now_ns, track, type, name);
	g_autoptr(GString) text = g_string_new(NULL);

	fields_append_text(text, perfetto->fields, decode_payload(perfetto, event), CHARSET_UTF8);
	if (text->len)
		track_event_add_text(packet, type == TRACK_SLICE_END ? "end" : "payload",
				     text->str);
	packet_end(packet);
}

/* The caller frees it. */
static char *function_address(struct perfetto *perfetto, const struct event *event)
{
	uint32_t count = decode_payload(perfetto, event);

	for (uint32_t i = 0; i < count; i++)
		if (!g_strcmp0(perfetto->fields[i].name, "addr"))
			return g_strdup_printf("0x%" PRIx64, perfetto->fields[i].as_unsigned);
	return g_strdup("function");
}

/* Spans need not nest with each other or with syscalls, so each kind has a track of its own. */
static void begin_span(struct perfetto *perfetto, struct perfetto_thread *thread, uint32_t index,
		       const struct event *event)
{
	struct span_track *span = &thread->spans[index];
	bool is_function = index == perfetto->span_count;
	const char *kind = is_function ? "Functions" : perfetto->spans[index];
	g_autofree char *address = is_function ? function_address(perfetto, event) : NULL;

	if (!span->track) {
		span->track = perfetto_new_track(perfetto);
		track_add(perfetto->out, perfetto->now_ns, span->track, thread->track, kind, false);
	}
	if (span->depth++ < SPAN_DEPTH_LIMIT)
		add_with_payload(perfetto, event, span->track, TRACK_SLICE_BEGIN, address ?: kind);
}

void perfetto_add_named_event(struct perfetto *perfetto, const struct event *event)
{
	const char *name = state_name(perfetto->state, NAME_EVENT, event->name);

	if (!name || event->flags & EVENT_UNCOUNTED)
		return;

	const struct event_role *role = role_of(perfetto, event->name, name);
	/* A trace may name the kernel's own events too, and those have their tracks already. */
	bool has_no_track = event_is(event->type, EVENT_CLASS_NAMED);
	struct perfetto_thread *thread =
		has_no_track || role->is_edge ? emitter_of(perfetto, event) : NULL;

	if (!thread)
		return;
	/* Only the events of one thread make a span. */
	if (!role->is_edge || thread->tid == UNKNOWN_TID) {
		add_with_payload(perfetto, event, thread->track, TRACK_INSTANT, name);
		return;
	}
	for (uint32_t i = 0; i <= perfetto->span_count; i++) {
		struct span_track *span = &thread->spans[i];

		if (role->edges[i] & SPAN_ENDS && span->depth && --span->depth < SPAN_DEPTH_LIMIT)
			add_with_payload(perfetto, event, span->track, TRACK_SLICE_END, NULL);
		if (role->edges[i] & SPAN_BEGINS)
			begin_span(perfetto, thread, i, event);
	}
}

void perfetto_end_spans(struct perfetto *perfetto, struct perfetto_thread *thread)
{
	for (uint32_t i = 0; i <= perfetto->span_count; i++) {
		struct span_track *span = &thread->spans[i];

		for (span->depth = MIN(span->depth, SPAN_DEPTH_LIMIT); span->depth; span->depth--)
			track_end_slice(perfetto->out, perfetto->now_ns, span->track);
	}
}

static uint64_t add_counter_track(struct perfetto *perfetto, const struct counter_record *counter)
{
	const struct app_owner *owner = &counter->owner;
	uint64_t parent =
		owner->pid > 0 ? perfetto_process_track(perfetto, owner->pid, owner->comm) : 0;
	uint64_t track = perfetto_new_track(perfetto);
	g_autofree char *name = g_strdup_printf("%s:%s", counter->provider, counter->name);

	track_add(perfetto->out, perfetto->now_ns, track, parent, name, true);
	return track;
}

void perfetto_add_counters(struct perfetto *perfetto, const struct snapshot *snapshot)
{
	struct intmap earlier = perfetto->counters;

	perfetto->counters = (struct intmap){ 0 };
	for (uint32_t i = 0; snapshot->apps && i < snapshot->apps->counter_count; i++) {
		const struct counter_record *counter = &snapshot->apps->counters[i];

		if (!counter->owner.selected)
			continue;

		uint64_t track = GPOINTER_TO_SIZE(intmap_get(&earlier, counter->id))
					 ?: add_counter_track(perfetto, counter);

		intmap_put(&perfetto->counters, counter->id, GSIZE_TO_POINTER(track));
		track_set_counter(perfetto->out, snapshot->end_ns, track, counter->value);
	}
	intmap_clear(&earlier, NULL);
}
