/* SPDX-License-Identifier: MIT */
/*
 * Moves the counter shop:orders, which starts at 0, by known amounts; shop:stock stays at 500. Its
 * arguments are steps, done in order:
 *
 *   add N       adds N at once
 *   set N       sets it
 *   flush       reports it as an LTTng-UST event
 *   slow N      adds 1, N times, 10 ms apart
 *   four N      four threads each add 1, N times, spread over a second or more
 *   churn N     N threads, one after the other, each add 1
 *   crowd N     N threads, all alive at once, each add 1000
 *   signals N   adds 1 until a signal handler has done so N times too; prints the total
 *   many N      loads N further counters, named 1 to N, and adds 1 to each
 *   fork        the child prints its pid and goes on; the parent waits, and skips past "exit"
 *   close       closes every descriptor above 2
 *   exec        runs itself again with the remaining steps
 *   wait        prints "waiting" and reads a line
 *   exit, kill  ends normally, or by SIGKILL
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <tracetop/counter.h>

TRACEPOINT_COUNTER(shop, orders, 0);
TRACEPOINT_COUNTER(shop, stock, 500);

static volatile sig_atomic_t handled;

static void *add_spread(void *count)
{
	for (long i = 0; i < (long)count; i++) {
		tracepoint_counter_inc(shop, orders, 1);
		if (i % ((long)count / 100 + 1) == 0)
			usleep(10000);
	}
	return NULL;
}

static void *add_one(void *unused)
{
	tracepoint_counter_inc(shop, orders, 1);
	return unused;
}

static void *add_together(void *barrier)
{
	tracepoint_counter_inc(shop, orders, 1);
	pthread_barrier_wait(barrier);
	for (int i = 1; i < 1000; i++)
		tracepoint_counter_inc(shop, orders, 1);
	return NULL;
}

static void run_threads(long count, void *(*body)(void *), void *argument)
{
	pthread_t *threads = calloc(count, sizeof(*threads));

	for (long i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, body, argument))
			abort();
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
}

static void crowd(long count)
{
	pthread_barrier_t barrier;

	pthread_barrier_init(&barrier, NULL, count);
	run_threads(count, add_together, &barrier);
}

static void on_alarm(int number)
{
	(void)number;
	tracepoint_counter_inc(shop, orders, 1);
	handled++;
}

static void race_with_signals(long count)
{
	struct sigaction action = { .sa_handler = on_alarm };
	long own = 0;

	sigaction(SIGALRM, &action, NULL);
	ualarm(100, 100);
	for (; handled < count; own++)
		tracepoint_counter_inc(shop, orders, 1);
	(void)signal(SIGALRM, SIG_IGN);
	ualarm(0, 0);
	printf("%ld\n", own + handled);
}

static void load_many(long count)
{
	static struct tracetop_counter counters[2000];
	static char names[2000][24];

	for (long i = 0; i < count && i < 2000; i++) {
		(void)snprintf(names[i], sizeof(names[i]), "%ld", i + 1);
		counters[i] = (struct tracetop_counter){ .provider = "many", .name = names[i] };
		tracetop_counter_load(&counters[i]);
		tracetop_counter_add(&counters[i], 1);
	}
}

static int do_counted(const char *step, long count)
{
	if (!strcmp(step, "add")) {
		tracepoint_counter_inc(shop, orders, count);
	} else if (!strcmp(step, "set")) {
		tracepoint_counter_set(shop, orders, count);
	} else if (!strcmp(step, "slow")) {
		for (; count--; usleep(10000))
			tracepoint_counter_inc(shop, orders, 1);
	} else if (!strcmp(step, "four")) {
		run_threads(4, add_spread, (void *)count);
	} else if (!strcmp(step, "churn")) {
		while (count--)
			run_threads(1, add_one, NULL);
	} else if (!strcmp(step, "crowd")) {
		crowd(count);
	} else if (!strcmp(step, "many")) {
		load_many(count);
	} else if (!strcmp(step, "signals")) {
		race_with_signals(count);
	} else {
		return 2;
	}
	return 0;
}

/* Returns the last step that this process is not to do. */
static char **split(char **step)
{
	if (!fork()) {
		alarm(120);
		printf("%d\n", getpid());
		return step;
	}
	wait(NULL);
	while (step[1] && strcmp(*step, "exit") != 0)
		step++;
	return step;
}

int main(int argc, char **argv)
{
	alarm(120);
	setlinebuf(stdout);
	for (char **step = argv + 1; argc && *step; step++) {
		if (!strcmp(*step, "flush")) {
			tracepoint_counter_flush(shop, orders);
		} else if (!strcmp(*step, "fork")) {
			step = split(step);
		} else if (!strcmp(*step, "close")) {
			closefrom(3);
		} else if (!strcmp(*step, "exec")) {
			*step = argv[0];
			return execv(argv[0], step);
		} else if (!strcmp(*step, "wait")) {
			puts("waiting");
			for (int c = 0; c != '\n' && c != EOF;)
				c = getchar();
		} else if (!strcmp(*step, "exit")) {
			break;
		} else if (!strcmp(*step, "kill")) {
			(void)raise(SIGKILL);
		} else if (!step[1] || do_counted(*step, strtol(step[1], NULL, 10))) {
			return 2;
		} else {
			step++;
		}
	}
	return 0;
}
