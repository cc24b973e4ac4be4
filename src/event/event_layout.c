/* SPDX-License-Identifier: MIT */
#include "event/event_layout.h"

#include <string.h>

#define BODY(member, tag, ...)               \
	typedef struct tag body_of_##member; \
	_Static_assert(BODY_POINTERS(member) <= MARK_NULL_BITS, #tag " has too many pointers");
#include "event/events.def"

/* clang-format off */
UNROLLED bool find_layout(uint32_t id, struct event_layout *layout)
{
	switch (id) {
#define EVENT(type, member, classes, ...) { \
		typedef body_of_##member body G_GNUC_UNUSED; \
		enum { TYPE = EVENT_##type, BODY_ID = BODY_##member, \
		       COMPOUNDS = BODY_COMPOUNDS(member) }; \
		__VA_ARGS__ \
	}
#define WHEN(condition, ...) __VA_ARGS__
#define LAYOUT(id, number, name) \
	case number: { \
		_Static_assert(!COMPOUNDS, name " has an ARRAY or a CALL, so list its fields"); \
		*layout = (struct event_layout){ name, (int)TYPE, (int)BODY_ID, NULL, 0 }; \
		return true; \
	}
#define LISTED_LAYOUT(id, number, name, ...) \
	case number: { \
		static const struct event_field fields[] = { __VA_ARGS__ { 0 } }; \
		*layout = (struct event_layout){ name, (int)TYPE, (int)BODY_ID, fields, \
						 G_N_ELEMENTS(fields) - 1 }; \
		return true; \
	}
#define FIELD(name, kind, member) EVENT_FIELD(name, EVENT_FIELD_##kind, body, member, )
#define COMPAT(name, kind, member) \
	EVENT_FIELD(name, EVENT_FIELD_##kind, struct lttng_compat, member, .home = FIELD_IN_COMPAT)
#define ARG(n) EVENT_FIELD("", EVENT_FIELD_ARG, body, args[n], .number = (n))
#define FIXED(member, value) EVENT_FIELD("", EVENT_FIELD_FIXED, body, member, .number = (value))
#include "event/events.def"
	default:
		return false;
	}
}

enum event_layout_id event_layout_of(const struct event *event)
{
	switch (event->type) {
#define EVENT(type, member, classes, ...) case EVENT_##type: __VA_ARGS__
#define WHEN(condition, ...) if (condition) __VA_ARGS__
#define LAYOUT(id, ...) return LAYOUT_##id;
#define LISTED_LAYOUT(id, ...) return LAYOUT_##id;
#include "event/events.def"
	default:
		g_assert_not_reached();
	}
}
/* clang-format on */

bool event_layout_get(uint32_t id, struct event_layout *layout)
{
	return find_layout(id, layout);
}

UNROLLED bool is_string(const struct event_field *field)
{
	return field->kind == EVENT_FIELD_COMM || field->kind == EVENT_FIELD_TEXT;
}

/* Whether the layout stores this member under its own name, after any listed fields. */
UNROLLED bool is_appended(const struct event_layout *layout, const struct event_field *member)
{
	return !layout->listed || member->added;
}

/* The bound of the integer at this offset in a body, or 0. */
static int32_t limit_at(struct event_body body, uint16_t offset)
{
	const struct event_field *member = body.members + body.count - 1;

	while (member->offset > offset)
		member--;
	if (member->kind == EVENT_FIELD_CALL)
		return limit_at(event_body(BODY_call), offset - member->offset);
	return member->number;
}

GArray *event_layout_fields(enum event_layout_id id)
{
	GArray *fields = g_array_new(FALSE, FALSE, sizeof(struct event_field));
	struct event_layout layout;
	int32_t strings = 0;

	if (!event_layout_get(id, &layout))
		return fields;

	struct event_body body = event_body_of(layout.type);

	g_array_append_vals(fields, layout.listed, layout.listed_count);
	for (uint32_t i = 0; i < body.count; i++)
		if (is_appended(&layout, &body.members[i]))
			g_array_append_val(fields, body.members[i]);
	for (guint i = 0; i < fields->len; i++) {
		struct event_field *field = &g_array_index(fields, struct event_field, i);

		if (field->home == FIELD_IN_COMPAT)
			continue;
		if (field->kind == EVENT_FIELD_INT)
			field->number = limit_at(body, field->offset);
		else if (is_string(field))
			field->number = strings++;
		field->home = body.indirect ? FIELD_IN_INDIRECT : FIELD_IN_EVENT;
		field->offset += body.indirect ? 0 : offsetof(struct event, value);
	}
	return fields;
}

void event_layout_declare(enum event_layout_id id, const char *const *args, GString *out)
{
	g_autoptr(GArray) fields = event_layout_fields(id);

	for (guint i = 0; i < fields->len; i++) {
		const struct event_field *field = &g_array_index(fields, struct event_field, i);
		const char *name =
			field->kind == EVENT_FIELD_ARG ? args[field->number] : field->name;
		const char *sign = field->is_signed ? "int" : "uint";

		if (field->kind == EVENT_FIELD_CHARS || field->kind == EVENT_FIELD_COMM)
			g_string_append_printf(out, "\t\tchar_t _%s[%d];\n", name, COMM_SIZE);
		else if (field->kind == EVENT_FIELD_TEXT)
			g_string_append_printf(out, "\t\tstring _%s;\n", name);
		else if (field->kind == EVENT_FIELD_STACK)
			g_string_append_printf(
				out, "\t\tuint32_t _depth;\n\t\thex64_t _%s[_depth];\n", name);
		else if (field->kind != EVENT_FIELD_FIXED)
			g_string_append_printf(out, "\t\t%s%d_t _%s;\n",
					       field->kind == EVENT_FIELD_HEX ? "hex" : sign,
					       field->size * 8, name);
	}
}

/* The bytes after a name's NUL are leftover memory, which must not reach a file. */
static uint8_t *pack_comm(uint8_t *at, const char *comm)
{
	memset(at, 0, COMM_SIZE);
	if (comm)
		memcpy(at, comm, strnlen(comm, COMM_SIZE));
	return at + COMM_SIZE;
}

static uint8_t *pack_text(uint8_t *at, const char *text)
{
	if (text)
		at = mempcpy(at, text, strnlen(text, TEXT_LIMIT));
	*at = 0;
	return at + 1;
}

static uint8_t *pack_stack(uint8_t *at, const uint64_t *const *addresses)
{
	uint32_t depth = MIN(*(const uint32_t *)(addresses + 1), STACK_LIMIT);

	at = mempcpy(at, &depth, sizeof(depth));
	return depth ? mempcpy(at, *addresses, depth * sizeof(uint64_t)) : at;
}

struct packer {
	const char *body;
	const struct lttng_compat *compat;
	uint8_t *marks;
	uint32_t strings; /* of the event's own, so far */
};

UNROLLED uint8_t *pack_field(struct packer *packer, const struct event_field *field, uint8_t *at)
{
	bool own = field->home == FIELD_IN_BODY;
	const void *member = (own ? packer->body : (const char *)packer->compat) + field->offset;

	if (is_string(field)) {
		const char *text = *(const char *const *)member;

		if (own && !text) {
			*packer->marks |= MARK_NULL << packer->strings;
			if (field->kind == EVENT_FIELD_COMM &&
			    packer->strings < G_N_ELEMENTS(packer->compat->comms))
				text = packer->compat->comms[packer->strings];
		}
		packer->strings += own;
		return field->kind == EVENT_FIELD_TEXT ? pack_text(at, text) : pack_comm(at, text);
	}
	if (field->kind == EVENT_FIELD_CHARS)
		return pack_comm(at, member);
	if (field->kind == EVENT_FIELD_STACK)
		return pack_stack(at, member);
	return field->kind == EVENT_FIELD_FIXED ? at : mempcpy(at, member, field->size);
}

UNROLLED uint8_t *pack(enum event_layout_id id, const struct event *event,
		       const struct lttng_compat *compat, uint8_t *at, uint8_t *marks)
{
	struct event_layout layout;

	find_layout(id, &layout);

	struct event_body body = event_body(layout.body);
	struct packer packer = { event_body_data(body, event), compat, marks, 0 };

#pragma GCC unroll 64
	for (uint32_t i = 0; i < layout.listed_count; i++)
		at = pack_field(&packer, &layout.listed[i], at);
#pragma GCC unroll 64
	for (uint32_t i = 0; i < body.count; i++)
		if (is_appended(&layout, &body.members[i]))
			at = pack_field(&packer, &body.members[i], at);
	return at;
}

uint8_t *event_layout_pack(enum event_layout_id id, const struct event *event,
			   const struct lttng_compat *compat, uint8_t *at, uint8_t *marks)
{
	switch (id) {
#define EVENT(type, member, classes, ...) __VA_ARGS__
#define WHEN(condition, ...) __VA_ARGS__
#define LAYOUT(id, ...)   \
	case LAYOUT_##id: \
		return pack(LAYOUT_##id, event, compat, at, marks);
#define LISTED_LAYOUT(id, ...) \
	case LAYOUT_##id:      \
		return pack(LAYOUT_##id, event, compat, at, marks);
#include "event/events.def"
	}
	g_assert_not_reached();
}
