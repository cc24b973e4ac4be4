/* SPDX-License-Identifier: MIT */
/*
 * The scheduler's events and interrupts, as the ftrace events from which Perfetto makes its CPU
 * tracks and its threads' states. They cover the whole machine, whatever is selected.
 */
#include <sched.h>

#include "export/perfetto/perfetto_internal.h"

#define IRQ_DEPTH_LIMIT 8
#define DEFAULT_PRIO 120
#define MAX_RT_PRIO 100
#define SOFTIRQ_COUNT 10

/*
 * The numbers of each message's fields, from the .proto files under protos/perfetto/trace/ftrace.
 */
/* clang-format off */
enum { BUNDLE_CPU = 1, BUNDLE_EVENT };
enum { FTRACE_TIMESTAMP = 1, FTRACE_PID, FTRACE_SCHED_SWITCH = 4, FTRACE_FLAGS,
       FTRACE_SCHED_WAKING = 20, FTRACE_SOFTIRQ_ENTRY = 24, FTRACE_SOFTIRQ_EXIT,
       FTRACE_IRQ_ENTRY = 36, FTRACE_IRQ_EXIT, FTRACE_TASK_NEWTASK = 235,
       FTRACE_PROCESS_FREE = 240 };
enum { SWITCH_PREV_COMM = 1, SWITCH_PREV_PID, SWITCH_PREV_PRIO, SWITCH_PREV_STATE,
       SWITCH_NEXT_COMM, SWITCH_NEXT_PID, SWITCH_NEXT_PRIO };
enum { WAKING_COMM = 1, WAKING_PID, WAKING_PRIO, WAKING_TARGET_CPU = 5 };
enum { INTERRUPT_NUMBER = 1, INTERRUPT_NAME, INTERRUPT_HANDLED = 2 };
enum { NEWTASK_PID = 1, NEWTASK_COMM, NEWTASK_CLONE_FLAGS };
enum { FREE_COMM = 1, FREE_PID };
/* The kernel's own flags of an event. */
enum { TRACE_FLAG_HARDIRQ = 0x08, TRACE_FLAG_SOFTIRQ = 0x10 };
/* clang-format on */

struct ftrace_task {
	int32_t tid; /* 0 for the idle task */
	int32_t prio;
	char name[COMM_SIZE];
};

struct perfetto_cpu {
	GString *events; /* those of its next bundle */
	struct ftrace_task current;
	struct irq_event irqs[IRQ_DEPTH_LIMIT]; /* that it is in, outermost first */
	uint32_t irq_depth;
};

static const struct ftrace_task idle_task = { 0, DEFAULT_PRIO, "swapper" };
static const struct ftrace_task lost_task = { LOST_TID, DEFAULT_PRIO, "[events lost]" };

static struct perfetto_cpu *cpu_numbered(struct perfetto *perfetto, uint16_t number)
{
	if (number >= perfetto->cpus->len)
		g_ptr_array_set_size(perfetto->cpus, number + 1);
	if (!perfetto->cpus->pdata[number]) {
		struct perfetto_cpu *cpu = g_new0(struct perfetto_cpu, 1);

		cpu->events = g_string_new(NULL);
		cpu->current = idle_task;
		perfetto->cpus->pdata[number] = cpu;
	}
	return perfetto->cpus->pdata[number];
}

void perfetto_note_cpu(struct perfetto *perfetto, uint16_t number)
{
	cpu_numbered(perfetto, number);
}

void perfetto_cpu_free(void *cpu)
{
	if (cpu)
		g_string_free(((struct perfetto_cpu *)cpu)->events, true);
	g_free(cpu);
}

void perfetto_flush_cpus(struct perfetto *perfetto)
{
	for (guint number = 0; number < perfetto->cpus->len; number++) {
		struct perfetto_cpu *cpu = perfetto->cpus->pdata[number];

		if (!cpu || !cpu->events->len)
			continue;

		struct open_packet bundle =
			packet_begin(perfetto->out, perfetto->now_ns, PACKET_FTRACE_EVENTS);

		protobuf_put_number(perfetto->out, BUNDLE_CPU, number);
		g_string_append_len(perfetto->out, cpu->events->str, (gssize)cpu->events->len);
		packet_end(bundle);
		g_string_truncate(cpu->events, 0);
	}
}

/* An ftrace event is nested like a packet, so packet_end() ends it. */
static struct open_packet begin_event(struct perfetto_cpu *cpu, uint64_t time_ns, uint32_t field)
{
	struct open_packet event = { cpu->events, protobuf_begin(cpu->events, BUNDLE_EVENT), 0 };

	protobuf_put_number(event.out, FTRACE_TIMESTAMP, time_ns);
	protobuf_put_number(event.out, FTRACE_PID, cpu->current.tid);
	if (cpu->irq_depth)
		protobuf_put_number(event.out, FTRACE_FLAGS,
				    cpu->irqs[cpu->irq_depth - 1].kind == IRQ_SOFT
					    ? TRACE_FLAG_SOFTIRQ
					    : TRACE_FLAG_HARDIRQ);
	event.data_start = protobuf_begin(event.out, field);
	return event;
}

/* ---- Interrupts ---- */

static void add_irq_edge(struct perfetto *perfetto, struct perfetto_cpu *cpu, uint64_t time_ns,
			 struct irq_event irq, bool enters)
{
	uint32_t entry = irq.kind == IRQ_SOFT ? FTRACE_SOFTIRQ_ENTRY : FTRACE_IRQ_ENTRY;
	uint32_t exit = irq.kind == IRQ_SOFT ? FTRACE_SOFTIRQ_EXIT : FTRACE_IRQ_EXIT;
	struct open_packet event = begin_event(cpu, time_ns, enters ? entry : exit);

	protobuf_put_number(event.out, INTERRUPT_NUMBER, irq.number);
	if (irq.kind != IRQ_SOFT && enters)
		packet_put_text(
			event.out, INTERRUPT_NAME,
			state_name(perfetto->state, NAME_IRQ, name_irq_id(irq.kind, irq.number)));
	else if (irq.kind != IRQ_SOFT)
		protobuf_put_number(event.out, INTERRUPT_HANDLED, !irq.unhandled);
	packet_end(event);
}

static void leave_irqs(struct perfetto *perfetto, struct perfetto_cpu *cpu, uint32_t depth)
{
	while (cpu->irq_depth > depth)
		add_irq_edge(perfetto, cpu, perfetto->now_ns, cpu->irqs[--cpu->irq_depth], false);
}

static void enter_irq(struct perfetto *perfetto, struct perfetto_cpu *cpu, struct irq_event irq)
{
	if (cpu->irq_depth == IRQ_DEPTH_LIMIT ||
	    (irq.kind == IRQ_SOFT && irq.number >= SOFTIRQ_COUNT))
		return;
	add_irq_edge(perfetto, cpu, perfetto->now_ns, irq, true);
	cpu->irqs[cpu->irq_depth++] = irq;
}

/* An exit whose entry was not seen is left out. */
static void exit_irq(struct perfetto *perfetto, struct perfetto_cpu *cpu, struct irq_event irq)
{
	for (uint32_t depth = cpu->irq_depth; depth--;) {
		if (cpu->irqs[depth].kind == irq.kind && cpu->irqs[depth].number == irq.number) {
			cpu->irqs[depth] = irq;
			leave_irqs(perfetto, cpu, depth);
			return;
		}
	}
}

/* ---- The scheduler ---- */

static struct ftrace_task task_of(struct perfetto *perfetto, const struct thread_identity *identity)
{
	const struct perfetto_thread *thread = perfetto_thread_of(perfetto, identity);

	if (!thread)
		return idle_task;

	const struct actor *self = &identity->self;
	struct ftrace_task task = { .tid = thread->tid,
				    .prio = actor_is_realtime(self)
						    ? MAX_RT_PRIO - 1 - self->priority
						    : DEFAULT_PRIO + self->priority };

	memcpy(task.name, thread->name, COMM_SIZE);
	return task;
}

static void add_switch(struct perfetto *perfetto, struct perfetto_cpu *cpu, enum task_state state,
		       struct ftrace_task next)
{
	/* These bits have had the same meaning in every kernel. */
	static const uint8_t state_bits[TASK_STATE_COUNT] = { [TASK_SLEEPING] = 0x01,
							      [TASK_BLOCKED] = 0x02,
							      [TASK_STOPPED] = 0x04,
							      [TASK_DEAD] = 0x10 };

	leave_irqs(perfetto, cpu, 0);

	struct open_packet event = begin_event(cpu, perfetto->now_ns, FTRACE_SCHED_SWITCH);

	packet_put_text(event.out, SWITCH_PREV_COMM, cpu->current.name);
	protobuf_put_number(event.out, SWITCH_PREV_PID, cpu->current.tid);
	protobuf_put_number(event.out, SWITCH_PREV_PRIO, cpu->current.prio);
	protobuf_put_number(event.out, SWITCH_PREV_STATE, state_bits[state]);
	packet_put_text(event.out, SWITCH_NEXT_COMM, next.name);
	protobuf_put_number(event.out, SWITCH_NEXT_PID, next.tid);
	protobuf_put_number(event.out, SWITCH_NEXT_PRIO, next.prio);
	packet_end(event);
	cpu->current = next;
}

/* Perfetto learns who is on a CPU only from a switch, so one is made up if it has missed that. */
static void put_on_cpu(struct perfetto *perfetto, struct perfetto_cpu *cpu, struct ftrace_task task)
{
	if (cpu->current.tid != task.tid)
		add_switch(perfetto, cpu,
			   cpu->current.tid == LOST_TID ? TASK_SLEEPING : TASK_UNKNOWN, task);
	cpu->current = task;
}

static void follow_state(struct perfetto *perfetto, uint16_t number)
{
	put_on_cpu(perfetto, cpu_numbered(perfetto, number),
		   task_of(perfetto, state_current(perfetto->state, number)));
}

void perfetto_begin_cpus(struct perfetto *perfetto)
{
	for (guint number = 0; number < perfetto->cpus->len; number++)
		if (perfetto->cpus->pdata[number])
			follow_state(perfetto, number);
}

static void add_thread_end(struct perfetto *perfetto, struct perfetto_cpu *cpu,
			   const struct ftrace_task *task)
{
	struct perfetto_thread *thread = intmap_get(&perfetto->threads, task->tid);

	if (!thread)
		return;
	perfetto_end_thread(perfetto, thread);

	/* A nanosecond later, Perfetto has ended the thread's slices. */
	struct open_packet event = begin_event(cpu, perfetto->now_ns + 1, FTRACE_PROCESS_FREE);

	packet_put_text(event.out, FREE_COMM, task->name);
	protobuf_put_number(event.out, FREE_PID, task->tid);
	packet_end(event);
}

static const struct thread_identity *identity_of(struct perfetto *perfetto, int32_t tid)
{
	return tid > 0 ? state_thread(perfetto->state, tid) : NULL;
}

void perfetto_feed_switch(struct perfetto *perfetto, const struct event *event)
{
	struct perfetto_cpu *cpu = cpu_numbered(perfetto, event->cpu);
	/* Before the switch the state may not know the thread, and after it no longer. */
	struct ftrace_task prev = task_of(perfetto, identity_of(perfetto, event->sw.prev_tid));

	state_feed(perfetto->state, event, 1);
	if (!prev.tid)
		prev = task_of(perfetto, identity_of(perfetto, event->sw.prev_tid));
	put_on_cpu(perfetto, cpu, prev);
	add_switch(perfetto, cpu, event->sw.prev_state,
		   task_of(perfetto, identity_of(perfetto, event->sw.next_tid)));
	if (event->sw.prev_state == TASK_DEAD)
		add_thread_end(perfetto, cpu, &prev);
}

static void add_waking(struct perfetto *perfetto, struct perfetto_cpu *cpu,
		       const struct task_event *woken)
{
	struct ftrace_task task = task_of(perfetto, identity_of(perfetto, woken->tid));

	if (!task.tid)
		return;

	struct open_packet event = begin_event(cpu, perfetto->now_ns, FTRACE_SCHED_WAKING);

	packet_put_text(event.out, WAKING_COMM, task.name);
	protobuf_put_number(event.out, WAKING_PID, task.tid);
	protobuf_put_number(event.out, WAKING_PRIO, task.prio);
	if (woken->cpu != EVENT_NO_CPU)
		protobuf_put_number(event.out, WAKING_TARGET_CPU, woken->cpu);
	packet_end(event);
}

static void add_fork(struct perfetto *perfetto, struct perfetto_cpu *cpu, int32_t tid)
{
	const struct thread_identity *identity = identity_of(perfetto, tid);

	if (!identity)
		return;
	perfetto_forget_tid(perfetto, identity);

	const struct perfetto_thread *child = perfetto_thread_of(perfetto, identity);
	struct open_packet event = begin_event(cpu, perfetto->now_ns, FTRACE_TASK_NEWTASK);

	protobuf_put_number(event.out, NEWTASK_PID, child->tid);
	packet_put_text(event.out, NEWTASK_COMM, child->name);
	protobuf_put_number(event.out, NEWTASK_CLONE_FLAGS,
			    child->pid == child->tid ? 0 : CLONE_THREAD);
	packet_end(event);
}

/* A thread that calls execve takes its leader's id, and one without a local id gets another. */
static void add_exec(struct perfetto *perfetto, struct perfetto_cpu *cpu, uint16_t number)
{
	const struct ftrace_task before = cpu->current;
	struct ftrace_task after = task_of(perfetto, state_current(perfetto->state, number));
	struct perfetto_thread *thread = intmap_get(&perfetto->threads, after.tid);

	if (!thread || after.tid == before.tid)
		return;
	thread->exited = false;
	add_switch(perfetto, cpu, TASK_DEAD, after);
	add_thread_end(perfetto, cpu, &before);
}

void perfetto_add_cpu_event(struct perfetto *perfetto, const struct event *event)
{
	struct perfetto_cpu *cpu = cpu_numbered(perfetto, event->cpu);

	switch (event->type) {
	case EVENT_WAKE:
		add_waking(perfetto, cpu, &event->task);
		break;
	case EVENT_FORK:
		add_fork(perfetto, cpu, event->thread->tid);
		break;
	case EVENT_EXEC:
		add_exec(perfetto, cpu, event->cpu);
		break;
	case EVENT_CURRENT:
		follow_state(perfetto, event->cpu);
		break;
	case EVENT_LOSS_BEGIN:
		put_on_cpu(perfetto, cpu, lost_task);
		break;
	case EVENT_IRQ_ENTER:
		enter_irq(perfetto, cpu, event->irq);
		break;
	case EVENT_IRQ_EXIT:
		exit_irq(perfetto, cpu, event->irq);
		break;
	default:
		break;
	}
}
