/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The members of kernel structs that the socket probes read, in the manner of bpf/kernel.bpf.h. The
 * loader ignores a tag's "___net", which keeps it apart from other declarations of that struct.
 */
#pragma once

#include "../bpf/kernel.bpf.h"

#define BPF_MAP_TYPE_RINGBUF 27
#define BPF_RB_NO_WAKEUP 1

#define SOCK_STREAM 1
#define SOCK_DGRAM 2
#define SOCK_SEQPACKET 5
#define IPPROTO_TCP 6
#define IPPROTO_UDP 17
#define ETH_P_IP 0x0800
#define ETH_P_IPV6 0x86dd
#define EPIPE 32
#define ECONNRESET 104
#define ECONNREFUSED 111
#define POLLIN 1
#define POLLOUT 4

#define TCP_ESTABLISHED 1
#define TCP_SYN_SENT 2
#define TCP_FIN_WAIT1 4
#define TCP_CLOSE 7
#define TCP_CLOSE_WAIT 8
#define TCP_LAST_ACK 9
#define TCP_LISTEN 10
#define TCP_NAGLE_OFF_OR_CORK 3

#define SOCK_DONE_FLAG (1 << 1) /* in skc_flags: a FIN has come */
#define SOCK_NOSPACE_FLAG (1 << 2) /* in socket.flags: a write has found no room */
#define SOCK_BINDADDR_LOCK 4
#define SOCK_BINDPORT_LOCK 8
#define SK_DEFAULT_STAMP (-1000000000LL) /* sk_stamp until a datagram has been read */

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct atomic___net {
	int counter;
};

struct refcount___net {
	struct atomic___net refs;
};

struct list_head___net {
	struct list_head___net *next;
};

struct wait_queue_head___net {
	struct list_head___net head;
};

struct wait_queue_entry___net {
	void *private;
	struct list_head___net entry;
};

struct poll_table_entry___net {
	unsigned int key;
	struct wait_queue_entry___net wait;
	void *wait_address;
};

struct poll_wqueues___net {
	struct task_struct *polling_task;
};

struct eventpoll___net {
	struct wait_queue_head___net wq, poll_wait;
};

struct epitem___net {
	struct eventpoll___net *ep;
	struct {
		unsigned int events;
	} event;
};

struct eppoll_entry___net {
	struct epitem___net *base;
	struct wait_queue_entry___net wait;
	void *whead;
};

struct pipe_buffer___net {
	unsigned int offset;
};

struct pipe_inode_info___net {
	struct wait_queue_head___net wr_wait;
	unsigned int head, tail, max_usage, ring_size;
	struct pipe_buffer___net *bufs;
};

struct net___net {
	struct {
		unsigned int inum;
	} ns;
};

struct sk_buff___net {
	struct sock___net *sk;
	char cb[48];
	unsigned int len;
	int skb_iif;
	__be16 protocol;
	__u16 network_header;
	unsigned char *head, *data;
};

struct socket_wq___net {
	struct wait_queue_head___net wait;
};

struct socket___net {
	unsigned long flags;
	struct file *file;
	struct sock___net *sk;
	struct socket_wq___net wq;
};

struct sock___net {
	struct {
		__be32 skc_daddr, skc_rcv_saddr;
		__be16 skc_dport;
		unsigned short skc_family;
		unsigned char skc_state;
		struct {
			struct net___net *net;
		} skc_net;
		struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
		unsigned long skc_flags;
	} __sk_common;
	struct atomic___net sk_drops;
	struct {
		struct sk_buff___net *next;
		__u32 qlen;
	} sk_receive_queue;
	__u8 sk_userlocks;
	void *sk_filter;
	int sk_err;
	struct socket___net *sk_socket;
	int sk_wmem_queued, sk_sndbuf;
	struct refcount___net sk_wmem_alloc;
	__u16 sk_protocol, sk_type;
	__u32 sk_ack_backlog, sk_max_ack_backlog;
	__s64 sk_stamp;
};

struct inet_sock___net {
	__be16 inet_sport;
};

struct request_sock___net {
	struct sock___net *sk;
};

struct inet_bind_bucket___net {
	signed char fastreuse;
};

struct minmax_sample___net {
	__u32 v;
};

struct tcp_sock___net {
	struct {
		struct {
			struct request_sock___net *rskq_accept_head;
		} icsk_accept_queue;
		struct inet_bind_bucket___net *icsk_bind_hash;
		struct {
			__u32 lrcvtime;
		} icsk_ack;
	} inet_conn;
	__u64 bytes_received, bytes_sent, bytes_acked, bytes_retrans;
	__u64 first_tx_mstamp;
	__u32 data_segs_in, data_segs_out, total_retrans, dsack_dups;
	__u32 rcv_nxt, copied_seq, snd_nxt, snd_una, snd_sml, snd_wl1, write_seq;
	__u32 lsndtime, rcv_tstamp;
	__u32 mss_cache;
	__u8 nonagle : 4;
	struct {
		struct minmax_sample___net s[3];
	} rtt_min;
};

struct sk_buff_head___net {
	struct sk_buff___net *next;
	__u32 qlen;
};

struct udp_sock___net {
	struct sk_buff_head___net reader_queue; /* a read moves the receive queue here */
	struct {
		struct atomic___net drops0, drops1;
	} drop_counters; /* from Linux 6.18, in place of sk_drops */
};

struct unix_address___net {
	struct refcount___net refcnt;
	int len;
	struct sockaddr_un name[1];
};

struct unix_sock___net {
	struct unix_address___net *addr;
	struct sock___net *peer;
	struct socket_wq___net peer_wq;
};

struct unix_skb_parms___net {
	__u32 consumed;
};

struct bpf_iter_meta___net {
	__u64 seq_num;
};

struct bpf_iter__task_file {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
	__u32 fd;
	struct file *file;
};

#pragma clang attribute pop

#include <bpf/bpf_endian.h>

#define MEMBER_OFFSET(type, member) bpf_core_field_offset(((type *)0)->member)
