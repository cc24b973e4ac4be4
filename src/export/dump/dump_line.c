/* SPDX-License-Identifier: MIT */
#include "export/dump/dump_line.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/syscalls.h"
#include "views/cell.h"

#define WHO_COLUMNS 23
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

void line_append_signed(GString *out, const char *before, int64_t number)
{
	g_string_append(out, before);
	if (number < 0)
		g_string_append_c(out, '-');
	append_digits(out, number < 0 ? -(uint64_t)number : (uint64_t)number, 1);
}

void line_append_seconds(GString *out, uint64_t ns)
{
	append_digits(out, ns / NS_PER_S, 1);
	g_string_append_c(out, '.');
	append_digits(out, ns % NS_PER_S, 9);
}

void line_append_text(const struct line *line, const char *before, const char *raw)
{
	g_string_append(line->out, before);
	text_append(line->out, raw ? raw : "?", -1, line->dump->charset);
}

void line_append_who(const struct line *line, const char *before, const struct who *who)
{
	line_append_text(line, before, who->comm[0] ? who->comm : NULL);
	if (who->tid != NO_ID)
		line_append_signed(line->out, "/", who->tid);
}

/* One that the state does not know. */
struct who line_stranger(const struct dump *dump, int32_t pid, int32_t tid, const char *comm)
{
	struct who who = { .tid = tid };

	if (comm)
		memcpy(who.comm, comm, strnlen(comm, COMM_SIZE - 1));
	who.selected = state_selects(dump->state, pid, who.comm);
	return who;
}

struct who line_who_of(const struct line *line, const struct thread_identity *identity)
{
	const struct dump *dump = line->dump;
	struct who who;

	if (!identity)
		return line_stranger(dump, NO_ID, NO_ID, NULL);
	who = (struct who){ identity->self.id, identity->self.tid, "", identity->selected, false };
	memcpy(who.comm, identity->self.name, sizeof(who.comm));
	/* Until the threads are listed, a thread's process is unknown. */
	if (identity->pid == dump->own_pid || who.tid == dump->own_pid)
		who.own = line->event->time_ns >= dump->own_since_ns &&
			  (strcmp(identity->process_comm, dump->own_comm) == 0 ||
			   strcmp(who.comm, dump->own_comm) == 0 || !who.comm[0]);
	return who;
}

struct who line_thread_numbered(const struct line *line, int32_t tid, const char *comm)
{
	const struct thread_identity *identity = state_thread(line->dump->state, tid);
	struct who who = line_who_of(line, identity);

	if (!tid)
		g_strlcpy(who.comm, "idle", sizeof(who.comm));
	else if (!identity)
		who = line_stranger(line->dump, tid, tid, comm);
	else if (comm && !who.comm[0])
		memcpy(who.comm, comm, COMM_SIZE - 1);
	return who;
}

bool line_shows(const struct who *who)
{
	return who->selected && !who->own;
}

/* Most lines are of the same thread as the one before. */
static void append_column(const struct line *line, const struct who *who)
{
	struct dump *dump = line->dump;
	GString *column = dump->column;

	if (!column->len || who->tid != dump->column_of.tid ||
	    strcmp(who->comm, dump->column_of.comm) != 0) {
		dump->column_of = *who;
		g_string_truncate(column, 0);
		if (who->comm[0] || who->tid != NO_ID)
			line_append_who(&(struct line){ .dump = dump, .out = column }, "", who);
		else
			g_string_append_c(column, '-');
		for (int width = text_width(column->str); width < WHO_COLUMNS; width++)
			g_string_append_c(column, ' ');
	}
	g_string_append_len(line->out, column->str, (gssize)column->len);
}

void line_begin(const struct line *line, const struct who *who, const char *what)
{
	GString *out = line->out;

	line_append_seconds(out, line->event->time_ns);
	g_string_append(out, " [");
	if (line->event->cpu == EVENT_NO_CPU)
		g_string_append(out, "---");
	else
		append_digits(out, line->event->cpu, 3);
	g_string_append(out, "] ");
	append_column(line, who ? who : &(struct who){ .tid = NO_ID });
	line_append_text(line, " ", what);
}

void line_append_payload(const struct line *line, GString *out)
{
	struct dump *dump = line->dump;
	const struct event *event = line->event;
	const struct payload_decoder *decoder = event->name ? event->payload.decoder : NULL;

	if (decoder)
		cell_append_fields(out, dump->fields,
				   decoder->decode(decoder, event->payload.data,
						   event->payload.size, dump->fields),
				   dump->charset);
}

void line_append_argument(const struct line *line, int32_t value)
{
	/* Only the low halves are captured, so an address cannot be told whole. */
	if (value >= -ERRNO_LIMIT && value <= 1 << 24)
		line_append_signed(line->out, "", value);
	else
		g_string_append_printf(line->out, "%#" PRIx32, (uint32_t)value);
}

void line_append_arguments(const struct line *line, const struct open_call *open)
{
	struct syscall_traits traits = { .in_arg = SYSCALL_NO_FD, .out_arg = SYSCALL_NO_FD };

	if (open->path && open->call->has_args)
		traits = syscall_traits_of(open->name);
	for (int i = 0; i < 3 && open->call->has_args; i++) {
		g_string_append(line->out, i ? ", " : "");
		line_append_argument(line, open->call->args[i]);
		if (i == (traits.in_arg != SYSCALL_NO_FD ? traits.in_arg : traits.out_arg)) {
			line_append_text(line, "<", open->path);
			g_string_append_c(line->out, '>');
		}
	}
	if (!open->call->has_args && open->path)
		line_append_text(line, "", open->path);
}

void line_append_result(GString *out, int64_t value)
{
	static const char *const restarts[] = { "ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND",
						"ENOIOCTLCMD", "ERESTART_RESTARTBLOCK" };
	const char *name = NULL;

	if (value > UINT32_MAX) {
		g_string_append_printf(out, ") = %#" PRIx64, (uint64_t)value);
		return;
	}
	line_append_signed(out, ") = ", value);
	if (value < 0 && value > -KERNEL_ERRNO_FIRST)
		name = strerrorname_np((int)-value);
	else if (value < 0 && value > -KERNEL_ERRNO_FIRST - (int64_t)G_N_ELEMENTS(restarts))
		name = restarts[-value - KERNEL_ERRNO_FIRST];
	if (name)
		g_string_append(g_string_append_c(out, ' '), name);
}
