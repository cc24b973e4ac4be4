/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The probes that are attached only while syscalls are traced: syscalls and asynchronous I/O. */
#pragma once

#include "../../base/terms.h"
#include "attach.bpf.h"
#include "failure_probes.bpf.h"
#include "tasks.bpf.h"

/* The most messages or I/O events of one syscall that are looked at. */
#define VECTOR_LIMIT 1024
#define PEEK_FLAGS 0x2002 /* MSG_PEEK and MSG_ERRQUEUE: such a receive takes no data */

/* `n` counts from 1. args[n - 1] will not do: the verifier refuses a variable stack index. */
static __always_inline __u32 nth_arg(const long args[4], __u32 n)
{
	long first = args[0], second = args[1], third = args[2], fourth = args[3];

	asm volatile("" : "+r"(first), "+r"(second), "+r"(third), "+r"(fourth));
	return n == 1 ? first : n == 2 ? second : n == 3 ? third : fourth;
}

__noinline int is_open_for_writing(__u32 fd)
{
	struct file *file = file_at(false, bpf_get_current_task_btf(), fd);

	return !!(BPF_CORE_READ(file, f_mode) & FMODE_WRITE);
}

static __always_inline int enter_with_args(const struct pt_regs *regs, long number, bool compat,
					   __u32 id)
{
	struct syscall_enter_record body = { 0 };
	struct decoded_call call;
	struct ring_claim claim;

	if (ring_drops_at_once())
		return 0;
	decode_call(regs, compat, id, true, &call);
	for (int i = 0; i < 3; i++)
		body.args[i] = (__s32)call.args[i];
	if (id == ID_ODD)
		body.odd_number = (__s32)number;

	__u32 in_arg = CLASS_IN_ARG(call.class), out_arg = CLASS_OUT_ARG(call.class);

	if (call.class & CLASS_EITHER_WAY) {
		out_arg = is_open_for_writing(call.args[0]);
		in_arg = !out_arg;
	}
	if (in_arg)
		body.slots[0] = identify_fd(nth_arg(call.args, in_arg), false);
	if (out_arg)
		body.slots[1] = identify_fd(nth_arg(call.args, out_arg), true);

	struct syscall_enter_record *record = reserve(sizeof(*record), &claim);

	if (record) {
		*record = body;
		commit(&claim, RECORD_ENTER_ARGS, call.id);
	}
	if (call.class & CLASS_ARGUMENTS_AT_ENTRY && settings.runs_hooks)
		send_arguments(id, 0, 0);
	return 0;
}

static __always_inline int trace_enter(const struct pt_regs *regs, long number)
{
	bool compat = in_compat_call(bpf_get_current_task_btf());
	__u32 id = syscall_id(number, compat);

	if (class_of(id) & (CLASS_FILES | CLASS_ARGS | CLASS_MULTIPLEXES) || id == ID_ODD ||
	    settings.all_args)
		return enter_with_args(regs, number, compat, id);
	return emit(RECORD_ENTER, id);
}

/* The sum of msg_len over that many mmsghdrs, or -1 if it is unknown. */
__noinline int message_bytes(__u64 vector, __u64 count, __u32 compat)
{
	__u64 stride = compat ? 32 : 64, length_at = compat ? 28 : 56, sum = 0;

	for (__u64 i = 0; i < VECTOR_LIMIT && i < count; i++) {
		__u32 length = 0;

		if (bpf_probe_read_user(&length, sizeof(length),
					(void *)(vector + i * stride + length_at)))
			return -1;
		sum += length;
	}
	return sum >> 31 || count > VECTOR_LIMIT ? -1 : (int)sum;
}

static __always_inline int emit_async_io(int tid, int slot, enum block_op op, long result)
{
	struct ring_claim claim;
	struct async_io_record *record = reserve(sizeof(*record), &claim);

	if (record) {
		*record = (struct async_io_record){ tid, slot, op };
		commit(&claim, RECORD_ASYNC_IO, result > 0 && op <= BLOCK_WRITE ? result : 0);
	}
	return 0;
}

/* libaio's structs in user memory, which are the same in every ABI. */
struct aio_event {
	__u64 data, iocb;
	__s64 result, result2;
};

struct aio_request {
	__u64 data, key_and_flags;
	__u16 opcode, priority;
	__u32 fd;
};

static __always_inline enum block_op aio_op(__u16 opcode)
{
	switch (opcode) {
	case 0: /* IOCB_CMD_PREAD */
	case 7: /* PREADV */
		return BLOCK_READ;
	case 1: /* PWRITE */
	case 8: /* PWRITEV */
		return BLOCK_WRITE;
	case 2: /* FSYNC */
	case 3: /* FDSYNC */
		return BLOCK_FLUSH;
	default:
		return BLOCK_OTHER;
	}
}

/* A request that cannot be read gives no event, and the state then calls its bytes unknown. */
__noinline int reap_aio_event(__u64 address)
{
	struct aio_event event;
	struct aio_request request;

	if (bpf_probe_read_user(&event, sizeof(event), (void *)address) ||
	    bpf_probe_read_user(&request, sizeof(request), (void *)event.iocb))
		return 0;

	enum block_op op = aio_op(request.opcode);

	return emit_async_io(0, op == BLOCK_OTHER ? 0 : identify_fd(request.fd, op != BLOCK_READ),
			     op, event.result);
}

__noinline int reap_aio_events(__u64 vector, __u64 count)
{
	for (__u64 i = 0; i < VECTOR_LIMIT && i < count; i++)
		reap_aio_event(vector + i * sizeof(struct aio_event));
	if (count > VECTOR_LIMIT)
		__sync_fetch_and_add(&globals.dropped, count - VECTOR_LIMIT);
	return 0;
}

/* Returns the bytes that the call moved where its result does not say, or -1. */
static __always_inline long finish_call(const struct decoded_call *call, bool compat, long result)
{
	if (call->class & CLASS_RENAMES && result >= 0)
		__sync_fetch_and_add(&globals.path_epoch, 1);
	if (result <= 0)
		return -1;
	if (call->class & CLASS_REAPS && !ring_drops_at_once())
		reap_aio_events(call->args[3], result);
	if (call->class & CLASS_PEEKS &&
	    nth_arg(call->args, CLASS_FLAGS_ARG(call->class)) & PEEK_FLAGS)
		return 0;
	return call->class & CLASS_MESSAGES ? message_bytes(call->args[1], result, compat) : -1;
}

static __always_inline int trace_exit(const struct pt_regs *regs, long result)
{
	bool compat = in_compat_call(bpf_get_current_task_btf());
	__u32 id = syscall_id(call_number(regs), compat);
	struct ring_claim claim;
	long bytes = -1;

	if (compat)
		result = (int)result;
	if (settings.runs_hooks)
		report_arguments(id, class_of(id), result);
	if (class_of(id) &
	    (CLASS_RENAMES | CLASS_REAPS | CLASS_PEEKS | CLASS_MESSAGES | CLASS_MULTIPLEXES)) {
		struct decoded_call call;

		decode_call(regs, compat, id, true, &call);
		id = call.id;
		bytes = finish_call(&call, compat, result);
	}
	if (bytes < 0 && result == (__s16)result)
		return emit(RECORD_EXIT, id | (__u32)result << 16);

	struct syscall_exit_record *record = reserve(sizeof(*record), &claim);

	if (record) {
		*record = (struct syscall_exit_record){ result, bytes };
		commit(&claim, RECORD_EXIT_LONG, id);
	}
	return 0;
}

PREEMPTIBLE_PROBE(sys_enter)
{
	return trace_enter((void *)args[0], (int)args[1]);
}

PREEMPTIBLE_PROBE(sys_exit)
{
	return trace_exit((void *)args[0], (long)args[1]);
}

/*
 * Threads can spend so much of their time in those two that all copies are preempted at once. A
 * program on a perf event is never preempted, so where probes can be, the loader prefers these.
 * They return 1, since 0 would hide the hit from every other user of perf.
 */
struct perf_syscall_context {
	__u64 common_fields;
	long number;
	long result; /* of an exit */
};

SEC("tracepoint/raw_syscalls/sys_enter")
int perf_sys_enter(const struct perf_syscall_context *context)
{
	trace_enter((void *)bpf_task_pt_regs(bpf_get_current_task_btf()), (int)context->number);
	return 1;
}

SEC("tracepoint/raw_syscalls/sys_exit")
int perf_sys_exit(const struct perf_syscall_context *context)
{
	trace_exit((void *)bpf_task_pt_regs(bpf_get_current_task_btf()), context->result);
	return 1;
}

/* Sets of IORING_OP_* numbers. */
#define OP(number) (1ULL << (number))
#define URING_RECEIVES (OP(10) | OP(27)) /* RECVMSG, RECV */
/* READV, READ_FIXED, READ, READ_MULTISHOT, RECV_ZC, READV_FIXED */
#define URING_READS (URING_RECEIVES | OP(1) | OP(4) | OP(22) | OP(49) | OP(58) | OP(60))
/* WRITEV, WRITE_FIXED, SENDMSG, WRITE, SEND, SPLICE, TEE, SEND_ZC, SENDMSG_ZC, WRITEV_FIXED */
#define URING_WRITES \
	(OP(2) | OP(5) | OP(9) | OP(23) | OP(26) | OP(30) | OP(33) | OP(47) | OP(48) | OP(61))
#define URING_SYNCS (OP(3) | OP(8)) /* FSYNC, SYNC_FILE_RANGE */
#define IORING_CQE_F_BUFFER 1

__noinline int complete_uring_request(__u64 address, int result, __u32 flags)
{
	struct io_kiocb *request = (void *)address;

	/* The completions of a multishot receive, but for its last, come without their request. */
	if (!request)
		return flags & IORING_CQE_F_BUFFER && result > 0
			       ? emit_async_io(0, 0, BLOCK_READ, result)
			       : 0;

	__u8 opcode = BPF_CORE_READ(request, opcode);
	__u64 bit = opcode < 64 ? OP(opcode) : 0;
	enum block_op op = bit & URING_READS	? BLOCK_READ
			   : bit & URING_WRITES ? BLOCK_WRITE
			   : bit & URING_SYNCS	? BLOCK_FLUSH
						: BLOCK_OTHER;
	int tid = bpf_core_field_exists(request->task) ? BPF_CORE_READ(request, task, pid)
						       : BPF_CORE_READ(request, tctx, task, pid);
	struct io_sr_msg *message = (void *)address;

	if (bit & URING_RECEIVES && bpf_core_type_exists(struct io_sr_msg) &&
	    BPF_CORE_READ(message, msg_flags) & PEEK_FLAGS)
		result = 0;
	if (op == BLOCK_OTHER)
		return emit_async_io(tid, 0, op, 0);
	return emit_async_io(tid,
			     identify_file((__u64)BPF_CORE_READ(request, file), op != BLOCK_READ),
			     op, result);
}

/* The arguments are copied, since their number and types differ between kernels. */
PREEMPTIBLE_PROBE(io_uring_complete)
{
	__u64 values[5] = { 0 };

	if (ring_drops_at_once())
		return 0;
	if (settings.uring_result == URING_RESULT_IN_ARGS) {
		bpf_probe_read_kernel(values, sizeof(values), args);
		return complete_uring_request(values[1], (int)values[3], values[4]);
	}
	bpf_probe_read_kernel(values, 3 * sizeof(*values), args);

	const struct io_uring_cqe *cqe = (void *)values[2];

	return complete_uring_request(values[1], BPF_CORE_READ(cqe, res),
				      BPF_CORE_READ(cqe, flags));
}
