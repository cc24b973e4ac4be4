/* SPDX-License-Identifier: MIT */
#include "base/worker.h"

#include "base/thread.h"

bool worker_start(struct worker *worker, const char *name, void *(*run)(void *), void *context,
		  GError **error)
{
	int failure;

	pthread_mutex_init(&worker->lock, NULL);
	thread_condition_init(&worker->changed);
	failure = thread_start(&worker->thread, run, context);
	if (failure)
		return error_set(error, ERROR_FAILED, "cannot start a thread: %s",
				 g_strerror(failure));
	pthread_setname_np(worker->thread, name);
	return true;
}

bool worker_wait(struct worker *worker, uint64_t deadline_ns)
{
	return thread_wait_until(&worker->changed, &worker->lock, deadline_ns);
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
	if (!thread_join_within(worker->thread, timeout_ns))
		return false;
	pthread_cond_destroy(&worker->changed);
	pthread_mutex_destroy(&worker->lock);
	return true;
}
