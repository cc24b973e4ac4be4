/* SPDX-License-Identifier: MIT */
#include "symbols/parser/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <glib.h>

#include "base/intmap.h"

/* libdw inflates every section at once, at some 150 MB a second, and no stack is named meanwhile.
 */
#define INFLATED_BYTES_LIMIT (96 << 20)
#define SCOPE_DEPTH_LIMIT 64

/* One range of the code of a unit or a function. */
struct code_range {
	uint64_t start;
	uint64_t end;
	Dwarf_Off die;
};

struct debug_info {
	Dwarf *dwarf;
	Dwarf *shared;
	GArray *units; /* struct code_range, by start; NULL until .debug_aranges has failed once */
	struct intmap functions; /* the same for the functions of each unit, by its offset */
};

bool debug_info_is_in(const struct elf_image *image)
{
	return elf_image_section(image, ".debug_info", NULL).size ||
	       elf_image_section(image, ".zdebug_info", NULL).size ||
	       elf_image_section(image, ".debug_str", NULL).size;
}

static Dwarf *open_dwarf(const struct elf_image *image)
{
	uint64_t inflated = 0;
	GElf_Chdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));)
		if (gelf_getchdr(section, &header))
			inflated += MIN(header.ch_size, INFLATED_BYTES_LIMIT + 1);
	return inflated <= INFLATED_BYTES_LIMIT ? dwarf_begin_elf(image->elf, DWARF_C_READ, NULL)
						: NULL;
}

struct debug_info *debug_info_new(const struct elf_image *image)
{
	Dwarf *dwarf = image->elf ? open_dwarf(image) : NULL;

	if (!dwarf)
		return NULL;

	struct debug_info *info = g_new0(struct debug_info, 1);

	info->dwarf = dwarf;
	return info;
}

static void ranges_free(void *ranges)
{
	g_array_unref(ranges);
}

void debug_info_free(struct debug_info *info)
{
	if (!info)
		return;
	intmap_clear(&info->functions, ranges_free);
	g_clear_pointer(&info->units, ranges_free);
	dwarf_end(info->dwarf);
	dwarf_end(info->shared);
	g_free(info);
}

char *debug_info_shared_file(const struct debug_info *info, const char **link)
{
	const void *bits = NULL;
	ssize_t length = dwelf_dwarf_gnu_debugaltlink(info->dwarf, link, &bits);

	return elf_build_id_text(bits, length);
}

void debug_info_set_shared(struct debug_info *info, const struct elf_image *shared)
{
	info->shared = open_dwarf(shared);
	if (info->shared)
		dwarf_setalt(info->dwarf, info->shared);
}

Dwarf_CFI *debug_info_cfi(const struct debug_info *info)
{
	return dwarf_getcfi(info->dwarf);
}

/* ---- Indexes by address ---- */

static void add_ranges(GArray *ranges, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	/* The linker leaves the functions that it has discarded at address 0. */
	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
		if (start && start < end)
			g_array_append_vals(
				ranges, &(struct code_range){ start, end, dwarf_dieoffset(die) },
				1);
}

static int compare_ranges(const void *left, const void *right)
{
	const struct code_range *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

static bool find_in(const struct debug_info *info, const GArray *ranges, uint64_t address,
		    Dwarf_Die *die)
{
	const struct code_range *all = (void *)ranges->data;
	size_t low = 0, high = ranges->len;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (all[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address < all[low - 1].end &&
	       dwarf_offdie(info->dwarf, all[low - 1].die, die);
}

static bool find_unit(struct debug_info *info, uint64_t address, Dwarf_Die *unit)
{
	if (dwarf_addrdie(info->dwarf, address, unit) && dwarf_haspc(unit, address) > 0)
		return true;
	/* clang writes no .debug_aranges. */
	if (!info->units) {
		info->units = g_array_new(false, false, sizeof(struct code_range));
		for (Dwarf_CU *next = NULL;
		     !dwarf_get_units(info->dwarf, next, &next, NULL, NULL, unit, NULL);)
			if (dwarf_tag(unit) == DW_TAG_compile_unit)
				add_ranges(info->units, unit);
		g_array_sort(info->units, compare_ranges);
	}
	return find_in(info, info->units, address, unit);
}

/* A function may be defined in a namespace, in a class, or in a class that is local to another. */
static void add_functions(GArray *ranges, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;

	if (depth == SCOPE_DEPTH_LIMIT || dwarf_child(parent, &die))
		return;
	do {
		switch (dwarf_tag(&die)) {
		case DW_TAG_subprogram:
			add_ranges(ranges, &die);
			add_functions(ranges, &die, depth + 1);
			break;
		case DW_TAG_namespace:
		case DW_TAG_module:
		case DW_TAG_class_type:
		case DW_TAG_structure_type:
		case DW_TAG_lexical_block:
			add_functions(ranges, &die, depth + 1);
			break;
		default:
			break;
		}
	} while (!dwarf_siblingof(&die, &die));
}

static bool find_function(struct debug_info *info, Dwarf_Die *unit, uint64_t address,
			  Dwarf_Die *function)
{
	GArray *ranges = intmap_get(&info->functions, dwarf_dieoffset(unit));

	if (!ranges) {
		ranges = g_array_new(false, false, sizeof(struct code_range));
		add_functions(ranges, unit, 0);
		g_array_sort(ranges, compare_ranges);
		intmap_put(&info->functions, dwarf_dieoffset(unit), ranges);
	}
	return find_in(info, ranges, address, function);
}

/* ---- One address ---- */

/* The outermost call within `scope` that was inlined at the address. */
static bool find_inlined_call(Dwarf_Die *scope, uint64_t address, int depth, Dwarf_Die *call)
{
	Dwarf_Die die;

	if (depth == SCOPE_DEPTH_LIMIT || dwarf_child(scope, &die))
		return false;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, address) > 0) {
			*call = die;
			return true;
		}
		/* A block need not state its addresses. */
		if (tag == DW_TAG_lexical_block &&
		    find_inlined_call(&die, address, depth + 1, call))
			return true;
	} while (!dwarf_siblingof(&die, &die));
	return false;
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) ? 0 : number;
}

static const char *string_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

/* A mangled name has the namespace and the class. Any other linkage name is an internal alias. */
static const char *symbol_of(Dwarf_Die *function)
{
	const char *linkage = string_of(function, DW_AT_linkage_name)
				      ?: string_of(function, DW_AT_MIPS_linkage_name);

	if (linkage && (g_str_has_prefix(linkage, "_Z") || g_str_has_prefix(linkage, "_R")))
		return linkage;
	return string_of(function, DW_AT_name);
}

static struct source_frame innermost_line(Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Line *row = dwarf_getsrc_die(unit, address);
	int line = 0;

	if (!row || dwarf_lineno(row, &line) || line <= 0)
		return (struct source_frame){ 0 };
	return (struct source_frame){ .file = dwarf_linesrc(row, NULL, NULL), .line = line };
}

static struct source_frame calling_line(Dwarf_Die *unit, Dwarf_Die *call)
{
	Dwarf_Files *files;

	if (dwarf_getsrcfiles(unit, &files, NULL) || !number_of(call, DW_AT_call_line))
		return (struct source_frame){ 0 };
	return (struct source_frame){
		.file = dwarf_filesrc(files, number_of(call, DW_AT_call_file), NULL, NULL),
		.line = number_of(call, DW_AT_call_line),
	};
}

void debug_info_find(struct debug_info *info, uint64_t address, struct source_frames *found)
{
	Dwarf_Die unit, scopes[INLINE_DEPTH_LIMIT]; /* the function, and then each inlined call */
	size_t depth = 1;

	found->count = 0;
	if (!find_unit(info, address, &unit))
		return;
	if (!find_function(info, &unit, address, &scopes[0])) {
		found->frames[found->count++] = innermost_line(&unit, address);
		return;
	}

	Dwarf_Die deeper;
	bool has_deeper;

	while ((has_deeper = find_inlined_call(&scopes[depth - 1], address, 0, &deeper)) &&
	       depth < INLINE_DEPTH_LIMIT)
		scopes[depth++] = deeper;

	struct source_frame frame =
		has_deeper ? calling_line(&unit, &deeper) : innermost_line(&unit, address);

	while (depth--) {
		frame.function = symbol_of(&scopes[depth]);
		found->frames[found->count++] = frame;
		frame = calling_line(&unit, &scopes[depth]);
	}
}
