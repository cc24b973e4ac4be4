/* SPDX-License-Identifier: MIT */
#include <math.h>
#include <string.h>

#include "sample.h"
#include "unit/lib/script.h"
#include "views/cell.h"
#include "views/compare/baseline.h"
#include "views/tables/cgroup_name.h"
#include "views/trend.h"

#define SELECTED scope_of(SCOPE_SELECTED, 0)

/* These columns of every row, as "a b; c d". */
static void assert_cells(struct rows *rows, const char *keys, const char *expected)
{
	g_auto(GStrv) names = g_strsplit(keys, " ", -1);
	g_autoptr(GString) out = g_string_new(NULL);

	for (uint32_t i = 0; i < rows->count; i++) {
		for (char **name = names; *name; name++) {
			g_assert_nonnull(rows_column(rows, *name));
			g_string_append(out, name != names ? " " : i ? "; " : "");
			cell_append(out, rows, &rows->row[i], rows_column(rows, *name),
				    CHARSET_ASCII);
		}
	}
	g_assert_cmpstr(out->str, ==, expected);
}

static struct rows *sorted(const struct table *table, const struct snapshot *snapshot,
			   struct scope scope)
{
	struct rows *rows = rows_build(table, (struct snapshot *)snapshot, scope);

	rows_sort(rows, table->sort ? rows_column(rows, table->sort) : NULL, false);
	return rows;
}

static void assert_table(const struct table *table, const struct snapshot *snapshot,
			 struct scope scope, const char *keys, const char *expected)
{
	struct rows *rows = sorted(table, snapshot, scope);

	assert_cells(rows, keys, expected);
	rows_free(rows);
}

static struct row first_row(const struct table *table, const struct snapshot *snapshot)
{
	struct rows *rows = sorted(table, snapshot, SELECTED);

	g_assert_cmpuint(rows->count, >, 0);

	struct row row = rows->row[0];

	rows_free(rows);
	return row;
}

static void check_definition(const struct table *table, struct snapshot *snapshot)
{
	struct baseline *idle = baseline_new("idle", sample_new(0));
	struct rows *rows = rows_build_compared(table, snapshot, SELECTED, idle);
	g_auto(GStrv) brief = g_strsplit(table->brief, " ", -1);
	const struct column *column;

	g_assert_cmpuint(rows->count, >, 0);
	g_assert_true(!table->sort || table_column(table, table->sort));
	for (char **key = brief; *key; key++)
		g_assert_nonnull(table_column(table, *key));
	for (size_t i = 0; (column = table_column_at(table, i)); i++) {
		g_assert_true(table_column(table, column->key) == column);
		g_assert_true(*column->help && g_str_is_ascii(column->heading));
		rows_sort(rows, column, i % 2);
		for (int width = 1; width <= column_width(column); width++) {
			g_autoptr(GString) cell = g_string_new(NULL);

			cell_append_fitted(cell, rows, rows->row, column, width, CHARSET_UTF8);
			g_assert_cmpint(text_width(cell->str), ==, width);
			g_assert_null(strpbrk(cell->str, "\033\n\xff"));
		}
		if (column->nested)
			check_definition(column->nested, snapshot);
	}
	rows_free(rows);
	baseline_free(idle);
}

static void test_definitions(void)
{
	struct snapshot *snapshot = sample_of_everything("\033\n\xff日本");

	for (const struct table *const *table = table_list(); *table; table++)
		check_definition(*table, snapshot);
	snapshot_unref(snapshot);
}

static struct snapshot *two_servers(void)
{
	struct snapshot *snapshot = sample_new(0);
	struct thread_record record = sample_thread(11, 10, "worker", 200 * NS_PER_MS);

	/* It exited before its process was renamed. */
	g_strlcpy(record.identity.process_comm, "sh", COMM_SIZE);
	record.state = STATE_EXITED;
	sample_stat_entry(&record, STAT_SYSCALL, 0, 1, "read")->syscall.calls = 3;
	hist_add(&record.stats.latency, 9 * NS_PER_MS);
	sample_add(snapshot, &record, "/b");
	record = sample_thread(10, 10, "server", 100 * NS_PER_MS);
	sample_stat_entry(&record, STAT_SYSCALL, 0, 1, "read")->syscall.calls = 4;
	hist_add(&record.stats.latency, 20);
	sample_add(snapshot, &record, "/a");
	record = sample_thread(20, 20, "server", 40 * NS_PER_MS);
	sample_stat_entry(&record, STAT_SYSCALL, 0, 1, "read")->syscall.calls = 5;
	sample_add(snapshot, &record, "/a");
	record = sample_thread(30, 30, "server", NS_PER_S);
	record.identity.selected = false;
	sample_add(snapshot, &record, "/a");
	return snapshot;
}

static void test_groups(void)
{
	struct snapshot *snapshot = two_servers();

	assert_table(&table_threads, snapshot, SELECTED, "tid comm process exited cpu_percent",
		     "11 worker server yes 10.0; 10 server server no 5.0; 20 server server no 2.0");
	assert_table(&table_processes, snapshot, SELECTED,
		     "pid comm threads exited run_ns latency_count latency_p50_ns latency_max_ns",
		     "10 server 2 no 300ms 2 20ns 9.0ms; 20 server 1 no 40.0ms 0 - -");
	assert_table(&table_commands, snapshot, SELECTED, "comm processes threads run_ns",
		     "server 2 3 340ms");
	assert_table(&table_cgroups, snapshot, SELECTED, "cgroup processes run_ns",
		     "/b 1 200ms; /a 2 140ms");
	assert_table(&table_syscalls, snapshot, SELECTED, "pid comm name calls p99_ns",
		     "10 server read 7 -; 20 server read 5 -");
	snapshot_unref(snapshot);
}

static void test_changes(void)
{
	struct snapshot *before = sample_new(0), *now = two_servers();
	struct baseline *baseline;
	struct rows *rows;

	/* Twice as long as the other, and without syscalls. */
	before->end_ns *= 2;
	sample_add_thread(before, 5, 5, "server", NS_PER_S);
	sample_add_thread(before, 6, 6, "gone", 2 * NS_PER_S);
	sample_add_thread(before, 7, 7, "idle", 0);
	sample_shed_syscalls(before);
	baseline = baseline_new("before", before);
	rows = rows_build_compared(&table_command_changes, now, SELECTED, baseline);
	assert_cells(rows,
		     "comm before_cpu_percent cpu_percent change_cpu_percent change_wait_percent",
		     "gone 50.0 0.0 -50.0 0.0; server 25.0 17.0 -8.0 0.0");
	rows_free(rows);
	rows = rows_build_compared(&table_syscall_changes, now, SELECTED, baseline);
	assert_cells(rows, "comm name before_rate rate change_rate", "server read - 6 -");
	rows_free(rows);
	baseline_free(baseline);
	snapshot_unref(now);
}

static void test_new_findings(void)
{
	struct snapshot *before = sample_of_everything("x");
	struct finding finding = before->findings[0];
	struct baseline *baseline = baseline_new("before", before);

	before->findings[0].cause = sample_actor(1, "worker-3");
	finding.cause = sample_actor(2, "worker-12");
	g_assert_false(baseline_lacks_finding(baseline, &finding));
	finding.cause = sample_actor(1, "workers");
	g_assert_true(baseline_lacks_finding(baseline, &finding));
	finding.kind = "slow-disk";
	g_assert_true(baseline_lacks_finding(baseline, &finding));
	before->capabilities &= ~CAPABILITY_BLOCK;
	g_assert_false(baseline_lacks_finding(baseline, &finding));
	baseline_free(baseline);
}

static void test_scopes(void)
{
	struct snapshot *snapshot = two_servers();
	struct scope command = first_row(&table_commands, snapshot).subject;

	assert_table(&table_threads, snapshot, scope_of(SCOPE_ALL, 0), "tid", "30; 11; 10; 20");
	assert_table(&table_threads, snapshot, scope_of(SCOPE_THREAD, 30), "tid", "30");
	assert_table(&table_threads, snapshot, first_row(&table_processes, snapshot).subject, "tid",
		     "11; 10");
	assert_table(&table_threads, snapshot, first_row(&table_cgroups, snapshot).subject, "tid",
		     "11");
	assert_table(&table_threads, snapshot, command, "tid", "11; 10; 20");
	assert_table(&table_syscalls, snapshot, command, "pid comm calls", "- server 12");
	assert_table(&table_syscalls, snapshot, scope_of(SCOPE_THREAD, 11), "comm calls",
		     "server 3");
	assert_table(&table_commands, snapshot, command, "user_ns", "340ms");
	assert_table(&table_threads, snapshot, scope_of(SCOPE_THREAD, 99), "comm", "");
	snapshot_unref(snapshot);
}

static void test_details(void)
{
	struct snapshot *snapshot = sample_of_everything("x");
	struct scope stall = scope_of(SCOPE_ROW, first_row(&table_stalls, snapshot).id);
	struct scope disk = first_row(&table_disks, snapshot).subject;

	assert_table(&table_threads, snapshot, SELECTED, "behind behind_ns perf.page-faults",
		     "x 45.0ms 99");
	assert_table(&table_waits, snapshot, SELECTED, "reason by_tid by total_ns",
		     "timer - - 1.00s; cpu 900 x 45.0ms; cpu 901 gzip 15.0ms");
	assert_table(&table_behind, snapshot, SELECTED, "by share_percent", "x 75.0; gzip 25.0");
	assert_table(&table_stalls, snapshot, SELECTED, "culprits chain",
		     "x 45.0ms, gzip 15.0ms x pipe");
	assert_table(&table_stalls, snapshot, scope_of(SCOPE_THREAD, 900), "tid", "");
	assert_table(&table_culprits, snapshot, stall, "tid share_percent", "900 75.0; 901 25.0");
	assert_table(&table_culprits, snapshot, scope_of(SCOPE_ROW, stall.id + 1), "tid", "");
	snapshot->stalls[0]->culprit_count = 5;
	assert_table(&table_stalls, snapshot, SELECTED, "culprits",
		     "x 45.0ms, gzip 15.0ms, - 0, 2 more");
	assert_table(&table_disk_users, snapshot, disk, "pid device write_bytes", "812 x 512B");
	assert_table(&table_disk_users, snapshot, scope_of(SCOPE_DISK, 1), "pid", "");
	assert_table(&table_counters, snapshot, scope_of(SCOPE_THREAD, 812), "value delta rate",
		     "-5 - -");
	assert_table(
		&table_events, snapshot, SELECTED, "rate last",
		"1 msg=\"x\" at={x=-9223372036854775808 list=[0.1 inf]} ptr=0xffffffffffffffff mood=GLAD");
	snapshot_unref(snapshot);
}

static void test_unknown_and_marked(void)
{
	struct snapshot *snapshot = sample_of_everything("x");
	const char *keys = "run_ns user_ns system_ns syscalls read_bytes latency_max_ns";

	assert_table(&table_threads, snapshot, SELECTED, keys, "30.0ms 30.0ms 0 7 0 60.0ms");
	snapshot->incomplete = true;
	assert_table(&table_threads, snapshot, SELECTED, keys, ">30.0ms 30.0ms 0 >7 0 60.0ms");
	snapshot->incomplete = false;
	snapshot->capabilities &= ~(CAPABILITY_SYSCALLS | CAPABILITY_MODES | CAPABILITY_BYTES);
	assert_table(&table_threads, snapshot, SELECTED, keys, "30.0ms - - - - 60.0ms");
	assert_table(&table_cpus, snapshot, SELECTED, "user_ns system_ns", "1.00s -");
	sample_shed_syscalls(snapshot);
	assert_table(&table_threads, snapshot, SELECTED, keys, "30.0ms - - >7 - 60.0ms");
	assert_table(&table_syscalls, snapshot, SELECTED, "name calls max_ns", "x >7 -");
	snapshot->irqs.rows->count = 7;
	assert_table(&table_irqs, snapshot, SELECTED, "name count total_ns", "x 7 0");
	snapshot->capabilities &= ~CAPABILITY_IRQS;
	snapshot->shed |= CAPABILITY_IRQS;
	assert_table(&table_irqs, snapshot, SELECTED, "name count total_ns", "x >7 -");
	snapshot->end_ns = snapshot->start_ns;
	assert_table(&table_threads, snapshot, SELECTED, "cpu_percent switch_rate", "- -");
	snapshot_unref(snapshot);
}

static void add_fold(struct snapshot *snapshot, int32_t pid, const char *name, uint32_t threads,
		     uint32_t processes)
{
	struct thread_record record = sample_thread(NO_ID, pid, name, threads * NS_PER_MS);

	record.identity.self = (struct actor){ .tid = NO_ID, .kind = ACTOR_OTHERS };
	record.identity.process_id = MAX(pid, 0);
	record.identity.leader = false;
	record.state = STATE_EXITED;
	record.folded = true;
	record.threads = threads;
	record.processes = processes;
	sample_stat_entry(&record, STAT_FILE, 0, STAT_FOLDED, NULL)->io.read_bytes = 1 + threads;
	sample_add(snapshot, &record, NULL);
}

static void add_caller(struct snapshot *snapshot, int32_t pid, const char *name, uint64_t user_ms)
{
	struct thread_record record = sample_thread(pid, pid, name, user_ms * NS_PER_MS);

	record.stats.counters.syscalls = 7;
	record.stats.counters.read_bytes = 100;
	sample_stat_entry(&record, STAT_SYSCALL, 0, 1, "read")->syscall.calls = 7;
	sample_add(snapshot, &record, NULL);
}

static void test_shedding_touches_only_who_ran(void)
{
	struct snapshot *snapshot = sample_new(0);
	const char *keys = "comm user_ns syscalls read_bytes";

	add_caller(snapshot, 1, "during", 20);
	sample_shed_syscalls(snapshot);
	add_caller(snapshot, 2, "after", 10);
	assert_table(&table_processes, snapshot, SELECTED, keys,
		     "during - >7 >100B; after 10.0ms 7 100B");
	assert_table(&table_syscalls, snapshot, SELECTED, "comm calls", "during >7; after 7");
	snapshot->capabilities |= CAPABILITY_MODES | CAPABILITY_BYTES;
	assert_table(&table_processes, snapshot, SELECTED, keys,
		     "during 20.0ms >7 100B; after 10.0ms 7 100B");
	snapshot_unref(snapshot);
}

static void test_bytes_of_unknown_size(void)
{
	struct snapshot *snapshot = sample_new(0);
	struct thread_record record = sample_thread(1, 1, "aio", 1);

	record.stats.counters.async_submits = 5;
	record.stats.counters.read_bytes = 100;
	record.stats.counters.disk_write_bytes = 700;
	sample_add(snapshot, &record, NULL);
	assert_table(&table_processes, snapshot, SELECTED,
		     "read_bytes write_bytes disk_write_bytes moved_rate", ">100B - 700B >400B");
	snapshot_unref(snapshot);
}

static void add_wait_behind(struct thread_record *record, int32_t tid, const char *name,
			    const char *command, uint64_t ms)
{
	struct actor by = sample_actor(tid, name);
	struct stat_entry *entry = sample_stat_entry(record, STAT_WAIT, REASON_CPU, tid, NULL);

	entry->wait.by = by;
	entry->wait.command = g_intern_string(command);
	hist_note(&entry->time, ms * NS_PER_MS);
}

static void test_culprits_by_command(void)
{
	struct snapshot *snapshot = sample_new(0);
	struct thread_record victim = sample_thread(1, 1, "victim", 1);
	struct thread_record culprit = sample_thread(20, 20, "pool", 1);

	add_wait_behind(&victim, 10, "bystander", "shell", 10);
	for (int32_t tid = 20; tid < 25; tid++)
		add_wait_behind(&victim, tid, "worker", "pool", 6);
	culprit.identity.selected = false;
	sample_add(snapshot, &victim, NULL);
	sample_add(snapshot, &culprit, NULL);
	assert_table(&table_threads, snapshot, SELECTED, "comm behind behind_ns",
		     "victim pool 30.0ms");
	assert_table(&table_behind_commands, snapshot, SELECTED,
		     "by by_tid by_kind count max_ns share_percent",
		     "pool - command 5 6.0ms 75.0; bystander 10 thread 1 10.0ms 25.0");
	/* A culprit can be opened although it is not selected. */
	assert_table(&table_commands, snapshot, first_row(&table_behind_commands, snapshot).subject,
		     "comm threads", "pool 1");
	snapshot_unref(snapshot);
}

static void test_folded(void)
{
	struct snapshot *snapshot = sample_new(0);

	add_fold(snapshot, 10, "sh", 50, 0);
	add_fold(snapshot, NO_ID, "sh", 300, 200);
	add_fold(snapshot, NO_ID, "ls", 0, 0);
	sample_add_thread(snapshot, 10, 10, "sh", NS_PER_MS);
	assert_table(&table_threads, snapshot, SELECTED, "tid pid comm threads folded",
		     "- - sh (folded) 300 yes; - 10 sh (folded) 50 yes; 10 10 sh 1 no");
	assert_table(&table_processes, snapshot, SELECTED, "pid comm threads exited folded run_ns",
		     "- sh (folded) 300 yes yes 300ms; 10 sh 51 no yes 51.0ms");
	assert_table(&table_commands, snapshot, SELECTED, "comm processes threads run_ns",
		     "sh 201 351 351ms");
	assert_table(&table_files, snapshot, scope_of(SCOPE_PROCESS, 10),
		     "comm path folded read_bytes", "sh (other files, folded) yes 51B");
	snapshot_unref(snapshot);
}

static void test_sort_and_filter(void)
{
	struct snapshot *snapshot = two_servers();

	sample_add_thread(snapshot, 40, 40, "Élan", 0);
	sample_add_thread(snapshot, 41, 41, "Top", 0);

	struct rows *rows = rows_build(&table_threads, snapshot, SELECTED);

	rows_sort(rows, rows_column(rows, "latency_max_ns"), false);
	assert_cells(rows, "tid", "11; 10; 20; 40; 41");
	rows_sort(rows, rows_column(rows, "latency_max_ns"), true);
	assert_cells(rows, "tid", "10; 11; 20; 40; 41");
	rows_sort(rows, rows_column(rows, "comm"), false);
	assert_cells(rows, "tid", "10; 20; 41; 11; 40");
	g_assert_cmpint(rows_find(rows, first_row(&table_threads, snapshot).id), ==, 3);
	rows_filter(rows, "4");
	assert_cells(rows, "tid", "41; 40");
	rows_filter(rows, "éLA");
	assert_cells(rows, "tid", "40");
	rows_free(rows);
	snapshot_unref(snapshot);
}

static void test_idle_threads_and_trends(void)
{
	struct script *script = script_new(1, NULL);

	for (int32_t tid = 100; tid < 400; tid++)
		script_thread(script, tid, 100, tid == 100 ? "pool" : "idler");
	script_end_interval(script, 1000000);
	script_run(script, 101);
	script_at(script, 1250000, 0);
	script_switch(script, TASK_SLEEPING, 0);

	struct snapshot *busy = (struct snapshot *)script_end_interval(script, 2000000);
	struct snapshot *quiet = (struct snapshot *)script_end_interval(script, 3000000);
	struct trend *trend = trend_new(&table_threads, SELECTED, "cpu_percent");
	uint64_t id = first_row(&table_threads, busy).id;

	g_assert_cmpuint(quiet->record_count, ==, 0);
	assert_table(&table_processes, busy, SELECTED, "comm threads run_ns sleep_percent",
		     "pool 300 250ms 29975");
	assert_table(&table_processes, quiet, SELECTED, "comm threads sleep_ns", "pool 300 300s");
	assert_table(&table_sleeps, quiet, SELECTED, "by total_ns", "- 300s");
	assert_table(&table_waits, quiet, scope_of(SCOPE_THREAD, id), "tid by total_ns",
		     "101 - 1.00s");
	g_assert_cmpfloat(trend_value(trend, busy, id), ==, 25);
	g_assert_cmpfloat(trend_value(trend, quiet, id), ==, 0);
	g_assert_cmpfloat(trend_value(trend, busy, id + 1), ==, 0);
	quiet->sequence += TREND_LENGTH;
	quiet->capabilities = 0;
	g_assert_true(isnan(trend_value(trend, quiet, id)));
	trend_free(trend);
	script_free(script);
}

static void test_numbers(void)
{
	static const struct {
		enum column_unit unit;
		double number;
		const char *text;
	} cases[] = {
		{ UNIT_NS, 0, "0" },
		{ UNIT_NS, 999, "999ns" },
		{ UNIT_NS, 6200, "6.2µs" },
		{ UNIT_NS, 999600, "1.0ms" },
		{ UNIT_NS, 59.8e6, "59.8ms" },
		{ UNIT_NS, 1.25e9, "1.25s" },
		{ UNIT_NS, 3600e9, "60min" },
		{ UNIT_COUNT, 941, "941" },
		{ UNIT_COUNT, 4100, "4.1k" },
		{ UNIT_COUNT, 999600, "1.0M" },
		{ UNIT_RATE, 0.5, "0.5" },
		{ UNIT_RATE, -2500, "-2.5k" },
		{ UNIT_BYTES, 1536, "1.5K" },
		{ UNIT_BYTES, 0x1p30, "1.0G" },
		{ UNIT_PERCENT, 12800, "12800" },
		{ UNIT_PERCENT, 31, "31.0" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct cell_text cell = cell_number(cases[i].unit, cases[i].number, CHARSET_UTF8);

		g_assert_cmpstr(cell.text, ==, cases[i].text);
	}
	for (int step = 0; step < 42000; step++) {
		double number = exp(step / 1000.0);

		g_assert_cmpint(text_width(cell_number(UNIT_NS, number, CHARSET_UTF8).text), <=, 6);
		for (enum column_unit unit = UNIT_BYTES; unit <= UNIT_BYTE_RATE; unit++)
			g_assert_cmpint(text_width(cell_number(unit, number, CHARSET_UTF8).text),
					<=, 5);
	}
}

#define ID "3f4a9c0d1e2b00112233445566778899aabbccddeeff00112233445566778899"

static void test_cgroup_names(void)
{
	static const char *const cases[][2] = {
		{ "/", "/" },
		{ "/jobs/7", "/jobs/7" },
		{ "/system.slice/nginx.service", "nginx.service" },
		{ "/system.slice/systemd-udevd.service/udev", "systemd-udevd.service/udev" },
		{ "/user.slice/user-1000.slice/user@1000.service/app.slice/a\\x2db.scope",
		  "a-b.scope" },
		{ "/system.slice/docker.service", "docker.service" },
		{ "/system.slice/docker-" ID ".scope", "docker:3f4a9c0d1e2b" },
		{ "/docker/" ID "/init.scope", "docker:3f4a9c0d1e2b/init.scope" },
		{ "/machine.slice/libpod-" ID ".scope/container", "podman:3f4a9c0d1e2b" },
		{ "/machine.slice/libpod-conmon-" ID ".scope", "conmon:3f4a9c0d1e2b" },
		{ "/default/" ID, "containerd:3f4a9c0d1e2b" },
		{ "/kubepods/burstable/pod1a2b3c4d-0000-4000-8000-000000000001", "pod:1a2b3c4d" },
		{ "/kubepods/pod1a2b3c4d-0000-4000-8000-000000000001/" ID,
		  "pod:1a2b3c4d/3f4a9c0d1e2b" },
		{ "/kubepods.slice/kubepods-pod1a2b3c4d_0000_4000_8000_000000000001.slice/cri-containerd-" ID
		  ".scope",
		  "pod:1a2b3c4d/3f4a9c0d1e2b" },
		{ "/lxc.payload.web/system.slice/cron.service", "lxc:web/cron.service" },
		{ "/machine.slice/machine-qemu\\x2d1\\x2ddb.scope/libvirt",
		  "machine:qemu-1-db/libvirt" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *name = cgroup_short_name(cases[i][0]);

		g_assert_cmpstr(name, ==, cases[i][1]);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/tables/definitions", test_definitions);
	g_test_add_func("/tables/groups", test_groups);
	g_test_add_func("/tables/scopes", test_scopes);
	g_test_add_func("/tables/details", test_details);
	g_test_add_func("/tables/unknown-and-marked", test_unknown_and_marked);
	g_test_add_func("/tables/bytes-of-unknown-size", test_bytes_of_unknown_size);
	g_test_add_func("/tables/culprits-by-command", test_culprits_by_command);
	g_test_add_func("/tables/shedding-touches-only-who-ran",
			test_shedding_touches_only_who_ran);
	g_test_add_func("/tables/folded", test_folded);
	g_test_add_func("/tables/sort-and-filter", test_sort_and_filter);
	g_test_add_func("/tables/idle-threads-and-trends", test_idle_threads_and_trends);
	g_test_add_func("/tables/numbers", test_numbers);
	g_test_add_func("/tables/cgroup-names", test_cgroup_names);
	g_test_add_func("/tables/changes", test_changes);
	g_test_add_func("/tables/new-findings", test_new_findings);
	return g_test_run();
}
