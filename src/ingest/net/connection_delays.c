/* SPDX-License-Identifier: MIT */
#include "ingest/net/connection_delays.h"

#include "base/clock.h"
#include "ingest/net/endpoint.h"

#define DNS_PORT 53
/* A request counts as forwarded if it follows one that came in within one or two of these. */
#define FORWARD_SLOT_NS (50 * NS_PER_MS)
/* The kernel's times of a receive are in jiffies, which are at most this long. */
#define JIFFY_SLACK_NS (10 * NS_PER_MS)
/* A client that has hung up may have timed out. After this long its socket has merely leaked. */
#define HUNG_UP_LIFE_NS (10 * NS_PER_S)
/* A single sweep may catch a peer that listens just as it does something else. */
#define SIGHTINGS_NEEDED 2
/* On a crowded machine, an idle event loop is often seen waiting for a CPU after its timer. */
#define BUSY_FACTOR 3

#define for_each_delay(delay, connection)                                     \
	for (struct connection_delay * (delay) = (connection)->delays; delay; \
	     (delay) = (delay)->next)

static struct connection_delay *find_ongoing(const struct connection *connection,
					     enum delay_kind kind)
{
	for_each_delay(delay, connection) if (delay->kind == kind &&
					      delay->flags & DELAY_ONGOING) return delay;
	return NULL;
}

static struct connection_delay *add_delay(struct connection *connection, enum delay_kind kind,
					  uint64_t start_ns)
{
	struct connection_delay *delay = g_new0(struct connection_delay, 1);

	delay->kind = kind;
	delay->start_ns = delay->earliest_ns = start_ns;
	delay->flags = connection_is(connection, SOCKET_HAS_RECEIVED) ? 0 : DELAY_FIRST;
	delay->next = connection->delays;
	connection->delays = delay;
	return delay;
}

/* What changes when a client sends again or gets a reply. A retransmission changes neither. */
static uint32_t request_mark(const struct socket_record *record)
{
	if (record->transport == TRANSPORT_TCP)
		return socket_hash(record->write_mark, record->counts.received_bytes);
	return record->flags & SOCKET_UNTIMED ? record->counts.replies : record->request_ns;
}

void connection_delays_take_end(struct connection *connection)
{
	static const uint8_t kinds[] = { [CAUSE_CLOSE] = DELAY_CONNECT,
					 [CAUSE_CONNECT] = DELAY_CONNECT,
					 [CAUSE_REPLY] = DELAY_REPLY,
					 [CAUSE_NAGLE] = DELAY_NAGLE,
					 [CAUSE_READ] = DELAY_UNREAD };
	const struct socket_record *last = &connection->last;
	enum delay_kind kind = kinds[last->cause];
	uint64_t start_ns = kind == DELAY_UNREAD ? last->unread_ns : last->request_ns;
	struct connection_delay *delay = find_ongoing(connection, kind);

	if (kind == DELAY_CONNECT && !connection_is(connection, SOCKET_CONNECTING))
		return;
	if (kind == DELAY_REPLY) {
		connection->unanswered = 0;
		/* Sweeps give a request that they could not time another mark than the probe does.
		 */
		if (delay && delay->mark != request_mark(last) && delay->start_ns < start_ns)
			delay = NULL;
	}
	if (!delay && start_ns + SHORTEST_DELAY_NS > last->time_ns)
		return;
	delay = delay ?: add_delay(connection, kind, start_ns);
	delay->start_ns = MIN(delay->start_ns, start_ns);
	delay->end_ns = last->time_ns;
	delay->flags &= ~DELAY_ONGOING;
	if (last->cause != CAUSE_CLOSE)
		delay->flags |= DELAY_ANSWERED;
	if (kind == DELAY_UNREAD && connection_is(connection, SOCKET_SENT_LAST))
		delay->flags |= DELAY_ONE_WAY;
	if (kind == DELAY_UNREAD || !delay->tid)
		delay->tid = connection_tid(connection);
}

/*
 * The sweep has seen a delay since `start_ns`. It continues the one that goes on if the mark is the
 * same. NULL if it is too short to keep.
 */
static struct connection_delay *observe(struct connection *connection, enum delay_kind kind,
					uint64_t start_ns, uint32_t mark, bool timed)
{
	struct connection_delay *delay = find_ongoing(connection, kind);
	uint64_t now_ns = connection->last.time_ns;

	if (!delay || delay->mark != mark) {
		const struct connection_delay *earlier = delay;

		if (delay)
			delay->flags &= ~DELAY_ONGOING;
		if (timed && start_ns + SHORTEST_DELAY_NS > now_ns)
			return NULL;
		delay = add_delay(connection, kind,
				  earlier && !timed ? MAX(start_ns, earlier->end_ns) : start_ns);
		delay->flags |=
			DELAY_ONGOING | (earlier && kind == DELAY_WRITE ? DELAY_REPEATED : 0);
		delay->flags |= timed ? 0 : DELAY_UNTIMED;
		delay->mark = mark;
	}
	delay->end_ns = now_ns;
	delay->sightings++;
	delay->tid = connection_tid(connection) ?: delay->tid;
	return delay;
}

static bool is_open(const struct connection *connection, const struct sweep_ctx *ctx)
{
	return connection && connection->sweep == ctx->number;
}

static void add_interest(struct connection_delay *delay, uint8_t waiters, uint8_t blocked,
			 uint8_t watched)
{
	delay->flags |=
		(waiters & blocked ? DELAY_BLOCKED : 0) | (waiters & watched ? DELAY_WATCHED : 0);
}

/* A connection that is not yet accepted has no descriptor, so no sweep has seen its other end. */
static bool is_in_accept_queue(const struct connection *client)
{
	return client->listener && client->listener->last.queue_length && !client->peer_ids.pid &&
	       !connection_is(client, SOCKET_HAS_RECEIVED);
}

static bool is_ready_to_read(const struct connection *server, const struct sweep_ctx *ctx)
{
	uint8_t waiters = server->last.waiters;

	return waiters & (WAITER_READS | WAITER_EPOLL_LOOPS) ||
	       (waiters & WAITER_EPOLL_IN && intmap_get(&ctx->readers, (uint32_t)server->pid));
}

/* For a while, the read of this very request makes the server's event loop seem to turn. */
static bool is_too_early(const struct connection_delay *delay, const struct sweep_ctx *ctx)
{
	return delay->end_ns - delay->start_ns < TURNING_NS + JIFFY_SLACK_NS ||
	       (ctx->coverage < COVERAGE_READS && delay->sightings == 1);
}

static void count_busy_peer(struct connection_delay *delay, const struct socket_record *peer)
{
	delay->peer_was_busy++;
	if (peer->waiters & WAITER_EPOLL_IN)
		delay->flags |= DELAY_PEER_WATCHES;
}

static void observe_request(struct connection *client, const struct sweep_ctx *ctx)
{
	const struct socket_record *last = &client->last;
	struct connection_delay *earlier = find_ongoing(client, DELAY_REPLY);
	uint32_t mark = request_mark(last);
	bool timed = !connection_is(client, SOCKET_UNTIMED);
	/* A keepalive probe can make the kernel forget which end spoke last. */
	bool goes_on = earlier && earlier->mark == mark && last->transport == TRANSPORT_TCP &&
		       !connection_is(client, SOCKET_PEER_CLOSED);
	bool has_reply = last->counts.replies != client->counted.replies;

	/* With no probe to see the reply come, the wait counts as far as the sweeps saw it. */
	if (earlier && earlier->mark != mark && has_reply && ctx->coverage < COVERAGE_READS)
		earlier->flags |= DELAY_ANSWERED;
	if (has_reply)
		client->unanswered = 0;
	else if (earlier && earlier->mark != mark && client->unanswered < UINT8_MAX)
		client->unanswered++;

	struct connection_delay *delay =
		last->request_ns || goes_on
			? observe(client, DELAY_REPLY, last->request_ns, mark, timed)
			: NULL;

	if (!delay)
		return;
	/* A thread that only receives datagrams is not waiting for the answer to another's. */
	if (last->transport != TRANSPORT_UDP || !last->user.tid || !last->waiter.tid ||
	    last->user.tid == last->waiter.tid)
		add_interest(delay, last->waiters, WAITER_READS, WAITER_EPOLL_IN);
	if (client->unanswered > 1)
		delay->flags |= DELAY_ONE_WAY;
	if (is_in_accept_queue(client)) {
		delay->was_queued++;
		observe(client, DELAY_ACCEPT, delay->start_ns, 0, timed);
	} else if (is_open(client->peer, ctx) && last->transport != TRANSPORT_UDP) {
		const struct socket_record *peer = &client->peer->last;

		if (peer->unread_ns)
			delay->was_queued++;
		else if (is_ready_to_read(client->peer, ctx) && is_too_early(delay, ctx))
			delay->peer_seemed_ready = true;
		else if (is_ready_to_read(client->peer, ctx))
			delay->peer_listened++;
		else if (peer->request_ns)
			count_busy_peer(delay, peer);
	}
}

static void observe_unread(struct connection *server, const struct sweep_ctx *ctx)
{
	const struct socket_record *last = &server->last;
	bool is_queue =
		connection_is(server, SOCKET_LISTENS) && !connection_is(server, SOCKET_DATAGRAMS);
	enum delay_kind kind = is_queue ? DELAY_ACCEPT : DELAY_UNREAD;
	const struct connection_delay *earlier = find_ongoing(server, kind);
	uint64_t start_ns = earlier ? MIN(earlier->start_ns, last->unread_ns) : last->unread_ns;

	if (connection_is(server, SOCKET_PEER_CLOSED) && !is_open(server->peer, ctx) &&
	    (start_ns <= ctx->first_ns || start_ns + HUNG_UP_LIFE_NS < last->time_ns ||
	     (!earlier && connection_is(server, SOCKET_UNTIMED))))
		return;

	struct connection_delay *delay = observe(server, kind, last->unread_ns, last->read_mark,
						 !connection_is(server, SOCKET_UNTIMED));

	/* Datagrams from before the capture may be in a socket that nobody means to read. */
	if (delay && (connection_is(server, SOCKET_SENT_LAST) ||
		      (connection_is(server, SOCKET_DATAGRAMS) && ctx->number == 1)))
		delay->flags |= DELAY_ONE_WAY;
}

/* A socket makes room in large steps, so a local reader's own progress counts too. */
static void observe_write(struct connection *writer, const struct sweep_ctx *ctx)
{
	const struct socket_record *last = &writer->last;
	const struct connection *reader = is_open(writer->peer, ctx) ? writer->peer : NULL;
	uint32_t mark = socket_hash(last->write_mark, reader ? reader->last.read_mark : 0);
	struct connection_delay *delay = observe(writer, DELAY_WRITE, last->time_ns, mark, false);

	add_interest(delay, last->waiters, WAITER_WRITES, WAITER_EPOLL_OUT);
	if (delay->sightings == 1 && !(delay->flags & DELAY_REPEATED))
		delay->earliest_ns = ctx->previous_ns;
	if (reader && !reader->fd)
		delay->flags |= DELAY_READER_STDIN;
}

static uint64_t unanswered_key(int32_t pid, uint64_t time_ns)
{
	return socket_hash((uint32_t)pid, time_ns / FORWARD_SLOT_NS << 32);
}

static void observe_all(struct connection *connection, struct sweep_ctx *ctx)
{
	const struct socket_record *last = &connection->last;
	bool writes = connection_is(connection, SOCKET_FULL) &&
		      last->waiters & (WAITER_WRITES | WAITER_EPOLL_OUT);

	if (connection_is(connection, SOCKET_CONNECTING))
		observe(connection, DELAY_CONNECT, last->request_ns, 0,
			!connection_is(connection, SOCKET_UNTIMED));
	else if (writes)
		observe_write(connection, ctx);
	else if (last->role == ROLE_CLIENT)
		observe_request(connection, ctx);
	if (last->role != ROLE_SERVER)
		return;
	/* Behind a blocked write, unread data is only what has made the writer block. */
	if (last->unread_ns &&
	    !(is_open(connection->peer, ctx) && connection_is(connection->peer, SOCKET_FULL) &&
	      connection->peer->last.waiters & (WAITER_WRITES | WAITER_EPOLL_OUT)))
		observe_unread(connection, ctx);
	if (last->request_ns && last->request_ns + SHORTEST_DELAY_NS < last->time_ns)
		intmap_put(&ctx->unanswered, unanswered_key(connection->pid, last->request_ns),
			   connection);
}

void connection_delays_update(struct connection *connection, struct sweep_ctx *ctx)
{
	if (is_open(connection, ctx))
		observe_all(connection, ctx);
	for_each_delay(delay, connection) if (!is_open(connection, ctx) ||
					      delay->end_ns != connection->last.time_ns)
		delay->flags &= ~DELAY_ONGOING;
}

static bool is_forwarded(const struct connection *client, uint64_t start_ns,
			 const struct sweep_ctx *ctx)
{
	const uint64_t times_ns[] = { start_ns - FORWARD_SLOT_NS, start_ns,
				      start_ns + JIFFY_SLACK_NS };

	for (size_t i = 0; i < G_N_ELEMENTS(times_ns); i++)
		if (intmap_get(&ctx->unanswered, unanswered_key(client->pid, times_ns[i])))
			return true;
	return false;
}

static bool was_mostly_queued(const struct connection *client, const struct connection_delay *reply)
{
	if (reply->was_queued > reply->peer_listened + reply->peer_was_busy)
		return true;
	if (!client->peer)
		return false;
	for_each_delay(unread, client->peer)
	{
		uint64_t from_ns = MAX(unread->start_ns, reply->start_ns);
		uint64_t to_ns = MIN(unread->end_ns, reply->end_ns);

		if (unread->kind == DELAY_UNREAD && to_ns > from_ns &&
		    2 * (to_ns - from_ns) > reply->end_ns - reply->start_ns)
			return true;
	}
	return false;
}

static uint16_t reply_flags(const struct connection *client, struct connection_delay *delay,
			    const struct sweep_ctx *ctx)
{
	uint16_t flags = client->last.remote.port == DNS_PORT ? DELAY_DNS_PORT : 0;

	if (delay->flags & DELAY_ONGOING && is_forwarded(client, delay->start_ns, ctx))
		delay->flags |= DELAY_FORWARDED;
	if (client->quick_replies >= QUICK_REPLIES_NEEDED)
		flags |= DELAY_WAS_QUICK;
	if (was_mostly_queued(client, delay))
		flags |= DELAY_QUEUED;
	if (delay->peer_was_busy >= SIGHTINGS_NEEDED &&
	    delay->peer_was_busy > BUSY_FACTOR * delay->peer_listened)
		flags |= DELAY_PEER_BUSY;
	else if (delay->peer_listened || delay->peer_seemed_ready)
		flags |= DELAY_PEER_LISTENS;
	return flags;
}

static bool is_worth_reporting(const struct connection_delay *delay)
{
	if (delay->flags & DELAY_ANSWERED)
		return true;
	if (delay->start_ns + SHORTEST_DELAY_NS > delay->end_ns)
		return false;
	return delay->kind != DELAY_REPLY || delay->flags & (DELAY_BLOCKED | DELAY_WATCHED);
}

static bool sender_waits(const struct connection *server, const struct connection_delay *unread)
{
	if (!server->peer)
		return false;
	for_each_delay(reply, server->peer) if (reply->kind == DELAY_REPLY &&
						reply->start_ns < unread->end_ns &&
						reply->end_ns > unread->start_ns &&
						is_worth_reporting(reply)) return true;
	return false;
}

void connection_delays_report(struct connection *connection, const struct sweep_ctx *ctx,
			      struct sweep_report *report)
{
	const struct connection *listener = connection->listener;

	for_each_delay(delay, connection)
	{
		uint16_t flags =
			delay->kind == DELAY_REPLY ? reply_flags(connection, delay, ctx) : 0;

		if (delay->kind == DELAY_UNREAD && sender_waits(connection, delay))
			delay->flags |= DELAY_SENDER_WAITS;
		if (delay->kind == DELAY_CONNECT && listener &&
		    listener->overflow_ns >= delay->start_ns)
			flags |= DELAY_QUEUED;
		if (delay->flags & DELAY_ONGOING && !(delay->flags & DELAY_REPEATED) &&
		    delay->sightings <= SIGHTINGS_NEEDED)
			report->has_new_delays = true;
		if (connection->pid && is_worth_reporting(delay))
			sweep_report_add_delay(report, connection, delay, flags | delay->flags);
	}
}

void connection_delays_drop_ended(struct connection *connection)
{
	for (struct connection_delay **link = &connection->delays, *delay; (delay = *link);) {
		if (delay->flags & DELAY_ONGOING) {
			link = &delay->next;
		} else {
			*link = delay->next;
			g_free(delay);
		}
	}
}

void connection_delays_clear(struct connection *connection)
{
	for_each_delay(delay, connection) delay->flags = 0;
	connection_delays_drop_ended(connection);
}

void sweep_ctx_clear(struct sweep_ctx *ctx)
{
	intmap_clear(&ctx->unanswered, NULL);
	intmap_clear(&ctx->readers, NULL);
}
