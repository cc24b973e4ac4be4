/* SPDX-License-Identifier: MIT */
/*
 * A hash for each process of what a sweep saw of its sockets and full pipes. While there is no
 * traffic, only a process that runs can change those. If the ones that ran still have their
 * hashes, a sweep of all processes would find what the last one did.
 *
 * The socket sweeper uses these on its worker. All zeroes is an empty set.
 */
#pragma once

#include <stdbool.h>

#include "base/intmap.h"
#include "ingest/net/socket_record.h"

struct holder_hashes {
	struct intmap by_pid;
};

/* Takes a record of a sweep. */
void holder_hashes_add(struct holder_hashes *hashes, const struct socket_record *record);
/* Whether both have the same for this process, which may be nothing. */
bool holder_hashes_agree(const struct holder_hashes *a, const struct holder_hashes *b, int32_t pid);
void holder_hashes_clear(struct holder_hashes *hashes);
