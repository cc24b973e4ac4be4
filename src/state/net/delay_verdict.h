/* SPDX-License-Identifier: MIT */
/*
 * Tells a delay at a socket or a pipe that holds somebody up from one that is idleness, such as a
 * long poll or a pipeline's back-pressure. docs/dev/waits.md gives the rules. Capture thread.
 */
#pragma once

#include "state/model/traced_thread.h"
#include "state/net/reply_history.h"

/* What the other end of a delay was doing when a sweep saw it. */
enum peer_activity {
	PEER_UNKNOWN,
	PEER_RUNS, /* or waits for a CPU */
	PEER_SLEEPS, /* on a timer */
	PEER_PARKED, /* on a futex, or until a signal comes */
	PEER_POLLS,
	PEER_AWAITS_STAGE, /* a pipe, a terminal or a child: another stage of a pipeline */
	PEER_BLOCKED, /* on a lock, a socket or a disk, or it is stopped */
	PEER_ACTIVITY_COUNT
};

struct delay_evidence {
	enum peer_activity activity; /* in most of the sweeps that saw the delay */
	const struct reply_history *own; /* of the waiting process with this service, or NULL */
	const struct reply_history *service; /* of all its clients, or NULL */
	uint64_t now_ns;
};

enum delay_verdict {
	VERDICT_IDLE, /* nobody waits */
	VERDICT_TENTATIVE, /* see struct wait_edge */
	VERDICT_STALL,
};

enum peer_activity peer_activity_now(const struct model *model, const struct socket_delay *delay);
enum delay_verdict delay_verdict(const struct socket_delay *delay,
				 const struct delay_evidence *evidence);
