/* SPDX-License-Identifier: MIT */
#include "state/sched/lock_tracker.h"

#define HOLDS 16384
#define KEY_SLOTS 4096
#define FUTEX_PRIVATE 128

/* Holds are numbered from 1. A thread's data is the number of the hold that last woke it. */
struct lock_history {
	struct tracker tracker;
	uint64_t count;
	uint64_t latest[KEY_SLOTS]; /* a cache of each lock's latest hold, by a hash of its key */
	struct lock_hold ring[HOLDS];
};

static const struct lock_hold *hold_numbered(const struct lock_history *locks, uint64_t number)
{
	return number && locks->count - number < HOLDS ? &locks->ring[number % HOLDS] : NULL;
}

static uint64_t *woken_by(const struct lock_history *locks, const struct thread *thread)
{
	return tracker_thread_data(locks, thread);
}

/* Only a private futex has an address that is the same for all of its waiters. */
static uint64_t key_of(const struct thread *waiter)
{
	const struct open_syscall *syscall = &waiter->syscall;

	if (!syscall->start_ns && syscall->futex)
		return (uint64_t)thread_process(waiter)->id << 32 | syscall->futex;
	if (!syscall->start_ns || !syscall->call.has_args ||
	    !(syscall->class->traits.flags & SYSCALL_FUTEX) ||
	    !(syscall->call.args[1] & FUTEX_PRIVATE))
		return 0;
	return (uint64_t)thread_process(waiter)->id << 32 | (uint32_t)syscall->call.args[0];
}

static bool is_of_lock(const struct lock_history *locks, uint64_t number, uint64_t key)
{
	const struct lock_hold *hold = hold_numbered(locks, number);

	return hold && hold->key == key;
}

void locks_note_release(struct model *model, struct thread *waiter, const struct thread *releaser)
{
	struct lock_history *locks = model_tracker(model, &lock_tracker);
	uint64_t key = key_of(waiter);
	uint64_t *latest = &locks->latest[intmap_hash(key) % KEY_SLOTS];
	/* With no key, assume that the releaser passes on the last lock that it was woken for. */
	uint64_t before =
		key && is_of_lock(locks, *latest, key) ? *latest : *woken_by(locks, releaser);

	if (!is_of_lock(locks, before, key))
		before = 0;

	const struct lock_hold hold = {
		.holder = releaser->identity.self,
		.command = thread_process(releaser)->command,
		.from_ns = before ? hold_numbered(locks, before)->to_ns : 0,
		.to_ns = model->now_ns,
		.key = key,
		.before = before,
	};

	locks->ring[++locks->count % HOLDS] = hold;
	*woken_by(locks, waiter) = locks->count;
	if (key)
		*latest = locks->count;
}

const struct lock_hold *locks_last_hold(const struct model *model, const struct thread *waiter)
{
	const struct lock_history *locks = model_tracker(model, &lock_tracker);

	return hold_numbered(locks, *woken_by(locks, waiter));
}

const struct lock_hold *locks_hold_before(const struct model *model, const struct lock_hold *hold)
{
	return hold_numbered(model_tracker(model, &lock_tracker), hold->before);
}

const struct tracker_ops lock_tracker = {
	.size = sizeof(struct lock_history),
	.thread_size = sizeof(uint64_t),
};
