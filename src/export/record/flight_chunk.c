/* SPDX-License-Identifier: MIT */
#include "export/record/flight_chunk.h"

#include <glib.h>
#include <stddef.h>
#include <string.h>

#include "event/recording_format.h"

#define TYPE_OFFSET offsetof(struct event, type)
#define UNION_OFFSET offsetof(struct event, value)
#define ROUNDED(size) (((size) + 7) & ~(size_t)7)

enum form {
	FORM_FLAT,
	FORM_SWITCH,
	FORM_TASK,
	FORM_WHOLE,
};

/* A record's flags are the event's, and these. */
#define FORM_SHIFT 6
#define NULL_FIRST (1 << 4)
#define NULL_SECOND (1 << 5)
#define EVENT_FLAGS (NULL_FIRST - 1)

struct head {
	uint32_t since_ns; /* the chunk's base */
	uint8_t type;
	uint8_t flags;
	uint16_t cpu;
};

G_STATIC_ASSERT(offsetof(struct event, cpu) == TYPE_OFFSET + 2 && EVENT_UNCOUNTED == 1);

/* A flat record is a head and the start of the union. The others are chained by their links. */
struct link {
	struct head head;
	uint32_t next;
};

struct switch_record {
	struct link link;
	uint8_t numbers[offsetof(struct switch_event, args) + 2 * sizeof(int32_t)];
	char comms[2][COMM_SIZE];
};

struct task_record {
	struct link link;
	int32_t tid;
	uint16_t cpu;
	char comm[COMM_SIZE];
};

/* What the event points to follows it. */
struct whole_record {
	struct link link;
	uint32_t size;
	struct event event;
};

/* The data starts with a link that is no record. */
G_STATIC_ASSERT(sizeof(struct link) <= CHUNK_START);

#define FLAT_COPY_BYTES 32
#define FLAT(member) (sizeof(struct head) + ROUNDED(sizeof(((struct event *)0)->member)))

static const uint8_t flat_sizes[EVENT_TYPE_COUNT] = {
	[EVENT_SYSCALL_ENTER] = FLAT(call),   [EVENT_SYSCALL_EXIT] = FLAT(result),
	[EVENT_IRQ_ENTER] = FLAT(irq),	      [EVENT_IRQ_EXIT] = FLAT(irq),
	[EVENT_BLOCK_QUEUE] = FLAT(block),    [EVENT_BLOCK_ISSUE] = FLAT(block),
	[EVENT_BLOCK_REQUEUE] = FLAT(block),  [EVENT_BLOCK_MERGE] = FLAT(block),
	[EVENT_BLOCK_COMPLETE] = FLAT(block), [EVENT_PERF] = FLAT(perf),
	[EVENT_STEAL] = FLAT(value),	      [EVENT_RECLAIM_BEGIN] = FLAT(value),
	[EVENT_RECLAIM_END] = FLAT(value),
};

G_STATIC_ASSERT(MAX(FLAT(call), FLAT(block)) <= sizeof(struct head) + FLAT_COPY_BYTES);

void tape_reset(struct chunk *chunk, uint64_t base_ns, uint64_t counted_before)
{
	*chunk = (struct chunk){ .base_ns = base_ns,
				 .counted_before = counted_before,
				 .capacity = chunk->capacity,
				 .used = CHUNK_START,
				 .published = CHUNK_START };
	memset(chunk->data, 0, CHUNK_START);
}

/* Copies what an event points to or, with no `at`, only measures it. */
struct keeper {
	uint8_t *at;
	size_t size;
};

static void *keep(struct keeper *keeper, const void *data, size_t size, size_t room)
{
	uint8_t *copy = keeper->at && data ? keeper->at + keeper->size : NULL;

	keeper->size += data ? ROUNDED(room) : 0;
	if (copy)
		memset(mempcpy(copy, data, size), 0, room - size);
	return copy;
}

static const char *keep_text(struct keeper *keeper, const char *text)
{
	size_t length = text ? strnlen(text, TEXT_LIMIT) : 0;

	return keep(keeper, text, length, length + 1);
}

static const char *keep_comm(struct keeper *keeper, const char *comm)
{
	return keep(keeper, comm, COMM_SIZE, COMM_SIZE);
}

static void keep_thread(struct keeper *keeper, struct event *event)
{
	struct task_info info = *event->thread;

	info.affinity = keep_text(keeper, info.affinity);
	event->thread = keep(keeper, &info, sizeof(info), sizeof(info));
}

static void keep_counter(struct keeper *keeper, struct event *event)
{
	struct counter_sample sample = *event->counter;

	sample.comm = keep_text(keeper, sample.comm);
	sample.provider = keep_text(keeper, sample.provider);
	sample.name = keep_text(keeper, sample.name);
	event->counter = keep(keeper, &sample, sizeof(sample), sizeof(sample));
}

static bool is_task_event(uint8_t type)
{
	return type == EVENT_WAKE || type == EVENT_MIGRATE || type == EVENT_THROTTLE ||
	       type == EVENT_EXIT || type == EVENT_RENAME || type == EVENT_TRACEPOINT;
}

static void keep_all(struct keeper *keeper, struct event *event)
{
	size_t size;

	if (!event->name || !event->payload.decoder || event->payload.size > PAYLOAD_LIMIT_BYTES)
		memset(&event->payload, 0, sizeof(event->payload));
	size = event->payload.size;
	event->payload.data = keep(keeper, event->payload.data, size, size);

	switch (event->type) {
	case EVENT_NAME:
		event->naming.text = keep_text(keeper, event->naming.text ?: "");
		break;
	case EVENT_CURRENT:
	case EVENT_THREAD:
	case EVENT_FORK:
		keep_thread(keeper, event);
		break;
	case EVENT_EXEC:
		event->exec.comm = keep_comm(keeper, event->exec.comm);
		break;
	case EVENT_SWITCH:
		event->sw.prev_comm = keep_comm(keeper, event->sw.prev_comm);
		event->sw.next_comm = keep_comm(keeper, event->sw.next_comm);
		break;
	case EVENT_STACK:
		event->stack.depth = MIN(event->stack.depth, STACK_LIMIT);
		size = event->stack.depth * sizeof(uint64_t);
		event->stack.addresses = keep(keeper, event->stack.addresses, size, size);
		break;
	case EVENT_FILE:
		event->file.path = keep_text(keeper, event->file.path);
		break;
	case EVENT_FD:
		event->fd.path = keep_text(keeper, event->fd.op == FD_OPEN ? event->fd.path : NULL);
		break;
	case EVENT_APP:
		event->app.comm = keep_comm(keeper, event->app.comm);
		break;
	case EVENT_COUNTER:
		keep_counter(keeper, event);
		break;
	default:
		if (is_task_event(event->type))
			event->task.comm = keep_comm(keeper, event->task.comm);
	}
}

static uint32_t whole_size(const struct event *event)
{
	struct keeper measure = { NULL, sizeof(struct whole_record) };
	struct event copy = *event;

	keep_all(&measure, &copy);
	return measure.size;
}

uint32_t tape_capacity_for(const struct event *event)
{
	return MAX(CHUNK_BYTES, CHUNK_START + whole_size(event));
}

static inline uint8_t put_comm(char *into, const char *comm, uint8_t null_flag)
{
	if (!comm)
		return null_flag;
	memcpy(into, comm, COMM_SIZE);
	return 0;
}

/* Returns its size, or 0 if it does not fit, as only a whole one may not. Its head is in place. */
static __attribute__((noinline)) uint32_t append_linked(struct chunk *chunk, uint32_t offset,
							const struct event *event)
{
	struct link *link = (struct link *)(chunk->data + offset);
	uint32_t size;

	if (!event->name && event->type == EVENT_SWITCH) {
		struct switch_record *record = (struct switch_record *)link;

		memcpy(record->numbers, &event->sw, sizeof(record->numbers));
		link->head.flags |= FORM_SWITCH << FORM_SHIFT |
				    put_comm(record->comms[0], event->sw.prev_comm, NULL_FIRST) |
				    put_comm(record->comms[1], event->sw.next_comm, NULL_SECOND);
		size = ROUNDED(sizeof(*record));
	} else if (!event->name && is_task_event(event->type)) {
		struct task_record *record = (struct task_record *)link;

		record->tid = event->task.tid;
		record->cpu = event->task.cpu;
		link->head.flags |= FORM_TASK << FORM_SHIFT |
				    put_comm(record->comm, event->task.comm, NULL_FIRST);
		size = ROUNDED(sizeof(*record));
	} else {
		struct whole_record *record = (struct whole_record *)link;
		struct keeper keeper = { (uint8_t *)record, sizeof(*record) };

		size = whole_size(event);
		if (size > chunk->capacity - offset)
			return 0;
		link->head.flags |= FORM_WHOLE << FORM_SHIFT;
		record->size = size;
		record->event = *event;
		keep_all(&keeper, &record->event);
	}
	link->next = 0;
	((struct link *)(chunk->data + chunk->last_link))->next = offset;
	chunk->last_link = offset;
	return size;
}

uint32_t tape_append(struct chunk *chunk, const struct event *events, uint32_t count)
{
	const uint8_t *last = chunk->data + chunk->capacity - ROUNDED(sizeof(struct switch_record));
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
		((struct head *)at)->since_ns = since_ns;
		memcpy(at + offsetof(struct head, type), (const char *)event + TYPE_OFFSET, 4);
		if (G_LIKELY(size && !event->name)) {
			memcpy(at + sizeof(struct head), (const char *)event + UNION_OFFSET,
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

static inline uint32_t read_record(const struct chunk *chunk, uint32_t offset, struct event *event)
{
	const uint8_t *at = chunk->data + offset;
	const struct head *head = (const struct head *)at;
	const struct switch_record *sw = (const struct switch_record *)at;
	const struct task_record *task = (const struct task_record *)at;
	uint32_t size;

	event->name = 0;
	event->payload.decoder = NULL;
	switch (head->flags >> FORM_SHIFT) {
	case FORM_FLAT:
		size = flat_sizes[head->type];
		/* No further than its end: the next record may be being written. */
		for (uint32_t i = sizeof(*head); i < size; i += 8)
			memcpy((char *)event + UNION_OFFSET + i - sizeof(*head), at + i, 8);
		break;
	case FORM_SWITCH:
		memcpy(&event->sw, sw->numbers, sizeof(sw->numbers));
		event->sw.prev_comm = head->flags & NULL_FIRST ? NULL : sw->comms[0];
		event->sw.next_comm = head->flags & NULL_SECOND ? NULL : sw->comms[1];
		size = ROUNDED(sizeof(*sw));
		break;
	case FORM_TASK:
		event->task.tid = task->tid;
		event->task.cpu = task->cpu;
		event->task.comm = head->flags & NULL_FIRST ? NULL : task->comm;
		size = ROUNDED(sizeof(*task));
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

uint32_t tape_read(const struct chunk *chunk, uint32_t offset, struct event *event)
{
	return read_record(chunk, offset, event);
}

void tape_visit_lasting(const struct chunk *chunk, event_sink *sink, void *context)
{
	struct event event;

	for (uint32_t offset = 0; (offset = ((const struct link *)(chunk->data + offset))->next);) {
		__builtin_prefetch(chunk->data + offset + 1024);
		read_record(chunk, offset, &event);
		sink(context, &event, 1);
	}
}
