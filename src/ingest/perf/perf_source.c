/* SPDX-License-Identifier: MIT */
/*
 * The kernel source for where BPF is not available: tracepoints sampled into perf rings. A private
 * merge feeds the rings to the decoder, whose output is the stream that the pipeline's merge reads.
 */
#include "base/clock.h"
#include "ingest/perf/perf_decoder.h"

#define RING_BYTES (UINT64_C(8) << 20)
#define RECORDS_PER_POLL 0x10000
#define OUTPUT_BLOCK_LIMIT 256 /* past this the rings are left to fill */
#define FILE_POLL_NS (SOURCE_LAG_NS + NS_PER_MS)

struct perf_source {
	struct source source;
	struct merge *merge;
	struct perf_rings rings;
	struct event_queue *changes; /* EVENT_CAPTUREs, in order with the records */
	struct event_queue *setup;
	uint32_t capabilities; /* with nothing shed */
	bool shed;
	int32_t watched_tid; /* local */
	int32_t watched_global_tid;
	struct perf_decoder decoder;
};

static struct perf_source *owner_of(const struct perf_cpu *cpu)
{
	return (void *)((char *)cpu->ring.owner - offsetof(struct perf_source, decoder));
}

static bool open_events(struct perf_cpu *cpu, GError **error)
{
	struct perf_source *self = owner_of(cpu);
	const struct perf_probes *probes = &self->decoder.probes;

	if (!perf_probes_open(probes, cpu, GROUP_BASE, error) ||
	    (!self->shed && !perf_probes_open(probes, cpu, GROUP_SYSCALLS, error)))
		return false;
	if (self->watched_global_tid)
		perf_probes_open_stacks(probes, cpu, self->watched_global_tid);
	return true;
}

static void queue_capabilities(struct perf_source *self, struct event_queue *queue)
{
	uint64_t now_ns = clock_now_ns();
	struct event *event = event_queue_push(queue, EVENT_CAPTURE, now_ns);

	event->capture.shed = self->shed ? CAPABILITY_SYSCALLS : 0;
	event->capture.capabilities = self->capabilities & ~event->capture.shed;
	event->capture.namespaced = self->decoder.procfs.namespaced;
	event->capture.wall_offset_ns = clock_read_ns(CLOCK_REALTIME) - now_ns;
}

/* Returns whether every sample before `until_ns` was decoded. */
static bool decode_until(struct perf_source *self, uint64_t until_ns, uint64_t budget)
{
	struct perf_decoder *decoder = &self->decoder;

	if (decoder->procfs.namespaced)
		perf_rings_for_each(cpu, &self->rings)
			perf_decoder_scan_ids(&cpu->ring);
	if (!merge_run(self->merge, until_ns, budget, perf_decoder_consume, decoder))
		return false;
	decoder->decoded_ns = MAX(decoder->decoded_ns, until_ns);
	return true;
}

static bool attach_syscalls(struct perf_source *self, GError **error)
{
	perf_rings_for_each(cpu, &self->rings)
		if (!cpu->dead &&
		    !perf_probes_open(&self->decoder.probes, cpu, GROUP_SYSCALLS, error))
			return false;
	perf_rings_enable(&self->rings, GROUP_SYSCALLS);
	self->shed = false;
	queue_capabilities(self, self->changes);
	return true;
}

static void restore_syscalls(struct perf_source *self)
{
	g_autoptr(GError) error = NULL;

	if (attach_syscalls(self, &error))
		return;
	source_notice(self->source.host, "syscalls", "syscalls cannot be traced again: %s",
		      error->message);
	perf_rings_close_group(&self->rings, GROUP_SYSCALLS);
	self->capabilities &= ~CAPABILITY_SYSCALLS;
}

static struct source_load *get_load(struct source *source)
{
	return ((struct perf_source *)source)->decoder.load;
}

static void trace_syscalls(struct source *source, bool wanted)
{
	struct perf_source *self = (struct perf_source *)source;

	if (!(self->capabilities & CAPABILITY_SYSCALLS) || wanted != self->shed)
		return;
	if (self->shed) {
		restore_syscalls(self);
		return;
	}
	self->shed = true;
	queue_capabilities(self, self->changes);
	perf_rings_close_group(&self->rings, GROUP_SYSCALLS);
}

static bool poll_source(struct source *source, uint64_t now_ns, struct source_progress *progress,
			GError **error G_GNUC_UNUSED)
{
	struct perf_source *self = (struct perf_source *)source;
	struct perf_decoder *decoder = &self->decoder;
	bool more_to_do = true;

	progress->has_begin = true;
	if (decoder->stopped_ns != UINT64_MAX)
		return true;
	perf_rings_follow_hotplug(&self->rings, now_ns);
	if (decoder->output->blocks.length < OUTPUT_BLOCK_LIMIT)
		more_to_do = !decode_until(self, now_ns - SOURCE_LAG_NS, RECORDS_PER_POLL);
	else
		perf_files_cancel_lookups(&decoder->files);

	uint64_t held_ns = perf_files_resolve(&decoder->files, decoder->decoded_ns);

	if (!more_to_do && !decoder->lossy_cpus)
		more_to_do = proc_listing_step(&decoder->listing);
	progress->ready_ns = MIN(decoder->decoded_ns, held_ns);
	progress->poll_in_ns = more_to_do ? 1 : perf_rings_poll_in_ns(&self->rings);
	if (held_ns != UINT64_MAX)
		progress->poll_in_ns = MIN(progress->poll_in_ns, FILE_POLL_NS);
	return true;
}

/* In a pid namespace, a thread's global tid is not known until it has run. */
static void follow_watched(struct perf_source *self)
{
	int32_t global_tid =
		self->watched_tid
			? perf_threads_global_of_local(&self->decoder.threads, self->watched_tid)
			: 0;

	proc_listing_request(&self->decoder.listing, self->watched_tid);
	if (global_tid == self->watched_global_tid)
		return;
	if (self->watched_global_tid)
		perf_rings_close_group(&self->rings, GROUP_STACKS);
	self->watched_global_tid = global_tid;
	if (!global_tid)
		return;
	perf_rings_for_each(cpu, &self->rings)
		perf_probes_open_stacks(&self->decoder.probes, cpu, global_tid);
	perf_rings_enable(&self->rings, GROUP_STACKS);
}

static void sample_source(struct source *source, uint64_t time_ns G_GNUC_UNUSED)
{
	follow_watched((struct perf_source *)source);
}

static void handle_request(struct source *source, const struct request *request)
{
	struct perf_source *self = (struct perf_source *)source;

	if (request->type == REQUEST_WATCH) {
		self->watched_tid = request->number;
		follow_watched(self);
	}
}

static void stop_source(struct source *source)
{
	struct perf_source *self = (struct perf_source *)source;
	struct perf_decoder *decoder = &self->decoder;

	decoder->stopped_ns = clock_now_ns();
	perf_rings_disable(&self->rings);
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
	proc_listing_clear(&decoder->listing);
	perf_threads_clear(&decoder->threads);
	perf_files_clear(&decoder->files);
	event_queue_free(decoder->output);
	perf_syscalls_clear(&decoder->calls);
	intmap_clear(&decoder->names, NULL);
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

	if (!perf_probes_find(&decoder->probes, error) || !procfs_open(&decoder->procfs, error))
		return false;

	struct perf_rings_config config = { .ops = &perf_decoder_ring_ops,
					    .owner = decoder,
					    .merge = self->merge,
					    .first_rank = RANK_KERNEL(0),
					    .wanted_bytes = self->source.host->config->buffer_bytes,
					    .default_bytes = RING_BYTES,
					    .want_local_ids = decoder->procfs.namespaced,
					    .open_events = open_events };

	self->capabilities = decoder->probes.capabilities | CAPABILITY_STACKS | CAPABILITY_STEAL |
			     CAPABILITY_OVERHEAD;
	if (!decoder->procfs.has_cgroups)
		self->capabilities &= ~CAPABILITY_CGROUPS;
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
	perf_rings_for_each(cpu, &self->rings)
		perf_cpu_interrupt(cpu);
	while (proc_listing_step(&decoder->listing))
		decode_until(self, clock_now_ns() - SOURCE_LAG_NS, UINT64_MAX);

	double untraced_ns = source_time_syscall_ns();

	if (!attach_syscalls(self, error))
		return false;
	decoder->load = source_load_new(self->rings.cpu_count, untraced_ns);
	decoder->begin_ns = clock_now_ns();
	event_queue_push(self->setup, EVENT_BEGIN, decoder->begin_ns);
	return true;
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
	perf_files_init(&decoder->files, decoder->output, &decoder->procfs);
	proc_listing_init(&decoder->listing, self->setup, &decoder->procfs, &decoder->threads,
			  &decoder->calls);
	if (!start(self, error)) {
		close_source(&self->source);
		return NULL;
	}
	return &self->source;
}
