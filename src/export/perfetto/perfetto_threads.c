/* SPDX-License-Identifier: MIT */
/* The tracks of processes and threads, and the syscalls on them. */
#include "export/perfetto/perfetto_internal.h"

/* Perfetto must get a fork before the description of the child, and orders them by time alone. */
static uint64_t description_ns(const struct perfetto *perfetto)
{
	return perfetto->now_ns + 1;
}

static void describe(struct perfetto *perfetto, struct perfetto_thread *thread)
{
	if (thread->pid == thread->tid) {
		thread->process_track = thread->process_track ?: perfetto_new_track(perfetto);
		track_add_process(perfetto->out, description_ns(perfetto), thread->process_track,
				  thread->pid, thread->name);
	}
	track_add_thread(perfetto->out, description_ns(perfetto), thread->track, thread->pid,
			 thread->tid, thread->name);
}

/* A thread whose process is not known stands for one of its own, since a track cannot move. */
struct perfetto_thread *perfetto_thread_named(struct perfetto *perfetto, int32_t tid, int32_t pid,
					      const char *name)
{
	struct perfetto_thread *thread = intmap_get(&perfetto->threads, tid);

	if (!thread) {
		thread = g_malloc0(sizeof(*thread) +
				   (perfetto->span_count + 1) * sizeof(*thread->spans));
		thread->tid = tid;
		thread->pid = pid > 0 ? pid : tid;
		thread->track = perfetto_new_track(perfetto);
		intmap_put(&perfetto->threads, tid, thread);
	} else if (!name || !*name || !strncmp(thread->name, name, COMM_SIZE - 1)) {
		return thread;
	}
	g_snprintf(thread->name, sizeof(thread->name), "%.*s", COMM_SIZE - 1, name ?: "");
	describe(perfetto, thread);
	return thread;
}

static int32_t tid_in_trace(const struct actor *actor)
{
	return actor->tid > 0 ? actor->tid
			      : FIRST_OUTSIDE_TID + (int32_t)(actor->id % (INT32_MAX / 2));
}

struct perfetto_thread *perfetto_thread_of_actor(struct perfetto *perfetto,
						 const struct actor *actor, int32_t pid)
{
	/* An actor has the name of its own time, which is no reason to rename the thread. */
	return intmap_get(&perfetto->threads, tid_in_trace(actor))
		       ?: perfetto_thread_named(perfetto, tid_in_trace(actor), pid, actor->name);
}

uint64_t perfetto_process_track(struct perfetto *perfetto, int32_t pid, const char *name)
{
	const struct perfetto_thread *leader = intmap_get(&perfetto->threads, pid);

	return (leader ?: perfetto_thread_named(perfetto, pid, pid, name))->process_track;
}

struct perfetto_thread *perfetto_thread_of(struct perfetto *perfetto,
					   const struct thread_identity *identity)
{
	if (!identity || identity->self.kind != ACTOR_THREAD)
		return NULL;

	int32_t tid = tid_in_trace(&identity->self);

	/* A process gets its name from its leader, which may never run. */
	if (identity->pid > 0 && identity->pid != tid && !intmap_get(&perfetto->threads, tid))
		perfetto_process_track(perfetto, identity->pid, identity->process_comm);
	return perfetto_thread_named(perfetto, tid, identity->pid, identity->self.name);
}

void perfetto_forget_tid(struct perfetto *perfetto, const struct thread_identity *identity)
{
	g_free(intmap_remove(&perfetto->threads, tid_in_trace(&identity->self)));
}

void perfetto_forget_exited(struct perfetto *perfetto)
{
	g_autoptr(GPtrArray) exited = g_ptr_array_new_with_free_func(g_free);

	intmap_for_each(entry, &perfetto->threads)
		if (((struct perfetto_thread *)entry->value)->exited)
			g_ptr_array_add(exited, entry->value);
	for (guint i = 0; i < exited->len; i++)
		intmap_remove(&perfetto->threads,
			      ((struct perfetto_thread *)exited->pdata[i])->tid);
}

void perfetto_end_syscall(struct perfetto *perfetto, struct perfetto_thread *thread)
{
	if (thread->in_syscall)
		track_end_slice(perfetto->out, perfetto->now_ns, thread->track);
	thread->in_syscall = false;
}

void perfetto_end_thread(struct perfetto *perfetto, struct perfetto_thread *thread)
{
	perfetto_end_syscall(perfetto, thread);
	perfetto_end_spans(perfetto, thread);
	thread->exited = true;
}

/* Syscalls are slices with names, since their numbers are the source's own. */
void perfetto_add_syscall(struct perfetto *perfetto, const struct event *event)
{
	const struct thread_identity *identity = state_current(perfetto->state, event->cpu);
	struct perfetto_thread *thread = perfetto_thread_of(perfetto, identity);
	struct open_packet slice;
	struct open_call call;

	if (!thread)
		return;
	if (event->type == EVENT_SYSCALL_EXIT && thread->in_syscall) {
		slice = track_event_begin(perfetto->out, perfetto->now_ns, thread->track,
					  TRACK_SLICE_END, NULL);
		track_event_add_number(slice, "result", event->result.value);
		packet_end(slice);
		thread->in_syscall = false;
	} else if (event->type == EVENT_SYSCALL_ENTER && identity->selected &&
		   state_open_call(perfetto->state, event->cpu, &call)) {
		perfetto_end_syscall(perfetto, thread);
		slice = track_event_begin(perfetto->out, perfetto->now_ns, thread->track,
					  TRACK_SLICE_BEGIN, call.name ?: "syscall");
		track_event_add_text(slice, "path", call.path);
		packet_end(slice);
		thread->in_syscall = true;
	}
}
