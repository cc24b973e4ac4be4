/* SPDX-License-Identifier: MIT */
#include "state/batch_prefetch.h"

#include "base/prefetch.h"
#include "state/sched/sched_data.h"

/* Up to here, each CPU and its current thread stay in the cache between their events. */
#define FEW_CPUS 16
/* Looking through this many events costs less than one cold thread. */
#define EVENTS_PER_COLD_SWITCH 256
#define CREDIT_LIMIT 8192

/* From the start of one member of a thread to the start of another. */
#define prefetch_members(owner, from, to) \
	prefetch(&(owner)->from, offsetof(struct thread, to) - offsetof(struct thread, from))

/* What a wake-up or a switch uses of a thread, from this offset on. */
static inline __attribute__((always_inline)) void prefetch_for_sched(const struct thread *thread,
								     size_t from)
{
	prefetch((const char *)thread + from, offsetof(struct thread, identity.process_id) - from);
	prefetch(sched_thread(thread), offsetof(struct sched_thread, early_waker));
}

static inline bool is_sched_event(const struct event *event)
{
	return event->type == EVENT_WAKE || event->type == EVENT_SWITCH;
}

static inline uint32_t incoming_tid(const struct event *event)
{
	return event->type == EVENT_WAKE ? event->task.tid : event->sw.next_tid;
}

static inline const struct event *take_first(const struct prefetch_stride *stride, uint32_t *bits)
{
	const struct event *event = &stride->events[__builtin_ctz(*bits)];

	*bits &= *bits - 1;
	return event;
}

/* Here and in prefetch_cpus(), each step follows pointers in what the last step prefetched. */
static void prefetch_threads(const struct intmap *threads, const struct prefetch_stride *strides)
{
	/* A switch often comes straight after its wake-up. */
	const struct thread *last = NULL;

	for (uint32_t bits = strides[0].sched_events; bits;)
		intmap_prefetch(threads, incoming_tid(take_first(&strides[0], &bits)));
	for (uint32_t bits = strides[1].sched_events; bits;) {
		const struct thread *thread =
			intmap_get(threads, incoming_tid(take_first(&strides[1], &bits)));

		if (thread && thread != last)
			prefetch_for_sched(thread, offsetof(struct thread, task.comm));
		last = thread;
	}
	for (uint32_t bits = strides[2].sched_events; bits;) {
		const struct event *event = take_first(&strides[2], &bits);
		const struct thread *thread = intmap_get(threads, incoming_tid(event));

		if (!thread)
			continue;
		if (thread != last)
			stat_table_prefetch(&thread->stats.stat_table);
		last = thread;
		if (event->type == EVENT_SWITCH && event->sw.next_comm) {
			prefetch(thread->task.process, 1);
			prefetch(event->sw.next_comm, COMM_SIZE);
		}
	}
}

static inline void prefetch_call(const struct model *model, const struct thread *thread,
				 uint16_t id)
{
	const struct syscall_class *syscall = name_table_syscall(&model->names, id);
	const struct stat_table *stat_table = &thread->stats.stat_table;
	uint16_t row = syscall ? thread->syscall_rows[syscall->key % SYSCALL_HINTS] : UINT16_MAX;

	if (row < stat_table->count)
		prefetch(&stat_table->rows[row], sizeof(struct stat_entry));
}

static void prefetch_cpus(const struct model *model, const struct prefetch_stride *strides)
{
	for (uint32_t i = 0; i < strides[0].count; i++) {
		const struct cpu *cpu = cpu_if_online(model, strides[0].events[i].cpu);

		if (!cpu)
			continue;
		prefetch(cpu, offsetof(struct cpu, record.current));
		prefetch(&cpu->record.user_ns,
			 sizeof(cpu->record) - offsetof(struct cpu_record, user_ns));
	}
	for (uint32_t i = 0; i < strides[1].count; i++) {
		const struct cpu *cpu = cpu_if_online(model, strides[1].events[i].cpu);

		if (!cpu || !cpu->current)
			continue;
		prefetch_members(cpu->current, task.process, stats.counters.interrupted_ns);
		if (strides[1].sched_events >> i & 1)
			prefetch_for_sched(cpu->current, offsetof(struct thread, began_ns));
	}
	for (uint32_t i = 0; i < strides[2].count; i++) {
		const struct event *event = &strides[2].events[i];
		const struct cpu *cpu = cpu_if_online(model, event->cpu);

		if (!cpu || !cpu->current)
			continue;
		if (event->type == EVENT_SYSCALL_ENTER || event->type == EVENT_SYSCALL_EXIT)
			prefetch_call(model, cpu->current, event->call.id);
		else if (event->type == EVENT_SWITCH)
			prefetch(timeline_slice(&cpu->timeline, cpu->timeline.slice_count),
				 sizeof(struct cpu_slice));
	}
}

void batch_prefetch_advance(struct batch_prefetch *ahead)
{
	struct prefetch_stride stride = { ahead->next,
					  MIN(ahead->end - ahead->next, PREFETCH_STRIDE), 0 };

	for (uint32_t i = stride.count; i--;)
		stride.sched_events = 2 * stride.sched_events + is_sched_event(&stride.events[i]);
	ahead->next += stride.count;
	ahead->strides[2] = ahead->strides[1];
	ahead->strides[1] = ahead->strides[0];
	ahead->strides[0] = stride;
	if (ahead->for_threads)
		prefetch_threads(&ahead->model->tasks.tasks, ahead->strides);
	if (ahead->for_cpus)
		prefetch_cpus(ahead->model, ahead->strides);
}

bool batch_prefetch_begin(struct batch_prefetch *ahead, struct model *model, uint32_t *credit,
			  const struct event *events, uint32_t count)
{
	uint64_t earned = *credit + (uint64_t)model->cold_switches * EVENTS_PER_COLD_SWITCH;

	model->cold_switches = 0;
	*credit = earned > count ? MIN(earned - count, CREDIT_LIMIT) : 0;
	if (count <= PREFETCH_STRIDE)
		return false;

	bool alternate =
		events->cpu != events[count / 2].cpu || events->cpu != events[count - 1].cpu;

	*ahead = (struct batch_prefetch){ .model = model,
					  .next = events,
					  .end = events + count,
					  .for_threads = *credit,
					  .for_cpus = model->cpu_end > FEW_CPUS && alternate };
	if (!ahead->for_threads && !ahead->for_cpus)
		return false;
	for (int step = 0; step < PREFETCH_STEPS; step++)
		batch_prefetch_advance(ahead);
	return true;
}
