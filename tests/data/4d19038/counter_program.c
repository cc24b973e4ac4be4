/* SPDX-License-Identifier: MIT */
/*
 * Uses every macro of the counter header beside it, and so every symbol of the library. It prints
 * "waiting" once its counters have their last values, and ends when its standard input does.
 */
#include <pthread.h>
#include <stdio.h>

#include "tracetop/counter.h"

TRACEPOINT_COUNTER_EXTERN(old, added);
TRACEPOINT_COUNTER(old, added, 5);
TRACEPOINT_COUNTER(old, assigned, 0);
TRACEPOINT_COUNTER(old, untouched, -7);

static void *add(void *unused)
{
	for (int i = 0; i < 1000; i++)
		tracepoint_counter_inc(old, added, 3);
	return unused;
}

int main(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, add, NULL))
		return 1;
	add(NULL);
	pthread_join(thread, NULL);
	tracepoint_counter_flush(old, added);

	tracepoint_counter_inc(old, assigned, 99);
	tracepoint_counter_set(old, assigned, 5000000000);
	tracepoint_counter_inc(old, assigned, -1);

	puts("waiting");
	fflush(stdout);
	while (getchar() != EOF)
		;
	return 0;
}
