/* SPDX-License-Identifier: MIT */
#include "state/io/sleep_reason.h"

#include "state/io/disk_tracker.h"

/* The kernel's numbers, whatever this machine's are. */
#define FUTEX_COMMAND_MASK 0x7f
#define FUTEX_WAIT 0
#define FUTEX_LOCK_PI 6
#define FUTEX_LOCK_PI2 13
#define FUTEX_WAITERS 0x80000000U
#define MUTEX_CONTENDED 2
#define FCNTL_SETLKW 7
#define FCNTL_SETLKW64 14
#define FCNTL_OFD_SETLKW 38

/* A mutex waits with plain FUTEX_WAIT for "contended"; condition variables and pools do not. */
static bool futex_is_lock(const int32_t args[2])
{
	int command = args[0] & FUTEX_COMMAND_MASK;

	if (command == FUTEX_WAIT)
		return args[1] == MUTEX_CONTENDED ||
		       ((uint32_t)args[1] & FUTEX_WAITERS && args[1] < -255);
	return command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2;
}

static bool waits_for_lock(const struct syscall_class *syscall, const int32_t args[2])
{
	if (syscall->traits.flags & SYSCALL_FUTEX)
		return futex_is_lock(args);
	return syscall->traits.flags & SYSCALL_FCNTL &&
	       (args[0] == FCNTL_SETLKW || args[0] == FCNTL_SETLKW64 ||
		args[0] == FCNTL_OFD_SETLKW);
}

static enum reason find_reason(struct model *model, struct thread *thread,
			       const struct switch_event *sw)
{
	const struct syscall_class *syscall = thread->syscall.class;
	bool blocked = sw->prev_state == TASK_BLOCKED;
	bool own = syscall && thread->syscall.start_ns;
	enum reason fallback = sw->flags & SWITCH_IOWAIT ? REASON_DISK : REASON_OTHER;

	if (thread->task.kernel)
		return fallback;
	if (sw->syscall == SYSCALL_NONE)
		return REASON_FAULT;
	/* On its way back to user code, its registers still name the syscall that it has left. */
	if (thread->syscall.left && sw->syscall != SYSCALL_UNKNOWN)
		return fallback;
	if (!own && sw->syscall != SYSCALL_UNKNOWN) {
		syscall = name_table_syscall(&model->names, sw->syscall);
		/* It entered before the capture, and is in the kernel until its exit. */
		if (model->capabilities & CAPABILITY_SYSCALLS)
			thread->syscall.class = syscall;
	}
	if (!syscall)
		return blocked && thread->syscall.left ? REASON_FAULT : fallback;
	/* io_uring_enter sets iowait for any pending request, such as one on an idle socket. */
	if (fallback == REASON_DISK && (blocked || syscall->traits.reason != REASON_POLL ||
					disk_tracker_has_requests(model, thread)))
		return REASON_DISK;

	enum reason reason = syscall->traits.reason;

	if (syscall->traits.flags & SYSCALL_RESUMES && thread->syscall.resumed_reason)
		reason = thread->syscall.resumed_reason;

	if (syscall->has_file) {
		const struct open_file *file = open_syscall_file(&thread->syscall, blocked);
		enum file_kind kind = !own ? sw->file_kind : file ? file->kind : FILE_UNKNOWN;

		if (kind == FILE_PIPE)
			return REASON_PIPE;
		if (kind == FILE_SOCKET)
			return REASON_NETWORK;
		return kind == FILE_REGULAR && blocked ? REASON_DISK : reason;
	}
	if (waits_for_lock(syscall, own && thread->syscall.call.has_args
					    ? &thread->syscall.call.args[1]
					    : sw->args))
		return REASON_LOCK;
	/* These syscalls' own sleeps are interruptible, so a block in one has another cause. */
	if (blocked && reason != REASON_DISK && reason != REASON_CHILD)
		return REASON_OTHER;
	return reason;
}

enum reason sleep_reason(struct model *model, struct thread *thread, const struct switch_event *sw)
{
	enum reason reason = find_reason(model, thread, sw);

	if (reason == REASON_TIMER || reason == REASON_POLL || reason == REASON_FUTEX ||
	    reason == REASON_LOCK)
		thread->syscall.resumed_reason = reason;
	return reason;
}
