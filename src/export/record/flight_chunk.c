/* SPDX-License-Identifier: MIT */
#include "export/record/flight_chunk.h"

#include <string.h>

#include "event/event_schema.h"

#define TYPE_OFFSET offsetof(struct event, type)
#define BODY_OFFSET offsetof(struct event, value)
#define ROUNDED(size) (((size) + 7) & ~(size_t)7)

/* How an event is stored. Any event can be whole; the other forms make the busy ones smaller. */
enum chunk_form {
	FORM_FLAT, /* a head and the body */
	FORM_SWITCH, /* this and the next: a link, the body's numbers, and its command names */
	FORM_TASK,
	FORM_WHOLE,
};

/* A record's flags are the event's, a bit for each of two NULL command names, and the form. */
#define NULL_COMM (1 << 4)
#define EVENT_FLAGS (NULL_COMM - 1)
#define FORM_SHIFT 6

G_STATIC_ASSERT(BODY_POINTERS(sw) == BODY_COMMS(sw) && BODY_COMMS(sw) <= 2);
G_STATIC_ASSERT(BODY_POINTERS(task) == BODY_COMMS(task) && BODY_COMMS(task) <= 2);

struct chunk_head {
	uint32_t since_ns; /* the chunk's base_ns */
	uint8_t type;
	uint8_t flags;
	uint16_t cpu;
};

G_STATIC_ASSERT(offsetof(struct event, cpu) == TYPE_OFFSET + 2 && EVENT_UNCOUNTED == 1);

/* Records that are not flat are chained, so that eviction can visit only those. */
struct chunk_link {
	struct chunk_head head;
	uint32_t next;
};

/* What the event points to follows this. */
struct whole_record {
	struct chunk_link link;
	uint32_t size;
	struct event event;
};

/* The data starts with a link that is not a record. */
G_STATIC_ASSERT(sizeof(struct chunk_link) <= CHUNK_START);

/* No record but a whole one is larger than this. */
#define SHORT_RECORD_LIMIT (sizeof(struct whole_record) + 2 * (size_t)COMM_SIZE)
#define FLAT_COPY_BYTES 32
#define BODY_BYTES(member) sizeof(((struct event *)0)->member)

/* The size of each type's flat record, or 0 if it has none. */
static const uint8_t flat_sizes[EVENT_TYPE_COUNT] = {
#define EVENT(type, member, classes, ...)                             \
	((classes)&EVENT_CLASS_TRANSIENT && !BODY_POINTERS(member) && \
	 BODY_BYTES(member) <= FLAT_COPY_BYTES) *                     \
		(sizeof(struct chunk_head) + ROUNDED(BODY_BYTES(member))),
#include "event/events.def"
};

void flight_chunk_reset(struct flight_chunk *chunk, uint64_t base_ns, uint64_t counted_before)
{
	*chunk = (struct flight_chunk){ .base_ns = base_ns,
					.counted_before = counted_before,
					.capacity = chunk->capacity,
					.used = CHUNK_START,
					.published = CHUNK_START };
	memset(chunk->data, 0, CHUNK_START);
}

static uint32_t whole_size(const struct event *event)
{
	return sizeof(struct whole_record) + event_copy_pointees((struct event *)event, NULL);
}

uint32_t flight_chunk_capacity_for(const struct event *event)
{
	return MAX(CHUNK_BYTES, CHUNK_START + whole_size(event));
}

/*
 * Copies a body whose only pointers are command names, to the record if `store` and else from it.
 * Returns the record's size. The loop folds into a few moves.
 */
UNROLLED uint32_t move_body(struct event_body body, struct chunk_link *link, char *data, bool store)
{
	char *at = (char *)(link + 1);
	uint32_t run = 0, comms = 0; /* `run` is the offset of the first member not yet copied */

#pragma GCC unroll 64
	for (uint32_t i = 0; i < body.count; i++) {
		const struct event_field *member = &body.members[i];
		uint32_t end = member->offset + member->size;

		if (member->kind == EVENT_FIELD_COMM) {
			const char **comm = (const char **)(data + member->offset);
			uint8_t null_flag = NULL_COMM << comms++;

			if (!store)
				*comm = link->head.flags & null_flag ? NULL : at;
			else if (*comm)
				memcpy(at, *comm, COMM_SIZE);
			else
				link->head.flags |= null_flag;
			at += COMM_SIZE;
			run = end;
		} else if (i + 1 == body.count || member[1].kind == EVENT_FIELD_COMM) {
			memcpy(store ? at : data + run, store ? data + run : at, end - run);
			at += end - run;
		}
	}
	return ROUNDED(at - (char *)link);
}

/* The head is in place. Returns the record's size, or 0 if it is a whole one that does not fit. */
static __attribute__((noinline)) uint32_t append_linked(struct flight_chunk *chunk, uint32_t offset,
							const struct event *event)
{
	struct chunk_link *link = (struct chunk_link *)(chunk->data + offset);
	uint32_t size;

	if (!event->name && event->type == EVENT_SWITCH) {
		link->head.flags |= FORM_SWITCH << FORM_SHIFT;
		size = move_body(event_body(BODY_sw), link, (char *)&event->sw, true);
	} else if (!event->name && event_body_id_of(event->type) == BODY_task) {
		link->head.flags |= FORM_TASK << FORM_SHIFT;
		size = move_body(event_body(BODY_task), link, (char *)&event->task, true);
	} else {
		struct whole_record *record = (struct whole_record *)link;

		size = whole_size(event);
		if (size > chunk->capacity - offset)
			return 0;
		link->head.flags |= FORM_WHOLE << FORM_SHIFT;
		record->size = size;
		record->event = *event;
		event_copy_pointees(&record->event, record + 1);
	}
	link->next = 0;
	((struct chunk_link *)(chunk->data + chunk->last_link))->next = offset;
	chunk->last_link = offset;
	return size;
}

uint32_t flight_chunk_append(struct flight_chunk *chunk, const struct event *events, uint32_t count)
{
	const uint8_t *last = chunk->data + chunk->capacity - SHORT_RECORD_LIMIT;
	const struct event *event = events, *end = events + count;
	const uint64_t base_ns = chunk->base_ns;
	uint8_t *at = chunk->data + chunk->used;
	uint32_t uncounted = 0;

	for (; event < end && at <= last; event++) {
		uint64_t since_ns = event->time_ns - base_ns;
		uint32_t size = flat_sizes[event->type];

		if (G_UNLIKELY(since_ns > UINT32_MAX)) {
			if (event->time_ns > base_ns)
				break;
			since_ns = 0;
		}
		/* A chunk is reused only after megabytes of others, so it is cold. */
		__builtin_prefetch(at + 1024, 1);
		((struct chunk_head *)at)->since_ns = since_ns;
		memcpy(at + offsetof(struct chunk_head, type), (const char *)event + TYPE_OFFSET,
		       4);
		if (G_LIKELY(size && !event->name)) {
			memcpy(at + sizeof(struct chunk_head), (const char *)event + BODY_OFFSET,
			       FLAT_COPY_BYTES);
		} else {
			size = append_linked(chunk, at - chunk->data, event);
			if (!size)
				break;
		}
		uncounted += event->flags & EVENT_UNCOUNTED;
		at += size;
	}
	chunk->used = at - chunk->data;
	chunk->counted += event - events - uncounted;
	return event - events;
}

static inline uint32_t read_record(const struct flight_chunk *chunk, uint32_t offset,
				   struct event *event)
{
	const uint8_t *at = chunk->data + offset;
	const struct chunk_head *head = (const struct chunk_head *)at;
	uint32_t size;

	event->name = 0;
	event->payload.decoder = NULL;
	switch (head->flags >> FORM_SHIFT) {
	case FORM_FLAT:
		size = flat_sizes[head->type];
		/* Stop at the record's end, since the capture thread may be writing the next. */
		for (uint32_t i = sizeof(*head); i < size; i += 8)
			memcpy((char *)event + BODY_OFFSET + i - sizeof(*head), at + i, 8);
		break;
	case FORM_SWITCH:
		size = move_body(event_body(BODY_sw), (struct chunk_link *)at, (char *)&event->sw,
				 false);
		break;
	case FORM_TASK:
		size = move_body(event_body(BODY_task), (struct chunk_link *)at,
				 (char *)&event->task, false);
		break;
	default:
		*event = ((const struct whole_record *)at)->event;
		size = ((const struct whole_record *)at)->size;
	}
	event->time_ns = chunk->base_ns + head->since_ns;
	event->type = head->type;
	event->flags = head->flags & EVENT_FLAGS;
	event->cpu = head->cpu;
	return offset + size;
}

uint32_t flight_chunk_read(const struct flight_chunk *chunk, uint32_t offset, struct event *event)
{
	return read_record(chunk, offset, event);
}

void flight_chunk_visit_lasting(const struct flight_chunk *chunk, event_sink *sink, void *context)
{
	struct event event;

	for (uint32_t offset = 0;
	     (offset = ((const struct chunk_link *)(chunk->data + offset))->next);) {
		__builtin_prefetch(chunk->data + offset + 1024);
		read_record(chunk, offset, &event);
		sink(context, &event, 1);
	}
}
