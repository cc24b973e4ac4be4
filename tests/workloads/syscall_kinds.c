/* SPDX-License-Identifier: MIT */
/* Syscalls whose bytes, errors or sleeps are not what their results suggest. */
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "common.h"

#define BLOCK 4096

static char buffer[4 * BLOCK];

/* Ten datagrams of 100 bytes, each peeked at in three ways and then received. */
static void peek(char **args)
{
	struct iovec vector = { buffer, 100 };
	struct mmsghdr message = { .msg_hdr = { .msg_iov = &vector, .msg_iovlen = 1 } };
	int pair[2];

	(void)args;
	must(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair));
	for (int i = 0; i < 10; i++) {
		must(send(pair[0], buffer, 100, 0));
		must(recv(pair[1], buffer, 1, MSG_PEEK | MSG_TRUNC));
		must(recvmsg(pair[1], &message.msg_hdr, MSG_PEEK));
		must(recvmmsg(pair[1], &message, 1, MSG_PEEK, NULL));
		must(recv(pair[1], buffer, 100, 0));
	}
}

/* 300 bytes go into one pipe, are duplicated into a second, and are read from both. */
static void pipes(char **args)
{
	struct iovec vector = { buffer, 300 };
	int first[2], second[2];

	(void)args;
	must(pipe(first));
	must(pipe(second));
	must(vmsplice(first[1], &vector, 1, 0));
	must(tee(first[0], second[1], 300, 0));
	must(vmsplice(first[0], &vector, 1, 0));
	must(read(second[0], buffer, 300));
}

static int data_file(void)
{
	int fd = (int)must(open("data", O_RDWR | O_CREAT, 0600));

	must(ftruncate(fd, BLOCK + 100));
	return fd;
}

/* Three calls that wait for the disk, and one msync that does not. */
static void syncs(char **args)
{
	int fd = data_file();
	char *page = mmap(NULL, BLOCK, PROT_WRITE, MAP_SHARED, fd, 0);

	(void)args;
	page[0] = 1;
	must(msync(page, BLOCK, MS_ASYNC));
	must(msync(page, BLOCK, MS_SYNC));
	must(fdatasync(fd));
	must(syncfs(fd));
}

/* Writes 500 bytes, and asks for far more than the 4,196 that there are to read. */
static void libaio(char **args)
{
	int fd = data_file();
	struct iocb writing = { .aio_fildes = fd,
				.aio_lio_opcode = IOCB_CMD_PWRITE,
				.aio_buf = (uintptr_t)buffer,
				.aio_nbytes = 500 };
	struct iocb reading = { .aio_fildes = fd,
				.aio_lio_opcode = IOCB_CMD_PREAD,
				.aio_buf = (uintptr_t)buffer,
				.aio_nbytes = sizeof(buffer) };
	struct iocb *requests[] = { &writing, &reading };
	struct io_event done[2];
	aio_context_t context = 0;

	(void)args;
	must(syscall(SYS_io_setup, 2, &context));
	must(syscall(SYS_io_submit, context, 2, requests));
	must(syscall(SYS_io_getevents, context, 2, 2, done, NULL));
}

static void uring_run(int opcode, int fd, uint32_t length)
{
	struct io_uring_params params = { 0 };
	int ring = (int)must(syscall(SYS_io_uring_setup, 1, &params));
	char *queue =
		mmap(NULL, BLOCK, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entry =
		mmap(NULL, BLOCK, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);

	*entry = (struct io_uring_sqe){
		.opcode = opcode, .fd = fd, .addr = (uintptr_t)buffer, .len = length
	};
	__atomic_store_n((uint32_t *)(void *)(queue + params.sq_off.tail), 1, __ATOMIC_RELEASE);
	must(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0));
}

static void uring_file(char **args)
{
	int fd = data_file();

	(void)args;
	uring_run(IORING_OP_WRITE, fd, 500);
	uring_run(IORING_OP_READ, fd, sizeof(buffer));
}

/* Returns once /proc shows the process in this state, and for a sleep, in this syscall. */
static void await_state(pid_t pid, char state, long in_syscall)
{
	for (;; usleep(1000)) {
		char path[64], seen = 0;
		long call = -1;

		snprintf(path, sizeof(path), "/proc/%d/stat", pid);

		FILE *file = fopen(path, "r");

		if (!file || fscanf(file, "%*d %*s %c", &seen) != 1)
			exit(1);
		fclose(file);
		snprintf(path, sizeof(path), "/proc/%d/syscall", pid);
		file = fopen(path, "r");
		if (file && fscanf(file, "%ld", &call) != 1)
			call = -1;
		if (file)
			fclose(file);
		if (seen == state && (state != 'S' || call == in_syscall))
			return;
	}
}

/* Returns 0 in a child named "sleeper". The parent returns when the child sleeps in that call. */
static pid_t fork_sleeper(long in_syscall)
{
	pid_t pid = (pid_t)must(fork());

	if (pid)
		await_state(pid, 'S', in_syscall);
	else
		name_self("sleeper");
	return pid;
}

/* The sleeper stays for 50 ms in the named kind of call, and is then killed. */
static void sleep_in(char **args)
{
	bool uring = !strcmp(args[0], "uring"), semaphore = !strcmp(args[0], "semaphore");
	int set = (int)must(semget(IPC_PRIVATE, 1, 0600)), pair[2];
	sigset_t none;

	sigemptyset(&none);
	must(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));

	pid_t pid = fork_sleeper(uring	     ? SYS_io_uring_enter
				 : semaphore ? SYS_semtimedop
					     : SYS_rt_sigsuspend);

	if (pid) {
		usleep(50000);
		kill(pid, SIGKILL);
		waitpid(pid, NULL, 0);
		semctl(set, 0, IPC_RMID);
	} else if (uring) {
		uring_run(IORING_OP_RECV, pair[0], 1);
	} else if (semaphore) {
		semtimedop(set, &(struct sembuf){ .sem_op = -1 }, 1, &(struct timespec){ 60, 0 });
	} else {
		sigsuspend(&none);
	}
}

/* A sleep is stopped and continued, and then goes on for 50 ms as restart_syscall. */
static void resumed(char **args)
{
	pid_t pid = fork_sleeper(SYS_clock_nanosleep);

	(void)args;
	if (!pid)
		_exit((int)sleep(60));
	kill(pid, SIGSTOP);
	await_state(pid, 'T', 0);
	kill(pid, SIGCONT);
	await_state(pid, 'S', SYS_restart_syscall);
	usleep(50000);
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
}

static int handled[2];

static void on_signal(int number)
{
	must(write(handled[1], &number, 1));
}

/* A signal interrupts a readv three times. With "restart", the program sees no error. */
static void interrupted(char **args)
{
	struct sigaction action = { .sa_handler = on_signal,
				    .sa_flags = strcmp(args[0], "restart") ? 0 : SA_RESTART };
	int data[2], errors = 0;

	must(pipe(data));
	must(pipe(handled));
	must(sigaction(SIGUSR1, &action, NULL));

	pid_t pid = fork_sleeper(SYS_readv);

	if (!pid) {
		while (readv(data[0], &(struct iovec){ buffer, 1 }, 1) < 0)
			errors++;
		printf("{\"errors\": %d}\n", errors);
		return;
	}
	for (int i = 0; i < 3; i++) {
		kill(pid, SIGUSR1);
		must(read(handled[0], buffer, 1));
		await_state(pid, 'S', SYS_readv);
	}
	must(write(data[1], "x", 1));
	waitpid(pid, NULL, 0);
}

/* A filter refuses 20 calls of getpriority. */
static void refused(char **args)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getpriority, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
	};

	(void)args;
	must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	must(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		   &(struct sock_fprog){ sizeof(code) / sizeof(*code), code }));
	for (int i = 0; i < 20; i++)
		if (syscall(SYS_getpriority, 0, 0) != -1)
			exit(1);
}

static void exec_at(char **args)
{
	(void)args;
	must(syscall(SYS_execveat, AT_FDCWD, "/bin/true", (char *[]){ "true", NULL }, environ, 0));
}

/* Makes the syscall of this number, with arguments that it refuses. */
static void numbered(char **args)
{
	syscall(number(args[0]), -1L, -1L, -1L, -1L, -1L, -1L);
}

#ifdef __x86_64__
static long socketcall(long call, const uint32_t *arguments)
{
	long result;

	__asm__ volatile("int $0x80"
			 : "=a"(result)
			 : "a"(102), "b"(call), "c"(arguments)
			 : "memory", "r8", "r9", "r10", "r11");
	return (int)result;
}

/* The 32-bit ABI sends and receives 700 bytes. */
static void multiplexed(char **args)
{
	enum {
		SEND = 9,
		RECV = 10
	};
	uint32_t *low = mmap(NULL, BLOCK, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
	int pair[2];

	(void)args;
	must(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	low[0] = pair[0];
	low[1] = (uintptr_t)(low + 16);
	low[2] = 700;
	must(socketcall(SEND, low));
	low[0] = pair[1];
	must(socketcall(RECV, low));
}
#endif

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "peek", peek, 0, "" },
		{ "pipes", pipes, 0, "" },
		{ "syncs", syncs, 0, "" },
		{ "libaio", libaio, 0, "" },
		{ "uring", uring_file, 0, "" },
		{ "sleep", sleep_in, 1, "uring|semaphore|signal" },
		{ "resumed", resumed, 0, "" },
		{ "interrupted", interrupted, 1, "restart|fail" },
		{ "refused", refused, 0, "" },
		{ "execveat", exec_at, 0, "" },
		{ "numbered", numbered, 1, "NUMBER" },
#ifdef __x86_64__
		{ "socketcall", multiplexed, 0, "" },
#endif
		{ 0 },
	};

	return run_scenario(scenarios, argc, argv);
}
