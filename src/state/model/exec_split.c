/* SPDX-License-Identifier: MIT */
#include "state/model/exec_split.h"

#include <string.h>

#include "base/clock.h"
#include "state/model/cpu_state.h"
#include "state/public/thread_record.h"

/* A rename that is older than this was not part of the execve. */
#define RENAME_LIMIT_NS NS_PER_S

/*
 * Less than all of these is the ordinary cost of starting a program, and counts for that program.
 */
#define WORK_RUN_NS (10 * NS_PER_MS)
#define WORK_ASLEEP_NS (100 * NS_PER_MS)
#define WORK_BYTES 65536

static void add_work(struct thread_counters *sum, const struct thread_counters *counters)
{
	sum->user_ns += counters->user_ns + counters->system_ns;
	sum->sleep_ns += counters->sleep_ns + counters->blocked_ns;
	sum->read_bytes += counters->read_bytes + counters->write_bytes;
}

static bool has_worked(const struct model *model, const struct thread *caller)
{
	uint64_t execve_ns =
		caller->syscall.start_ns ? model->now_ns - caller->syscall.start_ns : 0;
	struct thread_counters sum = { 0 };
	struct thread *thread;

	process_for_each_thread(thread, thread_process(caller)) {
		if (thread->frozen)
			continue;
		add_work(&sum, &thread->stats.counters);
		if (thread->total)
			add_work(&sum, &thread->total->counters);
	}
	return sum.user_ns >= execve_ns + WORK_RUN_NS ||
	       sum.sleep_ns >= execve_ns + WORK_ASLEEP_NS || sum.read_bytes >= WORK_BYTES;
}

/* Sets an identity to what it was under the old program. */
static void restore_identity(struct thread_identity *identity, const struct process *process)
{
	g_strlcpy(identity->process_comm, process->old_command, COMM_SIZE);
	identity->selected &= process->was_selected;
	if (identity->leader)
		g_strlcpy(identity->self.name, process->old_command, COMM_SIZE);
}

static void split(struct model *model, struct thread *thread)
{
	struct process *process = thread_process(thread);
	struct thread *old = (struct thread *)task_table_add(&model->tasks, ID_UNKNOWN,
							     model->now_ns, model->now_ns),
		      *other;
	uint32_t new_thread_id = old->identity.self.id;

	thread_identity_copy(&old->identity, thread_identity(thread));
	restore_identity(&old->identity, process);
	trackers_call(model, program_ended, thread, &old->identity);
	old->frozen = true;
	old->cpu = thread->cpu;
	thread->earlier = thread_parts_charged(thread);
	old->stats = thread->stats;
	old->total = g_steal_pointer(&thread->total);
	thread->stats = (struct thread_stats){ .counters.untraced_runs = model->syscalls_untraced };
	thread_mark_exited(model, old);

	/* execve has killed the other threads, which ran the old program too. */
	process_for_each_thread(other, process) {
		if (other == thread || other->frozen)
			continue;
		thread_identity(other);
		restore_identity(&other->identity, process);
		other->frozen = other->task.exiting || other->task.exited;
	}
	thread->identity.self.id = new_thread_id;
	process->id = model_new_serial(model);
}

void exec_split(struct model *model, struct thread *thread)
{
	struct process *process = thread_process(thread);
	bool renamed =
		process->old_command && model->now_ns - process->renamed_ns < RENAME_LIMIT_NS;

	if (renamed && thread->state == STATE_RUNNING) {
		cpu_charge(model->cpus[thread->cpu], model->now_ns);
		if (has_worked(model, thread))
			split(model, thread);
	}
	process->old_command = NULL;
}
