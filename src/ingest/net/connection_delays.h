/* SPDX-License-Identifier: MIT */
/*
 * Follows the delays at a connection from sweep to sweep, and gathers the evidence by which the
 * state machine tells them from idleness. The connection table calls it on the source's worker.
 */
#pragma once

#include "ingest/net/sweep_report.h"

/* The sweep that is being reported. */
struct sweep_ctx {
	uint32_t number;
	enum socket_coverage coverage; /* the least since the previous one */
	struct intmap
		readers; /* a set: processes that have read since then, if no probe saw reads */
	uint64_t first_ns; /* when the capture's first sweep began, and the one before this */
	uint64_t previous_ns;
	struct intmap unanswered; /* a set: which process has had a request since about when */
};

void sweep_ctx_clear(struct sweep_ctx *ctx);

/* The connection's last record is a probe's, which may end a delay. */
void connection_delays_take_end(struct connection *connection);

/* At a sweep, each of these is called for every connection before the next is. */
void connection_delays_update(struct connection *connection, struct sweep_ctx *ctx);
void connection_delays_report(struct connection *connection, const struct sweep_ctx *ctx,
			      struct sweep_report *report);
void connection_delays_drop_ended(struct connection *connection);

void connection_delays_clear(struct connection *connection);
