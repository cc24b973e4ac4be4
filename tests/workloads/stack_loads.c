/* SPDX-License-Identifier: MIT */
/* Threads that run and sleep in known functions. The tests build it without frame pointers. */
#include <pthread.h>
#include <sys/syscall.h>

#include "common.h"

/* Such a function keeps its name and its frame: it ends in a store, and so in no tail call. */
#define OWN_FRAME __attribute__((noinline, used))

static volatile uint64_t sink;

static void wait_for_test(void)
{
	puts("waiting");
	while (getchar() > '\n')
		continue;
}

static inline __attribute__((always_inline)) void count_to(long count, uint64_t step)
{
	for (long i = 0; i < count; i++)
		sink += step;
}

static OWN_FRAME void heavy(void)
{
	count_to(300000, 3);
}

static OWN_FRAME void light(void)
{
	count_to(100000, 5);
}

/* A call takes well under a millisecond, unless a hypervisor takes the CPU away meanwhile. */
static uint64_t cpu_time_of(void (*function)(void))
{
	uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	function();

	uint64_t ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;

	return ns < 10 * NS_PER_MS ? ns : 10 * NS_PER_MS;
}

static OWN_FRAME void three_to_one(char **args)
{
	uint64_t heavy_ns = 0, light_ns = 0;

	while (heavy_ns + light_ns < number(args[0]) * NS_PER_MS) {
		heavy_ns += cpu_time_of(heavy);
		light_ns += cpu_time_of(light);
	}
	printf("{\"pid\": %d, \"heavy\": %lu, \"light\": %lu}\n", getpid(), heavy_ns, light_ns);
}

/* The two have the same stack pointer and differ only in one return address. */
static OWN_FRAME void long_nap(long us)
{
	usleep(3 * us);
	sink += 3;
}

static OWN_FRAME void short_nap(long us)
{
	usleep(us);
	sink += 5;
}

static OWN_FRAME void naps(char **args)
{
	uint64_t long_ns = 0, short_ns = 0;

	for (long round = number(args[1]); round > 0; round--) {
		uint64_t start_ns = clock_now_ns();

		long_nap(number(args[0]));

		uint64_t between_ns = clock_now_ns();

		short_nap(number(args[0]));
		long_ns += between_ns - start_ns;
		short_ns += clock_now_ns() - between_ns;
	}
	printf("{\"pid\": %d, \"long_nap\": %lu, \"short_nap\": %lu}\n", getpid(), long_ns,
	       short_ns);
}

/* Its buffer is never touched, so pages of the stack below its callers are not present. */
static OWN_FRAME void below_a_buffer(void)
{
	char untouched[40 << 10];

	sink = (uintptr_t)untouched;
	pause();
	sink = 0;
}

static OWN_FRAME void *park(void *tid)
{
	__atomic_store_n((pid_t *)tid, gettid(), __ATOMIC_RELEASE);
	below_a_buffer();
	sink++;
	return NULL;
}

static pid_t start_thread(void *(*run)(void *), pthread_t *thread)
{
	pid_t tid = 0;

	if (pthread_create(thread, NULL, run, &tid))
		_exit(1);
	while (!__atomic_load_n(&tid, __ATOMIC_ACQUIRE))
		sched_yield();
	return tid;
}

static void parked(char **args)
{
	pthread_t thread;
#ifdef SYS_pause
	const long call = SYS_pause;
#else
	const long call = SYS_ppoll;
#endif

	for (long i = number(args[0]); i > 0; i--)
		await_syscall(start_thread(park, &thread), call);
	wait_for_test();
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static OWN_FRAME void *take_the_lock(void *tid)
{
	__atomic_store_n((pid_t *)tid, gettid(), __ATOMIC_RELEASE);
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
	return NULL;
}

/* It starts a thread that waits for the lock until the test resumes it, again and again. */
static void locked(char **args __attribute__((unused)))
{
	while (!feof(stdin)) {
		pthread_t thread;

		pthread_mutex_lock(&lock);

		pid_t tid = start_thread(take_the_lock, &thread);

		await_syscall(tid, SYS_futex);
		printf("%d\n", tid);
		wait_for_test();
		pthread_mutex_unlock(&lock);
		pthread_join(thread, NULL);
	}
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "three-to-one", three_to_one, 1, "CPU-MS" },
		{ "naps", naps, 2, "SHORT-US ROUNDS" },
		{ "parked", parked, 1, "THREADS" },
		{ "locked", locked, 0, "" },
		{ 0 },
	};

	return run_scenario(scenarios, argc, argv);
}
