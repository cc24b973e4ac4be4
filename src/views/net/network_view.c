/* SPDX-License-Identifier: MIT */
/* The Network view: each process's sockets, summed by service. */
#include "views/tui/view.h"

const struct list_spec list_peers = {
	.name = "peers",
	.title = "Services",
	.table = &table_peers,
	.columns =
		"pid comm role transport address peer_comm peer_pid? connections read_rate write_rate delay_max_ns slow_replies reply_max_ns reply_usual_ns unread_max_ns connect_max_ns accept_max_ns? write_max_ns? queue_length? retransmits resets drops",
	.empty = "No process has a socket that is connected or listens.",
};

static bool has_peers(const struct snapshot *snapshot)
{
	return snapshot->net;
}

const struct view view_network = {
	.key = 'N',
	.title = "Network",
	.about =
		"One row stands for all the connections that a process has with one service. A client's REPLY is the time from its last send to the first byte of the answer. UNREAD is how long received data waited for the process to read it.",
	.hints = LIST_HINTS,
	.drop = 5,
	.has_content = has_peers,
	.lists = { &list_peers },
};
