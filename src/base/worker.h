/* SPDX-License-Identifier: MIT */
/*
 * A thread for calls that another process can make slow, or block for good. Its owner waits for it
 * only up to a deadline, and leaves it behind if it does not end.
 */
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "base/error.h"

struct worker {
	pthread_t thread;
	pthread_mutex_t lock; /* over what the two threads share */
	pthread_cond_t changed;
	bool stopping;
};

/* The thread starts with every signal blocked. */
bool worker_start(struct worker *worker, const char *name, void *(*run)(void *), void *context,
		  GError **error);

/* With the lock held, waits for `changed`. False once the monotonic deadline has passed. */
bool worker_wait(struct worker *worker, uint64_t deadline_ns);

/* Sets `stopping` and signals `changed`. */
void worker_stop(struct worker *worker);
/* False if the thread is still running after this long; what it uses must then never be freed. */
bool worker_join(struct worker *worker, uint64_t timeout_ns);
