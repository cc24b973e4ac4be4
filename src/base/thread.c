/* SPDX-License-Identifier: MIT */
#include "base/thread.h"

#include <signal.h>

#include "base/clock.h"

static struct timespec timespec_of(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S) };
}

int thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
	static const int faults[] = { SIGBUS, SIGSEGV, SIGFPE, SIGILL, SIGTRAP, SIGSYS };
	sigset_t all, before;
	int failure;

	sigfillset(&all);
	/* A fault whose signal is blocked kills the process without running its handler. */
	for (size_t i = 0; i < sizeof(faults) / sizeof(*faults); i++)
		sigdelset(&all, faults[i]);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	failure = pthread_create(thread, NULL, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return failure;
}

bool thread_join_within(pthread_t thread, uint64_t timeout_ns)
{
	if (timeout_ns == UINT64_MAX)
		return !pthread_join(thread, NULL);

	struct timespec deadline = timespec_of(clock_read_ns(CLOCK_REALTIME) + timeout_ns);

	if (!pthread_timedjoin_np(thread, NULL, &deadline))
		return true;
	pthread_detach(thread);
	return false;
}

void thread_condition_init(pthread_cond_t *condition)
{
	pthread_condattr_t attributes;

	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(condition, &attributes);
	pthread_condattr_destroy(&attributes);
}

bool thread_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline_ns)
{
	if (deadline_ns == UINT64_MAX)
		return !pthread_cond_wait(condition, lock);

	struct timespec deadline = timespec_of(deadline_ns);

	return !pthread_cond_timedwait(condition, lock, &deadline);
}
