/* SPDX-License-Identifier: MIT */
#include "state/public/net_report.h"

#include <glib.h>

void net_report_free(struct net_report *report)
{
	g_free(report);
}
