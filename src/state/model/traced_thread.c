/* SPDX-License-Identifier: MIT */
#include "state/model/traced_thread.h"

#include <string.h>

#include "base/label.h"
#include "state/model/cpu_state.h"
#include "state/model/selection.h"
#include "state/public/idle_threads.h"

#define NO_IDLE_SLOT UINT32_MAX

static int32_t shown_id(const struct model *model, int32_t id, int32_t local_id)
{
	if (model->namespaced)
		return local_id > 0 ? local_id : NO_ID;
	return id == ID_UNKNOWN ? NO_ID : id;
}

static void unmap_local(struct model *model, const struct thread *thread)
{
	if (intmap_get(&model->local_threads, (uint32_t)thread->identity.self.tid) == thread)
		intmap_remove(&model->local_threads, (uint32_t)thread->identity.self.tid);
}

static void update_command(struct model *model, struct process *process,
			   const struct thread *thread)
{
	if (process->command && !strcmp(process->command, process->group.comm))
		return;
	process->old_command = process->command;
	process->was_selected = thread->identity.selected;
	process->renamed_ns = model->now_ns;
	process->command = name_table_command(&model->names, process->group.comm);
}

static void task_changed(void *owner, struct task *task)
{
	struct model *model = owner;
	struct thread *thread = (struct thread *)task;
	struct process *process = thread_process(thread);
	struct actor *self = &thread->identity.self;
	int32_t tid = shown_id(model, task->tid, task->local_tid);

	thread_touch(model, thread);
	if (model->namespaced && tid != self->tid) {
		unmap_local(model, thread);
		if (tid != NO_ID)
			intmap_put(&model->local_threads, (uint32_t)tid, thread);
	}
	self->tid = tid;
	memcpy(self->name, task->comm, COMM_SIZE);
	if (!process->id)
		process->id = model_new_serial(model);
	process->shown_pid = shown_id(model, process->group.pid, process->group.local_pid);
	process->shown_ppid = shown_id(model, process->group.ppid, process->group.local_ppid);
	update_command(model, process, thread);
	selection_check(model, thread);
}

static void task_added(void *owner, struct task *task, uint64_t start_ns)
{
	struct model *model = owner;
	struct thread *thread = (struct thread *)task;

	thread->cpu = NO_CPU;
	thread->reported_prio = PRIO_UNKNOWN;
	thread->began_ns = thread->charged_ns = CLAMP(start_ns, model->begin_ns, model->now_ns);
	thread->identity.self = (struct actor){ .id = model_new_serial(model),
						.tid = NO_ID,
						.kind = ACTOR_THREAD,
						.policy = POLICY_UNKNOWN };
	thread->idle_slot = NO_IDLE_SLOT;
	cds_list_add(&thread->link, &model->idle);
	trackers_call(model, thread_added, thread);
	task_changed(model, task);
}

static void cgroup_set(void *owner, struct task *task)
{
	struct model *model = owner;
	struct thread *thread = (struct thread *)task;
	char *path = name_table_find(&model->names, NAME_CGROUP, task->cgroup);

	if (path == thread->identity.cgroup)
		return;
	thread_touch(model, thread);
	label_take(&thread->identity.cgroup, label_ref(path));
	selection_check(model, thread);
}

static void task_superseded(void *model, struct task *task)
{
	thread_forget(model, (struct thread *)task);
	thread_mark_exited(model, (struct thread *)task);
}

static void task_removed(void *owner, struct task *task)
{
	struct model *model = owner;
	struct thread *thread = (struct thread *)task;

	trackers_call(model, thread_removed, thread);
	selection_remember(model, thread);
	open_syscall_drop(&thread->syscall);
	unmap_local(model, thread);
	cds_list_del(&thread->link);
	thread_stats_clear(&thread->stats);
	if (thread->total)
		thread_stats_clear(thread->total);
	g_free(thread->total);
	label_unref(thread->identity.cgroup);
	label_unref(thread->identity.affinity);
}

static void process_removed(void *model, struct task_process *process)
{
	trackers_call((struct model *)model, process_removed, (struct process *)process);
}

const struct task_table_ops thread_task_ops = {
	.task_size = sizeof(struct thread),
	.process_size = sizeof(struct process),
	.task_added = task_added,
	.task_changed = task_changed,
	.cgroup_set = cgroup_set,
	.task_superseded = task_superseded,
	.task_removed = task_removed,
	.process_removed = process_removed,
};

struct thread *thread_lookup_local(const struct model *model, int32_t local_tid)
{
	return model->namespaced ? intmap_get(&model->local_threads, (uint32_t)local_tid)
				 : thread_lookup(model, local_tid);
}

void thread_activate(struct model *model, struct thread *thread)
{
	thread->active = true;
	cds_list_del(&thread->link);
	cds_list_add_tail(&thread->link, &model->active);
	if (thread->idle_slot != NO_IDLE_SLOT)
		idle_threads_remove(model->idle_threads, thread->idle_slot);
	if (thread->charged_ns >= model->interval_start_ns)
		return;

	/* Account for the intervals through which the thread was idle. */
	uint64_t ns = model->interval_start_ns - thread->charged_ns;
	bool slept = thread->state == STATE_SLEEPING;

	*(slept ? &thread->earlier.sleep_ns : &thread->earlier.unknown_ns) += ns;
	if (model->config.keep_totals) {
		struct thread_counters *total = &thread_total(thread)->counters;

		*(slept ? &total->sleep_ns : &total->unknown_ns) += ns;
	}
	thread->charged_ns = model->interval_start_ns;
}

void thread_deactivate(struct model *model, struct thread *thread)
{
	thread->active = false;
	thread_stats_clear(&thread->stats);
	cds_list_move(&thread->link, &model->idle);
	thread->idle_slot =
		idle_threads_add(model->idle_threads, thread_identity(thread),
				 thread_shown_state(thread), thread->reason, thread->cpu);
}

void thread_set_priority(struct thread *thread, uint8_t policy, int16_t prio)
{
	struct actor *self = &thread->identity.self;

	thread->reported_policy = policy;
	thread->reported_prio = prio;
	if (policy != POLICY_UNKNOWN)
		self->policy = policy;
	if (prio == PRIO_UNKNOWN)
		return;
	/* If only the priority is reported, it still says which class the thread is in. */
	if (policy == POLICY_UNKNOWN && (prio < 100) != actor_is_realtime(self))
		self->policy = prio < 0 ? POLICY_DEADLINE : prio < 100 ? SCHED_FIFO : SCHED_OTHER;
	if (actor_is_realtime(self))
		self->priority = (int8_t)(prio < 0 ? 0 : CLAMP(99 - prio, 0, 99));
	else if (prio >= 100) /* a lower one is inherited through a lock */
		self->priority = (int8_t)MIN(prio - 120, 19);
}

void thread_set_attributes(struct thread *thread, const struct task_info *info)
{
	thread_set_priority(thread, info->policy, info->prio);
	if (info->affinity && g_strcmp0(info->affinity, thread->identity.affinity))
		label_take(&thread->identity.affinity, label_new(info->affinity));
}

struct thread *thread_describe(struct model *model, const struct task_info *info)
{
	struct thread *thread =
		(struct thread *)task_table_describe(&model->tasks, info, model->now_ns);

	if (thread)
		thread_set_attributes(thread, info);
	return thread;
}

const struct thread_identity *thread_identity(struct thread *thread)
{
	struct thread_identity *identity = &thread->identity;
	const struct process *process = thread_process(thread);

	if (thread->frozen)
		return identity;
	identity->process_id = process->id;
	identity->pid = process->shown_pid;
	identity->ppid = process->shown_ppid;
	identity->leader =
		thread->task.tid == process->group.pid || process->group.pid == ID_UNKNOWN;
	identity->kernel = thread->task.kernel;
	identity->start_ns = thread->task.start_ns;
	memcpy(identity->process_comm, process->group.comm, COMM_SIZE);
	return identity;
}

void thread_charge(struct model *model, struct thread *thread)
{
	if (thread->state == STATE_UNKNOWN) {
		thread->stats.counters.unknown_ns += model->now_ns - thread->charged_ns;
		thread->charged_ns = model->now_ns;
	} else if (thread->state != STATE_RUNNING && thread->state != STATE_EXITED) {
		trackers_call(model, thread_charge, thread);
	}
}

void thread_forget(struct model *model, struct thread *thread)
{
	thread_touch(model, thread);
	if (thread->state == STATE_RUNNING) {
		cpu_forget(model, model->cpus[thread->cpu]);
		return;
	}
	trackers_call(model, thread_unknown, thread);
	thread_enter(thread, STATE_UNKNOWN, thread->charged_ns);
	thread->early_wake_ns = 0;
}

void thread_mark_exited(struct model *model, struct thread *thread)
{
	thread_charge(model, thread);
	thread_enter(thread, STATE_EXITED, model->now_ns);
	task_table_exit(&model->tasks, &thread->task);
	open_syscall_drop(&thread->syscall);
}

void thread_remove(struct model *model, struct thread *thread)
{
	task_table_remove(&model->tasks, &thread->task);
}

struct span_parts thread_parts_charged(const struct thread *thread)
{
	const struct thread_counters *counters = &thread->stats.counters;

	return (struct span_parts){
		.run_ns = thread->earlier.run_ns + thread_counters_run_ns(counters),
		.wait_ns = thread->earlier.wait_ns + counters->wait_ns,
		.sleep_ns = thread->earlier.sleep_ns + counters->sleep_ns,
		.blocked_ns = thread->earlier.blocked_ns + counters->blocked_ns,
		.unknown_ns = thread->earlier.unknown_ns + counters->unknown_ns,
	};
}

struct span_parts thread_parts(struct model *model, struct thread *thread)
{
	thread_touch(model, thread);
	if (thread->state == STATE_RUNNING)
		cpu_charge(model->cpus[thread->cpu], model->now_ns);
	else
		thread_charge(model, thread);
	return thread_parts_charged(thread);
}

struct thread_stats *thread_total(struct thread *thread)
{
	if (!thread->total)
		thread->total = g_new0(struct thread_stats, 1);
	return thread->total;
}

struct actor actor_of_process(const struct process *process)
{
	if (!process)
		return actor_none();

	struct actor actor = { .id = process->id,
			       .tid = process->shown_pid,
			       .kind = ACTOR_THREAD,
			       .policy = POLICY_UNKNOWN };

	g_strlcpy(actor.name, process->group.comm, sizeof(actor.name));
	return actor;
}
