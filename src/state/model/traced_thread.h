/* SPDX-License-Identifier: MIT */
/*
 * The threads and processes of the traced system. Each is a task or process of the model's task
 * table, which owns it, with its state and its statistics added. A thread's time is charged to its
 * statistics lazily, up to `charged_ns`. All of this is used on the capture thread.
 */
#pragma once

#include "state/model/model.h"
#include "state/model/open_syscall.h"
#include "state/public/stat_table.h"

struct process {
	struct task_process group;
	const char *command; /* group.comm, interned */
	uint32_t id; /* a serial */
	int32_t shown_pid; /* as the user's ps shows them, or NO_ID */
	int32_t shown_ppid;
	bool selected;
	bool user_selected; /* it runs as a user of --user now; its children do not inherit that */

	/* For the process tracker, which has it read from /proc. */
	bool holds_up; /* it has held up a selected thread */
	bool asked_cmdline; /* these three are as of the last reading */
	bool had_parent;
	uint64_t asked_ns;
	uint64_t ran_ns;

	/* The kernel renames a process before EVENT_EXEC. These are from before its last rename. */
	bool was_selected;
	const char *old_command;
	uint64_t renamed_ns;
};

#define SYSCALL_HINTS 16

/* batch_prefetch.c relies on the order of the members: those that syscalls use come first. */
struct thread {
	struct task task;

	struct open_syscall syscall;
	uint64_t early_wake_ns; /* when it was woken while still on its CPU, or 0 */
	uint16_t syscall_rows[SYSCALL_HINTS]; /* hints at stat entries, by their key's low bits */
	uint8_t state; /* enum thread_state */
	uint8_t reason; /* of its present or last sleep */
	bool active; /* it is in model->active */
	bool touched; /* by an event of this interval */
	bool start_seen; /* `began_ns` is the true start of its state */
	uint8_t reported_policy; /* the last arguments of thread_set_priority() */
	int16_t reported_prio;
	uint16_t cpu; /* that it runs on, waits for or last ran on */
	struct thread_stats stats; /* of this interval */

	uint64_t began_ns; /* when it entered its state */
	uint64_t charged_ns; /* off a CPU: the time up to which `stats` cover it */
	uint64_t awake_ns; /* when its last sleep ended, or 0 if that was not seen */
	uint64_t awake_wait_ns; /* stats.counters.wait_ns as of then; it wraps over intervals */
	uint32_t device; /* the disk that it has sent a request to since its last switch in */
	uint32_t last_switch; /* model->switches when it last ran */
	struct thread_identity identity; /* only thread_identity() makes all of it current */

	struct cds_list_head link; /* in model->active or model->idle */
	uint32_t idle_slot; /* in model->idle_threads, while it is not active */
	bool frozen; /* it exited with its program, and `identity` stays as it was then */
	bool chosen; /* selected in a way that its descendants inherit */
	struct span_parts earlier; /* its time before this interval */
	struct thread_stats *total; /* its statistics before this interval, or NULL */
};

/* For the model's task table. */
extern const struct task_table_ops thread_task_ops;

static inline struct process *thread_process(const struct thread *thread)
{
	return (struct process *)thread->task.process;
}

static inline struct process *process_find(const struct model *model, int32_t pid)
{
	return intmap_get(&model->tasks.processes, (uint32_t)pid);
}

/* At a fork: whether the child is a new process, and not a new thread of its parent's. */
static inline bool thread_starts_process(const struct thread *child, const struct thread *parent)
{
	return child->task.process != parent->task.process && child->task.process->live_tasks == 1;
}

#define process_for_each_thread(thread, process) \
	cds_list_for_each_entry(thread, &(process)->group.tasks, task.process_link)

/* The thread with this kernel tid, which may have exited in this interval, or NULL. */
static inline struct thread *thread_lookup(const struct model *model, int32_t tid)
{
	return (struct thread *)task_table_lookup(&model->tasks, tid);
}

/* The live thread with this kernel tid, or NULL. */
static inline struct thread *thread_find(const struct model *model, int32_t tid)
{
	return (struct thread *)task_table_find(&model->tasks, tid);
}

/* thread_lookup() by the tid that the user's ps shows. */
struct thread *thread_lookup_local(const struct model *model, int32_t local_tid);

void thread_activate(struct model *model, struct thread *thread);
/* Moves a thread that had no event in this interval to model->idle. */
void thread_deactivate(struct model *model, struct thread *thread);

/* Must come before any change to a thread. */
static inline void thread_touch(struct model *model, struct thread *thread)
{
	if (G_UNLIKELY(!thread->active))
		thread_activate(model, thread);
	thread->touched = true;
}

/* The live thread with this kernel tid, added if need be, and touched. */
static inline struct thread *thread_get(struct model *model, int32_t tid)
{
	struct thread *thread = (struct thread *)task_table_get(&model->tasks, tid, model->now_ns);

	thread_touch(model, thread);
	return thread;
}

/* EVENT_THREAD or EVENT_CURRENT: applies all but the state. NULL for tid 0 or an exited thread. */
struct thread *thread_describe(struct model *model, const struct task_info *info);
/* Applies the priority and the affinity, which the task table does not keep. */
void thread_set_attributes(struct thread *thread, const struct task_info *info);
void thread_set_priority(struct thread *thread, uint8_t policy, int16_t prio);
const struct thread_identity *thread_identity(struct thread *thread);
/* Stands for the whole process, by its pid and name. ACTOR_NONE for NULL. */
struct actor actor_of_process(const struct process *process);

static inline bool thread_is_asleep(const struct thread *thread)
{
	return thread->state == STATE_SLEEPING || thread->state == STATE_BLOCKED;
}

/* The state that a record gives it. */
static inline enum thread_state thread_shown_state(const struct thread *thread)
{
	if (thread->task.tid == ID_UNKNOWN && !thread->frozen)
		return STATE_UNKNOWN;
	return thread->state == STATE_SLEEPING && thread->reason == REASON_STOPPED ? STATE_STOPPED
										   : thread->state;
}

/* Charge the thread first. */
static inline void thread_enter(struct thread *thread, enum thread_state to, uint64_t time_ns)
{
	thread->state = to;
	thread->began_ns = thread->charged_ns = time_ns;
	thread->start_seen = true;
}

/* Charges a thread that is off its CPU up to now. A running thread is charged by its CPU. */
void thread_charge(struct model *model, struct thread *thread);
/* Puts the thread in STATE_UNKNOWN, as of when it was last charged. */
void thread_forget(struct model *model, struct thread *thread);
void thread_mark_exited(struct model *model, struct thread *thread);
/* Frees the thread. */
void thread_remove(struct model *model, struct thread *thread);

/* All of the thread's time from the start up to now. Two of these give the time between them. */
struct span_parts thread_parts(struct model *model, struct thread *thread);
/* The same, but only as far as the thread has been charged. */
struct span_parts thread_parts_charged(const struct thread *thread);
/* thread->total, allocated if need be. */
struct thread_stats *thread_total(struct thread *thread);
