/* SPDX-License-Identifier: MIT */
#include "state/waits/spells.h"

#define SIGNAL_DELAY_LIMIT_NS NS_PER_MS

/* A sleep that timed out and was begun again at once is one sleep to whoever waits for it. */
static bool resumes(const struct spell *last, const struct spell *next)
{
	return last->state == next->state && last->reason == next->reason &&
	       last->waker.kind == ACTOR_NONE &&
	       next->period.from_ns - last->period.to_ns <=
		       MIN(period_ns(next->period) / 8, SPELL_MIN_NS);
}

/* One that is too old to be asked about, or else the shortest. */
static uint8_t least_useful(const struct model *model, const struct spell *spells)
{
	uint8_t shortest = 0;

	for (uint8_t i = 0; i < THREAD_SPELLS; i++) {
		if (spells[i].period.to_ns + WAIT_MEMORY_NS < model->interval_start_ns)
			return i;
		if (period_ns(spells[i].period) < period_ns(spells[shortest].period))
			shortest = i;
	}
	return shortest;
}

static void add(struct wait_state *waits, const struct thread *thread, struct spell spell)
{
	struct wait_thread *own = wait_thread(waits, thread);

	if (!own->spells)
		own->spells = g_new0(struct spell, THREAD_SPELLS);
	if (resumes(&own->spells[own->last_spell], &spell))
		spell.period.from_ns = own->spells[own->last_spell].period.from_ns;
	else
		own->last_spell = least_useful(tracker_model(waits), own->spells);
	own->spells[own->last_spell] = spell;
}

static struct spell sleep_until(const struct thread *thread, uint64_t end_ns)
{
	return (struct spell){ .period = { thread->start_seen ? thread->began_ns : 0, end_ns },
			       .state = thread_shown_state(thread),
			       .reason = thread->reason,
			       .waker = actor_none() };
}

/* If the thread's wake-up was not seen, all that is known is the present run or wait. */
static struct spell awake_until_now(const struct model *model, const struct thread *thread)
{
	struct spell spell = { .period = { thread->awake_ns ?: thread->began_ns, model->now_ns },
			       .waker = actor_none() };
	uint64_t wait_ns = thread->stats.counters.wait_ns - thread->awake_wait_ns;

	if (thread->state == STATE_WAITING)
		wait_ns += model->now_ns - thread->charged_ns;

	bool waited = thread->awake_ns ? wait_ns > period_ns(spell.period) / 2
				       : thread->state == STATE_WAITING;

	spell.state = waited ? STATE_WAITING : STATE_RUNNING;
	return spell;
}

void spells_add_sleep(struct wait_state *waits, struct thread *thread, uint64_t end_ns,
		      const struct actor *waker)
{
	struct spell spell = sleep_until(thread, end_ns);

	if (waker->kind == ACTOR_THREAD)
		spell.waker = *waker;
	add(waits, thread, spell);
}

void spells_add_time_awake(struct model *model, struct thread *thread)
{
	add(model_tracker(model, &wait_tracker), thread, awake_until_now(model, thread));
}

void spells_note_signal(struct wait_state *waits, const struct thread *thread,
			const struct thread *sender)
{
	const struct wait_thread *own = wait_thread(waits, thread);
	struct spell *last = own->spells ? &own->spells[own->last_spell] : NULL;

	if (!last || spell_is_awake(last) || last->state == STATE_STOPPED ||
	    tracker_model(waits)->now_ns - last->period.to_ns > SIGNAL_DELAY_LIMIT_NS)
		return;
	last->waker = sender ? sender->identity.self : actor_none();
	last->signalled = sender;
}

/* For a thread that changed its state often. */
static struct spell by_counters(const struct thread *thread)
{
	const struct thread_counters *counters = &thread->stats.counters;
	const uint64_t ns[] = { [STATE_UNKNOWN] = counters->unknown_ns,
				[STATE_RUNNING] = thread_counters_run_ns(counters),
				[STATE_WAITING] = counters->wait_ns,
				[STATE_BLOCKED] = counters->blocked_ns };
	struct spell spell = { .state = STATE_UNKNOWN, .waker = actor_none() };

	for (size_t state = 0; state < G_N_ELEMENTS(ns); state++)
		if (ns[state] > ns[spell.state])
			spell.state = state;
	if (ns[spell.state] < counters->sleep_ns)
		spell.state = STATE_UNKNOWN;
	return spell;
}

/*
 * Joins a sleep that timed out to those that followed it in the period, since only the last has the
 * waker. On a crowded CPU the gaps between them are too long for resumes().
 */
static struct spell join_later_sleeps(const struct spell *spells, struct spell sleep,
				      struct period period)
{
	for (int i = 0; spells && i < THREAD_SPELLS && sleep.waker.kind == ACTOR_NONE; i++) {
		struct spell next = spells[i];

		if (next.state != sleep.state || next.reason != sleep.reason ||
		    next.period.from_ns < sleep.period.to_ns ||
		    !period_ns(period_overlap(next.period, period)) ||
		    next.period.from_ns - sleep.period.to_ns > period_ns(period) / 3)
			continue;
		next.period.from_ns = sleep.period.from_ns;
		sleep = next;
		i = -1;
	}
	return sleep;
}

struct spell spells_main(const struct wait_state *waits, const struct thread *thread,
			 struct period period)
{
	const struct model *model = tracker_model(waits);
	const struct wait_thread *own = wait_thread(waits, thread);
	struct spell present = { 0 }, longest[STATE_STOPPED + 1] = { 0 };
	uint64_t covered_ns[STATE_STOPPED + 1] = { 0 };
	const struct spell *resumed = NULL;
	uint8_t most = STATE_UNKNOWN;

	if (thread_is_asleep(thread))
		present = sleep_until(thread, model->now_ns);
	else if (thread->state == STATE_RUNNING || thread->state == STATE_WAITING)
		present = awake_until_now(model, thread);
	/* Whatever it did before, nobody who waits for it can go on now. */
	if (present.state == STATE_STOPPED && period.to_ns == model->now_ns &&
	    period_ns(present.period) >= SPELL_MIN_NS)
		return present;
	if (own->spells && resumes(&own->spells[own->last_spell], &present)) {
		resumed = &own->spells[own->last_spell];
		present.period.from_ns = resumed->period.from_ns;
	}
	for (int i = -1; i < (own->spells ? THREAD_SPELLS : 0); i++) {
		const struct spell *spell = i < 0 ? &present : &own->spells[i];
		uint64_t ns =
			spell == resumed ? 0 : period_ns(period_overlap(spell->period, period));

		if (ns > period_ns(period_overlap(longest[spell->state].period, period)))
			longest[spell->state] = *spell;
		covered_ns[spell->state] += ns;
		if (covered_ns[spell->state] > covered_ns[most])
			most = spell->state;
	}
	if (most == STATE_UNKNOWN || covered_ns[most] < period_ns(period) / 2)
		return by_counters(thread);
	return most == STATE_SLEEPING ? join_later_sleeps(own->spells, longest[most], period)
				      : longest[most];
}
