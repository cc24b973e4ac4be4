/* SPDX-License-Identifier: MIT */
/* File, socket and disk I/O of known amounts, in the current folder. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "common.h"

#define BLOCK 4096

static char data[1 << 16] __attribute__((aligned(BLOCK)));

static int create(const char *path)
{
	return must(open(path, O_RDWR | O_CREAT | O_TRUNC, 0600));
}

static void exactly(long moved, long wanted)
{
	if (must(moved) != wanted) {
		fprintf(stderr, "moved %ld bytes, not %ld\n", moved, wanted);
		_exit(1);
	}
}

static struct iovec *halves(struct iovec parts[2], size_t bytes)
{
	parts[0] = (struct iovec){ data, bytes / 2 };
	parts[1] = (struct iovec){ data + bytes / 2, bytes - bytes / 2 };
	return parts;
}

/* Each call moves another power of two, so a sum shows which of them were counted. */
static void use_files(void)
{
	int fd = create("naïve café.txt"), copy = create("copy"), through[2];
	struct iovec parts[2];
	off_t at = 0;

	exactly(write(fd, data, 8192), 8192);
	exactly(pwrite(fd, data, 2, 0), 2);
	exactly(writev(fd, halves(parts, 4), 2), 4);
	exactly(pwritev(fd, halves(parts, 8), 2, 0), 8);
	exactly(pwritev2(fd, halves(parts, 16), 2, 0, 0), 16);
	must(fsync(fd));
	must(lseek(fd, 0, SEEK_SET));
	exactly(read(fd, data, 1), 1);
	exactly(pread(fd, data, 2, 0), 2);
	exactly(readv(fd, halves(parts, 4), 2), 4);
	exactly(preadv(fd, halves(parts, 8), 2, 0), 8);
	exactly(preadv2(fd, halves(parts, 16), 2, 0, 0), 16);
	exactly(sendfile(copy, fd, &at, 32), 32);
	exactly(copy_file_range(fd, NULL, copy, NULL, 64, 0), 64);
	must(pipe(through));
	exactly(read(must(eventfd(1, 0)), data, 8), 8);

	int timer = must(timerfd_create(CLOCK_MONOTONIC, 0));

	must(timerfd_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1 }, NULL));
	exactly(read(timer, data, 8), 8);
	exactly(splice(fd, NULL, through[1], NULL, 128, 0), 128);
	exactly(splice(through[0], NULL, copy, NULL, 128, 0), 128);
}

static int bound_socket(int type, struct sockaddr_in *address)
{
	int fd = must(socket(AF_INET, type, 0));
	socklen_t size = sizeof(*address);

	*address = (struct sockaddr_in){ .sin_family = AF_INET,
					 .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	must(bind(fd, (struct sockaddr *)address, size));
	must(getsockname(fd, (struct sockaddr *)address, &size));
	return fd;
}

static void use_sockets(void)
{
	struct sockaddr_in from, to;
	struct sockaddr_un local = { AF_UNIX, "door" };
	int sender = bound_socket(SOCK_DGRAM, &from), receiver = bound_socket(SOCK_DGRAM, &to);
	struct iovec parts[2], sizes[] = { { data, 8 }, { data, 16 } };
	struct mmsghdr pair[] = { { { .msg_iov = &sizes[0], .msg_iovlen = 1 }, 0 },
				  { { .msg_iov = &sizes[1], .msg_iovlen = 1 }, 0 } };
	struct msghdr message = { .msg_iov = halves(parts, 4), .msg_iovlen = 2 };

	must(connect(sender, (struct sockaddr *)&to, sizeof(to)));
	exactly(send(sender, data, 1, 0), 1);
	exactly(sendto(sender, data, 2, 0, NULL, 0), 2);
	exactly(sendmsg(sender, &message, 0), 4);
	exactly(sendmmsg(sender, pair, 2, 0), 2);
	exactly(recv(receiver, data, 100, 0), 1);
	exactly(recvfrom(receiver, data, 100, 0, NULL, NULL), 2);
	exactly(recvmsg(receiver, &message, 0), 4);
	exactly(recvmmsg(receiver, pair, 2, 0, NULL), 2);
	printf("{\"udp_from\": %d, \"udp_to\": %d, ", ntohs(from.sin_port), ntohs(to.sin_port));

	int listener = bound_socket(SOCK_STREAM, &to), client = bound_socket(SOCK_STREAM, &from);

	must(listen(listener, 1));
	must(connect(client, (struct sockaddr *)&to, sizeof(to)));
	exactly(write(client, data, 300), 300);
	exactly(read(must(accept(listener, NULL, NULL)), data, 300), 300);
	printf("\"tcp_from\": %d, \"tcp_to\": %d}\n", ntohs(from.sin_port), ntohs(to.sin_port));

	receiver = must(socket(AF_UNIX, SOCK_DGRAM, 0));
	sender = must(socket(AF_UNIX, SOCK_DGRAM, 0));
	must(bind(receiver, (struct sockaddr *)&local, sizeof(local)));
	must(connect(sender, (struct sockaddr *)&local, sizeof(local)));
	exactly(write(sender, data, 70), 70);
	exactly(read(receiver, data, 100), 70);
}

static void family(char **args)
{
	(void)args;
	use_files();
	use_sockets();
}

static void write_once(const char *path, long bytes)
{
	int fd = create(path);

	exactly(write(fd, data, bytes), bytes);
	close(fd);
}

static void paths(char **args)
{
	int fd = create("original"), twin = must(dup(fd));
	char name[32];

	(void)args;
	close(fd);
	exactly(write(twin, data, 11), 11);
	write_once("same-fd", 12);
	must(dup2(create("target"), twin));
	exactly(write(twin, data, 13), 13);
	must(rename("target", "renamed"));
	exactly(write(twin, data, 14), 14);

	must(mkdir("folder", 0700));
	fd = must(openat(must(open("folder", O_DIRECTORY)), "../folder/inner", O_RDWR | O_CREAT,
			 0600));
	exactly(write(fd, data, 15), 15);
	must(rename("folder", "moved"));
	exactly(write(fd, data, 16), 16);
	if (!must(fork())) {
		exactly(write(fd, data, 17), 17);
		_exit(0);
	}
	wait(NULL);

	/* These come to share an inode number, a dentry and a struct file. */
	for (int i = 1; i <= 20; i++) {
		snprintf(name, sizeof(name), "brief-%d", i);
		write_once(name, i);
		must(unlink(name));
	}
	/* Opened before tracetop was. */
	exactly(write(9, data, 18), 18);
}

static void many(char **args)
{
	char name[32];

	write_once("busy", sizeof(data));
	for (long i = 0; i < number(args[0]); i++) {
		snprintf(name, sizeof(name), "file-%ld", i);
		write_once(name, 1);
		must(unlink(name));
	}
}

static void *write_directly(void *context)
{
	char **args = context;
	int fd = must(open(args[0], O_RDWR | O_DIRECT));

	name_self("direct");
	for (long i = 0; i < number(args[1]); i++) {
		exactly(pwrite(fd, data, BLOCK, i * 2 * BLOCK), BLOCK);
		if (number(args[2]))
			must(fsync(fd));
	}
	for (long i = 0; i < number(args[1]) / 2; i++)
		exactly(pread(fd, data, 2 * BLOCK, i * 4 * BLOCK), 2 * BLOCK);
	return NULL;
}

static void direct(char **args)
{
	pthread_t thread;

	pthread_create(&thread, NULL, write_directly, args);
	pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "family", family, 0, "" },
		{ "paths", paths, 0, "(with fd 9 open)" },
		{ "many", many, 1, "FILES" },
		{ "direct", direct, 3, "DEVICE WRITES FSYNC_EACH" },
		{ 0 },
	};

	return run_scenario(scenarios, argc, argv);
}
