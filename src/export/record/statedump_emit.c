/* SPDX-License-Identifier: MIT */
/* Writes a statedump out, as the events that rebuild its state. */
#include "export/record/statedump_internal.h"

struct statedump_emitter {
	uint64_t time_ns;
	event_sink *sink;
	void *context;
};

static void emit(const struct statedump_emitter *emitter, uint16_t cpu, struct event event)
{
	event.time_ns = emitter->time_ns;
	event.flags = EVENT_UNCOUNTED;
	event.cpu = cpu;
	emitter->sink(emitter->context, &event, 1);
}

#define EMIT(cpu, ...) emit(emitter, cpu, (struct event){ __VA_ARGS__ })

static void emit_stored(void *event, void *emitter)
{
	emit(emitter, EVENT_NO_CPU, *(const struct event *)event);
}

static struct task_info info_of(const struct statedump_task *task)
{
	struct task_info info = task_table_info(&task->task);

	info.state = task->state;
	info.policy = task->policy;
	info.file_kind = task->file_kind;
	info.prio = task->prio;
	info.cpu = task->cpu;
	info.affinity = task->affinity;
	info.call = task->call;
	return info;
}

static void emit_cpu(const struct statedump_emitter *emitter, const struct statedump *dump,
		     uint16_t number)
{
	const struct statedump_cpu *cpu = &dump->cpus[number];
	const struct statedump_task *current = statedump_current(dump, number);
	struct task_info info = current ? info_of(current) : task_info_of(0);

	/* A statedump does not follow syscalls, so it cannot know a running thread's. */
	info.call.id = SYSCALL_UNKNOWN;
	EMIT(number, .type = EVENT_CPU, .value = cpu->online);
	/* After EVENT_BEGIN, an older sample would add stolen time from before the recording. */
	if (cpu->has_steal && !dump->begun)
		EMIT(number, .type = EVENT_STEAL, .value = cpu->steal_ns);
	if (cpu->online && cpu->losing)
		EMIT(number, .type = EVENT_LOSS_BEGIN);
	else if (current || cpu->idle)
		EMIT(number, .type = EVENT_CURRENT, .thread = &info);
}

static void emit_listing(const struct statedump_emitter *emitter, const struct statedump *dump)
{
	EMIT(EVENT_NO_CPU, .type = EVENT_LISTING, .value = 0);
	intmap_for_each(entry, &dump->tasks.tasks) {
		const struct statedump_task *task = entry->value;
		struct task_info info = info_of(task);

		if (!task->task.exited)
			EMIT(EVENT_NO_CPU, .type = EVENT_THREAD, .thread = &info);
	}
	EMIT(EVENT_NO_CPU, .type = EVENT_LISTING, .value = 1);
}

/* A command line is sent only when it changes, and an idle process is rarely read again. */
static void emit_processes(const struct statedump_emitter *emitter, const struct statedump *dump)
{
	intmap_for_each(entry, &dump->tasks.tasks) {
		const struct task *task = entry->value;

		if (task->exited || !task->process->details ||
		    task != task_table_main_task(&dump->tasks, task->process))
			continue;

		struct process_sample sample = task_table_restate(task);

		EMIT(EVENT_NO_CPU, .type = EVENT_PROCESS, .process = &sample);
	}
}

static void emit_sleep_stacks(const struct statedump_emitter *emitter, const struct statedump *dump)
{
	intmap_for_each(entry, &dump->tasks.tasks) {
		const struct statedump_task *task = entry->value;
		int32_t tid = local_tid_of(&task->task);
		uint32_t id = statedump_stacks_sleep(&dump->stacks, tid, task->switched_out_ns);

		if (id && !task->task.exited && task->state != TASK_RUNNABLE)
			EMIT(EVENT_NO_CPU, .type = EVENT_ASLEEP_STACK,
			     .seen = { tid, id, emitter->time_ns, emitter->time_ns, .count = 1 });
	}
}

void statedump_emit(const struct statedump *dump, uint64_t time_ns, event_sink *sink, void *context)
{
	struct statedump_emitter *emitter = &(struct statedump_emitter){ time_ns, sink, context };

	if (dump->capture.type == EVENT_CAPTURE)
		emit(emitter, EVENT_NO_CPU, dump->capture);
	for (int space = 0; space < NAME_SPACE_COUNT; space++)
		intmap_for_each(entry, &dump->names[space])
			EMIT(EVENT_NO_CPU, .type = EVENT_NAME,
			     .naming = { entry->key, entry->value, space });
	intmap_for_each(entry, &dump->files)
		emit_stored(entry->value, emitter);
	/* The CPUs come first, since a listing cannot tell running from waiting. */
	for (uint32_t cpu = 0; cpu < dump->cpu_count; cpu++)
		if (dump->cpus[cpu].known)
			emit_cpu(emitter, dump, cpu);
	if (dump->tasks.tasks.count)
		emit_listing(emitter, dump);
	emit_processes(emitter, dump);
	emit_sleep_stacks(emitter, dump);
	statedump_apps_for_each(&dump->apps, emit_stored, emitter);
}

void statedump_emit_per_cpu(const struct statedump *dump, enum event_type type, uint64_t time_ns,
			    event_sink *sink, void *context)
{
	const struct statedump_emitter *emitter =
		&(struct statedump_emitter){ time_ns, sink, context };

	for (uint32_t cpu = 0; cpu < dump->cpu_count; cpu++)
		if (dump->cpus[cpu].online && !dump->cpus[cpu].losing)
			EMIT(cpu, .type = type);
}

struct statedump *statedump_copy(const struct statedump *dump)
{
	struct statedump *copy = statedump_new();

	statedump_emit(dump, dump->now_ns, statedump_apply, copy);
	statedump_stacks_copy_definitions(&copy->stacks, &dump->stacks);
	copy->begun = dump->begun;
	copy->left_out = statedump_left_out(dump);
	return copy;
}
