/* SPDX-License-Identifier: MIT */
/*
 * The default kernel source. It loads the probes, gives the merge one stream for each CPU's ring,
 * and lists the threads at the start and after a loss. Attaching and detaching a probe waits for
 * the kernel, so once the capture runs, the attach worker does that.
 */
#include "ingest/bpf/bpf_source.h"

#include "base/clock.h"
#include "ingest/bpf/bpf_listing.h"
#include "ingest/bpf/wakeup_listener.h"

/* One CPU writes no faster than this, so a ring that is polled at that pace does not overflow. */
#define PEAK_BYTES_PER_MS (320 << 10)
#define SLOWEST_POLL_NS (50 * NS_PER_MS)
#define FASTEST_POLL_NS NS_PER_MS
/* A rest ends after this long, or when one CPU has written this much since the last poll. */
#define RESTING_POLL_NS NS_PER_S
#define WAKEUP_BYTES (128 << 10)

enum attach_job {
	JOB_ATTACH_SYSCALLS = 1, /* the only one with a result: its errno + 1 */
	JOB_DETACH_SYSCALLS,
	JOB_DETACH_ALL,
};

struct bpf_source {
	struct source source;
	struct bpf_loader *loader;
	struct bpf_ring_reader **readers;
	struct bpf_listing listing;
	struct wakeup_listener wakeup;
	struct worker attacher;
	bool has_attacher;
	bool is_attaching;
	struct source_load *load;
	struct event_queue *setup;
	struct event_queue *samples;
	bool stopped;
	/* Of bpf_loader_dropped(): those reported, and its least value since the last sample. */
	uint64_t dropped;
	uint64_t least_dropped;
};

static void *run_attacher(void *context)
{
	struct bpf_source *bpf = context;
	struct worker *worker = &bpf->attacher;

	source_raise_priority();
	for (int job; (job = GPOINTER_TO_INT(worker_take_job(worker, WORKER_UNLIMITED)));) {
		if (job == JOB_ATTACH_SYSCALLS)
			worker_reply(worker,
				     GINT_TO_POINTER(bpf_loader_attach_syscalls(bpf->loader) + 1),
				     WORKER_UNLIMITED);
		else
			bpf_loader_detach(bpf->loader, job == JOB_DETACH_SYSCALLS);
	}
	return NULL;
}

static void send_job(struct bpf_source *bpf, enum attach_job job)
{
	worker_send(&bpf->attacher, GINT_TO_POINTER(job), WORKER_UNLIMITED);
}

/* The state counts syscalls only while all of their probes are sure to be attached. */
static void set_syscalls_traced(struct bpf_source *bpf, bool traced)
{
	struct event *event = event_queue_push(bpf->setup, EVENT_CAPTURE, clock_now_ns());
	uint32_t capabilities = bpf->loader->capabilities;

	bpf->loader->globals->syscalls_traced = traced;
	event->capture.shed = traced ? 0 : capabilities & CAPABILITY_SYSCALLS;
	event->capture.capabilities = capabilities & ~event->capture.shed;
	event->capture.namespaced = bpf->loader->rings.namespaced;
	event->capture.wall_offset_ns = clock_wall_offset_ns();
}

static void finish_attaching(struct bpf_source *bpf, int code)
{
	bpf->is_attaching = false;
	if (code) {
		source_notice(bpf->source.host, "syscalls", "syscalls cannot be traced: %s",
			      g_strerror(code));
		bpf->loader->capabilities &= ~CAPABILITY_SYSCALLS;
	}
	set_syscalls_traced(bpf, bpf->loader->capabilities & CAPABILITY_SYSCALLS);
}

static struct source_load *bpf_source_load(struct source *source)
{
	return ((struct bpf_source *)source)->load;
}

static void bpf_source_trace_syscalls(struct source *source, bool wanted)
{
	struct bpf_source *bpf = (struct bpf_source *)source;
	void *result = bpf->is_attaching ? worker_take_result(&bpf->attacher) : NULL;

	if (result)
		finish_attaching(bpf, GPOINTER_TO_INT(result) - 1);
	if (bpf->is_attaching || wanted == bpf->loader->globals->syscalls_traced ||
	    !(bpf->loader->capabilities & CAPABILITY_SYSCALLS))
		return;
	if (!wanted)
		set_syscalls_traced(bpf, false);
	bpf->is_attaching = wanted;
	send_job(bpf, wanted ? JOB_ATTACH_SYSCALLS : JOB_DETACH_SYSCALLS);
}

static void set_wakeup_position(struct bpf_source *bpf, uint32_t cpu, uint64_t position)
{
	__atomic_store_n(&bpf->loader->rings.controls[cpu].wakeup_position, position,
			 __ATOMIC_RELAXED);
}

static int bpf_source_rest(struct source *source, bool resting)
{
	struct bpf_source *bpf = (struct bpf_source *)source;

	for (uint32_t cpu = 0; !resting && cpu < bpf->loader->rings.cpu_count; cpu++)
		set_wakeup_position(bpf, cpu, UINT64_MAX);
	return wakeup_listener_rest(&bpf->wakeup, resting);
}

static bool bpf_source_poll(struct source *source, uint64_t now_ns,
			    struct source_progress *progress, GError **error G_GNUC_UNUSED)
{
	struct bpf_source *bpf = (struct bpf_source *)source;
	uint64_t ring_bytes = bpf->loader->rings.ring_bytes;
	bool in_loss = false, busy = false;

	progress->is_active = wakeup_listener_take(&bpf->wakeup);
	for (uint32_t cpu = 0; cpu < bpf->loader->rings.cpu_count; cpu++) {
		struct bpf_ring_reader *reader = bpf->readers[cpu];
		uint64_t earlier_head = reader->head;

		if (reader->in_loss && !bpf->stopped)
			bpf_loader_resume_ring(bpf->loader, cpu);
		bpf_ring_reader_poll(reader, now_ns);
		/* At this rate a rest would last for few of the usual polls. */
		progress->is_active |=
			!source->host->resting && reader->head - earlier_head > WAKEUP_BYTES / 4;
		if (source->host->resting)
			set_wakeup_position(bpf, cpu, reader->head + WAKEUP_BYTES);
		bpf->load->cpus[cpu].syscall_events += reader->load.syscall_events;
		bpf->load->cpus[cpu].other_events += reader->load.other_events;
		bpf->load->cpus[cpu].other_ns += reader->load.other_ns;
		reader->load = (struct cpu_load){ 0 };
		bpf->listing.wants_all |= reader->has_resumed;
		reader->has_resumed = false;
		in_loss |= reader->in_loss || reader->lost_since_ns;
		busy |= reader->head - reader->position > ring_bytes / 32;
	}
	if (!bpf->stopped && bpf->least_dropped > bpf->dropped) {
		uint64_t dropped = bpf_loader_dropped(bpf->loader);

		bpf->least_dropped = MIN(bpf->least_dropped, dropped);
	}
	if (!bpf->stopped && !in_loss)
		bpf_listing_start(&bpf->listing, now_ns);

	uint64_t listed_ns = bpf_listing_poll(&bpf->listing);

	progress->has_begin = true;
	progress->ready_ns = MIN(now_ns - SOURCE_LAG_NS, listed_ns);
	progress->poll_in_ns =
		CLAMP(ring_bytes * NS_PER_MS / PEAK_BYTES_PER_MS / (busy || in_loss ? 6 : 1),
		      FASTEST_POLL_NS, SLOWEST_POLL_NS);
	if (listed_ns != UINT64_MAX || (bpf->is_attaching && !bpf->stopped))
		progress->poll_in_ns = FASTEST_POLL_NS;
	progress->is_active |= progress->poll_in_ns < SLOWEST_POLL_NS || bpf->listing.wants_all;
	if (source->host->resting && !progress->is_active)
		progress->poll_in_ns = RESTING_POLL_NS;
	return true;
}

/* With backups, a drop is sure only once it has lasted for an interval. */
static uint64_t take_dropped(struct bpf_source *bpf)
{
	uint64_t now = bpf->stopped ? bpf->least_dropped : bpf_loader_dropped(bpf->loader);
	uint64_t sure = bpf->loader->has_backups ? MIN(bpf->least_dropped, now) : now;
	uint64_t count = MAX(sure, bpf->dropped) - bpf->dropped;

	bpf->dropped += count;
	bpf->least_dropped = now;
	return count;
}

static void bpf_source_sample(struct source *source, uint64_t time_ns)
{
	struct bpf_source *bpf = (struct bpf_source *)source;
	uint64_t lost = take_dropped(bpf);

	/* A ring that is off will write no RECORD_RESUME to end its last loss. */
	for (uint32_t cpu = 0; bpf->stopped && cpu < bpf->loader->rings.cpu_count; cpu++) {
		lost += __atomic_exchange_n(&bpf->loader->rings.controls[cpu].lost, 0,
					    __ATOMIC_RELAXED) +
			bpf->readers[cpu]->skipped;
		bpf->readers[cpu]->skipped = 0;
	}
	if (lost)
		event_queue_push(bpf->samples, EVENT_DROPPED, time_ns)->value = lost;
}

static void bpf_source_request(struct source *source, const struct request *request)
{
	struct bpf_source *bpf = (struct bpf_source *)source;

	if (request->type != REQUEST_WATCH)
		return;
	bpf->loader->globals->watched_tid = (int32_t)MAX(request->number, 0);
	bpf->listing.wants_watched = request->number > 0;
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
	bpf->least_dropped = bpf_loader_dropped(bpf->loader);
	set_mode(bpf, RING_OFF);
	send_job(bpf, JOB_DETACH_ALL);
}

static void bpf_source_close(struct source *source)
{
	struct bpf_source *bpf = (struct bpf_source *)source;

	if (bpf->has_attacher) {
		worker_stop(&bpf->attacher);
		worker_join(&bpf->attacher, WORKER_UNLIMITED);
		g_queue_clear(&bpf->attacher.results);
	}
	bpf_listing_clear(&bpf->listing);
	wakeup_listener_close(&bpf->wakeup);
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

	wakeup_listener_open(&bpf->wakeup, &bpf->loader->globals->wakeup,
			     bpf_loader_map(bpf->loader, "wakeup_ring"));
	bpf_source_rest(&bpf->source, false);
	finish_attaching(bpf, bpf_loader_attach_syscalls(bpf->loader));
	bpf->dropped = bpf_loader_dropped(bpf->loader);
	set_mode(bpf, RING_INTERRUPTED);
	for (uint32_t cpu = 0; cpu < bpf->loader->rings.cpu_count; cpu++)
		bpf_loader_resume_ring(bpf->loader, cpu);
	bpf_listing_run_now(&bpf->listing);
	bpf->load = source_load_new(bpf->loader->rings.cpu_count, untraced_ns);
	event_queue_push(bpf->setup, EVENT_BEGIN, clock_now_ns());
}

struct bpf_loader *bpf_source_loader(struct source *kernel)
{
	return kernel && kernel->ops->poll == bpf_source_poll
		       ? ((struct bpf_source *)kernel)->loader
		       : NULL;
}

void bpf_source_withdraw(struct source *kernel, uint32_t capabilities)
{
	struct bpf_loader *loader = bpf_source_loader(kernel);

	if (!loader)
		return;
	loader->capabilities &= ~capabilities;
	set_syscalls_traced((struct bpf_source *)kernel, loader->globals->syscalls_traced);
}

struct source *bpf_source_open(struct source_host *host, GError **error)
{
	static const struct source_ops ops = {
		.name = "bpf",
		.poll = bpf_source_poll,
		.sample = bpf_source_sample,
		.load = bpf_source_load,
		.trace_syscalls = bpf_source_trace_syscalls,
		.rest = bpf_source_rest,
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
	bpf->has_attacher = worker_start(&bpf->attacher, "bpf-attach", run_attacher, bpf, error);
	if (!bpf->has_attacher || !bpf_listing_init(&bpf->listing, host, loader, error)) {
		bpf_source_close(&bpf->source);
		return NULL;
	}
	if (loader->refused)
		source_notice(
			host, "refused",
			"this kernel refuses some probes, so their figures are missing: %s; TRACETOP_DEBUG=1 shows why",
			loader->refused);
	start_capture(bpf);
	return &bpf->source;
}
