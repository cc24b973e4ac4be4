/* SPDX-License-Identifier: MIT */
#include "state/apps/app_owners.h"

#include "base/hash.h"
#include "state/apps/app_events.h"
#include "state/apps/app_spans.h"
#include "state/apps/span_rows.h"
#include "state/model/selection.h"

/* With no kernel events, no exit is reported. Past these limits the longest silent one goes. */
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

/* Its rows go to `dst`, if there is one. */
static void process_free(struct apps *apps, struct app_process *process, struct app_process *dst)
{
	events_move(apps, dst, process);
	span_rows_move(apps, dst, process);
	mappings_release(process->mappings);
	cds_list_del(&process->link);
	g_free(process);
}

/* Two records have turned out to be of one process. */
static void merge_into(struct apps *apps, struct app_process *process, struct app_process *dst)
{
	if (!dst->mappings)
		dst->mappings = g_steal_pointer(&process->mappings);
	process_free(apps, process, dst);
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

	process_for_each_thread(thread, process)
		if (thread->identity.selected)
			return true;
	return false;
}

struct app_owner owner_of_process(struct process *process)
{
	struct app_owner owner = { .process_id = process->id,
				   .pid = process->shown_pid,
				   .selected = has_selected_thread(process) };

	memcpy(owner.comm, process->group.comm, COMM_SIZE);
	return owner;
}

struct app_process *owners_overflow(struct apps *apps, const struct app_process *process)
{
	return apps->others[process->owner.selected];
}

bool owner_is_wanted(const struct apps *apps, const struct app_owner *owner)
{
	return selection_matches(apps->tracker.model, owner->pid, owner->comm);
}

struct app_owner owner_of(struct apps *apps, struct app_process *process)
{
	if (process->process)
		process->owner = owner_of_process(process->process);
	else if (process->key)
		process->owner.selected = owner_is_wanted(apps, &process->owner);
	return process->owner;
}

struct process *process_find_local(const struct apps *apps, int32_t local_pid)
{
	if (local_pid <= 0)
		return NULL;

	const struct thread *leader = thread_lookup_local(apps->tracker.model, local_pid);
	struct process *process =
		leader ? thread_process(leader) : process_find(apps->tracker.model, local_pid);

	return process && process->shown_pid == local_pid ? process : NULL;
}

static struct app_process *attach_process(struct apps *apps, struct process *kernel)
{
	struct app_process *process = intmap_get(&apps->processes, (uintptr_t)kernel);

	if (!process) {
		process = process_new("");
		process->process = kernel;
		intmap_put(&apps->processes, (uintptr_t)kernel, process);
	}
	return process;
}

void owners_attach(struct apps *apps, struct thread *thread)
{
	struct app_thread **place = tracker_thread_data(apps, thread);
	struct app_process *owner = attach_process(apps, thread_process(thread));

	if (!*place)
		*place = g_new0(struct app_thread, 1);
	(*place)->thread = thread;
	(*place)->process_id = thread_process(thread)->id;
	(*place)->owner = owner;
	owner->owner.selected |= thread->identity.selected;
	if (owner->first_tid == ID_UNKNOWN)
		owner->first_tid = thread->task.tid;
}

/* ---- Processes and threads that only their own events report ---- */

static uint64_t hash_comm(const char *comm)
{
	return hash_bytes(comm, comm ? strnlen(comm, COMM_SIZE) : 0);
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

/* An event has its thread's name. Prefer the leader's, and avoid those of LTTng's threads. */
static void name_reported(struct apps *apps, struct app_process *process, const struct event *event)
{
	char *comm = process->owner.comm;
	bool is_leader = event->app.local_tid == event->app.local_pid;

	if (!event->app.comm || !strncmp(comm, event->app.comm, COMM_SIZE - 1))
		return;
	if (!is_leader && process->named)
		return;
	take_comm(comm, event->app.comm);
	process->named = !g_str_has_suffix(comm, "-ust");
	process->owner.selected = owner_is_wanted(apps, &process->owner);
}

static struct app_process *reported_process(struct apps *apps, const struct event *event)
{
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
		process->owner.process_id = model_new_serial(apps->tracker.model);
		if (!event->app.foreign && event->app.local_pid > 0)
			process->owner.pid = event->app.local_pid;
		process->owner.selected = owner_is_wanted(apps, &process->owner);
		intmap_put(&apps->reported_processes, key, process);
	}
	cds_list_del(&process->link);
	cds_list_add_tail(&process->link, &apps->reported_order);
	name_reported(apps, process, event);
	return process;
}

static void reported_thread_free(struct apps *apps, struct app_thread *thread)
{
	intmap_remove(&apps->reported_threads, thread->key);
	cds_list_del(&thread->link);
	spans_forget(apps, thread);
	g_free(thread);
}

static struct app_thread *reported_thread(struct apps *apps, const struct event *event)
{
	uint64_t key = reported_key(event, event->app.local_tid);
	struct app_thread *thread = intmap_get(&apps->reported_threads, key);

	if (G_UNLIKELY(!thread)) {
		if (apps->reported_threads.count == REPORTED_THREAD_LIMIT)
			reported_thread_free(apps, cds_list_entry(apps->reported_thread_order.next,
								  struct app_thread, link));
		thread = g_new0(struct app_thread, 1);
		thread->key = key;
		thread->actor = (struct actor){
			.id = model_new_serial(apps->tracker.model),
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

/* A process's first events, such as its list of binaries, may come before the model knows it. */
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
		merge_into(apps, reported, process);
}

/* ---- UST events ---- */

static bool descends_from(const struct apps *apps, const struct process *process,
			  const struct process *ancestor)
{
	for (int i = 0; process && i < ANCESTOR_LIMIT; i++) {
		process = process_find(apps->tracker.model, process->group.ppid);
		if (process == ancestor)
			return true;
	}
	return false;
}

/*
 * An event names one thread while the kernel had another on its CPU. The name is stale in a child
 * whose fork LTTng did not notice. The CPU is wrong if the thread migrated in mid-event.
 */
static bool trust_kernel(struct apps *apps, struct thread *running, const struct thread *named)
{
	if (running->task.kernel)
		return false;
	if (!named || named->task.kernel)
		return true;
	if (thread_process(running) == thread_process(named))
		return false;
	return owners_of_thread(apps, running).process->forked_from_ust ||
	       descends_from(apps, thread_process(running), thread_process(named));
}

static struct thread *find_emitter(struct apps *apps, const struct event *event)
{
	const struct cpu *cpu = cpu_find(apps->tracker.model, event->cpu);
	struct thread *running = cpu && cpu->known ? cpu->current : NULL;
	int32_t tid = event->app.foreign ? ID_UNKNOWN : event->app.local_tid;

	if (running && running->identity.self.tid == tid)
		return running;

	struct thread *named = tid > 0 ? thread_lookup_local(apps->tracker.model, tid) : NULL;

	if (running && trust_kernel(apps, running, named))
		return running;
	return named && !named->task.kernel ? named : NULL;
}

struct app_emitter owners_of_app_event(struct apps *apps, const struct event *event)
{
	struct thread *thread = find_emitter(apps, event);
	struct app_emitter emitter = { apps->unknown, NULL };

	if (thread) {
		emitter = owners_of_thread(apps, thread);
	} else {
		struct process *kernel =
			event->app.foreign ? NULL : process_find_local(apps, event->app.local_pid);

		if (kernel)
			emitter.process = attach_process(apps, kernel);
		else if (event->app.local_pid > 0 || event->app.comm)
			emitter.process = reported_process(apps, event);
		if (event->app.local_tid > 0)
			emitter.thread = reported_thread(apps, event);
	}
	if (G_UNLIKELY(!emitter.process->uses_ust && emitter.process->process))
		adopt_reported(apps, emitter.process, event);
	return emitter;
}

/* ---- What the model reports ---- */

void owners_fork(struct apps *apps, struct process *parent, struct process *child)
{
	struct app_process *from = intmap_get(&apps->processes, (uintptr_t)parent);

	if (!from || !(from->uses_ust || from->forked_from_ust))
		return;

	struct app_process *process = attach_process(apps, child);

	process->forked_from_ust = true;
	mappings_release(process->mappings);
	process->mappings = mappings_share(from->mappings);
}

void owners_exec(struct apps *apps, struct process *kernel)
{
	struct app_process *process = intmap_get(&apps->processes, (uintptr_t)kernel);
	struct thread *thread;

	if (!process)
		return;
	g_clear_pointer(&process->mappings, mappings_release);
	process->forked_from_ust = process->uses_ust = false;
	process->execs++;
	process_for_each_thread(thread, kernel)
		if (app_thread_of(apps, thread))
			spans_leave_functions(apps, app_thread_of(apps, thread));
}

void owners_end_program(void *self, struct thread *thread, const struct thread_identity *old)
{
	struct apps *apps = self;
	struct app_process *process =
		intmap_remove(&apps->processes, (uintptr_t)thread_process(thread));

	if (!process)
		return;
	if (app_thread_of(apps, thread))
		spans_leave_functions(apps, app_thread_of(apps, thread));
	process->owner = (struct app_owner){ old->process_id, old->pid, "", old->selected };
	memcpy(process->owner.comm, old->process_comm, COMM_SIZE);
	process->process = NULL;
	retire(apps, process);
}

static void keep_serials_of(struct model *model, struct cds_list_head *processes)
{
	struct app_process *process;

	cds_list_for_each_entry(process, processes, link)
		model_keep_serial(model, process->owner.process_id);
}

void owners_keep_serials(void *self)
{
	struct apps *apps = self;
	struct app_thread *thread;

	keep_serials_of(apps->tracker.model, &apps->reported_order);
	keep_serials_of(apps->tracker.model, &apps->retired);
	cds_list_for_each_entry(thread, &apps->reported_thread_order, link)
		model_keep_serial(apps->tracker.model, thread->actor.id);
}

void owners_remove_thread(void *self, struct thread *thread)
{
	struct apps *apps = self;
	struct app_process *process =
		intmap_get(&apps->processes, (uintptr_t)thread_process(thread));

	if (process)
		process->owner.selected |= thread->identity.selected;
	if (app_thread_of(apps, thread))
		spans_forget(apps, app_thread_of(apps, thread));
	g_free(app_thread_of(apps, thread));
}

void owners_remove_process(void *self, struct process *kernel)
{
	struct apps *apps = self;
	struct app_process *process = intmap_remove(&apps->processes, (uintptr_t)kernel);

	if (!process)
		return;

	const struct thread *first = thread_lookup(apps->tracker.model, process->first_tid);
	bool selected = process->owner.selected;

	process->owner = owner_of_process(kernel);
	process->owner.selected = selected;
	process->process = NULL;
	if (first && app_thread_of(apps, first) &&
	    app_thread_of(apps, first)->process_id == kernel->id)
		cds_list_add_tail(&process->link, &apps->orphans);
	else
		retire(apps, process);
}

void owners_settle(struct apps *apps)
{
	struct app_process *process, *next;

	cds_list_for_each_entry_safe(process, next, &apps->orphans, link) {
		struct thread *thread = thread_lookup(apps->tracker.model, process->first_tid);

		if (thread)
			merge_into(apps, process, owners_of_thread(apps, thread).process);
		else
			retire(apps, process);
	}
}

void owners_sweep(struct apps *apps)
{
	struct app_process *process, *next;

	cds_list_for_each_entry_safe(process, next, &apps->retired, link) {
		if (!apps->tracker.model->config.keep_totals)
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
	CDS_INIT_LIST_HEAD(&apps->orphans);
	apps->unknown = process_new("");
	apps->idle = process_new("swapper");
	apps->others[false] = process_new(FOLDED_NAME);
	apps->others[true] = process_new(FOLDED_NAME);
	apps->others[true]->owner.selected = true;
	apps->unknown->owner.selected = apps->idle->owner.selected =
		selection_takes_all(&apps->tracker.model->config);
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
	cds_list_splice(&apps->orphans, &apps->retired);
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
