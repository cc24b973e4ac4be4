/* SPDX-License-Identifier: MIT */
/* Compiles types into layouts. */
#include "ctf/layout.h"

#define NO_PHASE (-1)

void ctf_pool_init(struct ctf_pool *pool)
{
	*pool = (struct ctf_pool){ .blocks = g_ptr_array_new_with_free_func(g_free),
				   .strings = g_string_chunk_new(4096) };
}

void ctf_pool_clear(struct ctf_pool *pool)
{
	g_ptr_array_unref(pool->blocks);
	g_string_chunk_free(pool->strings);
}

void *ctf_pool_alloc(struct ctf_pool *pool, size_t size)
{
	void *block = g_malloc0(MAX(size, 1));

	g_ptr_array_add(pool->blocks, block);
	return block;
}

bool ctf_pool_charge(struct ctf_pool *pool, size_t count, GError **error)
{
	pool->type_count += count;
	return pool->type_count <= CTF_TYPE_LIMIT ||
	       error_set(error, ERROR_FAILED, "more than the limit of %d types and members",
			 CTF_TYPE_LIMIT);
}

struct ctf_type *ctf_pool_types(struct ctf_pool *pool, size_t count, GError **error)
{
	if (!ctf_pool_charge(pool, count, error))
		return NULL;
	return ctf_pool_alloc(pool, count * sizeof(struct ctf_type));
}

/* A struct that is being compiled: later members may refer to the first `done`. */
struct frame {
	struct ctf_type *type;
	uint32_t done;
	const struct frame *outer;
};

struct compiler {
	struct ctf_pool *pool;
	const char *scope;
	uint8_t order;
	bool is_header;
	uint32_t type_count;
	uint16_t slot_count;
	GError **error;
};

static uint64_t align_up(uint64_t bits, uint32_t align_bits)
{
	return (bits + align_bits - 1) & ~(uint64_t)(align_bits - 1);
}

static bool name_is(const char *name, const char *word, size_t length)
{
	if (length && *word == '_' && strlen(name) != length) {
		word++;
		length--;
	}
	return !strncmp(name, word, length) && !name[length];
}

/* Follows a dotted path through the first `count` members of a struct, to an integer. */
static struct ctf_type *follow(struct ctf_type *type, uint32_t count, const char *path)
{
	size_t length = strcspn(path, ".");

	while (type->kind == CTF_STRUCT && count-- > 0) {
		struct ctf_type *member = &type->members[count], *found = member;

		if (!name_is(member->name, path, length))
			continue;
		if (path[length])
			found = follow(member, member->member_count, path + length + 1);
		if (!found || found->kind != CTF_INTEGER)
			return NULL;
		member->visit = true;
		return found;
	}
	return NULL;
}

/* Follows a path from the top of the scope. It may lead into the structs that are still open. */
static struct ctf_type *follow_from_top(const struct frame *frame, const char *path)
{
	const struct frame *open[CTF_DEPTH_LIMIT];
	size_t count = 0;

	for (; frame; frame = frame->outer)
		open[count++] = frame;
	while (count-- > 0) {
		size_t length = strcspn(path, ".");

		frame = open[count];
		if (!count || !path[length] ||
		    !name_is(frame->type->members[frame->done].name, path, length))
			return follow(frame->type, frame->done, path);
		path += length + 1;
	}
	return NULL;
}

static const struct ctf_type *resolve(struct compiler *compiler, struct ctf_type *type,
				      const struct frame *frame)
{
	size_t prefix = strlen(compiler->scope);
	const char *path = type->source;
	struct ctf_type *found = NULL;

	if (!strncmp(path, compiler->scope, prefix) && path[prefix] == '.')
		found = follow_from_top(frame, path + prefix + 1);
	else
		for (; frame && !found; frame = frame->outer)
			found = follow(frame->type, frame->done, path);
	if (!found) {
		g_set_error(compiler->error, TRACETOP_ERROR, ERROR_UNSUPPORTED,
			    "'%s' is no earlier integer of %s", type->source, compiler->scope);
		return NULL;
	}
	if (!found->slot && compiler->slot_count == CTF_SLOT_LIMIT) {
		g_set_error(compiler->error, TRACETOP_ERROR, ERROR_FAILED,
			    "more than the limit of %d lengths and tags", CTF_SLOT_LIMIT);
		return NULL;
	}
	if (!found->slot)
		found->slot = ++compiler->slot_count;
	type->source_slot = found->slot;
	return found;
}

static bool set_size(struct compiler *compiler, struct ctf_type *type, uint64_t bits)
{
	if (type->fixed && bits > (uint64_t)CTF_EVENT_LIMIT * 8)
		return error_set(compiler->error, ERROR_FAILED,
				 "a field is larger than the limit of %u MiB",
				 CTF_EVENT_LIMIT >> 20);
	type->size_bits = type->fixed ? bits : 0;
	return true;
}

static bool compile(struct compiler *compiler, struct ctf_type *type, const struct frame *outer,
		    unsigned int depth);

static bool compile_struct(struct compiler *compiler, struct ctf_type *type,
			   const struct frame *outer, unsigned int depth)
{
	struct frame frame = { type, 0, outer };
	uint64_t bits = 0;

	type->fixed = true;
	for (; frame.done < type->member_count; frame.done++) {
		struct ctf_type *member = &type->members[frame.done];

		if (!compile(compiler, member, &frame, depth))
			return false;
		type->align_bits = MAX(type->align_bits, member->align_bits);
		type->fixed &= member->fixed;
		type->visit |= member->visit;
		bits = align_up(bits, member->align_bits) + member->size_bits;
	}
	return set_size(compiler, type, bits);
}

static bool compile_list(struct compiler *compiler, struct ctf_type *type,
			 const struct frame *outer, unsigned int depth)
{
	struct ctf_type *element = type->members;
	uint64_t stride;

	if (!compile(compiler, element, outer, depth) ||
	    (type->source && !resolve(compiler, type, outer)))
		return false;
	type->align_bits = MAX(type->align_bits, element->align_bits);
	type->text = element->kind == CTF_INTEGER && element->text && element->size_bits == 8 &&
		     element->align_bits == 8;
	type->fixed = type->kind == CTF_ARRAY && element->fixed;
	stride = align_up(element->size_bits, element->align_bits);
	return set_size(compiler, type,
			type->length ? (type->length - 1) * stride + element->size_bits : 0);
}

static bool compile_variant(struct compiler *compiler, struct ctf_type *type,
			    const struct frame *outer, unsigned int depth)
{
	g_autoptr(GHashTable) options = g_hash_table_new(g_str_hash, g_str_equal);
	const struct ctf_type *tag;
	uint32_t *choices;

	for (uint32_t i = 0; i < type->member_count; i++) {
		if (!compile(compiler, &type->members[i], outer, depth))
			return false;
		g_hash_table_insert(options, (char *)type->members[i].name,
				    GUINT_TO_POINTER(i + 1));
	}
	if (!type->source)
		return true;
	tag = resolve(compiler, type, outer);
	if (tag && type->choices)
		return true;
	if (!tag || !ctf_pool_charge(compiler->pool, tag->label_count, compiler->error))
		return false;
	choices = ctf_pool_alloc(compiler->pool, tag->label_count * sizeof(*choices));
	for (uint32_t i = 0; i < tag->label_count; i++) {
		const char *name = tag->labels[i].name;
		void *option = g_hash_table_lookup(options, name);

		if (!option && *name == '_')
			option = g_hash_table_lookup(options, name + 1);
		/* A label with no option gets a choice that is out of range. */
		choices[i] = GPOINTER_TO_UINT(option) - 1;
	}
	type->labels = tag->labels;
	type->label_count = tag->label_count;
	type->is_signed = tag->is_signed;
	type->choices = choices;
	return true;
}

static void compile_number(const struct compiler *compiler, struct ctf_type *type)
{
	type->fixed = true;
	if (type->order == CTF_TRACE_ORDER)
		type->order = compiler->order;
	if (!compiler->is_header || type->kind != CTF_INTEGER || !type->name)
		return;
	if (type->role == CTF_ROLE_BY_NAME && (type->clock || !strcmp(type->name, "timestamp")))
		type->role = CTF_ROLE_CLOCK;
	else if (type->role == CTF_ROLE_BY_NAME && !strcmp(type->name, "id"))
		type->role = CTF_ROLE_ID;
	type->visit = type->role == CTF_ROLE_CLOCK || type->role == CTF_ROLE_ID;
}

/* `type` is a shallow copy. Compiling gives it its own copy of its members. */
static bool compile(struct compiler *compiler, struct ctf_type *type, const struct frame *outer,
		    unsigned int depth)
{
	if (++depth > CTF_DEPTH_LIMIT)
		return error_set(compiler->error, ERROR_FAILED,
				 "types nest deeper than the limit of %d", CTF_DEPTH_LIMIT);
	compiler->type_count += type->member_count;
	if (compiler->type_count > CTF_SCOPE_LIMIT)
		return error_set(compiler->error, ERROR_FAILED,
				 "%s has more than the limit of %d fields", compiler->scope,
				 CTF_SCOPE_LIMIT);
	if (type->member_count) {
		struct ctf_type *members =
			ctf_pool_types(compiler->pool, type->member_count, compiler->error);

		if (!members)
			return false;
		type->members =
			memcpy(members, type->members, type->member_count * sizeof(*members));
	}
	type->align_bits = MAX(type->align_bits, 1);
	switch (type->kind) {
	case CTF_STRUCT:
		return compile_struct(compiler, type, outer, depth);
	case CTF_VARIANT:
		return compile_variant(compiler, type, outer, depth);
	case CTF_ARRAY:
	case CTF_SEQUENCE:
		return compile_list(compiler, type, outer, depth);
	case CTF_STRING:
		return true;
	default:
		compile_number(compiler, type);
		return true;
	}
}

/* The bit of a byte at which a type ends if it starts at `phase`, or NO_PHASE if that varies. */
static int end_phase(const struct ctf_type *type, int phase)
{
	int end = NO_PHASE;

	if (type->align_bits >= 8)
		phase = 0;
	else if (phase != NO_PHASE)
		phase = (int)align_up(phase, type->align_bits) % 8;
	if (type->fixed)
		return phase == NO_PHASE ? NO_PHASE : (int)((phase + type->size_bits) % 8);
	switch (type->kind) {
	case CTF_STRUCT:
		for (uint32_t i = 0; i < type->member_count; i++)
			phase = end_phase(&type->members[i], phase);
		return phase;
	case CTF_VARIANT:
		for (uint32_t i = 0; i < type->member_count; i++) {
			int option = end_phase(&type->members[i], phase);

			if (i && option != end)
				return NO_PHASE;
			end = option;
		}
		return end;
	case CTF_STRING:
		return 0;
	default:
		return end_phase(type->members, phase) == phase ? phase : NO_PHASE;
	}
}

static uint32_t widest_alignment(const struct ctf_type *type)
{
	uint32_t widest = type->align_bits;

	for (uint32_t i = 0; i < type->member_count; i++) {
		uint32_t inner = widest_alignment(&type->members[i]);

		widest = MAX(widest, inner);
	}
	return widest;
}

static bool check_layout(const struct ctf_type *root, const char *scope, GError **error)
{
	if (root->member_count > CTF_MEMBER_LIMIT)
		return error_set(error, ERROR_FAILED, "%s has more than the limit of %d members",
				 scope, CTF_MEMBER_LIMIT);
	if (end_phase(root, 0))
		return error_set(error, ERROR_UNSUPPORTED, "%s may end inside a byte", scope);
	/* A payload is decoded from a copy, away from its packet. */
	if (!strcmp(scope, CTF_PAYLOAD_SCOPE) && widest_alignment(root) > MAX(root->align_bits, 8))
		return error_set(error, ERROR_UNSUPPORTED,
				 "a variant's option is aligned more widely than its payload");
	return true;
}

static void note_offsets(struct ctf_pool *pool, struct ctf_layout *layout)
{
	const struct ctf_type *root = &layout->root;
	uint32_t bits = 0;

	layout->offsets = ctf_pool_alloc(pool, (root->member_count + 1) * sizeof(uint32_t));
	for (uint32_t i = 0; i < root->member_count; i++) {
		layout->offsets[i] = align_up(bits, root->members[i].align_bits);
		bits = layout->offsets[i] + root->members[i].size_bits;
	}
	layout->offsets[root->member_count] = bits;
	layout->size = bits / 8;
}

const struct ctf_layout *ctf_layout_new(struct ctf_pool *pool, const struct ctf_type *type,
					const char *scope, enum ctf_order order, GError **error)
{
	struct compiler compiler = { .pool = pool,
				     .scope = scope,
				     .order = order,
				     .is_header = !strcmp(scope, CTF_HEADER_SCOPE),
				     .error = error };
	struct ctf_layout *layout;

	if (type->kind != CTF_STRUCT) {
		g_set_error(error, TRACETOP_ERROR, ERROR_FAILED, "%s is no struct", scope);
		return NULL;
	}
	if (!ctf_pool_charge(pool, 1, error))
		return NULL;
	layout = ctf_pool_alloc(pool, sizeof(*layout));
	layout->decoder.decode = ctf_layout_decode;
	layout->root = *type;
	if (!compile(&compiler, &layout->root, NULL, 0) ||
	    !check_layout(&layout->root, scope, error))
		return NULL;
	layout->align_mask = MAX(layout->root.align_bits / 8, 1) - 1;
	if (layout->root.fixed)
		note_offsets(pool, layout);
	return layout;
}
