/* SPDX-License-Identifier: MIT */
#include "state/sched/blame.h"

#include "state/sched/stall_tracker.h"

/*
 * A walk through the timeline may take FREE_STEPS. Longer ones are paid from the CPU's `credit`,
 * which grows with time and with each slice. Waits are therefore shared out in full while that is
 * cheap, and the cost of an event stays bounded however long the queue is. Below CREDIT_RESERVE,
 * only stalls and blame_flush() are walked by thread. Other waits are then walked by runs of one
 * command, down to half of the reserve, and after that go to "others".
 */
#define FREE_STEPS 4
#define CREDIT_LIMIT 262144
#define CREDIT_RESERVE (CREDIT_LIMIT / 2)
#define NS_PER_CREDIT (4 * NS_PER_US)
#define CREDIT_PER_ROW 16
/* Without credit, a stat table this long takes no new culprits. */
#define FREE_ROWS 64

/* A shorter wait for an idle CPU comes from a race in the tracer, and not from a quota. */
#define INFERRED_THROTTLE_MIN_NS (500 * NS_PER_US)

void blame_init_cpu(struct cpu *cpu)
{
	CDS_INIT_LIST_HEAD(&sched_cpu(cpu)->queue);
	sched_cpu(cpu)->credit = CREDIT_LIMIT;
}

/* Brings the CPU's time in interrupts up to now, and leaves any other time uncharged. */
static inline void catch_up(struct model *model, struct cpu *cpu)
{
	if (cpu->irq_depth)
		cpu_charge(cpu, model->now_ns);
}

void blame_mark_past(struct model *model, struct thread *thread, struct cpu *cpu)
{
	struct sched_thread *sched = sched_thread(thread);
	const struct cpu_timeline *timeline = &cpu->timeline;
	uint64_t from_ns = thread->charged_ns;
	const struct irq *irq;

	catch_up(model, cpu);
	sched->irq_mark_ns = cpu->timeline.irq_ns;
	if (from_ns >= cpu->charged_ns)
		return;
	if (from_ns < timeline->last_end_ns)
		sched->slice_mark = timeline_slice_after(timeline, from_ns);
	if (timeline->irq_count &&
	    from_ns < timeline_irq(timeline, timeline->irq_count - 1)->end_ns)
		sched->irq_mark_ns = timeline_irq_ns_at(timeline, from_ns, &irq);
}

/* Adds the credit that the CPU has earned, and returns how many steps a walk may pay for now. */
static int64_t spendable(struct cpu *cpu, uint64_t now_ns, bool urgent)
{
	struct sched_cpu *sched = sched_cpu(cpu);
	uint64_t slices = cpu->timeline.slice_count + cpu->timeline.irq_count;
	uint64_t earned = (MAX(now_ns, sched->credited_ns) - sched->credited_ns) / NS_PER_CREDIT;

	sched->credited_ns += earned * NS_PER_CREDIT;
	earned += slices - sched->credited_slices;
	sched->credited_slices = slices;
	sched->credit = MIN(sched->credit + (int64_t)earned, CREDIT_LIMIT);
	return sched->credit - (urgent ? 0 : CREDIT_RESERVE);
}

/* The number of the first slice of the thread's wait that the timeline still has. */
static uint64_t first_slice(const struct cpu *cpu, const struct thread *thread)
{
	return MAX(sched_thread(thread)->slice_mark,
		   timeline_oldest(cpu->timeline.slice_count, TIMELINE_SLICES));
}

static const struct actor *command_actor(struct cpu *cpu, const char *command)
{
	struct sched_cpu *sched = sched_cpu(cpu);

	if (sched->cached_command != command) {
		sched->cached_command = command;
		sched->cached_actor = actor_of_command(command);
	}
	return &sched->cached_actor;
}

/*
 * Shares out the time outside interrupts, and returns the steps that it took. A step is a slice, or
 * with `by_runs` a run of slices of one command.
 */
static uint64_t walk_slices(struct cpu *cpu, const struct thread *thread, uint64_t now_ns,
			    bool by_runs, struct shares *shares, uint64_t left_ns)
{
	const struct cpu_timeline *timeline = &cpu->timeline;
	uint64_t first = first_slice(cpu, thread), steps = 0;
	struct actor present = cpu_holder(cpu);
	const struct actor *holder = &present;
	const char *command = cpu->current ? thread_process(cpu->current)->command : NULL;
	uint64_t free_ns = now_ns - timeline->irq_ns; /* a clock that stops in interrupts */

	for (uint64_t at = timeline->slice_count; at > first; steps++) {
		const struct cpu_slice *slice = timeline_slice(timeline, at - 1);
		uint64_t ns = MIN(free_ns - (slice->end_ns - slice->irq_ns), left_ns);
		uint64_t length = by_runs ? MIN(slice->run_length, at - first) : 1;

		shares_add(shares, holder, command, ns);
		left_ns -= ns;
		free_ns -= ns;
		command = slice->command;
		holder = length > 1 ? command_actor(cpu, command) : &slice->holder;
		at -= length;
	}
	if (first == sched_thread(thread)->slice_mark)
		shares_add(shares, holder, command, left_ns);
	else
		shares->others_ns += left_ns;
	return steps;
}

static uint32_t runs_in_wait(struct cpu *cpu, const struct thread *thread)
{
	struct cpu_timeline *timeline = &cpu->timeline;

	timeline_index_runs(timeline);
	return timeline_slice(timeline, timeline->slice_count - 1)->run -
	       timeline_slice(timeline, first_slice(cpu, thread))->run + 1;
}

static uint64_t walk_irqs(const struct cpu *cpu, uint64_t steps, struct shares *shares,
			  uint64_t left_ns)
{
	const struct cpu_timeline *timeline = &cpu->timeline;
	uint64_t first = timeline_oldest(timeline->irq_count, TIMELINE_IRQS - 1);
	uint64_t at = timeline->irq_count;

	for (; left_ns && at > first && timeline->irq_count - at < steps; at--) {
		const struct irq_slice *slice = timeline_irq(timeline, at - 1);
		uint64_t before_ns = at > 1 ? timeline_irq(timeline, at - 2)->irq_ns : 0;
		uint64_t ns = MIN(slice->irq_ns - before_ns, left_ns);

		shares_add(shares, &slice->irq->actor, NULL, ns);
		left_ns -= ns;
	}
	shares->others_ns += left_ns;
	return timeline->irq_count - at;
}

/* Shares out the wait since `charged_ns`. Returns whether there was credit for a full walk. */
static bool walk(struct model *model, struct cpu *cpu, struct thread *thread, bool urgent,
		 struct shares *shares)
{
	const struct cpu_timeline *timeline = &cpu->timeline;
	uint64_t wait_ns = model->now_ns - thread->charged_ns;
	uint64_t irq_ns = MIN(timeline->irq_ns - sched_thread(thread)->irq_mark_ns, wait_ns);
	uint64_t needed = timeline->slice_count - sched_thread(thread)->slice_mark;
	bool is_long = needed > FREE_STEPS;
	int64_t credit = is_long || irq_ns ? spendable(cpu, model->now_ns, urgent) : CREDIT_LIMIT;
	bool funded = credit >= (int64_t)MIN(needed, TIMELINE_SLICES);
	bool by_runs = is_long && !funded;

	if (by_runs) {
		uint32_t runs = runs_in_wait(cpu, thread);
		const struct cpu_slice *last = timeline_slice(timeline, timeline->slice_count - 1);

		/* A fast path for a long queue of one command. */
		if (runs == 1 && last->end_ns == model->now_ns && needed <= TIMELINE_SLICES &&
		    !irq_ns) {
			shares->items[shares->count++] =
				(struct share){ *command_actor(cpu, last->command), wait_ns,
						last->command };
			return false;
		}
		/* The last few holders are no fair sample of a long wait, so name all or none. */
		if (runs > MAX(sched_cpu(cpu)->credit - CREDIT_RESERVE / 2, FREE_STEPS)) {
			shares->others_ns += wait_ns;
			return false;
		}
	}

	uint64_t taken = walk_slices(cpu, thread, model->now_ns, by_runs, shares, wait_ns - irq_ns);

	taken += walk_irqs(cpu,
			   funded    ? TIMELINE_IRQS
			   : by_runs ? 0
				     : 2 * FREE_STEPS,
			   shares, irq_ns);
	if ((funded || by_runs) && taken > FREE_STEPS)
		sched_cpu(cpu)->credit -= (int64_t)(taken * (1 + shares->count / 4) +
						    (uint64_t)CREDIT_PER_ROW * shares->count);
	return funded;
}

static struct actor quota_of(const struct thread *thread)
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
	[ACTOR_IDLE] = REASON_IDLE_EXIT, [ACTOR_COMMAND] = REASON_CPU,
};

static void add_to_stats(struct cpu *cpu, struct thread *thread, const struct shares *shares,
			 bool funded)
{
	struct stat_table *stat_table = &thread->stats.stat_table;
	uint64_t others_ns = shares->others_ns;

	for (const struct share *share = shares->items; share < shares->items + shares->count;
	     share++) {
		enum reason reason = reasons[share->by.kind];
		struct stat_entry *entry;

		if (funded || stat_table->count < FREE_ROWS || share->by.kind == ACTOR_COMMAND) {
			entry = stat_table_get_wait(stat_table, reason, &share->by);
		} else if (!(entry = stat_table_find(stat_table, wait_key(reason, &share->by))) &&
			   share->command) {
			entry = stat_table_find(
				stat_table, wait_key(reason, command_actor(cpu, share->command)));
		}
		if (entry) {
			entry->wait.command = share->command;
			hist_note(&entry->time, share->ns);
		} else {
			others_ns += share->ns;
		}
	}
	if (others_ns) {
		struct actor others = actor_others();

		hist_note(&stat_table_get_wait(stat_table, REASON_CPU, &others)->time, others_ns);
	}
}

/* A fast path for the commonest wait: behind one holder, with no interrupt and no quota. */
static inline bool settle_simply(struct model *model, struct cpu *cpu, struct thread *thread)
{
	struct sched_thread *sched = sched_thread(thread);
	const struct cpu_timeline *timeline = &cpu->timeline;
	const struct cpu_slice *slice = timeline_slice(timeline, timeline->slice_count - 1);
	uint64_t ns = model->now_ns - thread->charged_ns;

	if (timeline->slice_count != sched->slice_mark + 1 || slice->end_ns != model->now_ns ||
	    cpu->timeline.irq_ns != sched->irq_mark_ns || sched->throttle)
		return false;
	if (ns) {
		struct stat_entry *entry = stat_table_get_wait_hinted(
			&thread->stats.stat_table, reasons[slice->holder.kind], &slice->holder,
			&sched->wait_row);

		entry->wait.command = slice->command;
		hist_note(&entry->time, ns);
	}
	cpu->record.wait_ns += ns;
	thread->stats.counters.wait_ns += ns;
	return true;
}

/* Charges the part of the wait that is not yet charged, and gives its shares. */
static void share_out(struct model *model, struct thread *thread, bool urgent,
		      struct shares *shares)
{
	struct sched_thread *sched = sched_thread(thread);
	struct cpu *cpu = model->cpus[thread->cpu];
	uint64_t ns = model->now_ns - thread->charged_ns;
	bool funded = true;

	shares_init(shares);
	if (G_UNLIKELY(sched->throttle == THROTTLE_REPORTED ||
		       (sched->throttle &&
			model->now_ns - thread->began_ns >= INFERRED_THROTTLE_MIN_NS))) {
		struct actor quota = quota_of(thread);

		shares_add(shares, &quota, NULL, ns);
		if (sched->throttle == THROTTLE_REPORTED)
			thread->stats.counters.throttled_ns += ns;
	} else {
		catch_up(model, cpu);
		funded = walk(model, cpu, thread, urgent, shares);
		cpu->record.wait_ns += ns;
	}
	add_to_stats(cpu, thread, shares, funded);
	thread->stats.counters.wait_ns += ns;
	thread->charged_ns = model->now_ns;
}

void blame_settle(struct model *model, struct thread *thread)
{
	struct sched_thread *sched = sched_thread(thread);
	struct shares shares;

	share_out(model, thread,
		  stalls_would_keep(model, thread, STALL_WAIT, model->now_ns - thread->began_ns),
		  &shares);
	if (!sched->earlier_shares)
		sched->earlier_shares = g_new0(struct shares, 1);
	shares_merge(sched->earlier_shares, &shares);
	blame_enqueue(model, thread, model->cpus[thread->cpu]);
}

void blame_settle_until(struct model *model, struct thread *thread, uint64_t time_ns)
{
	uint64_t now_ns = model->now_ns;

	if (time_ns <= thread->charged_ns)
		return;
	model->now_ns = time_ns;
	blame_settle(model, thread);
	model->now_ns = now_ns;
}

static G_GNUC_NO_INLINE void finish_in_full(struct model *model, struct thread *thread,
					    bool is_stall)
{
	struct shares shares;

	share_out(model, thread, is_stall, &shares);
	if (!is_stall)
		return;
	if (sched_thread(thread)->earlier_shares)
		shares_merge(&shares, sched_thread(thread)->earlier_shares);
	stalls_add_wait(model, thread, &shares, false);
}

void blame_finish(struct model *model, struct cpu *cpu, struct thread *thread)
{
	uint64_t whole_ns = model->now_ns - thread->began_ns;
	bool is_stall = whole_ns >= STALL_WAIT_NS && stalls_admit(model, thread, STALL_WAIT, false);

	if (is_stall || !settle_simply(model, cpu, thread))
		finish_in_full(model, thread, is_stall);
	blame_dequeue(thread);
}

void blame_dequeue(struct thread *thread)
{
	struct sched_thread *sched = sched_thread(thread);

	cds_list_del_init(&sched->queue_link);
	if (G_UNLIKELY(sched->earlier_shares))
		g_clear_pointer(&sched->earlier_shares, g_free);
}

void blame_flush(struct model *model, struct cpu *cpu)
{
	const struct cpu_timeline *timeline = &cpu->timeline;
	uint64_t irq_horizon_ns =
		timeline_irq(timeline, timeline_oldest(timeline->irq_count, TIMELINE_IRQS / 2))
			->irq_ns;

	sched_cpu(cpu)->next_flush = blame_progress(timeline) + TIMELINE_SLICES / 4;
	while (!cds_list_empty(&sched_cpu(cpu)->queue)) {
		struct thread *thread = queued_thread(sched_cpu(cpu)->queue.next);
		uint64_t needed = timeline->slice_count - sched_thread(thread)->slice_mark;
		bool irqs_at_risk = timeline->irq_count > TIMELINE_IRQS / 2 &&
				    sched_thread(thread)->irq_mark_ns < irq_horizon_ns;

		if ((needed < TIMELINE_SLICES / 2 && !irqs_at_risk) ||
		    spendable(cpu, model->now_ns, true) < TIMELINE_SLICES)
			return;
		blame_settle(model, thread);
	}
}
