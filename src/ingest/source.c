/* SPDX-License-Identifier: MIT */
#include "ingest/source.h"

void source_notice(struct source_host *host, const char *topic, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_autofree char *text = g_strdup_vprintf(format, args);
	va_end(args);
	host->notify(host, topic, text);
}
