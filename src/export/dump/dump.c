/* SPDX-License-Identifier: MIT */
#include "export/dump/dump.h"

#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/syscall_signatures.h"
#include "event/event_layout.h"
#include "export/dump/dump_arguments.h"

#define ENTRY_LIMIT 65536
#define START_UP_NS (10 * NS_PER_S) /* the capture starts a moment before the dump is opened */

struct dump *dump_new(struct state *state)
{
	struct dump *dump = g_new0(struct dump, 1);

	dump->state = state;
	dump->charset = text_locale_charset();
	dump->out = g_string_new(NULL);
	dump->column = g_string_new(NULL);
	dump->own_pid = getpid();
	prctl(PR_GET_NAME, dump->own_comm);
	dump->own_since_ns = MAX(clock_now_ns(), START_UP_NS) - START_UP_NS;
	return dump;
}

void dump_free(struct dump *dump)
{
	if (!dump)
		return;
	intmap_clear(&dump->entries, g_free);
	g_string_free(dump->out, TRUE);
	g_string_free(dump->column, TRUE);
	g_free(dump);
}

GString *dump_take_text(struct dump *dump)
{
	GString *text = dump->out;

	if (!text->len)
		return NULL;
	dump->out = g_string_sized_new(text->len);
	return text;
}

static const char *ctf_name(const struct event *event)
{
	struct event_layout layout;

	event_layout_get(event_layout_of(event), &layout);
	return layout.name;
}

/* Takes over `arguments`. */
static void keep_for_exit(const struct dump_line *line, GString *arguments)
{
	struct intmap *entries = &line->dump->entries;

	if (entries->count >= ENTRY_LIMIT)
		intmap_clear(entries, g_free);
	g_free(intmap_put(entries, line->current.serial, g_string_free(arguments, FALSE)));
}

/* A syscall is printed when it returns, so exit and exit_group are printed at their entry. */
static void describe_entry(const struct dump_line *line)
{
	struct dump *dump = line->dump;
	const struct call *call = &line->event->call;
	const char *name = state_name(dump->state, NAME_SYSCALL, call->id);
	GString *arguments;

	if (name && (strcmp(name, "exit") == 0 || strcmp(name, "exit_group") == 0)) {
		dump_begin(line, &line->current, name);
		g_string_append_c(line->out, '(');
		if (call->has_args && !line->event->name)
			dump_append_argument(line, call->args[0]);
		dump_append_payload(line, line->out);
		g_string_append(line->out, ") = ?\n");
	} else if (line->event->name && line->current.serial) {
		arguments = g_string_new(NULL);
		dump_append_payload(line, arguments);
		keep_for_exit(line, arguments);
	} else {
		g_free(intmap_remove(&dump->entries, line->current.serial));
	}
}

static void describe_arguments(const struct dump_line *line)
{
	struct dump_line apart = *line;
	struct open_call open;

	if (!dump_shows(&line->current) || line->event->arguments->flags & ARGUMENTS_SAMPLED ||
	    !state_open_call(line->dump->state, line->event->cpu, &open) ||
	    !dump_knows_arguments(open.name))
		return;
	apart.out = g_string_new(NULL);
	dump_append_known_arguments(&apart, &open, line->event->arguments);
	keep_for_exit(line, apart.out);
}

static void describe_exit(const struct dump_line *line)
{
	struct dump *dump = line->dump;
	const struct event *event = line->event;
	g_autofree char *arguments = intmap_remove(&dump->entries, line->current.serial);
	const char *name = state_name(dump->state, NAME_SYSCALL, event->result.id);
	struct open_call open;
	bool entered = state_open_call(dump->state, event->cpu, &open);

	dump_begin(line, &line->current, entered ? open.name : name ? name : "syscall");
	g_string_append_c(line->out, '(');
	if (!entered) {
		g_string_append(line->out, "...");
	} else if (arguments) {
		g_string_append(line->out, arguments);
		/* Arguments that are known by their meaning have the path already. */
		if (open.path && !strchr(arguments, '<')) {
			dump_append_text(line, " <", open.path);
			g_string_append_c(line->out, '>');
		}
	} else if (open.call->has_args && dump_knows_arguments(open.name)) {
		dump_append_known_arguments(line, &open, NULL);
	} else {
		dump_append_arguments(line, &open);
	}
	dump_append_result(line->out, event->result.value);
	if (entered) {
		g_string_append(line->out, " <");
		dump_append_seconds(line->out, event->time_ns - MIN(open.start_ns, event->time_ns));
		g_string_append_c(line->out, '>');
	}
	g_string_append_c(line->out, '\n');
}

static void describe_switch(const struct dump_line *line)
{
	static const char *const states[] = { "",	  " runnable", " sleeping",
					      " blocked", " dead",     " stopped" };
	const struct switch_event *sw = &line->event->sw;
	struct dump_thread prev = dump_thread_by_tid(line, sw->prev_tid, sw->prev_comm);
	struct dump_thread next = dump_thread_by_tid(line, sw->next_tid, sw->next_comm);

	if (!(sw->prev_tid && dump_shows(&prev)) && !(sw->next_tid && dump_shows(&next)))
		return;
	dump_begin(line, &prev, "sched_switch");
	if (sw->prev_tid)
		g_string_append(line->out, states[MIN(sw->prev_state, TASK_STOPPED)]);
	if (sw->prev_tid && sw->flags & SWITCH_THROTTLED)
		g_string_append(line->out, " throttled");
	dump_append_thread(line, " -> ", &next);
	g_string_append_c(line->out, '\n');
}

/* For something that the current thread does to another. Returns whether it began a line. */
static bool begin_about(const struct dump_line *line, const char *what,
			const struct dump_thread *other)
{
	if (line->current.own || other->own || (!line->current.selected && !other->selected))
		return false;
	dump_begin(line, &line->current, what);
	dump_append_thread(line, " ", other);
	return true;
}

static void describe_task(const struct dump_line *line, const char *what)
{
	const struct event *event = line->event;
	struct dump_thread other = dump_thread_by_tid(line, event->task.tid, event->task.comm);
	char comm[COMM_SIZE] = "";

	if (!begin_about(line, what, &other))
		return;
	if (event->type == EVENT_RENAME && event->task.comm)
		dump_append_text(line, " to ", memcpy(comm, event->task.comm, COMM_SIZE - 1));
	if ((event->type == EVENT_WAKE || event->type == EVENT_MIGRATE) &&
	    event->task.cpu != EVENT_NO_CPU)
		dump_append_signed(line->out, " cpu=", event->task.cpu);
	g_string_append_c(line->out, '\n');
}

/* An exec can give its thread a new serial, between the entry and the exit of the execve. */
static void carry_arguments(const struct dump_line *line)
{
	struct intmap *entries = &line->dump->entries;
	uint32_t serial = dump_thread_by_tid(line, line->event->exec.tid, NULL).serial;
	char *arguments = serial ? intmap_remove(entries, line->current.serial) : NULL;

	if (arguments)
		g_free(intmap_put(entries, serial, arguments));
}

/* A fork or an exec is printed after the state has applied it, since it can select a thread. */
static void describe_fork_or_exec(const struct dump_line *line)
{
	const struct event *event = line->event;
	bool forks = event->type == EVENT_FORK;
	struct dump_thread task =
		dump_thread_by_tid(line, forks ? event->thread->tid : event->exec.tid, NULL);

	if (!dump_shows(&task) && !(forks && dump_shows(&line->current)))
		return;
	dump_begin(line, &line->current, forks ? "sched_process_fork" : "sched_process_exec");
	dump_append_thread(line, " ", &task);
	if (!forks && event->name)
		dump_append_payload(line, g_string_append_c(line->out, ' '));
	g_string_append_c(line->out, '\n');
}

static void describe_signal(const struct dump_line *line)
{
	const struct signal_event *signal = &line->event->signal;
	struct dump_thread target = dump_thread_by_tid(line, signal->tid, NULL);

	if (begin_about(line, "signal_generate", &target))
		g_string_append_printf(line->out, " %s%s\n", signal_name(signal->signal).text,
				       signal->from_kernel ? " from the kernel" : "");
}

static void describe_irq(const struct dump_line *line)
{
	static const char *const names[][2] = { { "irq_handler_entry", "irq_handler_exit" },
						{ "softirq_entry", "softirq_exit" },
						{ "vector_entry", "vector_exit" } };
	const struct event *event = line->event;
	enum irq_kind kind = MIN(event->irq.kind, IRQ_VECTOR);
	const char *name =
		state_name(line->dump->state, NAME_IRQ, name_irq_id(kind, event->irq.number));

	dump_begin(line, &line->current, names[kind][event->type == EVENT_IRQ_EXIT]);
	dump_append_signed(line->out, " ", event->irq.number);
	if (name)
		dump_append_text(line, " ", name);
	g_string_append_c(line->out, '\n');
}

static void describe_block(const struct dump_line *line)
{
	static const char *const ops[] = { " read", " write", " flush", " other", " discard" };
	const struct event *event = line->event;
	const char *disk = state_name(line->dump->state, NAME_DISK, event->block.device);

	dump_begin(line, &line->current, ctf_name(event));
	if (disk)
		dump_append_text(line, " ", disk);
	else
		g_string_append_printf(line->out, " %u:%u", event->block.device >> 20,
				       event->block.device & 0xfffff);
	g_string_append(line->out, ops[event->block.op]);
	dump_append_signed(line->out, " sector=", (int64_t)event->block.sector);
	dump_append_signed(line->out, " bytes=", event->block.bytes);
	g_string_append_c(line->out, '\n');
}

static void describe_counter(const struct dump_line *line)
{
	const struct counter_sample *sample = line->event->counter;
	struct dump_thread thread =
		dump_unknown_thread(line->dump, sample->local_pid, sample->local_pid, sample->comm);
	const struct thread_identity *known = state_thread(line->dump->state, sample->local_pid);

	if (!thread.selected && !(known && known->pid == sample->local_pid && known->selected))
		return;
	dump_begin(line, &thread, "counter");
	dump_append_text(line, " ", sample->provider);
	dump_append_text(line, ":", sample->name);
	dump_append_signed(line->out, " value=", sample->value);
	g_string_append(line->out, sample->gone ? " gone\n" : "\n");
}

static void describe_named(const struct dump_line *line)
{
	const struct event *event = line->event;
	struct dump_thread thread = line->current;
	size_t bare;

	if (event->type == EVENT_APP && !thread.serial)
		thread = dump_unknown_thread(line->dump, event->app.local_pid, event->app.local_tid,
					     event->app.comm);
	else if (event->type == EVENT_TRACEPOINT && event->task.tid >= 0)
		thread = dump_thread_by_tid(line, event->task.tid, event->task.comm);
	if (!dump_shows(&thread))
		return;
	dump_begin(line, &thread, state_name(line->dump->state, NAME_EVENT, event->name));
	bare = line->out->len;
	dump_append_payload(line, g_string_append_c(line->out, ' '));
	if (line->out->len == bare + 1)
		g_string_truncate(line->out, bare);
	g_string_append_c(line->out, '\n');
}

/* Always printed, since the lost events may be those of selected threads. */
static void describe_loss(const struct dump_line *line)
{
	dump_begin(line, NULL, "lost");
	dump_append_signed(line->out, " events=", (int64_t)line->event->value);
	g_string_append_c(line->out, '\n');
}

static void describe_shedding(const struct dump_line *line)
{
	dump_begin(line, NULL, "shed");
	g_string_append(line->out,
			line->event->capture.shed & CAPABILITY_SYSCALLS ? " syscalls" : "");
	g_string_append(line->out, line->event->capture.shed & CAPABILITY_IRQS ? " irqs" : "");
	g_string_append(line->out, " for their overhead; see --max-overhead\n");
}

/* The line of an event that has no function of its own: its CTF name and each of its members. */
static void describe_by_schema(const struct dump_line *line)
{
	struct event_body body = event_body_of(line->event->type);

	dump_begin(line, &line->current, ctf_name(line->event));
	for (uint32_t i = 0; i < body.count; i++)
		dump_append_member(line, &body.members[i], event_body_data(body, line->event));
	g_string_append_c(line->out, '\n');
}

static void describe_other(const struct dump_line *line)
{
	const struct event *event = line->event;

	if (event->name) {
		describe_named(line);
	} else if (event->type == EVENT_ARGUMENTS) {
		describe_arguments(line);
	} else if (event->type == EVENT_SIGNAL) {
		describe_signal(line);
	} else if (event->type == EVENT_COUNTER) {
		describe_counter(line);
	} else if (event->type == EVENT_LOSS_END || event->type == EVENT_DROPPED) {
		describe_loss(line);
	} else if (event->type == EVENT_CAPTURE) {
		if (event->capture.shed)
			describe_shedding(line);
	} else if (!event_is(event->type, EVENT_CLASS_SILENT) && dump_shows(&line->current)) {
		describe_by_schema(line);
	}
}

static void describe(const struct dump_line *line)
{
	static const char *const task_names[EVENT_TYPE_COUNT] = {
		[EVENT_WAKE] = "sched_waking",	     [EVENT_MIGRATE] = "sched_migrate_task",
		[EVENT_THROTTLE] = "throttle",	     [EVENT_RENAME] = "task_rename",
		[EVENT_EXIT] = "sched_process_exit",
	};
	enum event_type type = line->event->type;

	if (event_is(type, EVENT_CLASS_SYSCALL | EVENT_CLASS_IRQ | EVENT_CLASS_BLOCK)) {
		if (!dump_shows(&line->current))
			return;
		if (event_is(type, EVENT_CLASS_SYSCALL))
			(type == EVENT_SYSCALL_ENTER ? describe_entry : describe_exit)(line);
		else
			(event_is(type, EVENT_CLASS_IRQ) ? describe_irq : describe_block)(line);
	} else if (type == EVENT_SWITCH) {
		describe_switch(line);
	} else if (task_names[type]) {
		describe_task(line, task_names[type]);
	} else if (type != EVENT_FORK && type != EVENT_EXEC) {
		describe_other(line);
	}
}

void dump_feed(void *context, const struct event *events, uint32_t count)
{
	struct dump *dump = context;

	for (const struct event *event = events; event < events + count; event++) {
		struct dump_line line = { .dump = dump, .out = dump->out, .event = event };

		line.current = dump_thread_of(&line, state_current(dump->state, event->cpu));
		describe(&line);
		state_feed(dump->state, event, 1);
		if (event->type == EVENT_EXEC)
			carry_arguments(&line);
		if (event->type == EVENT_FORK || event->type == EVENT_EXEC)
			describe_fork_or_exec(&line);
	}
}
