/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Says when a thread blocks for memory and why, when it compacts memory, and whom the OOM killer
 * kills. Nothing here runs at a page fault: a fault that waits is seen at its switch.
 */
#pragma once

#include "../../base/terms.h"
#include "attach.bpf.h"
#include "tasks.bpf.h"

#define TASK_KILLABLE 0x102
#define PF_MEMALLOC 0x800
#define BIO_OP_MASK 0xff
#define OOM_SIGNAL 9
#define SEND_SIG_PRIV 1
#define MEMCG_DEPTH 16
/* A charge that failed leaves its cgroup this near to the limit, or within 1/32 of it. */
#define LIMIT_SLACK_PAGES 128
#define HIGHEST_TID (1 << 22)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct page_counter___memory {
	struct {
		long counter;
	} usage;
	unsigned long high, max;
};

/* It starts with its cgroup_subsys_state. */
struct mem_cgroup___memory {
	struct page_counter___memory memory, memsw;
};

struct css_set___memory {
	struct cgroup_subsys_state *subsys[1];
};

struct percpu_counter___memory {
	__s64 count;
};

struct mm_struct___percpu {
	struct percpu_counter___memory rss_stat[4];
};

/* Before Linux 6.2. */
struct mm_struct___atomic {
	struct {
		struct {
			long counter;
		} count[4];
	} rss_stat;
};

struct task_struct___memory {
	void *mm;
	unsigned int in_memstall : 1; /* with CONFIG_PSI */
	int nr_dirtied, nr_dirtied_pause;
	unsigned long dirty_paused_when;
};

struct bio_vec___memory {
	void *bv_page;
};

struct bio___memory {
	struct bio_vec___memory *bi_io_vec;
};

#pragma clang attribute pop

enum cgroup_subsys_id___memory {
	memory_cgrp_id___memory
};

enum pageflags___memory {
	PG_locked___memory,
	PG_swapbacked___memory
};

/* The indexes of rss_stat. */
enum rss_counter {
	RSS_FILE,
	RSS_ANONYMOUS,
	RSS_SWAP,
	RSS_SHARED
};

/* What one probe leaves for a later one in the same thread. */
struct memory_marks {
	__u64 killed; /* the address of the task that it has last sent the kernel's SIGKILL */
	__u32 dirty_stamp; /* dirty_stamp() when it was last considered for throttling */
	__u32 swap_reader; /* its tid, if the last read that it submitted was from swap */
	__u32 waiter; /* its tid if its last RECORD_MEMORY_WAIT was not 0; ~0 if several share it */
	__u32 unused;
};

#define MEMORY_MARK_SLOTS 16384

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, MEMORY_MARK_SLOTS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct memory_marks));
} marks_by_tid SEC(".maps");

static __always_inline struct memory_marks *own_marks(void)
{
	__u32 slot = (__u32)bpf_get_current_pid_tgid() % MEMORY_MARK_SLOTS;

	return bpf_map_lookup_elem(&marks_by_tid, &slot);
}

static __always_inline struct cgroup_subsys_state *memcg_of(const struct task_struct *task)
{
	struct cgroup_subsys_state *css = NULL;

	if (!bpf_core_enum_value_exists(enum cgroup_subsys_id___memory, memory_cgrp_id___memory))
		return NULL;

	const struct css_set___memory *set = (void *)BPF_CORE_READ(task, cgroups);
	__u64 id = bpf_core_enum_value(enum cgroup_subsys_id___memory, memory_cgrp_id___memory);

	bpf_probe_read_kernel(&css, sizeof(css),
			      (char *)set + bpf_core_field_offset(set->subsys) + id * sizeof(css));
	return css;
}

/* ---- Waits ---- */

/*
 * The arguments of balance_dirty_pages differ between kernels, and it also fires where no sleep
 * follows. These members change as soon as the thread is let go, so a stamp holds for one sleep.
 */
static __always_inline __u32 dirty_stamp(const struct task_struct *current)
{
	const struct task_struct___memory *task = (void *)current;
	__u64 counts = (__u64)task->nr_dirtied << 32 | (__u32)task->nr_dirtied_pause;

	return mix(mix(current->pid, counts), task->dirty_paused_when) >> 32 | 1;
}

PREEMPTIBLE_PROBE(balance_dirty_pages)
{
	struct memory_marks *marks = own_marks();

	if (marks)
		marks->dirty_stamp = dirty_stamp(bpf_get_current_task_btf());
	return 0;
}

/* Direct I/O reads into swap-backed pages too, but does not lock them. */
static __always_inline bool reads_swap(const struct bio *bio)
{
	const void *page = BPF_CORE_READ((struct bio___memory *)bio, bi_io_vec, bv_page);
	__u64 wanted = 1ULL << bpf_core_enum_value(enum pageflags___memory, PG_locked___memory) |
		       1ULL << bpf_core_enum_value(enum pageflags___memory, PG_swapbacked___memory);
	__u64 flags = 0;

	bpf_probe_read_kernel(&flags, sizeof(flags), page);
	return (flags & wanted) == wanted;
}

EXTRA_PROBE(block_bio_queue, swap)
{
	const struct bio *bio = (void *)args[0];
	struct memory_marks *marks = bio->bi_opf & BIO_OP_MASK ? NULL : own_marks();

	if (marks)
		marks->swap_reader = reads_swap(bio) ? bpf_get_current_pid_tgid() : 0;
	return 0;
}

static __always_inline bool is_over_high(const struct task_struct *task)
{
	struct cgroup_subsys_state *css = memcg_of(task);

	for (int i = 0; css && i < MEMCG_DEPTH; i++, css = BPF_CORE_READ(css, parent)) {
		const struct mem_cgroup___memory *memcg = (void *)css;

		if ((unsigned long)BPF_CORE_READ(memcg, memory.usage.counter) >
		    BPF_CORE_READ(memcg, memory.high))
			return true;
	}
	return false;
}

static __always_inline __u32 memory_wait_of(struct task_struct *task,
					    const struct memory_marks *marks)
{
	const struct task_struct___memory *own = (void *)task;
	bool killable = task->__state == TASK_KILLABLE;
	/* NOLINTBEGIN(clang-analyzer-core.uninitialized.Assign): in libbpf's macro */
	bool iowait = BPF_CORE_READ_BITFIELD(task, in_iowait);
	bool stalled =
		bpf_core_field_exists(own->in_memstall) && BPF_CORE_READ_BITFIELD(own, in_memstall);
	/* NOLINTEND(clang-analyzer-core.uninitialized.Assign) */

	/* Reclaim and compaction are timed as a whole, with their sleeps. */
	if (task->flags & PF_MEMALLOC)
		return 0;
	if (!iowait)
		return killable && (stalled || is_over_high(task)) ? MEMORY_WAIT_HIGH : 0;
	if (killable && marks->dirty_stamp == dirty_stamp(task))
		return MEMORY_WAIT_DIRTY;

	__u32 reasons = stalled ? MEMORY_WAIT_REFAULT : 0;

	if (call_number((void *)bpf_task_pt_regs(task)) >= 0)
		return reasons;
	return reasons | MEMORY_WAIT_FAULT |
	       (marks->swap_reader == (__u32)task->pid ? MEMORY_WAIT_SWAP : 0);
}

/* For the probe of a switch in which the current thread begins an uninterruptible sleep. */
__noinline int report_memory_wait(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct memory_marks *marks = is_kernel_thread(task) ? NULL : own_marks();

	if (!marks)
		return 0;

	__u32 reasons = memory_wait_of(task, marks), tid = task->pid;

	if (!reasons && !marks->waiter)
		return 0;
	if (reasons)
		marks->waiter = marks->waiter && marks->waiter != tid ? ~0U : tid;
	else if (marks->waiter == tid)
		marks->waiter = 0;
	return emit(RECORD_MEMORY_WAIT, reasons);
}

PREEMPTIBLE_PROBE(mm_compaction_begin)
{
	return emit(RECORD_COMPACTION, true);
}

PREEMPTIBLE_PROBE(mm_compaction_end)
{
	return emit(RECORD_COMPACTION, false);
}

/* ---- The OOM killer ---- */

/* mark_victim fires for a thread that is exiting anyway, too. Only a kill has this before it. */
EXTRA_PROBE(signal_generate, oom)
{
	struct memory_marks *marks = (int)args[0] == OOM_SIGNAL ? own_marks() : NULL;
	__u64 info = 0;

	if (!marks)
		return 0;
	bpf_probe_read_kernel(&info, sizeof(info), &args[1]);
	if (info == SEND_SIG_PRIV)
		bpf_probe_read_kernel(&marks->killed, sizeof(marks->killed), &args[2]);
	return 0;
}

#define RSS_PAGES(mm, index)                                                               \
	(bpf_core_field_exists(((struct mm_struct___percpu *)0)->rss_stat[0].count)        \
		 ? BPF_CORE_READ((struct mm_struct___percpu *)(mm), rss_stat[index].count) \
		 : BPF_CORE_READ((struct mm_struct___atomic *)(mm),                        \
				 rss_stat.count[index].counter))

/* The kernel's counts are approximate, and can be a little below 0. */
static __always_inline void read_resident(const struct task_struct *task,
					  struct oom_kill_record *record)
{
	const void *mm = BPF_CORE_READ((struct task_struct___memory *)task, mm);
	__s64 rss =
		RSS_PAGES(mm, RSS_FILE) + RSS_PAGES(mm, RSS_ANONYMOUS) + RSS_PAGES(mm, RSS_SHARED);
	__s64 swap = RSS_PAGES(mm, RSS_SWAP);

	record->rss_pages = rss > 0 ? rss : 0;
	record->swap_pages = swap > 0 ? swap : 0;
}

/* The counter's limit in pages if it has been reached, or else 0. */
__noinline __u64 limit_if_reached(__u64 address)
{
	const struct page_counter___memory *counter = (void *)address;
	__u64 max = BPF_CORE_READ(counter, max);

	return BPF_CORE_READ(counter, usage.counter) + LIMIT_SLACK_PAGES + max / 32 >= max ? max
											   : 0;
}

/* No tracepoint says which limit the killer acts for, so this takes the nearest that is reached. */
static __always_inline void find_limit(const struct task_struct *task,
				       struct oom_kill_record *record)
{
	struct cgroup_subsys_state *css = memcg_of(task);

	for (int i = 0; css && i < MEMCG_DEPTH; i++, css = BPF_CORE_READ(css, parent)) {
		const struct mem_cgroup___memory *memcg = (void *)css;
		const struct cgroup *cgroup = BPF_CORE_READ(css, cgroup);
		bool is_v1 = BPF_CORE_READ(cgroup, root, hierarchy_id);

		record->limit_pages = limit_if_reached((__u64)&memcg->memory);
		if (!record->limit_pages && is_v1)
			record->limit_pages = limit_if_reached((__u64)&memcg->memsw);
		if (!record->limit_pages)
			continue;
		if (!is_v1) {
			name_cgroup((__u64)cgroup);
			record->cgroup = BPF_CORE_READ(cgroup, kn, id);
		}
		return;
	}
}

PROBE(mark_victim)
{
	struct memory_marks *marks = own_marks();
	struct oom_kill_record kill = { 0 };
	struct ring_claim claim;
	__u64 marked = 0;

	if (!marks || !marks->killed)
		return 0;

	const struct task_struct *victim = (void *)marks->killed;
	__u32 tid = BPF_CORE_READ(victim, pid);

	/* Older kernels pass the tid, and newer ones the task. */
	bpf_probe_read_kernel(&marked, sizeof(marked), args);
	if (marked != (marked > HIGHEST_TID ? marks->killed : tid))
		return 0;
	marks->killed = 0;
	read_resident(victim, &kill);
	find_limit(victim, &kill);

	struct oom_kill_record *record = reserve(sizeof(*record), &claim);

	if (record) {
		*record = kill;
		commit(&claim, RECORD_OOM_KILL, tid);
	}
	return 0;
}
