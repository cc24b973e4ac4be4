/* SPDX-License-Identifier: MIT */
#include "export/record/statedump_stacks.h"

#include <string.h>

#include "event/event_schema.h"

/* A stack can arrive after its thread has gone, and then nothing else removes it. */
#define SLEEP_LIMIT (1U << 17)

void statedump_stacks_clear(struct statedump_stacks *stacks)
{
	intmap_clear(&stacks->frames, g_free);
	intmap_clear(&stacks->callstacks, g_free);
	intmap_clear(&stacks->sleeps, g_free);
}

static void keep(struct intmap *map, uint32_t key, struct event event)
{
	event.flags = EVENT_UNCOUNTED;
	event.cpu = EVENT_NO_CPU;
	g_free(intmap_put(map, key, event_dup(&event)));
}

void statedump_stacks_apply(struct statedump_stacks *stacks, const struct event *event)
{
	switch (event->type) {
	case EVENT_FRAME:
		keep(&stacks->frames, event->frame.id,
		     (struct event){ .type = EVENT_FRAME, .frame = event->frame });
		break;
	case EVENT_CALLSTACK:
		keep(&stacks->callstacks, event->callstack.id,
		     (struct event){ .type = EVENT_CALLSTACK, .callstack = event->callstack });
		break;
	case EVENT_ASLEEP_STACK:
		if (stacks->sleeps.count >= SLEEP_LIMIT)
			intmap_clear(&stacks->sleeps, g_free);
		keep(&stacks->sleeps, event->seen.local_tid,
		     (struct event){ .type = EVENT_ASLEEP_STACK, .seen = event->seen });
		break;
	default:
		statedump_stacks_clear(stacks);
	}
}

void statedump_stacks_copy_definitions(struct statedump_stacks *to,
				       const struct statedump_stacks *from)
{
	intmap_for_each(entry, &from->frames)
		statedump_stacks_apply(to, entry->value);
	intmap_for_each(entry, &from->callstacks)
		statedump_stacks_apply(to, entry->value);
}

uint32_t statedump_stacks_sleep(const struct statedump_stacks *stacks, int32_t local_tid,
				uint64_t since_ns)
{
	const struct event *event = intmap_get(&stacks->sleeps, (uint32_t)local_tid);

	return event && event->seen.to_ns >= since_ns ? event->seen.callstack : 0;
}

void statedump_stacks_forget_thread(struct statedump_stacks *stacks, int32_t local_tid)
{
	g_free(intmap_remove(&stacks->sleeps, (uint32_t)local_tid));
}

/* ---- Definitions for a segment ---- */

struct id_definer {
	const struct statedump_stacks *stacks;
	struct defined_ids *defined;
	uint64_t time_ns;
	event_sink *sink;
	void *context;
};

static void emit_definition(const struct id_definer *definer, struct event event)
{
	event.time_ns = definer->time_ns;
	definer->sink(definer->context, &event, 1);
}

static void define_frames(const struct id_definer *definer, const struct callstack_event *stack)
{
	for (uint32_t i = 0; i < stack->depth; i++) {
		const struct event *event = intmap_get(&definer->stacks->frames, stack->frames[i]);

		if (!event || definer->defined->frames[event->frame.id])
			continue;
		definer->defined->frames[event->frame.id] = true;
		emit_definition(definer, *event);
	}
}

static void define_callstack(const struct id_definer *definer, uint32_t id)
{
	const struct event *event = intmap_get(&definer->stacks->callstacks, id);

	if (!event || definer->defined->callstacks[id])
		return;
	definer->defined->callstacks[id] = true;
	define_frames(definer, &event->callstack);
	emit_definition(definer, *event);
}

void statedump_stacks_define(const struct statedump_stacks *stacks, const struct event *event,
			     struct defined_ids *defined, event_sink *sink, void *context)
{
	const struct id_definer definer = { stacks, defined, event->time_ns, sink, context };

	switch (event->type) {
	case EVENT_FRAME:
		defined->frames[event->frame.id] = true;
		break;
	case EVENT_CALLSTACK:
		defined->callstacks[event->callstack.id] = true;
		define_frames(&definer, &event->callstack);
		break;
	case EVENT_STACKS_RESET:
		memset(defined, 0, sizeof(*defined));
		break;
	default:
		define_callstack(&definer, event->seen.callstack);
	}
}
