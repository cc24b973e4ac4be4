/* SPDX-License-Identifier: MIT */
/* Scheduler and syscall loads with known answers. Every one stops by itself. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/sched.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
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
	/* A zombie runs on until its last switch, and is then in no syscall. */
	await_syscall(pid, -1);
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

static void *shared_page(void)
{
	return mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

/* When each step of `bursts` happened, in memory that its three processes share. */
struct burst_times {
	uint64_t armed_ns; /* before the victim's timer was set */
	uint64_t fired_ns; /* after it had woken the victim */
	uint64_t backup_end_ns;
	uint64_t gzip_start_ns;
	uint64_t gzip_end_ns;
};

static void become_real_time(const char *name, int priority)
{
	name_self(name);
	must(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ priority }));
}

/*
 * A victim ticks at 1 kHz, and is once behind "backup" for 45 ms and then "gzip" for 15. All three
 * are real-time threads on one CPU, so their priorities decide the order, and no ordinary thread
 * gets in between.
 */
static void bursts(char **args)
{
	struct burst_times *times = shared_page();
	int cpu = last_cpu(), timer = must(timerfd_create(CLOCK_MONOTONIC, 0)), go[2];
	uint64_t word = 0;

	(void)args;
	pin(cpu);
	must(pipe(go));

	pid_t gzip = must(fork());

	if (!gzip) {
		close(go[1]);
		become_real_time("gzip", 10);
		must(read(go[0], &word, 1));
		times->gzip_start_ns = clock_now_ns();
		spin_until(in_ms(15));
		times->gzip_end_ns = clock_now_ns();
		/* Exiting takes time too, which is not to be part of the burst. */
		sleep_until(in_ms(100));
		_exit(0);
	}
	if (!must(fork())) {
		become_real_time("backup", 20);
		await_syscall(gzip, SYS_read);
		await_syscall(getppid(), SYS_read);
		must(write(go[1], &word, 1));
		times->armed_ns = clock_now_ns();
		must(timerfd_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 50000 },
				     NULL));
		while (!must(poll(&(struct pollfd){ .fd = timer, .events = POLLIN }, 1, 0)))
			spin_until(clock_now_ns() + 20 * NS_PER_US);
		times->fired_ns = clock_now_ns();
		spin_until(in_ms(45));
		times->backup_end_ns = clock_now_ns();
		sleep_until(in_ms(100));
		_exit(0);
	}
	become_real_time("victim", 1);
	tick(in_ms(100));
	must(read(timer, &word, sizeof(word)));

	uint64_t resumed_ns = clock_now_ns();

	tick(in_ms(100));
	while (wait(NULL) > 0)
		;
	printf("{\"tid\": %d, \"cpu\": %d, \"armed_ns\": %" PRIu64 ", \"fired_ns\": %" PRIu64
	       ", \"backup_end_ns\": %" PRIu64 ", \"gzip_start_ns\": %" PRIu64
	       ", \"gzip_end_ns\": %" PRIu64 ", \"resumed_ns\": %" PRIu64 "}\n",
	       getpid(), cpu, times->armed_ns, times->fired_ns, times->backup_end_ns,
	       times->gzip_start_ns, times->gzip_end_ns, resumed_ns);
}

struct chain {
	pthread_mutex_t mutex;
	int pipe[2];
	pid_t holder;
	pthread_barrier_t locked;
	pthread_barrier_t done;
};

static void *hold(void *context)
{
	struct chain *chain = context;
	char byte;

	name_self("holder");
	chain->holder = gettid();
	pthread_mutex_lock(&chain->mutex);
	pthread_barrier_wait(&chain->locked);
	must(read(chain->pipe[0], &byte, 1));
	pthread_mutex_unlock(&chain->mutex);
	pthread_barrier_wait(&chain->done);
	return NULL;
}

/* A client sleeps on a mutex and its holder on a pipe, for the whole of a backend's timer sleep. */
static void chain(char **args)
{
	struct chain chain = { .mutex = PTHREAD_MUTEX_INITIALIZER };
	pthread_t holder;
	int go[2];

	must(pipe(chain.pipe));
	must(pipe(go));
	if (!must(fork())) {
		name_self("backend");
		must(read(go[0], &chain.holder, sizeof(chain.holder)));
		await_syscall(chain.holder, SYS_read);
		await_syscall(getppid(), SYS_futex);
		sleep_until(in_ms(number(args[0])));
		must(write(chain.pipe[1], "x", 1));
		_exit(0);
	}
	name_self("client");
	pthread_barrier_init(&chain.locked, NULL, 2);
	pthread_barrier_init(&chain.done, NULL, 2);
	pthread_create(&holder, NULL, hold, &chain);
	pthread_barrier_wait(&chain.locked);
	must(write(go[1], &chain.holder, sizeof(chain.holder)));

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
	long started;
	pid_t *tids;
};

static void *idle_in_pool(void *context)
{
	struct pool *pool = context;

	pthread_mutex_lock(&pool->mutex);
	pool->tids[pool->started++] = gettid();
	for (;;)
		pthread_cond_wait(&pool->work, &pool->mutex);
	return NULL;
}

static void pool(char **args)
{
	static struct pool pool = { .mutex = PTHREAD_MUTEX_INITIALIZER,
				    .work = PTHREAD_COND_INITIALIZER };
	pthread_attr_t small;
	pthread_t thread;

	name_self("pool");
	pool.tids = calloc(number(args[0]), sizeof(*pool.tids));
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 128 << 10);
	for (long i = 0; i < number(args[0]); i++)
		must(-pthread_create(&thread, &small, idle_in_pool, &pool));
	for (long started = 0; started < number(args[0]); sleep_until(in_ms(1))) {
		pthread_mutex_lock(&pool.mutex);
		started = pool.started;
		pthread_mutex_unlock(&pool.mutex);
	}
	for (long i = 0; i < number(args[0]); i++)
		await_syscall(pool.tids[i], SYS_futex);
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
	volatile long *received = shared_page();
	char byte = 0;

	must(bind(fd, (struct sockaddr *)&address, size));
	must(getsockname(fd, (struct sockaddr *)&address, &size));
	if (!must(fork())) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		name_self("sender");
		for (long i = 0; i < number(args[0]); i++) {
			while (*received < i)
				sleep_until(in_ms(1));
			await_syscall(getppid(), SYS_read);
			must(sendto(fd, &byte, 1, 0, (struct sockaddr *)&address, size));
		}
		_exit(0);
	}
	name_self("receiver");
	for (; *received < number(args[0]); ++*received)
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
		await_syscall(getppid(), SYS_clone3);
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
