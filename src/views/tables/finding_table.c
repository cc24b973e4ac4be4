/* SPDX-License-Identifier: MIT */
/* The table of findings, and that of the ones that the baseline of --compare lacks. */
#include "views/builder.h"
#include "views/compare/baseline.h"

#define FINDING(getter, member) READ(getter, struct finding, member)

static GETTER(get_cause_pid)
{
	return row->finding->cause_process_id ? value_id(row->finding->cause_pid) : value_unknown();
}

static GETTER(get_cause_tid)
{
	const struct actor *cause = &row->finding->cause;

	return cause->kind == ACTOR_THREAD ? value_id(cause->tid) : value_unknown();
}

static const struct column finding_columns[] = {
	COLUMN("kind", "KIND", UNIT_TEXT, "What sort of trouble it is, such as long-wait",
	       FINDING(get_text, kind), .flags = COLUMN_NAMES, .drop = 1),
	COLUMN("tid", "TID", UNIT_ID, "The worst-hit victim, if it is a thread", .get = get_tid,
	       .flags = COLUMN_NAMES, .drop = 2),
	COLUMN("text", "FINDING", UNIT_TEXT,
	       "A sentence that names the victim and every link to the cause",
	       FINDING(get_text, text), .width = 40, .flags = COLUMN_NAMES | COLUMN_GROWS),
	COLUMN("pid", "PID", UNIT_ID, "The victim's process", .get = get_pid, .flags = COLUMN_NAMES,
	       .drop = 5),
	COLUMN("start_ns", "START", UNIT_MOMENT,
	       "When it began, which may be in an earlier interval", FINDING(get_u64, start_ns),
	       .drop = 3),
	COLUMN("duration_ns", "LENGTH", UNIT_NS, "How long it lasted, or has so far",
	       FINDING(get_u64, duration_ns), .drop = 3),
	COLUMN("ongoing", "NOW", UNIT_FLAG, "Whether it was still going on at the end",
	       FINDING(get_flag, ongoing), .drop = 4),
	COLUMN("victims", "VICTIMS", UNIT_COUNT, "How many threads or remote clients it held up",
	       FINDING(get_u32, victims), .drop = 4),
	COLUMN("lost_ns", "LOST", UNIT_NS, "The time that they lost, by which findings are ranked",
	       FINDING(get_nonzero, lost_ns), .drop = 4),
	COLUMN("cause_tid", "BY-TID", UNIT_ID, "The root cause, if it is a thread",
	       .get = get_cause_tid, .flags = COLUMN_NAMES, .drop = 5),
	COLUMN("cause_pid", "BY-PID", UNIT_ID, "That thread's process", .get = get_cause_pid,
	       .flags = COLUMN_NAMES, .drop = 5),
	COLUMN("function", "FUNCTION", UNIT_TEXT, "The function that the cause was in",
	       FINDING(get_text, function), .flags = COLUMN_NAMES, .drop = 6),
	COLUMN("hint", "HINT", UNIT_TEXT, "What to try next", FINDING(get_text, hint), .width = 30,
	       .flags = COLUMN_GROWS, .drop = 7),
	{ 0 },
};

static bool is_in_scope(const struct finding *finding, struct scope scope)
{
	if (scope.kind == SCOPE_ALL || scope.kind == SCOPE_SELECTED)
		return true;
	if (scope.kind == SCOPE_PROCESS)
		return scope.id == finding->process_id || scope.id == finding->cause_process_id;
	return scope_equal(scope_of_actor(&finding->subject), scope) ||
	       scope_equal(scope_of_actor(&finding->cause), scope);
}

static void build_findings(struct rows *rows)
{
	for (uint32_t i = 0; i < rows->snapshot->finding_count; i++) {
		const struct finding *finding = &rows->snapshot->findings[i];

		if (!is_in_scope(finding, rows->scope) ||
		    (rows->table->compares && !baseline_lacks_finding(rows->baseline, finding)))
			continue;

		struct row *row = rows_add(rows, finding->id, finding);

		if (finding->process_id)
			row_set_process(row, finding->process_id, finding->pid, NULL);
		row_set_actor(row, &finding->subject);
	}
}

const struct table table_findings = {
	.name = "findings",
	.help = "root cause of something that looks wrong, worst first",
	.columns = COLUMN_SETS(finding_columns),
	.brief = "text",
	.build = build_findings,
};

const struct table table_new_findings = {
	.name = "new_findings",
	.help = "finding whose kind and cause the baseline of --compare was checked for and lacks, worst first",
	.columns = COLUMN_SETS(finding_columns),
	.brief = "text",
	.detail = true,
	.compares = true,
	.build = build_findings,
};
