/* SPDX-License-Identifier: MIT */
#include "ingest/net/connection_table.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/intmap.h"
#include "base/label.h"
#include "ingest/net/connection_delays.h"
#include "ingest/net/endpoint.h"

/* A TCP socket whose owner has closed it may go on sending, and its last counts come after that. */
#define ORPHAN_LIFE_NS (120 * NS_PER_S)
#define FIRST_EPHEMERAL_PORT 32768

struct connection_table {
	GPtrArray *all;
	struct intmap by_id; /* a closed connection gives way to a new one with its addresses */
	struct intmap listeners; /* only while a sweep is reported */
	struct service_set *services;
	uint32_t limit;
	uint32_t sweep; /* from 1 */
	uint64_t first_swept_ns;
	uint64_t previous_swept_ns;
	uint64_t left_out;
	/* A socket that is new to the table may be old, so its counts so far are only a baseline.
	 */
	bool misses_sockets;
};

/* Several processes can hold one socket. These are the reasons to call one its owner. */
enum owner_rank {
	OWNER_HOLDS = 1,
	OWNER_AS_BEFORE,
	OWNER_USES,
	OWNER_FIRST_READER, /* a shell's loop reads a pipe that each command in it inherits */
	OWNER_WAITS,
	OWNER_ACCEPTS, /* it has waited on the listener, which other workers may do in turn */
};

static void connection_free(void *data)
{
	struct connection *connection = data;

	connection_delays_clear(connection);
	label_unref(connection->name);
	g_free(connection);
}

/* Loopback addresses mean another machine in each network namespace. */
static uint64_t host_seed(const struct socket_record *record, const struct inet_endpoint *host)
{
	bool is_private = endpoint_is_loopback(host) || endpoint_is_wildcard(host);

	return socket_hash(record->transport, is_private ? record->namespace : 0);
}

static uint64_t id_of(const struct socket_record *record, bool other_end)
{
	const struct inet_endpoint *ends[] = { &record->local, &record->remote };
	uint32_t inode = other_end ? record->peer_inode : record->inode;

	if (record->transport == TRANSPORT_TCP && !(record->flags & SOCKET_LISTENS))
		return endpoint_hash(endpoint_hash(host_seed(record, ends[0]), ends[other_end]),
				     ends[!other_end]);
	if (record->transport == TRANSPORT_UDP)
		return endpoint_hash(socket_hash(TRANSPORT_UDP, inode), &record->remote);
	return socket_hash(socket_hash(record->transport, inode),
			   record->transport == TRANSPORT_PIPE ? record->namespace : 0);
}

static struct connection *add_connection(struct connection_table *table, uint64_t id,
					 const struct named_socket_record *named)
{
	const struct socket_record *record = &named->socket;

	if (table->all->len >= table->limit) {
		table->left_out++;
		return NULL;
	}

	struct connection *connection = g_new0(struct connection, 1);

	connection->id = id;
	connection->fd = ID_UNKNOWN;
	connection->last = *record;
	connection->read_sweep = table->sweep;
	if (table->misses_sockets)
		connection->counted = record->counts;
	intmap_put(&table->by_id, id, connection);
	g_ptr_array_add(table->all, connection);
	return connection;
}

static enum owner_rank rank_holder(const struct connection *connection,
				   const struct socket_record *record, uint32_t sweep)
{
	int32_t pid = record->holder_pid;

	if (record->flags & SOCKET_LISTENS && pid == connection->pid &&
	    connection->owner_rank >= OWNER_WAITS)
		return OWNER_ACCEPTS;
	if (pid == record->waiter.pid)
		return OWNER_WAITS;
	if (record->transport == TRANSPORT_PIPE && record->fd == STDIN_FILENO)
		return connection->sweep == sweep && connection->owner_rank == OWNER_FIRST_READER
			       ? OWNER_USES
			       : OWNER_FIRST_READER;
	if (pid == record->user.pid)
		return OWNER_USES;
	return pid == connection->pid ? OWNER_AS_BEFORE : OWNER_HOLDS;
}

/* Of equal holders the last is taken, which as a rule is the child that was handed the socket. */
static bool take_holder(struct connection_table *table, struct connection *connection,
			const struct socket_record *record)
{
	enum owner_rank rank = rank_holder(connection, record, table->sweep);

	if (connection->sweep == table->sweep &&
	    (rank < connection->owner_rank || record->holder_pid == connection->pid))
		return false;
	if (connection->sweep != table->sweep)
		connection->first_pid = record->holder_pid;
	connection->sweep = table->sweep;
	connection->pid = record->holder_pid;
	connection->fd = record->fd;
	connection->owner_rank = rank;
	return true;
}

/* Some UDP servers connect a socket to each client. */
static bool is_connected_udp_server(const struct socket_record *record)
{
	return record->transport == TRANSPORT_UDP && !(record->flags & SOCKET_EPHEMERAL) &&
	       record->local.port < FIRST_EPHEMERAL_PORT &&
	       record->remote.port >= FIRST_EPHEMERAL_PORT;
}

void connection_table_take(struct connection_table *table, const struct named_socket_record *named)
{
	const struct socket_record *record = &named->socket;
	uint64_t id = id_of(record, false);
	struct connection *connection = intmap_get(&table->by_id, id);

	if (!connection || connection->closed)
		connection = add_connection(table, id, named);
	if (!connection ||
	    (record->cause == CAUSE_SWEEP && !take_holder(table, connection, record)))
		return;
	if (record->name_length && !connection->name)
		connection->name = unix_name_label(named);

	uint8_t role = connection->last.role;

	if (record->read_mark != connection->last.read_mark)
		connection->read_sweep = table->sweep;
	connection->last = *record;
	/* As a TCP socket closes, the kernel forgets what tells a client from a server. */
	if (record->transport == TRANSPORT_TCP)
		connection->last.role = role;
	if (is_connected_udp_server(record))
		connection->last.role = ROLE_SERVER;
	if (record->cause == CAUSE_SWEEP)
		return;
	if (record->user.pid && (!connection->pid || record->cause != CAUSE_CLOSE))
		connection->pid = record->user.pid;
	if (record->cause == CAUSE_REPLY && record->peer_user.pid)
		connection->peer_ids = record->peer_user;
	connection->closed = record->cause == CAUSE_CLOSE;
	connection_delays_take_end(connection);
}

void connection_table_repeat(struct connection_table *table, uint64_t time_ns)
{
	for (guint i = 0; i < table->all->len; i++) {
		struct connection *connection = table->all->pdata[i];

		if (connection->sweep + 1 != table->sweep || connection->closed)
			continue;
		connection->sweep = table->sweep;
		connection->last.time_ns = time_ns;
	}
}

/* ---- Joining the two ends, and each to its listener ---- */

static uint64_t service_of(const struct socket_record *record, const struct inet_endpoint *address)
{
	if (record->transport >= TRANSPORT_UNIX)
		return socket_hash(record->transport, record->namespace);
	return endpoint_hash(host_seed(record, address), address);
}

static const struct inet_endpoint *server_end(const struct socket_record *record)
{
	return record->role == ROLE_CLIENT ? &record->remote : &record->local;
}

static struct connection *find_listener(const struct connection_table *table,
					const struct socket_record *record)
{
	const struct inet_endpoint *server = server_end(record);
	struct connection *listener = intmap_get(&table->listeners, service_of(record, server));
	bool in_namespace = record->role == ROLE_SERVER || endpoint_is_loopback(server) ||
			    endpoint_same_host(server, &record->local);

	if (listener || !in_namespace || record->transport >= TRANSPORT_UNIX)
		return listener;
	/* A listener on :: takes IPv4 too. */
	for (int ipv4 = endpoint_is_ipv4(server); !listener && ipv4 >= 0; ipv4--) {
		struct inet_endpoint any = endpoint_wildcard(ipv4, server->port);

		listener = intmap_get(&table->listeners, service_of(record, &any));
	}
	return listener;
}

/* Of listeners that share a port, that with the longest queue stands for all. */
static void add_listener(struct connection_table *table, struct connection *listener)
{
	const struct socket_record *last = &listener->last;
	uint64_t service = service_of(last, &last->local);
	const struct connection *other = intmap_get(&table->listeners, service);

	if (!other || other->sweep != table->sweep || last->queue_length > other->last.queue_length)
		intmap_put(&table->listeners, service, listener);
	if (last->queue_length > last->queue_limit || last->counts.drops != listener->counted.drops)
		listener->overflow_ns = last->time_ns;
}

static void join(const struct connection_table *table, struct connection *connection)
{
	const struct socket_record *last = &connection->last;
	bool listens = connection_is(connection, SOCKET_LISTENS);
	struct connection *peer = listens || last->transport == TRANSPORT_UDP
					  ? NULL
					  : intmap_get(&table->by_id, id_of(last, true));
	struct connection *listener =
		listens ? connection
			: find_listener(table, peer && peer->last.role == ROLE_SERVER ? &peer->last
										      : last);

	/* A client that was forked from its server has only inherited the listener. */
	if (listener && last->role == ROLE_CLIENT && listener->pid == connection->pid &&
	    listener->owner_rank == OWNER_HOLDS)
		listener->pid = listener->first_pid;
	if (last->transport == TRANSPORT_UDP && last->role == ROLE_CLIENT)
		peer = listener;
	connection->peer = peer;
	connection->listener = listener;
	if (!connection->pid && listener && last->role == ROLE_SERVER)
		connection->pid = listener->pid;
	if (peer && peer->pid)
		connection->peer_ids = (struct thread_ids){ peer->pid, connection_tid(peer) };
	if (connection->has_service && !listener)
		return;

	const struct socket_record *server = listener ? &listener->last : last;

	connection->has_service = true;
	connection->service = service_of(server, server_end(server));
	connection->address = *server_end(last->role == ROLE_SERVER ? server : last);
}

static bool is_kept(const struct connection_table *table, const struct connection *connection,
		    uint64_t swept_ns, enum socket_coverage coverage)
{
	if (connection->sweep == table->sweep)
		return true;
	return coverage >= COVERAGE_CONNECTIONS && connection->last.transport == TRANSPORT_TCP &&
	       !connection->closed && swept_ns < connection->last.time_ns + ORPHAN_LIFE_NS;
}

static void remove_ended(struct connection_table *table, uint64_t swept_ns,
			 enum socket_coverage coverage)
{
	for (guint i = table->all->len; i-- > 0;) {
		struct connection *connection = table->all->pdata[i];

		connection_delays_drop_ended(connection);
		if (is_kept(table, connection, swept_ns, coverage))
			continue;
		if (intmap_get(&table->by_id, connection->id) == connection)
			intmap_remove(&table->by_id, connection->id);
		g_ptr_array_remove_index_fast(table->all, i);
	}
}

struct sweep_report *connection_table_report(struct connection_table *table, uint64_t swept_ns,
					     enum socket_coverage coverage)
{
	struct connection **all = (struct connection **)table->all->pdata;
	struct sweep_report *report = sweep_report_new();
	guint count = table->all->len;

	table->first_swept_ns = table->first_swept_ns ?: swept_ns;

	struct sweep_ctx ctx = { .number = table->sweep,
				 .coverage = coverage,
				 .first_ns = table->first_swept_ns,
				 .previous_ns = table->previous_swept_ns ?: swept_ns };

	for (guint i = 0; i < count; i++)
		if (connection_is(all[i], SOCKET_LISTENS))
			add_listener(table, all[i]);
	for (guint i = 0; i < count; i++) {
		join(table, all[i]);
		if (coverage < COVERAGE_READS && all[i]->read_sweep == table->sweep)
			intmap_put(&ctx.readers, (uint32_t)all[i]->pid, all[i]);
	}
	for (guint i = 0; i < count; i++)
		connection_delays_update(all[i], &ctx);
	for (guint i = 0; i < count; i++) {
		service_set_count(table->services, all[i], all[i]->sweep == table->sweep, report);
		connection_delays_report(all[i], &ctx, report);
	}
	service_set_report(table->services, swept_ns, report);
	sweep_ctx_clear(&ctx);
	intmap_clear(&table->listeners, NULL);
	remove_ended(table, swept_ns, coverage);

	report->coverage = coverage;
	report->left_out += table->left_out;
	table->misses_sockets = table->left_out;
	table->left_out = 0;
	table->previous_swept_ns = swept_ns;
	table->sweep++;
	return report;
}

struct connection_table *connection_table_new(uint32_t limit)
{
	struct connection_table *table = g_new0(struct connection_table, 1);

	table->all = g_ptr_array_new_with_free_func(connection_free);
	table->services = service_set_new();
	table->limit = limit;
	table->sweep = 1;
	table->misses_sockets = true;
	return table;
}

void connection_table_free(struct connection_table *table)
{
	g_ptr_array_unref(table->all);
	intmap_clear(&table->by_id, NULL);
	service_set_free(table->services);
	g_free(table);
}
