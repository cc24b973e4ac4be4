/* SPDX-License-Identifier: MIT */
#include "export/record/recorder.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/thread.h"
#include "base/units.h"
#include "export/record/record_job.h"

#define MIB ((size_t)1 << 20)
#define SAVE_NS (10 * NS_PER_S)
#define STALL_MARGIN_NS (2 * NS_PER_S)
#define WRITER_POLL_NS (100 * NS_PER_MS)

struct report {
	const char *topic;
	char *text;
};

struct recorder {
	struct studio studio;
	struct recorder_config config;
	struct source_host *host;
	pthread_t writer;

	/* The take around the last stall. The writer may free it once it has lingered. */
	struct take *stall;
	uint64_t stall_until_ns;

	pthread_mutex_t lock; /* guards the rest */
	GQueue new_takes;
	GQueue reports;
	char *flaw; /* the first */
	bool closing;
};

static void report(struct studio *studio, const char *topic, const char *text, bool flaw)
{
	struct recorder *recorder = (struct recorder *)studio;
	struct report posted = { topic, g_strdup(text) };

	pthread_mutex_lock(&recorder->lock);
	g_queue_push_tail(&recorder->reports, g_memdup2(&posted, sizeof(posted)));
	if (flaw && !recorder->flaw)
		recorder->flaw = g_strdup(text);
	pthread_mutex_unlock(&recorder->lock);
}

static void deliver_reports(struct recorder *recorder)
{
	GQueue reports;

	pthread_mutex_lock(&recorder->lock);
	reports = recorder->reports;
	g_queue_init(&recorder->reports);
	pthread_mutex_unlock(&recorder->lock);
	for (struct report *posted; (posted = g_queue_pop_head(&reports)); g_free(posted)) {
		recorder->host->notify(recorder->host, posted->topic, posted->text);
		g_free(posted->text);
	}
}

/* Returns whether any has more to do at once. */
static bool step_takes(GPtrArray *takes, bool closing)
{
	bool busy = false;

	for (guint i = 0; i < takes->len;) {
		enum take_progress progress = take_step(takes->pdata[i], closing);

		busy |= progress == TAKE_BUSY;
		if (progress == TAKE_DONE)
			take_free(g_ptr_array_remove_index(takes, i));
		else
			i++;
	}
	return busy;
}

static void *run_writer(void *context)
{
	struct recorder *recorder = context;
	g_autoptr(GPtrArray) takes = g_ptr_array_new();
	bool closing = false, told_of_bound = false;

	pthread_setname_np(pthread_self(), "tracetop-record");
	while (!closing || takes->len) {
		pthread_mutex_lock(&recorder->lock);
		while (recorder->new_takes.length)
			g_ptr_array_add(takes, g_queue_pop_head(&recorder->new_takes));
		closing = recorder->closing;
		pthread_mutex_unlock(&recorder->lock);

		if (!step_takes(takes, closing) && !closing)
			history_wait(recorder->studio.history, takes->len ? WRITER_POLL_NS : 0);
		if (!told_of_bound && recorder->studio.store &&
		    store_has_deleted(recorder->studio.store)) {
			report(&recorder->studio, "record-size",
			       "the recording has reached --record-size, so its oldest part goes",
			       false);
			told_of_bound = true;
		}
	}
	return NULL;
}

static void hand_over(struct recorder *recorder, struct take *take)
{
	pthread_mutex_lock(&recorder->lock);
	g_queue_push_tail(&recorder->new_takes, take);
	pthread_mutex_unlock(&recorder->lock);
	history_wake(recorder->studio.history);
}

/* A stall that begins as a take ends is reported within this time, if only as one that goes on. */
static uint64_t linger_ns(const struct recorder_config *config)
{
	return config->trigger_ns + config->interval_ns + STALL_MARGIN_NS;
}

static struct history *new_history(const struct recorder_config *config)
{
	struct history_config history = { SAVE_NS, 12 * MIB, 16 * MIB, config->patient };

	if (config->directory)
		history.limit_bytes = 48 * MIB;
	if (config->trigger_ns) {
		history.keep_ns = MAX(SAVE_NS, linger_ns(config) + STALL_MARGIN_NS);
		history.keep_bytes = 32 * MIB;
		/* A lingering take waits for events, so a trace must outrun it and not wait. */
		history.patient = false;
		history.limit_bytes = config->patient ? 1024 * MIB : history.limit_bytes;
	}
	return history_new(&history);
}

static void free_recorder(struct recorder *recorder)
{
	while (recorder->new_takes.length)
		take_free(g_queue_pop_head(&recorder->new_takes));
	store_close(recorder->studio.store);
	history_free(recorder->studio.history);
	pthread_mutex_destroy(&recorder->lock);
	g_free(recorder->studio.run);
	g_free(recorder->flaw);
	g_free(recorder);
}

static bool open_directory(struct recorder *recorder, GError **error)
{
	const struct recorder_config *config = &recorder->config;
	uint64_t max_bytes = config->max_bytes ?: RECORDER_DEFAULT_BYTES;
	struct take *take;

	if (max_bytes < RECORDER_MIN_BYTES)
		return error_set(error, ERROR_USAGE, "--record-size must be at least 1M");
	recorder->studio.store = store_open(config->directory, max_bytes, true, error);
	if (!recorder->studio.store || config->trigger_ns)
		return recorder->studio.store;
	take = take_new(&recorder->studio, TAKE_ALL, 0, TAKE_FOREVER, 0);
	hand_over(recorder, take);
	return take_prepare(take, error);
}

/* With SIGXFSZ blocked, a limit on file size is one more error from a write. */
static bool start_writer(struct recorder *recorder, GError **error)
{
	int cause = thread_start(&recorder->writer, run_writer, recorder);

	return !cause || error_set(error, ERROR_FAILED, "cannot start the recorder's thread: %s",
				   g_strerror(cause));
}

struct recorder *recorder_open(const struct recorder_config *config, struct source_host *host,
			       GError **error)
{
	struct recorder *recorder = g_new0(struct recorder, 1);

	recorder->config = *config;
	recorder->host = host;
	recorder->studio = (struct studio){ .history = new_history(config),
					    .run = g_uuid_string_random(),
					    .report = report };
	pthread_mutex_init(&recorder->lock, NULL);
	if ((!config->directory || open_directory(recorder, error)) &&
	    start_writer(recorder, error))
		return recorder;
	free_recorder(recorder);
	return NULL;
}

void recorder_feed(void *recorder, const struct event *events, uint32_t count)
{
	history_feed(((struct recorder *)recorder)->studio.history, events, count);
}

void recorder_advance(struct recorder *recorder, uint64_t time_ns)
{
	history_publish(recorder->studio.history, time_ns);
	deliver_reports(recorder);
}

void recorder_trigger(struct recorder *recorder, uint64_t start_ns, uint64_t duration_ns)
{
	const struct recorder_config *config = &recorder->config;
	uint64_t now_ns = history_now_ns(recorder->studio.history);
	uint64_t from_ns = start_ns - MIN(start_ns, STALL_MARGIN_NS);
	uint64_t until_ns = start_ns + duration_ns + STALL_MARGIN_NS;

	if (!recorder->studio.store || !config->trigger_ns)
		return;
	if (recorder->stall && now_ns < recorder->stall_until_ns + linger_ns(config)) {
		until_ns = MAX(until_ns, recorder->stall_until_ns);
		take_extend(recorder->stall, until_ns);
	} else {
		recorder->stall = take_new(&recorder->studio, TAKE_STALL,
					   MAX(from_ns, recorder->stall_until_ns), until_ns,
					   linger_ns(config));
		hand_over(recorder, recorder->stall);
	}
	recorder->stall_until_ns = until_ns;
}

void recorder_save(struct recorder *recorder)
{
	struct history *history = recorder->studio.history;
	uint64_t now_ns = history_now_ns(history);

	source_notice(recorder->host, "save", "saving the last seconds");
	history_publish(history, 0);
	hand_over(recorder,
		  take_new(&recorder->studio, TAKE_SAVE, now_ns - MIN(now_ns, SAVE_NS), now_ns, 0));
}

bool recorder_close(struct recorder *recorder, GError **error)
{
	const struct recorder_config *config = &recorder->config;
	bool whole;

	history_publish(recorder->studio.history, 0);
	pthread_mutex_lock(&recorder->lock);
	recorder->closing = true;
	pthread_mutex_unlock(&recorder->lock);
	history_wake(recorder->studio.history);
	pthread_join(recorder->writer, NULL);

	deliver_reports(recorder);
	if (config->directory && config->trigger_ns && !recorder->stall)
		source_notice(recorder->host, "stall",
			      "no stall was longer than %s, so nothing was saved to %s",
			      units_time(config->trigger_ns).text, config->directory);
	whole = !recorder->flaw || error_set(error, ERROR_FAILED, "%s", recorder->flaw);
	free_recorder(recorder);
	return whole;
}
