/* SPDX-License-Identifier: MIT */
/* Times an increment against an uncontended locked add, and fails above the promised ratio. */
#include <stdio.h>

#include <tracetop/counter.h>

#include "base/clock.h"

#define ADDS 20000000
#define ROUNDS 15
#define PROMISED_RATIO 0.6

TRACEPOINT_COUNTER(bench, adds, 0);

static double time_increment(void)
{
	uint64_t start_ns = clock_now_ns();

	for (int i = 0; i < ADDS; i++)
		tracepoint_counter_inc(bench, adds, 1);
	return (double)(clock_now_ns() - start_ns) / ADDS;
}

static double time_locked_add(void)
{
	volatile int64_t total = 0;
	uint64_t start_ns = clock_now_ns();

	for (int i = 0; i < ADDS; i++)
		__atomic_fetch_add(&total, 1, __ATOMIC_SEQ_CST);
	return (double)(clock_now_ns() - start_ns) / ADDS;
}

static double least(double a, double b)
{
	return a < b ? a : b;
}

int main(void)
{
	double increment_ns = time_increment(), locked_ns = time_locked_add();

	for (int round = 1; round < ROUNDS; round++) {
		increment_ns = least(increment_ns, time_increment());
		locked_ns = least(locked_ns, time_locked_add());
	}
	printf("increment   %.2f ns\nlocked add  %.2f ns\nratio       %.2f (promised: under %.1f)\n",
	       increment_ns, locked_ns, increment_ns / locked_ns, PROMISED_RATIO);
	return increment_ns / locked_ns >= PROMISED_RATIO;
}
