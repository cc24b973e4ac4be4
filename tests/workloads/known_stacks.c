/* SPDX-License-Identifier: MIT */
/* Programs whose stacks are known. Each prints a line once it is under way, and stops by itself. */
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "common.h"

#define LIFETIME_MS 90000
#define ROUNDS_IN_A_UNIT 200000

/* The compiler must not inline these, so each has a frame of its own. */
#define OWN_FRAME __attribute__((noinline))
/* After a call, this keeps the call from becoming a jump. */
#define STAY_ON_THE_STACK() __asm__ volatile("")

static uint64_t thread_time_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (uint64_t)time.tv_sec * NS_PER_S + time.tv_nsec;
}

#define SPIN(rounds)                             \
	for (long left = (rounds); left; left--) \
	__asm__ volatile("")

static OWN_FRAME void three_quarters(long rounds)
{
	SPIN(3 * rounds);
}

static OWN_FRAME void one_quarter(long rounds)
{
	SPIN(rounds);
}

/* The rounds vary, so that the sampler cannot fall in step with them. */
static OWN_FRAME void alternate(char **args)
{
	uint64_t end_ns = number(args[0]) * NS_PER_MS, spent_ns[2] = { 0 };

	puts("{}");
	for (uint64_t turn = 0, now_ns = thread_time_ns(); now_ns < end_ns; turn++) {
		long rounds = ROUNDS_IN_A_UNIT + (long)(turn / 2 * 7919 % ROUNDS_IN_A_UNIT);
		uint64_t start_ns = now_ns;

		(turn % 2 ? one_quarter : three_quarters)(rounds);
		now_ns = thread_time_ns();
		spent_ns[turn % 2] += now_ns - start_ns;
	}
	printf("{\"three_quarters\": %llu, \"one_quarter\": %llu}\n",
	       (unsigned long long)spent_ns[0], (unsigned long long)spent_ns[1]);
}

static OWN_FRAME void poll_for_events(char **args)
{
	int fd = must(epoll_create1(0));
	struct epoll_event event;

	(void)args;
	puts("{}");
	for (uint64_t end_ns = in_ms(LIFETIME_MS); clock_now_ns() < end_ns;)
		for (int i = 0; i < 1000; i++)
			must(epoll_wait(fd, &event, 1, 0));
}

/* As busy in recv as a poll loop, but every call gets a message. */
static OWN_FRAME void pass_messages(char **args)
{
	char byte = 0;
	int fds[2];

	(void)args;
	must(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, fds));
	puts("{}");
	for (uint64_t end_ns = in_ms(LIFETIME_MS); clock_now_ns() < end_ns;) {
		must(send(fds[0], &byte, 1, 0));
		must(recv(fds[1], &byte, 1, 0));
	}
}

static OWN_FRAME void *nap_often(void *unused)
{
	for (uint64_t end_ns = in_ms(LIFETIME_MS); clock_now_ns() < end_ns;)
		usleep(20000);
	return unused;
}

static OWN_FRAME void sleep_for_long(void)
{
	sleep(LIFETIME_MS / 1000);
	STAY_ON_THE_STACK();
}

static OWN_FRAME void sleep_in_two_ways(char **args)
{
	pthread_t thread;

	(void)args;
	pthread_create(&thread, NULL, nap_often, NULL);
	puts("{}");
	sleep_for_long();
	STAY_ON_THE_STACK();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "alternate", alternate, 1, "CPU-MS" },
		{ "poll", poll_for_events, 0, "" },
		{ "messages", pass_messages, 0, "" },
		{ "sleep", sleep_in_two_ways, 0, "" },
		{ 0 },
	};

	return run_scenario(scenarios, argc, argv);
}
