/* SPDX-License-Identifier: MIT */
/* Parses TSDL's top-level declarations, and makes classes of them. */
#include "ctf/tsdl.h"

#include <inttypes.h>

#include "base/clock.h"

enum block_kind {
	TRACE_BLOCK,
	ENV_BLOCK,
	CLOCK_BLOCK,
	STREAM_BLOCK,
	EVENT_BLOCK,
	CALLSITE_BLOCK
};

enum block_scope {
	PACKET_HEADER,
	PACKET_CONTEXT,
	EVENT_HEADER,
	EVENT_CONTEXT,
	CONTEXT,
	FIELDS
};

static const struct {
	const char *key;
	const char *path;
} scope_names[] = {
	[PACKET_HEADER] = { "packet.header", "trace.packet.header" },
	[PACKET_CONTEXT] = { "packet.context", "stream.packet.context" },
	[EVENT_HEADER] = { "event.header", CTF_HEADER_SCOPE },
	[EVENT_CONTEXT] = { "event.context", "stream.event.context" },
	[CONTEXT] = { "context", "event.context" },
	[FIELDS] = { "fields", CTF_PAYLOAD_SCOPE },
};

/* The attributes of a trace, env, clock, stream or event block. */
struct block {
	enum block_kind kind;
	struct tsdl_value name, id, stream_id, uuid, major, byte_order, freq, offset_s, offset;
	bool has_stream_id;
	const struct ctf_type *scopes[G_N_ELEMENTS(scope_names)];
};

struct tsdl *tsdl_new(struct ctf_trace *trace)
{
	struct tsdl *tsdl = g_new0(struct tsdl, 1);

	tsdl->trace = trace;
	tsdl->blocks = g_array_new(false, false, sizeof(struct block));
	return tsdl;
}

void tsdl_free(struct tsdl *tsdl)
{
	if (!tsdl)
		return;
	g_clear_pointer(&tsdl->names[0], g_hash_table_unref);
	g_array_unref(tsdl->blocks);
	g_free(tsdl);
}

static void set_value(struct block *block, const char *key, const struct tsdl_value *value)
{
	const struct {
		const char *key;
		struct tsdl_value *place;
	} places[] = {
		{ "name", &block->name },	    { "id", &block->id },
		{ "stream_id", &block->stream_id }, { "uuid", &block->uuid },
		{ "major", &block->major },	    { "byte_order", &block->byte_order },
		{ "freq", &block->freq },	    { "offset_s", &block->offset_s },
		{ "offset", &block->offset },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
		if (!strcmp(key, places[i].key))
			*places[i].place = *value;
	block->has_stream_id |= !strcmp(key, "stream_id");
}

static bool set_env(struct tsdl *tsdl, const char *key, const struct tsdl_value *value)
{
	g_hash_table_insert(tsdl->trace->env, g_strdup(key),
			    value->text ? g_strdup(value->text)
					: g_strdup_printf("%" PRId64, (int64_t)value->number));
	return ctf_pool_charge(&tsdl->trace->pool, 1, tsdl->error);
}

static bool parse_scope(struct tsdl *tsdl, struct block *block, const char *key)
{
	struct ctf_type *type = ctf_pool_types(&tsdl->trace->pool, 1, tsdl->error);

	if (!type || !tsdl_type(tsdl, type))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(scope_names); i++)
		if (!strcmp(key, scope_names[i].key))
			block->scopes[i] = type;
	return true;
}

static bool parse_entry(struct tsdl *tsdl, struct block *block)
{
	struct tsdl_value value;
	struct ctf_type type;
	const char *key;

	if (tsdl_at_alias(tsdl))
		return tsdl_alias(tsdl);
	if (tsdl_is(tsdl, "struct") || tsdl_is(tsdl, "variant") || tsdl_is(tsdl, "enum"))
		return tsdl_type(tsdl, &type);
	key = tsdl_path(tsdl);
	if (!key)
		return false;
	if (tsdl_accept(tsdl, ":="))
		return parse_scope(tsdl, block, key);
	if (!tsdl_expect(tsdl, "=") || !tsdl_value(tsdl, &value))
		return false;
	if (block->kind == ENV_BLOCK)
		return set_env(tsdl, key, &value);
	set_value(block, key, &value);
	return true;
}

static bool parse_uuid(const char *text, uint8_t *uuid)
{
	if (!text || !g_uuid_string_is_valid(text))
		return false;
	for (int i = 0; i < CTF_UUID_SIZE; i++, text += 2) {
		text += *text == '-';
		uuid[i] = g_ascii_xdigit_value(text[0]) * 16 + g_ascii_xdigit_value(text[1]);
	}
	return true;
}

static bool take_trace(struct tsdl *tsdl, const struct block *block)
{
	struct ctf_trace *trace = tsdl->trace;

	if (tsdl->has_trace)
		return tsdl_fail(tsdl, "a second trace block");
	if (block->major.number > 1)
		return tsdl_decline(tsdl, "it is CTF %" PRIu64, block->major.number);
	if (!tsdl_byte_order(tsdl, &block->byte_order, &trace->order))
		return false;
	if (trace->order == CTF_TRACE_ORDER)
		return tsdl_fail(tsdl, "the trace's byte_order is not le or be");
	trace->has_uuid = parse_uuid(block->uuid.text, trace->uuid);
	tsdl->packet_header = block->scopes[PACKET_HEADER];
	tsdl->has_trace = true;
	return true;
}

static bool take_clock(struct tsdl *tsdl, const struct block *block)
{
	struct ctf_clock *clock = &tsdl->trace->clock;
	const struct tsdl_value *offset = &block->offset;
	uint64_t offset_ns;

	if (clock->name)
		return tsdl_decline(tsdl, "it has several clocks");
	clock->name = block->name.text ?: "";
	clock->uuid = block->uuid.text;
	clock->frequency = block->freq.number ?: NS_PER_S;
	offset_ns = ctf_clock_ns(clock, offset->negative ? -offset->number : offset->number);
	clock->offset_ns = (int64_t)(block->offset_s.number * NS_PER_S +
				     (offset->negative ? -offset_ns : offset_ns));
	return true;
}

/* Every declaration stops at its semicolon, and so has no effect unless it is whole. */
static bool at_semicolon(struct tsdl *tsdl)
{
	return tsdl_is(tsdl, ";") || tsdl_unexpected(tsdl, "';'");
}

static bool parse_block(struct tsdl *tsdl, enum block_kind kind)
{
	struct block block = { .kind = kind };

	if (!tsdl_open_scope(tsdl))
		return false;
	while (!tsdl_accept(tsdl, "}"))
		if (!parse_entry(tsdl, &block) || !tsdl_expect(tsdl, ";"))
			return false;
	if (!at_semicolon(tsdl))
		return false;
	if (kind == TRACE_BLOCK)
		return take_trace(tsdl, &block);
	if (kind == CLOCK_BLOCK)
		return take_clock(tsdl, &block);
	if (kind == STREAM_BLOCK || kind == EVENT_BLOCK)
		g_array_append_val(tsdl->blocks, block);
	return ctf_pool_charge(&tsdl->trace->pool, 1, tsdl->error);
}

static bool parse_declaration(struct tsdl *tsdl)
{
	static const char *const keywords[] = {
		[TRACE_BLOCK] = "trace",   [ENV_BLOCK] = "env",	    [CLOCK_BLOCK] = "clock",
		[STREAM_BLOCK] = "stream", [EVENT_BLOCK] = "event", [CALLSITE_BLOCK] = "callsite",
	};
	struct ctf_type type;

	for (size_t i = 0; i < G_N_ELEMENTS(keywords); i++)
		if (tsdl_accept(tsdl, keywords[i]))
			return parse_block(tsdl, i);
	return (tsdl_at_alias(tsdl) ? tsdl_alias(tsdl) : tsdl_type(tsdl, &type)) &&
	       at_semicolon(tsdl);
}

static bool compile_scope(struct tsdl *tsdl, const struct ctf_type *type, enum block_scope scope,
			  const struct ctf_layout **layout)
{
	if (!type)
		return true;
	*layout = ctf_layout_new(&tsdl->trace->pool, type, scope_names[scope].path,
				 tsdl->trace->order, tsdl->error);
	return *layout;
}

static bool make_stream(struct tsdl *tsdl, const struct block *block)
{
	const struct ctf_layout *layouts[CONTEXT] = { 0 };
	struct ctf_stream_class *stream;

	if (intmap_get(&tsdl->trace->streams, block->id.number))
		return tsdl_fail(tsdl, "two streams have the id %" PRIu64, block->id.number);
	if (tsdl->trace->streams.count == CTF_STREAM_CLASS_LIMIT)
		return tsdl_fail(tsdl, "more than the limit of %d channels",
				 CTF_STREAM_CLASS_LIMIT);
	for (int scope = PACKET_CONTEXT; scope <= EVENT_CONTEXT; scope++)
		if (!compile_scope(tsdl, block->scopes[scope], scope, &layouts[scope]))
			return false;
	stream = ctf_trace_add_stream(tsdl->trace, block->id.number);
	stream->packet_context = layouts[PACKET_CONTEXT];
	stream->event_header = layouts[EVENT_HEADER];
	stream->event_context = layouts[EVENT_CONTEXT];
	ctf_stream_prepare(stream);
	return true;
}

static bool make_event(struct tsdl *tsdl, const struct block *block)
{
	static const struct ctf_type no_fields = { .kind = CTF_STRUCT };
	const struct intmap *streams = &tsdl->trace->streams;
	struct ctf_stream_class *stream = intmap_get(streams, block->stream_id.number);
	const struct ctf_layout *context = NULL, *payload = NULL;
	struct ctf_event_class *class;

	if (!block->has_stream_id && streams->count == 1)
		stream = intmap_next(streams, 0)->value;
	if (!block->name.text)
		return tsdl_fail(tsdl, "an event has no name");
	if (!stream)
		return tsdl_decline(tsdl, "event %.80s has no stream", block->name.text);
	if (ctf_stream_event(stream, block->id.number))
		return tsdl_fail(tsdl, "two events have the id %" PRIu64, block->id.number);
	if (!compile_scope(tsdl, block->scopes[CONTEXT], CONTEXT, &context) ||
	    !compile_scope(tsdl, block->scopes[FIELDS] ?: &no_fields, FIELDS, &payload)) {
		g_prefix_error(tsdl->error, "event %.80s: ", block->name.text);
		return false;
	}
	class = ctf_stream_add_event(stream, block->id.number, block->name.text);
	class->scopes[CTF_EVENT_CONTEXT] = context;
	class->scopes[CTF_PAYLOAD] = payload;
	return true;
}

/* Blocks may come in any order, but a layout needs the byte order and an event its stream. */
static bool make_classes(struct tsdl *tsdl)
{
	if (!tsdl->has_trace)
		return true;
	if (!compile_scope(tsdl, g_steal_pointer(&tsdl->packet_header), PACKET_HEADER,
			   &tsdl->trace->packet_header))
		return false;
	for (enum block_kind kind = STREAM_BLOCK; kind <= EVENT_BLOCK; kind++) {
		for (guint i = 0; i < tsdl->blocks->len; i++) {
			const struct block *block = &g_array_index(tsdl->blocks, struct block, i);

			if (block->kind == kind &&
			    !(kind == STREAM_BLOCK ? make_stream : make_event)(tsdl, block))
				return false;
		}
	}
	g_array_set_size(tsdl->blocks, 0);
	return true;
}

static size_t line_of(const struct tsdl *tsdl)
{
	size_t line = 1;

	for (const char *at = tsdl->start; at < tsdl->token.text; at++)
		line += *at == '\n';
	return line;
}

/* Whether the error is only that the text ends early. A cut "..." is up to two tokens. */
static bool ran_out(const struct tsdl *tsdl)
{
	return (tsdl->at == tsdl->end && !tsdl_is(tsdl, ";")) ||
	       (tsdl_is(tsdl, ".") && tsdl->end - tsdl->at == 1);
}

static bool parse_declarations(struct tsdl *tsdl)
{
	tsdl->trace->incomplete = false;
	for (tsdl_advance(tsdl); tsdl->token.kind != TOKEN_END; tsdl_advance(tsdl)) {
		bool whole = parse_declaration(tsdl);

		tsdl_close_scopes(tsdl, 0);
		if (!whole && ran_out(tsdl) && tsdl->trace->pool.type_count <= CTF_TYPE_LIMIT) {
			g_clear_error(tsdl->error);
			tsdl->trace->incomplete = true;
			break;
		}
		if (!whole) {
			g_prefix_error(tsdl->error, "line %zu: ", line_of(tsdl));
			return false;
		}
		tsdl->parsed = tsdl->at - tsdl->start;
	}
	return true;
}

bool tsdl_parse(struct tsdl *tsdl, const char *text, size_t size, GError **error)
{
	if (tsdl->failed)
		return error_set(error, ERROR_FAILED, "an earlier part could not be read");
	if (size < tsdl->parsed)
		return error_set(error, ERROR_FAILED, "it has become shorter");
	tsdl->start = text;
	tsdl->at = text + tsdl->parsed;
	tsdl->end = text + size;
	tsdl->error = error;
	tsdl->failed = !parse_declarations(tsdl) || !make_classes(tsdl);
	return !tsdl->failed;
}
