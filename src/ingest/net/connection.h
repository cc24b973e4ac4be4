/* SPDX-License-Identifier: MIT */
/*
 * What the socket source remembers of one socket, or of one end of a full pipe, from sweep to
 * sweep. The connection table owns them, and they are used on the source's worker.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "ingest/net/socket_record.h"

/* A delay that goes on, or that has ended and is not yet reported. */
struct connection_delay {
	struct connection_delay *next;
	uint64_t start_ns;
	uint64_t end_ns; /* while it goes on, when it was last seen */
	uint64_t earliest_ns;
	uint32_t mark; /* the socket's progress; the delay is over when that changes */
	int32_t tid;
	uint16_t flags; /* enum delay_flag */
	uint8_t kind;
	bool peer_seemed_ready; /* too early for that to count in `peer_listened` */
	/* How many sweeps saw it, and in how many of those the peer was in each state. */
	uint32_t sightings, peer_listened, peer_was_busy, was_queued;
};

struct connection {
	struct socket_record last; /* its newest record */
	struct socket_counts counted; /* as far as they have been reported */
	uint64_t id;
	char *name; /* of a Unix socket's server: a label, or NULL */
	struct connection_delay *delays;

	int32_t pid; /* its owner, or 0 */
	int32_t fd;
	int32_t first_pid; /* the first holder that the last sweep met, as a rule the parent */
	uint32_t sweep; /* the last that saw it */
	uint32_t read_sweep; /* the last that saw it new, or read from */
	uint8_t owner_rank; /* how well that sweep knew the owner */
	uint8_t unanswered; /* requests in a row that were followed by another and no reply */
	uint8_t quick_replies; /* in this capture, up to QUICK_REPLIES_NEEDED */
	bool closed; /* no record will follow */
	bool end_counted;
	bool connect_counted;
	bool has_service;
	uint64_t overflow_ns; /* a listener's queue was last seen full, or to have overflowed */

	/* These stay when the other end or the listener has gone. */
	struct thread_ids peer_ids;
	uint64_t service;
	struct inet_endpoint address; /* the server's; for its own end, as its listener is bound */

	/* These hold only while a sweep is reported. Either may be NULL. */
	struct connection *peer;
	struct connection *listener;
};

static inline bool connection_is(const struct connection *connection, enum socket_flag flag)
{
	return connection->last.flags & flag;
}

/* The thread that is most likely to use it next, or 0. */
static inline int32_t connection_tid(const struct connection *connection)
{
	const struct socket_record *last = &connection->last;

	if (last->waiter.tid && last->waiter.pid == connection->pid)
		return last->waiter.tid;
	return last->user.pid == connection->pid ? last->user.tid : 0;
}
