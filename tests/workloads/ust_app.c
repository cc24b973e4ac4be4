/* SPDX-License-Identifier: MIT */
/*
 * Emits known LTTng-UST events. Its arguments are steps, done in order:
 *
 *	spans N		N times work:begin, 1 ms of CPU time, 3 ms of sleep, work:end
 *	tracef N	lttng_ust_tracef:event, "message 1 of N é" to "message N of N é"
 *	ticks N		work:tick with the numbers 1 to N, flat out; prints how many a second
 *	paced N		the same at 2.2 million a second
 *	slow N		the same, one every 10 ms
 *	bytes N		one work:bytes of that size
 *	die		is killed between reserving an event and committing it
 *	wait		prints "waiting" and reads a line
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <lttng/tracef.h>

#include "ust_events.h"

#include "base/clock.h"

static void spans(long count)
{
	for (int id = 1; id <= count; id++) {
		lttng_ust_tracepoint(work, begin, id);
		uint64_t until_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + NS_PER_MS;

		while (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns)
			;
		usleep(3000);
		lttng_ust_tracepoint(work, end, id);
	}
}

static void messages(long count)
{
	for (long i = 1; i <= count; i++)
		lttng_ust_tracef("message %ld of %ld é", i, count);
}

static void emit_ticks(long count, uint64_t period_ns)
{
	uint64_t start_ns = clock_now_ns();

	for (long i = 1; i <= count; i++) {
		lttng_ust_tracepoint(work, tick, i);
		while (i % 256 == 0 && clock_now_ns() - start_ns < i * period_ns)
			;
	}
	printf("%.0f\n", (double)count * NS_PER_S / (double)(clock_now_ns() - start_ns));
}

static void ticks(long count)
{
	emit_ticks(count, 0);
}

static void paced(long count)
{
	emit_ticks(count, 454);
}

static void slow(long count)
{
	for (long i = 1; i <= count; i++) {
		lttng_ust_tracepoint(work, tick, i);
		usleep(10000);
	}
}

static void bytes(long size)
{
	char *data = malloc(size);

	memset(data, 'x', size);
	lttng_ust_tracepoint(work, bytes, data, size);
	free(data);
}

static void kill_self(int number)
{
	(void)number;
	(void)raise(SIGKILL);
}

/* The payload is read only once its room has been reserved. */
static void die(void)
{
	(void)signal(SIGSEGV, kill_self);
	lttng_ust_tracepoint(work, bytes,
			     mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 64);
}

static void await_line(void)
{
	puts("waiting");
	for (int c = 0; c != '\n' && c != EOF;)
		c = getchar();
}

static const struct step {
	const char *name;
	void (*counted)(long count);
	void (*plain)(void);
} steps[] = {
	{ "spans", spans, NULL }, { "tracef", messages, NULL }, { "ticks", ticks, NULL },
	{ "paced", paced, NULL }, { "slow", slow, NULL },	{ "bytes", bytes, NULL },
	{ "die", NULL, die },	  { "wait", NULL, await_line }, { NULL, NULL, NULL },
};

int main(int argc, char **argv)
{
	alarm(120);
	setlinebuf(stdout);
	for (int i = 1; i < argc; i++) {
		const struct step *step = steps;

		while (step->name && strcmp(step->name, argv[i]) != 0)
			step++;
		if (step->plain)
			step->plain();
		else if (step->counted && ++i < argc)
			step->counted(strtol(argv[i], NULL, 10));
		else
			return 2;
	}
	return 0;
}
