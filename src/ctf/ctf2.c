/* SPDX-License-Identifier: MIT */
/* Parses CTF 2's fragments, and makes classes of them. */
#include "ctf/ctf2.h"

#include <inttypes.h>

#include "base/clock.h"

/* A field class takes up to three levels of JSON: itself, a list of members, and a member. */
#define JSON_DEPTH_LIMIT (3 * CTF_DEPTH_LIMIT + 8)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_object, json_object_put)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_tokener, json_tokener_free)

struct ctf2 *ctf2_new(struct ctf_trace *trace)
{
	struct ctf2 *ctf2 = g_new0(struct ctf2, 1);

	ctf2->trace = trace;
	ctf2->path = g_ptr_array_new();
	return ctf2;
}

void ctf2_free(struct ctf2 *ctf2)
{
	if (!ctf2)
		return;
	json_object_put(ctf2->aliases);
	g_ptr_array_unref(ctf2->path);
	g_free(ctf2);
}

void ctf2_set_error(struct ctf2 *ctf2, enum error_code code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (!ctf2->error)
		ctf2->error = g_error_new_valist(TRACETOP_ERROR, (int)code, format, args);
	va_end(args);
}

json_object *ctf2_property(struct ctf2 *ctf2, json_object *object, const char *key, json_type type)
{
	json_object *value = json_object_object_get(object, key);

	if (!value || json_object_is_type(value, type))
		return value;
	ctf2_fail(ctf2, "'%s' is no %s", key, json_type_to_name(type));
	return NULL;
}

json_object *ctf2_required(struct ctf2 *ctf2, json_object *object, const char *key, json_type type)
{
	json_object *value = ctf2_property(ctf2, object, key, type);

	if (!value)
		ctf2_fail(ctf2, "'%s' is missing", key);
	return value;
}

uint64_t ctf2_number(struct ctf2 *ctf2, json_object *object, const char *key, uint64_t otherwise)
{
	json_object *value = ctf2_property(ctf2, object, key, json_type_int);

	if (json_object_get_int64(value) < 0)
		ctf2_fail(ctf2, "'%s' is negative", key);
	return value ? json_object_get_uint64(value) : otherwise;
}

const char *ctf2_text(struct ctf2 *ctf2, json_object *object, const char *key,
		      const char *otherwise)
{
	json_object *value = ctf2_property(ctf2, object, key, json_type_string);

	return value ? g_string_chunk_insert_const(ctf2->trace->pool.strings,
						   json_object_get_string(value))
		     : otherwise;
}

/* NULL if the fragment has no such scope, or on failure. */
static const struct ctf_layout *read_scope(struct ctf2 *ctf2, json_object *fragment,
					   const char *key, const char *origin, const char *scope)
{
	json_object *class = json_object_object_get(fragment, key);
	struct ctf_type type = { .kind = CTF_STRUCT };

	if (!class && strcmp(scope, CTF_PAYLOAD_SCOPE) != 0)
		return NULL;
	ctf2->origin = origin;
	ctf2->scope = scope;
	if (class)
		ctf2_read_type(ctf2, class, &type, 0);
	return ctf2->error
		       ? NULL
		       : ctf_layout_new(&ctf2->trace->pool, &type, scope, CTF_LITTLE, &ctf2->error);
}

static void take_preamble(struct ctf2 *ctf2, json_object *fragment)
{
	json_object *uuid = ctf2_property(ctf2, fragment, "uuid", json_type_array);
	json_object *extensions = ctf2_property(ctf2, fragment, "extensions", json_type_object);
	uint64_t version = ctf2_number(ctf2, fragment, "version", 0);

	if (ctf2->aliases)
		ctf2_fail(ctf2, "a second preamble");
	else
		ctf2->aliases = json_object_new_object();
	if (version != 2)
		ctf2_decline(ctf2, "it is CTF %" PRIu64, version);
	if (extensions && json_object_object_length(extensions))
		ctf2_decline(ctf2, "it needs extensions of CTF 2");
	ctf2->trace->has_uuid = uuid && json_object_array_length(uuid) == CTF_UUID_SIZE;
	for (size_t i = 0; ctf2->trace->has_uuid && i < CTF_UUID_SIZE; i++)
		ctf2->trace->uuid[i] = json_object_get_int(json_object_array_get_idx(uuid, i));
}

static void take_alias(struct ctf2 *ctf2, json_object *fragment)
{
	json_object *name = ctf2_required(ctf2, fragment, "name", json_type_string);

	if (name)
		json_object_object_add(
			ctf2->aliases, json_object_get_string(name),
			json_object_get(json_object_object_get(fragment, "field-class")));
}

static void take_trace(struct ctf2 *ctf2, json_object *fragment)
{
	json_object *environment = ctf2_property(ctf2, fragment, "environment", json_type_object);
	struct ctf_trace *trace = ctf2->trace;

	if (trace->packet_header || trace->streams.count) {
		ctf2_fail(ctf2, "a second trace class, or one after a data stream class");
		return;
	}
	if (environment) {
		json_object_object_foreach(environment, key, value)
			g_hash_table_insert(trace->env, g_strdup(key),
					    g_strdup(json_object_get_string(value)));
	}
	trace->packet_header = read_scope(ctf2, fragment, "packet-header-field-class",
					  "packet-header", "trace.packet.header");
}

static void take_clock(struct ctf2 *ctf2, json_object *fragment)
{
	json_object *offset = ctf2_property(ctf2, fragment, "offset-from-origin", json_type_object);
	int64_t seconds =
		json_object_get_int64(ctf2_property(ctf2, offset, "seconds", json_type_int));
	struct ctf_clock *clock = &ctf2->trace->clock;

	if (clock->name) {
		ctf2_decline(ctf2, "it has several clocks");
		return;
	}
	clock->name = ctf2_text(ctf2, fragment, "name", "");
	clock->uuid = ctf2_text(ctf2, fragment, "uid", NULL);
	clock->frequency = ctf2_number(ctf2, fragment, "frequency", 0) ?: NS_PER_S;
	clock->offset_ns = (int64_t)((uint64_t)seconds * NS_PER_S +
				     ctf_clock_ns(clock, ctf2_number(ctf2, offset, "cycles", 0)));
}

static void take_stream(struct ctf2 *ctf2, json_object *fragment)
{
	uint64_t id = ctf2_number(ctf2, fragment, "id", 0);
	const struct ctf_layout *packet_context =
		read_scope(ctf2, fragment, "packet-context-field-class", "packet-context",
			   "stream.packet.context");
	const struct ctf_layout *header =
		read_scope(ctf2, fragment, "event-record-header-field-class", "event-record-header",
			   CTF_HEADER_SCOPE);
	const struct ctf_layout *context =
		read_scope(ctf2, fragment, "event-record-common-context-field-class",
			   "event-record-common-context", "stream.event.context");

	if (intmap_get(&ctf2->trace->streams, id))
		ctf2_fail(ctf2, "two streams have the id %" PRIu64, id);
	if (ctf2->trace->streams.count == CTF_STREAM_CLASS_LIMIT)
		ctf2_fail(ctf2, "more than the limit of %d channels", CTF_STREAM_CLASS_LIMIT);
	if (ctf2->error)
		return;

	struct ctf_stream_class *stream = ctf_trace_add_stream(ctf2->trace, id);

	stream->packet_context = packet_context;
	stream->event_header = header;
	stream->event_context = context;
	ctf_stream_prepare(stream);
}

static void take_event(struct ctf2 *ctf2, json_object *fragment)
{
	uint64_t id = ctf2_number(ctf2, fragment, "id", 0);
	struct ctf_stream_class *stream = intmap_get(
		&ctf2->trace->streams, ctf2_number(ctf2, fragment, "data-stream-class-id", 0));
	g_autofree char *numbered = g_strdup_printf("event_%" PRIu64, id);
	const char *name = ctf2_text(ctf2, fragment, "name", numbered);
	const struct ctf_layout *context =
		read_scope(ctf2, fragment, "specific-context-field-class",
			   "event-record-specific-context", "event.context");
	const struct ctf_layout *payload = read_scope(ctf2, fragment, "payload-field-class",
						      "event-record-payload", CTF_PAYLOAD_SCOPE);

	if (!stream)
		ctf2_fail(ctf2, "it has no stream");
	else if (ctf_stream_event(stream, id))
		ctf2_fail(ctf2, "two events have the id %" PRIu64, id);
	if (!stream || ctf2->error) {
		g_prefix_error(&ctf2->error, "event %.80s: ", name);
		return;
	}

	struct ctf_event_class *class = ctf_stream_add_event(stream, id, name);

	class->scopes[CTF_EVENT_CONTEXT] = context;
	class->scopes[CTF_PAYLOAD] = payload;
}

static void take_fragment(struct ctf2 *ctf2, json_object *fragment)
{
	static const struct {
		const char *type;
		void (*take)(struct ctf2 *ctf2, json_object *fragment);
	} kinds[] = {
		{ "preamble", take_preamble },	      { "field-class-alias", take_alias },
		{ "trace-class", take_trace },	      { "clock-class", take_clock },
		{ "data-stream-class", take_stream }, { "event-record-class", take_event },
	};
	const char *type = ctf2_text(ctf2, fragment, "type", "");

	if (!ctf2->aliases && strcmp(type, "preamble") != 0) {
		ctf2_fail(ctf2, "it is no preamble");
		return;
	}
	if (ctf2->error || !ctf_pool_charge(&ctf2->trace->pool, 1, &ctf2->error))
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		if (!strcmp(type, kinds[i].type)) {
			kinds[i].take(ctf2, fragment);
			return;
		}
	}
	ctf2_fail(ctf2, "no kind of fragment is called '%.80s'", type);
}

/* False if the JSON is not whole. That is a failure unless it is the last, which may yet grow. */
static bool parse_fragment(struct ctf2 *ctf2, const char *json, size_t size, bool is_last)
{
	g_autoptr(json_tokener) tokener = json_tokener_new_ex(JSON_DEPTH_LIMIT);
	g_autoptr(json_object) fragment = json_tokener_parse_ex(tokener, json, (int)size);
	enum json_tokener_error result = json_tokener_get_error(tokener);

	if (result == json_tokener_continue && is_last)
		return false;
	ctf2->fragment_count++;
	if (result == json_tokener_success)
		take_fragment(ctf2, fragment);
	else
		ctf2_fail(ctf2, "it is no JSON: %s",
			  result == json_tokener_continue ? "it ends early"
							  : json_tokener_error_desc(result));
	return true;
}

bool ctf2_parse(struct ctf2 *ctf2, const char *text, size_t size, GError **error)
{
	if (ctf2->failed)
		return error_set(error, ERROR_FAILED, "an earlier part could not be read");
	if (size < ctf2->parsed)
		return error_set(error, ERROR_FAILED, "it has become shorter");

	const char *end = text + size;
	const char *at = memchr(text + ctf2->parsed, CTF2_RECORD_SEPARATOR, size - ctf2->parsed);

	ctf2->trace->incomplete = false;
	while (at && !ctf2->error) {
		const char *json = at + 1;

		at = memchr(json, CTF2_RECORD_SEPARATOR, end - json);
		if (at == json || parse_fragment(ctf2, json, (at ?: end) - json, !at))
			ctf2->parsed = (at ?: end) - text;
		else
			ctf2->trace->incomplete = true;
	}
	ctf2->failed = ctf2->error;
	if (ctf2->failed)
		g_propagate_prefixed_error(error, g_steal_pointer(&ctf2->error),
					   "fragment %u: ", ctf2->fragment_count);
	return !ctf2->failed;
}
