/* SPDX-License-Identifier: MIT */
#include "state/exits/exit_tracker.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/compare.h"
#include "base/label.h"
#include "state/exits/exit_list.h"
#include "state/exits/restarts.h"
#include "state/io/error_tracker.h"
#include "state/model/cpu_state.h"

#define INTERVAL_EXIT_LIMIT 100
#define TOTAL_EXIT_LIMIT 1000

/* What is known so far of how a process will end. */
struct ending {
	bool has_status;
	bool described;
	bool all_exiting; /* its last thread has begun to exit */
	bool start_seen;
	uint64_t start_ns; /* these two are its leader's, which may exit long before it ends */
	int status;
	uint64_t exiting_ns; /* when the latest of its threads did */
	int signal; /* the latest that could end it, and who sent that */
	struct actor sender;
	struct actor parent; /* at its fork, since that may end first */
	uint64_t removed_run_ns; /* of its threads that have left the model */

	/* One of COMMAND's processes is at work while it lives and has no live child. */
	bool counted;
	uint32_t children;
	int32_t parent_pid;
	uint64_t alone_ns;
	uint64_t longest_alone_ns;
	uint64_t longest_alone_since_ns;
};

struct exit_state {
	struct tracker tracker;
	struct intmap endings; /* by the address of the process */
	struct restarts restarts;
	GPtrArray *unlisted; /* new exits, which are listed in the order of their ends */
	struct exit_list interval;
	struct exit_list totals;
	struct intmap at_work; /* a set of endings, by their address */
	uint64_t at_work_since_ns;
};

static struct ending *find_ending(const struct exit_state *state, const struct process *process)
{
	return intmap_get(&state->endings, (uintptr_t)process);
}

static struct ending *ending_of(struct exit_state *state, const struct process *process)
{
	struct ending *ending = find_ending(state, process);

	if (!ending) {
		ending = g_new0(struct ending, 1);
		ending->sender = ending->parent = actor_none();
		intmap_put(&state->endings, (uintptr_t)process, ending);
	}
	return ending;
}

/* ---- When only one process was at work ---- */

static void update_at_work(struct exit_state *state, struct ending *ending)
{
	uint64_t now_ns = state->tracker.model->now_ns, ns = now_ns - state->at_work_since_ns;
	bool works = ending->counted && !ending->children;

	if (works == !!intmap_get(&state->at_work, (uintptr_t)ending))
		return;
	if (state->at_work.count == 1) {
		intmap_for_each(entry, &state->at_work) {
			struct ending *sole = entry->value;

			sole->alone_ns += ns;
			if (ns > sole->longest_alone_ns) {
				sole->longest_alone_ns = ns;
				sole->longest_alone_since_ns = state->at_work_since_ns;
			}
		}
	}
	state->at_work_since_ns = now_ns;
	if (works)
		intmap_put(&state->at_work, (uintptr_t)ending, ending);
	else
		intmap_remove(&state->at_work, (uintptr_t)ending);
}

static void set_counted(struct exit_state *state, struct ending *ending, bool counted)
{
	struct ending *parent =
		find_ending(state, process_find(state->tracker.model, ending->parent_pid));

	if (ending->counted == counted)
		return;
	ending->counted = counted;
	if (parent && (counted || parent->children)) {
		parent->children += counted ? 1 : -1;
		update_at_work(state, parent);
	}
	update_at_work(state, ending);
}

static void count_if_of_command(struct exit_state *state, const struct thread *thread)
{
	if (!state->tracker.model->config.select_command || !thread->identity.selected)
		return;

	struct ending *ending = ending_of(state, thread_process(thread));

	if (!ending->counted)
		ending->parent_pid = thread_process(thread)->group.ppid;
	set_counted(state, ending, true);
}

/* ---- Events ---- */

static void on_fork(void *self, struct cpu *cpu, const struct event *event)
{
	const struct thread *child = thread_find(tracker_model(self), event->thread->tid);

	if (!child || child->task.kernel || !cpu->current ||
	    !thread_starts_process(child, cpu->current))
		return;
	ending_of(self, thread_process(child))->parent = actor_of_process(
		process_find(tracker_model(self), thread_process(child)->group.ppid));
	count_if_of_command(self, child);
}

static void on_exec(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	const struct thread *thread = thread_find(tracker_model(self), event->exec.tid);

	if (thread)
		count_if_of_command(self, thread);
}

static void set_status(struct ending *ending, int status)
{
	ending->has_status = true;
	ending->status = status;
}

static void on_thread_exit(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	const struct thread *thread = thread_find(tracker_model(self), event->task.tid);

	if (!thread || thread->task.kernel)
		return;

	const struct open_syscall *syscall = &thread->syscall;
	struct ending *ending = ending_of(self, thread_process(thread));

	ending->exiting_ns = tracker_model(self)->now_ns;
	/* For the sources that have no EVENT_EXIT_STATUS. */
	if (!ending->has_status && syscall->class && syscall->call.has_args &&
	    !strcmp(syscall->class->name, "exit_group"))
		set_status(ending, W_EXITCODE(syscall->call.args[0] & 0xff, 0));
	if (thread->task.tid != thread_process(thread)->group.pid)
		return;
	ending->start_seen = thread->task.forked;
	ending->start_ns =
		thread->task.forked ? thread->task.known_since_ns : thread->task.start_ns;
	set_counted(self, ending, false);
}

static void on_exit_status(void *self, struct cpu *cpu, const struct event *event)
{
	if (!cpu->current)
		return;

	struct ending *ending = ending_of(self, thread_process(cpu->current));

	set_status(ending, (int)event->value);
	ending->all_exiting = true;
}

static void on_signal(void *self, struct cpu *cpu, const struct event *event)
{
	const struct thread *target = thread_find(tracker_model(self), event->signal.tid);
	int signal = event->signal.signal;

	if (!target || signal == SIGCHLD || signal == SIGURG || signal == SIGWINCH ||
	    signal == SIGCONT || signal == SIGSTOP)
		return;

	struct ending *ending = ending_of(self, thread_process(target));
	const struct process *sender =
		cpu->current && !event->signal.from_kernel ? thread_process(cpu->current) : NULL;

	/* A handler often ends by raising its signal again. Nothing comes after a SIGKILL. */
	if ((signal == ending->signal && sender == thread_process(target)) ||
	    ending->signal == SIGKILL)
		return;
	ending->signal = signal;
	ending->sender = actor_of_process(sender);
}

/* ---- The list ---- */

static bool has_written(const struct thread *thread)
{
	return thread->stats.counters.write_bytes ||
	       (thread->total && thread->total->counters.write_bytes);
}

static struct exit_record *describe_exit(const struct model *model, const struct process *process,
					 const struct ending *ending)
{
	const struct failed_call *failure = errors_last_failure(model, process);
	const struct process *parent = process_find(model, process->group.ppid);
	struct exit_record *record = exit_record_new();
	struct thread *thread;

	*record = (struct exit_record){
		.process = actor_of_process(process),
		.parent = ending->parent.kind != ACTOR_NONE ? ending->parent
							    : actor_of_process(parent),
		.killer = WIFSIGNALED(ending->status) && WTERMSIG(ending->status) == ending->signal
				  ? ending->sender
				  : actor_none(),
		.ppid = ending->parent.kind != ACTOR_NONE ? ending->parent.tid
							  : process->shown_ppid,
		.has_status = ending->has_status,
		.status = ending->status,
		.cmdline =
			process->group.details ? label_ref(process->group.details->cmdline) : NULL,
		.start_seen = ending->start_seen,
		.start_ns = ending->start_ns,
		.run_ns = ending->removed_run_ns,
		.has_alone = ending->parent_pid,
		.alone_ns = ending->alone_ns,
		.alone_since_ns = ending->longest_alone_since_ns,
	};
	if (failure)
		record->last_failure = (struct failed_call){ failure->syscall, failure->error,
							     label_ref(failure->path) };
	process_for_each_thread(thread, process) {
		record->selected |= thread->identity.selected;
		record->wrote |= has_written(thread);
		record->run_ns += thread_parts_charged(thread).run_ns;
		record->end_ns =
			MAX(record->end_ns,
			    thread->state == STATE_EXITED ? thread->began_ns : model->now_ns);
	}
	record->exiting_ns = ending->exiting_ns ?: record->end_ns;
	return record;
}

static int oldest_first(const void *a, const void *b)
{
	const struct exit_record *x = *(struct exit_record *const *)a;
	const struct exit_record *y = *(struct exit_record *const *)b;

	return COMPARE(x->exiting_ns, y->exiting_ns);
}

static void list_exits(struct exit_state *state)
{
	g_ptr_array_sort(state->unlisted, oldest_first);
	for (guint i = 0; i < state->unlisted->len; i++) {
		struct exit_record *record = state->unlisted->pdata[i];

		restarts_note(&state->restarts, record);
		exit_list_add(&state->interval, record);
		if (state->tracker.model->config.keep_totals)
			exit_list_add(&state->totals, record);
	}
	g_ptr_array_set_size(state->unlisted, 0);
}

/* A parent can reap its child, and so end the capture, before the child's last switch. */
static bool has_ended(const struct exit_state *state, const struct thread *thread)
{
	const struct process *process = thread_process(thread);

	if (thread->task.tid == ID_UNKNOWN || thread->task.kernel ||
	    process->group.pid == ID_UNKNOWN)
		return false;
	if (thread->state == STATE_EXITED && !process->group.live_tasks)
		return true;

	const struct ending *ending = find_ending(state, process);

	return ending && ending->all_exiting && ending->exiting_ns;
}

static void thread_end_interval(void *self, struct thread *thread)
{
	struct exit_state *state = self;
	const struct process *process = thread_process(thread);

	if (!has_ended(state, thread))
		return;

	struct ending *ending = ending_of(state, process);

	if (ending->described)
		return;
	ending->described = true;
	g_ptr_array_add(state->unlisted, describe_exit(state->tracker.model, process, ending));
	if (state->unlisted->len >= TOTAL_EXIT_LIMIT)
		list_exits(state);
}

static void end_interval(void *self, struct snapshot *snapshot)
{
	struct exit_state *state = self;

	list_exits(state);
	exit_list_report(&state->interval, snapshot);
	exit_list_empty(&state->interval);
	restarts_expire(&state->restarts, snapshot->end_ns);
}

static void totals(void *self, struct snapshot *snapshot)
{
	exit_list_report(&((struct exit_state *)self)->totals, snapshot);
}

static void thread_removed(void *self, struct thread *thread)
{
	if (thread->task.tid != ID_UNKNOWN && thread_process(thread)->group.live_tasks &&
	    !thread->task.kernel)
		ending_of(self, thread_process(thread))->removed_run_ns +=
			thread_parts_charged(thread).run_ns;
}

static void process_removed(void *self, struct process *process)
{
	struct exit_state *state = self;
	struct ending *ending = intmap_remove(&state->endings, (uintptr_t)process);

	intmap_remove(&state->at_work, (uintptr_t)ending);
	g_free(ending);
}

static void init(void *self)
{
	struct exit_state *state = self;

	state->unlisted = g_ptr_array_new_with_free_func(exit_record_unref);
	exit_list_init(&state->interval, INTERVAL_EXIT_LIMIT);
	exit_list_init(&state->totals, TOTAL_EXIT_LIMIT);
}

static void clear(void *self)
{
	struct exit_state *state = self;

	intmap_clear(&state->endings, g_free);
	restarts_clear(&state->restarts);
	intmap_clear(&state->at_work, NULL);
	g_ptr_array_unref(state->unlisted);
	exit_list_clear(&state->interval);
	exit_list_clear(&state->totals);
}

const struct tracker_ops exit_tracker = {
	.size = sizeof(struct exit_state),
	.events =
		(const struct subscription[]){
			{ EVENT_FORK, on_fork, CPU_REQUIRED },
			{ EVENT_EXEC, on_exec, CPU_OPTIONAL },
			{ EVENT_EXIT, on_thread_exit, CPU_OPTIONAL },
			{ EVENT_EXIT_STATUS, on_exit_status, CPU_REQUIRED },
			{ EVENT_SIGNAL, on_signal, CPU_REQUIRED },
			{ 0 },
		},
	.init = init,
	.clear = clear,
	.end_interval = end_interval,
	.totals = totals,
	.thread_end_interval = thread_end_interval,
	.thread_removed = thread_removed,
	.process_removed = process_removed,
};
