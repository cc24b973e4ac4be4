/* SPDX-License-Identifier: MIT */
#include <fnmatch.h>

#include "state/apps/internal.h"

#define EVENT_ID_LIMIT (1U << 20)
/* A CPU may never have another event, so spans are not held up for longer than this. */
#define GAP_LIMIT_NS NS_PER_S
#define PAYLOAD_BYTES (32U << 20)
#define MAPPING_BYTES (32U << 20)
#define STACK_BYTES (32U << 20)

/* lttng_ust_dl:dlclose is not here: it comes with every call, whether or not that unloads. */
static const struct {
	const char *name;
	enum role role;
} roles[] = {
	{ "lttng_ust_statedump:bin_info", ROLE_MAP },
	{ "lttng_ust_statedump:soinfo", ROLE_MAP },
	{ "ust_baddr_statedump:soinfo", ROLE_MAP },
	{ "lttng_ust_lib:load", ROLE_MAP },
	{ "lttng_ust_dl:dlopen", ROLE_MAP },
	{ "lttng_ust_dl:dlmopen", ROLE_MAP },
	{ "ust_baddr:push", ROLE_MAP },
	{ "lttng_ust_statedump:build_id", ROLE_BUILD_ID },
	{ "lttng_ust_lib:build_id", ROLE_BUILD_ID },
	{ "lttng_ust_dl:build_id", ROLE_BUILD_ID },
	{ "lttng_ust_lib:unload", ROLE_UNMAP },
	{ "lttng_ust_cyg_profile:func_entry", ROLE_FUNCTION_ENTRY },
	{ "lttng_ust_cyg_profile:func_exit", ROLE_FUNCTION_EXIT },
	{ "lttng_ust_cyg_profile_fast:func_entry", ROLE_FUNCTION_ENTRY },
	{ "lttng_ust_cyg_profile_fast:func_exit", ROLE_FUNCTION_EXIT },
	{ "tracetop_counter:created", ROLE_COUNTER_CREATED },
	{ "tracetop_counter:report", ROLE_COUNTER_REPORT },
	{ "tracetop_counter:destroyed", ROLE_COUNTER_DESTROYED },
};

static uint8_t edges_of(const char *span, const char *name)
{
	g_auto(GStrv) ends = g_strsplit(span, ",", 2);

	if (g_strv_length(ends) != 2)
		return 0;
	return (fnmatch(ends[0], name, 0) ? 0 : SPAN_BEGINS) |
	       (fnmatch(ends[1], name, 0) ? 0 : SPAN_ENDS);
}

static struct kind *kind_named(struct apps *apps, const char *name)
{
	struct kind *kind = g_hash_table_lookup(apps->kinds_by_name, name);

	if (kind)
		return kind;
	kind = g_new0(struct kind, 1);
	kind->serial = g_hash_table_size(apps->kinds_by_name);
	kind->name = label_new(name);
	for (size_t i = 0; i < G_N_ELEMENTS(roles); i++)
		if (!strcmp(name, roles[i].name))
			kind->role = roles[i].role;
	for (uint32_t i = 0; i < apps->span_count; i++) {
		uint8_t edges = edges_of(apps->span_names[i], name);

		if (edges && !kind->edges)
			kind->edges = g_new0(uint8_t, apps->span_count);
		if (edges)
			kind->edges[i] = edges;
	}
	g_hash_table_insert(apps->kinds_by_name, kind->name, kind);
	return kind;
}

static void kind_free(void *data)
{
	struct kind *kind = data;

	label_unref(kind->name);
	g_free(kind->edges);
	g_free(kind);
}

static G_GNUC_NO_INLINE const struct kind *learn_kind(struct state *state, uint32_t id)
{
	struct apps *apps = state->apps;
	const char *name = state_name(state, NAME_EVENT, id);

	if (!name || id >= EVENT_ID_LIMIT)
		return apps->folded_kind;
	if (id >= apps->kind_capacity) {
		uint32_t capacity = 1U << g_bit_storage(id | 255);

		apps->kinds = g_renew(struct kind *, apps->kinds, capacity);
		while (apps->kind_capacity < capacity)
			apps->kinds[apps->kind_capacity++] = NULL;
	}
	return apps->kinds[id] = kind_named(apps, name);
}

static struct emitter kernel_emitter(struct state *state, const struct event *event)
{
	const struct cpu *cpu = event->cpu < CPU_LIMIT ? state->cpus[event->cpu] : NULL;
	bool known = cpu && cpu->known;
	struct thread *thread = known ? cpu->current : NULL;
	int32_t told = ID_UNKNOWN;

	if (event->type == EVENT_SWITCH)
		told = event->sw.prev_tid;
	else if (event->type == EVENT_TRACEPOINT && event->task.tid > 0)
		told = event->task.tid;
	if (told != ID_UNKNOWN && (!thread || thread->tid != told)) {
		thread = told ? intmap_get(&state->threads, (uint32_t)told) : NULL;
		known = !told;
	}
	if (thread)
		return owners_of_thread(state, thread);
	return (struct emitter){ known ? state->apps->idle : state->apps->unknown, NULL };
}

static void follow_binaries(struct apps *apps, struct app_process *process, enum role role)
{
	if (role == ROLE_MAP)
		mappings_add(&process->mappings, &apps->fields, &apps->mapping_bytes);
	else if (role == ROLE_BUILD_ID)
		mappings_set_build_id(process->mappings, &apps->fields);
	else
		mappings_remove(&process->mappings, &apps->fields);
}

static G_GNUC_NO_INLINE void play_role(struct state *state, struct emitter emitter, enum role role,
				       const struct event *event)
{
	struct apps *apps = state->apps;

	payload_decode(&apps->fields, event);
	switch (role) {
	case ROLE_MAP:
	case ROLE_BUILD_ID:
	case ROLE_UNMAP:
		/* Without a pid, one owner may stand for many address spaces. */
		if (emitter.process->process || event->app.local_pid > 0)
			follow_binaries(apps, emitter.process, role);
		break;
	case ROLE_FUNCTION_ENTRY:
		if (emitter.thread)
			spans_enter_function(state, emitter,
					     payload_integer(&apps->fields, "addr"));
		break;
	case ROLE_FUNCTION_EXIT:
		if (emitter.thread)
			spans_exit_function(state, emitter, payload_integer(&apps->fields, "addr"));
		break;
	default:
		counters_take_event(state, emitter.process, role, event, &apps->fields);
	}
}

static G_GNUC_NO_INLINE void end_gap(struct apps *apps, uint16_t cpu)
{
	if (!intmap_remove(&apps->gaps, cpu))
		return;
	apps->losses++;
	if (!apps->gaps.count)
		apps->gaps_end_ns = 0;
}

void apps_event(struct state *state, const struct event *event)
{
	struct apps *apps = state->apps;
	bool is_app = event->type == EVENT_APP;

	if (G_UNLIKELY(event->type == EVENT_COUNTER))
		counters_sample(state, event->counter);
	if (G_UNLIKELY(!event->name || (event->flags & EVENT_UNCOUNTED && !is_app)))
		return;

	const struct kind *kind =
		event->name < apps->kind_capacity ? apps->kinds[event->name] : NULL;

	if (G_UNLIKELY(!kind))
		kind = learn_kind(state, event->name);

	if (G_UNLIKELY(apps->gaps.count) && event->type >= EVENT_APP)
		end_gap(apps, event->cpu);

	struct emitter emitter =
		is_app ? owners_of_app_event(state, event) : kernel_emitter(state, event);

	if (G_UNLIKELY(kind->role && is_app))
		play_role(state, emitter, kind->role, event);
	if (G_UNLIKELY(kind->edges && emitter.thread))
		spans_mark(state, emitter, kind);
	if (G_LIKELY(!(event->flags & EVENT_UNCOUNTED)))
		events_count(apps, emitter.process, kind, event);
}

static void turn(struct apps *apps, bool counts)
{
	events_turn(apps, counts);
	span_rows_turn(apps, counts);
	counters_turn(apps, counts);
	owners_sweep(apps);
}

void apps_begin(struct state *state)
{
	apps_lose(state);
	owners_settle(state);
	turn(state->apps, false);
	counters_begin(state->apps->counters);
}

void apps_lose(struct state *state)
{
	state->apps->losses++;
}

/* A thread that moves to that CPU and back could lose an end and the next begin there. */
void apps_miss(struct state *state, uint16_t cpu)
{
	apps_lose(state);
	if (cpu >= CPU_LIMIT)
		return;
	intmap_put(&state->apps->gaps, cpu, state);
	state->apps->gaps_end_ns = state->now_ns + GAP_LIMIT_NS;
}

static struct app_report *make_report(struct state *state, enum period period)
{
	struct app_report *report = g_new0(struct app_report, 1);

	report->bytes = sizeof(*report);
	counters_report(state, period, report);
	events_report(state, period, report);
	span_rows_report(state, period, report);
	if (!report->counter_count && !report->event_count && !report->span_count)
		g_clear_pointer(&report, app_report_free);
	return report;
}

struct app_report *apps_end_interval(struct state *state)
{
	owners_settle(state);
	span_rows_locate(state->apps);

	struct app_report *report = make_report(state, PERIOD_INTERVAL);

	turn(state->apps, state->config.keep_totals);
	return report;
}

struct app_report *apps_totals(struct state *state)
{
	return make_report(state, PERIOD_TOTAL);
}

static void place_clear(struct code_place *place)
{
	label_unref(place->binary);
	label_unref(place->build_id);
}

void app_report_free(struct app_report *report)
{
	if (!report)
		return;
	for (uint32_t i = 0; i < report->counter_count; i++) {
		label_unref(report->counters[i].provider);
		label_unref(report->counters[i].name);
	}
	for (uint32_t i = 0; i < report->event_count; i++) {
		struct event_record *record = &report->events[i];

		label_unref(record->name);
		for (uint32_t j = 0; j < record->stats_count; j++)
			label_unref(record->stats[j].name);
		g_free(record->stats);
		g_free(record->last);
		place_clear(&record->place);
	}
	for (uint32_t i = 0; i < report->span_count; i++) {
		label_unref(report->spans[i].name);
		place_clear(&report->spans[i].function);
		hist_clear(&report->spans[i].time);
	}
	g_free(report->counters);
	g_free(report->events);
	g_free(report->spans);
	g_free(report);
}

struct apps *apps_new(const struct state_config *config)
{
	struct apps *apps = g_new0(struct apps, 1);

	apps->config = config;
	apps->span_count = config->spans ? g_strv_length(config->spans) : 0;
	apps->span_names = g_new(char *, apps->span_count);
	for (uint32_t i = 0; i < apps->span_count; i++)
		apps->span_names[i] = label_new(config->spans[i]);
	apps->kinds_by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, kind_free);
	apps->folded_kind = kind_named(apps, FOLDED_NAME);
	CDS_INIT_LIST_HEAD(&apps->active_events);
	CDS_INIT_LIST_HEAD(&apps->resting_events);
	CDS_INIT_LIST_HEAD(&apps->active_spans);
	CDS_INIT_LIST_HEAD(&apps->resting_spans);
	apps->counters = counters_new();
	apps->payload_bytes.left = PAYLOAD_BYTES;
	apps->mapping_bytes.left = MAPPING_BYTES;
	apps->stack_bytes.left = STACK_BYTES;
	owners_init(apps);
	return apps;
}

void apps_free(struct apps *apps)
{
	owners_clear(apps);
	counters_free(apps->counters);
	for (uint32_t i = 0; i < apps->span_count; i++)
		label_unref(apps->span_names[i]);
	g_free(apps->span_names);
	g_hash_table_unref(apps->kinds_by_name);
	g_free(apps->kinds);
	intmap_clear(&apps->gaps, NULL);
	g_free(apps);
}
