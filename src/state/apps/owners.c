/* SPDX-License-Identifier: MIT */
/* Whose event it is, and the lives of the processes and threads that own rows and open spans. */

#include "state/apps/internal.h"

/* Without the kernel's view nothing tells of an exit, so the longest silent make room. */
#define REPORTED_PROCESS_LIMIT 4096
#define REPORTED_THREAD_LIMIT 32768
#define ANCESTOR_LIMIT 8

static struct app_process *process_new(const char *comm)
{
	struct app_process *process = g_new0(struct app_process, 1);

	process->owner.pid = NO_ID;
	process->first_tid = ID_UNKNOWN;
	g_strlcpy(process->owner.comm, comm, COMM_SIZE);
	CDS_INIT_LIST_HEAD(&process->link);
	return process;
}

/* Its rows go to `heir`, if there is one. */
static void process_free(struct apps *apps, struct app_process *process, struct app_process *heir)
{
	events_move(apps, heir, process);
	span_rows_move(apps, heir, process);
	mappings_release(process->mappings);
	cds_list_del(&process->link);
	g_free(process);
}

/* Two records have turned out to be of one process. */
static void bequeath(struct apps *apps, struct app_process *process, struct app_process *heir)
{
	if (!heir->mappings)
		heir->mappings = g_steal_pointer(&process->mappings);
	process_free(apps, process, heir);
}

static void retire(struct apps *apps, struct app_process *process)
{
	if (!process->events.count && !process->spans.count) {
		process_free(apps, process, NULL);
		return;
	}
	g_clear_pointer(&process->mappings, mappings_release);
	cds_list_del(&process->link);
	cds_list_add_tail(&process->link, &apps->retired);
}

static bool has_selected_thread(struct process *process)
{
	struct thread *thread;

	cds_list_for_each_entry(thread, &process->threads, process_link)
		if (thread->identity.selected)
			return true;
	return false;
}

struct app_owner owner_of_process(struct process *process)
{
	struct app_owner owner = { .process_id = process->id,
				   .pid = process->shown_pid,
				   .selected = has_selected_thread(process) };

	memcpy(owner.comm, process->comm, COMM_SIZE);
	return owner;
}

struct app_process *owners_overflow(struct apps *apps, const struct app_process *process)
{
	return apps->others[process->owner.selected];
}

bool owner_is_wanted(const struct state *state, const struct app_owner *owner)
{
	return state_selects(state, owner->pid, owner->comm);
}

struct app_owner owner_of(struct state *state, struct app_process *process)
{
	if (process->process)
		process->owner = owner_of_process(process->process);
	else if (process->key)
		process->owner.selected = owner_is_wanted(state, &process->owner);
	return process->owner;
}

struct process *process_find_local(const struct state *state, int32_t local_pid)
{
	if (local_pid <= 0)
		return NULL;

	const struct thread *leader = thread_find_local(state, local_pid);
	struct process *process =
		leader ? leader->process : intmap_get(&state->processes, (uint32_t)local_pid);

	return process && process->shown_pid == local_pid ? process : NULL;
}

static struct app_process *attach_process(struct apps *apps, struct process *kernel)
{
	struct app_process *process = intmap_get(&apps->processes, kernel->id);

	if (!process) {
		process = process_new("");
		process->process = kernel;
		intmap_put(&apps->processes, kernel->id, process);
	}
	return process;
}

void owners_attach(struct state *state, struct thread *thread)
{
	if (!thread->apps)
		thread->apps = g_new0(struct app_thread, 1);
	thread->apps->thread = thread;
	thread->apps->process_id = thread->process->id;
	thread->apps->owner = attach_process(state->apps, thread->process);
	thread->apps->owner->owner.selected |= thread->identity.selected;
	if (thread->apps->owner->first_tid == ID_UNKNOWN)
		thread->apps->owner->first_tid = thread->tid;
}

/* ---- Processes and threads that only their own events tell of ---- */

static uint64_t hash_comm(const char *comm)
{
	uint64_t hash = 0;

	for (int i = 0; comm && i < COMM_SIZE && comm[i]; i++)
		hash = hash * 131 + (uint8_t)comm[i];
	return hash;
}

/* Never 0. Ids of other namespaces are kept apart from ours and from each other's. */
static uint64_t reported_key(const struct event *event, int32_t id)
{
	if (id <= 0)
		return hash_comm(event->app.comm) | UINT64_C(1) << 63;
	if (!event->app.foreign)
		return (uint32_t)id;
	return (uint64_t)(event->app.pid_ns | 1U << 31) << 31 | (uint32_t)id;
}

static void take_comm(char *into, const char *comm)
{
	memcpy(into, comm, COMM_SIZE - 1);
	into[COMM_SIZE - 1] = '\0';
}

/* An event has its thread's name. The leader's is the best, and that of LTTng's own the worst. */
static void name_reported(struct state *state, struct app_process *process,
			  const struct event *event)
{
	char *comm = process->owner.comm;
	bool is_leader = event->app.local_tid == event->app.local_pid;

	if (!event->app.comm || !strncmp(comm, event->app.comm, COMM_SIZE - 1))
		return;
	if (!is_leader && process->named)
		return;
	take_comm(comm, event->app.comm);
	process->named = !g_str_has_suffix(comm, "-ust");
	process->owner.selected = owner_is_wanted(state, &process->owner);
}

static struct app_process *reported_process(struct state *state, const struct event *event)
{
	struct apps *apps = state->apps;
	uint64_t key = reported_key(event, event->app.local_pid);
	struct app_process *process = intmap_get(&apps->reported_processes, key);

	if (G_UNLIKELY(!process)) {
		if (apps->reported_processes.count == REPORTED_PROCESS_LIMIT) {
			process =
				cds_list_entry(apps->reported_order.next, struct app_process, link);
			retire(apps, intmap_remove(&apps->reported_processes, process->key));
		}
		process = process_new("");
		process->key = key;
		process->owner.process_id = ++state->last_serial;
		if (!event->app.foreign && event->app.local_pid > 0)
			process->owner.pid = event->app.local_pid;
		process->owner.selected = owner_is_wanted(state, &process->owner);
		intmap_put(&apps->reported_processes, key, process);
	}
	cds_list_del(&process->link);
	cds_list_add_tail(&process->link, &apps->reported_order);
	name_reported(state, process, event);
	return process;
}

static void reported_thread_free(struct apps *apps, struct app_thread *thread)
{
	intmap_remove(&apps->reported_threads, thread->key);
	cds_list_del(&thread->link);
	spans_forget(apps, thread);
	g_free(thread);
}

static struct app_thread *reported_thread(struct state *state, const struct event *event)
{
	struct apps *apps = state->apps;
	uint64_t key = reported_key(event, event->app.local_tid);
	struct app_thread *thread = intmap_get(&apps->reported_threads, key);

	if (G_UNLIKELY(!thread)) {
		if (apps->reported_threads.count == REPORTED_THREAD_LIMIT)
			reported_thread_free(apps, cds_list_entry(apps->reported_thread_order.next,
								  struct app_thread, link));
		thread = g_new0(struct app_thread, 1);
		thread->key = key;
		thread->actor = (struct actor){
			.id = ++state->last_serial,
			.tid = event->app.foreign ? NO_ID : event->app.local_tid,
			.kind = ACTOR_THREAD,
			.policy = POLICY_UNKNOWN,
		};
		intmap_put(&apps->reported_threads, key, thread);
	} else {
		cds_list_del(&thread->link);
	}
	cds_list_add_tail(&thread->link, &apps->reported_thread_order);
	if (event->app.comm)
		take_comm(thread->actor.name, event->app.comm);
	return thread;
}

/* Its first events, its list of binaries among them, may have come before the kernel's view. */
static void adopt_reported(struct apps *apps, struct app_process *process,
			   const struct event *event)
{
	int32_t pid = event->app.local_pid;
	bool is_its_own =
		event->app.foreign ? !process->forked_from_ust : pid == process->process->shown_pid;

	process->uses_ust = true;
	if (pid <= 0 || !is_its_own)
		return;

	struct app_process *reported =
		intmap_remove(&apps->reported_processes, reported_key(event, pid));

	if (reported)
		bequeath(apps, reported, process);
}

/* ---- UST events ---- */

static bool descends_from(const struct state *state, const struct process *process,
			  const struct process *ancestor)
{
	for (int i = 0; process && i < ANCESTOR_LIMIT; i++) {
		process = intmap_get(&state->processes, (uint32_t)process->parent_pid);
		if (process == ancestor)
			return true;
	}
	return false;
}

/*
 * An event names one thread while the kernel had another on its CPU. The name is stale in a child
 * that was forked behind LTTng's back. The CPU is wrong if the thread migrated in mid-event.
 */
static bool trust_kernel(struct state *state, struct thread *running, const struct thread *named)
{
	if (running->identity.kernel)
		return false;
	if (!named || named->identity.kernel)
		return true;
	if (running->process == named->process)
		return false;
	return owners_of_thread(state, running).process->forked_from_ust ||
	       descends_from(state, running->process, named->process);
}

static struct thread *find_emitter(struct state *state, const struct event *event)
{
	const struct cpu *cpu = event->cpu < CPU_LIMIT ? state->cpus[event->cpu] : NULL;
	struct thread *running = cpu && cpu->known ? cpu->current : NULL;
	int32_t tid = event->app.foreign ? ID_UNKNOWN : event->app.local_tid;

	if (running && running->identity.self.tid == tid)
		return running;

	struct thread *named = tid > 0 ? thread_find_local(state, tid) : NULL;

	if (running && trust_kernel(state, running, named))
		return running;
	return named && !named->identity.kernel ? named : NULL;
}

struct emitter owners_of_app_event(struct state *state, const struct event *event)
{
	struct apps *apps = state->apps;
	struct thread *thread = find_emitter(state, event);
	struct emitter emitter = { apps->unknown, NULL };

	if (thread) {
		emitter = owners_of_thread(state, thread);
	} else {
		struct process *kernel =
			event->app.foreign ? NULL : process_find_local(state, event->app.local_pid);

		if (kernel)
			emitter.process = attach_process(apps, kernel);
		else if (event->app.local_pid > 0 || event->app.comm)
			emitter.process = reported_process(state, event);
		if (event->app.local_tid > 0)
			emitter.thread = reported_thread(state, event);
	}
	if (G_UNLIKELY(!emitter.process->uses_ust && emitter.process->process))
		adopt_reported(apps, emitter.process, event);
	return emitter;
}

/* ---- What the rest of the state tells ---- */

void apps_fork(struct state *state, struct process *parent, struct process *child)
{
	struct app_process *from = parent ? intmap_get(&state->apps->processes, parent->id) : NULL;

	if (!from || !(from->uses_ust || from->forked_from_ust))
		return;

	struct app_process *process = attach_process(state->apps, child);

	process->forked_from_ust = true;
	mappings_release(process->mappings);
	process->mappings = mappings_share(from->mappings);
}

void apps_exec(struct state *state, struct process *kernel)
{
	struct app_process *process = intmap_get(&state->apps->processes, kernel->id);
	struct thread *thread;

	if (!process)
		return;
	g_clear_pointer(&process->mappings, mappings_release);
	process->forked_from_ust = process->uses_ust = false;
	process->execs++;
	cds_list_for_each_entry(thread, &kernel->threads, process_link)
		if (thread->apps)
			spans_leave_functions(state->apps, thread->apps);
}

void apps_drop_thread(struct state *state, struct thread *thread)
{
	struct app_process *process = intmap_get(&state->apps->processes, thread->process->id);

	if (process)
		process->owner.selected |= thread->identity.selected;
	if (thread->apps)
		spans_forget(state->apps, thread->apps);
	g_clear_pointer(&thread->apps, g_free);
}

void apps_drop_process(struct state *state, struct process *kernel)
{
	struct apps *apps = state->apps;
	struct app_process *process = intmap_remove(&apps->processes, kernel->id);

	if (!process)
		return;

	const struct thread *first = intmap_get(&state->threads, (uint32_t)process->first_tid);
	bool selected = process->owner.selected;

	process->owner = owner_of_process(kernel);
	process->owner.selected = selected;
	process->process = NULL;
	if (first && first->apps && first->apps->process_id == kernel->id)
		cds_list_add_tail(&process->link, &apps->strays);
	else
		retire(apps, process);
}

void owners_settle(struct state *state)
{
	struct apps *apps = state->apps;
	struct app_process *process, *next;

	cds_list_for_each_entry_safe(process, next, &apps->strays, link) {
		struct thread *thread = intmap_get(&state->threads, (uint32_t)process->first_tid);

		if (thread)
			bequeath(apps, process, owners_of_thread(state, thread).process);
		else
			retire(apps, process);
	}
}

void owners_sweep(struct apps *apps)
{
	struct app_process *process, *next;

	cds_list_for_each_entry_safe(process, next, &apps->retired, link) {
		if (!apps->config->keep_totals)
			process_free(apps, process, NULL);
		else if (apps->event_rows > EVENT_ROW_LIMIT * 3 / 4 ||
			 apps->span_rows > SPAN_ROW_LIMIT * 3 / 4)
			process_free(apps, process, owners_overflow(apps, process));
		else
			break;
	}
}

void owners_init(struct apps *apps)
{
	CDS_INIT_LIST_HEAD(&apps->reported_order);
	CDS_INIT_LIST_HEAD(&apps->reported_thread_order);
	CDS_INIT_LIST_HEAD(&apps->retired);
	CDS_INIT_LIST_HEAD(&apps->strays);
	apps->unknown = process_new("");
	apps->idle = process_new("swapper");
	apps->others[false] = process_new(FOLDED_NAME);
	apps->others[true] = process_new(FOLDED_NAME);
	apps->others[true]->owner.selected = true;
	apps->unknown->owner.selected = apps->idle->owner.selected =
		selection_takes_all(apps->config);
}

void owners_clear(struct apps *apps)
{
	struct app_process *fixed[] = { apps->unknown, apps->idle, apps->others[false],
					apps->others[true] };
	struct app_process *process, *next_process;
	struct app_thread *thread, *next_thread;

	cds_list_for_each_entry_safe(thread, next_thread, &apps->reported_thread_order, link)
		reported_thread_free(apps, thread);
	cds_list_splice(&apps->reported_order, &apps->retired);
	cds_list_splice(&apps->strays, &apps->retired);
	cds_list_for_each_entry_safe(process, next_process, &apps->retired, link)
		process_free(apps, process, NULL);
	intmap_for_each(entry, &apps->processes)
		process_free(apps, entry->value, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++)
		process_free(apps, fixed[i], NULL);
	intmap_clear(&apps->processes, NULL);
	intmap_clear(&apps->reported_processes, NULL);
	intmap_clear(&apps->reported_threads, NULL);
}
