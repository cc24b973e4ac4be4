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

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "getppid", call, 1, "ROUNDS" },
		{ "pipe", round_trip, 1, "ROUNDS" },
		{ 0 },
	};

	return run_scenario(scenarios, argc, argv);
}
