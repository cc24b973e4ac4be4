/* SPDX-License-Identifier: MIT */
#include "state/public/process_report.h"

#include <glib.h>

void process_report_free(struct process_report *report)
{
	g_free(report);
}
