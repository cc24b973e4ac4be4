/* SPDX-License-Identifier: MIT */
/*
 * The sockets of a snapshot, summed by process, role and service. The socket tracker makes the
 * report. Once in a snapshot it never changes, and any thread may read it.
 */
#pragma once

#include "base/clock.h"
#include "base/socket_terms.h"
#include "state/public/thread_stats.h"

/* Counts add up over time, and of the `_max_ns` the largest is kept. */
struct peer_counts {
	uint64_t closed;
	uint64_t read_bytes;
	uint64_t write_bytes;
	uint64_t slow_replies;
	uint64_t segments;
	uint64_t retransmits;
	uint64_t resets;
	uint64_t drops; /* by its connections */
	uint64_t overflows; /* of its accept queue, or of a datagram socket's buffer */
	uint64_t delayed_acks;
	uint64_t delayed_ack_ns;
	uint64_t reply_max_ns;
	uint64_t unread_max_ns;
	uint64_t connect_max_ns;
	uint64_t accept_max_ns;
	uint64_t write_max_ns;
};

/* An episode ends after this long without its trouble. */
#define EPISODE_GAP_NS (5 * NS_PER_S)

/* One kind of trouble, counted across intervals for as long as it recurs. */
struct episode {
	uint64_t count;
	uint64_t amount; /* the segments sent meanwhile; or the time that the delays took */
	uint64_t start_ns;
	uint64_t last_ns;
};

struct peer_record {
	uint64_t id; /* the same in every snapshot */
	struct actor process; /* its id is the process_id, and its tid the pid */
	struct actor peer; /* likewise; ACTOR_NONE if that is remote, unknown or several clients */
	bool selected;
	bool exited;
	bool listens;
	uint8_t transport;
	uint8_t role;
	char *address; /* a label: the server's, whichever the role */
	uint64_t service; /* the `object` of the waits for this service */
	uint32_t open; /* these three are as of the end */
	uint32_t queue_length;
	uint32_t queue_limit;
	uint64_t usual_reply_ns; /* 0 if unknown */
	struct peer_counts counts;
	struct episode retransmits; /* without those that the peer reported as needless */
	struct episode overflows;
	struct episode delayed_acks;
};

struct net_report {
	enum socket_coverage coverage; /* the least at any time */
	uint32_t count;
	struct peer_record peers[];
};

void peer_counts_add(struct peer_counts *sum, const struct peer_counts *part);
void net_report_free(struct net_report *report);

/* The words that reports use: "tcp", "unix"; "client", "server". */
const char *transport_name(enum transport transport);
const char *socket_role_name(enum socket_role role);
