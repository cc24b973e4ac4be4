/* SPDX-License-Identifier: MIT */
#include "state/public/profile_report.h"

#include <glib.h>

void profile_report_free(struct profile_report *report)
{
	g_free(report);
}
