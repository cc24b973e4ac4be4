/* SPDX-License-Identifier: MIT */
/* The work whose slowdown is measured. Each scenario prints the nanoseconds that one round took. */
#include <sys/syscall.h>
#include <sys/wait.h>

#include "../tests/workloads/common.h"

static void report(uint64_t start_ns, long rounds)
{
	printf("%.1f\n", (double)(clock_now_ns() - start_ns) / (double)rounds);
}

static void call(char **args)
{
	long rounds = number(args[0]);

	pin(last_cpu());

	uint64_t start_ns = clock_now_ns();

	for (long i = 0; i < rounds; i++)
		syscall(SYS_getppid);
	report(start_ns, rounds);
}

/* Both ends on one CPU: four syscalls, two wake-ups and two switches. */
static void round_trip(char **args)
{
	long rounds = number(args[0]);
	int there[2], back[2];
	char byte = 0;

	pin(last_cpu());
	must(pipe(there));
	must(pipe(back));
	if (!must(fork())) {
		for (long i = 0; i < rounds; i++) {
			must(read(there[0], &byte, 1));
			must(write(back[1], &byte, 1));
		}
		_exit(0);
	}

	uint64_t start_ns = clock_now_ns();

	for (long i = 0; i < rounds; i++) {
		must(write(there[1], &byte, 1));
		must(read(back[0], &byte, 1));
	}
	report(start_ns, rounds);
	wait(NULL);
}

/*
 * Times a burst of arithmetic every 10 ms. It makes no syscall meanwhile, so no tracer slows it,
 * but a neighbour on the same core of the host does.
 */
static void gauge(char **args)
{
	for (uint64_t end_ns = in_ms(number(args[0])); clock_now_ns() < end_ns; usleep(10000)) {
		uint64_t a = 0, b = 0, c = 0, d = 0, e = 0, f = 0, start_ns = clock_now_ns();

		for (uint64_t i = 0; i < 60000; i++) {
			a += i, b ^= i, c += i, d ^= i, e += i, f -= i;
			__asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f));
		}
		report(start_ns, 1);
		fflush(stdout);
	}
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "getppid", call, 1, "ROUNDS" },
		{ "pipe", round_trip, 1, "ROUNDS" },
		{ "gauge", gauge, 1, "MS" },
		{ 0 },
	};

	return run_scenario(scenarios, argc, argv);
}
