/* SPDX-License-Identifier: MIT */
#include "state/waits/rhythm.h"

#include "state/waits/spells.h"

/* A rhythm is steady after this many sleeps in this much time. */
#define STEADY_SLEEPS 20
#define STEADY_NS NS_PER_S
/* A sleep breaks it if it is this many times the longest of late, and this long. */
#define BREAK_FACTOR 10
#define BREAK_MIN_NS (200 * NS_PER_MS)
/* The longest sleep is forgotten after two such windows, or one hiccup would count for ever. */
#define WINDOW_NS (60 * NS_PER_S)

/*
 * Sockets and locks have better evidence. A pipeline, a parent of jobs and an event loop are idle
 * whenever their input pauses.
 */
static bool can_have_rhythm(const struct thread *thread)
{
	return !thread->task.kernel && thread->start_seen && thread->state == STATE_SLEEPING &&
	       (thread->reason == REASON_FUTEX || thread->reason == REASON_IPC ||
		thread->reason == REASON_SIGNAL);
}

static bool was_busy(const struct wait_state *waits, const struct thread *thread,
		     struct period period)
{
	struct spell spell = spells_main(waits, thread, period);

	return period_ns(spell.period) &&
	       (spell.state != STATE_SLEEPING || spell.reason == REASON_LOCK);
}

/*
 * A waker that was idle too had nothing to hand over. One that was busy from long before has only
 * done without this thread, as a pool does with a spare one.
 */
static bool was_kept_busy(const struct wait_state *waits, const struct thread *waker,
			  struct period sleep)
{
	struct period before = { sleep.from_ns - MIN(sleep.from_ns, period_ns(sleep)),
				 sleep.from_ns };

	return was_busy(waits, waker, sleep) && !was_busy(waits, waker, before);
}

static bool breaks(const struct rhythm *rhythm, struct period sleep)
{
	uint64_t longest_ns = MAX(rhythm->longest_ns[0], rhythm->longest_ns[1]);

	return period_ns(sleep) >= MAX(BREAK_FACTOR * longest_ns, BREAK_MIN_NS) &&
	       rhythm->sleeps >= STEADY_SLEEPS && sleep.from_ns - rhythm->since_ns >= STEADY_NS;
}

static void learn(struct rhythm *rhythm, struct period sleep)
{
	if (++rhythm->window_sleeps > STEADY_SLEEPS &&
	    sleep.to_ns - rhythm->window_ns >= WINDOW_NS) {
		rhythm->longest_ns[1] = rhythm->longest_ns[0];
		rhythm->longest_ns[0] = 0;
		rhythm->window_ns = sleep.to_ns;
		rhythm->window_sleeps = 0;
	}
	rhythm->longest_ns[0] = MAX(rhythm->longest_ns[0], period_ns(sleep));
	rhythm->total_ns += period_ns(sleep);
	rhythm->sleeps++;
}

void rhythm_note_sleep(struct wait_state *waits, struct thread *thread, uint64_t end_ns,
		       const struct actor *waker)
{
	struct model *model = tracker_model(waits);
	struct rhythm *rhythm = &wait_thread(waits, thread)->rhythm;
	struct period sleep = { thread->began_ns, end_ns };

	if (!can_have_rhythm(thread) || waker->kind != ACTOR_THREAD)
		return;
	if (rhythm->reason != thread->reason || rhythm->waker_id != waker->id) {
		*rhythm = (struct rhythm){ .since_ns = end_ns,
					   .window_ns = end_ns,
					   .waker_id = waker->id,
					   .reason = thread->reason };
		return;
	}

	struct thread *holder = breaks(rhythm, sleep) ? thread_of_actor(model, waker) : NULL;

	if (!holder || !was_kept_busy(waits, holder, sleep)) {
		learn(rhythm, sleep);
		return;
	}
	wait_graph_add(model, &(struct wait_edge){ .evidence = WAIT_RHYTHM,
						   .waiter = thread,
						   .holder = holder,
						   .from_ns = sleep.from_ns,
						   .to_ns = sleep.to_ns,
						   .usual_ns = rhythm->total_ns / rhythm->sleeps });
}
