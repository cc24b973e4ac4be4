/* SPDX-License-Identifier: MIT */
#include "ingest/bpf/facts.h"

#include <arpa/inet.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>

#include "base/syscalls.h"

/* The kernel's bits for a task's state, and its numbers for block operations. */
#define STATE_UNINTERRUPTIBLE 0x2
#define STATE_DEAD 0x80
#define STATE_NO_LOAD 0x400
#define STATE_RT_LOCK 0x1000
#define OP_READ 0
#define OP_WRITE 1
#define OP_FLUSH 2
#define OP_ZONE_APPEND 7
#define OP_WRITE_ZEROES 9

enum task_state facts_task_state(uint32_t state)
{
	if (!state)
		return TASK_RUNNABLE;
	if (state & STATE_DEAD)
		return TASK_DEAD;
	if (state & (STATE_UNINTERRUPTIBLE | STATE_RT_LOCK) && !(state & STATE_NO_LOAD))
		return TASK_BLOCKED;
	return TASK_SLEEPING;
}

enum file_kind facts_file_kind(uint16_t mode)
{
	if (S_ISREG(mode) || S_ISBLK(mode) || S_ISDIR(mode))
		return FILE_REGULAR;
	return S_ISFIFO(mode) ? FILE_PIPE : S_ISSOCK(mode) ? FILE_SOCKET : FILE_OTHER;
}

enum block_op facts_block_op(uint32_t op)
{
	if (op == OP_WRITE || op == OP_ZONE_APPEND || op == OP_WRITE_ZEROES)
		return BLOCK_WRITE;
	return op == OP_READ ? BLOCK_READ : op == OP_FLUSH ? BLOCK_FLUSH : BLOCK_OTHER;
}

static bool has_cpu(const __u64 *mask, uint32_t cpu)
{
	return mask[cpu / 64] >> cpu % 64 & 1;
}

static void format_cpus(GString *text, const __u64 *mask, uint32_t cpu_count)
{
	g_string_truncate(text, 0);
	for (uint32_t cpu = 0; cpu < cpu_count; cpu++) {
		uint32_t first = cpu;

		if (!has_cpu(mask, cpu))
			continue;
		while (cpu + 1 < cpu_count && has_cpu(mask, cpu + 1))
			cpu++;
		g_string_append_printf(text, "%s%u", text->len ? "," : "", first);
		if (cpu > first)
			g_string_append_printf(text, "-%u", cpu);
	}
}

struct task_info facts_of_thread(const struct probes *probes,
				 const struct thread_record_tail *record, GString *affinity)
{
	struct task_info info = task_info_of(record->tid);

	info.pid = record->pid;
	info.ppid = record->ppid;
	info.local_tid = probes->namespaced ? record->local_tid : record->tid;
	info.local_pid = probes->namespaced ? record->local_pid : record->pid;
	info.local_ppid = probes->namespaced ? record->local_ppid : record->ppid;
	memcpy(info.comm, record->comm, COMM_SIZE - 1);
	info.flags = record->kernel ? THREAD_KERNEL : 0;
	info.policy = record->policy;
	info.prio = record->prio;
	info.cpu = record->cpu;
	info.start_ns = MAX((int64_t)record->start_ns + probes->clock_offset_ns, 0);
	info.cgroup = record->cgroup;
	if (probes->cpu_count <= 64 * AFFINITY_WORDS) {
		format_cpus(affinity, record->affinity, probes->cpu_count);
		info.affinity = affinity->str;
	}
	return info;
}

static char *join_names(const struct path_record *record)
{
	GString *path = g_string_new(record->whole ? NULL : "...");

	/* The names come leaf first. */
	for (uint32_t end = record->length, start; end; end = start) {
		for (start = end - 1; start && record->text[start - 1];)
			start--;
		g_string_append_c(path, '/');
		g_string_append_len(path, record->text + start, end - 1 - start);
	}
	return g_string_free(path->len ? path : g_string_append_c(path, '/'), false);
}

static void append_endpoint(GString *text, int family, const __u8 *address, uint16_t port)
{
	char host[INET6_ADDRSTRLEN];

	inet_ntop(family, address, host, sizeof(host));
	g_string_append_printf(text, family == AF_INET6 ? "[%s]:%u" : "%s:%u", host, port);
}

static char *inet_name(const struct socket_facts *socket)
{
	static const char *const protocols[] = { [IPPROTO_ICMP] = "icmp",
						 [IPPROTO_TCP] = "tcp",
						 [IPPROTO_UDP] = "udp",
						 [IPPROTO_ICMPV6] = "icmp",
						 [IPPROTO_SCTP] = "sctp" };
	const char *protocol =
		socket->protocol < G_N_ELEMENTS(protocols) ? protocols[socket->protocol] : NULL;
	GString *text = g_string_new(socket->type == SOCK_RAW ? "raw"
				     : protocol		      ? protocol
							      : "inet");

	g_string_append_c(text, ' ');
	append_endpoint(text, socket->family, socket->local, socket->local_port);
	if (socket->remote_port) {
		g_string_append(text, " -> ");
		append_endpoint(text, socket->family, socket->remote, ntohs(socket->remote_port));
	}
	return g_string_free(text, false);
}

static char *socket_name(const struct path_record *record)
{
	const struct socket_facts *socket = &record->socket;

	if (socket->family == AF_INET || socket->family == AF_INET6)
		return inet_name(socket);
	if (socket->family == AF_UNIX && record->length) {
		bool abstract = !record->text[0];

		return g_strdup_printf("unix %s%s%.*s", socket->is_peers_name ? "-> " : "",
				       abstract ? "@" : "", (int)record->length - abstract,
				       record->text + abstract);
	}
	return g_strdup_printf("%s:[%llu]",
			       socket->family == AF_UNIX      ? "unix"
			       : socket->family == AF_NETLINK ? "netlink"
			       : socket->family == AF_PACKET  ? "packet"
			       : socket->family == AF_VSOCK   ? "vsock"
							      : "socket",
			       record->id);
}

char *facts_file_path(const struct path_record *record)
{
	if (S_ISSOCK(record->mode))
		return socket_name(record);
	if (record->magic == PIPEFS_MAGIC)
		return g_strdup_printf("pipe:[%llu]", record->id);
	if (record->magic == ANON_INODE_FS_MAGIC && record->length)
		return g_strconcat("anon_inode:", record->text, NULL);
	return join_names(record);
}

char *facts_cgroup_path(const struct path_record *record)
{
	return join_names(record);
}

char *facts_syscall_name(uint32_t id)
{
	return syscall_name(id < SYSCALL_NUMBERS ? syscall_native_arch() : syscall_compat_arch(),
			    (int)(id % SYSCALL_NUMBERS));
}

char *facts_irq_name(uint32_t number)
{
	g_autofree char *path = g_strdup_printf("/sys/kernel/irq/%u/actions", number);
	char *text;

	return g_file_get_contents(path, &text, NULL, NULL) ? g_strchomp(text) : NULL;
}

char *facts_disk_name(uint32_t device)
{
	g_autofree char *path =
		g_strdup_printf("/sys/dev/block/%u:%u", device >> 20, device & 0xfffff);
	g_autofree char *target = g_file_read_link(path, NULL);

	return target ? g_path_get_basename(target) : NULL;
}

const char *facts_vector_name(uint32_t vector)
{
	static const char *const names[VECTOR_COUNT] = {
		"local_timer",		"reschedule", "call_function",
		"call_function_single", "irq_work",   "x86_platform_ipi",
	};

	return names[vector];
}
