/* SPDX-License-Identifier: MIT */
/* Decodes the raw_syscalls tracepoints, and applies each call to the thread's fd table. */
#include <sched.h>

#include "ingest/perf/perf_decoder.h"

#define CLOSE_RANGE_ONLY_MARKS 4 /* CLOSE_RANGE_CLOEXEC */

static uint32_t use_fd(struct perf_decoder *decoder, const struct perf_record *record, int32_t fd,
		       enum file_kind kind)
{
	struct perf_fd_use user = { perf_thread_fds(&decoder->threads, record->thread),
				    record->thread->local_tid, record->cpu, record->time_ns };

	/* While a CPU is losing records, the fd may have been closed there unseen. */
	return decoder->lossy_cpus ? 0 : perf_files_handle(&user, fd, kind);
}

static int32_t syscall_arg(const struct perf_record *record, unsigned int index)
{
	struct raw_field arg = record->probe->fields[1];

	arg.size /= 6;
	arg.offset += index * arg.size;
	return raw_field_unsigned(arg, record->raw.data);
}

static const struct perf_syscall *lookup_syscall(struct perf_decoder *decoder,
						 const struct perf_record *record, int number)
{
	bool compat = record->thread->compat;
	const struct perf_syscall *call = perf_syscalls_find(&decoder->calls, compat, number);
	char *name = NULL;

	if (G_LIKELY(call))
		return call;
	call = perf_syscalls_find_high(&decoder->calls, compat, number, &name);
	if (name)
		perf_decoder_push_name(decoder, record, NAME_SYSCALL, call->id, name);
	return call;
}

static void unshare_fds(struct perf_decoder *decoder, struct perf_thread *thread)
{
	struct fd_table *shared = perf_thread_fds(&decoder->threads, thread);

	perf_thread_set_fds(&decoder->threads, thread, perf_files_copy_table(shared));
}

/* Runs at the syscall's entry, since the kernel may close the fd at any time after that. */
static void close_fds(struct perf_decoder *decoder, struct perf_thread *thread)
{
	const int32_t *args = thread->args;

	if (thread->call->fd_effect == EFFECT_CLOSE_RANGE && args[2] & 2 /* CLOSE_RANGE_UNSHARE */)
		unshare_fds(decoder, thread);

	struct fd_table *table = perf_thread_fds(&decoder->threads, thread);

	if (thread->call->fd_effect == EFFECT_CLOSE)
		fd_table_close(table, args[0], args[0]);
	else if (thread->call->fd_effect == EFFECT_CLOSE_RANGE &&
		 !(args[2] & CLOSE_RANGE_ONLY_MARKS))
		fd_table_close(table, args[0], args[1]);
	else if (thread->call->fd_effect == EFFECT_DUP_TO && args[0] != args[1])
		fd_table_close(table, args[1], args[1]);
}

/* socketcall's real arguments are in the caller's memory, which no tracepoint shows. */
static void enter_without_args(struct perf_decoder *decoder, const struct perf_record *record,
			       const struct perf_syscall *syscall)
{
	struct call call = { .id = syscall->id };

	if (syscall->traits.in_arg != SYSCALL_NO_FD)
		call.in_file = perf_files_unknown_socket(&decoder->files, record->time_ns);
	if (syscall->traits.out_arg != SYSCALL_NO_FD)
		call.out_file = perf_files_unknown_socket(&decoder->files, record->time_ns);
	record->thread->call = syscall;
	record_push(decoder, record, EVENT_SYSCALL_ENTER)->call = call;
}

void perf_decode_syscall_enter(struct perf_decoder *decoder, const struct perf_record *record)
{
	struct perf_thread *thread = record->thread;

	if (!thread || !decoder->syscalls)
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(thread->args); i++)
		thread->args[i] = syscall_arg(record, i);
	thread->compat = perf_probes_is_compat(&decoder->probes, record->raw, thread->args);
	thread->has_abi = true;
	thread->call = lookup_syscall(decoder, record, record_number(record, 0));

	struct syscall_traits traits = thread->call->traits;
	int sub_call = syscall_sub_call(traits, thread->args[0]);

	thread->peeks =
		traits.flags_arg >= 0 && syscall_arg(record, traits.flags_arg) & SYSCALL_PEEK_FLAGS;
	if (G_UNLIKELY(sub_call >= 0)) {
		enter_without_args(decoder, record, lookup_syscall(decoder, record, sub_call));
		return;
	}

	enum file_kind kind = traits.reason == REASON_NETWORK ? FILE_SOCKET : FILE_UNKNOWN;
	struct call call = { .id = thread->call->id, .has_args = true };

	memcpy(call.args, thread->args, sizeof(call.args));
	if (traits.in_arg != SYSCALL_NO_FD)
		call.in_file = use_fd(decoder, record, call.args[traits.in_arg], kind);
	if (traits.out_arg != SYSCALL_NO_FD)
		call.out_file = use_fd(decoder, record, call.args[traits.out_arg], kind);
	if (thread->call->fd_effect)
		close_fds(decoder, thread);
	record_push(decoder, record, EVENT_SYSCALL_ENTER)->call = call;
}

static void apply_fd_effect(struct perf_decoder *decoder, const struct perf_record *record,
			    int32_t result)
{
	struct perf_thread *thread = record->thread;
	struct fd_table *table = perf_thread_fds(&decoder->threads, thread);

	switch (thread->call->fd_effect) {
	case EFFECT_OPEN:
	case EFFECT_SOCKET:
		/*
		 * Start the look-up now, so that the path is known even if the fd is soon closed.
		 */
		fd_table_close(table, result, result);
		use_fd(decoder, record, result,
		       thread->call->fd_effect == EFFECT_SOCKET ? FILE_SOCKET : FILE_UNKNOWN);
		break;
	case EFFECT_DUP:
	case EFFECT_DUP_TO:
		if (result == thread->args[0])
			break;
		fd_table_set(table, result, fd_table_get(table, thread->args[0]), false);
		use_fd(decoder, record, result, FILE_UNKNOWN);
		break;
	case EFFECT_UNSHARE:
		if (thread->args[0] & CLONE_FILES)
			unshare_fds(decoder, thread);
		break;
	case EFFECT_URING:
		table->generation++;
		break;
	default:
		break;
	}
}

/* For an exit without an entry: a call that seccomp refused, or a new child's return from fork. */
static uint16_t id_at_exit(struct perf_decoder *decoder, const struct perf_record *record)
{
	int number = record_number(record, 1);

	return number < 0 || !record->thread->has_abi ? SYSCALL_UNKNOWN
						      : lookup_syscall(decoder, record, number)->id;
}

void perf_decode_syscall_exit(struct perf_decoder *decoder, const struct perf_record *record)
{
	struct perf_thread *thread = record->thread;

	if (!thread || !decoder->syscalls)
		return;

	uint16_t id = thread->call ? thread->call->id : id_at_exit(decoder, record);
	struct event *event = record_push(decoder, record, EVENT_SYSCALL_EXIT);

	event->result.id = id;
	event->result.value = record_number(record, 0);
	event->result.message_bytes = thread->call && thread->peeks ? 0 : -1;
	if (thread->call && event->result.value >= 0) {
		decoder->files.renames += !!(thread->call->traits.flags & SYSCALL_RENAMES);
		if (thread->call->fd_effect)
			apply_fd_effect(decoder, record, event->result.value);
	}
	thread->call = NULL;
}
