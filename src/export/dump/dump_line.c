/* SPDX-License-Identifier: MIT */
#include "export/dump/dump_line.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/syscalls.h"

#define THREAD_COLUMNS 23
#define ERRNO_LIMIT 4095
#define KERNEL_ERRNO_FIRST 512

/* printf would take most of a dump's time. */
static void append_digits(GString *out, uint64_t number, int width)
{
	char digits[24], *at = digits + sizeof(digits);

	do {
		*--at = (char)('0' + number % 10);
		number /= 10;
	} while (--width > 0 || number);
	g_string_append_len(out, at, digits + sizeof(digits) - at);
}

void dump_append_signed(GString *out, const char *before, int64_t number)
{
	g_string_append(out, before);
	if (number < 0)
		g_string_append_c(out, '-');
	append_digits(out, number < 0 ? -(uint64_t)number : (uint64_t)number, 1);
}

void dump_append_seconds(GString *out, uint64_t ns)
{
	append_digits(out, ns / NS_PER_S, 1);
	g_string_append_c(out, '.');
	append_digits(out, ns % NS_PER_S, 9);
}

void dump_append_text(const struct dump_line *line, const char *before, const char *raw)
{
	g_string_append(line->out, before);
	text_append(line->out, raw ? raw : "?", -1, line->dump->charset);
}

void dump_append_thread(const struct dump_line *line, const char *before,
			const struct dump_thread *thread)
{
	dump_append_text(line, before, thread->comm[0] ? thread->comm : NULL);
	if (thread->tid != NO_ID)
		dump_append_signed(line->out, "/", thread->tid);
}

/* For a thread that the state does not know. */
struct dump_thread dump_unknown_thread(const struct dump *dump, int32_t pid, int32_t tid,
				       const char *comm)
{
	struct dump_thread thread = { .tid = tid };

	if (comm)
		memcpy(thread.comm, comm, strnlen(comm, COMM_SIZE - 1));
	thread.selected = state_selects(dump->state, pid, thread.comm);
	return thread;
}

struct dump_thread dump_thread_of(const struct dump_line *line,
				  const struct thread_identity *identity)
{
	const struct dump *dump = line->dump;
	struct dump_thread thread;

	if (!identity)
		return dump_unknown_thread(dump, NO_ID, NO_ID, NULL);
	thread = (struct dump_thread){ identity->self.id, identity->self.tid, "",
				       identity->selected, false };
	memcpy(thread.comm, identity->self.name, sizeof(thread.comm));
	/* Until the threads are listed, a thread's process is unknown. */
	if (identity->pid == dump->own_pid || thread.tid == dump->own_pid)
		thread.own = line->event->time_ns >= dump->own_since_ns &&
			     (strcmp(identity->process_comm, dump->own_comm) == 0 ||
			      strcmp(thread.comm, dump->own_comm) == 0 || !thread.comm[0]);
	return thread;
}

struct dump_thread dump_thread_by_tid(const struct dump_line *line, int32_t tid, const char *comm)
{
	const struct thread_identity *identity = state_thread(line->dump->state, tid);
	struct dump_thread thread = dump_thread_of(line, identity);

	if (!tid)
		g_strlcpy(thread.comm, "idle", sizeof(thread.comm));
	else if (!identity)
		thread = dump_unknown_thread(line->dump, tid, tid, comm);
	else if (comm && !thread.comm[0])
		memcpy(thread.comm, comm, COMM_SIZE - 1);
	return thread;
}

bool dump_shows(const struct dump_thread *thread)
{
	return thread->selected && !thread->own;
}

/* Most lines are of the same thread as the one before. */
static void append_column(const struct dump_line *line, const struct dump_thread *thread)
{
	struct dump *dump = line->dump;
	GString *column = dump->column;

	if (!column->len || thread->tid != dump->column_of.tid ||
	    strcmp(thread->comm, dump->column_of.comm) != 0) {
		dump->column_of = *thread;
		g_string_truncate(column, 0);
		if (thread->comm[0] || thread->tid != NO_ID)
			dump_append_thread(&(struct dump_line){ .dump = dump, .out = column }, "",
					   thread);
		else
			g_string_append_c(column, '-');
		for (int width = text_width(column->str); width < THREAD_COLUMNS; width++)
			g_string_append_c(column, ' ');
	}
	g_string_append_len(line->out, column->str, (gssize)column->len);
}

void dump_begin(const struct dump_line *line, const struct dump_thread *thread, const char *what)
{
	GString *out = line->out;

	dump_append_seconds(out, line->event->time_ns);
	g_string_append(out, " [");
	if (line->event->cpu == EVENT_NO_CPU)
		g_string_append(out, "---");
	else
		append_digits(out, line->event->cpu, 3);
	g_string_append(out, "] ");
	append_column(line, thread ? thread : &(struct dump_thread){ .tid = NO_ID });
	dump_append_text(line, " ", what);
}

void dump_append_payload(const struct dump_line *line, GString *out)
{
	struct dump *dump = line->dump;
	const struct event *event = line->event;
	const struct payload_decoder *decoder = event->name ? event->payload.decoder : NULL;

	if (decoder)
		fields_append_text(out, dump->fields,
				   decoder->decode(decoder, event->payload.data,
						   event->payload.size, dump->fields),
				   dump->charset);
}

void dump_append_argument(const struct dump_line *line, int32_t value)
{
	/* Only the low halves are captured, so an address is shown in part. */
	if (value >= -ERRNO_LIMIT && value <= 1 << 24)
		dump_append_signed(line->out, "", value);
	else
		g_string_append_printf(line->out, "%#" PRIx32, (uint32_t)value);
}

void dump_append_arguments(const struct dump_line *line, const struct open_call *open)
{
	struct syscall_traits traits = { .in_arg = SYSCALL_NO_FD, .out_arg = SYSCALL_NO_FD };

	if (open->path && open->call->has_args)
		traits = syscall_traits_of(open->name);
	for (int i = 0; i < 3 && open->call->has_args; i++) {
		g_string_append(line->out, i ? ", " : "");
		dump_append_argument(line, open->call->args[i]);
		if (i == (traits.in_arg != SYSCALL_NO_FD ? traits.in_arg : traits.out_arg)) {
			dump_append_text(line, "<", open->path);
			g_string_append_c(line->out, '>');
		}
	}
	if (!open->call->has_args && open->path)
		dump_append_text(line, "", open->path);
}

void dump_append_result(GString *out, int64_t value)
{
	static const char *const restarts[] = { "ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND",
						"ENOIOCTLCMD", "ERESTART_RESTARTBLOCK" };
	const char *name = NULL;

	if (value > UINT32_MAX) {
		g_string_append_printf(out, ") = %#" PRIx64, (uint64_t)value);
		return;
	}
	dump_append_signed(out, ") = ", value);
	if (value < 0 && value > -KERNEL_ERRNO_FIRST)
		name = strerrorname_np((int)-value);
	else if (value < 0 && value > -KERNEL_ERRNO_FIRST - (int64_t)G_N_ELEMENTS(restarts))
		name = restarts[-value - KERNEL_ERRNO_FIRST];
	if (name)
		g_string_append(g_string_append_c(out, ' '), name);
}

static int64_t load_integer(const struct event_field *member, const void *at)
{
	switch (member->size) {
	case 1:
		return member->is_signed ? *(const int8_t *)at : *(const uint8_t *)at;
	case 2:
		return member->is_signed ? *(const int16_t *)at : *(const uint16_t *)at;
	case 4:
		return member->is_signed ? (int64_t) * (const int32_t *)at : *(const uint32_t *)at;
	default:
		return *(const int64_t *)at;
	}
}

void dump_append_member(const struct dump_line *line, const struct event_field *member,
			const char *body)
{
	const void *at = body + member->offset;
	const char *text = member->kind == EVENT_FIELD_CHARS ? at : NULL;
	char comm[COMM_SIZE] = "";

	g_string_append_printf(line->out, " %s=", member->name);
	switch (member->kind) {
	case EVENT_FIELD_COMM:
		text = *(const char *const *)at;
		G_GNUC_FALLTHROUGH;
	case EVENT_FIELD_CHARS:
		dump_append_text(line, "", text ? memcpy(comm, text, COMM_SIZE - 1) : NULL);
		break;
	case EVENT_FIELD_TEXT:
		dump_append_text(line, "", *(const char *const *)at);
		break;
	case EVENT_FIELD_STACK:
		for (uint32_t i = 0; i < *(const uint32_t *)((const uint64_t *const *)at + 1); i++)
			g_string_append_printf(line->out, "%s%#" PRIx64, i ? "," : "",
					       (*(const uint64_t *const *)at)[i]);
		break;
	case EVENT_FIELD_ARRAY:
	case EVENT_FIELD_CALL:
		g_string_append(line->out, "...");
		break;
	default:
		g_string_append_printf(line->out,
				       member->kind == EVENT_FIELD_HEX ? "%#" PRIx64
				       : member->is_signed	       ? "%" PRId64
								       : "%" PRIu64,
				       load_integer(member, at));
	}
}
