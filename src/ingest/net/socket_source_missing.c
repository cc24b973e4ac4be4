/* SPDX-License-Identifier: MIT */
/* Takes the place of socket_source.c in a build without BPF. */
#include "ingest/source.h"

struct source *socket_source_open(struct source_host *host G_GNUC_UNUSED,
				  GError **error G_GNUC_UNUSED)
{
	return NULL;
}
