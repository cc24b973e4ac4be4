/* SPDX-License-Identifier: MIT */
#include "state/net/delay_verdict.h"

#include "base/clock.h"
#include "base/socket_terms.h"

/* With no usual time to judge by, a busy peer is slow from this length on. */
#define SLOW_ANYWAY_NS (400 * NS_PER_MS)
/*
 * Past this a client has timed out, if it expected a reply at all. Its last send may have been one.
 */
#define LONGEST_REMOTE_NS (60 * NS_PER_S)
/* A server that sleeps on a timer with a request in hand is judged after so many quick replies. */
#define FEW_REPLIES 3
#define THREADS_EXAMINED 256

static enum peer_activity activity_of(const struct thread *thread)
{
	static const uint8_t by_reason[REASON_COUNT] = {
		[REASON_TIMER] = PEER_SLEEPS,	    [REASON_FUTEX] = PEER_PARKED,
		[REASON_SIGNAL] = PEER_PARKED,	    [REASON_POLL] = PEER_POLLS,
		[REASON_PIPE] = PEER_AWAITS_STAGE,  [REASON_CHILD] = PEER_AWAITS_STAGE,
		[REASON_OTHER] = PEER_AWAITS_STAGE, [REASON_LOCK] = PEER_BLOCKED,
		[REASON_NETWORK] = PEER_BLOCKED,    [REASON_DISK] = PEER_BLOCKED,
		[REASON_FAULT] = PEER_BLOCKED,	    [REASON_STOPPED] = PEER_BLOCKED,
		[REASON_IPC] = PEER_BLOCKED,
	};

	if (thread->state == STATE_RUNNING || thread->state == STATE_WAITING)
		return PEER_RUNS;
	return thread_is_asleep(thread) ? by_reason[thread->reason] : PEER_UNKNOWN;
}

/* Which thread of a pipeline's stage reads is not known, so any that works speaks for it. */
static enum peer_activity stage_activity(const struct process *process, enum peer_activity leader)
{
	struct thread *thread;
	int examined = 0;

	process_for_each_thread(thread, process) {
		enum peer_activity activity = activity_of(thread);

		if (activity == PEER_RUNS || activity == PEER_AWAITS_STAGE)
			return activity;
		if (++examined == THREADS_EXAMINED)
			break;
	}
	return leader;
}

/*
 * An event loop holds no long poll by sleeping, since that stops all its other clients. If it read
 * the request before the capture, `thread` is the main thread, which runs most such loops.
 */
static enum peer_activity event_loop_activity(const struct model *model,
					      const struct thread *thread,
					      const struct socket_delay *delay)
{
	enum peer_activity activity = activity_of(thread);
	uint64_t from_ns = MAX(delay->start_ns, model->begin_ns);

	if (activity == PEER_SLEEPS &&
	    (!thread->start_seen || thread->began_ns < from_ns + (model->now_ns - from_ns) / 2))
		return PEER_BLOCKED;
	return activity == PEER_RUNS || delay->peer_tid || thread->task.process->live_tasks == 1
		       ? activity
		       : PEER_UNKNOWN;
}

enum peer_activity peer_activity_now(const struct model *model, const struct socket_delay *delay)
{
	const struct thread *thread =
		delay->peer_pid ? thread_find(model, delay->peer_tid ?: delay->peer_pid) : NULL;

	if (!thread)
		return PEER_UNKNOWN;
	if (delay->kind == DELAY_WRITE)
		return stage_activity(thread_process(thread), activity_of(thread));
	if (delay->kind == DELAY_REPLY && delay->flags & DELAY_PEER_WATCHES)
		return event_loop_activity(model, thread, delay);
	return delay->peer_tid || thread->task.process->live_tasks == 1 ? activity_of(thread)
									: PEER_UNKNOWN;
}

static uint64_t length_of(const struct socket_delay *delay)
{
	return delay->end_ns - delay->start_ns;
}

static uint64_t quick_replies(const struct reply_history *history)
{
	return history ? history->quick_replies : 0;
}

static bool is_unusual(const struct socket_delay *delay, const struct delay_evidence *evidence)
{
	return !evidence->own ||
	       reply_history_is_unusual(evidence->own, length_of(delay), evidence->now_ns);
}

/*
 * A connection that is kept for long polls has had no more than a handshake, however quick the
 * others are. Only a client that connects anew for each request is judged by its other connections.
 */
static bool is_usually_quick(const struct socket_delay *delay,
			     const struct delay_evidence *evidence)
{
	const struct reply_history *own = evidence->own;

	return delay->flags & DELAY_WAS_QUICK ||
	       (own && own->closed >= FEW_REPLIES && own->quick_replies >= FEW_REPLIES);
}

/* The peer has read the request, and is not reading from that connection. */
static bool is_slow_busy_peer(const struct socket_delay *delay,
			      const struct delay_evidence *evidence)
{
	bool is_long = length_of(delay) >= SLOW_ANYWAY_NS;
	bool was_quick = is_usually_quick(delay, evidence);

	/* This is how a server with a thread for each client holds a long poll. */
	if (evidence->activity == PEER_PARKED)
		return was_quick && is_unusual(delay, evidence);
	if (delay->flags & DELAY_FORWARDED && is_long)
		return true;
	was_quick |= quick_replies(evidence->own) >= FEW_REPLIES ||
		     quick_replies(evidence->service) >= QUICK_REPLIES_NEEDED;
	if (evidence->activity == PEER_SLEEPS || evidence->activity == PEER_UNKNOWN)
		return was_quick && is_unusual(delay, evidence);
	return (was_quick || is_long) && is_unusual(delay, evidence);
}

/* Datagrams are not used for long polls, so a thread that has asked and sleeps is held up. */
static bool is_slow_datagram(const struct socket_delay *delay,
			     const struct delay_evidence *evidence)
{
	bool asked = !(delay->flags & DELAY_UNTIMED);

	if (delay->flags & DELAY_DNS_PORT)
		return asked || delay->flags & DELAY_BLOCKED;
	return asked && is_unusual(delay, evidence) &&
	       (delay->flags & DELAY_BLOCKED ||
		(is_usually_quick(delay, evidence) && !(delay->flags & DELAY_ONE_WAY)));
}

static bool is_slow_reply(const struct socket_delay *delay, const struct delay_evidence *evidence)
{
	uint16_t flags = delay->flags;
	bool outlasts_timeouts = length_of(delay) > LONGEST_REMOTE_NS;

	if (delay->transport == TRANSPORT_UDP)
		return !outlasts_timeouts && is_slow_datagram(delay, evidence);
	if (flags & DELAY_QUEUED)
		return true;
	if (flags & DELAY_PEER_BUSY)
		return is_slow_busy_peer(delay, evidence);
	/* A peer that is idle and ready for more holds a long poll, unless a third party waits. */
	if (flags & DELAY_PEER_LISTENS
		    ? !(flags & DELAY_FORWARDED)
		    : !(flags & (DELAY_ANSWERED | DELAY_BLOCKED | DELAY_FORWARDED)))
		return false;
	return !outlasts_timeouts && is_usually_quick(delay, evidence) &&
	       is_unusual(delay, evidence);
}

/*
 * An event loop that cannot write goes on with other work. In a pipeline the quicker stage always
 * waits, which is trouble only if its reader neither works nor waits for the next stage or a user.
 */
static bool is_blocked_write(const struct socket_delay *delay,
			     const struct delay_evidence *evidence)
{
	if (!(delay->flags & DELAY_BLOCKED))
		return false;
	if (!(delay->flags & DELAY_READER_STDIN))
		return evidence->activity != PEER_AWAITS_STAGE || !(delay->flags & DELAY_REPEATED);
	return evidence->activity == PEER_SLEEPS || evidence->activity == PEER_PARKED ||
	       evidence->activity == PEER_BLOCKED;
}

/* A server may leave unread what it did not ask for: a stream, or datagrams that it never reads. */
static bool is_ignored_data(const struct socket_delay *delay)
{
	if (delay->role != ROLE_SERVER)
		return true;
	if (delay->flags & DELAY_SENDER_WAITS)
		return false;
	return delay->flags & DELAY_ONE_WAY ||
	       (delay->transport == TRANSPORT_UDP && delay->flags & DELAY_FIRST &&
		!(delay->flags & DELAY_ANSWERED));
}

enum delay_verdict delay_verdict(const struct socket_delay *delay,
				 const struct delay_evidence *evidence)
{
	switch (delay->kind) {
	case DELAY_REPLY:
		if (delay->flags & DELAY_ONE_WAY && !(delay->flags & DELAY_BLOCKED))
			return VERDICT_IDLE;
		return is_slow_reply(delay, evidence) ? VERDICT_STALL : VERDICT_TENTATIVE;
	case DELAY_WRITE:
		return is_blocked_write(delay, evidence) ? VERDICT_STALL : VERDICT_TENTATIVE;
	case DELAY_UNREAD:
		return is_ignored_data(delay) ? VERDICT_IDLE : VERDICT_STALL;
	case DELAY_ACCEPT:
	case DELAY_CONNECT:
		return VERDICT_STALL;
	default:
		return VERDICT_IDLE;
	}
}
