/* SPDX-License-Identifier: MIT */
#include "state/locks/idle_holders.h"

#include <string.h>

#define SIBLINGS_SEARCHED 256

/* The workers of a pool are often numbered. */
static bool have_one_name(const struct thread *a, const struct thread *b)
{
	const char *digits = "0123456789";
	size_t length = strcspn(a->task.comm, digits);

	return length == strcspn(b->task.comm, digits) &&
	       !memcmp(a->task.comm, b->task.comm, length);
}

static bool can_guard_work(const struct known_lock *lock)
{
	return lock->kind == LOCK_KIND_MUTEX || lock_kind_is_process_owned(lock->kind);
}

static bool is_waiting_for_work(const struct contention *contention, const struct known_lock *lock,
				const struct thread *thread)
{
	const struct contention_thread *own = contention_thread(contention, thread);
	const struct syscall_class *syscall =
		name_table_syscall(&tracker_model(contention)->names, own->sleep_syscall);

	if (thread->reason == REASON_FUTEX)
		return lock->kind == LOCK_KIND_MUTEX && !own->slept_on_lock;
	/*
	 * poll() often waits for a reply. Under a semaphore, it waits for a server's next client.
	 */
	if (thread->reason == REASON_POLL && lock->kind == LOCK_KIND_SEMAPHORE)
		return true;
	return (thread->reason == REASON_POLL || thread->reason == REASON_NETWORK) && syscall &&
	       (g_str_has_prefix(syscall->name, "accept") ||
		g_str_has_prefix(syscall->name, "epoll"));
}

bool holder_was_idle(const struct contention *contention, const struct known_lock *lock,
		     const struct thread *holder, struct period hold)
{
	const struct lock_waiter *first =
		cds_list_entry(lock->waiters.next, struct lock_waiter, link);

	return can_guard_work(lock) && covers_half(last_sleep(contention, holder), hold) &&
	       is_waiting_for_work(contention, lock, holder) &&
	       have_one_name(holder, first->thread);
}

bool holder_may_be_idle(const struct contention *contention, const struct lock_waiter *waiter)
{
	struct process *process = thread_process(waiter->thread);
	const struct thread *sibling;
	int searched = 0;

	if (!can_guard_work(waiter->lock))
		return false;
	process_for_each_thread(sibling, process) {
		if (++searched > SIBLINGS_SEARCHED)
			return true;
		/* The main thread has the name of unnamed workers, and as a rule waits to join
		 * them. */
		if (sibling->task.tid != process->group.pid && thread_is_asleep(sibling) &&
		    is_waiting_for_work(contention, waiter->lock, sibling) &&
		    have_one_name(sibling, waiter->thread))
			return true;
	}
	return false;
}
