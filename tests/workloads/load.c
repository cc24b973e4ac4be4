/* SPDX-License-Identifier: MIT */
/* Scheduler and syscall loads with known answers. Every one stops by itself. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common.h"

#define TICK_NS NS_PER_MS

/* Prints an ended child's schedstat, which is then whole, and reaps it. */
static void print_schedstat(const char *name, pid_t pid, const char *after)
{
	uint64_t counters[3];
	char text[128], *at = text;
	siginfo_t info;

	must(waitid(P_PID, pid, &info, WEXITED | WNOWAIT));
	sleep_until(in_ms(20));
	snprintf(text, sizeof(text), "/proc/%d/schedstat", pid);

	int fd = must(open(text, O_RDONLY));

	text[must(read(fd, text, sizeof(text) - 1))] = '\0';
	close(fd);
	for (int i = 0; i < 3; i++)
		counters[i] = strtoull(at, &at, 10);
	printf("\"%s\": {\"tid\": %d, \"run_ns\": %" PRIu64 ", \"wait_ns\": %" PRIu64
	       ", \"switches\": %" PRIu64 "}%s",
	       name, pid, counters[0], counters[1], counters[2], after);
	waitpid(pid, NULL, 0);
}

static pid_t start(const char *name, void (*body)(uint64_t), uint64_t until_ns)
{
	pid_t pid = must(fork());

	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		name_self(name);
		body(until_ns);
		_exit(0);
	}
	return pid;
}

static void spin_in_kernel(uint64_t until_ns)
{
	static char buffer[4 << 20];
	int fd = must(open("/dev/zero", O_RDONLY));

	while (clock_now_ns() < until_ns)
		must(read(fd, buffer, sizeof(buffer)));
}

static void tick(uint64_t until_ns)
{
	while (clock_now_ns() < until_ns)
		sleep_until(clock_now_ns() + TICK_NS);
}

static void spin(char **args)
{
	name_self("spinner");
	printf("{\"pid\": %d}\n", getpid());
	spin_until(in_ms(number(args[0])));
}

static void contend(char **args)
{
	uint64_t until_ns = in_ms(number(args[0]));
	int cpu = last_cpu();

	pin(cpu);

	pid_t user = start("in-user", spin_until, until_ns);
	pid_t kernel = start("in-kernel", spin_in_kernel, until_ns);
	pid_t sleeper = start("sleeper", tick, until_ns);

	printf("{\"cpu\": %d, ", cpu);
	print_schedstat("in-user", user, ", ");
	print_schedstat("in-kernel", kernel, ", ");
	print_schedstat("sleeper", sleeper, "}\n");
}

static pid_t start_burst(const char *name, int priority, uint64_t at_ns, long ms, uint64_t *ran_ns)
{
	pid_t pid = must(fork());

	if (pid)
		return pid;
	name_self(name);
	must(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ priority }));
	sleep_until(at_ns);

	uint64_t start_ns = clock_now_ns();

	spin_until(start_ns + ms * NS_PER_MS);
	*ran_ns = clock_now_ns() - start_ns;
	/* Exiting takes time too, which is not to be part of the burst. */
	sleep_until(in_ms(100));
	_exit(0);
}

/* A 1 kHz victim, once behind "backup" for 45 ms and then "gzip" for 15. */
static void bursts(char **args)
{
	uint64_t *ran_ns =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	uint64_t start_ns = clock_now_ns(), burst_ns = start_ns + 300 * TICK_NS - 50 * NS_PER_US;
	uint64_t worst_ns = 0;
	int cpu = last_cpu();

	(void)args;
	pin(cpu);
	start_burst("backup", 20, burst_ns, 45, &ran_ns[0]);
	start_burst("gzip", 10, burst_ns, 15, &ran_ns[1]);
	name_self("victim");
	/* Above ordinary threads, so that nothing else on the machine is in its way. */
	must(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	for (uint64_t due_ns = start_ns + 200 * TICK_NS; due_ns < start_ns + 500 * TICK_NS;
	     due_ns += TICK_NS) {
		sleep_until(due_ns);

		uint64_t late_ns = clock_now_ns() - due_ns;

		worst_ns = late_ns > worst_ns ? late_ns : worst_ns;
	}
	while (wait(NULL) > 0)
		;
	printf("{\"tid\": %d, \"cpu\": %d, \"late_ns\": %" PRIu64 ", \"backup_ns\": %" PRIu64
	       ", \"gzip_ns\": %" PRIu64 "}\n",
	       getpid(), cpu, worst_ns, ran_ns[0], ran_ns[1]);
}

struct chain {
	pthread_mutex_t mutex;
	int pipe[2];
	pthread_barrier_t locked;
	pthread_barrier_t done;
};

static void *hold(void *context)
{
	struct chain *chain = context;
	char byte;

	name_self("holder");
	pthread_mutex_lock(&chain->mutex);
	pthread_barrier_wait(&chain->locked);
	must(read(chain->pipe[0], &byte, 1));
	pthread_mutex_unlock(&chain->mutex);
	pthread_barrier_wait(&chain->done);
	return NULL;
}

/* A client on a mutex, whose holder is on a pipe, whose backend is in a timer sleep. */
static void chain(char **args)
{
	struct chain chain = { .mutex = PTHREAD_MUTEX_INITIALIZER };
	pthread_t holder;

	must(pipe(chain.pipe));
	if (!must(fork())) {
		name_self("backend");
		sleep_until(in_ms(number(args[0])));
		must(write(chain.pipe[1], "x", 1));
		_exit(0);
	}
	name_self("client");
	pthread_barrier_init(&chain.locked, NULL, 2);
	pthread_barrier_init(&chain.done, NULL, 2);
	pthread_create(&holder, NULL, hold, &chain);
	pthread_barrier_wait(&chain.locked);

	uint64_t start_ns = clock_now_ns();

	pthread_mutex_lock(&chain.mutex);
	printf("{\"tid\": %d, \"locked_ns\": %" PRIu64 "}\n", getpid(), clock_now_ns() - start_ns);
	pthread_barrier_wait(&chain.done);
	pthread_join(holder, NULL);
	wait(NULL);
}

/* Not from 0: the kernel's CPU clock starts with the time that an idle CPU took to wake up. */
static void burn(uint64_t ns)
{
	uint64_t until_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + ns;

	while (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns)
		spin_until(clock_now_ns() + 100 * NS_PER_US);
}

static void churn(char **args)
{
	for (long i = 0; i < number(args[0]); i++)
		waitpid(start("blip", burn, number(args[1]) * NS_PER_US), NULL, 0);
}

static void calls(char **args)
{
	for (long i = 0; i < number(args[0]); i++)
		syscall(SYS_getppid);
	for (long i = 0; i < number(args[1]); i++)
		syscall(SYS_fchdir, -1);
}

static void odd_calls(char **args)
{
	(void)args;
	syscall(-1);
	syscall(999);
	syscall(123456);
#ifdef __x86_64__
	long result = 20; /* getpid in the 32-bit ABI, writev in the 64-bit one */

	for (int i = 0; i < 7; i++, result = 20)
		__asm__ volatile("int $0x80" : "+a"(result)::"r8", "r9", "r10", "r11", "memory");
#endif
}

static void call_flat_out(uint64_t until_ns)
{
	while (clock_now_ns() < until_ns)
		for (int i = 0; i < 100; i++)
			syscall(SYS_getppid);
}

static void storm(char **args)
{
	pid_t pid = start("storm", call_flat_out, in_ms(number(args[0])));

	printf("{");
	print_schedstat("storm", pid, "}\n");
}

struct pool {
	pthread_mutex_t mutex;
	pthread_cond_t work;
};

static void *idle_in_pool(void *context)
{
	struct pool *pool = context;

	pthread_mutex_lock(&pool->mutex);
	for (;;)
		pthread_cond_wait(&pool->work, &pool->mutex);
	return NULL;
}

static void pool(char **args)
{
	static struct pool pool = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER };
	pthread_attr_t small;
	pthread_t thread;

	name_self("pool");
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 128 << 10);
	for (long i = 0; i < number(args[0]); i++)
		must(-pthread_create(&thread, &small, idle_in_pool, &pool));
	sleep_until(in_ms(300));
	printf("{\"pid\": %d}\n", getpid());
	sleep_until(in_ms(number(args[1])));
	_exit(0);
}

static void *exec_sleep(void *seconds)
{
	name_self("second");
	execlp("sleep", "sleep", (char *)seconds, NULL);
	_exit(1);
}

static void thread_exec(char **args)
{
	pthread_t thread;

	name_self("leader");
	printf("{\"pid\": %d}\n", getpid());
	pthread_create(&thread, NULL, exec_sleep, args[0]);
	pthread_join(thread, NULL);
}

static void reuse_tid(char **args)
{
	pid_t pid = start("first", burn, NS_PER_MS);
	struct clone_args again = { .exit_signal = SIGCHLD,
				    .set_tid = (uintptr_t)&pid,
				    .set_tid_size = 1 };

	(void)args;
	waitpid(pid, NULL, 0);
	sleep_until(in_ms(20));
	if (!must(syscall(SYS_clone3, &again, sizeof(again)))) {
		name_self("again");
		_exit(0);
	}
	wait(NULL);
	printf("{\"tid\": %d}\n", pid);
}

static void loopback(char **args)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	int fd = must(socket(AF_INET, SOCK_DGRAM, 0));
	char byte = 0;

	must(bind(fd, (struct sockaddr *)&address, size));
	must(getsockname(fd, (struct sockaddr *)&address, &size));
	if (!must(fork())) {
		name_self("sender");
		for (long i = 0; i < number(args[0]); i++) {
			sleep_until(in_ms(5));
			must(sendto(fd, &byte, 1, 0, (struct sockaddr *)&address, size));
		}
		_exit(0);
	}
	name_self("receiver");
	for (long i = 0; i < number(args[0]); i++)
		must(read(fd, &byte, 1));
	wait(NULL);
}

/* A vfork parent is the one uninterruptible sleep that needs no device. */
static void block(char **args)
{
	struct clone_args like_vfork = { .flags = CLONE_VFORK, .exit_signal = SIGCHLD };

	name_self("blocked");
	printf("{\"pid\": %d}\n", getpid());
	if (!must(syscall(SYS_clone3, &like_vfork, sizeof(like_vfork)))) {
		name_self("blocker");
		sleep_until(in_ms(number(args[0])));
		_exit(0);
	}
	wait(NULL);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "spin", spin, 1, "MS" },
		{ "contend", contend, 1, "MS" },
		{ "bursts", bursts, 0, "" },
		{ "chain", chain, 1, "MS" },
		{ "churn", churn, 2, "PROCESSES US_EACH" },
		{ "calls", calls, 2, "GETPPIDS FAILING_FCHDIRS" },
		{ "odd-calls", odd_calls, 0, "" },
		{ "storm", storm, 1, "MS" },
		{ "pool", pool, 2, "THREADS MS" },
		{ "thread-exec", thread_exec, 1, "SECONDS" },
		{ "reuse-tid", reuse_tid, 0, "" },
		{ "loopback", loopback, 1, "PACKETS" },
		{ "block", block, 1, "MS" },
		{ 0 },
	};

	return run_scenario(scenarios, argc, argv);
}
