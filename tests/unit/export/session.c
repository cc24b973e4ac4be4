/* SPDX-License-Identifier: MIT */
#include "session.h"

#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "event/event_schema.h"
#include "ingest/trace/replay_source.h"

static uint32_t decode_canned(const struct payload_decoder *decoder, const void *data,
			      uint32_t size, struct field *fields)
{
	const struct canned *canned;

	(void)decoder;
	g_assert_cmpuint(size, ==, sizeof(canned));
	memcpy(&canned, data, size);
	for (uint32_t i = 0; i < canned->count; i++)
		fields[i] = canned->fields[i];
	return canned->count;
}

void event_give_payload(struct event *event, struct canned *canned)
{
	static const struct payload_decoder decoder = { decode_canned };

	canned->self = canned;
	event->payload.decoder = &decoder;
	event->payload.data = &canned->self;
	event->payload.size = sizeof(canned->self);
}

static void add_numbers(GString *out, const int64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		g_string_append_printf(out, " %" PRId64, numbers[i]);
}

#define NUMBERS(...) \
	add_numbers(out, (int64_t[]){ __VA_ARGS__ }, G_N_ELEMENTS(((int64_t[]){ __VA_ARGS__ })))

static void add_text(GString *out, const char *text, int limit)
{
	if (text)
		g_string_append_printf(out, " '%.*s'", limit, text);
	else
		g_string_append(out, " NULL");
}

#define TEXT(text) add_text(out, text, INT32_MAX)

static void add_payload(GString *out, const struct event *event)
{
	const struct payload_decoder *decoder = event->payload.decoder;
	struct field fields[FIELD_LIMIT];
	uint32_t count = decoder->decode(decoder, event->payload.data, event->payload.size, fields);

	g_string_append(out, " payload");
	for (const struct field *field = fields; field < fields + count; field++) {
		TEXT(field->name);
		NUMBERS(field->type, field->hex);
		if (field->type == FIELD_STRING)
			add_text(out, field->as_string, (int)field->length);
		else if (field->type <= FIELD_REAL)
			NUMBERS(field->as_signed);
		TEXT(field->enum_label);
	}
}

static void add_members(GString *out, struct event_body body, const char *data)
{
	for (const struct event_field *member = body.members; member->name; member++) {
		const char *at = data + member->offset;

		g_string_append_printf(out, " %s=", member->name);
		if (member->kind == EVENT_FIELD_CALL)
			add_members(out, event_body(BODY_call), at);
		else if (member->kind == EVENT_FIELD_CHARS)
			add_text(out, at, COMM_SIZE);
		else if (member->kind == EVENT_FIELD_COMM)
			add_text(out, *(const char *const *)at, COMM_SIZE);
		else if (member->kind == EVENT_FIELD_TEXT)
			TEXT(*(const char *const *)at);
		else if (member->kind == EVENT_FIELD_STACK)
			add_numbers(out, *(const int64_t *const *)at,
				    *(const uint32_t *)(at + sizeof(void *)));
		else
			for (int i = 0; i < member->size; i++)
				g_string_append_printf(out, "%02x", (uint8_t)at[i]);
	}
}

char *event_text(const struct event *event)
{
	struct event_body body = event_body_of(event->type);
	GString *out = g_string_new(NULL);

	NUMBERS(event->time_ns, event->type, event->flags, event->cpu, event->name);
	add_members(out, body, event_body_data(body, event));
	if (event->name && event->payload.decoder)
		add_payload(out, event);
	return g_string_free(out, FALSE);
}

static void note(void *notices, const char *topic G_GNUC_UNUSED, const char *text)
{
	if (notices)
		g_string_append_printf(notices, "%s\n", text);
}

struct session *session_new(struct recorder_config config)
{
	struct session *session = g_new0(struct session, 1);
	g_autoptr(GError) error = NULL;

	session->directory = g_dir_make_tmp("tracetop-test-XXXXXX", &error);
	g_assert_no_error(error);
	session->fed = g_ptr_array_new_with_free_func(g_free);
	session->notices = g_string_new(NULL);
	config.directory = config.directory ? session->directory : NULL;
	config.notify = note;
	config.context = session->notices;
	session->recorder = recorder_new(&config, &error);
	g_assert_no_error(error);
	return session;
}

void session_feed(struct session *session, struct event event)
{
	g_ptr_array_add(session->fed, event_text(&event));
	recorder_feed(session->recorder, &event, 1);
}

bool session_close(struct session *session, GError **error)
{
	return recorder_close(g_steal_pointer(&session->recorder), error);
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place)
{
	(void)about;
	(void)kind;
	(void)place;
	return remove(path);
}

void session_free(struct session *session)
{
	g_assert_cmpint(nftw(session->directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS), ==, 0);
	g_free(session->directory);
	g_ptr_array_unref(session->fed);
	g_string_free(session->notices, TRUE);
	g_free(session);
}

static uint64_t bytes_under(const char *path)
{
	g_autoptr(GDir) dir = g_dir_open(path, 0, NULL);
	struct stat about;
	uint64_t bytes = 0;

	if (!dir)
		return stat(path, &about) ? 0 : about.st_size;
	for (const char *name; (name = g_dir_read_name(dir));) {
		g_autofree char *child = g_build_filename(path, name, NULL);

		bytes += bytes_under(child);
	}
	return bytes;
}

uint64_t session_bytes(const struct session *session)
{
	return bytes_under(session->directory);
}

struct listener {
	struct source_host host;
	GString *notices;
};

static void note_replay(struct source_host *host, const char *topic, const char *text)
{
	note(((struct listener *)host)->notices, topic, text);
}

bool play(const char *path, event_sink *sink, void *context, GString *notices, GError **error)
{
	struct source_config config = { .input = path };
	struct listener listener = {
		{ .config = &config, .merge = merge_new(), .notify = note_replay }, notices
	};
	struct source *source = replay_source_open(&listener.host, error);

	if (source) {
		merge_run(listener.host.merge, UINT64_MAX, UINT64_MAX, sink, context);
		source->ops->close(source);
	}
	merge_free(listener.host.merge);
	return source;
}

static void collect(void *lines, const struct event *events, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		g_ptr_array_add(lines, event_text(&events[i]));
}

GPtrArray *play_text(const char *path, GString *notices)
{
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GError) error = NULL;
	bool played = play(path, collect, lines, notices, &error);

	g_assert_no_error(error);
	g_assert_true(played);
	return lines;
}

void assert_same_lines(const GPtrArray *actual, const GPtrArray *expected)
{
	for (guint i = 0; i < MIN(actual->len, expected->len); i++)
		g_assert_cmpstr(actual->pdata[i], ==, expected->pdata[i]);
	g_assert_cmpuint(actual->len, ==, expected->len);
}
