/* SPDX-License-Identifier: MIT */
/* Parses TSDL's types. A type is copied by value, and shares its members until it is compiled. */
#include "ctf/tsdl.h"

#define ALIGN_LIMIT_BITS (4096 * 8)

bool tsdl_open_scope(struct tsdl *tsdl)
{
	if (tsdl->depth == CTF_DEPTH_LIMIT)
		return tsdl_fail(tsdl, "types nest deeper than the limit of %d", CTF_DEPTH_LIMIT);
	tsdl->depth++;
	return tsdl_expect(tsdl, "{");
}

void tsdl_close_scopes(struct tsdl *tsdl, unsigned int depth)
{
	for (; tsdl->depth > depth; tsdl->depth--)
		g_clear_pointer(&tsdl->names[tsdl->depth], g_hash_table_unref);
}

static bool define(struct tsdl *tsdl, const char *name, const struct ctf_type *type)
{
	struct ctf_type *copy = ctf_pool_types(&tsdl->trace->pool, 1, tsdl->error);
	GHashTable **names = &tsdl->names[tsdl->depth];

	if (!copy)
		return false;
	*copy = *type;
	copy->name = NULL;
	if (!*names)
		*names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_hash_table_insert(*names, g_strdup(name), copy);
	return true;
}

static bool look_up(struct tsdl *tsdl, const char *name, struct ctf_type *type)
{
	for (unsigned int depth = tsdl->depth + 1; depth-- > 0;) {
		const struct ctf_type *found =
			tsdl->names[depth] ? g_hash_table_lookup(tsdl->names[depth], name) : NULL;

		if (found) {
			*type = *found;
			return true;
		}
	}
	return tsdl_fail(tsdl, "no type is called '%.80s'", name);
}

static bool is_any(const char *text, const char *const *words)
{
	return text && g_strv_contains(words, text);
}

#define IS_ANY(text, ...) is_any(text, (const char *const[]){ __VA_ARGS__, NULL })

bool tsdl_byte_order(struct tsdl *tsdl, const struct tsdl_value *value, uint8_t *order)
{
	if (!IS_ANY(value->text, "le", "be", "network", "native"))
		return tsdl_fail(tsdl, "byte_order is not le, be, network or native");
	*order = IS_ANY(value->text, "le")	 ? CTF_LITTLE
		 : IS_ANY(value->text, "native") ? CTF_TRACE_ORDER
						 : CTF_BIG;
	return true;
}

static bool set_alignment(struct tsdl *tsdl, struct ctf_type *type, uint64_t bits)
{
	if (!bits || bits & (bits - 1) || bits > ALIGN_LIMIT_BITS)
		return tsdl_fail(tsdl, "an alignment is no power of two up to %d",
				 ALIGN_LIMIT_BITS);
	type->align_bits = bits;
	return true;
}

static bool set_attribute(struct tsdl *tsdl, struct ctf_type *type, const char *key,
			  const struct tsdl_value *value)
{
	if (IS_ANY(key, "size", "exp_dig", "mant_dig"))
		type->size_bits = MIN(type->size_bits + MIN(value->number, 128), 128);
	else if (!strcmp(key, "align"))
		return set_alignment(tsdl, type, value->number);
	else if (!strcmp(key, "signed"))
		type->is_signed = value->number || IS_ANY(value->text, "true", "TRUE");
	else if (!strcmp(key, "byte_order"))
		return tsdl_byte_order(tsdl, value, &type->order);
	else if (!strcmp(key, "base"))
		type->hex = value->number == 16 ||
			    IS_ANY(value->text, "hexadecimal", "hex", "x", "X", "p");
	else if (!strcmp(key, "encoding"))
		type->text =
			IS_ANY(value->text, "UTF8", "utf8", "UTF-8", "utf-8", "ASCII", "ascii");
	else if (!strcmp(key, "map"))
		type->clock = value->text;
	return true;
}

static bool parse_attributes(struct tsdl *tsdl, struct ctf_type *type)
{
	if (!tsdl_expect(tsdl, "{"))
		return false;
	while (!tsdl_accept(tsdl, "}")) {
		const char *key = tsdl_path(tsdl);
		struct tsdl_value value;

		if (!key || !tsdl_expect(tsdl, "=") || !tsdl_value(tsdl, &value) ||
		    !set_attribute(tsdl, type, key, &value) || !tsdl_expect(tsdl, ";"))
			return false;
	}
	return true;
}

static bool parse_number(struct tsdl *tsdl, struct ctf_type *type, enum ctf_kind kind)
{
	*type = (struct ctf_type){ .kind = kind };
	if (!parse_attributes(tsdl, type))
		return false;
	if (!type->size_bits)
		return tsdl_fail(tsdl, "a number has no size");
	if (type->size_bits > 64 || (kind == CTF_REAL && type->size_bits % 32))
		return tsdl_decline(tsdl, "a number has a size that is not supported");
	if (!type->align_bits)
		type->align_bits = type->size_bits % 8 ? 1 : 8;
	type->text &= kind == CTF_INTEGER;
	return true;
}

static bool parse_string(struct tsdl *tsdl, struct ctf_type *type)
{
	struct ctf_type ignored = { 0 };

	*type = (struct ctf_type){ .kind = CTF_STRING, .align_bits = 8 };
	return !tsdl_is(tsdl, "{") || parse_attributes(tsdl, &ignored);
}

/* Whether the current word is the last of a run, which makes it the name being declared. */
static bool at_last_word(struct tsdl *tsdl)
{
	struct token token = tsdl->token;
	const char *at = tsdl->at;
	bool last;

	tsdl_advance(tsdl);
	last = tsdl->token.kind != TOKEN_WORD;
	tsdl->token = token;
	tsdl->at = at;
	return last;
}

/* A name of several words, such as "unsigned long". */
static char *parse_words(struct tsdl *tsdl, bool leave_last)
{
	GString *name = g_string_new(NULL);

	while (tsdl->token.kind == TOKEN_WORD && !(leave_last && name->len && at_last_word(tsdl))) {
		if (name->len)
			g_string_append_c(name, ' ');
		g_string_append_len(name, tsdl->token.text, (gssize)tsdl->token.length);
		tsdl_advance(tsdl);
	}
	if (!name->len)
		tsdl_unexpected(tsdl, "a type");
	return g_string_free(name, !name->len);
}

/* "struct NAME" and the like, or NULL if there is no name. */
static char *parse_tag(struct tsdl *tsdl, const char *keyword)
{
	char *tag;

	if (tsdl->token.kind != TOKEN_WORD)
		return NULL;
	tag = g_strdup_printf("%s %.*s", keyword, (int)tsdl->token.length, tsdl->token.text);
	tsdl_advance(tsdl);
	return tag;
}

/* After "[": makes `type` the element of a list. The first dimension is the outermost. */
static bool parse_dimensions(struct tsdl *tsdl, struct ctf_type *type, unsigned int depth)
{
	struct ctf_type *element;
	struct tsdl_value length;

	if (depth == CTF_DEPTH_LIMIT)
		return tsdl_fail(tsdl, "types nest deeper than the limit of %d", CTF_DEPTH_LIMIT);
	if (!tsdl_value(tsdl, &length) || !tsdl_expect(tsdl, "]") ||
	    (tsdl_accept(tsdl, "[") && !parse_dimensions(tsdl, type, depth + 1)))
		return false;
	if (length.number > CTF_EVENT_LIMIT)
		return tsdl_fail(tsdl, "an array is longer than the limit of %u", CTF_EVENT_LIMIT);
	element = ctf_pool_types(&tsdl->trace->pool, 1, tsdl->error);
	if (!element)
		return false;
	*element = *type;
	*type = (struct ctf_type){ .kind = length.text ? CTF_SEQUENCE : CTF_ARRAY,
				   .source = length.text,
				   .length = length.number,
				   .members = element,
				   .member_count = 1 };
	return true;
}

/* A name and its dimensions. */
static bool parse_declarator(struct tsdl *tsdl, struct ctf_type *type)
{
	const char *name;

	if (tsdl_is(tsdl, "*") || tsdl_is(tsdl, "("))
		return tsdl_decline(tsdl,
				    "pointers and brackets are not supported in a declaration");
	name = tsdl_path(tsdl);
	if (!name || (tsdl_accept(tsdl, "[") && !parse_dimensions(tsdl, type, 0)))
		return false;
	if (tsdl_is(tsdl, ":"))
		return tsdl_decline(tsdl, "bit fields in C's manner are not supported");
	type->name = name;
	return true;
}

static bool parse_type(struct tsdl *tsdl, struct ctf_type *type, bool declares);

static bool parse_member(struct tsdl *tsdl, GArray *members)
{
	struct ctf_type type;

	if (tsdl_at_alias(tsdl))
		return tsdl_alias(tsdl);
	if (!parse_type(tsdl, &type, true))
		return false;
	if (tsdl_is(tsdl, ";"))
		return true;
	do {
		struct ctf_type member = type;

		if (member.kind == CTF_VARIANT && !member.source)
			return tsdl_fail(tsdl, "a variant has no tag");
		if (members->len == CTF_SCOPE_LIMIT)
			return tsdl_fail(tsdl, "more than the limit of %d fields", CTF_SCOPE_LIMIT);
		if (!parse_declarator(tsdl, &member))
			return false;
		member.name += member.name[0] == '_';
		g_array_append_val(members, member);
	} while (tsdl_accept(tsdl, ","));
	return true;
}

static bool parse_members(struct tsdl *tsdl, struct ctf_type *type, enum ctf_kind kind)
{
	g_autoptr(GArray) members = g_array_new(false, false, sizeof(struct ctf_type));

	if (!tsdl_open_scope(tsdl))
		return false;
	while (!tsdl_accept(tsdl, "}"))
		if (!parse_member(tsdl, members) || !tsdl_expect(tsdl, ";"))
			return false;
	tsdl_close_scopes(tsdl, tsdl->depth - 1);
	*type = (struct ctf_type){ .kind = kind, .member_count = members->len };
	if (!members->len)
		return true;
	type->members = ctf_pool_types(&tsdl->trace->pool, members->len, tsdl->error);
	if (type->members)
		memcpy(type->members, members->data, members->len * sizeof(*type));
	return type->members;
}

static bool parse_struct(struct tsdl *tsdl, struct ctf_type *type)
{
	g_autofree char *tag = parse_tag(tsdl, "struct");
	struct tsdl_value bits;

	if (tag && !tsdl_is(tsdl, "{"))
		return look_up(tsdl, tag, type);
	if (!parse_members(tsdl, type, CTF_STRUCT))
		return false;
	if (tsdl_accept(tsdl, "align") &&
	    !(tsdl_expect(tsdl, "(") && tsdl_value(tsdl, &bits) &&
	      set_alignment(tsdl, type, bits.number) && tsdl_expect(tsdl, ")")))
		return false;
	return !tag || define(tsdl, tag, type);
}

static bool parse_variant(struct tsdl *tsdl, struct ctf_type *type)
{
	g_autofree char *tag = parse_tag(tsdl, "variant");
	const char *source = NULL;

	if (tsdl_accept(tsdl, "<")) {
		source = tsdl_path(tsdl);
		if (!source || !tsdl_expect(tsdl, ">"))
			return false;
	}
	if (tag && !tsdl_is(tsdl, "{") ? !look_up(tsdl, tag, type)
				       : !parse_members(tsdl, type, CTF_VARIANT))
		return false;
	if (source)
		type->source = source;
	return !tag || define(tsdl, tag, type);
}

static bool parse_label(struct tsdl *tsdl, struct ctf_label *label)
{
	struct tsdl_value name, low = { .number = label->high + 1 }, high;

	if (!tsdl_value(tsdl, &name) || (tsdl_accept(tsdl, "=") && !tsdl_value(tsdl, &low)))
		return false;
	high = low;
	if (tsdl_accept(tsdl, "...") && !tsdl_value(tsdl, &high))
		return false;
	if (!name.text || low.text || high.text)
		return tsdl_fail(tsdl, "an enumerator is not a name and its numbers");
	*label = (struct ctf_label){ name.text, low.number, high.number };
	return ctf_pool_charge(&tsdl->trace->pool, 1, tsdl->error);
}

static bool parse_labels(struct tsdl *tsdl, struct ctf_type *type)
{
	g_autoptr(GArray) labels = g_array_new(false, false, sizeof(struct ctf_label));
	struct ctf_label label = { .high = UINT64_MAX };

	if (!tsdl_expect(tsdl, "{"))
		return false;
	while (!tsdl_accept(tsdl, "}")) {
		if (!parse_label(tsdl, &label) || (!tsdl_is(tsdl, "}") && !tsdl_expect(tsdl, ",")))
			return false;
		g_array_append_val(labels, label);
	}
	type->label_count = labels->len;
	type->labels = g_array_steal(labels, NULL);
	g_ptr_array_add(tsdl->trace->pool.blocks, (void *)type->labels);
	type->text = false;
	return true;
}

static bool parse_enum(struct tsdl *tsdl, struct ctf_type *type)
{
	g_autofree char *tag = parse_tag(tsdl, "enum");

	if (tag && !tsdl_is(tsdl, "{") && !tsdl_is(tsdl, ":"))
		return look_up(tsdl, tag, type);
	if (!tsdl_accept(tsdl, ":")) {
		if (!look_up(tsdl, "int", type))
			return false;
	} else if (tsdl_is(tsdl, "enum")) {
		return tsdl_unexpected(tsdl, "an integer");
	} else if (!parse_type(tsdl, type, false)) {
		return false;
	}
	if (type->kind != CTF_INTEGER)
		return tsdl_fail(tsdl, "an enumeration is not stored in an integer");
	return parse_labels(tsdl, type) && (!tag || define(tsdl, tag, type));
}

/* `declares` says that a name follows the type. */
static bool parse_type(struct tsdl *tsdl, struct ctf_type *type, bool declares)
{
	g_autofree char *name = NULL;

	*type = (struct ctf_type){ 0 };
	if (tsdl_accept(tsdl, "integer"))
		return parse_number(tsdl, type, CTF_INTEGER);
	if (tsdl_accept(tsdl, "floating_point"))
		return parse_number(tsdl, type, CTF_REAL);
	if (tsdl_accept(tsdl, "string"))
		return parse_string(tsdl, type);
	if (tsdl_accept(tsdl, "struct"))
		return parse_struct(tsdl, type);
	if (tsdl_accept(tsdl, "variant"))
		return parse_variant(tsdl, type);
	if (tsdl_accept(tsdl, "enum"))
		return parse_enum(tsdl, type);
	name = parse_words(tsdl, declares);
	return name && look_up(tsdl, name, type);
}

bool tsdl_type(struct tsdl *tsdl, struct ctf_type *type)
{
	return parse_type(tsdl, type, false);
}

bool tsdl_at_alias(const struct tsdl *tsdl)
{
	return tsdl_is(tsdl, "typealias") || tsdl_is(tsdl, "typedef");
}

static bool parse_typedef(struct tsdl *tsdl)
{
	struct ctf_type type;

	if (!parse_type(tsdl, &type, true))
		return false;
	do {
		struct ctf_type named = type;

		if (!parse_declarator(tsdl, &named) || !define(tsdl, named.name, &named))
			return false;
	} while (tsdl_accept(tsdl, ","));
	return true;
}

bool tsdl_alias(struct tsdl *tsdl)
{
	g_autofree char *name = NULL;
	struct ctf_type type;

	if (tsdl_accept(tsdl, "typedef"))
		return parse_typedef(tsdl);
	tsdl_advance(tsdl);
	if (!tsdl_type(tsdl, &type) ||
	    (tsdl_accept(tsdl, "[") && !parse_dimensions(tsdl, &type, 0)) ||
	    !tsdl_expect(tsdl, ":="))
		return false;
	name = parse_words(tsdl, false);
	if (name && tsdl_is(tsdl, "*"))
		return tsdl_decline(tsdl, "pointers are not supported in an alias");
	return name && define(tsdl, name, &type);
}
