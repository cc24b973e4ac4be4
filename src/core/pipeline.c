/* SPDX-License-Identifier: MIT */
#include "core/pipeline.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/units.h"
#include "core/finding_trigger.h"
#include "event/process_wants.h"
#include "export/dump/dump.h"
#include "export/perfetto/perfetto.h"
#include "findings/findings.h"
#include "history/snapshot_sum.h"

/* Bounds a step, so that requests are handled and the rings are polled in time. */
#define EVENTS_PER_STEP 100000
#define DUMPED_EVENTS_PER_STEP 4000
/* Events that the merge moved by less than this change no figure that matters. */
#define NOTABLE_LATENESS_NS NS_PER_MS
/* The screen's first interval is short, so that it has figures at once. */
#define FIRST_SCREEN_NS (100 * NS_PER_MS)
/* A gap in a trace of more intervals than this is reported as one. */
#define GAP_INTERVALS 10000
/* Publishing totals takes at most 1/TOTALS_SHARE of the time, however short the interval. */
#define TOTALS_SHARE 10
#define STALLED_REST_NS (NS_PER_MS / 2)
/* On a quiet machine the workers have their samples by then, so one poll collects them all. */
#define SAMPLE_REST_NS (3 * NS_PER_MS)
/* How long a source may keep an ended capture waiting for its last events. */
#define DRAIN_LIMIT_NS (2 * NS_PER_S)
/* An interval is overdue once this many later ones have passed too. */
#define OVERDUE_INTERVALS 32
#define OVERDUE_SAMPLE_PERIOD_NS NS_PER_S

static void notify(void *snapshots, const char *topic, const char *text)
{
	snapshot_queue_notify(snapshots, topic, text);
}

static bool open_log(struct pipeline *pipeline, GError **error)
{
	struct log_writer_config config = pipeline->config->log;

	if (!config.directory || pipeline->is_seek)
		return true;
	config.from_trace = pipeline->sources->recorded;
	config.notify = notify;
	config.context = pipeline->snapshots;
	pipeline->log = log_writer_open(&config, error);
	return pipeline->log;
}

struct pipeline *pipeline_open(const struct pipeline_config *config,
			       struct snapshot_queue *snapshots, bool is_seek, GError **error)
{
	struct pipeline *pipeline = g_new0(struct pipeline, 1);
	struct state_config state_config = config->state;
	struct recorder_config recorder_config = config->recorder;

	*pipeline = (struct pipeline){ .config = config,
				       .snapshots = snapshots,
				       .is_seek = is_seek,
				       .skipping = config->from_ns,
				       .absent_cgroups_length = SIZE_MAX,
				       .interval_limit = config->iterations };
	pipeline->sources = source_set_open(&config->sources, snapshots, error);
	if (!pipeline->sources) {
		g_free(pipeline);
		return NULL;
	}
	state_config.source = pipeline->sources->name;
	state_config.requests = pipeline->sources->requests;
	state_config.keep_totals &= !is_seek;
	if (state_config.keep_totals && config->from_ns) {
		state_config.keep_totals = false;
		pipeline->sum = snapshot_sum_new();
	}
	pipeline->state = state_new(&state_config);
	pipeline->findings = findings_new();
	findings_use_rules(pipeline->findings, config->rules);
	recorder_config.blocking = pipeline->sources->seekable;
	recorder_config.notify = notify;
	recorder_config.context = snapshots;

	bool records = recorder_config.directory
			       ? !is_seek
			       : config->on_screen && !pipeline->sources->seekable;

	if (config->perfetto)
		pipeline->perfetto = perfetto_new(pipeline->state, config->state.spans);
	else if (config->dump)
		pipeline->dump = dump_new(pipeline->state);
	if (records && recorder_config.trigger_kinds)
		pipeline->finding_trigger = finding_trigger_new(recorder_config.trigger_kinds);
	if (pipeline->perfetto && pipeline->skipping)
		perfetto_begin_later(pipeline->perfetto);
	if (!open_log(pipeline, error) ||
	    (records && !(pipeline->recorder = recorder_new(&recorder_config, error))))
		g_clear_pointer(&pipeline, pipeline_close);
	return pipeline;
}

void pipeline_close(struct pipeline *pipeline)
{
	if (pipeline->recorder)
		recorder_close(pipeline->recorder, NULL);
	if (pipeline->log)
		log_writer_close(pipeline->log, NULL);
	g_clear_pointer(&pipeline->sum, snapshot_sum_free);
	finding_trigger_free(pipeline->finding_trigger);
	dump_free(pipeline->dump);
	perfetto_free(pipeline->perfetto);
	findings_free(pipeline->findings);
	state_free(pipeline->state);
	source_set_close(pipeline->sources);
	g_free(pipeline);
}

static void deliver(void *context, const struct event *events, uint32_t count)
{
	struct pipeline *pipeline = context;

	pipeline->last_event_ns = events[count - 1].time_ns;
	if (pipeline->recorder)
		recorder_feed(pipeline->recorder, events, count);
	if (G_UNLIKELY(pipeline->dump && !pipeline->skipping))
		dump_feed(pipeline->dump, events, count);
	else if (G_UNLIKELY(pipeline->perfetto))
		perfetto_feed(pipeline->perfetto, events, count);
	else
		state_feed(pipeline->state, events, count);
}

static uint64_t first_interval_ns(const struct pipeline *pipeline)
{
	const struct pipeline_config *config = pipeline->config;
	bool short_first = config->on_screen && !pipeline->sources->recorded && !config->iterations;

	if (short_first)
		return MIN(config->interval_ns, FIRST_SCREEN_NS);
	return config->from_ns ?: MIN(config->interval_ns, config->to_ns ?: UINT64_MAX);
}

static void deliver_before_begin(void *context, const struct event *events, uint32_t count)
{
	struct pipeline *pipeline = context;

	for (uint32_t i = 0; i < count && !pipeline->begun; i++) {
		if (events[i].type != EVENT_BEGIN)
			continue;
		pipeline->begun = true;
		pipeline->extent.start_ns = pipeline->interval_start_ns = events[i].time_ns;
		pipeline->boundary_ns = events[i].time_ns + first_interval_ns(pipeline);
	}
	deliver(pipeline, events, count);
}

static void deliver_marker(struct pipeline *pipeline, enum event_type type, uint64_t time_ns)
{
	struct event event = {
		.time_ns = time_ns, .type = type, .flags = EVENT_UNCOUNTED, .cpu = EVENT_NO_CPU
	};

	deliver_before_begin(pipeline, &event, 1);
}

/* Delivers the events up to EVENT_BEGIN, and makes one if the sources have none. Returns whether
 * there is more to do at once. */
static bool find_begin(struct pipeline *pipeline, const struct source_progress *progress,
		       uint64_t now_ns)
{
	struct merge *merge = pipeline->sources->host.merge;
	uint64_t next_ns = merge_peek(merge);

	if (!progress->has_begin && !pipeline->sources->recorded) {
		struct event no_kernel = { .time_ns = now_ns - SOURCE_LAG_NS,
					   .type = EVENT_CAPTURE,
					   .flags = EVENT_UNCOUNTED,
					   .cpu = EVENT_NO_CPU,
					   .capture.wall_offset_ns = clock_wall_offset_ns() };

		if (no_kernel.time_ns <= pipeline->sources->opened_ns)
			return false;
		merge_run(merge, no_kernel.time_ns, UINT64_MAX, deliver, pipeline);
		deliver(pipeline, &no_kernel, 1);
		deliver_marker(pipeline, EVENT_BEGIN, no_kernel.time_ns);
	} else if (next_ns >= progress->ready_ns) {
		if (!progress->ended && !pipeline->stop_ns)
			return false;
		/* A live source's own EVENT_BEGIN is still to come. */
		if (!pipeline->sources->recorded && now_ns < pipeline->stop_ns + DRAIN_LIMIT_NS)
			return false;
		deliver_marker(pipeline, EVENT_BEGIN, pipeline->last_event_ns);
	} else if (!progress->has_begin) {
		deliver_marker(pipeline, EVENT_BEGIN, next_ns);
	} else {
		/* Half an interval, so that the first interval cannot end within this run. */
		merge_run(merge, MIN(progress->ready_ns, next_ns + first_interval_ns(pipeline) / 2),
			  EVENTS_PER_STEP, deliver_before_begin, pipeline);
	}
	return !merge_is_stalled(merge);
}

void pipeline_publish_totals(struct pipeline *pipeline)
{
	uint64_t start_ns = clock_now_ns();

	if (pipeline->config->state.keep_totals && !pipeline->is_seek && pipeline->intervals)
		snapshot_queue_publish_totals(
			pipeline->snapshots,
			findings_summarize(pipeline->findings,
					   pipeline->sum ? snapshot_sum_totals(pipeline->sum)
							 : state_totals(pipeline->state)));
	pipeline->next_totals_ns = start_ns + TOTALS_SHARE * (clock_now_ns() - start_ns);
}

/* The notice is renewed when the count has doubled, and at the end. */
static void report_late_events(struct pipeline *pipeline)
{
	struct source_host *host = &pipeline->sources->host;
	uint64_t count = merge_late_count(host->merge);
	uint64_t worst_ns = merge_worst_lateness_ns(host->merge);

	if (worst_ns < NOTABLE_LATENESS_NS || count == pipeline->late_reported ||
	    (count < 2 * pipeline->late_reported && !pipeline->ended))
		return;
	pipeline->late_reported = count;
	source_notice(host, "late",
		      "%" PRIu64
		      " event%s arrived too late to be put in order, and counted as up to "
		      "%s later than %s happened",
		      count, count == 1 ? "" : "s", units_time(worst_ns).text,
		      count == 1 ? "it" : "they");
}

/* A live cgroup may be yet to start, so its absence is no error. A trace's is known at its end. */
static void report_absent_cgroups(struct pipeline *pipeline)
{
	char **paths = pipeline->config->state.cgroups;
	g_autoptr(GString) absent = NULL;

	if (!paths || pipeline->is_seek || (pipeline->sources->seekable && !pipeline->ended) ||
	    !pipeline->absent_cgroups_length)
		return;
	absent = g_string_new(NULL);
	for (; *paths; paths++)
		if (!state_has_cgroup(pipeline->state, *paths))
			g_string_append_printf(absent, "%s%s", absent->len ? ", " : "", *paths);
	if (!absent->len)
		snapshot_queue_notify(pipeline->snapshots, "cgroup", NULL);
	else if (absent->len != pipeline->absent_cgroups_length)
		source_notice(&pipeline->sources->host, "cgroup",
			      "--cgroup: no thread has been seen in %s; give a path as "
			      "/proc/PID/cgroup shows it",
			      absent->str);
	pipeline->absent_cgroups_length = absent->len;
}

static void begin_interval(struct pipeline *pipeline, uint64_t start_ns)
{
	pipeline->extent.end_ns = pipeline->interval_start_ns = start_ns;
	pipeline->boundary_ns = start_ns + pipeline->config->interval_ns;
	pipeline->sampled = false;
}

static void end_skipping(struct pipeline *pipeline, uint64_t end_ns)
{
	snapshot_unref(state_end_interval(pipeline->state, end_ns));
	pipeline->skipping = false;
	if (pipeline->perfetto)
		perfetto_begin_at(pipeline->perfetto, end_ns);
	begin_interval(pipeline, end_ns);
}

static void end_interval(struct pipeline *pipeline, uint64_t end_ns)
{
	const struct pipeline_config *config = pipeline->config;
	struct snapshot *snapshot =
		findings_examine(pipeline->findings, state_end_interval(pipeline->state, end_ns));
	bool unread =
		config->summary || config->dump || pipeline->intervals < pipeline->publish_from;
	/* A trace that ends on a boundary has nothing after it. */
	bool empty = pipeline->intervals && snapshot->start_ns == end_ns && !snapshot->events;

	if (pipeline->perfetto)
		perfetto_add_interval(pipeline->perfetto, snapshot);
	if (pipeline->finding_trigger)
		finding_trigger_examine(pipeline->finding_trigger, snapshot, pipeline->recorder);
	snapshot->sequence = pipeline->intervals++;
	pipeline->extent.wall_offset_ns = snapshot->wall_offset_ns;
	begin_interval(pipeline, end_ns);
	if (pipeline->sum)
		snapshot_sum_add(pipeline->sum, snapshot);
	if (pipeline->log && !empty)
		log_writer_add(pipeline->log, snapshot);
	report_late_events(pipeline);
	report_absent_cgroups(pipeline);
	if (pipeline->wants_totals && !pipeline->sources->seekable && !pipeline->stop_ns &&
	    clock_now_ns() >= pipeline->next_totals_ns)
		pipeline_publish_totals(pipeline);
	if (unread || empty)
		snapshot_unref(snapshot);
	else
		snapshot_queue_publish(pipeline->snapshots, snapshot);
}

static void advance_recorder(struct pipeline *pipeline)
{
	uint64_t start_ns, stall_ns = state_take_worst_stall(pipeline->state, &start_ns);
	uint64_t trigger_ns = pipeline->config->recorder.trigger_ns;

	if (!pipeline->recorder)
		return;
	if (trigger_ns && stall_ns > trigger_ns)
		recorder_trigger(pipeline->recorder, start_ns, stall_ns);
	recorder_advance(pipeline->recorder,
			 MIN(merge_released_ns(pipeline->sources->host.merge),
			     pipeline->sources->recorded ? pipeline->last_event_ns : UINT64_MAX));
}

static void end_capture(struct pipeline *pipeline, uint64_t end_ns)
{
	if (!pipeline->stop_ns)
		source_set_stop(pipeline->sources);
	deliver_marker(pipeline, EVENT_END, end_ns);
	pipeline->ended = true;
	report_late_events(pipeline);
	report_absent_cgroups(pipeline);
	pipeline_publish_totals(pipeline);
}

static uint64_t part_end_ns(const struct pipeline *pipeline)
{
	return pipeline->config->to_ns ? pipeline->extent.start_ns + pipeline->config->to_ns
				       : UINT64_MAX;
}

/* Where the present interval ends, as far as is known. */
static uint64_t interval_end_ns(struct pipeline *pipeline)
{
	uint64_t interval_ns = pipeline->config->interval_ns;

	if (!pipeline->sources->recorded)
		return pipeline->stop_ns ? CLAMP(pipeline->stop_ns, pipeline->interval_start_ns,
						 pipeline->boundary_ns)
					 : pipeline->boundary_ns;

	uint64_t next_ns = merge_peek(pipeline->sources->host.merge);

	if (next_ns != UINT64_MAX && next_ns > pipeline->boundary_ns &&
	    (next_ns - pipeline->boundary_ns) / interval_ns > GAP_INTERVALS)
		pipeline->boundary_ns +=
			(next_ns - pipeline->boundary_ns) / interval_ns * interval_ns;
	return MIN(pipeline->boundary_ns, part_end_ns(pipeline));
}

static void request_processes(struct pipeline *pipeline, uint64_t time_ns)
{
	struct process_wants wants = { .time_ns = time_ns };

	if (!state_want_processes(pipeline->state, &wants))
		return;
	source_set_request(pipeline->sources,
			   &(struct request){ .type = REQUEST_READ_PROCESSES, .wants = &wants });
	g_array_unref(wants.processes);
	g_array_unref(wants.uids);
}

/*
 * A sample waits for the sources' workers, which on a crowded machine takes longer than a short
 * interval lasts. Overdue intervals therefore share one, or the capture would fall ever further
 * behind. What is sampled only grows or is replaced, so the next sample makes up for the rest.
 */
static void sample_sources(struct pipeline *pipeline, uint64_t end_ns, uint64_t ready_ns)
{
	uint64_t behind_ns = MAX(MIN(ready_ns, pipeline->stop_ns ?: UINT64_MAX), end_ns) - end_ns;

	pipeline->sampled = true;
	if (pipeline->intervals + 1 == pipeline->interval_limit)
		source_set_request(pipeline->sources,
				   &(struct request){ .type = REQUEST_LAST_SAMPLE });
	else if (behind_ns / pipeline->config->interval_ns >= OVERDUE_INTERVALS &&
		 end_ns < pipeline->sample_due_ns)
		return;
	pipeline->sample_due_ns = end_ns + OVERDUE_SAMPLE_PERIOD_NS;
	request_processes(pipeline, end_ns - 1);
	source_set_sample(pipeline->sources, end_ns - 1);
}

/* Delivers the interval's events, and ends it if all are in. Returns whether more is to do. */
static bool advance(struct pipeline *pipeline, const struct source_progress *progress)
{
	struct source_set *sources = pipeline->sources;
	struct merge *merge = sources->host.merge;
	uint64_t end_ns = interval_end_ns(pipeline);
	bool reached = progress->ready_ns >= end_ns;

	if (reached && !sources->recorded && !pipeline->sampled) {
		/* What is sampled depends on who has run, and a rest leaves those events unread. */
		if (sources->host.resting)
			merge_run(merge, end_ns - 1, EVENTS_PER_STEP, deliver, pipeline);
		sample_sources(pipeline, end_ns, progress->ready_ns);
		/* A source that samples on its worker holds back `ready_ns` in the next poll. */
		return true;
	}
	if (!merge_run(merge, reached ? end_ns : MIN(progress->ready_ns, end_ns - 1),
		       pipeline->config->dump ? DUMPED_EVENTS_PER_STEP : EVENTS_PER_STEP, deliver,
		       pipeline))
		return !merge_is_stalled(merge);

	/* A time so late that the next boundary would wrap is the end of any trace. */
	bool drained = sources->recorded && (pipeline->stop_ns || end_ns >= UINT64_MAX / 2 ||
					     (progress->ended && merge_peek(merge) == UINT64_MAX));

	if (drained)
		end_ns = MAX(pipeline->last_event_ns, pipeline->interval_start_ns);
	else if (!reached)
		return false;
	if (pipeline->skipping && !drained) {
		end_skipping(pipeline, end_ns);
		return true;
	}
	if (!pipeline->skipping)
		end_interval(pipeline, end_ns);
	if (drained || pipeline->intervals == pipeline->interval_limit ||
	    end_ns >= part_end_ns(pipeline) || (pipeline->stop_ns && end_ns >= pipeline->stop_ns))
		end_capture(pipeline, end_ns);
	return true;
}

static uint64_t rest_until_due(struct pipeline *pipeline, const struct source_progress *progress)
{
	uint64_t rest_ns = progress->poll_in_ns;

	if (merge_is_stalled(pipeline->sources->host.merge))
		return STALLED_REST_NS;
	if (pipeline->sources->recorded)
		return MIN(rest_ns, NS_PER_S / 10);
	if (pipeline->sources->host.resting && pipeline->sources->requests->len)
		return 0;
	if (pipeline->sources->host.resting && pipeline->sampled && rest_ns > 1)
		return SAMPLE_REST_NS;

	uint64_t due_ns = (pipeline->begun ? interval_end_ns(pipeline) : 0) + SOURCE_LAG_NS;
	uint64_t now_ns = clock_now_ns();

	return MIN(rest_ns, due_ns > now_ns ? due_ns - now_ns : NS_PER_MS);
}

bool pipeline_step(struct pipeline *pipeline, uint64_t *rest_ns, GError **error)
{
	struct source_set *sources = pipeline->sources;
	uint64_t now_ns = clock_now_ns();
	struct source_progress progress;
	GString *text;
	bool more;

	if (!source_set_poll(sources, now_ns, &progress, error))
		return false;
	/* The events wait in their rings. Polling goes on, so that the governor can still shed. */
	if (pipeline->config->dump && !pipeline->unread &&
	    snapshot_queue_text_is_backed_up(pipeline->snapshots)) {
		*rest_ns = progress.poll_in_ns;
		return true;
	}
	if (!sources->recorded && pipeline->stop_ns && now_ns > pipeline->stop_ns + DRAIN_LIMIT_NS)
		progress.ready_ns = now_ns;
	pipeline->fraction = progress.fraction;
	more = pipeline->begun ? advance(pipeline, &progress)
			       : find_begin(pipeline, &progress, now_ns);
	advance_recorder(pipeline);
	*rest_ns = more ? 0 : rest_until_due(pipeline, &progress);
	if (pipeline->dump && (text = dump_take_text(pipeline->dump)))
		snapshot_queue_publish_text(pipeline->snapshots, text);
	if (pipeline->perfetto && (text = perfetto_take_bytes(pipeline->perfetto)))
		snapshot_queue_publish_text(pipeline->snapshots, text);
	if (pipeline->ended && pipeline->skipping && !pipeline->stop_ns)
		return error_set(error, ERROR_FAILED,
				 "--from is past the end: the trace is %s long",
				 units_time(pipeline->last_event_ns -
					    MIN(pipeline->extent.start_ns, pipeline->last_event_ns))
					 .text);
	if (pipeline->ended && pipeline->log &&
	    !log_writer_close(g_steal_pointer(&pipeline->log), error))
		return false;
	/* --record ends with the capture. A flight buffer stays, so that it can still be saved.
	 * Waiting for the writer holds up no ring, since the sources have stopped. */
	if (pipeline->ended && pipeline->recorder && pipeline->config->recorder.directory)
		return recorder_close(g_steal_pointer(&pipeline->recorder), error);
	return true;
}

void pipeline_stop(struct pipeline *pipeline)
{
	if (pipeline->stop_ns || pipeline->ended)
		return;
	pipeline->stop_ns = clock_now_ns();
	source_set_stop(pipeline->sources);
}
