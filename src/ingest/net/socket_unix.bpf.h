/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Unix sockets and pipes. The kernel keeps no times for them. Every kernel has a tracepoint where a
 * buffer has been read, and from Linux 6.3 there is one where it arrives.
 */
#pragma once

#include "socket_udp.bpf.h"

static __always_inline struct sock___net *peer_of(const struct sock___net *sk)
{
	return BPF_CORE_READ((struct unix_sock___net *)sk, peer);
}

static __always_inline struct unix_address___net *name_of(const struct sock___net *sk)
{
	return sk ? BPF_CORE_READ((struct unix_sock___net *)sk, addr) : NULL;
}

/* An accepted socket shares its listener's name. A client has none, or one of its own. */
static __always_inline enum socket_role unix_role(const struct sock___net *sk,
						  const struct sock___net *peer)
{
	const struct unix_address___net *own = name_of(sk), *other = name_of(peer);

	if (!own || !other)
		return own ? ROLE_SERVER : other ? ROLE_CLIENT : ROLE_NONE;
	return BPF_CORE_READ(own, refcnt.refs.counter) > BPF_CORE_READ(other, refcnt.refs.counter)
		       ? ROLE_SERVER
		       : ROLE_CLIENT;
}

/*
 * A note is found by the server's end, since a reply names only that once the server has closed.
 * With `claims`, it takes the place from whichever connection has it.
 */
static __always_inline struct exchange_note *
unix_note_of(struct sock___net *client, const struct sock___net *server, bool claims)
{
	struct exchange_note *note = exchange_note_at(address_bits(server));
	__u32 inode = inode_of(client);

	if (!note || !inode)
		return NULL;
	if (note->inode == inode && note->generation == shared.exchange_generation)
		return note;
	if (!claims)
		return NULL;
	*note = (struct exchange_note){ .client = client,
					.inode = inode,
					.generation = shared.exchange_generation };
	return note;
}

/* Otherwise a request and its reply count from when they are read. */
static __always_inline bool sees_arrivals(const struct exchange_note *note)
{
	return note->arrivals_seen && shared.packets_since_ns;
}

static __always_inline void copy_name(struct named_socket_record *named,
				      const struct unix_address___net *address)
{
	__u64 length = BPF_CORE_READ(address, len) - sizeof(short);

	asm volatile("" : "+r"(length));
	if (length > SOCKET_NAME_BYTES)
		return;
	bpf_probe_read_kernel(named->name, length,
			      (char *)address + bpf_core_field_offset(address->name) +
				      sizeof(short));
	named->socket.name_length = length;
	named->socket.namespace = address_bits(address);
}

/* A listener's queue has a buffer for each connection, whose sender is the new server's end. */
static __always_inline void describe_unix_queue(struct socket_record *record,
						const struct sock___net *sk, bool listens)
{
	const struct sk_buff___net *oldest = BPF_CORE_READ(sk, sk_receive_queue.next);
	const struct unix_skb_parms___net *progress = (void *)&oldest->cb;
	__u32 length = BPF_CORE_READ(sk, sk_receive_queue.qlen);

	if (listens) {
		record->queue_length = length;
		record->queue_limit = BPF_CORE_READ(sk, sk_max_ack_backlog);
	}
	if (!length)
		return;
	record->flags |= SOCKET_UNTIMED;
	record->unread_ns = record->time_ns;
	record->read_mark =
		address_bits(oldest) + (listens ? inode_of(peer_of(BPF_CORE_READ(oldest, sk)))
						: BPF_CORE_READ(progress, consumed));
}

static __always_inline void describe_exchange(struct socket_record *record,
					      struct exchange_note *note)
{
	bool is_client = record->role == ROLE_CLIENT;

	/* Where no probe sees a reply arrive, it must not count as late for lying unread. */
	if (is_client && record->unread_ns && !sees_arrivals(note))
		note->request_ns = 0;
	record->request_ns = note->request_ns;
	record->flags |= is_client && !note->replies ? 0 : SOCKET_HAS_RECEIVED;
	if (is_client) {
		record->counts.replies = note->replies;
		record->reply_us = note->reply_us;
	} else if (record->unread_ns && note->unread_ns) {
		record->unread_ns = note->unread_ns;
	}
}

static __noinline void describe_unix(struct named_socket_record *named, struct sock___net *sk)
{
	struct socket_record *record = &named->socket;
	struct sock___net *peer = peer_of(sk);
	bool datagrams = BPF_CORE_READ(sk, sk_type) == SOCK_DGRAM;
	bool listens = BPF_CORE_READ(sk, __sk_common.skc_state) == TCP_LISTEN;
	const struct use_note *use = use_note_of(sk, false);

	record->transport = TRANSPORT_UNIX;
	record->role = unix_role(sk, peer);
	record->inode = inode_of(sk);
	record->peer_inode = inode_of(peer);
	record->user = user_of(sk);
	record->peer_user = user_of(peer);
	record->flags = (datagrams ? SOCKET_DATAGRAMS : 0) |
			(listens || (datagrams && !peer) ? SOCKET_LISTENS : 0);
	copy_name(named, name_of(record->role == ROLE_CLIENT ? peer : sk));
	describe_unix_queue(record, sk, listens);
	/* The next buffer often has the address of the last, so that alone can hide a read. */
	if (use && !listens)
		record->read_mark += use->jiffies;
	if (!listens && shared.coverage < COVERAGE_READS)
		record->unread_ns = 0;

	/* What a socket has sent counts against it until it is read. */
	record->write_mark = BPF_CORE_READ(sk, sk_wmem_alloc.refs.counter);
	if (record->write_mark > BPF_CORE_READ(sk, sk_sndbuf) / 4U)
		record->flags |= SOCKET_FULL;
	if (!peer || datagrams || record->role == ROLE_NONE || shared.coverage < COVERAGE_READS)
		return;
	if (record->role == ROLE_SERVER && !record->peer_inode)
		record->flags |= SOCKET_PEER_CLOSED;

	struct exchange_note *note = record->role == ROLE_CLIENT ? unix_note_of(sk, peer, false)
								 : unix_note_of(peer, sk, false);

	if (note)
		describe_exchange(record, note);
	/* A request that was sent unseen shows for as long as it is not read. */
	if (record->role == ROLE_CLIENT && !record->request_ns &&
	    BPF_CORE_READ(peer, sk_receive_queue.qlen)) {
		record->request_ns = record->time_ns;
		record->flags |= SOCKET_UNTIMED;
	}
}

/* A sender of datagrams also sleeps while the receiver's queue is too long, on a queue there. */
static __always_inline void find_datagram_writers(struct socket_record *record,
						  const struct sock___net *sk)
{
	const struct sock___net *peer = peer_of(sk);

	if (BPF_CORE_READ(peer, sk_receive_queue.qlen) <= BPF_CORE_READ(peer, sk_max_ack_backlog))
		return;
	record->flags |= SOCKET_FULL;
	find_waiters(record, &((struct unix_sock___net *)peer)->peer_wq.wait, WAITER_WRITES);
	if (record->waiter.pid != record->holder_pid)
		record->waiters = record->waiter.pid = record->waiter.tid = 0;
}

static __always_inline void report_unix(struct sock___net *sk, enum socket_cause cause,
					__u64 since_ns)
{
	struct named_socket_record *named = reserve_record(sizeof(*named), cause);

	if (!named)
		return;
	describe_unix(named, sk);
	named->socket.request_ns = named->socket.unread_ns = since_ns;
	submit_record(named);
}

static __noinline void take_unix_reply(struct exchange_note *note)
{
	__u64 request_ns = note->request_ns, waited_ns = bpf_ktime_get_ns() - request_ns;
	bool quick = waited_ns < SHORTEST_DELAY_NS;

	note->request_ns = 0;
	if (quick)
		note->reply_us = waited_ns / 1000;
	/* A connection that lives for one request would escape the sweeps, so that is reported. */
	if ((!quick || !note->replies) && within_budget(waited_ns))
		report_unix(note->client, CAUSE_REPLY, request_ns);
	note->replies++;
}

static __always_inline void take_request_read(struct sock___net *client, struct sock___net *server)
{
	struct exchange_note *note = unix_note_of(client, server, true);

	if (!note)
		return;

	__u64 now_ns = bpf_ktime_get_ns(), unread_ns = note->unread_ns;

	if (!sees_arrivals(note))
		note->request_ns = now_ns;
	note->unread_ns = 0;
	if (unread_ns && now_ns - unread_ns >= SHORTEST_DELAY_NS &&
	    within_budget(now_ns - unread_ns))
		report_unix(server, CAUSE_READ, unread_ns);
}

/*
 * tracetop talks to its parser over a pair of this type, which must not cause sweeps. Like a pipe,
 * an unnamed pair has no delay but a blocked write, and the ends of intervals find that.
 */
static __always_inline void note_unix_traffic(__u16 type, enum socket_role role)
{
	if (type != SOCK_SEQPACKET || role != ROLE_NONE)
		request_wakeup(&shared.wakeup);
}

/* For a Unix socket, the current thread has read all of a buffer. That names its sender. */
SEC("tp_btf/consume_skb") int on_buffer_consumed(const __u64 *args)
{
	const struct sk_buff___net *skb = (void *)args[0];
	const struct sock___net *typed = skb->sk;

	if (!count_hit(COVERAGE_READS))
		return 0;
	note_datagram_read(skb);
	if (!typed || typed->__sk_common.skc_family != AF_UNIX || !skb->len)
		return 0;

	struct sock___net *sender = BPF_CORE_READ(skb, sk), *reader = peer_of(sender);
	enum socket_role role =
		typed->sk_type == SOCK_DGRAM ? ROLE_NONE : unix_role(sender, reader);

	note_unix_traffic(typed->sk_type, role);
	if (reader)
		note_use(reader);
	if (role == ROLE_CLIENT)
		take_request_read(sender, reader);
	if (role != ROLE_SERVER)
		return 0;

	struct exchange_note *note = exchange_note_at(address_bits(sender));

	if (note && note->request_ns && !sees_arrivals(note) && peer_of(note->client) == sender &&
	    inode_of(note->client) == note->inode &&
	    note->generation == shared.exchange_generation) {
		note_use(note->client);
		take_unix_reply(note);
	}
	return 0;
}

/* Not a BTF tracepoint, so that the program also loads on kernels that lack it. */
SEC("raw_tp/sk_data_ready") int on_data_ready(const __u64 *args)
{
	struct sock___net *sk = (void *)args[0];

	if (!count_hit(COVERAGE_PACKETS) || BPF_CORE_READ(sk, __sk_common.skc_family) != AF_UNIX)
		return 0;

	__u16 type = BPF_CORE_READ(sk, sk_type);
	struct sock___net *sender = type == SOCK_DGRAM ? NULL : peer_of(sk);
	enum socket_role role = sender ? unix_role(sk, sender) : ROLE_NONE;

	note_unix_traffic(type, role);

	struct exchange_note *note = role == ROLE_SERVER   ? unix_note_of(sender, sk, true)
				     : role == ROLE_CLIENT ? unix_note_of(sk, sender, false)
							   : NULL;

	if (note && role == ROLE_SERVER) {
		note_use(sender);
		note->arrivals_seen = true;
		note->request_ns = bpf_ktime_get_ns();
		if (!note->unread_ns)
			note->unread_ns = note->request_ns;
	} else if (note && note->request_ns) {
		take_unix_reply(note);
	}
	return 0;
}

/* False unless the pipe is full. Its two ends get the numbers 2 * inode and one more. */
static __always_inline bool describe_pipe(struct socket_record *record, const struct file *file)
{
	const struct pipe_inode_info___net *pipe = BPF_CORE_READ(file, private_data);
	__u32 tail = BPF_CORE_READ(pipe, tail), slots = BPF_CORE_READ(pipe, max_usage);
	bool writes = file->f_mode & FMODE_WRITE;

	if (!slots || BPF_CORE_READ(pipe, head) - tail < slots)
		return false;

	const struct pipe_buffer___net *oldest =
		(void *)((char *)BPF_CORE_READ(pipe, bufs) +
			 (tail & (BPF_CORE_READ(pipe, ring_size) - 1)) *
				 (__u64)bpf_core_type_size(struct pipe_buffer___net));

	record->transport = TRANSPORT_PIPE;
	record->role = ROLE_NONE;
	record->namespace = address_bits(pipe);
	record->inode = 2 * file->f_inode->i_ino + writes;
	record->peer_inode = record->inode ^ 1;
	record->read_mark = record->write_mark = (tail << 16) + BPF_CORE_READ(oldest, offset);
	if (writes) {
		record->flags = SOCKET_FULL;
		find_waiters(record, &pipe->wr_wait, WAITER_WRITES);
	}
	return true;
}
