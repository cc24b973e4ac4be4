/* SPDX-License-Identifier: MIT */
#include "event/event_classes.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/intmap.h"

#define SIGNATURE "/* CTF 1.8 */\n/* A tracetop recording */\n"
#define CLASS_LINE "\n/* class "
#define CLASS_LIMIT 0xffff
#define SCHEMA_CLASS_LIMIT 0x4000
#define SCHEMA_LIMIT_BYTES (8 << 20)

#if G_BYTE_ORDER == G_LITTLE_ENDIAN
#define BYTE_ORDER_LINE "\tbyte_order = le;\n"
#else
#define BYTE_ORDER_LINE "\tbyte_order = be;\n"
#endif

struct event_classes {
	GPtrArray *by_id;
	struct intmap plain; /* by layout and syscall */
	GHashTable *named; /* by a GString of the layout, the syscall, the name and the schema */
	GString *key;
	GString *declarations;
};

/*
 * lttng-modules' names for the first three arguments. lttng-analyses fails without the `missing`
 * field, which tracetop does not capture: it is one zero byte, and so 0 or an empty string.
 */
static const struct signature {
	const char *calls;
	const char *args[3];
	const char *missing;
} signatures[] = {
	{ " read write pread pwrite pread64 pwrite64 ", { "fd", "buf", "count" }, NULL },
	{ " readv writev preadv pwritev preadv2 pwritev2 ", { "fd", "vec", "vlen" }, NULL },
	{ " recvfrom ", { "fd", "ubuf", "size" }, NULL },
	{ " sendto ", { "fd", "buff", "len" }, NULL },
	{ " recvmsg sendmsg ", { "fd", "msg", "flags" }, NULL },
	{ " close fsync fdatasync ", { "fd", "arg1", "arg2" }, NULL },
	{ " sync_file_range ", { "fd", "offset", "nbytes" }, NULL },
	{ " fcntl ", { "fd", "cmd", "arg" }, NULL },
	{ " dup ", { "fildes", "arg1", "arg2" }, NULL },
	{ " dup2 dup3 ", { "oldfd", "newfd", "flags" }, NULL },
	{ " open ", { "arg0", "flags", "mode" }, "string _filename" },
	{ " openat ", { "dfd", "arg1", "flags" }, "string _filename" },
	{ " splice ", { "fd_in", "off_in", "fd_out" }, "uint8_t _len" },
	{ " sendfile64 ", { "out_fd", "in_fd", "offset" }, "uint8_t _count" },
	{ NULL, { "arg0", "arg1", "arg2" }, NULL },
};

static const struct signature *signature_of(const char *name)
{
	g_autofree char *word = g_strconcat(" ", name ? name : "?", " ", NULL);
	const struct signature *signature = signatures;

	while (signature->calls && !strstr(signature->calls, word))
		signature++;
	return signature;
}

static void free_class(void *data)
{
	struct event_class *class = data;

	g_free((char *)class->schema.text);
	g_free(class);
}

static void free_key(void *key)
{
	g_string_free(key, TRUE);
}

static guint hash_key(const void *key)
{
	return g_string_hash(key);
}

static gboolean keys_equal(const void *a, const void *b)
{
	return g_string_equal(a, b);
}

struct event_classes *event_classes_new(void)
{
	struct event_classes *classes = g_new0(struct event_classes, 1);

	classes->by_id = g_ptr_array_new_with_free_func(free_class);
	classes->named = g_hash_table_new_full(hash_key, keys_equal, free_key, NULL);
	classes->key = g_string_new(NULL);
	classes->declarations = g_string_new(NULL);
	return classes;
}

void event_classes_free(struct event_classes *classes)
{
	if (!classes)
		return;
	g_ptr_array_unref(classes->by_id);
	intmap_clear(&classes->plain, NULL);
	g_hash_table_unref(classes->named);
	free_key(classes->key);
	free_key(classes->declarations);
	g_free(classes);
}

uint32_t event_classes_count(const struct event_classes *classes)
{
	return classes->by_id->len;
}

const struct event_class *const *event_classes_by_id(const struct event_classes *classes)
{
	return (const struct event_class *const *)classes->by_id->pdata;
}

static struct event_class *append_class(struct event_classes *classes, struct event_class class,
					const char *schema, size_t size)
{
	class.id = classes->by_id->len;
	class.schema = payload_schema_of(
		g_string_free(g_string_new_len(schema, (gssize)size), FALSE), size);
	g_ptr_array_add(classes->by_id, g_memdup2(&class, sizeof(class)));
	return classes->by_id->pdata[class.id];
}

static bool is_syscall(enum event_layout_id layout)
{
	struct event_layout known;

	return event_layout_get(layout, &known) && event_is(known.type, EVENT_CLASS_SYSCALL);
}

static void declare(const struct event_class *class, const char *name, GString *out)
{
	const struct signature *signature = signature_of(name);
	const struct payload_schema *schema = &class->schema;
	g_autofree char *coded = g_base64_encode((const guchar *)schema->text, schema->size);
	struct event_layout layout;

	event_layout_get(class->layout, &layout);

	/* Other readers see the payload as the event's fields, and the layout as its context. */
	bool foreign = class->payload && event_is(layout.type, EVENT_CLASS_NAMED);

	g_string_append_printf(out, CLASS_LINE "%u %u %u %u %u %s */\nevent {\n\tname = \"",
			       class->id, class->layout, class->syscall, class->payload,
			       class->padding, coded);
	if (!foreign)
		g_string_append(out, layout.name);
	if (foreign || is_syscall(class->layout))
		tsdl_append_word(out, name && *name ? name : "unknown", ":.-");
	g_string_append_printf(out, "\";\n\tid = %u;\n\tstream_id = 0;\n\t%s := struct {\n",
			       class->id, foreign ? "context" : "fields");
	event_layout_declare(class->layout, signature->args, out);
	if (class->padding)
		g_string_append_printf(out, "\t\t%s;\n", signature->missing);
	if (class->payload) {
		g_string_append(out, "\t\tuint32_t _name_id;\n\t\tuint32_t _payload_size;\n");
		g_string_append(out, foreign ? "\t};\n\tfields := struct {\n" : "\t\tstruct {\n");
		payload_schema_declare(schema->text, schema->size, out);
		g_string_append(out, foreign ? "" : "\t\t} _payload;\n");
	}
	g_string_append(out, "\t};\n};\n");
}

static struct event_class *add_class(struct event_classes *classes, struct event_class class,
				     const char *name, const GString *schema)
{
	const struct signature *signature = signature_of(name);
	struct event_class *added;

	if (class.layout == LAYOUT_BARE_CALL && signature->calls)
		class.layout = LAYOUT_CALL;
	class.padding = class.layout == LAYOUT_CALL && signature->missing;
	added = append_class(classes, class, schema ? schema->str : "", schema ? schema->len : 0);
	declare(added, name, classes->declarations);
	return added;
}

const struct event_class *event_classes_find(const struct event_classes *classes,
					     enum event_layout_id layout, uint16_t syscall)
{
	return intmap_get(&classes->plain, layout << 16 | syscall);
}

const struct event_class *event_classes_add(struct event_classes *classes,
					    enum event_layout_id layout, uint16_t syscall,
					    const char *name)
{
	struct event_class *class;

	if (classes->by_id->len == CLASS_LIMIT)
		return NULL;
	class = add_class(classes, (struct event_class){ .layout = layout, .syscall = syscall },
			  name, NULL);
	intmap_put(&classes->plain, layout << 16 | syscall, class);
	return class;
}

const struct event_class *event_classes_add_named(struct event_classes *classes,
						  enum event_layout_id layout, uint16_t syscall,
						  const char *name, const GString *schema)
{
	const uint16_t fixed[] = { layout, syscall, !schema };
	struct event_class wanted = { .layout = layout, .syscall = syscall };
	GString *key = g_string_truncate(classes->key, 0);
	struct event_class *class;

	g_string_append_len(key, (const char *)fixed, sizeof(fixed));
	g_string_append_c(g_string_append(key, name ? name : ""), 0);
	if (schema)
		g_string_append_len(key, schema->str, (gssize)schema->len);
	class = g_hash_table_lookup(classes->named, key);
	if (class || classes->by_id->len == CLASS_LIMIT)
		return class;
	if (schema && (classes->by_id->len >= SCHEMA_CLASS_LIMIT ||
		       classes->declarations->len >= SCHEMA_LIMIT_BYTES))
		return event_classes_add_named(classes, layout, syscall, name, NULL);
	wanted.payload = schema ? PAYLOAD_FIELDS : PAYLOAD_NAME_ONLY;
	class = add_class(classes, wanted, name, schema);
	g_hash_table_insert(classes->named, g_string_new_len(key->str, (gssize)key->len), class);
	return class;
}

static void declare_types(GString *out)
{
	for (int bits = 8; bits <= 64; bits *= 2)
		g_string_append_printf(
			out,
			"typealias integer { size = %d; align = 8; signed = true; } := int%d_t;\n"
			"typealias integer { size = %d; align = 8; signed = false; } := uint%d_t;\n"
			"typealias integer { size = %d; align = 8; signed = false; base = 16; } := hex%d_t;\n",
			bits, bits, bits, bits, bits, bits);
	g_string_append(
		out,
		"typealias integer { size = 8; align = 8; signed = false; encoding = UTF8; } := char_t;\n"
		"typealias floating_point { exp_dig = 11; mant_dig = 53; align = 8; } := double_t;\n");
}

static const char trace_declaration[] =
	"\ntrace {\n"
	"\tmajor = 1;\n"
	"\tminor = 8;\n" BYTE_ORDER_LINE "\tpacket.header := struct {\n"
	"\t\tuint32_t magic;\n"
	"\t\tuint32_t stream_id;\n"
	"\t\tuint64_t stream_instance_id;\n"
	"\t};\n"
	"};\n";

static const char stream_declaration[] =
	"\ntypealias integer { size = 32; align = 8; signed = false; map = clock.monotonic.value; } := time32_t;\n"
	"typealias integer { size = 64; align = 8; signed = false; map = clock.monotonic.value; } := time64_t;\n"
	"\nstream {\n"
	"\tid = 0;\n"
	"\tpacket.context := struct {\n"
	"\t\ttime64_t timestamp_begin;\n"
	"\t\ttime64_t timestamp_end;\n"
	"\t\tuint64_t content_size;\n"
	"\t\tuint64_t packet_size;\n"
	"\t\tuint64_t packet_seq_num;\n"
	"\t\tuint64_t events_discarded;\n"
	"\t\tuint32_t cpu_id;\n"
	"\t};\n"
	"\tevent.header := struct {\n"
	"\t\tuint16_t id;\n"
	"\t\ttime32_t timestamp;\n"
	"\t};\n"
	"\tevent.context := struct {\n"
	"\t\tuint32_t _sequence;\n"
	"\t\tuint8_t _marks;\n"
	"\t};\n"
	"};\n";

GString *event_classes_metadata(const struct event_classes *classes,
				const struct recording_env *env)
{
	GString *out = g_string_new(SIGNATURE "\n");

	declare_types(out);
	g_string_append(out, trace_declaration);
	g_string_append(out, "\nenv {\n\thostname = \"");
	tsdl_append_word(out, env->host, ".-");
	/* Other readers choose their event names by the tracer's. */
	g_string_append_printf(out,
			       "\";\n"
			       "\tdomain = \"kernel\";\n"
			       "\tsysname = \"Linux\";\n"
			       "\ttracer_name = \"lttng-modules\";\n"
			       "\ttracer_major = 2;\n"
			       "\ttracer_minor = 13;\n"
			       "\ttracer_patchlevel = 0;\n"
			       "\ttracetop_format = %d;\n"
			       "\ttracetop_run = \"%s\";\n"
			       "\ttracetop_closed = %d;\n"
			       "};\n"
			       "\nclock {\n"
			       "\tname = \"monotonic\";\n"
			       "\tuuid = \"%s\";\n"
			       "\tfreq = 1000000000;\n"
			       "\toffset = %" PRId64 ";\n"
			       "\tabsolute = TRUE;\n"
			       "};\n",
			       FORMAT_VERSION, env->run, env->closed, env->run,
			       MAX(env->wall_offset_ns, 0));
	g_string_append(out, stream_declaration);
	return g_string_append(out, classes->declarations->str);
}

bool recording_is_native(const char *text)
{
	return g_str_has_prefix(text, SIGNATURE) && strstr(text, BYTE_ORDER_LINE);
}

static const char *env_value(const char *text, const char *key)
{
	const char *found = strstr(text, key);

	return found ? found + strlen(key) : "";
}

bool recording_env_parse(const char *text, struct recording_env *env, GError **error)
{
	uint64_t version = g_ascii_strtoull(env_value(text, "\ttracetop_format = "), NULL, 10);
	const char *run = env_value(text, "\ttracetop_run = \"");

	if (!version)
		return error_set(error, ERROR_FAILED, "its metadata is damaged: it has no format");
	if (version > FORMAT_VERSION)
		return error_set(error, ERROR_FAILED,
				 "it is a recording of format %" PRIu64
				 ", and this tracetop reads up to format %d; use a newer tracetop",
				 version, FORMAT_VERSION);
	*env = (struct recording_env){ .closed = *env_value(text, "\ttracetop_closed = ") == '1' };
	g_strlcpy(env->run, run, MIN(strcspn(run, "\"") + 1, sizeof(env->run)));
	return true;
}

static bool parse_class(struct event_classes *classes, const char *line)
{
	const uint64_t limits[] = { CLASS_LIMIT, 0x10000, 0x10000, PAYLOAD_FIELDS + 1, 2 };
	uint64_t numbers[G_N_ELEMENTS(limits)];
	g_autofree char *coded = NULL;
	g_autofree guchar *schema = NULL;
	gsize size;

	for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
		char *end;

		numbers[i] = g_ascii_strtoull(line, &end, 10);
		if (end == line || *end != ' ' || numbers[i] >= limits[i])
			return false;
		line = end + 1;
	}
	if (numbers[0] != classes->by_id->len ||
	    (numbers[2] >= SYSCALL_ID_LIMIT && numbers[2] < SYSCALL_NONE))
		return false;
	coded = g_strndup(line, strcspn(line, " \n"));
	schema = g_base64_decode(coded, &size);
	append_class(classes,
		     (struct event_class){ .layout = numbers[1],
					   .syscall = numbers[2],
					   .payload = numbers[3],
					   .padding = numbers[4] },
		     size ? (const char *)schema : "", size);
	return true;
}

struct event_classes *event_classes_parse(const char *text, GError **error)
{
	struct event_classes *classes = event_classes_new();

	while ((text = strstr(text, CLASS_LINE))) {
		text += strlen(CLASS_LINE);
		if (!parse_class(classes, text)) {
			(void)error_set(error, ERROR_FAILED, "its metadata is damaged at class %u",
					classes->by_id->len);
			event_classes_free(classes);
			return NULL;
		}
	}
	return classes;
}
