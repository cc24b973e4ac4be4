/* SPDX-License-Identifier: MIT */
#include "state/sched/blame.h"

#include "state/sched/stalls.h"

#define SLICES 2048
#define IRQ_SLICES 1024

/*
 * A walk takes FREE_STEPS for nothing and pays for more out of its CPU's credit, which grows with
 * time and with each slice. So waits are shared out in full while that is cheap, and the cost of an
 * event stays bounded however long the queue. Only stalls and rescues may dip into the reserve.
 */
#define FREE_STEPS 4
#define CREDIT_LIMIT 262144
#define CREDIT_RESERVE (CREDIT_LIMIT / 2)
#define NS_PER_CREDIT (4 * NS_PER_US)
#define CREDIT_PER_ROW 16
/* Without credit, a ledger this long takes no new culprits. */
#define FREE_ROWS 64

/* Less than this beside an idle CPU is a race in the tracer, not a quota. */
#define INFERRED_THROTTLE_MIN_NS (500 * NS_PER_US)

/* `irq_ns` is the CPU's running total at the slice's end. */
struct slice {
	uint64_t end_ns;
	uint64_t irq_ns;
	struct actor holder;
};

struct irq_slice {
	uint64_t end_ns;
	uint64_t irq_ns;
	const struct irq *irq;
};

void timeline_init(struct timeline *timeline)
{
	*timeline = (struct timeline){ .slices = g_new0(struct slice, SLICES),
				       .irqs = g_new0(struct irq_slice, IRQ_SLICES),
				       .credit = CREDIT_LIMIT };
}

void timeline_clear(struct timeline *timeline)
{
	g_free(timeline->slices);
	g_free(timeline->irqs);
}

static inline bool same_actor(const struct actor *a, const struct actor *b)
{
	return a->id == b->id && a->kind == b->kind;
}

void shares_add(struct shares *shares, const struct actor *by, uint64_t ns)
{
	struct share *smallest = shares->items;

	if (!ns)
		return;
	for (struct share *share = shares->items; share < shares->items + shares->count; share++) {
		if (same_actor(&share->by, by)) {
			share->ns += ns;
			return;
		}
		if (share->ns < smallest->ns)
			smallest = share;
	}
	if (shares->count < SHARE_LIMIT) {
		shares->items[shares->count++] = (struct share){ *by, ns };
	} else if (smallest->ns < ns) {
		shares->others_ns += smallest->ns;
		*smallest = (struct share){ *by, ns };
	} else {
		shares->others_ns += ns;
	}
}

void timeline_end_slice(struct cpu *cpu, uint64_t end_ns)
{
	struct timeline *timeline = &cpu->timeline;
	struct slice *slice = &timeline->slices[timeline->slice_count++ % SLICES];

	slice->end_ns = timeline->last_end_ns = end_ns;
	slice->irq_ns = cpu->irq_ns;
	if (G_LIKELY(cpu->current))
		slice->holder = cpu->current->identity.self;
	else
		slice->holder = cpu_holder(cpu);
}

void timeline_prefetch(const struct cpu *cpu)
{
	prefetch(&cpu->timeline.slices[cpu->timeline.slice_count % SLICES], sizeof(struct slice));
}

void timeline_add_irq(struct cpu *cpu, const struct irq *irq, uint64_t end_ns)
{
	struct timeline *timeline = &cpu->timeline;

	timeline->irqs[timeline->irq_count++ % IRQ_SLICES] =
		(struct irq_slice){ end_ns, cpu->irq_ns, irq };
}

static uint64_t oldest(uint64_t count, uint64_t capacity)
{
	return count > capacity ? count - capacity : 0;
}

/* The number of the first slice that ends after this time. */
static uint64_t slice_after(const struct timeline *timeline, uint64_t time_ns)
{
	uint64_t low = oldest(timeline->slice_count, SLICES), high = timeline->slice_count;

	while (low < high) {
		uint64_t middle = (low + high) / 2;

		if (timeline->slices[middle % SLICES].end_ns > time_ns)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/* The CPU's time in interrupts up to then, and the one that it was in, if any. */
static uint64_t irq_ns_at(const struct cpu *cpu, uint64_t time_ns, const struct irq **irq)
{
	const struct timeline *timeline = &cpu->timeline;
	/* A slice's length comes from the one before it, which must be there too. */
	uint64_t low = oldest(timeline->irq_count, IRQ_SLICES - 1), high = timeline->irq_count;

	*irq = NULL;
	while (low < high) {
		uint64_t middle = (low + high) / 2;

		if (timeline->irqs[middle % IRQ_SLICES].end_ns > time_ns)
			high = middle;
		else
			low = middle + 1;
	}
	if (low == timeline->irq_count)
		return cpu->irq_ns;

	const struct irq_slice *slice = &timeline->irqs[low % IRQ_SLICES];
	uint64_t before_ns = low ? timeline->irqs[(low - 1) % IRQ_SLICES].irq_ns : 0;

	if (slice->end_ns - time_ns > slice->irq_ns - before_ns)
		return before_ns;
	*irq = slice->irq;
	return slice->irq_ns - (slice->end_ns - time_ns);
}

struct actor timeline_holder_at(const struct cpu *cpu, uint64_t time_ns)
{
	const struct timeline *timeline = &cpu->timeline;
	const struct irq *irq;

	irq_ns_at(cpu, time_ns, &irq);
	if (irq)
		return irq->actor;

	uint64_t at = slice_after(timeline, time_ns);

	if (at == timeline->slice_count)
		return cpu_holder(cpu);
	if (at && at == oldest(timeline->slice_count, SLICES))
		return actor_others();
	return timeline->slices[at % SLICES].holder;
}

/* Brings the CPU's time in interrupts up to now, and leaves any other time uncharged. */
static inline void catch_up(struct state *state, struct cpu *cpu)
{
	if (cpu->irq_depth)
		cpu_charge(cpu, state->now_ns);
}

void blame_mark_past(struct state *state, struct thread *thread, struct cpu *cpu)
{
	const struct timeline *timeline = &cpu->timeline;
	uint64_t from_ns = thread->charged_ns;
	const struct irq *irq;

	catch_up(state, cpu);
	thread->irq_mark_ns = cpu->irq_ns;
	if (from_ns >= cpu->charged_ns)
		return;
	if (from_ns < timeline->last_end_ns)
		thread->slice_mark = slice_after(timeline, from_ns);
	if (timeline->irq_count &&
	    from_ns < timeline->irqs[(timeline->irq_count - 1) % IRQ_SLICES].end_ns)
		thread->irq_mark_ns = irq_ns_at(cpu, from_ns, &irq);
}

/* How many steps a walk may pay for now. */
static int64_t spendable(struct timeline *timeline, uint64_t now_ns, bool urgent)
{
	uint64_t slices = timeline->slice_count + timeline->irq_count;
	uint64_t earned =
		(MAX(now_ns, timeline->credited_ns) - timeline->credited_ns) / NS_PER_CREDIT;

	timeline->credited_ns += earned * NS_PER_CREDIT;
	earned += slices - timeline->credited_slices;
	timeline->credited_slices = slices;
	timeline->credit = MIN(timeline->credit + (int64_t)earned, CREDIT_LIMIT);
	return timeline->credit - (urgent ? 0 : CREDIT_RESERVE);
}

/* Shares out the time outside interrupts. Returns the steps that it took. */
static uint64_t walk_slices(const struct cpu *cpu, const struct thread *thread, uint64_t now_ns,
			    uint64_t steps, struct shares *shares, uint64_t left_ns)
{
	const struct timeline *timeline = &cpu->timeline;
	uint64_t first = MAX(thread->slice_mark, oldest(timeline->slice_count, SLICES));
	struct actor present = cpu_holder(cpu);
	const struct actor *holder = &present;
	uint64_t free_ns = now_ns - cpu->irq_ns; /* a clock that stops in interrupts */
	uint64_t at = timeline->slice_count;

	for (; at > first && timeline->slice_count - at < steps; at--) {
		const struct slice *slice = &timeline->slices[(at - 1) % SLICES];
		uint64_t ns = MIN(free_ns - (slice->end_ns - slice->irq_ns), left_ns);

		shares_add(shares, holder, ns);
		left_ns -= ns;
		free_ns -= ns;
		holder = &slice->holder;
	}
	if (at == thread->slice_mark)
		shares_add(shares, holder, left_ns);
	else
		shares->others_ns += left_ns;
	return timeline->slice_count - at;
}

static uint64_t walk_irqs(const struct cpu *cpu, uint64_t steps, struct shares *shares,
			  uint64_t left_ns)
{
	const struct timeline *timeline = &cpu->timeline;
	uint64_t first = oldest(timeline->irq_count, IRQ_SLICES - 1);
	uint64_t at = timeline->irq_count;

	for (; left_ns && at > first && timeline->irq_count - at < steps; at--) {
		const struct irq_slice *slice = &timeline->irqs[(at - 1) % IRQ_SLICES];
		uint64_t before_ns = at > 1 ? timeline->irqs[(at - 2) % IRQ_SLICES].irq_ns : 0;
		uint64_t ns = MIN(slice->irq_ns - before_ns, left_ns);

		shares_add(shares, &slice->irq->actor, ns);
		left_ns -= ns;
	}
	shares->others_ns += left_ns;
	return timeline->irq_count - at;
}

/* Returns whether there was credit to spend. */
static bool walk(struct state *state, struct cpu *cpu, struct thread *thread, bool urgent,
		 struct shares *shares)
{
	struct timeline *timeline = &cpu->timeline;
	uint64_t wait_ns = state->now_ns - thread->charged_ns;
	uint64_t irq_ns = MIN(cpu->irq_ns - thread->irq_mark_ns, wait_ns);
	uint64_t needed = timeline->slice_count - thread->slice_mark;
	bool funded = true;
	uint64_t steps = FREE_STEPS;

	if (needed > FREE_STEPS || irq_ns) {
		funded = spendable(timeline, state->now_ns, urgent) >= (int64_t)MIN(needed, SLICES);
		/* The last holders of a long queue say nothing of the wait. */
		steps = funded ? SLICES : needed > FREE_STEPS ? 0 : FREE_STEPS;
	}

	uint64_t taken = walk_slices(cpu, thread, state->now_ns, steps, shares, wait_ns - irq_ns);

	taken += walk_irqs(cpu, 2 * steps, shares, irq_ns);
	if (funded && taken > FREE_STEPS)
		timeline->credit -= (int64_t)(taken * (1 + shares->count / 4) +
					      (uint64_t)CREDIT_PER_ROW * shares->count);
	return funded;
}

struct actor blame_quota(const struct thread *thread)
{
	if (actor_is_realtime(&thread->identity.self))
		return (struct actor){
			1, NO_ID, "real-time limit", ACTOR_QUOTA, POLICY_UNKNOWN, 0
		};
	return (struct actor){ 0, NO_ID, "CPU quota", ACTOR_QUOTA, POLICY_UNKNOWN, 0 };
}

static const uint8_t reasons[] = {
	[ACTOR_NONE] = REASON_CPU,	 [ACTOR_THREAD] = REASON_CPU,
	[ACTOR_IRQ] = REASON_IRQ,	 [ACTOR_SOFTIRQ] = REASON_IRQ,
	[ACTOR_VECTOR] = REASON_IRQ,	 [ACTOR_QUOTA] = REASON_THROTTLED,
	[ACTOR_IDLE] = REASON_IDLE_EXIT,
};

static void post(struct thread *thread, const struct shares *shares, bool funded)
{
	struct stat_table *stat_table = &thread->stats.stat_table;
	uint64_t others_ns = shares->others_ns;

	for (const struct share *share = shares->items; share < shares->items + shares->count;
	     share++) {
		enum reason reason = reasons[share->by.kind];

		if (funded || stat_table->count < FREE_ROWS ||
		    stat_table_find(stat_table, wait_key(reason, &share->by)))
			hist_note(&stat_table_get_wait(stat_table, reason, &share->by)->time,
				  share->ns);
		else
			others_ns += share->ns;
	}
	if (others_ns) {
		struct actor others = actor_others();

		hist_note(&stat_table_get_wait(stat_table, REASON_CPU, &others)->time, others_ns);
	}
}

/* The commonest wait: behind one holder, with no interrupt and no quota. */
static inline bool settle_simply(struct state *state, struct cpu *cpu, struct thread *thread)
{
	const struct timeline *timeline = &cpu->timeline;
	const struct slice *slice = &timeline->slices[(timeline->slice_count - 1) % SLICES];
	uint64_t ns = state->now_ns - thread->charged_ns;

	if (timeline->slice_count != thread->slice_mark + 1 || slice->end_ns != state->now_ns ||
	    cpu->irq_ns != thread->irq_mark_ns || thread->throttle)
		return false;
	if (ns)
		hist_note(&stat_table_get_wait_hinted(&thread->stats.stat_table,
						      reasons[slice->holder.kind], &slice->holder,
						      &thread->wait_row)
				   ->time,
			  ns);
	cpu->record.wait_ns += ns;
	thread->stats.counters.wait_ns += ns;
	return true;
}

/* Charges the part of the wait that is not yet charged, and gives its shares. */
static void share_out(struct state *state, struct thread *thread, bool urgent,
		      struct shares *shares)
{
	struct cpu *cpu = state->cpus[thread->cpu];
	uint64_t ns = state->now_ns - thread->charged_ns;
	bool funded = true;

	shares->count = 0;
	shares->others_ns = 0;
	if (G_UNLIKELY(thread->throttle == THROTTLE_TOLD ||
		       (thread->throttle &&
			state->now_ns - thread->began_ns >= INFERRED_THROTTLE_MIN_NS))) {
		struct actor quota = blame_quota(thread);

		shares_add(shares, &quota, ns);
		if (thread->throttle == THROTTLE_TOLD)
			thread->stats.counters.throttled_ns += ns;
	} else {
		catch_up(state, cpu);
		funded = walk(state, cpu, thread, urgent, shares);
		cpu->record.wait_ns += ns;
	}
	post(thread, shares, funded);
	thread->stats.counters.wait_ns += ns;
	thread->charged_ns = state->now_ns;
}

static void shares_merge(struct shares *into, const struct shares *from)
{
	into->others_ns += from->others_ns;
	for (uint32_t i = 0; i < from->count; i++)
		shares_add(into, &from->items[i].by, from->items[i].ns);
}

void blame_settle(struct state *state, struct thread *thread)
{
	struct shares shares;

	share_out(state, thread,
		  stalls_would_keep(state, thread, STALL_WAIT, state->now_ns - thread->began_ns),
		  &shares);
	if (!thread->earlier_shares)
		thread->earlier_shares = g_new0(struct shares, 1);
	shares_merge(thread->earlier_shares, &shares);
	blame_enqueue(state, thread, state->cpus[thread->cpu]);
}

void blame_settle_until(struct state *state, struct thread *thread, uint64_t time_ns)
{
	uint64_t now_ns = state->now_ns;

	if (time_ns <= thread->charged_ns)
		return;
	state->now_ns = time_ns;
	blame_settle(state, thread);
	state->now_ns = now_ns;
}

static G_GNUC_NO_INLINE void finish_in_full(struct state *state, struct thread *thread,
					    bool is_stall)
{
	struct shares shares;

	share_out(state, thread, is_stall, &shares);
	if (!is_stall)
		return;
	if (thread->earlier_shares)
		shares_merge(&shares, thread->earlier_shares);
	stalls_add_wait(state, thread, &shares, false);
}

void blame_finish(struct state *state, struct cpu *cpu, struct thread *thread)
{
	uint64_t whole_ns = state->now_ns - thread->began_ns;
	bool is_stall = whole_ns >= STALL_WAIT_NS && stalls_admit(state, thread, STALL_WAIT);

	if (is_stall || !settle_simply(state, cpu, thread))
		finish_in_full(state, thread, is_stall);
	blame_abandon(thread);
}

void blame_abandon(struct thread *thread)
{
	cds_list_del_init(&thread->queue_link);
	if (G_UNLIKELY(thread->earlier_shares))
		g_clear_pointer(&thread->earlier_shares, g_free);
}

void timeline_rescue(struct state *state, struct cpu *cpu)
{
	struct timeline *timeline = &cpu->timeline;
	uint64_t irq_horizon_ns =
		timeline->irqs[oldest(timeline->irq_count, IRQ_SLICES / 2) % IRQ_SLICES].irq_ns;

	timeline->next_rescue = timeline_progress(timeline) + SLICES / 4;
	while (!cds_list_empty(&cpu->queue)) {
		struct thread *thread =
			cds_list_first_entry(&cpu->queue, struct thread, queue_link);
		uint64_t needed = timeline->slice_count - thread->slice_mark;
		bool irqs_at_risk = timeline->irq_count > IRQ_SLICES / 2 &&
				    thread->irq_mark_ns < irq_horizon_ns;

		if ((needed < SLICES / 2 && !irqs_at_risk) ||
		    spendable(timeline, state->now_ns, true) < SLICES)
			return;
		blame_settle(state, thread);
	}
}
