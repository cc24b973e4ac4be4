/* SPDX-License-Identifier: MIT */
#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

#include "sample.h"
#include "views/report/format.h"
#include "views/views.h"

#define assert_has(text, part) g_assert_cmpstr(strstr(text, part) ? (part) : (text), ==, part)
#define assert_lacks(text, part) g_assert_cmpstr(strstr(text, part), ==, NULL)

static struct printer printer_for(const char *format, char *tables, const char *sort, int limit)
{
	struct view_config config = {
		.format = format, .tables = (char *[]){ tables, NULL }, .sort = sort, .limit = limit
	};
	struct printer printer;

	g_assert_true(printer_init(&printer, &config, NULL));
	printer.charset = CHARSET_UTF8;
	return printer;
}

/* Takes over the snapshot, and replaces what `out` held. */
static const char *print(struct printer *printer, struct snapshot *snapshot, GString *out)
{
	g_string_truncate(out, 0);
	printer_print(printer, snapshot, out);
	snapshot_unref(snapshot);
	return out->str;
}

static char *print_once(const char *format, char *tables, const char *sort,
			struct snapshot *snapshot)
{
	struct printer printer = printer_for(format, tables, sort, -1);
	GString *out = g_string_new(NULL);

	print(&printer, snapshot, out);
	printer_clear(&printer);
	return g_string_free(out, false);
}

static void test_hostile_names(void)
{
	static const char *const formats[] = { "text", "csv", "json", "prometheus" };

	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
		for (const struct table *const *table = table_list(); *table; table++) {
			if ((*table)->compares || (i == 3 && !format_prometheus.supports(*table)))
				continue;

			g_autofree char *text =
				print_once(formats[i], (char *)(*table)->name, NULL,
					   sample_of_everything("=\"\nQ\033\xc2\x9b\xff\xe6\x9c"));

			g_assert_true(g_utf8_validate(text, -1, NULL));
			for (const char *at = text; *at; at = g_utf8_next_char(at))
				g_assert_true(*at == '\n' ||
					      g_unichar_isprint(g_utf8_get_char(at)));
			assert_lacks(text, "\nQ");
			if (i == 1)
				g_assert_false(g_regex_match_simple("(^|,)\"?=", text,
								    G_REGEX_MULTILINE, 0));
		}
	}
}

static void test_json(void)
{
	g_autofree char *text = print_once("json", "all", NULL, sample_of_everything("x"));

	g_assert_true(g_str_has_prefix(text, "{\"schema\": 1, \"source\": \"bpf\", "));
	g_assert_cmpstr(strchr(text, '\n'), ==, "\n");
	assert_has(
		text,
		"\"incomplete\": false, \"overhead_percent\": 0, \"counters_left_out\": 0, \"shed\": [], ");
	assert_has(text, "\"cpu_percent\": 1.5, ");
	assert_has(text, "\"perf\": {\"page-faults\": 99}");
	assert_has(text, "\"reason\": \"timer\", \"by_tid\": null, \"by\": null, ");
	assert_has(
		text,
		"\"culprits\": [{\"kind\": \"thread\", \"tid\": 900, \"name\": \"x\", \"ns\": 45000000, ");
	assert_has(text, "\"chain\": [{\"tid\": 900, \"comm\": \"x\", \"reason\": \"pipe\", ");
	assert_has(text, "\"queue_p99_ns\": null, ");
	assert_has(
		text,
		"\"last\": {\"msg\": \"x\", \"at\": {\"x\": -9223372036854775808, \"list\": [0.1, null]}, \"ptr\": 18446744073709551615, \"mood\": \"GLAD\"}");
	assert_has(text, "\"fields\": [{\"name\": \"n\", \"min\": -1, \"mean\": 1.5, \"max\": 4, ");
}

static struct snapshot *troubled(void)
{
	struct snapshot *snapshot = sample_of_everything("x");

	snapshot->incomplete = true;
	snapshot->apps->counters_left_out = 3;
	snapshot->left_out[LEFT_OUT_STALLS] = 8;
	snapshot->left_out[LEFT_OUT_FILES] = 2;
	sample_shed_syscalls(snapshot);
	return snapshot;
}

static void test_json_quotients(void)
{
	static const struct {
		double number;
		const char *text;
	} cases[] = { { 0, "0" },
		      { 12, "12" },
		      { 1.0 / 3, "0.333333" },
		      { 2.0 / 3, "0.666667" },
		      { 10.05, "10.05" },
		      { 0.9999996, "1" },
		      { 0.000101, "0.000101" },
		      { 0.00002, "2e-05" },
		      { -1.25, "-1.25" },
		      { 999999999.5, "999999999.5" },
		      { 4e12, "4000000000000" } };
	g_autoptr(GString) out = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct value value = { .type = VALUE_REAL, .as_real = cases[i].number };

		json_append_value(g_string_truncate(out, 0), value, UNIT_PERCENT);
		g_assert_cmpstr(out->str, ==, cases[i].text);
	}
}

static void test_shed_and_incomplete(void)
{
	g_autofree char *json = print_once("json", "threads,syscalls", NULL, troubled());
	g_autofree char *csv = print_once("csv", "syscalls", NULL, troubled());
	g_autofree char *text = print_once("text", "threads,counters,stalls", NULL, troubled());
	g_autofree char *series = print_once("prometheus", "commands", NULL, troubled());

	assert_has(json, "\"incomplete\": true");
	assert_has(json, "\"shed\": [\"syscalls\"]");
	assert_has(json, "\"run_ns\": 30000000, \"user_ns\": null, \"system_ns\": null");
	assert_has(json, "\"syscalls\": null");
	assert_has(json, "\"name\": \"x\", \"calls\": null");
	assert_has(csv, "\n812,x,x,,,,,,,,,false,,0,2000000000,true\n");
	assert_has(text, "\nIncomplete: ");
	assert_has(text, "\nShed for overhead: syscalls.");
	assert_has(text, " ≥7 ");
	assert_has(text, "no room for 3 more");
	assert_has(text, "no room for 8 more");
	assert_has(text, "\nLeft out for lack of room: files 2.\n");
	assert_has(json, "\"left_out\": {\"stalls\": 8, ");
	assert_has(series, "\ntracetop_left_out_total{kind=\"files\"} 2\n");
	assert_has(series, "\ntracetop_shed_seconds_total 2\n");
	assert_lacks(series, "syscalls_total{");
	assert_has(series, "\ntracetop_counters_left_out 3\n");
}

static void test_which_reports_want_detail(void)
{
	static const struct {
		const char *format;
		char *tables;
		bool wanted;
	} cases[] = { { "json", NULL, false },	      { "json", "threads,stalls", false },
		      { "json", "cpus,files", true }, { "csv", "syscalls", true },
		      { "text", "all", true },	      { "prometheus", "all", false } };

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct view_config config = { .format = cases[i].format,
					      .tables = (char *[]){ cases[i].tables, NULL } };

		g_assert_cmpint(views_want_detail(&config), ==, cases[i].wanted);
	}
}

static void test_text(void)
{
	g_autofree char *text = print_once("text", "syscalls,findings,irqs", "p50_ns",
					   sample_of_everything("日本"));

	g_assert_cmpstr(text, ==,
			"tracetop  日本  2.000s  bpf  2 s  0 events  lost 0  overhead 0.0%\n"
			"\nsyscalls\n"
			"PID  COMMAND  SYSCALL  CALLS  ERRORS  TOTAL   MEAN    p99    MAX    p50\n"
			"812  日本     日本         7       0  5.0µs  5.0µs  5.0µs  5.0µs  5.0µs\n"
			"\nfindings\n"
			"! 日本\n"
			"\nirqs\n"
			"KIND  IRQ  NAME  COUNT  RATE/s  CPU%  TOTAL  MEAN  MAX\n"
			"hard   31  日本      0       0   0.0      0     -    -\n");
}

static void test_none_is_not_untraced(void)
{
	struct snapshot *blind = sample_new(0);

	blind->capabilities = 0;

	g_autofree char *quiet = print_once("text", "stalls,findings,spans", NULL, sample_new(0));
	g_autofree char *unseen = print_once("text", "stalls,findings,spans", NULL, blind);

	assert_has(quiet, "\nstalls: none\n\nfindings: none\n  Checked: ");
	assert_has(quiet, ".\n\nspans: none\n");
	assert_has(unseen, "\nstalls: not traced\n\nfindings: not traced\n\nspans: none\n");
}

static struct snapshot *two_commands(uint64_t sequence, const char *first, uint64_t first_ms,
				     const char *second, uint64_t second_ms)
{
	struct snapshot *snapshot = sample_new(sequence);

	sample_add_thread(snapshot, 1, 1, first, first_ms * NS_PER_MS);
	sample_add_thread(snapshot, 2, 2, second, second_ms * NS_PER_MS);
	return snapshot;
}

#define RUN(command) "\ntracetop_command_time_seconds_total{command=\"" command "\",state=\"run\"} "

#define DROPPED(why) "\ntracetop_series_dropped_total{table=\"commands\",reason=\"" why "\"} "

static void test_long_labels_stay_apart(void)
{
	struct snapshot *snapshot = sample_new(0);
	g_autofree char *start = g_strnfill(600, 'x');
	g_autofree char *first = g_strconcat(start, "1", NULL);
	g_autofree char *second = g_strconcat(start, "2", NULL);

	sample_add_counter(snapshot, 1, first, 30, false);
	sample_add_counter(snapshot, 1, second, 4, false);

	g_autofree char *text = print_once("prometheus", "counters", NULL, snapshot);

	assert_has(text, "\"} 30\n");
	assert_has(text, "\"} 4\n");
	assert_lacks(text, start);
}

static void test_prometheus_bound(void)
{
	struct printer printer = printer_for("prometheus", "commands", NULL, 1);
	g_autoptr(GString) out = g_string_new(NULL);

	print(&printer, two_commands(0, "small", 10, "big", 100), out);
	assert_has(out->str, RUN("big") "0.1\n");
	assert_has(out->str, RUN("(others)") "0.01\n");
	assert_has(out->str, "\ntracetop_rows_over_limit{table=\"commands\"} 1\n");
	/* Somewhat busier is not enough to take a place, but much busier is. */
	print(&printer, two_commands(1, "small", 150, "big", 100), out);
	assert_has(out->str, RUN("big") "0.2\n");
	print(&printer, two_commands(2, "small", 1000, "big", 100), out);
	assert_has(out->str, RUN("small") "1\n");
	assert_has(out->str, RUN("(others)") "0.26\n");
	assert_lacks(out->str, "big");
	assert_has(out->str, DROPPED("displaced") "1\n");
	assert_has(out->str, DROPPED("expired") "0\n");
	/* It goes on from where it was, however long it has had to wait. */
	for (uint64_t i = 3; i < 1000; i++)
		print(&printer, two_commands(i, "small", 0, "big", 0), out);
	print(&printer, two_commands(1000, "small", 0, "big", 100), out);
	assert_has(out->str, RUN("big") "0.3\n");
	/* A name that is long gone gives up its place even to an idle one. */
	print(&printer, two_commands(2000, "new", 0, "new", 0), out);
	assert_has(out->str, RUN("new") "0\n");
	assert_has(out->str, DROPPED("expired") "1\n");
	assert_has(out->str, "\ntracetop_missed_intervals_total 999\n");
	printer_clear(&printer);
}

static void test_prometheus_renames(void)
{
	struct printer printer = printer_for("prometheus", "commands", NULL, -1);
	g_autoptr(GString) out = g_string_new(NULL);

	print(&printer, two_commands(0, "sh", 100, "sh", 100), out);
	/* Two names that read alike must be one series. */
	print(&printer, two_commands(1, "\xff\"", 100, "\\xff\"", 200), out);
	assert_has(out->str, RUN("sh") "0.2\n");
	assert_has(out->str, RUN("\\\\xff\\\"") "0.3\n");
	printer_clear(&printer);
}

static void test_prometheus_histograms_and_gauges(void)
{
	struct printer printer = printer_for("prometheus", "all", NULL, -1);
	g_autoptr(GString) out = g_string_new(NULL);
	struct snapshot *snapshot = sample_of_everything("x");

	sample_add_counter(snapshot, 1, "x", 1000, true);
	sample_add_counter(snapshot, 900, "x", 7, false);
	sample_add_counter(snapshot, 901, "x", 1000, true);
	sample_add_counter(snapshot, 2, "gone", 40, true);
	print(&printer, snapshot, out);
	assert_has(out->str, "_value{command=\"shop\",provider=\"x\",name=\"x\"} 2\n");
	assert_has(out->str, "name=\"gone\"} 40\n");
	print(&printer, sample_of_everything("x"), out);
	assert_has(out->str, "_value{command=\"shop\",provider=\"x\",name=\"x\"} -5\n");
	assert_lacks(out->str, "gone");
	assert_has(out->str, "latency_seconds_bucket{command=\"x\",le=\"0.03\"} 0\n");
	assert_has(out->str, "latency_seconds_bucket{command=\"x\",le=\"0.1\"} 2\n");
	assert_has(out->str, "latency_seconds_sum{command=\"x\"} 0.12\n");
	assert_has(out->str,
		   "\ntracetop_disk_bytes_total{device=\"x\",direction=\"write\"} 1024\n");
	printer_clear(&printer);
}

static struct snapshot *with_finding(uint64_t sequence, uint64_t start_ns, uint64_t lost_ns)
{
	struct snapshot *snapshot = sample_of_everything("x");

	snapshot->sequence = sequence;
	snapshot->findings[0].start_ns = start_ns;
	snapshot->findings[0].lost_ns = lost_ns;
	return snapshot;
}

#define LONG_WAITS(name) "\ntracetop_findings_" name "{kind=\"long-wait\"} "

static void test_prometheus_findings(void)
{
	struct printer printer = printer_for("prometheus", "findings", NULL, -1);
	g_autoptr(GString) out = g_string_new(NULL);
	struct snapshot *blind = sample_new(4);

	/* One finding that goes on, and then begins again. */
	print(&printer, with_finding(0, 0, NS_PER_S), out);
	print(&printer, with_finding(1, 0, 3 * NS_PER_S), out);
	assert_has(out->str, LONG_WAITS("total") "1\n");
	assert_has(out->str, LONG_WAITS("active") "1\n");
	assert_has(out->str, LONG_WAITS("lost_seconds_total") "3\n");
	print(&printer, with_finding(2, NS_PER_S, NS_PER_S), out);
	print(&printer, sample_new(3), out);
	assert_has(out->str, LONG_WAITS("total") "2\n");
	assert_has(out->str, LONG_WAITS("active") "0\n");
	assert_has(out->str, LONG_WAITS("lost_seconds_total") "4\n");
	assert_has(out->str, "\ntracetop_findings_total{kind=\"slow-disk\"} 0\n");
	blind->capabilities &= ~CAPABILITY_BLOCK;
	assert_lacks(print(&printer, blind, out), "slow-disk");
	printer_clear(&printer);
}

static void test_prometheus_peers(void)
{
	struct printer printer = printer_for("prometheus", "peers", NULL, -1);
	g_autoptr(GString) out = g_string_new(NULL);

	print(&printer, sample_of_everything("x"), out);
	print(&printer, sample_of_everything("x"), out);
	assert_has(
		out->str,
		"\ntracetop_peer_slow_replies_total{command=\"x\",role=\"client\",service=\"x\"} 6\n");
	printer_clear(&printer);
}

/* Runs a report whose reader has fallen 4 intervals behind the history. */
static char *report_of_queue(bool summary)
{
	struct snapshot_queue *snapshots =
		snapshot_queue_new(&(struct snapshot_queue_config){ 16, SIZE_MAX, true });
	g_autofree char *path = NULL;
	char *text;

	close(g_file_open_tmp(NULL, &path, NULL));

	struct report *report = report_open(
		&(struct view_config){ .format = "csv", .output = path, .summary = summary }, NULL);

	for (uint64_t i = 0; i < 20; i++)
		snapshot_queue_publish(snapshots, two_commands(i, "a", 1, "b", 1));
	snapshot_queue_publish_totals(snapshots, two_commands(19, "total", 1, "b", 1));
	snapshot_queue_notify(snapshots, "topic", "look \033[m here");
	snapshot_queue_set_status(snapshots, &(struct snapshot_queue_status){ .ended = true });
	g_assert_true(report_run(report, snapshots, NULL));
	report_close(report);
	snapshot_queue_free(snapshots);
	g_assert_true(g_file_get_contents(path, &text, NULL, NULL));
	g_unlink(path);
	return text;
}

static void test_snapshot_queue(void)
{
	if (!g_test_subprocess()) {
		g_test_trap_subprocess(NULL, 0, 0);
		g_test_trap_assert_passed();
		g_test_trap_assert_stderr(
			"tracetop: 4 intervals are missing: the output was not read fast enough\n"
			"tracetop: look \\x1b[m here\ntracetop: look \\x1b[m here\n");
		return;
	}

	g_autofree char *batch = report_of_queue(false);
	g_autofree char *summary = report_of_queue(true);
	g_auto(GStrv) lines = g_strsplit(batch, "\n", -1);

	g_assert_cmpuint(g_strv_length(lines), ==, 1 + 16 * 2 + 1);
	assert_has(lines[1], ",8000000000,10000000000,false");
	assert_has(summary, ",total,");
	assert_lacks(summary, ",a,");
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/formats/hostile-names", test_hostile_names);
	g_test_add_func("/formats/json", test_json);
	g_test_add_func("/formats/json-quotients", test_json_quotients);
	g_test_add_func("/formats/shed-and-incomplete", test_shed_and_incomplete);
	g_test_add_func("/formats/which-reports-want-detail", test_which_reports_want_detail);
	g_test_add_func("/formats/text", test_text);
	g_test_add_func("/formats/none-is-not-untraced", test_none_is_not_untraced);
	g_test_add_func("/formats/prometheus/bound", test_prometheus_bound);
	g_test_add_func("/formats/prometheus/long-labels", test_long_labels_stay_apart);
	g_test_add_func("/formats/prometheus/renames", test_prometheus_renames);
	g_test_add_func("/formats/prometheus/histograms-and-gauges",
			test_prometheus_histograms_and_gauges);
	g_test_add_func("/formats/slow-reader", test_snapshot_queue);
	g_test_add_func("/formats/prometheus/findings", test_prometheus_findings);
	g_test_add_func("/formats/prometheus/peers", test_prometheus_peers);
	return g_test_run();
}
