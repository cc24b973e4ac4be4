/* SPDX-License-Identifier: MIT */
#include "export/dump/dump.h"

#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "export/dump/dump_line.h"
#include "base/output.h"

#define WRITE_BYTES (256 << 10)
#define ENTRY_LIMIT 65536
#define START_UP_NS (10 * NS_PER_S) /* the capture starts a moment before the dump is opened */

struct dump *dump_open(const char *output, struct state *state, GError **error)
{
	struct output *opened = output_open(output, false, error);
	struct dump *dump;

	if (!opened)
		return NULL;
	dump = g_new0(struct dump, 1);
	dump->state = state;
	dump->output = opened;
	dump->charset = text_locale_charset();
	dump->out = g_string_new(NULL);
	dump->column = g_string_new(NULL);
	dump->own_pid = getpid();
	prctl(PR_GET_NAME, dump->own_comm);
	dump->own_since_ns = MAX(clock_now_ns(), START_UP_NS) - START_UP_NS;
	return dump;
}

void dump_close(struct dump *dump)
{
	if (!dump)
		return;
	output_close(dump->output);
	intmap_clear(&dump->entries, g_free);
	g_string_free(dump->out, TRUE);
	g_string_free(dump->column, TRUE);
	g_clear_error(&dump->failure);
	g_free(dump);
}

static void write_out(struct dump *dump)
{
	if (dump->out->len && !dump->failure)
		output_write(dump->output, dump->out, &dump->failure);
	g_string_truncate(dump->out, 0);
}

bool dump_flush(struct dump *dump, GError **error)
{
	write_out(dump);
	if (dump->failure)
		g_propagate_error(error, g_error_copy(dump->failure));
	return !dump->failure;
}

/* A syscall has its line when it returns, and so one that never does has it here. */
static void describe_entry(const struct line *line)
{
	struct dump *dump = line->dump;
	const struct call *call = &line->event->call;
	const char *name = state_name(dump->state, NAME_SYSCALL, call->id);
	GString *arguments;

	if (name && (strcmp(name, "exit") == 0 || strcmp(name, "exit_group") == 0)) {
		line_begin(line, &line->current, name);
		g_string_append_c(line->out, '(');
		if (call->has_args && !line->event->name)
			line_append_argument(line, call->args[0]);
		line_append_payload(line, line->out);
		g_string_append(line->out, ") = ?\n");
	} else if (line->event->name && line->current.serial) {
		if (dump->entries.count >= ENTRY_LIMIT)
			intmap_clear(&dump->entries, g_free);
		arguments = g_string_new(NULL);
		line_append_payload(line, arguments);
		g_free(intmap_put(&dump->entries, line->current.serial,
				  g_string_free(arguments, FALSE)));
	}
}

static void describe_exit(const struct line *line)
{
	struct dump *dump = line->dump;
	const struct event *event = line->event;
	g_autofree char *arguments = intmap_remove(&dump->entries, line->current.serial);
	const char *name = state_name(dump->state, NAME_SYSCALL, event->result.id);
	struct open_call open;
	bool entered = state_open_call(dump->state, event->cpu, &open);

	line_begin(line, &line->current, entered ? open.name : name ? name : "syscall");
	g_string_append_c(line->out, '(');
	if (!entered) {
		g_string_append(line->out, "...");
	} else if (arguments) {
		g_string_append(line->out, arguments);
		if (open.path) {
			line_append_text(line, " <", open.path);
			g_string_append_c(line->out, '>');
		}
	} else {
		line_append_arguments(line, &open);
	}
	line_append_result(line->out, event->result.value);
	if (entered) {
		g_string_append(line->out, " <");
		line_append_seconds(line->out, event->time_ns - MIN(open.start_ns, event->time_ns));
		g_string_append_c(line->out, '>');
	}
	g_string_append_c(line->out, '\n');
}

static void describe_switch(const struct line *line)
{
	static const char *const states[] = { "", " runnable", " sleeping", " blocked", " dead" };
	const struct switch_event *sw = &line->event->sw;
	struct who prev = line_thread_numbered(line, sw->prev_tid, sw->prev_comm);
	struct who next = line_thread_numbered(line, sw->next_tid, sw->next_comm);

	if (!(sw->prev_tid && line_shows(&prev)) && !(sw->next_tid && line_shows(&next)))
		return;
	line_begin(line, &prev, "sched_switch");
	if (sw->prev_tid)
		g_string_append(line->out, states[MIN(sw->prev_state, TASK_DEAD)]);
	if (sw->prev_tid && sw->flags & SWITCH_THROTTLED)
		g_string_append(line->out, " throttled");
	line_append_who(line, " -> ", &next);
	g_string_append_c(line->out, '\n');
}

/* An event that the current thread does to another. Returns whether it has begun a line. */
static bool begin_about(const struct line *line, const char *what, const struct who *other)
{
	if (line->current.own || other->own || (!line->current.selected && !other->selected))
		return false;
	line_begin(line, &line->current, what);
	line_append_who(line, " ", other);
	return true;
}

static void describe_task(const struct line *line, const char *what)
{
	const struct event *event = line->event;
	struct who other = line_thread_numbered(line, event->task.tid, event->task.comm);
	char comm[COMM_SIZE] = "";

	if (!begin_about(line, what, &other))
		return;
	if (event->type == EVENT_RENAME && event->task.comm)
		line_append_text(line, " to ", memcpy(comm, event->task.comm, COMM_SIZE - 1));
	if ((event->type == EVENT_WAKE || event->type == EVENT_MIGRATE) &&
	    event->task.cpu != EVENT_NO_CPU)
		line_append_signed(line->out, " cpu=", event->task.cpu);
	g_string_append_c(line->out, '\n');
}

/* These two are told after the state has taken them in: they can bring a thread its selection. */
static void describe_birth(const struct line *line)
{
	const struct event *event = line->event;
	bool forks = event->type == EVENT_FORK;
	struct who born =
		line_thread_numbered(line, forks ? event->thread->tid : event->exec.tid, NULL);

	if (!line_shows(&born) && !(forks && line_shows(&line->current)))
		return;
	line_begin(line, &line->current, forks ? "sched_process_fork" : "sched_process_exec");
	line_append_who(line, " ", &born);
	if (!forks && event->name)
		line_append_payload(line, g_string_append_c(line->out, ' '));
	g_string_append_c(line->out, '\n');
}

static void describe_irq(const struct line *line)
{
	static const char *const names[][2] = { { "irq_handler_entry", "irq_handler_exit" },
						{ "softirq_entry", "softirq_exit" },
						{ "vector_entry", "vector_exit" } };
	const struct event *event = line->event;
	enum irq_kind kind = MIN(event->irq.kind, IRQ_VECTOR);
	const char *name =
		state_name(line->dump->state, NAME_IRQ, name_irq_id(kind, event->irq.number));

	line_begin(line, &line->current, names[kind][event->type == EVENT_IRQ_EXIT]);
	line_append_signed(line->out, " ", event->irq.number);
	if (name)
		line_append_text(line, " ", name);
	g_string_append_c(line->out, '\n');
}

static void describe_block(const struct line *line)
{
	static const char *const names[] = { "block_rq_insert", "block_rq_issue",
					     "block_rq_requeue", "block_rq_merge",
					     "block_rq_complete" };
	static const char *const ops[] = { " read", " write", " flush", " other" };
	const struct event *event = line->event;
	const char *disk = state_name(line->dump->state, NAME_DISK, event->block.device);

	line_begin(line, &line->current, names[event->type - EVENT_BLOCK_QUEUE]);
	if (disk)
		line_append_text(line, " ", disk);
	else
		g_string_append_printf(line->out, " %u:%u", event->block.device >> 20,
				       event->block.device & 0xfffff);
	g_string_append(line->out, ops[MIN(event->block.op, BLOCK_OTHER)]);
	line_append_signed(line->out, " sector=", (int64_t)event->block.sector);
	line_append_signed(line->out, " bytes=", event->block.bytes);
	g_string_append_c(line->out, '\n');
}

static void describe_counter(const struct line *line)
{
	const struct counter_sample *sample = line->event->counter;
	struct who who =
		line_stranger(line->dump, sample->local_pid, sample->local_pid, sample->comm);
	const struct thread_identity *known = state_thread(line->dump->state, sample->local_pid);

	if (!who.selected && !(known && known->pid == sample->local_pid && known->selected))
		return;
	line_begin(line, &who, "counter");
	line_append_text(line, " ", sample->provider);
	line_append_text(line, ":", sample->name);
	line_append_signed(line->out, " value=", sample->value);
	g_string_append(line->out, sample->gone ? " gone\n" : "\n");
}

static void describe_named(const struct line *line)
{
	const struct event *event = line->event;
	struct who who = line->current;
	size_t bare;

	if (event->type == EVENT_APP && !who.serial)
		who = line_stranger(line->dump, event->app.local_pid, event->app.local_tid,
				    event->app.comm);
	else if (event->type == EVENT_TRACEPOINT && event->task.tid >= 0)
		who = line_thread_numbered(line, event->task.tid, event->task.comm);
	if (!line_shows(&who))
		return;
	line_begin(line, &who, state_name(line->dump->state, NAME_EVENT, event->name));
	bare = line->out->len;
	line_append_payload(line, g_string_append_c(line->out, ' '));
	if (line->out->len == bare + 1)
		g_string_truncate(line->out, bare);
	g_string_append_c(line->out, '\n');
}

/* Whatever is selected, it may be among what was lost. */
static void describe_loss(const struct line *line)
{
	line_begin(line, NULL, "lost");
	line_append_signed(line->out, " events=", (int64_t)line->event->value);
	g_string_append_c(line->out, '\n');
}

static void describe_shedding(const struct line *line)
{
	line_begin(line, NULL, "shed");
	g_string_append(line->out,
			line->event->capture.shed & CAPABILITY_SYSCALLS ? " syscalls" : "");
	g_string_append(line->out, line->event->capture.shed & CAPABILITY_IRQS ? " irqs" : "");
	g_string_append(line->out, " for their overhead; see --max-overhead\n");
}

/* For events that are about the current thread alone. Returns whether it was one. */
static bool describe_own_doing(const struct line *line)
{
	void (*describe)(const struct line *line);

	switch (line->event->type) {
	case EVENT_SYSCALL_ENTER:
		describe = describe_entry;
		break;
	case EVENT_SYSCALL_EXIT:
		describe = describe_exit;
		break;
	case EVENT_IRQ_ENTER:
	case EVENT_IRQ_EXIT:
		describe = describe_irq;
		break;
	case EVENT_BLOCK_QUEUE ... EVENT_BLOCK_COMPLETE:
		describe = describe_block;
		break;
	default:
		return false;
	}
	if (line_shows(&line->current))
		describe(line);
	return true;
}

static void describe(const struct line *line)
{
	static const char *const task_names[EVENT_TYPE_COUNT] = {
		[EVENT_WAKE] = "sched_waking",	     [EVENT_MIGRATE] = "sched_migrate_task",
		[EVENT_THROTTLE] = "throttle",	     [EVENT_RENAME] = "task_rename",
		[EVENT_EXIT] = "sched_process_exit",
	};
	const struct event *event = line->event;
	bool reclaims = event->type == EVENT_RECLAIM_BEGIN || event->type == EVENT_RECLAIM_END;

	if (describe_own_doing(line) || event->type == EVENT_FORK || event->type == EVENT_EXEC)
		return;
	if (event->type == EVENT_SWITCH)
		describe_switch(line);
	else if (task_names[event->type])
		describe_task(line, task_names[event->type]);
	else if (event->name)
		describe_named(line);
	else if (event->type == EVENT_COUNTER)
		describe_counter(line);
	else if (event->type == EVENT_LOSS_END || event->type == EVENT_DROPPED)
		describe_loss(line);
	else if (event->type == EVENT_CAPTURE && event->capture.shed)
		describe_shedding(line);
	else if (reclaims && line_shows(&line->current)) {
		line_begin(line, &line->current, "mm_vmscan_direct_reclaim");
		g_string_append(line->out,
				event->type == EVENT_RECLAIM_END ? "_end\n" : "_begin\n");
	}
}

void dump_feed(void *context, const struct event *events, uint32_t count)
{
	struct dump *dump = context;

	for (const struct event *event = events; event < events + count; event++) {
		struct line line = { .dump = dump, .out = dump->out, .event = event };

		line.current = line_who_of(&line, state_current(dump->state, event->cpu));
		describe(&line);
		state_feed(dump->state, event, 1);
		if (event->type == EVENT_FORK || event->type == EVENT_EXEC)
			describe_birth(&line);
		if (dump->out->len >= WRITE_BYTES)
			write_out(dump);
	}
}
