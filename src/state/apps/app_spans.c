/* SPDX-License-Identifier: MIT */
#include "state/apps/app_spans.h"

#include "base/clock.h"
#include "state/apps/span_rows.h"
#include "state/apps/span_text.h"

/* Past this depth the outermost span is dropped, which also bounds begins that never end. */
#define DEPTH_LIMIT 1024
/* Only so many of the innermost keep their first event's payload. */
#define PAYLOAD_DEPTH 16
/* A thread that runs for less than this after a timeout has only gone back to the same wait. */
#define RESUME_RUN_NS NS_PER_MS

struct open_span {
	uint64_t start_ns;
	uint64_t address; /* of a function */
	struct span_parts parts; /* the thread's, at the start */
	uint64_t held_up_ns;
	uint64_t holder_ns; /* the longest sleep in that */
	struct actor holder;
	struct kept_payload payload; /* its memory serves the next span in this place too */
};

struct span_stack {
	struct open_span *ring;
	uint32_t capacity; /* a power of two */
	uint32_t top;
	uint32_t depth;
	uint64_t losses;
};

static struct span_stack *stack_of(struct apps *apps, struct app_thread *thread, uint32_t index)
{
	if (G_UNLIKELY(!thread->stacks))
		thread->stacks = g_new0(struct span_stack, apps->function_index + 1);

	struct span_stack *stack = &thread->stacks[index];

	/* One of the lost events may have been the end of any of these. */
	if (G_UNLIKELY(stack->losses != apps->losses)) {
		stack->losses = apps->losses;
		stack->depth = 0;
	}
	return stack;
}

/* 0 is the newest. */
static struct open_span *stack_at(const struct span_stack *stack, uint32_t age)
{
	return &stack->ring[(stack->top - 1 - age) & (stack->capacity - 1)];
}

static void stack_grow(struct apps *apps, struct span_stack *stack)
{
	uint32_t capacity = MAX(stack->capacity * 2, 2);

	if (!mem_budget_take(&apps->stack_bytes,
			     (capacity - stack->capacity) * sizeof(*stack->ring)))
		return;

	struct open_span *ring = g_new0(struct open_span, capacity);

	for (uint32_t age = 0; age < stack->depth; age++)
		ring[stack->depth - 1 - age] = *stack_at(stack, age);
	g_free(stack->ring);
	stack->ring = ring;
	stack->capacity = capacity;
	stack->top = stack->depth;
}

static struct span_parts parts_now(struct apps *apps, const struct app_thread *thread)
{
	return thread->thread ? thread_parts(apps->tracker.model, thread->thread)
			      : (struct span_parts){ 0 };
}

static void begin_span(struct apps *apps, struct app_thread *thread, uint32_t index,
		       uint64_t address, const struct event *event)
{
	struct span_stack *stack = stack_of(apps, thread, index);

	if (G_UNLIKELY(apps->tracker.model->lossy_cpus ||
		       apps->tracker.model->now_ns < apps->gaps_end_ns))
		return;
	if (G_UNLIKELY(stack->depth == stack->capacity && stack->capacity < DEPTH_LIMIT))
		stack_grow(apps, stack);
	apps->tracker.model->left_out[LEFT_OUT_SPANS] += stack->depth == stack->capacity;
	if (G_UNLIKELY(!stack->capacity))
		return;
	stack->top++;
	stack->depth += stack->depth < stack->capacity;

	struct open_span *open = stack_at(stack, 0);

	open->start_ns = apps->tracker.model->now_ns;
	open->address = address;
	open->parts = parts_now(apps, thread);
	open->held_up_ns = open->holder_ns = 0;
	if (!event)
		return;
	payload_keep(&open->payload, event, &apps->text_bytes);
	if (G_UNLIKELY(stack->depth > PAYLOAD_DEPTH))
		payload_clear(&stack_at(stack, PAYLOAD_DEPTH)->payload, &apps->text_bytes);
}

/* The parts add up to the duration. If the thread's own times exceed it, all is unknown. */
static struct span_parts parts_between(struct span_parts before, struct span_parts after,
				       uint64_t duration_ns)
{
	struct span_parts parts = {
		.run_ns = after.run_ns - before.run_ns,
		.wait_ns = after.wait_ns - before.wait_ns,
		.sleep_ns = after.sleep_ns - before.sleep_ns,
		.blocked_ns = after.blocked_ns - before.blocked_ns,
	};
	uint64_t known_ns = parts.run_ns + parts.wait_ns + parts.sleep_ns + parts.blocked_ns;
	bool shrank = (parts.run_ns | parts.wait_ns | parts.sleep_ns | parts.blocked_ns) >> 63;

	if (shrank || known_ns > duration_ns)
		return (struct span_parts){ .unknown_ns = duration_ns };
	parts.unknown_ns = duration_ns - known_ns;
	return parts;
}

/* A function that was left by longjmp has no exit, so a later exit may skip some entries. */
static const struct open_span *stack_pop(struct span_stack *stack, uint64_t address)
{
	for (uint32_t age = 0; age < stack->depth; age++) {
		const struct open_span *open = stack_at(stack, age);

		if (!address || open->address == address) {
			stack->top -= age + 1;
			stack->depth -= age + 1;
			return open;
		}
	}
	return NULL;
}

static void end_span(struct apps *apps, struct app_emitter emitter, uint32_t index,
		     uint64_t address, const struct event *event)
{
	struct app_thread *thread = emitter.thread;
	const struct open_span *open = stack_pop(stack_of(apps, thread, index), address);

	if (!open)
		return;

	struct span_instance span = {
		.thread = thread->thread ? thread->thread->identity.self : thread->actor,
		.start_ns = open->start_ns,
		.duration_ns = apps->tracker.model->now_ns - open->start_ns,
	};

	span.parts = parts_between(open->parts, parts_now(apps, thread), span.duration_ns);
	span.parts.held_up_ns = MIN(open->held_up_ns, span.parts.sleep_ns + span.parts.blocked_ns);
	span.holder = span.parts.held_up_ns ? open->holder : actor_none();

	struct span_instance *slow =
		span_rows_add(apps, emitter.process, index, open->address, &span);

	if (G_UNLIKELY(slow && event))
		slow->text = span_text_new(apps, thread, &open->payload, event);
}

void spans_mark(struct apps *apps, struct app_emitter emitter, const struct app_event_name *name,
		const struct event *event)
{
	/* Ending first makes "--span=X,X" the time from each X to the next. */
	for (uint32_t i = 0; i < apps->span_count; i++) {
		if (name->edges[i] & SPAN_ENDS)
			end_span(apps, emitter, i, 0, event);
		if (name->edges[i] & SPAN_BEGINS)
			begin_span(apps, emitter.thread, i, 0, event);
	}
}

static void hold_up(struct open_span *open, uint64_t ns, const struct actor *holder)
{
	open->held_up_ns += ns;
	if (ns > open->holder_ns) {
		open->holder_ns = ns;
		open->holder = *holder;
	}
}

/*
 * A sleep that a timer or a signal ended, and that began again at once, is one wait with the next.
 * PostgreSQL waits for a lock in that way, since it looks for a deadlock after a second.
 */
void spans_end_sleep(void *self, struct thread *thread, uint64_t end_ns, const struct actor *waker)
{
	struct apps *apps = self;
	struct app_thread *own = app_thread_of(apps, thread);

	if (!own || !own->stacks)
		return;

	struct interrupted_sleep *last = &own->interrupted;
	uint64_t run_ns = thread_parts_charged(thread).run_ns;
	bool resumes = last->from_ns && last->reason == thread->reason &&
		       run_ns - last->run_ns < RESUME_RUN_NS;
	uint64_t from_ns = resumes ? last->from_ns : thread->began_ns;

	for (uint32_t i = 0; waker->kind == ACTOR_THREAD && i <= apps->function_index; i++) {
		for (uint32_t age = 0; age < own->stacks[i].depth; age++) {
			struct open_span *open = stack_at(&own->stacks[i], age);

			hold_up(open, end_ns - CLAMP(open->start_ns, from_ns, end_ns), waker);
		}
	}
	*last = (struct interrupted_sleep){
		.from_ns =
			waker->kind == ACTOR_TIMEOUT || waker->kind == ACTOR_SIGNAL ? from_ns : 0,
		.run_ns = run_ns,
		.reason = thread->reason,
	};
}

void spans_enter_function(struct apps *apps, struct app_emitter emitter, uint64_t address)
{
	begin_span(apps, emitter.thread, apps->function_index, address, NULL);
}

void spans_exit_function(struct apps *apps, struct app_emitter emitter, uint64_t address)
{
	end_span(apps, emitter, apps->function_index, address, NULL);
}

void spans_leave_functions(struct apps *apps, struct app_thread *thread)
{
	if (thread->stacks)
		thread->stacks[apps->function_index].depth = 0;
}

void spans_forget(struct apps *apps, struct app_thread *thread)
{
	payload_clear(&thread->span_text, &apps->text_bytes);
	if (!thread->stacks)
		return;
	for (uint32_t i = 0; i <= apps->function_index; i++) {
		for (uint32_t k = 0; k < thread->stacks[i].capacity; k++)
			payload_clear(&thread->stacks[i].ring[k].payload, &apps->text_bytes);
		mem_budget_give(&apps->stack_bytes,
				thread->stacks[i].capacity * sizeof(struct open_span));
		g_free(thread->stacks[i].ring);
	}
	g_clear_pointer(&thread->stacks, g_free);
}
