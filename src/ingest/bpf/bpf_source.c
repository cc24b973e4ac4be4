/* SPDX-License-Identifier: MIT */
/*
 * The default kernel source. It loads the probes, gives the merge one stream for each CPU's ring,
 * and lists the threads at the start and after a loss.
 */
#include <unistd.h>

#include "base/clock.h"
#include "ingest/bpf/bpf_loader.h"
#include "ingest/bpf/bpf_names.h"

/* One CPU writes no faster than this, so a ring that is polled at that pace does not overflow. */
#define PEAK_BYTES_PER_MS (320 << 10)
#define SLOWEST_POLL_NS (50 * NS_PER_MS)
#define FASTEST_POLL_NS NS_PER_MS
/* Listing the threads again after losses takes at most one part in this many of the time. */
#define LISTING_SHARE 50

struct bpf_source {
	struct source source;
	struct bpf_loader *loader;
	struct source_load *load;
	struct event_queue *setup;
	struct event_queue *samples;
	struct bpf_ring_reader **readers;
	bool syscalls_traced;
	bool stopped;
	bool wants_listing;
	uint64_t next_listing_ns;
	uint64_t misses;
};

static void queue_capabilities(struct bpf_source *bpf, bool syscalls)
{
	struct event *event = event_queue_push(bpf->setup, EVENT_CAPTURE, clock_now_ns());
	uint32_t capabilities = bpf->loader->capabilities;

	event->capture.shed = syscalls ? 0 : capabilities & CAPABILITY_SYSCALLS;
	event->capture.capabilities = capabilities & ~event->capture.shed;
	event->capture.namespaced = bpf->loader->rings.namespaced;
	event->capture.wall_offset_ns = clock_wall_offset_ns();
}

static void queue_listed(struct bpf_source *bpf, uint64_t time_ns,
			 const struct task_info_record *record, bool *named)
{
	uint16_t syscall = record->sleep.syscall;

	if (syscall < SYSCALL_IDS && !named[syscall]) {
		g_autofree char *name = bpf_name_syscall(syscall);

		event_queue_name(bpf->setup, time_ns, NAME_SYSCALL, syscall, name);
		named[syscall] = true;
	}
	bpf_queue_listed_task(&bpf->loader->rings, bpf->setup, time_ns, record);
}

/*
 * Each EVENT_THREAD gets a time from after the thread was read: if no event has given its state by
 * then, the state that was read still holds. Returns whether the listing is complete.
 */
static bool list_threads(struct bpf_source *bpf, bool watched_only)
{
	int fd = bpf_loader_open_listing(bpf->loader, watched_only);
	struct task_info_record records[64];
	bool named[SYSCALL_IDS] = { false };
	ssize_t got = -1;

	/* The kernel buffers whole records, so a read of whole records splits none. */
	while (fd >= 0 && (got = read(fd, records, sizeof(records))) > 0) {
		uint64_t now_ns = clock_now_ns();

		for (size_t i = 0; i < got / sizeof(*records); i++)
			queue_listed(bpf, now_ns, &records[i], named);
	}
	if (fd >= 0)
		close(fd);
	return !got;
}

static void list_all(struct bpf_source *bpf)
{
	uint64_t start_ns = clock_now_ns();

	event_queue_push(bpf->setup, EVENT_LISTING, start_ns)->value = false;
	if (list_threads(bpf, false))
		event_queue_push(bpf->setup, EVENT_LISTING, clock_now_ns())->value = true;
	bpf->wants_listing = false;
	bpf->next_listing_ns = start_ns + LISTING_SHARE * (clock_now_ns() - start_ns);
}

static struct source_load *bpf_source_load(struct source *source)
{
	return ((struct bpf_source *)source)->load;
}

static void bpf_source_trace_syscalls(struct source *source, bool wanted)
{
	struct bpf_source *bpf = (struct bpf_source *)source;

	if (wanted == bpf->syscalls_traced || !(bpf->loader->capabilities & CAPABILITY_SYSCALLS))
		return;
	/* The state counts syscalls only while both probes are sure to be there. */
	if (!wanted)
		queue_capabilities(bpf, false);
	bpf->syscalls_traced = bpf_loader_trace_syscalls(bpf->loader, wanted);
	if (bpf->syscalls_traced)
		queue_capabilities(bpf, true);
}

static bool bpf_source_poll(struct source *source, uint64_t now_ns,
			    struct source_progress *progress, GError **error)
{
	struct bpf_source *bpf = (struct bpf_source *)source;
	uint64_t ring_bytes = bpf->loader->rings.ring_bytes;
	bool in_loss = false, busy = false;

	(void)error;
	for (uint32_t cpu = 0; cpu < bpf->loader->rings.cpu_count; cpu++) {
		struct bpf_ring_reader *reader = bpf->readers[cpu];

		if (reader->in_loss && !bpf->stopped)
			bpf_loader_resume_ring(bpf->loader, cpu);
		bpf_ring_reader_poll(reader, now_ns);
		bpf->load->cpus[cpu].syscall_events += reader->load.syscall_events;
		bpf->load->cpus[cpu].other_events += reader->load.other_events;
		reader->load = (struct cpu_load){ 0 };
		bpf->wants_listing |= reader->has_resumed;
		reader->has_resumed = false;
		in_loss |= reader->in_loss || reader->lost_since_ns;
		busy |= reader->head - reader->position > ring_bytes / 32;
	}
	if (!bpf->stopped && bpf->wants_listing && !in_loss && now_ns >= bpf->next_listing_ns)
		list_all(bpf);
	progress->has_begin = true;
	progress->ready_ns = now_ns - SOURCE_LAG_NS;
	progress->poll_in_ns =
		CLAMP(ring_bytes * NS_PER_MS / PEAK_BYTES_PER_MS / (busy || in_loss ? 6 : 1),
		      FASTEST_POLL_NS, SLOWEST_POLL_NS);
	return true;
}

static void bpf_source_sample(struct source *source, uint64_t time_ns)
{
	struct bpf_source *bpf = (struct bpf_source *)source;
	uint64_t misses = bpf_loader_misses(bpf->loader);
	uint64_t lost = misses - bpf->misses;

	bpf->misses = misses;
	/* A ring that is off will write no record of its last loss. */
	for (uint32_t cpu = 0; bpf->stopped && cpu < bpf->loader->rings.cpu_count; cpu++)
		lost += __atomic_exchange_n(&bpf->loader->rings.controls[cpu].lost, 0,
					    __ATOMIC_RELAXED);
	if (lost)
		event_queue_push(bpf->samples, EVENT_DROPPED, time_ns)->value = lost;
}

static void bpf_source_request(struct source *source, const struct request *request)
{
	struct bpf_source *bpf = (struct bpf_source *)source;

	if (request->type != REQUEST_WATCH || bpf->stopped)
		return;
	bpf_loader_watch(bpf->loader, (int32_t)MAX(request->number, 0));
	if (request->number > 0)
		list_threads(bpf, true);
}

static void set_mode(struct bpf_source *bpf, enum ring_mode mode)
{
	for (uint32_t cpu = 0; cpu < bpf->loader->rings.cpu_count; cpu++)
		__atomic_store_n(&bpf->loader->rings.controls[cpu].mode, mode, __ATOMIC_RELEASE);
}

static void bpf_source_stop(struct source *source)
{
	struct bpf_source *bpf = (struct bpf_source *)source;

	bpf->stopped = true;
	set_mode(bpf, RING_OFF);
}

static void bpf_source_close(struct source *source)
{
	struct bpf_source *bpf = (struct bpf_source *)source;

	for (uint32_t cpu = 0; cpu < bpf->loader->rings.cpu_count; cpu++) {
		merge_remove(source->host->merge, &bpf->readers[cpu]->stream);
		bpf_ring_reader_free(bpf->readers[cpu]);
	}
	event_queue_free(bpf->setup);
	event_queue_free(bpf->samples);
	bpf_loader_close(bpf->loader);
	g_free(bpf->load);
	g_free(bpf->readers);
	g_free(bpf);
}

static void start_capture(struct bpf_source *bpf)
{
	double untraced_ns = source_time_syscall_ns();

	bpf->syscalls_traced = bpf_loader_trace_syscalls(bpf->loader, true);
	if (!bpf->syscalls_traced)
		bpf->loader->capabilities &= ~CAPABILITY_SYSCALLS;
	queue_capabilities(bpf, true);
	set_mode(bpf, RING_INTERRUPTED);
	for (uint32_t cpu = 0; cpu < bpf->loader->rings.cpu_count; cpu++)
		bpf_loader_resume_ring(bpf->loader, cpu);
	list_all(bpf);
	bpf->load = source_load_new(bpf->loader->rings.cpu_count, untraced_ns);
	event_queue_push(bpf->setup, EVENT_BEGIN, clock_now_ns());
}

struct source *bpf_source_open(struct source_host *host, GError **error)
{
	static const struct source_ops ops = {
		.name = "bpf",
		.poll = bpf_source_poll,
		.sample = bpf_source_sample,
		.load = bpf_source_load,
		.trace_syscalls = bpf_source_trace_syscalls,
		.request = bpf_source_request,
		.stop = bpf_source_stop,
		.close = bpf_source_close,
	};
	struct bpf_loader *loader = bpf_loader_open(host->config, error);

	if (!loader)
		return NULL;

	struct bpf_source *bpf = g_new0(struct bpf_source, 1);

	bpf->source = (struct source){ &ops, host };
	bpf->loader = loader;
	bpf->setup = event_queue_new(host->merge, RANK_SETUP);
	bpf->samples = event_queue_new(host->merge, RANK_SAMPLES);
	bpf->readers = g_new(struct bpf_ring_reader *, loader->rings.cpu_count);
	for (uint32_t cpu = 0; cpu < loader->rings.cpu_count; cpu++) {
		bpf->readers[cpu] = bpf_ring_reader_new(&loader->rings, cpu);
		merge_add(host->merge, &bpf->readers[cpu]->stream);
	}
	start_capture(bpf);
	return &bpf->source;
}
