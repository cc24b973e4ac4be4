/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The BPF programs. A probe runs in the kernel, in whatever context hits its tracepoint. It writes
 * a record into that CPU's ring (records.h) and keeps no statistics of its own.
 */
#include "../../base/terms.h"
#include "tasks.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define MMSG_LIMIT 1024

/* Bits that move between kernel versions, set by the loader. */
const volatile __u32 request_waited_mask;
const volatile __u32 request_in_flush_mask;
const volatile __u32 request_flushes_mask;
const volatile bool all_args;

bool syscalls_traced;
__s32 watched_tid; /* in tracetop's pid namespace */
bool listing_watched_only;
__u64 kernel_clock_ns;

/* A probe whose function is named on_TRACEPOINT; the loader relies on that. */
#define PROBE(tracepoint) \
	SEC("tp_btf/" #tracepoint) int on_##tracepoint(const __u64 *args __attribute__((unused)))

/* `n` counts from 1. args[n - 1] will not do: the verifier refuses a variable stack index. */
static __always_inline __u32 nth_arg(const long args[3], int n)
{
	long first = args[0], second = args[1], third = args[2];

	asm volatile("" : "+r"(first), "+r"(second), "+r"(third));
	return n == 1 ? first : n == 2 ? second : third;
}

static __always_inline int enter_with_args(const struct pt_regs *regs, long number, bool compat,
					   __u32 id, __u8 class)
{
	struct syscall_enter_record body = { 0 };
	struct ring_claim claim;
	long args[3];

	call_args(regs, compat, args);
	for (int i = 0; i < 3; i++)
		body.args[i] = (__s32)args[i];
	if (id == ID_ODD)
		body.odd_number = (__s32)number;
	if (CLASS_IN_ARG(class))
		body.slots[0] = identify_file(nth_arg(args, CLASS_IN_ARG(class)), false);
	if (CLASS_OUT_ARG(class))
		body.slots[1] = identify_file(nth_arg(args, CLASS_OUT_ARG(class)), true);

	struct syscall_enter_record *record = reserve(sizeof(*record), &claim);

	if (record) {
		*record = body;
		commit(&claim, RECORD_ENTER_ARGS, id);
	}
	return 0;
}

PROBE(sys_enter)
{
	bool compat = in_compat_call(bpf_get_current_task_btf());
	long number = (int)args[1];
	__u32 id = syscall_id(number, compat);
	__u8 class = class_of(id);

	if (class & (CLASS_FILES | CLASS_ARGS) || id == ID_ODD || all_args)
		return enter_with_args((void *)args[0], number, compat, id, class);
	return emit(RECORD_ENTER, id);
}

/* The sum of msg_len over that many mmsghdrs; at most 2 GiB, like any one transfer. */
__noinline int message_bytes(__u64 vector, __u64 count, __u32 compat)
{
	__u64 stride = compat ? 32 : 64, length_at = compat ? 28 : 56, sum = 0;

	for (__u64 i = 0; i < MMSG_LIMIT && i < count; i++) {
		__u32 length = 0;

		bpf_probe_read_user(&length, sizeof(length),
				    (void *)(vector + i * stride + length_at));
		sum += length;
	}
	return sum >> 31 ? -1 : (int)sum;
}

PROBE(sys_exit)
{
	const struct pt_regs *regs = (void *)args[0];
	bool compat = in_compat_call(bpf_get_current_task_btf());
	long result = compat ? (int)args[1] : (long)args[1];
	__u32 id = syscall_id(call_number(regs), compat);
	__u8 class = class_of(id);
	long bytes = -1, call[3];
	struct ring_claim claim;

	if (class & CLASS_RENAMES && result >= 0)
		__sync_fetch_and_add(&path_epoch, 1);
	if (class & CLASS_MESSAGES && result > 0) {
		call_args(regs, compat, call);
		bytes = message_bytes(call[1], result, compat);
	} else if (result == (__s16)result) {
		return emit(RECORD_EXIT, id | (__u32)result << 16);
	}

	struct syscall_exit_record *record = reserve(sizeof(*record), &claim);

	if (record) {
		*record = (struct syscall_exit_record){ result, bytes };
		commit(&claim, RECORD_EXIT_LONG, id);
	}
	return 0;
}

static __always_inline bool is_throttled(const struct task_struct *task)
{
	if (bpf_core_field_exists(task->throttled))
		return task->throttled;
	/* Unlike the queue's own flag, the count shows a limit on a parent cgroup too. */
	if (bpf_core_field_exists(task->se.cfs_rq) &&
	    bpf_core_field_exists(task->se.cfs_rq->throttle_count))
		return task->prio >= MAX_RT_PRIO && task->se.cfs_rq->throttle_count > 0;
	return false;
}

static __always_inline void finish_stack(const struct ring_claim *claim, long bytes)
{
	commit(claim, RECORD_STACK, bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0);
}

static __always_inline void emit_own_stack(const void *context)
{
	struct ring_claim claim;
	struct stack_record *record = reserve(sizeof(*record), &claim);

	if (!record)
		return;
	record->tid = 0;
	finish_stack(&claim, bpf_get_stack((void *)context, record->addresses,
					   sizeof(record->addresses), 0));
}

PROBE(sched_switch)
{
	struct task_struct *prev = (void *)args[1], *next = (void *)args[2];
	bool preempted = args[0];
	__u32 state = preempted ? 0 : prev->__state;
	struct ring_claim claim;

	describe_if_changed(prev);
	describe_if_changed(next);
	if (watched_tid && state && local_tid(prev) == watched_tid)
		emit_own_stack(args);

	struct sched_switch_record *record = reserve(sizeof(*record), &claim);

	if (!record)
		return 0;
	record->prev_tid = prev->pid;
	record->prev_state = state;
	/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): in libbpf's macro */
	bool iowait = BPF_CORE_READ_BITFIELD(prev, in_iowait);

	record->flags = (is_throttled(prev) ? SWITCH_RECORD_THROTTLED : 0) |
			(iowait ? SWITCH_RECORD_IOWAIT : 0);
	read_sleep(prev, state, !syscalls_traced, &record->sleep);
	commit(&claim, RECORD_SWITCH, next->pid);

	struct ring_control *control = control_of(bpf_get_smp_processor_id());

	if (control)
		control->current = args[2];
	return 0;
}

static __always_inline int emit_with_cpu(enum record_type type, __u32 tid, __u32 cpu)
{
	struct ring_claim claim;
	struct target_cpu_record *record = reserve(sizeof(*record), &claim);

	if (record) {
		record->cpu = cpu;
		commit(&claim, type, tid);
	}
	return 0;
}

PROBE(sched_waking)
{
	const struct task_struct *task = (void *)args[0];

	return emit_with_cpu(RECORD_WAKE, task->pid, cpu_of(task));
}

/* Loaded only on kernels that throttle whole run queues: a thread can be woken into one. */
PROBE(sched_wakeup)
{
	const struct task_struct *task = (void *)args[0];

	return is_throttled(task) ? emit(RECORD_THROTTLE, task->pid) : 0;
}

PROBE(sched_migrate_task)
{
	const struct task_struct *task = (void *)args[0];
	__u32 cpu = args[1];

	return cpu != cpu_of(task) ? emit_with_cpu(RECORD_MIGRATE, task->pid, cpu) : 0;
}

/* Runs in the parent. Unlike sched_process_fork, it fires for io_uring's threads too. */
PROBE(sched_wakeup_new)
{
	return describe((void *)args[0], RECORD_FORK);
}

static __always_inline void emit_name(enum record_type type, __u32 tid, const void *comm,
				      int old_tid)
{
	struct ring_claim claim;
	struct comm_record *record = reserve(sizeof(*record), &claim);

	if (!record)
		return;
	*record = (struct comm_record){ .old_tid = old_tid };
	bpf_probe_read_kernel_str(record->comm, sizeof(record->comm), comm);
	commit(&claim, type, tid);
}

PROBE(sched_process_exec)
{
	struct task_struct *task = (void *)args[0];

	emit_name(RECORD_EXEC, task->pid, task->comm, (int)args[1]);
	return 0;
}

PROBE(task_rename)
{
	const struct task_struct *task = (void *)args[0];

	emit_name(RECORD_RENAME, task->pid, (void *)args[1], 0);
	return 0;
}

PROBE(sched_process_exit)
{
	struct task_struct *task = (void *)args[0];

	describe_if_changed(task);
	return emit(RECORD_THREAD_EXIT, task->pid);
}

PROBE(cgroup_attach_task)
{
	const struct cgroup *cgroup = (void *)args[0];
	const struct task_struct *task = (void *)args[2];
	struct ring_claim claim;

	if (cgroup->root->hierarchy_id)
		return 0;
	prepare_description(task);

	struct cgroup_move_record *record = reserve(sizeof(*record), &claim);

	if (record) {
		*record = (struct cgroup_move_record){ cgroup->kn->id, (bool)args[3] };
		commit(&claim, RECORD_CGROUP_MOVE, task->pid);
	}
	return 0;
}

#define PLAIN_PROBE(tracepoint, type, arg) \
	PROBE(tracepoint)                  \
	{                                  \
		return emit(type, arg);    \
	}

#define VECTOR_PROBES(name, vector)                                                       \
	PLAIN_PROBE(name##_entry, RECORD_IRQ_ENTER, IRQ_ARG(IRQ_VECTOR, vector, args[0])) \
	PLAIN_PROBE(name##_exit, RECORD_IRQ_EXIT, IRQ_ARG(IRQ_VECTOR, vector, args[0]))

/* clang-format off */
PLAIN_PROBE(irq_handler_entry, RECORD_IRQ_ENTER, IRQ_ARG(IRQ_HARD, 0, args[0]))
PLAIN_PROBE(irq_handler_exit, RECORD_IRQ_EXIT, IRQ_ARG(IRQ_HARD, 0, args[0]))
PLAIN_PROBE(softirq_entry, RECORD_IRQ_ENTER, IRQ_ARG(IRQ_SOFT, 0, args[0]))
PLAIN_PROBE(softirq_exit, RECORD_IRQ_EXIT, IRQ_ARG(IRQ_SOFT, 0, args[0]))
PLAIN_PROBE(mm_vmscan_direct_reclaim_begin, RECORD_RECLAIM, true)
PLAIN_PROBE(mm_vmscan_direct_reclaim_end, RECORD_RECLAIM, false)
PLAIN_PROBE(mm_vmscan_memcg_reclaim_begin, RECORD_RECLAIM, true)
PLAIN_PROBE(mm_vmscan_memcg_reclaim_end, RECORD_RECLAIM, false)
VECTOR_PROBES(local_timer, VECTOR_TIMER)
VECTOR_PROBES(reschedule, VECTOR_RESCHEDULE)
VECTOR_PROBES(call_function, VECTOR_CALL)
VECTOR_PROBES(call_function_single, VECTOR_CALL_SINGLE)
VECTOR_PROBES(irq_work, VECTOR_IRQ_WORK)
VECTOR_PROBES(x86_platform_ipi, VECTOR_PLATFORM)
/* clang-format on */

static __always_inline int emit_block(enum block_step step, const __u64 *args)
{
	const struct request *request = (void *)args[0];
	const struct gendisk *disk = bpf_core_field_exists(request->rq_disk)
					     ? BPF_CORE_READ(request, rq_disk)
					     : BPF_CORE_READ(request, q, disk);
	struct ring_claim claim;
	struct block_record *record = disk ? reserve(sizeof(*record), &claim) : NULL;

	if (!record)
		return 0;
	record->request = args[0];
	record->sector = request->__sector;
	record->device = BPF_CORE_READ(disk, major) << 20 | BPF_CORE_READ(disk, first_minor);
	record->bytes = step == STEP_COMPLETE ? (__u32)args[2] : request->__data_len;
	record->op = request->cmd_flags & 0xff;
	record->waited = !!(request->cmd_flags & request_waited_mask);
	record->continues = !!(request->rq_flags & request_in_flush_mask);
	commit(&claim, RECORD_BLOCK, step);
	return 0;
}

/*
 * For kernels without block_io_start. A write that needs a flush is never inserted, and a worker
 * issues it, so only this probe sees its owner. It is never merged, so its sector identifies it.
 */
PROBE(block_getrq)
{
	const struct bio *bio = (void *)args[0];

	if (!(bio->bi_opf & request_flushes_mask) || !bio->bi_iter.bi_size)
		return 0;

	const struct gendisk *disk = BPF_CORE_READ(bio, bi_bdev, bd_disk);
	struct ring_claim claim;
	struct block_record *record = reserve(sizeof(*record), &claim);

	if (!record)
		return 0;
	record->request = 0;
	record->sector = bio->bi_iter.bi_sector;
	record->device = BPF_CORE_READ(disk, major) << 20 | BPF_CORE_READ(disk, first_minor);
	record->bytes = bio->bi_iter.bi_size;
	record->op = bio->bi_opf & 0xff;
	record->waited = true;
	record->continues = false;
	commit(&claim, RECORD_BLOCK, STEP_QUEUE);
	return 0;
}

#define BLOCK_PROBE(tracepoint, step)          \
	PROBE(tracepoint)                      \
	{                                      \
		return emit_block(step, args); \
	}

/* clang-format off */
BLOCK_PROBE(block_io_start, STEP_QUEUE)
BLOCK_PROBE(block_rq_insert, STEP_QUEUE)
BLOCK_PROBE(block_rq_issue, STEP_ISSUE)
BLOCK_PROBE(block_rq_requeue, STEP_REQUEUE)
BLOCK_PROBE(block_rq_merge, STEP_MERGE)
BLOCK_PROBE(block_rq_complete, STEP_COMPLETE)
/* clang-format on */

/* Run once by the loader, to learn tracetop's pid, cgroup and time namespaces. */
SEC("raw_tp") int read_namespaces(void)
{
	const struct task_struct *task = (void *)bpf_get_current_task();
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);

	own_level = BPF_CORE_READ(pid, level);
	own_namespace = (__u64)upid_at(pid, own_level).ns;
	if (has_cgroups(task))
		top_cgroup = (__u64)BPF_CORE_READ(task, nsproxy, cgroup_ns, root_cset, dfl_cgrp);
	kernel_clock_ns = bpf_ktime_get_ns();
	return 0;
}

/* Run on a CPU to resume its ring, which names the current thread, before any event does. */
SEC("raw_tp") int resume_ring_now(void)
{
	const struct ring_control *control = control_of(bpf_get_smp_processor_id());

	if (control && READ_ONCE(control->mode) == RING_INTERRUPTED)
		ring_resume();
	describe_if_changed(bpf_get_current_task_btf());
	return 0;
}

static __always_inline void emit_sleeper_stack(struct task_struct *task)
{
	struct ring_claim claim;
	struct stack_record *record = reserve(sizeof(*record), &claim);

	if (!record)
		return;
	record->tid = task->pid;
	finish_stack(&claim,
		     bpf_get_task_stack(task, record->addresses, sizeof(record->addresses), 0));
}

SEC("iter/task") int list_tasks(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct task_info_record record;

	if (!task || task->exit_state || (listing_watched_only && local_tid(task) != watched_tid))
		return 0;
	prepare_description(task);
	fill_description(task, &record);
	record.state = task->__state;
	read_sleep(task, record.state, true, &record.sleep);
	bpf_seq_write(context->meta->seq, &record, sizeof(record));
	if (listing_watched_only && record.state)
		emit_sleeper_stack(task);
	return 0;
}
