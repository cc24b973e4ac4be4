/* SPDX-License-Identifier: MIT */
#include "ingest/net/sweep_report.h"

#include <string.h>

#include "base/clock.h"
#include "base/label.h"
#include "ingest/net/endpoint.h"

#define DELAY_LIMIT 4096
#define SERVICE_LIMIT 16384
/* So that a part of a recording knows of idle connections too. */
#define RESTATE_NS (5 * NS_PER_S)

struct service {
	struct peer_event now; /* as this sweep has summed it */
	struct peer_event reported; /* the state in the last event, without its counts */
	bool has_several_peers;
	int32_t listener_pid;
};

struct service_set {
	struct intmap services;
	uint64_t restated_ns;
};

static void peer_event_free(void *data)
{
	label_unref((char *)((struct peer_event *)data)->address);
	g_free(data);
}

static void socket_delay_free(void *data)
{
	label_unref((char *)((struct socket_delay *)data)->address);
	g_free(data);
}

struct sweep_report *sweep_report_new(void)
{
	struct sweep_report *report = g_new0(struct sweep_report, 1);

	report->peers = g_ptr_array_new_with_free_func(peer_event_free);
	return report;
}

void sweep_report_free(struct sweep_report *report)
{
	g_ptr_array_unref(report->peers);
	intmap_clear(&report->delays, socket_delay_free);
	g_free(report);
}

static char *address_label(const struct connection *connection)
{
	if (connection->last.transport >= TRANSPORT_UNIX)
		return label_ref(connection->name);

	g_autofree char *text = endpoint_text(&connection->address);

	return label_new(text);
}

/* The process, the role and the address. */
static uint64_t service_key(const struct connection *connection)
{
	const struct socket_record *last = &connection->last;
	uint64_t key =
		socket_hash(0, (uint64_t)connection->pid << 16 | last->transport << 8 | last->role);

	if (last->transport < TRANSPORT_UNIX)
		return endpoint_hash(key, &connection->address);
	return socket_hash(key, connection->name ? g_str_hash(connection->name) : connection->id);
}

/* Until a client's connection is accepted, its peer is whoever has the listener. */
static struct thread_ids peer_of(const struct connection *connection)
{
	if (connection->peer_ids.pid || connection->last.role != ROLE_CLIENT ||
	    !connection->listener)
		return connection->peer_ids;
	return (struct thread_ids){ connection->listener->pid, 0 };
}

void sweep_report_add_delay(struct sweep_report *report, const struct connection *connection,
			    const struct connection_delay *delay, uint16_t flags)
{
	struct thread_ids peer = peer_of(connection);
	uint64_t length_ns = delay->end_ns - delay->start_ns;
	uint64_t key = socket_hash(service_key(connection), (uint64_t)flags << 8 | delay->kind);

	key = socket_hash(key, (uint64_t)delay->tid << 32 | (uint32_t)(peer.tid ?: peer.pid));

	struct socket_delay *sum = intmap_get(&report->delays, key);

	if (!sum && report->delays.count >= DELAY_LIMIT) {
		report->left_out++;
		return;
	}
	if (!sum) {
		sum = g_new(struct socket_delay, 1);
		*sum = (struct socket_delay){ .kind = delay->kind,
					      .flags = flags,
					      .transport = connection->last.transport,
					      .role = connection->last.role,
					      .service = connection->service,
					      .address = address_label(connection),
					      .pid = connection->pid,
					      .tid = delay->tid,
					      .fd = connection->fd,
					      .peer_pid = peer.pid,
					      .peer_tid = peer.tid };
		intmap_put(&report->delays, key, sum);
	}
	sum->count++;
	sum->total_ns += length_ns;
	if (length_ns < sum->end_ns - sum->start_ns)
		return;
	sum->start_ns = delay->start_ns;
	sum->end_ns = delay->end_ns;
	sum->earliest_ns = delay->earliest_ns;
}

/* ---- Services ---- */

static void service_free(void *data)
{
	label_unref((char *)((struct service *)data)->now.address);
	g_free(data);
}

struct service_set *service_set_new(void)
{
	return g_new0(struct service_set, 1);
}

void service_set_free(struct service_set *set)
{
	intmap_clear(&set->services, service_free);
	g_free(set);
}

static bool is_service(const struct connection *connection)
{
	const struct socket_record *last = &connection->last;

	if (!connection->pid || last->role == ROLE_NONE)
		return false;
	if (last->transport == TRANSPORT_UNIX)
		return connection->name;
	/* A UDP socket on a port of the kernel's choice is as a rule a client that has not sent. */
	return !connection_is(connection, SOCKET_LISTENS) ||
	       !connection_is(connection, SOCKET_EPHEMERAL) || last->counts.drops;
}

static struct service *find_service(struct service_set *set, const struct connection *connection)
{
	uint64_t key = service_key(connection);
	struct service *service = intmap_get(&set->services, key);

	if (service || set->services.count >= SERVICE_LIMIT)
		return service;
	service = g_new0(struct service, 1);
	service->now.pid = connection->pid;
	service->now.transport = connection->last.transport;
	service->now.role = connection->last.role;
	service->now.address = address_label(connection);
	intmap_put(&set->services, key, service);
	return service;
}

static void count_replies(struct peer_event *sum, struct connection *client, uint32_t replies)
{
	uint64_t sample_ns = client->last.reply_us * NS_PER_US;

	for (const struct connection_delay *delay = client->delays; delay; delay = delay->next) {
		if (delay->kind != DELAY_REPLY || !(delay->flags & DELAY_ANSWERED))
			continue;
		replies -= replies > 0;
		sum->slow_replies += delay->end_ns - delay->start_ns >= SLOW_REPLY_NS;
	}
	sum->quick_replies += replies;
	client->quick_replies =
		MIN(client->quick_replies + (uint64_t)replies, QUICK_REPLIES_NEEDED);
	if (replies && sample_ns)
		sum->reply_sample_ns = sample_ns;
}

/* A count that has shrunk belongs to a new note, or to a new connection with those addresses. */
#define GROWTH(member) (MAX(now->member, then->member) - then->member)

static void count_traffic(struct peer_event *sum, struct connection *connection)
{
	const struct socket_record *last = &connection->last;
	const struct socket_counts *now = &last->counts, *then = &connection->counted;

	sum->read_bytes += GROWTH(received_bytes);
	sum->write_bytes += GROWTH(sent_bytes);
	sum->segments += GROWTH(segments);
	sum->retransmits += GROWTH(retransmits);
	sum->duplicates += GROWTH(duplicates);
	if (connection_is(connection, SOCKET_LISTENS) ||
	    connection_is(connection, SOCKET_DATAGRAMS))
		sum->overflows += GROWTH(drops);
	else
		sum->drops += GROWTH(drops);
	if (last->role == ROLE_CLIENT)
		count_replies(sum, connection, GROWTH(replies));
	if (last->connect_us && !connection->connect_counted) {
		sum->connect_max_ns = MAX(sum->connect_max_ns, last->connect_us * NS_PER_US);
		connection->connect_counted = true;
	}
	sum->resets += connection_is(connection, SOCKET_RESET);
}

static void count_peer(struct service *service, const struct connection *connection)
{
	int32_t pid = peer_of(connection).pid;

	if (pid && service->now.peer_pid && pid != service->now.peer_pid)
		service->has_several_peers = true;
	service->now.peer_pid = pid ?: service->now.peer_pid;
	if (connection->last.role == ROLE_CLIENT && connection->listener)
		service->listener_pid = connection->listener->pid;
}

void service_set_count(struct service_set *set, struct connection *connection, bool open,
		       struct sweep_report *report)
{
	struct service *service = is_service(connection) ? find_service(set, connection) : NULL;
	const struct socket_record *last = &connection->last;

	if (service) {
		struct peer_event *sum = &service->now;

		sum->service = connection->service;
		if (connection_is(connection, SOCKET_LISTENS)) {
			sum->listens |= open;
			sum->queue_length += open ? last->queue_length : 0;
			sum->queue_limit += last->queue_limit;
		} else {
			sum->open += open;
			sum->closed += !open && !connection->end_counted;
			connection->end_counted |= !open;
			count_peer(service, connection);
		}
		count_traffic(sum, connection);
	} else {
		report->left_out += is_service(connection);
	}
	report->segments += MAX(last->counts.segments, connection->counted.segments) -
			    connection->counted.segments;
	connection->counted = last->counts;
}

static bool has_news(const struct peer_event *now, const struct peer_event *reported)
{
	return now->open != reported->open || now->listens != reported->listens ||
	       now->peer_pid != reported->peer_pid || now->queue_length != reported->queue_length ||
	       now->closed || now->read_bytes || now->write_bytes || now->quick_replies ||
	       now->slow_replies || now->connect_max_ns || now->retransmits || now->duplicates ||
	       now->resets || now->drops || now->overflows;
}

void service_set_report(struct service_set *set, uint64_t swept_ns, struct sweep_report *report)
{
	g_autoptr(GArray) ended = g_array_new(false, false, sizeof(uint64_t));
	bool restates = swept_ns >= set->restated_ns + RESTATE_NS;

	if (restates)
		set->restated_ns = swept_ns;
	intmap_for_each(entry, &set->services) {
		struct service *service = entry->value;
		struct peer_event *now = &service->now;
		bool lasts = now->open || now->listens;

		/* A server that forks for each connection is named by its listener's owner. */
		if (service->has_several_peers)
			now->peer_pid = service->listener_pid;
		if (has_news(now, &service->reported) || (restates && lasts)) {
			label_ref((char *)now->address);
			g_ptr_array_add(report->peers, g_memdup2(now, sizeof(*now)));
		}
		if (!lasts)
			g_array_append_val(ended, entry->key);
		*service = (struct service){ .reported = *now,
					     .now = { .pid = now->pid,
						      .transport = now->transport,
						      .role = now->role,
						      .address = now->address,
						      .service = now->service } };
	}
	for (guint i = 0; i < ended->len; i++)
		service_free(intmap_remove(&set->services, g_array_index(ended, uint64_t, i)));
}
