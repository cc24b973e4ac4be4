/* SPDX-License-Identifier: MIT */
/*
 * The Prometheus text format. It sums intervals itself and does not use the cumulative snapshot.
 * There, a process's past moves with it when it changes its name or cgroup, so the counter with the
 * old labels would go backwards.
 */
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "views/builder.h"
#include "views/cell.h"
#include "views/report/finding_metrics.h"
#include "views/report/format.h"
#include "views/report/metrics.h"

/* Well past the five minutes after which Prometheus itself takes a series for gone. */
#define SERIES_EXPIRY_NS (NS_PER_S * 15 * 60)
#define ACTIVITY_HALF_LIFE_NS (60 * NS_PER_S)
#define DISPLACING_ACTIVITY 0.001
#define LABEL_LIMIT 512
#define OTHERS "(others)"

static const uint64_t bounds_ns[] = { 10000,	100000,	  1000000,   3000000,
				      10000000, 30000000, 100000000, 1000000000 };
#define BOUND_COUNT G_N_ELEMENTS(bounds_ns)

struct metric_sample {
	double number; /* in the column's unit; of a histogram, the sum */
	uint64_t count;
	uint64_t below[BOUND_COUNT];
	bool known; /* in the newest interval that had its row */
};

/* The samples of one set of labels. */
struct metric_series {
	char *labels;
	uint64_t seen; /* the report in which it last had a row */
	uint64_t seen_ns;
	double activity; /* its recent share of one CPU or disk */
	bool shown;
	bool exited; /* every row with these labels in that report has exited */
	struct metric_sample samples[];
};

/* The series of one table. */
struct series_set {
	const struct metric_subject *subject;
	size_t metric_count;
	GHashTable *by_labels;
	GPtrArray *shown;
	struct metric_series *others;
	uint32_t over_limit; /* rows of the newest interval with no series of their own */
	uint64_t displaced; /* these two since the start */
	uint64_t expired;
};

struct exporter {
	struct series_set sets[TABLE_LIMIT];
	size_t count;
	struct finding_metrics *findings; /* NULL if that table is not wanted */
	double events;
	double lost_events;
	double traced_ns;
	double shed_ns;
	uint64_t next_sequence;
	uint64_t missed_intervals;
	uint64_t left_out[LEFT_OUT_KIND_COUNT];
};

static void free_series(void *data)
{
	struct metric_series *series = data;

	if (series)
		g_free(series->labels);
	g_free(series);
}

static struct metric_series *new_series(const struct series_set *set, const char *labels)
{
	struct metric_series *series =
		g_malloc0(sizeof(*series) + set->metric_count * sizeof(*series->samples));

	series->labels = g_strdup(labels);
	return series;
}

static struct exporter *new_exporter(const struct printer *printer)
{
	struct exporter *exporter = g_new0(struct exporter, 1);

	for (const struct table *const *table = printer->tables; *table; table++) {
		if (*table == &table_findings) {
			exporter->findings = finding_metrics_new();
			continue;
		}

		struct series_set *set = &exporter->sets[exporter->count++];

		set->subject = metric_subject_of(*table);
		while (set->subject->metrics[set->metric_count].name)
			set->metric_count++;
		set->by_labels = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_series);
		set->shown = g_ptr_array_new();
	}
	return exporter;
}

static void free_exporter(void *state)
{
	struct exporter *exporter = state;

	for (size_t i = 0; i < exporter->count; i++) {
		g_hash_table_unref(exporter->sets[i].by_labels);
		g_ptr_array_unref(exporter->sets[i].shown);
		free_series(exporter->sets[i].others);
	}
	finding_metrics_free(exporter->findings);
	g_free(exporter);
}

/* A hash of the whole value marks the cut, and keeps values with the same start apart. */
static void shorten_label(GString *value)
{
	size_t kept = text_prefix(value->str, LABEL_LIMIT);
	unsigned int hash = g_str_hash(value->str);

	if (kept < value->len)
		g_string_append_printf(g_string_truncate(value, kept), "...%08x", hash);
}

/* The row's labels, or with no row those of the "(others)" series. The caller frees them. */
static char *labels_of(const struct metric_subject *subject, struct rows *rows,
		       const struct row *row)
{
	g_autoptr(GString) cell = g_string_new(NULL);
	GString *out = g_string_new(NULL);

	for (size_t i = 0; i < SUBJECT_LABELS && subject->labels[i].name; i++) {
		const struct column *column = rows_column(rows, subject->labels[i].key);

		g_string_assign(cell, row ? "" : OTHERS);
		if (row && rows_value(rows, row, column).type != VALUE_UNKNOWN)
			cell_append(cell, rows, row, column, CHARSET_UTF8);
		shorten_label(cell);
		g_string_replace(cell, "\\", "\\\\", 0);
		g_string_replace(cell, "\"", "\\\"", 0);
		g_string_append_printf(out, "%s%s=\"%s\"", i ? "," : "", subject->labels[i].name,
				       cell->str);
	}
	return g_string_free(out, false);
}

/* At the limit, a new series displaces the least active one only if it is 4 times as busy. */
static bool make_room(struct series_set *set, uint64_t limit, double activity)
{
	struct metric_series *least = NULL;

	if (set->subject->unbounded || set->shown->len < limit)
		return true;
	if (activity < DISPLACING_ACTIVITY)
		return false;
	for (guint i = 0; i < set->shown->len; i++) {
		struct metric_series *series = set->shown->pdata[i];

		if (!least || series->activity < least->activity)
			least = series;
	}
	if (!least || activity < 4 * least->activity)
		return false;
	least->shown = false;
	set->displaced++;
	return g_ptr_array_remove(set->shown, least);
}

static struct metric_series *series_of(const struct printer *printer, struct series_set *set,
				       struct rows *rows, const struct row *row)
{
	const char *key = set->subject->activity;
	double length_ns = (double)MAX(rows->snapshot->end_ns - rows->snapshot->start_ns, 1);
	double activity = key ? fmax(value_number(rows_get(rows, row, key)), 0) / length_ns : 0;
	g_autofree char *labels = labels_of(set->subject, rows, row);
	struct metric_series *series = g_hash_table_lookup(set->by_labels, labels);

	if (*labels && !strcmp(labels, set->others->labels))
		return set->others;
	if (!series || !series->shown) {
		if (!make_room(set, printer->limit, activity)) {
			/* A displaced series is kept, so that its counters resume if it returns. */
			if (series)
				series->seen_ns = rows->snapshot->end_ns;
			set->over_limit++;
			return set->others;
		}
		if (!series) {
			series = new_series(set, labels);
			g_hash_table_insert(set->by_labels, series->labels, series);
		}
		series->shown = true;
		g_ptr_array_add(set->shown, series);
	}
	series->activity = fmax(series->activity, activity);
	return series;
}

static void add_histogram(struct metric_sample *sample, const struct hist *hist)
{
	sample->number += (double)hist->total_ns;
	sample->count += hist->count;
	for (size_t i = 0; hist->count && i < BOUND_COUNT; i++)
		sample->below[i] += hist_count_below(hist, bounds_ns[i] + 1);
}

static void add_row(const struct series_set *set, struct metric_series *series, struct rows *rows,
		    const struct row *row, bool first)
{
	for (size_t i = 0; i < set->metric_count; i++) {
		const struct metric *metric = &set->subject->metrics[i];
		const struct column *column = rows_column(rows, metric->key);
		struct value value = column ? rows_value(rows, row, column) : value_unknown();
		struct metric_sample *sample = &series->samples[i];

		if (!column || (metric->sparse && value.type == VALUE_UNKNOWN))
			continue;
		if (metric->type == METRIC_HISTOGRAM) {
			sample->known = !(column->needs & ~rows->snapshot->capabilities);
			add_histogram(sample, metric->hist(rows, row));
			continue;
		}
		sample->known = (first || sample->known || metric->sparse) &&
				value.type != VALUE_UNKNOWN && value.certainty != PARTIAL;
		/* A gauge counts exited rows only while no live row has the same labels. */
		if (metric->type == METRIC_GAUGE && (first || (series->exited && !row->exited)))
			sample->number = 0;
		if (value.type != VALUE_UNKNOWN &&
		    (metric->type == METRIC_COUNTER || first || series->exited || !row->exited))
			sample->number = metric->maximum ? fmax(sample->number, value_number(value))
							 : sample->number + value_number(value);
	}
	series->exited = row->exited && (first || series->exited);
}

static void decay_and_expire(struct series_set *set, const struct snapshot *snapshot)
{
	double decay =
		exp2(-(double)(snapshot->end_ns - snapshot->start_ns) / ACTIVITY_HALF_LIFE_NS);
	struct metric_series *series;
	GHashTableIter walk;

	g_hash_table_iter_init(&walk, set->by_labels);
	while (g_hash_table_iter_next(&walk, NULL, (void **)&series)) {
		series->activity *= decay;
		if (snapshot->start_ns > series->seen_ns + SERIES_EXPIRY_NS) {
			set->expired += g_ptr_array_remove(set->shown, series);
			g_hash_table_iter_remove(&walk);
		}
	}
}

static void add_interval(const struct printer *printer, struct series_set *set,
			 struct snapshot *snapshot)
{
	const struct metric_subject *subject = set->subject;
	struct rows *rows = rows_build(subject->table, snapshot, scope_of(SCOPE_SELECTED, 0));

	rows->symbols = printer->symbols;
	if (!set->others) {
		g_autofree char *labels = labels_of(subject, rows, NULL);

		set->others = new_series(set, labels);
	}
	decay_and_expire(set, snapshot);
	set->over_limit = 0;
	if (subject->table->sort)
		rows_sort(rows, rows_column(rows, subject->table->sort), false);
	for (uint32_t i = 0; i < rows->count; i++) {
		struct metric_series *series = series_of(printer, set, rows, &rows->row[i]);

		add_row(set, series, rows, &rows->row[i], series->seen != printer->printed + 1);
		series->seen = printer->printed + 1;
		series->seen_ns = snapshot->end_ns;
	}
	rows_free(rows);
}

static void append_family(GString *out, const char *name, enum metric_type type, const char *help)
{
	static const char *const types[] = { [METRIC_COUNTER] = "counter",
					     [METRIC_GAUGE] = "gauge",
					     [METRIC_HISTOGRAM] = "histogram" };

	g_string_append_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, types[type]);
}

static void append_sample(GString *out, const char *name, const char *suffix, const char *labels,
			  const char *extra, double number)
{
	g_string_append(out, name);
	g_string_append(out, suffix);
	if (labels && *labels)
		g_string_append_printf(out, "{%s%s%s}", labels, extra ? "," : "",
				       extra ? extra : "");
	g_string_append_c(out, ' ');
	json_append_real(out, number);
	g_string_append_c(out, '\n');
}

static void append_histogram(GString *out, const char *name, const char *labels,
			     const struct metric_sample *sample)
{
	g_autoptr(GString) bound = g_string_new(NULL);
	double count = (double)sample->count;

	for (size_t i = 0; i < BOUND_COUNT; i++) {
		g_string_assign(bound, "le=\"");
		json_append_real(bound, (double)bounds_ns[i] / NS_PER_S);
		g_string_append_c(bound, '"');
		append_sample(out, name, "_bucket", labels, bound->str, (double)sample->below[i]);
	}
	append_sample(out, name, "_bucket", labels, "le=\"+Inf\"", count);
	append_sample(out, name, "_sum", labels, NULL, sample->number / NS_PER_S);
	append_sample(out, name, "_count", labels, NULL, count);
}

/*
 * `report` counts from 1. A gauge is left out if it had no row in this report, and "(others)" has
 * no gauges, since a sum of unrelated gauges means nothing.
 */
static void append_metric(GString *out, const struct series_set *set, size_t index,
			  const char *name, uint64_t report)
{
	const struct metric *metric = &set->subject->metrics[index];
	double scale =
		table_column(set->subject->table, metric->key)->unit == UNIT_NS ? NS_PER_S : 1;

	for (guint i = 0; i <= set->shown->len; i++) {
		const struct metric_series *series =
			i < set->shown->len ? set->shown->pdata[i] : set->others;
		const struct metric_sample *sample = &series->samples[index];

		if (!sample->known || (metric->type == METRIC_GAUGE &&
				       (series->seen != report || series == set->others)))
			continue;
		if (metric->type == METRIC_HISTOGRAM)
			append_histogram(out, name, series->labels, sample);
		else
			append_sample(out, name, "", series->labels, metric->label,
				      sample->number / scale);
	}
}

static void append_series_set(GString *out, const struct series_set *set, uint64_t report)
{
	for (size_t i = 0; (set->shown->len || set->others->seen) && i < set->metric_count; i++) {
		const struct metric *metric = &set->subject->metrics[i];
		g_autofree char *name =
			g_strdup_printf("tracetop_%s_%s", set->subject->prefix, metric->name);

		if (!table_column(set->subject->table, metric->key))
			continue;
		if (metric->help)
			append_family(out, name, metric->type, metric->help);
		append_metric(out, set, i, name, report);
	}
}

static void append_single(GString *out, const char *name, enum metric_type type, const char *help,
			  double number)
{
	append_family(out, name, type, help);
	append_sample(out, name, "", NULL, NULL, number);
}

static void append_tracetop_metrics(GString *out, const struct exporter *exporter,
				    const struct snapshot *snapshot)
{
	append_single(out, "tracetop_traced_seconds_total", METRIC_COUNTER,
		      "The time that these figures cover.", exporter->traced_ns / NS_PER_S);
	append_single(out, "tracetop_shed_seconds_total", METRIC_COUNTER,
		      "The part of it in intervals with probes shed for their overhead.",
		      exporter->shed_ns / NS_PER_S);
	append_single(out, "tracetop_events_total", METRIC_COUNTER, "Events read.",
		      exporter->events);
	append_single(out, "tracetop_lost_events_total", METRIC_COUNTER,
		      "Events lost. While this grows, the other counters miss some.",
		      exporter->lost_events);
	if (snapshot->capabilities & CAPABILITY_OVERHEAD)
		append_single(out, "tracetop_overhead_ratio", METRIC_GAUGE,
			      "The estimated cost of tracing to the worst-hit CPU.",
			      snapshot->overhead);
	append_single(
		out, "tracetop_missed_intervals_total", METRIC_COUNTER,
		"Intervals that no counter includes, because the output was written too slowly.",
		(double)exporter->missed_intervals);
	append_single(out, "tracetop_counters_left_out", METRIC_GAUGE,
		      "Application counters that there was no room to keep.",
		      (double)table_left_out(&table_counters, snapshot));
}

static void append_finding_metrics(GString *out, const struct finding_metrics *metrics)
{
	static const struct {
		const char *name;
		enum metric_type type;
		const char *help;
	} families[FINDING_FIGURE_COUNT] = {
		[FINDINGS_BEGUN] = { "tracetop_findings_total", METRIC_COUNTER,
				     "Findings that have begun." },
		[FINDINGS_ACTIVE] = { "tracetop_findings_active", METRIC_GAUGE,
				      "Findings in the last interval." },
		[FINDINGS_LOST_SECONDS] = { "tracetop_findings_lost_seconds_total", METRIC_COUNTER,
					    "The time that their victims lost." },
	};
	const struct kind_figures *kind;

	for (size_t figure = 0; figure < FINDING_FIGURE_COUNT; figure++) {
		append_family(out, families[figure].name, families[figure].type,
			      families[figure].help);
		for (guint i = 0; (kind = finding_metrics_at(metrics, i)); i++) {
			g_autofree char *labels = g_strdup_printf("kind=\"%s\"", kind->name);

			if (kind->known)
				append_sample(out, families[figure].name, "", labels, NULL,
					      kind->figures[figure]);
		}
	}
}

static void append_for_table(GString *out, const char *name, const struct series_set *set,
			     const char *extra, uint64_t number)
{
	g_autofree char *labels = g_strdup_printf("table=\"%s\"", set->subject->table->name);

	append_sample(out, name, "", labels, extra, (double)number);
}

static void append_limit_metrics(GString *out, const struct exporter *exporter)
{
	static const char left_out[] = "tracetop_left_out_total";
	static const char over[] = "tracetop_rows_over_limit";
	static const char dropped[] = "tracetop_series_dropped_total";
	const struct series_set *end = exporter->sets + exporter->count;

	append_family(out, left_out, METRIC_COUNTER,
		      "What tracetop's own limits have kept out of its tables.");
	for (enum left_out_kind kind = 0; kind < LEFT_OUT_KIND_COUNT; kind++) {
		g_autofree char *labels = g_strdup_printf("kind=\"%s\"", left_out_name(kind));

		append_sample(out, left_out, "", labels, NULL, (double)exporter->left_out[kind]);
	}
	append_family(out, over, METRIC_GAUGE,
		      "Rows that --limit left with no series of their own.");
	for (const struct series_set *set = exporter->sets; set < end; set++)
		append_for_table(out, over, set, NULL, set->over_limit);
	append_family(
		out, dropped, METRIC_COUNTER,
		"Sets of labels that lost their series, to a busier one or after 15 minutes with no row.");
	for (const struct series_set *set = exporter->sets; set < end; set++) {
		append_for_table(out, dropped, set, "reason=\"displaced\"", set->displaced);
		append_for_table(out, dropped, set, "reason=\"expired\"", set->expired);
	}
}

static void print(struct printer *printer, struct snapshot *snapshot, GString *out)
{
	double length_ns = (double)(snapshot->end_ns - snapshot->start_ns);

	if (!printer->state)
		printer->state = new_exporter(printer);

	struct exporter *exporter = printer->state;

	exporter->events += (double)snapshot->events;
	exporter->lost_events += (double)snapshot->lost_events;
	exporter->traced_ns += length_ns;
	if (!snapshot->cumulative && snapshot->sequence > exporter->next_sequence)
		exporter->missed_intervals += snapshot->sequence - exporter->next_sequence;
	exporter->next_sequence = snapshot->sequence + 1;
	for (enum left_out_kind kind = 0; kind < LEFT_OUT_KIND_COUNT; kind++)
		exporter->left_out[kind] += snapshot->left_out[kind];
	exporter->shed_ns += snapshot->shed ? length_ns : 0;
	for (size_t i = 0; i < exporter->count; i++)
		add_interval(printer, &exporter->sets[i], snapshot);
	append_tracetop_metrics(out, exporter, snapshot);
	append_limit_metrics(out, exporter);
	if (exporter->findings) {
		finding_metrics_add(exporter->findings, snapshot);
		append_finding_metrics(out, exporter->findings);
	}
	for (size_t i = 0; i < exporter->count; i++)
		append_series_set(out, &exporter->sets[i], printer->printed + 1);
	g_string_append_c(out, '\n');
}

static bool supports(const struct table *table)
{
	return table == &table_findings || metric_subject_of(table);
}

const struct report_format format_prometheus = {
	.name = "prometheus",
	.limit = 100,
	.replaces = true,
	.supports = supports,
	.print = print,
	.free_state = free_exporter,
};
