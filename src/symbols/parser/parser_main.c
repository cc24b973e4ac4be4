/* SPDX-License-Identifier: MIT */
/*
 * The parser's process. It enters the sandbox before it reads any file, and then answers one
 * request after another until its socket closes. It ends without freeing anything.
 */
#include <errno.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "symbols/parser/probe_sites.h"
#include "symbols/parser/python_merge.h"
#include "symbols/parser/sandbox.h"

const char parser_program_name[] = "tracetop-elf";

static void write_answer(struct parser_answer *answer, const struct walked_stack *stack)
{
	struct answer_summary *summary = &answer->summary;

	*summary = (struct answer_summary){ stack->flags, .text_size = 1, .python = stack->python };
	for (size_t i = 0; i < stack->count; i++) {
		const struct walked_frame *frame = &stack->frames[i];

		if (i == G_N_ELEMENTS(answer->frames) ||
		    summary->text_size + 2 * PARSER_NAME_LIMIT > sizeof(answer->text)) {
			summary->flags |= ANSWER_CUT_SHORT;
			return;
		}
		answer->frames[summary->frame_count++] = (struct parser_frame){
			.offset = frame->offset,
			.mapping = frame->mapping,
			.function = parser_answer_add_text(answer, frame->source.function),
			.file = parser_answer_add_text(answer, frame->source.file),
			.line = frame->source.line,
			.kind = frame->kind,
			.inlined = frame->inlined,
		};
	}
}

static void describe(struct parser_cache *cache, struct walked_stack *stack)
{
	const struct parser_request *request = &cache->shared->request;
	struct binary *binary = parser_cache_binary(cache, 0);
	const struct elf_image *image = binary ? binary_image(binary) : NULL;

	/* A file with another build id would give wrong names. */
	if (!image || (*request->build_id && g_strcmp0(image->build_id, request->build_id)))
		return;
	walked_stack_add_site(
		stack, binary_site(binary, &cache->host, image->base + request->offset, false), 0);
}

static void find_sites(struct parser_cache *cache)
{
	struct parser_memory *shared = cache->shared;
	struct binary *binary = parser_cache_binary(cache, 0);

	if (!binary || binary_image(binary)->machine != NATIVE_MACHINE)
		return;
	if (*shared->request.function)
		probe_sites_of_function(binary, &cache->host, shared->request.function,
					&shared->answer);
	else
		probe_sites_of_notes(binary_image(binary), &shared->answer);
}

static void serve(struct parser_memory *shared)
{
	g_autofree struct walked_stack *stack = g_new0(struct walked_stack, 1);
	struct parser_message message;
	struct parser_cache cache;

	parser_cache_init(&cache, STDIN_FILENO, shared);
	while (parser_receive(STDIN_FILENO, &message, NULL)) {
		stack->count = 0;
		stack->flags = 0;
		parser_cache_expire(&cache);
		if (message.type == PARSER_UNWIND) {
			stack_walk(&cache, stack);
			python_merge(&cache, stack);
		} else if (message.type == PARSER_DESCRIBE) {
			describe(&cache, stack);
		}
		write_answer(&shared->answer, stack);
		if (message.type == PARSER_FIND_SITES)
			find_sites(&cache);
		if (!parser_send(STDIN_FILENO, &(struct parser_message){ .type = PARSER_DONE }, -1))
			return;
	}
}

/* A constructor, so that the tests and every other program that resolves symbols need no hook. */
static __attribute__((constructor)) void run_if_parser(void)
{
	struct parser_message message;
	int fd;

	if (strcmp(program_invocation_name, parser_program_name) != 0)
		return;
	prctl(PR_SET_NAME, parser_program_name, 0, 0, 0);
	if (!parser_receive(STDIN_FILENO, &message, &fd))
		_exit(EXIT_FAILURE);

	void *shared =
		mmap(NULL, sizeof(struct parser_memory), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (shared == MAP_FAILED || !sandbox_enter())
		_exit(EXIT_FAILURE);
	serve(shared);
	_exit(EXIT_SUCCESS);
}
