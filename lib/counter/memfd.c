/* SPDX-License-Identifier: MIT */
#include "counter/memfd.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static void fill_header(struct counter_header *header)
{
	int fd = open("/proc/self/comm", O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? 0 : read(fd, header->comm, sizeof(header->comm));

	if (length > 0)
		header->comm[length - 1] = '\0';
	else
		prctl(PR_GET_NAME, header->comm);
	if (fd >= 0)
		close(fd);
	memcpy(header->magic, COUNTER_PAGE_MAGIC, sizeof(header->magic));
	header->version = COUNTER_PAGE_VERSION;
	header->pid = getpid();
	header->slot_end = 1;
	header->row_end = 1;
}

static int create_file(void)
{
	struct rlimit limit;
	int fd;

	/* Growing a file past this limit would kill the program with SIGXFSZ. */
	if (getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur < sizeof(struct counter_page))
		return -1;
	fd = memfd_create(COUNTER_PAGE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd >= 0 && fd <= STDERR_FILENO) {
		/* The program's output must not land in the page. */
		int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

		close(fd);
		fd = moved;
	}
	return fd;
}

static bool map_file(int fd, struct counter_page *page)
{
	/*
	 * The mapping holds this lock, so the kernel releases it at exit and exec, and only then.
	 */
	struct flock alive = { .l_type = F_WRLCK };

	return !ftruncate(fd, sizeof(*page)) && !fcntl(fd, F_OFD_SETLK, &alive) &&
	       mmap(page, sizeof(*page), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) !=
		       MAP_FAILED;
}

void counter_memfd_open(struct counter_memfd *memfd, struct counter_page *page)
{
	struct stat status;
	int fd = create_file();

	memfd->fd = -1;
	if (fd >= 0 && !fstat(fd, &status) && map_file(fd, page))
		*memfd = (struct counter_memfd){ fd, status.st_dev, status.st_ino };
	else if (fd >= 0)
		close(fd);
	/* A core dump would fill in every hole, and a huge page would too. */
	madvise(page->rows, sizeof(page->rows), MADV_DONTDUMP);
	madvise(page, sizeof(*page), MADV_NOHUGEPAGE);
	fill_header(&page->header);
	/* Sealed last: observers assume that a sealed page has its header. */
	if (memfd->fd >= 0)
		fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
}

static void send_page(int connection, int fd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = { 0 };
	char byte = 0;
	struct iovec data = { &byte, 1 };
	struct msghdr message = { .msg_iov = &data,
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
	struct ucred peer;
	socklen_t size = sizeof(peer);

	/* Anyone can listen there, but only these could have opened the page through /proc. */
	if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) ||
	    (peer.uid && (peer.uid != geteuid() || prctl(PR_GET_DUMPABLE) != 1)))
		return;
	rights->cmsg_len = CMSG_LEN(sizeof(fd));
	rights->cmsg_level = SOL_SOCKET;
	rights->cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
	sendmsg(connection, &message, MSG_NOSIGNAL);
}

/* A descriptor that cannot write, and that does not keep the lock alive in an observer's queue. */
static int reopen(int fd)
{
	char path[32] = "/proc/self/fd/";
	char *digit = path + strlen(path);

	for (int rest = fd; rest >= 10; rest /= 10)
		digit++;
	for (; fd; fd /= 10)
		*digit-- = (char)('0' + fd % 10);
	return open(path, O_RDONLY | O_CLOEXEC);
}

/* Never waits for an observer: the page stays in its socket's queue, even after our exit. */
void counter_memfd_announce(const struct counter_memfd *memfd)
{
	int connection = -1;

	for (unsigned int i = 0; memfd->fd >= 0 && i < COUNTER_OBSERVERS; i++) {
		struct sockaddr_un address;
		socklen_t size = counter_observer_address(i, &address);
		int copy;

		if (connection < 0)
			connection =
				socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
		if (connection < 0)
			return;
		if (connect(connection, (struct sockaddr *)&address, size))
			continue;
		copy = reopen(memfd->fd);
		send_page(connection, copy < 0 ? memfd->fd : copy);
		if (copy >= 0)
			close(copy);
		close(connection);
		connection = -1;
	}
	if (connection >= 0)
		close(connection);
}

void counter_memfd_close(struct counter_memfd *memfd)
{
	struct stat status;

	if (memfd->fd >= 0 && !fstat(memfd->fd, &status) && status.st_dev == memfd->device &&
	    status.st_ino == memfd->inode)
		close(memfd->fd);
	memfd->fd = -1;
}
