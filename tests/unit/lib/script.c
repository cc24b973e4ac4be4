/* SPDX-License-Identifier: MIT */
#include "unit/lib/script.h"

#include <string.h>

#include "base/syscalls.h"

static void free_snapshot(void *snapshot)
{
	snapshot_unref(snapshot);
}

struct script *script_new(uint16_t cpus, const struct state_config *config)
{
	struct state_config own = config ? *config : (struct state_config){ 0 };

	own.source = "bpf";
	own.keep_totals = true;
	return script_new_as_configured(cpus, &own);
}

struct script *script_new_as_configured(uint16_t cpus, const struct state_config *config)
{
	struct script *script = g_new0(struct script, 1);
	struct task_info idle = task_info_of(0);

	script->state = state_new(config);
	script->findings = findings_new();
	script->now_ns = SCRIPT_START_NS;
	script->syscalls = g_ptr_array_new_with_free_func(g_free);
	script->snapshots = g_ptr_array_new_with_free_func(free_snapshot);
	script_emit(script, (struct event){ .type = EVENT_CAPTURE,
					    .capture.capabilities = SCRIPT_CAPABILITIES });
	for (script->cpu = 0; script->cpu < cpus; script->cpu++)
		script_emit(script, (struct event){ .type = EVENT_CURRENT, .thread = &idle });
	script->cpu = 0;
	script_emit(script, (struct event){ .type = EVENT_BEGIN, .flags = EVENT_UNCOUNTED });
	return script;
}

void script_free(struct script *script)
{
	findings_free(script->findings);
	state_free(script->state);
	g_ptr_array_unref(script->syscalls);
	g_ptr_array_unref(script->snapshots);
	g_free(script);
}

void script_at(struct script *script, uint64_t time_us, uint16_t cpu)
{
	script->now_ns = SCRIPT_START_NS + time_us * NS_PER_US;
	script->cpu = cpu;
}

void script_emit(struct script *script, struct event event)
{
	event.time_ns = script->now_ns;
	event.cpu = script->cpu;
	state_feed(script->state, &event, 1);
	if (script->tap)
		script->tap(script->tap_context, &event, 1);
}

void script_name(struct script *script, enum name_space space, uint64_t id, const char *text)
{
	script_emit(script, (struct event){ .type = EVENT_NAME,
					    .flags = EVENT_UNCOUNTED,
					    .naming = { id, text, space } });
}

struct task_info script_task_info(int32_t tid, int32_t pid, const char *comm)
{
	struct task_info info = task_info_of(tid);

	info.pid = pid;
	info.policy = 0;
	info.prio = 120;
	g_strlcpy(info.comm, comm, COMM_SIZE);
	return info;
}

void script_thread(struct script *script, int32_t tid, int32_t pid, const char *comm)
{
	struct task_info info = script_task_info(tid, pid, comm);

	info.state = TASK_SLEEPING;
	script_emit(script, (struct event){ .type = EVENT_THREAD, .thread = &info });
}

void script_fork(struct script *script, int32_t tid, int32_t pid, const char *comm)
{
	struct task_info info = script_task_info(tid, pid, comm);

	if (tid == pid)
		info.ppid = script->current[script->cpu];
	script_emit(script, (struct event){ .type = EVENT_FORK, .thread = &info });
}

void script_wake(struct script *script, int32_t tid, uint16_t target_cpu)
{
	script_emit(script,
		    (struct event){ .type = EVENT_WAKE, .task = { tid, target_cpu, NULL } });
}

struct switch_event script_switch_event(const struct script *script, enum task_state prev_state,
					int32_t next_tid)
{
	return (struct switch_event){
		.prev_tid = script->current[script->cpu],
		.next_tid = next_tid,
		.next_pid = ID_UNKNOWN,
		.next_prio = PRIO_UNKNOWN,
		.next_policy = POLICY_UNKNOWN,
		.prev_state = prev_state,
		.file_kind = FILE_UNKNOWN,
		.syscall = SYSCALL_UNKNOWN,
	};
}

void script_play_switch(struct script *script, struct switch_event sw)
{
	script->current[script->cpu] = sw.next_tid;
	script_emit(script, (struct event){ .type = EVENT_SWITCH, .sw = sw });
}

void script_switch(struct script *script, enum task_state prev_state, int32_t next_tid)
{
	script_play_switch(script, script_switch_event(script, prev_state, next_tid));
}

void script_run(struct script *script, int32_t tid)
{
	script_wake(script, tid, script->cpu);
	script_switch(script, TASK_RUNNABLE, tid);
}

uint16_t script_syscall_id(struct script *script, const char *name)
{
	guint id;

	if (!g_ptr_array_find_with_equal_func(script->syscalls, name, g_str_equal, &id)) {
		id = script->syscalls->len;
		g_ptr_array_add(script->syscalls, g_strdup(name));
		script_name(script, NAME_SYSCALL, id, name);
	}
	return id;
}

/* The handle of an fd is one more than the fd. */
static uint32_t handle_of(const struct call *call, int8_t arg)
{
	return arg < 0 ? 0 : (uint32_t)call->args[arg] + 1;
}

void script_enter(struct script *script, const char *name, int32_t arg0, int32_t arg1, int32_t arg2)
{
	struct call call = { script_syscall_id(script, name), true, { arg0, arg1, arg2 }, 0, 0 };
	struct syscall_traits traits = syscall_traits_of(name);

	call.in_file = handle_of(&call, traits.in_arg);
	call.out_file = handle_of(&call, traits.out_arg);
	script_emit(script, (struct event){ .type = EVENT_SYSCALL_ENTER, .call = call });
}

void script_exit(struct script *script, int64_t result)
{
	script_emit(script, (struct event){ .type = EVENT_SYSCALL_EXIT,
					    .result = { SYSCALL_UNKNOWN, result, -1 } });
}

void script_open(struct script *script, int32_t fd, enum file_kind kind, const char *path)
{
	script_emit(script, (struct event){ .type = EVENT_FILE, .file = { fd + 1, kind, path } });
}

void script_irq_enter(struct script *script, enum irq_kind kind, uint32_t number)
{
	script_emit(script, (struct event){ .type = EVENT_IRQ_ENTER,
					    .irq = { .number = number, .kind = kind } });
}

void script_irq_exit(struct script *script, enum irq_kind kind, uint32_t number)
{
	script_emit(script, (struct event){ .type = EVENT_IRQ_EXIT,
					    .irq = { .number = number, .kind = kind } });
}

static const struct snapshot *keep(struct script *script, struct snapshot *snapshot)
{
	g_ptr_array_add(script->snapshots, snapshot);
	return snapshot;
}

const struct snapshot *script_end_interval(struct script *script, uint64_t time_us)
{
	script_at(script, time_us, script->cpu);
	return keep(script, findings_examine(script->findings,
					     state_end_interval(script->state, script->now_ns)));
}

const struct snapshot *script_totals(struct script *script)
{
	return keep(script, findings_summarize(script->findings, state_totals(script->state)));
}

const struct thread_record *record_named(const struct snapshot *snapshot, const char *comm)
{
	const struct thread_record *found = NULL;

	for (uint32_t i = 0; i < snapshot->record_count; i++) {
		if (strcmp(snapshot->records[i]->identity.self.name, comm) != 0)
			continue;
		g_assert_null(found);
		found = snapshot->records[i];
	}
	if (!found)
		g_error("no record is named %s", comm);
	return found;
}

uint64_t record_wait_ns(const struct thread_record *record, enum reason reason, const char *by)
{
	uint64_t ns = 0;

	stat_table_for_each(entry, &record->stats.stat_table)
		if (stat_kind(entry) == STAT_WAIT && stat_variant(entry) == reason &&
		    (!by || !strcmp(entry->wait.by.name, by)))
			ns += entry->time.total_ns;
	return ns;
}

const struct stat_entry *stat_table_labelled(const struct stat_table *stat_table, const char *label)
{
	stat_table_for_each(entry, stat_table)
		if (!g_strcmp0(entry->label, label))
			return entry;
	return NULL;
}

const char *finding_text(const struct snapshot *snapshot, const char *kind)
{
	for (uint32_t i = 0; i < snapshot->finding_count; i++)
		if (!strcmp(snapshot->findings[i].kind, kind))
			return snapshot->findings[i].text;
	return NULL;
}

static void run_test(const void *test)
{
	struct script *script = script_new(2, NULL);

	((void (*)(struct script *))test)(script);
	script_free(script);
}

void script_add_test(const char *path, void (*test)(struct script *script))
{
	g_test_add_data_func(path, (const void *)test, run_test);
}
