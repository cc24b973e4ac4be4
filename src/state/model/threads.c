/* SPDX-License-Identifier: MIT */
/* Who is who: threads and processes, their ids and names, from fork to exec. */
#include <sched.h>
#include <string.h>

#include "state/apps/apps.h"
#include "state/io/files.h"
#include "state/snapshot/idle_threads.h"

/* /proc gives start times in ticks, and a fork is seen a little after the child's start. */
#define START_SLACK_NS (50 * NS_PER_MS)

static struct process *process_new(struct state *state, int32_t pid)
{
	struct process *process = g_new0(struct process, 1);

	process->id = ++state->last_serial;
	process->pid = pid;
	process->parent_pid = ID_UNKNOWN;
	process->shown_pid = state->namespaced || pid == ID_UNKNOWN ? NO_ID : pid;
	process->shown_ppid = NO_ID;
	CDS_INIT_LIST_HEAD(&process->threads);
	if (pid != ID_UNKNOWN)
		intmap_put(&state->processes, (uint32_t)pid, process);
	return process;
}

static void join_process(struct thread *thread, struct process *process)
{
	thread->process = process;
	process->live_threads++;
	cds_list_add_tail(&thread->process_link, &process->threads);
	if (!process->comm[0] || thread->tid == process->pid)
		g_strlcpy(process->comm, thread->identity.self.name, COMM_SIZE);
}

static void unmap(struct intmap *map, int32_t id, const void *value)
{
	if (intmap_get(map, (uint32_t)id) == value)
		intmap_remove(map, (uint32_t)id);
}

static void leave_process(struct state *state, struct thread *thread)
{
	struct process *process = thread->process;

	process->live_threads -= thread->state != STATE_EXITED;
	cds_list_del(&thread->process_link);
	if (!cds_list_empty(&process->threads))
		return;
	apps_drop_process(state, process);
	unmap(&state->processes, process->pid, process);
	fd_table_unref(process->fds);
	g_free(process);
}

struct thread *thread_find_local(const struct state *state, int32_t local_tid)
{
	return intmap_get(state->namespaced ? &state->local_threads : &state->threads,
			  (uint32_t)local_tid);
}

struct thread *thread_new(struct state *state, int32_t tid, uint64_t since_ns)
{
	struct thread *thread = g_new0(struct thread, 1);

	thread->tid = tid;
	thread->cpu = NO_CPU;
	thread->told_prio = PRIO_UNKNOWN;
	thread->began_ns = thread->charged_ns = since_ns;
	thread->known_since_ns = state->now_ns;
	thread->idle_threads_slot = IDLE_THREADS_NO_SLOT;
	thread->identity.self = (struct actor){
		.id = ++state->last_serial,
		.tid = state->namespaced || tid == ID_UNKNOWN ? NO_ID : tid,
		.kind = ACTOR_THREAD,
		.policy = POLICY_UNKNOWN,
	};
	CDS_INIT_LIST_HEAD(&thread->queue_link);
	cds_list_add(&thread->link, &state->resting);
	join_process(thread, process_new(state, ID_UNKNOWN));
	if (tid != ID_UNKNOWN)
		intmap_put(&state->threads, (uint32_t)tid, thread);
	thread_touch(state, thread);
	selection_check(state, thread);
	return thread;
}

void thread_free(struct state *state, struct thread *thread)
{
	apps_drop_thread(state, thread);
	call_drop(thread);
	unmap(&state->threads, thread->tid, thread);
	unmap(&state->local_threads, thread->identity.self.tid, thread);
	leave_process(state, thread);
	cds_list_del(&thread->link);
	if (state->stack_owner == thread)
		state->stack_owner = NULL;
	thread_stats_clear(&thread->stats);
	if (thread->total)
		thread_stats_clear(thread->total);
	label_unref(thread->identity.cgroup);
	label_unref(thread->identity.affinity);
	g_free(thread->total);
	g_free(thread->earlier_shares);
	g_free(thread->perf_counts);
	g_free(thread);
}

const struct thread_identity *thread_identity(struct thread *thread)
{
	struct thread_identity *identity = &thread->identity;
	const struct process *process = thread->process;

	identity->process_id = process->id;
	identity->pid = process->shown_pid;
	identity->ppid = process->shown_ppid;
	identity->leader = thread->tid == process->pid || process->pid == ID_UNKNOWN;
	memcpy(identity->process_comm, process->comm, COMM_SIZE);
	return identity;
}

void thread_rename(struct state *state, struct thread *thread, const char *comm)
{
	char *name = thread->identity.self.name;
	struct process *process = thread->process;

	if (!comm || !comm[0] || !strncmp(name, comm, COMM_SIZE - 1))
		return;
	strncpy(name, comm, COMM_SIZE - 1);
	if (thread->tid == process->pid || process->pid == ID_UNKNOWN || !process->comm[0])
		memcpy(process->comm, name, COMM_SIZE);
	selection_check(state, thread);
}

static void move_to_process(struct state *state, struct thread *thread, struct process *process)
{
	if (!process->fds) {
		process->fds = thread->process->fds;
		thread->process->fds = NULL;
	}
	leave_process(state, thread);
	join_process(thread, process);
	selection_check(state, thread);
}

void thread_set_process(struct state *state, struct thread *thread, int32_t pid)
{
	struct process *own = thread->process;

	if (pid <= 0 || own->pid == pid)
		return;

	struct process *process = intmap_get(&state->processes, (uint32_t)pid);

	if (process && (process->live_threads || thread->tid != pid)) {
		move_to_process(state, thread, process);
	} else if (own->pid != ID_UNKNOWN) {
		move_to_process(state, thread, process_new(state, pid));
	} else {
		own->pid = pid;
		own->shown_pid = state->namespaced ? NO_ID : pid;
		intmap_put(&state->processes, (uint32_t)pid, own);
		selection_check(state, thread);
	}
}

void thread_set_priority(struct thread *thread, uint8_t policy, int16_t prio)
{
	struct actor *self = &thread->identity.self;

	thread->told_policy = policy;
	thread->told_prio = prio;
	if (policy != POLICY_UNKNOWN)
		self->policy = policy;
	if (prio == PRIO_UNKNOWN)
		return;
	/* Where only the priority is told, it still says which class the thread is in. */
	if (policy == POLICY_UNKNOWN && (prio < 100) != actor_is_realtime(self))
		self->policy = prio < 0 ? POLICY_DEADLINE : prio < 100 ? SCHED_FIFO : SCHED_OTHER;
	if (actor_is_realtime(self))
		self->priority = (int8_t)(prio < 0 ? 0 : CLAMP(99 - prio, 0, 99));
	else if (prio >= 100) /* a lower one is on loan, through a lock */
		self->priority = (int8_t)MIN(prio - 120, 19);
}

static void set_shown_tid(struct state *state, struct thread *thread, int32_t tid)
{
	thread->identity.self.tid = tid;
	if (state->namespaced && tid != NO_ID)
		intmap_put(&state->local_threads, (uint32_t)tid, thread);
}

void thread_trade_ids(struct state *state, struct thread *a, struct thread *b)
{
	int32_t tid = a->tid, shown = a->identity.self.tid;

	thread_touch(state, a);
	thread_touch(state, b);
	a->tid = b->tid;
	b->tid = tid;
	set_shown_tid(state, a, b->identity.self.tid);
	set_shown_tid(state, b, shown);
	intmap_put(&state->threads, (uint32_t)a->tid, a);
	intmap_put(&state->threads, (uint32_t)b->tid, b);
}

static void set_cgroup(struct state *state, struct thread *thread, uint64_t id)
{
	char *path = intmap_get(&state->names[NAME_CGROUP], id);

	if (path == thread->identity.cgroup)
		return;
	thread_touch(state, thread);
	label_take(&thread->identity.cgroup, label_ref(path));
	selection_check(state, thread);
}

static int32_t shown_id(int32_t local, int32_t before)
{
	return local == ID_UNKNOWN ? before : local > 0 ? local : NO_ID;
}

static void take_facts(struct state *state, struct thread *thread, const struct task_info *info)
{
	thread_set_process(state, thread, info->pid);

	struct process *process = thread->process;

	if (info->ppid != ID_UNKNOWN) {
		process->parent_pid = info->ppid;
		if (!state->namespaced)
			process->shown_ppid = info->ppid;
	}
	if (state->namespaced) {
		set_shown_tid(state, thread, shown_id(info->local_tid, thread->identity.self.tid));
		process->shown_pid = shown_id(info->local_pid, process->shown_pid);
		process->shown_ppid = shown_id(info->local_ppid, process->shown_ppid);
	}
	thread->identity.kernel |= info->flags & THREAD_KERNEL;
	thread_set_priority(thread, info->policy, info->prio);
	thread_rename(state, thread, info->comm);
	if (info->cgroup)
		set_cgroup(state, thread, info->cgroup);
	if (info->affinity && g_strcmp0(info->affinity, thread->identity.affinity))
		label_take(&thread->identity.affinity, g_ref_string_new_intern(info->affinity));
	selection_check(state, thread);
}

/* Its id belongs to another thread now, so it ended unseen. */
static void supersede(struct state *state, struct thread *thread)
{
	thread_forget(state, thread);
	thread_mark_exited(state, thread);
}

struct thread *thread_describe(struct state *state, const struct task_info *info)
{
	if (info->tid <= 0)
		return NULL;

	struct thread *thread = intmap_get(&state->threads, (uint32_t)info->tid);

	if (thread && info->start_ns > thread->known_since_ns + START_SLACK_NS) {
		if (thread->state != STATE_EXITED)
			supersede(state, thread);
		thread = NULL;
	}
	/* A listing can be read just before a thread ends, and arrive just after. */
	if (thread && thread->state == STATE_EXITED)
		return NULL;
	if (!thread)
		thread = thread_new(state, info->tid,
				    CLAMP(info->start_ns, state->begin_ns, state->now_ns));
	thread_touch(state, thread);
	take_facts(state, thread, info);
	return thread;
}

static void inherit(struct state *state, struct thread *child, struct thread *parent,
		    bool shares_fds)
{
	struct process *process = child->process;

	child->picked |= parent->picked;
	if (child->identity.self.policy == POLICY_UNKNOWN) {
		child->identity.self.policy = parent->identity.self.policy;
		child->identity.self.priority = parent->identity.self.priority;
	}
	if (!child->identity.cgroup)
		child->identity.cgroup = label_ref(parent->identity.cgroup);
	thread_rename(state, child,
		      child->identity.self.name[0] ? NULL : parent->identity.self.name);
	if (process != parent->process && process->live_threads == 1) {
		process->selected |= parent->picked;
		fd_table_unref(process->fds);
		process->fds = fd_table_fork(parent->process, shares_fds);
		apps_fork(state, parent->process, process);
	}
	selection_check(state, child);
	sched_note_waker(child, parent);
}

void threads_fork(struct state *state, struct cpu *cpu, const struct task_info *info)
{
	struct thread *child = thread_find(state, info->tid);

	if (info->tid <= 0 || (child && child == cpu->current))
		return;
	/* A listing that ran beside the fork may have had the child first. */
	if (child && child->known_since_ns + START_SLACK_NS < state->now_ns) {
		supersede(state, child);
		child = NULL;
	}
	if (child)
		thread_forget(state, child);
	else
		child = thread_new(state, info->tid, state->now_ns);
	child->forked = true;
	child->listing = state->listing;
	take_facts(state, child, info);
	if (cpu->current)
		inherit(state, child, cpu->current, info->flags & THREAD_SHARES_FDS);
	else
		state->selection_stale = true;
	thread_charge(state, child);
	thread_begin_wait(state, child, info->cpu < CPU_LIMIT ? info->cpu : cpu->record.cpu,
			  state->now_ns);
	child->woken = true;
	cpu->last_woken = child->identity.self.id;
}

void threads_exec(struct state *state, const struct event *event)
{
	int32_t tid = event->exec.tid;

	if (tid <= 0)
		return;

	struct thread *leader = intmap_get(&state->threads, (uint32_t)tid);
	struct thread *caller = thread_find(state, event->exec.old_tid);

	/*
	 * A switch in mid-exec may have shown the trade already; `caller` is then the old leader.
	 */
	if (caller && caller != leader && !caller->exiting) {
		if (leader) {
			thread_trade_ids(state, caller, leader);
		} else {
			unmap(&state->threads, caller->tid, caller);
			unmap(&state->local_threads, caller->identity.self.tid, caller);
			caller->tid = tid;
			intmap_put(&state->threads, (uint32_t)tid, caller);
			set_shown_tid(state, caller,
				      state->namespaced ? caller->process->shown_pid : tid);
		}
	}

	struct thread *thread = thread_get(state, tid);

	thread->identity.kernel = false;
	thread_set_process(state, thread, tid);
	thread_rename(state, thread, event->exec.comm);
	memcpy(thread->process->comm, thread->identity.self.name, COMM_SIZE);
	selection_check(state, thread);
	files_exec(thread->process);
	apps_exec(state, thread->process);
}

void threads_move_cgroup(struct state *state, const struct event *event)
{
	struct thread *thread = thread_find(state, event->cgroup.tid), *member;

	if (!thread)
		return;
	cds_list_for_each_entry(member, &thread->process->threads, process_link)
		if (member == thread || event->cgroup.whole_process)
			set_cgroup(state, member, event->cgroup.id);
}
