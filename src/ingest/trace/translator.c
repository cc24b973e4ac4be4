/* SPDX-License-Identifier: MIT */
#include "ingest/trace/translator.h"

#include <inttypes.h>
#include <seccomp.h>

#include "base/clock.h"
#include "ingest/trace/translator_internal.h"

static void free_trace_info(void *data)
{
	struct trace_info *info = data;

	g_hash_table_unref(info->names);
	ctf_trace_free(info->trace);
	g_free(info);
}

struct translator *translator_new(struct source_host *host)
{
	struct translator *translator = g_new0(struct translator, 1);

	translator->host = host;
	translator->fds = fd_tracker_new();
	translator->traces = g_ptr_array_new_with_free_func(free_trace_info);
	translator->event_ids = g_hash_table_new(g_str_hash, g_str_equal);
	translator->syscalls = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	translator->perf_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(translator->cpus); i++)
		translator->cpus[i].tid = ID_UNKNOWN;
	return translator;
}

void translator_free(struct translator *translator)
{
	if (!translator)
		return;
	fd_tracker_free(translator->fds);
	intmap_clear(&translator->syscalls_by_number, NULL);
	intmap_clear(&translator->calls, fd_rules_free_call);
	intmap_clear(&translator->named_irqs, NULL);
	intmap_clear(&translator->fd_tables, NULL);
	g_hash_table_unref(translator->event_ids);
	g_hash_table_unref(translator->syscalls);
	g_hash_table_unref(translator->perf_ids);
	g_ptr_array_unref(translator->traces);
	g_free(translator);
}

/* "sched:sched_switch", as perf calls it, is "sched_switch". */
static const char *bare_name(const struct ctf_event_class *class)
{
	const char *colon = strchr(class->name, ':');

	return colon ? colon + 1 : class->name;
}

bool trace_is_kernel(const struct ctf_trace *trace)
{
	const char *domain = ctf_trace_env(trace, "domain");

	for (guint i = 0; !domain && i < trace->events->len; i++)
		if (!strcmp(bare_name(trace->events->pdata[i]), "sched_switch"))
			return true;
	return !g_strcmp0(domain, "kernel");
}

bool trace_is_perf(const struct ctf_trace *trace)
{
	return !g_strcmp0(ctf_trace_env(trace, "tracer_name"), "perf");
}

uint16_t translator_cpu(struct translator *translator, uint64_t number)
{
	translator->has_high_cpus |= number >= CPU_LIMIT && number != EVENT_NO_CPU;
	return number < CPU_LIMIT ? number : EVENT_NO_CPU;
}

void translator_add(struct translator *translator, struct ctf_trace *trace)
{
	struct trace_info *info = g_new0(struct trace_info, 1);

	info->trace = trace;
	info->names = g_hash_table_new(g_str_hash, g_str_equal);
	trace->user = info;
	g_ptr_array_add(translator->traces, info);
}

struct ctf_ref rule_find(const struct ctf_event_class *class, const char *names)
{
	g_auto(GStrv) words = g_strsplit(names, "|", 0);
	struct ctf_ref ref = { 0 };

	for (char **word = words; *word && !ref.type; word++)
		ref = ctf_find_field(class, *word);
	return ref;
}

bool trace_has_class(const struct trace_info *info, const char *names)
{
	g_auto(GStrv) words = g_strsplit(names, "|", 0);

	for (char **word = words; *word; word++)
		if (g_hash_table_contains(info->names, *word))
			return true;
	return false;
}

static bool is_one_of(const char *name, const char *names)
{
	for (size_t length;; names += length + 1) {
		length = strcspn(names, "|");
		if (!strncmp(name, names, length) && !name[length])
			return true;
		if (!names[length])
			return false;
	}
}

static const struct rule_template *vector_template(const struct trace_info *info,
						   const struct ctf_event_class *class)
{
	const char *name = bare_name(class), *ending = strrchr(name, '_');
	g_autofree char *needs = NULL;
	bool exits;

	if (!ending || !is_one_of(ending, "_entry|_exit") ||
	    !(g_str_has_prefix(class->name, "x86_irq_vectors_") ||
	      g_str_has_prefix(class->name, "irq_vectors:")))
		return NULL;
	exits = !strcmp(ending, "_exit");
	needs = g_strdup_printf("%.*s_%s", (int)(ending - name), name, exits ? "entry" : "exit");
	return g_hash_table_contains(info->names, needs) ? &vector_templates[exits] : NULL;
}

static const struct rule_template *template_of(const struct trace_info *info,
					       const struct ctf_event_class *class)
{
	const struct rule_template *const tables[] = { sched_templates, statedump_templates,
						       device_templates };
	const char *name = bare_name(class);

	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		for (const struct rule_template *template = tables[i]; template->names; template ++)
			if (is_one_of(name, template->names) &&
			    (!template->needs || trace_has_class(info, template->needs)) &&
			    !(template->superseded_by &&
			      trace_has_class(info, template->superseded_by)))
				return template;
	return vector_template(info, class);
}

/* Returns whether the class has the required fields. Reports missing ones to `host`, if not NULL.
 */
static bool find_fields(const struct rule_template *template, const struct ctf_event_class *class,
			struct ctf_ref *fields, struct source_host *host)
{
	g_autoptr(GString) missing = g_string_new(NULL);
	bool usable = true;

	for (int i = 0; i < RULE_FIELD_LIMIT && template->fields[i]; i++) {
		char need = template->fields[i][0];
		const char *names = template->fields[i] + (need == '!' || need == '?');

		fields[i] = rule_find(class, names);
		if (need == '?' || (need == '!' ? fields[i].integer : fields[i].type != NULL))
			continue;
		g_string_append_printf(missing, "%s%.*s", missing->len ? ", " : "",
				       (int)strcspn(names, "|"), names);
		usable &= need != '!';
	}
	if (host && missing->len)
		source_notice(host, class->name, "the trace's %s has no field %s, so %s",
			      class->name, missing->str,
			      usable ? "what that tells is unknown" : "it is only counted");
	return usable;
}

static uint32_t capabilities_of(struct translator *translator, const struct trace_info *info,
				const struct ctf_event_class *class)
{
	const struct rule_template *template = template_of(info, class);
	struct ctf_ref fields[RULE_FIELD_LIMIT];

	if (!template || !find_fields(template, class, fields, translator->host))
		return 0;
	if (!class->stream->packet_fields[CTF_CPU_ID].integer &&
	    !contexts_find_cpu(class).integer) {
		source_notice(translator->host, "cpu_id",
			      "the trace has no field cpu_id, so its events are only counted");
		return 0;
	}
	return template->capability;
}

static void guess_arch(struct trace_info *info, const char *release)
{
	static const struct {
		const char *name;
		uint32_t arch, compat_arch;
	} machines[] = {
		{ "x86_64", SCMP_ARCH_X86_64, SCMP_ARCH_X86 },
		{ "amd64", SCMP_ARCH_X86_64, SCMP_ARCH_X86 },
		{ "aarch64", SCMP_ARCH_AARCH64, SCMP_ARCH_ARM },
		{ "arm64", SCMP_ARCH_AARCH64, SCMP_ARCH_ARM },
		{ "armv", SCMP_ARCH_ARM, 0 },
		{ "i686", SCMP_ARCH_X86, 0 },
	};
	const char *machine = ctf_trace_env(info->trace, "machine") ?: release;

	/* lttng-modules does not name the machine. Only x86-64 has ioperm but no stat64. */
	if (trace_has_class(info, "syscall_entry_iopl|syscall_entry_ioperm|sys_ioperm") &&
	    !trace_has_class(info, "syscall_entry_stat64|sys_stat64"))
		machine = "x86_64";
	for (size_t i = 0; i < G_N_ELEMENTS(machines) && !info->arch; i++) {
		if (strstr(machine, machines[i].name)) {
			info->arch = machines[i].arch;
			info->compat_arch = machines[i].compat_arch;
		}
	}
}

static void read_versions(struct trace_info *info)
{
	const struct ctf_trace *trace = info->trace;
	const char *release =
		ctf_trace_env(trace, "kernel_release") ?: ctf_trace_env(trace, "release") ?: "";
	int64_t minor = ctf_trace_env_number(trace, "tracer_minor", INT_MAX);
	int64_t patch = ctf_trace_env_number(trace, "tracer_patchlevel", 0);
	char *dot;
	uint64_t major = g_ascii_strtoull(release, &dot, 10);

	if (*dot == '.')
		info->release = KERNEL_RELEASE((uint8_t)major,
					       (uint8_t)g_ascii_strtoull(dot + 1, NULL, 10));
	info->perf = trace_is_perf(trace);
	/* lttng-modules followed Linux 4.14's change in 2.9.15, 2.10.12 and 2.11. */
	info->raw_states = ctf_trace_env_number(trace, "tracer_major", 0) == 2 &&
			   (minor < 9 || (minor == 9 && patch < 15) || (minor == 10 && patch < 12));
	guess_arch(info, release);
}

static void scan_classes(struct translator *translator, struct trace_info *info)
{
	const GPtrArray *classes = info->trace->events;
	uint32_t capabilities = translator->capabilities;

	if (info->class_count == classes->len)
		return;
	for (; info->class_count < classes->len; info->class_count++) {
		const struct ctf_event_class *class = classes->pdata[info->class_count];

		g_hash_table_add(info->names, (char *)bare_name(class));
		syscalls_scan_class(info, class);
	}
	read_versions(info);
	for (guint i = 0; i < classes->len; i++)
		capabilities |= capabilities_of(translator, info, classes->pdata[i]);
	if (info->has_syscall_entries && info->has_syscall_exits)
		capabilities |= CAPABILITY_SYSCALLS;
	if (!(capabilities & CAPABILITY_SCHED))
		capabilities &= ~CAPABILITY_WAKEUPS;
	translator->announced &= capabilities == translator->capabilities;
	translator->capabilities = capabilities;
}

/* The kernel's clock, or else the one that started first, so that no time falls below zero. */
static const struct trace_info *choose_reference(const GPtrArray *traces)
{
	const struct trace_info *best = NULL;

	for (guint i = 0; i < traces->len; i++) {
		const struct trace_info *info = traces->pdata[i];

		if (info->kernel)
			return info;
		if (!best || info->trace->clock.offset_ns < best->trace->clock.offset_ns)
			best = info;
	}
	return best;
}

/*
 * Traces of one boot share CLOCK_MONOTONIC exactly, though each measures its own offset from the
 * epoch. Other clocks have only those offsets in common.
 */
static void align_clock(struct trace_info *info, const struct ctf_clock *reference)
{
	const struct ctf_clock *clock = &info->trace->clock;

	if ((clock->uuid && !g_strcmp0(clock->uuid, reference->uuid)) || !clock->offset_ns ||
	    !reference->offset_ns)
		return;
	info->shift_ns = (uint64_t)clock->offset_ns - (uint64_t)reference->offset_ns;
	info->other_boot = info->shift_ns + NS_PER_S > 2 * NS_PER_S;
}

void translator_scan_classes(struct translator *translator)
{
	const GPtrArray *traces = translator->traces;

	for (guint i = 0; i < traces->len; i++) {
		struct trace_info *info = traces->pdata[i];

		if (!info->scanned)
			info->kernel = trace_is_kernel(info->trace);
	}
	if (!translator->reference)
		translator->reference = choose_reference(traces);
	for (guint i = 0; i < traces->len; i++) {
		struct trace_info *info = traces->pdata[i];

		if (!info->scanned)
			align_clock(info, &translator->reference->trace->clock);
		info->scanned = true;
		if (info->kernel)
			scan_classes(translator, info);
	}
}

uint64_t translator_shift_ns(const struct ctf_trace *trace)
{
	return ((const struct trace_info *)trace->user)->shift_ns;
}

/* Emits EVENT_CAPTURE at the start, and whenever the capabilities have changed. */
static void announce(struct translator *translator, struct trace_batch *batch)
{
	const struct ctf_trace *trace;
	struct event *event;
	const char *host;

	if (translator->announced)
		return;
	translator->announced = true;
	event = batch_add(batch, EVENT_CAPTURE);
	event->cpu = EVENT_NO_CPU;
	event->capture.capabilities = translator->capabilities;
	event->capture.shed = 0;
	event->capture.namespaced = false;
	event->capture.wall_offset_ns = translator->reference->trace->clock.offset_ns;
	trace = translator->reference->trace;
	host = ctf_trace_env(trace, "hostname") ?: ctf_trace_env(trace, "host");
	if (host)
		batch_add_name(batch, NAME_HOST, 0, host, strlen(host));
}

void rule_plain(const struct trace_rule *rule, const struct ctf_record *record,
		struct trace_batch *batch)
{
	rule_emit(rule, record, batch, rule->type)->value = 0;
}

static uint32_t event_id(struct translator *translator, const char *name, struct trace_batch *batch)
{
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(translator->event_ids, name));

	if (!id) {
		id = source_new_event_id(translator->host);
		g_hash_table_insert(translator->event_ids, (char *)name, GUINT_TO_POINTER(id));
		batch_add_name(batch, NAME_EVENT, id, name, strlen(name));
	}
	return id;
}

static void bind_kernel(struct trace_rule *rule, const struct ctf_event_class *class,
			struct trace_batch *batch)
{
	const struct rule_template *template = template_of(rule->info, class);

	if (!template) {
		syscalls_bind(rule, class, batch);
	} else if (find_fields(template, class, rule->fields, NULL)) {
		rule->apply = template->apply;
		rule->type = template->type;
		rule->variant = template->variant;
	}
	contexts_bind_kernel(rule, class, batch);
}

struct trace_rule *translator_bind(struct translator *translator, struct ctf_event_class *class,
				   struct trace_batch *batch)
{
	struct ctf_trace *trace = class->stream->trace;
	struct trace_rule *rule = ctf_pool_alloc(&trace->pool, sizeof(*rule));

	announce(translator, batch);
	rule->apply = rule_plain;
	rule->type = EVENT_OTHER;
	rule->translator = translator;
	rule->info = trace->user;
	rule->name = event_id(translator, class->name, batch);
	if (rule->info->kernel)
		bind_kernel(rule, class, batch);
	else
		contexts_bind_app(rule, class, batch);
	class->user = rule;
	ctf_class_prepare(class);
	return rule;
}

void translator_report_missing_classes(const struct translator *translator)
{
	static const char *const pairs[][2] = {
		{ "irq_handler_entry", "irq_handler_exit" },
		{ "irq_softirq_entry|softirq_entry", "irq_softirq_exit|softirq_exit" },
		{ "block_rq_issue", "block_rq_complete" },
		{ "mm_vmscan_direct_reclaim_begin", "mm_vmscan_direct_reclaim_end" },
	};
	const struct trace_info *info = translator->reference;
	g_autoptr(GString) list = g_string_new(NULL);

	if (!trace_has_class(info, "sched_switch"))
		g_string_append(list, ", sched_switch");
	else if (!trace_has_class(info, "sched_waking|sched_wakeup"))
		g_string_append(list, ", sched_waking");
	if (info->has_syscall_entries != info->has_syscall_exits)
		g_string_append(list,
				info->has_syscall_exits ? ", syscall entries" : ", syscall exits");
	for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
		bool has_first = trace_has_class(info, pairs[i][0]);
		const char *other = pairs[i][has_first];

		if (has_first != trace_has_class(info, pairs[i][1]))
			g_string_append_printf(list, ", %.*s", (int)strcspn(other, "|"), other);
	}
	if (list->len)
		source_notice(translator->host, "classes",
			      "the trace has no %s; the figures that need that are unknown",
			      list->str + strlen(", "));
}

void translator_report_left_out(const struct translator *translator)
{
	const struct trace_info *info = translator->reference;
	struct source_host *host = translator->host;

	if (info && !info->perf && translator->capabilities & CAPABILITY_SYSCALLS &&
	    !translator->has_statedump && !translator->coverage.some_tasks_only)
		source_notice(
			host, "statedump",
			"the trace has no statedump, so the processes and open files from before its start are unknown");
	if (translator->has_high_cpus)
		source_notice(host, "high cpus", "the events of CPUs from %d up are only counted",
			      CPU_LIMIT);
	if (translator->unnamed_syscalls)
		source_notice(host, "syscalls",
			      "the trace has more than %d kinds of syscall; %" PRIu64
			      " calls count as \"other\"",
			      SYSCALL_ID_LIMIT - 1, translator->unnamed_syscalls);
	fd_tracker_report(translator->fds, host);
}

static void add_dropped(struct trace_batch *batch, uint64_t lost)
{
	struct event *event = batch_add(batch, EVENT_DROPPED);

	event->cpu = EVENT_NO_CPU;
	event->value = lost;
}

void translator_gap(struct translator *translator, const struct ctf_trace *trace,
		    enum gap_edge edge, uint64_t lost, struct trace_batch *batch)
{
	const struct trace_info *info = trace->user;
	struct translator_cpu *cpu_state = cpu_state_of(translator, batch);

	announce(translator, batch);
	if (!info->kernel || batch->cpu == EVENT_NO_CPU) {
		if (edge == GAP_BEGIN && lost)
			add_dropped(batch, lost);
		return;
	}
	/* The gaps of a CPU's channels may overlap. */
	if (edge == GAP_BEGIN && !cpu_state->open_gaps++) {
		batch_add(batch, EVENT_LOSS_BEGIN)->value = 0;
		follow_last_event(translator, batch);
	} else if (edge == GAP_END && !--cpu_state->open_gaps) {
		batch_add(batch, EVENT_LOSS_END)->value = lost;
		follow_last_event(translator, batch);
	} else if (edge == GAP_END && lost) {
		add_dropped(batch, lost);
	}
	cpu_state->tid = ID_UNKNOWN;
	/* The exit of any thread's syscall may be among the lost. */
	if (edge == GAP_END)
		intmap_clear(&translator->calls, fd_rules_free_call);
}
