/* SPDX-License-Identifier: MIT */
/* The records about syscalls, and what they do to fds. */
#include <sched.h>

#include "ingest/perf/decoder.h"

#define CLOSE_RANGE_ONLY_MARKS 4 /* CLOSE_RANGE_CLOEXEC */

static uint32_t use_fd(struct decoder *decoder, const struct record *record, int32_t fd,
		       enum file_kind kind)
{
	struct fd_user user = { tasks_fds(&decoder->tasks, record->task), record->task->local_tid,
				record->cpu, record->time_ns };

	/* A CPU whose records are missing may be closing it. */
	return decoder->lossy_cpus ? 0 : fds_use(&user, fd, kind);
}

static const struct call_kind *find_kind(struct decoder *decoder, const struct record *record)
{
	bool compat = probes_is_compat(&decoder->probes, record->raw, record->task->args);
	int number = record_number(record, 0);
	const struct call_kind *kind = call_kind_usual(&decoder->calls, compat, number);
	char *name = NULL;

	if (G_LIKELY(kind))
		return kind;
	kind = call_kind_unusual(&decoder->calls, compat, number, &name);
	if (name)
		decoder_name(decoder, record, NAME_SYSCALL, kind->id, name);
	return kind;
}

static void unshare_fds(struct decoder *decoder, struct task *task)
{
	struct fd_map *shared = tasks_fds(&decoder->tasks, task);

	tasks_set_fds(&decoder->tasks, task, fd_map_new(&decoder->fds, shared));
}

/* An fd counts as gone from the entry, since the kernel may drop it at any time after that. */
static void close_fds(struct decoder *decoder, struct task *task)
{
	const int32_t *args = task->args;

	if (task->call->role == ROLE_CLOSE_RANGE && args[2] & 2 /* CLOSE_RANGE_UNSHARE */)
		unshare_fds(decoder, task);

	struct fd_map *table = tasks_fds(&decoder->tasks, task);

	if (task->call->role == ROLE_CLOSE)
		fd_map_close(table, args[0], args[0]);
	else if (task->call->role == ROLE_CLOSE_RANGE && !(args[2] & CLOSE_RANGE_ONLY_MARKS))
		fd_map_close(table, args[0], args[1]);
	else if (task->call->role == ROLE_DUP_TO && args[0] != args[1])
		fd_map_close(table, args[1], args[1]);
}

void decode_syscall_enter(struct decoder *decoder, const struct record *record)
{
	struct task *task = record->task;
	struct slot arg = record->probe->slots[1];

	if (!task || !decoder->syscalls)
		return;
	arg.size /= 6;
	for (size_t i = 0; i < G_N_ELEMENTS(task->args); i++, arg.offset += arg.size)
		task->args[i] = slot_unsigned(arg, record->raw.data);
	task->call = find_kind(decoder, record);

	struct syscall_traits traits = task->call->traits;
	enum file_kind kind = traits.reason == REASON_NETWORK ? FILE_SOCKET : FILE_UNKNOWN;
	struct call call = { .id = task->call->id, .has_args = true };

	memcpy(call.args, task->args, sizeof(call.args));
	if (traits.in_arg != SYSCALL_NO_FD)
		call.in_file = use_fd(decoder, record, call.args[traits.in_arg], kind);
	if (traits.out_arg != SYSCALL_NO_FD)
		call.out_file = use_fd(decoder, record, call.args[traits.out_arg], kind);
	if (task->call->role)
		close_fds(decoder, task);
	record_push(decoder, record, EVENT_SYSCALL_ENTER)->call = call;
}

static void follow_success(struct decoder *decoder, const struct record *record, int32_t result)
{
	struct task *task = record->task;
	struct fd_map *table = tasks_fds(&decoder->tasks, task);

	switch (task->call->role) {
	case ROLE_OPEN:
	case ROLE_SOCKET:
		/* Looked up now, it has its path even if it is closed right after its first use. */
		fd_map_close(table, result, result);
		use_fd(decoder, record, result,
		       task->call->role == ROLE_SOCKET ? FILE_SOCKET : FILE_UNKNOWN);
		break;
	case ROLE_DUP:
	case ROLE_DUP_TO:
		if (result == task->args[0])
			break;
		fd_map_dup(table, task->args[0], result);
		use_fd(decoder, record, result, FILE_UNKNOWN);
		break;
	case ROLE_UNSHARE:
		if (task->args[0] & CLONE_FILES)
			unshare_fds(decoder, task);
		break;
	case ROLE_URING:
		fd_map_doubt(table);
		break;
	default:
		break;
	}
}

void decode_syscall_exit(struct decoder *decoder, const struct record *record)
{
	struct task *task = record->task;

	if (!task || !decoder->syscalls)
		return;

	struct event *event = record_push(decoder, record, EVENT_SYSCALL_EXIT);

	event->result.id = task->call ? task->call->id : SYSCALL_UNKNOWN;
	event->result.value = record_number(record, 0);
	event->result.message_bytes = -1;
	if (task->call && event->result.value >= 0) {
		decoder->fds.renames += !!(task->call->traits.flags & SYSCALL_RENAMES);
		if (task->call->role)
			follow_success(decoder, record, event->result.value);
	}
	task->call = NULL;
}
