/* SPDX-License-Identifier: MIT */
/*
 * Built with -finstrument-functions. It calls serve() 20 times, each of which calls doze() twice.
 * It then forks behind LTTng's back, and the child calls doze() 7 times. Prints both pids.
 */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static __attribute__((noinline)) void doze(void)
{
	usleep(1000);
}

static __attribute__((noinline)) void serve(void)
{
	doze();
	doze();
}

int main(void)
{
	for (int i = 0; i < 20; i++)
		serve();

	pid_t child = fork();

	if (!child) {
		for (int i = 0; i < 7; i++)
			doze();
		_exit(0);
	}
	printf("%d %d\n", getpid(), child);
	return waitpid(child, NULL, 0) != child;
}
