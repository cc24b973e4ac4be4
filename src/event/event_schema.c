/* SPDX-License-Identifier: MIT */
#include "event/event_schema.h"

#include <string.h>

#include "event/recording_format.h"

#define BODY_LIMIT_BYTES 256

G_STATIC_ASSERT(EVENT_TYPE_COUNT <= UINT8_MAX);
/* A CALL member is copied as it is. */
G_STATIC_ASSERT(BODY_POINTERS(call) == 0);
#define BODY(member, tag, ...) G_STATIC_ASSERT(sizeof(struct tag) <= BODY_LIMIT_BYTES);
#include "event/events.def"

struct event_body event_body_of(enum event_type type)
{
	return event_body(event_body_id_of(type));
}

static bool is_valid_name(const struct name_event *name)
{
	switch (name->space) {
	case NAME_SYSCALL:
		return name->id < SYSCALL_ID_LIMIT;
	case NAME_PERF:
		return name->id < PERF_COUNTER_LIMIT;
	case NAME_EVENT:
		return name->id < EVENT_ID_LIMIT;
	default:
		return true;
	}
}

bool event_is_valid(const struct event *event)
{
	struct event_body body = event_body_of(event->type);
	const char *data = event_body_data(body, event);

	for (uint32_t i = 0; i < body.count; i++)
		if (body.members[i].required && !*(const char **)(data + body.members[i].offset))
			return false;
	if (event->type == EVENT_NAME)
		return is_valid_name(&event->naming);
	return event->type != EVENT_FILE || event->file.handle;
}

struct copier {
	char *room; /* NULL when only measuring */
	size_t used;
};

/* Replaces a pointer to `size` bytes by one to a copy of them, padded with zeros to `padded`. */
UNROLLED void copy_bytes(struct copier *copier, const void **pointer, const void *data, size_t size,
			 size_t padded)
{
	if (!data)
		return;
	if (copier->room) {
		memset(mempcpy(copier->room + copier->used, data, size), 0, padded - size);
		*pointer = copier->room + copier->used;
	}
	copier->used += (padded + 7) & ~(size_t)7;
}

UNROLLED void copy_member(struct copier *copier, const struct event_field *member, char *body)
{
	const void **pointer = (const void **)(body + member->offset);

	if (member->kind == EVENT_FIELD_COMM) {
		copy_bytes(copier, pointer, *pointer, COMM_SIZE, COMM_SIZE);
	} else if (member->kind == EVENT_FIELD_TEXT) {
		const char *text = !*pointer && member->required ? "" : *pointer;
		size_t length = text ? strnlen(text, TEXT_LIMIT) : 0;

		copy_bytes(copier, pointer, text, length, length + 1);
	} else if (member->kind == EVENT_FIELD_STACK) {
		uint32_t *count = (uint32_t *)(pointer + 1);
		size_t size = MIN(*count, STACK_LIMIT) * sizeof(uint64_t);

		copy_bytes(copier, pointer, *pointer, size, size);
		if (copier->room)
			*count = size / sizeof(uint64_t);
	}
}

UNROLLED void copy_body(struct copier *copier, struct event_body body, struct event *event)
{
	if (body.indirect)
		copy_bytes(copier, &event->indirect, event->indirect, body.size, body.size);
#pragma GCC unroll 64
	for (uint32_t i = 0; i < body.count; i++)
		copy_member(copier, &body.members[i], (char *)event_body_data(body, event));
}

size_t event_copy_pointees(struct event *event, void *room)
{
	struct copier copier = { room, 0 };

	if (event->name && event->payload.decoder && event->payload.size <= PAYLOAD_LIMIT_BYTES)
		copy_bytes(&copier, &event->payload.data, event->payload.data, event->payload.size,
			   event->payload.size);
	else if (room)
		event->payload = (typeof(event->payload)){
			.size = event->name && event->payload.decoder ? event->payload.size : 0
		};

	switch (event_body_id_of(event->type)) {
#define BODY(member, ...)                                             \
	case BODY_##member:                                           \
		copy_body(&copier, event_body(BODY_##member), event); \
		break;
#include "event/events.def"
	}
	return copier.used;
}

struct event *event_dup(const struct event *event)
{
	struct event *copy =
		g_malloc(sizeof(*copy) + event_copy_pointees((struct event *)event, NULL));

	*copy = *event;
	event_copy_pointees(copy, copy + 1);
	return copy;
}
