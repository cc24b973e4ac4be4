/* SPDX-License-Identifier: MIT */
#include "state/public/net_report.h"

#include "base/label.h"

void peer_counts_add(struct peer_counts *sum, const struct peer_counts *part)
{
	sum->closed += part->closed;
	sum->read_bytes += part->read_bytes;
	sum->write_bytes += part->write_bytes;
	sum->slow_replies += part->slow_replies;
	sum->segments += part->segments;
	sum->retransmits += part->retransmits;
	sum->resets += part->resets;
	sum->drops += part->drops;
	sum->overflows += part->overflows;
	sum->delayed_acks += part->delayed_acks;
	sum->delayed_ack_ns += part->delayed_ack_ns;
	sum->reply_max_ns = MAX(sum->reply_max_ns, part->reply_max_ns);
	sum->unread_max_ns = MAX(sum->unread_max_ns, part->unread_max_ns);
	sum->connect_max_ns = MAX(sum->connect_max_ns, part->connect_max_ns);
	sum->accept_max_ns = MAX(sum->accept_max_ns, part->accept_max_ns);
	sum->write_max_ns = MAX(sum->write_max_ns, part->write_max_ns);
}

void net_report_free(struct net_report *report)
{
	for (uint32_t i = 0; report && i < report->count; i++)
		label_unref(report->peers[i].address);
	g_free(report);
}

const char *transport_name(enum transport transport)
{
	static const char *const names[TRANSPORT_COUNT] = { [TRANSPORT_TCP] = "tcp",
							    [TRANSPORT_UDP] = "udp",
							    [TRANSPORT_UNIX] = "unix",
							    [TRANSPORT_PIPE] = "pipe" };

	return names[transport];
}

const char *socket_role_name(enum socket_role role)
{
	return role == ROLE_CLIENT ? "client" : role == ROLE_SERVER ? "server" : NULL;
}
