/* SPDX-License-Identifier: MIT */
#include "state/public/process_report.h"

const struct machine_status *process_report_machine(const struct process_report *report)
{
	return report && report->has_machine ? &report->machine : NULL;
}

const char *process_report_user(const struct process_report *report, uint32_t uid)
{
	return report ? g_hash_table_lookup(report->users, GUINT_TO_POINTER(uid)) : NULL;
}

void process_report_free(struct process_report *report)
{
	if (report)
		g_hash_table_unref(report->users);
	g_free(report);
}
