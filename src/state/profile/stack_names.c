/* SPDX-License-Identifier: MIT */
#include "state/profile/stack_names.h"

#include <inttypes.h>

#include "base/label.h"

#define DEPTH_LIMIT 512
/* Roughly what a frame's three labels and the headers of all its allocations take. */
#define FRAME_BYTES 400
#define STACK_BYTES 96

void stack_names_define_frame(struct stack_names *names, const struct frame_event *frame)
{
	const struct callframe like = {
		.function = (char *)frame->function,
		.binary = (char *)frame->binary,
		.file = (char *)frame->file,
		.line = frame->line,
		.kernel = frame->kernel,
		.inlined = frame->inlined,
		.script = frame->script,
		.unnamed = frame->unnamed,
	};

	if (frame->id >= FRAME_ID_LIMIT)
		return;
	callframe_unref(intmap_put(&names->frames, frame->id, callframe_new(&like)));
	names->new_bytes += FRAME_BYTES;
}

void stack_names_define_stack(struct stack_names *names, const struct callstack_event *definition)
{
	struct callframe *frames[DEPTH_LIMIT];
	uint32_t depth = 0;

	if (!definition->id || definition->id >= CALLSTACK_ID_LIMIT)
		return;
	/* A frame whose definition was lost cuts the stack short: no caller may take its place. */
	while (depth < MIN(definition->depth, DEPTH_LIMIT) &&
	       (frames[depth] = intmap_get(&names->frames, definition->frames[depth])))
		depth++;

	struct callstack *stack =
		callstack_new(frames, depth, definition->truncated || depth < definition->depth);

	callstack_unref(intmap_remove(&names->stacks, definition->id));
	if (!stack)
		return;
	if (definition->hint && *definition->hint)
		stack->hint = label_new(definition->hint);
	intmap_put(&names->stacks, definition->id, stack);
	names->new_bytes += STACK_BYTES + depth * sizeof(struct callframe *);
}

void stack_names_clear(struct stack_names *names)
{
	intmap_clear(&names->frames, callframe_unref);
	intmap_clear(&names->stacks, callstack_unref);
}

struct callstack *callstack_of_kernel_addresses(const uint64_t *addresses, uint32_t depth)
{
	g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func(callframe_unref);
	char name[sizeof("0xffffffffffffffff")];
	const struct callframe like = {
		.function = name, .binary = "[kernel]", .kernel = true, .unnamed = true
	};

	for (uint32_t i = 0; i < MIN(depth, DEPTH_LIMIT); i++) {
		g_snprintf(name, sizeof(name), "0x%" PRIx64, addresses[i]);
		g_ptr_array_add(frames, callframe_new(&like));
	}
	return callstack_new((struct callframe **)frames->pdata, frames->len, false);
}
