/* SPDX-License-Identifier: MIT */
#include "ingest/bpf/reader.h"

#include <string.h>

#include "base/clock.h"
#include "base/syscalls.h"
#include "ingest/bpf/facts.h"

/* A probe that was preempted in mid-record holds up the merge for no longer than this. */
#define STUCK_LIMIT_NS (250 * NS_PER_MS)
/* No record gives more events than this. */
#define EVENTS_PER_RECORD 4
#define PREFETCH_BYTES 1024

static const uint16_t body_sizes[RECORD_TYPE_COUNT] = {
	[RECORD_ENTER_ARGS] = sizeof(struct enter_record),
	[RECORD_EXIT_LONG] = sizeof(struct exit_record),
	[RECORD_SWITCH] = sizeof(struct switch_record),
	[RECORD_WAKE] = sizeof(struct cpu_record_tail),
	[RECORD_MIGRATE] = sizeof(struct cpu_record_tail),
	[RECORD_RESUME] = sizeof(struct resume_record),
	[RECORD_THREAD] = sizeof(struct thread_record_tail),
	[RECORD_FORK] = sizeof(struct thread_record_tail),
	[RECORD_EXEC] = sizeof(struct name_record),
	[RECORD_RENAME] = sizeof(struct name_record),
	[RECORD_CGROUP_MOVE] = sizeof(struct cgroup_move_record),
	[RECORD_BLOCK] = sizeof(struct block_record),
	[RECORD_STACK] = sizeof(struct stack_record),
};

static inline struct event *add(struct reader *reader, enum event_type type, uint8_t flags)
{
	struct event *event = reader->end++;

	event->time_ns = reader->last_ns;
	event->type = type;
	event->flags = flags;
	event->cpu = reader->cpu;
	event->name = 0;
	return event;
}

static void *keep(struct reader *reader, void *memory)
{
	g_ptr_array_add(reader->kept, memory);
	return memory;
}

/* Takes over the text. */
static void add_name(struct reader *reader, enum name_space space, uint64_t id, char *text)
{
	if (!text)
		return;

	struct event *event = add(reader, EVENT_NAME, EVENT_UNCOUNTED);

	event->naming.space = space;
	event->naming.id = id;
	event->naming.text = keep(reader, text);
}

static inline void name_syscall(struct reader *reader, uint32_t id)
{
	if (G_LIKELY(id >= SYSCALL_IDS || reader->named_syscalls[id]))
		return;
	reader->named_syscalls[id] = true;
	add_name(reader, NAME_SYSCALL, id, facts_syscall_name(id));
}

static G_GNUC_NO_INLINE uint32_t name_odd_syscall(struct reader *reader, int32_t number)
{
	struct odd_syscalls *odd = reader->odd_syscalls;
	uint32_t at = 0;

	while (at < odd->count && odd->numbers[at] != number)
		at++;
	if (at == odd->count && at < G_N_ELEMENTS(odd->numbers))
		odd->numbers[odd->count++] = number;
	add_name(reader, NAME_SYSCALL, ID_ODD + 1 + at,
		 at < odd->count ? g_strdup_printf("syscall_%d", number)
				 : g_strdup("syscall_other"));
	return ID_ODD + 1 + at;
}

static bool is_unnamed(struct reader *reader, enum name_space space, uint32_t id)
{
	uint64_t key = (uint64_t)space << 32 | id;

	return !intmap_get(&reader->named_devices, key) &&
	       !intmap_put(&reader->named_devices, key, reader);
}

static inline uint32_t file_handle(const struct reader *reader, uint32_t slot_from_1)
{
	return slot_from_1 ? reader->cpu * 2U * FILE_SLOTS + slot_from_1 : 0;
}

static inline void read_enter(struct reader *reader, uint32_t id, const struct enter_record *record)
{
	bool odd = id == ID_ODD;

	reader->syscall_events++;
	if (G_UNLIKELY(odd && record))
		id = name_odd_syscall(reader, record->odd_number);
	name_syscall(reader, id);

	/* Filled in place: a copy of narrow stores would wait for them to retire. */
	struct call *call = &add(reader, EVENT_SYSCALL_ENTER, 0)->call;

	memset(call, 0, sizeof(*call));
	call->id = id;
	if (!record)
		return;
	call->has_args = true;
	memcpy(call->args, record->args, sizeof(call->args));
	if (G_LIKELY(!odd)) {
		call->in_file = file_handle(reader, record->slots[0]);
		call->out_file = file_handle(reader, record->slots[1]);
	}
}

static inline void read_exit(struct reader *reader, uint32_t id, int64_t value,
			     int64_t message_bytes)
{
	reader->syscall_events++;
	name_syscall(reader, id);

	struct event *event = add(reader, EVENT_SYSCALL_EXIT, 0);

	event->result.id = id == ID_ODD ? SYSCALL_UNKNOWN : id;
	event->result.value = value;
	event->result.message_bytes = message_bytes;
}

static void read_switch(struct reader *reader, int32_t next_tid, const struct switch_record *record)
{
	name_syscall(reader, record->sleep.syscall);
	add(reader, EVENT_SWITCH, 0)->sw = (struct switch_event){
		.prev_tid = record->prev_tid,
		.next_tid = next_tid,
		.next_pid = ID_UNKNOWN,
		.next_prio = PRIO_UNKNOWN,
		.next_policy = POLICY_UNKNOWN,
		.prev_state = facts_task_state(record->prev_state),
		.flags = (record->flags & SWITCH_RECORD_THROTTLED ? SWITCH_THROTTLED : 0) |
			 (record->flags & SWITCH_RECORD_IOWAIT ? SWITCH_IOWAIT : 0),
		.file_kind = record->sleep.file_mode ? facts_file_kind(record->sleep.file_mode)
						     : FILE_UNKNOWN,
		.syscall = record->sleep.syscall,
		.args = { record->sleep.args[0], record->sleep.args[1] },
	};
}

static void add_task(struct reader *reader, enum event_type type, uint32_t tid, uint16_t cpu,
		     const char *comm)
{
	struct event *event = add(reader, type, 0);

	event->task.tid = (int32_t)tid;
	event->task.cpu = cpu;
	event->task.comm = comm;
}

static G_GNUC_NO_INLINE void read_irq(struct reader *reader, enum record_type type, uint32_t number)
{
	static const uint8_t kinds[] = { IRQ_HARD, IRQ_SOFT, IRQ_VECTOR };
	enum irq_kind kind = kinds[(type - RECORD_IRQ_ENTER) / 2];

	if (kind == IRQ_VECTOR) {
		uint32_t vector = (number >> 16) % VECTOR_COUNT;

		number &= 0xffff;
		if (!reader->named_vectors[vector])
			add_name(reader, NAME_IRQ, name_irq_id(kind, number),
				 g_strdup(facts_vector_name(vector)));
		reader->named_vectors[vector] = true;
	} else if (kind == IRQ_HARD && is_unnamed(reader, NAME_IRQ, number)) {
		add_name(reader, NAME_IRQ, name_irq_id(kind, number), facts_irq_name(number));
	}

	struct event *event =
		add(reader, (type - RECORD_IRQ_ENTER) % 2 ? EVENT_IRQ_EXIT : EVENT_IRQ_ENTER, 0);

	event->irq.number = number;
	event->irq.kind = kind;
	event->irq.unhandled = false;
}

static void add_thread(struct reader *reader, enum event_type type, struct task_info info)
{
	if (info.affinity)
		info.affinity = keep(reader, g_strdup(info.affinity));
	add(reader, type, type == EVENT_FORK ? 0 : EVENT_UNCOUNTED)->thread =
		keep(reader, g_memdup2(&info, sizeof(info)));
}

static void begin_loss(struct reader *reader, uint64_t time_ns)
{
	if (!reader->in_loss)
		add(reader, EVENT_LOSS_BEGIN, EVENT_UNCOUNTED)->time_ns = time_ns;
	reader->in_loss = true;
}

static void read_resume(struct reader *reader, int32_t tid, const struct resume_record *record)
{
	if (record->lost_since_ns)
		begin_loss(reader, record->lost_since_ns + reader->probes->clock_offset_ns);
	if (reader->in_loss) {
		add(reader, EVENT_LOSS_END, EVENT_UNCOUNTED)->value =
			record->lost + reader->skipped;
		reader->syscall_events += record->lost;
		reader->has_resumed = true;
	}
	reader->in_loss = reader->skipping = false;
	reader->skipped = 0;
	add_thread(reader, EVENT_CURRENT, task_info_of(tid));
}

static void read_block(struct reader *reader, uint32_t step, const struct block_record *record)
{
	static const uint8_t types[] = { EVENT_BLOCK_QUEUE, EVENT_BLOCK_ISSUE, EVENT_BLOCK_REQUEUE,
					 EVENT_BLOCK_MERGE, EVENT_BLOCK_COMPLETE };

	if (is_unnamed(reader, NAME_DISK, record->device))
		add_name(reader, NAME_DISK, record->device, facts_disk_name(record->device));

	struct event *event = add(reader, types[step], 0);

	/* An identity, and no kernel address in a recording. */
	event->block.request =
		(record->request * UINT64_C(0x9e3779b97f4a7c15) ^ reader->probes->tag_cookie) >>
			16 |
		1;
	if (!record->request)
		event->block.request = 0;
	event->block.sector = record->sector;
	event->block.device = record->device;
	event->block.bytes = record->bytes;
	event->block.op = facts_block_op(record->op);
	event->block.flags =
		(record->waited ? BLOCK_WAITED : 0) |
		(record->continues && event->block.op == BLOCK_WRITE ? BLOCK_CONTINUES : 0);
}

static void read_file(struct reader *reader, const struct path_record *record)
{
	struct event *event = add(reader, EVENT_FILE, EVENT_UNCOUNTED);

	event->file.handle = file_handle(reader, record->slot + 1U);
	event->file.kind = facts_file_kind(record->mode);
	event->file.path = keep(reader, facts_file_path(record));
}

static G_GNUC_NO_INLINE void read_rare(struct reader *reader, enum record_type type, uint32_t arg,
				       const void *body)
{
	const struct name_record *name = body;
	const struct cgroup_move_record *move = body;
	const struct stack_record *stack = body;
	const struct path_record *path = body;
	struct event *event;

	switch (type) {
	case RECORD_THROTTLE:
		add_task(reader, EVENT_THROTTLE, arg, EVENT_NO_CPU, NULL);
		break;
	case RECORD_RECLAIM:
		add(reader, arg ? EVENT_RECLAIM_BEGIN : EVENT_RECLAIM_END, 0);
		break;
	case RECORD_RESUME:
		read_resume(reader, (int32_t)arg, body);
		break;
	case RECORD_THREAD:
	case RECORD_FORK:
		add_thread(reader, type == RECORD_FORK ? EVENT_FORK : EVENT_THREAD,
			   facts_of_thread(reader->probes, body, reader->affinity));
		break;
	case RECORD_EXEC:
		event = add(reader, EVENT_EXEC, 0);
		event->exec.tid = (int32_t)arg;
		event->exec.old_tid = (int32_t)name->old_tid;
		event->exec.comm = name->comm;
		break;
	case RECORD_RENAME:
		add_task(reader, EVENT_RENAME, arg, EVENT_NO_CPU, name->comm);
		break;
	case RECORD_THREAD_EXIT:
		add_task(reader, EVENT_EXIT, arg, EVENT_NO_CPU, NULL);
		break;
	case RECORD_CGROUP_MOVE:
		event = add(reader, EVENT_CGROUP, 0);
		event->cgroup.tid = (int32_t)arg;
		event->cgroup.id = move->cgroup;
		event->cgroup.whole_process = move->whole_process;
		break;
	case RECORD_BLOCK:
		read_block(reader, arg, body);
		break;
	case RECORD_STACK:
		event = add(reader, EVENT_STACK, EVENT_UNCOUNTED);
		event->stack.addresses = (const uint64_t *)stack->addresses;
		event->stack.depth = arg;
		event->stack.tid = (int32_t)stack->tid;
		break;
	case RECORD_FILE:
		read_file(reader, path);
		break;
	default:
		add_name(reader, NAME_CGROUP, path->id, facts_cgroup_path(path));
	}
}

static inline uint32_t body_size(enum record_type type, uint32_t arg)
{
	return G_UNLIKELY(type >= RECORD_FILE) ? arg : body_sizes[type];
}

/* Returns the size of its body: a constant in each busy branch, so that the next need not wait. */
static inline uint32_t read_record(struct reader *reader, enum record_type type, uint32_t arg,
				   const void *body)
{
	const struct exit_record *exit = body;
	const struct cpu_record_tail *target = body;

	if (type == RECORD_EXIT) {
		read_exit(reader, arg & 0xffff, (int16_t)(arg >> 16), -1);
		return 0;
	}
	if (type == RECORD_ENTER) {
		read_enter(reader, arg, NULL);
		return 0;
	}
	if (type == RECORD_ENTER_ARGS) {
		read_enter(reader, arg, body);
		return sizeof(struct enter_record);
	}
	if (type == RECORD_EXIT_LONG) {
		read_exit(reader, arg, exit->result, exit->message_bytes);
		return sizeof(*exit);
	}
	reader->other_events++;
	if (type == RECORD_SWITCH) {
		read_switch(reader, (int32_t)arg, body);
		return sizeof(struct switch_record);
	}
	if (type == RECORD_WAKE || type == RECORD_MIGRATE) {
		add_task(reader, type == RECORD_WAKE ? EVENT_WAKE : EVENT_MIGRATE, arg, target->cpu,
			 NULL);
		return sizeof(*target);
	}
	if (type >= RECORD_IRQ_ENTER && type <= RECORD_VECTOR_EXIT)
		read_irq(reader, type, arg);
	else
		read_rare(reader, type, arg, body);
	return body_size(type, arg);
}

static inline const struct header *header_at(const struct reader *reader, uint64_t position)
{
	const struct probes *probes = reader->probes;
	uint64_t offset = position & (probes->ring_bytes - 1);
	const struct chunk *chunk = &probes->chunks[(size_t)reader->cpu * probes->chunks_per_ring +
						    (offset >> CHUNK_SHIFT)];

	return (const struct header *)&chunk->bytes[offset & (CHUNK_BYTES - 1)];
}

static inline uint32_t tag_at(const struct reader *reader, uint64_t position)
{
	return RECORD_TAG(position, reader->probes->tag_cookie) << 8;
}

/* RECORD_TYPE_COUNT or more if the record is not committed. Pairs with commit() in the probes. */
static inline uint32_t load_type(const struct header *header, uint32_t tag, uint32_t *arg)
{
	uint64_t word = __atomic_load_n(&header->word, __ATOMIC_ACQUIRE);

	*arg = word >> 32;
	return (uint32_t)word - tag;
}

static bool is_committed(const struct reader *reader, uint64_t position)
{
	uint32_t arg;

	return load_type(header_at(reader, position), tag_at(reader, position), &arg) <
	       RECORD_TYPE_COUNT;
}

/*
 * Reads on in one page of the ring, where records lie in one piece and have the same tag. Returns
 * whether the batch may take more.
 */
static inline bool read_page(struct reader *reader)
{
	const struct event *limit = reader->events + READER_BATCH - EVENTS_PER_RECORD;
	const uint64_t position = reader->position;
	const char *first = (const char *)header_at(reader, position), *at = first;
	const char *end = first + (MIN(reader->head, (position | (TAG_BYTES - 1)) + 1) - position);
	const uint32_t tag = tag_at(reader, position);
	const int64_t offset_ns = reader->probes->clock_offset_ns;

	while (at < end && reader->end < limit) {
		const struct header *header = (const struct header *)at;
		uint32_t arg, type = load_type(header, tag, &arg);

		if (G_UNLIKELY(type >= RECORD_TYPE_COUNT)) {
			reader->stream.stalled = !reader->skipping;
			break;
		}
		prefetch(at + PREFETCH_BYTES, 1);
		reader->last_ns = header->time_ns + offset_ns;
		at += sizeof(*header);
		/* Names are sent once, so they count even when their events come too late. */
		if (G_UNLIKELY(reader->skipping) && type != RECORD_RESUME && type < RECORD_FILE) {
			reader->skipped++;
			at += body_size(type, arg);
		} else {
			at += read_record(reader, type, arg, at);
		}
	}
	reader->position += at - first;
	return at >= end;
}

static uint32_t refill(struct stream *stream, struct event **events)
{
	struct reader *reader = (struct reader *)stream;
	struct control *control = &reader->probes->controls[reader->cpu];

	/*
	 * The last batch pointed into the ring until now. Each store costs the probes a cache miss.
	 */
	if (reader->position == reader->head
		    ? reader->position != control->tail
		    : reader->position - control->tail > reader->probes->ring_bytes / 16)
		__atomic_store_n(&control->tail, reader->position, __ATOMIC_RELEASE);
	if (reader->kept->len)
		g_ptr_array_set_size(reader->kept, 0);
	reader->end = reader->events;
	stream->stalled = false;
	if (reader->skipping)
		begin_loss(reader, reader->last_ns);
	while (reader->position < reader->head && read_page(reader))
		continue;
	if (reader->position == reader->head && reader->lost_since_ns >= MAX(reader->last_ns, 1))
		begin_loss(reader, reader->lost_since_ns);
	*events = reader->events;
	return reader->end - reader->events;
}

void reader_poll(struct reader *reader, uint64_t now_ns)
{
	struct control *control = &reader->probes->controls[reader->cpu];
	/* Before the head: a loss that has ended since is then told by its record. */
	uint64_t lost_since_ns = __atomic_load_n(&control->lost_since_ns, __ATOMIC_ACQUIRE);

	reader->lost_since_ns = lost_since_ns ? lost_since_ns + reader->probes->clock_offset_ns : 0;
	reader->head = __atomic_load_n(&control->head, __ATOMIC_ACQUIRE);
	if (!reader->stream.stalled || reader->position != reader->stuck_position) {
		reader->stuck_position = reader->position;
		reader->stuck_since_ns = now_ns;
	} else if (now_ns - reader->stuck_since_ns > STUCK_LIMIT_NS &&
		   !is_committed(reader, reader->position)) {
		reader->skipping = true;
		__atomic_store_n(&control->mode, RING_INTERRUPTED, __ATOMIC_RELAXED);
	}
}

struct reader *reader_new(const struct probes *probes, struct odd_syscalls *odd_syscalls,
			  uint16_t cpu)
{
	struct reader *reader = g_new0(struct reader, 1);

	reader->stream = (struct stream){ .refill = refill, .rank = RANK_KERNEL(cpu) };
	reader->probes = probes;
	reader->odd_syscalls = odd_syscalls;
	reader->cpu = cpu;
	reader->kept = g_ptr_array_new_with_free_func(g_free);
	reader->affinity = g_string_new(NULL);
	return reader;
}

void reader_free(struct reader *reader)
{
	intmap_clear(&reader->named_devices, NULL);
	g_ptr_array_unref(reader->kept);
	g_string_free(reader->affinity, true);
	g_free(reader);
}
