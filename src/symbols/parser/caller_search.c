/* SPDX-License-Identifier: MIT */
#include "symbols/parser/caller_search.h"

#define SEARCH_BYTES (16 << 10)
#define CANDIDATE_LIMIT 16
#define CHECKED_CALLER_LIMIT 32

#define X86_CALL 0xe8 /* before a 32-bit displacement */
#define X86_CALL_BY_SLOT 0x15ff /* the same, to a slot of the GOT */
#define X86_JUMP_BY_SLOT 0x25ff
#define X86_ENDBR64 0xfa1e0ff3
#define X86_BND 0xf2

enum call_target {
	TARGET_OTHER, /* also if there is no call, or one through a register */
	TARGET_WITHOUT_TABLE,
	TARGET_IMPORTED,
};

struct return_site {
	struct binary *binary; /* NULL for JIT code, and for a word that is no address of code */
	uint64_t address;
	enum call_target target;
};

static bool is_plt_entry(struct byte_range code)
{
	if (byte_range_number(code, 0, 4) == X86_ENDBR64)
		code = byte_range_skip(code, 4);
	if (byte_range_number(code, 0, 1) == X86_BND)
		code = byte_range_skip(code, 1);
	return byte_range_number(code, 0, 2) == X86_JUMP_BY_SLOT;
}

static enum call_target target_of(struct parser_cache *cache, const struct return_site *site)
{
	const struct elf_image *image = binary_image(site->binary);
	struct byte_range call = elf_image_at(image, site->address - 6);
	uint64_t target = site->address + (int32_t)byte_range_number(call, 2, 4);

	if (byte_range_number(call, 0, 2) == X86_CALL_BY_SLOT)
		return TARGET_IMPORTED;
	if (byte_range_number(call, 1, 1) != X86_CALL || !elf_image_at(image, target).size)
		return TARGET_OTHER;
	if (is_plt_entry(elf_image_at(image, target)))
		return TARGET_IMPORTED;
	return binary_site(site->binary, &cache->host, target, false)->method == STEP_BY_GUESS
		       ? TARGET_WITHOUT_TABLE
		       : TARGET_OTHER;
}

static struct return_site locate(struct parser_cache *cache, uint64_t pc)
{
	uint32_t index = parser_cache_find_mapping(cache, pc - 1);
	struct return_site site = { 0 };

	if (index == NO_MAPPING)
		return site;

	const struct parser_mapping *mapping = &cache->shared->request.mappings[index];
	struct binary *binary = parser_cache_binary(cache, index);

	if (!binary ||
	    !elf_image_code_address(binary_image(binary), pc - mapping->start + mapping->offset,
				    &site.address))
		return site;
	site.binary = binary;
	site.target = target_of(cache, &site);
	return site;
}

static const struct cfi_rule *rule_of(struct parser_cache *cache, const struct return_site *site)
{
	return binary_site(site->binary, &cache->host, site->address, true)->rule;
}

/*
 * Calls that have returned leave their return addresses in the unused slots of later frames. The
 * callers of such a stale one lead to a word that is no return address, or to the live call, whose
 * target is not the function that seems to have been called.
 */
static bool has_sound_callers(struct parser_cache *cache, struct frame_cursor cursor,
			      struct return_site callee)
{
	for (int count = 0; count < CHECKED_CALLER_LIMIT; count++) {
		const struct cfi_rule *rule = rule_of(cache, &callee);

		if (!rule || cfi_rule_step(rule, &cursor) != STEP_MOVED)
			return count > 0;

		struct return_site caller = locate(cache, cursor.registers.pc);

		if (!caller.binary || caller.target == TARGET_WITHOUT_TABLE ||
		    (caller.target == TARGET_IMPORTED && caller.binary == callee.binary))
			return false;
		callee = caller;
	}
	return true;
}

bool caller_search(struct parser_cache *cache, struct frame_cursor *cursor)
{
	uint64_t sp = cursor->registers.general[cursor->sp], word;
	int candidates = 0;

	for (uint64_t slot = sp;
	     cursor->machine == EM_X86_64 && slot - sp < SEARCH_BYTES &&
	     candidates < CANDIDATE_LIMIT && frame_cursor_read(cursor, slot, &word);
	     slot += 8) {
		struct return_site site = locate(cache, word);

		if (site.target == TARGET_OTHER || !rule_of(cache, &site))
			continue;
		candidates++;

		/* The skipped frames may have changed any other register. */
		struct user_registers registers = { .pc = word };
		struct frame_cursor caller = *cursor;

		user_registers_set(&registers, cursor->sp, slot + 8);
		if (frame_cursor_return(&caller, registers) == STEP_MOVED &&
		    has_sound_callers(cache, caller, site)) {
			*cursor = caller;
			return true;
		}
	}
	return false;
}
