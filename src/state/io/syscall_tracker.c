/* SPDX-License-Identifier: MIT */
#include "state/io/syscall_tracker.h"

#include "base/label.h"
#include "state/io/error_tracker.h"
#include "state/io/file_io.h"
#include "state/model/cpu_state.h"

#define ERRNO_LIMIT 4095
#define LINUX_EINTR 4
#define LINUX_MS_SYNC 4
/* ERESTARTSYS to ERESTART_RESTARTBLOCK, which the kernel never lets a program see. */
#define FIRST_RESTART_CODE 512
#define LAST_RESTART_CODE 516
/* The traits that ask for more than counting a result and a file's bytes. */
#define RARE_TRAITS (SYSCALL_SYNCS | SYSCALL_SUBMITS | SYSCALL_SIGRETURN)

struct syscall_state {
	struct tracker tracker;
	struct file_handles files;
};

static inline struct file_handles *files_of(void *self)
{
	return &((struct syscall_state *)self)->files;
}

static inline struct stat_entry *syscall_stat_entry(struct thread *thread,
						    const struct syscall_class *syscall)
{
	struct stat_entry *entry =
		stat_table_get_hinted(&thread->stats.stat_table, syscall->key,
				      &thread->syscall_rows[syscall->key % SYSCALL_HINTS]);

	if (G_UNLIKELY(!entry->label))
		entry->label = label_ref(syscall->name);
	return entry;
}

static inline __attribute__((always_inline)) void
enter_syscall(void *self, struct model *model, struct cpu *cpu, const struct event *event)
{
	const struct call *call = &event->call;
	const struct syscall_class *syscall = name_table_syscall(&model->names, call->id);
	struct thread *thread = cpu->current;

	if (G_UNLIKELY(!syscall || model->shed & CAPABILITY_SYSCALLS))
		return;
	if (G_UNLIKELY(!thread))
		thread = cpu_placeholder(model, cpu);
	if (G_UNLIKELY(thread->syscall.class || thread->syscall.in_file))
		open_syscall_drop(&thread->syscall);
	cpu_charge(cpu, model->now_ns);
	thread->syscall.class = syscall;
	thread->syscall.left = false;
	thread->syscall.start_ns = model->now_ns;
	thread->syscall.call = *call;
	thread->syscall.device = 0;
	thread->stats.counters.syscalls++;
	syscall_stat_entry(thread, syscall)->syscall.calls++;
	if (syscall->has_file)
		file_io_resolve(files_of(self), thread);
	cpu->device_irq_seen = false;
	cpu_enter_mode(cpu, &cpu->record.system_ns, &thread->stats.counters.system_ns);
}

/* False if the entry was missed, or if an exit and the next entry were. */
static inline bool ends_own_call(const struct model *model, const struct thread *thread,
				 uint16_t id)
{
	return thread->syscall.start_ns &&
	       (id == thread->syscall.call.id ||
		thread->syscall.class->traits.flags & SYSCALL_EXECS ||
		!name_table_syscall(&model->names, id) ||
		name_table_syscall(&model->names, id) == thread->syscall.class);
}

static bool is_error(int64_t value)
{
	return value < 0 && value >= -ERRNO_LIMIT;
}

static void count_error(struct model *model, struct thread *thread,
			const struct syscall_class *syscall, int64_t value)
{
	bool failure = errors_count(model, thread, syscall, (int)-value) != ERROR_ORDINARY;
	struct stat_entry *entry = syscall_stat_entry(thread, syscall);

	entry->syscall.errors++;
	entry->syscall.failures += failure;
	thread->stats.counters.syscall_errors++;
}

/*
 * A call that a signal interrupts ends with a restart code. The kernel then either makes the call
 * again, or has it fail with EINTR, which shows as the result of the handler's sigreturn.
 */
static G_GNUC_NO_INLINE void count_rare_result(struct model *model, struct thread *thread,
					       const struct syscall_class *syscall,
					       const struct call *call, int64_t value, uint64_t ns)
{
	struct thread_counters *counters = &thread->stats.counters;
	uint16_t flags = syscall->traits.flags;

	if (flags & SYSCALL_SIGRETURN) {
		const struct syscall_class *interrupted =
			g_steal_pointer(&thread->syscall.interrupted);

		if (interrupted && value == -LINUX_EINTR)
			count_error(model, thread, interrupted, value);
	} else if (value <= -FIRST_RESTART_CODE && value >= -LAST_RESTART_CODE) {
		thread->syscall.interrupted = syscall;
	} else if (is_error(value)) {
		count_error(model, thread, syscall, value);
	} else if (flags & SYSCALL_SUBMITS) {
		counters->async_submits += value;
	} else if (flags & SYSCALL_SYNCS && !syscall->has_file &&
		   !(flags & SYSCALL_MSYNC && call->has_args && !(call->args[2] & LINUX_MS_SYNC))) {
		counters->syncs++;
		counters->sync_ns += ns;
		counters->io_ns += ns;
	}
}

/* `entry` is the syscall's stat entry, and may move. */
static inline void count_result(struct model *model, struct thread *thread,
				const struct syscall_class *syscall, const struct call *call,
				struct stat_entry *entry, int64_t value, uint64_t ns)
{
	hist_add(&entry->time, ns);
	if (G_UNLIKELY(value < 0 || syscall->traits.flags & RARE_TRAITS))
		count_rare_result(model, thread, syscall, call, value, ns);
}

/* seccomp and ptrace refuse a call before the tracepoint of its entry, so only its exit is seen. */
static G_GNUC_NO_INLINE void count_refused(struct model *model, struct thread *thread,
					   const struct event *exit)
{
	const struct syscall_class *syscall = name_table_syscall(&model->names, exit->result.id);

	if (!syscall || !is_error(exit->result.value))
		return;
	thread->stats.counters.syscalls++;
	syscall_stat_entry(thread, syscall)->syscall.calls++;
	count_error(model, thread, syscall, exit->result.value);
}

static inline void leave_call(struct cpu *cpu, struct thread *thread)
{
	thread->syscall.class = NULL;
	thread->syscall.start_ns = 0;
	thread->syscall.left = true;
	thread->early_wake_ns = 0;
	cpu_enter_mode(cpu, &cpu->record.user_ns, &thread->stats.counters.user_ns);
}

static inline __attribute__((always_inline)) void exit_syscall(struct model *model, struct cpu *cpu,
							       const struct event *event)
{
	if (G_UNLIKELY(model->shed & CAPABILITY_SYSCALLS))
		return;

	struct thread *thread = G_LIKELY(cpu->current) ? cpu->current : cpu_placeholder(model, cpu);
	const struct syscall_class *syscall = thread->syscall.class;

	/* With no entry, the thread has been in the kernel since its CPU was last charged. */
	if (G_UNLIKELY(!syscall))
		cpu_enter_mode(cpu, &cpu->record.system_ns, &thread->stats.counters.system_ns);
	cpu_charge(cpu, model->now_ns);
	if (G_UNLIKELY(!syscall || !ends_own_call(model, thread, event->result.id))) {
		if (thread->syscall.left)
			count_refused(model, thread, event);
		open_syscall_drop(&thread->syscall);
	} else {
		uint64_t ns = model->now_ns - thread->syscall.start_ns;

		count_result(model, thread, syscall, &thread->syscall.call,
			     syscall_stat_entry(thread, syscall), event->result.value, ns);
		if (syscall->has_file)
			file_io_count(thread, event, ns);
	}
	leave_call(cpu, thread);
}

/*
 * Takes an entry and the exit after it at once. Returns false, having done nothing, if it cannot.
 */
static inline bool take_pair(void *self, struct model *model, struct cpu *cpu,
			     const struct event *enter)
{
	const struct syscall_class *syscall = name_table_syscall(&model->names, enter->call.id);
	const struct event *exit = enter + 1;
	struct thread *thread = cpu->current;

	if (G_UNLIKELY(!syscall || !thread || thread->syscall.class || cpu->irq_depth ||
		       model->shed & CAPABILITY_SYSCALLS || exit->result.id != enter->call.id ||
		       exit->result.value < 0 || !model->now_ns || exit->time_ns < model->now_ns))
		return false;

	uint64_t ns = exit->time_ns - model->now_ns;

	cpu_charge(cpu, model->now_ns);
	cpu->charged_ns = model->now_ns = exit->time_ns;
	cpu->record.system_ns += ns;
	cpu->device_irq_seen = false;
	thread->stats.counters.system_ns += ns;
	thread->stats.counters.syscalls++;
	leave_call(cpu, thread);

	struct stat_entry *entry = syscall_stat_entry(thread, syscall);

	entry->syscall.calls++;
	count_result(model, thread, syscall, &enter->call, entry, exit->result.value, ns);
	if (syscall->has_file)
		file_io_count_pair(files_of(self), thread, syscall, enter, ns);
	return true;
}

bool syscall_tracker_take(void *self, struct model *model, struct cpu *cpu,
			  const struct event *event, const struct event *end)
{
	if (event->type == EVENT_SYSCALL_EXIT) {
		exit_syscall(model, cpu, event);
		return false;
	}
	/* Most syscalls end before anything else happens. */
	if (event + 1 < end && event[1].type == EVENT_SYSCALL_EXIT && event[1].cpu == event->cpu &&
	    !event[1].flags && take_pair(self, model, cpu, event))
		return true;
	enter_syscall(self, model, cpu, event);
	return false;
}

static void on_enter_syscall(void *self, struct cpu *cpu, const struct event *event)
{
	enter_syscall(self, tracker_model(self), cpu, event);
}

static void on_exit_syscall(void *self, struct cpu *cpu, const struct event *event)
{
	exit_syscall(tracker_model(self), cpu, event);
}

static void on_file(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	tracker_model(self)->left_out[LEFT_OUT_FILES] +=
		!file_handles_define(files_of(self), event);
}

static void on_sleep(void *self, struct cpu *cpu, const struct event *event)
{
	if (!cpu->current || !tracker_model(self)->syscalls_untraced)
		return;

	struct open_syscall *syscall = &cpu->current->syscall;

	open_syscall_drop(syscall);
	syscall->futex = event->sleep.futex;
	syscall->in_file = open_file_ref(intmap_get(&files_of(self)->by_handle, event->sleep.file));
}

static void on_async_io(void *self, struct cpu *cpu, const struct event *event)
{
	struct model *model = tracker_model(self);
	struct thread *thread =
		event->async_io.tid ? thread_find(model, event->async_io.tid) : cpu->current;

	if (!thread || model->shed & CAPABILITY_SYSCALLS)
		return;
	thread_touch(model, thread);
	file_io_count_async(files_of(self), thread, event);
}

static void clear(void *self)
{
	file_handles_clear(files_of(self));
}

const struct tracker_ops syscall_tracker = {
	.size = sizeof(struct syscall_state),
	.events =
		(const struct subscription[]){
			{ EVENT_SYSCALL_ENTER, on_enter_syscall, CPU_REQUIRED },
			{ EVENT_SYSCALL_EXIT, on_exit_syscall, CPU_REQUIRED },
			{ EVENT_ASYNC_IO, on_async_io, CPU_REQUIRED },
			{ EVENT_SLEEP, on_sleep, CPU_REQUIRED },
			{ EVENT_FILE, on_file, CPU_OPTIONAL },
			{ 0 },
		},
	.clear = clear,
};
