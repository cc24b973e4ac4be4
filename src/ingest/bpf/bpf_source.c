/* SPDX-License-Identifier: MIT */
/* The default kernel source: BPF probes that write into per-CPU rings. */
#include <unistd.h>

#include "base/clock.h"
#include "event/queue.h"
#include "ingest/bpf/facts.h"
#include "ingest/bpf/reader.h"

/* One CPU writes no faster than this, so a ring that is polled at that pace does not overflow. */
#define PEAK_BYTES_PER_MS (320 << 10)
#define SLOWEST_POLL_NS (50 * NS_PER_MS)
#define FASTEST_POLL_NS NS_PER_MS
/* Listing afresh takes no more than this part of the time. */
#define LISTING_SHARE 50

struct bpf_source {
	struct source source;
	struct probes *probes;
	struct source_load *load;
	struct queue *setup;
	struct queue *samples;
	struct odd_syscalls odd_syscalls;
	struct reader **readers;
	bool syscalls_traced;
	bool stopped;
	bool wants_listing;
	uint64_t next_listing_ns;
	uint64_t misses;
};

static void announce(struct bpf_source *bpf, bool syscalls)
{
	struct event *event = queue_push(bpf->setup, EVENT_CAPTURE, clock_now_ns());
	uint32_t capabilities = bpf->probes->capabilities;

	event->capture.shed = syscalls ? 0 : capabilities & CAPABILITY_SYSCALLS;
	event->capture.capabilities = capabilities & ~event->capture.shed;
	event->capture.namespaced = bpf->probes->namespaced;
	event->capture.wall_offset_ns = clock_wall_offset_ns();
}

static void queue_listed(struct bpf_source *bpf, uint64_t time_ns,
			 const struct thread_record_tail *record, GString *affinity, bool *named)
{
	struct task_info info = facts_of_thread(bpf->probes, record, affinity);
	uint16_t syscall = record->sleep.syscall;

	info.state = facts_task_state(record->state);
	info.call = (struct call){
		syscall, true, { 0, record->sleep.args[0], record->sleep.args[1] }, 0, 0
	};
	if (record->sleep.file_mode)
		info.file_kind = facts_file_kind(record->sleep.file_mode);
	if (syscall < SYSCALL_IDS && !named[syscall]) {
		g_autofree char *name = facts_syscall_name(syscall);

		queue_name(bpf->setup, time_ns, NAME_SYSCALL, syscall, name);
		named[syscall] = true;
	}
	queue_thread(bpf->setup, time_ns, &info);
}

/*
 * Each thread is stamped after it was read: if no event has told its state by then, what was read
 * still holds. Returns whether the listing is whole.
 */
static bool list_threads(struct bpf_source *bpf, bool watched_only)
{
	g_autoptr(GString) affinity = g_string_new(NULL);
	int fd = probes_open_listing(bpf->probes, watched_only);
	struct thread_record_tail records[64];
	bool named[SYSCALL_IDS] = { false };
	ssize_t got = -1;

	/* The kernel buffers whole records, so a read of whole records splits none. */
	while (fd >= 0 && (got = read(fd, records, sizeof(records))) > 0) {
		uint64_t now_ns = clock_now_ns();

		for (size_t i = 0; i < got / sizeof(*records); i++)
			queue_listed(bpf, now_ns, &records[i], affinity, named);
	}
	if (fd >= 0)
		close(fd);
	return !got;
}

static void list_all(struct bpf_source *bpf)
{
	uint64_t start_ns = clock_now_ns();

	queue_push(bpf->setup, EVENT_LISTING, start_ns)->value = false;
	if (list_threads(bpf, false))
		queue_push(bpf->setup, EVENT_LISTING, clock_now_ns())->value = true;
	bpf->wants_listing = false;
	bpf->next_listing_ns = start_ns + LISTING_SHARE * (clock_now_ns() - start_ns);
}

static struct source_load *bpf_load(struct source *source)
{
	return ((struct bpf_source *)source)->load;
}

static void bpf_trace_syscalls(struct source *source, bool wanted)
{
	struct bpf_source *bpf = (struct bpf_source *)source;

	if (wanted == bpf->syscalls_traced || !(bpf->probes->capabilities & CAPABILITY_SYSCALLS))
		return;
	/* The state counts syscalls only while both probes are sure to be there. */
	if (!wanted)
		announce(bpf, false);
	bpf->syscalls_traced = probes_trace_syscalls(bpf->probes, wanted);
	if (bpf->syscalls_traced)
		announce(bpf, true);
}

static bool bpf_poll(struct source *source, uint64_t now_ns, struct source_progress *progress,
		     GError **error)
{
	struct bpf_source *bpf = (struct bpf_source *)source;
	uint64_t ring_bytes = bpf->probes->ring_bytes;
	bool in_loss = false, busy = false;

	(void)error;
	for (uint32_t cpu = 0; cpu < bpf->probes->cpu_count; cpu++) {
		struct reader *reader = bpf->readers[cpu];

		if (reader->in_loss && !bpf->stopped)
			probes_nudge(bpf->probes, cpu);
		reader_poll(reader, now_ns);
		bpf->load->cpus[cpu].syscall_events += reader->syscall_events;
		bpf->load->cpus[cpu].other_events += reader->other_events;
		reader->syscall_events = reader->other_events = 0;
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

static void bpf_sample(struct source *source, uint64_t time_ns)
{
	struct bpf_source *bpf = (struct bpf_source *)source;
	uint64_t misses = probes_misses(bpf->probes);
	uint64_t lost = misses - bpf->misses;

	bpf->misses = misses;
	/* A ring that is off will write no record of its last loss. */
	for (uint32_t cpu = 0; bpf->stopped && cpu < bpf->probes->cpu_count; cpu++)
		lost += __atomic_exchange_n(&bpf->probes->controls[cpu].lost, 0, __ATOMIC_RELAXED);
	if (lost)
		queue_push(bpf->samples, EVENT_DROPPED, time_ns)->value = lost;
}

static void bpf_request(struct source *source, const struct request *request)
{
	struct bpf_source *bpf = (struct bpf_source *)source;

	if (request->type != REQUEST_WATCH || bpf->stopped)
		return;
	probes_watch(bpf->probes, (int32_t)MAX(request->number, 0));
	if (request->number > 0)
		list_threads(bpf, true);
}

static void set_mode(struct bpf_source *bpf, enum ring_mode mode)
{
	for (uint32_t cpu = 0; cpu < bpf->probes->cpu_count; cpu++)
		__atomic_store_n(&bpf->probes->controls[cpu].mode, mode, __ATOMIC_RELEASE);
}

static void bpf_stop(struct source *source)
{
	struct bpf_source *bpf = (struct bpf_source *)source;

	bpf->stopped = true;
	set_mode(bpf, RING_OFF);
}

static void bpf_close(struct source *source)
{
	struct bpf_source *bpf = (struct bpf_source *)source;

	for (uint32_t cpu = 0; cpu < bpf->probes->cpu_count; cpu++) {
		merge_remove(source->host->merge, &bpf->readers[cpu]->stream);
		reader_free(bpf->readers[cpu]);
	}
	queue_free(bpf->setup);
	queue_free(bpf->samples);
	probes_free(bpf->probes);
	g_free(bpf->load);
	g_free(bpf->readers);
	g_free(bpf);
}

static void arm(struct bpf_source *bpf)
{
	double untraced_ns = source_time_syscall_ns();

	bpf->syscalls_traced = probes_trace_syscalls(bpf->probes, true);
	if (!bpf->syscalls_traced)
		bpf->probes->capabilities &= ~CAPABILITY_SYSCALLS;
	announce(bpf, true);
	set_mode(bpf, RING_INTERRUPTED);
	for (uint32_t cpu = 0; cpu < bpf->probes->cpu_count; cpu++)
		probes_nudge(bpf->probes, cpu);
	list_all(bpf);
	bpf->load = source_load_new(bpf->probes->cpu_count, untraced_ns);
	queue_push(bpf->setup, EVENT_BEGIN, clock_now_ns());
}

struct source *bpf_source_open(struct source_host *host, GError **error)
{
	static const struct source_ops ops = {
		.name = "bpf",
		.poll = bpf_poll,
		.sample = bpf_sample,
		.load = bpf_load,
		.trace_syscalls = bpf_trace_syscalls,
		.request = bpf_request,
		.stop = bpf_stop,
		.close = bpf_close,
	};
	struct probes *probes = probes_load(host->config, error);

	if (!probes)
		return NULL;

	struct bpf_source *bpf = g_new0(struct bpf_source, 1);

	bpf->source = (struct source){ &ops, host };
	bpf->probes = probes;
	bpf->setup = queue_new(host->merge, RANK_SETUP);
	bpf->samples = queue_new(host->merge, RANK_SAMPLES);
	bpf->readers = g_new(struct reader *, probes->cpu_count);
	for (uint32_t cpu = 0; cpu < probes->cpu_count; cpu++) {
		bpf->readers[cpu] = reader_new(probes, &bpf->odd_syscalls, cpu);
		merge_add(host->merge, &bpf->readers[cpu]->stream);
	}
	arm(bpf);
	return &bpf->source;
}
