/* SPDX-License-Identifier: MIT */
/*
 * A wait chain follows a stall from its victim, through every thread that passed the delay on, to
 * the root. A root cause sums the stalls of an interval that have one root. The capture thread
 * makes both; once in a snapshot they never change, and any thread may read them.
 */
#pragma once

#include "state/public/snapshot.h"

struct callstack;

/* Why a sleep counts as being held up, and not as idleness. */
enum wait_evidence {
	WAIT_NONE, /* the stall is a wait for a CPU, or an uninterruptible sleep */
	WAIT_LOCK, /* a lock in user space, a file lock, a semaphore or an interpreter's lock */
	WAIT_KERNEL_LOCK,
	WAIT_PAUSE, /* active threads all parked at once, and one thread released them */
	WAIT_REPLY, /* it has sent a request, and no reply has come */
	WAIT_UNREAD, /* what it sent lies unread in the other end's socket */
	WAIT_WRITE, /* its write is blocked on a full pipe or socket */
	WAIT_ACCEPT, /* its connection lies in an accept queue */
	WAIT_CONNECT,
	WAIT_RHYTHM, /* it slept far longer than it usually does, and a thread ended that */
	WAIT_WAKER, /* only inside a chain: another thread ended its sleep */
	/* A root cause has these two, whatever the links of its stalls are. */
	WAIT_STOPPED,
	WAIT_DEADLOCK,
	WAIT_EVIDENCE_COUNT
};

/* One thread's wait for the next in a chain. */
struct wait_link {
	struct actor thread; /* ACTOR_NONE only in a first link, for a waiter on another machine */
	uint32_t process_id;
	int32_t pid;
	const char *command;
	uint8_t evidence;
	uint8_t variant; /* as in struct wait_edge, like `on`, `object`, `count` and `usual_ns` */
	uint8_t reason; /* what the thread slept in */
	char *on;
	uint64_t object;
	uint32_t count;
	uint64_t usual_ns;
	uint64_t held_ns;
	struct callstack *stack; /* where it waited, or NULL */
};

enum root_kind {
	ROOT_UNKNOWN,
	ROOT_THREAD,
	ROOT_ADDRESS, /* a peer on another machine, or one whose process is not known */
	ROOT_DEADLOCK, /* the last link waits for `actor`, which is the thread of an earlier link */
	ROOT_OTHER, /* an interrupt, a quota, a disk or a whole command, as `actor` says */
};

/* Linux's numbers of the first and the last signal that stops. All but the first are a terminal's.
 */
#define LINUX_SIGSTOP 19
#define LINUX_SIGTTOU 22

/* Where a chain ends, and what was going on there for most of the stall. */
struct wait_root {
	uint8_t kind;
	uint8_t state; /* enum thread_state of a thread; STATE_UNKNOWN for any other root */
	uint8_t reason; /* of its sleep, its block or its wait for a CPU */
	uint8_t signal; /* that stopped it, or 0 if unknown */
	bool ran; /* it mostly waited for a CPU, and `stack` is where it ran in between */
	struct actor actor;
	uint32_t process_id;
	int32_t pid;
	const char *command;
	/* Who had its CPU or its disk, or sent the signal that stopped it. Or ACTOR_NONE. */
	struct actor behind;
	char *name; /* a label: the address, or the disk or file that the thread slept on; or NULL
		     */
	struct callstack *stack; /* or NULL */
};

/* A chain that would be longer ends at ROOT_UNKNOWN. */
#define CHAIN_LINKS 32

/* Its stall owns it. */
struct wait_chain {
	struct wait_root root;
	uint8_t length; /* 1 to CHAIN_LINKS */
	struct wait_link links[]; /* the victim's first */
};

/* As the members of struct root_cause with these names. */
struct cause_sums {
	uint32_t victims;
	uint64_t held_ns;
	uint64_t lost_ns;
};

/* The stalls of one interval that have the same evidence and the same root. */
struct root_cause {
	uint8_t evidence;
	uint8_t distance; /* the fewest links between a victim and the root */
	bool ongoing;
	uint64_t key; /* the same for every evidence with this root, and as a rule in every interval
		       */
	uint32_t victims; /* threads, or senders on other machines */
	uint32_t waits; /* a stall can sum many */
	uint64_t start_ns; /* of the earliest stall, which may have begun before the interval */
	uint64_t end_ns;
	uint64_t
		held_ns; /* the stalls' whole lengths; one thread's count once where they overlap */
	uint64_t lost_ns; /* the part of that which no earlier interval has counted */
	struct cause_sums of_root; /* of all the causes that have this key */
	struct stall *worst; /* the longest; it has a chain, and need not be in snapshot->stalls */
};

struct wait_chain *wait_chain_new(const struct wait_link *links, uint8_t length,
				  const struct wait_root *root);
void wait_chain_free(struct wait_chain *chain);
size_t wait_chain_size(const struct wait_chain *chain);

/* Whoever the link at this index waits for: the next link's thread, or the root. */
static inline const struct actor *wait_chain_holder(const struct wait_chain *chain, uint8_t index)
{
	return index + 1 < chain->length ? &chain->links[index + 1].thread : &chain->root.actor;
}

/* The words that reports use: "reply", "kernel-lock"; "thread", "address", "disk"; "running". */
const char *wait_evidence_name(enum wait_evidence evidence);
const char *wait_root_kind_name(const struct wait_root *root);
const char *wait_root_state_name(const struct wait_root *root);
