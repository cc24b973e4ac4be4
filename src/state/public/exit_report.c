/* SPDX-License-Identifier: MIT */
#include "state/public/exit_report.h"

#include "base/label.h"

struct exit_record *exit_record_new(void)
{
	return g_atomic_rc_box_new0(struct exit_record);
}

struct exit_record *exit_record_ref(struct exit_record *record)
{
	return g_atomic_rc_box_acquire(record);
}

static void exit_record_clear(void *pointer)
{
	struct exit_record *record = pointer;

	label_unref(record->cmdline);
	label_unref(record->last_failure.path);
}

void exit_record_unref(void *record)
{
	g_atomic_rc_box_release_full(record, exit_record_clear);
}

void exit_report_free(struct exit_report *report)
{
	if (report)
		g_ptr_array_unref(report->records);
	g_free(report);
}
