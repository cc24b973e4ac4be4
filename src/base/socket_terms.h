/* SPDX-License-Identifier: MIT */
/*
 * The enums about sockets that the probes, events and snapshots share. Recordings store these
 * values, so a new one goes at the end of its list and none is ever renumbered.
 */
#pragma once

enum transport {
	TRANSPORT_TCP,
	TRANSPORT_UDP,
	TRANSPORT_UNIX,
	TRANSPORT_PIPE,
	TRANSPORT_COUNT
};

enum socket_role {
	ROLE_CLIENT, /* it opened the connection */
	ROLE_SERVER,
	ROLE_NONE, /* an end of a pipe or of a socket pair */
};

/* Which probes are attached. Each value has those of the one before, and costs more. */
enum socket_coverage {
	COVERAGE_SWEEPS, /* what begins and ends between two sweeps is not seen */
	COVERAGE_CONNECTIONS, /* every TCP connection is counted */
	COVERAGE_READS, /* every delay of a TCP socket is timed, and Unix requests from their read
			 */
	COVERAGE_PACKETS, /* so are those of UDP and Unix sockets */
	COVERAGE_COUNT
};

/* What happened at a socket for longer than it should. */
enum delay_kind {
	DELAY_REPLY, /* its request had no reply */
	DELAY_UNREAD, /* what it had received was not read */
	DELAY_WRITE, /* it was full, and the other end took nothing */
	DELAY_ACCEPT, /* it lay in an accept queue, or could not get into one */
	DELAY_CONNECT,
	DELAY_NAGLE, /* Nagle's algorithm held its data back until a delayed ACK came */
	DELAY_KIND_COUNT
};

enum delay_flag {
	DELAY_ONGOING = 1 << 0,
	DELAY_ANSWERED = 1 << 1, /* a probe saw the reply come, the read, or the connection open */
	/* What the socket's owner did meanwhile. */
	DELAY_BLOCKED = 1 << 2, /* a thread slept on the socket, also in poll or select */
	DELAY_WATCHED = 1 << 3, /* the socket was in an epoll set */
	/* Just before it sent, the owner had received a request that it has not answered either. */
	DELAY_FORWARDED = 1 << 4,
	/* What a local peer did. Neither is set if that is not known. */
	DELAY_PEER_LISTENS = 1 << 5, /* it was ready for more from this connection */
	DELAY_PEER_BUSY = 1 << 6,
	DELAY_QUEUED = 1 << 7, /* for the most part the request was unread, or not yet accepted */
	/* What had gone on at the socket before. */
	DELAY_FIRST = 1 << 8, /* it had never received anything */
	DELAY_ONE_WAY = 1 << 9, /* the owner had gone on sending, with no regard to the delay */
	DELAY_REPEATED = 1 << 10, /* a blocked write had moved on, and was blocked again */
	DELAY_DNS_PORT = 1 << 11,
	DELAY_READER_STDIN = 1 << 12, /* the pipe is its reader's standard input */
	/* A reply uses that bit to say that the busy peer has the socket in an epoll set. */
	DELAY_PEER_WATCHES = DELAY_READER_STDIN,
	DELAY_WAS_QUICK =
		1 << 13, /* it has had QUICK_REPLIES_NEEDED quick replies in this capture */
	DELAY_UNTIMED = 1 << 14, /* no probe saw it begin, so it may be older than it seems */
	DELAY_SENDER_WAITS = 1 << 15, /* the local sender of the unread data waited for a reply */
};

/* A reply that takes this long counts as slow. */
#define SLOW_REPLY_NS 100000000
/* So many quick replies are more than a handshake. */
#define QUICK_REPLIES_NEEDED 8
/* The probes report no delay that is shorter. */
#define SHORTEST_DELAY_NS 30000000
