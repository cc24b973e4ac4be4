/* SPDX-License-Identifier: MIT */
#include "ingest/trace/trace_coverage.h"

#include "base/clock.h"
#include "ingest/trace/translator_internal.h"

#define LOOKAHEAD_BATCHES 32
#define UNTIMED_BATCH_LIMIT 1024
/* A thread that is woken this close to the end may not have reached its CPU in time. */
#define LAST_MOMENT_NS NS_PER_MS
/* A whole trace can lack a few switches. One of some tasks lacks more than one in this many. */
#define BROKEN_ONE_IN 8
#define LISTED_CPU_LIMIT 8

void coverage_name_cpu(struct trace_coverage *coverage, uint64_t cpu, uint64_t time_ns)
{
	if (cpu >= CPU_LIMIT || coverage->cpus[cpu].state != COVERAGE_UNHEARD_OF)
		return;
	coverage->cpus[cpu].state = COVERAGE_NAMED;
	coverage->cpus[cpu].named_ns = time_ns;
	coverage->named_count++;
}

static void set_state(struct trace_coverage *coverage, uint16_t cpu, enum cpu_coverage state)
{
	coverage->named_count -= coverage->cpus[cpu].state == COVERAGE_NAMED;
	coverage->cpus[cpu].state = state;
}

void coverage_add_stream(const struct trace_reader *reader, const struct ctf_trace *trace,
			 uint16_t cpu)
{
	struct trace_coverage *coverage = &reader->translator->coverage;

	/* perf puts its own records in CPU 0's stream, whichever CPUs it traced. */
	if (cpu < CPU_LIMIT && coverage->cpus[cpu].state != COVERAGE_MISSING &&
	    trace_is_kernel(trace) && (cpu || !trace_is_perf(trace)))
		set_state(coverage, cpu, COVERAGE_TRACED);
}

/* Inserts an event with no value, at the time of the one that is now at `index`. */
static void insert(struct event_buffer *buffer, uint32_t index, enum event_type type, uint16_t cpu)
{
	struct event event = { buffer->events[index].time_ns, type, EVENT_UNCOUNTED, cpu,
			       .name = 0 };

	event_buffer_add(buffer, EVENT_OTHER, 0, 0, 0);
	memmove(&buffer->events[index + 1], &buffer->events[index],
		(event_buffer_count(buffer) - 1 - index) * sizeof(event));
	buffer->events[index] = event;
}

static void check_switch(struct trace_coverage *coverage, const struct event *event)
{
	typeof(*coverage->cpus) *cpu = &coverage->cpus[event->cpu];

	coverage->idle_left |= !event->sw.prev_tid;
	coverage->switch_pairs += cpu->has_current;
	if (cpu->has_current && cpu->current != event->sw.prev_tid) {
		coverage->broken_pairs++;
		coverage->idle_left_unseen |= !cpu->current;
	}
	cpu->has_current = true;
	cpu->current = event->sw.next_tid;
}

static void gather_evidence(struct trace_coverage *coverage, struct event_buffer *buffer,
			    uint32_t from)
{
	static const bool is_evidence[EVENT_TYPE_COUNT] = {
		[EVENT_SWITCH] = true,
		[EVENT_WAKE] = true,
		[EVENT_MIGRATE] = true,
		[EVENT_LOSS_END] = true,
	};

	for (struct event *event = buffer->events + from; event < buffer->end; event++) {
		uint16_t cpu = event->cpu;

		if (!is_evidence[event->type] || cpu >= CPU_LIMIT)
			continue;
		if (G_UNLIKELY(coverage->cpus[cpu].state != COVERAGE_TRACED)) {
			uint32_t index = event - buffer->events;

			if (coverage->cpus[cpu].state == COVERAGE_MISSING)
				insert(buffer, index++, EVENT_LOSS_END, cpu);
			event = &buffer->events[index];
			set_state(coverage, cpu, COVERAGE_TRACED);
		}
		if (event->type == EVENT_LOSS_END)
			coverage->cpus[cpu].has_current = false;
		else if (event->type != EVENT_SWITCH)
			coverage_name_cpu(coverage, event->task.cpu, event->time_ns);
		else if (!coverage->idle_left)
			check_switch(coverage, event);
	}
}

/* perf describes what existed before it started in records of time 0. */
static void time_untimed_events(struct event_buffer *buffer)
{
	struct event *timed = buffer->events;

	while (timed < buffer->end && !timed->time_ns)
		timed++;
	for (struct event *event = buffer->events; timed < buffer->end && event < timed; event++)
		event->time_ns = timed->time_ns;
}

/*
 * A filter on tasks passes only the events that happen while one of them is current. So a task is
 * seen to leave its CPU but not to return, and only its own syscalls are whole.
 */
static void keep_what_a_filter_leaves(const struct translator *translator,
				      struct event_buffer *buffer)
{
	uint32_t kept = translator->has_tid_contexts ? CAPABILITY_SYSCALLS : 0;

	for (struct event *event = buffer->events; event < buffer->end; event++) {
		if (event->type == EVENT_CAPTURE) {
			event->capture.capabilities = translator->capabilities & kept;
		} else if (event->type == EVENT_SWITCH) {
			event->sw.next_tid = 0;
			if (event->sw.prev_state != TASK_DEAD)
				event->sw.prev_state = TASK_UNKNOWN;
		} else if (event->type == EVENT_THREAD && event->flags & EVENT_UNCOUNTED &&
			   event->cpu != EVENT_NO_CPU) {
			/* From the contexts of a thread whose switch in has just been dropped. */
			event->type = EVENT_CURRENT;
		} else if (event->type == EVENT_WAKE || event->type == EVENT_MIGRATE ||
			   event_is(event->type, EVENT_CLASS_IRQ | EVENT_CLASS_BLOCK |
							 (kept ? 0 : EVENT_CLASS_SYSCALL))) {
			event->type = EVENT_OTHER;
		}
	}
}

static void check_for_filter(struct translator *translator, struct event_buffer *buffer)
{
	struct trace_coverage *coverage = &translator->coverage;

	if (coverage->some_tasks_only || coverage->idle_left || !coverage->broken_pairs ||
	    (!coverage->idle_left_unseen &&
	     coverage->broken_pairs * BROKEN_ONE_IN < coverage->switch_pairs))
		return;
	coverage->some_tasks_only = true;
	if (coverage->started)
		insert(buffer, 0, EVENT_CAPTURE, EVENT_NO_CPU);
	source_notice(
		translator->host, "tasks",
		"the trace follows only some tasks, and lacks their returns to a CPU, so %s; %s",
		translator->has_tid_contexts || !(translator->capabilities & CAPABILITY_SYSCALLS)
			? "run, wait and sleep times are unknown"
			: "run, wait and sleep times are unknown, as are syscalls without the tid context",
		translator->reference->perf ? "record with perf record -a"
					    : "record without lttng track");
}

static void lose_missing_cpus(struct translator *translator, struct trace_batch *batch)
{
	struct trace_coverage *coverage = &translator->coverage;
	g_autoptr(GString) list = g_string_new(NULL);
	uint32_t count = 0;

	for (uint16_t cpu = 0; cpu < CPU_LIMIT; cpu++) {
		if (coverage->cpus[cpu].state != COVERAGE_NAMED ||
		    coverage->cpus[cpu].named_ns + LAST_MOMENT_NS > batch->time_ns)
			continue;
		set_state(coverage, cpu, COVERAGE_MISSING);
		insert(batch->buffer, 0, EVENT_LOSS_BEGIN, cpu);
		if (count++ < LISTED_CPU_LIMIT)
			g_string_append_printf(list, "%s%u", list->len ? ", " : "", cpu);
	}
	if (!count || coverage->said_missing_cpus)
		return;
	coverage->said_missing_cpus = true;
	if (count > LISTED_CPU_LIMIT)
		g_string_append_printf(list, " and %u more", count - LISTED_CPU_LIMIT);
	source_notice(
		translator->host, "cpus",
		"the trace has no events from CPU%s %s, so what ran there is unknown, and so are waits and sleeps",
		count > 1 ? "s" : "", list->str);
}

static bool wants_more(const struct trace_reader *reader, const struct trace_batch *batch)
{
	const struct translator *translator = reader->translator;
	const struct trace_coverage *coverage = &translator->coverage;

	if (!translator->reference || !translator->reference->kernel)
		return false;
	if (translator->reference->perf && !batch->time_ns)
		return batch->extra_batches < UNTIMED_BATCH_LIMIT;
	return batch->extra_batches + 1 < LOOKAHEAD_BATCHES &&
	       (!coverage->started ||
		(coverage->named_count && !coverage->some_tasks_only && !reader->live));
}

enum reader_status coverage_read(struct trace_reader *reader, struct trace_batch *batch,
				 GError **error)
{
	struct translator *translator = reader->translator;
	struct trace_coverage *coverage = &translator->coverage;
	struct event_buffer *buffer = batch->buffer;
	enum reader_status status;

	for (batch->extra_batches = 0;; batch->extra_batches++) {
		uint32_t from = event_buffer_count(buffer);

		status = reader->fill(reader, batch, error);
		if (event_buffer_count(buffer) && (coverage->has_news || !coverage->idle_left))
			gather_evidence(coverage, buffer, from);
		coverage->has_news = false;
		if (status != READER_MORE || !wants_more(reader, batch))
			break;
	}
	if (event_buffer_count(buffer) && translator->reference && translator->reference->kernel) {
		if (translator->reference->perf)
			time_untimed_events(buffer);
		check_for_filter(translator, buffer);
		if (coverage->some_tasks_only)
			keep_what_a_filter_leaves(translator, buffer);
		else if (coverage->named_count && !reader->live) /* a relay sends every CPU */
			lose_missing_cpus(translator, batch);
		if (!coverage->started && !coverage->some_tasks_only && !reader->live)
			translator_report_missing_classes(translator);
		coverage->started = true;
	}
	if (status >= READER_ENDED)
		translator_report_left_out(translator);
	return status;
}
