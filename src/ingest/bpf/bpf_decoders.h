/* SPDX-License-Identifier: MIT */
/*
 * Turns each type of record (RECORD_TYPES in records.h) into events, on the capture thread. Only
 * bpf_ring_reader.c includes this file, so that the busy decoders are inlined into its loop.
 *
 * A decoder adds at most EVENTS_PER_RECORD events to the reader's batch. They may point into the
 * record, which stays in the ring until the batch has been delivered.
 */
#pragma once

#include <sys/stat.h>

#include "ingest/bpf/bpf_names.h"
#include "ingest/bpf/bpf_ring_reader.h"

#define EVENTS_PER_RECORD 4
/* Walking and sending a path of this many bytes costs a CPU as much as so many syscall events. */
#define PATH_COST_EVENTS(bytes) (4 + (bytes) / 32)
/* A sampled softirq that took longer was held up, and says nothing of the untimed ones. */
#define LONGEST_SAMPLE_NS 50000

/* The signature of a decoder. Not each one needs both `arg` and `record`. */
#define DECODER(name, body)                                                                 \
	static inline void name(struct bpf_ring_reader *reader, uint32_t arg G_GNUC_UNUSED, \
				const struct body *record G_GNUC_UNUSED)

/* The kernel's bits for a task's state, and its numbers for block operations. */
#define STATE_UNINTERRUPTIBLE 0x2
#define STATE_STOPPED_OR_TRACED 0xc
#define STATE_DEAD 0x80
#define STATE_NO_LOAD 0x400
#define STATE_RT_LOCK 0x1000
#define OP_READ 0
#define OP_WRITE 1
#define OP_FLUSH 2
#define OP_DISCARD 3
#define OP_FIRST_PASSTHROUGH 34

static inline enum task_state task_state_of(uint32_t state)
{
	if (!state)
		return TASK_RUNNABLE;
	if (state & STATE_DEAD)
		return TASK_DEAD;
	if (state & STATE_STOPPED_OR_TRACED)
		return TASK_STOPPED;
	if (state & (STATE_UNINTERRUPTIBLE | STATE_RT_LOCK) && !(state & STATE_NO_LOAD))
		return TASK_BLOCKED;
	return TASK_SLEEPING;
}

static inline enum file_kind file_kind_of(uint16_t mode)
{
	if (S_ISREG(mode) || S_ISBLK(mode) || S_ISDIR(mode))
		return FILE_REGULAR;
	return S_ISFIFO(mode) ? FILE_PIPE : S_ISSOCK(mode) ? FILE_SOCKET : FILE_OTHER;
}

/* As in /proc/diskstats, where any odd operation with data but a discard is a write. */
static inline enum block_op block_op_of(uint32_t op, uint32_t bytes)
{
	if (op == OP_DISCARD)
		return BLOCK_DISCARD;
	if (op == OP_WRITE || (op % 2 && op < OP_FIRST_PASSTHROUGH && bytes))
		return BLOCK_WRITE;
	return op == OP_READ ? BLOCK_READ : op == OP_FLUSH ? BLOCK_FLUSH : BLOCK_OTHER;
}

static inline struct event *add(struct bpf_ring_reader *reader, enum event_type type, uint8_t flags)
{
	return event_buffer_add_reserved(&reader->batch, type, reader->last_ns, reader->cpu, flags);
}

static char *own_text(struct bpf_ring_reader *reader, char *text)
{
	return event_buffer_own(&reader->batch, text, 0);
}

/* Takes over the text. */
static void add_name(struct bpf_ring_reader *reader, enum name_space space, uint64_t id, char *text)
{
	struct event *event = add(reader, EVENT_NAME, EVENT_UNCOUNTED);

	event->naming.space = space;
	event->naming.id = id;
	event->naming.text = own_text(reader, text);
}

/* ---- Syscalls ---- */

static inline void name_syscall(struct bpf_ring_reader *reader, uint32_t id)
{
	if (G_LIKELY(id >= SYSCALL_IDS || reader->named_syscalls[id]))
		return;
	reader->named_syscalls[id] = true;
	add_name(reader, NAME_SYSCALL, id, bpf_name_syscall(id));
}

/* Gives an id and a name to a syscall number that is outside the table. */
static G_GNUC_NO_INLINE uint32_t name_odd_syscall(struct bpf_ring_reader *reader, int32_t number)
{
	struct bpf_rings *rings = reader->rings;
	uint32_t at = 0;

	while (at < rings->odd_syscall_count && rings->odd_syscalls[at] != number)
		at++;
	if (at == rings->odd_syscall_count && at < G_N_ELEMENTS(rings->odd_syscalls))
		rings->odd_syscalls[rings->odd_syscall_count++] = number;
	add_name(reader, NAME_SYSCALL, ID_ODD + 1 + at,
		 at < rings->odd_syscall_count ? g_strdup_printf("syscall_%d", number)
					       : g_strdup("syscall_other"));
	return ID_ODD + 1 + at;
}

static inline uint32_t file_handle(const struct bpf_ring_reader *reader, uint32_t slot_from_1)
{
	return slot_from_1 ? reader->cpu * 2U * FILE_SLOTS + slot_from_1 : 0;
}

/* The call is filled in place: copying a struct would wait for its narrow stores to retire. */
static inline struct call *add_enter(struct bpf_ring_reader *reader, uint32_t id)
{
	name_syscall(reader, id);

	struct call *call = &add(reader, EVENT_SYSCALL_ENTER, 0)->call;

	memset(call, 0, sizeof(*call));
	call->id = id;
	return call;
}

/* arg: the syscall's id */
DECODER(decode_enter, no_record)
{
	add_enter(reader, arg);
}

/* arg: the syscall's id */
DECODER(decode_enter_args, syscall_enter_record)
{
	bool odd = arg == ID_ODD;
	struct call *call = add_enter(
		reader, G_UNLIKELY(odd) ? name_odd_syscall(reader, record->odd_number) : arg);

	call->has_args = true;
	memcpy(call->args, record->args, sizeof(call->args));
	if (G_LIKELY(!odd)) {
		call->in_file = file_handle(reader, record->slots[0]);
		call->out_file = file_handle(reader, record->slots[1]);
	}
}

static inline void add_exit(struct bpf_ring_reader *reader, uint32_t id, int64_t value,
			    int64_t message_bytes)
{
	name_syscall(reader, id);

	struct event *event = add(reader, EVENT_SYSCALL_EXIT, 0);

	event->result.id = id == ID_ODD ? SYSCALL_UNKNOWN : id;
	event->result.value = value;
	event->result.message_bytes = message_bytes;
}

/* arg: the syscall's id | its 16-bit result << 16 */
DECODER(decode_exit, no_record)
{
	add_exit(reader, arg & 0xffff, (int16_t)(arg >> 16), -1);
}

/* arg: the syscall's id */
DECODER(decode_exit_long, syscall_exit_record)
{
	add_exit(reader, arg, record->result, record->message_bytes);
}

/* ---- The scheduler ---- */

static inline struct event *add_task(struct bpf_ring_reader *reader, enum event_type type,
				     uint32_t tid, uint16_t cpu, const char *comm)
{
	struct event *event = add(reader, type, 0);

	event->task.tid = (int32_t)tid;
	event->task.cpu = cpu;
	event->task.comm = comm;
	return event;
}

static inline void add_untimed_softirqs(struct bpf_ring_reader *reader, uint32_t count)
{
	if (G_LIKELY(!count))
		return;
	add(reader, EVENT_UNTIMED_SOFTIRQS, 0)->softirqs =
		(struct untimed_softirqs){ SOFTIRQ_NET_RX, count, reader->net_rx.sample_ns };
	reader->net_rx.count += count;
	/* Two probes that only count cost about half as much as one that writes a record. */
	reader->load.other_events += count / 2;
}

static inline void add_switch(struct bpf_ring_reader *reader, uint32_t next_tid,
			      const struct sched_switch_record *record)
{
	name_syscall(reader, record->sleep.syscall);
	add(reader, EVENT_SWITCH, 0)->sw = (struct switch_event){
		.prev_tid = record->prev_tid,
		.next_tid = (int32_t)next_tid,
		.next_pid = ID_UNKNOWN,
		.next_prio = PRIO_UNKNOWN,
		.next_policy = POLICY_UNKNOWN,
		.prev_state = task_state_of(record->prev_state),
		.flags = (record->flags & SWITCH_RECORD_THROTTLED ? SWITCH_THROTTLED : 0) |
			 (record->flags & SWITCH_RECORD_IOWAIT ? SWITCH_IOWAIT : 0),
		.file_kind = record->sleep.file_mode ? file_kind_of(record->sleep.file_mode)
						     : FILE_UNKNOWN,
		.syscall = record->sleep.syscall,
		.args = { record->sleep.args[0], record->sleep.args[1] },
	};
}

/* arg: the tid of the next thread */
DECODER(decode_switch, sched_switch_record)
{
	add_untimed_softirqs(reader, record->untimed_softirqs);
	add_switch(reader, arg, record);
}

/* arg: the low half of a futex's address, or 0 */
DECODER(decode_sleep, sleep_record)
{
	struct event *event = add(reader, EVENT_SLEEP, EVENT_UNCOUNTED);

	event->sleep.futex = arg;
	event->sleep.file = file_handle(reader, record->slot);
}

/* arg: the tid */
DECODER(decode_wake, target_cpu_record)
{
	if (G_UNLIKELY(record->signalled))
		add_task(reader, EVENT_SIGNALLED, arg, EVENT_NO_CPU, NULL)->flags = EVENT_UNCOUNTED;
	add_task(reader, EVENT_WAKE, arg, record->cpu, NULL);
}

/* arg: the tid */
DECODER(decode_migrate, target_cpu_record)
{
	add_task(reader, EVENT_MIGRATE, arg, record->cpu, NULL);
}

/* arg: the tid */
DECODER(decode_throttle, no_record)
{
	add_task(reader, EVENT_THROTTLE, arg, EVENT_NO_CPU, NULL);
}

/* arg: whether reclaim begins */
DECODER(decode_reclaim, no_record)
{
	add(reader, arg ? EVENT_RECLAIM_BEGIN : EVENT_RECLAIM_END, 0);
}

/* ---- Interrupts ---- */

static inline void add_irq(struct bpf_ring_reader *reader, enum event_type type, uint32_t arg)
{
	enum irq_kind kind = IRQ_ARG_KIND(arg);
	uint32_t number = IRQ_ARG_NUMBER(arg);
	enum irq_vector vector = IRQ_ARG_VECTOR(arg) % VECTOR_COUNT;

	if (G_UNLIKELY(kind == IRQ_VECTOR && !reader->named_vectors[vector])) {
		add_name(reader, NAME_IRQ, name_irq_id(kind, number),
			 g_strdup(bpf_name_vector(vector)));
		reader->named_vectors[vector] = true;
	}

	struct event *event = add(reader, type, 0);

	event->irq.number = number;
	event->irq.kind = kind;
	event->irq.unhandled = false;
}

/* arg: IRQ_ARG() */
DECODER(decode_irq_enter, no_record)
{
	add_irq(reader, EVENT_IRQ_ENTER, arg);
}

/* The entry of a NET_RX. arg: how many the current thread has run untimed before it. */
DECODER(decode_sampled_softirq, no_record)
{
	add_untimed_softirqs(reader, arg);
	add_irq(reader, EVENT_IRQ_ENTER, IRQ_ARG(IRQ_SOFT, 0, SOFTIRQ_NET_RX));
	reader->net_rx.sample_start_ns = reader->last_ns;
}

/* arg: IRQ_ARG() */
DECODER(decode_irq_exit, no_record)
{
	add_irq(reader, EVENT_IRQ_EXIT, arg);
	if (arg != IRQ_ARG(IRQ_SOFT, 0, SOFTIRQ_NET_RX))
		return;

	uint64_t start_ns = reader->net_rx.sample_start_ns;

	if (start_ns && reader->last_ns - start_ns <= LONGEST_SAMPLE_NS)
		reader->net_rx.sample_ns = reader->last_ns - start_ns;
	reader->net_rx.sample_start_ns = 0;
	reader->net_rx.count++;
}

/* arg: the IRQ's number */
DECODER(decode_irq_name, irq_name_record)
{
	add_name(reader, NAME_IRQ, name_irq_id(IRQ_HARD, arg), bpf_name_irq(record));
}

/* ---- Threads ---- */

/* Leaves out the state and the syscall, which only a listing knows. */
static struct task_info *describe_task(const struct bpf_rings *rings, struct event_buffer *buffer,
				       const struct task_info_record *record)
{
	struct task_info *info = event_buffer_alloc(buffer, sizeof(*info));

	*info = task_info_of(record->tid);
	info->pid = record->pid;
	info->ppid = record->ppid;
	info->local_tid = rings->namespaced ? record->local_tid : record->tid;
	info->local_pid = rings->namespaced ? record->local_pid : record->pid;
	info->local_ppid = rings->namespaced ? record->local_ppid : record->ppid;
	memcpy(info->comm, record->comm, COMM_SIZE - 1);
	memcpy(info->process_comm, record->process_comm, COMM_SIZE - 1);
	info->flags = record->kernel ? THREAD_KERNEL : 0;
	info->policy = record->policy;
	info->prio = record->prio;
	info->cpu = record->cpu;
	info->start_ns = MAX((int64_t)record->start_ns + rings->clock_offset_ns, 0);
	info->cgroup = record->cgroup;
	if (rings->cpu_count <= 64 * AFFINITY_WORDS)
		info->affinity = event_buffer_own(
			buffer, bpf_name_cpus(record->affinity, rings->cpu_count), 0);
	return info;
}

DECODER(decode_thread, task_info_record)
{
	add(reader, EVENT_THREAD, EVENT_UNCOUNTED)->thread =
		describe_task(reader->rings, &reader->batch, record);
}

DECODER(decode_fork, task_info_record)
{
	add(reader, EVENT_FORK, 0)->thread = describe_task(reader->rings, &reader->batch, record);
}

static struct task_usage *describe_usage(const struct bpf_rings *rings, struct event_buffer *buffer,
					 int32_t tid, const struct usage_record *record)
{
	struct task_usage *usage = event_buffer_alloc(buffer, sizeof(*usage));

	*usage = (struct task_usage){
		.tid = tid,
		.known = rings->usage_flags,
		.user_ns = record->user_ns,
		.system_ns = record->system_ns,
		.read_bytes = record->read_bytes,
		.write_bytes = record->write_bytes,
		.disk_read_bytes = record->disk_read_bytes,
		.dirtied_bytes = record->dirtied_bytes,
		.minor_faults = record->minor_faults,
		.major_faults = record->major_faults,
	};
	return usage;
}

/* arg: the tid */
DECODER(decode_usage, usage_record)
{
	add(reader, EVENT_USAGE, EVENT_UNCOUNTED)->usage =
		describe_usage(reader->rings, &reader->batch, (int32_t)arg, record);
}

/* arg: the tid of the next thread */
DECODER(decode_switch_usage, switch_usage_record)
{
	add_untimed_softirqs(reader, record->sw.untimed_softirqs);
	if (!bpf_ring_reader_has_later_usage(reader, record))
		decode_usage(reader, record->sw.prev_tid, &record->usage);
	add_switch(reader, arg, &record->sw);
}

/* arg: the tid */
DECODER(decode_exec, comm_record)
{
	struct event *event = add(reader, EVENT_EXEC, 0);

	event->exec.tid = (int32_t)arg;
	event->exec.old_tid = (int32_t)record->old_tid;
	event->exec.comm = record->comm;
}

/* arg: the tid */
DECODER(decode_rename, comm_record)
{
	add_task(reader, EVENT_RENAME, arg, EVENT_NO_CPU, record->comm);
}

/* arg: the tid */
DECODER(decode_thread_exit, no_record)
{
	add_task(reader, EVENT_EXIT, arg, EVENT_NO_CPU, NULL);
}

/* arg: the tid */
DECODER(decode_cgroup_move, cgroup_move_record)
{
	struct event *event = add(reader, EVENT_CGROUP, 0);

	event->cgroup.tid = (int32_t)arg;
	event->cgroup.id = record->cgroup;
	event->cgroup.whole_process = record->whole_process;
}

DECODER(decode_cgroup_name, path_record)
{
	add_name(reader, NAME_CGROUP, record->id, bpf_name_cgroup(record));
}

/* ---- Files and disks ---- */

DECODER(decode_file, path_record)
{
	struct event *event = add(reader, EVENT_FILE, EVENT_UNCOUNTED);

	reader->load.syscall_events += PATH_COST_EVENTS(record->length);
	event->file.handle = file_handle(reader, record->slot + 1U);
	event->file.kind = file_kind_of(record->mode);
	event->file.path = own_text(reader, bpf_name_file(record));
}

/* arg: the bytes moved */
DECODER(decode_async_io, async_io_record)
{
	struct event *event = add(reader, EVENT_ASYNC_IO, 0);

	event->async_io.tid = record->tid;
	event->async_io.file = file_handle(reader, record->slot);
	event->async_io.bytes = arg;
	event->async_io.op = record->op;
}

/* Scrambled, so that no recording holds a kernel address. Only 0 gives 0. */
static uint64_t request_id(const struct bpf_rings *rings, uint64_t address)
{
	return address ? (address * UINT64_C(0x9e3779b97f4a7c15) ^ rings->tag_cookie) >> 16 | 1 : 0;
}

/* arg: enum block_step */
DECODER(decode_block, block_record)
{
	static const uint8_t types[] = {
		[STEP_QUEUE] = EVENT_BLOCK_QUEUE,	[STEP_ISSUE] = EVENT_BLOCK_ISSUE,
		[STEP_REQUEUE] = EVENT_BLOCK_REQUEUE,	[STEP_MERGE] = EVENT_BLOCK_MERGE,
		[STEP_COMPLETE] = EVENT_BLOCK_COMPLETE,
	};
	struct event *event = add(reader, types[arg], 0);

	event->block.request = request_id(reader->rings, record->request);
	event->block.sector = record->sector;
	event->block.device = record->device;
	event->block.bytes = record->bytes;
	event->block.op = block_op_of(record->op, record->bytes);
	event->block.flags =
		(record->waited ? BLOCK_WAITED : 0) |
		(record->continues && event->block.op == BLOCK_WRITE ? BLOCK_CONTINUES : 0);
}

/* arg: the device number */
DECODER(decode_disk_name, disk_name_record)
{
	add_name(reader, NAME_DISK, arg, g_strndup(record->name, sizeof(record->name)));
}

/* ---- Loss ---- */

static void begin_loss(struct bpf_ring_reader *reader, uint64_t time_ns)
{
	if (!reader->in_loss)
		add(reader, EVENT_LOSS_BEGIN, EVENT_UNCOUNTED)->time_ns = time_ns;
	reader->in_loss = true;
}

/* arg: the tid of the current thread */
DECODER(decode_resume, resume_record)
{
	struct task_info current = task_info_of((int32_t)arg);

	if (record->lost_since_ns)
		begin_loss(reader, record->lost_since_ns + reader->rings->clock_offset_ns);
	if (reader->in_loss) {
		add(reader, EVENT_LOSS_END, EVENT_UNCOUNTED)->value =
			record->lost + reader->skipped;
		reader->has_resumed = true;
	}
	reader->in_loss = reader->skipping = false;
	reader->skipped = 0;
	add(reader, EVENT_CURRENT, EVENT_UNCOUNTED)->thread =
		event_buffer_copy(&reader->batch, &current, sizeof(current));
}
