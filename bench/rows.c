/* SPDX-License-Identifier: MIT */
/* What 2,000 idle threads cost a view in each interval, against only visiting them. */
#include <stdio.h>

#include "unit/lib/script.h"
#include "views/report/format.h"
#include "views/views.h"

#define THREADS 2000
#define ROUNDS 200

static void count(void *visited, G_GNUC_UNUSED const struct thread_record *record, bool idle)
{
	*(uint64_t *)visited += idle;
}

static void visit(G_GNUC_UNUSED const struct table *table, struct snapshot *snapshot)
{
	uint64_t visited = 0;

	snapshot_for_each_thread(snapshot, count, &visited);
	g_assert_cmpuint(visited, ==, THREADS);
}

static void build(const struct table *table, struct snapshot *snapshot)
{
	rows_free(rows_build(table, snapshot, scope_of(SCOPE_SELECTED, 0)));
}

static void sort(const struct table *table, struct snapshot *snapshot)
{
	uint32_t left_out;

	rows_free(printer_rows(&(struct printer){ .limit = THREADS }, table, snapshot, &left_out));
}

static void print(const struct table *table, struct snapshot *snapshot)
{
	struct printer printer = { .format = &format_json, .tables = { table }, .limit = THREADS };
	g_autoptr(GString) out = g_string_new(NULL);

	printer_print(&printer, snapshot, out);
	printer_clear(&printer);
}

static double mean_us(void (*work)(const struct table *, struct snapshot *),
		      const struct table *table, struct snapshot *snapshot)
{
	uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	for (int i = 0; i < ROUNDS; i++)
		work(table, snapshot);
	return (double)(clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / ROUNDS / NS_PER_US;
}

int main(void)
{
	const struct table *tables[] = { &table_threads, &table_processes, &table_commands,
					 &table_syscalls, &table_waits };
	struct script *script = script_new(1, NULL);

	for (int32_t tid = 1000; tid < 1000 + THREADS; tid++)
		script_thread(script, tid, tid - tid % 10, "pool");
	script_end_interval(script, 1000000);

	struct snapshot *snapshot = (struct snapshot *)script_end_interval(script, 2000000);
	double floor_us = mean_us(visit, NULL, snapshot);

	printf("visiting %d threads in %d processes: %.0f us\n", THREADS, THREADS / 10, floor_us);
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
		double build_us = mean_us(build, tables[i], snapshot);

		printf("%-10s built %5.0f us (%4.1f visits), sorted %5.0f us, as JSON %6.0f us\n",
		       tables[i]->name, build_us, build_us / floor_us,
		       mean_us(sort, tables[i], snapshot), mean_us(print, tables[i], snapshot));
	}
	script_free(script);
	return 0;
}
