/* SPDX-License-Identifier: MIT */
/* The CTF decoder, on metadata and bytes that are written out here. */
#include <inttypes.h>

#include "ctf/decode.h"

#define PRELUDE(order)                                                                      \
	"typealias integer { size = 8; } := u8; typealias integer { size = 16; } := u16;\n" \
	"trace { major = 1; minor = 8; byte_order = " order "; };\n"                        \
	"stream { event.header := struct { u8 id; u8 timestamp; }; };\n"

static struct ctf_trace *parse(const char *prelude, const char *fields, GError **error)
{
	g_autofree char *text =
		g_strdup_printf("%sevent { name = e; fields := struct { %s }; };", prelude, fields);
	struct ctf_trace *trace = ctf_trace_new();

	if (ctf_trace_parse(trace, text, strlen(text), error))
		return trace;
	ctf_trace_free(trace);
	return NULL;
}

static void describe_field(GString *text, const struct field *field)
{
	if (field->name)
		g_string_append_printf(text, "%s=", field->name);
	if (field->type == FIELD_SIGNED)
		g_string_append_printf(text, "%" PRId64, field->as_signed);
	else if (field->type == FIELD_UNSIGNED)
		g_string_append_printf(text, field->hex ? "%#" PRIx64 : "%" PRIu64,
				       field->as_unsigned);
	else if (field->type == FIELD_REAL)
		g_string_append_printf(text, "%g", field->as_real);
	else if (field->type == FIELD_STRING)
		g_string_append_printf(text, "'%.*s'", (int)field->length, field->as_string);
	else
		g_string_append_c(text, field->type == FIELD_END ? ')' : '(');
	if (field->enum_label)
		g_string_append_printf(text, ":%s", field->enum_label);
}

/* Decodes a copy with no slack, as those who keep payloads do. */
static char *describe(const struct ctf_record *record)
{
	const struct payload_decoder *decoder = &record->class->scopes[CTF_PAYLOAD]->decoder;
	const struct ctf_view *view = &record->views[CTF_PAYLOAD];
	g_autofree void *copy = g_memdup2(view->data, view->size);
	g_autofree struct field *fields = g_new(struct field, FIELD_LIMIT);
	uint32_t count = decoder->decode(decoder, copy, view->size, fields);
	GString *text = g_string_new(NULL);

	for (uint32_t i = 0; i < count; i++) {
		g_string_append(text, i ? " " : "");
		describe_field(text, &fields[i]);
	}
	return g_string_free(text, false);
}

/* Reads one event, after checking that each shorter part of it is too short and harms nothing. */
static char *decode(const char *prelude, const char *fields, const char *payload, size_t size)
{
	g_autoptr(GError) error = NULL;
	struct ctf_trace *trace = parse(prelude, fields, &error);
	g_autofree struct ctf_record *record = g_new(struct ctf_record, 1);
	char data[2 + 2 * FIELD_LIMIT + CTF_SLACK] = { 0 };
	struct ctf_packet packet;
	struct ctf_cursor cursor;
	char *text;

	g_assert_no_error(error);
	memcpy(data + 2, payload, size);
	g_assert_cmpint(ctf_packet_open(trace, data, 1, &packet, &cursor), ==, CTF_OK);
	for (; cursor.end < 2 + size; cursor.end++) {
		g_assert_cmpint(ctf_next(packet.stream, &cursor, record), ==, CTF_SHORT);
		g_assert_cmpuint(cursor.at, ==, 0);
	}
	g_assert_cmpint(ctf_next(packet.stream, &cursor, record), ==, CTF_OK);
	text = describe(record);
	g_assert_cmpint(ctf_next(packet.stream, &cursor, record), ==, CTF_END);
	ctf_trace_free(trace);
	return text;
}

#define BYTES(text) text, sizeof(text) - 1
#define BITS                                                                                     \
	"integer { size = 3; signed = true; } a; integer { size = 64; align = 1; base = x; } b;" \
	"integer { size = 5; } c;"

static void test_payloads(void)
{
	static const struct {
		const char *prelude, *fields, *payload;
		size_t size;
		const char *expected;
	} cases[] = {
		{ PRELUDE("le"), "", BYTES(""), "" },
		{ PRELUDE("le"), "u16 _a, __b; integer { size = 16; byte_order = network; } c;",
		  BYTES("\1\2\3\0\1\2"), "a=513 _b=3 c=258" },
		{ PRELUDE("le"), BITS, BYTES("\x0e\0\0\0\0\0\0\0\x8c"),
		  "a=-2 b=0x8000000000000001 c=17" },
		{ PRELUDE("be"), BITS, BYTES("\xd0\0\0\0\0\0\0\0\x31"),
		  "a=-2 b=0x8000000000000001 c=17" },
		{ PRELUDE("be"), "floating_point { exp_dig = 8; mant_dig = 24; } f;",
		  BYTES("\x3f\xc0\0\0"), "f=1.5" },
		{ PRELUDE("le"), "u8 a; integer { size = 8; align = 32; } b[2];",
		  BYTES("..\1...\2...\3"), "a=1 b=( 2 3 )" },
		{ PRELUDE("le"), "u8 grid[2][1]; string s;", BYTES("\1\2hi\0"),
		  "grid=( ( 1 ) ( 2 ) ) s='hi'" },
		{ PRELUDE("le"),
		  "struct { u8 _n; } h; integer { size = 8; encoding = UTF8; } t[h._n];"
		  "struct { string s; } list[event.fields.h._n];",
		  BYTES("\2oka\0\0"), "h=( n=2 ) t='ok' list=( ( s='a' ) ( s='' ) )" },
		{ PRELUDE("le"),
		  "enum : integer { size = 8; signed = 1; } { _low = -5 ... 2, \"high\" } k, other;"
		  "variant <k> { string high; u16 _low; } v;",
		  BYTES("\xff\x09\7\0"), "k=-1:_low other=9 v=( low=7 )" },
		{ PRELUDE("le"),
		  "typedef u8 pair[2]; typealias u16 := unsigned short; pair p; unsigned short s;",
		  BYTES("\1\2\3\0"), "p=( 1 2 ) s=3" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *text =
			decode(cases[i].prelude, cases[i].fields, cases[i].payload, cases[i].size);

		g_assert_cmpstr(text, ==, cases[i].expected);
	}
}

static void test_long_payload_is_closed(void)
{
	static const char zeroes[2 * FIELD_LIMIT];
	g_autofree char *text =
		decode(PRELUDE("le"), "struct { u8 a[1024]; } s;", zeroes, sizeof(zeroes));

	g_assert_true(g_str_has_prefix(text, "s=( a=( 0 0"));
	g_assert_true(g_str_has_suffix(text, "0 ) )"));
}

static void test_clock_wraps_and_metadata_grows(void)
{
	static const char text[] = PRELUDE(
		"le") "event { name = \"a\\\"b\"; id = 0; };\n"
		      "/* late */ event { name = c; id = 0x1U; fields := struct { enum : u8 { x = 0 ... 1 } e; }; };";
	static const char data[6 + CTF_SLACK] = "\0\xf0\1\x10\1";
	g_autofree struct ctf_record *record = g_new(struct ctf_record, 1);
	struct ctf_trace *trace = ctf_trace_new();
	struct ctf_packet packet;
	struct ctf_cursor cursor;

	for (size_t size = 0; size < strlen(text); size++)
		g_assert_true(ctf_trace_parse(trace, text, size, NULL));
	g_assert_true(trace->incomplete);
	g_assert_cmpint(ctf_packet_open(trace, data, 5, &packet, &cursor), ==, CTF_OK);
	g_assert_cmpint(ctf_next(packet.stream, &cursor, record), ==, CTF_OK);
	g_assert_cmpstr(record->class->name, ==, "a\"b");
	g_assert_cmpint(ctf_next(packet.stream, &cursor, record), ==, CTF_UNKNOWN);
	g_assert_true(ctf_trace_parse(trace, text, sizeof(text), NULL));
	g_assert_false(trace->incomplete);
	g_assert_cmpint(ctf_next(packet.stream, &cursor, record), ==, CTF_OK);
	g_assert_cmpuint(cursor.clock, ==, 0x110);
	ctf_trace_free(trace);
}

static void check_refusal(const char *prelude, const char *fields, enum error_code code,
			  const char *words)
{
	g_autoptr(GError) error = NULL;

	g_assert_null(parse(prelude, fields, &error));
	g_assert_error(error, TRACETOP_ERROR, (int)code);
	if (!strstr(error->message, words))
		g_error("'%s' does not say '%s'", error->message, words);
}

static void test_refusals(void)
{
	static const struct {
		const char *fields;
		enum error_code code;
		const char *words;
	} cases[] = {
		{ "u9 a;", ERROR_FAILED, "line 4: no type is called 'u9'" },
		{ "integer { size = 8; align = 3; } a;", ERROR_FAILED, "alignment" },
		{ "u8 a[99999999999999999999];", ERROR_FAILED, "expected a value" },
		{ "u16 a[60000000];", ERROR_FAILED, "limit of 64 MiB" },
		{ "integer { size = 128; } a;", ERROR_UNSUPPORTED, "size" },
		{ "integer { size = 3; } a;", ERROR_UNSUPPORTED, "inside a byte" },
		{ "u8 a[n]; u8 n;", ERROR_UNSUPPORTED, "'n' is no earlier integer" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		check_refusal(PRELUDE("le"), cases[i].fields, cases[i].code, cases[i].words);
}

static void test_limits(void)
{
	g_autoptr(GString) deep = g_string_new(NULL);
	g_autoptr(GString) wide = g_string_new(NULL);
	g_autoptr(GString) doubling = g_string_new(PRELUDE("le") "typedef u8 t0;");

	for (int i = 0; i < 100000; i++) {
		g_string_append(deep, "struct { ");
		g_string_append(wide, "u8 a; ");
	}
	for (int i = 0; i < 100; i++)
		g_string_append_printf(doubling, "typedef struct { t%d a, b, c, d; } t%d;", i,
				       i + 1);
	check_refusal(PRELUDE("le"), deep->str, ERROR_FAILED, "limit of 32");
	check_refusal(PRELUDE("le"), wide->str, ERROR_FAILED, "limit of 8192");
	check_refusal(doubling->str, "t100 a;", ERROR_FAILED, "limit of 32");
	check_refusal(doubling->str, "t20 a;", ERROR_FAILED, "limit of 8192");
}

/* Lists of empty lists take time but no bytes. */
static void test_endless_event(void)
{
	static const char data[5 + CTF_SLACK] = "\0\0\0\xff\xff";
	struct ctf_trace *trace =
		parse(PRELUDE("le"), "u8 none; u16 many; u8 a[many][many][many][none];", NULL);
	g_autofree struct ctf_record *record = g_new(struct ctf_record, 1);
	struct ctf_packet packet;
	struct ctf_cursor cursor;

	g_assert_cmpint(ctf_packet_open(trace, data, 5, &packet, &cursor), ==, CTF_OK);
	g_assert_cmpint(ctf_next(packet.stream, &cursor, record), ==, CTF_DAMAGED);
	ctf_trace_free(trace);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/ctf/payloads", test_payloads);
	g_test_add_func("/ctf/long-payload-is-closed", test_long_payload_is_closed);
	g_test_add_func("/ctf/clock-wraps-and-metadata-grows", test_clock_wraps_and_metadata_grows);
	g_test_add_func("/ctf/refusals", test_refusals);
	g_test_add_func("/ctf/limits", test_limits);
	g_test_add_func("/ctf/endless-event", test_endless_event);
	return g_test_run();
}
