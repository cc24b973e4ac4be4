/* SPDX-License-Identifier: MIT */
/* Loads whose figures the kernel counts by itself, or that are known. */
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "common.h"

#define BLOCK_BYTES 65536

static void work(const char *path)
{
	static char block[BLOCK_BYTES];
	const size_t size = 8 << 20;
	int zero = must(open("/dev/zero", O_RDONLY)), file = must(creat(path, 0600));

	name_self("worker");
	for (int i = 0; i < 48; i++)
		must(read(zero, block, sizeof(block)));
	for (int i = 0; i < 32; i++)
		must(write(file, block, sizeof(block)));
	while (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) < 250 * NS_PER_MS) {
		char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				    -1, 0);

		for (size_t at = 0; at < size; at += 4096)
			memory[at] = 1;
		munmap(memory, size);
		spin_until(in_ms(3));
	}
}

/* A child does I/O and takes faults. Its parent prints what the kernel counted for it. */
static void counted(char **args)
{
	pid_t child = must(fork());
	struct rusage usage;
	siginfo_t info;
	char path[64], name[64], value[32];

	if (!child) {
		work(args[0]);
		_exit(0);
	}
	/* A zombie's counts are final, and can still be read. */
	must(waitid(P_PID, child, &info, WEXITED | WNOWAIT));
	snprintf(path, sizeof(path), "/proc/%d/io", child);

	FILE *io = fopen(path, "r");

	printf("{\"pid\": %d", child);
	while (io && fscanf(io, " %63[^:]: %31s", name, value) == 2)
		printf(", \"%s\": %s", name, value);
	if (io)
		fclose(io);
	must(wait4(child, NULL, 0, &usage));
	printf(", \"minor_faults\": %ld, \"major_faults\": %ld, \"user_us\": %ld, \"system_us\": %ld}\n",
	       usage.ru_minflt, usage.ru_majflt,
	       (long)(usage.ru_utime.tv_sec * 1000000 + usage.ru_utime.tv_usec),
	       (long)(usage.ru_stime.tv_sec * 1000000 + usage.ru_stime.tv_usec));
}

/* Each round trip moves 3 bytes to a child on the same CPU, and 2 bytes back. */
static void round_trips(char **args)
{
	int down[2], up[2];
	char bytes[3] = "";

	pin(last_cpu());
	must(pipe(down));
	must(pipe(up));

	pid_t child = must(fork());

	for (long left = number(args[0]); left > 0; left--) {
		must(child ? write(down[1], bytes, 3) : read(down[0], bytes, 3));
		must(child ? read(up[0], bytes, 2) : write(up[1], bytes, 2));
	}
	if (!child)
		_exit(0);
	must(waitpid(child, NULL, 0));
	printf("{\"pid\": %d}\n", child);
}

/* Each datagram to its own socket takes one NET_RX softirq, which wakes nobody. */
static void datagrams(char **args)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, { 0 } };
	socklen_t size = sizeof(address);
	int fd = must(socket(AF_INET, SOCK_DGRAM, 0));
	char byte = 0;

	must(bind(fd, (struct sockaddr *)&address, size));
	must(getsockname(fd, (struct sockaddr *)&address, &size));
	must(connect(fd, (struct sockaddr *)&address, size));
	for (long left = number(args[0]); left > 0; left--) {
		must(send(fd, &byte, 1, 0));
		must(recv(fd, &byte, 1, 0));
	}
	printf("{\"pid\": %d}\n", getpid());
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "counted", counted, 1, "FILE" },
		{ "round-trips", round_trips, 1, "COUNT" },
		{ "datagrams", datagrams, 1, "COUNT" },
		{ 0 },
	};

	return run_scenario(scenarios, argc, argv);
}
