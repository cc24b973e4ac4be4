/* SPDX-License-Identifier: MIT */
/*
 * A thread for work that can be slow or block for good, with a queue of jobs to it and a queue of
 * results from it. The owner embeds the struct, which starts as zeroes. A job or a result is any
 * non-NULL pointer, and belongs to whoever took it from the queue.
 */
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "base/error.h"

/* As a deadline, a timeout or a limit. */
#define WORKER_UNLIMITED UINT64_MAX

struct worker {
	pthread_t thread;
	pthread_mutex_t lock; /* guards what follows, and whatever else the two threads share */
	pthread_cond_t changed;
	bool stopping;
	bool awaits_room; /* the worker is in worker_reply() */
	GQueue jobs;
	GQueue results;
};

/* ---- The owner's thread. Only worker_await_result() and worker_join() wait. ---- */

/* The thread starts with all signals but faults blocked. `name` has at most 15 bytes. */
bool worker_start(struct worker *worker, const char *name, void *(*run)(void *), void *context,
		  GError **error);
/* Queues a job, unless `limit` jobs are queued already. */
bool worker_send(struct worker *worker, void *job, uint64_t limit);
/* The oldest result, or NULL. */
void *worker_take_result(struct worker *worker);
/* The same, but waits for one until the deadline, a time of clock_now_ns(). */
void *worker_await_result(struct worker *worker, uint64_t deadline_ns);
/* Sets `stopping`, and ends every wait of the worker. */
void worker_stop(struct worker *worker);
/*
 * If it returns true, the lock is gone, and what is left in the two queues is the owner's to free.
 * Otherwise the thread is still running, and nothing that it uses may ever be freed.
 */
bool worker_join(struct worker *worker, uint64_t timeout_ns);

/* ---- The worker's thread. Deadlines are times of clock_now_ns(). ---- */

/* The oldest job. NULL if there is none by the deadline, or none is left after worker_stop(). */
void *worker_take_job(struct worker *worker, uint64_t deadline_ns);
/* Queues a result, and then waits until fewer than `limit` are queued or `stopping` is set. */
void worker_reply(struct worker *worker, void *result, uint64_t limit);
bool worker_is_stopping(struct worker *worker);

/* ---- Either thread ---- */

/* With the lock held, waits for `changed`. False once the deadline has passed. */
bool worker_wait(struct worker *worker, uint64_t deadline_ns);
