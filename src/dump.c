/* SPDX-License-Identifier: MIT */
#include "dump.h"

#include <inttypes.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/intmap.h"
#include "base/syscalls.h"
#include "base/text.h"
#include "views/cell.h"
#include "views/output.h"

#define WRITE_BYTES (256 << 10)
#define WHO_COLUMNS 23
#define ERRNO_LIMIT 4095
#define KERNEL_ERRNO_FIRST 512
#define ENTRY_LIMIT 65536
#define START_UP_NS (10 * NS_PER_S) /* the capture starts a moment before the dump is opened */

/* A thread as it is shown. */
struct who {
	uint32_t serial;
	int32_t tid; /* or NO_ID */
	char comm[PARTY_NAME_SIZE];
	bool selected;
	bool own;
};

struct dump {
	struct state *state;
	struct output *output;
	GError *failure;
	enum charset charset;
	GString *out;
	GString *column;
	struct who column_of;
	/* By thread: the arguments of its syscall as a trace's entry gave them, for its exit. */
	struct intmap entries;
	struct field fields[FIELD_LIMIT];

	/* How this very process looks in a live capture. */
	int32_t own_pid;
	char own_comm[COMM_SIZE];
	uint64_t own_since_ns;
};

/* The event in hand, and who it happened in. */
struct line {
	struct dump *dump;
	GString *out;
	const struct event *event;
	struct who current;
};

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

static void append_signed(GString *out, const char *before, int64_t number)
{
	g_string_append(out, before);
	if (number < 0)
		g_string_append_c(out, '-');
	append_digits(out, number < 0 ? -(uint64_t)number : (uint64_t)number, 1);
}

static void append_seconds(GString *out, uint64_t ns)
{
	append_digits(out, ns / NS_PER_S, 1);
	g_string_append_c(out, '.');
	append_digits(out, ns % NS_PER_S, 9);
}

static void append_text(const struct line *line, const char *before, const char *raw)
{
	g_string_append(line->out, before);
	text_append(line->out, raw ? raw : "?", -1, line->dump->charset);
}

static void append_who(const struct line *line, const char *before, const struct who *who)
{
	append_text(line, before, who->comm[0] ? who->comm : NULL);
	if (who->tid != NO_ID)
		append_signed(line->out, "/", who->tid);
}

/* One that the state does not know. */
static struct who stranger(const struct dump *dump, int32_t pid, int32_t tid, const char *comm)
{
	struct who who = { .tid = tid };

	if (comm)
		memcpy(who.comm, comm, strnlen(comm, COMM_SIZE - 1));
	who.selected = state_selects(dump->state, pid, who.comm);
	return who;
}

static struct who who_of(const struct line *line, const struct thread_identity *identity)
{
	const struct dump *dump = line->dump;
	struct who who;

	if (!identity)
		return stranger(dump, NO_ID, NO_ID, NULL);
	who = (struct who){ identity->self.id, identity->self.tid, "", identity->selected, false };
	memcpy(who.comm, identity->self.name, sizeof(who.comm));
	/* Until the threads are listed, a thread's process is unknown. */
	if (identity->pid == dump->own_pid || who.tid == dump->own_pid)
		who.own = line->event->time_ns >= dump->own_since_ns &&
			  (strcmp(identity->process_comm, dump->own_comm) == 0 ||
			   strcmp(who.comm, dump->own_comm) == 0 || !who.comm[0]);
	return who;
}

static struct who thread_numbered(const struct line *line, int32_t tid, const char *comm)
{
	const struct thread_identity *identity = state_thread(line->dump->state, tid);
	struct who who = who_of(line, identity);

	if (!tid)
		g_strlcpy(who.comm, "idle", sizeof(who.comm));
	else if (!identity)
		who = stranger(line->dump, tid, tid, comm);
	else if (comm && !who.comm[0])
		memcpy(who.comm, comm, COMM_SIZE - 1);
	return who;
}

static bool is_shown(const struct who *who)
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
			append_who(&(struct line){ .dump = dump, .out = column }, "", who);
		else
			g_string_append_c(column, '-');
		for (int width = text_width(column->str); width < WHO_COLUMNS; width++)
			g_string_append_c(column, ' ');
	}
	g_string_append_len(line->out, column->str, (gssize)column->len);
}

static void begin_line(const struct line *line, const struct who *who, const char *what)
{
	GString *out = line->out;

	append_seconds(out, line->event->time_ns);
	g_string_append(out, " [");
	if (line->event->cpu == EVENT_NO_CPU)
		g_string_append(out, "---");
	else
		append_digits(out, line->event->cpu, 3);
	g_string_append(out, "] ");
	append_column(line, who ? who : &(struct who){ .tid = NO_ID });
	append_text(line, " ", what);
}

static void append_payload(const struct line *line, GString *out)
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

static void append_argument(const struct line *line, int32_t value)
{
	/* Only the low halves are captured, so an address cannot be told whole. */
	if (value >= -ERRNO_LIMIT && value <= 1 << 24)
		append_signed(line->out, "", value);
	else
		g_string_append_printf(line->out, "%#" PRIx32, (uint32_t)value);
}

static void append_arguments(const struct line *line, const struct open_call *open)
{
	struct syscall_traits traits = { .in_arg = SYSCALL_NO_FD, .out_arg = SYSCALL_NO_FD };

	if (open->path && open->call->has_args)
		traits = syscall_traits_of(open->name);
	for (int i = 0; i < 3 && open->call->has_args; i++) {
		g_string_append(line->out, i ? ", " : "");
		append_argument(line, open->call->args[i]);
		if (i == (traits.in_arg != SYSCALL_NO_FD ? traits.in_arg : traits.out_arg)) {
			append_text(line, "<", open->path);
			g_string_append_c(line->out, '>');
		}
	}
	if (!open->call->has_args && open->path)
		append_text(line, "", open->path);
}

static void append_result(GString *out, int64_t value)
{
	static const char *const restarts[] = { "ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND",
						"ENOIOCTLCMD", "ERESTART_RESTARTBLOCK" };
	const char *name = NULL;

	if (value > UINT32_MAX) {
		g_string_append_printf(out, ") = %#" PRIx64, (uint64_t)value);
		return;
	}
	append_signed(out, ") = ", value);
	if (value < 0 && value > -KERNEL_ERRNO_FIRST)
		name = strerrorname_np((int)-value);
	else if (value < 0 && value > -KERNEL_ERRNO_FIRST - (int64_t)G_N_ELEMENTS(restarts))
		name = restarts[-value - KERNEL_ERRNO_FIRST];
	if (name)
		g_string_append(g_string_append_c(out, ' '), name);
}

/* A syscall has its line when it returns, and so one that never does has it here. */
static void describe_entry(const struct line *line)
{
	struct dump *dump = line->dump;
	const struct call *call = &line->event->call;
	const char *name = state_name(dump->state, NAME_SYSCALL, call->id);
	GString *arguments;

	if (name && (strcmp(name, "exit") == 0 || strcmp(name, "exit_group") == 0)) {
		begin_line(line, &line->current, name);
		g_string_append_c(line->out, '(');
		if (call->has_args && !line->event->name)
			append_argument(line, call->args[0]);
		append_payload(line, line->out);
		g_string_append(line->out, ") = ?\n");
	} else if (line->event->name && line->current.serial) {
		if (dump->entries.count >= ENTRY_LIMIT)
			intmap_clear(&dump->entries, g_free);
		arguments = g_string_new(NULL);
		append_payload(line, arguments);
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

	begin_line(line, &line->current, entered ? open.name : name ? name : "syscall");
	g_string_append_c(line->out, '(');
	if (!entered) {
		g_string_append(line->out, "...");
	} else if (arguments) {
		g_string_append(line->out, arguments);
		if (open.path) {
			append_text(line, " <", open.path);
			g_string_append_c(line->out, '>');
		}
	} else {
		append_arguments(line, &open);
	}
	append_result(line->out, event->result.value);
	if (entered) {
		g_string_append(line->out, " <");
		append_seconds(line->out, event->time_ns - MIN(open.start_ns, event->time_ns));
		g_string_append_c(line->out, '>');
	}
	g_string_append_c(line->out, '\n');
}

static void describe_switch(const struct line *line)
{
	static const char *const states[] = { "", " runnable", " sleeping", " blocked", " dead" };
	const struct switch_event *sw = &line->event->sw;
	struct who prev = thread_numbered(line, sw->prev_tid, sw->prev_comm);
	struct who next = thread_numbered(line, sw->next_tid, sw->next_comm);

	if (!(sw->prev_tid && is_shown(&prev)) && !(sw->next_tid && is_shown(&next)))
		return;
	begin_line(line, &prev, "sched_switch");
	if (sw->prev_tid)
		g_string_append(line->out, states[MIN(sw->prev_state, TASK_DEAD)]);
	if (sw->prev_tid && sw->flags & SWITCH_THROTTLED)
		g_string_append(line->out, " throttled");
	append_who(line, " -> ", &next);
	g_string_append_c(line->out, '\n');
}

/* An event that the current thread does to another. Returns whether it has begun a line. */
static bool begin_about(const struct line *line, const char *what, const struct who *other)
{
	if (line->current.own || other->own || (!line->current.selected && !other->selected))
		return false;
	begin_line(line, &line->current, what);
	append_who(line, " ", other);
	return true;
}

static void describe_task(const struct line *line, const char *what)
{
	const struct event *event = line->event;
	struct who other = thread_numbered(line, event->task.tid, event->task.comm);
	char comm[COMM_SIZE] = "";

	if (!begin_about(line, what, &other))
		return;
	if (event->type == EVENT_RENAME && event->task.comm)
		append_text(line, " to ", memcpy(comm, event->task.comm, COMM_SIZE - 1));
	if ((event->type == EVENT_WAKE || event->type == EVENT_MIGRATE) &&
	    event->task.cpu != EVENT_NO_CPU)
		append_signed(line->out, " cpu=", event->task.cpu);
	g_string_append_c(line->out, '\n');
}

/* These two are told after the state has taken them in: they can bring a thread its selection. */
static void describe_birth(const struct line *line)
{
	const struct event *event = line->event;
	bool forks = event->type == EVENT_FORK;
	struct who born = thread_numbered(line, forks ? event->thread->tid : event->exec.tid, NULL);

	if (!is_shown(&born) && !(forks && is_shown(&line->current)))
		return;
	begin_line(line, &line->current, forks ? "sched_process_fork" : "sched_process_exec");
	append_who(line, " ", &born);
	if (!forks && event->name)
		append_payload(line, g_string_append_c(line->out, ' '));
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

	begin_line(line, &line->current, names[kind][event->type == EVENT_IRQ_EXIT]);
	append_signed(line->out, " ", event->irq.number);
	if (name)
		append_text(line, " ", name);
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

	begin_line(line, &line->current, names[event->type - EVENT_BLOCK_QUEUE]);
	if (disk)
		append_text(line, " ", disk);
	else
		g_string_append_printf(line->out, " %u:%u", event->block.device >> 20,
				       event->block.device & 0xfffff);
	g_string_append(line->out, ops[MIN(event->block.op, BLOCK_OTHER)]);
	append_signed(line->out, " sector=", (int64_t)event->block.sector);
	append_signed(line->out, " bytes=", event->block.bytes);
	g_string_append_c(line->out, '\n');
}

static void describe_counter(const struct line *line)
{
	const struct counter_sample *sample = line->event->counter;
	struct who who = stranger(line->dump, sample->local_pid, sample->local_pid, sample->comm);
	const struct thread_identity *known = state_thread(line->dump->state, sample->local_pid);

	if (!who.selected && !(known && known->pid == sample->local_pid && known->selected))
		return;
	begin_line(line, &who, "counter");
	append_text(line, " ", sample->provider);
	append_text(line, ":", sample->name);
	append_signed(line->out, " value=", sample->value);
	g_string_append(line->out, sample->gone ? " gone\n" : "\n");
}

static void describe_named(const struct line *line)
{
	const struct event *event = line->event;
	struct who who = line->current;
	size_t bare;

	if (event->type == EVENT_APP && !who.serial)
		who = stranger(line->dump, event->app.local_pid, event->app.local_tid,
			       event->app.comm);
	else if (event->type == EVENT_TRACEPOINT && event->task.tid >= 0)
		who = thread_numbered(line, event->task.tid, event->task.comm);
	if (!is_shown(&who))
		return;
	begin_line(line, &who, state_name(line->dump->state, NAME_EVENT, event->name));
	bare = line->out->len;
	append_payload(line, g_string_append_c(line->out, ' '));
	if (line->out->len == bare + 1)
		g_string_truncate(line->out, bare);
	g_string_append_c(line->out, '\n');
}

/* Whatever is selected, it may be among what was lost. */
static void describe_loss(const struct line *line)
{
	begin_line(line, NULL, "lost");
	append_signed(line->out, " events=", (int64_t)line->event->value);
	g_string_append_c(line->out, '\n');
}

static void describe_shedding(const struct line *line)
{
	begin_line(line, NULL, "shed");
	g_string_append(line->out, line->event->capture.shed & ABILITY_SYSCALLS ? " syscalls" : "");
	g_string_append(line->out, line->event->capture.shed & ABILITY_IRQS ? " irqs" : "");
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
	if (is_shown(&line->current))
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
	else if (reclaims && is_shown(&line->current)) {
		begin_line(line, &line->current, "mm_vmscan_direct_reclaim");
		g_string_append(line->out,
				event->type == EVENT_RECLAIM_END ? "_end\n" : "_begin\n");
	}
}

void dump_feed(void *context, const struct event *events, uint32_t count)
{
	struct dump *dump = context;

	for (const struct event *event = events; event < events + count; event++) {
		struct line line = { .dump = dump, .out = dump->out, .event = event };

		line.current = who_of(&line, state_current(dump->state, event->cpu));
		describe(&line);
		state_feed(dump->state, event, 1);
		if (event->type == EVENT_FORK || event->type == EVENT_EXEC)
			describe_birth(&line);
		if (dump->out->len >= WRITE_BYTES)
			write_out(dump);
	}
}
