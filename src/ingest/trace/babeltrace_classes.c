/* SPDX-License-Identifier: MIT */
#include "ingest/trace/babeltrace_classes.h"

#include "base/clock.h"

/* NULL if it is empty. */
static const char *keep_text(struct babeltrace_channel *channel, struct ctf_pool *pool)
{
	const char *text = channel_take_text(channel);

	return *text ? g_string_chunk_insert_const(pool->strings, text) : NULL;
}

struct ctf_trace *classes_take_trace(struct babeltrace_channel *channel)
{
	struct ctf_trace *trace = ctf_trace_new();
	uint64_t frequency = channel_take_number(channel);

	if (frequency) {
		uint64_t seconds = channel_take_number(channel);
		uint64_t cycles = channel_take_number(channel);

		trace->clock.frequency = frequency;
		trace->clock.offset_ns =
			(int64_t)(seconds * NS_PER_S + ctf_clock_ns(&trace->clock, cycles));
		trace->clock.uuid = keep_text(channel, &trace->pool);
	}
	while (channel_has_more(channel)) {
		char *key = g_strdup(channel_take_text(channel));

		g_hash_table_insert(trace->env, key, g_strdup(channel_take_text(channel)));
	}
	return trace;
}

static void take_labels(struct babeltrace_channel *channel, struct ctf_pool *pool,
			struct ctf_type *type)
{
	g_autoptr(GArray) labels = g_array_new(false, false, sizeof(struct ctf_label));

	while (channel_take_number(channel)) {
		const char *name = keep_text(channel, pool) ?: "";
		uint64_t lower = channel_take_number(channel);
		uint64_t upper = channel_take_number(channel);
		struct ctf_label label = { name, lower, upper };

		g_array_append_val(labels, label);
	}
	if (!labels->len)
		return;

	size_t size = labels->len * sizeof(struct ctf_label);

	type->labels = memcpy(ctf_pool_alloc(pool, size), labels->data, size);
	type->label_count = labels->len;
}

static bool take_type(struct babeltrace_channel *channel, struct ctf_pool *pool,
		      struct ctf_type *type, unsigned int depth, GError **error)
{
	type->align_bits = 8;
	type->kind = channel_take_number(channel);
	if (type->kind != CTF_STRUCT && type->kind != CTF_VARIANT && type->kind != CTF_SEQUENCE) {
		type->size_bits = channel_take_number(channel);
		type->is_signed = channel_take_number(channel);
		type->hex = channel_take_number(channel);
		take_labels(channel, pool, type);
		return true;
	}
	if (depth == CTF_DEPTH_LIMIT)
		return error_set(error, ERROR_FAILED, "types nest deeper than the limit of %d",
				 CTF_DEPTH_LIMIT);
	type->member_count = channel_take_number(channel);
	type->members = ctf_pool_types(pool, type->member_count, error);
	for (uint32_t i = 0; type->members && i < type->member_count; i++) {
		type->members[i].name = keep_text(channel, pool);
		if (!take_type(channel, pool, &type->members[i], depth + 1, error))
			return false;
	}
	return type->members;
}

/* A class of streams and one of events have two scopes each. */
static bool take_scopes(struct babeltrace_channel *channel, struct ctf_pool *pool,
			const struct ctf_layout *layouts[2], GError **error)
{
	for (int i = 0; i < 2; i++) {
		struct ctf_type type = { 0 };

		if (!take_type(channel, pool, &type, 0, error))
			return false;
		layouts[i] = ctf_layout_new(pool, &type, CTF_PAYLOAD_SCOPE, CTF_HOST_ORDER, error);
		if (!layouts[i])
			return false;
	}
	return true;
}

bool classes_take_stream(struct babeltrace_channel *channel, struct ctf_trace *trace, uint64_t id,
			 GError **error)
{
	const struct ctf_layout *layouts[2];
	struct ctf_stream_class *stream;

	if (intmap_get(&trace->streams, id))
		return true;
	if (!take_scopes(channel, &trace->pool, layouts, error))
		return false;
	stream = ctf_trace_add_stream(trace, id);
	stream->packet_context = layouts[0];
	stream->event_context = layouts[1];
	ctf_stream_prepare(stream);
	return true;
}

bool classes_take_event(struct babeltrace_channel *channel, struct ctf_stream_class *stream,
			GError **error)
{
	uint64_t id = channel_take_number(channel);
	const char *name = channel_take_text(channel);
	const struct ctf_layout *layouts[2];
	struct ctf_event_class *class;

	if (ctf_stream_event(stream, id))
		return true;
	if (!take_scopes(channel, &stream->trace->pool, layouts, error))
		return false;
	class = ctf_stream_add_event(stream, id, *name ? name : "unnamed");
	class->scopes[CTF_EVENT_CONTEXT] = layouts[0];
	class->scopes[CTF_PAYLOAD] = layouts[1];
	return true;
}
