/* SPDX-License-Identifier: MIT */
#include "symbols/unwinder.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "symbols/debug_downloads.h"
#include "symbols/hints.h"
#include "symbols/kallsyms.h"
#include "symbols/parser_process.h"

struct unwinder {
	struct address_spaces spaces;
	struct parser_process *parser;
	struct kernel_symbols *kernel; /* read at the first kernel frame */

	/* The latest stack */
	struct named_stack stack;
	struct named_frame frames[UNWIND_KERNEL_FRAME_LIMIT + UNWIND_USER_FRAME_LIMIT];
	GPtrArray *strings;
};

static const char *keep(struct unwinder *unwinder, char *text)
{
	if (text)
		g_ptr_array_add(unwinder->strings, text);
	return text;
}

/* `offset` stands for the function if that is NULL. */
static void add_frame(struct unwinder *unwinder, struct named_frame frame, uint64_t offset)
{
	if (!frame.function) {
		const char *slash = strrchr(frame.binary, '/');

		frame.function =
			keep(unwinder, g_strdup_printf("%s+0x%" PRIx64,
						       slash ? slash + 1 : frame.binary, offset));
		frame.unnamed = true;
	}
	unwinder->frames[unwinder->stack.count++] = frame;
}

static void add_kernel_frames(struct unwinder *unwinder, const struct raw_stack *raw)
{
	size_t count = MIN(raw->kernel_count, UNWIND_KERNEL_FRAME_LIMIT);

	if (count && !unwinder->kernel)
		unwinder->kernel = kernel_symbols_read("/proc/kallsyms");
	for (size_t i = 0; i < count; i++) {
		/* A return address may be the first byte of the next function. */
		bool is_exact = !i && raw->moment == STACK_RUNNING;
		const char *function =
			kernel_symbols_find(unwinder->kernel, raw->kernel[i] - !is_exact);

		/* A sample that falls in a probe shows what the probe costs. */
		if (function && raw->moment != STACK_RUNNING &&
		    kernel_symbols_is_tracing(function, i))
			unwinder->stack.count = 0;
		else
			add_frame(unwinder,
				  (struct named_frame){ function, "[kernel]", .kind = CODE_KERNEL },
				  raw->kernel[i]);
	}
	unwinder->stack.cut_short = raw->kernel_count > count;
}

static const char *binary_name(const struct mapping *mapping)
{
	if (!mapping)
		return "[unknown]";
	return mapping->path ?: mapping->range.kind == MAPPING_VDSO ? "[vdso]" : "[jit]";
}

/* All that can be said without the parser. */
static void add_bare_frame(struct unwinder *unwinder, const struct address_space *space,
			   uint64_t pc)
{
	const struct mapping *found = NULL;

	for (guint i = 0; space && i < space->mappings->len; i++) {
		const struct mapping *mapping = address_space_mapping(space, i);

		if (pc >= mapping->range.start && pc < mapping->range.end)
			found = mapping;
	}
	add_frame(unwinder, (struct named_frame){ .binary = binary_name(found) },
		  found ? pc - found->range.start + found->range.offset : pc);
	unwinder->stack.cut_short = true;
}

static void add_user_frames(struct unwinder *unwinder, struct address_space *space,
			    const struct parser_answer *answer)
{
	struct named_stack *stack = &unwinder->stack;

	stack->cut_short |= (answer->summary.flags & ANSWER_CUT_SHORT) != 0;
	stack->hint = keep(unwinder, hints_for_answer(space, answer));
	if (answer->summary.flags & ANSWER_RUNS_PYTHON)
		stack->python = &answer->summary.python;
	for (uint32_t i = 0; i < answer->summary.frame_count; i++) {
		const struct parser_frame *frame = &answer->frames[i];

		add_frame(
			unwinder,
			(struct named_frame){
				.function = parser_answer_text(answer, frame->function),
				.binary = binary_name(address_space_mapping(space, frame->mapping)),
				.file = parser_answer_text(answer, frame->file),
				.line = frame->line,
				.kind = frame->kind,
				.inlined = frame->inlined,
			},
			frame->offset);
		if (frame->kind == CODE_JIT && hints_jit_omits_frame_pointer(space))
			stack->cut_short = true;
	}
}

static const struct parser_answer *
ask_parser(struct unwinder *unwinder, struct address_space *space, const struct raw_stack *raw)
{
	const struct parser_answer *answer = parser_process_unwind(unwinder->parser, space, raw);

	/* mremap() and some other changes have no side-band record. */
	if (answer && answer->summary.flags & ANSWER_LEFT_MAPPINGS &&
	    address_spaces_refresh(&unwinder->spaces, space, raw->tid))
		return parser_process_unwind(unwinder->parser, space, raw);
	return answer;
}

const struct named_stack *unwinder_unwind(struct unwinder *unwinder, const struct raw_stack *raw)
{
	struct address_space *space =
		raw->registers ? address_spaces_find(&unwinder->spaces, raw) : NULL;
	/* The process may be about to exit, so its files are opened before kallsyms is read. */
	const struct parser_answer *answer = space ? ask_parser(unwinder, space, raw) : NULL;

	unwinder->stack = (struct named_stack){ .frames = unwinder->frames };
	g_ptr_array_set_size(unwinder->strings, 0);
	if (!answer || !(answer->summary.flags & ANSWER_RESAMPLED))
		add_kernel_frames(unwinder, raw);
	if (answer)
		add_user_frames(unwinder, space, answer);
	else if (raw->registers)
		add_bare_frame(unwinder, space, raw->registers->pc);
	return &unwinder->stack;
}

struct unwinder *unwinder_new(bool debuginfod)
{
	struct unwinder *unwinder = g_new0(struct unwinder, 1);

	unwinder->parser = parser_process_new(
		debug_downloads_wanted(debuginfod) ? DOWNLOAD_IN_BACKGROUND : DOWNLOAD_NEVER);
	unwinder->strings = g_ptr_array_new_with_free_func(g_free);
	return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	parser_process_free(unwinder->parser);
	address_spaces_clear(&unwinder->spaces);
	kernel_symbols_free(unwinder->kernel);
	g_ptr_array_unref(unwinder->strings);
	g_free(unwinder);
}

void unwinder_expire(struct unwinder *unwinder)
{
	address_spaces_expire(&unwinder->spaces, clock_now_ns());
	parser_process_expire(unwinder->parser);
}

char *unwinder_next_notice(struct unwinder *unwinder)
{
	return parser_process_next_notice(unwinder->parser);
}

uint64_t unwinder_parser_cpu_ns(struct unwinder *unwinder)
{
	return parser_process_cpu_ns(unwinder->parser);
}

pid_t unwinder_parser_pid(const struct unwinder *unwinder)
{
	return parser_process_pid(unwinder->parser);
}

void unwinder_note_mmap(struct unwinder *unwinder, pid_t pid, uint64_t time_ns,
			const struct code_mapping *mapping)
{
	address_spaces_mmap(&unwinder->spaces, pid, time_ns, mapping);
}

void unwinder_note_fork(struct unwinder *unwinder, pid_t pid, uint64_t time_ns, pid_t parent)
{
	address_spaces_fork(&unwinder->spaces, pid, time_ns, parent);
}

void unwinder_note_exec(struct unwinder *unwinder, pid_t pid, uint64_t time_ns)
{
	address_spaces_exec(&unwinder->spaces, pid, time_ns);
}

void unwinder_note_exit(struct unwinder *unwinder, pid_t pid, uint64_t time_ns)
{
	address_spaces_exit(&unwinder->spaces, pid, time_ns);
}

void unwinder_note_loss(struct unwinder *unwinder)
{
	address_spaces_distrust(&unwinder->spaces);
}
