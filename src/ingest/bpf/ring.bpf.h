/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The writing side of the per-CPU rings. An interrupt's probe can nest inside another, so space is
 * claimed atomically, and each record is committed by its own header.
 */
#pragma once

#include "kernel.bpf.h"
#include "reader_wakeup.bpf.h"
#include "records.h"

#define CLAIM_TRIES 4

const volatile struct probe_settings settings;
struct probe_globals globals;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct ring_chunk));
} chunks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct ring_control));
} controls SEC(".maps");

struct ring_claim {
	struct record_header *header;
	__u64 tag;
};

static __always_inline struct ring_control *control_of(__u32 cpu)
{
	return bpf_map_lookup_elem(&controls, &cpu);
}

/* Tells the governor of work that no record stands for. An update that an interrupt undoes is lost.
 */
static __always_inline void add_probe_cost(__u32 ns)
{
	struct ring_control *control = control_of(bpf_get_smp_processor_id());

	if (control)
		control->cost_ns += ns;
}

/*
 * The clock is read after the head is loaded and before it is exchanged. A probe that nests in
 * between makes the exchange fail, so the records of a ring are in time order.
 */
static __always_inline void *claim_space(struct ring_control *control, __u32 cpu, __u32 size,
					 __u64 limit, struct ring_claim *claim)
{
	__u64 head, time_ns;

	for (int tries = CLAIM_TRIES;;) {
		head = READ_ONCE(control->head);
		if (head + size - READ_ONCE(control->tail) > limit)
			return NULL;
		time_ns = bpf_ktime_get_ns();
		if (__sync_val_compare_and_swap(&control->head, head, head + size) == head)
			break;
		if (!--tries)
			return NULL;
	}

	__u64 offset = head & (settings.ring_bytes - 1);
	__u32 index = cpu * settings.chunks_per_ring + (offset >> CHUNK_SHIFT);
	struct ring_chunk *chunk = bpf_map_lookup_elem(&chunks, &index);

	if (!chunk)
		return NULL;
	claim->header = (struct record_header *)&chunk->bytes[offset & (CHUNK_BYTES - 8)];
	claim->header->time_ns = time_ns;
	claim->tag = RECORD_TAG(head, settings.tag_cookie) << 8;
	return claim->header + 1;
}

/* Pairs with the reader's acquiring load of the word. */
static __always_inline void commit(const struct ring_claim *claim, enum record_type type, __u32 arg)
{
	__u64 word = (__u64)arg << 32 | claim->tag | type;

#if defined(__TARGET_ARCH_x86)
	asm volatile("" ::: "memory");
	READ_ONCE(claim->header->word) = word;
#else
	__sync_lock_test_and_set(&claim->header->word, word);
#endif
}

/* The slow paths are global functions, which the verifier checks once and not at every call. */
__noinline int ring_drop(void)
{
	struct ring_control *control = control_of(bpf_get_smp_processor_id());

	if (!control || READ_ONCE(control->mode) == RING_OFF)
		return 0;
	if (!READ_ONCE(control->lost_since_ns))
		control->lost_since_ns = bpf_ktime_get_ns();
	__sync_fetch_and_add(&control->lost, 1);
	READ_ONCE(control->mode) = RING_INTERRUPTED;
	return 0;
}

/* Ends the reader's rest, or keeps it from beginning one. */
__noinline int wake_reader(void)
{
	request_wakeup(&globals.wakeup);
	return 0;
}

/*
 * Writes a RECORD_RESUME, which names the current thread and counts what was lost. It needs half of
 * the ring to be free, so that an overload gives a few long gaps and not many short ones.
 */
__noinline int ring_resume(void)
{
	__u32 cpu = bpf_get_smp_processor_id();
	struct ring_control *control = control_of(cpu);
	struct ring_claim claim;

	if (!control || READ_ONCE(control->mode) == RING_OFF)
		return false;

	struct resume_record *record =
		claim_space(control, cpu, sizeof(struct record_header) + sizeof(*record),
			    settings.ring_bytes / 2, &claim);

	if (!record)
		return ring_drop();
	READ_ONCE(control->mode) = RING_ON;
	control->current = bpf_get_current_task();
	record->lost = __sync_lock_test_and_set(&control->lost, 0);
	record->lost_since_ns = __sync_lock_test_and_set(&control->lost_since_ns, 0);
	commit(&claim, RECORD_RESUME, (__u32)bpf_get_current_pid_tgid());
	return true;
}

/*
 * The dead man's switch. If the reader stops or blocks, the ring fills and stays so. A probe that
 * has work to do before reserve() asks this first, and then does nothing but count its event.
 */
static __always_inline bool ring_drops_at_once(void)
{
	struct ring_control *control = control_of(bpf_get_smp_processor_id());

	if (!control || __builtin_expect(READ_ONCE(control->mode) == RING_ON, 1))
		return false;
	if (control->head - READ_ONCE(control->tail) <= settings.ring_bytes / 2)
		return false;
	ring_drop();
	return true;
}

/* Room for a body of `size` bytes, a multiple of 8. NULL, with a counted loss, if there is none. */
static __always_inline void *reserve(__u32 size, struct ring_claim *claim)
{
	__u32 cpu = bpf_get_smp_processor_id();
	struct ring_control *control = control_of(cpu);

	if (!control)
		return NULL;
	if (__builtin_expect(control->head > READ_ONCE(control->wakeup_position), 0))
		wake_reader();

	/* Most records name no thread, so a switch that the kernel did not trace must be noticed.
	 */
	bool is_current =
		READ_ONCE(control->mode) == RING_ON && control->current == bpf_get_current_task();

	if (__builtin_expect(!is_current, 0) && !ring_resume())
		return NULL;

	void *space = claim_space(control, cpu, sizeof(struct record_header) + size,
				  settings.ring_bytes, claim);

	if (!space)
		ring_drop();
	return space;
}

static __always_inline int emit(enum record_type type, __u32 arg)
{
	struct ring_claim claim;

	if (reserve(0, &claim))
		commit(&claim, type, arg);
	return 0;
}

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}
