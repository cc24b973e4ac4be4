/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * TCP. The kernel keeps the times of a socket's last send and receive, so the probes on each packet
 * and each read only compare those with the clock, and return at once when all is well.
 */
#pragma once

#include "socket_common.bpf.h"

/* An ACK that comes later than this after a send is the answer to a keepalive probe. */
#define LATEST_ACK_NS (500 * MS)
/* Quick replies are timed for a connection's first segments, and then for one in so many. */
#define FIRST_SAMPLES 4
#define SAMPLE_EVERY 64

/* A probe can load a socket's members directly. The sweep, and so what they share, cannot. */
#define TCP(member) BPF_CORE_READ(tp, member)
#define SOCK(member) BPF_CORE_READ((const struct sock___net *)tp, member)

/*
 * An accepted socket inherits its listener's backlog. After listen(0) that is 0 as a client's is,
 * but only a client has a port that connect() chose, or has had a SYN acknowledged.
 */
static __noinline bool is_accepted(const struct tcp_sock___net *tp)
{
	if (SOCK(sk_max_ack_backlog))
		return true;
	if (BPF_CORE_READ(tp, inet_conn.icsk_bind_hash, fastreuse) < 0)
		return false;

	int state = SOCK(__sk_common.skc_state);
	bool fin = state != TCP_ESTABLISHED && state != TCP_CLOSE_WAIT;

	return TCP(bytes_acked) + (TCP(snd_nxt) - TCP(snd_una)) ==
	       TCP(bytes_sent) - TCP(bytes_retrans) + fin;
}

/*
 * A reply and the next request often fall into one jiffy. Then snd_wl1 gives their order: it is
 * where the incoming stream stood when the last send was acknowledged.
 */
static __noinline bool has_sent_last(const struct tcp_sock___net *tp)
{
	__u32 sent = TCP(lsndtime), received = TCP(inet_conn.icsk_ack.lrcvtime);

	if (!TCP(bytes_sent))
		return false;
	if (!TCP(bytes_received))
		return true;
	if (sent != received)
		return (__s32)(sent - received) > 0;
	return TCP(snd_una) != TCP(snd_nxt) ||
	       (TCP(snd_wl1) == TCP(rcv_nxt) &&
		(__u64)(TCP(rcv_tstamp) - sent) * shared.jiffy_ns < LATEST_ACK_NS);
}

/* To the microsecond, unless the last send was not the first of those in flight. */
static __always_inline __u64 send_time(const struct tcp_sock___net *tp, __u64 now_ns)
{
	__u64 coarse_ns = time_of_jiffy(now_ns, TCP(lsndtime)),
	      fine_ns = TCP(first_tx_mstamp) * 1000;

	return fine_ns < now_ns && fine_ns + 2ULL * shared.jiffy_ns > coarse_ns ? fine_ns
										: coarse_ns;
}

static __always_inline __u32 now_us(void)
{
	return bpf_ktime_get_ns() / 1000;
}

static __always_inline void describe_tcp_listener(struct socket_record *record,
						  const struct tcp_sock___net *tp)
{
	const struct tcp_sock___net *oldest =
		(void *)BPF_CORE_READ(tp, inet_conn.icsk_accept_queue.rskq_accept_head, sk);

	record->role = ROLE_SERVER;
	record->flags |= SOCKET_LISTENS;
	record->inode = inode_of((const void *)tp);
	record->queue_length = SOCK(sk_ack_backlog);
	record->queue_limit = SOCK(sk_max_ack_backlog);
	if (!oldest)
		return;
	/* Until a connection first sends, its lsndtime is when it was established. */
	record->unread_ns = time_of_jiffy(record->time_ns, BPF_CORE_READ(oldest, lsndtime));
	record->read_mark = BPF_CORE_READ(oldest, snd_una);
}

static __always_inline void describe_tcp_traffic(struct socket_record *record,
						 const struct tcp_sock___net *tp)
{
	struct socket_counts *counts = &record->counts;
	__u64 resent_bytes = TCP(bytes_retrans);
	__u64 receive_ns = time_of_jiffy(record->time_ns, TCP(inet_conn.icsk_ack.lrcvtime));
	__u32 segments_in = TCP(data_segs_in);
	bool sent_last = has_sent_last(tp), fin = SOCK(__sk_common.skc_flags) & SOCK_DONE_FLAG;

	record->role = is_accepted(tp) ? ROLE_SERVER : ROLE_CLIENT;
	counts->received_bytes = TCP(bytes_received);
	counts->received_bytes -= fin && counts->received_bytes;
	counts->sent_bytes = TCP(bytes_sent) - resent_bytes;
	counts->segments = TCP(data_segs_out);
	counts->replies = segments_in < counts->segments ? segments_in : counts->segments;
	/* SYNs alone do not count: they show in the time of connecting. */
	if (resent_bytes) {
		counts->retransmits = TCP(total_retrans);
		counts->duplicates = TCP(dsack_dups);
	}
	record->read_mark = TCP(copied_seq);
	record->write_mark = TCP(snd_nxt);
	record->flags |= (sent_last ? SOCKET_SENT_LAST : 0) | (fin ? SOCKET_PEER_CLOSED : 0) |
			 (counts->received_bytes ? SOCKET_HAS_RECEIVED : 0);
	if (TCP(write_seq) != record->write_mark &&
	    SOCK(sk_wmem_queued) * 3L > SOCK(sk_sndbuf) * 2L)
		record->flags |= SOCKET_FULL;
	if ((__s32)(TCP(rcv_nxt) - record->read_mark - fin) > 0)
		record->unread_ns = receive_ns;
	if (record->role == ROLE_CLIENT && sent_last && !fin)
		record->request_ns = send_time(tp, record->time_ns);
	if (record->role == ROLE_SERVER && !sent_last && segments_in)
		record->request_ns = receive_ns;
}

/* `state` is the one that the socket is in, or is leaving. */
static __noinline void describe_tcp(struct socket_record *record, const struct tcp_sock___net *tp,
				    int state)
{
	const struct use_note *note = use_note_of(tp, false);

	record->transport = TRANSPORT_TCP;
	record->counts.drops = SOCK(sk_drops.counter);
	describe_endpoints(record, (const void *)tp);
	if (state == TCP_LISTEN) {
		describe_tcp_listener(record, tp);
		return;
	}
	if (state == TCP_SYN_SENT) {
		record->flags |= SOCKET_CONNECTING | (note ? 0 : SOCKET_UNTIMED);
		record->request_ns = record->time_ns;
	} else {
		describe_tcp_traffic(record, tp);
	}
	if (!note)
		return;
	record->user = note->user;
	record->reply_us = note->reply_us;
	if (state != TCP_SYN_SENT)
		record->connect_us = note->connect_us;
	else if (note->connect_us)
		record->request_ns -= (__u32)(record->time_ns / 1000 - note->connect_us) * 1000ULL;

	/* Data that is being read bit by bit has not been ignored since before the last read. */
	__u64 read_ns = note->jiffies ? time_of_jiffy(record->time_ns, note->jiffies) : 0;

	if (record->unread_ns && read_ns > record->unread_ns)
		record->unread_ns = read_ns;
}

/* Reports the end of a delay that began with the socket's last send. */
static __always_inline int report_since_send(const struct tcp_sock___net *tp,
					     enum socket_cause cause)
{
	if (!within_budget((__u64)jiffies_since(tp->lsndtime) * shared.jiffy_ns))
		return 0;

	struct socket_record *record = reserve_record(sizeof(*record), cause);

	if (!record)
		return 0;
	describe_tcp(record, tp, TCP_ESTABLISHED);
	record->request_ns = send_time(tp, record->time_ns);
	return submit_record(record);
}

/*
 * A small write waits behind another that is not yet acknowledged, on a connection that takes turns
 * with its peer, and the ACK has taken much longer than the round trip.
 */
static __always_inline bool is_held_by_nagle(const struct tcp_sock___net *tp, __u32 waited)
{
	__u32 unsent = tp->write_seq - tp->snd_nxt;

	if (!unsent || unsent >= tp->mss_cache || (__s32)(tp->snd_sml - tp->snd_una) <= 0)
		return false;
	/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): in libbpf's macro */
	return !(BPF_CORE_READ_BITFIELD(tp, nonagle) & TCP_NAGLE_OFF_OR_CORK) &&
	       tp->data_segs_in * 8ULL >= tp->data_segs_out &&
	       (__u64)waited * shared.jiffy_ns >= tp->rtt_min.s[0].v * 1000ULL + SHORTEST_DELAY_NS;
}

/* At this point a packet still starts with its TCP header, whose length is in its 13th byte. */
static __always_inline bool carries_data(const struct sk_buff___net *skb)
{
	__u8 offset = 0;

	bpf_probe_read_kernel(&offset, sizeof(offset), BPF_CORE_READ(skb, data) + 12);
	return skb->len > (offset >> 4) * 4U;
}

/* A packet has come for an established socket, whose state does not show it yet. */
SEC("tp_btf/tcp_probe") int on_tcp_packet(const __u64 *args)
{
	const struct tcp_sock___net *tp = (void *)bpf_skc_to_tcp_sock((void *)args[0]);

	if (!tp)
		return 0;
	if (!count_traffic(COVERAGE_READS))
		return 0;

	__u32 waited = jiffies_since(tp->lsndtime), segments = tp->data_segs_in;
	bool quick = waited < shared.shortest_jiffies;

	if (quick && segments > FIRST_SAMPLES && segments % SAMPLE_EVERY)
		return 0;
	if (!quick && is_held_by_nagle(tp, waited))
		return carries_data((void *)args[1]) ? 0 : report_since_send(tp, CAUSE_NAGLE);
	if (is_accepted(tp) || !has_sent_last(tp) || !carries_data((void *)args[1]))
		return 0;
	if (!quick)
		return report_since_send(tp, CAUSE_REPLY);

	struct use_note *note = use_note_of(tp, false);
	__u64 now_ns = bpf_ktime_get_ns();

	if (note)
		note->reply_us = (now_ns - send_time(tp, now_ns)) / 1000;
	return 0;
}

/* The current thread has read from the socket. */
SEC("tp_btf/tcp_rcv_space_adjust") int on_tcp_read(const __u64 *args)
{
	const struct tcp_sock___net *tp = (void *)bpf_skc_to_tcp_sock((void *)args[0]);

	if (!tp)
		return 0;
	if (!count_traffic(COVERAGE_READS))
		return 0;

	__u32 unread = jiffies_since(tp->inet_conn.icsk_ack.lrcvtime);

	if (unread >= shared.shortest_jiffies) {
		const struct use_note *note = use_note_of(tp, false);

		if (note && note->jiffies && jiffies_since(note->jiffies) < unread)
			unread = jiffies_since(note->jiffies);
	}
	note_use(tp);
	if (unread < shared.shortest_jiffies || !within_budget((__u64)unread * shared.jiffy_ns))
		return 0;

	struct socket_record *record = reserve_record(sizeof(*record), CAUSE_READ);

	if (!record)
		return 0;
	describe_tcp(record, tp, TCP_ESTABLISHED);
	record->unread_ns = record->time_ns - (__u64)unread * shared.jiffy_ns;
	return submit_record(record);
}

static __noinline int report_state(const struct tcp_sock___net *tp, int state,
				   enum socket_cause cause, __u16 flags)
{
	struct socket_record *record = reserve_record(sizeof(*record), cause);

	if (!record)
		return 0;
	describe_tcp(record, tp, state);
	record->flags |= flags;
	return submit_record(record);
}

static __always_inline int end_connecting(const struct tcp_sock___net *tp)
{
	struct use_note *note = use_note_of(tp, false);

	if (!note || !note->connect_us)
		return 0;

	__u32 connect_us = now_us() - note->connect_us;

	if (connect_us * 1000ULL >= SHORTEST_DELAY_NS && within_budget(connect_us * 1000ULL))
		report_state(tp, TCP_SYN_SENT, CAUSE_CONNECT, 0);
	note->connect_us = connect_us;
	return 0;
}

static __always_inline int end_connection(const struct tcp_sock___net *tp, int state)
{
	int error = SOCK(sk_err);
	/* A connection that skips the exchange of FINs has been reset from this end. */
	bool reset = error == ECONNRESET || error == EPIPE || error == ECONNREFUSED ||
		     (!error && (state == TCP_ESTABLISHED || state == TCP_CLOSE_WAIT));

	report_state(tp, state, CAUSE_CLOSE, reset ? SOCKET_RESET : 0);

	struct use_note *note = use_note_of(tp, false);

	if (note)
		note->socket = 0;
	return 0;
}

SEC("tp_btf/inet_sock_set_state") int on_tcp_state(const __u64 *args)
{
	const struct tcp_sock___net *tp = (void *)bpf_skc_to_tcp_sock((void *)args[0]);
	int from = (int)args[1], to = (int)args[2];

	if (!tp || from == to)
		return 0;
	if (!count_traffic(COVERAGE_CONNECTIONS))
		return 0;
	if (to == TCP_CLOSE)
		return end_connection(tp, from);
	if (from == TCP_SYN_SENT && to == TCP_ESTABLISHED)
		return end_connecting(tp);
	if (to != TCP_SYN_SENT && to != TCP_FIN_WAIT1 && to != TCP_LAST_ACK)
		return 0;

	/* These three changes happen in a call by the socket's owner. */
	struct use_note *note = use_note_of(tp, true);

	if (note && to == TCP_SYN_SENT)
		*note = (struct use_note){ .socket = note->socket, .connect_us = now_us() };
	if (note && !note->user.pid)
		note->user = current_ids();
	return 0;
}
