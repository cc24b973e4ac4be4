/* SPDX-License-Identifier: MIT */
/*
 * The result of one sweep, as the bodies of its events: connections summed by service, and delays
 * summed by the threads between which they arose. The source's worker makes a report, and hands it
 * to the capture thread.
 */
#pragma once

#include <glib.h>

#include "base/intmap.h"
#include "event/event.h"
#include "ingest/net/connection.h"

struct sweep_report {
	GPtrArray *peers; /* of struct peer_event. Here and below, `address` is a label */
	struct intmap delays; /* of struct socket_delay */
	uint64_t left_out;
	uint64_t segments; /* that all TCP sockets have sent since the last sweep */
	enum socket_coverage coverage; /* the least since then */
	bool has_new_delays; /* another sweep should follow soon, to learn more of them */
};

struct sweep_report *sweep_report_new(void);
void sweep_report_free(struct sweep_report *report);
void sweep_report_add_delay(struct sweep_report *report, const struct connection *connection,
			    const struct connection_delay *delay, uint16_t flags);

/* The services that have connections. It remembers what has been reported of them. */
struct service_set;

struct service_set *service_set_new(void);
void service_set_free(struct service_set *set);
/* Adds what the connection has done since the last sweep. */
void service_set_count(struct service_set *set, struct connection *connection, bool open,
		       struct sweep_report *report);
/* Reports the services that have changed, and now and then all of them. */
void service_set_report(struct service_set *set, uint64_t swept_ns, struct sweep_report *report);
