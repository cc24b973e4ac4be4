/* SPDX-License-Identifier: MIT */
/*
 * Starts, joins and waits for threads, with deadlines. Most code wants worker.h, which is built on
 * this. The caller owns the thread, the condition and the lock.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* The thread starts with all signals but faults blocked. Returns an errno, or 0. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *context);
/* False if the thread is still running after this long; what it uses must then never be freed. */
bool thread_join_within(pthread_t thread, uint64_t timeout_ns);

/* A condition for thread_wait_until(). */
void thread_condition_init(pthread_cond_t *condition);
/* With the lock held. False once clock_now_ns() has passed the deadline. */
bool thread_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline_ns);
