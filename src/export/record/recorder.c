/* SPDX-License-Identifier: MIT */
#include "export/record/recorder.h"

#include "base/clock.h"
#include "base/units.h"
#include "export/record/record_job.h"

#define MIB ((size_t)1 << 20)
#define SAVE_NS (10 * NS_PER_S)
#define STALL_MARGIN_NS (2 * NS_PER_S)
#define WRITER_POLL_NS (100 * NS_PER_MS)
/* Most rules need a trouble to last for up to this long before they report it. */
#define FINDING_DELAY_NS (2 * NS_PER_S)

/* Without --flight-size. A million events take about 40 MiB. */
#define SAVE_BYTES (12 * MIB)
#define TRIGGER_KEEP_BYTES (32 * MIB)
#define TRIGGER_NEEDED_BYTES (256 * MIB)
/* How much more may wait for a slow disk. */
#define SAVE_BACKLOG_BYTES (4 * MIB)
#define RECORD_BACKLOG_BYTES (36 * MIB)

struct recorder {
	struct recorder_ctx ctx;
	struct recorder_config config;
	struct worker writer;
	char *failure; /* the writer's, until it is joined: the first report of an incomplete
			  recording */

	struct record_job *stall; /* a reference to the job around the last stall, or NULL */
	uint64_t stall_until_ns;
};

static void notify(const struct recorder *recorder, const char *topic, const char *text)
{
	recorder->config.notify(recorder->config.context, topic, text);
}

static void report(struct recorder_ctx *ctx, const char *topic, const char *text, bool incomplete)
{
	struct recorder *recorder = (struct recorder *)ctx;

	notify(recorder, topic, text);
	if (incomplete && !recorder->failure)
		recorder->failure = g_strdup(text);
}

/* Returns whether any job has more to do at once. */
static bool step_jobs(GPtrArray *jobs, bool closing)
{
	bool busy = false;

	for (guint i = 0; i < jobs->len;) {
		enum record_job_progress progress = record_job_step(jobs->pdata[i], closing);

		busy |= progress == RECORD_JOB_BUSY;
		if (progress == RECORD_JOB_DONE)
			record_job_free(g_ptr_array_remove_index(jobs, i));
		else
			i++;
	}
	return busy;
}

static void *run_writer(void *context)
{
	struct recorder *recorder = context;
	g_autoptr(GPtrArray) jobs = g_ptr_array_new();
	bool closing = false, busy = false, told_of_bound = false;

	while (!closing || jobs->len) {
		uint64_t deadline_ns =
			jobs->len ? clock_now_ns() + WRITER_POLL_NS : WORKER_UNLIMITED;
		void *sent = worker_take_job(&recorder->writer, busy ? 0 : deadline_ns);

		/* Read before the queue is emptied, so that no job can follow it. */
		closing = worker_is_stopping(&recorder->writer);
		do {
			if (sent && sent != recorder->ctx.buffer)
				g_ptr_array_add(jobs, sent);
		} while ((sent || closing) && (sent = worker_take_job(&recorder->writer, 0)));
		busy = step_jobs(jobs, closing);
		if (!told_of_bound && recorder->ctx.store &&
		    store_has_deleted(recorder->ctx.store)) {
			report(&recorder->ctx, "record-size",
			       "the recording has reached --record-size, so its oldest part goes",
			       false);
			told_of_bound = true;
		}
	}
	return NULL;
}

static bool is_triggered(const struct recorder_config *config)
{
	return config->trigger_ns || config->trigger_kinds;
}

/* A stall or a finding is reported within this time of its start, even if it is still going on. */
static uint64_t report_delay_ns(const struct recorder_config *config)
{
	return MAX(config->trigger_ns, config->trigger_kinds ? FINDING_DELAY_NS : 0) +
	       config->interval_ns;
}

/* How far back a trigger reaches, and so how long a job that has ended can still be extended. */
static uint64_t linger_ns(const struct recorder_config *config)
{
	return report_delay_ns(config) + STALL_MARGIN_NS;
}

static struct flight_buffer *new_flight_buffer(const struct recorder_config *config,
					       struct worker *writer)
{
	struct flight_config buffer = { .keep_ns = SAVE_NS,
					.keep_bytes = config->flight_bytes ?: SAVE_BYTES,
					.blocking = config->blocking,
					.writer = writer };

	if (is_triggered(config)) {
		buffer.keep_ns = MAX(SAVE_NS, linger_ns(config) + STALL_MARGIN_NS);
		buffer.keep_bytes = config->flight_bytes ?: TRIGGER_KEEP_BYTES;
		buffer.needed_ns = linger_ns(config) + WRITER_POLL_NS;
		buffer.needed_bytes = config->flight_bytes ?: TRIGGER_NEEDED_BYTES;
	}
	buffer.limit_bytes = MAX(buffer.keep_bytes, buffer.needed_bytes) +
			     (config->directory ? RECORD_BACKLOG_BYTES : SAVE_BACKLOG_BYTES);
	/* A lingering job waits for later events, so the input must never wait for it. */
	if (is_triggered(config) && config->blocking) {
		buffer.blocking = false;
		buffer.limit_bytes = MAX(buffer.limit_bytes, 1024 * MIB);
	}
	return flight_buffer_new(&buffer);
}

static void free_recorder(struct recorder *recorder)
{
	g_clear_pointer(&recorder->stall, g_atomic_rc_box_release);
	store_close(recorder->ctx.store);
	flight_buffer_free(recorder->ctx.buffer);
	g_free(recorder->ctx.run);
	g_free(recorder->failure);
	g_free(recorder);
}

/* Without --trigger, it also makes the job that writes everything. */
static bool open_directory(struct recorder *recorder, struct record_job **job, GError **error)
{
	const struct recorder_config *config = &recorder->config;
	uint64_t max_bytes = config->max_bytes ?: RECORDER_DEFAULT_BYTES;

	if (max_bytes < RECORDER_MIN_BYTES)
		return error_set(error, ERROR_USAGE, "--record-size must be at least 1M");
	recorder->ctx.store = store_open(config->directory, max_bytes, true, error);
	if (!recorder->ctx.store || is_triggered(config))
		return recorder->ctx.store;
	*job = record_job_new(&recorder->ctx, RECORD_JOB_ALL, 0, RECORD_JOB_FOREVER, 0);
	return record_job_prepare(*job, error);
}

struct recorder *recorder_new(const struct recorder_config *config, GError **error)
{
	struct recorder *recorder = g_new0(struct recorder, 1);
	struct record_job *job = NULL;

	recorder->config = *config;
	recorder->ctx =
		(struct recorder_ctx){ .buffer = new_flight_buffer(config, &recorder->writer),
				       .run = g_uuid_string_random(),
				       .compress = config->compress,
				       .report = report };
	/* A worker blocks SIGXFSZ, so a limit on file size is just another error from a write. */
	if ((!config->directory || open_directory(recorder, &job, error)) &&
	    worker_start(&recorder->writer, "tracetop-record", run_writer, recorder, error)) {
		if (job)
			worker_send(&recorder->writer, job, WORKER_UNLIMITED);
		return recorder;
	}
	g_clear_pointer(&job, record_job_free);
	free_recorder(recorder);
	return NULL;
}

void recorder_feed(void *recorder, const struct event *events, uint32_t count)
{
	flight_buffer_feed(((struct recorder *)recorder)->ctx.buffer, events, count);
}

void recorder_advance(struct recorder *recorder, uint64_t time_ns)
{
	flight_buffer_publish(recorder->ctx.buffer, time_ns);
}

static void trigger(struct recorder *recorder, const char *finding_kind, uint64_t start_ns,
		    uint64_t duration_ns)
{
	const struct recorder_config *config = &recorder->config;
	uint64_t now_ns = flight_buffer_now_ns(recorder->ctx.buffer);
	uint64_t from_ns = start_ns - MIN(start_ns, STALL_MARGIN_NS);
	uint64_t until_ns = start_ns + duration_ns + STALL_MARGIN_NS;

	if (!recorder->ctx.store || !is_triggered(config))
		return;
	if (recorder->stall && now_ns < recorder->stall_until_ns + linger_ns(config)) {
		until_ns = MAX(until_ns, recorder->stall_until_ns);
		record_job_extend(recorder->stall, until_ns);
	} else {
		g_clear_pointer(&recorder->stall, g_atomic_rc_box_release);
		recorder->stall = record_job_new(&recorder->ctx, RECORD_JOB_STALL,
						 MAX(from_ns, recorder->stall_until_ns), until_ns,
						 linger_ns(config));
		record_job_set_finding(recorder->stall, finding_kind);
		worker_send(&recorder->writer, g_atomic_rc_box_acquire(recorder->stall),
			    WORKER_UNLIMITED);
	}
	recorder->stall_until_ns = until_ns;
}

void recorder_trigger(struct recorder *recorder, uint64_t start_ns, uint64_t duration_ns)
{
	trigger(recorder, NULL, start_ns, duration_ns);
}

/* A few kinds, such as a crash loop, may date from long before the flight buffer's oldest event. */
void recorder_trigger_on_finding(struct recorder *recorder, const char *kind, uint64_t start_ns,
				 uint64_t duration_ns)
{
	uint64_t now_ns = flight_buffer_now_ns(recorder->ctx.buffer);
	uint64_t from_ns = MAX(start_ns, now_ns - MIN(now_ns, report_delay_ns(&recorder->config)));

	trigger(recorder, kind, from_ns, MAX(start_ns + duration_ns, from_ns) - from_ns);
}

void recorder_save(struct recorder *recorder)
{
	struct flight_buffer *buffer = recorder->ctx.buffer;
	uint64_t now_ns = flight_buffer_now_ns(buffer);

	notify(recorder, "save", "saving the last seconds");
	flight_buffer_publish(buffer, 0);
	worker_send(&recorder->writer,
		    record_job_new(&recorder->ctx, RECORD_JOB_SAVE, now_ns - MIN(now_ns, SAVE_NS),
				   now_ns, 0),
		    WORKER_UNLIMITED);
}

static void report_no_trigger(const struct recorder *recorder)
{
	const struct recorder_config *config = &recorder->config;
	g_autoptr(GString) text = g_string_new(NULL);

	if (config->trigger_ns)
		g_string_printf(text, "no stall was longer than %s",
				units_time(config->trigger_ns).text);
	if (config->trigger_kinds)
		g_string_append_printf(text, "%sthere was no finding that --trigger names",
				       text->len ? " and " : "");
	g_string_append_printf(text, ", so nothing was saved to %s", config->directory);
	notify(recorder, "stall", text->str);
}

bool recorder_close(struct recorder *recorder, GError **error)
{
	const struct recorder_config *config = &recorder->config;
	bool whole;

	flight_buffer_publish(recorder->ctx.buffer, 0);
	worker_stop(&recorder->writer);
	worker_join(&recorder->writer, WORKER_UNLIMITED);
	if (config->directory && is_triggered(config) && !recorder->stall)
		report_no_trigger(recorder);
	whole = !recorder->failure || error_set(error, ERROR_FAILED, "%s", recorder->failure);
	free_recorder(recorder);
	return whole;
}
