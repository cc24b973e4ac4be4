/* SPDX-License-Identifier: MIT */
/* What the kernel workloads share. Each prints what it knows it did, as one JSON object. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"

#define must(call) must_at((long)(call), #call)

static inline long must_at(long result, const char *call)
{
	if (result < 0) {
		fprintf(stderr, "%s: %s\n", call, strerror(errno));
		_exit(1);
	}
	return result;
}

static inline void name_self(const char *name)
{
	prctl(PR_SET_NAME, name);
}

static inline void pin(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	must(sched_setaffinity(0, sizeof(set), &set));
}

static inline int last_cpu(void)
{
	cpu_set_t set;
	int cpu = CPU_SETSIZE - 1;

	must(sched_getaffinity(0, sizeof(set), &set));
	while (!CPU_ISSET(cpu, &set))
		cpu--;
	return cpu;
}

static inline void spin_until(uint64_t time_ns)
{
	while (clock_now_ns() < time_ns)
		;
}

static inline void sleep_until(uint64_t time_ns)
{
	struct timespec until = { (time_t)(time_ns / NS_PER_S), (long)(time_ns % NS_PER_S) };

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
		;
}

static inline uint64_t in_ms(long ms)
{
	return clock_now_ns() + (uint64_t)ms * NS_PER_MS;
}

/* Returns once a thread is off its CPU inside a syscall. Until then, /proc says "running". */
static inline void await_syscall(pid_t tid, long syscall_number)
{
	uint64_t deadline_ns = in_ms(20000);
	char path[64], text[32];

	snprintf(path, sizeof(path), "/proc/%d/syscall", tid);
	while (clock_now_ns() < deadline_ns) {
		int fd = must(open(path, O_RDONLY));

		text[must(read(fd, text, sizeof(text) - 1))] = '\0';
		close(fd);
		if (text[0] != 'r' && strtol(text, NULL, 10) == syscall_number)
			return;
		sleep_until(in_ms(1));
	}
	fprintf(stderr, "thread %d never slept in syscall %ld\n", tid, syscall_number);
	_exit(1);
}

struct scenario {
	const char *name;
	void (*run)(char **args);
	int arg_count;
	const char *usage;
};

static inline long number(const char *text)
{
	return strtol(text, NULL, 10);
}

static inline int run_scenario(const struct scenario *scenarios, int argc, char **argv)
{
	for (const struct scenario *scenario = scenarios; scenario->name; scenario++) {
		if (argc == scenario->arg_count + 2 && !strcmp(argv[1], scenario->name)) {
			setvbuf(stdout, NULL, _IOLBF, 0);
			scenario->run(argv + 2);
			return 0;
		}
	}
	for (const struct scenario *scenario = scenarios; scenario->name; scenario++)
		fprintf(stderr, "usage: %s %s %s\n", argv[0], scenario->name, scenario->usage);
	return 2;
}
