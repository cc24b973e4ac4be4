/* SPDX-License-Identifier: MIT */
/* The decoder's dispatch, and the records about threads and the scheduler. */
#include "ingest/perf/decoder.h"

#include <sched.h>

#define KTHREADD 2
#define STACK_DEPTH 128

static const char *keep_comm(struct decoder *decoder, const struct record *record,
			     unsigned int slot)
{
	return record_text(record, slot, backlog_room(&decoder->backlog, COMM_SIZE), COMM_SIZE);
}

static struct event *push_facts(struct decoder *decoder, const struct record *record,
				enum event_type type, struct task_info info)
{
	struct event *event = record_push(decoder, record, type);

	event->flags = EVENT_UNCOUNTED;
	event->thread = memcpy(backlog_room(&decoder->backlog, sizeof(info)), &info, sizeof(info));
	return event;
}

void decoder_name(struct decoder *decoder, const struct record *record, enum name_space space,
		  uint64_t id, char *text)
{
	struct event *event = record_push(decoder, record, EVENT_NAME);

	event->flags = EVENT_UNCOUNTED;
	event->cpu = EVENT_NO_CPU;
	event->naming.space = space;
	event->naming.id = id;
	event->naming.text = backlog_own(&decoder->backlog, text);
}

/* The tracepoint gives only the priority, so the policy is asked for whenever that changes. */
static uint8_t policy_of(struct task *task, int16_t prio)
{
	if (G_LIKELY(task->policy_prio == prio))
		return task->policy;

	int policy = task->local_tid > 0 ? sched_getscheduler(task->local_tid) : -1;
	int plain = policy & ~SCHED_RESET_ON_FORK;
	bool changed_since = (plain == SCHED_FIFO || plain == SCHED_RR) && prio >= 100;

	/* A normal policy at a real-time priority is either on loan or has changed since. */
	changed_since |= plain != SCHED_FIFO && plain != SCHED_RR && prio < 100;
	task->policy = policy < 0 || changed_since ? POLICY_UNKNOWN : plain;
	task->policy_prio = prio;
	return task->policy;
}

static void decode_switch(struct decoder *decoder, const struct record *record)
{
	int32_t next_root = record_number(record, 3);
	struct task *next = next_root > 0 ? tasks_get(&decoder->tasks, next_root) : NULL;
	int16_t prio = record_number(record, 4);
	struct event *event = record_push(decoder, record, EVENT_SWITCH);

	event->sw = (struct switch_event){
		.prev_tid = record->task ? record->task->id : 0,
		.prev_state =
			probes_task_state(decoder->probes.old_states, record_number(record, 1)),
		.prev_comm = keep_comm(decoder, record, 2),
		.next_tid = next ? next->id : 0,
		.next_pid = next ? tasks_id_of_local(&decoder->tasks, next->local_pid) : ID_UNKNOWN,
		.next_prio = prio,
		.next_policy = next ? policy_of(next, prio) : POLICY_UNKNOWN,
		.next_comm = keep_comm(decoder, record, 5),
		.file_kind = FILE_UNKNOWN,
		.syscall = SYSCALL_UNKNOWN,
	};
	decoder->cpus[record->cpu].root = next_root;
	if (record->task && event->sw.prev_state == TASK_DEAD)
		tasks_remove(&decoder->tasks, record->task);
}

/* Pushes nothing about a thread of which it is not known under which id the listing had it. */
static struct event *push_about(struct decoder *decoder, const struct record *record,
				enum event_type type)
{
	int32_t tid = record_number(record, 0);

	if (decoder->tasks.namespaced) {
		const struct task *task = tasks_find(&decoder->tasks, tid);

		if (!task)
			return NULL;
		tid = task->id;
	}

	struct event *event = record_push(decoder, record, type);

	event->task.tid = tid;
	event->task.cpu = EVENT_NO_CPU;
	return event;
}

static uint16_t record_cpu(const struct record *record, unsigned int slot)
{
	uint64_t cpu = record_number(record, slot);

	return cpu < CPU_LIMIT ? cpu : EVENT_NO_CPU;
}

static void decode_move(struct decoder *decoder, const struct record *record, enum event_type type)
{
	struct event *event = push_about(decoder, record, type);

	if (!event)
		return;
	event->task.cpu = record_cpu(record, 1);
	if (type == EVENT_WAKE)
		event->task.comm = keep_comm(decoder, record, 2);
}

static void decode_rename(struct decoder *decoder, const struct record *record)
{
	struct event *event = push_about(decoder, record, EVENT_RENAME);

	if (event)
		event->task.comm = keep_comm(decoder, record, 1);
}

static void decode_new_task(struct decoder *decoder, const struct record *record)
{
	struct tasks *tasks = &decoder->tasks;
	struct task *parent = record->task, *child = tasks_get(tasks, record_number(record, 0));
	uint64_t flags = slot_unsigned(record->probe->slots[1], record->raw.data);
	struct task_info info;

	if (!parent || child == parent)
		return;
	if (!tasks->namespaced)
		child->local_pid = flags & CLONE_THREAD ? parent->local_pid : child->root;
	child->exiting = child->traded = false;
	child->call = NULL;
	child->policy_prio = PRIO_UNKNOWN;
	if (decoder->syscalls)
		tasks_set_fds(tasks, child,
			      flags & CLONE_FILES
				      ? fd_map_ref(tasks_fds(tasks, parent))
				      : fd_map_new(&decoder->fds, tasks_fds(tasks, parent)));

	info = tasks_facts(tasks, child);
	record_text(record, 2, info.comm, COMM_SIZE);
	info.start_ns = record->time_ns;
	info.flags = parent->root == KTHREADD ? THREAD_KERNEL : 0;
	if (!(flags & (CLONE_THREAD | CLONE_PARENT))) {
		info.local_ppid = parent->local_pid;
		info.ppid = tasks_id_of_local(tasks, parent->local_pid);
	}
	/* CLONE_INTO_CGROUP, the only flag that a new thread's cgroup can come from. */
	if (flags & (UINT64_C(1) << 33 | CLONE_PARENT))
		listing_ask(&decoder->listing, child->local_tid);
	g_free(child->birth);
	child->birth = g_memdup2(&info, sizeof(info));
}

static void decode_wake_new(struct decoder *decoder, const struct record *record)
{
	struct task *child = tasks_get(&decoder->tasks, record_number(record, 0));
	g_autofree struct task_info *birth = g_steal_pointer(&child->birth);
	struct task_info info = birth ? *birth : tasks_facts(&decoder->tasks, child);

	if (!birth)
		listing_ask(&decoder->listing, child->local_tid);
	info.cpu = record_cpu(record, 1);
	push_facts(decoder, record, EVENT_FORK, info)->flags = 0;
}

static struct event *push_exec(struct decoder *decoder, const struct record *record,
			       const struct task *task, int32_t old_id)
{
	struct event *event = record_push(decoder, record, EVENT_EXEC);

	event->exec.tid = task->id;
	event->exec.old_tid = old_id;
	return event;
}

static void decode_exec(struct decoder *decoder, const struct record *record)
{
	struct task *task = record->task;
	int32_t old_root = record_number(record, 0), old_id = task->id;
	struct task *old = old_root == task->root || task->traded
				   ? NULL
				   : tasks_find(&decoder->tasks, old_root);

	if (old) {
		old_id = old->id;
		tasks_remove(&decoder->tasks, old);
	}

	struct event *event = push_exec(decoder, record, task, old_id);

	if (!decoder->probes.has_rename) {
		char path[PATH_MAX];
		const char *slash = strrchr(record_text(record, 1, path, sizeof(path)), '/');
		char *comm = memset(backlog_room(&decoder->backlog, COMM_SIZE), 0, COMM_SIZE);

		g_strlcpy(comm, slash ? slash + 1 : path, COMM_SIZE);
		event->exec.comm = comm;
	}
	task->exiting = task->traded = false;
	/* Which fds it closes is not known. */
	tasks_set_fds(&decoder->tasks, task, fd_map_new(&decoder->fds, NULL));
}

static void decode_cgroup(struct decoder *decoder, const struct record *record)
{
	int32_t root = record_number(record, 0);
	const struct task *task = tasks_find(&decoder->tasks, root);
	char path[PATH_MAX];

	if (record_number(record, 1) || (!task && decoder->tasks.namespaced))
		return;
	/* /proc tells whether it moved alone, and what its path is in our cgroup namespace. */
	listing_ask_process(&decoder->listing, task ? task->local_tid : root);
	if (!decoder->procfs.root_cgroups)
		return;

	uint64_t id = listing_cgroup_id(record_text(record, 2, path, sizeof(path)));

	decoder_name(decoder, record, NAME_CGROUP, id, g_strdup(path));

	struct event *event = record_push(decoder, record, EVENT_CGROUP);

	event->cgroup.tid = task ? task->id : root;
	event->cgroup.whole_process =
		!task || task->local_pid == ID_UNKNOWN || task->local_pid == task->local_tid;
	event->cgroup.id = id;
}

/* A second thread in execve has its leader's id well before the tracepoint that says so. */
static bool follow_trade(struct decoder *decoder, struct record *record, int32_t root,
			 const struct ring_stamp *stamp)
{
	struct task *last = tasks_find(&decoder->tasks, decoder->cpus[record->cpu].root);
	const struct task *leader = tasks_find(&decoder->tasks, root);

	if (!last || last->exiting || stamp->local_pid <= 0 ||
	    stamp->local_tid != stamp->local_pid || last->local_pid != stamp->local_pid ||
	    (leader && leader->has_run && !leader->exiting))
		return false;

	int32_t old_id = last->id;

	tasks_trade(&decoder->tasks, last, root);
	last->traded = true;
	record->task = last;
	push_exec(decoder, record, last, old_id)->flags = EVENT_UNCOUNTED;
	return true;
}

/* Every record names the thread that it happened on, which settles who is current. */
static void find_current(struct decoder *decoder, struct record *record,
			 const struct ring_stamp *stamp)
{
	struct decoder_cpu *cpu = &decoder->cpus[record->cpu];
	int32_t root = slot_signed(record->probe->tid, record->raw.data);
	bool expected = root == cpu->root;

	if (G_UNLIKELY(!expected) && root > 0)
		expected = follow_trade(decoder, record, root, stamp);
	cpu->root = root;

	struct task *task = record->task = root > 0 ? tasks_get(&decoder->tasks, root) : NULL;

	if (task && stamp->local_pid > 0)
		task->local_pid = stamp->local_pid;
	if (G_UNLIKELY(!expected))
		push_facts(decoder, record, EVENT_CURRENT,
			   task ? tasks_facts(&decoder->tasks, task) : task_info_of(0));
	if (!task)
		return;
	task->has_run = true;
	if (G_UNLIKELY(task->misnamed))
		push_facts(decoder, record, EVENT_THREAD, tasks_facts(&decoder->tasks, task));
	task->misnamed = false;
}

static void decode_stack(struct decoder *decoder, const struct ring_sample *sample, uint16_t cpu,
			 uint64_t time_ns)
{
	uint64_t words = (sample->header.size - sizeof(*sample)) / sizeof(uint64_t) - 1;
	struct event *event = backlog_push(&decoder->backlog, EVENT_STACK, time_ns, cpu);
	uint64_t *addresses = backlog_room(&decoder->backlog, STACK_DEPTH * sizeof(uint64_t));

	event->flags = EVENT_UNCOUNTED;
	event->stack.addresses = addresses;
	for (uint64_t i = 0; i < MIN(sample->rest[0], words) && event->stack.depth < STACK_DEPTH;
	     i++)
		if (sample->rest[1 + i] < (uint64_t)PERF_CONTEXT_MAX)
			addresses[event->stack.depth++] = sample->rest[1 + i];
}

static void dispatch(struct decoder *decoder, const struct record *record)
{
	switch ((enum probe_kind)record->probe->kind) {
	case PROBE_SWITCH:
		return decode_switch(decoder, record);
	case PROBE_WAKING:
		return decode_move(decoder, record, EVENT_WAKE);
	case PROBE_MIGRATE:
		return decode_move(decoder, record, EVENT_MIGRATE);
	case PROBE_NEW_TASK:
		return decode_new_task(decoder, record);
	case PROBE_WAKE_NEW:
		return decode_wake_new(decoder, record);
	case PROBE_RENAME:
		return decode_rename(decoder, record);
	case PROBE_CGROUP:
		return decode_cgroup(decoder, record);
	case PROBE_EXEC:
		if (record->task)
			decode_exec(decoder, record);
		break;
	case PROBE_EXIT:
		if (record->task) {
			struct event *event = record_push(decoder, record, EVENT_EXIT);

			event->task.tid = record->task->id;
			event->task.cpu = EVENT_NO_CPU;
			record->task->exiting = true;
		}
		break;
	case PROBE_RECLAIM_BEGIN:
	case PROBE_RECLAIM_END:
		record_push(decoder, record,
			    record->probe->kind == PROBE_RECLAIM_END ? EVENT_RECLAIM_END
								     : EVENT_RECLAIM_BEGIN);
		break;
	case PROBE_IRQ_ENTER ... PROBE_VECTOR_EXIT:
		return decode_irq(decoder, record);
	case PROBE_BLOCK_GET ... PROBE_BLOCK_COMPLETE:
		return decode_block(decoder, record);
	case PROBE_SYSCALL_ENTER:
		return decode_syscall_enter(decoder, record);
	case PROBE_SYSCALL_EXIT:
		return decode_syscall_exit(decoder, record);
	}
}

/* What the start itself causes is no reason to shed. */
static void count_records(struct decoder *decoder, const struct event *event, bool syscalls,
			  uint64_t count)
{
	struct decoder_cpu *cpu = &decoder->cpus[event->cpu];

	if (event->time_ns > decoder->begin_ns)
		*(syscalls ? &cpu->syscall_records : &cpu->records) += count;
}

static void decode_sample(struct decoder *decoder, const struct event *event)
{
	const struct ring_sample *sample = event->payload.data;
	struct record record = { .time_ns = event->time_ns, .cpu = event->cpu };

	if (G_UNLIKELY(sample_is_stack(sample)))
		return decode_stack(decoder, sample, event->cpu, event->time_ns);
	record.raw = ring_raw(sample, 0);
	record.probe = probes_identify(&decoder->probes, record.raw);
	if (G_UNLIKELY(!record.probe || sample->stamp.time_ns < decoder->armed_ns))
		return;
	count_records(decoder, event, record.probe->capability == CAPABILITY_SYSCALLS, 1);
	find_current(decoder, &record, &sample->stamp);
	dispatch(decoder, &record);
}

static void pass_on(struct decoder *decoder, const struct event *event)
{
	struct event *copy = backlog_push(&decoder->backlog, event->type, 0, 0);

	*copy = *event;
	/* The last loss is told of only after the capture has stopped. */
	copy->time_ns = MIN(event->time_ns, decoder->stopped_ns);
	if (event->type == EVENT_CAPTURE) {
		decoder->syscalls = event->capture.capabilities & CAPABILITY_SYSCALLS;
	} else if (event->type == EVENT_LOSS_BEGIN) {
		decoder->cpus[event->cpu].root = ID_UNKNOWN;
		decoder->lossy_cpus++;
	} else if (event->type == EVENT_LOSS_END) {
		decoder->lossy_cpus--;
		count_records(decoder, event, decoder->syscalls, event->value);
		decoder->listing.wanted = true;
	} else {
		return;
	}
	tasks_forget_calls(&decoder->tasks);
}

void decoder_feed(void *context, const struct event *events, uint32_t count)
{
	struct decoder *decoder = context;

	for (const struct event *event = events; event < events + count; event++) {
		if (G_UNLIKELY(event->time_ns > decoder->fds.due_ns))
			fds_confirm(&decoder->fds, event->time_ns);
		backlog_reserve(&decoder->backlog);
		if (G_LIKELY(event->type == EVENT_OTHER))
			decode_sample(decoder, event);
		else
			pass_on(decoder, event);
	}
	decoder->decoded_ns = events[count - 1].time_ns;
}

static uint32_t wrap_sample(struct ring *ring, const struct ring_sample *sample,
			    struct event *event)
{
	event->time_ns = sample->stamp.time_ns;
	event->type = EVENT_OTHER;
	event->cpu = ring->cpu;
	event->payload.data = sample;
	return 1;
}

static uint32_t wrap_loss(struct ring *ring, bool ended, uint64_t count, uint64_t time_ns,
			  struct event *event)
{
	*event = (struct event){ .time_ns = time_ns,
				 .type = ended ? EVENT_LOSS_END : EVENT_LOSS_BEGIN,
				 .flags = EVENT_UNCOUNTED,
				 .cpu = ring->cpu,
				 .value = count };
	return 1;
}

const struct ring_ops decoder_ring_ops = { .decode = wrap_sample, .lose = wrap_loss };

static void scan_sample(struct decoder *decoder, struct decoder_cpu *cpu,
			const struct ring_sample *sample)
{
	struct record record = { .raw = ring_raw(sample, 0) };

	record.probe =
		sample_is_stack(sample) ? NULL : probes_identify(&decoder->probes, record.raw);
	if (!record.probe)
		return;
	tasks_learn(&decoder->tasks, slot_signed(record.probe->tid, record.raw.data),
		    sample->stamp.local_pid, sample->stamp.local_tid);
	if (record.probe->kind == PROBE_SWITCH) {
		cpu->next_root = record_number(&record, 3);
		cpu->child_tid = ID_UNKNOWN;
	} else if (record.probe->kind == PROBE_NEW_TASK) {
		tasks_learn(&decoder->tasks, record_number(&record, 0), cpu->child_pid,
			    cpu->child_tid);
		cpu->child_tid = ID_UNKNOWN;
	}
}

/* The kernel's own record of a switch follows the tracepoint's, and that of a fork precedes it. */
static void scan_record(struct ring *ring, const struct perf_event_header *header)
{
	struct decoder *decoder = ring->owner;
	struct decoder_cpu *cpu = &decoder->cpus[ring->cpu];
	const int32_t *ids = (const int32_t *)(header + 1);

	if (header->size < sizeof(struct ring_sample))
		return;
	if (header->type == PERF_RECORD_SAMPLE) {
		scan_sample(decoder, cpu, (const void *)header);
	} else if (header->type == PERF_RECORD_FORK) {
		cpu->child_pid = ids[0];
		cpu->child_tid = ids[2];
	} else if (header->type != PERF_RECORD_EXIT) {
		if (header->type == PERF_RECORD_SWITCH_CPU_WIDE &&
		    header->misc & PERF_RECORD_MISC_SWITCH_OUT)
			tasks_learn(&decoder->tasks, cpu->next_root, ids[0], ids[1]);
		cpu->next_root = 0;
		cpu->child_tid = ID_UNKNOWN;
	}
}

void decoder_scan(struct ring *ring)
{
	ring_scan(ring, scan_record);
}
