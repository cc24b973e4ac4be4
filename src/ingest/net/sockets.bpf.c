/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The BPF programs that watch sockets and pipes. They are an object of their own, so a kernel that
 * refuses them still runs the other probes. The sweep is here; the probes are with their
 * transports.
 */
#include "socket_tcp.bpf.h"
#include "socket_udp.bpf.h"
#include "socket_unix.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/*
 * Only one thread sweeps at a time. On the stack, an older verifier would follow every combination
 * of the record's flags, and give up.
 */
struct named_socket_record swept;

/* False for a socket of another kind, and for one that is neither bound nor connected. */
static __always_inline bool describe_open_socket(struct named_socket_record *named,
						 const struct socket___net *socket)
{
	struct socket_record *record = &named->socket;
	struct sock___net *sk = BPF_CORE_READ(socket, sk);
	__u16 family = BPF_CORE_READ(sk, __sk_common.skc_family), type = BPF_CORE_READ(sk, sk_type);
	int protocol = family == AF_INET || family == AF_INET6 ? BPF_CORE_READ(sk, sk_protocol) : 0;
	int state = BPF_CORE_READ(sk, __sk_common.skc_state);

	if (protocol == IPPROTO_TCP && type == SOCK_STREAM && state != TCP_CLOSE)
		describe_tcp(record, (void *)sk, state);
	else if (protocol == IPPROTO_UDP && type == SOCK_DGRAM && local_port_of(sk))
		describe_udp(record, sk);
	else if (family == AF_UNIX)
		describe_unix(named, sk);
	else
		return false;
	if (record->transport == TRANSPORT_UDP)
		describe_udp_queue(record, sk);
	if (record->request_ns || record->flags & (SOCKET_FULL | SOCKET_LISTENS))
		find_socket_waiters(record, sk);
	if (family == AF_UNIX && record->flags & SOCKET_DATAGRAMS && record->peer_inode &&
	    !(record->waiters & WAITER_WRITES))
		find_datagram_writers(record, sk);
	return true;
}

/* Visits every descriptor of every process, and so reaches all network namespaces. */
SEC("iter/task_file") int sweep(struct bpf_iter__task_file *context)
{
	const struct task_struct *task = context->task;
	struct file *file = context->file;

	if (!((struct bpf_iter_meta___net *)context->meta)->seq_num)
		shared.swept_ns = bpf_ktime_get_ns();
	if (!task || !file)
		return 0;

	__u16 type = file->f_inode->i_mode & S_IFMT;

	if (type != S_IFSOCK && type != S_IFIFO)
		return 0;
	__builtin_memset(&swept, 0, sizeof(swept));
	swept.socket.time_ns = bpf_ktime_get_ns();
	swept.socket.cause = CAUSE_SWEEP;
	swept.socket.holder_pid = task->tgid;
	swept.socket.fd = (__s32)context->fd;

	const struct socket___net *socket = (void *)bpf_sock_from_file(file);

	if (socket ? describe_open_socket(&swept, socket)
		   : type == S_IFIFO && describe_pipe(&swept.socket, file))
		bpf_seq_write(context->meta->seq, &swept, sizeof(swept));
	return 0;
}
