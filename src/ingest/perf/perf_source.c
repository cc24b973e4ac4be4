/* SPDX-License-Identifier: MIT */
/*
 * The kernel source for where BPF is not available: tracepoints sampled into perf rings. A private
 * merge feeds the rings to the decoder, whose output is the stream that the pipeline's merge reads.
 */
#include <inttypes.h>

#include "base/clock.h"
#include "ingest/perf/perf_decoder.h"

#define RING_BYTES (UINT64_C(8) << 20)
#define RECORDS_PER_POLL 0x10000
#define OUTPUT_BLOCK_LIMIT 256 /* past this the rings are left to fill */
#define WORKER_POLL_NS (SOURCE_LAG_NS + NS_PER_MS)
#define COUNT_EVERY_NS (10 * NS_PER_MS)
#define FIRST_LISTING_LIMIT_NS (10 * NS_PER_S)

struct perf_source {
	struct source source;
	struct merge *merge;
	struct perf_rings rings;
	struct event_queue *changes; /* EVENT_CAPTUREs, in order with the records */
	struct event_queue *setup;
	uint32_t capabilities; /* with nothing shed */
	bool shed;
	bool restoring; /* the control worker is attaching the syscall probes */
	int32_t watched_tid; /* the local tid of the thread whose affinity is followed, or 0 */
	uint64_t reported_unnamed_count;
	struct perf_decoder decoder;

	/* For count_undecoded_syscalls(). The worker has `syscall_counts` while `counting` is set.
	 */
	bool counting;
	uint64_t counted_ns;
	uint64_t counted_decoded_ns;
	struct syscall_count {
		uint64_t previous;
		uint64_t latest;
	} syscall_counts[CPU_LIMIT];

	/* The control worker's own: which groups it has open. */
	bool has_syscall_probes;
};

static struct perf_source *source_of(void *decoder)
{
	return (void *)((char *)decoder - offsetof(struct perf_source, decoder));
}

static bool open_events(struct perf_cpu *cpu, GError **error)
{
	struct perf_source *self = source_of(cpu->ring.owner);
	const struct perf_probes *probes = &self->decoder.probes;

	return perf_probes_open(probes, cpu, GROUP_BASE, error) &&
	       (!self->has_syscall_probes || perf_probes_open(probes, cpu, GROUP_SYSCALLS, error));
}

static void queue_capabilities(struct perf_source *self, struct event_queue *queue)
{
	uint64_t now_ns = clock_now_ns();
	struct event *event = event_queue_push(queue, EVENT_CAPTURE, now_ns);

	event->capture.shed = self->shed ? self->capabilities & CAPABILITY_SYSCALLS : 0;
	event->capture.capabilities = self->capabilities & ~event->capture.shed;
	event->capture.namespaced = self->decoder.procfs.namespaced;
	event->capture.wall_offset_ns = clock_read_ns(CLOCK_REALTIME) - now_ns;
}

/* Returns whether every sample before `until_ns` was decoded. */
static bool decode_until(struct perf_source *self, uint64_t until_ns, uint64_t budget)
{
	struct perf_decoder *decoder = &self->decoder;

	if (decoder->procfs.namespaced)
		perf_rings_for_each(cpu, &self->rings, PERF_CPU_ACTIVE, PERF_CPU_DEAD)
			perf_decoder_scan_ids(&cpu->ring);
	if (!merge_run(self->merge, until_ns, budget, perf_decoder_consume, decoder))
		return false;
	decoder->decoded_ns = MAX(decoder->decoded_ns, until_ns);
	return true;
}

static void detach_syscalls(void *decoder, struct perf_job *job G_GNUC_UNUSED)
{
	struct perf_source *self = source_of(decoder);

	self->has_syscall_probes = false;
	perf_rings_close_group(&self->rings, GROUP_SYSCALLS);
}

static void attach_syscalls(void *decoder, struct perf_job *job)
{
	struct perf_source *self = source_of(decoder);

	perf_rings_for_each(cpu, &self->rings, PERF_CPU_OPENED, PERF_CPU_ACTIVE) {
		if (!perf_probes_open(&self->decoder.probes, cpu, GROUP_SYSCALLS, &job->error)) {
			detach_syscalls(decoder, job);
			return;
		}
	}
	perf_rings_enable(&self->rings, GROUP_SYSCALLS);
	self->has_syscall_probes = true;
}

static void on_syscalls_attached(void *decoder, struct perf_job *job)
{
	struct perf_source *self = source_of(decoder);

	self->restoring = false;
	if (job->error) {
		source_notice(self->source.host, "syscalls", "syscalls cannot be traced again: %s",
			      job->error->message);
		self->capabilities &= ~CAPABILITY_SYSCALLS;
		return;
	}
	self->shed = false;
	queue_capabilities(self, self->changes);
}

static struct source_load *get_load(struct source *source)
{
	return ((struct perf_source *)source)->decoder.load;
}

static void trace_syscalls(struct source *source, bool wanted)
{
	struct perf_source *self = (struct perf_source *)source;

	if (!(self->capabilities & CAPABILITY_SYSCALLS) || wanted != self->shed || self->restoring)
		return;
	if (wanted) {
		self->restoring = true;
		perf_rings_submit(&self->rings, (struct perf_job){ .run = attach_syscalls,
								   .done = on_syscalls_attached });
		return;
	}
	self->shed = true;
	queue_capabilities(self, self->changes);
	perf_rings_submit(&self->rings, (struct perf_job){ .run = detach_syscalls });
}

static void read_syscall_counts(void *decoder, struct perf_job *job G_GNUC_UNUSED)
{
	struct perf_source *self = source_of(decoder);

	perf_rings_for_each(cpu, &self->rings, PERF_CPU_ACTIVE, PERF_CPU_ACTIVE)
		self->syscall_counts[cpu->ring.cpu].latest =
			perf_cpu_count_hits(cpu, GROUP_SYSCALLS);
}

static void on_syscall_counts(void *decoder, struct perf_job *job)
{
	struct perf_source *self = source_of(decoder);

	for (uint32_t cpu = 0; cpu < self->rings.cpu_count; cpu++) {
		struct syscall_count *count = &self->syscall_counts[cpu];

		if (job->argument && count->latest > count->previous)
			self->decoder.load->cpus[cpu].syscall_events +=
				count->latest - count->previous;
		count->previous = count->latest;
	}
	self->counting = false;
}

/*
 * While nothing takes our events, as when --dump's reader has stopped, no record is decoded, and
 * yet the probes cost as much as ever. The governor then gets the kernel's own counts of their
 * hits.
 */
static void count_undecoded_syscalls(struct perf_source *self, uint64_t now_ns)
{
	bool has_baseline = self->counted_decoded_ns == self->decoder.decoded_ns;

	if (self->counting || self->shed || now_ns < self->counted_ns + COUNT_EVERY_NS)
		return;
	self->counting = true;
	self->counted_ns = now_ns;
	self->counted_decoded_ns = self->decoder.decoded_ns;
	perf_rings_submit(&self->rings, (struct perf_job){ .run = read_syscall_counts,
							   .done = on_syscall_counts,
							   .argument = has_baseline });
}

static bool poll_source(struct source *source, uint64_t now_ns, struct source_progress *progress,
			GError **error G_GNUC_UNUSED)
{
	struct perf_source *self = (struct perf_source *)source;
	struct perf_decoder *decoder = &self->decoder;
	bool caught_up = false, more_to_do = false;

	progress->has_begin = true;
	if (decoder->stopped_ns != UINT64_MAX)
		return true;
	perf_rings_poll(&self->rings);
	perf_files_take_paths(&decoder->files, 0);
	if (decoder->output->blocks.length < OUTPUT_BLOCK_LIMIT) {
		caught_up = decode_until(self, now_ns - SOURCE_LAG_NS, RECORDS_PER_POLL);
		more_to_do = !caught_up;
	} else {
		decoder->files.overload_count += perf_files_cancel_lookups(&decoder->files);
		count_undecoded_syscalls(self, now_ns);
	}

	perf_decoder_count_running(decoder, self->rings.cpu_count);

	uint64_t held_ns = perf_files_resolve(&decoder->files, decoder->decoded_ns);
	bool listing = proc_listing_poll(&decoder->listing, caught_up && !decoder->lossy_cpus);

	progress->ready_ns = MIN(decoder->decoded_ns, held_ns);
	progress->poll_in_ns = more_to_do ? 1 : perf_rings_poll_in_ns(&self->rings);
	if (held_ns != UINT64_MAX || listing)
		progress->poll_in_ns = MIN(progress->poll_in_ns, WORKER_POLL_NS);
	return true;
}

/* Their bytes still count, under their fds. */
static void report_unnamed_files(struct perf_source *self)
{
	uint64_t count = self->decoder.files.overload_count;

	if (count != self->reported_unnamed_count)
		source_notice(
			self->source.host, "unnamed files",
			"fds were opened faster than the perf source could look them up: %" PRIu64
			" uses have no path",
			count);
	self->reported_unnamed_count = count;
}

static void sample_source(struct source *source, uint64_t time_ns G_GNUC_UNUSED)
{
	struct perf_source *self = (struct perf_source *)source;

	report_unnamed_files(self);
	if (self->decoder.stopped_ns == UINT64_MAX)
		proc_listing_request(&self->decoder.listing, self->watched_tid);
}

static void handle_request(struct source *source, const struct request *request)
{
	struct perf_source *self = (struct perf_source *)source;

	if (request->type == REQUEST_WATCH) {
		self->watched_tid = request->number;
		proc_listing_request(&self->decoder.listing, self->watched_tid);
	}
}

static void stop_source(struct source *source)
{
	struct perf_source *self = (struct perf_source *)source;
	struct perf_decoder *decoder = &self->decoder;

	decoder->stopped_ns = clock_now_ns();
	perf_rings_stop(&self->rings);
	perf_files_take_paths(&decoder->files, 0);
	decode_until(self, decoder->stopped_ns, UINT64_MAX);
	perf_files_confirm(&decoder->files, decoder->stopped_ns);
	perf_files_cancel_lookups(&decoder->files);
	/* Only the end of a loss is still wanted; later samples come from stopping the probes. */
	decoder->enabled_ns = UINT64_MAX;
	decode_until(self, UINT64_MAX, UINT64_MAX);
}

static void close_source(struct source *source)
{
	struct perf_source *self = (struct perf_source *)source;
	struct perf_decoder *decoder = &self->decoder;

	perf_rings_close(&self->rings);
	event_queue_free(self->changes);
	event_queue_free(self->setup);
	g_free(decoder->load);
	merge_free(self->merge);
	perf_threads_clear(&decoder->threads);

	bool files_ended = perf_files_clear(&decoder->files);
	bool listing_ended = proc_listing_clear(&decoder->listing);

	event_queue_free(decoder->output);
	perf_syscalls_clear(&decoder->calls);
	intmap_clear(&decoder->named_irqs, NULL);
	/* A worker that is blocked in /proc still uses the source. */
	if (!files_ended || !listing_ended)
		return;
	procfs_close(&decoder->procfs);
	g_free(self);
}

static const struct source_ops ops = {
	.name = "perf",
	.poll = poll_source,
	.sample = sample_source,
	.load = get_load,
	.trace_syscalls = trace_syscalls,
	.request = handle_request,
	.stop = stop_source,
	.close = close_source,
};

static bool start(struct perf_source *self, GError **error)
{
	struct perf_decoder *decoder = &self->decoder;

	if (!perf_probes_find(&decoder->probes, error) || !procfs_open(&decoder->procfs, error) ||
	    !perf_files_start(&decoder->files, &decoder->procfs, error) ||
	    !proc_listing_start(&decoder->listing, &decoder->procfs, error))
		return false;

	struct perf_rings_config config = { .ops = &perf_decoder_ring_ops,
					    .owner = decoder,
					    .merge = self->merge,
					    .first_rank = RANK_KERNEL(0),
					    .wanted_bytes = self->source.host->config->buffer_bytes,
					    .default_bytes = RING_BYTES,
					    .want_local_ids = decoder->procfs.namespaced,
					    .want_comms = !decoder->probes.has_rename,
					    .open_events = open_events };

	self->capabilities = decoder->probes.capabilities | CAPABILITY_STEAL | CAPABILITY_OVERHEAD;
	if (!self->source.host->config->no_stacks)
		self->capabilities |= CAPABILITY_STACKS | CAPABILITY_SAMPLES;
	if (!decoder->procfs.has_cgroups)
		self->capabilities &= ~CAPABILITY_CGROUPS;
	if (self->source.host->config->syscalls == SYSCALLS_OFF)
		self->capabilities &= ~CAPABILITY_SYSCALLS;
	decoder->threads.namespaced = decoder->procfs.namespaced;
	/*
	 * Syscall probes come last: a syscall storm would slow the listing, and nothing sheds yet.
	 */
	self->shed = true;
	queue_capabilities(self, self->setup);
	perf_syscalls_init(&decoder->calls, self->setup, clock_now_ns());
	if (!perf_rings_open(&self->rings, &config, error))
		return false;
	decoder->enabled_ns = clock_now_ns();
	perf_rings_for_each(cpu, &self->rings, PERF_CPU_ACTIVE, PERF_CPU_ACTIVE)
		perf_cpu_interrupt(cpu);
	while (proc_listing_poll(&decoder->listing, true) &&
	       clock_now_ns() < decoder->enabled_ns + FIRST_LISTING_LIMIT_NS) {
		decode_until(self, clock_now_ns() - SOURCE_LAG_NS, UINT64_MAX);
		g_usleep(1000);
	}

	double untraced_ns = source_time_syscall_ns();
	struct perf_job attach = { 0 };

	if (self->capabilities & CAPABILITY_SYSCALLS)
		attach_syscalls(decoder, &attach);
	if (attach.error) {
		g_propagate_error(error, attach.error);
		return false;
	}
	on_syscalls_attached(decoder, &attach);
	decoder->load = source_load_new(self->rings.cpu_count, untraced_ns);
	decoder->begin_ns = clock_now_ns();
	event_queue_push(self->setup, EVENT_BEGIN, decoder->begin_ns);
	return perf_rings_start(&self->rings, error);
}

struct source *perf_source_open(struct source_host *host, GError **error)
{
	struct perf_source *self = g_new0(struct perf_source, 1);
	struct perf_decoder *decoder = &self->decoder;

	self->source = (struct source){ &ops, host };
	self->merge = merge_new();
	self->changes = event_queue_new(self->merge, RANK_SETUP);
	self->setup = event_queue_new(host->merge, RANK_SETUP);
	decoder->procfs.fd = -1;
	decoder->begin_ns = decoder->stopped_ns = UINT64_MAX;
	decoder->threads.files = &decoder->files;
	for (size_t cpu = 0; cpu < CPU_LIMIT; cpu++)
		decoder->cpus[cpu].global_tid = decoder->cpus[cpu].child_tid = ID_UNKNOWN;
	decoder->output = event_queue_new(host->merge, RANK_KERNEL(0));
	perf_files_init(&decoder->files, decoder->output);
	proc_listing_init(&decoder->listing, self->setup, &decoder->threads, &decoder->calls);
	if (!start(self, error)) {
		close_source(&self->source);
		return NULL;
	}
	return &self->source;
}
