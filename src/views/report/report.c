/* SPDX-License-Identifier: MIT */
/* Batch mode: takes snapshots from the snapshot queue in order and writes their reports. */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/output.h"
#include "symbols/symbols.h"
#include "views/profile/group_stacks.h"
#include "views/report/format.h"
#include "views/views.h"

struct report {
	struct printer printer;
	struct output *output;
	bool summary;
	uint64_t next_sequence;
	uint64_t next_notice;
	GString *bytes;
};

static bool can_write(const struct report_format *format, const char *path, GError **error)
{
	if (format->binary && (!path || !strcmp(path, "-")) && isatty(STDOUT_FILENO))
		return error_set(error, ERROR_USAGE,
				 "--format=%s is not text; give it a file with --output=FILE",
				 format->name);
	return true;
}

bool views_check(const struct view_config *config, GError **error)
{
	struct printer printer;

	return printer_init(&printer, config, error) &&
	       can_write(printer.format, config->output, error);
}

bool views_want_applications(const struct view_config *config)
{
	struct printer printer;

	if (!config->tables || !printer_init(&printer, config, NULL))
		return false;
	for (const struct table **table = printer.tables; *table; table++)
		if ((*table)->application)
			return true;
	return false;
}

bool views_want_detail(const struct view_config *config)
{
	struct printer printer;

	if (config->on_screen || !printer_init(&printer, config, NULL))
		return false;
	for (const struct table **table = printer.tables; *table; table++)
		if ((*table)->needs & CAPABILITY_SYSCALLS)
			return true;
	return false;
}

bool views_want_totals(const struct view_config *config)
{
	struct printer printer;

	return config->summary ||
	       (printer_init(&printer, config, NULL) && printer.format->stacks_only);
}

bool views_want_sleep_stacks(const struct view_config *config)
{
	struct printer printer;

	if (config->on_screen || !printer_init(&printer, config, NULL))
		return false;
	if (printer_has_table(&printer, &table_stacks) && printer.stack_kinds & PROFILE_KINDS_SLEEP)
		return true;
	/* Prometheus has no series of sleeps. */
	return printer_has_table(&printer, &table_functions) &&
	       printer.format != &format_prometheus;
}

bool views_want_events(const struct view_config *config)
{
	struct printer printer;

	return printer_init(&printer, config, NULL) && printer.format->events;
}

struct report *report_open(const struct view_config *config, GError **error)
{
	struct report *report = g_new0(struct report, 1);

	report->summary = config->summary;
	report->bytes = g_string_new(NULL);
	if (printer_init(&report->printer, config, error))
		report->output =
			output_open(config->output, report->printer.format->replaces, error);
	if (!report->output)
		g_clear_pointer(&report, report_close);
	return report;
}

void report_close(struct report *report)
{
	if (!report)
		return;
	g_clear_pointer(&report->output, output_close);
	printer_clear(&report->printer);
	g_string_free(report->bytes, true);
	g_free(report);
}

/* Only a snapshot knows the perf counters' names, so views_check() lets any of them pass. */
static void check_perf_sort(const char *key, const struct snapshot *snapshot)
{
	if (!key || !g_str_has_prefix(key, PERF_KEY_PREFIX))
		return;
	for (uint32_t i = 0; i < snapshot->perf_count; i++)
		if (!g_strcmp0(key + strlen(PERF_KEY_PREFIX), snapshot->perf_names[i]))
			return;

	g_autofree char *clean = text_clean(key, CHARSET_UTF8);

	fprintf(stderr, "tracetop: not sorting by '%s', which no --perf-counter counts\n", clean);
}

static void print_notice(const struct report *report, const char *raw)
{
	g_autofree char *clean = text_clean(raw, report->printer.charset);

	fprintf(stderr, "tracetop: %s\n", clean);
}

/* Takes over the reference. */
static bool write_report(struct report *report, struct snapshot *snapshot, GError **error)
{
	if (!report->printer.printed)
		check_perf_sort(report->printer.sort, snapshot);
	g_string_truncate(report->bytes, 0);
	printer_print(&report->printer, snapshot, report->bytes);
	snapshot_unref(snapshot);
	for (char *failure; (failure = symbols_next_failure(report->printer.symbols));
	     g_free(failure))
		print_notice(report, failure);
	return output_write(report->output, report->bytes, error);
}

static void print_notices(struct report *report, struct snapshot_queue *snapshots)
{
	g_autoptr(GPtrArray) notices = snapshot_queue_notices(snapshots);
	uint64_t first = report->next_notice;

	for (guint i = 0; i < notices->len; i++) {
		const struct notice *notice = notices->pdata[i];

		if (notice->serial < first)
			continue;
		print_notice(report, notice->text);
		report->next_notice = MAX(report->next_notice, notice->serial + 1);
	}
}

static bool write_intervals(struct report *report, struct snapshot_queue *snapshots, GError **error)
{
	for (struct snapshot *snapshot; (snapshot = snapshot_queue_next(snapshots));) {
		uint64_t missed = snapshot->sequence - report->next_sequence;

		if (report->summary) {
			snapshot_unref(snapshot);
			continue;
		}
		if (snapshot->sequence > report->next_sequence)
			fprintf(stderr,
				"tracetop: %" PRIu64
				" %s missing: the output was not read fast enough\n",
				missed, missed == 1 ? "interval is" : "intervals are");
		report->next_sequence = snapshot->sequence + 1;
		print_notices(report, snapshots);
		if (!write_report(report, snapshot, error))
			return false;
	}
	print_notices(report, snapshots);
	return true;
}

bool report_run(struct report *report, struct snapshot_queue *snapshots, GError **error)
{
	struct pollfd readable = { .fd = snapshot_queue_fd(snapshots), .events = POLLIN };

	for (;;) {
		/* Read first, so that all that was published before the end is written below. */
		bool ended = snapshot_queue_status(snapshots).ended;

		if (!write_intervals(report, snapshots, error))
			return false;
		if (ended)
			break;
		if (poll(&readable, 1, -1) < 0 && errno != EINTR)
			return error_set(error, ERROR_FAILED,
					 "cannot wait for the next interval: %s",
					 g_strerror(errno));
	}

	struct snapshot *totals = report->summary ? snapshot_queue_totals(snapshots) : NULL;

	if (totals && report->printer.format->stacks_only && !snapshot_has_stacks(totals)) {
		snapshot_unref(totals);
		return error_set(error, ERROR_FAILED,
				 "--format=%s needs stacks, and this source has none",
				 report->printer.format->name);
	}
	if (totals && !write_report(report, totals, error))
		return false;
	if (report->printer.unreported_rows)
		fprintf(stderr, "tracetop: rows left out by --limit: %" PRIu64 "\n",
			report->printer.unreported_rows);
	return true;
}
