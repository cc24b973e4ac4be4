/* SPDX-License-Identifier: MIT */
/* The two pages that name some processes and ask before they signal or renice them. */
#include <signal.h>

#include "views/tables/groups.h"
#include "views/tui/detail_page.h"
#include "views/tui/marks.h"
#include "views/tui/task_handle.h"

#define NICE_MIN (-20)
#define NICE_MAX 19
#define SIGNAL_WIDTH 14
/* The lines that the question and the list of signals keep, however many targets there are. */
#define RESERVED_LINES 6

static const struct {
	int number;
	const char *name;
	const char *effect;
} signals[] = {
	{ SIGTERM, "SIGTERM", "Ask it to end" },
	{ SIGKILL, "SIGKILL", "End it at once, with no clean-up" },
	{ SIGHUP, "SIGHUP", "Hang up; many servers read their configuration again" },
	{ SIGINT, "SIGINT", "Interrupt it, as Ctrl-C does" },
	{ SIGQUIT, "SIGQUIT", "Quit with a core dump; a JVM prints its threads instead" },
	{ SIGSTOP, "SIGSTOP", "Stop it until SIGCONT" },
	{ SIGCONT, "SIGCONT", "Let it continue" },
	{ SIGUSR1, "SIGUSR1", "Whatever the program has defined; otherwise it ends" },
	{ SIGUSR2, "SIGUSR2", "The same" },
	{ SIGABRT, "SIGABRT", "Abort with a core dump" },
	{ SIGTSTP, "SIGTSTP", "Stop it, as Ctrl-Z does" },
	{ SIGALRM, "SIGALRM", "A timer has expired" },
	{ SIGWINCH, "SIGWINCH", "The terminal's size has changed" },
};

struct confirm_target {
	struct task_handle handle;
	char *name; /* "postgres (2291)" */
	char *about; /* its user and its command line */
	int nice;
};

struct confirmation {
	GArray *targets;
	char *left_out; /* why the first of the marked rows that is no target is none, or NULL */
	int nice_step;
};

static struct confirm_target *target_at(const struct confirmation *confirmation, guint index)
{
	return &g_array_index(confirmation->targets, struct confirm_target, index);
}

static void target_clear(void *pointer)
{
	struct confirm_target *target = pointer;

	task_handle_close(&target->handle);
	g_free(target->name);
	g_free(target->about);
}

static void confirmation_free(struct confirmation *confirmation)
{
	g_array_unref(confirmation->targets);
	g_free(confirmation->left_out);
	g_free(confirmation);
}

/* ---- Choosing the targets ---- */

static bool is_task(struct scope subject)
{
	return subject.kind == SCOPE_THREAD || subject.kind == SCOPE_PROCESS;
}

static bool has_target(const struct confirmation *confirmation, int32_t pid, int32_t tid)
{
	for (guint i = 0; i < confirmation->targets->len; i++) {
		const struct task_handle *handle = &target_at(confirmation, i)->handle;

		if (handle->pid == pid && handle->tid == tid)
			return true;
	}
	return false;
}

static const char *text_of(struct rows *rows, const char *key)
{
	struct value value = rows_get(rows, rows->row, key);

	return value.type == VALUE_TEXT ? value.as_text : "";
}

static bool open_target(struct confirm_target *target, const struct row *row, int32_t tid,
			GError **error)
{
	const struct group_member *leader = row->group->representative->process->leader;

	if (row->exited)
		return error_set(error, ERROR_FAILED, "it has exited");
	if (row->pid == NO_ID)
		return error_set(error, ERROR_FAILED, "it is outside tracetop's pid namespace");
	if (!leader->identity.start_ns)
		return error_set(error, ERROR_FAILED,
				 "its start is unknown, so its id may be another's by now");
	return task_handle_open(&target->handle, row->pid, tid, leader->identity.start_ns, error) &&
	       task_handle_get_nice(&target->handle, &target->nice, error);
}

static void leave_out(struct confirmation *confirmation, const char *name, const char *why)
{
	if (!confirmation->left_out)
		confirmation->left_out = g_strdup_printf("%s: %s.", name, why);
}

/* `rows` are those of table_threads or table_processes for one subject. */
static void add_target(struct confirmation *confirmation, struct rows *rows)
{
	if (!rows->count) {
		leave_out(confirmation, "A process", "it has exited");
		return;
	}

	const struct row *row = rows->row;
	g_autoptr(GError) error = NULL;
	struct confirm_target target = { .handle = { .pidfd = -1, .threads_fd = -1 } };

	if (has_target(confirmation, row->pid, row->tid))
		return;
	target.name =
		g_strdup_printf("%s%s (%d)", row->tid == NO_ID ? "" : "thread ",
				text_of(rows, "comm"), row->tid == NO_ID ? row->pid : row->tid);
	target.about = g_strjoin("  ", text_of(rows, "user"), text_of(rows, "cmdline"), NULL);
	if (open_target(&target, row, row->tid, &error)) {
		g_array_append_val(confirmation->targets, target);
		return;
	}
	leave_out(confirmation, target.name, error->message);
	target_clear(&target);
}

static void add_subject(const struct screen *screen, struct confirmation *confirmation,
			struct scope subject, bool whole_process)
{
	const struct table *table =
		subject.kind == SCOPE_THREAD && !whole_process ? &table_threads : &table_processes;
	struct rows *rows = rows_build(table, screen->time_cursor.shown, subject);

	add_target(confirmation, rows);
	rows_free(rows);
}

static const char *refusal(const struct screen *screen)
{
	const struct time_cursor *cursor = &screen->time_cursor;

	if (screen->config->recorded)
		return "This is a trace. Signals and renice need a live capture on this machine.";
	if (cursor->status.ended)
		return "The capture has ended. Signals and renice need a live one.";
	if (cursor->paused || cursor->waiting)
		return "This is a past interval. Press p to return to the present first.";
	return NULL;
}

/* Returns NULL, and tells the user why, if there is nothing to act on. */
static struct confirmation *confirmation_new(struct screen *screen, struct scope subject,
					     bool whole_process)
{
	if (refusal(screen)) {
		screen_set_message(screen, "%s", refusal(screen));
		return NULL;
	}

	struct confirmation *confirmation = g_new0(struct confirmation, 1);

	confirmation->targets = g_array_new(false, false, sizeof(struct confirm_target));
	g_array_set_clear_func(confirmation->targets, target_clear);
	for (guint i = 0; i < screen->marks->len; i++) {
		if (is_task(marks_subject(screen->marks, i)))
			add_subject(screen, confirmation, marks_subject(screen->marks, i),
				    whole_process);
		else
			leave_out(confirmation, "A marked row", "it is no process or thread");
	}
	if (!screen->marks->len && is_task(subject))
		add_subject(screen, confirmation, subject, whole_process);
	if (confirmation->targets->len)
		return confirmation;
	screen_set_message(screen, "%s%s",
			   confirmation->left_out ?: "Move to a process or a thread first.",
			   screen->marks->len ? " U clears the marks." : "");
	confirmation_free(confirmation);
	return NULL;
}

/* ---- What both pages share ---- */

/* "postgres (2291)", or "3 marked rows". The caller frees it. */
static char *targets_text(const struct confirmation *confirmation)
{
	guint count = confirmation->targets->len;

	return count == 1 ? g_strdup(target_at(confirmation, 0)->name)
			  : g_strdup_printf("%u marked rows", count);
}

static int new_nice(const struct confirmation *confirmation, const struct confirm_target *target)
{
	return CLAMP(target->nice + confirmation->nice_step, NICE_MIN, NICE_MAX);
}

/* A line for each target where there is room for that, and otherwise only their names. */
static void draw_targets(struct detail_page *detail, bool with_nice)
{
	const struct confirmation *confirmation = detail->data;
	bool brief = (int)confirmation->targets->len > MAX(detail->area.height - RESERVED_LINES, 1);
	g_autoptr(GString) names = g_string_new(NULL);

	for (guint i = 0; i < confirmation->targets->len; i++) {
		const struct confirm_target *target = target_at(confirmation, i);

		if (brief) {
			g_string_append_printf(names, "%s%s", i ? ", " : "", target->name);
			continue;
		}

		struct line_writer *writer = detail_line(detail);

		line_printf(writer, STYLE_STRONG, "  %s  ", target->name);
		if (with_nice)
			line_printf(writer, STYLE_PLAIN, "from %d to %d  ", target->nice,
				    new_nice(confirmation, target));
		line_text(writer, STYLE_FAINT, target->about);
	}
	if (brief)
		detail_paragraph(detail, STYLE_STRONG, names->str);
	if (confirmation->left_out)
		line_printf(detail_line(detail), STYLE_NOTICE, "Left out: %s",
			    confirmation->left_out);
}

typedef bool target_action(const struct detail_page *detail, const struct confirm_target *target,
			   GError **error);

/* Acts on every target, says what came of it, and closes the page. */
static void confirm(struct detail_page *detail, target_action *action, const char *done)
{
	const struct confirmation *confirmation = detail->data;
	struct screen *screen = detail->page.screen;
	g_autofree char *targets = targets_text(confirmation);
	guint failures = 0;

	screen_set_message(screen, "%s %s.", done, targets);
	for (guint i = 0; i < confirmation->targets->len; i++) {
		g_autoptr(GError) error = NULL;

		if (action(detail, target_at(confirmation, i), &error))
			continue;
		failures++;
		if (confirmation->targets->len == 1)
			screen_set_message(screen, "Failed for %s: %s.", targets, error->message);
		else
			screen_set_message(screen, "Failed for %u of %s; %s: %s.", failures,
					   targets, target_at(confirmation, i)->name,
					   error->message);
	}
	screen_pop(screen);
}

/* Only moving, confirming and leaving are allowed, so that the page stays in the present. */
static bool take_key(struct detail_page *detail, int key)
{
	switch (keys_lookup(key).action) {
	case ACTION_MOVE:
	case ACTION_MOVE_PAGE:
	case ACTION_MOVE_END:
	case ACTION_OPEN:
	case ACTION_BACK:
	case ACTION_RENICE:
	case ACTION_REDRAW:
		return false;
	default:
		if (key == 'y')
			detail->ops->act(detail, (struct key_command){ ACTION_OPEN, 0 });
		else if (key == 'n' || key == 'q')
			screen_pop(detail->page.screen);
		return key != KEY_F(10);
	}
}

static void release(struct detail_page *detail)
{
	confirmation_free(detail->data);
}

/* ---- Signals ---- */

static size_t chosen_signal(const struct detail_page *detail)
{
	return detail->cursor_item.id;
}

static void draw_signal(struct detail_page *detail)
{
	g_autofree char *targets = targets_text(detail->data);

	detail_section(detail, SECTION_FULL);
	line_printf(detail_line(detail), STYLE_WARNING, "Send %s to %s?",
		    signals[chosen_signal(detail)].name, targets);
	draw_targets(detail, false);
	detail_titled_section(detail, SECTION_FULL, "Signal");
	for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
		struct line_writer *writer =
			detail_focus_line(detail, (struct focus_item){ .id = i });
		g_autofree char *name =
			g_strdup_printf("%2d %s", signals[i].number, signals[i].name);

		line_cell(writer, STYLE_STRONG, name, SIGNAL_WIDTH, FIT_LEFT);
		line_text(writer, STYLE_PLAIN, signals[i].effect);
	}
}

static bool send_signal(const struct detail_page *detail, const struct confirm_target *target,
			GError **error)
{
	return task_handle_signal(&target->handle, signals[chosen_signal(detail)].number, error);
}

static bool act_on_signal(struct detail_page *detail, struct key_command command)
{
	if (command.action == ACTION_OPEN) {
		g_autofree char *done =
			g_strdup_printf("Sent %s to", signals[chosen_signal(detail)].name);

		confirm(detail, send_signal, done);
	}
	return command.action == ACTION_OPEN || command.action == ACTION_RENICE;
}

void open_signal(struct screen *screen, struct scope subject)
{
	static const struct detail_ops ops = {
		.draw = draw_signal,
		.act = act_on_signal,
		.take_key = take_key,
		.release = release,
		.hints = "Enter/y send|Esc cancel|Up/Down choose the signal",
	};
	struct confirmation *confirmation = confirmation_new(screen, subject, true);

	if (confirmation)
		detail_open(screen, &ops, scope_of(SCOPE_NONE, 0), "Send a signal")->data =
			confirmation;
}

/* ---- Renicing ---- */

static void draw_renice(struct detail_page *detail)
{
	const struct confirmation *confirmation = detail->data;
	g_autofree char *targets = targets_text(confirmation);

	detail_section(detail, SECTION_FULL);
	line_printf(detail_line(detail), STYLE_WARNING, "Renice %s by %+d?", targets,
		    confirmation->nice_step);
	draw_targets(detail, true);
	detail_line(detail);
	detail_paragraph(
		detail, STYLE_FAINT,
		"A lower nice value gets more of a busy CPU. All the threads of a process get its new value.");
}

static bool set_nice(const struct detail_page *detail, const struct confirm_target *target,
		     GError **error)
{
	return task_handle_set_nice(&target->handle, new_nice(detail->data, target), error);
}

static bool act_on_renice(struct detail_page *detail, struct key_command command)
{
	struct confirmation *confirmation = detail->data;

	if (command.action == ACTION_OPEN)
		confirm(detail, set_nice, "Reniced");
	else if (command.action == ACTION_RENICE)
		confirmation->nice_step = CLAMP(confirmation->nice_step + command.argument,
						NICE_MIN - NICE_MAX, NICE_MAX - NICE_MIN);
	else
		return false;
	return true;
}

void open_renice(struct screen *screen, struct scope subject, int step)
{
	static const struct detail_ops ops = {
		.draw = draw_renice,
		.act = act_on_renice,
		.take_key = take_key,
		.release = release,
		.hints = "Enter/y renice|Esc cancel|F7 lower|F8 higher",
	};
	struct confirmation *confirmation = confirmation_new(screen, subject, false);

	if (!confirmation)
		return;
	confirmation->nice_step = step;
	detail_open(screen, &ops, scope_of(SCOPE_NONE, 0), "Renice")->data = confirmation;
}
