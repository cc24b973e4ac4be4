/* SPDX-License-Identifier: MIT */
#include "state/public/lock_report.h"

#include <glib.h>

void lock_report_free(struct lock_report *report)
{
	g_free(report);
}
