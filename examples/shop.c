/* SPDX-License-Identifier: MIT */
/*
 * A shop that takes orders for a while, and counts them.
 *
 *	cc shop.c -o shop $(pkg-config --cflags --libs tracetop-counter)
 *	tracetop -T counters -b -- ./shop 10
 */
#include <stdlib.h>
#include <time.h>

#include <tracetop/counter.h>

TRACEPOINT_COUNTER(shop, orders, 0);
TRACEPOINT_COUNTER(shop, stock, 500);

int main(int argc, char **argv)
{
	const struct timespec pause = { .tv_nsec = 10000000 };
	long seconds = argc > 1 ? strtol(argv[1], NULL, 10) : 10;

	for (long order = 1; order <= seconds * 100; order++) {
		tracepoint_counter_inc(shop, orders, 1);
		tracepoint_counter_inc(shop, stock, -2);
		if (order % 250 == 0)
			tracepoint_counter_set(shop, stock, 500);
		nanosleep(&pause, NULL);
	}
	tracepoint_counter_flush(shop, orders);
	return 0;
}
