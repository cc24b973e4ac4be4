/* SPDX-License-Identifier: MIT */
/*
 * Work whose counts are known exactly, for the tests of each kernel. The children of "contend" and
 * "rename" stay asleep after the program has ended, so that /proc still has their final counts.
 * The caller kills them.
 */
#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/vhost.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "common.h"

#define CHILD_LIFETIME_S 600

static pid_t fork_child(const char *name)
{
	pid_t pid = must(fork());

	if (!pid) {
		name_self(name);
		alarm(CHILD_LIFETIME_S);
		close(STDOUT_FILENO);
		close(STDERR_FILENO);
	}
	return pid;
}

static void *sleep_for_good(void *unused)
{
	for (;;)
		syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
	return unused;
}

/* The kernel names a thread's syscall there only while the thread is off its CPU. */
static void wait_until_asleep_for_good(pid_t tid)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/syscall", tid);
	for (;;) {
		char text[32] = "";
		int fd = must(open(path, O_RDONLY));

		must(read(fd, text, sizeof(text) - 1));
		close(fd);
		if (number(text) == SYS_ppoll)
			return;
		sleep_until(in_ms(20));
	}
}

/* The file stays open, so that a source that reads its path from /proc finds it. */
static pid_t start_writer(const char *path, long calls)
{
	pid_t pid = fork_child("writer");

	if (pid)
		return pid;

	int fd = must(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600));

	for (long i = 0; i < calls; i++) {
		must(write(fd, "abc", 3));
		syscall(SYS_fchdir, -1);
	}
	sleep_for_good(NULL);
	return 0;
}

/* Preempts the writers wherever they are, inside a probe too if the kernel allows that. */
static pid_t start_preempter(long sleeps)
{
	pid_t pid = fork_child("preempter");

	if (pid)
		return pid;
	must(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 }));
	for (long i = 0; i < sleeps; i++)
		sleep_until(in_ms(1));
	sleep_for_good(NULL);
	return 0;
}

static void contend(char **args)
{
	pid_t pids[3];

	pin((int)number(args[0]));
	pids[0] = start_writer("first", number(args[1]));
	pids[1] = start_writer("second", number(args[1]));
	pids[2] = start_preempter(number(args[2]));
	for (int i = 0; i < 3; i++)
		wait_until_asleep_for_good(pids[i]);
	printf("{\"first\": %d, \"second\": %d, \"preempter\": %d}\n", pids[0], pids[1], pids[2]);
}

static void *report_tid_and_sleep(void *fd)
{
	pid_t tid = gettid();

	must(write(*(int *)fd, &tid, sizeof(tid)));
	return sleep_for_good(NULL);
}

/* The renamed thread never runs again, so no context switch carries its new name. */
static void rename_sleeper(char **args)
{
	int to_child[2], to_parent[2];
	pid_t pid, tid;

	must(pipe(to_child));
	must(pipe(to_parent));
	pid = fork_child("renamer");
	if (!pid) {
		pthread_t thread;
		char path[64];

		pthread_create(&thread, NULL, report_tid_and_sleep, &to_child[1]);
		must(read(to_child[0], &tid, sizeof(tid)));
		wait_until_asleep_for_good(tid);
		snprintf(path, sizeof(path), "/proc/self/task/%d/comm", tid);
		must(write(must(open(path, O_WRONLY)), args[0], strlen(args[0])));
		must(write(to_parent[1], &tid, sizeof(tid)));
		sleep_for_good(NULL);
	}
	must(read(to_parent[0], &tid, sizeof(tid)));
	printf("{\"renamer\": %d, \"renamed\": %d}\n", pid, tid);
}

/* Has the kernel start a polling thread for an io_uring and a vhost worker. Neither has user code.
 */
static void kernel_workers(char **args)
{
	struct io_uring_params params = { .flags = IORING_SETUP_SQPOLL, .sq_thread_idle = 50 };
	int ring = must(syscall(SYS_io_uring_setup, 1, &params));
	int vhost = must(open("/dev/vhost-net", O_RDWR));
	char *queue = mmap(NULL, params.sq_off.array + sizeof(__u32), PROT_READ | PROT_WRITE,
			   MAP_SHARED, ring, IORING_OFF_SQ_RING);

	(void)args;
	must(queue == MAP_FAILED ? -1 : 0);
	must(ioctl(vhost, VHOST_SET_OWNER));
	/* The one entry is all zeros, which is a no-op. */
	__atomic_store_n((__u32 *)(queue + params.sq_off.tail), 1, __ATOMIC_RELEASE);
	must(syscall(SYS_io_uring_enter, ring, 1, 1,
		     IORING_ENTER_SQ_WAKEUP | IORING_ENTER_GETEVENTS, NULL, 0));
	sleep_until(in_ms(100));
	close(vhost);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "contend", contend, 3, "CPU CALLS PREEMPTIONS" },
		{ "rename", rename_sleeper, 1, "NAME" },
		{ "kernel-workers", kernel_workers, 0, "" },
		{ 0 },
	};

	return run_scenario(scenarios, argc, argv);
}
