/* SPDX-License-Identifier: MIT */
/* The contexts that any event may carry beside its payload, and LTTng-UST's events. */
#include "base/clock.h"
#include "ingest/trace/translator_internal.h"

/* The inode of the machine's own pid namespace, on every kernel. */
#define ROOT_PID_NS 0xeffffffcU
/* Between switches, a CPU's perf counters are emitted this often. */
#define COUNTER_PERIOD_NS NS_PER_MS

struct rule_contexts {
	rule_fn *apply; /* the class's own function, which runs after the contexts are read */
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

static bool counter_id(struct translator *translator, const char *name, struct trace_batch *batch,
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

static void find_counters(const struct trace_rule *rule, const struct ctf_event_class *class,
			  struct rule_contexts *contexts, struct trace_batch *batch)
{
	const struct ctf_layout *layout = class->scopes[CTF_STREAM_CONTEXT];
	bool beside_kernel = !rule->info->kernel && rule->translator->reference->kernel;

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
		/* The kernel's trace may have a counter of the same name. */
		name = counter_name(beside_kernel ? "thread-" : "", context);
		if (contexts->counter_count < PERF_COUNTER_LIMIT &&
		    counter_id(rule->translator, name, batch, &id)) {
			contexts->counters[contexts->counter_count].ref = ref;
			contexts->counters[contexts->counter_count++].id = id;
		}
	}
}

static void add_counters(const struct rule_contexts *contexts, const struct ctf_record *record,
			 struct trace_batch *batch, int32_t tid)
{
	for (uint32_t i = 0; i < contexts->counter_count; i++) {
		struct event *event = batch_add(batch, EVENT_PERF);

		event->perf.id = contexts->counters[i].id;
		event->perf.tid = tid;
		event->perf.count = ctf_int(record, &contexts->counters[i].ref, 0);
	}
}

static void describe(const struct trace_rule *rule, const struct ctf_record *record,
		     struct trace_batch *batch, struct translator_cpu *cpu_state, int32_t tid)
{
	const struct rule_contexts *contexts = rule->contexts;
	struct task_info *info = rule_new_task_info(batch, tid, record, &contexts->comm);

	/* perf gives the process in its own pid namespace. */
	if (ctf_int(record, &contexts->local_tid, tid) == tid)
		info->pid = ctf_int(record, &contexts->pid, ID_UNKNOWN);
	info->ppid = ctf_int(record, &contexts->ppid, ID_UNKNOWN);
	info->cpu = batch->cpu;
	if (tid || tid != cpu_state->tid) {
		batch_add(batch, tid == cpu_state->tid ? EVENT_THREAD : EVENT_CURRENT)->thread =
			info;
		follow_last_event(rule->translator, batch);
	}
	cpu_state->tid = tid;
	cpu_state->described = true;
	memcpy(cpu_state->comm, info->comm, COMM_SIZE);
}

static void follow_thread(const struct trace_rule *rule, const struct ctf_record *record,
			  struct trace_batch *batch, struct translator_cpu *cpu_state)
{
	int32_t tid = ctf_int(record, &rule->contexts->tid, ID_UNKNOWN);
	const char *comm = ctf_comm(record, &rule->contexts->comm);

	if (tid < 0 || cpu_state->open_gaps)
		return;
	if (tid == cpu_state->tid) {
		if (!cpu_state->described ||
		    (comm && strncmp(comm, cpu_state->comm, COMM_SIZE - 1) != 0))
			describe(rule, record, batch, cpu_state, tid);
		return;
	}
	/* Just after a switch is traced, events still have the context of the thread that left. */
	if (cpu_state->tid == ID_UNKNOWN || !(rule->translator->capabilities & CAPABILITY_SCHED) ||
	    rule->type == EVENT_SYSCALL_ENTER || rule->type == EVENT_SYSCALL_EXIT)
		describe(rule, record, batch, cpu_state, tid);
}

static void apply_kernel(const struct trace_rule *rule, const struct ctf_record *record,
			 struct trace_batch *batch)
{
	const struct rule_contexts *contexts = rule->contexts;
	uint64_t cpu = ctf_int(record, &contexts->cpu, batch->cpu);
	struct translator_cpu *cpu_state;

	batch->cpu = G_LIKELY(cpu < CPU_LIMIT) ? cpu : translator_cpu(rule->translator, cpu);
	cpu_state = cpu_state_of(rule->translator, batch);
	if (batch->cpu != EVENT_NO_CPU) {
		follow_thread(rule, record, batch, cpu_state);
		if (contexts->counter_count &&
		    (rule->type == EVENT_SWITCH ||
		     batch->time_ns - cpu_state->counted_ns >= COUNTER_PERIOD_NS)) {
			/* The first count is what later ones grow from, and needs its CPU. */
			if (!cpu_state->counted_ns)
				batch_add(batch, EVENT_CPU)->value = true;
			cpu_state->counted_ns = batch->time_ns;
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

static void keep(struct trace_rule *rule, const struct rule_contexts *contexts, rule_fn *apply)
{
	rule->contexts = memcpy(ctf_pool_alloc(&rule->info->trace->pool, sizeof(*contexts)),
				contexts, sizeof(*contexts));
	rule->apply = apply;
}

void contexts_bind_kernel(struct trace_rule *rule, const struct ctf_event_class *class,
			  struct trace_batch *batch)
{
	struct rule_contexts contexts = {
		.apply = rule->apply,
		.cpu = contexts_find_cpu(class),
		.tid = find_either(class, "tid", "common_pid|perf_tid"),
		.local_tid = ctf_find_field(class, "perf_tid"),
		.pid = find_either(class, "pid", "perf_pid"),
		.ppid = ctf_find_context(class, "ppid"),
		.comm = ctf_find_context(class, "procname"),
	};

	rule->translator->has_tid_contexts |= contexts.tid.integer;
	find_counters(rule, class, &contexts, batch);
	if (contexts.cpu.integer || contexts.tid.integer || contexts.counter_count)
		keep(rule, &contexts, apply_kernel);
}

static void apply_app(const struct trace_rule *rule, const struct ctf_record *record,
		      struct trace_batch *batch)
{
	const struct rule_contexts *contexts = rule->contexts;
	bool beside_kernel = rule->translator->reference->kernel;
	struct event *event = rule_emit(rule, record, batch, EVENT_APP);

	ctf_ust_fill(&contexts->ust, record, beside_kernel ? ROOT_PID_NS : 0, event);
	if (beside_kernel && rule->info->other_boot) {
		event->app.foreign = true;
		event->cpu = EVENT_NO_CPU;
	}
	if (contexts->counter_count && event->app.local_tid > 0 && !event->app.foreign)
		add_counters(contexts, record, batch, event->app.local_tid);
}

void contexts_bind_app(struct trace_rule *rule, const struct ctf_event_class *class,
		       struct trace_batch *batch)
{
	struct rule_contexts contexts = { 0 };

	ctf_ust_bind(&contexts.ust, class);
	find_counters(rule, class, &contexts, batch);
	keep(rule, &contexts, apply_app);
}
