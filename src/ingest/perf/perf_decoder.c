/* SPDX-License-Identifier: MIT */
/* Dispatches perf samples, and decodes the tracepoints of threads and the scheduler. */
#include "ingest/perf/perf_decoder.h"

#include <sched.h>

#include "base/clock.h"

#define USAGE_MIN_STEP_NS (10 * NS_PER_MS) /* of run time; this is /proc's unit */
#define USAGE_MAX_STEP_NS (50 * NS_PER_MS)
#define KTHREADD 2

static const char *copy_comm(struct perf_decoder *decoder, const struct perf_record *record,
			     unsigned int field)
{
	return record_text(record, field, event_buffer_alloc(decoder->output->buffer, COMM_SIZE),
			   COMM_SIZE);
}

static struct event *push_task_info(struct perf_decoder *decoder, const struct perf_record *record,
				    enum event_type type, struct task_info info)
{
	struct event *event = record_push(decoder, record, type);

	event->flags = EVENT_UNCOUNTED;
	event->thread = memcpy(event_buffer_alloc(decoder->output->buffer, sizeof(info)), &info,
			       sizeof(info));
	return event;
}

void perf_decoder_push_name(struct perf_decoder *decoder, const struct perf_record *record,
			    enum name_space space, uint64_t id, char *text)
{
	struct event *event = record_push(decoder, record, EVENT_NAME);

	event->flags = EVENT_UNCOUNTED;
	event->cpu = EVENT_NO_CPU;
	event->naming.space = space;
	event->naming.id = id;
	event->naming.text = event_buffer_own(decoder->output->buffer, text, 0);
}

/* sched_switch has no policy, so the kernel is asked for it when the priority changes. */
static uint8_t policy_of(struct perf_thread *thread, int16_t prio)
{
	if (G_LIKELY(thread->policy_prio == prio))
		return thread->policy;

	int policy = thread->local_tid > 0 ? sched_getscheduler(thread->local_tid) : -1;
	int plain = policy & ~SCHED_RESET_ON_FORK;
	bool changed_since = (plain == SCHED_FIFO || plain == SCHED_RR) && prio >= 100;

	/* A normal policy at a real-time priority is priority inheritance, or a later change. */
	changed_since |= plain != SCHED_FIFO && plain != SCHED_RR && prio < 100;
	thread->policy = policy < 0 || changed_since ? POLICY_UNKNOWN : plain;
	thread->policy_prio = prio;
	return thread->policy;
}

/*
 * No tracepoint shows the end of a page fault, so the split of user and system time is read from
 * /proc as a thread runs. Nothing can be read once it has exited, so a young thread is read often.
 */
static void count_run_time(struct perf_decoder *decoder, struct perf_decoder_cpu *cpu,
			   struct perf_thread *thread, uint64_t time_ns)
{
	uint64_t since_ns = cpu->counted_ns;

	cpu->counted_ns = MAX(time_ns, since_ns);
	if (!thread)
		return;
	thread->run_ns += cpu->counted_ns - since_ns;
	if (G_LIKELY(thread->run_ns - thread->usage_run_ns < USAGE_MIN_STEP_NS) ||
	    thread->run_ns - thread->usage_run_ns < MIN(thread->run_ns / 32, USAGE_MAX_STEP_NS))
		return;
	thread->usage_run_ns = thread->run_ns;
	proc_listing_request_usage(&decoder->listing, thread->local_tid);
}

void perf_decoder_count_running(struct perf_decoder *decoder, uint32_t cpu_count)
{
	for (struct perf_decoder_cpu *cpu = decoder->cpus; cpu < decoder->cpus + cpu_count; cpu++)
		count_run_time(decoder, cpu, perf_threads_find(&decoder->threads, cpu->global_tid),
			       decoder->decoded_ns);
}

static void decode_switch(struct perf_decoder *decoder, const struct perf_record *record)
{
	int32_t next_global_tid = record_number(record, 3);
	struct perf_thread *next =
		next_global_tid > 0 ? perf_threads_get(&decoder->threads, next_global_tid) : NULL;
	int16_t prio = record_number(record, 4);
	struct event *event = record_push(decoder, record, EVENT_SWITCH);

	event->sw = (struct switch_event){
		.prev_tid = record->thread ? record->thread->id : 0,
		.prev_state = perf_task_state(decoder->probes.old_states, record_number(record, 1)),
		.prev_comm = copy_comm(decoder, record, 2),
		.next_tid = next ? next->id : 0,
		.next_pid = next ? perf_threads_id_of_local(&decoder->threads, next->local_pid)
				 : ID_UNKNOWN,
		.next_prio = prio,
		.next_policy = next ? policy_of(next, prio) : POLICY_UNKNOWN,
		.next_comm = copy_comm(decoder, record, 5),
		.file_kind = FILE_UNKNOWN,
		.syscall = SYSCALL_UNKNOWN,
	};
	count_run_time(decoder, &decoder->cpus[record->cpu], record->thread, record->time_ns);
	decoder->cpus[record->cpu].global_tid = next_global_tid;
	if (record->thread && event->sw.prev_state == TASK_DEAD)
		perf_threads_remove(&decoder->threads, record->thread);
}

/*
 * Pushes an event about the thread in field 0. In a pid namespace it returns NULL for a thread that
 * has not run yet, whose id in events is not known.
 */
static struct event *push_task_event(struct perf_decoder *decoder, const struct perf_record *record,
				     enum event_type type)
{
	int32_t tid = record_number(record, 0);

	if (decoder->threads.namespaced) {
		const struct perf_thread *thread = perf_threads_find(&decoder->threads, tid);

		if (!thread)
			return NULL;
		tid = thread->id;
	}

	struct event *event = record_push(decoder, record, type);

	event->task.tid = tid;
	event->task.cpu = EVENT_NO_CPU;
	return event;
}

static uint16_t record_cpu(const struct perf_record *record, unsigned int field)
{
	uint64_t cpu = record_number(record, field);

	return cpu < CPU_LIMIT ? cpu : EVENT_NO_CPU;
}

static void decode_wake_or_migrate(struct perf_decoder *decoder, const struct perf_record *record,
				   enum event_type type)
{
	struct event *event = push_task_event(decoder, record, type);

	if (!event)
		return;
	event->task.cpu = record_cpu(record, 1);
	if (type == EVENT_WAKE)
		event->task.comm = copy_comm(decoder, record, 2);
}

static void decode_rename(struct perf_decoder *decoder, const struct perf_record *record)
{
	struct event *event = push_task_event(decoder, record, EVENT_RENAME);

	if (event)
		event->task.comm = copy_comm(decoder, record, 1);
}

/*
 * The kernel's io_uring and vhost workers are threads of a user process that never run its code. It
 * creates them with CLONE_UNTRACED, which thread libraries do not use, and gives them no TLS.
 */
static bool is_user_worker(uint64_t clone_flags)
{
	return (clone_flags & (CLONE_THREAD | CLONE_UNTRACED | CLONE_SETTLS)) ==
	       (CLONE_THREAD | CLONE_UNTRACED);
}

static void decode_new_task(struct perf_decoder *decoder, const struct perf_record *record)
{
	struct perf_threads *threads = &decoder->threads;
	struct perf_thread *parent = record->thread,
			   *child = perf_threads_get(threads, record_number(record, 0));
	uint64_t flags = raw_field_unsigned(record->probe->fields[1], record->raw.data);
	struct task_info info;

	if (!parent || child == parent)
		return;
	if (!threads->namespaced)
		child->local_pid = flags & CLONE_THREAD ? parent->local_pid : child->global_tid;
	child->exiting = child->took_leader_tid = false;
	child->call = NULL;
	child->has_abi = parent->has_abi;
	child->compat = parent->compat;
	child->policy_prio = PRIO_UNKNOWN;
	if (decoder->syscalls)
		perf_thread_set_fds(
			threads, child,
			flags & CLONE_FILES
				? fd_table_share(perf_thread_fds(threads, parent))
				: perf_files_copy_table(perf_thread_fds(threads, parent)));

	info = perf_thread_info(threads, child);
	record_text(record, 2, info.comm, COMM_SIZE);
	info.start_ns = record->time_ns;
	info.flags = parent->global_tid == KTHREADD || is_user_worker(flags) ? THREAD_KERNEL : 0;
	if (!(flags & (CLONE_THREAD | CLONE_PARENT))) {
		info.local_ppid = parent->local_pid;
		info.ppid = perf_threads_id_of_local(threads, parent->local_pid);
	}
	/* With CLONE_INTO_CGROUP (bit 33) or CLONE_PARENT, only /proc has the cgroup or parent. */
	if (flags & (UINT64_C(1) << 33 | CLONE_PARENT))
		proc_listing_request(&decoder->listing, child->local_tid);
	g_free(child->fork_info);
	child->fork_info = g_memdup2(&info, sizeof(info));
}

static void decode_wake_new(struct perf_decoder *decoder, const struct perf_record *record)
{
	struct perf_thread *child = perf_threads_get(&decoder->threads, record_number(record, 0));
	g_autofree struct task_info *fork_info = g_steal_pointer(&child->fork_info);
	struct task_info info = fork_info ? *fork_info : perf_thread_info(&decoder->threads, child);

	if (!fork_info)
		proc_listing_request(&decoder->listing, child->local_tid);
	info.cpu = record_cpu(record, 1);
	push_task_info(decoder, record, EVENT_FORK, info)->flags = 0;
}

static struct event *push_exec(struct perf_decoder *decoder, const struct perf_record *record,
			       const struct perf_thread *thread, int32_t old_id)
{
	struct event *event = record_push(decoder, record, EVENT_EXEC);

	event->exec.tid = thread->id;
	event->exec.old_tid = old_id;
	return event;
}

static void decode_exec(struct perf_decoder *decoder, const struct perf_record *record)
{
	struct perf_thread *thread = record->thread;
	int32_t old_global_tid = record_number(record, 0), old_id = thread->id;
	struct perf_thread *old = old_global_tid == thread->global_tid || thread->took_leader_tid
					  ? NULL
					  : perf_threads_find(&decoder->threads, old_global_tid);

	if (old) {
		old_id = old->id;
		perf_threads_remove(&decoder->threads, old);
	}

	struct event *event = push_exec(decoder, record, thread, old_id);

	if (!decoder->probes.has_rename) {
		char path[PATH_MAX];
		const char *slash = strrchr(record_text(record, 1, path, sizeof(path)), '/');
		char *comm = memset(event_buffer_alloc(decoder->output->buffer, COMM_SIZE), 0,
				    COMM_SIZE);

		g_strlcpy(comm, slash ? slash + 1 : path, COMM_SIZE);
		event->exec.comm = comm;
	}
	thread->exiting = thread->took_leader_tid = thread->has_abi = false;
	/* Which fds were close-on-exec is not known, so start with an empty table. */
	perf_thread_set_fds(&decoder->threads, thread, fd_table_new(&decoder->files.pool));
}

static void decode_cgroup(struct perf_decoder *decoder, const struct perf_record *record)
{
	int32_t global_tid = record_number(record, 0);
	const struct perf_thread *thread = perf_threads_find(&decoder->threads, global_tid);
	char path[PATH_MAX];

	if (record_number(record, 1) || (!thread && decoder->threads.namespaced))
		return;
	/*
	 * /proc says whether the whole process moved, and gives the path in our cgroup namespace.
	 */
	proc_listing_request_process(&decoder->listing, thread ? thread->local_tid : global_tid);
	if (!decoder->procfs.root_cgroups)
		return;

	uint64_t id = proc_cgroup_id(record_text(record, 2, path, sizeof(path)));

	perf_decoder_push_name(decoder, record, NAME_CGROUP, id, g_strdup(path));

	struct event *event = record_push(decoder, record, EVENT_CGROUP);

	event->cgroup.tid = thread ? thread->id : global_tid;
	event->cgroup.whole_process = !thread || thread->local_pid == ID_UNKNOWN ||
				      thread->local_pid == thread->local_tid;
	event->cgroup.id = id;
}

/*
 * A non-leader thread in execve takes its leader's tid well before sched_process_exec fires. This
 * detects that: the current tid changes to the leader's without a switch.
 */
static bool detect_tid_exchange(struct perf_decoder *decoder, struct perf_record *record,
				int32_t global_tid, const struct perf_sample_id *id)
{
	struct perf_thread *last =
		perf_threads_find(&decoder->threads, decoder->cpus[record->cpu].global_tid);
	const struct perf_thread *leader = perf_threads_find(&decoder->threads, global_tid);

	if (!last || last->exiting || id->local_pid <= 0 || id->local_tid != id->local_pid ||
	    last->local_pid != id->local_pid || (leader && leader->has_run && !leader->exiting))
		return false;

	int32_t old_id = last->id;

	perf_threads_exchange_tids(&decoder->threads, last, global_tid);
	last->took_leader_tid = true;
	record->thread = last;
	push_exec(decoder, record, last, old_id)->flags = EVENT_UNCOUNTED;
	return true;
}

/* Sets record->thread from common_pid. Pushes EVENT_CURRENT if no switch announced that thread. */
static void find_current(struct perf_decoder *decoder, struct perf_record *record,
			 const struct perf_sample_id *id)
{
	struct perf_decoder_cpu *cpu = &decoder->cpus[record->cpu];
	int32_t global_tid = raw_field_signed(record->probe->tid, record->raw.data);
	bool expected = global_tid == cpu->global_tid;

	if (G_UNLIKELY(!expected) && global_tid > 0)
		expected = detect_tid_exchange(decoder, record, global_tid, id);
	cpu->global_tid = global_tid;

	struct perf_thread *thread = record->thread =
		global_tid > 0 ? perf_threads_get(&decoder->threads, global_tid) : NULL;

	if (thread && id->local_pid > 0)
		thread->local_pid = id->local_pid;
	if (G_UNLIKELY(!expected))
		push_task_info(decoder, record, EVENT_CURRENT,
			       thread ? perf_thread_info(&decoder->threads, thread)
				      : task_info_of(0));
	if (!thread)
		return;
	thread->has_run = true;
	if (G_UNLIKELY(thread->ids_unreported))
		push_task_info(decoder, record, EVENT_THREAD,
			       perf_thread_info(&decoder->threads, thread));
	thread->ids_unreported = false;
}

static void dispatch(struct perf_decoder *decoder, const struct perf_record *record)
{
	switch ((enum perf_probe_kind)record->probe->kind) {
	case PROBE_SWITCH:
		return decode_switch(decoder, record);
	case PROBE_WAKING:
		return decode_wake_or_migrate(decoder, record, EVENT_WAKE);
	case PROBE_MIGRATE:
		return decode_wake_or_migrate(decoder, record, EVENT_MIGRATE);
	case PROBE_NEW_TASK:
		return decode_new_task(decoder, record);
	case PROBE_WAKE_NEW:
		return decode_wake_new(decoder, record);
	case PROBE_RENAME:
		return decode_rename(decoder, record);
	case PROBE_CGROUP:
		return decode_cgroup(decoder, record);
	case PROBE_EXEC:
		if (record->thread)
			decode_exec(decoder, record);
		break;
	case PROBE_EXIT:
		if (record->thread) {
			struct event *event = record_push(decoder, record, EVENT_EXIT);

			event->task.tid = record->thread->id;
			event->task.cpu = EVENT_NO_CPU;
			record->thread->exiting = true;
		}
		break;
	case PROBE_RECLAIM_BEGIN:
	case PROBE_RECLAIM_END:
		record_push(decoder, record,
			    record->probe->kind == PROBE_RECLAIM_END ? EVENT_RECLAIM_END
								     : EVENT_RECLAIM_BEGIN);
		break;
	case PROBE_IRQ_ENTER ... PROBE_VECTOR_EXIT:
		return perf_decode_irq(decoder, record);
	case PROBE_BLOCK_GET ... PROBE_BLOCK_COMPLETE:
		return perf_decode_block(decoder, record);
	case PROBE_SYSCALL_ENTER:
		return perf_decode_syscall_enter(decoder, record);
	case PROBE_SYSCALL_EXIT:
		return perf_decode_syscall_exit(decoder, record);
	}
}

/* Counts records for the governor, except those that tracetop's own start causes. */
static void count_records(struct perf_decoder *decoder, const struct event *event, bool syscalls,
			  uint64_t count)
{
	if (event->time_ns <= decoder->begin_ns)
		return;

	struct cpu_load *load = &decoder->load->cpus[event->cpu];

	*(syscalls ? &load->syscall_events : &load->other_events) += count;
}

static void decode_sample(struct perf_decoder *decoder, const struct event *event)
{
	const struct perf_sample *sample = event->payload.data;
	struct perf_record record = { .time_ns = event->time_ns, .cpu = event->cpu };

	record.raw = perf_sample_raw(sample, 0);
	record.probe = perf_probes_identify(&decoder->probes, record.raw);
	if (G_UNLIKELY(!record.probe || event->time_ns < decoder->enabled_ns))
		return;
	count_records(decoder, event, record.probe->capability == CAPABILITY_SYSCALLS, 1);
	find_current(decoder, &record, &sample->id);
	dispatch(decoder, &record);
}

/*
 * For kernels whose task_rename does not say which thread was renamed, such as Linux 6.18. The
 * name that an exec gives comes with EVENT_EXEC, when it is known whose tid the thread has.
 */
static void decode_comm(struct perf_decoder *decoder, const struct event *event)
{
	const struct perf_comm_record *record = event->payload.data;
	size_t size = record->header.size - sizeof(*record) - sizeof(struct perf_sample_id);

	if (record->local_tid <= 0 || record->header.misc & PERF_RECORD_MISC_COMM_EXEC ||
	    event->time_ns < decoder->enabled_ns)
		return;

	struct event *rename =
		event_queue_add(decoder->output, EVENT_RENAME, event->time_ns, event->cpu, 0);

	rename->task.tid = perf_threads_id_of_local(&decoder->threads, record->local_tid);
	rename->task.cpu = EVENT_NO_CPU;
	rename->task.comm =
		event_buffer_copy(decoder->output->buffer, record->comm, MIN(size, COMM_SIZE - 1));
}

static void forward_event(struct perf_decoder *decoder, const struct event *event)
{
	struct event *copy = event_queue_add(decoder->output, event->type, 0, 0, 0);

	*copy = *event;
	/* The kernel reports the last loss only after the capture has stopped. */
	copy->time_ns = MIN(event->time_ns, decoder->stopped_ns);
	if (event->type == EVENT_CAPTURE) {
		decoder->syscalls = event->capture.capabilities & CAPABILITY_SYSCALLS;
	} else if (event->type == EVENT_LOSS_BEGIN) {
		decoder->cpus[event->cpu].global_tid = ID_UNKNOWN;
		decoder->lossy_cpus++;
	} else if (event->type == EVENT_LOSS_END) {
		decoder->lossy_cpus--;
		count_records(decoder, event, decoder->syscalls, event->value);
		decoder->listing.wanted = true;
	} else {
		return;
	}
	perf_threads_forget_syscalls(&decoder->threads);
}

void perf_decoder_consume(void *context, const struct event *events, uint32_t count)
{
	struct perf_decoder *decoder = context;

	for (const struct event *event = events; event < events + count; event++) {
		if (G_UNLIKELY(event->time_ns > decoder->files.due_ns))
			perf_files_confirm(&decoder->files, event->time_ns);
		if (G_LIKELY(event->type == EVENT_OTHER))
			decode_sample(decoder, event);
		else if (event->type == EVENT_RENAME)
			decode_comm(decoder, event);
		else
			forward_event(decoder, event);
	}
	decoder->decoded_ns = events[count - 1].time_ns;
}

static uint32_t wrap_sample(struct perf_ring *ring, const struct perf_sample *sample,
			    struct event *event)
{
	event->time_ns = ring->last_ns;
	event->type = EVENT_OTHER;
	event->cpu = ring->cpu;
	event->payload.data = sample;
	return 1;
}

static void wrap_comm(struct perf_ring *ring, const struct perf_comm_record *record,
		      struct event *event)
{
	*event = (struct event){ .time_ns = ring->last_ns,
				 .type = EVENT_RENAME,
				 .cpu = ring->cpu,
				 .payload.data = record };
}

static uint32_t wrap_loss(struct perf_ring *ring, bool ended, uint64_t count, uint64_t time_ns,
			  struct event *event)
{
	*event = (struct event){ .time_ns = time_ns,
				 .type = ended ? EVENT_LOSS_END : EVENT_LOSS_BEGIN,
				 .flags = EVENT_UNCOUNTED,
				 .cpu = ring->cpu,
				 .value = count };
	return 1;
}

const struct perf_ring_ops perf_decoder_ring_ops = { .decode = wrap_sample,
						     .decode_comm = wrap_comm,
						     .loss = wrap_loss };
