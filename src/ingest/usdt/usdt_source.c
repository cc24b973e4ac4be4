/* SPDX-License-Identifier: MIT */
/*
 * The source of USDT probes and of the functions that --span names. Their hits become the same
 * events as LTTng-UST's. The attacher's worker puts the probes in place, and this file reads their
 * ring on the capture thread.
 */
#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>

#include "base/clock.h"
#include "base/limits.h"
#include "event/event_queue.h"
#include "ingest/perf/time_namespace.h"
#include "ingest/usdt/usdt_attacher.h"
#include "ingest/usdt/usdt_payload.h"

#define POLL_NS (10 * NS_PER_MS)
#define IDLE_POLL_NS (50 * NS_PER_MS)
#define LOAD_NS (5 * NS_PER_S)
#define UNMATCHED_NS (2 * NS_PER_S)
/* The merge waits no longer than this for a thread that was preempted in mid-record. */
#define WRITER_WAIT_NS (250 * NS_PER_MS)
/* With so many blocks of events undelivered, further hits wait in the ring. */
#define BLOCK_LIMIT 32
/* What a hit costs the program, and tracetop to read it. */
#define HIT_COST_NS 1000
#define BUSIEST_NOTICE_NS (5 * NS_PER_S)

struct class_use {
	uint32_t event_id; /* 0 until its first hit */
	uint32_t hits; /* since the probes were last shed */
};

struct usdt_source {
	struct source source;
	struct usdt_classes *classes;
	struct usdt_attacher *attacher;
	struct usdt_loader *loader; /* NULL until a probe has been chosen, like `ring` */
	struct ring_buffer *ring;
	struct event_queue *queue;
	struct event_queue *samples;
	int64_t clock_offset_ns;
	bool is_active; /* the worker has been given something to do */
	bool stopped;
	uint64_t started_ns;
	uint64_t ring_due_ns; /* until then, the worker may be about to attach the first probe */

	uint64_t last_ns; /* of the newest event in `queue` */
	uint64_t complete_ns; /* all hits before this have been read */
	uint16_t last_cpu;
	uint64_t reported_drops;
	uint64_t charged_drops;
	uint32_t span_count;
	uint32_t notice_count;

	bool is_shed;
	uint64_t shed_ns; /* when it last was */
	const struct usdt_class *busiest; /* that the notice names, or NULL */
	struct class_use uses[USDT_CLASS_LIMIT];
};

/* ---- The ring ---- */

static uint64_t present_ns(struct usdt_source *usdt)
{
	return usdt->last_ns = MAX(usdt->last_ns, merge_released_ns(usdt->source.host->merge));
}

/* This also voids the open spans, whose ends may be among the missing events. */
static void queue_loss(struct usdt_source *usdt, struct event_queue *queue, uint64_t time_ns,
		       uint64_t count)
{
	event_queue_add(queue, EVENT_DROPPED, time_ns, usdt->last_cpu, EVENT_UNCOUNTED)->value =
		count;
}

static void report_drops(struct usdt_source *usdt, uint64_t dropped)
{
	if (dropped <= usdt->reported_drops)
		return;
	queue_loss(usdt, usdt->queue, present_ns(usdt), dropped - usdt->reported_drops);
	if (!usdt->reported_drops)
		source_notice(
			usdt->source.host, "usdt loss",
			"some hits of USDT or function probes were lost; try a larger --buffer-size");
	usdt->reported_drops = dropped;
}

static uint32_t event_id_of(struct usdt_source *usdt, const struct usdt_class *class)
{
	struct class_use *use = &usdt->uses[class->id];

	use->hits++;
	if (G_UNLIKELY(!use->event_id)) {
		use->event_id = source_new_event_id(usdt->source.host);
		event_queue_name(usdt->queue, usdt->last_ns, NAME_EVENT, use->event_id,
				 class->name);
	}
	return use->event_id;
}

static int take_hit(void *context, void *record, size_t size G_GNUC_UNUSED)
{
	struct usdt_source *usdt = context;
	const struct usdt_hit *hit = record;
	const struct usdt_class *class = usdt_classes_by_id(usdt->classes, hit->class_id);

	if (!class || hit->cpu >= CPU_LIMIT)
		return 0;
	report_drops(usdt, hit->dropped);
	/* A hit is behind a later one only if its thread was still in the probe by then. */
	usdt->last_ns = MAX(usdt->last_ns, hit->time_ns + usdt->clock_offset_ns);
	usdt->last_cpu = hit->cpu;
	source_add_uprobe_cost(usdt->source.host, hit->cpu, HIT_COST_NS);

	uint32_t name = event_id_of(usdt, class);
	struct event *event = event_queue_add(usdt->queue, EVENT_APP, usdt->last_ns, hit->cpu, 0);

	event->name = name;
	event->app = (struct app_event){
		.local_tid = hit->tid,
		.local_pid = hit->pid,
		.foreign = hit->is_foreign,
		.comm = event_buffer_copy(usdt->queue->buffer, hit->comm, sizeof(hit->comm)),
	};
	usdt_payload_pack(event, usdt->queue->buffer, class, hit);
	return usdt->queue->blocks.length < BLOCK_LIMIT ? 0 : -ENOBUFS;
}

/* Returns whether hits are left in the ring. */
static bool read_ring(struct usdt_source *usdt, uint64_t now_ns)
{
	struct pollfd ring = { usdt->loader->ring_fd, POLLIN, 0 };
	uint64_t dropped = __atomic_load_n(&usdt->loader->shared->dropped, __ATOMIC_RELAXED);
	bool is_backed_up =
		usdt->queue->blocks.length >= BLOCK_LIMIT || ring_buffer__consume(usdt->ring) < 0;
	bool is_empty = !is_backed_up && poll(&ring, 1, 0) <= 0;

	source_add_uprobe_cost(usdt->source.host, usdt->last_cpu,
			       (dropped - usdt->charged_drops) * HIT_COST_NS);
	usdt->charged_drops = dropped;
	usdt->complete_ns = is_empty ? now_ns : MAX(usdt->complete_ns, usdt->last_ns);
	if (!is_backed_up && now_ns > usdt->complete_ns + WRITER_WAIT_NS)
		usdt->complete_ns = now_ns - WRITER_WAIT_NS;
	if (is_empty)
		report_drops(usdt, dropped);
	return !is_empty;
}

static bool open_ring(struct usdt_source *usdt, uint64_t now_ns, GError **error)
{
	usdt->loader = usdt_attacher_loader(usdt->attacher);
	if (!usdt->loader)
		return true;
	usdt->ring = ring_buffer__new(usdt->loader->ring_fd, take_hit, usdt, NULL);
	if (!usdt->ring)
		return error_set(error, ERROR_FAILED, "cannot map the ring of USDT probes: %s",
				 limits_strerror(errno));
	usdt->clock_offset_ns = time_namespace_own().monotonic_ns;
	usdt->complete_ns = now_ns;
	usdt->loader->shared->enabled = !usdt->stopped;
	return true;
}

/* ---- The governor ---- */

static void name_busiest(struct usdt_source *usdt)
{
	uint32_t most = 0, most_hits = 0;

	for (uint32_t id = 0; id < USDT_CLASS_LIMIT; id++) {
		if (usdt->uses[id].hits > most_hits) {
			most = id;
			most_hits = usdt->uses[id].hits;
		}
		usdt->uses[id].hits = 0;
	}
	if (usdt->busiest || !most_hits)
		return;
	usdt->busiest = usdt_classes_by_id(usdt->classes, most);
	source_notice(usdt->source.host, "usdt busiest",
		      "%s fired most often; leave it out, or raise --max-overhead",
		      usdt->busiest->name);
}

/* How many hits are missed while the probes are off is not known, so each loss counts as one. */
static void follow_governor(struct usdt_source *usdt, uint64_t now_ns)
{
	struct source_host *host = usdt->source.host;
	bool is_shed = usdt_attacher_shed(usdt->attacher, host->uprobes_shed);

	if (is_shed != usdt->is_shed) {
		usdt->loader->shared->enabled = !is_shed;
		queue_loss(usdt, usdt->queue, present_ns(usdt), 1);
	}
	if (is_shed && !usdt->is_shed)
		name_busiest(usdt);
	usdt->is_shed = is_shed;
	usdt->shed_ns = is_shed ? now_ns : usdt->shed_ns;
	if (usdt->busiest && now_ns - usdt->shed_ns > BUSIEST_NOTICE_NS) {
		usdt->busiest = NULL;
		host->notify(host, "usdt busiest", NULL);
	}
}

/* ---- The source ---- */

static void take_results(struct usdt_source *usdt)
{
	struct source_host *host = usdt->source.host;

	for (struct usdt_result *result; (result = usdt_attacher_take_result(usdt->attacher));
	     usdt_result_free(result)) {
		if (result->offers) {
			host->offer_probes(host, g_steal_pointer(&result->offers));
		} else {
			g_autofree char *topic = g_strdup_printf("usdt %u", ++usdt->notice_count);

			host->notify(host, topic, result->notice);
		}
	}
}

/* Time counts only from the first poll, and only up to where the worker has got. */
static void report_unmatched(struct usdt_source *usdt, uint64_t now_ns)
{
	uint64_t idle_ns = usdt_attacher_idle_ns(usdt->attacher);

	usdt->started_ns = usdt->started_ns ?: now_ns;
	if (idle_ns > usdt->started_ns + UNMATCHED_NS)
		usdt_classes_report_unmatched(usdt->classes, usdt->source.host,
					      idle_ns - UNMATCHED_NS);
}

static bool usdt_poll(struct source *source, uint64_t now_ns, struct source_progress *progress,
		      GError **error)
{
	struct usdt_source *usdt = (struct usdt_source *)source;

	if (!usdt->is_active)
		return true;
	take_results(usdt);
	progress->poll_in_ns = now_ns < usdt->ring_due_ns ? NS_PER_MS : IDLE_POLL_NS;
	if (!usdt->ring && !open_ring(usdt, now_ns, error))
		return false;
	if (!usdt->ring)
		return true;
	progress->poll_in_ns = read_ring(usdt, now_ns) ? NS_PER_MS : POLL_NS;
	/* Hits that fill the queue within SOURCE_LAG_NS must still be able to leave it. */
	progress->ready_ns = usdt->queue->blocks.length >= BLOCK_LIMIT
				     ? usdt->complete_ns
				     : usdt->complete_ns - SOURCE_LAG_NS;
	if (usdt->stopped)
		return true;
	follow_governor(usdt, now_ns);
	report_unmatched(usdt, now_ns);
	return true;
}

/* The first sample comes before COMMAND starts, and the first poll may not. */
static void usdt_sample(struct source *source, uint64_t time_ns)
{
	struct usdt_source *usdt = (struct usdt_source *)source;

	if (usdt->is_active && !usdt->ring)
		open_ring(usdt, time_ns, NULL);
	if (usdt->is_shed)
		queue_loss(usdt, usdt->samples, time_ns, 1);
}

static void usdt_request(struct source *source, const struct request *request)
{
	struct usdt_source *usdt = (struct usdt_source *)source;
	enum request_type type = request->type;

	if (usdt->stopped)
		return;
	if (type == REQUEST_ADD_SPAN)
		event_queue_name(usdt->queue, present_ns(usdt), NAME_SPAN, ++usdt->span_count,
				 request->text);
	if (type == REQUEST_ENABLE_USDT) {
		usdt_classes_enable(usdt->classes, request->text);
		usdt->ring_due_ns = clock_now_ns() + LOAD_NS;
	}
	if (type == REQUEST_ENABLE_USDT || type == REQUEST_LIST_PROBES)
		usdt->is_active = true;
	else if (type != REQUEST_SELECT && type != REQUEST_UNSELECT)
		return;
	usdt_attacher_send(usdt->attacher, request);
}

static void usdt_stop(struct source *source)
{
	struct usdt_source *usdt = (struct usdt_source *)source;

	usdt->stopped = true;
	if (usdt->loader)
		usdt->loader->shared->enabled = false;
	take_results(usdt);
	usdt_classes_report_unmatched(usdt->classes, source->host, UINT64_MAX);
	usdt_attacher_stop(usdt->attacher);
}

static void usdt_close(struct source *source)
{
	struct usdt_source *usdt = (struct usdt_source *)source;

	ring_buffer__free(usdt->ring);
	event_queue_free(usdt->queue);
	event_queue_free(usdt->samples);
	if (!usdt->attacher || usdt_attacher_free(usdt->attacher))
		usdt_classes_free(usdt->classes);
	g_free(usdt);
}

struct source *usdt_source_open(struct source_host *host, GError **error)
{
	static const struct source_ops ops = {
		.name = "usdt",
		.poll = usdt_poll,
		.sample = usdt_sample,
		.request = usdt_request,
		.stop = usdt_stop,
		.close = usdt_close,
	};
	struct usdt_source *usdt = g_new0(struct usdt_source, 1);

	usdt->source = (struct source){ &ops, host };
	usdt->queue = event_queue_new(host->merge, RANK_APP(0));
	usdt->samples = event_queue_new(host->merge, RANK_SAMPLES);
	usdt->classes = usdt_classes_new(host->config);
	usdt->attacher = usdt_attacher_new(host->config, usdt->classes, error);
	if (!usdt->attacher) {
		usdt_close(&usdt->source);
		return NULL;
	}
	usdt->is_active = usdt_attacher_loader(usdt->attacher);
	return &usdt->source;
}
