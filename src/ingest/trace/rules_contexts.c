/* SPDX-License-Identifier: MIT */
/* What any event may carry beside its payload, and the events of applications. */
#include "base/clock.h"
#include "ingest/trace/rules.h"

/* The inode of the machine's own pid namespace, on every kernel. */
#define ROOT_PID_NS 0xeffffffcU
/* Between switches, a CPU's perf counters are passed on this often. */
#define COUNTER_PERIOD_NS NS_PER_MS

struct contexts {
	rule_fn *apply; /* the class's own */
	struct ctf_ref cpu, tid, local_tid, pid, ppid, comm;
	struct ctf_ust_class ust;
	uint32_t counter_count;
	struct {
		struct ctf_ref ref;
		uint32_t id;
	} counters[PERF_COUNTER_LIMIT];
};

/* LTTng's "page_fault" is perf's "page-faults". */
static char *counter_name(const char *prefix, const char *context)
{
	char *name = g_strconcat(prefix, context, strcmp(context, "page_fault") ? "" : "s", NULL);

	return g_strdelimit(name, "_", '-');
}

static bool counter_id(struct translator *translator, const char *name, struct batch *batch,
		       uint32_t *id)
{
	void *found;

	if (g_hash_table_lookup_extended(translator->perf_ids, name, NULL, &found)) {
		*id = GPOINTER_TO_UINT(found);
		return true;
	}
	*id = g_hash_table_size(translator->perf_ids);
	if (*id == PERF_COUNTER_LIMIT) {
		source_notice(translator->host, "perf counters",
			      "only the trace's first %d perf counters are shown",
			      PERF_COUNTER_LIMIT);
		return false;
	}
	g_hash_table_insert(translator->perf_ids, g_strdup(name), GUINT_TO_POINTER(*id));
	batch_add_name(batch, NAME_PERF, *id, name, strlen(name));
	return true;
}

static void find_counters(const struct rule *rule, const struct ctf_event_class *class,
			  struct contexts *contexts, struct batch *batch)
{
	const struct ctf_layout *layout = class->scopes[CTF_STREAM_CONTEXT];
	bool beside_kernel = !rule->origin->kernel && rule->translator->reference->kernel;

	for (uint32_t i = 0; layout && i < layout->root.member_count; i++) {
		struct ctf_ref ref = ctf_layout_member(layout, CTF_STREAM_CONTEXT, i);
		const char *context = ref.type->name;
		g_autofree char *name = NULL;
		uint32_t id;

		if (!ref.integer || !g_str_has_prefix(context, "perf_"))
			continue;
		context += g_str_has_prefix(context, "perf_thread_") ? strlen("perf_thread_")
			   : g_str_has_prefix(context, "perf_cpu_")  ? strlen("perf_cpu_")
								     : strlen("perf_");
		/* The kernel's trace may count the same thing. */
		name = counter_name(beside_kernel ? "thread-" : "", context);
		if (contexts->counter_count < PERF_COUNTER_LIMIT &&
		    counter_id(rule->translator, name, batch, &id)) {
			contexts->counters[contexts->counter_count].ref = ref;
			contexts->counters[contexts->counter_count++].id = id;
		}
	}
}

static void add_counters(const struct contexts *contexts, const struct ctf_record *record,
			 struct batch *batch, int32_t tid)
{
	for (uint32_t i = 0; i < contexts->counter_count; i++) {
		struct event *event = batch_add(batch, EVENT_PERF);

		event->perf.id = contexts->counters[i].id;
		event->perf.tid = tid;
		event->perf.count = ctf_int(record, &contexts->counters[i].ref, 0);
	}
}

static void describe(const struct rule *rule, const struct ctf_record *record, struct batch *batch,
		     struct cpu_track *track, int32_t tid)
{
	const struct contexts *contexts = rule->contexts;
	struct task_info *info = facts_new(batch, tid, record, &contexts->comm);

	/* perf gives the process in its own pid namespace. */
	if (ctf_int(record, &contexts->local_tid, tid) == tid)
		info->pid = ctf_int(record, &contexts->pid, ID_UNKNOWN);
	info->ppid = ctf_int(record, &contexts->ppid, ID_UNKNOWN);
	info->cpu = batch->cpu;
	if (tid || tid != track->tid) {
		batch_add(batch, tid == track->tid ? EVENT_THREAD : EVENT_CURRENT)->thread = info;
		follow_last_event(rule->translator, batch);
	}
	track->tid = tid;
	track->described = true;
	memcpy(track->comm, info->comm, COMM_SIZE);
}

static void follow_thread(const struct rule *rule, const struct ctf_record *record,
			  struct batch *batch, struct cpu_track *track)
{
	int32_t tid = ctf_int(record, &rule->contexts->tid, ID_UNKNOWN);
	const char *comm = ctf_comm(record, &rule->contexts->comm);

	if (tid < 0 || track->open_gaps)
		return;
	if (tid == track->tid) {
		if (!track->described || (comm && strncmp(comm, track->comm, COMM_SIZE - 1) != 0))
			describe(rule, record, batch, track, tid);
		return;
	}
	/* Just after a switch is traced, events still have the context of the thread that left. */
	if (track->tid == ID_UNKNOWN || !(rule->translator->capabilities & CAPABILITY_SCHED) ||
	    rule->type == EVENT_SYSCALL_ENTER || rule->type == EVENT_SYSCALL_EXIT)
		describe(rule, record, batch, track, tid);
}

static void apply_kernel(const struct rule *rule, const struct ctf_record *record,
			 struct batch *batch)
{
	const struct contexts *contexts = rule->contexts;
	uint64_t cpu = ctf_int(record, &contexts->cpu, batch->cpu);
	struct cpu_track *track;

	batch->cpu = cpu < CPU_LIMIT ? cpu : EVENT_NO_CPU;
	track = track_of(rule->translator, batch);
	if (batch->cpu != EVENT_NO_CPU) {
		follow_thread(rule, record, batch, track);
		if (contexts->counter_count &&
		    (rule->type == EVENT_SWITCH ||
		     batch->time_ns - track->counted_ns >= COUNTER_PERIOD_NS)) {
			/* The first count is what later ones grow from, and needs its CPU. */
			if (!track->counted_ns)
				batch_add(batch, EVENT_CPU)->value = true;
			track->counted_ns = batch->time_ns;
			add_counters(contexts, record, batch, ID_UNKNOWN);
		}
	}
	contexts->apply(rule, record, batch);
}

struct ctf_ref contexts_find_cpu(const struct ctf_event_class *class)
{
	struct ctf_ref ref = ctf_find_field(class, "perf_cpu");

	return ref.type ? ref : ctf_find_context(class, "cpu_id");
}

static struct ctf_ref find_either(const struct ctf_event_class *class, const char *context,
				  const char *fields)
{
	struct ctf_ref ref = ctf_find_context(class, context);

	return ref.type ? ref : rule_find(class, fields);
}

static void keep(struct rule *rule, const struct contexts *contexts, rule_fn *apply)
{
	rule->contexts = memcpy(ctf_pool_alloc(&rule->origin->trace->pool, sizeof(*contexts)),
				contexts, sizeof(*contexts));
	rule->apply = apply;
}

void contexts_bind_kernel(struct rule *rule, const struct ctf_event_class *class,
			  struct batch *batch)
{
	struct contexts contexts = {
		.apply = rule->apply,
		.cpu = contexts_find_cpu(class),
		.tid = find_either(class, "tid", "common_pid|perf_tid"),
		.local_tid = ctf_find_field(class, "perf_tid"),
		.pid = find_either(class, "pid", "perf_pid"),
		.ppid = ctf_find_context(class, "ppid"),
		.comm = ctf_find_context(class, "procname"),
	};

	find_counters(rule, class, &contexts, batch);
	if (contexts.cpu.integer || contexts.tid.integer || contexts.counter_count)
		keep(rule, &contexts, apply_kernel);
}

static void apply_app(const struct rule *rule, const struct ctf_record *record, struct batch *batch)
{
	const struct contexts *contexts = rule->contexts;
	bool beside_kernel = rule->translator->reference->kernel;
	struct event *event = rule_emit(rule, record, batch, EVENT_APP);

	ctf_ust_fill(&contexts->ust, record, beside_kernel ? ROOT_PID_NS : 0, event);
	if (beside_kernel && rule->origin->elsewhere) {
		event->app.foreign = true;
		event->cpu = EVENT_NO_CPU;
	}
	if (contexts->counter_count && event->app.local_tid > 0 && !event->app.foreign)
		add_counters(contexts, record, batch, event->app.local_tid);
}

void contexts_bind_app(struct rule *rule, const struct ctf_event_class *class, struct batch *batch)
{
	struct contexts contexts = { 0 };

	ctf_ust_bind(&contexts.ust, class);
	find_counters(rule, class, &contexts, batch);
	keep(rule, &contexts, apply_app);
}
