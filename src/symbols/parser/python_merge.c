/* SPDX-License-Identifier: MIT */
#include "symbols/parser/python_merge.h"

#include <glib.h>
#include <string.h>

#define EVALUATOR "_PyEval_EvalFrameDefault"
/* A pthread_t this near above the stack pointer cannot be that of the next thread's stack. */
#define SURELY_OWN_STACK_BYTES (96 << 10)

struct python_merger {
	const struct parser_request *request;
	uint64_t file_key; /* the interpreter's */
	uint32_t mapping;
	struct python_call calls[PYTHON_FRAME_LIMIT];
	size_t call_count;
	size_t next_call;
};

static bool is_interpreters(const struct python_merger *merger, const struct walked_frame *frame)
{
	return frame->mapping != NO_MAPPING &&
	       merger->request->mappings[frame->mapping].file_key == merger->file_key;
}

static bool is_evaluator(const struct walked_frame *frame)
{
	return !g_strcmp0(frame->source.function, EVALUATOR);
}

/* The interpreter's work that a reader would not put down to the Python function. */
static bool is_telling(const struct walked_frame *frame)
{
	const char *name = frame->source.function;

	return name && (g_str_has_prefix(name, "gc_collect") || !strcmp(name, "take_gil"));
}

/* The index after the outermost frame that evaluates Python code, or 0. */
static size_t end_of_evaluators(const struct walked_stack *stack)
{
	size_t end = stack->count;

	while (end && !is_evaluator(&stack->frames[end - 1]))
		end--;
	return end;
}

/* Adds the calls of one native frame, or all that are left. */
static void add_calls(struct python_merger *merger, struct walked_stack *stack, bool all)
{
	while (merger->next_call < merger->call_count) {
		const struct python_call *call = &merger->calls[merger->next_call++];

		walked_stack_add(stack, (struct walked_frame){ .source = call->source,
							       .mapping = merger->mapping,
							       .kind = CODE_PYTHON });
		if (call->from_c && !all)
			return;
	}
}

/*
 * Time in the interpreter's own helpers counts as the Python function's. Those that lead to a call
 * out of the interpreter stay if they have names, as they tell what that call is for.
 */
static void interleave(struct python_merger *merger, struct walked_stack *stack)
{
	size_t count = stack->count, end = end_of_evaluators(stack);
	g_autofree struct walked_frame *native = g_memdup2(stack->frames, count * sizeof(*native));
	bool resampled = stack->flags & ANSWER_RESAMPLED;
	bool calls_out = !is_interpreters(merger, &native[0]);

	/* With no evaluator in sight, as in the nameless cold part of one, all is taken to be
	 * inside. */
	for (size_t i = 0; !end && i < count; i++)
		if (is_interpreters(merger, &native[i]) && !(stack->flags & ANSWER_CUT_SHORT))
			end = i + 1;
	end = end ?: count;
	stack->count = 0;
	for (size_t i = 0; i < end && !resampled; i++) {
		const struct walked_frame *frame = &native[i];

		if (is_evaluator(frame))
			add_calls(merger, stack, false);
		/* JIT frames are the trampolines of -X perf, which repeat the names. */
		else if (frame->kind == CODE_JIT &&
			 g_str_has_suffix(frame->source.file ?: "", ".py"))
			continue;
		else if (!is_interpreters(merger, frame) || is_telling(frame) ||
			 (calls_out && !merger->next_call && frame->source.function &&
			  !frame->inlined))
			walked_stack_add(stack, *frame);
		if (stack->count && is_interpreters(merger, frame))
			stack->frames[stack->count - 1].inlined = false;
	}
	add_calls(merger, stack, true);
	for (size_t i = end; i < count; i++)
		walked_stack_add(stack, native[i]);
}

/* Frames that no probe has listed are read now, if the thread is where it was. */
static void walk_now(struct parser_cache *cache, struct python_runtime *python,
		     struct python_stack *frames)
{
	const struct parser_request *request = &cache->shared->request;
	int fd = request->moment == STACK_PAST ? -1
					       : parser_cache_ask(cache, WANT_MEMORY_IF_UNMOVED);

	if (fd < 0)
		return;
	python_runtime_set_memory(python, fd);
	python_runtime_walk(python, request->registers.general[NATIVE_SP], request->is_main_thread,
			    frames);
}

static uint32_t mapping_of(const struct parser_request *request, uint64_t file_key)
{
	for (uint32_t i = 0; i < request->mapping_count; i++)
		if (request->mappings[i].file_key == file_key)
			return i;
	return NO_MAPPING;
}

void python_merge(struct parser_cache *cache, struct walked_stack *stack)
{
	struct parser_request *request = &cache->shared->request;
	struct process_runtimes *process = parser_cache_process(cache, false);

	if (!process || !process->python_file_key)
		return;
	if (!process->python) {
		stack->flags |= stack->flags & ANSWER_HAS_PERF_MAP ? 0 : ANSWER_OTHER_PYTHON;
		return;
	}

	const struct python_process *description = python_runtime_process(process->python);
	struct python_stack *frames = &request->python;
	bool is_late = !frames->count, whole;

	if (!description)
		return;
	stack->python = *description;
	stack->flags |= ANSWER_RUNS_PYTHON;
	if (is_late)
		walk_now(cache, process->python, frames);
	/* A thread that runs no Python has no thread state, and may have been given a neighbour's.
	 */
	if (!frames->count ||
	    (frames->distance > SURELY_OWN_STACK_BYTES && !end_of_evaluators(stack)))
		return;

	struct python_merger merger = {
		.request = request,
		.file_key = process->python_file_key,
		.mapping = mapping_of(request, process->python_file_key),
	};

	merger.call_count =
		python_runtime_name(process->python, frames, request->now_ns, merger.calls, &whole);
	if (!merger.call_count)
		return;
	/* A running thread has moved on, so its inner native frames do not go with these. */
	if (is_late && request->moment == STACK_RUNNING)
		stack->flags |= ANSWER_RESAMPLED;
	interleave(&merger, stack);
	if (!whole)
		stack->flags |= ANSWER_CUT_SHORT;
}
