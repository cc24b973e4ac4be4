/* SPDX-License-Identifier: MIT */
#include "state/model/model_events.h"

#include "state/model/cpu_state.h"
#include "state/model/exec_split.h"
#include "state/model/selection.h"

static void activate_all(struct model *model)
{
	struct thread *thread, *next;

	cds_list_for_each_entry_safe(thread, next, &model->idle, link)
		thread_touch(model, thread);
}

/* A thread that stays off its CPU for as long as syscalls are not traced keeps its open one. */
static void set_syscalls_untraced(struct model *model, bool untraced)
{
	if (model->syscalls_untraced == untraced)
		return;
	model->syscalls_untraced = untraced;
	model_for_each_cpu(cpu, model) {
		cpu_charge(cpu, model->now_ns);
		if (cpu->current)
			open_syscall_drop(&cpu->current->syscall);
		if (cpu->current && untraced)
			cpu->current->stats.counters.untraced_runs++;
		if (cpu->placeholder)
			open_syscall_drop(&cpu->placeholder->syscall);
		cpu_retarget(cpu);
	}
}

static void on_capture(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct model *model = self;

	set_syscalls_untraced(
		model, !(event->capture.capabilities & ~event->capture.shed & CAPABILITY_SYSCALLS));
	if (!model->capabilities || model->now_ns == model->interval_start_ns) {
		model->interval_capabilities = ~0U;
		model->interval_shed = 0;
	}
	model->capabilities = event->capture.capabilities;
	model->shed = event->capture.shed;
	model->namespaced = event->capture.namespaced;
	model->interval_capabilities &= model->capabilities;
	model->interval_shed |= model->shed;
	if (event->capture.wall_offset_ns)
		model->wall_offset_ns = event->capture.wall_offset_ns;
}

/*
 * Being listed is no activity, so a pool's sleeping threads can be idle from the first interval on.
 * A sleep on a lock or a stop can grow into a stall, and the rules find a process by its leader.
 */
static bool starts_idle(const struct thread *thread)
{
	return thread_shown_state(thread) == STATE_SLEEPING && thread->reason != REASON_LOCK &&
	       thread->task.tid != thread_process(thread)->group.pid;
}

static void on_begin(void *self, struct cpu *cpu G_GNUC_UNUSED,
		     const struct event *event G_GNUC_UNUSED)
{
	struct model *model = self;
	struct thread *thread, *next;

	/* Figures that have been reported cannot be taken back. */
	if (model->sequence)
		return;
	model_for_each_cpu(each, model) {
		cpu_charge(each, model->now_ns);
		cpu_reset(each);
	}
	model->begin_ns = model->now_ns;
	cds_list_for_each_entry_safe(thread, next, &model->active, link) {
		if (thread->state == STATE_EXITED) {
			thread_remove(model, thread);
			continue;
		}
		thread_stats_clear(&thread->stats);
		thread_enter(thread, thread->state, model->now_ns);
		thread->start_seen = false;
		thread->touched = !starts_idle(thread);
	}
	model_start_interval(model);
	trackers_call(model, begin);
}

static void on_name(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct model *model = self;

	name_table_define(&model->names, event);
}

static void on_overhead(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct model *model = self;

	model->overhead_sum += event->value;
	model->overhead_samples++;
}

static void on_loss_begin(void *self, struct cpu *cpu, const struct event *event G_GNUC_UNUSED)
{
	struct model *model = self;
	struct thread *thread;

	if (cpu->lossy)
		return;
	cpu_charge(cpu, model->now_ns);
	cpu_forget(model, cpu);
	cpu->lossy = true;
	model->incomplete = true;
	model->tasks.listing_incomplete = true;
	cpu_resolve_placeholder(model, cpu, NULL);
	/* The lossy CPU could wake, pull and run any thread that is not running elsewhere. */
	if (!model->lossy_cpus++) {
		activate_all(model);
		cds_list_for_each_entry(thread, &model->active, link) {
			if (thread->state == STATE_RUNNING || thread->state == STATE_EXITED)
				continue;
			thread_charge(model, thread);
			thread_forget(model, thread);
		}
	}
	trackers_call(model, loss, LOSS_CPU_EVENTS);
}

static void on_loss_end(void *self, struct cpu *cpu, const struct event *event)
{
	struct model *model = self;
	struct thread *thread;

	on_loss_begin(model, cpu, event);
	cpu->lossy = false;
	cpu->record.lost_events += event->value;
	model->lost_events += event->value;
	model->lossy_cpus--;
	model->incomplete = true;
	/* A thread that was out of sight may have left its syscall and entered another. */
	activate_all(model);
	cds_list_for_each_entry(thread, &model->active, link)
		if (thread->state == STATE_UNKNOWN)
			open_syscall_drop(&thread->syscall);
}

static void on_dropped(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct model *model = self;

	model->lost_events += event->value;
	if (event->cpu == EVENT_NO_CPU)
		trackers_call(model, loss, LOSS_FEW_EVENTS);
}

static void on_cpu(void *model, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	if (event->cpu < CPU_LIMIT)
		cpu_set_online(model, cpu_get(model, event->cpu), event->value);
}

static void on_steal(void *model G_GNUC_UNUSED, struct cpu *cpu, const struct event *event)
{
	if (!cpu)
		return;
	if (cpu->has_steal && event->value > cpu->steal_ns)
		cpu->record.steal_ns += event->value - cpu->steal_ns;
	cpu->steal_ns = event->value;
	cpu->has_steal = true;
}

static void on_thread(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct model *model = self;
	const struct thread *thread = thread_describe(model, event->thread);

	model->selection_stale |= thread && !thread->task.forked;
}

static void on_current(void *model, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	thread_describe(model, event->thread);
}

static void on_listing(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct model *model = self;
	struct thread *thread;

	if (!event->value) {
		task_table_begin_listing(&model->tasks, model->now_ns, model->lossy_cpus);
		return;
	}
	selection_spread(model);
	if (model->tasks.listing_incomplete)
		return;
	/* The threads that it lacks exited during a loss. It covers only our pid namespace. */
	activate_all(model);
	cds_list_for_each_entry(thread, &model->active, link)
		if (thread->state == STATE_UNKNOWN && thread->identity.self.tid != NO_ID &&
		    task_table_is_unlisted(&model->tasks, &thread->task))
			thread_mark_exited(model, thread);
}

static void inherit(struct model *model, struct thread *child, const struct thread *parent)
{
	child->chosen |= parent->chosen;
	if (child->identity.self.policy == POLICY_UNKNOWN) {
		child->identity.self.policy = parent->identity.self.policy;
		child->identity.self.priority = parent->identity.self.priority;
	}
	if (thread_starts_process(child, parent))
		thread_process(child)->selected |= parent->chosen;
	selection_check(model, child);
}

static void on_fork(void *self, struct cpu *cpu, const struct event *event)
{
	struct model *model = self;
	const struct thread *parent = cpu->current;
	struct thread *child = (struct thread *)task_table_fork(
		&model->tasks, (const struct task *)parent, event->thread, model->now_ns);

	if (!child)
		return;
	/* A listing may have had the child first, and given it a state. */
	thread_forget(model, child);
	thread_set_attributes(child, event->thread);
	if (parent)
		inherit(model, child, parent);
	else
		model->selection_stale = true;
}

static void on_exec(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct model *model = self;
	struct task *task = task_table_exec(&model->tasks, event, model->now_ns);

	if (task)
		exec_split(model, (struct thread *)task);
}

static void on_exit_or_rename(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct model *model = self;

	if (event->task.tid <= 0)
		return;

	struct thread *thread = thread_get(model, event->task.tid);

	thread->task.exiting |= event->type == EVENT_EXIT;
	task_table_rename(&model->tasks, &thread->task, event->task.comm);
}

static void on_cgroup(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct model *model = self;

	task_table_move_cgroup(&model->tasks, event);
}

const struct subscription model_events[] = {
	{ EVENT_CAPTURE, on_capture, CPU_OPTIONAL },
	{ EVENT_BEGIN, on_begin, CPU_OPTIONAL },
	{ EVENT_NAME, on_name, CPU_OPTIONAL },
	{ EVENT_OVERHEAD, on_overhead, CPU_OPTIONAL },
	{ EVENT_LOSS_BEGIN, on_loss_begin, CPU_REQUIRED },
	{ EVENT_LOSS_END, on_loss_end, CPU_REQUIRED },
	{ EVENT_DROPPED, on_dropped, CPU_OPTIONAL },
	{ EVENT_CPU, on_cpu, CPU_OPTIONAL },
	{ EVENT_STEAL, on_steal, CPU_OPTIONAL },
	{ EVENT_THREAD, on_thread, CPU_OPTIONAL },
	{ EVENT_CURRENT, on_current, CPU_REQUIRED },
	{ EVENT_LISTING, on_listing, CPU_OPTIONAL },
	{ EVENT_FORK, on_fork, CPU_REQUIRED },
	{ EVENT_EXEC, on_exec, CPU_OPTIONAL },
	{ EVENT_EXIT, on_exit_or_rename, CPU_OPTIONAL },
	{ EVENT_RENAME, on_exit_or_rename, CPU_OPTIONAL },
	{ EVENT_CGROUP, on_cgroup, CPU_OPTIONAL },
	{ 0 },
};
