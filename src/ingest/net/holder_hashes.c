/* SPDX-License-Identifier: MIT */
#include "ingest/net/holder_hashes.h"

#include <glib.h>
#include <string.h>

#include "ingest/net/endpoint.h"

void holder_hashes_add(struct holder_hashes *hashes, const struct socket_record *record)
{
	uint64_t words[sizeof(*record) / sizeof(uint64_t)];
	uint64_t hash = (uintptr_t)intmap_get(&hashes->by_pid, (uint32_t)record->holder_pid);
	struct socket_record timeless;

	/* The probe zeroes the padding too. It works most times out anew, from coarse clocks. */
	memcpy(&timeless, record, sizeof(timeless));
	timeless.time_ns = 0;
	timeless.request_ns = record->request_ns != 0;
	timeless.unread_ns = record->unread_ns != 0;
	/* Traffic on an unnamed pair shows in no report, unless it is blocked. */
	if (record->transport == TRANSPORT_UNIX && record->role == ROLE_NONE &&
	    !(record->flags & SOCKET_FULL)) {
		memset(&timeless, 0, sizeof(timeless));
		timeless.inode = record->inode;
	}
	memcpy(words, &timeless, sizeof(words));
	for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
		hash = socket_hash(hash, words[i]);
	intmap_put(&hashes->by_pid, (uint32_t)record->holder_pid, GSIZE_TO_POINTER(hash | 1));
}

bool holder_hashes_agree(const struct holder_hashes *a, const struct holder_hashes *b, int32_t pid)
{
	return intmap_get(&a->by_pid, (uint32_t)pid) == intmap_get(&b->by_pid, (uint32_t)pid);
}

void holder_hashes_clear(struct holder_hashes *hashes)
{
	intmap_clear(&hashes->by_pid, NULL);
}
