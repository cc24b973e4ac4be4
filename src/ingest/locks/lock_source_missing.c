/* SPDX-License-Identifier: MIT */
/* Stands in for the lock source in a build without the BPF source. */
#include "ingest/source.h"

struct source *lock_source_open(struct source_host *host G_GNUC_UNUSED,
				GError **error G_GNUC_UNUSED)
{
	return NULL;
}
