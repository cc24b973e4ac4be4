/* SPDX-License-Identifier: MIT */
#include "views/tui/view.h"

const struct view *const all_views[] = {
	&view_findings, &view_cpu,    &view_latency, &view_io,	    &view_syscalls, &view_irqs,
	&view_apps,	&view_stalls, &view_cpus,    &view_perf,    &view_memory,   &view_network,
	&view_locks,	&view_flame,  &view_exits,   &view_changes,
};
const int view_count = G_N_ELEMENTS(all_views);

static const struct list_spec *const inner_lists[] = {
	&list_threads,		&list_late_threads, &list_members,    &list_behind,
	&list_sleeps,		&list_stacks,	    &list_calls,      &list_waits,
	&list_culprits,		&list_chain,	    &list_disk_users, &list_requests,
	&list_fields,		&list_slowest,	    &list_own_files,  &list_behind_threads,
	&list_culprit_commands, &list_functions,
};

static const struct {
	const struct table *table;
	const char *keys;
} groupings[GROUP_COUNT] = {
	[GROUP_PROCESSES] = { &table_processes, "pid comm" },
	[GROUP_THREADS] = { &table_threads, "tid comm process?" },
	[GROUP_COMMANDS] = { &table_commands, "comm processes" },
	[GROUP_CGROUPS] = { &table_cgroups, "name processes?" },
};

int view_index(const struct view *view)
{
	int index = 0;

	while (index + 1 < view_count && all_views[index] != view)
		index++;
	return index;
}

const struct list_spec *list_spec_at(size_t index)
{
	for (int view = 0; view < view_count; view++) {
		for (size_t i = 0; i < VIEW_LIST_LIMIT && all_views[view]->lists[i]; i++) {
			if (!index--)
				return all_views[view]->lists[i];
		}
		for (const struct list_spec *const *inner = all_views[view]->inner_lists;
		     inner && *inner; inner++) {
			if (!index--)
				return *inner;
		}
	}
	return index < G_N_ELEMENTS(inner_lists) ? inner_lists[index] : NULL;
}

const struct table *list_table(const struct list_spec *spec, enum row_level grouping)
{
	return spec->table ? spec->table : groupings[grouping].table;
}

const char *grouping_keys(enum row_level grouping)
{
	return groupings[grouping].keys;
}

static const char *events_of(uint32_t capabilities)
{
	if (capabilities & CAPABILITY_SCHED)
		return "scheduler events";
	if (capabilities & CAPABILITY_WAKEUPS)
		return "wake-ups";
	if (capabilities & CAPABILITY_SYSCALLS)
		return "syscalls";
	if (capabilities & CAPABILITY_IRQS)
		return "interrupts";
	if (capabilities & CAPABILITY_BLOCK)
		return "block requests";
	return capabilities & CAPABILITY_STACKS ? "stacks" : "such events";
}

char *list_why_empty(const struct screen *screen, const struct list_spec *spec)
{
	const struct snapshot *snapshot = screen->time_cursor.shown;
	const char *no_kernel = screen_notice(screen, "kernel");
	uint32_t needs = spec->needs | (spec->table ? spec->table->needs : CAPABILITY_SCHED);
	uint32_t missing = needs & ~snapshot->capabilities;

	/* Without the kernel's counts, only syscalls could have given the bytes. */
	if (missing & CAPABILITY_BYTES)
		missing = (missing & ~CAPABILITY_BYTES) | CAPABILITY_SYSCALLS;
	if (missing == CAPABILITY_SYSCALLS && screen->config->syscalls_off)
		return g_strdup("Syscalls are not traced, because of --syscalls=off.");
	if (missing == CAPABILITY_SYSCALLS && snapshot->shed & missing)
		return g_strdup(
			"Tracing every syscall cost too much here, so it was off. Press r to try again, or start with --syscalls=on to pay the cost.");
	if (missing & snapshot->shed)
		return g_strdup_printf(
			"The probes for %s were shed to stay within --max-overhead. Press r to try them again.",
			events_of(missing));
	if (screen->time_cursor.log && !snapshot->source)
		return g_strdup("This interval of the log is damaged.");
	if (missing && no_kernel)
		return g_strdup(no_kernel);
	if (missing && screen->config->recorded)
		return g_strdup_printf("This trace has no %s.", events_of(missing));
	if (missing)
		return g_strdup_printf("This source gives no %s; tracetop --check says why.",
				       events_of(missing));
	if (spec->in_totals && !screen->time_cursor.totals)
		return g_strdup_printf("%s Press c for %s.", spec->empty, spec->in_totals);
	return g_strdup(spec->empty ? spec->empty : "None.");
}

void open_subject(struct screen *screen, struct scope subject, const char *name)
{
	switch (subject.kind) {
	case SCOPE_THREAD:
	case SCOPE_PROCESS:
	case SCOPE_COMMAND:
	case SCOPE_CGROUP:
		open_task(screen, subject, name);
		break;
	case SCOPE_CPU:
		open_cpu(screen, subject);
		break;
	case SCOPE_DISK:
		open_disk(screen, subject, name);
		break;
	case SCOPE_IRQ:
		open_irq(screen, subject, name);
		break;
	default:
		screen_set_message(screen, "There is nothing more to see of this row.");
	}
}

void list_open_row(struct screen *screen, const struct list_spec *spec, struct rows *rows,
		   const struct row *row)
{
	if (spec->open)
		spec->open(screen, rows, row);
	else
		open_subject(screen, row->subject, row->name);
}
