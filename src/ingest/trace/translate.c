/* SPDX-License-Identifier: MIT */
#include "ingest/trace/translate.h"

#include <seccomp.h>

#include "base/clock.h"
#include "ingest/trace/rules.h"

static void free_origin(void *data)
{
	struct origin *origin = data;

	g_hash_table_unref(origin->names);
	ctf_trace_free(origin->trace);
	g_free(origin);
}

struct translator *translator_new(struct source_host *host)
{
	struct translator *translator = g_new0(struct translator, 1);

	translator->host = host;
	translator->fds = fd_tracker_new();
	translator->origins = g_ptr_array_new_with_free_func(free_origin);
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
	intmap_clear(&translator->calls, fds_free_call);
	intmap_clear(&translator->named_irqs, NULL);
	intmap_clear(&translator->fd_tables, NULL);
	g_hash_table_unref(translator->event_ids);
	g_hash_table_unref(translator->syscalls);
	g_hash_table_unref(translator->perf_ids);
	g_ptr_array_unref(translator->origins);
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

void translator_add(struct translator *translator, struct ctf_trace *trace)
{
	struct origin *origin = g_new0(struct origin, 1);

	origin->trace = trace;
	origin->names = g_hash_table_new(g_str_hash, g_str_equal);
	trace->user = origin;
	g_ptr_array_add(translator->origins, origin);
}

struct ctf_ref rule_find(const struct ctf_event_class *class, const char *names)
{
	g_auto(GStrv) words = g_strsplit(names, "|", 0);
	struct ctf_ref ref = { 0 };

	for (char **word = words; *word && !ref.type; word++)
		ref = ctf_find_field(class, *word);
	return ref;
}

bool origin_has(const struct origin *origin, const char *names)
{
	g_auto(GStrv) words = g_strsplit(names, "|", 0);

	for (char **word = words; *word; word++)
		if (g_hash_table_contains(origin->names, *word))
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

static const struct meaning *vector_meaning(const struct origin *origin,
					    const struct ctf_event_class *class)
{
	const char *name = bare_name(class), *ending = strrchr(name, '_');
	g_autofree char *partner = NULL;
	bool exits;

	if (!ending || !is_one_of(ending, "_entry|_exit") ||
	    !(g_str_has_prefix(class->name, "x86_irq_vectors_") ||
	      g_str_has_prefix(class->name, "irq_vectors:")))
		return NULL;
	exits = !strcmp(ending, "_exit");
	partner = g_strdup_printf("%.*s_%s", (int)(ending - name), name, exits ? "entry" : "exit");
	return g_hash_table_contains(origin->names, partner) ? &vector_meanings[exits] : NULL;
}

static const struct meaning *meaning_of(const struct origin *origin,
					const struct ctf_event_class *class)
{
	const struct meaning *const tables[] = { sched_meanings, statedump_meanings,
						 device_meanings };
	const char *name = bare_name(class);

	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		for (const struct meaning *meaning = tables[i]; meaning->names; meaning++)
			if (is_one_of(name, meaning->names) &&
			    (!meaning->partner || origin_has(origin, meaning->partner)) &&
			    !(meaning->better && origin_has(origin, meaning->better)))
				return meaning;
	return vector_meaning(origin, class);
}

/* Returns whether the class has all that it cannot do without. Tells `host`, if any, what not. */
static bool find_fields(const struct meaning *meaning, const struct ctf_event_class *class,
			struct ctf_ref *fields, struct source_host *host)
{
	g_autoptr(GString) missing = g_string_new(NULL);
	bool usable = true;

	for (int i = 0; i < RULE_FIELD_LIMIT && meaning->fields[i]; i++) {
		char need = meaning->fields[i][0];
		const char *names = meaning->fields[i] + (need == '!' || need == '?');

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

static uint32_t capabilities_of(struct translator *translator, const struct origin *origin,
				const struct ctf_event_class *class)
{
	const struct meaning *meaning = meaning_of(origin, class);
	struct ctf_ref fields[RULE_FIELD_LIMIT];

	if (!meaning || !find_fields(meaning, class, fields, translator->host))
		return 0;
	if (!class->stream->packet_fields[CTF_CPU_ID].integer &&
	    !contexts_find_cpu(class).integer) {
		source_notice(translator->host, "cpu_id",
			      "the trace has no field cpu_id, so its events are only counted");
		return 0;
	}
	return meaning->capability;
}

static void guess_arch(struct origin *origin, const char *release)
{
	static const struct {
		const char *sign;
		uint32_t arch, compat_arch;
	} signs[] = {
		{ "x86_64", SCMP_ARCH_X86_64, SCMP_ARCH_X86 },
		{ "amd64", SCMP_ARCH_X86_64, SCMP_ARCH_X86 },
		{ "aarch64", SCMP_ARCH_AARCH64, SCMP_ARCH_ARM },
		{ "arm64", SCMP_ARCH_AARCH64, SCMP_ARCH_ARM },
		{ "armv", SCMP_ARCH_ARM, 0 },
		{ "i686", SCMP_ARCH_X86, 0 },
	};
	const char *machine = ctf_trace_env(origin->trace, "machine") ?: release;

	/* lttng-modules does not name the machine. Only x86-64 has the first without the second. */
	if (origin_has(origin, "syscall_entry_iopl|syscall_entry_ioperm|sys_ioperm") &&
	    !origin_has(origin, "syscall_entry_stat64|sys_stat64"))
		machine = "x86_64";
	for (size_t i = 0; i < G_N_ELEMENTS(signs) && !origin->arch; i++) {
		if (strstr(machine, signs[i].sign)) {
			origin->arch = signs[i].arch;
			origin->compat_arch = signs[i].compat_arch;
		}
	}
}

static void read_versions(struct origin *origin)
{
	const struct ctf_trace *trace = origin->trace;
	const char *release =
		ctf_trace_env(trace, "kernel_release") ?: ctf_trace_env(trace, "release") ?: "";
	int64_t minor = ctf_trace_env_number(trace, "tracer_minor", INT_MAX);
	int64_t patch = ctf_trace_env_number(trace, "tracer_patchlevel", 0);
	char *dot;
	uint64_t major = g_ascii_strtoull(release, &dot, 10);

	if (*dot == '.')
		origin->release = KERNEL_RELEASE((uint8_t)major,
						 (uint8_t)g_ascii_strtoull(dot + 1, NULL, 10));
	origin->perf = !g_strcmp0(ctf_trace_env(trace, "tracer_name"), "perf");
	/* lttng-modules followed Linux 4.14's change in 2.9.15, 2.10.12 and 2.11. */
	origin->raw_states =
		ctf_trace_env_number(trace, "tracer_major", 0) == 2 &&
		(minor < 9 || (minor == 9 && patch < 15) || (minor == 10 && patch < 12));
	guess_arch(origin, release);
}

static void survey_classes(struct translator *translator, struct origin *origin)
{
	const GPtrArray *classes = origin->trace->events;
	uint32_t capabilities = translator->capabilities;

	if (origin->class_count == classes->len)
		return;
	for (; origin->class_count < classes->len; origin->class_count++) {
		const struct ctf_event_class *class = classes->pdata[origin->class_count];

		g_hash_table_add(origin->names, (char *)bare_name(class));
		syscalls_survey(origin, class);
	}
	read_versions(origin);
	for (guint i = 0; i < classes->len; i++)
		capabilities |= capabilities_of(translator, origin, classes->pdata[i]);
	if (origin->has_syscall_entries && origin->has_syscall_exits)
		capabilities |= CAPABILITY_SYSCALLS;
	if (!(capabilities & CAPABILITY_SCHED))
		capabilities &= ~CAPABILITY_WAKEUPS;
	translator->announced &= capabilities == translator->capabilities;
	translator->capabilities = capabilities;
}

/* The kernel's clock, or else the one that started first, so that no time falls below zero. */
static const struct origin *choose_reference(const GPtrArray *origins)
{
	const struct origin *best = NULL;

	for (guint i = 0; i < origins->len; i++) {
		const struct origin *origin = origins->pdata[i];

		if (origin->kernel)
			return origin;
		if (!best || origin->trace->clock.offset_ns < best->trace->clock.offset_ns)
			best = origin;
	}
	return best;
}

/*
 * Traces of one boot share CLOCK_MONOTONIC exactly, though each measures its own offset from the
 * epoch. Other clocks have only those offsets in common.
 */
static void align_clock(struct origin *origin, const struct ctf_clock *reference)
{
	const struct ctf_clock *clock = &origin->trace->clock;

	if ((clock->uuid && !g_strcmp0(clock->uuid, reference->uuid)) || !clock->offset_ns ||
	    !reference->offset_ns)
		return;
	origin->shift_ns = (uint64_t)clock->offset_ns - (uint64_t)reference->offset_ns;
	origin->elsewhere = origin->shift_ns + NS_PER_S > 2 * NS_PER_S;
}

void translator_survey(struct translator *translator)
{
	const GPtrArray *origins = translator->origins;

	for (guint i = 0; i < origins->len; i++) {
		struct origin *origin = origins->pdata[i];

		if (!origin->surveyed)
			origin->kernel = trace_is_kernel(origin->trace);
	}
	if (!translator->reference)
		translator->reference = choose_reference(origins);
	for (guint i = 0; i < origins->len; i++) {
		struct origin *origin = origins->pdata[i];

		if (!origin->surveyed)
			align_clock(origin, &translator->reference->trace->clock);
		origin->surveyed = true;
		if (origin->kernel)
			survey_classes(translator, origin);
	}
}

uint64_t translator_shift_ns(const struct ctf_trace *trace)
{
	return ((const struct origin *)trace->user)->shift_ns;
}

/* Says what the traces can tell, if that is news. */
static void announce(struct translator *translator, struct batch *batch)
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

void rule_plain(const struct rule *rule, const struct ctf_record *record, struct batch *batch)
{
	rule_emit(rule, record, batch, rule->type)->value = 0;
}

static uint32_t event_id(struct translator *translator, const char *name, struct batch *batch)
{
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(translator->event_ids, name));

	if (!id) {
		id = source_new_event_id(translator->host);
		g_hash_table_insert(translator->event_ids, (char *)name, GUINT_TO_POINTER(id));
		batch_add_name(batch, NAME_EVENT, id, name, strlen(name));
	}
	return id;
}

static void bind_kernel(struct rule *rule, const struct ctf_event_class *class, struct batch *batch)
{
	const struct meaning *meaning = meaning_of(rule->origin, class);

	if (!meaning) {
		syscalls_bind(rule, class, batch);
	} else if (find_fields(meaning, class, rule->fields, NULL)) {
		rule->apply = meaning->apply;
		rule->type = meaning->type;
		rule->variety = meaning->variety;
	}
	contexts_bind_kernel(rule, class, batch);
}

struct rule *translator_bind(struct translator *translator, struct ctf_event_class *class,
			     struct batch *batch)
{
	struct ctf_trace *trace = class->stream->trace;
	struct rule *rule = ctf_pool_alloc(&trace->pool, sizeof(*rule));

	announce(translator, batch);
	rule->apply = rule_plain;
	rule->type = EVENT_OTHER;
	rule->translator = translator;
	rule->origin = trace->user;
	rule->name = event_id(translator, class->name, batch);
	if (rule->origin->kernel)
		bind_kernel(rule, class, batch);
	else
		contexts_bind_app(rule, class, batch);
	class->user = rule;
	return rule;
}

static void add_dropped(struct batch *batch, uint64_t lost)
{
	struct event *event = batch_add(batch, EVENT_DROPPED);

	event->cpu = EVENT_NO_CPU;
	event->value = lost;
}

void translator_gap(struct translator *translator, const struct ctf_trace *trace,
		    enum gap_edge edge, uint64_t lost, struct batch *batch)
{
	const struct origin *origin = trace->user;
	struct cpu_track *track = track_of(translator, batch);

	announce(translator, batch);
	if (!origin->kernel || batch->cpu == EVENT_NO_CPU) {
		if (edge == GAP_BEGIN && lost)
			add_dropped(batch, lost);
		return;
	}
	/* The gaps of a CPU's channels may overlap. */
	if (edge == GAP_BEGIN && !track->open_gaps++) {
		batch_add(batch, EVENT_LOSS_BEGIN)->value = 0;
		follow_last_event(translator, batch);
	} else if (edge == GAP_END && !--track->open_gaps) {
		batch_add(batch, EVENT_LOSS_END)->value = lost;
		follow_last_event(translator, batch);
	} else if (edge == GAP_END && lost) {
		add_dropped(batch, lost);
	}
	track->tid = ID_UNKNOWN;
	/* The exit of any thread's syscall may be among the lost. */
	if (edge == GAP_END)
		intmap_clear(&translator->calls, fds_free_call);
}
