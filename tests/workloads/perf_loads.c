/* SPDX-License-Identifier: MIT */
/*
 * Loads with known counts for the perf sources.
 *
 *   faults PAGES      two threads take turns on one CPU; one of them touches PAGES new pages
 *   touch SECONDS     touches new pages without a pause, and prints the time at each thousandth
 *   signals COUNT     sends itself an ignored SIGUSR1
 *   files DIR ROUNDS  writes 1 byte to DIR/one and 1000 to DIR/thousand through the same fd, for
 *                     times from nothing to 30 ms, then 7 bytes to DIR/kept at leisure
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
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"

#define TURNS 500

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

struct player {
	const char *name;
	long pages;
	sem_t turn;
	struct player *other;
};

static void *play(void *context)
{
	struct player *player = context;
	struct rusage usage;

	pthread_setname_np(pthread_self(), player->name);
	for (int turn = 0; turn < TURNS; turn++) {
		sem_wait(&player->turn);
		if (player->pages)
			touch_pages(player->pages / TURNS);
		sem_post(&player->other->turn);
	}
	getrusage(RUSAGE_THREAD, &usage);
	player->pages = usage.ru_minflt + usage.ru_majflt;
	return NULL;
}

static void faults(long pages)
{
	struct player players[] = { { .name = "toucher", .pages = pages, .other = &players[1] },
				    { .name = "neighbour", .other = &players[0] } };
	pthread_t threads[2];
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	for (int i = 0; i < 2; i++)
		sem_init(&players[i].turn, 0, i);
	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, play, &players[i]);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	printf("%ld %ld\n", players[0].pages, players[1].pages);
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
	if (pause_us)
		usleep(pause_us);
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
	write_file("kept", 7, 700000);
}

int main(int argc, char **argv)
{
	long number = argc > 2 ? strtol(argv[argc - 1], NULL, 10) : 0;

	if (argc == 3 && !strcmp(argv[1], "faults"))
		faults(number);
	else if (argc == 3 && !strcmp(argv[1], "touch"))
		touch(number);
	else if (argc == 3 && !strcmp(argv[1], "signals"))
		signals(number);
	else if (argc == 4 && !strcmp(argv[1], "files"))
		files(argv[2], number);
	else
		errx(2, "see the top of perf_loads.c");
	/* The leak checker would start a process of its own at exit, and spoil the counts. */
	_exit(fflush(stdout) != 0);
}
