/* SPDX-License-Identifier: MIT */
/*
 * The source of applications' counters. The finder and the sampler do the work, each on a worker.
 * The capture thread asks for a sample at each interval's end, and turns readings into events.
 */
#include "base/clock.h"
#include "event/event_queue.h"
#include "ingest/counters/counter_finder.h"
#include "ingest/counters/counter_sampler.h"
#include "ingest/source.h"

/*
 * An interval is held open for its readings until this long after its end, which is well within
 * what the kernel's rings hold. Later readings count in the next interval.
 */
#define SAMPLE_WAIT_NS (25 * NS_PER_MS)
/* These two come before and after the kernel is traced. */
#define FIRST_SEARCH_WAIT_NS (100 * NS_PER_MS)
#define LAST_WAIT_NS NS_PER_S
#define POLL_NS (100 * NS_PER_MS)
#define UNUSED_POLL_NS NS_PER_S
#define BUSY_POLL_NS (NS_PER_MS / 2)
#define BATCHES_PER_POLL 8

struct counter_source {
	struct source source;
	struct counter_finder *finder;
	struct counter_sampler *sampler;
	struct event_queue *queue;
	struct event_queue *later; /* for last readings that are stamped after the next sample */
	uint64_t first_poll_ns; /* after EVENT_BEGIN; 0 until then */
	uint64_t sample_ns; /* the time of the last sample that was requested */
	bool sampling; /* a sample has been requested, and has not ended */
	uint64_t stopped_ns; /* or 0 */
};

static void queue_missed(struct counter_source *counters, uint64_t count, uint64_t time_ns)
{
	if (count)
		event_queue_push(counters->queue, EVENT_COUNTERS_MISSED, time_ns)->value = count;
}

static void push_reading(struct event_queue *queue, const struct counter_reading *reading,
			 uint64_t time_ns)
{
	struct counter_reading *kept = event_buffer_copy(queue->buffer, reading, sizeof(*reading));

	kept->sample.comm = kept->comm;
	kept->sample.provider = kept->provider;
	kept->sample.name = kept->name;
	event_queue_push(queue, EVENT_COUNTER, time_ns)->counter = &kept->sample;
}

/*
 * Pages are read a moment after `time_ns`. A counter that was created in that moment must not be
 * reported before its process's fork, or nothing could tell whether that process is selected.
 */
static void queue_reading(struct counter_source *counters, const struct counter_reading *reading,
			  uint64_t time_ns)
{
	/* After a stop, intervals may still end that the capture thread had not reached. */
	bool is_past_the_end =
		counters->stopped_ns && reading->sample.created_ns >= counters->stopped_ns;

	if (reading->sample.created_ns <= time_ns || is_past_the_end)
		push_reading(counters->queue, reading, time_ns);
	else if (reading->sample.gone)
		push_reading(counters->later, reading, reading->sample.created_ns);
}

/* Returns false if no batch came by the deadline. */
static bool queue_batch(struct counter_source *counters, uint64_t time_ns, uint64_t deadline_ns)
{
	struct counter_batch *batch = counter_sampler_take(counters->sampler, deadline_ns);

	if (!batch)
		return false;
	for (guint i = 0; i < batch->readings->len; i++)
		queue_reading(counters, &g_array_index(batch->readings, struct counter_reading, i),
			      time_ns);
	queue_missed(counters, batch->missed, time_ns);
	for (int i = 0; i < COUNTER_NOTICES; i++) {
		char topic[24];

		g_snprintf(topic, sizeof(topic), "counters %d", i);
		if (batch->notices[i])
			counters->source.host->notify(counters->source.host, topic,
						      batch->notices[i]);
	}
	counters->sampling &= !batch->ends_sample;
	counter_batch_free(batch);
	return true;
}

static bool counters_poll(struct source *source, uint64_t now_ns, struct source_progress *progress,
			  GError **error G_GNUC_UNUSED)
{
	struct counter_source *counters = (struct counter_source *)source;
	bool holding = counters->sampling && now_ns < counters->sample_ns + SAMPLE_WAIT_NS;
	/* Not `now_ns`, which may be later than the next sample's time. */
	uint64_t time_ns = holding ? counters->sample_ns : merge_released_ns(source->host->merge);
	int count = 0;

	if (!counters->first_poll_ns)
		counters->first_poll_ns = now_ns;
	if (counter_sampler_is_unused(counters->sampler) && !counters->sampling) {
		progress->poll_in_ns = UNUSED_POLL_NS;
		return true;
	}
	/* A process that ended before EVENT_BEGIN is not reported, so no batch is stamped so early.
	 */
	if (holding || (time_ns > counters->first_poll_ns && !counters->stopped_ns))
		while (count < BATCHES_PER_POLL && queue_batch(counters, time_ns, 0))
			count++;
	if (holding && counters->sampling)
		progress->ready_ns = counters->sample_ns;
	progress->poll_in_ns =
		count == BATCHES_PER_POLL || counters->sampling ? BUSY_POLL_NS : POLL_NS;
	return true;
}

static void await_sample(struct counter_source *counters, uint64_t time_ns, uint64_t deadline_ns)
{
	while (counters->sampling && queue_batch(counters, time_ns, deadline_ns) &&
	       clock_now_ns() < deadline_ns)
		continue;
}

static void request_sample(struct counter_source *counters)
{
	if (!counters->sampling)
		counter_sampler_request(counters->sampler);
	counters->sampling = true;
}

/* Nothing comes after the capture's last sample, so it waits for every page that has been sent. */
static void sample_for_the_last_time(struct counter_source *counters, uint64_t time_ns)
{
	uint64_t deadline_ns = clock_now_ns() + LAST_WAIT_NS;
	bool flushed;

	/* The finder waits for the sampler, and the sampler for its batches to be taken. */
	do {
		while (queue_batch(counters, time_ns, 0) && clock_now_ns() < deadline_ns)
			continue;
		flushed = counter_finder_flush(counters->finder, clock_now_ns() + NS_PER_MS);
	} while (!flushed && clock_now_ns() < deadline_ns);
	deadline_ns += LAST_WAIT_NS;
	await_sample(counters, time_ns, deadline_ns);
	request_sample(counters);
	await_sample(counters, time_ns, deadline_ns);
	if (flushed && !counters->sampling)
		return;
	queue_missed(counters, 1, time_ns);
	source_notice(counters->source.host, "counters late",
		      "some counters were still unread when the capture ended");
}

static void report_finder_losses(struct counter_source *counters, uint64_t time_ns)
{
	struct counter_finder_losses losses = counter_finder_take_losses(counters->finder);
	struct source_host *host = counters->source.host;

	queue_missed(counters, losses.pages + losses.overflows, time_ns);
	if (losses.overflows)
		source_notice(
			host, "counters overflow",
			"programs with counters started faster than tracetop could take their pages, so some are missing");
	if (losses.pages)
		source_notice(
			host, "counters unsent",
			"some programs connected to hand over their counters but sent none, so those are missing");
	if (losses.stuck)
		source_notice(
			host, "counters stuck",
			"the search for counters is blocked, so those of new programs are missing");
}

static void counters_sample(struct source *source, uint64_t time_ns)
{
	struct counter_source *counters = (struct counter_source *)source;

	if (counters->stopped_ns) {
		sample_for_the_last_time(counters, time_ns);
	} else if (!counters->first_poll_ns) {
		/* The first sample is taken on the main thread, before the capture begins. */
		request_sample(counters);
		await_sample(counters, time_ns, clock_now_ns() + SAMPLE_WAIT_NS);
	} else if (!counters->sampling && !counter_sampler_is_unused(counters->sampler)) {
		request_sample(counters);
		counters->sample_ns = time_ns;
	}
	report_finder_losses(counters, time_ns);
}

static void counters_stop(struct source *source)
{
	((struct counter_source *)source)->stopped_ns = clock_now_ns();
}

static void counters_close(struct source *source)
{
	struct counter_source *counters = (struct counter_source *)source;

	counter_sampler_stop(counters->sampler);
	/* A finder that is blocked may yet call the sampler. */
	if (!counters->finder || counter_finder_free(counters->finder))
		counter_sampler_free(counters->sampler);
	event_queue_free(counters->queue);
	event_queue_free(counters->later);
	g_free(counters);
}

static const struct source_ops counter_ops = {
	.name = "counters",
	.poll = counters_poll,
	.sample = counters_sample,
	.stop = counters_stop,
	.close = counters_close,
};

struct source *counter_source_open(struct source_host *host, GError **error)
{
	struct counter_sampler *sampler =
		host->config->no_counters ? NULL : counter_sampler_new(error);

	if (!sampler)
		return NULL;

	struct counter_source *counters = g_new0(struct counter_source, 1);

	counters->source = (struct source){ &counter_ops, host };
	counters->sampler = sampler;
	counters->queue = event_queue_new(host->merge, RANK_SAMPLES);
	counters->later = event_queue_new(host->merge, RANK_SAMPLES);
	counters->finder = counter_finder_new(counter_sampler_add, sampler, error);
	if (!counters->finder) {
		counters_close(&counters->source);
		return NULL;
	}
	if (!counter_finder_is_listening(counters->finder))
		source_notice(
			host, "counters socket",
			"cannot listen for counters: those of programs that run for under a few seconds can be missed");
	counter_finder_flush(counters->finder, clock_now_ns() + FIRST_SEARCH_WAIT_NS);
	return &counters->source;
}
