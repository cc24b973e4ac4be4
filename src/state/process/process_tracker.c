/* SPDX-License-Identifier: MIT */
#include "state/process/process_tracker.h"

#include <string.h>

#include "base/clock.h"
#include "base/label.h"
#include "state/model/selection.h"
#include "state/model/traced_thread.h"
#include "state/public/process_report.h"
#include "state/public/wait_chain.h"

/* Processes read a second, at some 30 µs each. The first reading takes them all. */
#define READ_RATE 128
/* How many of those may be idle ones, unless pages are moving to or from swap. */
#define IDLE_READ_RATE 4
/* Shorter intervals share a reading. */
#define LEAST_PERIOD_NS (90 * NS_PER_MS)
/* After this long off a CPU, a process's title says what it waits in, and will stay. */
#define QUIET_NS (100 * NS_PER_MS)

struct process_tracker_state {
	struct tracker tracker;
	struct process_report report;
	bool users_shared; /* a snapshot has `report.users` */
	struct intmap seen_uids; /* a set */
	GArray *new_uids; /* those of them that the source has not been asked to name */
	uint64_t asked_ns; /* the time of the last reading */
	bool swapping;
};

static GHashTable *users_new(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)label_unref);
}

static void init(void *self)
{
	struct process_tracker_state *state = self;

	state->report.users = users_new();
	state->new_uids = g_array_new(false, false, sizeof(uint32_t));
}

static void clear(void *self)
{
	struct process_tracker_state *state = self;

	g_hash_table_unref(state->report.users);
	intmap_clear(&state->seen_uids, NULL);
	g_array_unref(state->new_uids);
}

/* ---- Events ---- */

static void publish_details(struct process_tracker_state *state, struct process *process)
{
	struct model *model = tracker_model(state);
	struct process_details *details = process->group.details;
	struct thread *thread =
		(struct thread *)task_table_main_task(&model->tasks, &process->group);

	if (!details || !thread || thread->frozen || thread->identity.details == details)
		return;
	thread_touch(model, thread);
	process_details_take(&thread->identity.details, process_details_ref(details));
	selection_check_user(model, process);
	if (details->known & PROCESS_UID && state->seen_uids.count < PROCESS_USER_LIMIT &&
	    !intmap_put(&state->seen_uids, details->uid, state))
		g_array_append_val(state->new_uids, details->uid);
}

static void on_process(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct task_process *process =
		task_table_sample(&tracker_model(self)->tasks, event->process);

	if (process)
		publish_details(self, (struct process *)process);
}

static void on_fork_or_exec(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct thread *thread =
		thread_find(tracker_model(self),
			    event->type == EVENT_FORK ? event->thread->tid : event->exec.tid);

	if (thread)
		publish_details(self, thread_process(thread));
}

static void copy_user(void *uid, void *name, void *users)
{
	g_hash_table_insert(users, uid, label_ref(name));
}

static void on_name(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct process_tracker_state *state = self;
	struct model *model = tracker_model(self);
	GHashTable *users = state->report.users;
	uint32_t uid = (uint32_t)event->naming.id;

	if (event->naming.space != NAME_USER || g_hash_table_size(users) >= PROCESS_USER_LIMIT ||
	    !g_strcmp0(event->naming.text, process_report_user(&state->report, uid)))
		return;
	if (state->users_shared) {
		state->report.users = users_new();
		g_hash_table_foreach(users, copy_user, state->report.users);
		g_hash_table_unref(users);
		state->users_shared = false;
	}
	g_hash_table_insert(state->report.users, GUINT_TO_POINTER(uid),
			    label_new(event->naming.text));
	if (model->config.users)
		intmap_for_each(entry, &model->tasks.processes)
			selection_check_user(model, entry->value);
}

static void on_machine(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct process_tracker_state *state = self;
	struct process_report *report = &state->report;
	const struct machine_sample *sample = event->machine;

	state->swapping =
		report->has_machine && sample->swap_used_bytes != report->machine.swap_used_bytes;
	report->has_machine = true;
	report->machine = (struct machine_status){
		.load = { sample->load_1 / 100.0, sample->load_5 / 100.0, sample->load_15 / 100.0 },
		.uptime_ns = sample->uptime_ns,
		.total_bytes = sample->total_bytes,
		.available_bytes = MIN(sample->available_bytes, sample->total_bytes),
		.cache_bytes = sample->cache_bytes,
		.dirty_bytes = sample->dirty_bytes,
		.swap_total_bytes = sample->swap_total_bytes,
		.swap_used_bytes = sample->swap_used_bytes,
		.receive_rate = sample->receive_rate,
		.send_rate = sample->send_rate,
	};
	g_strlcpy(report->machine.interface, sample->interface ? sample->interface : "",
		  sizeof(report->machine.interface));
}

static void thread_removed(void *self G_GNUC_UNUSED, struct thread *thread)
{
	process_details_take(&thread->identity.details, NULL);
}

/* ---- Snapshots ---- */

static void add_report(void *self, struct snapshot *snapshot)
{
	struct process_tracker_state *state = self;

	if (!state->report.has_machine && !g_hash_table_size(state->report.users))
		return;
	snapshot->processes = g_memdup2(&state->report, sizeof(state->report));
	g_hash_table_ref(state->report.users);
	state->users_shared = true;
	snapshot->bytes += sizeof(state->report);
}

/* The details of a process that has exited are kept by this snapshot alone. */
static size_t details_size(const struct thread_record *record)
{
	const struct process_details *details = record->identity.details;

	if (!details)
		return 0;
	return sizeof(*details) + (details->cmdline && record->state == STATE_EXITED
					   ? g_ref_string_length(details->cmdline)
					   : 0);
}

static void end_interval(void *self, struct snapshot *snapshot)
{
	add_report(self, snapshot);
	for (uint32_t i = 0; i < snapshot->record_count; i++)
		snapshot->bytes += details_size(snapshot->records[i]);
}

const struct tracker_ops process_tracker = {
	.size = sizeof(struct process_tracker_state),
	.events =
		(const struct subscription[]){
			{ EVENT_PROCESS, on_process, CPU_OPTIONAL },
			{ EVENT_FORK, on_fork_or_exec, CPU_REQUIRED },
			{ EVENT_EXEC, on_fork_or_exec, CPU_OPTIONAL },
			{ EVENT_NAME, on_name, CPU_OPTIONAL },
			{ EVENT_MACHINE, on_machine, CPU_OPTIONAL },
			{ 0 },
		},
	.init = init,
	.clear = clear,
	.end_interval = end_interval,
	.totals = add_report,
	.thread_removed = thread_removed,
};

/* ---- Choosing the processes to read ---- */

enum read_urgency {
	READ_FIRST, /* it has never been read, or has run and gone quiet, or has lost its parent */
	READ_BUSY,
	READ_IDLE, /* only reclaim can have changed it */
};

struct read_candidate {
	struct process *process;
	struct thread *thread;
	enum read_urgency urgency;
};

static void note_runs(struct model *model)
{
	struct thread *thread;

	cds_list_for_each_entry(thread, &model->active, link) {
		struct process *process = thread_process(thread);
		bool runnable = thread->state == STATE_RUNNING || thread->state == STATE_WAITING;

		if (runnable || thread->start_seen)
			process->ran_ns =
				MAX(process->ran_ns, runnable ? model->now_ns : thread->began_ns);
	}
}

static bool wants_cmdline(const struct thread *thread)
{
	return !thread->task.kernel &&
	       (thread->identity.selected || thread_process(thread)->holds_up);
}

static bool is_orphan(const struct model *model, const struct process *process)
{
	const struct process *parent = process_find(model, process->group.ppid);

	return process->had_parent && !(parent && parent->group.live_tasks);
}

static enum read_urgency urgency_of(const struct model *model, const struct thread *thread)
{
	const struct process *process = thread_process(thread);

	if (!process->asked_ns || (wants_cmdline(thread) && !process->asked_cmdline) ||
	    is_orphan(model, process))
		return READ_FIRST;
	if (process->ran_ns < process->asked_ns)
		return READ_IDLE;
	return process->ran_ns + QUIET_NS < model->now_ns ? READ_FIRST : READ_BUSY;
}

static int most_urgent_first(const void *first, const void *second)
{
	const struct read_candidate *a = first, *b = second;

	if (a->urgency != b->urgency)
		return a->urgency < b->urgency ? -1 : 1;
	return (a->process->asked_ns > b->process->asked_ns) -
	       (a->process->asked_ns < b->process->asked_ns);
}

static GArray *list_candidates(struct model *model)
{
	GArray *candidates = g_array_new(false, false, sizeof(struct read_candidate));

	note_runs(model);
	intmap_for_each(entry, &model->tasks.processes) {
		struct process *process = entry->value;
		struct thread *thread =
			(struct thread *)task_table_main_task(&model->tasks, &process->group);

		if (!thread || thread->identity.self.tid == NO_ID || process->shown_pid == NO_ID)
			continue;

		struct read_candidate candidate = { process, thread, urgency_of(model, thread) };

		g_array_append_val(candidates, candidate);
	}
	g_array_sort(candidates, most_urgent_first);
	return candidates;
}

static void want(struct model *model, const struct read_candidate *candidate,
		 struct process_wants *wants)
{
	struct thread *thread = candidate->thread;
	struct process *process = thread_process(thread);
	const struct process *parent = process_find(model, process->group.ppid);
	struct process_want wanted = {
		.tid = thread->task.tid,
		.pid = process->group.pid,
		.local_tid = thread->identity.self.tid,
		.local_pid = process->shown_pid,
		.wants_cmdline = wants_cmdline(thread),
		.is_kernel_thread = thread->task.kernel,
		/* A kernel thread has no memory, and keeps its user and its parent. */
		.wants_only_cpu_time = thread->task.kernel && process->group.details &&
				       process->group.details->known & PROCESS_UID,
		.is_idle = candidate->urgency == READ_IDLE,
		.cgroup = label_ref(thread_identity(thread)->cgroup),
		.cmdline =
			process->group.details ? label_ref(process->group.details->cmdline) : NULL,
	};

	memcpy(wanted.comm, thread->task.comm, COMM_SIZE);
	g_array_append_val(wants->processes, wanted);
	process->asked_ns = model->now_ns;
	process->asked_cmdline = wanted.wants_cmdline;
	process->had_parent = parent && parent->group.live_tasks;
}

static void want_clear(void *wanted)
{
	label_unref(((struct process_want *)wanted)->cmdline);
	label_unref(((struct process_want *)wanted)->cgroup);
}

static uint64_t allowance(uint64_t rate, uint64_t elapsed_ns)
{
	return (rate * elapsed_ns + NS_PER_S - 1) / NS_PER_S;
}

bool process_tracker_wants(struct model *model, struct process_wants *wants)
{
	struct process_tracker_state *state = model_tracker(model, &process_tracker);
	uint64_t elapsed_ns = wants->time_ns - state->asked_ns;

	if (wants->time_ns < state->asked_ns + LEAST_PERIOD_NS)
		return false;

	g_autoptr(GArray) candidates = list_candidates(model);
	uint64_t limit = state->asked_ns ? allowance(READ_RATE, elapsed_ns) : UINT64_MAX;
	uint64_t idle_limit = state->swapping ? limit : allowance(IDLE_READ_RATE, elapsed_ns);

	wants->processes = g_array_new(false, false, sizeof(struct process_want));
	g_array_set_clear_func(wants->processes, want_clear);
	for (guint i = 0; i < MIN(candidates->len, limit); i++) {
		const struct read_candidate *candidate =
			&g_array_index(candidates, struct read_candidate, i);

		if (candidate->urgency == READ_IDLE && !idle_limit--)
			break;
		want(model, candidate, wants);
	}
	wants->has_all_that_ran =
		state->asked_ns + 1 >= model->interval_start_ns && !model->incomplete &&
		!model->tasks.exited_count &&
		(wants->processes->len == candidates->len ||
		 g_array_index(candidates, struct read_candidate, wants->processes->len).urgency ==
			 READ_IDLE);
	wants->uids = state->new_uids;
	state->new_uids = g_array_new(false, false, sizeof(uint32_t));
	state->asked_ns = wants->time_ns;
	return true;
}

void process_tracker_note_holders(struct model *model, const struct snapshot *snapshot)
{
	for (uint32_t i = 0; i < snapshot->stall_count; i++) {
		const struct stall *stall = snapshot->stalls[i];
		const struct wait_chain *chain = stall->selected ? stall->wait_chain : NULL;

		for (uint8_t link = 0; chain && link < chain->length; link++) {
			const struct actor *holder = wait_chain_holder(chain, link);
			struct thread *thread = holder->kind == ACTOR_THREAD
							? thread_lookup_local(model, holder->tid)
							: NULL;

			if (thread)
				thread_process(thread)->holds_up = true;
		}
	}
}
