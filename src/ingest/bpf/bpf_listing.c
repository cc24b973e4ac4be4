/* SPDX-License-Identifier: MIT */
#include "ingest/bpf/bpf_listing.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "ingest/bpf/bpf_names.h"

/* Listing the threads again after losses takes at most one part in this many of the time. */
#define LISTING_SHARE 50
#define WAITING_CHUNK_LIMIT 256

/*
 * `time_ns` is from after the threads were read: if no event has given a thread's state by then,
 * the state that was read still holds. The last chunk of a listing has no records.
 */
struct listing_chunk {
	uint64_t time_ns;
	bool watched_only;
	int error; /* an errno, or 0 */
	size_t count;
	struct task_info_record records[64];
};

typedef void chunk_sink(struct bpf_listing *listing, struct listing_chunk *chunk);

static void read_listing(struct bpf_listing *listing, bool watched_only, chunk_sink *sink)
{
	listing->loader->globals->listing_watched_only = watched_only;

	int fd = bpf_loader_open_iterator(listing->loader, "list_tasks"), open_error = errno;

	for (ssize_t got = 1; got > 0;) {
		struct listing_chunk *chunk = g_new(struct listing_chunk, 1);

		/* The kernel buffers whole records, so a read of whole records splits none. */
		got = fd >= 0 ? read(fd, chunk->records, sizeof(chunk->records)) : -1;
		chunk->error = got >= 0 ? 0 : fd >= 0 ? errno : open_error;
		chunk->count = MAX(got, 0) / sizeof(*chunk->records);
		chunk->watched_only = watched_only;
		chunk->time_ns = clock_now_ns();
		sink(listing, chunk);
	}
	if (fd >= 0)
		close(fd);
}

static void reply(struct bpf_listing *listing, struct listing_chunk *chunk)
{
	worker_reply(&listing->worker, chunk, WAITING_CHUNK_LIMIT);
}

/* A job is the address of `wants_all` or of `wants_watched`. */
static void *run_worker(void *context)
{
	struct bpf_listing *listing = context;

	source_raise_priority();
	for (void *job; (job = worker_take_job(&listing->worker, WORKER_UNLIMITED));)
		read_listing(listing, job == &listing->wants_watched, reply);
	return NULL;
}

static void queue_thread(struct bpf_listing *listing, uint64_t time_ns,
			 const struct task_info_record *record)
{
	uint16_t syscall = record->sleep.syscall;

	if (syscall < SYSCALL_IDS && !listing->named_syscalls[syscall]) {
		g_autofree char *name = bpf_name_syscall(syscall);

		event_queue_name(listing->queue, time_ns, NAME_SYSCALL, syscall, name);
		listing->named_syscalls[syscall] = true;
	}
	bpf_queue_listed_task(&listing->loader->rings, listing->queue, time_ns, record);
}

static void end_listing(struct bpf_listing *listing, const struct listing_chunk *chunk)
{
	if (chunk->error)
		source_notice(listing->host, "listing",
			      "cannot list the threads (%s): those that sleep may be missing",
			      g_strerror(chunk->error));
	if (!chunk->watched_only) {
		if (!chunk->error)
			event_queue_push(listing->queue, EVENT_LISTING, chunk->time_ns)->value =
				true;
		listing->next_ns =
			listing->start_ns + LISTING_SHARE * (chunk->time_ns - listing->start_ns);
	}
	listing->start_ns = 0;
}

static void queue_chunk(struct bpf_listing *listing, struct listing_chunk *chunk)
{
	for (size_t i = 0; i < chunk->count; i++)
		queue_thread(listing, chunk->time_ns, &chunk->records[i]);
	listing->queued_ns = chunk->time_ns;
	if (!chunk->count)
		end_listing(listing, chunk);
	g_free(chunk);
}

static void begin_listing(struct bpf_listing *listing, bool watched_only)
{
	listing->start_ns = listing->queued_ns = clock_now_ns();
	if (!watched_only)
		event_queue_push(listing->queue, EVENT_LISTING, listing->start_ns)->value = false;
}

bool bpf_listing_init(struct bpf_listing *listing, struct source_host *host,
		      struct bpf_loader *loader, GError **error)
{
	listing->host = host;
	listing->loader = loader;
	listing->queue = event_queue_new(host->merge, RANK_SETUP);
	listing->started =
		worker_start(&listing->worker, "bpf-listing", run_worker, listing, error);
	return listing->started;
}

void bpf_listing_clear(struct bpf_listing *listing)
{
	if (listing->started) {
		worker_stop(&listing->worker);
		worker_join(&listing->worker, WORKER_UNLIMITED);
		g_queue_clear_full(&listing->worker.results, g_free);
	}
	g_clear_pointer(&listing->queue, event_queue_free);
}

void bpf_listing_run_now(struct bpf_listing *listing)
{
	begin_listing(listing, false);
	read_listing(listing, false, queue_chunk);
}

void bpf_listing_start(struct bpf_listing *listing, uint64_t now_ns)
{
	bool *wanted = listing->wants_all && now_ns >= listing->next_ns ? &listing->wants_all
									: &listing->wants_watched;

	if (listing->start_ns || !*wanted)
		return;
	*wanted = false;
	begin_listing(listing, wanted == &listing->wants_watched);
	worker_send(&listing->worker, wanted, WORKER_UNLIMITED);
}

uint64_t bpf_listing_poll(struct bpf_listing *listing)
{
	for (void *chunk; listing->start_ns && (chunk = worker_take_result(&listing->worker));)
		queue_chunk(listing, chunk);
	return listing->start_ns ? listing->queued_ns : UINT64_MAX;
}
