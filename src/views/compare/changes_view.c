/* SPDX-License-Identifier: MIT */
/* The Changes view, which --compare opens on. */
#include "views/compare/baseline.h"
#include "views/tui/widgets.h"

#define FIGURE(key) " before_" key " " key " change_" key
/* These leave the room to the names, unless there is enough. */
#define SECOND(key) " before_" key "? " key " change_" key
#define SPARE(key) " before_" key "? " key "? change_" key "?"

static void open_new_finding(struct screen *screen, G_GNUC_UNUSED struct rows *rows,
			     const struct row *row)
{
	open_finding(screen, row->finding);
}

static const struct list_spec list_new_findings = {
	.name = "new-findings",
	.title = "New findings",
	.table = &table_new_findings,
	.columns = "kind text",
	.open = open_new_finding,
};

static const struct list_spec list_command_changes = {
	.name = "command-changes",
	.title = "Commands",
	.table = &table_command_changes,
	.columns = "comm" FIGURE("cpu_percent") SECOND("wait_percent") SECOND("blocked_percent")
		SECOND("held_up_percent") SPARE("switch_rate") SPARE("io_rate"),
};

static const struct list_spec list_function_changes = {
	.name = "function-changes",
	.title = "Functions",
	.table = &table_function_changes,
	.columns = "comm function" FIGURE("self_cpu_percent") SECOND("own_cpu_percent")
		SPARE("total_cpu_percent"),
};

static const struct list_spec list_syscall_changes = {
	.name = "syscall-changes",
	.title = "Syscalls",
	.table = &table_syscall_changes,
	.columns = "comm name" FIGURE("rate") SECOND("failure_rate") SPARE("time_percent"),
};

static const struct list_spec list_peer_changes = {
	.name = "peer-changes",
	.title = "Services",
	.table = &table_peer_changes,
	.columns = "comm role address" FIGURE("byte_rate") SECOND("slow_reply_rate")
		SPARE("retransmit_rate"),
};

static const struct list_spec *const lists[] = { &list_new_findings,	 &list_command_changes,
						 &list_function_changes, &list_syscall_changes,
						 &list_peer_changes,	 NULL };

static void draw_changes(struct detail_page *detail)
{
	const struct baseline *baseline = detail->page.screen->config->baseline;
	g_autofree char *about = baseline ? baseline_describe(baseline) : NULL;

	detail_section(detail, SECTION_FULL);
	detail_paragraph(
		detail, STYLE_FAINT,
		about ?: "There is nothing to compare with. Start tracetop with --compare=TRACE, which may be a recording or a log.");
	for (const struct list_spec *const *list = lists; baseline && *list; list++)
		widget_list(detail, SECTION_FULL, *list, scope_of(SCOPE_SELECTED, 0));
}

static struct tui_page *new_page(struct screen *screen)
{
	static const struct detail_ops ops = { .draw = draw_changes };

	return &detail_new(screen, &ops, scope_of(SCOPE_NONE, 0))->page;
}

/* No snapshot gives it a tab. The screen does, if there is a baseline. */
static bool has_content(G_GNUC_UNUSED const struct snapshot *snapshot)
{
	return false;
}

const struct view view_changes = {
	.key = 'C',
	.title = "Changes",
	.about =
		"What differs from the baseline of --compare, the largest changes first. Rows are matched by name. WAS is the baseline's figure, and CHANGE is the figure less that. All are rates, so the two times may differ in length.",
	.hints = "Enter open|v next part|" TIME_HINTS,
	.drop = 1,
	.has_content = has_content,
	.new_page = new_page,
	.inner_lists = lists,
};
