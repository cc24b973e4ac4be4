/* SPDX-License-Identifier: MIT */
#include "state/locks/lock_waits.h"

#include "state/locks/idle_holders.h"
#include "state/locks/known_locks.h"
#include "state/locks/lock_edges.h"
#include "state/model/source_requests.h"
#include "state/profile/profile_tracker.h"

/* A thread whose timed wait expires and that waits again after this little work has not stopped. */
#define RETRY_LIMIT_NS (500 * NS_PER_US)
/*
 * Each waiter's vote takes only the holds of this length, so a busy lock's waiters are not walked.
 */
#define VOTED_HOLD_NS NS_PER_MS
/* For how long a lock's address is taken not to have been reused for something else. */
#define KNOWN_ADDRESS_NS NS_PER_S
/* A stack that has not come by then will not. */
#define STACK_PATIENCE_NS (3 * NS_PER_S)

static void vote(struct lock_waiter *waiter, const struct thread *holder, uint64_t ns)
{
	if (thread_ref_is(&waiter->leader, holder)) {
		waiter->lead_ns += ns;
	} else if (ns > waiter->lead_ns) {
		waiter->leader = thread_ref_of(holder);
		waiter->lead_ns = ns - waiter->lead_ns;
	} else {
		waiter->lead_ns -= ns;
	}
}

/* Credits `holder`, which may be NULL, with the time since the last hold. The lock has a waiter. */
static void settle(struct contention *contention, struct known_lock *lock,
		   const struct thread *holder)
{
	struct period hold = { lock->settled_ns, tracker_model(contention)->now_ns };
	struct lock_waiter *waiter;

	if (!holder || !period_ns(hold))
		return;
	/* The lock may be confirmed while its present waiters still wait. */
	if (holder_was_idle(contention, lock, holder, hold)) {
		lock->settled_ns = hold.to_ns;
		lock->idle_ns += period_ns(hold);
		return;
	}
	if (!lock->confirmed)
		return;
	lock->settled_ns = hold.to_ns;
	known_lock_add_hold(contention, lock, holder, hold);
	if (period_ns(hold) < VOTED_HOLD_NS)
		return;
	cds_list_for_each_entry(waiter, &lock->waiters, link)
		if (waiter->thread != holder)
			vote(waiter, holder, hold.to_ns - MAX(hold.from_ns, waiter->from_ns));
}

static struct thread *owner_of(const struct contention *contention, const struct known_lock *lock)
{
	return thread_ref_get(tracker_model(contention), &lock->owner);
}

static void set_owner(const struct contention *contention, struct known_lock *lock,
		      const struct thread *owner, bool was_read)
{
	lock->owner = thread_ref_of(owner);
	lock->owner_was_read = was_read;
	lock->owned_ns = tracker_model(contention)->now_ns;
}

/* The names that these functions have in Rust, glibc and GLib. */
static bool is_locking(const struct callstack *stack)
{
	return stack && (callstack_mentions(stack, "lock_contended") ||
			 callstack_mentions(stack, "lll_lock_wait") ||
			 callstack_mentions(stack, "mutex_lock"));
}

static void confirm_by_stack(struct contention *contention, const struct lock_waiter *waiter,
			     uint64_t to_ns)
{
	struct model *model = tracker_model(contention);
	uint64_t length_ns = to_ns - waiter->from_ns;

	if (waiter->lock->confirmed || waiter->lock->kind != LOCK_KIND_MUTEX ||
	    length_ns < WAIT_EDGE_MIN_NS)
		return;

	const struct callstack *stack =
		profile_sleep_stack(model, waiter->thread, waiter->from_ns, to_ns);

	waiter->lock->confirmed = is_locking(stack);
	if (!stack && length_ns < STACK_PATIENCE_NS && waiter->thread->identity.selected)
		request_stacks_of(model, waiter->thread);
}

static bool is_mostly_idle(const struct lock_waiter *waiter, uint64_t idle_ns, uint64_t to_ns)
{
	return idle_ns - waiter->idle_mark_ns > (to_ns - waiter->from_ns) / 2;
}

/*
 * When a program exits, a signal ends the waits of its idle workers too. Where no holder is known,
 * only a wait that was counted while it lasted is known not to have been one of those.
 */
static bool is_cut_short(const struct contention *contention, const struct lock_waiter *waiter)
{
	const struct known_lock *lock = waiter->lock;

	return contention_thread(contention, waiter->thread)->signalled && lock->confirmed &&
	       lock->kind == LOCK_KIND_MUTEX && !owner_of(contention, lock) && !waiter->counted &&
	       !waiter->lead_ns;
}

bool lock_wait_is_idle(const struct contention *contention, const struct lock_waiter *waiter,
		       const struct thread *releaser)
{
	const struct known_lock *lock = waiter->lock;
	struct period hold = { lock->settled_ns, tracker_model(contention)->now_ns };
	const struct thread *holder = releaser ?: owner_of(contention, lock);
	bool idle = holder && holder_was_idle(contention, lock, holder, hold);

	return is_cut_short(contention, waiter) ||
	       is_mostly_idle(waiter, lock->idle_ns + (idle ? period_ns(hold) : 0), hold.to_ns);
}

static void drop_wait(struct lock_waiter *waiter)
{
	cds_list_del(&waiter->link);
	waiter->lock = NULL;
}

static void end_wait(struct contention *contention, struct lock_waiter *waiter, uint64_t to_ns)
{
	if (waiter->lock->confirmed && !is_mostly_idle(waiter, waiter->lock->idle_ns, to_ns)) {
		known_lock_add_wait(contention, waiter, to_ns, false);
		lock_edges_add_ended(contention, waiter, to_ns);
	}
	drop_wait(waiter);
}

void lock_waits_abandon(struct contention *contention, struct lock_waiter *waiter)
{
	if (waiter->lock && waiter->expired_ns)
		end_wait(contention, waiter, waiter->expired_ns);
	else if (waiter->lock)
		drop_wait(waiter);
}

static uint64_t time_off_run_queues_ns(const struct contention *contention, struct thread *thread)
{
	struct span_parts parts = thread_parts(tracker_model(contention), thread);

	return parts.run_ns + parts.sleep_ns + parts.blocked_ns;
}

/* False if the wait has ended in a way that gave no event of its own. */
static bool goes_on(const struct contention *contention, const struct lock_waiter *waiter)
{
	struct thread *thread = waiter->thread;

	if (thread->task.exited || thread->state == STATE_UNKNOWN)
		return false;
	if (waiter->expired_ns)
		return time_off_run_queues_ns(contention, thread) - waiter->expired_mark_ns <
		       RETRY_LIMIT_NS;
	return thread_is_asleep(thread) && thread->last_switch == waiter->last_switch;
}

static void start_wait(struct contention *contention, struct lock_waiter *waiter,
		       struct known_lock *lock)
{
	const struct thread *thread = waiter->thread;

	if (cds_list_empty(&lock->waiters)) {
		lock->settled_ns = thread->began_ns;
		set_owner(contention, lock, NULL, false);
	}
	waiter->lock = lock;
	waiter->from_ns = waiter->charged_ns = thread->began_ns;
	waiter->idle_mark_ns = lock->idle_ns;
	waiter->start_seen = thread->start_seen;
	waiter->counted = false;
	waiter->lead_ns = 0;
	cds_list_add_tail(&waiter->link, &lock->waiters);
	if (cds_list_empty(&waiter->busy_link))
		cds_list_add_tail(&waiter->busy_link, &contention->busy);
}

/* The owner that the event names, if that is a live thread which could own the lock. */
static const struct thread *named_owner(const struct model *model, const struct thread *waiter,
					const struct lock_wait_event *event)
{
	const struct thread *owner = event->owner > 0 ? thread_find(model, event->owner) : NULL;

	if (!owner ||
	    (owner == waiter && event->kind != LOCK_KIND_MUTEX && event->kind != LOCK_KIND_RWLOCK))
		return NULL;
	return event->flags & LOCK_WAIT_SHARED || owner->task.process == waiter->task.process
		       ? owner
		       : NULL;
}

static void note_owner(struct contention *contention, struct known_lock *lock,
		       const struct thread *waiter, const struct thread *owner)
{
	const struct thread *earlier = owner_of(contention, lock);
	bool was_waiters =
		earlier == waiter || (earlier && lock_kind_is_process_owned(lock->kind) &&
				      earlier->task.process == waiter->task.process);

	if (owner == earlier) {
		lock->owner_was_read = true;
	} else if (owner || was_waiters) {
		if (lock->owner_was_read)
			settle(contention, lock, earlier);
		set_owner(contention, lock, owner, true);
	}
}

static struct known_lock *lock_of(struct contention *contention, const struct thread *thread,
				  const struct lock_wait_event *event)
{
	uint64_t now_ns = tracker_model(contention)->now_ns;
	bool if_known = event->flags & LOCK_WAIT_IF_KNOWN;
	struct known_lock *lock = if_known ? known_locks_find(contention, thread, event)
					   : known_locks_get(contention, thread, event);

	if (lock && !if_known)
		lock->used_ns = now_ns;
	else if (lock && (!lock->confirmed || (cds_list_empty(&lock->waiters) &&
					       now_ns - lock->used_ns > KNOWN_ADDRESS_NS)))
		return NULL;
	return lock;
}

static struct lock_waiter *waiter_of(struct contention *contention, struct thread *thread)
{
	struct contention_thread *own = contention_thread(contention, thread);

	if (!own->waiter) {
		own->waiter = g_new0(struct lock_waiter, 1);
		own->waiter->thread = thread;
		CDS_INIT_LIST_HEAD(&own->waiter->busy_link);
	}
	return own->waiter;
}

/*
 * After a wake-up, a condition variable's counter would have another value. musl's has no counter,
 * but a word for each thread. The probes leave those out, and other sources cannot.
 */
static bool is_confirmed_by_repeat(const struct contention *contention,
				   const struct known_lock *lock, const struct thread *waiter)
{
	return lock->kind == LOCK_KIND_MUTEX && lock->releases &&
	       (tracker_model(contention)->capabilities & CAPABILITY_LOCK_OWNERS ||
		lock->last_waiter_id != waiter->identity.self.id);
}

void lock_waits_begin(struct contention *contention, struct thread *thread,
		      const struct lock_wait_event *event)
{
	struct known_lock *lock = lock_of(contention, thread, event);

	if (!lock)
		return;

	struct lock_waiter *waiter = waiter_of(contention, thread);
	const struct thread *owner = named_owner(tracker_model(contention), thread, event);

	if (waiter->lock != lock || !goes_on(contention, waiter)) {
		lock_waits_abandon(contention, waiter);
		start_wait(contention, waiter, lock);
		lock->confirmed |= is_confirmed_by_repeat(contention, lock, thread);
		lock->last_waiter_id = thread->identity.self.id;
	}
	lock->confirmed |= !(event->flags & LOCK_WAIT_UNCONFIRMED);
	waiter->expired_ns = 0;
	waiter->last_switch = thread->last_switch;
	contention_thread(contention, thread)->slept_on_lock = lock->confirmed;
	if (lock->kind == LOCK_KIND_FILE) {
		waiter->named_owner = thread_ref_of(owner);
		waiter->releases_mark = lock->releases;
	}
	note_owner(contention, lock, thread, owner);
	/* The first report is to name the functions of a wait that began before the capture. */
	if (!waiter->start_seen && owner && lock->confirmed && thread->identity.selected) {
		request_stacks_of(tracker_model(contention), thread);
		request_stacks_of(tracker_model(contention), owner);
	}
}

/* Whether the waiter that a release wakes is the only thread that could have the lock next. */
static bool is_handed_over(enum lock_kind kind)
{
	return kind == LOCK_KIND_MUTEX || kind == LOCK_KIND_MONITOR ||
	       kind == LOCK_KIND_JAVA_LOCK || kind == LOCK_KIND_KERNEL_MUTEX ||
	       lock_kind_is_process_owned(kind);
}

void lock_waits_wake(struct contention *contention, struct lock_waiter *waiter,
		     const struct thread *waker)
{
	uint64_t now_ns = tracker_model(contention)->now_ns;
	struct known_lock *lock = waiter->lock;
	const struct thread *owner = owner_of(contention, lock);

	if (waiter->expired_ns && goes_on(contention, waiter))
		return;
	if (waiter->expired_ns || waiter->thread->last_switch != waiter->last_switch) {
		lock_waits_abandon(contention, waiter);
		return;
	}
	if (is_cut_short(contention, waiter)) {
		drop_wait(waiter);
		return;
	}
	if (!waker) {
		settle(contention, lock, owner);
		waiter->expired_ns = now_ns;
		waiter->expired_mark_ns = time_off_run_queues_ns(contention, waiter->thread);
		return;
	}
	/* A semaphore is a lock if whoever took it gives it back. */
	if (lock->kind == LOCK_KIND_SEMAPHORE && owner && lock->owner_was_read)
		lock->confirmed |= owner->task.process == waker->task.process;
	confirm_by_stack(contention, waiter, now_ns);
	settle(contention, lock, waker);
	lock->settled_ns = now_ns;
	lock->releases++;
	set_owner(contention, lock, is_handed_over(lock->kind) ? waiter->thread : NULL, false);
	end_wait(contention, waiter, now_ns);
}

static void report_wait(struct contention *contention, struct lock_waiter *waiter)
{
	uint64_t now_ns = tracker_model(contention)->now_ns;
	struct known_lock *lock = waiter->lock;
	const struct thread *owner = owner_of(contention, lock);

	confirm_by_stack(contention, waiter, now_ns);
	contention_thread(contention, waiter->thread)->slept_on_lock = lock->confirmed;
	settle(contention, lock, owner);
	if (is_mostly_idle(waiter, lock->idle_ns, now_ns))
		return;
	if (lock->confirmed && (owner || !holder_may_be_idle(contention, waiter)))
		known_lock_add_wait(contention, waiter, now_ns, true);
	if (lock->confirmed || owner)
		lock_edges_add_ongoing(contention, waiter);
}

void lock_waits_report(struct contention *contention)
{
	struct lock_waiter *waiter, *next;

	cds_list_for_each_entry(waiter, &contention->busy, busy_link)
		if (waiter->lock && !goes_on(contention, waiter))
			lock_waits_abandon(contention, waiter);
	cds_list_for_each_entry(waiter, &contention->busy, busy_link)
		if (waiter->lock)
			report_wait(contention, waiter);
	cds_list_for_each_entry_safe(waiter, next, &contention->busy, busy_link) {
		lock_edges_add_sums(contention, waiter);
		if (!waiter->lock)
			cds_list_del_init(&waiter->busy_link);
	}
}
