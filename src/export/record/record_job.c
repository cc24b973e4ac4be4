/* SPDX-License-Identifier: MIT */
#include "export/record/record_job.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/units.h"
#include "export/record/encoder.h"
#include "event/recording_format.h"

#define FLUSH_EVERY_NS (250 * NS_PER_MS)
#define RETRY_FIRST_NS NS_PER_S
#define RETRY_LAST_NS (60 * NS_PER_S)

enum job_flow {
	FLOW_UNSTARTED,
	FLOW_WRITING,
	FLOW_GAP, /* its cursor had to skip events, and a loss has begun */
	FLOW_FAILED, /* until `retry_ns` */
};

struct record_job {
	struct recorder_ctx *ctx;
	enum record_job_kind kind;
	uint64_t from_ns;
	_Atomic uint64_t until_ns;
	uint64_t linger_ns;
	const char *finding_kind; /* or NULL */

	struct flight_cursor cursor;
	struct statedump *statedump; /* as it is at the cursor */
	uint64_t now_ns; /* the time at the cursor */
	uint64_t counted; /* the counted events before the cursor */
	uint64_t counted_safe; /* of those, the ones that are on disk or are not wanted */

	struct store *own_store;
	struct encoder *encoder;
	struct defined_ids defined; /* since the last statedump that it wrote */
	enum job_flow flow;
	uint8_t marks; /* for the synthetic events that it writes */
	bool ended;
	bool starts_late; /* events after `from_ns` had been evicted before it started */
	bool lingered; /* it is behind because it lingers, and not because of the disk */
	uint64_t skipped; /* counted events that the flight buffer evicted while it lingered */
	uint64_t names_left_out; /* of the last statedump that it wrote */
	uint64_t first_ns;
	uint64_t flush_ns; /* this and the next are on the writer's clock */
	uint64_t retry_ns;
	uint64_t backoff_ns;
};

struct record_job *record_job_new(struct recorder_ctx *ctx, enum record_job_kind kind,
				  uint64_t from_ns, uint64_t until_ns, uint64_t linger_ns)
{
	struct record_job *job = g_atomic_rc_box_new0(struct record_job);

	job->ctx = ctx;
	job->kind = kind;
	job->from_ns = from_ns;
	atomic_init(&job->until_ns, until_ns);
	job->linger_ns = linger_ns;
	job->backoff_ns = RETRY_FIRST_NS;
	flight_buffer_hold(ctx->buffer, &job->cursor);
	return job;
}

void record_job_free(struct record_job *job)
{
	flight_buffer_release(job->ctx->buffer, &job->cursor);
	encoder_free(job->encoder);
	store_close(job->own_store);
	statedump_free(job->statedump);
	g_atomic_rc_box_release(job);
}

void record_job_set_finding(struct record_job *job, const char *kind)
{
	job->finding_kind = kind;
}

void record_job_extend(struct record_job *job, uint64_t until_ns)
{
	atomic_store(&job->until_ns, until_ns);
}

static G_GNUC_PRINTF(3, 4) void report(struct record_job *job, bool incomplete, const char *format,
				       ...)
{
	const char *topic = incomplete ? "record" : "stall";
	va_list args;

	va_start(args, format);
	g_autofree char *text = g_strdup_vprintf(format, args);
	va_end(args);
	job->ctx->report(job->ctx, job->kind == RECORD_JOB_SAVE ? "save" : topic, text,
			 incomplete && job->kind != RECORD_JOB_SAVE);
}

static char *folder_name(const struct record_job *job)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_local();

	if (job->kind == RECORD_JOB_ALL)
		return NULL;
	return g_date_time_format(now, job->kind == RECORD_JOB_SAVE ? "tracetop-%Y%m%d-%H%M%S"
								    : STORE_STALL_PREFIX
					       "%Y%m%d-%H%M%S");
}

static struct store *store_of(const struct record_job *job)
{
	return job->kind == RECORD_JOB_SAVE ? job->own_store : job->ctx->store;
}

bool record_job_prepare(struct record_job *job, GError **error)
{
	g_autofree char *name = folder_name(job);
	struct folder *folder;

	if (job->kind == RECORD_JOB_SAVE && !job->own_store) {
		g_autofree char *here = g_get_current_dir();

		job->own_store = store_open(here, UINT64_MAX, false, error);
		if (!job->own_store)
			return false;
	}
	folder = folder_open(store_of(job), name, job->ctx->compress, error);
	job->encoder = folder ? encoder_new(folder, job->ctx->run, error) : NULL;
	return job->encoder;
}

static void fail(struct record_job *job, const GError *error)
{
	job->flow = FLOW_FAILED;
	job->retry_ns =
		job->kind == RECORD_JOB_SAVE ? UINT64_MAX : clock_now_ns() + job->backoff_ns;
	job->backoff_ns = MIN(2 * job->backoff_ns, RETRY_LAST_NS);
	report(job, true, "%s; %s", error->message,
	       job->kind == RECORD_JOB_SAVE ? "the last seconds were not saved whole"
					    : "events are missing from the recording");
}

static void check(struct record_job *job)
{
	if (job->flow != FLOW_FAILED && encoder_failure(job->encoder))
		fail(job, encoder_failure(job->encoder));
}

static void encode(void *context, const struct event *events, uint32_t count)
{
	struct record_job *job = context;

	for (uint32_t i = 0; i < count; i++)
		encoder_write(job->encoder, job->statedump, &events[i], job->marks);
}

static void write_events(void *context, const struct event *events, uint32_t count)
{
	struct record_job *job = context;

	for (const struct event *event = events; event < events + count; event++) {
		if (G_UNLIKELY(event_uses_stack_ids(event)))
			statedump_stacks_define(statedump_stacks(job->statedump), event,
						&job->defined, encode, job);
		encode(job, event, 1);
	}
}

static void write_marker(struct record_job *job, enum event_type type, uint64_t value)
{
	struct event event = { .time_ns = job->now_ns,
			       .type = type,
			       .flags = EVENT_UNCOUNTED,
			       .cpu = EVENT_NO_CPU,
			       .value = value };

	write_events(job, &event, 1);
}

static void write_statedump(struct record_job *job, uint8_t marks)
{
	job->marks = marks;
	memset(&job->defined, 0, sizeof(job->defined));
	job->names_left_out = statedump_left_out(job->statedump);
	statedump_emit(job->statedump, job->now_ns, write_events, job);
	if (statedump_has_begun(job->statedump))
		write_marker(job, EVENT_BEGIN, 0);
	job->marks = 0;
}

static void start_segment(struct record_job *job)
{
	encoder_start_segment(job->encoder, job->now_ns);
	write_statedump(job, MARK_STATEDUMP);
	encoder_end_statedump(job->encoder);
}

static void flush(struct record_job *job, uint64_t time_ns)
{
	job->flush_ns = clock_now_ns() + FLUSH_EVERY_NS;
	if (job->flow != FLOW_WRITING && job->flow != FLOW_GAP)
		return;
	encoder_flush(job->encoder, job->statedump, time_ns);
	check(job);
	if (job->flow == FLOW_WRITING)
		job->counted_safe = job->counted;
}

static void write_missed_count(struct record_job *job)
{
	uint64_t missed = job->counted - job->counted_safe;

	if (missed)
		write_marker(job, EVENT_DROPPED, missed);
	job->counted_safe = job->counted;
}

static void end_gap(struct record_job *job)
{
	if (job->lingered)
		job->skipped += job->counted - job->counted_safe;
	else
		report(job, true,
		       "the disk is too slow for %s: %" PRIu64
		       " events are missing, and marked as lost",
		       encoder_path(job->encoder), job->counted - job->counted_safe);
	statedump_emit_per_cpu(job->statedump, EVENT_LOSS_END, job->now_ns, write_events, job);
	write_missed_count(job);
}

/* Starts or resumes writing, if it can, for an event at `time_ns`. */
static void resume(struct record_job *job, uint64_t time_ns)
{
	g_autoptr(GError) error = NULL;

	if (job->flow == FLOW_GAP) {
		end_gap(job);
		write_statedump(job, 0);
	} else if (job->encoder || record_job_prepare(job, &error)) {
		/* Before the capture has begun there is no time to account for. */
		job->now_ns = statedump_has_begun(job->statedump) ? MAX(job->now_ns, job->from_ns)
								  : time_ns;
		job->first_ns = job->first_ns ?: job->now_ns;
		start_segment(job);
		write_missed_count(job);
	} else {
		fail(job, error);
		return;
	}
	job->flow = FLOW_WRITING;
}

static void write_event(struct record_job *job, const struct event *event)
{
	if (G_UNLIKELY(job->flow != FLOW_WRITING)) {
		if (job->flow != FLOW_FAILED)
			resume(job, event->time_ns);
	} else if (G_UNLIKELY(encoder_segment_is_full(job->encoder))) {
		flush(job, job->now_ns);
		if (job->flow == FLOW_WRITING)
			start_segment(job);
	}
	if (job->flow == FLOW_WRITING)
		write_events(job, event, 1);
	job->ended |= event->type == EVENT_END;
}

static void skip_to_cursor(struct record_job *job, struct statedump *statedump, uint64_t until_ns)
{
	const struct flight_chunk *chunk = job->cursor.chunk;

	if (job->flow == FLOW_WRITING && job->now_ns < until_ns) {
		statedump_emit_per_cpu(job->statedump, EVENT_LOSS_BEGIN, job->now_ns, write_events,
				       job);
		job->counted_safe = job->counted;
		job->flow = FLOW_GAP;
	}
	statedump_free(job->statedump);
	job->statedump = statedump;
	job->counted = chunk->counted_before;
	job->now_ns = MAX(job->now_ns, chunk->base_ns);
	if (job->flow == FLOW_UNSTARTED && job->kind != RECORD_JOB_ALL) {
		job->counted_safe = job->counted;
		job->starts_late = chunk->base_ns > job->from_ns && statedump_has_begun(statedump);
	}
}

/*
 * Events from while the sources are being opened are left to the first statedump. Other readers
 * would otherwise count the time since then as part of the trace.
 */
static bool is_preamble(const struct record_job *job, const struct event *event)
{
	return job->flow == FLOW_UNSTARTED && !statedump_has_begun(job->statedump) &&
	       !event->name && event->flags & EVENT_UNCOUNTED &&
	       (event->type == EVENT_NAME || event->type == EVENT_CPU ||
		event->type == EVENT_STEAL);
}

/* Returns the time of the event at which it stopped, or 0 if it got to the end. */
static uint64_t copy_events(struct record_job *job, uint32_t end, uint64_t until_ns)
{
	struct flight_cursor *cursor = &job->cursor;
	struct event event;

	while (cursor->offset < end) {
		uint32_t next = flight_chunk_read(cursor->chunk, cursor->offset, &event);
		bool counts = !(event.flags & EVENT_UNCOUNTED);

		event.time_ns = MAX(event.time_ns, job->now_ns);
		if (event.time_ns >= until_ns)
			return event.time_ns;
		if (event.time_ns >= job->from_ns && !is_preamble(job, &event))
			write_event(job, &event);
		else
			job->counted_safe += counts;
		statedump_apply(job->statedump, &event, 1);
		job->counted += counts;
		job->now_ns = event.time_ns;
		cursor->offset = next;
	}
	return 0;
}

static void append_count(GString *text, uint64_t count, const char *what)
{
	if (count)
		g_string_append_printf(text, "; %" PRIu64 " %s", count, what);
}

/* A complete --record needs no notice. */
static void report_result(struct record_job *job)
{
	g_autoptr(GString) lacks = g_string_new(NULL);
	g_autofree char *around =
		job->finding_kind
			? g_strconcat(" around a finding of kind ", job->finding_kind, NULL)
			: g_strdup(job->kind == RECORD_JOB_STALL ? " around a stall" : "");

	if (job->starts_late)
		g_string_append_printf(
			lacks,
			"; earlier events no longer fitted in memory; it starts %s late (see --flight-size)",
			units_time(job->first_ns - job->from_ns).text);
	append_count(lacks, job->skipped, "events did not fit in memory, and are marked as lost");
	append_count(lacks, encoder_payloads_left_out(job->encoder),
		     "events lack their fields, which were over 1 MiB or of too many kinds");
	append_count(lacks, job->names_left_out,
		     "names of binaries or cgroups did not fit in its statedump");
	if (lacks->len || job->kind != RECORD_JOB_ALL)
		report(job, false, "saved %s%s to %s%s",
		       units_time(job->now_ns - MIN(job->first_ns, job->now_ns)).text, around,
		       encoder_path(job->encoder), lacks->str);
}

static void finish(struct record_job *job, uint64_t end_ns)
{
	/* The capture failed to start. The empty recording goes when the job is freed. */
	if (job->flow == FLOW_UNSTARTED && job->kind == RECORD_JOB_ALL &&
	    !statedump_has_begun(job->statedump))
		return;
	if (job->flow == FLOW_UNSTARTED && job->now_ns > end_ns) {
		report(job, true, "the disk was too slow to save the seconds that were asked for");
		return;
	}
	if (job->flow == FLOW_UNSTARTED)
		resume(job, end_ns);
	if (!job->ended)
		job->now_ns = end_ns;
	if (job->flow == FLOW_GAP)
		end_gap(job);
	if (job->flow == FLOW_FAILED)
		return;
	if (!job->ended)
		write_marker(job, EVENT_END, 0);
	flush(job, job->now_ns);
	encoder_finish(job->encoder, job->statedump);
	check(job);
	if (job->flow != FLOW_FAILED)
		report_result(job);
}

static void consider_retry(struct record_job *job)
{
	if (job->flow != FLOW_FAILED || clock_now_ns() < job->retry_ns)
		return;
	if (store_has_room(store_of(job)))
		job->flow = FLOW_UNSTARTED;
	else
		job->retry_ns = clock_now_ns() + RETRY_FIRST_NS;
}

enum record_job_progress record_job_step(struct record_job *job, bool closing)
{
	struct flight_range range = flight_buffer_next(job->ctx->buffer, &job->cursor);
	/*
	 * Loaded second, so that it includes any extension made before those events were published.
	 */
	uint64_t until_ns = atomic_load(&job->until_ns), stopped_ns, reached_ns;
	bool waiting;

	consider_retry(job);
	if (range.statedump)
		skip_to_cursor(job, range.statedump, until_ns);
	stopped_ns = copy_events(job, range.end, until_ns);
	if (job->flow == FLOW_WRITING)
		check(job);

	waiting = stopped_ns || range.last;
	if (waiting)
		job->lingered = stopped_ns;
	reached_ns = waiting ? MAX(job->now_ns, MAX(stopped_ns, range.ready_ns)) : job->now_ns;
	if (waiting &&
	    (closing || (reached_ns >= until_ns && reached_ns - until_ns >= job->linger_ns))) {
		finish(job, MIN(reached_ns, until_ns));
		return RECORD_JOB_DONE;
	}
	if (clock_now_ns() >= job->flush_ns)
		flush(job, MIN(reached_ns, until_ns));
	return waiting ? RECORD_JOB_WAITING : RECORD_JOB_BUSY;
}
