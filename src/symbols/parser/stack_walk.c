/* SPDX-License-Identifier: MIT */
#include "symbols/parser/stack_walk.h"

#include "symbols/parser/caller_search.h"

void walked_stack_add(struct walked_stack *stack, struct walked_frame frame)
{
	if (stack->count < WALK_FRAME_LIMIT)
		stack->frames[stack->count++] = frame;
	else
		stack->flags |= ANSWER_CUT_SHORT;
}

void walked_stack_add_site(struct walked_stack *stack, const struct code_site *site,
			   uint32_t mapping)
{
	for (size_t i = 0; i < site->frame_count; i++)
		walked_stack_add(stack, (struct walked_frame){
						.source = site->frames[i],
						.offset = site->offset,
						.mapping = mapping,
						.kind = site->is_generated ? CODE_JIT : CODE_NATIVE,
						.inlined = i + 1 < site->frame_count,
					});
}

static enum step_result step_out_of(struct parser_cache *cache, const struct code_site *site,
				    struct frame_cursor *cursor, struct walked_stack *stack)
{
	switch (site->method) {
	case STEP_BY_CFI:
		return cfi_rule_step(site->rule, cursor);
	case STEP_BY_GO_TABLE:
		if (site->go.caller == GO_CALLER_ABOVE_FRAME)
			return frame_cursor_step_go(cursor, site->go.size);
		return site->go.caller == GO_CALLER_NONE ? STEP_OUTERMOST : STEP_FAILED;
	case STEP_BY_SIGNAL_FRAME:
		return frame_cursor_step_signal(cursor);
	case STEP_BY_GUESS:
		stack->flags |= ANSWER_CUT_SHORT;
		return caller_search(cache, cursor) ? STEP_MOVED
						    : frame_cursor_step_by_frame_pointer(cursor);
	case STEP_BY_FRAME_POINTER:
		return frame_cursor_step_by_frame_pointer(cursor);
	default:
		return STEP_FAILED;
	}
}

static void note_interpreter(struct parser_cache *cache, const struct binary *binary,
			     uint64_t file_key, uint64_t bias)
{
	struct process_runtimes *process = parser_cache_process(cache, true);

	if (process->python_file_key)
		return;
	process->python_file_key = file_key;
	process->python = python_runtime_new(binary_python(binary), bias);
	if (process->python)
		python_runtime_set_memory(process->python, parser_cache_ask(cache, WANT_MEMORY));
}

/* Code that a JIT compiler has made, or that lies in a file which cannot be read. */
static enum step_result visit_unknown_code(struct parser_cache *cache, struct frame_cursor *cursor,
					   uint32_t index, struct walked_stack *stack)
{
	const struct parser_mapping *mapping = &cache->shared->request.mappings[index];
	uint64_t address = cursor->registers.pc - !cursor->interrupted;

	cache->shared->progress.mapping = NO_MAPPING;

	struct perf_map *map = parser_cache_perf_map(cache);
	const struct source_frame *named = map ? perf_map_find(map, address) : NULL;
	bool is_jit = named || mapping->kind == MAPPING_ANONYMOUS;

	walked_stack_add(stack, (struct walked_frame){
					.source = named ? *named : (struct source_frame){ 0 },
					.offset = address - mapping->start + mapping->offset,
					.mapping = index,
					.kind = is_jit ? CODE_JIT : CODE_NATIVE,
				});
	stack->flags |= (map ? ANSWER_HAS_PERF_MAP : 0) | (is_jit ? 0 : ANSWER_CUT_SHORT);
	return frame_cursor_step_by_frame_pointer(cursor);
}

/* Adds the cursor's frames, and steps to their caller. */
static enum step_result visit(struct parser_cache *cache, struct frame_cursor *cursor,
			      struct walked_stack *stack)
{
	const struct parser_request *request = &cache->shared->request;
	uint64_t pc = cursor->registers.pc, address;
	bool is_return_address = !cursor->interrupted;
	uint32_t index = parser_cache_find_mapping(cache, pc - is_return_address);

	if (index == NO_MAPPING) {
		/* Any later address may be just a word that a wrong step has found. */
		if (!stack->count)
			walked_stack_add(stack,
					 (struct walked_frame){ .offset = pc, .mapping = index });
		stack->flags |= ANSWER_LEFT_MAPPINGS;
		return STEP_FAILED;
	}

	const struct parser_mapping *mapping = &request->mappings[index];
	struct binary *binary = parser_cache_binary(cache, index);
	uint64_t offset = pc - is_return_address - mapping->start + mapping->offset;

	if (!binary || !elf_image_code_address(binary_image(binary), offset, &address))
		return visit_unknown_code(cache, cursor, index, stack);
	address += is_return_address;
	if (binary_python(binary)->runtime)
		note_interpreter(cache, binary, mapping->file_key, pc - address);

	const struct code_site *site =
		binary_site(binary, &cache->host, address, is_return_address);

	walked_stack_add_site(stack, site, index);
	return step_out_of(cache, site, cursor, stack);
}

void stack_walk(struct parser_cache *cache, struct walked_stack *stack)
{
	const struct parser_request *request = &cache->shared->request;
	enum step_result result = STEP_MOVED;
	struct frame_cursor cursor;

	frame_cursor_init(&cursor, NATIVE_MACHINE, &request->registers,
			  (struct byte_range){ request->stack, request->stack_size });
	while (result == STEP_MOVED && stack->count < WALK_FRAME_LIMIT)
		result = visit(cache, &cursor, stack);
	if (result != STEP_OUTERMOST)
		stack->flags |= ANSWER_CUT_SHORT;
	cache->shared->progress.mapping = NO_MAPPING;
}
