/* SPDX-License-Identifier: MIT */
#include "session.h"

#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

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
#define COMM(text) add_text(out, text, COMM_SIZE)

static void add_call(GString *out, const struct call *call)
{
	NUMBERS(call->id, call->has_args, call->in_file, call->out_file);
	if (call->has_args)
		NUMBERS(call->args[0], call->args[1], call->args[2]);
}

static void add_thread(GString *out, const struct task_info *t)
{
	COMM(t->comm);
	NUMBERS(t->tid, t->pid, t->ppid, t->local_tid, t->local_pid, t->local_ppid, t->flags,
		t->state, t->policy, t->file_kind, t->prio, t->cpu, t->start_ns, t->cgroup);
	TEXT(t->affinity);
	add_call(out, &t->call);
}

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

static void add_members(GString *out, const struct event *e)
{
	switch (e->type) {
	case EVENT_CAPTURE:
		NUMBERS(e->capture.capabilities, e->capture.shed, e->capture.namespaced,
			e->capture.wall_offset_ns);
		break;
	case EVENT_NAME:
		NUMBERS(e->naming.space, e->naming.id);
		TEXT(e->naming.text);
		break;
	case EVENT_LOSS_END ... EVENT_OVERHEAD:
	case EVENT_LISTING:
		NUMBERS(e->value);
		break;
	case EVENT_CURRENT:
	case EVENT_THREAD:
	case EVENT_FORK:
		add_thread(out, e->thread);
		break;
	case EVENT_EXEC:
		NUMBERS(e->exec.tid, e->exec.old_tid);
		COMM(e->exec.comm);
		break;
	case EVENT_EXIT:
	case EVENT_RENAME:
	case EVENT_WAKE ... EVENT_THROTTLE:
	case EVENT_TRACEPOINT:
		NUMBERS(e->task.tid, e->task.cpu);
		COMM(e->task.comm);
		break;
	case EVENT_CGROUP:
		NUMBERS(e->cgroup.tid, e->cgroup.whole_process, e->cgroup.id);
		break;
	case EVENT_SWITCH:
		NUMBERS(e->sw.prev_tid, e->sw.next_tid, e->sw.next_pid, e->sw.next_prio,
			e->sw.next_policy, e->sw.prev_state, e->sw.flags, e->sw.file_kind,
			e->sw.syscall, e->sw.args[0], e->sw.args[1]);
		COMM(e->sw.prev_comm);
		COMM(e->sw.next_comm);
		break;
	case EVENT_STACK:
		NUMBERS(e->stack.tid);
		add_numbers(out, (const int64_t *)e->stack.addresses, e->stack.depth);
		break;
	case EVENT_PERF:
		NUMBERS(e->perf.id, e->perf.tid, e->perf.count);
		break;
	case EVENT_SYSCALL_ENTER:
		add_call(out, &e->call);
		break;
	case EVENT_SYSCALL_EXIT:
		NUMBERS(e->result.id, e->result.value, e->result.message_bytes);
		break;
	case EVENT_IRQ_ENTER:
	case EVENT_IRQ_EXIT:
		NUMBERS(e->irq.number, e->irq.kind, e->irq.unhandled);
		break;
	case EVENT_FILE:
		NUMBERS(e->file.handle, e->file.kind);
		TEXT(e->file.path);
		break;
	case EVENT_BLOCK_QUEUE ... EVENT_BLOCK_COMPLETE:
		NUMBERS(e->block.request, e->block.sector, e->block.device, e->block.bytes,
			e->block.op, e->block.flags);
		break;
	case EVENT_APP:
		NUMBERS(e->app.local_tid, e->app.local_pid, e->app.foreign, e->app.pid_ns,
			e->app.ip);
		COMM(e->app.comm);
		break;
	case EVENT_COUNTER:
		NUMBERS(e->counter->id, e->counter->local_pid, e->counter->gone, e->counter->value,
			e->counter->initial, e->counter->created_ns);
		TEXT(e->counter->comm);
		TEXT(e->counter->provider);
		TEXT(e->counter->name);
		break;
	default:
		break;
	}
}

char *event_text(const struct event *event)
{
	GString *out = g_string_new(NULL);

	NUMBERS(event->time_ns, event->type, event->flags, event->cpu, event->name);
	add_members(out, event);
	if (event->name && event->payload.decoder)
		add_payload(out, event);
	return g_string_free(out, FALSE);
}

static void note(struct source_host *host, const char *topic, const char *text)
{
	GString *notices = ((struct session *)host)->notices;

	(void)topic;
	if (notices)
		g_string_append_printf(notices, "%s\n", text);
}

struct session *session_new(struct recorder_config config)
{
	struct session *session = g_new0(struct session, 1);
	g_autoptr(GError) error = NULL;

	session->host.notify = note;
	session->directory = g_dir_make_tmp("tracetop-test-XXXXXX", &error);
	g_assert_no_error(error);
	session->fed = g_ptr_array_new_with_free_func(g_free);
	session->notices = g_string_new(NULL);
	config.directory = config.directory ? session->directory : NULL;
	session->recorder = recorder_open(&config, &session->host, &error);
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

bool play(const char *path, event_sink *sink, void *context, GString *notices, GError **error)
{
	struct source_config config = { .input = path };
	struct session listener = { .host = { &config, merge_new(), 0, note, NULL },
				    .notices = notices };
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
