/* SPDX-License-Identifier: MIT */
#include "ingest/perf/probes.h"

#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>

#if defined(__x86_64__)
#include <asm/perf_regs.h>
#include <cpuid.h>
#define SYSCALL_REGISTERS \
	(1 << PERF_REG_X86_BX | 1 << PERF_REG_X86_CX | 1 << PERF_REG_X86_SI | 1 << PERF_REG_X86_DI)
#elif defined(__aarch64__)
#define SYSCALL_REGISTERS 1 /* any one brings the ABI with it */
#else
#define SYSCALL_REGISTERS 0
#endif

#define REQUEST_FIELDS "dev sector nr_sector rwbs"
#define VECTOR(name)                                                                              \
	{ "irq_vectors:" name "_exit", PROBE_VECTOR_EXIT, CAPABILITY_IRQS, true, "vector" },      \
	{                                                                                         \
		"irq_vectors:" name "_entry", PROBE_VECTOR_ENTER, CAPABILITY_IRQS, true, "vector" \
	}

/* They are enabled in this order: an end before its beginning, so that nothing stays open. */
static const struct probe_spec {
	const char *name;
	enum probe_kind kind;
	uint32_t capability;
	bool optional; /* the ability holds without it */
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
	{ "raw_syscalls:sys_exit", PROBE_SYSCALL_EXIT, CAPABILITY_SYSCALLS, false, "ret" },
	{ "raw_syscalls:sys_enter", PROBE_SYSCALL_ENTER, CAPABILITY_SYSCALLS, false, "id args" },
};

G_STATIC_ASSERT(G_N_ELEMENTS(specs) <= PROBE_LIMIT);

static bool place_field(struct probe *probe, struct tep_event *format, const char *name,
			struct slot *slot)
{
	const struct tep_format_field *field = tep_find_any_field(format, name);

	if (!field)
		return false;
	*slot = slot_of(field);
	probe->size = MAX(probe->size, slot->offset + slot->size);
	return true;
}

/* On failure `lack` gets what is missing. */
static bool resolve(struct probe *probe, const struct probe_spec *spec, struct tracefs *tracefs,
		    char **lack)
{
	struct tep_event *format = tracefs_format(tracefs, spec->name);
	g_auto(GStrv) fields = g_strsplit(spec->fields, " ", PROBE_SLOTS);

	*probe = (struct probe){ .name = spec->name,
				 .kind = spec->kind,
				 .capability = spec->capability };
	if (!format || format->id > UINT16_MAX ||
	    !place_field(probe, format, "common_pid", &probe->tid)) {
		*lack = g_strdup_printf("the tracepoint %s", spec->name);
		return false;
	}
	probe->id = format->id;
	for (size_t i = 0; fields[i]; i++) {
		if (!place_field(probe, format, fields[i], &probe->slots[i])) {
			*lack = g_strdup_printf("the field %s of %s", fields[i], spec->name);
			return false;
		}
	}
	return true;
}

static bool has_old_states(void)
{
	struct utsname system;

	return !uname(&system) && strverscmp(system.release, "4.14") < 0;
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

bool probes_find(struct probes *probes, GError **error)
{
	struct tracefs *tracefs = tracefs_open(error);
	struct probe found[G_N_ELEMENTS(specs)];
	uint32_t count = 0, lacking = 0;

	if (!tracefs)
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(specs) && !(lacking & CAPABILITY_SCHED); i++) {
		g_autofree char *lack = NULL;

		if (resolve(&found[count], &specs[i], tracefs, &lack))
			count++;
		else if (!specs[i].optional)
			lacking |= specs[i].capability;
		if (lacking & CAPABILITY_SCHED)
			g_set_error(error, TRACETOP_ERROR, ERROR_UNSUPPORTED,
				    "this kernel lacks %s: use Linux 4.4 or later", lack);
	}
	tracefs_close(tracefs);
	for (uint32_t i = 0; i < count; i++) {
		if (found[i].capability & lacking)
			continue;
		probes->list[probes->count++] = found[i];
		probes->by_id[found[i].id] = probes->count;
		probes->capabilities |= found[i].capability;
		probes->has_rename |= found[i].kind == PROBE_RENAME;
	}
	probes->old_states = has_old_states();
	probes->fred = has_fred();
	return !(lacking & CAPABILITY_SCHED);
}

bool probes_open(const struct probes *probes, struct cpu_ring *cpu, enum probe_set set,
		 GError **error)
{
	for (const struct probe *probe = probes->list; probe < probes->list + probes->count;
	     probe++) {
		struct perf_event_attr attr =
			ring_attr(PERF_TYPE_TRACEPOINT, probe->id, PERF_SAMPLE_RAW);

		if ((probe->capability == CAPABILITY_SYSCALLS) != (set == SET_SYSCALLS))
			continue;
		if (probe->kind == PROBE_SYSCALL_ENTER && SYSCALL_REGISTERS) {
			attr.sample_type |= PERF_SAMPLE_REGS_USER;
			attr.sample_regs_user = SYSCALL_REGISTERS;
		}
		if (cpu_ring_add(cpu, set, &attr, -1) < 0)
			return perf_fail(error, probe->name);
	}
	return true;
}

/* The kernel serves the newest event of a tracepoint first, so the stack precedes its switch. */
bool probes_open_stacks(const struct probes *probes, struct cpu_ring *cpu, int32_t root_tid)
{
	struct perf_event_attr attr =
		ring_attr(PERF_TYPE_TRACEPOINT, probes->list[0].id, PERF_SAMPLE_CALLCHAIN);
	char filter[64];

	attr.exclude_callchain_user = 1;
	snprintf(filter, sizeof(filter), "prev_pid == %d && prev_state & 131", root_tid);

	int fd = cpu_ring_add(cpu, SET_STACKS, &attr, -1);

	return fd >= 0 && !ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter);
}

bool probes_is_compat(const struct probes *probes G_GNUC_UNUSED, struct raw_record raw,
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

enum task_state probes_task_state(bool old_states, uint64_t state)
{
	enum {
		UNINTERRUPTIBLE = 2,
		DEAD = 16,
		ZOMBIE = 32,
		PREEMPTED = 256
	};
	enum {
		OLD_DEAD = 64,
		OLD_NOLOAD = 1024
	};

	/* The mark of preemption was the first bit not in use, which moved up twice. */
	if (!state ||
	    (old_states ? state == 1024 || state == 2048 || state == 4096 : state & PREEMPTED))
		return TASK_RUNNABLE;
	if (state & (DEAD | ZOMBIE) || (old_states && state & OLD_DEAD))
		return TASK_DEAD;
	return state & UNINTERRUPTIBLE && !(state & OLD_NOLOAD) ? TASK_BLOCKED : TASK_SLEEPING;
}
