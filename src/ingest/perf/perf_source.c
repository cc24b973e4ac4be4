/* SPDX-License-Identifier: MIT */
/*
 * The kernel source for kernels without BTF: perf tracepoint rings. The rings go through a merge of
 * its own into the decoder, whose backlog is the stream that the program's merge sees.
 */
#include "base/clock.h"
#include "core/governor.h"
#include "ingest/perf/decoder.h"

#define RING_BYTES (UINT64_C(8) << 20)
#define RECORDS_PER_POLL 0x10000
#define BACKLOG_BLOCK_LIMIT 256 /* past this the rings are left to fill */
#define FILE_POLL_NS (SOURCE_LAG_NS + NS_PER_MS)

struct perf_source {
	struct source source;
	struct merge *merge;
	struct rings rings;
	struct queue *changes; /* EVENT_CAPTUREs, in order with the records */
	struct queue *setup;
	struct queue *samples;
	struct governor *governor;
	uint32_t capabilities; /* with nothing shed */
	bool shed;
	int32_t watched_tid; /* local */
	int32_t watched_root;
	struct decoder decoder;
};

static struct perf_source *owner_of(const struct cpu_ring *cpu)
{
	return (void *)((char *)cpu->ring.owner - offsetof(struct perf_source, decoder));
}

static bool populate(struct cpu_ring *cpu, GError **error)
{
	struct perf_source *self = owner_of(cpu);
	const struct probes *probes = &self->decoder.probes;

	if (!probes_open(probes, cpu, SET_ALWAYS, error) ||
	    (!self->shed && !probes_open(probes, cpu, SET_SYSCALLS, error)))
		return false;
	if (self->watched_root)
		probes_open_stacks(probes, cpu, self->watched_root);
	return true;
}

static void tell_capabilities(struct perf_source *self, struct queue *queue)
{
	uint64_t now_ns = clock_now_ns();
	struct event *event = queue_push(queue, EVENT_CAPTURE, now_ns);

	event->capture.shed = self->shed ? CAPABILITY_SYSCALLS : 0;
	event->capture.capabilities = self->capabilities & ~event->capture.shed;
	event->capture.namespaced = self->decoder.procfs.namespaced;
	event->capture.wall_offset_ns = clock_read_ns(CLOCK_REALTIME) - now_ns;
}

/* Returns whether it got all the way. */
static bool decode_until(struct perf_source *self, uint64_t until_ns, uint64_t budget)
{
	struct decoder *decoder = &self->decoder;

	if (decoder->procfs.namespaced)
		rings_for_each(cpu, &self->rings)
			decoder_scan(&cpu->ring);
	if (!merge_run(self->merge, until_ns, budget, decoder_feed, decoder))
		return false;
	decoder->decoded_ns = MAX(decoder->decoded_ns, until_ns);
	return true;
}

static bool trace_syscalls(struct perf_source *self, GError **error)
{
	rings_for_each(cpu, &self->rings)
		if (!cpu->dead && !probes_open(&self->decoder.probes, cpu, SET_SYSCALLS, error))
			return false;
	rings_enable(&self->rings, SET_SYSCALLS);
	self->shed = false;
	tell_capabilities(self, self->changes);
	return true;
}

static void restore_syscalls(struct perf_source *self)
{
	g_autoptr(GError) error = NULL;

	if (trace_syscalls(self, &error))
		return;
	source_notice(self->source.host, "syscalls", "syscalls cannot be traced again: %s",
		      error->message);
	rings_drop(&self->rings, SET_SYSCALLS);
	self->capabilities &= ~CAPABILITY_SYSCALLS;
}

static void govern(struct perf_source *self, uint64_t now_ns)
{
	for (uint32_t number = 0; number < self->rings.cpu_count; number++) {
		struct decoder_cpu *cpu = &self->decoder.cpus[number];

		governor_count(self->governor, number, cpu->syscall_records, cpu->records);
		cpu->syscall_records = cpu->records = 0;
	}
	if (!(self->capabilities & CAPABILITY_SYSCALLS) ||
	    governor_wants_syscalls(self->governor, now_ns) != self->shed)
		return;
	if (self->shed) {
		restore_syscalls(self);
		return;
	}
	self->shed = true;
	tell_capabilities(self, self->changes);
	rings_drop(&self->rings, SET_SYSCALLS);
}

static bool poll_source(struct source *source, uint64_t now_ns, struct source_progress *progress,
			GError **error G_GNUC_UNUSED)
{
	struct perf_source *self = (struct perf_source *)source;
	struct decoder *decoder = &self->decoder;
	bool hurry = true;

	progress->has_begin = true;
	if (decoder->stopped_ns != UINT64_MAX)
		return true;
	rings_tend(&self->rings, now_ns);
	if (decoder->backlog.block_count < BACKLOG_BLOCK_LIMIT)
		hurry = !decode_until(self, now_ns - SOURCE_LAG_NS, RECORDS_PER_POLL);
	else
		fds_give_up(&decoder->fds);
	govern(self, now_ns);

	uint64_t held_ns = fds_settle(&decoder->fds, decoder->decoded_ns);

	if (!hurry && !decoder->lossy_cpus)
		hurry = listing_step(&decoder->listing);
	progress->ready_ns = MIN(decoder->decoded_ns, held_ns);
	progress->poll_in_ns = hurry ? 1 : rings_poll_in_ns(&self->rings);
	if (held_ns != UINT64_MAX)
		progress->poll_in_ns = MIN(progress->poll_in_ns, FILE_POLL_NS);
	return true;
}

/* Inside a pid namespace, a thread's root id is not known until it has run. */
static void follow_watched(struct perf_source *self)
{
	int32_t root = self->watched_tid
			       ? tasks_root_of_local(&self->decoder.tasks, self->watched_tid)
			       : 0;

	listing_ask(&self->decoder.listing, self->watched_tid);
	if (root == self->watched_root)
		return;
	if (self->watched_root)
		rings_drop(&self->rings, SET_STACKS);
	self->watched_root = root;
	if (!root)
		return;
	rings_for_each(cpu, &self->rings)
		probes_open_stacks(&self->decoder.probes, cpu, root);
	rings_enable(&self->rings, SET_STACKS);
}

static void sample_source(struct source *source, uint64_t time_ns)
{
	struct perf_source *self = (struct perf_source *)source;

	governor_sample(self->governor, self->samples, time_ns);
	follow_watched(self);
}

static void take_request(struct source *source, const struct request *request)
{
	struct perf_source *self = (struct perf_source *)source;

	if (request->type == REQUEST_WATCH) {
		self->watched_tid = request->number;
		follow_watched(self);
	} else if (request->type == REQUEST_RETRY) {
		governor_retry(self->governor);
	}
}

static void stop_source(struct source *source)
{
	struct perf_source *self = (struct perf_source *)source;
	struct decoder *decoder = &self->decoder;

	decoder->stopped_ns = clock_now_ns();
	rings_disable(&self->rings);
	decode_until(self, decoder->stopped_ns, UINT64_MAX);
	fds_confirm(&decoder->fds, decoder->stopped_ns);
	fds_give_up(&decoder->fds);
	/* What is left is the end of a loss, and records of the probes' own undoing. */
	decoder->armed_ns = UINT64_MAX;
	decode_until(self, UINT64_MAX, UINT64_MAX);
}

static void close_source(struct source *source)
{
	struct perf_source *self = (struct perf_source *)source;
	struct decoder *decoder = &self->decoder;

	rings_close(&self->rings);
	queue_free(self->changes);
	queue_free(self->setup);
	queue_free(self->samples);
	governor_free(self->governor);
	merge_free(self->merge);
	listing_clear(&decoder->listing);
	tasks_clear(&decoder->tasks);
	fds_clear(&decoder->fds);
	backlog_clear(&decoder->backlog);
	call_kinds_clear(&decoder->calls);
	intmap_clear(&decoder->names, NULL);
	procfs_close(&decoder->procfs);
	g_free(self);
}

static const struct source_ops ops = {
	.name = "perf",
	.poll = poll_source,
	.sample = sample_source,
	.request = take_request,
	.stop = stop_source,
	.close = close_source,
};

static bool start(struct perf_source *self, GError **error)
{
	struct decoder *decoder = &self->decoder;

	if (!probes_find(&decoder->probes, error) || !procfs_open(&decoder->procfs, error))
		return false;

	struct rings_config config = { .ops = &decoder_ring_ops,
				       .owner = decoder,
				       .merge = self->merge,
				       .first_rank = RANK_KERNEL(0),
				       .wanted_bytes = self->source.host->config->buffer_bytes,
				       .default_bytes = RING_BYTES,
				       .tell_ids = decoder->procfs.namespaced,
				       .populate = populate };

	self->capabilities = decoder->probes.capabilities | CAPABILITY_STACKS | CAPABILITY_STEAL |
			     CAPABILITY_OVERHEAD;
	if (!decoder->procfs.has_cgroups)
		self->capabilities &= ~CAPABILITY_CGROUPS;
	decoder->tasks.namespaced = decoder->procfs.namespaced;
	/* Syscalls come last: a storm of them would drag the listing out, and nothing sheds yet. */
	self->shed = true;
	tell_capabilities(self, self->setup);
	call_kinds_init(&decoder->calls, self->setup, clock_now_ns());
	if (!rings_open(&self->rings, &config, error))
		return false;
	self->governor = governor_new(self->source.host, self->rings.cpu_count);
	decoder->armed_ns = clock_now_ns();
	rings_for_each(cpu, &self->rings)
		cpu_ring_poke(cpu);
	while (listing_step(&decoder->listing))
		decode_until(self, clock_now_ns() - SOURCE_LAG_NS, UINT64_MAX);

	double untraced_ns = governor_time_syscall();

	if (!trace_syscalls(self, error))
		return false;
	governor_calibrate(self->governor, untraced_ns, governor_time_syscall());
	decoder->begin_ns = clock_now_ns();
	queue_push(self->setup, EVENT_BEGIN, decoder->begin_ns);
	return true;
}

struct source *perf_source_open(struct source_host *host, GError **error)
{
	struct perf_source *self = g_new0(struct perf_source, 1);
	struct decoder *decoder = &self->decoder;

	self->source = (struct source){ &ops, host };
	self->merge = merge_new();
	self->changes = queue_new(self->merge, RANK_SETUP);
	self->setup = queue_new(host->merge, RANK_SETUP);
	self->samples = queue_new(host->merge, RANK_SAMPLES);
	decoder->procfs.fd = -1;
	decoder->begin_ns = decoder->stopped_ns = UINT64_MAX;
	decoder->tasks.fds = &decoder->fds;
	for (size_t cpu = 0; cpu < CPU_LIMIT; cpu++)
		decoder->cpus[cpu].root = decoder->cpus[cpu].child_tid = ID_UNKNOWN;
	backlog_init(&decoder->backlog, host->merge, RANK_KERNEL(0));
	fds_init(&decoder->fds, &decoder->backlog, &decoder->procfs);
	listing_init(&decoder->listing, self->setup, &decoder->procfs, &decoder->tasks,
		     &decoder->calls);
	if (!start(self, error)) {
		close_source(&self->source);
		return NULL;
	}
	return &self->source;
}
