/* SPDX-License-Identifier: MIT */
#include "state/locks/lock_edges.h"

#include <string.h>

#include "state/locks/idle_holders.h"
#include "state/locks/known_locks.h"

/* A lock with no owner field names its holder only at the release, which is worth waiting for. */
#define UNKNOWN_HOLDER_NS NS_PER_S
#define SIBLINGS_SEARCHED 1024

static void add_edge(struct model *model, const struct known_lock *lock,
		     const struct thread_ref *holder, struct wait_edge edge)
{
	g_autofree char *on = NULL;

	if (lock->path)
		on = g_strconcat(lock->kind == LOCK_KIND_FILE ? "a lock on "
							      : "the kernel's lock on ",
				 lock->path, NULL);
	edge.on = on ?: lock_kind_words(lock->kind);
	edge.variant |= lock->kind;
	if (lock->kind == LOCK_KIND_SAFEPOINT) {
		edge.evidence = WAIT_PAUSE;
	} else {
		edge.evidence = lock_kind_is_kernels(lock->kind) ? WAIT_KERNEL_LOCK : WAIT_LOCK;
		edge.object = lock->id;
	}
	/*
	 * Kernel threads queue for locks in their ordinary work. They matter as links of a chain.
	 */
	edge.tentative |= edge.waiter->task.kernel;
	edge.holder = holder ? thread_ref_get(model, holder) : NULL;
	/* Such a lock names its owner by the pid, which is also the tid of the main thread. */
	if (edge.holder && lock_kind_is_process_owned(lock->kind) &&
	    edge.holder->task.tid == edge.holder->task.process->pid)
		edge.holder_process = thread_process(g_steal_pointer(&edge.holder));
	wait_graph_add(model, &edge);
}

static struct wait_edge edge_of_wait(const struct lock_waiter *waiter)
{
	return (struct wait_edge){ .waiter = waiter->thread,
				   .variant = waiter->start_seen ? 0 : LOCK_VARIANT_START_UNSEEN,
				   .from_ns = waiter->from_ns };
}

/* The vote leaves out very short holds. Where those made up the wait, the lock's figures decide. */
static const struct thread_ref *main_holder(const struct lock_waiter *waiter, uint64_t to_ns)
{
	const struct thread_ref *top = known_lock_top_holder(waiter->lock, waiter->thread);

	return waiter->lead_ns && (!top || waiter->lead_ns > (to_ns - waiter->from_ns) / 8)
		       ? &waiter->leader
		       : top;
}

static void add_sum(struct model *model, struct lock_waiter *waiter, struct wait_sum *sum)
{
	bool goes_on = waiter->lock == sum->lock ||
		       model->now_ns - sum->period.to_ns < period_ns(sum->period) / 4;

	if (sum->ns >= WAIT_EDGE_MIN_NS) {
		known_lock_note_sum(sum, waiter->thread);
		add_edge(model, sum->lock, known_lock_top_holder(sum->lock, waiter->thread),
			 (struct wait_edge){ .waiter = waiter->thread,
					     .from_ns = sum->period.from_ns,
					     .to_ns = sum->period.to_ns,
					     .ongoing = sum->count > 1 && goes_on,
					     .count = sum->count,
					     .held_ns = sum->ns });
	}
	*sum = (struct wait_sum){ 0 };
}

/* The sum for the waiter's lock, which may take the place of the smallest. */
static struct wait_sum *sum_of(struct model *model, struct lock_waiter *waiter)
{
	struct wait_sum *least = waiter->sums;

	for (struct wait_sum *sum = waiter->sums; sum < waiter->sums + SUMS_PER_THREAD; sum++) {
		if (sum->lock == waiter->lock)
			return sum;
		if (sum->ns < least->ns)
			least = sum;
	}
	add_sum(model, waiter, least);
	*least = (struct wait_sum){ .lock = waiter->lock, .period.from_ns = waiter->from_ns };
	return least;
}

void lock_edges_add_ended(struct contention *contention, struct lock_waiter *waiter, uint64_t to_ns)
{
	struct model *model = tracker_model(contention);

	if (to_ns - waiter->from_ns >= LONG_LOCK_WAIT_NS) {
		struct wait_edge edge = edge_of_wait(waiter);

		edge.to_ns = to_ns;
		edge.given_up = waiter->expired_ns;
		add_edge(model, waiter->lock, main_holder(waiter, to_ns), edge);
		return;
	}

	struct wait_sum *sum = sum_of(model, waiter);

	sum->period.to_ns = to_ns;
	sum->ns += to_ns - waiter->from_ns;
	sum->count++;
}

void lock_edges_add_sums(struct contention *contention, struct lock_waiter *waiter)
{
	for (int i = 0; i < SUMS_PER_THREAD; i++)
		add_sum(tracker_model(contention), waiter, &waiter->sums[i]);
}

/* The JVM gives this name to the one thread that begins and ends safepoints. */
static struct thread_ref vm_thread(struct process *jvm)
{
	const struct thread *thread;
	int searched = 0;

	process_for_each_thread(thread, jvm) {
		if (!strcmp(thread->task.comm, "VM Thread"))
			return thread_ref_of(thread);
		if (++searched == SIBLINGS_SEARCHED)
			break;
	}
	return thread_ref_of(NULL);
}

/* Nobody if it is not known. */
static struct thread_ref present_owner(const struct contention *contention,
				       const struct lock_waiter *waiter)
{
	const struct known_lock *lock = waiter->lock;

	/* The parts of a file can have different owners. */
	if (lock->kind == LOCK_KIND_FILE && waiter->releases_mark == lock->releases)
		return waiter->named_owner;

	const struct thread *owner = thread_ref_get(tracker_model(contention), &lock->owner);
	const struct lock_waiter *owners =
		owner ? contention_thread(contention, owner)->waiter : NULL;
	bool can_wait_for_itself = lock->owner_was_read && (lock->kind == LOCK_KIND_MUTEX ||
							    lock->kind == LOCK_KIND_RWLOCK);

	return thread_ref_of(owners && owners->lock == lock && !can_wait_for_itself ? NULL : owner);
}

/* Whether a wait whose holder is not known can only be trouble. */
static bool is_stall_without_holder(const struct contention *contention,
				    const struct lock_waiter *waiter)
{
	if (lock_kind_is_kernels(waiter->lock->kind))
		return true;
	return waiter->lock->kind != LOCK_KIND_SEMAPHORE &&
	       tracker_model(contention)->now_ns - waiter->from_ns >= UNKNOWN_HOLDER_NS &&
	       !holder_may_be_idle(contention, waiter);
}

void lock_edges_add_ongoing(struct contention *contention, const struct lock_waiter *waiter)
{
	struct model *model = tracker_model(contention);
	const struct known_lock *lock = waiter->lock;
	uint64_t length_ns = model->now_ns - waiter->from_ns;
	struct wait_edge edge = edge_of_wait(waiter);
	struct thread_ref holder = present_owner(contention, waiter);

	if (length_ns < LONG_LOCK_WAIT_NS)
		return;
	edge.ongoing = true;
	edge.tentative = !lock->confirmed;

	const struct thread_ref *usual = main_holder(waiter, model->now_ns);
	uint64_t owned_ns = model->now_ns - lock->owned_ns;

	/* Only the present owner can be part of a deadlock, so it is named unless it is new. */
	if (lock->kind == LOCK_KIND_SAFEPOINT)
		holder = vm_thread(thread_process(waiter->thread));
	else if (usual && owned_ns < MIN(length_ns / 2, UNKNOWN_HOLDER_NS / 2))
		holder = *usual;
	else if (!thread_ref_get(model, &holder))
		edge.tentative |= !is_stall_without_holder(contention, waiter);
	add_edge(model, lock, &holder, edge);
}
