/* SPDX-License-Identifier: MIT */
#include "ingest/apps/worker.h"

#include <signal.h>

#include "base/clock.h"

static struct timespec timespec_of(uint64_t ns)
{
	return (struct timespec){ ns / NS_PER_S, ns % NS_PER_S };
}

bool worker_start(struct worker *worker, const char *name, void *(*run)(void *), void *context,
		  GError **error)
{
	pthread_condattr_t attributes;
	sigset_t all, before;
	int failure;

	pthread_mutex_init(&worker->lock, NULL);
	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&worker->changed, &attributes);
	pthread_condattr_destroy(&attributes);

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	failure = pthread_create(&worker->thread, NULL, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (failure)
		return error_set(error, ERROR_FAILED, "cannot start a thread: %s",
				 g_strerror(failure));
	pthread_setname_np(worker->thread, name);
	return true;
}

bool worker_wait(struct worker *worker, uint64_t deadline_ns)
{
	struct timespec deadline = timespec_of(deadline_ns);

	return !pthread_cond_timedwait(&worker->changed, &worker->lock, &deadline);
}

void worker_stop(struct worker *worker)
{
	pthread_mutex_lock(&worker->lock);
	worker->stopping = true;
	pthread_cond_broadcast(&worker->changed);
	pthread_mutex_unlock(&worker->lock);
}

bool worker_join(struct worker *worker, uint64_t timeout_ns)
{
	struct timespec deadline = timespec_of(clock_read_ns(CLOCK_REALTIME) + timeout_ns);

	if (pthread_timedjoin_np(worker->thread, NULL, &deadline)) {
		pthread_detach(worker->thread);
		return false;
	}
	pthread_cond_destroy(&worker->changed);
	pthread_mutex_destroy(&worker->lock);
	return true;
}
