/* SPDX-License-Identifier: MIT */
/* The scheduler's events, and fork, exec and exit. */
#include "ingest/trace/translator_internal.h"

/* lttng-modules takes this off the kernel's priorities. */
#define LTTNG_PRIO_OFFSET 100

enum state_bit {
	BIT_INTERRUPTIBLE = 1,
	BIT_UNINTERRUPTIBLE = 2,
	BITS_STOPPED = 4 | 8,
	BITS_EXITED = 16 | 32,
	BIT_NOLOAD = 1024,
};

/* The bits above the sixth have moved between kernels, and 128 also differs between tracers. */
static enum task_state decode_state(const struct trace_info *info, uint64_t state)
{
	bool old = info->release && info->release < KERNEL_RELEASE(4, 14);

	if (state & BIT_INTERRUPTIBLE)
		return TASK_SLEEPING;
	if (state & BIT_UNINTERRUPTIBLE)
		return state & BIT_NOLOAD ? TASK_SLEEPING : TASK_BLOCKED;
	if (state & BITS_STOPPED)
		return TASK_STOPPED;
	if (state & BITS_EXITED)
		return TASK_DEAD;
	switch (state) {
	case 64: /* dead, and later parked */
		return old ? TASK_DEAD : TASK_SLEEPING;
	case 128: /* dead as the kernel keeps it, and idle as it reports it */
		return !old && info->raw_states ? TASK_DEAD : TASK_SLEEPING;
	case 512: /* the mark of preemption, then parked, then waking */
		return old && info->release >= KERNEL_RELEASE(3, 9) ? TASK_SLEEPING : TASK_RUNNABLE;
	default: /* running, or the mark of preemption: 256, 1024, 2048 or 4096 */
		return TASK_RUNNABLE;
	}
}

static uint16_t cpu_of(int64_t number)
{
	return number >= 0 && number < CPU_LIMIT ? number : EVENT_NO_CPU;
}

struct task_info *rule_new_task_info(struct trace_batch *batch, int32_t tid,
				     const struct ctf_record *record, const struct ctf_ref *comm)
{
	struct task_info info = task_info_of(tid);
	size_t length;
	const char *text = ctf_text(record, comm, &length);

	if (text)
		memcpy(info.comm, text, MIN(length, COMM_SIZE - 1));
	return event_buffer_copy(batch->buffer, &info, sizeof(info));
}

enum {
	PREV_TID,
	NEXT_TID,
	PREV_STATE,
	PREV_COMM,
	NEXT_COMM,
	NEXT_PRIO
};

static void apply_switch(const struct trace_rule *rule, const struct ctf_record *record,
			 struct trace_batch *batch)
{
	struct translator *translator = rule->translator;
	struct translator_cpu *cpu_state = cpu_state_of(translator, batch);
	struct switch_event *sw = &rule_emit(rule, record, batch, EVENT_SWITCH)->sw;
	const struct ctf_ref *fields = rule->fields;

	*sw = (struct switch_event){
		.prev_tid = rule_int(rule, record, PREV_TID, 0),
		.next_tid = rule_int(rule, record, NEXT_TID, 0),
		.next_pid = ID_UNKNOWN,
		.next_prio = PRIO_UNKNOWN,
		.next_policy = POLICY_UNKNOWN,
		.file_kind = FILE_UNKNOWN,
		.syscall = SYSCALL_UNKNOWN,
		.prev_comm = ctf_comm(record, &fields[PREV_COMM]),
		.next_comm = ctf_comm(record, &fields[NEXT_COMM]),
	};
	if (fields[PREV_STATE].integer)
		sw->prev_state = decode_state(rule->info, rule_int(rule, record, PREV_STATE, 0));
	if (fields[NEXT_PRIO].integer)
		sw->next_prio = (int16_t)rule_int(rule, record, NEXT_PRIO, 0) +
				(rule->info->perf ? 0 : LTTNG_PRIO_OFFSET);
	if (G_UNLIKELY(cpu_state->tid == ID_UNKNOWN))
		fd_rules_rekey(translator, call_key(ID_UNKNOWN, batch->cpu),
			       (uint32_t)sw->prev_tid);
	if (G_UNLIKELY(sw->prev_state == TASK_DEAD))
		fd_rules_free_call(intmap_remove(&translator->calls, (uint32_t)sw->prev_tid));
	cpu_state->tid = sw->next_tid;
	cpu_state->described = false;
	coverage_note_cpu(&translator->coverage, batch->cpu);
	follow_last_event(translator, batch);
}

enum {
	TASK_TID,
	TASK_COMM,
	TASK_CPU,
	TASK_DONE
};

static void apply_task(const struct trace_rule *rule, const struct ctf_record *record,
		       struct trace_batch *batch)
{
	struct event *event = rule_emit(rule, record, batch, rule->type);

	event->task.tid = rule_int(rule, record, TASK_TID, 0);
	event->task.cpu = cpu_of(rule_int(rule, record, TASK_CPU, -1));
	event->task.comm = ctf_comm(record, &rule->fields[TASK_COMM]);
	coverage_note_cpu(&rule->translator->coverage, batch->cpu);
	coverage_note_cpu(&rule->translator->coverage, event->task.cpu);
	/* Old kernels also trace a wake-up that had nothing to do, and a move to the same CPU. */
	if (rule->type == EVENT_MIGRATE ? rule_int(rule, record, TASK_DONE, -1) == event->task.cpu
					: !rule_int(rule, record, TASK_DONE, true))
		event->type = EVENT_OTHER;
}

enum {
	CHILD_TID,
	CHILD_COMM,
	PARENT_TID,
	CHILD_PID,
	PARENT_PID,
	CLONE_FLAGS
};

static void apply_fork(const struct trace_rule *rule, const struct ctf_record *record,
		       struct trace_batch *batch)
{
	struct task_info *info = rule_new_task_info(batch, rule_int(rule, record, CHILD_TID, 0),
						    record, &rule->fields[CHILD_COMM]);
	uint32_t flags = fd_rules_clone_flags(rule->translator, batch);

	/* Where there are no tids, as in perf's events, the fields called pids are tids. */
	if (rule->fields[PARENT_TID].integer)
		info->pid = rule_int(rule, record, CHILD_PID, ID_UNKNOWN);
	if (info->pid == info->tid) {
		info->ppid = rule_int(rule, record, PARENT_PID, ID_UNKNOWN);
		info->flags = flags & TRACED_CLONE_FILES ? THREAD_SHARES_FDS : 0;
	}
	info->cpu = batch->cpu;
	info->start_ns = batch->time_ns;
	rule_emit(rule, record, batch, EVENT_FORK)->thread = info;
	follow_last_event(rule->translator, batch);
}

/* task_newtask, whose clone flags distinguish a new thread from a new process. */
static void apply_new_task(const struct trace_rule *rule, const struct ctf_record *record,
			   struct trace_batch *batch)
{
	struct task_info *info = rule_new_task_info(batch, rule_int(rule, record, CHILD_TID, 0),
						    record, &rule->fields[CHILD_COMM]);
	int32_t parent = rule_int(rule, record, PARENT_PID, ID_UNKNOWN);
	uint64_t flags = rule_int(rule, record, CLONE_FLAGS, 0);

	info->pid = flags & TRACED_CLONE_THREAD ? parent : info->tid;
	info->ppid = flags & TRACED_CLONE_THREAD ? ID_UNKNOWN : parent;
	info->cpu = batch->cpu;
	info->start_ns = batch->time_ns;
	rule_emit(rule, record, batch, EVENT_FORK)->thread = info;
	follow_last_event(rule->translator, batch);
}

enum {
	EXEC_TID,
	EXEC_OLD_TID,
	EXEC_FILE
};

static void apply_exec(const struct trace_rule *rule, const struct ctf_record *record,
		       struct trace_batch *batch)
{
	struct event *event = rule_emit(rule, record, batch, EVENT_EXEC);
	struct translator_cpu *cpu_state = cpu_state_of(rule->translator, batch);
	size_t length;
	const char *path = ctf_text(record, &rule->fields[EXEC_FILE], &length);

	event->exec.tid = rule_int(rule, record, EXEC_TID, 0);
	event->exec.old_tid = rule_int(rule, record, EXEC_OLD_TID, event->exec.tid);
	event->exec.comm = NULL;
	if (length) {
		const char *slash = memrchr(path, '/', length), *name = slash ? slash + 1 : path;

		event->exec.comm = event_buffer_copy(batch->buffer, name,
						     MIN(path + length - name, COMM_SIZE - 1));
	}
	if (cpu_state->tid == event->exec.old_tid)
		cpu_state->tid = event->exec.tid;
	follow_last_event(rule->translator, batch);
}

const struct rule_template sched_templates[] = {
	{ "sched_switch", apply_switch, EVENT_SWITCH, .capability = CAPABILITY_SCHED,
	  .fields = { "!prev_tid|prev_pid", "!next_tid|next_pid", "prev_state", "prev_comm",
		      "next_comm", "next_prio" } },
	{ "sched_waking", apply_task, EVENT_WAKE, .capability = CAPABILITY_WAKEUPS,
	  .fields = { "!tid|pid", "?comm", "target_cpu" } },
	{ "sched_wakeup", apply_task, EVENT_WAKE, .capability = CAPABILITY_WAKEUPS,
	  .superseded_by = "sched_waking",
	  .fields = { "!tid|pid", "?comm", "target_cpu", "?success" } },
	/* A child is runnable from its fork, and this only says where. */
	{ "sched_wakeup_new", apply_task, EVENT_MIGRATE, .needs = "sched_process_fork|task_newtask",
	  .fields = { "!tid|pid", "?comm", "!target_cpu" } },
	{ "sched_wakeup_new", apply_task, EVENT_WAKE,
	  .fields = { "!tid|pid", "?comm", "target_cpu" } },
	{ "sched_migrate_task", apply_task, EVENT_MIGRATE, .capability = CAPABILITY_MIGRATIONS,
	  .fields = { "!tid|pid", "?comm", "!dest_cpu", "?orig_cpu" } },
	{ "sched_process_exit", apply_task, EVENT_EXIT, .fields = { "!tid|pid", "?comm" } },
	{ "task_rename", apply_task, EVENT_RENAME, .fields = { "!tid|pid|common_pid", "newcomm" } },
	{ "sched_process_fork", apply_fork, EVENT_FORK, .superseded_by = "task_newtask",
	  .fields = { "!child_tid|child_pid", "child_comm", "?parent_tid", "?child_pid",
		      "?parent_pid" } },
	{ "task_newtask", apply_new_task, EVENT_FORK,
	  .fields = { "!tid|pid", "comm", "?", "?", "?perf_pid", "!clone_flags" } },
	{ "sched_process_exec", apply_exec, EVENT_EXEC,
	  .fields = { "!tid|pid", "?old_tid|old_pid", "filename" } },
	{ "mm_vmscan_direct_reclaim_begin", rule_plain, EVENT_RECLAIM_BEGIN,
	  .capability = CAPABILITY_RECLAIM, .needs = "mm_vmscan_direct_reclaim_end" },
	{ "mm_vmscan_direct_reclaim_end", rule_plain, EVENT_RECLAIM_END,
	  .needs = "mm_vmscan_direct_reclaim_begin" },
	{ 0 },
};
