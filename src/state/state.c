/* SPDX-License-Identifier: MIT */
/* The state's life, and the dispatch of events to the file that knows each kind. */
#include <string.h>

#include "base/prefetch.h"
#include "state/apps/apps.h"
#include "state/io/disks.h"
#include "state/io/files.h"
#include "state/snapshot/idle_threads.h"
#include "state/prefetch.h"
#include "state/sched/stalls.h"
#include "state/snapshot/totals.h"

/* Cgroups come and go, and a source names one again whenever it is in doubt. */
#define NAME_LIMIT (1U << 18)
/* A trace's events come from another CPU's cache. This is past the scout. */
#define EVENTS_AHEAD_BYTES (sizeof(struct event) * 2 * SCOUT_STEPS * SCOUT_STRIDE)

struct state *state_new(const struct state_config *config)
{
	struct state *state = g_new0(struct state, 1);

	state->config = *config;
	CDS_INIT_LIST_HEAD(&state->active);
	CDS_INIT_LIST_HEAD(&state->resting);
	state->wanted_pids = g_array_new(false, false, sizeof(int32_t));
	g_array_append_vals(state->wanted_pids, config->pids, config->pid_count);
	state->syscalls_by_name =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, calls_free_syscall);
	state->idle_threads = idle_threads_new();
	state->stalls = stalls_new();
	state->disks = disks_new();
	state->totals = config->keep_totals ? totals_new() : NULL;
	state->apps = apps_new(&state->config);
	return state;
}

static void free_label(void *label)
{
	label_unref(label);
}

void state_free(struct state *state)
{
	struct thread *thread, *next;

	if (!state)
		return;
	cds_list_splice(&state->resting, &state->active);
	cds_list_for_each_entry_safe(thread, next, &state->active, link)
		thread_free(state, thread);
	for (uint32_t i = 0; i < state->cpu_end; i++)
		cpu_clear(state->cpus[i]);
	for (size_t i = 0; i < G_N_ELEMENTS(state->names); i++)
		intmap_clear(&state->names[i], free_label);
	intmap_clear(&state->threads, NULL);
	intmap_clear(&state->local_threads, NULL);
	intmap_clear(&state->processes, NULL);
	intmap_clear(&state->found_pids, NULL);
	intmap_clear(&state->irqs, irq_free);
	intmap_clear(&state->files, file_unref);
	for (size_t fd = 0; fd < G_N_ELEMENTS(state->unnamed_files); fd++)
		file_unref(state->unnamed_files[fd]);
	g_hash_table_unref(state->syscalls_by_name);
	g_array_unref(state->wanted_pids);
	apps_free(state->apps);
	idle_threads_free(state->idle_threads);
	stalls_free(state->stalls);
	disks_free(state->disks);
	totals_free(state->totals);
	label_unref(state->stack);
	g_free(state);
}

static void take_name(struct state *state, const struct event *event)
{
	const char *text = event->naming.text;
	uint8_t space = event->naming.space;
	uint64_t id = space == NAME_HOST ? 0 : event->naming.id;

	if (!text || space > NAME_HOST)
		return;
	if (space == NAME_SYSCALL) {
		calls_name(state, id, text);
	} else if (space == NAME_IRQ) {
		irq_set_name(state, id, text);
	} else if (g_strcmp0(text, intmap_get(&state->names[space], id))) {
		if (state->names[space].count >= NAME_LIMIT)
			intmap_clear(&state->names[space], free_label);
		label_unref(intmap_put(&state->names[space], id, label_new(text)));
	}
}

static void take_steal(struct cpu *cpu, uint64_t steal_ns)
{
	if (cpu->has_steal && steal_ns > cpu->steal_ns)
		cpu->record.steal_ns += steal_ns - cpu->steal_ns;
	cpu->steal_ns = steal_ns;
	cpu->has_steal = true;
}

static void take_reclaim(struct state *state, struct thread *thread, bool begins)
{
	if (!thread)
		return;
	if (!begins && thread->reclaim_since_ns)
		thread->stats.counters.reclaim_ns += state->now_ns - thread->reclaim_since_ns;
	thread->reclaim_since_ns = begins ? state->now_ns : 0;
}

static void take_task(struct state *state, const struct event *event)
{
	if (event->task.tid <= 0)
		return;

	struct thread *thread = thread_get(state, event->task.tid);

	thread->exiting |= event->type == EVENT_EXIT;
	thread_rename(state, thread, event->task.comm);
}

/* Events that need no CPU, or that do not show theirs to be online. Returns whether it was one. */
static bool take_global(struct state *state, const struct event *event)
{
	struct cpu *cpu = event->cpu < CPU_LIMIT ? state->cpus[event->cpu] : NULL;

	switch (event->type) {
	case EVENT_CAPTURE:
		recovery_set_capabilities(state, event);
		return true;
	case EVENT_BEGIN:
		recovery_begin(state);
		return true;
	case EVENT_NAME:
		take_name(state, event);
		return true;
	case EVENT_DROPPED:
		state->lost_events += event->value;
		if (event->cpu == EVENT_NO_CPU)
			disks_doubt(state);
		apps_miss(state, event->cpu);
		return true;
	case EVENT_CPU:
		if (event->cpu < CPU_LIMIT)
			cpu_set_online(state, cpu_get(state, event->cpu), event->value);
		return true;
	case EVENT_STEAL:
		if (cpu)
			take_steal(cpu, event->value);
		return true;
	case EVENT_OVERHEAD:
		state->overhead_sum += event->value;
		state->overhead_samples++;
		return true;
	case EVENT_THREAD:
		recovery_describe(state, event->thread);
		return true;
	case EVENT_LISTING:
		recovery_list(state, event->value);
		return true;
	case EVENT_EXEC:
		threads_exec(state, event);
		return true;
	case EVENT_EXIT:
	case EVENT_RENAME:
		take_task(state, event);
		return true;
	case EVENT_CGROUP:
		threads_move_cgroup(state, event);
		return true;
	case EVENT_THROTTLE:
		sched_throttle(state, event->task.tid);
		return true;
	case EVENT_STACK:
		calls_take_stack(state, cpu, event);
		return true;
	case EVENT_PERF:
		if (cpu)
			cpu_count_perf(state, cpu, event);
		return true;
	case EVENT_FILE:
		files_define(state, event);
		return true;
	case EVENT_FD:
		files_change_fd(state, cpu, event);
		return true;
	case EVENT_COUNTER:
		if (!event->name)
			apps_event(state, event);
		return true;
	default:
		return event->type == EVENT_OTHER || event->type == EVENT_END ||
		       event->type >= EVENT_APP;
	}
}

static void take_rare(struct state *state, struct cpu *cpu, const struct event *event)
{
	switch (event->type) {
	case EVENT_LOSS_BEGIN:
		recovery_lose(state, cpu);
		break;
	case EVENT_LOSS_END:
		recovery_resume(state, cpu, event->value);
		break;
	case EVENT_CURRENT:
		sched_set_current(state, cpu, event->thread);
		break;
	case EVENT_FORK:
		threads_fork(state, cpu, event->thread);
		break;
	case EVENT_RECLAIM_BEGIN:
	case EVENT_RECLAIM_END:
		take_reclaim(state, cpu->current, event->type == EVENT_RECLAIM_BEGIN);
		break;
	case EVENT_BLOCK_QUEUE ... EVENT_BLOCK_COMPLETE:
		disks_event(state, cpu, event);
		break;
	default:
		take_global(state, event);
	}
}

static inline void take_on_cpu(struct state *state, struct cpu *cpu, const struct event *event)
{
	/* Plain comparisons predict better than a jump table where two kinds alternate. */
	if (event->type == EVENT_SYSCALL_ENTER)
		call_enter(state, cpu, &event->call);
	else if (event->type == EVENT_SYSCALL_EXIT)
		call_exit(state, cpu, event);
	else if (event->type == EVENT_SWITCH)
		sched_switch(state, cpu, &event->sw);
	else if (event->type == EVENT_WAKE)
		sched_wake(state, cpu, event);
	else if (event->type == EVENT_IRQ_ENTER)
		cpu_enter_irq(state, cpu, event);
	else if (event->type == EVENT_IRQ_EXIT)
		cpu_exit_irq(state, cpu, event);
	else if (event->type == EVENT_MIGRATE)
		sched_migrate(state, cpu, event);
	else
		take_rare(state, cpu, event);
}

/* Its CPU is not known to be online, or it has none. */
static struct cpu *take_elsewhere(struct state *state, const struct event *event)
{
	if (take_global(state, event) || event->cpu >= CPU_LIMIT)
		return NULL;

	struct cpu *cpu = cpu_get(state, event->cpu);

	cpu_set_online(state, cpu, true);
	return cpu;
}

static inline void count_named(struct state *state, const struct cpu *cpu,
			       const struct event *event)
{
	if (event->name && (!cpu || !apps_count_again(state->apps, cpu->current, event)))
		apps_event(state, event);
}

/* Most syscalls end before anything else happens. */
static inline bool exit_follows(const struct event *entry, const struct event *end)
{
	return entry + 1 < end && entry[1].type == EVENT_SYSCALL_EXIT &&
	       entry[1].cpu == entry->cpu && !entry[1].flags;
}

/* Takes the events up to `stop`, and perhaps one more before `end`. Returns the next. */
static const struct event *take_until(struct state *state, const struct event *event,
				      const struct event *stop, const struct event *end)
{
	for (; event < stop; event++) {
		struct cpu *cpu = cpu_if_online(state, event->cpu);

		prefetch((const char *)event + EVENTS_AHEAD_BYTES, 2 * CACHE_LINE);
		state->now_ns = MAX(state->now_ns, event->time_ns);
		state->events += !(event->flags & EVENT_UNCOUNTED);
		count_named(state, cpu, event);
		if (event->type == EVENT_SYSCALL_ENTER && cpu && exit_follows(event, end) &&
		    call_whole(state, cpu, event)) {
			state->events++;
			count_named(state, cpu, ++event);
		} else if (G_LIKELY(cpu) || (cpu = take_elsewhere(state, event))) {
			take_on_cpu(state, cpu, event);
		}
	}
	return event;
}

void state_feed(void *context, const struct event *events, uint32_t count)
{
	struct state *state = context;
	const struct event *stop = events, *end = events + count;
	struct scout scout;
	bool scouting = scout_begin(&scout, state, events, count);

	if (count)
		state_advance(state, events->time_ns);
	while (events < end) {
		stop = scouting ? stop + MIN(end - stop, SCOUT_STRIDE) : end;
		if (scouting)
			scout_advance(&scout);
		events = take_until(state, events, stop, end);
	}
	apps_release_events(state->apps);
}

const struct thread_identity *state_thread(struct state *state, int32_t tid)
{
	struct thread *thread = intmap_get(&state->threads, (uint32_t)tid);

	return thread ? thread_identity(thread) : NULL;
}

static struct thread *current_of(const struct state *state, uint16_t cpu)
{
	return cpu < CPU_LIMIT && state->cpus[cpu] ? state->cpus[cpu]->current : NULL;
}

const struct thread_identity *state_current(struct state *state, uint16_t cpu)
{
	struct thread *thread = current_of(state, cpu);

	return thread ? thread_identity(thread) : NULL;
}

const char *state_name(const struct state *state, enum name_space space, uint64_t id)
{
	if (space == NAME_SYSCALL)
		return id < SYSCALL_ID_LIMIT && state->syscalls[id] ? state->syscalls[id]->name
								    : NULL;
	if (space == NAME_IRQ) {
		const struct irq *irq = intmap_get(&state->irqs, id);

		return irq ? irq->name : NULL;
	}
	return intmap_get(&state->names[space], id);
}

bool state_open_call(const struct state *state, uint16_t cpu, struct open_call *open)
{
	const struct thread *thread = current_of(state, cpu);

	if (!thread || !thread->call_start_ns)
		return false;
	*open = (struct open_call){ thread->syscall->name, &thread->call, thread->call_start_ns,
				    files_path_of_call(thread) };
	return true;
}
