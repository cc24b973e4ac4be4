/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Copies a thread's registers and the top of its user stack, and sends them to the stack source.
 * stack_probes.bpf.h decides when.
 */
#pragma once

#include "../bpf/tasks.bpf.h"

#define PYTHON_READ(context, to, size, address) (!bpf_probe_read_user(to, size, (void *)(address)))
#include "stack_record.h"

#define STACK_MAP_LRU_HASH 9
#define STACK_MAP_RINGBUF 27
#define RING_NO_WAKEUP 1
#define RING_AVAILABLE_DATA 0
#define RING_SIZE 1

/* A stack that starts further than this from where one may end is some other kind of stack. */
#define STACK_SPAN_BYTES (16 << 20)
/* What is copied of one whose end is unknown, such as a goroutine's. */
#define UNBOUNDED_STACK_BYTES (16 << 10)
/* Fewer copies than this wait for the end of the interval, if the reader rests. */
#define WAKEUP_COPIES 8

/* One probe can interrupt another, so each has its own scratch entry on each CPU. */
enum copy_context {
	CONTEXT_SAMPLE,
	CONTEXT_WAKING,
	CONTEXT_RESUME,
	CONTEXT_SCAN, /* it may sleep, but only one scan runs at a time */
	CONTEXT_COUNT
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct stack_copy) + COPY_STACK_BYTES + COPY_PAGE_BYTES);
	__uint(max_entries, CONTEXT_COUNT);
} stack_scratch SEC(".maps");

struct {
	__uint(type, STACK_MAP_RINGBUF);
} stack_ring SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct stack_control));
	__uint(max_entries, 1);
} stack_control SEC(".maps");

/* By pid. The stack source adds a process once the parser has found its interpreter. */
struct {
	__uint(type, STACK_MAP_LRU_HASH);
	__uint(key_size, sizeof(__s32));
	__uint(value_size, sizeof(struct python_process));
	__uint(max_entries, 2048);
} stack_pythons SEC(".maps");

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct mm_struct___stack {
	unsigned long start_stack;
};

struct thread_struct___stack {
#if defined(__TARGET_ARCH_arm64)
	struct {
		unsigned long tp_value;
	} uw;
#else
	unsigned long fsbase;
#endif
};

struct task_struct___stack {
	struct mm_struct___stack *mm;
	struct thread_struct___stack thread;
	unsigned long nvcsw, nivcsw;
	unsigned int in_execve : 1;
};

#pragma clang attribute pop

static __always_inline struct stack_control *get_stack_control(void)
{
	__u32 zero = 0;
	struct stack_control *control = bpf_map_lookup_elem(&stack_control, &zero);

	return control && control->enabled ? control : NULL;
}

static __always_inline struct stack_copy *copy_of_context(__u32 context)
{
	__u32 cpu = context == CONTEXT_SCAN ? 0 : bpf_get_smp_processor_id();
	__u32 index = cpu * CONTEXT_COUNT + context;

	return bpf_map_lookup_elem(&stack_scratch, &index);
}

static __always_inline struct stack_copy *begin_copy(enum copy_context context, enum copy_kind kind)
{
	struct stack_copy *copy = copy_of_context(context);

	if (!copy)
		return NULL;
	__builtin_memset(copy, 0, __builtin_offsetof(struct stack_copy, registers));
	copy->kind = kind;
	copy->count = 1;
	copy->time_ns = copy->from_ns = copy->to_ns = bpf_ktime_get_ns();
	return copy;
}

/* `bytes` is what bpf_get_stack() or bpf_get_task_stack() returned. */
static __always_inline void set_kernel_count(struct stack_copy *copy, long bytes)
{
	copy->kernel_count = bytes > 0 ? (__u64)bytes / sizeof(*copy->kernel) : 0;
}

/* The start of struct pt_regs is ptrace's view of the registers, and so never changes. */
#if defined(__TARGET_ARCH_arm64)
#define DWARF_SP 31

static __always_inline void read_registers(struct task_struct *task, struct stack_copy *copy)
{
	const __u64 *saved = (void *)bpf_task_pt_regs(task);

	bpf_probe_read_kernel(copy->registers, sizeof(copy->registers), saved);
	bpf_probe_read_kernel(&copy->pc, sizeof(copy->pc), saved + COPY_REGISTERS);
}

static __always_inline __u64 thread_pointer(const struct task_struct___stack *task)
{
	return BPF_CORE_READ(task, thread.uw.tp_value);
}
#else
#define DWARF_SP 7

static __always_inline void read_registers(struct task_struct *task, struct stack_copy *copy)
{
	/* Where ax, dx, cx, bx, si, di, bp, sp and r8 to r15 are. */
	const int places[] = { 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0 };
	const int ip_place = 16, words = 20;
	__u64 *saved = (__u64 *)copy->bytes;

	bpf_probe_read_kernel(saved, words * sizeof(*saved), (void *)bpf_task_pt_regs(task));
#pragma unroll
	for (unsigned int i = 0; i < LENGTH(places); i++)
		copy->registers[i] = saved[places[i]];
	copy->pc = saved[ip_place];
}

static __always_inline __u64 thread_pointer(const struct task_struct___stack *task)
{
	return BPF_CORE_READ(task, thread.fsbase);
}
#endif

/* The bytes from `sp` to the stack's end, or 0. libc puts a thread's TLS at the top of its stack.
 */
static __always_inline __u64 stack_extent(const struct task_struct___stack *task, __u64 sp)
{
	__u64 to_arguments = BPF_CORE_READ(task, mm, start_stack) + sizeof(__u64) - sp;
	__u64 to_tls = thread_pointer(task) - sp;

	if (to_arguments < STACK_SPAN_BYTES)
		return to_arguments;
	return to_tls < STACK_SPAN_BYTES ? to_tls : 0;
}

/*
 * It goes page by page, since one read fails as a whole. Below a known end, a page that cannot be
 * read is a buffer that was never touched, and is left as zeros.
 */
static __always_inline void read_user_stack(struct task_struct *task, bool is_current,
					    struct stack_copy *copy)
{
	__u64 sp = copy->registers[DWARF_SP], extent = stack_extent((void *)task, sp);
	__u64 wanted = extent ?: UNBOUNDED_STACK_BYTES;

	for (int page = 0; page <= COPY_STACK_BYTES / COPY_PAGE_BYTES; page++) {
		/* Read back from the map, so that the verifier need not follow every sum. */
		__u64 size = READ_ONCE(copy->size);
		__u64 length = COPY_PAGE_BYTES - (sp + size) % COPY_PAGE_BYTES;
		void *from = (void *)(sp + size);

		if (size >= wanted || size >= COPY_STACK_BYTES)
			break;

		long failed = is_current ? bpf_probe_read_user(copy->bytes + size, length, from)
					 : bpf_copy_from_user_task(copy->bytes + size, length, from,
								   task, 0);

		if (failed && (!extent || !size))
			break;
		READ_ONCE(copy->size) = size + length;
	}
	if (copy->size > wanted)
		copy->size = wanted;
}

/* During execve the saved registers are those of a program that is gone. */
static __always_inline bool has_user_stack(struct task_struct *task)
{
	const struct task_struct___stack *view = (void *)task;

	/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): in libbpf's macro */
	return !BPF_CORE_READ_BITFIELD_PROBED(view, in_execve) && !is_kernel_thread(task) &&
	       BPF_CORE_READ(view, mm);
}

static __always_inline void fill_copy(struct task_struct *task, bool is_current,
				      struct stack_copy *copy)
{
	copy->tid = local_tid(task);
	copy->pid = local_tid(task->group_leader);
	copy->has_registers = has_user_stack(task);
	if (!copy->has_registers)
		return;
	read_registers(task, copy);
	read_user_stack(task, is_current, copy);
}

static __always_inline bool send_copy(struct stack_control *control, struct stack_copy *copy)
{
	__u64 size = READ_ONCE(copy->size);

	if (size > COPY_STACK_BYTES)
		size = READ_ONCE(copy->size) = COPY_STACK_BYTES;
	if (++control->unread_copies >= WAKEUP_COPIES)
		request_wakeup(&globals.wakeup);
	if (!bpf_ringbuf_output(&stack_ring, copy, sizeof(*copy) + size, RING_NO_WAKEUP))
		return true;
	__sync_fetch_and_add(&control->missed, 1);
	return false;
}

static __always_inline bool stack_ring_is_fuller_than(__u32 eighths)
{
	return bpf_ringbuf_query(&stack_ring, RING_AVAILABLE_DATA) >
	       bpf_ringbuf_query(&stack_ring, RING_SIZE) / 8 * eighths;
}

__noinline int add_python_frames(__u32 context)
{
	struct stack_copy *copy = copy_of_context(context);
	__s32 pid = copy ? copy->pid : 0;
	const struct python_process *process = bpf_map_lookup_elem(&stack_pythons, &pid);

	if (!copy || !process)
		return 0;
	copy->walked_python = true;
	python_walk(NULL, process, copy->registers[DWARF_SP], copy->tid == pid, &copy->python);
	return 0;
}

/* Completes what begin_copy() began for the current thread, and sends it. */
__noinline int finish_own_copy(__u32 context)
{
	struct stack_control *control = get_stack_control();
	struct stack_copy *copy = copy_of_context(context);

	if (!control || !copy)
		return 0;
	/* A source that is stopped or stuck must not cost the threads a copy each time. */
	if (stack_ring_is_fuller_than(7)) {
		__sync_fetch_and_add(&control->missed, 1);
		return 0;
	}
	fill_copy(bpf_get_current_task_btf(), true, copy);
	if (copy->has_registers)
		add_python_frames(context);
	send_copy(control, copy);
	add_probe_cost(bpf_ktime_get_ns() - copy->time_ns);
	return 0;
}

/* `arguments` is the program's own context. */
static __always_inline int copy_own_stack(const void *arguments, enum copy_context context,
					  struct stack_copy *copy)
{
	set_kernel_count(copy,
			 bpf_get_stack((void *)arguments, copy->kernel, sizeof(copy->kernel), 0));
	finish_own_copy(context);
	return 0;
}
