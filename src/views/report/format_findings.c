/* SPDX-License-Identifier: MIT */
/* One line for each finding when it begins, for a journal or an alert. */
#include "base/time_spec.h"
#include "state/public/finding_log.h"
#include "views/report/format.h"

static void append_line(const struct printer *printer, const struct snapshot *snapshot,
			const struct finding *finding, GString *out)
{
	const struct time_extent extent = { .wall_offset_ns = snapshot->wall_offset_ns };

	g_string_append_printf(out, "%s ", time_extent_text(&extent, finding->start_ns).text);
	text_append(out, finding->kind, -1, printer->charset);
	g_string_append(out, ": ");
	text_append(out, finding->text, -1, printer->charset);
	g_string_append_c(out, '\n');
}

/* The state is the highest serial so far. Serials rise, so a finding above it is new. */
static void print(struct printer *printer, struct snapshot *snapshot, GString *out)
{
	uint64_t *highest = printer->state = printer->state ?: g_new0(uint64_t, 1);
	uint64_t printed = *highest;

	for (uint32_t i = 0; i < snapshot->finding_count; i++) {
		const struct finding *finding = &snapshot->findings[i];
		const struct logged_finding *entry = finding_log_entry_of(snapshot, finding);

		if (snapshot->cumulative || (entry && entry->serial > printed))
			append_line(printer, snapshot, finding, out);
		if (entry)
			*highest = MAX(*highest, entry->serial);
	}
}

static bool supports(const struct table *table)
{
	return table == &table_findings;
}

const struct report_format format_findings = {
	.name = "findings", .supports = supports, .print = print, .free_state = g_free
};
