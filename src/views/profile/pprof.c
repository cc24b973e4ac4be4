/* SPDX-License-Identifier: MIT */
/* The stacks table as a gzipped Profile message of pprof's profile.proto. */
#define ZLIB_CONST
#include <zlib.h>

#include "base/hash.h"
#include "base/protobuf.h"
#include "views/report/format.h"
#include "views/profile/stack_tables.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define ZLIB_MEMORY_LEVEL 8

/* The numbers of each message's fields. */
/* clang-format off */
enum { PPROF_SAMPLE_TYPE = 1, PPROF_SAMPLE, PPROF_MAPPING, PPROF_LOCATION, PPROF_FUNCTION,
       PPROF_STRING, PPROF_TIME_NANOS = 9, PPROF_DURATION_NANOS };
enum { VALUE_TYPE_NAME = 1, VALUE_TYPE_UNIT };
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_STRING, LABEL_NUMBER };
enum { MAPPING_ID = 1, MAPPING_FILENAME = 5, MAPPING_HAS_FUNCTIONS = 7 };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILENAME = 4 };
/* clang-format on */

/* A string, a mapping, a function or a location is written when it is first used. */
struct pprof_writer {
	GString *profile;
	GHashTable *strings; /* to 1 + their index */
	struct intmap mappings; /* these three to their ids */
	struct intmap functions;
	struct intmap locations;
};

static uint64_t string_index(struct pprof_writer *writer, const char *raw)
{
	char *clean = text_clean(raw, CHARSET_UTF8);
	size_t place = GPOINTER_TO_SIZE(g_hash_table_lookup(writer->strings, clean));

	if (!place) {
		place = g_hash_table_size(writer->strings) + 1;
		protobuf_put_string(writer->profile, PPROF_STRING, clean);
	}
	g_hash_table_insert(writer->strings, clean, GSIZE_TO_POINTER(place));
	return place - 1;
}

/* Sets `id` to that of the key, and returns whether the key is new. */
static bool assign_id(struct intmap *ids, uint64_t key, uint64_t *id)
{
	*id = GPOINTER_TO_SIZE(intmap_get(ids, key));
	if (*id)
		return false;
	*id = ids->count + 1;
	intmap_put(ids, key, GSIZE_TO_POINTER(*id));
	return true;
}

static uint64_t mapping_id(struct pprof_writer *writer, const char *binary)
{
	uint64_t id;

	if (assign_id(&writer->mappings, id_of_text(binary), &id)) {
		g_autoptr(GString) mapping = g_string_new(NULL);

		protobuf_put_number(mapping, MAPPING_ID, id);
		protobuf_put_number(mapping, MAPPING_FILENAME, string_index(writer, binary));
		/* This keeps pprof from looking for the binary. */
		protobuf_put_number(mapping, MAPPING_HAS_FUNCTIONS, true);
		protobuf_put_message(writer->profile, PPROF_MAPPING, mapping);
	}
	return id;
}

static uint64_t function_id(struct pprof_writer *writer, const struct callframe *frame)
{
	uint64_t id;

	if (assign_id(&writer->functions, frame->function_id, &id)) {
		g_autoptr(GString) function = g_string_new(NULL);

		protobuf_put_number(function, FUNCTION_ID, id);
		protobuf_put_number(function, FUNCTION_NAME, string_index(writer, frame->function));
		protobuf_put_number(function, FUNCTION_FILENAME, string_index(writer, frame->file));
		protobuf_put_message(writer->profile, PPROF_FUNCTION, function);
	}
	return id;
}

static uint64_t location_id(struct pprof_writer *writer, const struct callframe *frame)
{
	uint64_t id;

	if (assign_id(&writer->locations, hash_mix(frame->function_id, frame->line), &id)) {
		g_autoptr(GString) location = g_string_new(NULL);
		g_autoptr(GString) line = g_string_new(NULL);

		protobuf_put_number(line, LINE_FUNCTION, function_id(writer, frame));
		protobuf_put_number(line, LINE_NUMBER, frame->line);
		protobuf_put_number(location, LOCATION_ID, id);
		protobuf_put_number(location, LOCATION_MAPPING, mapping_id(writer, frame->binary));
		protobuf_put_message(location, LOCATION_LINE, line);
		protobuf_put_message(writer->profile, PPROF_LOCATION, location);
	}
	return id;
}

static void put_label(struct pprof_writer *writer, GString *sample, const char *key, uint32_t field,
		      uint64_t value)
{
	g_autoptr(GString) label = g_string_new(NULL);

	protobuf_put_number(label, LABEL_KEY, string_index(writer, key));
	protobuf_put_number(label, field, value);
	protobuf_put_message(sample, SAMPLE_LABEL, label);
}

static void put_sample(struct pprof_writer *writer, const struct row *row)
{
	const struct stack_time *time = stack_time_of(row);
	g_autoptr(GString) sample = g_string_new(NULL);

	for (uint32_t i = 0; i < shown_depth(time->stack); i++)
		protobuf_put_number(sample, SAMPLE_LOCATION,
				    location_id(writer, shown_frame(time->stack, i)));
	protobuf_put_number(sample, SAMPLE_VALUE, time->count);
	protobuf_put_number(sample, SAMPLE_VALUE, time->ns);
	put_label(writer, sample, "kind", LABEL_STRING,
		  string_index(writer, time->kind == PROFILE_CPU ? "cpu" : "sleep"));
	put_label(writer, sample, "comm", LABEL_STRING, string_index(writer, row->name));
	if (row->pid != NO_ID)
		put_label(writer, sample, "pid", LABEL_NUMBER, row->pid);
	protobuf_put_message(writer->profile, PPROF_SAMPLE, sample);
}

static void put_sample_type(struct pprof_writer *writer, const char *name, const char *unit)
{
	g_autoptr(GString) type = g_string_new(NULL);

	protobuf_put_number(type, VALUE_TYPE_NAME, string_index(writer, name));
	protobuf_put_number(type, VALUE_TYPE_UNIT, string_index(writer, unit));
	protobuf_put_message(writer->profile, PPROF_SAMPLE_TYPE, type);
}

/* pprof takes the first mapping for the program, which is where the top stack's own frame is. */
static void put_header(struct pprof_writer *writer, const struct rows *rows, unsigned int kinds)
{
	static const char *const time_names[] = { [PROFILE_KINDS_CPU] = "cpu",
						  [PROFILE_KINDS_SLEEP] = "sleep",
						  [PROFILE_KINDS_ALL] = "wall" };
	const struct snapshot *snapshot = rows->snapshot;

	string_index(writer, "");
	put_sample_type(writer, "samples", "count");
	put_sample_type(writer, time_names[kinds], "nanoseconds");
	if (rows->count)
		mapping_id(writer, callstack_own_frame(stack_time_of(rows->row)->stack)->binary);
	if (snapshot->wall_offset_ns)
		protobuf_put_number(writer->profile, PPROF_TIME_NANOS,
				    snapshot->start_ns + (uint64_t)snapshot->wall_offset_ns);
	protobuf_put_number(writer->profile, PPROF_DURATION_NANOS,
			    snapshot->end_ns - snapshot->start_ns);
}

static void append_gzipped(GString *out, const GString *plain)
{
	z_stream stream = { .next_in = (const Bytef *)plain->str, .avail_in = plain->len };
	size_t start = out->len;

	if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
			 ZLIB_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK) {
		/* Memory is short. pprof reads a plain message too. */
		g_string_append_len(out, plain->str, (gssize)plain->len);
		return;
	}
	stream.avail_out = deflateBound(&stream, plain->len);
	stream.next_out = (Bytef *)g_string_set_size(out, start + stream.avail_out)->str + start;
	deflate(&stream, Z_FINISH);
	g_string_truncate(out, start + stream.total_out);
	deflateEnd(&stream);
}

static void print(struct printer *printer, struct snapshot *snapshot, GString *out)
{
	uint32_t left_out;
	struct rows *rows = printer_rows(printer, &table_stacks, snapshot, &left_out);
	g_autoptr(GString) profile = g_string_new(NULL);
	g_autoptr(GHashTable) strings =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct pprof_writer writer = { .profile = profile, .strings = strings };

	put_header(&writer, rows, printer->stack_kinds);
	for (uint32_t i = 0; i < rows->count; i++)
		put_sample(&writer, &rows->row[i]);
	append_gzipped(out, profile);
	intmap_clear(&writer.mappings, NULL);
	intmap_clear(&writer.functions, NULL);
	intmap_clear(&writer.locations, NULL);
	printer->unreported_rows += left_out;
	rows_free(rows);
}

const struct report_format format_pprof = {
	.name = "pprof",
	.stacks_only = true,
	.binary = true,
	.print = print,
};
