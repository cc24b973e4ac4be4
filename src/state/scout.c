/* SPDX-License-Identifier: MIT */
#include "state/scout.h"

#include "base/prefetch.h"

/* Up to here, each CPU and its current thread stay in the cache between their events. */
#define FEW_CPUS 16
#define WARMED_ROWS 12

/* From the start of one member of a thread to the start of another. */
#define prefetch_members(owner, from, to) \
	prefetch(&(owner)->from,          \
		 offsetof(struct thread, to) - offsetof(struct thread, from) + CACHE_LINE - 1)

static inline bool brings_thread(const struct event *event)
{
	return event->type == EVENT_WAKE || event->type == EVENT_SWITCH;
}

static inline uint32_t brought_tid(const struct event *event)
{
	return event->type == EVENT_WAKE ? event->task.tid : event->sw.next_tid;
}

static inline const struct cpu *cold_cpu(const struct state *state, const struct event *event)
{
	return state->cpu_end > FEW_CPUS && event->cpu < CPU_LIMIT ? state->online_cpus[event->cpu]
								   : NULL;
}

/* Each of the three steps follows pointers in what the one before it asked for. */
static inline void first_step(const struct state *state, const struct event *event)
{
	const struct cpu *cpu = cold_cpu(state, event);

	if (cpu) {
		prefetch(cpu, 2 * CACHE_LINE);
		prefetch(&cpu->record.user_ns, 2 * CACHE_LINE);
	}
	if (brings_thread(event))
		intmap_prefetch(&state->threads, brought_tid(event));
}

static inline void second_step(const struct state *state, const struct event *event)
{
	const struct cpu *cpu = cold_cpu(state, event);
	const struct thread *thread;

	if (cpu && cpu->current)
		prefetch_members(cpu->current, syscall, account.figures.interrupted_ns);
	if (!brings_thread(event))
		return;
	if (cpu && cpu->current) {
		prefetch_members(cpu->current, tid, early_waker);
		prefetch(cpu->timeline, 1);
	}
	if ((thread = intmap_get(&state->threads, brought_tid(event))))
		prefetch_members(thread, syscall, early_waker);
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

static inline void third_step(const struct state *state, const struct event *event)
{
	const struct cpu *cpu = cold_cpu(state, event);
	const struct thread *thread;

	if (event->type == EVENT_SYSCALL_ENTER || event->type == EVENT_SYSCALL_EXIT) {
		if (cpu && cpu->current)
			prefetch_call(state, cpu->current, event->call.id);
	} else if (brings_thread(event) &&
		   (thread = intmap_get(&state->threads, brought_tid(event)))) {
		const struct ledger *ledger = &thread->account.ledger;

		prefetch(ledger->index, CACHE_LINE);
		prefetch(ledger->rows, MIN(ledger->count, WARMED_ROWS) * sizeof(*ledger->rows));
	}
}

void scout(const struct state *state, const struct event *events, uint32_t count, int64_t index)
{
	uint64_t first = index + SCOUT_LEAD, second = index + SCOUT_LEAD * 2 / 3,
		 third = index + SCOUT_LEAD / 3;

	if (first < count)
		first_step(state, &events[first]);
	if (second < count)
		second_step(state, &events[second]);
	if (third < count)
		third_step(state, &events[third]);
}
