/* SPDX-License-Identifier: MIT */
#include "state/apps/app_tracker.h"

#include "base/clock.h"
#include "state/apps/app_counters.h"
#include "state/apps/app_events.h"
#include "state/apps/app_owners.h"
#include "state/apps/app_spans.h"
#include "state/apps/span_rows.h"
#include "state/apps/span_text.h"

#define EVENT_ID_LIMIT (1U << 20)
/* A CPU may never have another event, so spans are not held up for longer than this. */
#define GAP_LIMIT_NS NS_PER_S
#define PAYLOAD_BYTES (32U << 20)
#define MAPPING_BYTES (32U << 20)
#define STACK_BYTES (32U << 20)
#define TEXT_BYTES (32U << 20)
/* How many spans can be chosen while the capture runs. */
#define ADDED_SPAN_LIMIT 32

/* lttng_ust_dl:dlclose is not here: it comes with every call, whether or not that unloads. */
static const struct {
	const char *name;
	enum app_role role;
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

static void set_edges(struct apps *apps, struct app_event_name *name, uint32_t index)
{
	uint8_t edges = span_edges(apps->span_names[index], name->text);

	if (edges && !name->edges)
		name->edges = g_new0(uint8_t, apps->function_index);
	if (edges)
		name->edges[index] = edges;
}

static struct app_event_name *name_of_text(struct apps *apps, const char *text)
{
	struct app_event_name *name = g_hash_table_lookup(apps->names_by_text, text);

	if (name)
		return name;
	name = g_new0(struct app_event_name, 1);
	name->serial = g_hash_table_size(apps->names_by_text);
	name->text = label_new(text);
	for (size_t i = 0; i < G_N_ELEMENTS(roles); i++)
		if (!strcmp(text, roles[i].name))
			name->role = roles[i].role;
	for (uint32_t i = 0; i < apps->span_count; i++)
		set_edges(apps, name, i);
	g_hash_table_insert(apps->names_by_text, name->text, name);
	return name;
}

static void name_free(void *data)
{
	struct app_event_name *name = data;

	label_unref(name->text);
	g_free(name->edges);
	g_free(name);
}

static G_GNUC_NO_INLINE struct app_event_name *learn_name(struct apps *apps, uint32_t id)
{
	const char *text = name_table_find(&apps->tracker.model->names, NAME_EVENT, id);

	if (!text || id >= EVENT_ID_LIMIT)
		return apps->folded_name;
	if (id >= apps->name_capacity) {
		uint32_t capacity = 1U << g_bit_storage(id | 255);

		apps->names = g_renew(struct app_event_name *, apps->names, capacity);
		while (apps->name_capacity < capacity)
			apps->names[apps->name_capacity++] = NULL;
	}
	return apps->names[id] = name_of_text(apps, text);
}

static struct app_emitter kernel_emitter(struct apps *apps, const struct event *event)
{
	const struct cpu *cpu = cpu_find(apps->tracker.model, event->cpu);
	bool known = cpu && cpu->known;
	struct thread *thread = known ? cpu->current : NULL;
	int32_t tid = ID_UNKNOWN;

	if (event->type == EVENT_SWITCH)
		tid = event->sw.prev_tid;
	else if (event->type == EVENT_TRACEPOINT && event->task.tid > 0)
		tid = event->task.tid;
	if (tid != ID_UNKNOWN && (!thread || thread->task.tid != tid)) {
		thread = tid ? thread_lookup(apps->tracker.model, tid) : NULL;
		known = !tid;
	}
	if (thread)
		return owners_of_thread(apps, thread);
	return (struct app_emitter){ known ? apps->idle : apps->unknown, NULL };
}

static void follow_binaries(struct apps *apps, struct app_process *process, enum app_role role)
{
	if (role == ROLE_MAP)
		apps->tracker.model->left_out[LEFT_OUT_BINARIES] +=
			!mappings_add(&process->mappings, &apps->fields, &apps->mapping_bytes);
	else if (role == ROLE_BUILD_ID)
		mappings_set_build_id(process->mappings, &apps->fields);
	else
		mappings_remove(&process->mappings, &apps->fields);
}

static G_GNUC_NO_INLINE void apply_role(struct apps *apps, struct app_emitter emitter,
					enum app_role role, const struct event *event)
{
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
			spans_enter_function(apps, emitter, payload_integer(&apps->fields, "addr"));
		break;
	case ROLE_FUNCTION_EXIT:
		if (emitter.thread)
			spans_exit_function(apps, emitter, payload_integer(&apps->fields, "addr"));
		break;
	default:
		counters_take_event(apps, emitter.process, role, event, &apps->fields);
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

static G_GNUC_NO_INLINE void take_named(struct apps *apps, const struct event *event)
{
	bool is_app = event->type == EVENT_APP;

	if (G_UNLIKELY(event->flags & EVENT_UNCOUNTED && !is_app))
		return;

	struct app_event_name *name =
		event->name < apps->name_capacity ? apps->names[event->name] : NULL;

	if (G_UNLIKELY(!name))
		name = learn_name(apps, event->name);

	if (G_UNLIKELY(apps->gaps.count) && event_is(event->type, EVENT_CLASS_APP))
		end_gap(apps, event->cpu);

	struct app_emitter emitter =
		is_app ? owners_of_app_event(apps, event) : kernel_emitter(apps, event);

	if (G_UNLIKELY(name->role && is_app))
		apply_role(apps, emitter, name->role, event);
	if (G_UNLIKELY(name->text_use != TEXT_USE_NONE && is_app && emitter.thread))
		span_text_note(apps, emitter.thread, name, event);
	if (G_UNLIKELY(name->edges && emitter.thread))
		spans_mark(apps, emitter, name, event);
	if (G_LIKELY(!(event->flags & EVENT_UNCOUNTED)))
		events_count(apps, emitter.process, name, event);
}

static void next_interval(struct apps *apps, bool keep)
{
	events_next_interval(apps, keep);
	span_rows_next_interval(apps, keep);
	counters_next_interval(apps, keep);
	owners_sweep(apps);
}

static void on_named(void *self, struct cpu *cpu, const struct event *event)
{
	if (!cpu || !events_count_again(self, cpu->current, event))
		take_named(self, event);
}

static void on_name(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct apps *apps = self;
	const char *span = event->naming.text;
	GHashTableIter names;
	void *name;

	if (event->naming.space != NAME_SPAN || !span || apps->span_count == apps->function_index ||
	    g_strv_contains((const char *const *)apps->span_names, span))
		return;
	apps->span_names[apps->span_count] = label_new(span);
	g_hash_table_iter_init(&names, apps->names_by_text);
	while (g_hash_table_iter_next(&names, NULL, &name))
		set_edges(apps, name, apps->span_count);
	apps->span_count++;
	/* Events that are counted through this cache are not looked at for their edges. */
	memset(apps->recent_rows, 0, sizeof(apps->recent_rows));
}

static void on_counter(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	counters_sample(self, event->counter);
}

static void on_counters_missed(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	counters_miss(((struct apps *)self)->counters, event->value);
}

static void on_fork(void *self, struct cpu *cpu, const struct event *event)
{
	const struct thread *child = thread_find(tracker_model(self), event->thread->tid);

	if (child && cpu->current && thread_starts_process(child, cpu->current))
		owners_fork(self, thread_process(cpu->current), thread_process(child));
}

static void on_exec(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	const struct thread *thread = thread_find(tracker_model(self), event->exec.tid);

	if (thread)
		owners_exec(self, thread_process(thread));
}

/*
 * Events are missing from now up to the next one on that CPU. A thread that moves there and back
 * could lose both the end of a span and the next begin, so no span begins until the gap is over.
 */
static void on_dropped(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct apps *apps = self;

	apps->losses++;
	if (event->cpu >= CPU_LIMIT)
		return;
	intmap_put(&apps->gaps, event->cpu, apps);
	apps->gaps_end_ns = apps->tracker.model->now_ns + GAP_LIMIT_NS;
}

static void loss(void *self, enum loss_kind kind)
{
	((struct apps *)self)->losses += kind == LOSS_CPU_EVENTS;
}

static void begin(void *self)
{
	struct apps *apps = self;

	apps->losses++;
	owners_settle(apps);
	next_interval(apps, false);
	counters_begin(apps->counters);
}

static struct app_report *make_report(struct apps *apps, enum app_period period)
{
	struct app_report *report = g_new0(struct app_report, 1);

	report->bytes = sizeof(*report);
	counters_report(apps, period, report);
	events_report(apps, period, report);
	span_rows_report(apps, period, report);
	if (!report->counter_count && !report->event_count && !report->span_count &&
	    !report->counters_left_out)
		g_clear_pointer(&report, app_report_free);
	return report;
}

static void end_interval(void *self, struct snapshot *snapshot)
{
	struct apps *apps = self;

	owners_settle(apps);
	span_rows_locate(apps);
	snapshot->apps = make_report(apps, PERIOD_INTERVAL);
	snapshot->bytes += snapshot->apps ? snapshot->apps->bytes : 0;
	next_interval(apps, apps->tracker.model->config.keep_totals);
}

static void totals(void *self, struct snapshot *snapshot)
{
	snapshot->apps = make_report(self, PERIOD_TOTAL);
}

static void init(void *self)
{
	struct apps *apps = self;
	const struct state_config *config = &apps->tracker.model->config;

	apps->span_count = config->spans ? g_strv_length(config->spans) : 0;
	apps->function_index = apps->span_count + ADDED_SPAN_LIMIT;
	apps->span_names = g_new0(char *, apps->function_index + 1);
	for (uint32_t i = 0; i < apps->span_count; i++)
		apps->span_names[i] = label_new(config->spans[i]);
	apps->names_by_text = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, name_free);
	apps->folded_name = name_of_text(apps, FOLDED_NAME);
	CDS_INIT_LIST_HEAD(&apps->active_events);
	CDS_INIT_LIST_HEAD(&apps->idle_events);
	CDS_INIT_LIST_HEAD(&apps->active_spans);
	CDS_INIT_LIST_HEAD(&apps->idle_spans);
	apps->counters = counters_new();
	apps->payload_bytes.left = PAYLOAD_BYTES;
	apps->mapping_bytes.left = MAPPING_BYTES;
	apps->stack_bytes.left = STACK_BYTES;
	apps->text_bytes.left = TEXT_BYTES;
	owners_init(apps);
}

static void clear(void *self)
{
	struct apps *apps = self;

	owners_clear(apps);
	counters_free(apps->counters);
	for (uint32_t i = 0; i < apps->span_count; i++)
		label_unref(apps->span_names[i]);
	g_free(apps->span_names);
	g_hash_table_unref(apps->names_by_text);
	g_free(apps->names);
	intmap_clear(&apps->gaps, NULL);
}

const struct tracker_ops app_tracker = {
	.size = sizeof(struct apps),
	.thread_size = sizeof(struct app_thread *),
	.events =
		(const struct subscription[]){
			{ EVENT_NAME, on_name, CPU_OPTIONAL },
			{ EVENT_COUNTER, on_counter, CPU_OPTIONAL },
			{ EVENT_COUNTERS_MISSED, on_counters_missed, CPU_OPTIONAL },
			{ EVENT_FORK, on_fork, CPU_REQUIRED },
			{ EVENT_EXEC, on_exec, CPU_OPTIONAL },
			{ EVENT_DROPPED, on_dropped, CPU_OPTIONAL },
			{ 0 },
		},
	.named_event = on_named,
	.init = init,
	.clear = clear,
	.end_batch = events_end_batch,
	.begin = begin,
	.loss = loss,
	.long_sleep_ended = spans_end_sleep,
	.end_interval = end_interval,
	.totals = totals,
	.keep_serials = owners_keep_serials,
	.program_ended = owners_end_program,
	.thread_removed = owners_remove_thread,
	.process_removed = owners_remove_process,
};
