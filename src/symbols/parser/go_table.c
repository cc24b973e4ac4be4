/* SPDX-License-Identifier: MIT */
/* The layouts are those of pcHeader, moduledata, _func and inlinedCall in Go's runtime package. */
#include "symbols/parser/go_table.h"

#include <glib.h>
#include <string.h>

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

/* The words of pcHeader */
enum {
	HEADER_FUNCTION_COUNT = 1,
	HEADER_TEXT_START = 3,
	HEADER_NAMES,
	HEADER_UNIT_FILES,
	HEADER_FILE_NAMES,
	HEADER_PC_VALUES,
	HEADER_FUNCTIONS,
};

/* The words of moduledata. Go 1.20 put two more before the last. */
enum {
	MODULE_HEADER,
	MODULE_NAMES,
	MODULE_TEXT_START = 22,
	MODULE_FUNCTION_DATA = 38
};

/* The 32-bit fields of _func. Go 1.20 put one more before the last. */
enum {
	FUNCTION_ENTRY,
	FUNCTION_NAME,
	FUNCTION_SP_TABLE = 4,
	FUNCTION_FILE_TABLE,
	FUNCTION_LINE_TABLE,
	FUNCTION_TABLE_COUNT,
	FUNCTION_UNIT,
	FUNCTION_FLAGS, /* four bytes: an id, the flags, padding, and the count of its data */
};

enum {
	FLAG_TOP_FRAME = 1,
	FLAG_WRITES_SP = 2
};
enum {
	TABLE_INLINE_INDEX = 2,
	DATA_INLINE_TREE = 3
};

struct go_function {
	const struct go_table *table;
	struct byte_range fields;
	uint64_t entry;
};

static uint64_t word(struct byte_range range, uint64_t index)
{
	return byte_range_number(range, 8 * index, 8);
}

static uint32_t field(struct byte_range range, uint64_t index)
{
	return byte_range_number(range, 4 * index, 4);
}

static const char *string_at(struct byte_range range, uint64_t offset)
{
	range = byte_range_skip(range, offset);
	return range.size && *range.data && memchr(range.data, '\0', range.size)
		       ? (const char *)range.data
		       : NULL;
}

/* ---- Finding the table ---- */

bool go_table_parse(struct go_table *table, struct byte_range bytes)
{
	uint32_t magic = field(bytes, 0);
	struct go_table parsed = {
		.since_1_20 = magic == MAGIC_1_20,
		.instruction_size = byte_range_number(bytes, 6, 1),
		.function_count = word(bytes, HEADER_FUNCTION_COUNT),
		.text_start = word(bytes, HEADER_TEXT_START),
		.names = byte_range_skip(bytes, word(bytes, HEADER_NAMES)),
		.unit_files = byte_range_skip(bytes, word(bytes, HEADER_UNIT_FILES)),
		.file_names = byte_range_skip(bytes, word(bytes, HEADER_FILE_NAMES)),
		.pc_values = byte_range_skip(bytes, word(bytes, HEADER_PC_VALUES)),
		.functions = byte_range_skip(bytes, word(bytes, HEADER_FUNCTIONS)),
	};

	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || byte_range_number(bytes, 4, 2) ||
	    byte_range_number(bytes, 7, 1) != 8 || !parsed.function_count ||
	    parsed.function_count >= parsed.functions.size / 8 || !parsed.names.size)
		return false;
	*table = parsed;
	return true;
}

/* An external linker merges the table of a position-independent program into .data.rel.ro. */
static bool find_header(struct go_table *table, const struct elf_image *image, uint64_t *address)
{
	if (go_table_parse(table, elf_image_section(image, ".gopclntab", address)) ||
	    go_table_parse(table, elf_image_section(image, ".data.rel.ro.gopclntab", address)))
		return true;
	if (!elf_image_section(image, ".go.buildinfo", NULL).size)
		return false;
	for (struct byte_range rest = elf_image_section(image, ".data.rel.ro", address); rest.size;
	     rest = byte_range_skip(rest, 8), *address += 8)
		if ((field(rest, 0) | 1) == MAGIC_1_20 && go_table_parse(table, rest))
			return true;
	return false;
}

/* moduledata has no symbol in a stripped program, but it starts with pointers into the table. */
static struct byte_range find_module(const struct elf_image *image, uint64_t header)
{
	static const char *const sections[] = { ".go.module", ".noptrdata" };
	uint64_t names = header + word(elf_image_at(image, header), HEADER_NAMES);

	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
		for (struct byte_range rest = elf_image_section(image, sections[i], NULL);
		     rest.size; rest = byte_range_skip(rest, 8))
			if (word(rest, MODULE_HEADER) == header &&
			    word(rest, MODULE_NAMES) == names)
				return rest;
	return (struct byte_range){ 0 };
}

void go_table_find(struct go_table *table, const struct elf_image *image)
{
	uint64_t header = 0;

	if (!find_header(table, image, &header))
		return;

	struct byte_range module = find_module(image, header);
	uint64_t data = word(module, MODULE_FUNCTION_DATA + 2 * table->since_1_20);

	if (data)
		table->function_data = elf_image_at(image, data);
	/* From Go 1.26 on, the header no longer has it. */
	table->text_start = table->text_start ?: word(module, MODULE_TEXT_START);
	if (!table->text_start)
		*table = (struct go_table){ 0 };
}

/* ---- One function ---- */

/* `functions` starts with pairs of an entry and the offset of its _func, and then the text's end.
 */
static bool find_function(const struct go_table *table, uint64_t address,
			  struct go_function *function)
{
	uint64_t offset = address - table->text_start;
	size_t low = 0, high = table->function_count;

	if (offset >= field(table->functions, 2 * high))
		return false;
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (field(table->functions, 2 * middle) <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return false;
	function->table = table;
	function->entry = table->text_start + field(table->functions, 2 * (low - 1));
	function->fields = byte_range_skip(table->functions, field(table->functions, 2 * low - 1));
	return true;
}

static uint32_t read_varint(struct byte_range *rest)
{
	uint32_t number = 0;

	for (unsigned int shift = 0; rest->size && shift < 32; shift += 7) {
		uint8_t byte = *rest->data;

		*rest = byte_range_skip(*rest, 1);
		number |= (uint32_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			break;
	}
	return number;
}

/* A table is pairs of steps: of the value, in zigzag form, and of the address. -1 is no value. */
static int32_t value_at(const struct go_function *function, uint32_t table_offset, uint64_t address)
{
	struct byte_range rest = byte_range_skip(function->table->pc_values, table_offset);
	uint64_t end = function->entry;
	uint32_t value = UINT32_MAX;

	for (bool first = true; table_offset && rest.size; first = false) {
		uint32_t step = read_varint(&rest);

		if (!step && !first)
			break;
		value += step & 1 ? ~(step >> 1) : step >> 1;
		end += (uint64_t)read_varint(&rest) * function->table->instruction_size;
		if (address < end)
			return (int32_t)value;
	}
	return -1;
}

/* From the flags on. After them come the offsets of its tables, and then those of its data. */
static struct byte_range trailer(const struct go_function *function)
{
	return byte_range_skip(function->fields,
			       4 * (FUNCTION_FLAGS + function->table->since_1_20));
}

static struct source_frame line_at(const struct go_function *function, uint64_t address)
{
	const struct go_table *table = function->table;
	int32_t file = value_at(function, field(function->fields, FUNCTION_FILE_TABLE), address);
	int32_t line = value_at(function, field(function->fields, FUNCTION_LINE_TABLE), address);
	uint64_t unit = field(function->fields, FUNCTION_UNIT);

	if (file < 0 || line <= 0)
		return (struct source_frame){ 0 };
	return (struct source_frame){
		.file = string_at(table->file_names, field(table->unit_files, unit + file)),
		.line = line,
	};
}

/* The index of the call that was inlined at the address, or -1. */
static int32_t inline_index(const struct go_function *function, uint64_t address)
{
	if (field(function->fields, FUNCTION_TABLE_COUNT) <= TABLE_INLINE_INDEX)
		return -1;
	return value_at(function, field(trailer(function), 1 + TABLE_INLINE_INDEX), address);
}

/* Gives the name of an inlined function, and an address that has the line of its call. */
static const char *inlined_call(const struct go_function *function, int32_t index, uint64_t *caller)
{
	const struct go_table *table = function->table;
	uint64_t table_count = field(function->fields, FUNCTION_TABLE_COUNT);
	struct byte_range tree = byte_range_skip(
		table->function_data, field(trailer(function), 1 + table_count + DATA_INLINE_TREE));
	struct byte_range call =
		byte_range_skip(tree, (uint64_t)index * (table->since_1_20 ? 16 : 20));
	size_t name = table->since_1_20 ? 1 : 3;

	if (byte_range_number(trailer(function), 3, 1) <= DATA_INLINE_TREE || !call.size)
		return NULL;
	*caller = function->entry + field(call, name + 1);
	return string_at(table->names, field(call, name));
}

static void find_source_frames(const struct go_function *function, uint64_t address,
			       struct source_frames *found)
{
	int32_t index;

	found->count = 0;
	while ((index = inline_index(function, address)) >= 0 &&
	       found->count < INLINE_DEPTH_LIMIT - 1) {
		struct source_frame frame = line_at(function, address);

		frame.function = inlined_call(function, index, &address);
		if (!frame.function)
			break;
		found->frames[found->count++] = frame;
	}

	/* If an inlined call is left over, the line is not this function's own. */
	struct source_frame frame =
		index < 0 ? line_at(function, address) : (struct source_frame){ 0 };

	frame.function = string_at(function->table->names, field(function->fields, FUNCTION_NAME));
	found->frames[found->count++] = frame;
}

bool go_table_describe(const struct go_table *table, uint64_t address, struct source_frames *found,
		       struct go_frame *frame)
{
	struct go_function function;

	if (!find_function(table, address, &function))
		return false;

	int32_t size = value_at(&function, field(function.fields, FUNCTION_SP_TABLE), address);
	uint8_t flags = byte_range_number(trailer(&function), 1, 1);

	/* That is the padding after a function, or C code that the linker has put between two. */
	if (size < 0)
		return false;
	find_source_frames(&function, address, found);
	*frame = (struct go_frame){ GO_CALLER_ABOVE_FRAME, size };
	/* mcall leaves a goroutine for the scheduler's stack, and never returns. */
	if (flags & FLAG_TOP_FRAME ||
	    !g_strcmp0(found->frames[found->count - 1].function, "runtime.mcall"))
		frame->caller = GO_CALLER_NONE;
	else if (flags & FLAG_WRITES_SP)
		frame->caller = GO_CALLER_UNKNOWN;
	return true;
}
