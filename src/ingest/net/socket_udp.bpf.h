/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * UDP. The kernel keeps no times for it and has no tracepoint of its own, so the packet probes note
 * when a client sends and when a datagram comes for its port. They read only IP and UDP headers.
 */
#pragma once

#include "socket_common.bpf.h"

#define FIRST_UNPRIVILEGED_PORT 1024

struct ipv4_start {
	__u8 version_and_words, service;
	__be16 length, id, fragment;
	__u8 ttl, protocol;
	__be16 checksum;
	__be32 source, destination;
};

struct ipv6_start {
	__be32 version_and_flow;
	__be16 length;
	__u8 protocol, hops;
	__be32 source[4], destination[4];
};

/* False unless the packet starts a UDP datagram. */
static __always_inline bool read_destination(const struct sk_buff___net *skb, const __u8 *header,
					     struct inet_endpoint *to)
{
	const __be16 fragment_offset = bpf_htons(0x1fff);
	struct ipv4_start v4;
	struct ipv6_start v6;
	__be16 ports[2];

	if (skb->protocol == bpf_htons(ETH_P_IP)) {
		if (bpf_probe_read_kernel(&v4, sizeof(v4), header) || v4.protocol != IPPROTO_UDP ||
		    v4.fragment & fragment_offset)
			return false;
		map_ipv4(to, v4.destination);
		header += (v4.version_and_words & 0xf) * 4L;
	} else if (skb->protocol == bpf_htons(ETH_P_IPV6)) {
		if (bpf_probe_read_kernel(&v6, sizeof(v6), header) || v6.protocol != IPPROTO_UDP)
			return false;
		__builtin_memcpy(to->address, v6.destination, sizeof(to->address));
		header += sizeof(v6);
	} else {
		return false;
	}
	bpf_probe_read_kernel(ports, sizeof(ports), header);
	to->port = bpf_ntohs(ports[1]);
	return true;
}

static __always_inline __u8 bind_locks_of(const struct sock___net *sk)
{
	return BPF_CORE_READ_BITFIELD_PROBED(sk, sk_userlocks) &
	       (SOCK_BINDADDR_LOCK | SOCK_BINDPORT_LOCK);
}

static __always_inline bool has_read_datagram(const struct sock___net *sk)
{
	return BPF_CORE_READ(sk, sk_stamp) != SK_DEFAULT_STAMP;
}

/* An arriving packet names no socket, so the note of a UDP client is found by its port. */
static __always_inline struct exchange_note *udp_note_of(const struct sock___net *sk)
{
	struct exchange_note *note = exchange_note_at(local_port_of(sk));

	return note && note->client == sk && note->inode == inode_of(sk) ? note : NULL;
}

/*
 * The buffers that sweeps have found first in a queue. The next datagram often gets the same
 * address, so only a count that goes up after each read shows that the queue has moved.
 */
struct {
	__u32 buffer; /* address_bits(), or 0 once it has been read */
	__u32 count;
} oldest_datagrams[1024];

static __always_inline void note_datagram_read(const struct sk_buff___net *skb)
{
	__u32 buffer = address_bits(skb), place = place_of(buffer, LENGTH(oldest_datagrams));

	if (oldest_datagrams[place].buffer == buffer)
		oldest_datagrams[place].buffer = 0;
}

/* Only for a sweep. */
static __always_inline void describe_udp_queue(struct socket_record *record,
					       const struct sock___net *sk)
{
	const struct udp_sock___net *udp = (void *)sk;
	const struct sk_buff___net *oldest = BPF_CORE_READ(udp, reader_queue.qlen)
						     ? BPF_CORE_READ(udp, reader_queue.next)
					     : BPF_CORE_READ(sk, sk_receive_queue.qlen)
						     ? BPF_CORE_READ(sk, sk_receive_queue.next)
						     : NULL;

	if (!oldest || record->role != ROLE_SERVER || shared.coverage < COVERAGE_READS)
		return;

	__u32 buffer = address_bits(oldest), place = place_of(buffer, LENGTH(oldest_datagrams));

	if (oldest_datagrams[place].buffer != buffer) {
		oldest_datagrams[place].buffer = buffer;
		oldest_datagrams[place].count++;
	}
	record->read_mark = buffer + oldest_datagrams[place].count;
	record->unread_ns = record->time_ns;
	record->flags |= SOCKET_UNTIMED;
}

static __noinline void describe_udp(struct socket_record *record, const struct sock___net *sk)
{
	const struct udp_sock___net *udp = (void *)sk;
	const struct exchange_note *note = udp_note_of(sk);

	record->transport = TRANSPORT_UDP;
	record->inode = inode_of(sk);
	record->user = user_of(sk);
	record->flags = SOCKET_DATAGRAMS | (has_read_datagram(sk) ? SOCKET_HAS_RECEIVED : 0) |
			(bind_locks_of(sk) ? 0 : SOCKET_EPHEMERAL);
	describe_endpoints(record, sk);
	/* What a filter turns away counts as a drop too, and is none. */
	if (!BPF_CORE_READ(sk, sk_filter)) {
		record->counts.drops = BPF_CORE_READ(sk, sk_drops.counter);
		if (bpf_core_field_exists(udp->drop_counters))
			record->counts.drops += BPF_CORE_READ(udp, drop_counters.drops0.counter) +
						BPF_CORE_READ(udp, drop_counters.drops1.counter);
	}
	if (note) {
		record->remote = note->remote;
		record->counts.replies = note->replies;
		record->reply_us = note->reply_us;
	}
	if (!record->remote.port) {
		record->role = ROLE_SERVER;
		record->flags |= SOCKET_LISTENS;
	} else if (note && shared.packets_since_ns && note->request_ns >= shared.packets_since_ns) {
		record->request_ns = note->request_ns;
	} else if (!has_read_datagram(sk) && !record->counts.replies) {
		/* No probe saw it send, but a socket that is made for one request has done so. */
		record->request_ns = record->time_ns;
		record->flags |= SOCKET_UNTIMED;
	}
}

/* A socket that is not connected is a client if it speaks first, or calls a well-known port. */
static __always_inline bool starts_udp_exchange(const struct sock___net *sk, __u32 port)
{
	return !has_read_datagram(sk) ||
	       (port < FIRST_UNPRIVILEGED_PORT && !(bind_locks_of(sk) & SOCK_BINDPORT_LOCK));
}

SEC("tp_btf/net_dev_queue") int on_packet_sent(const __u64 *args)
{
	const struct sk_buff___net *skb = (void *)args[0];
	const struct sock___net *typed = skb->sk;

	if (!count_traffic(COVERAGE_PACKETS))
		return 0;
	if (!typed || typed->sk_protocol != IPPROTO_UDP)
		return 0;

	/* The short socket of a TCP handshake can pass that test by chance, but it has no inode. */
	struct sock___net *sk = BPF_CORE_READ(skb, sk);
	struct exchange_note *note = udp_note_of(sk);
	struct socket_record own = { 0 };

	describe_endpoints(&own, sk);

	bool connected = own.remote.port;

	if (!connected &&
	    !read_destination(skb, BPF_CORE_READ(skb, head) + skb->network_header, &own.remote))
		return 0;
	if (!note) {
		__u32 inode = inode_of(sk);

		note = exchange_note_at(own.local.port);
		if (!note || !inode || !(connected || starts_udp_exchange(sk, own.remote.port)))
			return 0;
		*note = (struct exchange_note){ .client = sk, .inode = inode };
	}
	/* The packet passes here again in each further device, by then in any thread. */
	if (BPF_CORE_READ(skb, skb_iif))
		return 0;
	note->remote = own.remote;
	note->request_ns = bpf_ktime_get_ns();
	note_use(sk);
	return 0;
}

SEC("tp_btf/netif_receive_skb") int on_packet_received(const __u64 *args)
{
	const struct sk_buff___net *skb = (void *)args[0];
	struct inet_endpoint to;

	if (!count_traffic(COVERAGE_PACKETS))
		return 0;
	if (!read_destination(skb, BPF_CORE_READ(skb, data), &to))
		return 0;

	struct exchange_note *note = exchange_note_at(to.port);
	__u64 request_ns = note ? note->request_ns : 0;

	if (!note || !request_ns || local_port_of(note->client) != to.port ||
	    inode_of(note->client) != note->inode)
		return 0;

	__u64 waited_ns = bpf_ktime_get_ns() - request_ns;
	bool quick = waited_ns < SHORTEST_DELAY_NS;

	note->request_ns = 0;
	note->replies++;
	if (quick)
		note->reply_us = waited_ns / 1000;
	/* A socket that lives for one request would escape the sweeps, so its reply is reported. */
	if ((quick && note->replies > 1) || request_ns < shared.packets_since_ns ||
	    !within_budget(waited_ns))
		return 0;

	struct socket_record *record = reserve_record(sizeof(*record), CAUSE_REPLY);

	if (!record)
		return 0;
	describe_udp(record, note->client);
	record->request_ns = request_ns;
	return submit_record(record);
}
