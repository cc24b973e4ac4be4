/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the probes of all transports use: the ring, the notes on sockets, and wait queues. */
#pragma once

#include "../bpf/reader_wakeup.bpf.h"
#include "socket_kernel.bpf.h"
#include "socket_record.h"

#define MS 1000000ULL
/* Past the budget of a sweep, only delays of this length are still reported. */
#define LONG_DELAY_NS (1000 * MS)
#define WAITERS_EXAMINED 4
#define USE_NOTES 65536
#define EXCHANGE_NOTES 16384

struct socket_globals shared;
/* By thread: the jiffy of its last read from a socket. */
__u32 thread_reads[4096];

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, SOCKET_RING_BYTES);
} ring SEC(".maps");

/*
 * Notes hold what the kernel does not keep. They are caches with one place for each socket, so they
 * need no lock and no cleaning up. A socket whose note is overwritten has that part unknown.
 */
struct use_note {
	__u32 socket; /* address_bits(), plus the generation */
	__u32 jiffies; /* of that use */
	struct thread_ids user;
	__u32 connect_us; /* while it connects, the low half of the time when it began */
	__u32 reply_us;
};

/* The request and reply of a UDP or Unix client. */
struct exchange_note {
	struct sock___net *client;
	__u64 request_ns; /* of its last send, or 0 once that is answered */
	__u64 unread_ns; /* Unix: of the oldest that the server has not read, or 0 */
	__u32 inode; /* the client's */
	__u32 arrivals_seen; /* Unix: whether a probe sees its requests arrive */
	__u32 generation; /* Unix */
	__u32 replies;
	__u32 reply_us;
	struct inet_endpoint remote; /* UDP */
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, USE_NOTES);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct use_note));
} use_notes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, EXCHANGE_NOTES);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct exchange_note));
} exchange_notes SEC(".maps");

/* The low half of an address. The verifier allows arithmetic on it only after a 32-bit move. */
static __always_inline __u32 address_bits(const void *pointer)
{
	__u32 bits;

	asm volatile("%0 = %1" : "=w"(bits) : "w"((__u32)(__u64)pointer));
	return bits;
}

static __always_inline __u32 place_of(__u32 key, __u32 places)
{
	return (key * 0x9e3779b97f4a7c15ULL >> 40) % places;
}

/* False if the source has stopped or is blocked, so that the probe has nobody to work for. */
static __always_inline bool count_hit(enum socket_coverage coverage)
{
	struct socket_hits *hits = &shared.hits[bpf_get_smp_processor_id() % SOCKET_CPU_SLOTS];

	return ++hits->count[coverage] <= READ_ONCE(hits->taken[coverage]) + UNTAKEN_HIT_LIMIT;
}

static __always_inline bool count_traffic(enum socket_coverage coverage)
{
	request_wakeup(&shared.wakeup);
	return count_hit(coverage);
}

static __always_inline __u32 jiffies_since(__u32 stamp)
{
	__s32 age = (__s32)((__u32)bpf_jiffies64() - stamp);

	return age > 0 ? age : 0;
}

static __always_inline __u64 time_of_jiffy(__u64 now_ns, __u32 stamp)
{
	__u64 age_ns = (__u64)jiffies_since(stamp) * shared.jiffy_ns;

	return age_ns < now_ns ? now_ns - age_ns : 1;
}

/* The socket's note, or NULL. With `claims`, it takes the place from whichever socket has it. */
static __always_inline struct use_note *use_note_of(const void *sk, bool claims)
{
	__u32 socket = address_bits(sk) + shared.use_generation;
	__u32 place = place_of(address_bits(sk), USE_NOTES);
	struct use_note *note = bpf_map_lookup_elem(&use_notes, &place);

	if (!note || note->socket == socket)
		return note;
	if (!claims)
		return NULL;
	*note = (struct use_note){ .socket = socket };
	return note;
}

static __always_inline struct exchange_note *exchange_note_at(__u32 key)
{
	__u32 place = place_of(key, EXCHANGE_NOTES);

	return bpf_map_lookup_elem(&exchange_notes, &place);
}

static __always_inline struct thread_ids user_of(const void *sk)
{
	const struct use_note *note = use_note_of(sk, false);

	return note ? note->user : (struct thread_ids){ 0 };
}

static __always_inline struct thread_ids current_ids(void)
{
	__u64 ids = bpf_get_current_pid_tgid();

	return (struct thread_ids){ (__s32)(ids >> 32), (__s32)ids };
}

/* Notes that the current thread uses the socket. */
static __always_inline struct use_note *note_use(const void *sk)
{
	struct use_note *note = use_note_of(sk, true);
	struct thread_ids user = current_ids();
	__u32 jiffies = bpf_jiffies64();

	/* Most uses repeat the last, and then dirty no cache line that another CPU has. */
	if (note && (note->jiffies != jiffies || note->user.tid != user.tid)) {
		note->jiffies = jiffies;
		note->user = user;
		thread_reads[place_of(user.tid, LENGTH(thread_reads))] = jiffies;
	}
	return note;
}

static __always_inline bool within_budget(__u64 delay_ns)
{
	if (delay_ns >= LONG_DELAY_NS || shared.delay_budget-- > 0)
		return true;
	/* A quick reply is only a sample, so nothing is missing without it. */
	if (delay_ns >= SHORTEST_DELAY_NS)
		__sync_fetch_and_add(&shared.left_out, 1);
	return false;
}

static __always_inline void begin_record(struct socket_record *record, enum socket_cause cause)
{
	__builtin_memset(record, 0, sizeof(*record));
	record->time_ns = bpf_ktime_get_ns();
	record->cause = cause;
}

/*
 * `size` is that of a socket_record or of a named one. NULL, with a counted loss, if the ring is
 * full. Test the result at once and only once: before Linux 6.4 the verifier takes a second test
 * for a path that leaks the record.
 */
static __always_inline void *reserve_record(__u64 size, enum socket_cause cause)
{
	struct socket_record *record = bpf_ringbuf_reserve(&ring, size, 0);

	if (!record) {
		__sync_fetch_and_add(&shared.left_out, 1);
		return NULL;
	}
	__sync_fetch_and_add(&shared.written, 1);
	begin_record(record, cause);
	return record;
}

static __always_inline int submit_record(void *record)
{
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return 0;
}

static __always_inline __u32 inode_of(const struct sock___net *sk)
{
	return BPF_CORE_READ(sk, sk_socket, file, f_inode, i_ino);
}

static __always_inline void map_ipv4(struct inet_endpoint *endpoint, __be32 address)
{
	endpoint->address[0] = endpoint->address[1] = 0;
	endpoint->address[2] = bpf_htonl(0xffff);
	endpoint->address[3] = address;
}

/* The source port outlasts the socket's place in the kernel's tables, and skc_num does not. */
static __always_inline __u16 local_port_of(const struct sock___net *sk)
{
	return bpf_ntohs(BPF_CORE_READ((struct inet_sock___net *)sk, inet_sport));
}

static __noinline void describe_endpoints(struct socket_record *record, const struct sock___net *sk)
{
	record->namespace = BPF_CORE_READ(sk, __sk_common.skc_net.net, ns.inum);
	record->local.port = local_port_of(sk);
	record->remote.port = bpf_ntohs(BPF_CORE_READ(sk, __sk_common.skc_dport));
	if (bpf_core_field_exists(sk->__sk_common.skc_v6_daddr) &&
	    BPF_CORE_READ(sk, __sk_common.skc_family) == AF_INET6) {
		bpf_core_read(record->local.address, 16, &sk->__sk_common.skc_v6_rcv_saddr);
		bpf_core_read(record->remote.address, 16, &sk->__sk_common.skc_v6_daddr);
	} else {
		map_ipv4(&record->local, BPF_CORE_READ(sk, __sk_common.skc_rcv_saddr));
		map_ipv4(&record->remote, BPF_CORE_READ(sk, __sk_common.skc_daddr));
	}
}

/* ---- Wait queues. They are walked without their locks, so every pointer may be stale. ---- */

static __always_inline bool has_entries(const struct wait_queue_head___net *queue)
{
	return BPF_CORE_READ(queue, head.next) != &queue->head;
}

/* False if the address is not that of a thread. */
static __always_inline bool add_sleeper(struct socket_record *record,
					const struct task_struct *task, __u8 flags)
{
	int tid = BPF_CORE_READ(task, pid);

	if (tid <= 0 || BPF_CORE_READ(task, thread_pid, numbers[0].nr) != tid)
		return false;
	if (flags & WAITER_WRITES || (flags && !record->waiter.tid))
		record->waiter = (struct thread_ids){ BPF_CORE_READ(task, tgid), tid };
	record->waiters |= flags;
	return true;
}

static __always_inline void add_epoll(struct socket_record *record, const struct epitem___net *item)
{
	const struct eventpoll___net *set = BPF_CORE_READ(item, ep);
	__u32 events = BPF_CORE_READ(item, event.events);
	__u32 last_read = thread_reads[place_of(record->user.tid, LENGTH(thread_reads))];
	bool turning = record->user.tid &&
		       (__u64)((__u32)bpf_jiffies64() - last_read) * shared.jiffy_ns < TURNING_NS;

	if (events & POLLOUT)
		record->waiters |= WAITER_EPOLL_OUT;
	if (!(events & POLLIN))
		return;
	record->waiters |= WAITER_EPOLL_IN;
	if (turning || has_entries(&set->wq) || has_entries(&set->poll_wait))
		record->waiters |= WAITER_EPOLL_LOOPS;
}

/*
 * The entries of poll and epoll point back at their queue, which tells them apart. A thread that
 * sleeps in a plain call does not say which way it waits, so `plain` gives the flag for it.
 */
static __noinline void add_waiter(struct socket_record *record, const void *queue,
				  const char *entry, __u8 plain)
{
	const void *private = BPF_CORE_READ((struct wait_queue_entry___net *)entry, private);
	const struct eppoll_entry___net *epoll =
		(void *)(entry - MEMBER_OFFSET(struct eppoll_entry___net, wait));
	const struct poll_table_entry___net *poll =
		(void *)(entry - MEMBER_OFFSET(struct poll_table_entry___net, wait));

	if (!private && BPF_CORE_READ(epoll, whead) == queue) {
		add_epoll(record, BPF_CORE_READ(epoll, base));
	} else if (BPF_CORE_READ(poll, wait_address) == queue) {
		__u32 key = BPF_CORE_READ(poll, key);

		add_sleeper(
			record, BPF_CORE_READ((struct poll_wqueues___net *)private, polling_task),
			(key & POLLIN ? WAITER_READS : 0) | (key & POLLOUT ? WAITER_WRITES : 0));
	} else if (!add_sleeper(record, private, plain)) {
		/* Such as io_uring, of which it is known only that it waits. */
		record->waiters |= WAITER_EPOLL_IN | WAITER_EPOLL_LOOPS;
	}
}

static __noinline void find_waiters(struct socket_record *record,
				    const struct wait_queue_head___net *queue, __u8 plain)
{
	const struct list_head___net *head = &queue->head, *link = BPF_CORE_READ(head, next);

	for (int i = 0; i < WAITERS_EXAMINED && link && link != head; i++) {
		add_waiter(record, queue,
			   (char *)link - MEMBER_OFFSET(struct wait_queue_entry___net, entry),
			   plain);
		link = BPF_CORE_READ(link, next);
	}
}

static __always_inline void find_socket_waiters(struct socket_record *record,
						const struct sock___net *sk)
{
	const struct socket___net *socket = BPF_CORE_READ(sk, sk_socket);
	bool writes =
		record->flags & SOCKET_FULL && BPF_CORE_READ(socket, flags) & SOCK_NOSPACE_FLAG;

	find_waiters(record, &socket->wq.wait, writes ? WAITER_WRITES : WAITER_READS);
}
