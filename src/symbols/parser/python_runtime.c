/* SPDX-License-Identifier: MIT */
#include <unistd.h>

/* The context is a pointer to the descriptor. */
#define PYTHON_READ(context, to, size, address) \
	(pread(*(int *)(context), to, size, (off_t)(address)) == (ssize_t)(size))

#include "symbols/parser/python_runtime.h"

#include <glib.h>
#include <string.h>

#include "base/clock.h"
#include "base/intmap.h"
#include "symbols/parser/python_lines.h"
#include "symbols/parser/symbol_table.h"

#define CACHE_BYTES_LIMIT (4 << 20)
#define LINE_TABLE_LIMIT (256 << 10)
#define STRING_LIMIT 512
/* A code object may be freed and another put in its place, so a cached one is checked again. */
#define RECHECK_NS (100 * NS_PER_MS)

/* In every version: the type of any object, and the length of a string or of bytes. */
#define OBJECT_TYPE 8
#define OBJECT_LENGTH 16
#define CODE_HEADER_BYTES 144

/* Offsets of members, the same on x86-64 and arm64. */
struct python_layout {
	unsigned int minor;
	struct python_offsets walk;
	uint16_t runtime_main;
	uint16_t interpreter_threads;
	uint16_t code_name;
	uint16_t code_file;
	uint16_t code_first_line;
	uint16_t code_lines;
	uint16_t code_instructions;
	uint16_t bytes_data;
	uint16_t string_state;
	uint16_t ascii_data;
	uint16_t unicode_data;
	uint8_t owned_by_c_stack; /* marks the frame that stands for a call from C; since 3.12 */
};

static const struct python_layout layouts[] = {
#include "symbols/parser/python_layouts.def"
};

struct python_code {
	/* The members of the code object that the rest was read through */
	struct code_members {
		uint64_t name;
		uint64_t file;
		uint64_t lines;
		uint64_t first_line;
	} members;
	uint64_t checked_ns;
	char *name;
	char *file;
	struct byte_range lines;
};

struct python_runtime {
	const struct python_layout *layout;
	uint64_t runtime;
	uint64_t code_type;
	int memory;
	struct python_process process;
	struct intmap codes; /* struct python_code, by address */
	size_t cache_bytes;
};

struct python_build python_build_of(const struct elf_image *image)
{
	struct python_build build = { .runtime = symbol_address(image, "_PyRuntime") };

	if (!build.runtime)
		return build;

	/* Py_Version came with 3.11. The two before are known by functions that they added. */
	uint64_t version = symbol_address(image, "Py_Version");

	build.code_type = symbol_address(image, "PyCode_Type");
	if (symbol_address(image, "_Py_DecRefShared"))
		build.minor = 0;
	else if (version)
		build.minor = byte_range_number(elf_image_at(image, version), 2, 1);
	else if (symbol_address(image, "PyIter_Send"))
		build.minor = 10;
	else if (symbol_address(image, "PyFrame_GetBack"))
		build.minor = 9;
	return build;
}

struct python_runtime *python_runtime_new(const struct python_build *build, uint64_t bias)
{
	for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
		if (layouts[i].minor != build->minor)
			continue;

		struct python_runtime *python = g_new0(struct python_runtime, 1);

		python->layout = &layouts[i];
		python->runtime = bias + build->runtime;
		python->code_type = bias + build->code_type;
		python->memory = -1;
		python->process.offsets = layouts[i].walk;
		return python;
	}
	return NULL;
}

static void code_free(void *data)
{
	struct python_code *code = data;

	if (!code)
		return;
	g_free(code->name);
	g_free(code->file);
	g_free((void *)code->lines.data);
	g_free(code);
}

void python_runtime_free(struct python_runtime *python)
{
	if (!python)
		return;
	python_runtime_set_memory(python, -1);
	intmap_clear(&python->codes, code_free);
	g_free(python);
}

void python_runtime_set_memory(struct python_runtime *python, int fd)
{
	if (python->memory >= 0)
		close(python->memory);
	python->memory = fd;
}

const struct python_process *python_runtime_process(struct python_runtime *python)
{
	uint64_t interpreter =
		python_read_word(&python->memory, python->runtime + python->layout->runtime_main);

	if (interpreter)
		python->process.threads = interpreter + python->layout->interpreter_threads;
	return python->process.threads ? &python->process : NULL;
}

void python_runtime_walk(struct python_runtime *python, uint64_t sp, bool is_main,
			 struct python_stack *stack)
{
	python_walk(&python->memory, &python->process, sp, is_main, stack);
}

/* ---- Objects ---- */

/* A compact str, as UTF-8 for g_free(); or NULL. */
static char *read_string(struct python_runtime *python, uint64_t address)
{
	const struct python_layout *layout = python->layout;
	uint64_t length = python_read_word(&python->memory, address + OBJECT_LENGTH);
	/* From the lowest bit: interned (2), bytes in a character (3), compact, ASCII */
	uint64_t state = python_read_word(&python->memory, address + layout->string_state);
	size_t width = state >> 2 & 7;
	uint8_t data[4 * STRING_LIMIT];

	length = MIN(length, STRING_LIMIT);
	address += state & 0x40 ? layout->ascii_data : layout->unicode_data;
	if (!length || !(state & 0x20) || (width != 1 && width != 2 && width != 4) ||
	    !PYTHON_READ(&python->memory, data, length * width, address))
		return NULL;

	GString *text = g_string_sized_new(length);

	for (size_t i = 0; i < length; i++) {
		gunichar character = byte_range_number((struct byte_range){ data, sizeof(data) },
						       i * width, width);

		g_string_append_unichar(text, character && g_unichar_validate(character) ? character
											 : 0xfffd);
	}
	return g_string_free(text, FALSE);
}

static struct byte_range read_line_table(struct python_runtime *python, uint64_t address)
{
	uint64_t size = python_read_word(&python->memory, address + OBJECT_LENGTH);
	g_autofree uint8_t *data = size <= LINE_TABLE_LIMIT ? g_malloc(size) : NULL;

	if (!data ||
	    !PYTHON_READ(&python->memory, data, size, address + python->layout->bytes_data))
		return (struct byte_range){ 0 };
	return (struct byte_range){ g_steal_pointer(&data), size };
}

static struct python_code *read_code(struct python_runtime *python, struct code_members members)
{
	struct python_code *code = g_new0(struct python_code, 1);

	code->members = members;
	code->name = read_string(python, members.name);
	code->file = read_string(python, members.file);
	code->lines = read_line_table(python, members.lines);
	if (!code->name) {
		code_free(code);
		return NULL;
	}
	python->cache_bytes +=
		sizeof(*code) + code->lines.size + strlen(code->name) + strlen(code->file ?: "");
	return code;
}

static const struct python_code *find_code(struct python_runtime *python, uint64_t address,
					   uint64_t now_ns)
{
	const struct python_layout *layout = python->layout;
	struct python_code *code = intmap_get(&python->codes, address);
	uint8_t data[CODE_HEADER_BYTES];
	struct byte_range header = { data, sizeof(data) };

	if (code && now_ns - code->checked_ns < RECHECK_NS)
		return code;
	/* What is known of a process that has exited still holds for its last stacks. */
	if (!PYTHON_READ(&python->memory, data, sizeof(data), address))
		return code;
	if (byte_range_number(header, OBJECT_TYPE, 8) != python->code_type)
		return NULL;

	struct code_members members = {
		.name = byte_range_number(header, layout->code_name, 8),
		.file = byte_range_number(header, layout->code_file, 8),
		.lines = byte_range_number(header, layout->code_lines, 8),
		.first_line = byte_range_number(header, layout->code_first_line, 4),
	};

	if (!code || memcmp(&members, &code->members, sizeof(members)) != 0) {
		code = read_code(python, members);
		if (!code)
			return NULL;
		code_free(intmap_put(&python->codes, address, code));
	}
	code->checked_ns = now_ns;
	return code;
}

/* ---- Frames ---- */

/* From 3.14 on, the lowest bit says whether the frame has counted its reference. */
static uint64_t code_address(const struct python_frame *frame)
{
	return frame->code & ~UINT64_C(1);
}

/* In bytes from the start of the bytecode. Negative before the first instruction. */
static int64_t bytecode_offset(const struct python_layout *layout, const struct python_frame *frame)
{
	if (layout->minor == 9)
		return (int32_t)frame->instruction;
	if (layout->minor == 10)
		return 2 * (int64_t)(int32_t)frame->instruction;
	return (int32_t)(frame->instruction -
			 (uint32_t)(code_address(frame) + layout->code_instructions));
}

static struct source_frame source_of(const struct python_layout *layout,
				     const struct python_code *code,
				     const struct python_frame *frame)
{
	return (struct source_frame){ code->name, code->file,
				      python_line_at(layout->minor, code->lines,
						     code->members.first_line,
						     bytecode_offset(layout, frame)) };
}

size_t python_runtime_name(struct python_runtime *python, const struct python_stack *stack,
			   uint64_t now_ns, struct python_call calls[PYTHON_FRAME_LIMIT],
			   bool *whole)
{
	const struct python_layout *layout = python->layout;
	size_t count = 0, named_count = 0;

	if (python->cache_bytes > CACHE_BYTES_LIMIT) {
		intmap_clear(&python->codes, code_free);
		python->cache_bytes = 0;
	}
	for (uint32_t i = 0; i < stack->count; i++) {
		const struct python_frame *frame = &stack->frames[i];

		if (layout->owned_by_c_stack && frame->entry == layout->owned_by_c_stack) {
			if (count)
				calls[count - 1].from_c = true;
			continue;
		}

		const struct python_code *code = find_code(python, code_address(frame), now_ns);
		struct python_call *call = &calls[count++];

		/* The code of a module or an exec() is freed as soon as it has run. */
		call->source = code ? source_of(layout, code, frame)
				    : (struct source_frame){ .function = "<unknown>" };
		call->from_c = layout->minor < 11 || (layout->minor == 11 && frame->entry);
		named_count = code ? count : named_count;
	}
	/* What lies beyond the last frame that could be read may be no frame at all. */
	*whole = named_count == count && stack->count < PYTHON_FRAME_LIMIT;
	return named_count;
}
