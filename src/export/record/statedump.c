/* SPDX-License-Identifier: MIT */
#include "export/record/statedump.h"

#include <string.h>

#include "base/clock.h"
#include "event/event_schema.h"
#include "export/record/statedump_internal.h"

/* Cgroups come and go, and a source names one again whenever it is in doubt. */
#define CGROUP_LIMIT (1U << 18)
#define EXITED_KEEP_NS NS_PER_S

static void unload_process(struct statedump *dump, const struct task *task)
{
	int32_t pid = task->process->pid == ID_UNKNOWN ? task->tid : task->process->pid;

	statedump_apps_unload(&dump->apps, task->process->local_pid == ID_UNKNOWN
						   ? pid
						   : task->process->local_pid);
}

static void task_added(void *dump G_GNUC_UNUSED, struct task *added,
		       uint64_t start_ns G_GNUC_UNUSED)
{
	struct statedump_task *task = (struct statedump_task *)added;

	task->policy = POLICY_UNKNOWN;
	task->file_kind = FILE_UNKNOWN;
	task->prio = PRIO_UNKNOWN;
	task->cpu = EVENT_NO_CPU;
	task->call.id = SYSCALL_UNKNOWN;
}

static void task_ends(void *dump, struct task *task)
{
	if (task->process->live_tasks == 1)
		unload_process(dump, task);
}

static void task_removed(void *owner, struct task *task)
{
	struct statedump *dump = owner;

	for (uint32_t cpu = 0; cpu < dump->cpu_count; cpu++)
		if (dump->cpus[cpu].current == task)
			dump->cpus[cpu].current = NULL;
	statedump_stacks_forget_thread(&dump->stacks, local_tid_of(task));
	g_free(((struct statedump_task *)task)->affinity);
}

struct statedump *statedump_new(void)
{
	static const struct task_table_ops ops = { .task_size = sizeof(struct statedump_task),
						   .task_added = task_added,
						   .task_superseded = task_ends,
						   .task_removed = task_removed };
	struct statedump *dump = g_new0(struct statedump, 1);

	task_table_init(&dump->tasks, &ops, dump);
	return dump;
}

void statedump_free(struct statedump *dump)
{
	if (!dump)
		return;
	g_clear_pointer(&dump->cpus, g_free);
	dump->cpu_count = 0;
	task_table_clear(&dump->tasks);
	for (int space = 0; space < NAME_SPACE_COUNT; space++)
		intmap_clear(&dump->names[space], g_free);
	intmap_clear(&dump->files, g_free);
	statedump_apps_clear(&dump->apps);
	statedump_stacks_clear(&dump->stacks);
	g_free(dump);
}

bool statedump_has_begun(const struct statedump *dump)
{
	return dump->begun;
}

uint64_t statedump_left_out(const struct statedump *dump)
{
	return dump->left_out + dump->apps.loads_left_out;
}

int64_t statedump_wall_offset_ns(const struct statedump *dump)
{
	return dump->capture.capture.wall_offset_ns;
}

const struct statedump_stacks *statedump_stacks(const struct statedump *dump)
{
	return &dump->stacks;
}

const char *statedump_name(const struct statedump *dump, enum name_space space, uint64_t id)
{
	return intmap_get(&dump->names[space], id);
}

const struct statedump_task *statedump_find_task(const struct statedump *dump, int32_t tid)
{
	return (const struct statedump_task *)task_table_find(&dump->tasks, tid);
}

const struct statedump_task *statedump_current(const struct statedump *dump, uint16_t cpu)
{
	const struct task *task = cpu < dump->cpu_count ? dump->cpus[cpu].current : NULL;

	return task && !task->exited ? (const struct statedump_task *)task : NULL;
}

/* ---- Following events ---- */

static inline struct statedump_cpu *cpu_of(struct statedump *dump, uint16_t number)
{
	if (G_UNLIKELY(number >= dump->cpu_count)) {
		dump->cpus = g_renew(struct statedump_cpu, dump->cpus, number + 1);
		while (dump->cpu_count <= number)
			dump->cpus[dump->cpu_count++] = (struct statedump_cpu){ 0 };
	}
	dump->cpus[number].known = true;
	dump->cpus[number].online = true;
	return &dump->cpus[number];
}

/* For a task that an event shows to be alive, under this name if `comm` is not NULL. */
static inline struct statedump_task *see(struct statedump *dump, struct task *task,
					 const char *comm)
{
	task_table_mark_seen(&dump->tasks, task);
	if (comm && G_UNLIKELY(memcmp(task->comm, comm, COMM_SIZE) != 0))
		task_table_rename(&dump->tasks, task, comm);
	return (struct statedump_task *)task;
}

static inline struct statedump_task *see_tid(struct statedump *dump, int32_t tid, const char *comm)
{
	return see(dump, task_table_get(&dump->tasks, tid, dump->now_ns), comm);
}

static void end_task(struct statedump *dump, struct task *task)
{
	task_ends(dump, task);
	task_table_exit(&dump->tasks, task);
}

static void sweep_exited(struct statedump *dump)
{
	if (dump->now_ns - dump->swept_ns < EXITED_KEEP_NS)
		return;
	dump->swept_ns = dump->now_ns;
	task_table_remove_exited(&dump->tasks);
}

/* Takes what the task table does not hold from `info`. Returns `described`, which may be NULL. */
static struct task *apply_info(struct task *described, const struct task_info *info)
{
	struct statedump_task *task = (struct statedump_task *)described;

	if (!task)
		return NULL;
	task->state = info->state == TASK_UNKNOWN ? task->state : info->state;
	task->policy = info->policy == POLICY_UNKNOWN ? task->policy : info->policy;
	task->prio = (int16_t)(info->prio == PRIO_UNKNOWN ? task->prio : info->prio);
	task->cpu = info->cpu == EVENT_NO_CPU ? task->cpu : info->cpu;
	if (info->affinity) {
		g_free(task->affinity);
		task->affinity = g_strdup(info->affinity);
	}
	if (info->call.id != SYSCALL_UNKNOWN) {
		task->call = info->call;
		task->file_kind = info->file_kind;
		/* By the time of the statedump, a handle may mean another file. */
		task->call.in_file = task->call.out_file = 0;
	}
	return described;
}

static inline void switch_out(struct statedump *dump, struct task *current,
			      const struct switch_event *sw)
{
	if (G_UNLIKELY(!current || current->tid != sw->prev_tid || current->exited)) {
		task_table_detect_exec(&dump->tasks, current,
				       task_table_lookup(&dump->tasks, sw->prev_tid));
		current = task_table_get(&dump->tasks, sw->prev_tid, dump->now_ns);
	}

	struct statedump_task *task = see(dump, current, sw->prev_comm);

	task->state = sw->prev_state;
	task->switched_out_ns = dump->now_ns;
	task->file_kind = sw->file_kind;
	task->call = (struct call){ .id = sw->syscall,
				    .has_args = sw->syscall < SYSCALL_ID_LIMIT,
				    .args = { -1, sw->args[0], sw->args[1] } };
	if (G_UNLIKELY(sw->prev_state == TASK_DEAD)) {
		sweep_exited(dump);
		end_task(dump, current);
	}
}

static inline void apply_switch(struct statedump *dump, const struct event *event)
{
	const struct switch_event *sw = &event->sw;
	struct statedump_cpu *cpu = cpu_of(dump, event->cpu);

	if (sw->prev_tid > 0)
		switch_out(dump, cpu->current, sw);
	cpu->idle = !sw->next_tid;
	cpu->current = NULL;
	if (sw->next_tid <= 0)
		return;

	struct statedump_task *task = see_tid(dump, sw->next_tid, sw->next_comm);

	cpu->current = &task->task;
	task->state = TASK_RUNNABLE;
	task->cpu = event->cpu;
	task->call.id = SYSCALL_UNKNOWN;
	task->task.kernel |= !!(sw->flags & SWITCH_NEXT_KERNEL);
	if (G_UNLIKELY(sw->next_pid != task->task.process->pid))
		task_table_set_pid(&dump->tasks, &task->task, sw->next_pid);
	if (sw->next_prio != PRIO_UNKNOWN)
		task->prio = sw->next_prio;
	if (sw->next_policy != POLICY_UNKNOWN)
		task->policy = sw->next_policy;
}

static inline void apply_task_event(struct statedump *dump, const struct event *event)
{
	if (event->task.tid <= 0)
		return;

	struct statedump_task *task = see_tid(dump, event->task.tid, event->task.comm);

	if (event->type == EVENT_WAKE)
		task->state = TASK_RUNNABLE;
	if (event->type == EVENT_EXIT)
		task->task.exiting = true;
	else if (event->type != EVENT_RENAME && event->task.cpu != EVENT_NO_CPU)
		task->cpu = event->task.cpu;
}

static void apply_fork(struct statedump *dump, const struct event *event)
{
	const struct task *parent = (const struct task *)statedump_current(dump, event->cpu);
	struct task *child = task_table_fork(&dump->tasks, parent, event->thread, dump->now_ns);

	if (apply_info(child, event->thread))
		((struct statedump_task *)child)->state = TASK_RUNNABLE;
}

static void begin_listing(struct statedump *dump)
{
	bool losing = false;

	for (uint32_t cpu = 0; cpu < dump->cpu_count; cpu++)
		losing |= dump->cpus[cpu].losing;
	sweep_exited(dump);
	task_table_begin_listing(&dump->tasks, dump->now_ns, losing);
}

static void end_listing(struct statedump *dump)
{
	intmap_for_each(entry, &dump->tasks.tasks) {
		struct task *task = entry->value;
		/* A listing sees only tracetop's pid namespace. */
		bool listable = !dump->capture.capture.namespaced || task->local_tid > 0;

		if (!task->exited && listable && task_table_is_unlisted(&dump->tasks, task))
			end_task(dump, task);
	}
}

static void apply_name(struct statedump *dump, const struct name_event *name)
{
	struct intmap *names = &dump->names[name->space];

	if (name->space == NAME_EVENT)
		statedump_apps_name(&dump->apps, name->id, name->text);
	if (name->space == NAME_CGROUP && names->count >= CGROUP_LIMIT) {
		dump->left_out += names->count;
		intmap_clear(names, g_free);
	}
	g_free(intmap_put(names, name->space == NAME_HOST ? 0 : name->id, g_strdup(name->text)));
}

static void apply_cpu_event(struct statedump *dump, const struct event *event)
{
	struct statedump_cpu *cpu = cpu_of(dump, event->cpu);

	if (event->type == EVENT_CPU && event->value)
		return;
	cpu->current = NULL;
	cpu->idle = false;
	if (event->type == EVENT_CURRENT) {
		cpu->idle = !event->thread->tid;
		cpu->current =
			apply_info(task_table_describe(&dump->tasks, event->thread, dump->now_ns),
				   event->thread);
	} else if (event->type == EVENT_CPU) {
		cpu->online = false;
	} else {
		cpu->losing = event->type == EVENT_LOSS_BEGIN;
		dump->tasks.listing_incomplete = true;
	}
}

static G_GNUC_NO_INLINE void apply_rare(struct statedump *dump, const struct event *event)
{
	const struct task *task;

	switch (event->type) {
	case EVENT_CAPTURE:
		dump->capture = (struct event){ .type = EVENT_CAPTURE, .capture = event->capture };
		break;
	case EVENT_BEGIN:
		dump->begun = true;
		break;
	case EVENT_NAME:
		apply_name(dump, &event->naming);
		break;
	case EVENT_LOSS_BEGIN:
	case EVENT_LOSS_END:
	case EVENT_CPU:
	case EVENT_CURRENT:
		if (event->cpu != EVENT_NO_CPU)
			apply_cpu_event(dump, event);
		break;
	case EVENT_STEAL:
		if (event->cpu < dump->cpu_count) {
			dump->cpus[event->cpu].has_steal = true;
			dump->cpus[event->cpu].steal_ns = event->value;
		}
		break;
	case EVENT_THREAD:
		apply_info(task_table_describe(&dump->tasks, event->thread, dump->now_ns),
			   event->thread);
		break;
	case EVENT_LISTING:
		(event->value ? end_listing : begin_listing)(dump);
		break;
	case EVENT_FORK:
		apply_fork(dump, event);
		break;
	case EVENT_EXEC:
		task = task_table_exec(&dump->tasks, event, dump->now_ns);
		if (task)
			unload_process(dump, task);
		break;
	case EVENT_EXIT:
	case EVENT_MIGRATE:
	case EVENT_RENAME:
		apply_task_event(dump, event);
		break;
	case EVENT_CGROUP:
		task_table_move_cgroup(&dump->tasks, event);
		break;
	case EVENT_PROCESS:
		task_table_sample(&dump->tasks, event->process);
		break;
	case EVENT_FILE:
		g_free(intmap_put(
			&dump->files, event->file.handle,
			event_dup(&(struct event){ .type = EVENT_FILE, .file = event->file })));
		break;
	case EVENT_APP:
	case EVENT_COUNTER:
		statedump_apps_apply(&dump->apps, event);
		break;
	case EVENT_FRAME:
	case EVENT_CALLSTACK:
	case EVENT_STACKS_RESET:
	case EVENT_ASLEEP_STACK:
		statedump_stacks_apply(&dump->stacks, event);
		break;
	default:
		break;
	}
}

void statedump_apply(void *context, const struct event *events, uint32_t count)
{
	struct statedump *dump = context;

	for (const struct event *event = events; event < events + count; event++) {
		dump->now_ns = event->time_ns;
		if (event->type == EVENT_SWITCH && event->cpu != EVENT_NO_CPU)
			apply_switch(dump, event);
		else if (event->type == EVENT_WAKE)
			apply_task_event(dump, event);
		else if (!event_is(event->type, EVENT_CLASS_SYSCALL))
			apply_rare(dump, event);
	}
}
