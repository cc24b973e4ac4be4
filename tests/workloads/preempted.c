/* SPDX-License-Identifier: MIT */
/*
 * Many processes on one CPU hit one kind of tracepoint a known number of times, while a real-time
 * thread preempts them wherever they are, inside the probes too.
 */
#include <pthread.h>
#include <sys/wait.h>

#include "workloads/common.h"

static void *preempt(void *unused)
{
	must(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 }));
	for (;;)
		sleep_until(in_ms(1));
	return unused;
}

static void crowd(char **args, void (*hit)(int fd, long round), int fd)
{
	pthread_t preempter;
	int gate[2], status;

	pin(last_cpu());
	must(pipe(gate));
	for (long child = 0; child < number(args[0]); child++) {
		if (must(fork()))
			continue;
		name_self("crowd");
		close(gate[1]);
		must(read(gate[0], &status, 1));
		for (long round = 0, rounds = number(args[1]); round < rounds; round++)
			hit(fd, round);
		_exit(0);
	}
	errno = pthread_create(&preempter, NULL, preempt, NULL);
	must(-errno);
	close(gate[1]);
	while (wait(&status) > 0)
		must(status ? -1 : 0);
}

static void write_byte(int fd, long round)
{
	must(write(fd, &round, 1));
}

static void read_block(int fd, long round)
{
	static char block[4096] __attribute__((aligned(4096)));

	must(pread(fd, block, sizeof(block), round % 1000 * 2 * (long)sizeof(block)));
}

static void rename_self(int fd __attribute__((unused)), long round)
{
	name_self(round % 2 ? "crowd-odd" : "crowd-even");
}

static void writes(char **args)
{
	crowd(args, write_byte, must(open("/dev/null", O_WRONLY)));
}

static void reads(char **args)
{
	crowd(args, read_block, must(open(args[2], O_RDONLY | O_DIRECT)));
}

static void renames(char **args)
{
	crowd(args, rename_self, -1);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "writes", writes, 2, "PROCESSES COUNT" },
		{ "reads", reads, 3, "PROCESSES COUNT DISK" },
		{ "renames", renames, 2, "PROCESSES COUNT" },
		{ 0 },
	};

	return run_scenario(scenarios, argc, argv);
}
