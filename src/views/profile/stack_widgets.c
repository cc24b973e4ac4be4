/* SPDX-License-Identifier: MIT */
#include "views/profile/stack_widgets.h"

#include "findings/sentences.h"
#include "state/public/wait_chain.h"
#include "views/profile/flame_view.h"
#include "views/profile/stack_tables.h"

/* Enough for most programs, and few enough to leave room for the rest of a page. */
#define USER_FRAMES_SHOWN 24
#define TIME_WIDTH 7

/* ---- One stack ---- */

/* The kernel's frames share a paragraph, since the program's are what a reader can change. */
static uint32_t draw_kernel_frames(struct detail_page *detail, const struct callstack *stack)
{
	g_autoptr(GString) text = g_string_new(NULL);
	uint32_t count = 0;

	for (; count < stack->depth && stack->frames[count]->kernel; count++)
		g_string_append_printf(text, "%s%s", count ? " < " : "",
				       stack->frames[count]->function);
	if (count) {
		line_text(detail_line(detail), STYLE_FAINT, "kernel ");
		detail_wrap(detail, STYLE_FAINT, text->str);
	}
	return count;
}

static void draw_frame(struct line_writer *writer, const struct callframe *frame, bool own)
{
	const char *file = path_last_part(frame->file);
	g_autofree char *place = file && frame->line
					 ? g_strdup_printf("%s:%u", file, frame->line)
					 : g_strdup(file ?: path_last_part(frame->binary));

	line_text(writer, own ? STYLE_KEY : STYLE_PLAIN, own ? writer->theme->glyphs->deeper : " ");
	line_printf(writer, own ? STYLE_STRONG : STYLE_PLAIN, " %s", frame->function);
	if (!frame->unnamed)
		line_labeled(writer, "", STYLE_FAINT, place);
	if (frame->inlined)
		line_labeled(writer, "", STYLE_FAINT, "inlined");
}

void widget_stack(struct detail_page *detail, const char *title, const struct callstack *stack)
{
	if (!stack)
		return;
	detail_titled_section(detail, SECTION_WIDE, title);

	uint32_t first = draw_kernel_frames(detail, stack);
	uint32_t end = MIN(stack->depth, MAX(first, stack->own) + USER_FRAMES_SHOWN);

	for (uint32_t i = first; i < end; i++)
		draw_frame(detail_line(detail), stack->frames[i], i == stack->own);
	if (end < stack->depth)
		line_printf(detail_line(detail), STYLE_FAINT, "  and %u more", stack->depth - end);
	if (stack->truncated)
		line_printf(detail_line(detail), STYLE_FAINT, "  %s", frame_cut_short.function);
	if (stack->hint)
		detail_paragraph(detail, STYLE_NOTICE, stack->hint);
}

/* ---- The stacks of a thread or a process ---- */

static void open_function(struct screen *screen, struct rows *rows, const struct row *row)
{
	bool ran = value_number(rows_get(rows, row, "total_ns")) > 0;

	open_flame_graph(screen, rows->scope, ran ? PROFILE_KINDS_CPU : PROFILE_KINDS_SLEEP,
			 rows_get(rows, row, "function").as_text);
}

const struct list_spec list_functions = {
	.name = "functions",
	.title = "Top functions",
	.table = &table_functions,
	.columns = "function own_ns own_percent self_percent? total_percent binary? file?",
	.sort = "own_ns",
	.active = "own_ns",
	.open = open_function,
};

static void draw_whole_stack(struct detail_page *detail)
{
	widget_stack(detail, "Stack, innermost first", detail->data);
}

static void release_stack(struct detail_page *detail)
{
	callstack_unref(detail->data);
}

static void open_stack(struct screen *screen, G_GNUC_UNUSED struct rows *rows,
		       const struct row *row)
{
	static const struct detail_ops ops = { .draw = draw_whole_stack,
					       .release = release_stack,
					       .hints = "Esc back|Up/Down scroll" };
	struct callstack *stack = (struct callstack *)stack_time_of(row)->stack;

	if (frame_is_placeholder(stack->frames[0]))
		screen_set_message(screen, "No stack was kept of this time.");
	else
		detail_open(screen, &ops, scope_of(SCOPE_NONE, 0), callstack_function(stack))
			->data = callstack_ref(stack);
}

const struct list_spec list_stacks = {
	.name = "stacks",
	.title = "Stacks",
	.table = &table_stacks,
	.columns = "kind total_ns count function stack",
	.sort = "total_ns",
	.open = open_stack,
};

static bool has_samples(const struct thread_group *group)
{
	for (const struct group_member *member = group->members; member; member = member->next) {
		if (!member->stats)
			continue;
		stat_table_for_each(entry, &member->stats->stat_table)
			if (stat_kind(entry) == STAT_STACK && stat_variant(entry) == PROFILE_CPU)
				return true;
	}
	return false;
}

void widget_functions(struct detail_page *detail, struct row_ref task)
{
	if (snapshot_has_stacks(detail->snapshot) && has_samples(task.row->group))
		widget_list(detail, SECTION_WIDE, &list_functions, detail->subject);
}

/* "1.00s  epoll_wait in event_loop < main" */
static void draw_sleep(struct line_writer *writer, const struct stack_time *time)
{
	const struct callstack *stack = time->stack;
	const char *syscall = callstack_syscall(stack);

	line_cell(writer, STYLE_PLAIN, line_number(writer, UNIT_NS, (double)time->ns).text,
		  TIME_WIDTH, FIT_LEFT);
	if (syscall)
		line_printf(writer, STYLE_FAINT, "%s in ", syscall);
	line_text(writer, STYLE_STRONG, callstack_function(stack));
	for (uint32_t i = stack->own + 1; i < stack->depth && line_room(writer); i++)
		if (stack->frames[i]->origin == callstack_own_frame(stack)->origin)
			line_printf(writer, STYLE_PLAIN, " < %s", stack->frames[i]->function);
}

void widget_sleep_stacks(struct detail_page *detail, struct row_ref task)
{
	struct rows *rows = detail_rows(detail, &table_stacks, detail->subject);
	uint32_t shown = 0;

	detail->page.sleep_stacks_pid = task.row->exited ? 0 : MAX(task.row->pid, 0);
	for (uint32_t i = 0; i < rows->count && shown < widget_row_limit(detail); i++) {
		const struct row *row = &rows->row[i];
		const struct focus_item focus = {
			.id = row->id, .list = &list_stacks, .rows = rows, .row = row
		};

		if (stack_time_of(row)->kind != PROFILE_SLEEP)
			continue;
		if (!shown++)
			detail_titled_section(detail, SECTION_WIDE, "Where it sleeps");
		draw_sleep(detail_focus_line(detail, focus), stack_time_of(row));
	}
	if (shown == widget_row_limit(detail))
		widget_more(detail, &list_stacks, rows, shown);
}

/* ---- The stacks of a stall or a span ---- */

static void draw_stack_of(struct detail_page *detail, const struct actor *thread, const char *verb,
			  const struct callstack *stack)
{
	g_autofree char *title = g_strdup_printf("Where %s %s", actor_text(thread).text, verb);

	widget_stack(detail, title, stack);
}

void widget_stall_stacks(struct detail_page *detail, const struct stall *stall)
{
	const struct wait_chain *chain = stall->wait_chain;

	if (!chain)
		return;
	/* A stopped thread is its own root, and a deadlock ends at one of its links. */
	if (chain->root.kind != ROOT_DEADLOCK && !actor_equal(&chain->root.actor, &stall->victim))
		draw_stack_of(detail, &chain->root.actor,
			      chain->root.state == STATE_RUNNING ? "ran" : "was",
			      chain->root.stack);
	for (uint8_t i = 0; i < chain->length; i++)
		draw_stack_of(detail, &chain->links[i].thread, "waited", chain->links[i].stack);
}

void widget_span_stacks(struct detail_page *detail, const struct span_record *span)
{
	for (uint32_t i = 0; i < span->slowest_count; i++) {
		const struct span_stacks *stacks =
			profile_span_stacks(detail->snapshot, &span->slowest[i]);

		if (!stacks)
			continue;

		struct cell_text length =
			line_number(&detail->writer, UNIT_NS, (double)stacks->duration_ns);
		g_autofree char *ran = g_strdup_printf("Where the span of %s ran", length.text);
		g_autofree char *slept = g_strdup_printf("Where the span of %s slept", length.text);

		widget_stack(detail, ran, stacks->cpu);
		widget_stack(detail, slept, stacks->sleep);
		return;
	}
}
