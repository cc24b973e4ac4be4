/* SPDX-License-Identifier: MIT */
/* Rules about sockets and pipes. */
#include "findings/rules.h"
#include "state/public/net_report.h"

/* Fewer retransmits than this are no pattern, whatever their share. */
#define RETRANSMITS_NEEDED 5

#define for_each_peer(peer, snapshot)                                                            \
	for (const struct peer_record *(peer) = (snapshot)->net ? (snapshot)->net->peers : NULL; \
	     (peer) && (peer) < (snapshot)->net->peers + (snapshot)->net->count; (peer)++)

static const struct wait_link *first_link(const struct root_cause *cause)
{
	return cause->worst->wait_chain->links;
}

static bool is_long_enough(const struct finding_ctx *ctx, const struct root_cause *cause)
{
	return cause->worst->duration_ns >= ctx->rule->threshold_ns;
}

/* The other end of the victim's socket is known only by its address. */
static bool is_remote(const struct root_cause *cause)
{
	const struct wait_chain *chain = cause->worst->wait_chain;

	return chain->length == 1 && chain->root.kind != ROOT_THREAD;
}

static const char *address_of(const struct root_cause *cause)
{
	return first_link(cause)->on ?: "a socket";
}

static const char *waited(const struct root_cause *cause)
{
	return !cause->worst->ongoing ? "waited"
	       : cause->victims > 1   ? "have waited"
				      : "has waited";
}

/* The server sleeps on something that others could end, and no evidence says on what. */
static bool ends_at_unseen_wait(const struct wait_chain *chain)
{
	const struct wait_root *root = &chain->root;

	return chain->links[chain->length - 1].evidence == WAIT_REPLY &&
	       root->state == STATE_SLEEPING &&
	       (root->reason == REASON_POLL || root->reason == REASON_FUTEX ||
		root->reason == REASON_IPC || root->reason == REASON_SIGNAL);
}

/* NULL for the rule's own. */
static const char *slow_reply_hint(const struct root_cause *cause)
{
	if (is_remote(cause))
		return "Run tracetop on the machine at that address, and check the path to it for loss.";
	if (!ends_at_unseen_wait(cause->worst->wait_chain))
		return NULL;
	if (cause->worst->ongoing)
		return "The last thread waits too, for something that tracetop cannot see yet: a timeout, or a lock of the server's own. If another thread ends that wait, it is named then. A database can list its locks now.";
	return "The last thread waited too, for something that tracetop could not see, such as a timeout. Its stack in the stall says where.";
}

static void slow_reply(struct finding_ctx *ctx, const struct root_cause *cause)
{
	if (!is_long_enough(ctx, cause))
		return;

	const struct stall *stall = cause->worst;
	uint64_t usual_ns = first_link(cause)->usual_ns;
	bool remote = is_remote(cause);
	g_autoptr(GString) text = g_string_new(NULL);

	g_string_printf(text, "%s %s %s", victims_text(cause).text, waited(cause),
			units_time(stall->duration_ns).text);
	if (!remote)
		g_string_append_printf(text, " on %s", address_of(cause));
	g_string_append_printf(text, " for a reply from %s", holders_text(stall).text);
	if (usual_ns)
		g_string_append_printf(text, "%s %s",
				       remote ? ", usually" : "; a reply usually takes",
				       units_time(usual_ns).text);
	finding_report_cause(ctx, cause, slow_reply_hint(cause), "%s", text->str);
}

static void unread_data(struct finding_ctx *ctx, const struct root_cause *cause)
{
	const struct stall *stall = cause->worst;
	bool has_sender = stall->victim.kind != ACTOR_NONE;

	if (is_long_enough(ctx, cause))
		finding_report_cause(ctx, cause, NULL, "%s%s%s to %s %s unread for %s at %s",
				     first_link(cause)->variant == TRANSPORT_UDP ? "Datagrams"
										 : "Requests",
				     has_sender ? " from " : "",
				     has_sender ? actor_text(&stall->victim).text : "",
				     address_of(cause), stall->ongoing ? "have lain" : "lay",
				     units_time(stall->duration_ns).text, holders_text(stall).text);
}

static void blocked_write(struct finding_ctx *ctx, const struct root_cause *cause)
{
	const struct stall *stall = cause->worst;
	const char *verb = stall->ongoing	? cause->victims > 1 ? "have been" : "has been"
			   : cause->victims > 1 ? "were"
						: "was";

	if (!is_long_enough(ctx, cause))
		return;
	if (is_remote(cause))
		finding_report_cause(
			ctx, cause, NULL,
			"%s %s blocked for %s writing to %s, whose other end takes nothing",
			victims_text(cause).text, verb, units_time(stall->duration_ns).text,
			address_of(cause));
	else
		finding_report_cause(
			ctx, cause, NULL,
			"%s %s blocked for %s writing to %s, which is not being read by %s",
			victims_text(cause).text, verb, units_time(stall->duration_ns).text,
			address_of(cause), holders_text(stall).text);
}

static void slow_connect(struct finding_ctx *ctx, const struct root_cause *cause)
{
	if (is_long_enough(ctx, cause))
		finding_report_cause(ctx, cause, NULL, "%s %s %s to connect to %s",
				     victims_text(cause).text, waited(cause),
				     units_time(cause->worst->duration_ns).text, address_of(cause));
}

/* ---- Rules on a service's counts ---- */

/*
 * What a lost packet costs is not known, so such findings are ranked by how long they have gone on.
 */
static struct finding_facts facts_of(const struct finding_ctx *ctx, const struct peer_record *peer,
				     const struct episode *episode)
{
	uint64_t start_ns = MIN(episode->start_ns, ctx->snapshot->start_ns);

	return (struct finding_facts){ .about = peer->service,
				       .start_ns = start_ns,
				       .duration_ns = ctx->snapshot->end_ns - start_ns,
				       .ongoing = true,
				       .victim = &peer->process,
				       .process_id = peer->process.id,
				       .pid = peer->process.tid };
}

/* For trouble that is the doing of the sockets' owner. */
static struct finding_facts facts_blaming(const struct finding_ctx *ctx,
					  const struct peer_record *peer,
					  const struct episode *episode)
{
	struct finding_facts facts = facts_of(ctx, peer, episode);

	facts.cause = &peer->process;
	facts.cause_process_id = peer->process.id;
	facts.cause_pid = peer->process.tid;
	return facts;
}

static bool has_accept_queue(const struct peer_record *peer)
{
	return peer->role == ROLE_SERVER && peer->transport != TRANSPORT_UDP;
}

static bool has_overflowed(const struct finding_ctx *ctx, const struct peer_record *peer)
{
	return peer->overflows.count &&
	       peer->overflows.last_ns + EPISODE_GAP_NS > ctx->snapshot->end_ns;
}

/* The kernel lets one more connection into the queue than its limit. */
static GString *queue_text(const struct finding_ctx *ctx, const struct peer_record *peer)
{
	GString *text = g_string_new(NULL);
	uint64_t drops = peer->overflows.count;

	g_string_printf(text, "The accept queue of %s on %s ", actor_text(&peer->process).text,
			peer->address);
	if (peer->queue_length > peer->queue_limit)
		g_string_append_printf(text, "is full at %u", peer->queue_limit);
	else if (has_overflowed(ctx, peer) && peer->listens)
		g_string_append_printf(text, "overflowed its limit of %u", peer->queue_limit);
	else
		g_string_append(text, has_overflowed(ctx, peer) ? "overflowed" : "backed up");
	if (has_overflowed(ctx, peer))
		g_string_append_printf(text, "; %" G_GUINT64_FORMAT " connection attempt%s dropped",
				       drops, drops == 1 ? " was" : "s were");
	return text;
}

static const struct peer_record *listener_of(const struct snapshot *snapshot, uint64_t service)
{
	const struct peer_record *found = NULL;

	for_each_peer(peer, snapshot) if (peer->service == service && has_accept_queue(peer) &&
					  (!found || (peer->listens &&
						      peer->queue_length >= found->queue_length)))
		found = peer;
	return found;
}

static void accept_wait(struct finding_ctx *ctx, const struct root_cause *cause)
{
	if (!is_long_enough(ctx, cause))
		return;

	const struct stall *stall = cause->worst;
	const struct peer_record *listener = listener_of(ctx->snapshot, first_link(cause)->object);
	g_autoptr(GString) text = listener ? queue_text(ctx, listener) : g_string_new(NULL);

	if (!listener)
		g_string_printf(text, "The accept queue on %s backed up", address_of(cause));
	finding_report_cause(ctx, cause, NULL, "%s; %s %s %s for %s", text->str,
			     stall->victim.kind == ACTOR_NONE ? "a connection"
							      : actor_text(&stall->victim).text,
			     stall->ongoing ? "has waited" : "waited",
			     units_time(stall->duration_ns).text, holders_text(stall).text);
}

static bool has_accept_wait(const struct finding_ctx *ctx, uint64_t service)
{
	for (uint32_t i = 0; i < ctx->snapshot->cause_count; i++) {
		const struct root_cause *cause = &ctx->snapshot->causes[i];

		if (cause->evidence == WAIT_ACCEPT && first_link(cause)->object == service &&
		    is_long_enough(ctx, cause))
			return true;
	}
	return false;
}

/* A burst can overflow a short queue although no connection lies in it for long. */
static void accept_overflows(struct finding_ctx *ctx)
{
	for_each_peer(peer, ctx->snapshot)
	{
		if (!peer->selected || !has_accept_queue(peer) || !peer->counts.overflows ||
		    has_accept_wait(ctx, peer->service))
			continue;

		struct finding_facts facts = facts_blaming(ctx, peer, &peer->overflows);
		g_autoptr(GString) text = queue_text(ctx, peer);

		finding_report(ctx, &facts, "%s", text->str);
	}
}

static void dropped_packets(struct finding_ctx *ctx)
{
	for_each_peer(peer, ctx->snapshot)
	{
		if (!peer->selected || peer->transport != TRANSPORT_UDP ||
		    !peer->counts.overflows || peer->overflows.count < ctx->rule->threshold_count)
			continue;

		struct finding_facts facts = facts_blaming(ctx, peer, &peer->overflows);

		finding_report(ctx, &facts,
			       "%" G_GUINT64_FORMAT
			       " datagrams were dropped at the full receive buffer of %s %s %s",
			       peer->overflows.count, actor_text(&peer->process).text,
			       peer->role == ROLE_SERVER ? "on" : "for", peer->address);
	}
}

/* "tax (13) on 127.0.0.1:80", "192.0.2.7:80", or "its clients on 0.0.0.0:80". */
static char *other_end_text(const struct peer_record *peer)
{
	if (peer->peer.kind != ACTOR_NONE)
		return g_strdup_printf("%s on %s", actor_text(&peer->peer).text, peer->address);
	return g_strconcat(peer->role == ROLE_SERVER ? "its clients on " : "", peer->address, NULL);
}

static void retransmits(struct finding_ctx *ctx)
{
	for_each_peer(peer, ctx->snapshot)
	{
		const struct episode *lost = &peer->retransmits;
		uint64_t segments = MAX(lost->amount, lost->count);

		/* The peer's report that a retransmit was needless can come in the next sweep. */
		if (!peer->selected || !peer->counts.retransmits ||
		    lost->last_ns == lost->start_ns || lost->count < RETRANSMITS_NEEDED ||
		    100 * lost->count < ctx->rule->threshold_percent * segments)
			continue;

		struct finding_facts facts = facts_of(ctx, peer, lost);
		g_autofree char *other_end = other_end_text(peer);

		finding_report(ctx, &facts,
			       "%s retransmitted %" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT
			       " segments (%.0f%%) to %s",
			       actor_text(&peer->process).text, lost->count, segments,
			       100.0 * (double)lost->count / (double)segments, other_end);
	}
}

static void delayed_acks(struct finding_ctx *ctx)
{
	for_each_peer(peer, ctx->snapshot)
	{
		const struct episode *delays = &peer->delayed_acks;

		if (!peer->selected || !peer->counts.delayed_acks ||
		    delays->count < MAX(ctx->rule->threshold_count, 1))
			continue;

		struct finding_facts facts = facts_blaming(ctx, peer, delays);
		g_autofree char *other_end = other_end_text(peer);

		facts.lost_ns = peer->counts.delayed_ack_ns;
		finding_report(
			ctx, &facts,
			"%" G_GUINT64_FORMAT
			" %s from %s to %s each took %s: Nagle's algorithm and a delayed ACK; try TCP_NODELAY",
			delays->count, peer->role == ROLE_CLIENT ? "requests" : "replies",
			actor_text(&peer->process).text, other_end,
			units_time(delays->amount / delays->count).text);
	}
}

const struct finding_rule net_rules[] = {
	{ "slow-reply",
	  "A client waited {} for a reply, which is far longer than that peer usually takes.",
	  .threshold_ns = 250 * NS_PER_MS, .evidence = WAIT_REPLY, .on_cause = slow_reply,
	  .needs = CAPABILITY_SOCKETS,
	  .hint = "Look at what the last thread in the chain was doing; the others only waited." },
	{ "unread-data", "Requests lay unread in a server's socket for {}.",
	  .threshold_ns = 200 * NS_PER_MS, .evidence = WAIT_UNREAD, .on_cause = unread_data,
	  .needs = CAPABILITY_SOCKETS,
	  .hint = "Move the long work off the thread that reads the socket, or split it into steps." },
	{ "blocked-write",
	  "A write to a full pipe or socket was blocked for {}, and the reader took nothing meanwhile.",
	  .threshold_ns = NS_PER_S, .evidence = WAIT_WRITE, .on_cause = blocked_write,
	  .needs = CAPABILITY_SOCKETS,
	  .hint = "Make the reader keep up, or let the writer buffer or drop what it cannot send." },
	{ "accept-queue",
	  "A connection waited {} to be accepted, or a listener's queue overflowed.",
	  .threshold_ns = 250 * NS_PER_MS, .evidence = WAIT_ACCEPT, .on_cause = accept_wait,
	  .on_interval = accept_overflows, .needs = CAPABILITY_SOCKETS,
	  .hint = "Accept sooner or add workers. For bursts, raise listen()'s backlog and net.core.somaxconn." },
	{ "slow-connect", "Opening a TCP connection took {}.", .threshold_ns = 500 * NS_PER_MS,
	  .evidence = WAIT_CONNECT, .on_cause = slow_connect, .needs = CAPABILITY_SOCKETS,
	  .hint = "Check the firewall and the route to that address, and the server's accept queue." },
	{ "retransmits", "TCP had to send {} of a service's segments again, and five at least.",
	  .threshold_percent = 2, .on_interval = retransmits, .needs = CAPABILITY_SOCKETS,
	  .hint = "Look for loss on the path: ip -s link, tc -s qdisc, and mtr to that address." },
	{ "dropped-packets",
	  "A UDP socket dropped {} datagrams because its receive buffer was full.",
	  .threshold_count = 10, .on_interval = dropped_packets, .needs = CAPABILITY_SOCKETS,
	  .hint = "Read the socket sooner, or raise SO_RCVBUF and net.core.rmem_max." },
	{ "delayed-ack", "Nagle's algorithm held back {} small writes until a delayed ACK came.",
	  .threshold_count = 5, .on_interval = delayed_acks, .needs = CAPABILITY_SOCKETS,
	  .hint = "Set TCP_NODELAY on the sender's socket, or send each message with one write." },
	{ 0 },
};
