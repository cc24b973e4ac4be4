/* SPDX-License-Identifier: MIT */
#include "ingest/counters/counter_finder.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/worker.h"
#include "ingest/counters/counter_scan.h"

#define STUCK_NS (5 * NS_PER_S)
#define SEALING_NS (500 * NS_PER_MS)
#define UNSEALED_LIMIT 16
#define CLIENT_LIMIT 128 /* connections that have sent nothing yet */
#define MARK_AFTER 16 /* connections in a row */
#define RIGHTS_LIMIT 253 /* the most descriptors that a message can carry */

struct unsealed_page {
	int fd;
	int32_t pid;
	uint64_t since_ns;
};

struct counter_finder {
	struct worker worker;
	int epoll;
	int wake_fd;
	int listener; /* or -1 if every address is taken */
	uint32_t backlog; /* how many connections the listener queues */
	struct page_opener opener;
	counter_found_fn *found;
	void *context;

	/* The worker's own. */
	int clients[CLIENT_LIMIT];
	uint32_t next_client;
	struct unsealed_page unsealed_pages[UNSEALED_LIMIT];
	uint32_t unsealed_count;
	/* See watch_backlog(). */
	uint32_t since_mark;
	uint32_t before_mark;
	bool mark_queued;

	/* Under the lock. */
	bool busy;
	uint64_t alive_ns; /* when the worker last came round its loop */
	struct counter_finder_losses losses;
};

/* An owner seals its page a moment after creating it, so an unsealed one is checked again. */
static void check_scanned_page(struct counter_finder *finder, int fd, int32_t pid, bool final)
{
	struct counter_header header = { 0 };
	struct found_page *found = found_page_open(&finder->opener, fd, pid, &header);

	if (found->unsealed && !final && finder->unsealed_count < UNSEALED_LIMIT) {
		finder->unsealed_pages[finder->unsealed_count++] =
			(struct unsealed_page){ fd, pid, clock_now_ns() };
		found_page_free(found);
		return;
	}
	close(fd);
	/* A child holds its parent's page between a vfork and its exec. */
	if (found->page && header.pid != counter_scan_inner_pid(pid))
		found_page_free(found);
	else
		finder->found(finder->context, found);
}

static void on_scanned(void *finder, int fd, int32_t pid)
{
	check_scanned_page(finder, fd, pid, false);
}

static void recheck_unsealed(struct counter_finder *finder, uint64_t now_ns)
{
	for (uint32_t i = finder->unsealed_count; i-- > 0;) {
		struct unsealed_page unsealed = finder->unsealed_pages[i];

		if (now_ns < unsealed.since_ns + SEALING_NS)
			continue;
		finder->unsealed_pages[i] = finder->unsealed_pages[--finder->unsealed_count];
		check_scanned_page(finder, unsealed.fd, unsealed.pid, true);
	}
}

/* The last close of a socket blocks for as long as its sender set with SO_LINGER. */
static void close_foreign(int fd)
{
	const struct linger off = { 0 };

	setsockopt(fd, SOL_SOCKET, SO_LINGER, &off, sizeof(off));
	close(fd);
}

static struct ucred peer_of(int client)
{
	struct ucred peer = { 0 };
	socklen_t size = sizeof(peer);

	getsockopt(client, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	return peer;
}

static void count_loss(struct counter_finder *finder, uint64_t *count)
{
	pthread_mutex_lock(&finder->worker.lock);
	++*count;
	pthread_mutex_unlock(&finder->worker.lock);
}

/* The library connects to every observer, but sends only to root and to its own user. */
static void count_unsent(struct counter_finder *finder, struct ucred peer)
{
	if (peer.pid && (!geteuid() || peer.uid == geteuid()))
		count_loss(finder, &finder->losses.pages);
}

/* False if the client has sent nothing yet. */
static bool receive(struct counter_finder *finder, int client, struct ucred peer)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(RIGHTS_LIMIT * sizeof(int))], byte;
	struct iovec data = { &byte, 1 };
	struct msghdr message = { NULL, 0, &data, 1, control, sizeof(control), 0 };
	ssize_t length = recvmsg(client, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	struct cmsghdr *rights = length < 0 ? NULL : CMSG_FIRSTHDR(&message);
	struct counter_header header = { 0 };
	struct found_page *found = NULL;

	if (length < 0 && errno == EAGAIN)
		return false;
	if (!rights || rights->cmsg_level != SOL_SOCKET || rights->cmsg_type != SCM_RIGHTS) {
		count_unsent(finder, peer);
		return true;
	}
	for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= rights->cmsg_len; at += sizeof(int)) {
		int fd;

		memcpy(&fd, CMSG_DATA(rights) + at, sizeof(fd));
		/* A process outside our pid namespace has no pid here, and is not shown. */
		if (!at && peer.pid)
			found = found_page_open(&finder->opener, fd, peer.pid, &header);
		close_foreign(fd);
	}
	if (found) {
		found->was_sent = true;
		finder->found(finder->context, found);
	}
	return true;
}

static bool watch(struct counter_finder *finder, int fd)
{
	struct epoll_event event = { EPOLLIN, { .fd = fd } };

	return !epoll_ctl(finder->epoll, EPOLL_CTL_ADD, fd, &event);
}

static void close_client(struct counter_finder *finder, int *client)
{
	if (*client < 0)
		return;
	epoll_ctl(finder->epoll, EPOLL_CTL_DEL, *client, NULL);
	close(*client);
	*client = -1;
}

static bool queue_mark(const struct counter_finder *finder)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;
	socklen_t size = sizeof(address);
	bool queued = fd >= 0 &&
		      !getsockname(finder->listener, (struct sockaddr *)&address, &size) &&
		      !connect(fd, (struct sockaddr *)&address, size);

	if (fd >= 0)
		close(fd);
	return queued;
}

/*
 * Counts one accepted connection. The kernel refuses programs while the listener's queue is full,
 * and keeps no count of that. So during a burst the finder keeps a connection of its own in the
 * queue, as a mark. Whatever was queued at one time is accepted between three consecutive marks,
 * so the queue cannot have been full unless that many connections lie between them.
 */
static void watch_backlog(struct counter_finder *finder, bool is_mark)
{
	if (finder->before_mark + ++finder->since_mark >= finder->backlog) {
		count_loss(finder, &finder->losses.overflows);
		finder->before_mark = finder->since_mark = 0;
	}
	if (is_mark) {
		finder->before_mark = finder->since_mark;
		finder->since_mark = 0;
		finder->mark_queued = false;
	} else if (!finder->mark_queued && finder->since_mark >= MARK_AFTER) {
		finder->mark_queued = queue_mark(finder);
	}
}

/* Keeps a client that has yet to send, in the place of the oldest if there is no free one. */
static void keep_client(struct counter_finder *finder, int client)
{
	int *place = &finder->clients[finder->next_client++ % CLIENT_LIMIT];

	for (int i = 0; i < CLIENT_LIMIT && *place >= 0; i++)
		place = &finder->clients[finder->next_client++ % CLIENT_LIMIT];
	if (*place >= 0 && !receive(finder, *place, peer_of(*place)))
		count_unsent(finder, peer_of(*place));
	close_client(finder, place);
	*place = client;
}

static void accept_client(struct counter_finder *finder)
{
	int client = accept4(finder->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (client < 0) {
		/* Out of descriptors, the connection stays queued and would make us spin. */
		if (errno != EAGAIN)
			g_usleep(50000);
		return;
	}

	struct ucred peer = peer_of(client);

	watch_backlog(finder, peer.pid == getpid());
	if (peer.pid == getpid() || receive(finder, client, peer) || !watch(finder, client))
		close(client);
	else
		keep_client(finder, client);
}

static void serve(struct counter_finder *finder, int fd)
{
	if (fd == finder->listener) {
		accept_client(finder);
		return;
	}
	for (int i = 0; i < CLIENT_LIMIT; i++)
		if (finder->clients[i] == fd && receive(finder, fd, peer_of(fd)))
			close_client(finder, &finder->clients[i]);
}

/* Returns whether to go on. */
static bool set_busy(struct counter_finder *finder, bool busy)
{
	bool stopping;

	pthread_mutex_lock(&finder->worker.lock);
	finder->busy = busy;
	finder->alive_ns = clock_now_ns();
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
			recheck_unsealed(finder, now_ns);
			counter_scan_plan(scan);
			plan_ns = now_ns + NS_PER_S;
		}
		scanning = counter_scan_step(scan);
		first_pass &= scanning;
	}
	counter_scan_free(scan);
	return NULL;
}

bool counter_finder_flush(struct counter_finder *finder, uint64_t deadline_ns)
{
	struct pollfd clients = { finder->epoll, POLLIN, 0 };
	bool in_time = true;

	pthread_mutex_lock(&finder->worker.lock);
	while (in_time && (finder->busy || poll(&clients, 1, 0) > 0))
		in_time = worker_wait(&finder->worker, deadline_ns);
	pthread_mutex_unlock(&finder->worker.lock);
	return in_time;
}

struct counter_finder_losses counter_finder_take_losses(struct counter_finder *finder)
{
	pthread_mutex_lock(&finder->worker.lock);

	struct counter_finder_losses losses = finder->losses;
	uint64_t now_ns = clock_now_ns();

	losses.stuck =
		finder->busy && now_ns > finder->alive_ns && now_ns - finder->alive_ns > STUCK_NS;
	if (losses.stuck)
		finder->alive_ns = UINT64_MAX;
	finder->losses = (struct counter_finder_losses){ 0 };
	pthread_mutex_unlock(&finder->worker.lock);
	return losses;
}

bool counter_finder_is_listening(const struct counter_finder *finder)
{
	return finder->listener >= 0;
}

static uint32_t find_backlog(void)
{
	g_autofree char *text = NULL;

	if (!g_file_get_contents("/proc/sys/net/core/somaxconn", &text, NULL, NULL))
		return SOMAXCONN;
	return CLAMP(strtol(text, NULL, 10), 4 * MARK_AFTER, SOMAXCONN);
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

static void release(struct counter_finder *finder)
{
	const int fds[] = { finder->epoll, finder->wake_fd, finder->listener };

	for (int i = 0; i < CLIENT_LIMIT; i++)
		close_client(finder, &finder->clients[i]);
	while (finder->unsealed_count)
		close(finder->unsealed_pages[--finder->unsealed_count].fd);
	for (size_t i = 0; i < G_N_ELEMENTS(fds); i++)
		if (fds[i] >= 0)
			close(fds[i]);
	g_free(finder);
}

struct counter_finder *counter_finder_new(counter_found_fn *found, void *context, GError **error)
{
	struct counter_finder *finder = g_new0(struct counter_finder, 1);

	memset(finder->clients, -1, sizeof(finder->clients));
	finder->found = found;
	finder->context = context;
	finder->busy = true;
	finder->alive_ns = clock_now_ns();
	finder->backlog = find_backlog();
	page_opener_init(&finder->opener);
	finder->listener = listen_for_pages();
	finder->epoll = epoll_create1(EPOLL_CLOEXEC);
	finder->wake_fd = eventfd(0, EFD_CLOEXEC);
	if (finder->epoll < 0 || finder->wake_fd < 0 || !watch(finder, finder->wake_fd) ||
	    (finder->listener >= 0 && !watch(finder, finder->listener)))
		g_set_error(error, TRACETOP_ERROR, ERROR_FAILED, "cannot watch for counters: %s",
			    limits_strerror(errno));
	else if (worker_start(&finder->worker, "counter-finder", run, finder, error))
		return finder;
	release(finder);
	return NULL;
}

bool counter_finder_free(struct counter_finder *finder)
{
	worker_stop(&finder->worker);
	eventfd_write(finder->wake_fd, 1);
	if (!worker_join(&finder->worker, 2 * NS_PER_S))
		return false;
	release(finder);
	return true;
}
