/* SPDX-License-Identifier: MIT */
/* The source of live LTTng-UST events. It has no session and no rings until some are selected. */
#include "ingest/source.h"

#ifdef WITH_LTTNG

#include <lttng/constant.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "ingest/ust/guarded_mmap.h"
#include "ingest/ust/ust_control.h"
#include "ingest/ust/ust_reader.h"

#define UNMATCHED_NS (2 * NS_PER_S)
#define LAST_WAIT_MS 50 /* for writers that are in mid-event when the capture ends */
#define ANSWER_POLL_NS (20 * NS_PER_MS)
#define FILL_NS_PER_BYTE 2 /* faster than any one CPU writes */

struct ust_source {
	struct source source;
	struct ust_classes *classes;
	struct ust_control *control;
	GQueue sessions; /* of struct ust_reader: the current one, then those that are draining */
	struct ust_clocks clocks;
	struct ust_stream_context context; /* what each session starts with */
	bool notified_estimate;
	uint64_t poll_ns;
	size_t retired_metadata_bytes;
	bool renewing;
	bool stopped;
};

static bool check_pattern(const char *pattern, GError **error)
{
	size_t length = strlen(pattern + (pattern[0] == '!'));

	if (!length || length >= LTTNG_SYMBOL_NAME_LEN)
		return error_set(error, ERROR_USAGE,
				 "--ust takes PROVIDER:NAME, of 1 to %d bytes, not '%.40s'",
				 LTTNG_SYMBOL_NAME_LEN - 1, pattern);
	return true;
}

static bool check_patterns(char **patterns, GError **error)
{
	bool includes = !patterns;

	for (; patterns && *patterns; patterns++) {
		if (!check_pattern(*patterns, error))
			return false;
		includes |= **patterns != '!';
	}
	return includes || error_set(error, ERROR_USAGE,
				     "--ust only excludes; add what to capture, such as --ust='*'");
}

/* Both sessions are capturing by now, so this instant divides the events between them. */
static void switch_session(struct ust_source *ust, const struct ust_result *result)
{
	struct ust_reader *old = g_queue_peek_head(&ust->sessions);

	if (old) {
		ust->context.from_ns = clock_now_ns();
		ust_reader_end_at(old, ust->context.from_ns);
	}
	g_queue_push_head(&ust->sessions,
			  ust_reader_new(ust->source.host, ust->classes, result->folder,
					 result->ring_bytes, &ust->context));
	ust->poll_ns = CLAMP(result->ring_bytes / 4 * FILL_NS_PER_BYTE, NS_PER_MS, 10 * NS_PER_MS);
	ust->renewing = false;
	ust_control_send(ust->control, UST_DESTROY_PREVIOUS, NULL);
}

static void apply_control_results(struct ust_source *ust)
{
	struct source_host *host = ust->source.host;

	for (struct ust_result *result; (result = ust_control_take_result(ust->control));
	     ust_result_free(result)) {
		if (result->error)
			host->notify(host, "ust", result->error);
		if (result->tracepoints)
			host->offer_events(host, g_steal_pointer(&result->tracepoints));
		if (result->folder)
			switch_session(ust, result);
	}
}

/* Each session's metadata is kept to the end, which bounds how many there can be. */
static void renew(struct ust_source *ust)
{
	ust->renewing = true;
	if (ust->retired_metadata_bytes < CTF_METADATA_LIMIT)
		ust_control_send(ust->control, UST_RENEW, NULL);
	else
		source_notice(ust->source.host, "ust",
			      "UST rings have broken too often, and are no longer replaced");
}

static void poll_clocks(struct ust_source *ust)
{
	ust_clocks_poll(&ust->clocks);
	if (ust->clocks.estimated && !ust->notified_estimate)
		source_notice(
			ust->source.host, "ust clock",
			"some UST events come from a time namespace whose offset could not be read; their times may be some milliseconds late");
	ust->notified_estimate = ust->clocks.estimated;
}

static uint64_t poll_sessions(struct ust_source *ust, uint64_t now_ns)
{
	uint64_t complete_ns = now_ns;

	/* The screen installs a handler for crashes of its own. */
	guarded_mmap_install_handler();
	poll_clocks(ust);
	for (GList *link = ust->sessions.head; link; link = link->next) {
		uint64_t its_ns = ust_reader_poll(link->data, now_ns);

		complete_ns = MIN(complete_ns, its_ns);
	}
	return complete_ns;
}

static bool ust_poll(struct source *source, uint64_t now_ns, struct source_progress *progress,
		     GError **error G_GNUC_UNUSED)
{
	struct ust_source *ust = (struct ust_source *)source;

	if (ust->stopped)
		return true;
	apply_control_results(ust);
	progress->poll_in_ns = ust->poll_ns;
	if (!ust->sessions.length)
		return true;
	progress->ready_ns = poll_sessions(ust, now_ns) - SOURCE_LAG_NS;
	if (ust->sessions.length > 1 && ust_reader_is_drained(ust->sessions.tail->data)) {
		struct ust_reader *old = g_queue_pop_tail(&ust->sessions);

		ust->retired_metadata_bytes += ust_reader_metadata_bytes(old);
		ust_reader_free(old);
	}
	if (!ust->renewing && ust_reader_is_broken(ust->sessions.head->data))
		renew(ust);
	ust_classes_report_unmatched(ust->classes, now_ns - MIN(now_ns, UNMATCHED_NS));
	return true;
}

static void ust_request(struct source *source, const struct request *request)
{
	struct ust_source *ust = (struct ust_source *)source;

	if (request->type == REQUEST_LIST_EVENTS) {
		ust_control_send(ust->control, UST_LIST, NULL);
	} else if (request->type == REQUEST_ENABLE_UST && request->text &&
		   request->text[0] != '!' && check_pattern(request->text, NULL)) {
		ust_classes_enable(ust->classes, request->text);
		ust_control_send(ust->control, UST_ENABLE, request->text);
	} else {
		return;
	}
	if (!ust->poll_ns)
		ust->poll_ns = ANSWER_POLL_NS;
}

static bool has_pending_writer(const struct ust_source *ust)
{
	for (GList *link = ust->sessions.head; link; link = link->next)
		if (ust_reader_has_pending_writer(link->data))
			return true;
	return false;
}

static void end_sessions(struct ust_source *ust)
{
	ust_reader_end_at(ust->sessions.head->data, clock_now_ns());
	poll_sessions(ust, clock_now_ns());
	for (int i = 0; i < LAST_WAIT_MS && has_pending_writer(ust); i++) {
		g_usleep(1000);
		poll_sessions(ust, clock_now_ns());
	}
	for (GList *link = ust->sessions.head; link; link = link->next)
		ust_reader_abandon(link->data);
	ust_classes_report_unmatched(ust->classes, UINT64_MAX);
}

static void ust_stop(struct source *source)
{
	struct ust_source *ust = (struct ust_source *)source;

	apply_control_results(ust);
	ust->stopped = true;
	if (ust->sessions.length)
		end_sessions(ust);
	/* Our mappings of the rings outlive the session, and are drained meanwhile. */
	ust_control_stop(ust->control);
}

static void ust_close(struct source *source)
{
	struct ust_source *ust = (struct ust_source *)source;

	for (struct ust_reader *reader; (reader = g_queue_pop_head(&ust->sessions));) {
		ust_reader_report(reader);
		ust_reader_free(reader);
	}
	poll_clocks(ust);
	ust_clocks_clear(&ust->clocks);
	if (!ust_control_free(ust->control))
		source_notice(
			source->host, "ust",
			"lttng-sessiond does not answer; the next run removes our tracing session");
	ust_classes_free(ust->classes);
	g_free(ust);
}

static const struct source_ops ust_ops = {
	.name = "ust",
	.poll = ust_poll,
	.request = ust_request,
	.stop = ust_stop,
	.close = ust_close,
};

struct source *ust_source_open(struct source_host *host, GError **error)
{
	const struct source_config *config = host->config;
	struct stat pid_ns = { 0 };
	struct ust_source *ust;

	if (!check_patterns(config->ust_events, error))
		return NULL;
	ust = g_new0(struct ust_source, 1);
	ust->source = (struct source){ &ust_ops, host };
	ust->classes = ust_classes_new(host);
	ust_clocks_init(&ust->clocks);
	stat("/proc/self/ns/pid", &pid_ns);
	ust->context = (struct ust_stream_context){ .pid_ns = pid_ns.st_ino,
						    .time_ns = ust->clocks.own.inode,
						    .clocks = &ust->clocks,
						    .earliest_ns = clock_now_ns(),
						    .until_ns = UINT64_MAX };
	ust->context.from_ns = ust->context.earliest_ns;
	ust->control = ust_control_new(config->ust_events, config->buffer_bytes, error);
	if (ust->control)
		return &ust->source;
	ust_classes_free(ust->classes);
	g_free(ust);
	return NULL;
}

#else

static void absent_request(struct source *source, const struct request *request)
{
	if (request->type != REQUEST_LIST_EVENTS)
		return;
	source_notice(source->host, "ust", "this tracetop was built without LTTng");
	source->host->offer_events(source->host, g_new0(char *, 1));
}

static void absent_close(struct source *source)
{
	g_free(source);
}

struct source *ust_source_open(struct source_host *host, GError **error)
{
	static const struct source_ops ops = { .name = "ust",
					       .request = absent_request,
					       .close = absent_close };
	const struct source source = { &ops, host };

	if (!host->config->ust_events)
		return g_memdup2(&source, sizeof(source));
	g_set_error(
		error, TRACETOP_ERROR, ERROR_UNSUPPORTED,
		"UST events need a tracetop built with LTTng; this one was configured --without-lttng");
	return NULL;
}

#endif
