/* SPDX-License-Identifier: MIT */
/* Workloads in which the obvious suspect is the wrong one. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common.h"

#define WAITERS 8

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic pid_t started_tid;

static uint64_t cpu_ns(void)
{
	return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

static void burn(long ms)
{
	for (uint64_t end_ns = cpu_ns() + ms * NS_PER_MS; cpu_ns() < end_ns;)
		spin_until(clock_now_ns() + 500 * NS_PER_US);
}

static void *take_mutex(void *name)
{
	name_self(name);
	started_tid = gettid();
	pthread_mutex_lock(&mutex);
	pthread_mutex_unlock(&mutex);
	return NULL;
}

/* Returns once the new thread sleeps on the mutex. */
static pthread_t start_waiter(char *name)
{
	pthread_t thread;

	started_tid = 0;
	pthread_create(&thread, NULL, take_mutex, name);
	while (!started_tid)
		sleep_until(in_ms(1));
	await_syscall(started_tid, SYS_futex);
	return thread;
}

static void convoy(char **args)
{
	pthread_t threads[WAITERS];

	name_self("holder");
	pthread_mutex_lock(&mutex);
	for (int i = 0; i < WAITERS; i++)
		threads[i] = start_waiter("waiter");

	uint64_t held_from_ns = clock_now_ns();

	sleep_until(in_ms(number(args[0])));
	printf("{\"tid\": %d, \"held_ns\": %llu}\n", gettid(),
	       (unsigned long long)(clock_now_ns() - held_from_ns));
	pthread_mutex_unlock(&mutex);
	for (int i = 0; i < WAITERS; i++)
		pthread_join(threads[i], NULL);
}

/* Nobody ever releases the mutex. The process ends by exit, or is killed by another. */
static void deadlock(char **args)
{
	pid_t child = must(fork());
	int killed = !strcmp(args[0], "kill"), status;

	if (child) {
		must(waitpid(child, &status, 0));
		return;
	}
	pthread_mutex_lock(&mutex);
	start_waiter("stuck");
	sleep_until(in_ms(120));
	if (killed && !must(fork())) {
		must(kill(getppid(), SIGKILL));
		_exit(0);
	}
	if (killed)
		pause();
	_exit(0);
}

static void time_out(char **args __attribute__((unused)))
{
	struct timespec until;

	pthread_mutex_lock(&mutex);
	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_sec += until.tv_nsec >= 900000000;
	until.tv_nsec = (until.tv_nsec + 100000000) % 1000000000;
	pthread_mutex_timedlock(&mutex, &until);
	poll(NULL, 0, 50);
}

static void *spin(void *name)
{
	name_self(name);
	spin_until(in_ms(20000));
	return NULL;
}

/* A victim shares its CPU with so many threads of "crowd", each of another name. */
static void crowd(char **args)
{
	int ready[2];
	char byte;

	pin(last_cpu());
	must(pipe(ready));

	pid_t child = must(fork());

	if (!child) {
		pthread_t thread;

		name_self("crowd");
		for (long i = 0; i < number(args[0]); i++) {
			char *name;

			must(asprintf(&name, "crowd-%ld", i));
			pthread_create(&thread, NULL, spin, name);
		}
		must(write(ready[1], "", 1));
		sleep_until(in_ms(20000));
		_exit(0);
	}
	must(read(ready[0], &byte, 1));
	name_self("victim");
	burn(30);
	must(kill(child, SIGKILL));
	must(waitpid(child, NULL, 0));
}

static void exec_after_work(char **args)
{
	name_self("wrapper");
	burn(number(args[0]));
	printf("{\"pid\": %d, \"run_ns\": %llu}\n", getpid(), (unsigned long long)cpu_ns());
	must(execlp("true", "true", (char *)NULL));
}

static void *read_to_the_end(void *unused)
{
	char byte;

	name_self("worker");
	while (read(STDIN_FILENO, &byte, 1) > 0)
		;
	return unused;
}

/* The leader exits, and a worker lives until stdin ends. */
static void headless(char **args)
{
	pthread_t thread;

	name_self(args[0]);
	pthread_create(&thread, NULL, read_to_the_end, NULL);
	pthread_exit(NULL);
}

/* Alternates between page faults and user code, with hardly any time in syscalls. */
static void faults(char **args)
{
	const size_t size = 8 << 20;
	struct rusage usage;

	while (cpu_ns() < (uint64_t)number(args[0]) * NS_PER_MS) {
		char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				    -1, 0);

		madvise(memory, size, MADV_NOHUGEPAGE);
		for (size_t at = 0; at < size; at += 4096)
			memory[at] = 1;
		munmap(memory, size);
		burn(number(args[1]));
	}
	getrusage(RUSAGE_SELF, &usage);
	printf("{\"pid\": %d, \"user_us\": %ld, \"system_us\": %ld}\n", getpid(),
	       (long)(usage.ru_utime.tv_sec * 1000000 + usage.ru_utime.tv_usec),
	       (long)(usage.ru_stime.tv_sec * 1000000 + usage.ru_stime.tv_usec));
}

static void run_child(const char *name, void (*run)(void))
{
	pid_t child = must(fork());

	if (!child) {
		name_self(name);
		run();
		_exit(0);
	}
	must(waitpid(child, NULL, 0));
}

static void compile(void)
{
	burn(10);
}

static void drive(void)
{
	run_child("compiler", compile);
}

/* Each compiler has a driver of its own. */
static void build(char **args)
{
	name_self("builder");
	for (long i = 0; i < number(args[0]); i++)
		run_child("driver", drive);
	printf("{\"pid\": %d}\n", getpid());
}

static void *nothing(void *unused)
{
	return unused;
}

static void threads(char **args)
{
	pthread_t thread;

	for (long i = 0; i < number(args[0]); i++) {
		pthread_create(&thread, NULL, nothing, NULL);
		pthread_join(thread, NULL);
	}
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "convoy", convoy, 1, "MS" },
		{ "deadlock", deadlock, 1, "exit|kill" },
		{ "time-out", time_out, 0, "" },
		{ "crowd", crowd, 1, "THREADS" },
		{ "exec", exec_after_work, 1, "MS" },
		{ "headless", headless, 1, "NAME" },
		{ "faults", faults, 2, "MS USER_MS_A_ROUND" },
		{ "build", build, 1, "COUNT" },
		{ "threads", threads, 1, "COUNT" },
		{ 0 },
	};

	return run_scenario(scenarios, argc, argv);
}
