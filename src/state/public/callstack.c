/* SPDX-License-Identifier: MIT */
#include "state/public/callstack.h"

#include <string.h>

#include "base/hash.h"
#include "base/label.h"
#include "state/public/code_origin.h"

/* In a stripped program, a named caller this near says more than the offset of a static helper. */
#define UNNAMED_FRAMES_PASSED 2

struct callframe *callframe_new(const struct callframe *like)
{
	struct callframe *frame = g_atomic_rc_box_new(struct callframe);

	*frame = *like;
	frame->unnamed |= !like->function || !*like->function;
	frame->function = label_new(like->function && *like->function ? like->function : "?");
	frame->binary = label_new(like->binary && *like->binary ? like->binary : NULL);
	frame->file = label_new(like->file && *like->file ? like->file : NULL);
	frame->origin = code_origin_of(frame);
	frame->function_id = hash_mix(hash_text(frame->function), hash_text(frame->binary));
	/* An interpreter runs many functions called `run` or `__init__`. */
	if (frame->script)
		frame->function_id = hash_mix(frame->function_id, hash_text(frame->file));
	return frame;
}

struct callframe *callframe_ref(struct callframe *frame)
{
	return g_atomic_rc_box_acquire(frame);
}

static void callframe_clear(void *pointer)
{
	struct callframe *frame = pointer;

	label_unref(frame->function);
	label_unref(frame->binary);
	label_unref(frame->file);
}

void callframe_unref(void *frame)
{
	if (frame)
		g_atomic_rc_box_release_full(frame, callframe_clear);
}

const char *path_last_part(const char *path)
{
	const char *slash = path ? strrchr(path, '/') : NULL;

	return slash && slash[1] ? slash + 1 : path;
}

/* Python names comprehensions and lambdas like "<genexpr>", and a file's own code "<module>". */
static bool is_anonymous(const struct callframe *frame)
{
	return frame->script && frame->function[0] == '<' && g_str_has_suffix(frame->function, ">");
}

/* The function that an anonymous one is in or was called from, or else that one itself. */
static uint32_t pass_anonymous(const struct callstack *stack, uint32_t own)
{
	for (uint32_t i = own; i < stack->depth; i++) {
		const struct callframe *frame = stack->frames[i];

		if (frame->script && !strcmp(frame->function, "<module>"))
			break;
		if (frame->origin == stack->frames[own]->origin && !is_anonymous(frame))
			return i;
	}
	return own;
}

static uint32_t find_own_frame(const struct callstack *stack)
{
	struct callframe *const *frames = stack->frames;
	uint32_t own = 0;

	for (uint32_t i = 1; i < stack->depth; i++)
		if (frames[i]->origin > frames[own]->origin)
			own = i;
	if (is_anonymous(frames[own]))
		return pass_anonymous(stack, own);
	for (uint32_t i = own; i < stack->depth && i <= own + UNNAMED_FRAMES_PASSED; i++)
		if (!frames[i]->unnamed)
			return frames[i]->origin == frames[own]->origin &&
					       strcmp(frames[i]->function, "main") != 0
				       ? i
				       : own;
	return own;
}

struct callstack *callstack_new(struct callframe *const *frames, uint32_t depth, bool truncated)
{
	if (!depth)
		return NULL;

	struct callstack *stack =
		g_atomic_rc_box_alloc0(sizeof(*stack) + depth * sizeof(struct callframe *));

	stack->id = truncated;
	stack->depth = depth;
	stack->truncated = truncated;
	for (uint32_t i = 0; i < depth; i++) {
		stack->frames[i] = callframe_ref(frames[i]);
		stack->id = hash_mix(hash_mix(stack->id, frames[i]->function_id), frames[i]->line);
	}
	stack->own = find_own_frame(stack);
	return stack;
}

struct callstack *callstack_ref(struct callstack *stack)
{
	return stack ? g_atomic_rc_box_acquire(stack) : NULL;
}

static void callstack_clear(void *pointer)
{
	struct callstack *stack = pointer;

	for (uint32_t i = 0; i < stack->depth; i++)
		callframe_unref(stack->frames[i]);
	label_unref(stack->hint);
}

void callstack_unref(void *stack)
{
	if (stack)
		g_atomic_rc_box_release_full(stack, callstack_clear);
}

const struct callframe *callstack_own_caller(const struct callstack *stack)
{
	const struct callframe *own = callstack_own_frame(stack);

	for (uint32_t i = own ? stack->own + 1 : 0; own && i < stack->depth; i++)
		if (stack->frames[i]->origin == own->origin &&
		    stack->frames[i]->function_id != own->function_id)
			return stack->frames[i];
	return NULL;
}

bool callstack_mentions(const struct callstack *stack, const char *text)
{
	for (uint32_t i = 0; stack && i < stack->depth; i++)
		if (strstr(stack->frames[i]->function, text))
			return true;
	return false;
}

const char *callstack_syscall(const struct callstack *stack)
{
	/* An entry point that ends in a jump leaves no frame, so the next functions count too. */
	static const char *const prefixes[] = { "__x64_sys_",
						"__arm64_sys_",
						"__ia32_sys_",
						"__ia32_compat_sys_",
						"__arm64_compat_sys_",
						"__se_sys_",
						"__do_sys_",
						"__sys_",
						"ksys_" };
	const char *outermost = NULL;

	for (uint32_t i = 0; stack && i < stack->depth && stack->frames[i]->kernel; i++)
		for (size_t k = 0; k < G_N_ELEMENTS(prefixes); k++)
			if (g_str_has_prefix(stack->frames[i]->function, prefixes[k]))
				outermost = stack->frames[i]->function + strlen(prefixes[k]);
	return outermost;
}
