/* SPDX-License-Identifier: MIT */
#include "event/event_classes.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/intmap.h"

#define SIGNATURE "/* CTF 1.8 */\n/* A tracetop recording */\n"
#define CLASS_LINE "\n/* class "
#define CLASS_LIMIT 0xffff
#define SHAPED_CLASS_LIMIT 0x4000
#define SHAPED_LIMIT_BYTES (8 << 20)

#if G_BYTE_ORDER == G_LITTLE_ENDIAN
#define BYTE_ORDER_LINE "\tbyte_order = le;\n"
#else
#define BYTE_ORDER_LINE "\tbyte_order = be;\n"
#endif

struct catalog {
	GPtrArray *classes;
	struct intmap plain; /* by layout and syscall */
	GHashTable *named; /* by a GString of all that tells them apart */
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

	g_free((char *)class->shape.shape);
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

struct catalog *catalog_new(void)
{
	struct catalog *catalog = g_new0(struct catalog, 1);

	catalog->classes = g_ptr_array_new_with_free_func(free_class);
	catalog->named = g_hash_table_new_full(hash_key, keys_equal, free_key, NULL);
	catalog->key = g_string_new(NULL);
	catalog->declarations = g_string_new(NULL);
	return catalog;
}

void catalog_free(struct catalog *catalog)
{
	if (!catalog)
		return;
	g_ptr_array_unref(catalog->classes);
	intmap_clear(&catalog->plain, NULL);
	g_hash_table_unref(catalog->named);
	free_key(catalog->key);
	free_key(catalog->declarations);
	g_free(catalog);
}

uint32_t catalog_size(const struct catalog *catalog)
{
	return catalog->classes->len;
}

const struct event_class *const *catalog_classes(const struct catalog *catalog)
{
	return (const struct event_class *const *)catalog->classes->pdata;
}

static struct event_class *append_class(struct catalog *catalog, struct event_class class,
					const char *shape, size_t size)
{
	class.id = catalog->classes->len;
	class.shape =
		shape_decoder_of(g_string_free(g_string_new_len(shape, (gssize)size), FALSE), size);
	g_ptr_array_add(catalog->classes, g_memdup2(&class, sizeof(class)));
	return catalog->classes->pdata[class.id];
}

static bool is_syscall(enum layout_id layout)
{
	return layout >= LAYOUT_CALL && layout <= LAYOUT_MESSAGES_RESULT;
}

static void declare(const struct event_class *class, const char *name, GString *out)
{
	const struct signature *signature = signature_of(name);
	const struct shape_decoder *shape = &class->shape;
	g_autofree char *coded = g_base64_encode((const guchar *)shape->shape, shape->size);
	/* These are all payload to other readers, with the rest as their context. */
	bool foreign =
		class->payload && (class->layout == LAYOUT_OTHER || class->layout == LAYOUT_APP ||
				   class->layout == LAYOUT_TRACEPOINT);

	g_string_append_printf(out, CLASS_LINE "%u %u %u %u %u %s */\nevent {\n\tname = \"",
			       class->id, class->layout, class->syscall, class->payload,
			       class->padding, coded);
	if (!foreign)
		g_string_append(out, layout_name(class->layout));
	if (foreign || is_syscall(class->layout))
		shape_append_word(out, name && *name ? name : "unknown", ":.-");
	g_string_append_printf(out, "\";\n\tid = %u;\n\tstream_id = 0;\n\t%s := struct {\n",
			       class->id, foreign ? "context" : "fields");
	layout_declare(class->layout, signature->args, out);
	if (class->padding)
		g_string_append_printf(out, "\t\t%s;\n", signature->missing);
	if (class->payload) {
		g_string_append(out, "\t\tuint32_t _name_id;\n\t\tuint32_t _payload_size;\n");
		g_string_append(out, foreign ? "\t};\n\tfields := struct {\n" : "\t\tstruct {\n");
		shape_declare(shape->shape, shape->size, out);
		g_string_append(out, foreign ? "" : "\t\t} _payload;\n");
	}
	g_string_append(out, "\t};\n};\n");
}

static struct event_class *add_class(struct catalog *catalog, struct event_class class,
				     const char *name, const GString *shape)
{
	const struct signature *signature = signature_of(name);
	struct event_class *added;

	if (class.layout == LAYOUT_BARE_CALL && signature->calls)
		class.layout = LAYOUT_CALL;
	class.padding = class.layout == LAYOUT_CALL && signature->missing;
	added = append_class(catalog, class, shape ? shape->str : "", shape ? shape->len : 0);
	declare(added, name, catalog->declarations);
	return added;
}

const struct event_class *catalog_find(const struct catalog *catalog, enum layout_id layout,
				       uint16_t syscall)
{
	return intmap_get(&catalog->plain, layout << 16 | syscall);
}

const struct event_class *catalog_add(struct catalog *catalog, enum layout_id layout,
				      uint16_t syscall, const char *name)
{
	struct event_class *class;

	if (catalog->classes->len == CLASS_LIMIT)
		return NULL;
	class = add_class(catalog, (struct event_class){ .layout = layout, .syscall = syscall },
			  name, NULL);
	intmap_put(&catalog->plain, layout << 16 | syscall, class);
	return class;
}

const struct event_class *catalog_named(struct catalog *catalog, enum layout_id layout,
					uint16_t syscall, const char *name, const GString *shape)
{
	const char fixed[] = { (char)layout, (char)(syscall >> 8), (char)syscall, (char)!shape };
	struct event_class wanted = { .layout = layout, .syscall = syscall };
	GString *key = g_string_truncate(catalog->key, 0);
	struct event_class *class;

	g_string_append_len(key, fixed, sizeof(fixed));
	g_string_append_c(g_string_append(key, name ? name : ""), 0);
	if (shape)
		g_string_append_len(key, shape->str, (gssize)shape->len);
	class = g_hash_table_lookup(catalog->named, key);
	if (class || catalog->classes->len == CLASS_LIMIT)
		return class;
	if (shape && (catalog->classes->len >= SHAPED_CLASS_LIMIT ||
		      catalog->declarations->len >= SHAPED_LIMIT_BYTES))
		return catalog_named(catalog, layout, syscall, name, NULL);
	wanted.payload = shape ? PAYLOAD_FIELDS : PAYLOAD_NAME_ONLY;
	class = add_class(catalog, wanted, name, shape);
	g_hash_table_insert(catalog->named, g_string_new_len(key->str, (gssize)key->len), class);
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

GString *catalog_metadata(const struct catalog *catalog, const struct catalog_env *env)
{
	GString *out = g_string_new(SIGNATURE "\n");

	declare_types(out);
	g_string_append(out, trace_declaration);
	g_string_append(out, "\nenv {\n\thostname = \"");
	shape_append_word(out, env->host, ".-");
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
	return g_string_append(out, catalog->declarations->str);
}

bool catalog_recognises(const char *text)
{
	return g_str_has_prefix(text, SIGNATURE) && strstr(text, BYTE_ORDER_LINE);
}

static const char *env_value(const char *text, const char *key)
{
	const char *found = strstr(text, key);

	return found ? found + strlen(key) : "";
}

bool catalog_parse_env(const char *text, struct catalog_env *env, GError **error)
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
	*env = (struct catalog_env){ .closed = *env_value(text, "\ttracetop_closed = ") == '1' };
	g_strlcpy(env->run, run, MIN(strcspn(run, "\"") + 1, sizeof(env->run)));
	return true;
}

static bool parse_class(struct catalog *catalog, const char *line)
{
	const uint64_t limits[] = { CLASS_LIMIT, LAYOUT_COUNT, 0x10000, PAYLOAD_FIELDS + 1, 2 };
	uint64_t numbers[G_N_ELEMENTS(limits)];
	g_autofree char *coded = NULL;
	g_autofree guchar *shape = NULL;
	gsize size;

	for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
		char *end;

		numbers[i] = g_ascii_strtoull(line, &end, 10);
		if (end == line || *end != ' ' || numbers[i] >= limits[i])
			return false;
		line = end + 1;
	}
	if (numbers[0] != catalog->classes->len || (numbers[2] && !is_syscall(numbers[1])) ||
	    (numbers[2] >= SYSCALL_ID_LIMIT && numbers[2] < SYSCALL_NONE))
		return false;
	coded = g_strndup(line, strcspn(line, " \n"));
	shape = g_base64_decode(coded, &size);
	append_class(catalog,
		     (struct event_class){ .layout = numbers[1],
					   .syscall = numbers[2],
					   .payload = numbers[3],
					   .padding = numbers[4] },
		     size ? (const char *)shape : "", size);
	return true;
}

struct catalog *catalog_parse(const char *text, GError **error)
{
	struct catalog *catalog = catalog_new();

	while ((text = strstr(text, CLASS_LINE))) {
		text += strlen(CLASS_LINE);
		if (!parse_class(catalog, text)) {
			(void)error_set(error, ERROR_FAILED, "its metadata is damaged at class %u",
					catalog->classes->len);
			catalog_free(catalog);
			return NULL;
		}
	}
	return catalog;
}
