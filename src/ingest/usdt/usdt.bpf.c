/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The one BPF program behind every USDT and function probe. It looks up its site, reads the
 * arguments that the site describes, and writes a record. It reads no struct of the kernel.
 */
#include "../bpf/kernel.bpf.h"

#include <bpf/bpf_helpers.h>

#include "usdt_record.h"

#define MAP_TYPE_LRU_HASH 9
#define MAP_TYPE_RINGBUF 27
#define RINGBUF_NO_WAKEUP 1
#define OWNER_NS 1000000000ULL

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile bool may_sleep;
struct usdt_globals shared;

struct bpf_pidns_info {
	__u32 pid;
	__u32 tgid;
};

struct hit_place {
	__u64 address;
	__u32 tid;
	__u32 class_id;
};

struct hit_owner {
	__u64 time_ns;
	__u64 file_id;
};

struct {
	__uint(type, MAP_TYPE_RINGBUF);
} ring SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, USDT_SITE_LIMIT);
	__type(key, __u32);
	__type(value, struct usdt_site);
} sites SEC(".maps");

struct {
	__uint(type, MAP_TYPE_LRU_HASH);
	__uint(max_entries, 16384);
	__type(key, struct hit_place);
	__type(value, struct hit_owner);
} owners SEC(".maps");

/*
 * Containers of one image show one file under several device numbers, so tracetop may attach to it
 * more than once. Each hit then runs this program that often, and only the first file's run counts.
 */
static __always_inline bool is_duplicate(const __u64 *registers, const struct usdt_site *site,
					 __u64 time_ns)
{
	struct hit_place place = { registers[USDT_PC], bpf_get_current_pid_tgid(), site->class_id };
	struct hit_owner *owner = bpf_map_lookup_elem(&owners, &place);
	struct hit_owner own = { time_ns, site->file_id };

	if (!owner)
		bpf_map_update_elem(&owners, &place, &own, 0);
	else if (owner->file_id != own.file_id && time_ns - owner->time_ns < OWNER_NS)
		return true;
	else
		*owner = own;
	return false;
}

static __always_inline __u64 read_register(const __u64 *registers, __u8 index)
{
	__u64 value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), registers + index);
	return value;
}

/* Unlike bpf_probe_read_user(), this brings in a page that the program has not touched yet. */
static __always_inline long read_memory(__u64 *into, __u32 size, __u64 address)
{
	if (size > sizeof(*into))
		return -1;
	if (may_sleep)
		return bpf_copy_from_user(into, size, (void *)address);
	return bpf_probe_read_user(into, size, (void *)address);
}

/* Returns its type. The bits beyond the operand's size are a copy of its sign, or 0. */
static __noinline __u8 read_operand(const __u64 *registers, const struct usdt_operand *operand,
				    __u64 *result)
{
	__u32 shift = (64 - 8 * operand->size) & 63;
	__u64 value = operand->value;

	if (operand->kind != OPERAND_CONSTANT)
		value += read_register(registers, operand->base);
	if (operand->kind == OPERAND_MEMORY) {
		__u64 address = value + read_register(registers, operand->index) * operand->scale;

		if (read_memory(&value, operand->size, address))
			return USDT_UNKNOWN;
	}
	value <<= shift;
	*result = operand->type == USDT_SIGNED ? (__u64)((__s64)value >> shift) : value >> shift;
	return operand->type;
}

static __always_inline void identify(struct usdt_hit *hit)
{
	__u64 ids = bpf_get_current_pid_tgid();
	struct bpf_pidns_info local;

	hit->pid = (__s32)(ids >> 32);
	hit->tid = (__s32)ids;
	if (!shared.namespace_inode)
		return;
	hit->is_foreign =
		bpf_get_ns_current_pid_tgid(shared.namespace_device, shared.namespace_inode, &local,
					    sizeof(local)) != 0;
	if (!hit->is_foreign) {
		hit->pid = (__s32)local.tgid;
		hit->tid = (__s32)local.pid;
	}
}

/* `room` is the number of strings to make room for, which the verifier needs as a constant. */
static __always_inline void submit(const struct usdt_hit *hit, const struct usdt_site *site,
				   const __u32 room)
{
	struct usdt_hit *record =
		bpf_ringbuf_reserve(&ring, sizeof(*record) + room * USDT_STRING_BYTES, 0);

	if (!record) {
		__sync_fetch_and_add(&shared.dropped, 1);
		return;
	}
	*record = *hit;
	record->dropped = shared.dropped;
	for (__u32 i = 0; i < room && i < site->string_count; i++) {
		char *text = (char *)(record + 1) + i * USDT_STRING_BYTES;
		__u64 index = site->strings[i];

		if (index < USDT_ARGUMENT_LIMIT && record->values[index])
			record->values[index] = bpf_probe_read_user_str(
				text, USDT_STRING_BYTES, (void *)record->values[index]);
	}
	bpf_ringbuf_submit(record, RINGBUF_NO_WAKEUP);
}

SEC("uprobe") int on_hit(const __u64 *registers)
{
	struct usdt_hit hit = { .time_ns = bpf_ktime_get_ns() };
	__u32 index = bpf_get_attach_cookie((void *)registers);
	const struct usdt_site *site = bpf_map_lookup_elem(&sites, &index);
	__u64 scratch = 0;

	if (!site || !shared.enabled)
		return 0;
	identify(&hit);
	/* A probe on malloc() must not feed on the reading of its own records. */
	if ((site->is_function && hit.pid == shared.own_pid && !hit.is_foreign) ||
	    is_duplicate(registers, site, hit.time_ns))
		return 0;
	hit.class_id = site->class_id;
	hit.count = site->operand_count;
	hit.cpu = bpf_get_smp_processor_id();
	bpf_get_current_comm(hit.comm, sizeof(hit.comm));
#pragma unroll
	for (__u32 i = 0; i < USDT_ARGUMENT_LIMIT; i++)
		if (i < site->operand_count)
			hit.types[i] = read_operand(registers, &site->operands[i], &hit.values[i]);
	/* Strings are paged in now, since a record that is not submitted holds up the ring. */
	for (__u32 i = 0; may_sleep && i < USDT_STRING_LIMIT && i < site->string_count; i++) {
		const struct usdt_operand *operand = site->operands;
		__u64 argument = site->strings[i], address = 0;

		if (argument < USDT_ARGUMENT_LIMIT &&
		    read_operand(registers, operand + argument, &address) && address)
			read_memory(&scratch, 1, address);
	}
	if (!site->string_count)
		submit(&hit, site, 0);
	else if (site->string_count == 1)
		submit(&hit, site, 1);
	else
		submit(&hit, site, USDT_STRING_LIMIT);
	return 0;
}
