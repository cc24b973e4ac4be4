/* SPDX-License-Identifier: MIT */
/*
 * Trouble with locks whose cause is known, and pools that have none. Each scenario prints who
 * causes the trouble, and keeps it going until its standard input ends. It builds with musl too.
 */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "common.h"

#define WORKERS 4
#define LIFETIME_S 100
/* A finding names such a function, so it must have a frame of its own. */
#define NAMED static __attribute__((noinline, noclone))
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

struct role {
	const char *name;
	void (*step)(void); /* is called again and again */
	atomic_int tid;
};

static void *play(void *context)
{
	struct role *role = context;
	void (*step)(void) = role->step;

	name_self(role->name);
	role->tid = gettid();
	for (;;)
		step();
	return NULL;
}

static int start_thread(const char *name, void (*step)(void))
{
	struct role role = { name, step, 0 };
	pthread_t thread;

	must(-pthread_create(&thread, NULL, play, &role));
	while (!role.tid)
		sleep_until(in_ms(1));
	return role.tid;
}

static int start_process(const char *name, void (*step)(void))
{
	int pid = must(fork());

	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		play(&(struct role){ name, step, 0 });
	}
	return pid;
}

static void await_end(void)
{
	char byte;

	alarm(LIFETIME_S);
	while (read(STDIN_FILENO, &byte, 1) > 0)
		;
	_exit(0);
}

/* ---- Each kind of lock, behind one pair of functions ---- */

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static const char *kind = "mutex", *argument;
static long hold_ms;

static bool is(const char *name)
{
	return !strcmp(kind, name);
}

static bool is_between_processes(void)
{
	return is("flock") || is("fcntl") || is("ofd") || is("semop") || is("semop-undo");
}

static bool is_rwlock(void)
{
	return is("writer") || is("reader");
}

static void set_kind(const char *name)
{
	pthread_mutexattr_t attributes;

	kind = name;
	pthread_mutexattr_init(&attributes);
	if (is("recursive"))
		pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
	if (is("inheriting"))
		pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	if (is("robust"))
		pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&mutex, &attributes);
}

/* Each process opens the file itself. */
static int own_file(void)
{
	static int fd = -1;

	if (fd < 0)
		fd = must(open(argument, O_RDWR | O_CREAT, 0600));
	return fd;
}

static int semaphore_set;

static void change_semaphore(short change)
{
	must(semop(semaphore_set, &(struct sembuf){ 0, change, is("semop-undo") ? SEM_UNDO : 0 },
		   1));
}

/* The set is in an IPC namespace of its own, so it goes when its processes do. */
static void make_semaphore(int value)
{
	must(unshare(CLONE_NEWIPC));
	semaphore_set = must(semget(IPC_PRIVATE, 1, 0600));
	must(semctl(semaphore_set, 0, SETVAL, value));
}

static void set_shared_lock(bool locked)
{
	struct flock range = { .l_type = locked ? F_WRLCK : F_UNLCK };

	if (is("flock"))
		must(flock(own_file(), locked ? LOCK_EX : LOCK_UN));
	else if (is("fcntl") || is("ofd"))
		must(fcntl(own_file(), is("ofd") ? F_OFD_SETLKW : F_SETLKW, &range));
	else
		change_semaphore(locked ? -1 : 1);
}

/* A macro, since a finding would name a function, even an inlined one, in place of its caller. */
#define TAKE_LOCK(as_holder)                                                  \
	(is_between_processes()	       ? set_shared_lock(true)                \
	 : !is_rwlock()		       ? (void)pthread_mutex_lock(&mutex)     \
	 : is("writer") == (as_holder) ? (void)pthread_rwlock_wrlock(&rwlock) \
				       : (void)pthread_rwlock_rdlock(&rwlock))

static void release_lock(void)
{
	if (is_between_processes())
		set_shared_lock(false);
	else if (is_rwlock())
		pthread_rwlock_unlock(&rwlock);
	else
		pthread_mutex_unlock(&mutex);
}

NAMED void reload_config(void)
{
	TAKE_LOCK(true);
	usleep(hold_ms * 1000);
	release_lock();
	KEEP_FRAME();
}

NAMED void get_item(void)
{
	TAKE_LOCK(false);
	release_lock();
	KEEP_FRAME();
}

static void reloader(void)
{
	reload_config();
	usleep(hold_ms * 50);
}

static void worker(void)
{
	get_item();
	usleep(500);
}

static void hold(char **args)
{
	set_kind(args[0]);
	hold_ms = number(args[1]);
	argument = args[2];
	if (!strncmp(kind, "semop", strlen("semop")))
		make_semaphore(1);

	int (*start)(const char *, void (*)(void)) =
		is_between_processes() ? start_process : start_thread;
	int holder = start("reloader", reloader);

	for (int i = 0; i < WORKERS; i++)
		start("worker", worker);
	printf("{\"holder\": %d, \"address\": \"%p\"}\n", holder,
	       is_rwlock() ? (void *)&rwlock : (void *)&mutex);
	await_end();
}

static void turns(char **args)
{
	(void)args;
	hold_ms = 2;
	for (int i = 0; i < WORKERS; i++)
		start_thread("reloader", reloader);
	puts("{}");
	await_end();
}

/* ---- Waits whose number and length are known ---- */

static sem_t asked, answered;
static uint64_t outer_ns;

static void counted_waiter(void)
{
	sem_wait(&asked);

	uint64_t from_ns = clock_now_ns();

	sem_post(&answered);
	get_item();
	outer_ns += clock_now_ns() - from_ns;
	sem_post(&answered);
}

static void counted(char **args)
{
	uint64_t inner_ns = 0;

	sem_init(&asked, 0, 0);
	sem_init(&answered, 0, 0);

	int waiter = start_thread("worker", counted_waiter);

	for (long i = 0; i < number(args[0]); i++) {
		pthread_mutex_lock(&mutex);
		sem_post(&asked);
		sem_wait(&answered);
		await_syscall(waiter, SYS_futex);

		uint64_t from_ns = clock_now_ns();

		usleep(2000);
		inner_ns += clock_now_ns() - from_ns;
		pthread_mutex_unlock(&mutex);
		sem_wait(&answered);
	}
	printf("{\"holder\": %d, \"address\": \"%p\", \"least_ns\": %llu, \"most_ns\": %llu}\n",
	       gettid(), (void *)&mutex, (unsigned long long)inner_ns,
	       (unsigned long long)outer_ns);
	await_end();
}

/* ---- Deadlocks ---- */

static pthread_mutex_t log_mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_int first_locks;

static void await_other_side(void)
{
	for (first_locks++; first_locks < 2;)
		usleep(1000);
}

NAMED void commit(void)
{
	TAKE_LOCK(true);
	await_other_side();
	pthread_mutex_lock(&log_mutex);
	KEEP_FRAME();
}

NAMED void rotate(void)
{
	pthread_mutex_lock(&log_mutex);
	await_other_side();
	TAKE_LOCK(false);
	KEEP_FRAME();
}

static void deadlock(char **args)
{
	set_kind(args[0]);

	int writer = start_thread("writer", commit), flusher = start_thread("flusher", rotate);

	while (first_locks < 2)
		usleep(1000);
	await_syscall(writer, SYS_futex);
	await_syscall(flusher, SYS_futex);
	printf("{\"writer\": %d, \"flusher\": %d}\n", writer, flusher);
	await_end();
}

/* ---- The kernel's locks ---- */

#define BIG_BYTES (128 << 20)

NAMED void warm_up(void)
{
	void *memory = mmap(NULL, BIG_BYTES, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	munmap(memory, BIG_BYTES);
	KEEP_FRAME();
}

NAMED void map_buffer(void)
{
	munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
	usleep(200);
}

static int shared_file;
static char big_buffer[BIG_BYTES];

NAMED void write_dump(void)
{
	must(pwrite(shared_file, big_buffer, BIG_BYTES, 0));
	KEEP_FRAME();
}

NAMED void write_entry(void)
{
	must(pwrite(shared_file, "entry", 5, 0));
	usleep(200);
}

static void kernel_lock(char **args)
{
	bool on_file = !strcmp(args[0], "inode");

	shared_file = must(memfd_create("journal", 0));

	int holder = start_thread("loader", on_file ? write_dump : warm_up);

	start_thread("serve", on_file ? write_entry : map_buffer);
	printf("{\"holder\": %d}\n", holder);
	await_end();
}

/* ---- A pause ---- */

static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static atomic_bool stopping;

static void mutator(void)
{
	if (stopping) {
		pthread_mutex_lock(&mutex);
		while (stopping)
			pthread_cond_wait(&changed, &mutex);
		pthread_mutex_unlock(&mutex);
	}
	usleep(2000);
}

NAMED void mark_heap(void)
{
	for (uint64_t end_ns = in_ms(400); clock_now_ns() < end_ns;)
		for (volatile int i = 0; i < 100000; i++)
			;
}

static void collector(void)
{
	usleep(700000);
	stopping = true;
	mark_heap();
	pthread_mutex_lock(&mutex);
	stopping = false;
	pthread_mutex_unlock(&mutex);
	pthread_cond_broadcast(&changed);
}

static void pause_world(char **args)
{
	(void)args;
	for (int i = 0; i < WORKERS; i++)
		start_thread("mutator", mutator);
	printf("{\"holder\": %d}\n", start_thread("collector", collector));
	await_end();
}

/* ---- Idle pools ---- */

static pthread_mutex_t leader_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t accept_mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t jobs, leader_jobs;
static int queued, listener;
static struct sockaddr_storage listener_address;
static socklen_t listener_length = sizeof(listener_address);

static void condition_worker(void)
{
	pthread_mutex_lock(&mutex);
	while (!queued)
		pthread_cond_wait(&changed, &mutex);
	queued--;
	pthread_mutex_unlock(&mutex);
}

static void semaphore_worker(void)
{
	sem_wait(&jobs);
}

static void semop_worker(void)
{
	change_semaphore(-1);
}

static void leading_worker(void)
{
	pthread_mutex_lock(&leader_mutex);
	sem_wait(&leader_jobs);
	pthread_mutex_unlock(&leader_mutex);
	usleep(1000);
}

static void accepting_worker(void)
{
	pthread_mutex_lock(&accept_mutex);

	int client = must(accept(listener, NULL, NULL));

	pthread_mutex_unlock(&accept_mutex);
	close(client);
	usleep(1000);
}

static void hand_out_job(void)
{
	int client = must(socket(AF_UNIX, SOCK_STREAM, 0));

	pthread_mutex_lock(&mutex);
	queued++;
	pthread_mutex_unlock(&mutex);
	pthread_cond_broadcast(&changed);
	sem_post(&jobs);
	sem_post(&leader_jobs);
	change_semaphore(1);
	must(connect(client, (struct sockaddr *)&listener_address, listener_length));
	close(client);
}

/* A burst, a steady trickle, and then nothing for a while. */
static void dispatcher(void)
{
	for (int i = 0; i < 40; i++) {
		hand_out_job();
		usleep(i < 20 ? 0 : 30000);
	}
	usleep(1200000);
	puts("{}");
}

static void pools(char **args)
{
	const sa_family_t any_name = AF_UNIX;

	(void)args;
	sem_init(&jobs, 0, 0);
	sem_init(&leader_jobs, 0, 0);
	make_semaphore(0);
	listener = must(socket(AF_UNIX, SOCK_STREAM, 0));
	must(bind(listener, (const struct sockaddr *)&any_name, sizeof(any_name)));
	must(getsockname(listener, (struct sockaddr *)&listener_address, &listener_length));
	must(listen(listener, 128));
	for (int i = 0; i < WORKERS; i++)
		start_process("consumer", semop_worker);
	for (int i = 0; i < WORKERS; i++) {
		start_thread("waiting", condition_worker);
		start_thread("counting", semaphore_worker);
		start_thread("leading", leading_worker);
		start_thread("accepting", accepting_worker);
	}
	start_thread("dispatcher", dispatcher);
	await_end();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "hold", hold, 3, "KIND MS FILE" },
		{ "turns", turns, 0, "" },
		{ "counted", counted, 1, "WAITS" },
		{ "deadlock", deadlock, 1, "KIND" },
		{ "kernel", kernel_lock, 1, "mmap|inode" },
		{ "pause", pause_world, 0, "" },
		{ "pools", pools, 0, "" },
		{ 0 },
	};

	return run_scenario(scenarios, argc, argv);
}
