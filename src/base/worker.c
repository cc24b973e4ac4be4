/* SPDX-License-Identifier: MIT */
#include "base/worker.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include "base/limits.h"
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
				 limits_strerror(failure));
	pthread_setname_np(worker->thread, name);
	return true;
}

bool worker_wait(struct worker *worker, uint64_t deadline_ns)
{
	return thread_wait_until(&worker->changed, &worker->lock, deadline_ns);
}

bool worker_send(struct worker *worker, void *job, uint64_t limit)
{
	pthread_mutex_lock(&worker->lock);

	bool has_room = worker->jobs.length < limit;

	if (has_room)
		g_queue_push_tail(&worker->jobs, job);
	pthread_mutex_unlock(&worker->lock);
	/* With the lock still held, the worker would wake only to sleep on that. */
	if (has_room)
		pthread_cond_broadcast(&worker->changed);
	return has_room;
}

void *worker_take_job(struct worker *worker, uint64_t deadline_ns)
{
	pthread_mutex_lock(&worker->lock);
	while (!worker->jobs.length && !worker->stopping && deadline_ns &&
	       worker_wait(worker, deadline_ns))
		continue;

	void *job = g_queue_pop_head(&worker->jobs);

	pthread_mutex_unlock(&worker->lock);
	return job;
}

void worker_reply(struct worker *worker, void *result, uint64_t limit)
{
	pthread_mutex_lock(&worker->lock);
	g_queue_push_tail(&worker->results, result);
	pthread_cond_broadcast(&worker->changed);
	worker->awaits_room = true;
	while (worker->results.length >= limit && !worker->stopping)
		worker_wait(worker, WORKER_UNLIMITED);
	worker->awaits_room = false;
	pthread_mutex_unlock(&worker->lock);
}

void *worker_take_result(struct worker *worker)
{
	return worker_await_result(worker, 0);
}

void *worker_await_result(struct worker *worker, uint64_t deadline_ns)
{
	pthread_mutex_lock(&worker->lock);
	while (!worker->results.length && deadline_ns && worker_wait(worker, deadline_ns))
		continue;

	void *result = g_queue_pop_head(&worker->results);

	if (result && worker->awaits_room)
		pthread_cond_broadcast(&worker->changed);
	pthread_mutex_unlock(&worker->lock);
	return result;
}

bool worker_is_stopping(struct worker *worker)
{
	pthread_mutex_lock(&worker->lock);

	bool stopping = worker->stopping;

	pthread_mutex_unlock(&worker->lock);
	return stopping;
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
	if (!thread_join_within(worker->thread, timeout_ns)) {
#ifdef __SANITIZE_ADDRESS__
		/* The owner leaves it behind on purpose, with all that it refers to. */
		__lsan_ignore_object(worker);
#endif
		return false;
	}
	pthread_cond_destroy(&worker->changed);
	pthread_mutex_destroy(&worker->lock);
	return true;
}
