/* SPDX-License-Identifier: MIT */
#include "state/scout.h"

#include "base/prefetch.h"
#include "state/blame.h"

/* Up to here, each CPU and its current thread stay in the cache between their events. */
#define FEW_CPUS 16
/* Looking through this many events costs less than one cold thread. */
#define EVENTS_PER_COLD_SWITCH 256
#define CREDIT_LIMIT 8192

/* From the start of one member of a thread to the start of another. */
#define prefetch_members(owner, from, to) \
	prefetch(&(owner)->from, offsetof(struct thread, to) - offsetof(struct thread, from))

static inline bool brings_thread(const struct event *event)
{
	return event->type == EVENT_WAKE || event->type == EVENT_SWITCH;
}

static inline uint32_t brought_tid(const struct event *event)
{
	return event->type == EVENT_WAKE ? event->task.tid : event->sw.next_tid;
}

static inline const struct thread *brought(const struct state *state, const struct event *event)
{
	return brings_thread(event) ? intmap_get(&state->threads, brought_tid(event)) : NULL;
}

static inline const struct cpu *cpu_of(const struct state *state, const struct event *event)
{
	return event->cpu < CPU_LIMIT ? state->online_cpus[event->cpu] : NULL;
}

/* The events of the stride that is `steps` strides past `index`. */
#define for_stride(event_, steps)                                                                  \
	for (const struct event *(                                                                 \
		     event_) = events + CLAMP(index + (int64_t)(steps)*SCOUT_STRIDE, 0, count),    \
		   *end = events + CLAMP(index + (int64_t)((steps) + 1) * SCOUT_STRIDE, 0, count); \
	     (event_) < end; (event_)++)

/* In both scouts, each step follows pointers in what the one before it asked for. */
static inline void scout_threads(const struct state *state, const struct event *events,
				 int64_t count, int64_t index)
{
	const struct thread *thread;

	for_stride(event, 3)
		if (brings_thread(event))
			intmap_prefetch(&state->threads, brought_tid(event));
	for_stride(event, 2)
		if ((thread = brought(state, event)))
			prefetch_members(thread, syscall, early_waker);
	for_stride(event, 1) {
		if (!(thread = brought(state, event)))
			continue;
		ledger_prefetch(&thread->account.ledger);
		if (event->type == EVENT_SWITCH && event->sw.next_comm) {
			prefetch(thread->process, 1);
			prefetch(event->sw.next_comm, COMM_SIZE);
		}
	}
}

static inline void prefetch_call(const struct state *state, const struct thread *thread,
				 uint16_t id)
{
	const struct syscall *syscall = id < SYSCALL_ID_LIMIT ? state->syscalls[id] : NULL;
	const struct ledger *ledger = &thread->account.ledger;
	uint16_t row = syscall ? thread->call_rows[syscall->key % CALL_HINTS] : UINT16_MAX;

	if (row < ledger->count)
		prefetch(&ledger->rows[row], sizeof(struct tally));
}

static inline void scout_cpus(const struct state *state, const struct event *events, int64_t count,
			      int64_t index)
{
	const struct cpu *cpu;

	for_stride(event, 3) {
		if (!(cpu = cpu_of(state, event)))
			continue;
		prefetch(cpu, offsetof(struct cpu, record.current));
		prefetch(&cpu->record.user_ns,
			 sizeof(cpu->record) - offsetof(struct cpu_record, user_ns));
	}
	for_stride(event, 2) {
		if (!(cpu = cpu_of(state, event)) || !cpu->current)
			continue;
		prefetch_members(cpu->current, syscall, account.figures.interrupted_ns);
		if (brings_thread(event)) {
			prefetch_members(cpu->current, tid, early_waker);
			prefetch(cpu->timeline, CACHE_LINE);
		}
	}
	for_stride(event, 1) {
		if (!(cpu = cpu_of(state, event)) || !cpu->current)
			continue;
		if (event->type == EVENT_SYSCALL_ENTER || event->type == EVENT_SYSCALL_EXIT)
			prefetch_call(state, cpu->current, event->call.id);
		else if (event->type == EVENT_SWITCH)
			timeline_prefetch(cpu);
	}
}

static bool cpus_alternate(const struct state *state, const struct event *events, uint32_t count)
{
	return state->cpu_end > FEW_CPUS &&
	       (events[0].cpu != events[count / 2].cpu || events[0].cpu != events[count - 1].cpu);
}

void scout_ahead(const struct state *state, const struct event *events, uint32_t count,
		 int64_t index)
{
	if (state->scout_credit)
		scout_threads(state, events, count, index);
	if (cpus_alternate(state, events, count))
		scout_cpus(state, events, count, index);
}

bool scout_begin(struct state *state, const struct event *events, uint32_t count)
{
	uint64_t credit =
		state->scout_credit + (uint64_t)state->cold_switches * EVENTS_PER_COLD_SWITCH;

	state->cold_switches = 0;
	state->scout_credit = credit > count ? MIN(credit - count, CREDIT_LIMIT) : 0;
	if (count <= SCOUT_STRIDE || !(state->scout_credit || cpus_alternate(state, events, count)))
		return false;
	for (int64_t steps = 3; steps; steps--)
		scout_ahead(state, events, count, -steps * SCOUT_STRIDE);
	return true;
}
