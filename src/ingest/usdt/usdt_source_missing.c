/* SPDX-License-Identifier: MIT */
/* Takes the place of usdt_source.c in a build without BPF. */
#include "ingest/source.h"

struct source *usdt_source_open(struct source_host *host, GError **error)
{
	if (host->config->usdt_events || host->config->probed_functions)
		g_set_error(error, TRACETOP_ERROR, ERROR_UNSUPPORTED,
			    "USDT and function probes need a tracetop built with BPF");
	return NULL;
}
