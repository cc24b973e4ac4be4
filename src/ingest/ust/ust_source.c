/* SPDX-License-Identifier: MIT */
/* The source of live LTTng-UST events. Until some are wanted it has no session and no rings. */
#include "ingest/source.h"

#ifdef WITH_LTTNG

#include <lttng/constant.h>

#include "base/clock.h"
#include "base/guarded_mmap.h"
#include "ingest/ust/ust_control.h"
#include "ingest/ust/ust_rings.h"

#define UNMATCHED_NS (2 * NS_PER_S)
#define LAST_WAIT_MS 50 /* for writers that are in mid-event when the capture ends */
#define ANSWER_POLL_NS (20 * NS_PER_MS)
#define FILL_NS_PER_BYTE 2 /* faster than any one CPU writes */

struct ust_source {
	struct source source;
	struct ust_catalog *catalog;
	struct ust_control *control;
	GQueue sessions; /* of struct ust_rings: the present one, then those that are draining */
	uint64_t opened_ns;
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
static void take_over(struct ust_source *ust, const struct ust_news *news)
{
	struct ust_rings *old = g_queue_peek_head(&ust->sessions);
	uint64_t from_ns = old ? clock_now_ns() : ust->opened_ns;

	if (old)
		ust_rings_end(old, from_ns);
	g_queue_push_head(&ust->sessions, ust_rings_new(ust->source.host, ust->catalog,
							news->folder, news->ring_bytes, from_ns));
	ust->poll_ns = CLAMP(news->ring_bytes / 4 * FILL_NS_PER_BYTE, NS_PER_MS, 10 * NS_PER_MS);
	ust->renewing = false;
	ust_control_taken_over(ust->control);
}

static void take_news(struct ust_source *ust)
{
	struct ust_news news = ust_control_news(ust->control);
	struct source_host *host = ust->source.host;

	if (news.trouble)
		host->notify(host, "ust", news.trouble);
	if (news.tracepoints)
		host->offer_events(host, news.tracepoints);
	if (news.folder)
		take_over(ust, &news);
	g_free(news.trouble);
	g_free(news.folder);
}

/* Each session's metadata is kept to the end, which bounds how many there can be. */
static void renew(struct ust_source *ust)
{
	ust->renewing = true;
	if (ust->retired_metadata_bytes < CTF_METADATA_LIMIT)
		ust_control_renew(ust->control);
	else
		source_notice(ust->source.host, "ust",
			      "UST rings have broken too often, and are no longer replaced");
}

static uint64_t poll_sessions(struct ust_source *ust, uint64_t now_ns)
{
	uint64_t complete_ns = now_ns;

	/* The screen installs a handler for crashes of its own. */
	mapping_guard();
	for (GList *link = ust->sessions.head; link; link = link->next) {
		uint64_t its_ns = ust_rings_poll(link->data, now_ns);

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
	take_news(ust);
	progress->poll_in_ns = ust->poll_ns;
	if (!ust->sessions.length)
		return true;
	progress->ready_ns = poll_sessions(ust, now_ns) - SOURCE_LAG_NS;
	if (ust->sessions.length > 1 && ust_rings_drained(ust->sessions.tail->data)) {
		struct ust_rings *old = g_queue_pop_tail(&ust->sessions);

		ust->retired_metadata_bytes += ust_rings_metadata_bytes(old);
		ust_rings_free(old);
	}
	if (!ust->renewing && ust_rings_broken(ust->sessions.head->data))
		renew(ust);
	ust_catalog_report_unmatched(ust->catalog, now_ns - MIN(now_ns, UNMATCHED_NS));
	return true;
}

static void ust_request(struct source *source, const struct request *request)
{
	struct ust_source *ust = (struct ust_source *)source;

	if (request->type == REQUEST_LIST_EVENTS) {
		ust_control_list(ust->control);
	} else if (request->type == REQUEST_ENABLE_UST && request->text &&
		   request->text[0] != '!' && check_pattern(request->text, NULL)) {
		ust_catalog_choose(ust->catalog, request->text);
		ust_control_enable(ust->control, request->text);
	} else {
		return;
	}
	if (!ust->poll_ns)
		ust->poll_ns = ANSWER_POLL_NS;
}

static bool is_awaiting(const struct ust_source *ust)
{
	for (GList *link = ust->sessions.head; link; link = link->next)
		if (ust_rings_awaiting(link->data))
			return true;
	return false;
}

static void ust_stop(struct source *source)
{
	struct ust_source *ust = (struct ust_source *)source;

	take_news(ust);
	ust->stopped = true;
	if (!ust->sessions.length)
		return;
	ust_rings_end(ust->sessions.head->data, clock_now_ns());
	poll_sessions(ust, clock_now_ns());
	for (int i = 0; i < LAST_WAIT_MS && is_awaiting(ust); i++) {
		g_usleep(1000);
		poll_sessions(ust, clock_now_ns());
	}
	for (GList *link = ust->sessions.head; link; link = link->next)
		ust_rings_abandon(link->data);
	ust_catalog_report_unmatched(ust->catalog, UINT64_MAX);
}

static void ust_close(struct source *source)
{
	struct ust_source *ust = (struct ust_source *)source;

	for (struct ust_rings *rings; (rings = g_queue_pop_head(&ust->sessions));) {
		ust_rings_report(rings);
		ust_rings_free(rings);
	}
	if (!ust_control_free(ust->control))
		source_notice(
			source->host, "ust",
			"lttng-sessiond does not answer; the next run removes our tracing session");
	ust_catalog_free(ust->catalog);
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
	struct ust_source *ust;

	if (!check_patterns(config->ust_events, error))
		return NULL;
	ust = g_new0(struct ust_source, 1);
	ust->source = (struct source){ &ust_ops, host };
	ust->catalog = ust_catalog_new(host);
	ust->opened_ns = clock_now_ns();
	ust->control = ust_control_new(config->ust_events, config->buffer_bytes, error);
	if (ust->control)
		return &ust->source;
	ust_catalog_free(ust->catalog);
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
