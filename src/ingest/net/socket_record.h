/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What the socket probes and their reader share. Every record describes one socket, or one end of a
 * pipe, at one moment. The sweep writes one for each open descriptor, and a probe writes one when a
 * delay ends or a connection closes. No record holds any of the data that is sent.
 */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

#include "../../base/socket_terms.h"
#include "../bpf/reader_wakeup.h"

enum socket_cause {
	CAUSE_SWEEP,
	CAUSE_CLOSE,
	CAUSE_CONNECT, /* these end a delay that began at `request_ns` */
	CAUSE_REPLY,
	CAUSE_NAGLE,
	CAUSE_READ, /* this ends one that began at `unread_ns` */
};

enum socket_flag {
	SOCKET_LISTENS = 1 << 0, /* or it is a datagram socket that takes from anyone */
	SOCKET_CONNECTING = 1 << 1,
	SOCKET_SENT_LAST = 1 << 2, /* it has sent since it last received */
	SOCKET_HAS_RECEIVED = 1 << 3,
	SOCKET_FULL = 1 << 4, /* a write would block */
	SOCKET_PEER_CLOSED = 1 << 5,
	SOCKET_RESET = 1 << 6,
	SOCKET_DATAGRAMS = 1 << 7,
	SOCKET_EPHEMERAL = 1 << 8, /* the kernel chose its address and port */
	SOCKET_UNTIMED = 1 << 9, /* its request or unread data may be older than the record says */
};

/* Who waits for the socket. Only a sweep looks, and only where that can matter. */
enum waiter_flag {
	WAITER_READS = 1 << 0, /* a thread sleeps in a read, or in poll or select */
	WAITER_WRITES = 1 << 1,
	WAITER_EPOLL_IN = 1 << 2,
	WAITER_EPOLL_OUT = 1 << 3,
	WAITER_EPOLL_LOOPS = 1 << 4, /* the event loop that has the socket is idle or turning */
};

/* An event loop that has read from any socket within this time is turning. */
#define TURNING_NS 100000000

struct thread_ids {
	__s32 pid, tid; /* 0 if unknown */
};

struct inet_endpoint {
	__u32 address[4]; /* IPv4 as ::ffff:a.b.c.d */
	__u32 port;
};

/* The kernel's counts since the socket was opened. */
struct socket_counts {
	__u64 received_bytes, sent_bytes;
	__u32 replies;
	__u32 segments, retransmits, duplicates;
	__u32 drops;
	__u32 unused;
};

struct socket_record {
	__u64 time_ns; /* all times are on the kernel's monotonic clock */
	__u64 request_ns; /* since when a client connects, or a request is unanswered; or 0 */
	__u64 unread_ns; /* since when data is unread, or a connection not accepted; or 0 */
	struct socket_counts counts;
	__u32 inode, peer_inode; /* a TCP connection goes by its addresses instead */
	__u32 namespace; /* of the network; of a Unix socket, it stands for the server's name */
	__u32 reply_us; /* a sample of a quick reply, or 0 */
	__u32 connect_us;
	__u32 read_mark, write_mark; /* these change when it is read, and when it sends */
	__u32 queue_length, queue_limit;
	__s32 holder_pid, fd; /* only in a sweep */
	struct thread_ids user; /* the last to connect or read it */
	struct thread_ids waiter;
	struct thread_ids peer_user; /* of a Unix socket */
	struct inet_endpoint local, remote;
	__u16 flags; /* enum socket_flag */
	__u8 waiters; /* enum waiter_flag */
	__u8 cause;
	__u8 transport;
	__u8 role;
	__u8 name_length;
};

#define SOCKET_NAME_BYTES 108

struct named_socket_record {
	struct socket_record socket;
	char name[SOCKET_NAME_BYTES]; /* of a Unix socket's server */
};

#define SOCKET_RING_BYTES (2 << 20)
#define SOCKET_CPU_SLOTS 512

/* The dead man's switch: past so many hits that the source has not taken, a probe only counts. */
#define UNTAKEN_HIT_LIMIT 300000

/* How often the probes have run on one CPU, by the coverage that adds them. */
struct socket_hits {
	__u64 count[COVERAGE_COUNT];
	__u64 taken[COVERAGE_COUNT]; /* written by the source */
} __attribute__((aligned(64)));

struct socket_globals {
	/* Written by the source. */
	__u32 jiffy_ns;
	__u32 shortest_jiffies; /* SHORTEST_DELAY_NS */
	__u32 coverage;
	/* Changing one of these discards the notes that a detached probe has left out of date. */
	__u32 use_generation, exchange_generation;
	__u64 packets_since_ns; /* when the packet probes were attached; 0 while they are not */

	struct reader_wakeup wakeup; /* any traffic requests it */

	__u64 swept_ns __attribute__((aligned(64))); /* when the last sweep began */
	__s64 delay_budget; /* the source refills it at each sweep */
	__u64 written; /* to the ring */
	__u64 left_out;

	struct socket_hits hits[SOCKET_CPU_SLOTS];
};
