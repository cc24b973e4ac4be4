/* SPDX-License-Identifier: MIT */
#include "ingest/bpf/bpf_programs.h"

#include <bpf/libbpf.h>
#include <string.h>

#include "ingest/bpf/bpf_attach.h"

#define PROGRAM_WARNING "libbpf: prog '%s'"

static const char *const copy_prefixes[PROBE_COPIES] = { "on_", "backup1_", "backup2_",
							 "backup3_" };

/* libbpf says which program failed only in its log, and its callback takes no context. */
static _Thread_local char warned_program[64];

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list args)
	G_GNUC_PRINTF(2, 0);

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list args)
{
	if (level != LIBBPF_WARN)
		return 0;
	if (g_str_has_prefix(format, PROGRAM_WARNING)) {
		va_list copy;

		va_copy(copy, args);
		g_strlcpy(warned_program, va_arg(copy, const char *), sizeof(warned_program));
		va_end(copy);
	}
	return g_getenv("TRACETOP_DEBUG") ? vfprintf(stderr, format, args) : 0;
}

const struct bpf_object_open_opts *bpf_programs_open_options(void)
{
	static const struct bpf_object_open_opts options = { .sz = sizeof(options),
							     .btf_custom_path = BPF_KERNEL_BTF };

	return &options;
}

void bpf_programs_watch_libbpf(void)
{
	libbpf_set_print(print_libbpf);
}

static bool has_tracepoint(const struct bpf_kernel *kernel, const char *name)
{
	return g_hash_table_contains(kernel->tracepoints, name);
}

/* Whether a program that this kernel could run is of any use here. */
static bool is_needed(const struct bpf_programs *programs, const char *name)
{
	const struct bpf_kernel *kernel = programs->kernel;

	if (!strcmp(name, "sched_wakeup"))
		return kernel->throttles_queues && !kernel->throttles_tasks;
	/* block_io_start fires for every request, and earlier than these two. */
	if (!strcmp(name, "block_rq_insert") || !strcmp(name, "block_getrq"))
		return !has_tracepoint(kernel, "block_io_start");
	if (!strcmp(name, "io_uring_complete"))
		return kernel->uring_result != URING_UNTRACED;
	if (g_str_has_suffix(name, "_stack") && programs->config->no_stacks)
		return false;
	if (!strcmp(name, "kprobe_resumed_stack"))
		return !has_tracepoint(kernel, "sched_exit_tp");
	return true;
}

/* Without one of these, figures would be wrong and not merely unknown. */
static bool is_required(const char *name)
{
	static const char *const prefixes[] = { "sched_",     "sys_",		"block_",
						"irq_",	      "softirq_",	"read_namespaces",
						"list_tasks", "resume_ring_now" };

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(name, prefixes[i]))
			return !strstr(name, "__");
	return false;
}

static bool is_sheddable(const char *name)
{
	return g_str_has_prefix(name, "sys_") || g_str_has_prefix(name, "io_uring_");
}

static const char *name_of(const struct bpf_program *program)
{
	const char *name = bpf_program__name(program);

	for (int i = 0; i < PROBE_COPIES; i++)
		if (g_str_has_prefix(name, copy_prefixes[i]))
			return name + strlen(copy_prefixes[i]);
	return g_str_has_prefix(name, "perf_sys_") ? name + strlen("perf_") : name;
}

static bool has_section(const struct bpf_program *program, const char *prefix)
{
	return g_str_has_prefix(bpf_program__section_name(program), prefix);
}

static bool is_probe(const struct bpf_program *program)
{
	return has_section(program, "tp_btf/") || has_section(program, "tracepoint/");
}

static bool is_wanted(const struct bpf_programs *programs, const struct bpf_program *program)
{
	const char *name = name_of(program);
	const char *target = strchr(bpf_program__section_name(program), '/');

	if (has_section(program, "tp_btf/") && !has_tracepoint(programs->kernel, target + 1))
		return false;
	if (has_section(program, "iter") &&
	    !g_hash_table_contains(programs->kernel->iterators, target + 1))
		return false;
	if (is_sheddable(name) && (programs->config->syscalls == SYSCALLS_OFF ||
				   !has_tracepoint(programs->kernel, "sys_enter")))
		return false;
	return is_needed(programs, name) &&
	       !g_ptr_array_find_with_equal_func(programs->refused, name, g_str_equal, NULL);
}

static void add_copy(struct bpf_probe *probe, struct bpf_object *object, const char *prefix)
{
	g_autofree char *name = g_strconcat(prefix, probe->name, NULL);
	struct bpf_program *program = bpf_object__find_program_by_name(object, name);

	if (program) {
		bpf_program__set_autoload(program, true);
		probe->copies[probe->copy_count++] = program;
	}
}

static struct bpf_probe choose_copies(const struct bpf_kernel *kernel, struct bpf_object *object,
				      const char *name)
{
	struct bpf_probe probe = { .name = name, .sheddable = is_sheddable(name), .perf_fd = -1 };
	g_autofree char *perf_name = g_strconcat("raw_syscalls:", name, NULL);

	if (g_str_has_prefix(name, "sys_") && kernel->preempts_probes &&
	    bpf_probe_use_perf(&probe, perf_name))
		add_copy(&probe, object, "perf_");
	else
		for (int i = 0; i < (kernel->preempts_probes ? PROBE_COPIES : 1); i++)
			add_copy(&probe, object, copy_prefixes[i]);
	return probe;
}

uint32_t bpf_programs_capabilities_of(const char *name)
{
#define X(probe, capabilities)     \
	if (!strcmp(name, #probe)) \
		return capabilities;
	PROBE_CAPABILITIES(X)
#undef X
	return 0;
}

uint32_t bpf_programs_choose(const struct bpf_programs *programs, struct bpf_object *object,
			     GArray *probes)
{
	struct bpf_program *program;
	uint32_t capabilities = 0;

	warned_program[0] = '\0';
	bpf_object__for_each_program(program, object)
		bpf_program__set_autoload(program, false);
	bpf_object__for_each_program(program, object) {
		if (!is_wanted(programs, program))
			continue;
		capabilities |= bpf_programs_capabilities_of(name_of(program));
		if (!is_probe(program)) {
			bpf_program__set_autoload(program, true);
		} else if (g_str_has_prefix(bpf_program__name(program), copy_prefixes[0])) {
			struct bpf_probe probe =
				choose_copies(programs->kernel, object, name_of(program));

			g_array_append_val(probes, probe);
		}
	}
	return capabilities;
}

bool bpf_programs_drop(struct bpf_programs *programs, const char *name)
{
	if (is_required(name))
		return false;
	g_ptr_array_add(programs->refused, g_strdup(name));
	return true;
}

bool bpf_programs_drop_refused(struct bpf_programs *programs, const struct bpf_object *object)
{
	const struct bpf_program *program =
		bpf_object__find_program_by_name(object, warned_program);

	if (!program || !bpf_program__autoload(program))
		return false;
	if (bpf_programs_drop(programs, name_of(program)))
		return true;
	if (programs->refused_hooks)
		return false;
	programs->refused_hooks = true;
	return true;
}
