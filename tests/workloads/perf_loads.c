/* SPDX-License-Identifier: MIT */
/*
 * Loads with known counts for the perf sources.
 *
 *   faults PAGES      two real-time threads take turns on one CPU, and one of them touches PAGES
 *                     new pages; prints the faults and switches that /proc has for each
 *   touch SECONDS     touches new pages without a pause, and prints the time at each thousandth
 *   signals COUNT     sends itself an ignored SIGUSR1
 *   files DIR ROUNDS  writes 1 byte to DIR/one and 1000 to DIR/thousand through the same fd, for
 *                     times from nothing to 30 ms, then once more to each, holding it open while it
 *                     prints "waiting" and reads a line
 */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common.h"

#define TURNS 500
#define UNTIL_TOLD (-1)

static void touch_pages(long count)
{
	size_t size = count * getpagesize();
	char *pages = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		err(1, "mmap");
	madvise(pages, size, MADV_NOHUGEPAGE);
	for (size_t at = 0; at < size; at += getpagesize())
		*(volatile char *)&pages[at] = 1;
	munmap(pages, size);
}

struct worker {
	const char *name;
	long pages;
	pid_t tid;
	sem_t turn;
	sem_t done;
	struct worker *other;
};

static void *take_turns(void *context)
{
	struct worker *worker = context;

	name_self(worker->name);
	worker->tid = gettid();
	for (int turn = 0; turn < TURNS; turn++) {
		sem_wait(&worker->turn);
		if (worker->pages)
			touch_pages(worker->pages / TURNS);
		sem_post(&worker->other->turn);
	}
	sem_post(&worker->done);
	/* From here on its counts stand still, until it is killed. */
	syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
	return NULL;
}

/* A number in one of a thread's /proc files. Columns count from 1, and its name has no space. */
static long proc_column(pid_t tid, const char *file, int column)
{
	char path[64], text[1024], *at = text;

	snprintf(path, sizeof(path), "/proc/self/task/%d/%s", tid, file);

	int fd = must(open(path, O_RDONLY));

	text[must(read(fd, text, sizeof(text) - 1))] = '\0';
	close(fd);
	while (--column)
		at = strchrnul(at + 1, ' ');
	return number(at);
}

static void faults(long pages)
{
	static struct worker workers[] = { { .name = "toucher", .other = &workers[1] },
					   { .name = "neighbour", .other = &workers[0] } };
	pthread_t thread;

	workers[0].pages = pages;
	pin(last_cpu());
	must(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	for (int i = 0; i < 2; i++) {
		sem_init(&workers[i].turn, 0, i);
		sem_init(&workers[i].done, 0, 0);
	}
	for (int i = 0; i < 2; i++)
		pthread_create(&thread, NULL, take_turns, &workers[i]);
	for (int i = 0; i < 2; i++) {
		sem_wait(&workers[i].done);

		pid_t tid = workers[i].tid;

		await_syscall(tid, SYS_ppoll);
		printf("%s\"%s\": {\"faults\": %ld, \"switches\": %ld, \"run_ns\": %ld}%s",
		       i ? ", " : "{", workers[i].name,
		       proc_column(tid, "stat", 10) + proc_column(tid, "stat", 12),
		       proc_column(tid, "schedstat", 3), proc_column(tid, "schedstat", 1),
		       i ? "}\n" : "");
	}
}

static void touch(long seconds)
{
	for (uint64_t end_ns = clock_now_ns() + seconds * NS_PER_S; clock_now_ns() < end_ns;) {
		touch_pages(1000);
		printf("%" PRIu64 "\n", clock_now_ns());
	}
}

static void signals(long count)
{
	signal(SIGUSR1, SIG_IGN);
	while (count--)
		kill(getpid(), SIGUSR1);
	printf("%d\n", getpid());
}

static void write_file(const char *path, size_t size, long pause_us)
{
	static const char bytes[1000];
	int fd = open(path, O_WRONLY | O_CREAT, 0600);

	if (fd < 0 || write(fd, bytes, size) < 0)
		err(1, "%s", path);
	if (pause_us == UNTIL_TOLD) {
		puts("waiting");
		fflush(stdout);
		getchar();
	} else if (pause_us) {
		usleep(pause_us);
	}
	close(fd);
}

static void files(const char *folder, long rounds)
{
	if (chdir(folder))
		err(1, "%s", folder);
	for (long round = 0; round < rounds; round++) {
		write_file("one", 1, round % 7 ? round % 3 * 700 : round % 31 * 1000);
		write_file("thousand", 1000, round % 5 * 900);
	}
	write_file("one", 1, UNTIL_TOLD);
	write_file("thousand", 1000, UNTIL_TOLD);
}

int main(int argc, char **argv)
{
	long count = argc > 2 ? number(argv[argc - 1]) : 0;

	if (argc == 3 && !strcmp(argv[1], "faults"))
		faults(count);
	else if (argc == 3 && !strcmp(argv[1], "touch"))
		touch(count);
	else if (argc == 3 && !strcmp(argv[1], "signals"))
		signals(count);
	else if (argc == 4 && !strcmp(argv[1], "files"))
		files(argv[2], count);
	else
		errx(2, "see the top of perf_loads.c");
	/* The leak checker would start a process of its own at exit, and spoil the counts. */
	_exit(fflush(stdout) != 0);
}
