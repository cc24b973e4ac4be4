/* SPDX-License-Identifier: MIT */
/* The top of a drill-down: who holds its subject up, link by link, and the findings about it. */
#include "base/clock.h"
#include "findings/sentences.h"
#include "state/public/callstack.h"
#include "views/tables/groups.h"
#include "views/tui/command_cell.h"
#include "views/tui/widgets.h"

/* A shorter stall is no trouble, and is left to the list of stalls further down. */
#define TROUBLE_NS (50 * NS_PER_MS)
#define FINDING_LIMIT 2
#define INDENT 2
/* With less room than this beside a link, its command line goes on the next line. */
#define COMMAND_MIN 28

/* One line of the chain. */
struct chain_line {
	const struct stall *stall;
	int depth;
	const struct actor *actor;
	const char *name; /* in place of the actor's */
	uint32_t process_id; /* 0 if its command line is not worth repeating */
	const struct callstack *stack;
};

static void append_sleep(GString *out, const struct stall *stall, const struct wait_link *link)
{
	if (link == stall->wait_chain->links && stall->kind == STALL_WAIT)
		g_string_append(out, " for a CPU");
	else if (link->on || stall->device)
		g_string_append_printf(out, " for %s", link->on ?: stall->device);
	else if (!link->stack && link->reason != REASON_NONE && link->reason != REASON_OTHER)
		g_string_append_printf(out, " (%s)", reason_name(link->reason));
}

/* "waits for a reply on 127.0.0.1:5432 in checkout". The caller frees it. */
static char *link_words(const struct stall *stall, const struct wait_link *link)
{
	static const char *const awaited[WAIT_EVIDENCE_COUNT] = {
		[WAIT_LOCK] = "a lock",
		[WAIT_KERNEL_LOCK] = "a kernel lock",
		[WAIT_PAUSE] = "a pause to end",
		[WAIT_REPLY] = "a reply",
		[WAIT_UNREAD] = "its request to be read",
		[WAIT_WRITE] = "room to write",
		[WAIT_ACCEPT] = "its connection to be accepted",
		[WAIT_CONNECT] = "a connection",
		[WAIT_STOPPED] = "SIGCONT",
	};
	bool is_lock = link->evidence == WAIT_LOCK || link->evidence == WAIT_KERNEL_LOCK;
	GString *out = g_string_new(stall->ongoing ? "waits" : "waited");

	if (awaited[link->evidence])
		g_string_append_printf(out, " for %s",
				       is_lock && link->on ? link->on : awaited[link->evidence]);
	else
		append_sleep(out, stall, link);
	if (awaited[link->evidence] && !is_lock && link->on)
		g_string_append_printf(out, " on %s", link->on);
	if (link->count > 1)
		g_string_append_printf(out, ", %u times", link->count);
	g_string_append(out, in_function_text(link->stack).text);
	return g_string_free(out, false);
}

/* A title says what a process was doing, so it is best taken from a time when the stall went on. */
static struct rows *rows_during(struct detail_page *detail, const struct stall *stall,
				uint32_t process_id)
{
	struct snapshot *shown = detail->snapshot;
	bool began_earlier =
		!shown->cumulative && shown->sequence && stall->start_ns < shown->start_ns;
	struct snapshot *earlier = began_earlier && !stall->ongoing
					   ? snapshot_queue_interval(detail->page.screen->snapshots,
								     shown->sequence - 1)
					   : NULL;
	struct rows *rows = rows_build(&table_processes, earlier ? earlier : shown,
				       scope_of(SCOPE_PROCESS, process_id));

	snapshot_unref(earlier);
	return detail_keep(detail, rows);
}

/* NULL if it is unknown, or says no more than the name. */
static const char *command_of(struct detail_page *detail, const struct chain_line *line)
{
	if (!line->process_id)
		return NULL;

	const struct rows *rows = rows_during(detail, line->stall, line->process_id);
	const struct process_details *details = rows->count ? row_details(rows->row) : NULL;
	const char *command =
		details && details->cmdline ? command_line_past_directory(details->cmdline) : NULL;

	return g_strcmp0(command, line->actor->name) ? command : NULL;
}

static void draw_line(struct detail_page *detail, const struct chain_line *line, const char *words)
{
	const struct callframe *frame = callstack_own_frame(line->stack);
	const char *command = command_of(detail, line);
	struct line_writer *writer =
		detail_focus_line(detail, (struct focus_item){ .id = line->depth,
							       .scope = scope_of_actor(line->actor),
							       .name = line->actor->name });
	g_autofree char *text = frame && frame->file && frame->line
					? g_strdup_printf("%s, %s:%u", words,
							  path_last_part(frame->file), frame->line)
					: g_strdup(words);

	line_split(writer, INDENT * MAX(line->depth - 1, 0));
	if (line->depth)
		line_printf(writer, STYLE_FAINT, "%s ", writer->theme->glyphs->last_branch);
	line_printf(writer, STYLE_STRONG, "%s ", line->name ?: actor_text(line->actor).text);
	detail_wrap(detail, STYLE_PLAIN, text);
	if (!command)
		return;
	if (line_room(writer) < MIN(line_measure(writer, command), COMMAND_MIN) + INDENT)
		line_split(detail_line(detail), INDENT * line->depth);
	line_split(writer, INDENT);
	command_line_draw(writer, STYLE_FAINT, command);
}

static void draw_root(struct detail_page *detail, const struct stall *stall, uint32_t last_process)
{
	const struct wait_root *root = &stall->wait_chain->root;
	struct phrase doing = root_words(root);
	g_autofree char *words = g_strconcat(!*doing.text     ? ""
					     : stall->ongoing ? "is "
							      : "was ",
					     doing.text, NULL);
	struct chain_line line = {
		.stall = stall,
		.depth = stall->wait_chain->length,
		.actor = &root->actor,
		.name = root->kind == ROOT_ADDRESS   ? root->name
			: root->kind == ROOT_UNKNOWN ? "something unknown"
						     : NULL,
		.process_id = root->process_id == last_process ? 0 : root->process_id,
		.stack = root->kind == ROOT_DEADLOCK || root->state == STATE_WAITING ||
					 root->state == STATE_STOPPED
				 ? NULL
				 : root->stack,
	};

	draw_line(detail, &line, words);
}

void widget_chain(struct detail_page *detail, const struct stall *stall)
{
	const struct wait_chain *chain = stall->wait_chain;
	uint32_t last_process =
		detail->subject.kind == SCOPE_THREAD || detail->subject.kind == SCOPE_PROCESS
			? stall->process_id
			: 0;

	if (!chain)
		return;
	for (uint8_t i = 0; i < chain->length; i++) {
		const struct wait_link *link = &chain->links[i];
		g_autofree char *words = link_words(stall, link);
		struct chain_line line = {
			.stall = stall,
			.depth = i,
			.actor = &link->thread,
			.name = link->thread.kind == ACTOR_NONE ? "a remote client" : NULL,
			.process_id = link->process_id == last_process ? 0 : link->process_id,
			.stack = link->stack,
		};

		draw_line(detail, &line, words);
		last_process = link->process_id;
	}
	draw_root(detail, stall, last_process);
}

/* Waits for a CPU have several culprits and no one chain, and their own sections show those. */
static const struct stall *worst_stall(struct detail_page *detail, struct scope scope)
{
	const struct rows *rows = detail_rows(detail, &table_stalls, scope);

	for (uint32_t i = 0; i < rows->count && rows->row[i].stall->duration_ns >= TROUBLE_NS; i++)
		if (rows->row[i].stall->wait_chain && rows->row[i].stall->kind != STALL_WAIT)
			return rows->row[i].stall;
	return NULL;
}

static void draw_findings(struct detail_page *detail, struct scope scope, const struct stall *shown)
{
	const struct rows *rows = detail_rows(detail, &table_findings, scope);

	for (uint32_t i = 0; i < MIN(rows->count, FINDING_LIMIT); i++) {
		const struct finding *finding = rows->row[i].finding;

		/* The chain has said it already. */
		if (shown && finding->stall &&
		    actor_equal(&finding->cause, &shown->wait_chain->root.actor))
			continue;
		line_text(detail_line(detail), STYLE_WARNING, "! ");
		detail_wrap(detail, STYLE_WARNING, finding->text);
	}
}

void widget_trouble(struct detail_page *detail, struct scope scope)
{
	const struct stall *stall = worst_stall(detail, scope);

	if (stall) {
		g_autofree char *title =
			g_strdup_printf("Held up for %s, %s %s",
					cell_number(UNIT_NS, (double)stall->duration_ns,
						    detail->writer.theme->charset)
						.text,
					stall->ongoing ? "since" : "from",
					cell_moment(detail->snapshot, stall->start_ns).text);

		detail_titled_section(detail, SECTION_FULL, title);
		widget_chain(detail, stall);
	} else {
		detail_section(detail, SECTION_FULL);
	}
	draw_findings(detail, scope, stall);
}
