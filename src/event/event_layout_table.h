/* SPDX-License-Identifier: MIT */
/* The table of layouts. It is in a header so that the compiler can unroll the busiest ones. */
#pragma once

#include <stddef.h>

#include "event/event_layout.h"

#define layout_id event_layout_id
#define shape schema
#define gloss lttng_compat
#define LAYOUT_SLACK_BYTES 256

union detail {
	struct task_info thread;
	struct counter_sample counter;
	uint64_t stack[STACK_LIMIT];
};

enum item_kind {
	ITEM_NONE,
	ITEM_INT, /* below `number`, if that is not 0 */
	ITEM_HEX,
	ITEM_ARG, /* named after the syscall's argument `number` */
	ITEM_CPU,
	ITEM_SYSCALL,
	ITEM_FIXED, /* not stored: it is always `number` */
	ITEM_CHARS, /* a name held in place */
	ITEM_COMM, /* a pointer to a name; this and the next are NULL if MARK_NULL << `number` */
	ITEM_TEXT,
	ITEM_STACK,
};

/* The struct of which an item is a member. */
enum item_home {
	HOME_EVENT,
	HOME_DETAIL,
	HOME_GLOSS,
};

struct item {
	const char *name;
	uint8_t kind;
	uint8_t home;
	uint8_t offset;
	uint8_t size;
	bool is_signed;
	int32_t number;
};

#define LAYOUT_ITEMS 28

struct layout {
	const char *name;
	uint8_t type;
	struct item items[LAYOUT_ITEMS];
};

/* clang-format off */
#define IS_SIGNED(value) \
	_Generic(value, int16_t: true, int32_t: true, int64_t: true, default: false)
#define ITEM(name, kind, home, type, member, number) \
	{ name, kind, home, offsetof(type, member), sizeof(((type *)0)->member), \
	  IS_SIGNED(((type *)0)->member), number }

#define OWN(name, kind, member, number) \
	ITEM(name, ITEM_##kind, HOME_EVENT, struct event, member, number)
#define FACT(name, kind, member, number) \
	ITEM(name, ITEM_##kind, HOME_DETAIL, struct task_info, member, number)
#define SAMPLE(name, kind, member, number) \
	ITEM(name, ITEM_##kind, HOME_DETAIL, struct counter_sample, member, number)
#define GLOSS(name, kind, member) ITEM(name, ITEM_##kind, HOME_GLOSS, struct gloss, member, 0)

#define INT(name, member) OWN(name, INT, member, 0)
#define BOOL(name, member) OWN(name, INT, member, 2)
#define FIXED(member, number) OWN("", FIXED, member, number)

#define FILE_KINDS (FILE_UNKNOWN + 1)
#define TASK_STATES (TASK_DEAD + 1)

#define FACTS(tid_name, pid_name, comm_name) \
	FACT(tid_name, INT, tid, 0), FACT(pid_name, INT, pid, 0), FACT("ppid", INT, ppid, 0), \
	FACT(comm_name, CHARS, comm, 0), FACT("cpu", CPU, cpu, 0), \
	FACT("local_tid", INT, local_tid, 0), FACT("local_pid", INT, local_pid, 0), \
	FACT("local_ppid", INT, local_ppid, 0), FACT("thread_flags", HEX, flags, 0), \
	FACT("task_state", INT, state, TASK_STATES), FACT("policy", INT, policy, 0), \
	FACT("kernel_prio", INT, prio, 0), FACT("start_ns", INT, start_ns, 0), \
	FACT("cgroup", INT, cgroup, 0), FACT("affinity", TEXT, affinity, 0), \
	FACT("syscall", SYSCALL, call.id, 0), FACT("has_args", INT, call.has_args, 2), \
	FACT("arg0", INT, call.args[0], 0), FACT("arg1", INT, call.args[1], 0), \
	FACT("arg2", INT, call.args[2], 0), FACT("in_file", INT, call.in_file, 0), \
	FACT("out_file", INT, call.out_file, 0), FACT("file_kind", INT, file_kind, FILE_KINDS)

#define TASK(cpu_name) \
	OWN("comm", COMM, task.comm, 0), INT("tid", task.tid), GLOSS("prio", INT, prio), \
	OWN(cpu_name, CPU, task.cpu, 0)

#define IRQ(name, irq_kind) INT(name, irq.number), FIXED(irq.kind, irq_kind)

#define BLOCK \
	INT("dev", block.device), INT("sector", block.sector), GLOSS("nr_sector", INT, number), \
	INT("bytes", block.bytes), GLOSS("rwbs", INT, flags), \
	OWN("request", HEX, block.request, 0), OWN("op", INT, block.op, BLOCK_OTHER + 1), \
	OWN("block_flags", HEX, block.flags, 0)
#define BLOCK_OF_THREAD BLOCK, GLOSS("tid", INT, tid), GLOSS("comm", COMM, comms[0])

static const struct layout layouts[50] = {
	[LAYOUT_OTHER] = { .name = "tracetop_other", .type = EVENT_OTHER },
	[LAYOUT_CAPTURE] = { "tracetop_capture", EVENT_CAPTURE, {
		OWN("abilities", HEX, capture.capabilities, 0), OWN("shed", HEX, capture.shed, 0),
		BOOL("namespaced", capture.namespaced),
		INT("wall_offset_ns", capture.wall_offset_ns) } },
	[LAYOUT_BEGIN] = { .name = "tracetop_begin", .type = EVENT_BEGIN },
	[LAYOUT_END] = { .name = "tracetop_end", .type = EVENT_END },
	[LAYOUT_NAME] = { "tracetop_name", EVENT_NAME, {
		OWN("space", INT, naming.space, NAME_HOST + 1), INT("number", naming.id),
		OWN("text", TEXT, naming.text, 0) } },
	[LAYOUT_IRQ_NAME] = { "lttng_statedump_interrupt", EVENT_NAME, {
		FIXED(naming.space, NAME_IRQ), INT("irq", naming.id), GLOSS("name", TEXT, text),
		OWN("action", TEXT, naming.text, 0) } },
	[LAYOUT_DISK_NAME] = { "lttng_statedump_block_device", EVENT_NAME, {
		FIXED(naming.space, NAME_DISK), INT("dev", naming.id),
		OWN("diskname", TEXT, naming.text, 0) } },
	[LAYOUT_LOSS_BEGIN] = { .name = "tracetop_loss_begin", .type = EVENT_LOSS_BEGIN },
	[LAYOUT_LOSS_END] = { "tracetop_loss_end", EVENT_LOSS_END, { INT("count", value) } },
	[LAYOUT_DROPPED] = { "tracetop_dropped", EVENT_DROPPED, { INT("count", value) } },
	[LAYOUT_CPU] = { "tracetop_cpu", EVENT_CPU, { INT("online", value) } },
	[LAYOUT_STEAL] = { "tracetop_steal", EVENT_STEAL, { INT("total_ns", value) } },
	[LAYOUT_OVERHEAD] = { "tracetop_overhead", EVENT_OVERHEAD, { INT("millionths", value) } },

	[LAYOUT_CURRENT] = { "tracetop_current", EVENT_CURRENT, { FACTS("tid", "pid", "name") } },
	[LAYOUT_THREAD] = { "lttng_statedump_process_state", EVENT_THREAD, {
		FACTS("tid", "pid", "name"), GLOSS("type", INT, flags),
		GLOSS("status", INT, state) } },
	[LAYOUT_LISTING_START] = { .name = "lttng_statedump_start", .type = EVENT_LISTING },
	[LAYOUT_LISTING_END] = { "lttng_statedump_end", EVENT_LISTING, { FIXED(value, 1) } },
	[LAYOUT_FORK] = { "sched_process_fork", EVENT_FORK, {
		GLOSS("parent_comm", COMM, comms[0]), GLOSS("parent_tid", INT, tid),
		GLOSS("parent_pid", INT, pid), FACTS("child_tid", "child_pid", "child_comm") } },
	[LAYOUT_EXEC] = { "sched_process_exec", EVENT_EXEC, {
		GLOSS("filename", COMM, comms[0]), INT("tid", exec.tid), INT("old_tid", exec.old_tid),
		OWN("comm", COMM, exec.comm, 0) } },
	[LAYOUT_EXIT] = { "sched_process_exit", EVENT_EXIT, { TASK("cpu") } },
	[LAYOUT_RENAME] = { "tracetop_rename", EVENT_RENAME, { TASK("cpu") } },
	[LAYOUT_CGROUP] = { "tracetop_cgroup", EVENT_CGROUP, {
		INT("tid", cgroup.tid), BOOL("whole_process", cgroup.whole_process),
		INT("cgroup", cgroup.id) } },

	[LAYOUT_SWITCH] = { "sched_switch", EVENT_SWITCH, {
		OWN("prev_comm", COMM, sw.prev_comm, 0), INT("prev_tid", sw.prev_tid),
		GLOSS("prev_prio", INT, prio), GLOSS("prev_state", INT, state),
		OWN("next_comm", COMM, sw.next_comm, 1), INT("next_tid", sw.next_tid),
		GLOSS("next_prio", INT, next_prio), INT("next_pid", sw.next_pid),
		INT("kernel_prio", sw.next_prio), INT("policy", sw.next_policy),
		OWN("task_state", INT, sw.prev_state, TASK_STATES),
		OWN("switch_flags", HEX, sw.flags, 0),
		OWN("file_kind", INT, sw.file_kind, FILE_KINDS),
		OWN("syscall", SYSCALL, sw.syscall, 0), INT("arg1", sw.args[0]),
		INT("arg2", sw.args[1]) } },
	[LAYOUT_WAKE] = { "sched_waking", EVENT_WAKE, { TASK("target_cpu") } },
	[LAYOUT_MIGRATE] = { "sched_migrate_task", EVENT_MIGRATE, {
		TASK("dest_cpu"), GLOSS("orig_cpu", INT, cpu) } },
	[LAYOUT_THROTTLE] = { "tracetop_throttle", EVENT_THROTTLE, { TASK("cpu") } },
	[LAYOUT_RECLAIM_BEGIN] = { .name = "mm_vmscan_direct_reclaim_begin",
				   .type = EVENT_RECLAIM_BEGIN },
	[LAYOUT_RECLAIM_END] = { .name = "mm_vmscan_direct_reclaim_end",
				 .type = EVENT_RECLAIM_END },
	[LAYOUT_STACK] = { "tracetop_stack", EVENT_STACK, {
		INT("tid", stack.tid), OWN("", STACK, stack.depth, 0) } },
	[LAYOUT_PERF] = { "tracetop_perf", EVENT_PERF, {
		OWN("counter", INT, perf.id, PERF_COUNTER_LIMIT), INT("tid", perf.tid),
		INT("count", perf.count) } },

	/* The syscall's id is in the event's class. */
	[LAYOUT_CALL] = { "syscall_entry_", EVENT_SYSCALL_ENTER, {
		OWN("", ARG, call.args[0], 0), OWN("", ARG, call.args[1], 1),
		OWN("", ARG, call.args[2], 2), BOOL("has_args", call.has_args),
		INT("in_file", call.in_file), INT("out_file", call.out_file) } },
	[LAYOUT_BARE_CALL] = { .name = "syscall_entry_", .type = EVENT_SYSCALL_ENTER },
	[LAYOUT_RESULT] = { "syscall_exit_", EVENT_SYSCALL_EXIT, {
		INT("ret", result.value), FIXED(result.message_bytes, -1) } },
	[LAYOUT_MESSAGES_RESULT] = { "syscall_exit_", EVENT_SYSCALL_EXIT, {
		INT("ret", result.value), INT("message_bytes", result.message_bytes) } },
	[LAYOUT_HARD_ENTER] = { "irq_handler_entry", EVENT_IRQ_ENTER, {
		IRQ("irq", IRQ_HARD), GLOSS("name", TEXT, text) } },
	[LAYOUT_HARD_EXIT] = { "irq_handler_exit", EVENT_IRQ_EXIT, {
		IRQ("irq", IRQ_HARD), GLOSS("ret", INT, state),
		BOOL("unhandled", irq.unhandled) } },
	[LAYOUT_SOFT_ENTER] = { "irq_softirq_entry", EVENT_IRQ_ENTER, { IRQ("vec", IRQ_SOFT) } },
	[LAYOUT_SOFT_EXIT] = { "irq_softirq_exit", EVENT_IRQ_EXIT, { IRQ("vec", IRQ_SOFT) } },
	[LAYOUT_VECTOR_ENTER] = { "tracetop_vector_entry", EVENT_IRQ_ENTER, {
		IRQ("vector", IRQ_VECTOR) } },
	[LAYOUT_VECTOR_EXIT] = { "tracetop_vector_exit", EVENT_IRQ_EXIT, {
		IRQ("vector", IRQ_VECTOR) } },

	[LAYOUT_FILE] = { "tracetop_file", EVENT_FILE, {
		INT("handle", file.handle), OWN("kind", INT, file.kind, FILE_KINDS),
		OWN("path", TEXT, file.path, 0) } },
	[LAYOUT_FD] = { "tracetop_fd", EVENT_FD, {
		OWN("op", INT, fd.op, FD_SET_CLOEXEC + 1), INT("pid", fd.pid), INT("fd", fd.fd),
		INT("other", fd.other), OWN("kind", INT, fd.kind, FILE_KINDS),
		BOOL("cloexec", fd.cloexec), OWN("path", TEXT, fd.path, 0) } },
	[LAYOUT_BLOCK_QUEUE] = { "block_rq_insert", EVENT_BLOCK_QUEUE, { BLOCK_OF_THREAD } },
	[LAYOUT_BLOCK_ISSUE] = { "block_rq_issue", EVENT_BLOCK_ISSUE, { BLOCK_OF_THREAD } },
	[LAYOUT_BLOCK_REQUEUE] = { "block_rq_requeue", EVENT_BLOCK_REQUEUE, { BLOCK } },
	[LAYOUT_BLOCK_MERGE] = { "block_rq_merge", EVENT_BLOCK_MERGE, { BLOCK_OF_THREAD } },
	[LAYOUT_BLOCK_COMPLETE] = { "block_rq_complete", EVENT_BLOCK_COMPLETE, { BLOCK } },

	[LAYOUT_APP] = { "tracetop_app", EVENT_APP, {
		INT("vpid", app.local_pid), INT("vtid", app.local_tid),
		OWN("procname", COMM, app.comm, 0), OWN("ip", HEX, app.ip, 0),
		INT("pid_ns", app.pid_ns), BOOL("foreign", app.foreign) } },
	[LAYOUT_TRACEPOINT] = { "tracetop_tracepoint", EVENT_TRACEPOINT, {
		INT("tid", task.tid), OWN("procname", COMM, task.comm, 0),
		INT("target_cpu", task.cpu) } },
	[LAYOUT_COUNTER] = { "tracetop_counter", EVENT_COUNTER, {
		SAMPLE("provider", TEXT, provider, 0), SAMPLE("name", TEXT, name, 1),
		SAMPLE("pid", INT, local_pid, 0), SAMPLE("value", INT, value, 0),
		SAMPLE("comm", TEXT, comm, 2), SAMPLE("gone", INT, gone, 2),
		SAMPLE("initial", INT, initial, 0), SAMPLE("created_ns", INT, created_ns, 0),
		SAMPLE("counter", HEX, id, 0) } },
};
/* clang-format on */
