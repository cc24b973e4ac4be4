/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The BPF programs. A probe runs in the kernel, in whatever context hits its tracepoint. It writes
 * a record into that CPU's ring (records.h) and keeps no statistics of its own. The probes that
 * the governor can shed are in syscalls.bpf.h.
 */
#include "syscalls.bpf.h"

#include "../stacks/stack_probes.bpf.h"
#include "irq_probes.bpf.h"
#include "lock_probes.bpf.h"
#include "memory_probes.bpf.h"
#include "process_probes.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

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

PROBE(sched_switch)
{
	struct task_struct *prev = (void *)args[1], *next = (void *)args[2];
	bool preempted = args[0];
	__u32 state = preempted ? 0 : prev->__state;
	struct ring_control *control = control_of(bpf_get_smp_processor_id());
	struct decoded_call call = { 0 };
	struct sleep_info sleep;
	struct ring_claim claim;

	if (!control || ring_drops_at_once())
		return 0;
	describe_if_changed(prev);
	describe_if_changed(next);
	read_sleep(prev, state, true, &sleep, &call);
	if (call.class & (CLASS_FUTEX | CLASS_FILES) && !globals.syscalls_traced)
		report_sleep(&call, state);
	if (settings.runs_hooks && state & TASK_UNINTERRUPTIBLE)
		report_memory_wait();

	bool has_usage = has_new_usage(control, prev);
	struct switch_usage_record *record =
		reserve(has_usage ? sizeof(*record) : sizeof(record->sw), &claim);

	if (!record)
		return 0;
	record->sw.prev_tid = prev->pid;
	record->sw.prev_state = state;
	/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): in libbpf's macro */
	bool iowait = BPF_CORE_READ_BITFIELD(prev, in_iowait);

	record->sw.flags = (is_throttled(prev) ? SWITCH_RECORD_THROTTLED : 0) |
			   (iowait ? SWITCH_RECORD_IOWAIT : 0);
	record->sw.untimed_softirqs = take_untimed_softirqs(control);
	record->sw.sleep = sleep;
	if (has_usage)
		read_usage(prev, &record->usage);
	commit(&claim, has_usage ? RECORD_SWITCH_USAGE : RECORD_SWITCH, next->pid);
	if (settings.runs_hooks)
		report_lock_wait(&call, state);
	control->current = args[2];
	control->softirqs.next_is_own = !is_kernel_thread(next);
	set_usage_reported(control, next);
	if (settings.runs_hooks)
		stamp_switch(prev, next, state, &call, claim.header->time_ns);
	return 0;
}

/* Returns the record's time, or 0 if it was lost. */
static __always_inline __u64 emit_with_cpu(enum record_type type, __u32 tid, __u32 cpu,
					   bool signalled)
{
	struct ring_claim claim;
	struct target_cpu_record *record = reserve(sizeof(*record), &claim);

	if (!record)
		return 0;
	*record = (struct target_cpu_record){ cpu, signalled };
	commit(&claim, type, tid);
	return claim.header->time_ns;
}

PROBE(sched_waking)
{
	const struct task_struct *task = (void *)args[0];
	__u64 now_ns =
		emit_with_cpu(RECORD_WAKE, task->pid, cpu_of(task), has_signal_pending(task));

	if (settings.runs_hooks && now_ns)
		copy_if_sleep_was_long(args, task, now_ns);
	return 0;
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

	if (cpu != cpu_of(task))
		emit_with_cpu(RECORD_MIGRATE, task->pid, cpu, false);
	return 0;
}

/* The reader finds out which CPUs are online when it polls. */
PROBE(cpuhp_exit)
{
	return wake_reader();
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

PREEMPTIBLE_PROBE(sched_process_exec)
{
	struct task_struct *task = (void *)args[0];

	emit_name(RECORD_EXEC, task->pid, task->comm, (int)args[1]);
	report_program_start();
	return 0;
}

PREEMPTIBLE_PROBE(task_rename)
{
	const struct task_struct *task = (void *)args[0];

	emit_name(RECORD_RENAME, task->pid, (void *)args[1], 0);
	return 0;
}

PREEMPTIBLE_PROBE(sched_process_exit)
{
	struct task_struct *task = (void *)args[0];

	describe_if_changed(task);
	emit_current_usage();
	if (settings.runs_hooks)
		report_exit_status(task);
	report_program_end();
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

#define RECLAIM_PROBE(tracepoint, begins)            \
	PREEMPTIBLE_PROBE(tracepoint)                \
	{                                            \
		return emit(RECORD_RECLAIM, begins); \
	}

/* clang-format off */
RECLAIM_PROBE(mm_vmscan_direct_reclaim_begin, true)
RECLAIM_PROBE(mm_vmscan_direct_reclaim_end, false)
RECLAIM_PROBE(mm_vmscan_memcg_reclaim_begin, true)
RECLAIM_PROBE(mm_vmscan_memcg_reclaim_end, false)
/* clang-format on */

/*
 * The device number of the gendisk at this address. It makes sure that the reader has the disk's
 * name, which sysfs does not give by number for the hidden paths of an NVMe namespace.
 */
__noinline int identify_disk(__u64 address)
{
	const struct gendisk *disk = CAST(CAN_READ_DIRECTLY, struct gendisk, (void *)address);
	__u32 device = FIELD(CAN_READ_DIRECTLY, disk, major) << 20 |
		       FIELD(CAN_READ_DIRECTLY, disk, first_minor);
	/* A new disk can get the number of one that has gone. */
	__u64 identity = FIELD(CAN_READ_DIRECTLY, disk, diskseq) << 32 | device;
	__u64 *named = &globals.named_disks[mix(0, device) % LENGTH(globals.named_disks)];
	struct ring_claim claim;
	struct disk_name_record *record =
		*named != identity ? reserve(sizeof(*record), &claim) : NULL;

	if (record) {
		bpf_core_read_str(record->name, sizeof(record->name), &disk->disk_name);
		commit(&claim, RECORD_DISK_NAME, device);
		*named = identity;
	}
	return (int)device;
}

static __always_inline int emit_block(enum block_step step, const __u64 *args)
{
	const struct request *request = (void *)args[0];
	const struct gendisk *disk = bpf_core_field_exists(request->rq_disk)
					     ? BPF_CORE_READ(request, rq_disk)
					     : BPF_CORE_READ(request, q, disk);

	if (!disk)
		return 0;

	__u32 device = identify_disk((__u64)disk);
	struct ring_claim claim;
	struct block_record *record = reserve(sizeof(*record), &claim);

	if (!record)
		return 0;
	record->request = args[0];
	record->sector = request->__sector;
	record->device = device;
	record->bytes = step == STEP_COMPLETE ? (__u32)args[2] : request->__data_len;
	record->op = request->cmd_flags & 0xff;
	record->waited = !!(request->cmd_flags & settings.request_waited_mask);
	record->continues = !!(request->rq_flags & settings.request_in_flush_mask);
	commit(&claim, RECORD_BLOCK, step);
	return 0;
}

/*
 * For kernels without block_io_start. A write that needs a flush is never inserted, and a worker
 * issues it, so only this probe sees its owner. It is never merged, so its sector identifies it.
 */
PREEMPTIBLE_PROBE(block_getrq)
{
	const struct bio *bio = (void *)args[0];

	if (!(bio->bi_opf & settings.request_flushes_mask) || !bio->bi_iter.bi_size)
		return 0;

	__u32 device = identify_disk((__u64)BPF_CORE_READ(bio, bi_bdev, bd_disk));
	struct ring_claim claim;
	struct block_record *record = reserve(sizeof(*record), &claim);

	if (!record)
		return 0;
	record->request = 0;
	record->sector = bio->bi_iter.bi_sector;
	record->device = device;
	record->bytes = bio->bi_iter.bi_size;
	record->op = bio->bi_opf & 0xff;
	record->waited = true;
	record->continues = false;
	commit(&claim, RECORD_BLOCK, STEP_QUEUE);
	return 0;
}

#define BLOCK_PROBE(tracepoint, step)          \
	PREEMPTIBLE_PROBE(tracepoint)          \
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

	globals.own_level = BPF_CORE_READ(pid, level);
	globals.own_namespace = (__u64)upid_at(pid, globals.own_level).ns;
	if (has_cgroups(task))
		globals.top_cgroup =
			(__u64)BPF_CORE_READ(task, nsproxy, cgroup_ns, root_cset, dfl_cgrp);
	globals.kernel_clock_ns = bpf_ktime_get_ns();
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

SEC("iter/task") int list_tasks(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct task_info_record record;
	struct decoded_call call;

	if (!task || task->exit_state ||
	    (globals.listing_watched_only && local_tid(task) != globals.watched_tid))
		return 0;
	prepare_description(task);
	fill_description(task, &record);
	record.state = task->__state;
	read_usage(task, &record.usage);
	read_sleep(task, record.state, false, &record.sleep, &call);
	bpf_seq_write(context->meta->seq, &record, sizeof(record));
	return 0;
}
