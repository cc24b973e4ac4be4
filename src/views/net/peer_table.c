/* SPDX-License-Identifier: MIT */
/* The `peers` table. */
#include "state/public/net_report.h"
#include "views/tables/groups.h"

#define PEER(getter, member) READ(getter, struct peer_record, member)

static const struct peer_record *record_of(const struct row *row)
{
	return row->data;
}

static bool is_tcp(const struct row *row)
{
	return record_of(row)->transport == TRANSPORT_TCP;
}

static bool is_client(const struct row *row)
{
	return record_of(row)->role == ROLE_CLIENT;
}

/* A socket that takes datagrams from anyone has no queue of connections. */
static bool has_queue(const struct row *row)
{
	return record_of(row)->listens && record_of(row)->transport != TRANSPORT_UDP;
}

static GETTER(get_role)
{
	return value_text(socket_role_name(record_of(row)->role));
}

static GETTER(get_transport)
{
	return value_text(transport_name(record_of(row)->transport));
}

/* Under heavy traffic some probes are detached, and then a figure is a lower bound. */
static struct value seen_by(const struct rows *rows, enum socket_coverage needed,
			    struct value value)
{
	if (rows->snapshot->net->coverage < needed)
		value.certainty = AT_LEAST;
	return value;
}

static struct value counted(const struct rows *rows, struct value value)
{
	return seen_by(rows, COVERAGE_CONNECTIONS, value);
}

static struct value timed(const struct rows *rows, const struct row *row, struct value value)
{
	return seen_by(rows, is_tcp(row) ? COVERAGE_READS : COVERAGE_PACKETS, value);
}

/* Only TCP has a probe for a connection that comes and goes between two sweeps. */
static GETTER(get_connections)
{
	const struct peer_record *record = record_of(row);
	struct value value = value_unsigned(record->open + record->counts.closed);

	if (record->transport == TRANSPORT_UDP && record->listens)
		return value_unknown();
	if (!is_tcp(row) && record->counts.closed)
		value.certainty = AT_LEAST;
	return counted(rows, value);
}

static GETTER(get_of_tcp)
{
	return is_tcp(row) ? counted(rows, get_u64(rows, row, arg)) : value_unknown();
}

static GETTER(get_rate_of_tcp)
{
	return is_tcp(row) ? counted(rows, get_rate(rows, row, arg)) : value_unknown();
}

static GETTER(get_timed)
{
	return timed(rows, row, get_u64(rows, row, arg));
}

static GETTER(get_timed_of_tcp)
{
	return is_tcp(row) ? get_timed(rows, row, arg) : value_unknown();
}

static GETTER(get_timed_of_client)
{
	return is_client(row) ? get_timed(rows, row, arg) : value_unknown();
}

/* Quick replies are only sampled. */
static GETTER(get_longest_reply)
{
	struct value value = get_nonzero(rows, row, arg);

	if (value.type == VALUE_UNKNOWN)
		return value;
	if (value.as_unsigned < SHORTEST_DELAY_NS)
		value.certainty = AT_LEAST;
	return timed(rows, row, value);
}

static GETTER(get_of_queue)
{
	return has_queue(row) ? get_u32(rows, row, arg) : value_unknown();
}

/* A Unix socket drops nothing: its sender waits. */
static GETTER(get_drops)
{
	return record_of(row)->transport == TRANSPORT_UNIX ? value_unknown()
							   : get_u64(rows, row, arg);
}

static uint64_t longest_delay_ns(const struct peer_counts *counts)
{
	uint64_t ns = MAX(counts->reply_max_ns, counts->unread_max_ns);

	ns = MAX(ns, counts->connect_max_ns);
	ns = MAX(ns, counts->accept_max_ns);
	ns = MAX(ns, counts->write_max_ns);
	return ns >= SHORTEST_DELAY_NS ? ns : 0;
}

static GETTER(get_longest_delay)
{
	return timed(rows, row, value_unsigned(longest_delay_ns(&record_of(row)->counts)));
}

static const struct column columns[] = {
	PID_COLUMN,
	COMM_COLUMN("The process's name"),
	COLUMN("role", "ROLE", UNIT_TEXT, "client if it opened the connections, else server",
	       .get = get_role, .flags = COLUMN_NAMES, .width = 6),
	COLUMN("transport", "VIA", UNIT_TEXT, "tcp, udp or unix", .get = get_transport,
	       .flags = COLUMN_NAMES, .width = 4, .drop = 6),
	COLUMN("address", "SERVICE", UNIT_PATH, "The server's address, whichever the role",
	       PEER(get_text, address), .flags = COLUMN_NAMES | COLUMN_GROWS, .width = 16),
	COLUMN("peer_pid", "PEER PID", UNIT_ID,
	       "The process at the other end, if that is local and only one",
	       PEER(get_actor_tid, peer), .flags = COLUMN_NAMES, .drop = 7),
	COLUMN("peer_comm", "PEER", UNIT_TEXT, "That process's name", PEER(get_actor_name, peer),
	       .flags = COLUMN_NAMES, .drop = 1),
	COLUMN("connections", "CONNS", UNIT_COUNT, "Connections that were open at any time",
	       .get = get_connections, .drop = 1),
	COLUMN("open_connections", "OPEN", UNIT_COUNT, "Those still open at the end",
	       PEER(get_u32, open), .drop = 9),
	COLUMN("read_bytes", "IN", UNIT_BYTES, "Bytes received over TCP",
	       PEER(get_of_tcp, counts.read_bytes), .drop = 5),
	COLUMN("write_bytes", "OUT", UNIT_BYTES, "Bytes sent over TCP",
	       PEER(get_of_tcp, counts.write_bytes), .drop = 5),
	COLUMN("read_rate", "IN/s", UNIT_BYTE_RATE, "Bytes received a second",
	       PEER(get_rate_of_tcp, counts.read_bytes), .drop = 4),
	COLUMN("write_rate", "OUT/s", UNIT_BYTE_RATE, "Bytes sent a second",
	       PEER(get_rate_of_tcp, counts.write_bytes), .drop = 4),
	COLUMN("delay_max_ns", "DELAY", UNIT_NS,
	       "The longest reply, time unread, connect, wait to be accepted or blocked write; 0 under 30 ms",
	       .get = get_longest_delay),
	COLUMN("slow_replies", "SLOW", UNIT_COUNT,
	       "Requests that were answered or given up after 100 ms or more, long polls among them",
	       PEER(get_timed_of_client, counts.slow_replies), .drop = 3),
	COLUMN("reply_max_ns", "REPLY", UNIT_NS,
	       "A client's longest wait for a reply; under 30 ms, that of a sample",
	       PEER(get_longest_reply, counts.reply_max_ns), .drop = 2),
	COLUMN("reply_usual_ns", "USUAL", UNIT_NS, "The time that its replies usually take",
	       PEER(get_nonzero, usual_reply_ns), .drop = 5),
	COLUMN("unread_max_ns", "UNREAD", UNIT_NS,
	       "The longest that received data lay unread; 0 under 30 ms",
	       PEER(get_timed, counts.unread_max_ns), .drop = 2),
	COLUMN("connect_max_ns", "CONNECT", UNIT_NS, "The longest that opening a connection took",
	       PEER(get_nonzero, counts.connect_max_ns), .drop = 7),
	COLUMN("accept_max_ns", "ACCEPT", UNIT_NS,
	       "The longest that a connection was seen to lie in the accept queue",
	       PEER(get_nonzero, counts.accept_max_ns), .drop = 8),
	COLUMN("write_max_ns", "BLOCKED", UNIT_NS,
	       "The longest that a write was seen to find no room",
	       PEER(get_nonzero, counts.write_max_ns), .drop = 8),
	COLUMN("queue_length", "QUEUE", UNIT_COUNT, "Connections in its accept queue at the end",
	       PEER(get_of_queue, queue_length), .drop = 8),
	COLUMN("queue_limit", "BACKLOG", UNIT_COUNT, "The limit of that queue",
	       PEER(get_of_queue, queue_limit), .drop = 9),
	COLUMN("retransmits", "RETRANS", UNIT_COUNT, "TCP segments that it sent again",
	       PEER(get_of_tcp, counts.retransmits), .drop = 3),
	COLUMN("resets", "RESETS", UNIT_COUNT, "TCP connections that were refused or reset",
	       PEER(get_of_tcp, counts.resets), .drop = 6),
	COLUMN("drops", "DROPS", UNIT_COUNT,
	       "Connection attempts dropped at its full accept queue, or datagrams at its full buffer",
	       PEER(get_drops, counts.overflows), .drop = 3),
	COLUMN("discards", "DISCARDS", UNIT_COUNT,
	       "Segments that its TCP connections discarded, as a rule duplicates and keepalive probes",
	       PEER(get_of_tcp, counts.drops), .drop = 9),
	COLUMN("delayed_acks", "NAGLE", UNIT_COUNT,
	       "Sends that Nagle's algorithm held back until a delayed ACK came",
	       PEER(get_timed_of_tcp, counts.delayed_acks), .drop = 9),
	{ 0 },
};

#define DESCENDING(a, b) (((a) < (b)) - ((a) > (b)))

/* Delays come first, then losses, then traffic. */
static int worst_first(const void *a, const void *b)
{
	const struct peer_record *first = ((const struct row *)a)->data;
	const struct peer_record *second = ((const struct row *)b)->data;
	const struct peer_counts *x = &first->counts, *y = &second->counts;

	return DESCENDING(longest_delay_ns(x), longest_delay_ns(y))
		       ?: DESCENDING(x->overflows + x->retransmits, y->overflows + y->retransmits)
		       ?: DESCENDING(x->read_bytes + x->write_bytes, y->read_bytes + y->write_bytes)
		       ?: DESCENDING(first->open, second->open) ?: DESCENDING(second->id, first->id);
}

static void build(struct rows *rows)
{
	const struct net_report *net = rows->snapshot->net;
	struct process_filter filter;

	if (!net)
		return;
	process_filter_init(&filter, rows);
	for (const struct peer_record *peer = net->peers; peer < net->peers + net->count; peer++) {
		if (!process_filter_has(&filter, peer->process.id, peer->selected))
			continue;

		struct row *row = rows_add(rows, peer->id, peer);

		row_set_process(row, peer->process.id, peer->process.tid, peer->process.name);
		row->exited = peer->exited;
	}
	process_filter_clear(&filter);
	if (rows->count)
		qsort(rows->row, rows->count, sizeof(struct row), worst_first);
}

static uint64_t connections_left_out(const struct snapshot *snapshot)
{
	return snapshot->left_out[LEFT_OUT_CONNECTIONS];
}

const struct table table_peers = {
	.name = "peers",
	.help = "process, role and service that it has sockets for, the longest delays first",
	.columns = COLUMN_SETS(columns),
	.brief =
		"pid comm role address peer_comm connections read_bytes write_bytes slow_replies reply_max_ns unread_max_ns retransmits drops",
	.needs = CAPABILITY_SOCKETS,
	.build = build,
	.left_out = connections_left_out,
};
