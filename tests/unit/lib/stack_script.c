/* SPDX-License-Identifier: MIT */
#include "stack_script.h"

#include <string.h>

#define STACK_ID 1

static void define_frame(struct script *script, uint32_t id, const char *word)
{
	g_auto(GStrv) parts = g_strsplit(word, "@", 2);
	const char *place = parts[1] ? parts[1] : "/usr/bin/app";
	struct frame_event frame = { .id = id, .function = parts[0], .binary = place };

	frame.unnamed = strstr(parts[0], "+0x") != NULL;
	frame.kernel = g_str_equal(place, "kernel");
	frame.script = g_str_has_suffix(place, ".py");
	if (frame.kernel)
		frame.binary = "[kernel]";
	if (frame.script) {
		frame.binary = "/usr/bin/python3";
		frame.file = place;
		frame.line = 7;
	}
	script_emit(script, (struct event){ .type = EVENT_FRAME, .frame = frame });
}

uint32_t script_define_stack(struct script *script, const char *frames, const char *hint)
{
	g_auto(GStrv) words = g_strsplit(frames, " ", -1);
	uint64_t *ids = g_new(uint64_t, g_strv_length(words));
	struct callstack_event stack = { .id = STACK_ID, .hint = hint, .frames = ids };

	for (char **word = words; *word; word++) {
		stack.truncated = g_str_equal(*word, "...");
		if (stack.truncated)
			break;
		ids[stack.depth] = stack.depth + 1;
		define_frame(script, ++stack.depth, *word);
	}
	script_emit(script, (struct event){ .type = EVENT_CALLSTACK, .callstack = stack });
	g_free(ids);
	return STACK_ID;
}

static struct seen_stack_event seen_now(struct script *script, int32_t tid, const char *frames)
{
	return (struct seen_stack_event){ .local_tid = tid,
					  .callstack = script_define_stack(script, frames, NULL),
					  .from_ns = script->now_ns,
					  .to_ns = script->now_ns,
					  .count = 1 };
}

void script_cpu_samples(struct script *script, int32_t tid, int count, const char *frames)
{
	struct seen_stack_event seen = seen_now(script, tid, frames);

	seen.weight_ns = 10 * NS_PER_MS;
	while (count--)
		script_emit(script, (struct event){ .type = EVENT_CPU_STACK, .seen = seen });
}

void script_asleep_stack(struct script *script, int32_t tid, const char *frames)
{
	struct seen_stack_event seen = seen_now(script, tid, frames);

	script_emit(script, (struct event){ .type = EVENT_ASLEEP_STACK, .seen = seen });
}

void script_slept_stack(struct script *script, int32_t tid, uint64_t from_us, uint64_t to_us,
			const char *frames)
{
	struct seen_stack_event seen = seen_now(script, tid, frames);

	seen.from_ns = SCRIPT_START_NS + from_us * NS_PER_US;
	seen.to_ns = SCRIPT_START_NS + to_us * NS_PER_US;
	seen.weight_ns = seen.to_ns - seen.from_ns;
	script_emit(script, (struct event){ .type = EVENT_SLEPT_STACK, .seen = seen });
}

void script_waker_stack(struct script *script, int32_t tid, int32_t woken_tid, const char *frames)
{
	struct seen_stack_event seen = seen_now(script, tid, frames);

	seen.woken_local_tid = woken_tid;
	script_emit(script, (struct event){ .type = EVENT_WAKER_STACK, .seen = seen });
}
