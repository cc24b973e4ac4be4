/* SPDX-License-Identifier: MIT */
/* Syscalls: their counts and times, and what a sleep inside one means. */
#include <inttypes.h>

#include "state/io/files.h"
#include "state/snapshot/totals.h"

#define ERRNO_LIMIT 4095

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

void calls_free_syscall(void *syscall)
{
	label_unref(((struct syscall *)syscall)->name);
	g_free(syscall);
}

/* Ids of several ABIs share one name, and so one row. */
void calls_name(struct state *state, uint64_t id, const char *name)
{
	struct syscall *syscall = g_hash_table_lookup(state->syscalls_by_name, name);
	guint count = g_hash_table_size(state->syscalls_by_name);

	if (id >= SYSCALL_ID_LIMIT || (!syscall && count >= 2 * SYSCALL_ID_LIMIT))
		return;
	if (!syscall) {
		syscall = g_new0(struct syscall, 1);
		syscall->key = stat_key(STAT_SYSCALL, 0, count);
		syscall->name = label_new(name);
		syscall->traits = syscall_traits_of(name);
		syscall->has_file = syscall->traits.in_arg != SYSCALL_NO_FD ||
				    syscall->traits.out_arg != SYSCALL_NO_FD;
		g_hash_table_insert(state->syscalls_by_name, syscall->name, syscall);
	}
	state->syscalls[id] = syscall;
}

static inline struct stat_entry *syscall_stat_entry(struct thread *thread,
						    const struct syscall *syscall)
{
	struct stat_entry *stat_entry =
		stat_table_get_hinted(&thread->stats.stat_table, syscall->key,
				      &thread->call_rows[syscall->key % CALL_HINTS]);

	if (G_UNLIKELY(!stat_entry->label))
		stat_entry->label = label_ref(syscall->name);
	return stat_entry;
}

/* The idle task makes no syscalls, so somebody else is on this CPU. */
static struct thread *unknown_caller(struct state *state, struct cpu *cpu)
{
	if (cpu->known)
		cpu_forget(state, cpu);
	if (!cpu->stand_in) {
		cpu->stand_in = thread_new(state, ID_UNKNOWN, state->now_ns);
		/* It has no time of its own: that is the CPU's unknown time. */
		cpu->stand_in->state = STATE_RUNNING;
		cpu->stand_in->cpu = cpu->record.cpu;
	}
	return cpu->stand_in;
}

void call_drop(struct thread *thread)
{
	thread->syscall = NULL;
	thread->call_start_ns = 0;
	thread->left_call = false;
	if (thread->in_file || thread->out_file)
		files_release(thread);
}

void call_enter(struct state *state, struct cpu *cpu, const struct call *call)
{
	const struct syscall *syscall = syscall_by_id(state, call->id);
	struct thread *thread = cpu->current;

	if (G_UNLIKELY(!syscall || state->shed & CAPABILITY_SYSCALLS))
		return;
	if (G_UNLIKELY(!thread))
		thread = unknown_caller(state, cpu);
	if (G_UNLIKELY(thread->syscall))
		call_drop(thread);
	cpu_charge(cpu, state->now_ns);
	thread->syscall = syscall;
	thread->left_call = false;
	thread->call_start_ns = state->now_ns;
	thread->call = *call;
	thread->stats.counters.syscalls++;
	syscall_stat_entry(thread, syscall)->syscall.calls++;
	if (syscall->has_file)
		files_resolve(state, thread);
	cpu->device_irq_seen = false;
	cpu_enter_mode(cpu, &cpu->record.system_ns, &thread->stats.counters.system_ns);
}

/* Not if its entry was missed, or this exit and the next entry were. */
static inline bool ends_own_call(const struct state *state, const struct thread *thread,
				 uint16_t id)
{
	return thread->call_start_ns && (id == thread->call.id || !syscall_by_id(state, id) ||
					 syscall_by_id(state, id) == thread->syscall);
}

static inline void count_result(struct thread *thread, struct stat_entry *stat_entry, int64_t value,
				uint64_t ns)
{
	bool failed = value < 0 && value >= -ERRNO_LIMIT;

	stat_entry->syscall.errors += failed;
	thread->stats.counters.syscall_errors += failed;
	hist_add(&stat_entry->time, ns);
}

static inline void leave_call(struct cpu *cpu, struct thread *thread)
{
	thread->syscall = NULL;
	thread->call_start_ns = 0;
	thread->left_call = true;
	thread->early_wake_ns = 0;
	cpu_enter_mode(cpu, &cpu->record.user_ns, &thread->stats.counters.user_ns);
}

void call_exit(struct state *state, struct cpu *cpu, const struct event *event)
{
	if (G_UNLIKELY(state->shed & CAPABILITY_SYSCALLS))
		return;

	struct thread *thread = G_LIKELY(cpu->current) ? cpu->current : unknown_caller(state, cpu);
	const struct syscall *syscall = thread->syscall;

	/* Without an entry it was still in the kernel, but nothing says for how long. */
	if (G_UNLIKELY(!syscall))
		cpu_enter_mode(cpu, &cpu->record.system_ns, &thread->stats.counters.system_ns);
	cpu_charge(cpu, state->now_ns);
	if (G_UNLIKELY(!syscall || !ends_own_call(state, thread, event->result.id))) {
		call_drop(thread);
	} else {
		uint64_t ns = state->now_ns - thread->call_start_ns;

		count_result(thread, syscall_stat_entry(thread, syscall), event->result.value, ns);
		if (syscall->has_file)
			files_count(thread, event, ns);
	}
	leave_call(cpu, thread);
}

bool call_whole(struct state *state, struct cpu *cpu, const struct event *entry)
{
	const struct syscall *syscall = syscall_by_id(state, entry->call.id);
	const struct event *exit = entry + 1;
	struct thread *thread = cpu->current;

	if (G_UNLIKELY(!syscall || !thread || thread->syscall || cpu->irq_depth ||
		       state->shed & CAPABILITY_SYSCALLS || exit->result.id != entry->call.id ||
		       !state->now_ns || exit->time_ns < state->now_ns))
		return false;

	uint64_t ns = exit->time_ns - state->now_ns;

	cpu_charge(cpu, state->now_ns);
	cpu->charged_ns = state->now_ns = exit->time_ns;
	cpu->record.system_ns += ns;
	cpu->device_irq_seen = false;
	thread->stats.counters.system_ns += ns;
	thread->stats.counters.syscalls++;
	leave_call(cpu, thread);

	struct stat_entry *stat_entry = syscall_stat_entry(thread, syscall);

	stat_entry->syscall.calls++;
	count_result(thread, stat_entry, exit->result.value, ns);
	if (syscall->has_file)
		files_count_whole(state, thread, syscall, entry, ns);
	return true;
}

void calls_adopt(struct state *state, struct cpu *cpu, struct thread *thread)
{
	struct thread *stand_in = g_steal_pointer(&cpu->stand_in);

	if (!stand_in)
		return;
	if (!thread) {
		thread_mark_exited(state, stand_in);
		return;
	}
	thread_stats_merge(&thread->stats, &stand_in->stats, STAT_ALL);
	if (stand_in->total)
		thread_stats_merge(totals_stats(thread), stand_in->total, STAT_ALL);
	call_drop(thread);
	thread->syscall = stand_in->syscall;
	thread->call = stand_in->call;
	thread->call_start_ns = stand_in->call_start_ns;
	thread->in_file = g_steal_pointer(&stand_in->in_file);
	thread->out_file = g_steal_pointer(&stand_in->out_file);
	thread_free(state, stand_in);
}

/* A mutex waits with plain FUTEX_WAIT for "contended"; condition variables and pools do not. */
static bool futex_is_lock(const int32_t args[2])
{
	int command = args[0] & FUTEX_COMMAND_MASK;

	if (command == FUTEX_WAIT)
		return args[1] == MUTEX_CONTENDED ||
		       ((uint32_t)args[1] & FUTEX_WAITERS && args[1] < -255);
	return command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2;
}

static bool waits_for_lock(const struct syscall *syscall, const int32_t args[2])
{
	if (syscall->traits.flags & SYSCALL_FUTEX)
		return futex_is_lock(args);
	return syscall->traits.flags & SYSCALL_FCNTL &&
	       (args[0] == FCNTL_SETLKW || args[0] == FCNTL_SETLKW64 ||
		args[0] == FCNTL_OFD_SETLKW);
}

enum reason call_sleep_reason(struct state *state, struct thread *thread,
			      const struct switch_event *sw)
{
	const struct syscall *syscall = thread->syscall;
	bool blocked = sw->prev_state == TASK_BLOCKED;
	bool own = syscall && thread->call_start_ns;
	enum reason fallback = sw->flags & SWITCH_IOWAIT ? REASON_DISK : REASON_OTHER;

	if (thread->identity.kernel)
		return fallback;
	if (sw->syscall == SYSCALL_NONE)
		return REASON_FAULT;
	/* On its way back to user code, its registers still name the syscall that it has left. */
	if (thread->left_call && sw->syscall != SYSCALL_UNKNOWN)
		return fallback;
	if (!own && sw->syscall != SYSCALL_UNKNOWN) {
		syscall = syscall_by_id(state, sw->syscall);
		/* It entered before the capture, and is in the kernel until its exit. */
		if (state->capabilities & CAPABILITY_SYSCALLS)
			thread->syscall = syscall;
	}
	if (!syscall)
		return blocked && thread->left_call ? REASON_FAULT : fallback;
	if (fallback == REASON_DISK)
		return REASON_DISK;

	enum reason reason = syscall->traits.reason;

	if (syscall->has_file) {
		enum file_kind kind = own ? files_kind_of_call(thread, blocked) : sw->file_kind;

		if (kind == FILE_PIPE)
			return REASON_PIPE;
		if (kind == FILE_SOCKET)
			return REASON_NETWORK;
		return kind == FILE_REGULAR && blocked ? REASON_DISK : reason;
	}
	if (waits_for_lock(syscall,
			   own && thread->call.has_args ? &thread->call.args[1] : sw->args))
		return REASON_LOCK;
	/* These sleep interruptibly for their own reason; anything else is on the way there. */
	if (blocked && reason != REASON_DISK && reason != REASON_CHILD)
		return REASON_OTHER;
	return reason;
}

void calls_take_stack(struct state *state, struct cpu *cpu, const struct event *event)
{
	struct thread *thread = event->stack.tid ? thread_find(state, event->stack.tid)
				: cpu		 ? cpu->current
						 : NULL;

	if (!thread || !event->stack.depth ||
	    (event->stack.tid && thread->state != STATE_SLEEPING && thread->state != STATE_BLOCKED))
		return;

	g_autoptr(GString) text = g_string_new(NULL);

	for (uint32_t i = 0; i < event->stack.depth; i++)
		g_string_append_printf(text, "%s%" PRIx64, i ? " " : "", event->stack.addresses[i]);
	thread_touch(state, thread);
	thread_charge(state, thread);
	label_take(&state->stack, label_new(text->str));
	state->stack_owner = thread;
}

struct stat_entry *calls_stack_stat_entry(struct state *state, struct thread *thread)
{
	struct stat_entry *stat_entry = stat_table_get(
		&thread->stats.stat_table, stat_key(STAT_STACK, 0, g_str_hash(state->stack)));

	if (!stat_entry->label)
		stat_entry->label = label_ref(state->stack);
	return stat_entry;
}
