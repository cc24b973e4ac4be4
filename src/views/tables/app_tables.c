/* SPDX-License-Identifier: MIT */
/* The tables of application data: counters, events and spans. */
#include <inttypes.h>

#include "base/hash.h"
#include "symbols/symbols.h"
#include "views/tables/groups.h"
#include "views/tables/span_cause.h"

/* Each record starts with a struct app_owner. `id_of` is unique among one owner's records. */
static void add_records(struct rows *rows, const void *records, uint32_t count, size_t size,
			uint64_t (*id_of)(const void *record))
{
	struct process_filter filter;

	process_filter_init(&filter, rows);
	for (uint32_t i = 0; i < count; i++) {
		const struct app_owner *owner = (const void *)((const char *)records + i * size);
		uint64_t owner_id =
			owner->process_id ? owner->process_id
					  : hash_mix(id_of_text(owner->comm), (uint32_t)owner->pid);

		if (process_filter_has(&filter, owner->process_id, owner->selected))
			row_set_process(rows_add(rows, hash_mix(owner_id, id_of(owner)), owner),
					owner->process_id, owner->pid, owner->comm);
	}
	process_filter_clear(&filter);
}

static GETTER(get_counter_value)
{
	return value_signed(row->counter->value);
}

static GETTER(get_counter_delta)
{
	return row->counter->has_delta ? value_signed(row->counter->delta) : value_unknown();
}

static GETTER(get_counter_rate)
{
	const struct counter_record *counter = row->counter;
	double length_ns = (double)(rows->snapshot->end_ns - rows->snapshot->start_ns);

	if (!counter->has_delta)
		return value_unknown();
	return value_rate(rows,
			  (double)counter->delta *
				  (counter->delta_ns ? length_ns / (double)counter->delta_ns : 1));
}

static const struct column owner_columns[] = {
	PID_COLUMN,
	COLUMN("comm", "COMMAND", UNIT_TEXT, "The process's name", .get = get_name,
	       .flags = COLUMN_NAMES, .drop = 2),
	{ 0 },
};

static const struct column counter_columns[] = {
	COLUMN("provider", "PROVIDER", UNIT_TEXT, "The counter's provider",
	       READ(get_text, struct counter_record, provider), .width = 10,
	       .flags = COLUMN_NAMES | COLUMN_GROWS, .drop = 3),
	COLUMN("name", "COUNTER", UNIT_TEXT, "The counter's name",
	       READ(get_text, struct counter_record, name), .width = 12,
	       .flags = COLUMN_NAMES | COLUMN_GROWS),
	COLUMN("value", "VALUE", UNIT_NUMBER, "Its value at the end", .get = get_counter_value),
	COLUMN("delta", "CHANGE", UNIT_NUMBER, "By how much it changed", .get = get_counter_delta,
	       .width = 9, .drop = 4),
	COLUMN("rate", "RATE/s", UNIT_RATE, "Its change a second", .get = get_counter_rate,
	       .drop = 1),
	COLUMN("exited", "GONE", UNIT_FLAG,
	       "Whether its process or library is gone, and the value final", .get = get_exited,
	       .drop = 5),
	{ 0 },
};

static uint64_t counter_id(const void *record)
{
	return ((const struct counter_record *)record)->id;
}

static void build_counters(struct rows *rows)
{
	const struct app_report *apps = rows->snapshot->apps;

	if (apps)
		add_records(rows, apps->counters, apps->counter_count, sizeof(*apps->counters),
			    counter_id);
	for (uint32_t i = 0; i < rows->count; i++) {
		rows->row[i].id = rows->row[i].counter->id;
		rows->row[i].exited = rows->row[i].counter->exited;
	}
}

static uint64_t counters_left_out(const struct snapshot *snapshot)
{
	return snapshot->apps ? snapshot->apps->counters_left_out : 0;
}

const struct table table_counters = {
	.name = "counters",
	.help = "process and counter",
	.columns = COLUMN_SETS(owner_columns, counter_columns),
	.sort = "rate",
	.brief = "pid comm provider name value delta rate exited",
	.application = true,
	.build = build_counters,
	.left_out = counters_left_out,
};

static GETTER(get_last)
{
	const struct event_record *event = row->event;

	return event->has_last ? value_fields(event->last, event->last_count) : value_unknown();
}

static GETTER(get_source)
{
	if (!rows->symbols || !row->event->place.binary)
		return value_unknown();
	return value_text(
		rows_keep_and_free(rows, symbols_source_line(rows->symbols, &row->event->place)));
}

static GETTER(get_function)
{
	if (!rows->symbols || !row->event->place.binary)
		return value_unknown();
	return value_text(
		rows_keep_and_free(rows, symbols_function(rows->symbols, &row->event->place)));
}

/* Events lost in an application's rings do not set `incomplete`, which is about the kernel. */
static struct value marked_by_loss(const struct rows *rows, struct value value)
{
	value.certainty = rows->snapshot->lost_events ? AT_LEAST : CERTAIN;
	return value;
}

static GETTER(get_count)
{
	return marked_by_loss(rows, get_u64(rows, row, arg));
}

static GETTER(get_count_rate)
{
	return marked_by_loss(rows, get_rate(rows, row, arg));
}

#define EVENT(getter, member) READ(getter, struct event_record, member)

static const struct column event_columns[] = {
	COLUMN("name", "EVENT", UNIT_TEXT, "The event's name", EVENT(get_text, name), .width = 22,
	       .flags = COLUMN_NAMES | COLUMN_GROWS),
	COLUMN("count", "COUNT", UNIT_COUNT, "Times emitted", EVENT(get_count, count)),
	COLUMN("rate", "RATE/s", UNIT_RATE, "Times emitted, a second", EVENT(get_count_rate, count),
	       .drop = 1),
	COLUMN("last_ns", "WHEN", UNIT_MOMENT, "When the newest was emitted",
	       EVENT(get_nonzero, last_ns), .drop = 6),
	COLUMN("last", "LAST", UNIT_TREE, "The newest payload", .get = get_last,
	       .flags = COLUMN_GROWS, .drop = 3),
	COLUMN("fields", "FIELDS", UNIT_TREE, "The minimum, mean and maximum of its numeric fields",
	       .nested = &table_fields, .flags = COLUMN_GROWS, .drop = 7),
	COLUMN("function", "FUNCTION", UNIT_TEXT, "The function that emitted the newest",
	       .get = get_function, .drop = 6),
	COLUMN("source", "SOURCE", UNIT_PATH, "The source line that emitted the newest",
	       .get = get_source, .flags = COLUMN_GROWS, .drop = 5),
	{ 0 },
};

static uint64_t event_id(const void *record)
{
	return id_of_text(((const struct event_record *)record)->name);
}

static void build_events(struct rows *rows)
{
	const struct app_report *apps = rows->snapshot->apps;

	if (apps)
		add_records(rows, apps->events, apps->event_count, sizeof(*apps->events), event_id);
}

const struct table table_events = {
	.name = "events",
	.help = "process and event name",
	.columns = COLUMN_SETS(owner_columns, event_columns),
	.sort = "count",
	.brief = "pid comm name count rate last",
	.application = true,
	.build = build_events,
};

static GETTER(get_extreme)
{
	const struct field_stats *stats = row->data;

	return stats->count ? value_of_field(arg ? &stats->max : &stats->min) : value_unknown();
}

static GETTER(get_field_mean)
{
	const struct field_stats *stats = row->data;

	return stats->count ? value_real(stats->sum / (double)stats->count) : value_unknown();
}

static const struct column field_columns[] = {
	COLUMN("name", "FIELD", UNIT_TEXT, "The field's name", .get = get_name,
	       .flags = COLUMN_NAMES | COLUMN_GROWS),
	COLUMN("min", "MIN", UNIT_NUMBER, "Its least value", .get = get_extreme),
	COLUMN("mean", "MEAN", UNIT_NUMBER, "Its mean", .get = get_field_mean),
	COLUMN("max", "MAX", UNIT_NUMBER, "Its greatest value", .get = get_extreme, .arg = true),
	COLUMN("count", "COUNT", UNIT_COUNT, "How many values those are of",
	       READ(get_u64, struct field_stats, count), .drop = 1),
	{ 0 },
};

static void expand_fields(struct rows *rows, const struct row *parent)
{
	for (uint32_t i = 0; i < parent->event->stats_count; i++) {
		const struct field_stats *stats = &parent->event->stats[i];

		rows_add(rows, hash_mix(parent->id, id_of_text(stats->name)), stats)->name =
			stats->name;
	}
}

const struct table table_fields = {
	.name = "fields",
	.help = "numeric field of an event",
	.columns = COLUMN_SETS(field_columns),
	.brief = "name min mean max count",
	.parent = &table_events,
	.expand = expand_fields,
	.summary = "name min mean max",
};

static struct value name_of_span(struct rows *rows, const struct span_record *span)
{
	if (span->name)
		return value_text(span->name);
	if (rows->symbols)
		return value_text(
			rows_keep_and_free(rows, symbols_function(rows->symbols, &span->function)));
	return value_text(
		rows_keep_and_free(rows, g_strdup_printf("0x%" PRIx64, span->function.offset)));
}

static GETTER(get_span_name)
{
	return name_of_span(rows, row->span);
}

#define PART(type, member, key, heading, help, needs_, drop_)                                     \
	COLUMN(key, heading, UNIT_NS, help, READ(get_u64, type, parts.member), .needs = (needs_), \
	       .drop = (drop_))
#define PART_COLUMNS(type)                                                                         \
	PART(type, run_ns, "run_ns", "RUN", "Of that, time on a CPU", CAPABILITY_SCHED, 2),        \
		PART(type, wait_ns, "wait_ns", "WAIT", "Of that, time waiting for a CPU",          \
		     CAPABILITY_SCHED | CAPABILITY_WAKEUPS, 2),                                    \
		PART(type, sleep_ns, "sleep_ns", "SLEEP", "Of that, time asleep",                  \
		     CAPABILITY_SCHED, 3),                                                         \
		PART(type, blocked_ns, "blocked_ns", "BLOCKED",                                    \
		     "Of that, time in uninterruptible sleep", CAPABILITY_SCHED, 4),               \
		PART(type, unknown_ns, "unknown_ns", "UNKNOWN", "Of that, time in no known state", \
		     0, 7)

#define HELD_UP_COLUMN(type)                                                                             \
	PART(type, held_up_ns, "held_up_ns", "HELD UP",                                                  \
	     "Of the time asleep and blocked, that in sleeps of 1 ms or more that another thread ended", \
	     CAPABILITY_SCHED | CAPABILITY_WAKEUPS, 2)

#define SPAN(getter, member) READ(getter, struct span_record, member)

static const struct column span_columns[] = {
	COLUMN("name", "SPAN", UNIT_TEXT, "Its first and last event, or its function",
	       .get = get_span_name, .width = 18, .flags = COLUMN_NAMES | COLUMN_GROWS),
	COLUMN("count", "COUNT", UNIT_COUNT, "How many ended", SPAN(get_count, time.count)),
	COLUMN("rate", "RATE/s", UNIT_RATE, "How many ended, a second",
	       SPAN(get_count_rate, time.count), .drop = 6),
	COLUMN("mean_ns", "MEAN", UNIT_NS, "The mean duration", SPAN(get_mean, time), .width = 6,
	       .drop = 6),
	COLUMN("p50_ns", "p50", UNIT_NS, "The median duration", SPAN(get_p50, time), .width = 6,
	       .drop = 3),
	COLUMN("p99_ns", "p99", UNIT_NS, "The duration that 99% do not exceed", SPAN(get_p99, time),
	       .width = 6),
	COLUMN("max_ns", "MAX", UNIT_NS, "The longest", SPAN(get_max, time), .width = 6, .drop = 1),
	COLUMN("total_ns", "TOTAL", UNIT_NS, "The time in all of them",
	       SPAN(get_count, time.total_ns), .drop = 5),
	PART_COLUMNS(struct span_record),
	COLUMN("slowest", "SLOWEST", UNIT_TREE, "The slowest ones", .nested = &table_slowest,
	       .flags = COLUMN_GROWS, .drop = 8),
	HELD_UP_COLUMN(struct span_record),
	{ 0 },
};

static uint64_t span_id(const void *record)
{
	const struct span_record *span = record;

	return span->name ? id_of_text(span->name)
			  : hash_mix(id_of_text(span->function.binary), span->function.offset);
}

static void build_spans(struct rows *rows)
{
	const struct app_report *apps = rows->snapshot->apps;

	if (apps)
		add_records(rows, apps->spans, apps->span_count, sizeof(*apps->spans), span_id);
}

const struct table table_spans = {
	.name = "spans",
	.help = "process and span",
	.columns = COLUMN_SETS(owner_columns, span_columns),
	.sort = "total_ns",
	.brief = "pid comm count p50_ns p99_ns max_ns run_ns wait_ns sleep_ns blocked_ns name",
	.application = true,
	.build = build_spans,
};

static GETTER(get_cause)
{
	return value_text(rows_keep_and_free(rows, span_cause(rows->snapshot, row->instance)));
}

static GETTER(get_text_line)
{
	const char *text = row->instance->text;
	GString *line = text ? g_string_new(NULL) : NULL;

	for (; text && *text; text++)
		if (!g_ascii_isspace(*text))
			g_string_append_c(line, *text);
		else if (line->len && text[1] && !g_ascii_isspace(text[1]))
			g_string_append_c(line, ' ');
	return value_text(line ? rows_keep_and_free(rows, g_string_free(line, false)) : NULL);
}

static const struct column slowest_columns[] = {
	TID_COLUMN("The thread that it ran on"),
	COMM_COLUMN("That thread's name"),
	COLUMN("start_ns", "START", UNIT_MOMENT, "When it began",
	       READ(get_u64, struct span_instance, start_ns), .drop = 5),
	COLUMN("duration_ns", "LENGTH", UNIT_NS, "How long it took",
	       READ(get_u64, struct span_instance, duration_ns)),
	PART_COLUMNS(struct span_instance),
	HELD_UP_COLUMN(struct span_instance),
	COLUMN("holder_tid", "HOLDER", UNIT_ID, "The thread that ended the longest of those sleeps",
	       READ(get_actor_tid, struct span_instance, holder), .drop = 7),
	COLUMN("cause", "CAUSE", UNIT_TEXT, "Where most of its time went, and because of whom",
	       .get = get_cause, .width = 30, .flags = COLUMN_GROWS, .drop = 1),
	COLUMN("line", "TEXT", UNIT_TEXT, "Its text on one line", .get = get_text_line, .width = 30,
	       .flags = COLUMN_NAMES | COLUMN_GROWS),
	COLUMN("text", "EXACT", UNIT_TEXT,
	       "What it was about, from its events' strings: its query, say",
	       READ(get_text, struct span_instance, text), .width = 30,
	       .flags = COLUMN_NAMES | COLUMN_GROWS),
	{ 0 },
};

static void expand_slowest(struct rows *rows, const struct row *parent)
{
	for (uint32_t i = 0; i < parent->span->slowest_count; i++) {
		const struct span_instance *instance = &parent->span->slowest[i];
		struct row *row =
			rows_add(rows, hash_mix(instance->thread.id, instance->start_ns), instance);

		row_set_process(row, parent->process_id, parent->pid, NULL);
		row_set_actor(row, &instance->thread);
	}
}

const struct table table_slowest = {
	.name = "slowest",
	.help = "slow instance of a span, slowest first",
	.columns = COLUMN_SETS(slowest_columns),
	.brief = "tid comm start_ns duration_ns run_ns wait_ns sleep_ns blocked_ns",
	.parent = &table_spans,
	.expand = expand_slowest,
	.summary = "duration_ns",
};

/* It starts with the instance, so the columns of table_slowest can read it. */
struct slow_span {
	struct span_instance instance;
	const struct span_record *span;
};

static GETTER(get_slow_span_name)
{
	return name_of_span(rows, ((const struct slow_span *)row->data)->span);
}

static const struct column slow_span_columns[] = {
	PID_COLUMN,
	COLUMN("name", "SPAN", UNIT_TEXT, "Its first and last event, or its function",
	       .get = get_slow_span_name, .width = 18, .flags = COLUMN_NAMES | COLUMN_GROWS,
	       .drop = 6),
	{ 0 },
};

static void add_slow_spans(struct rows *rows, const struct span_record *span)
{
	for (uint32_t i = 0; i < span->slowest_count; i++) {
		const struct span_instance *instance = &span->slowest[i];
		struct slow_span *slow = rows_alloc(rows, sizeof(*slow));
		uint64_t id =
			hash_mix(hash_mix(span_id(span), instance->thread.id), instance->start_ns);
		struct row *row = rows_add(rows, id, slow);

		*slow = (struct slow_span){ *instance, span };
		row_set_process(row, span->owner.process_id, span->owner.pid, NULL);
		row_set_actor(row, &instance->thread);
	}
}

static void build_slow_spans(struct rows *rows)
{
	const struct app_report *apps = rows->snapshot->apps;
	struct process_filter filter;

	process_filter_init(&filter, rows);
	for (uint32_t i = 0; apps && i < apps->span_count; i++) {
		const struct span_record *span = &apps->spans[i];

		if (rows->scope.kind == SCOPE_SPAN
			    ? span->owner.selected && span_id(span) == rows->scope.id
			    : process_filter_has(&filter, span->owner.process_id,
						 span->owner.selected))
			add_slow_spans(rows, span);
	}
	process_filter_clear(&filter);
}

const struct table table_slow_spans = {
	.name = "slow_spans",
	.help = "slow instance of a span, at most 5 for each process and span",
	.columns = COLUMN_SETS(slow_span_columns, slowest_columns),
	.sort = "duration_ns",
	.brief = "tid comm duration_ns run_ns wait_ns held_up_ns cause line",
	.application = true,
	.detail = true,
	.build = build_slow_spans,
};
