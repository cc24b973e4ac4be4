/* SPDX-License-Identifier: MIT */
#include "ingest/perf/perf_probes.h"

#include <errno.h>
#include <stdio.h>

#include "ingest/perf/procfs.h"

#if defined(__x86_64__)
#include <asm/perf_regs.h>
#include <cpuid.h>
#define SYSCALL_REGISTERS \
	(1 << PERF_REG_X86_BX | 1 << PERF_REG_X86_CX | 1 << PERF_REG_X86_SI | 1 << PERF_REG_X86_DI)
#elif defined(__aarch64__)
#define SYSCALL_REGISTERS 1 /* sampling any register also gives the ABI */
#else
#define SYSCALL_REGISTERS 0
#endif

#define REQUEST_FIELDS "dev sector nr_sector rwbs"
#define VECTOR(name)                                                                              \
	{ "irq_vectors:" name "_exit", PROBE_VECTOR_EXIT, CAPABILITY_IRQS, true, "vector" },      \
	{                                                                                         \
		"irq_vectors:" name "_entry", PROBE_VECTOR_ENTER, CAPABILITY_IRQS, true, "vector" \
	}

/* Probes are enabled in this order: each exit before its entry, so that no entry lacks its exit. */
static const struct perf_probe_spec {
	const char *name;
	enum perf_probe_kind kind;
	uint32_t capability;
	bool optional; /* the capability does not depend on it */
	const char *fields;
} specs[] = {
	{ "sched:sched_switch", PROBE_SWITCH, CAPABILITY_SCHED, false,
	  "prev_pid prev_state prev_comm next_pid next_prio next_comm" },
	{ "sched:sched_wakeup_new", PROBE_WAKE_NEW, CAPABILITY_SCHED, false, "pid target_cpu" },
	{ "task:task_newtask", PROBE_NEW_TASK, CAPABILITY_SCHED, false, "pid clone_flags comm" },
	{ "sched:sched_process_exec", PROBE_EXEC, CAPABILITY_SCHED, false, "old_pid filename" },
	{ "sched:sched_process_exit", PROBE_EXIT, CAPABILITY_SCHED, false, "" },
	{ "task:task_rename", PROBE_RENAME, CAPABILITY_SCHED, true, "pid newcomm" },
	{ "sched:sched_waking", PROBE_WAKING, CAPABILITY_WAKEUPS, false, "pid target_cpu comm" },
	{ "sched:sched_migrate_task", PROBE_MIGRATE, CAPABILITY_MIGRATIONS, false, "pid dest_cpu" },
	{ "cgroup:cgroup_attach_task", PROBE_CGROUP, CAPABILITY_CGROUPS, false,
	  "pid dst_root dst_path" },
	{ "vmscan:mm_vmscan_direct_reclaim_end", PROBE_RECLAIM_END, CAPABILITY_RECLAIM, false, "" },
	{ "vmscan:mm_vmscan_direct_reclaim_begin", PROBE_RECLAIM_BEGIN, CAPABILITY_RECLAIM, false,
	  "" },
	{ "vmscan:mm_vmscan_memcg_reclaim_end", PROBE_RECLAIM_END, CAPABILITY_RECLAIM, true, "" },
	{ "vmscan:mm_vmscan_memcg_reclaim_begin", PROBE_RECLAIM_BEGIN, CAPABILITY_RECLAIM, true,
	  "" },
	{ "irq:irq_handler_exit", PROBE_IRQ_EXIT, CAPABILITY_IRQS, false, "irq ret" },
	{ "irq:irq_handler_entry", PROBE_IRQ_ENTER, CAPABILITY_IRQS, false, "irq name" },
	{ "irq:softirq_exit", PROBE_SOFTIRQ_EXIT, CAPABILITY_IRQS, false, "vec" },
	{ "irq:softirq_entry", PROBE_SOFTIRQ_ENTER, CAPABILITY_IRQS, false, "vec" },
	VECTOR("local_timer"),
	VECTOR("reschedule"),
	VECTOR("call_function"),
	VECTOR("call_function_single"),
#if defined(__aarch64__) || defined(__arm__)
	{ "ipi:ipi_exit", PROBE_VECTOR_EXIT, CAPABILITY_IRQS, true, "" },
	{ "ipi:ipi_entry", PROBE_VECTOR_ENTER, CAPABILITY_IRQS, true, "" },
#endif
	{ "block:block_rq_complete", PROBE_BLOCK_COMPLETE, CAPABILITY_BLOCK, false,
	  REQUEST_FIELDS },
	{ "block:block_rq_requeue", PROBE_BLOCK_REQUEUE, CAPABILITY_BLOCK, false, REQUEST_FIELDS },
	{ "block:block_rq_merge", PROBE_BLOCK_MERGE, CAPABILITY_BLOCK, true, REQUEST_FIELDS },
	{ "block:block_rq_issue", PROBE_BLOCK_ISSUE, CAPABILITY_BLOCK, false, REQUEST_FIELDS },
	{ "block:block_rq_insert", PROBE_BLOCK_INSERT, CAPABILITY_BLOCK, false, REQUEST_FIELDS },
	{ "block:block_getrq", PROBE_BLOCK_GET, CAPABILITY_BLOCK, true, REQUEST_FIELDS },
	{ "raw_syscalls:sys_exit", PROBE_SYSCALL_EXIT, CAPABILITY_SYSCALLS, false, "ret id" },
	{ "raw_syscalls:sys_enter", PROBE_SYSCALL_ENTER, CAPABILITY_SYSCALLS, false, "id args" },
};

G_STATIC_ASSERT(G_N_ELEMENTS(specs) <= PROBE_LIMIT);

static bool locate_field(struct perf_probe *probe, struct tep_event *format, const char *name,
			 struct raw_field *location)
{
	const struct tep_format_field *field = tep_find_any_field(format, name);

	if (!field)
		return false;
	*location = raw_field_of(field);
	probe->size = MAX(probe->size, location->offset + location->size);
	return true;
}

/* On failure `missing` names the tracepoint or field that is missing. */
static bool resolve(struct perf_probe *probe, const struct perf_probe_spec *spec,
		    struct tracefs *tracefs, char **missing)
{
	struct tep_event *format = tracefs_format(tracefs, spec->name);
	g_auto(GStrv) names = g_strsplit(spec->fields, " ", PROBE_FIELD_LIMIT);

	*probe = (struct perf_probe){ .name = spec->name,
				      .kind = spec->kind,
				      .capability = spec->capability };
	if (!format || format->id > UINT16_MAX ||
	    !locate_field(probe, format, "common_pid", &probe->tid)) {
		*missing = g_strdup_printf("the tracepoint %s", spec->name);
		return false;
	}
	probe->id = format->id;
	for (size_t i = 0; names[i]; i++) {
		if (!locate_field(probe, format, names[i], &probe->fields[i])) {
			*missing = g_strdup_printf("the field %s of %s", names[i], spec->name);
			return false;
		}
	}
	return true;
}

static bool has_fred(void)
{
#if defined(__x86_64__)
	unsigned int eax, other;

	return __get_cpuid_count(7, 1, &eax, &other, &other, &other) && eax & 1 << 17;
#else
	return false;
#endif
}

bool perf_probes_find(struct perf_probes *probes, GError **error)
{
	struct tracefs *tracefs = tracefs_open(error);
	struct perf_probe found[G_N_ELEMENTS(specs)];
	uint32_t count = 0, missing_capabilities = 0;

	if (!tracefs)
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(specs) && !(missing_capabilities & CAPABILITY_SCHED);
	     i++) {
		g_autofree char *missing = NULL;

		/* From Linux 5.10 an IPI on Arm is an ordinary IRQ, and would be counted twice. */
		if (g_str_has_prefix(specs[i].name, "ipi:") && !kernel_is_before("5.10"))
			continue;
		if (resolve(&found[count], &specs[i], tracefs, &missing))
			count++;
		else if (!specs[i].optional)
			missing_capabilities |= specs[i].capability;
		if (missing_capabilities & CAPABILITY_SCHED)
			g_set_error(error, TRACETOP_ERROR, ERROR_UNSUPPORTED,
				    "this kernel lacks %s: use Linux 4.4 or later", missing);
	}
	tracefs_close(tracefs);
	for (uint32_t i = 0; i < count; i++) {
		if (found[i].capability & missing_capabilities)
			continue;
		probes->list[probes->count++] = found[i];
		probes->by_id[found[i].id] = probes->count;
		probes->capabilities |= found[i].capability;
		probes->has_rename |= found[i].kind == PROBE_RENAME;
	}
	probes->old_states = kernel_is_before("4.14");
	probes->fred = has_fred();
	return !(missing_capabilities & CAPABILITY_SCHED);
}

bool perf_probes_open(const struct perf_probes *probes, struct perf_cpu *cpu,
		      enum perf_probe_group group, GError **error)
{
	for (const struct perf_probe *probe = probes->list; probe < probes->list + probes->count;
	     probe++) {
		struct perf_event_attr attr =
			perf_sampling_attr(PERF_TYPE_TRACEPOINT, probe->id, PERF_SAMPLE_RAW);

		if ((probe->capability == CAPABILITY_SYSCALLS) != (group == GROUP_SYSCALLS))
			continue;
		if (probe->kind == PROBE_SYSCALL_ENTER && SYSCALL_REGISTERS) {
			attr.sample_type |= PERF_SAMPLE_REGS_USER;
			attr.sample_regs_user = SYSCALL_REGISTERS;
		}
		if (perf_cpu_open_event(cpu, group, &attr, -1) < 0)
			return perf_fail(error, probe->name);
	}
	return true;
}

bool perf_probes_is_compat(const struct perf_probes *probes G_GNUC_UNUSED, struct raw_record raw,
			   const int32_t args[2] G_GNUC_UNUSED)
{
	if (!raw.after_count || raw.after[0] != PERF_SAMPLE_REGS_ABI_64)
		return raw.after_count && raw.after[0] == PERF_SAMPLE_REGS_ABI_32;
#if defined(__x86_64__)
	/*
	 * 64-bit code can enter by int 0x80, and its arguments are then in bx and cx. The syscall
	 * instruction leaves its return address in cx, except on a CPU with FRED.
	 */
	enum {
		BX = 1,
		CX,
		SI,
		DI,
		WORDS
	};
	const uint64_t *words = raw.after;

	if (raw.after_count < WORDS || (int32_t)words[BX] != args[0] ||
	    (int32_t)words[CX] != args[1])
		return false;
	if ((int32_t)words[DI] != args[0] || (int32_t)words[SI] != args[1])
		return true;
	return !probes->fred;
#else
	return false;
#endif
}

enum task_state perf_task_state(bool old_states, uint64_t state)
{
	enum {
		UNINTERRUPTIBLE = 2,
		STOPPED = 4,
		TRACED = 8,
		DEAD = 16,
		ZOMBIE = 32,
		PREEMPTED = 256
	};
	enum {
		OLD_DEAD = 64,
		OLD_NOLOAD = 1024
	};

	/* The preempted flag is the first unused state bit, which moved twice before Linux 4.14. */
	if (!state ||
	    (old_states ? state == 1024 || state == 2048 || state == 4096 : state & PREEMPTED))
		return TASK_RUNNABLE;
	if (state & (DEAD | ZOMBIE) || (old_states && state & OLD_DEAD))
		return TASK_DEAD;
	if (state & (STOPPED | TRACED))
		return TASK_STOPPED;
	return state & UNINTERRUPTIBLE && !(state & OLD_NOLOAD) ? TASK_BLOCKED : TASK_SLEEPING;
}
