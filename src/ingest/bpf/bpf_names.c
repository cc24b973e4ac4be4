/* SPDX-License-Identifier: MIT */
#include "ingest/bpf/bpf_names.h"

#include <arpa/inet.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>

#include "base/syscalls.h"

static bool has_cpu(const __u64 *mask, uint32_t cpu)
{
	return mask[cpu / 64] >> cpu % 64 & 1;
}

char *bpf_name_cpus(const __u64 *mask, uint32_t cpu_count)
{
	GString *text = g_string_new(NULL);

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
	return g_string_free(text, false);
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

static char *inet_name(const struct socket_info *socket)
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
	const struct socket_info *socket = &record->socket;

	if (socket->family == AF_INET || socket->family == AF_INET6)
		return inet_name(socket);
	if (socket->family == AF_UNIX && record->length) {
		bool abstract = !record->text[0];

		return g_strdup_printf("unix %s%s%.*s", socket->is_peer_name ? "-> " : "",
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

char *bpf_name_file(const struct path_record *record)
{
	if (S_ISSOCK(record->mode))
		return socket_name(record);
	if (record->magic == PIPEFS_MAGIC)
		return g_strdup_printf("pipe:[%llu]", record->id);
	if (record->magic == ANON_INODE_FS_MAGIC && record->length)
		return g_strconcat("anon_inode:", record->text, NULL);
	return join_names(record);
}

char *bpf_name_cgroup(const struct path_record *record)
{
	return join_names(record);
}

char *bpf_name_syscall(uint32_t id)
{
	return syscall_name(id < SYSCALL_NUMBERS ? syscall_native_arch() : syscall_compat_arch(),
			    (int)(id % SYSCALL_NUMBERS));
}

/* The handlers of a shared IRQ are joined as in /sys/kernel/irq/N/actions. */
char *bpf_name_irq(const struct irq_name_record *record)
{
	GString *text = g_string_new(NULL);

	for (int i = 0; i < SHARED_IRQ_HANDLERS && record->handlers[i][0]; i++)
		g_string_append_printf(text, "%s%.*s", i ? "," : "", (int)sizeof(*record->handlers),
				       record->handlers[i]);
	return g_string_free(text, false);
}

const char *bpf_name_vector(enum irq_vector vector)
{
	static const char *const names[VECTOR_COUNT] = {
		"local_timer",		"reschedule", "call_function",
		"call_function_single", "irq_work",   "x86_platform_ipi",
	};

	return names[vector];
}
