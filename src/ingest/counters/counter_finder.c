/* SPDX-License-Identifier: MIT */
#include "ingest/counters/counter_finder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "ingest/counters/counter_reader.h"
#include "ingest/counters/counter_scan.h"
#include "base/worker.h"

#define SETTLE_NS (100 * NS_PER_MS)
#define SEALING_NS (500 * NS_PER_MS)
#define DOUBT_LIMIT 16
#define CALLER_LIMIT 32 /* that have connected and not yet spoken */
#define UNTAKEN_LIMIT 64 /* each holds a descriptor */
#define RIGHTS_LIMIT 253 /* the most descriptors that a message can carry */

struct doubt {
	int fd;
	int32_t pid;
	uint64_t since_ns;
};

struct counter_finder {
	struct worker worker;
	int epoll;
	int bell;
	int listener; /* or -1 if every address is taken */
	dev_t memfd_device;

	/* The thread's own. */
	int callers[CALLER_LIMIT];
	uint32_t next_caller;
	struct doubt doubts[DOUBT_LIMIT];
	uint32_t doubt_count;

	/* Under the lock. */
	GQueue found;
	bool busy;
	bool overdue; /* it did not settle in time, and is not waited for until it has */
};

void found_page_free(struct found_page *found)
{
	if (found->page)
		munmap((void *)found->page, sizeof(*found->page));
	if (found->fd >= 0)
		close(found->fd);
	g_clear_error(&found->error);
	g_free(found);
}

bool found_page_ended(const struct found_page *found)
{
	struct flock alive = { .l_type = F_RDLCK };

	return fcntl(found->fd, F_OFD_GETLK, &alive) || alive.l_type == F_UNLCK;
}

void found_page_rename(struct found_page *found)
{
	char path[32], comm[COMM_SIZE] = "";
	ssize_t length;
	int fd;

	g_snprintf(path, sizeof(path), "/proc/%d/comm", found->pid);
	if ((fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
		return;
	length = read(fd, comm, sizeof(comm));
	close(fd);
	/* Checked afterwards, as the name could be that of the program that it has become. */
	if (length > 0 && !(found->page && found_page_ended(found))) {
		comm[length - 1] = '\0';
		memcpy(found->comm, comm, COMM_SIZE);
	}
}

/* Opens the memfd afresh: the owner's description holds the lock that tells us when it ends. */
static bool map_page(struct found_page *found, int fd, struct counter_header *header,
		     GError **error)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	struct stat status;
	void *memory;
	int seals;

	found->fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	/* The seals come first: what is read after them is final. */
	seals = found->fd < 0 ? -1 : fcntl(found->fd, F_GET_SEALS);
	if (seals < 0 || fstat(found->fd, &status) ||
	    pread(found->fd, header, sizeof(*header), 0) < 0)
		return error_set(error, ERROR_FAILED, "cannot open their page: %s",
				 g_strerror(errno));
	found->unsealed = !(seals & F_SEAL_SHRINK);
	if (found->unsealed)
		return error_set(error, ERROR_FAILED, "their page is not sealed");
	if (!counter_header_check(header, status.st_size, error))
		return false;
	memory = mmap(NULL, sizeof(*found->page), PROT_READ, MAP_SHARED, found->fd, 0);
	if (memory == MAP_FAILED)
		return error_set(error, ERROR_FAILED, "cannot map their page: %s",
				 g_strerror(errno));
	madvise(memory, sizeof(*found->page), MADV_DONTDUMP);
	found->page = memory;
	memcpy(found->comm, header->comm, COMM_SIZE - 1);
	return true;
}

static struct found_page *examine(struct counter_finder *finder, int fd, int32_t pid,
				  struct counter_header *header)
{
	struct found_page *found = g_new(struct found_page, 1);
	struct statx status = { 0 };

	*found = (struct found_page){ .pid = pid, .fd = -1 };
	/* Without DONT_SYNC, a file of a user's own FUSE server could keep us waiting. */
	statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &status);
	found->inode = status.stx_ino;
	if (!S_ISREG(status.stx_mode) ||
	    makedev(status.stx_dev_major, status.stx_dev_minor) != finder->memfd_device) {
		g_set_error(&found->error, TRACETOP_ERROR, ERROR_FAILED, "their page is no memfd");
	} else if (!map_page(found, fd, header, &found->error) && found->fd >= 0) {
		close(found->fd);
		found->fd = -1;
	}
	found_page_rename(found);
	return found;
}

static void hand_on(struct counter_finder *finder, struct found_page *found)
{
	struct worker *worker = &finder->worker;

	pthread_mutex_lock(&worker->lock);
	g_queue_push_tail(&finder->found, found);
	if (finder->found.length >= UNTAKEN_LIMIT)
		pthread_cond_broadcast(&worker->changed);
	while (finder->found.length >= UNTAKEN_LIMIT && !worker->stopping)
		pthread_cond_wait(&worker->changed, &worker->lock);
	pthread_mutex_unlock(&worker->lock);
}

/* An owner seals its page a moment after making it, so an unsealed one gets a second look. */
static void judge(struct counter_finder *finder, int fd, int32_t pid, bool final)
{
	struct counter_header header = { 0 };
	struct found_page *found = examine(finder, fd, pid, &header);

	if (found->unsealed && !final && finder->doubt_count < DOUBT_LIMIT) {
		finder->doubts[finder->doubt_count++] = (struct doubt){ fd, pid, clock_now_ns() };
		found_page_free(found);
		return;
	}
	close(fd);
	/* A child holds its parent's page between a vfork and its exec. */
	if (found->page && header.pid != counter_scan_inner_pid(pid))
		found_page_free(found);
	else
		hand_on(finder, found);
}

static void on_scanned(void *finder, int fd, int32_t pid)
{
	judge(finder, fd, pid, false);
}

static void settle_doubts(struct counter_finder *finder, uint64_t now_ns)
{
	for (uint32_t i = finder->doubt_count; i-- > 0;) {
		struct doubt doubt = finder->doubts[i];

		if (now_ns < doubt.since_ns + SEALING_NS)
			continue;
		finder->doubts[i] = finder->doubts[--finder->doubt_count];
		judge(finder, doubt.fd, doubt.pid, true);
	}
}

/* The last close of a socket waits for as long as its maker has asked. */
static void close_foreign(int fd)
{
	const struct linger off = { 0 };

	setsockopt(fd, SOL_SOCKET, SO_LINGER, &off, sizeof(off));
	close(fd);
}

/* False if the caller has not spoken yet. */
static bool receive(struct counter_finder *finder, int caller)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(RIGHTS_LIMIT * sizeof(int))], byte;
	struct iovec data = { &byte, 1 };
	struct msghdr message = { NULL, 0, &data, 1, control, sizeof(control), 0 };
	struct counter_header header = { 0 };
	struct found_page *found = NULL;
	struct ucred peer = { 0 };
	socklen_t size = sizeof(peer);
	struct cmsghdr *rights;

	if (recvmsg(caller, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0)
		return errno != EAGAIN;
	rights = CMSG_FIRSTHDR(&message);
	if (!rights || rights->cmsg_level != SOL_SOCKET || rights->cmsg_type != SCM_RIGHTS)
		return true;
	getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= rights->cmsg_len; at += sizeof(int)) {
		int fd;

		memcpy(&fd, CMSG_DATA(rights) + at, sizeof(fd));
		/* A process outside our pid namespace has no id here, and is none of ours. */
		if (!at && peer.pid)
			found = examine(finder, fd, peer.pid, &header);
		close_foreign(fd);
	}
	if (found)
		hand_on(finder, found);
	return true;
}

static bool watch(struct counter_finder *finder, int fd)
{
	struct epoll_event event = { EPOLLIN, { .fd = fd } };

	return !epoll_ctl(finder->epoll, EPOLL_CTL_ADD, fd, &event);
}

static void hang_up(struct counter_finder *finder, int *caller)
{
	if (*caller < 0)
		return;
	epoll_ctl(finder->epoll, EPOLL_CTL_DEL, *caller, NULL);
	close(*caller);
	*caller = -1;
}

static void answer(struct counter_finder *finder)
{
	int caller = accept4(finder->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (caller < 0) {
		/* Out of descriptors, the call stays in the queue and would make us spin. */
		if (errno != EAGAIN)
			g_usleep(50000);
	} else if (receive(finder, caller) || !watch(finder, caller)) {
		close(caller);
	} else {
		int *place = &finder->callers[finder->next_caller++ % CALLER_LIMIT];

		hang_up(finder, place);
		*place = caller;
	}
}

static void serve(struct counter_finder *finder, int fd)
{
	if (fd == finder->listener) {
		answer(finder);
		return;
	}
	for (int i = 0; i < CALLER_LIMIT; i++)
		if (finder->callers[i] == fd && receive(finder, fd))
			hang_up(finder, &finder->callers[i]);
}

/* Returns whether to go on. */
static bool set_busy(struct counter_finder *finder, bool busy)
{
	bool stopping;

	pthread_mutex_lock(&finder->worker.lock);
	finder->busy = busy;
	finder->overdue &= busy;
	stopping = finder->worker.stopping;
	pthread_cond_broadcast(&finder->worker.changed);
	pthread_mutex_unlock(&finder->worker.lock);
	return !stopping;
}

static void *run(void *context)
{
	struct counter_finder *finder = context;
	struct counter_scan *scan = counter_scan_new(finder->listener >= 0, on_scanned, finder);
	uint64_t plan_ns = clock_now_ns() + NS_PER_S;

	for (bool first_pass = true, scanning = true; set_busy(finder, first_pass);) {
		uint64_t now_ns = clock_now_ns();
		int timeout_ms =
			scanning || now_ns >= plan_ns ? 0 : (plan_ns - now_ns) / NS_PER_MS + 1;
		struct epoll_event event;

		if (epoll_wait(finder->epoll, &event, 1, timeout_ms) == 1) {
			set_busy(finder, true);
			serve(finder, event.data.fd);
		}
		if (now_ns >= plan_ns) {
			settle_doubts(finder, now_ns);
			counter_scan_plan(scan);
			plan_ns = now_ns + NS_PER_S;
		}
		scanning = counter_scan_step(scan);
		first_pass &= scanning;
	}
	counter_scan_free(scan);
	return NULL;
}

void counter_finder_settle(struct counter_finder *finder)
{
	struct pollfd calls = { finder->epoll, POLLIN, 0 };
	uint64_t deadline_ns = clock_now_ns() + SETTLE_NS;

	pthread_mutex_lock(&finder->worker.lock);
	while (!finder->overdue && finder->found.length < UNTAKEN_LIMIT &&
	       (finder->busy || poll(&calls, 1, 0) > 0))
		finder->overdue = !worker_wait(&finder->worker, deadline_ns);
	pthread_mutex_unlock(&finder->worker.lock);
}

struct found_page *counter_finder_take(struct counter_finder *finder)
{
	struct found_page *found;

	pthread_mutex_lock(&finder->worker.lock);
	if (finder->found.length >= UNTAKEN_LIMIT)
		pthread_cond_broadcast(&finder->worker.changed);
	found = g_queue_pop_head(&finder->found);
	pthread_mutex_unlock(&finder->worker.lock);
	return found;
}

static int listen_for_pages(void)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	for (unsigned int i = 0; fd >= 0 && i < COUNTER_OBSERVERS; i++) {
		struct sockaddr_un address;
		socklen_t size = counter_observer_address(i, &address);

		if (!bind(fd, (struct sockaddr *)&address, size) && !listen(fd, SOMAXCONN))
			return fd;
	}
	if (fd >= 0)
		close(fd);
	return -1;
}

static dev_t find_memfd_device(void)
{
	struct stat status = { 0 };
	int fd = memfd_create("probe", MFD_CLOEXEC);

	if (fd >= 0) {
		fstat(fd, &status);
		close(fd);
	}
	return status.st_dev;
}

static void release(struct counter_finder *finder)
{
	const int fds[] = { finder->epoll, finder->bell, finder->listener };

	for (int i = 0; i < CALLER_LIMIT; i++)
		hang_up(finder, &finder->callers[i]);
	while (finder->doubt_count)
		close(finder->doubts[--finder->doubt_count].fd);
	for (size_t i = 0; i < G_N_ELEMENTS(fds); i++)
		if (fds[i] >= 0)
			close(fds[i]);
	g_queue_clear_full(&finder->found, (GDestroyNotify)found_page_free);
	g_free(finder);
}

struct counter_finder *counter_finder_new(GError **error)
{
	struct counter_finder *finder = g_new0(struct counter_finder, 1);

	memset(finder->callers, -1, sizeof(finder->callers));
	finder->busy = true;
	finder->memfd_device = find_memfd_device();
	finder->listener = listen_for_pages();
	finder->epoll = epoll_create1(EPOLL_CLOEXEC);
	finder->bell = eventfd(0, EFD_CLOEXEC);
	if (!watch(finder, finder->bell) ||
	    (finder->listener >= 0 && !watch(finder, finder->listener)))
		g_set_error(error, TRACETOP_ERROR, ERROR_FAILED, "cannot watch for counters: %s",
			    g_strerror(errno));
	else if (worker_start(&finder->worker, "counters", run, finder, error))
		return finder;
	release(finder);
	return NULL;
}

void counter_finder_free(struct counter_finder *finder)
{
	worker_stop(&finder->worker);
	eventfd_write(finder->bell, 1);
	if (worker_join(&finder->worker, 2 * NS_PER_S))
		release(finder);
}
