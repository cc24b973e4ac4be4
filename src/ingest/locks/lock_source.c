/* SPDX-License-Identifier: MIT */
/*
 * Does the work for the lock probes that can block. A worker tells them the layout of each JVM, and
 * runs the iterator that reports the waits that are going on. The iterator's records go through the
 * BPF source's rings, so this source has no stream of its own.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/worker.h"
#include "ingest/bpf/bpf_loader.h"
#include "ingest/bpf/bpf_source.h"
#include "ingest/locks/hotspot.h"

#define JVM_CHECK_NS (250 * NS_PER_MS)
/* A wait is listed again for the sake of a recording that starts in it, and after lost events. */
#define LISTING_PERIOD_NS (10 * NS_PER_S)
/* Listing takes at most one part in this many of the time. */
#define LISTING_SHARE 1000
/* A page of another process can take for ever to read. */
#define JOIN_TIMEOUT_NS NS_PER_S

struct lock_source {
	struct source source;
	const struct bpf_loader *loader; /* may be gone once the worker is stopping */
	int jvms_fd;
	bool resting; /* atomic */
	struct worker worker;
};

static void list_waits(struct lock_source *locks)
{
	int fd = worker_is_stopping(&locks->worker)
			 ? -1
			 : bpf_loader_open_iterator(locks->loader, "list_lock_waits");
	char none;

	if (fd < 0)
		return;
	/* An iterator that writes nothing gives EAGAIN after each million threads. */
	while (read(fd, &none, sizeof(none)) < 0 && errno == EAGAIN)
		;
	close(fd);
}

/* Returns whether the probes can read this JVM from now on. */
static bool check_jvm(const struct lock_source *locks, uint32_t pid)
{
	struct jvm_entry jvm;

	if (bpf_map_lookup_elem(locks->jvms_fd, &pid, &jvm))
		return false;
	if (kill(jvm.local_pid, 0) && errno == ESRCH) {
		bpf_map_delete_elem(locks->jvms_fd, &pid);
		return false;
	}
	if (jvm.state != JVM_FOUND)
		return false;
	jvm.state = hotspot_read_layout(&jvm) ? JVM_READY : JVM_UNREADABLE;
	return !bpf_map_update_elem(locks->jvms_fd, &pid, &jvm, BPF_EXIST) &&
	       jvm.state == JVM_READY;
}

static bool check_jvms(const struct lock_source *locks)
{
	uint32_t pids[JVM_LIMIT], count = 0;
	bool any_new = false;

	while (count < JVM_LIMIT &&
	       !bpf_map_get_next_key(locks->jvms_fd, count ? &pids[count - 1] : NULL, &pids[count]))
		count++;
	for (uint32_t i = 0; i < count; i++)
		any_new |= check_jvm(locks, pids[i]);
	return any_new;
}

static void *run_worker(void *context)
{
	struct lock_source *locks = context;
	uint64_t next_listing_ns = 0;

	while (!worker_is_stopping(&locks->worker)) {
		if (check_jvms(locks) || clock_now_ns() >= next_listing_ns) {
			uint64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

			list_waits(locks);

			uint64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;

			next_listing_ns =
				clock_now_ns() + MAX(LISTING_PERIOD_NS, cost_ns * LISTING_SHARE);
		} else {
			/* The start of a JVM is enough work to end a rest. */
			worker_take_job(&locks->worker,
					__atomic_load_n(&locks->resting, __ATOMIC_RELAXED)
						? next_listing_ns
						: clock_now_ns() + JVM_CHECK_NS);
		}
	}
	return NULL;
}

static int lock_source_rest(struct source *source, bool resting)
{
	struct lock_source *locks = (struct lock_source *)source;

	__atomic_store_n(&locks->resting, resting, __ATOMIC_RELAXED);
	if (!resting)
		worker_send(&locks->worker, locks, 1);
	return -1;
}

static void lock_source_free(struct lock_source *locks)
{
	close(locks->jvms_fd);
	g_free(locks);
}

static void lock_source_close(struct source *source)
{
	struct lock_source *locks = (struct lock_source *)source;

	worker_stop(&locks->worker);
	if (!worker_join(&locks->worker, JOIN_TIMEOUT_NS))
		return;
	g_queue_clear(&locks->worker.jobs);
	lock_source_free(locks);
}

struct source *lock_source_open(struct source_host *host, GError **error)
{
	static const struct source_ops ops = {
		.name = "locks",
		.rest = lock_source_rest,
		.close = lock_source_close,
	};
	const struct bpf_loader *loader = bpf_source_loader(host->kernel);

	if (!loader)
		return NULL;

	struct lock_source *locks = g_new0(struct lock_source, 1);

	*locks = (struct lock_source){
		{ &ops, host },
		.loader = loader,
		.jvms_fd = fcntl(bpf_map__fd(bpf_loader_map(loader, "jvms")), F_DUPFD_CLOEXEC, 0),
	};
	if (worker_start(&locks->worker, "bpf-locks", run_worker, locks, error))
		return &locks->source;
	lock_source_free(locks);
	return NULL;
}
