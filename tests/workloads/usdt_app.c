/* SPDX-License-Identifier: MIT */
/*
 * A program with USDT probes, which runs the steps in its arguments, each with one value. Built
 * with -shared, it is the library that its own step "load" opens.
 */
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PATIENCE_S 60

#define SEMAPHORE(name) \
	static volatile unsigned short name##_semaphore __attribute__((section(".probes"), used))

/* What <sys/sdt.h> does, which need not be installed. */
#define PROBE(name, arguments, ...)                                            \
	if (name##_semaphore)                                                  \
	__asm__ volatile("1: nop\n"                                            \
			 ".pushsection .note.stapsdt, \"\", \"note\"\n"        \
			 ".balign 4\n"                                         \
			 ".4byte 8, 3f - 2f, 3\n"                              \
			 ".asciz \"stapsdt\"\n"                                \
			 "2: .8byte 1b, 0, " #name "_semaphore\n"              \
			 ".asciz \"shop\", \"" #name "\", \"" arguments "\"\n" \
			 "3: .balign 4\n"                                      \
			 ".popsection" ::__VA_ARGS__                           \
			 : "memory")

SEMAPHORE(order);
SEMAPHORE(debug);
SEMAPHORE(begin);
SEMAPHORE(end);

void await_tracer(void);
void place_orders(long count);
int checkout(int cart, const char *coupon);

void await_tracer(void)
{
	for (int ms = 0; ms < 1000 * PATIENCE_S && !order_semaphore; ms++)
		usleep(1000);
	/* The kernel writes the breakpoint after the semaphore, under the lock that this takes. */
	munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
}

/* Each copy of it would be another place to attach to. */
__attribute__((noinline)) void place_orders(long count)
{
	short discount = -7;
	double price = 2.5;

	for (long i = 1; i <= count; i++) {
		PROBE(order, "-8@%0 8@%1 -2@%2 8f@%3 -4@%4", "r"(i), "r"("blue teapot"),
		      "m"(discount), "m"(price), "n"(42));
		PROBE(debug, "-8@%0", "r"(i));
	}
}

int checkout(int cart, const char *coupon)
{
	usleep(2000);
	return -cart - (int)strlen(coupon);
}

static int main_thread_sleeps(void)
{
	FILE *file = fopen("/proc/self/stat", "r");
	char line[128] = "";
	int sleeps = !file || (fgets(line, sizeof(line), file) && strstr(line, ") S "));

	if (file)
		fclose(file);
	return sleeps;
}

static void *release_later(void *pipe_ends)
{
	while (!main_thread_sleeps())
		usleep(1000);
	usleep(300000);
	printf("%d\n", gettid());
	return write(((int *)pipe_ends)[1], "", 1) == 1 ? NULL : pipe_ends;
}

/* One request sleeps by itself, and one waits for another thread. */
static void serve_requests(void)
{
	pthread_t thread;
	int ends[2];
	char byte;

	PROBE(begin, "8@%0", "r"("GET /nap"));
	usleep(300000);
	PROBE(end, "", );
	if (pipe(ends))
		exit(1);
	PROBE(begin, "8@%0", "r"("GET /locked"));
	if (pthread_create(&thread, NULL, release_later, ends) || read(ends[0], &byte, 1) != 1)
		exit(1);
	PROBE(end, "", );
	pthread_join(thread, NULL);
}

static void order_in_library(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	if (!library)
		exit(1);
	((void (*)(void))dlsym(library, "await_tracer"))();
	((void (*)(long))dlsym(library, "place_orders"))(100);
}

static void order_in_child(long count)
{
	if (!fork()) {
		place_orders(count);
		_exit(0);
	}
	wait(NULL);
}

/* Hits the probe as fast as it can while that is on, and says so when it goes on or off. */
static void storm(void)
{
	struct pollfd input = { STDIN_FILENO, POLLIN, 0 };
	time_t end = time(NULL) + PATIENCE_S;

	for (int was_on = 0; time(NULL) < end && !poll(&input, 1, !was_on); place_orders(1000))
		if (was_on != !!order_semaphore)
			puts((was_on = !was_on) ? "on" : "off");
}

static void run_step(const char *step, const char *value)
{
	int (*volatile not_inlined)(int, const char *) = checkout;
	long count = strtol(value, NULL, 10);

	if (!strcmp(step, "order"))
		place_orders(count);
	else if (!strcmp(step, "fork"))
		order_in_child(count);
	else if (!strcmp(step, "load"))
		order_in_library(value);
	else if (!strcmp(step, "await"))
		await_tracer();
	else if (!strcmp(step, "serve"))
		serve_requests();
	else if (!strcmp(step, "storm"))
		storm();
	else if (!strcmp(step, "checkout"))
		while (count--)
			not_inlined(5, "SPRING");
	else if (!strcmp(step, "tell"))
		while (getchar() != EOF)
			printf("%d\n", order_semaphore);
	else
		exit(2);
}

int main(int argc, char **argv)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	for (int i = 1; i + 1 < argc; i += 2)
		run_step(argv[i], argv[i + 1]);
	return 0;
}
