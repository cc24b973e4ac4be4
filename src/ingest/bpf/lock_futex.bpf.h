/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Tells a wait for a lock from any other sleep on a futex, by the operation, the value that is
 * waited on, and the words around the futex. Each function returns whether it knows the sleep,
 * and leaves `wait` at LOCK_KIND_NONE for one that only looks like a wait for a lock.
 */
#pragma once

#include "lock_kernel.bpf.h"

#define FUTEX_WAIT 0
#define FUTEX_LOCK_PI 6
#define FUTEX_WAIT_BITSET 9
#define FUTEX_LOCK_PI2 13
#define FUTEX_PRIVATE 128
#define FUTEX_WAITERS 0x80000000U
#define FUTEX_TID_MASK 0x3fffffffU

#define MUTEX_CONTENDED 2
#define COUNT_LIMIT 0x10000 /* of threads that hold a lock or wait for it */

struct futex_call {
	__u64 address;
	__u32 operation;
	__u32 value;
	bool timed;
	__u32 before; /* the word before the futex */
	__u32 words[5]; /* from the futex on */
};

static __always_inline __u32 futex_command(const struct futex_call *call)
{
	return call->operation % FUTEX_PRIVATE;
}

/* Rust's standard library always makes this call. glibc adds a clock when it has no timeout. */
static __always_inline bool is_rusts_call(const struct futex_call *call)
{
	return call->operation == (FUTEX_WAIT_BITSET | FUTEX_PRIVATE) && !call->timed;
}

/* The start of CPython's struct _gil_runtime_state. A pthread_cond_t follows. */
struct python_gil {
	__u64 interval_us;
	__u64 last_holder;
	__u32 locked;
	__u32 padding;
	__u64 switches;
};

static __always_inline bool is_gil(const struct python_gil *gil)
{
	return gil->interval_us && gil->interval_us < TID_LIMIT &&
	       is_user_pointer(gil->last_holder) && gil->locked <= 1 && !gil->padding &&
	       gil->switches && !(gil->switches >> 40);
}

/* From Python 3.11, a PyThreadState has its pthread_t and then its tid, at one of two offsets. */
static __always_inline __u32 python_tid(struct sleeper sleeper, __u64 thread_state)
{
	__u64 words[4] = { 0 };

	read_memory(sleeper, words, sizeof(words), thread_state + 136);
	if (is_user_pointer(words[0]) && is_tid(words[1]))
		return words[1];
	return is_user_pointer(words[2]) && is_tid(words[3]) ? words[3] : 0;
}

/* The futex is 40 bytes into the condition variable, and 32 from glibc 2.41. */
static __always_inline bool find_gil(struct sleeper sleeper, const struct futex_call *call,
				     struct lock_wait_record *wait)
{
	__u64 words[5] = { 0 }, start = (call->address & ~7ULL) - 40 - sizeof(struct python_gil);
	struct python_gil gil;

	read_memory(sleeper, words, sizeof(words), start);
	__builtin_memcpy(&gil, words, sizeof(gil));
	if (!is_gil(&gil)) {
		__builtin_memcpy(&gil, words + 1, sizeof(gil));
		start += sizeof(*words);
	}
	if (!is_gil(&gil))
		return false;
	wait->kind = LOCK_KIND_GIL;
	wait->address = start;
	if (gil.locked)
		set_owner(sleeper, wait, python_tid(sleeper, gil.last_holder));
	return true;
}

/* pthread_mutex_t starts with __lock, __count, __owner, __nusers and __kind. */
static __always_inline bool find_glibc_mutex(struct sleeper sleeper, const struct futex_call *call,
					     struct lock_wait_record *wait)
{
	const __u32 *words = call->words;
	bool robust = call->value == (words[2] | FUTEX_WAITERS);

	if ((call->value != MUTEX_CONTENDED && !robust) || is_rusts_call(call) ||
	    words[1] >= COUNT_LIMIT || !is_tid(words[2]) || !words[3] || words[3] >= COUNT_LIMIT ||
	    words[4] >= 1024)
		return false;
	wait->kind = LOCK_KIND_MUTEX;
	set_owner(sleeper, wait, words[2]);
	return true;
}

/*
 * pthread_rwlock_t starts with __readers, __writers, __wrphase_futex, __writers_futex, two unused
 * words and __cur_writer. Either futex is waited on with the value 2 or 3.
 */
static __always_inline bool find_glibc_rwlock(struct sleeper sleeper, const struct futex_call *call,
					      struct lock_wait_record *wait)
{
	const __u32 write_locked = 2;
	__u64 start = (call->address & ~7ULL) - 8;
	struct {
		__u32 readers, writers, phase_futex, writers_futex, unused[2], writer;
	} lock = { 0 };

	if (futex_command(call) != FUTEX_WAIT_BITSET || is_rusts_call(call) ||
	    (call->value | 1) != 3)
		return false;
	read_memory(sleeper, &lock, sizeof(lock), start);
	if (!(lock.readers & write_locked) || lock.readers / 8 >= COUNT_LIMIT ||
	    lock.phase_futex > 3 || (lock.writers_futex | 2) != 3 || lock.unused[0] ||
	    lock.unused[1])
		return false;
	wait->kind = LOCK_KIND_RWLOCK;
	wait->address = start;
	set_owner(sleeper, wait, lock.writer);
	return true;
}

/*
 * musl sets the top bit of a lock's word and counts the waiters in the next. So does its semaphore,
 * whose third word is FUTEX_PRIVATE exactly if the futex is private; a rwlock's is the opposite.
 */
static __always_inline bool find_musl_lock(struct sleeper sleeper, const struct futex_call *call,
					   struct lock_wait_record *wait)
{
	const __u32 busy = 16, checks_owner = 3, type = call->before;
	__u32 holders = call->value & ~FUTEX_WAITERS;

	if (futex_command(call) != FUTEX_WAIT || !(call->value & FUTEX_WAITERS) ||
	    !call->words[1] || call->words[1] >= COUNT_LIMIT)
		return false;
	if (!holders || (call->value == ~0U && call->words[2] == (call->operation & FUTEX_PRIVATE)))
		return true;

	/* Only a mutex has its futex in its second word. */
	if (call->address % 8 == 4 && type < 256) {
		wait->kind = LOCK_KIND_MUTEX;
		wait->address -= 4;
		if (holders != busy || type & checks_owner)
			set_owner(sleeper, wait, holders & FUTEX_TID_MASK);
		return true;
	}
	if (call->value == ~0U || holders < COUNT_LIMIT)
		wait->kind = LOCK_KIND_RWLOCK;
	return true;
}

/* The low 30 bits count the readers, or are all set for a writer. The top two show waiters. */
static __always_inline bool is_rust_rwlock_state(__u32 state)
{
	__u32 holders = state & FUTEX_TID_MASK;

	return state > FUTEX_TID_MASK && (holders == FUTEX_TID_MASK || (holders && holders < 256));
}

/* Readers wait on the state, and writers on a counter after it. A parked thread waits on ~0. */
static __always_inline bool find_rust_rwlock(const struct futex_call *call,
					     struct lock_wait_record *wait)
{
	__u32 state = call->value;

	if (!is_rusts_call(call))
		return false;
	if (call->before & FUTEX_WAITERS && is_rust_rwlock_state(call->before) && state != ~0U) {
		state = call->before;
		wait->address -= 4;
	}
	if (!is_rust_rwlock_state(state))
		return false;
	wait->kind = LOCK_KIND_RWLOCK;
	wait->flags |= state == ~0U ? LOCK_WAIT_IF_KNOWN : 0;
	return true;
}

/*
 * Most other mutexes are a bare word that is waited on with the value 2. A condition variable's
 * counter can be 2 as well, and musl's always waits so, on a word in the waiter's own stack frame.
 */
static __always_inline bool find_bare_mutex(struct sleeper sleeper, const struct futex_call *call,
					    struct lock_wait_record *wait)
{
	const struct pt_regs___locks *regs = (void *)bpf_task_pt_regs(sleeper.task);
	bool plain = call->operation == (FUTEX_WAIT | FUTEX_PRIVATE);

	if (call->value != MUTEX_CONTENDED)
		return false;
	if (!plain || call->address - BPF_CORE_READ(regs, sp) >= 512) {
		wait->kind = LOCK_KIND_MUTEX;
		wait->flags |=
			plain || is_rusts_call(call) ? LOCK_WAIT_UNCONFIRMED : LOCK_WAIT_IF_KNOWN;
	}
	return true;
}

static __always_inline bool find_futex_lock(struct sleeper sleeper, struct futex_call *call,
					    struct lock_wait_record *wait)
{
	__u32 command = futex_command(call);

	wait->address = call->address;
	wait->flags = call->operation & FUTEX_PRIVATE ? 0 : LOCK_WAIT_SHARED;
	if (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2) {
		wait->kind = LOCK_KIND_MUTEX;
		set_owner(sleeper, wait, read_u32(sleeper, call->address) & FUTEX_TID_MASK);
		return true;
	}
	if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET)
		return false;
	if (command == FUTEX_WAIT_BITSET && call->timed && find_gil(sleeper, call, wait))
		return true;
	/* Idle pools end here. */
	if ((call->value | 1) != 3 && !(call->value & FUTEX_WAITERS) && !is_rusts_call(call))
		return false;
	call->before = read_u32(sleeper, call->address - 4);
	read_memory(sleeper, call->words, sizeof(call->words), call->address);
	return find_glibc_mutex(sleeper, call, wait) || find_glibc_rwlock(sleeper, call, wait) ||
	       find_musl_lock(sleeper, call, wait) || find_rust_rwlock(call, wait) ||
	       find_bare_mutex(sleeper, call, wait);
}
