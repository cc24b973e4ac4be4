/* SPDX-License-Identifier: MIT */
/*
 * The wait graph says who is held up by whom. A tracker that has evidence of that adds an edge. At
 * the end of each interval the graph follows the edges to their roots, and makes the stalls, the
 * threads' `held_up_ns` and the root causes that findings are made of. The wait tracker owns the
 * graph, and it is used on the capture thread.
 *
 * Add an edge for a wait that has ended when you learn of its end. Add one for each wait that still
 * goes on, with its true start, from tracker_ops.report_waits() in every interval that it lasts.
 */
#pragma once

#include "base/clock.h"
#include "state/model/traced_thread.h"
#include "state/public/wait_chain.h"

/* An edge that holds its waiter up for less than this is ignored. */
#define WAIT_EDGE_MIN_NS (10 * NS_PER_MS)

/* The graph copies what it needs. Leave at 0 whatever is not known. */
struct wait_edge {
	enum wait_evidence evidence; /* WAIT_LOCK to WAIT_RHYTHM */
	uint8_t variant; /* for the rule that words it, such as the kind of lock */
	/* NULL for a sender on another machine. Of an event loop, it is the thread that sent. */
	struct thread *waiter;

	/* The first of these that is set holds the waiter up. With none, the root is unknown. */
	struct thread *holder;
	struct process *holder_process; /* the graph picks the thread that explains the wait best */
	const char *address; /* "192.0.2.7:53" */

	/*
	 * What is waited for, as it reads in a sentence: a lock's "a mutex", "Python's GIL" or "the
	 * memory map"; a socket's "127.0.0.1:5432"; a pipe's "its standard output".
	 */
	const char *on;
	/*
	 * Identifies the lock or the service, the same in every interval. Chains that end at one
	 * object are one root cause, whichever thread holds or serves it. With 0, chains that end
	 * in one process are.
	 */
	uint64_t object;

	uint64_t from_ns; /* may be before the interval, and before the capture */
	uint64_t to_ns; /* 0 for now */
	bool ongoing;
	bool given_up; /* a timeout or a signal ended it, and not the holder */
	/*
	 * One edge can sum many short waits of a thread between `from_ns` and `to_ns`. Add it from
	 * report_waits(), for this interval only, as ongoing if the waits have not let up.
	 */
	uint32_t count;
	uint64_t held_ns;
	uint64_t usual_ns; /* how long this wait normally takes */
	/*
	 * The wait may be idleness, as a long poll is. It is a stall only if its root is stopped or
	 * in a deadlock, or its holder is held up for the same time. The chain of a thread that
	 * waits for the waiter goes on through it in any case.
	 */
	bool tentative;
};

/* This is not for the per-event path: call it only for waits of WAIT_EDGE_MIN_NS or more. */
void wait_graph_add(struct model *model, const struct wait_edge *edge);
