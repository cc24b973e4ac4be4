/* SPDX-License-Identifier: MIT */
#include "state/net/socket_tracker.h"

#include <unistd.h>

#include "base/hash.h"
#include "base/label.h"
#include "state/model/source_requests.h"
#include "state/net/delay_verdict.h"
#include "state/net/peer_set.h"
#include "state/waits/wait_graph.h"

/* A shorter delay shows in the figures, but is no stall. */
#define SHORTEST_STALL_NS SLOW_REPLY_NS
/* The source reports fewer in a sweep, so only a damaged recording has more. */
#define OPEN_DELAY_LIMIT 8192

/* A delay that goes on. */
struct open_delay {
	struct socket_delay delay; /* as last reported; its address is a label */
	uint32_t seen[PEER_ACTIVITY_COUNT]; /* in how many sweeps the peer did each */
};

struct socket_state {
	struct tracker tracker;
	struct peer_set peers;
	struct intmap open; /* struct open_delay: those of the last whole sweep */
	struct intmap sweep; /* the same of the sweep that is being reported */
	struct intmap queued; /* a set: services with a local client in their accept queue */
	struct intmap sweep_queued;
};

/* A thread's last sleep of SHORTEST_STALL_NS or more. */
struct socket_thread {
	uint64_t from_ns;
	uint64_t to_ns;
};

static uint64_t key_of(const struct socket_delay *delay)
{
	const uint64_t parts[] = { delay->service, (uint32_t)delay->pid, (uint32_t)delay->tid,
				   (uint32_t)(delay->peer_tid ?: delay->peer_pid) };
	uint64_t key = delay->kind;

	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
		key = hash_mix(key, parts[i]);
	return key;
}

static void open_delay_free(void *data)
{
	label_unref((char *)((struct open_delay *)data)->delay.address);
	g_free(data);
}

/* ---- Edges ---- */

static struct thread *thread_or_leader(const struct model *model, int32_t tid, int32_t pid)
{
	return (tid ? thread_lookup(model, tid) : NULL) ?: pid ? thread_lookup(model, pid) : NULL;
}

/* The thread that last read from a socket may have handed the request to a pool, and be idle. */
static bool has_handed_on(const struct thread *reader, const struct socket_delay *delay)
{
	return (delay->flags & (DELAY_ONGOING | DELAY_PEER_LISTENS)) == DELAY_ONGOING &&
	       reader->state == STATE_SLEEPING && reader->reason == REASON_POLL &&
	       reader->task.process->live_tasks > 1;
}

static void set_holder(const struct model *model, struct wait_edge *edge,
		       const struct socket_delay *delay, int32_t tid, int32_t pid)
{
	struct thread *reader = tid ? thread_lookup(model, tid) : NULL;

	if (reader && !has_handed_on(reader, delay))
		edge->holder = reader;
	else if (pid)
		edge->holder_process = process_find(model, pid);
}

static const char *written_to(const struct socket_delay *delay)
{
	if (delay->fd == STDOUT_FILENO)
		return "its standard output";
	if (delay->fd == STDERR_FILENO)
		return "its standard error";
	return delay->address ?: delay->transport == TRANSPORT_PIPE ? "a pipe" : "a socket";
}

static enum wait_evidence evidence_of(const struct socket_delay *delay)
{
	static const uint8_t by_kind[DELAY_KIND_COUNT] = {
		[DELAY_REPLY] = WAIT_REPLY,	[DELAY_UNREAD] = WAIT_UNREAD,
		[DELAY_WRITE] = WAIT_WRITE,	[DELAY_ACCEPT] = WAIT_ACCEPT,
		[DELAY_CONNECT] = WAIT_CONNECT,
	};

	return delay->kind == DELAY_CONNECT && delay->flags & DELAY_QUEUED ? WAIT_ACCEPT
									   : by_kind[delay->kind];
}

static void add_edge(struct socket_state *state, const struct socket_delay *delay, bool tentative,
		     uint64_t usual_ns)
{
	struct model *model = tracker_model(state);
	bool at_listener = delay->kind == DELAY_ACCEPT && delay->role == ROLE_SERVER;
	struct wait_edge edge = {
		.evidence = evidence_of(delay),
		.variant = delay->transport,
		.address = delay->address,
		.on = delay->kind == DELAY_WRITE ? written_to(delay) : delay->address,
		.object = delay->address ? delay->service : 0,
		.from_ns = delay->start_ns,
		.to_ns = delay->end_ns,
		.ongoing = delay->flags & DELAY_ONGOING,
		.usual_ns = usual_ns,
		.tentative = tentative,
	};

	/*
	 * A local client has a delay of its own for the same wait, and that one names its thread.
	 */
	if (at_listener && intmap_get(&state->queued, delay->service))
		return;
	if (at_listener || delay->kind == DELAY_UNREAD) {
		if (delay->flags & DELAY_SENDER_WAITS)
			edge.waiter = thread_or_leader(model, delay->peer_tid, delay->peer_pid);
		set_holder(model, &edge, delay, delay->tid, delay->pid);
	} else {
		edge.waiter = thread_or_leader(model, delay->tid, delay->pid);
		if (!edge.waiter)
			return;
		/*
		 * The kernel answers a SYN by itself, so a slow connect is not the server's doing.
		 */
		if (edge.evidence != WAIT_CONNECT)
			set_holder(model, &edge, delay, delay->peer_tid, delay->peer_pid);
	}
	wait_graph_add(model, &edge);
}

/* ---- Judging a delay, and counting it ---- */

static enum peer_activity main_activity(const struct open_delay *open)
{
	enum peer_activity most = PEER_UNKNOWN;

	for (enum peer_activity each = PEER_UNKNOWN; open && each < PEER_ACTIVITY_COUNT; each++)
		if (open->seen[each] > open->seen[most])
			most = each;
	return most;
}

static uint64_t *longest_of(struct peer_counts *counts, enum delay_kind kind)
{
	uint64_t *const by_kind[DELAY_KIND_COUNT] = {
		[DELAY_REPLY] = &counts->reply_max_ns,	   [DELAY_UNREAD] = &counts->unread_max_ns,
		[DELAY_WRITE] = &counts->write_max_ns,	   [DELAY_ACCEPT] = &counts->accept_max_ns,
		[DELAY_CONNECT] = &counts->connect_max_ns,
	};

	return by_kind[kind];
}

static void count_delay(struct peer *peer, const struct socket_delay *delay, bool is_stall,
			uint64_t now_ns)
{
	uint64_t length_ns = delay->end_ns - delay->start_ns;
	uint64_t *longest_ns = longest_of(&peer->record.counts, delay->kind);
	bool answered = delay->flags & DELAY_ANSWERED;

	/* An idle connection whose last message needed no answer has not waited for one. */
	if (is_stall || answered || delay->kind != DELAY_REPLY)
		*longest_ns = MAX(*longest_ns, length_ns);
	if (delay->kind != DELAY_REPLY || delay->flags & DELAY_ONGOING || length_ns < SLOW_REPLY_NS)
		return;
	if (answered)
		reply_history_add_long(&peer->history, length_ns, is_stall, now_ns);
	else if (is_stall)
		peer->record.counts.slow_replies += delay->count;
}

/* `open` is what the sweeps have seen of the delay, or NULL. */
static void judge(struct socket_state *state, const struct socket_delay *delay,
		  const struct open_delay *open)
{
	struct peer *peer = peer_set_find(&state->peers, delay);
	const struct delay_evidence evidence = {
		.activity = main_activity(open),
		.own = peer ? &peer->history : NULL,
		.service = peer_set_service_history(&state->peers, delay->service),
		.now_ns = tracker_model(state)->now_ns,
	};
	enum delay_verdict verdict = delay_verdict(delay, &evidence);
	uint64_t usual_ns = 0;

	if (delay->kind == DELAY_REPLY && evidence.service)
		usual_ns = (peer ? reply_history_usual_ns(&peer->history) : 0)
				   ?: reply_history_usual_ns(evidence.service);
	if (verdict != VERDICT_IDLE && delay->end_ns - delay->start_ns >= SHORTEST_STALL_NS)
		add_edge(state, delay, verdict == VERDICT_TENTATIVE, usual_ns);
	if (peer)
		count_delay(peer, delay, verdict == VERDICT_STALL, evidence.now_ns);
}

/* ---- Events ---- */

/* Where only sweeps have seen a delay, the sleep of its thread has the exact times. */
static void fit_to_sleep(const struct socket_state *state, struct socket_delay *delay)
{
	const struct model *model = tracker_model(state);
	const struct thread *thread = delay->tid ? thread_lookup(model, delay->tid) : NULL;

	if (!thread || !(delay->flags & DELAY_BLOCKED))
		return;

	const struct socket_thread *sleep = tracker_thread_data(state, thread);
	uint64_t from_ns = sleep->from_ns;

	if (delay->flags & DELAY_ONGOING)
		from_ns = thread_is_asleep(thread) ? thread->began_ns : UINT64_MAX;
	else if (sleep->from_ns < delay->end_ns && sleep->to_ns >= delay->end_ns)
		delay->end_ns = sleep->to_ns;
	else
		return;
	if (delay->kind == DELAY_WRITE && from_ns < delay->start_ns)
		delay->start_ns = MAX(from_ns, MIN(delay->earliest_ns, delay->start_ns));
}

static void keep_open(struct socket_state *state, const struct socket_delay *delay,
		      const struct open_delay *before)
{
	struct open_delay *open = intmap_get(&state->sweep, key_of(delay));

	/* One thread can have several connections to a peer. The oldest wait stands for them. */
	if (open ? open->delay.start_ns <= delay->start_ns : state->sweep.count >= OPEN_DELAY_LIMIT)
		return;
	if (open)
		open_delay_free(open);
	open = before ? g_memdup2(before, sizeof(*before)) : g_new0(struct open_delay, 1);
	open->delay = *delay;
	open->delay.address = label_new(delay->address);
	open->seen[peer_activity_now(tracker_model(state), delay)]++;
	intmap_put(&state->sweep, key_of(delay), open);
}

/* Later reports follow a chain's threads by themselves, but the first is to name functions too. */
static void request_first_stacks(struct model *model, const struct socket_delay *delay)
{
	if (model->interval_start_ns > model->begin_ns ||
	    !(delay->flags & (DELAY_PEER_BUSY | DELAY_QUEUED)))
		return;

	const struct thread *own = thread_or_leader(model, delay->tid, delay->pid);
	const struct thread *peer = thread_or_leader(model, delay->peer_tid, delay->peer_pid);

	if (own && peer && (own->identity.selected || peer->identity.selected)) {
		request_stacks_of(model, own);
		request_stacks_of(model, peer);
	}
}

static void on_delay(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct socket_state *state = self;
	struct socket_delay delay = *event->delay;

	if (delay.kind >= DELAY_KIND_COUNT || delay.transport >= TRANSPORT_COUNT ||
	    delay.end_ns < delay.start_ns)
		return;
	if (delay.kind == DELAY_NAGLE) {
		struct peer *peer = peer_set_find(&state->peers, &delay);

		if (peer)
			peer_add_delayed_acks(peer, &delay, tracker_model(self)->now_ns);
		return;
	}

	const struct open_delay *before = intmap_get(&state->open, key_of(&delay));

	if (before && delay.start_ns >= before->delay.end_ns)
		before = NULL;
	if (delay.role == ROLE_CLIENT && evidence_of(&delay) == WAIT_ACCEPT &&
	    state->sweep_queued.count < OPEN_DELAY_LIMIT)
		intmap_put(&state->sweep_queued, delay.service, state);
	fit_to_sleep(state, &delay);
	request_first_stacks(tracker_model(self), &delay);
	if (delay.flags & DELAY_ONGOING)
		keep_open(state, &delay, before);
	else
		judge(state, &delay, before);
}

static void on_peer(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	peer_set_take(&((struct socket_state *)self)->peers, event->peer);
}

static void on_sweep(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct socket_state *state = self;
	struct model *model = tracker_model(self);

	model->usage_capabilities |= CAPABILITY_SOCKETS;
	model->left_out[LEFT_OUT_CONNECTIONS] += event->sweep.left_out;
	peer_set_note_coverage(&state->peers, event->sweep.coverage);
	intmap_clear(&state->open, open_delay_free);
	intmap_clear(&state->queued, NULL);
	state->open = state->sweep;
	state->queued = state->sweep_queued;
	state->sweep = state->sweep_queued = (struct intmap){ 0 };
}

static void long_sleep_ended(void *self, struct thread *thread, uint64_t end_ns,
			     const struct actor *waker G_GNUC_UNUSED)
{
	if (end_ns - thread->began_ns >= SHORTEST_STALL_NS)
		*(struct socket_thread *)tracker_thread_data(self, thread) =
			(struct socket_thread){ thread->began_ns, end_ns };
}

/* ---- Intervals ---- */

static void report_waits(void *self)
{
	struct socket_state *state = self;

	intmap_for_each(entry, &state->open) {
		const struct open_delay *open = entry->value;

		judge(state, &open->delay, open);
	}
}

static void end_interval(void *self, struct snapshot *snapshot)
{
	peer_set_end_interval(&((struct socket_state *)self)->peers, snapshot);
}

static void totals(void *self, struct snapshot *snapshot)
{
	peer_set_totals(&((struct socket_state *)self)->peers, snapshot);
}

static void begin(void *self)
{
	peer_set_begin(&((struct socket_state *)self)->peers);
}

static void init(void *self)
{
	peer_set_init(&((struct socket_state *)self)->peers, tracker_model(self));
}

static void clear(void *self)
{
	struct socket_state *state = self;

	peer_set_clear(&state->peers);
	intmap_clear(&state->open, open_delay_free);
	intmap_clear(&state->sweep, open_delay_free);
	intmap_clear(&state->queued, NULL);
	intmap_clear(&state->sweep_queued, NULL);
}

const struct tracker_ops socket_tracker = {
	.size = sizeof(struct socket_state),
	.thread_size = sizeof(struct socket_thread),
	.events =
		(const struct subscription[]){
			{ EVENT_PEER, on_peer, CPU_OPTIONAL },
			{ EVENT_SOCKET_DELAY, on_delay, CPU_OPTIONAL },
			{ EVENT_SOCKET_SWEEP, on_sweep, CPU_OPTIONAL },
			{ 0 },
		},
	.init = init,
	.clear = clear,
	.begin = begin,
	.report_waits = report_waits,
	.end_interval = end_interval,
	.totals = totals,
	.long_sleep_ended = long_sleep_ended,
};
