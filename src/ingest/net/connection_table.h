/* SPDX-License-Identifier: MIT */
/*
 * Turns the records of the socket probes into reports. It finds each socket's owner, its other end
 * and its listener. It reads no clock and makes no system call. The socket source owns the table,
 * and uses it on its worker.
 */
#pragma once

#include "ingest/net/sweep_report.h"

/* Both ends of 100,000 local connections, and some listeners. */
#define CONNECTION_LIMIT 210000

struct connection_table;

struct connection_table *connection_table_new(uint32_t limit);
void connection_table_free(struct connection_table *table);

/* Takes the probes' records as they come, and then those of one sweep. */
void connection_table_take(struct connection_table *table, const struct named_socket_record *named);
/* In place of a sweep's records: every socket is at this time as the last sweep found it. */
void connection_table_repeat(struct connection_table *table, uint64_t time_ns);
/* Ends the sweep that began at this time on the kernel's clock. The caller owns the report. */
struct sweep_report *connection_table_report(struct connection_table *table, uint64_t swept_ns,
					     enum socket_coverage coverage);
