/* SPDX-License-Identifier: MIT */
#include "state/sched/stall_tracker.h"

#include "base/label.h"
#include "state/io/disk_tracker.h"
#include "state/sched/lock_tracker.h"

bool stalls_admit(struct model *model, struct thread *thread, enum stall_kind kind, bool ongoing)
{
	uint64_t duration_ns = model->now_ns - thread->began_ns;

	/* A trace of only some tasks has switches, but they do not show who else had the CPU. */
	if (!(model->capabilities & CAPABILITY_SCHED))
		return false;
	stalls_count(model, thread, ongoing);
	stalls_note_length(model, thread, thread->began_ns, duration_ns);
	return stalls_would_keep(model, thread, kind, duration_ns);
}

/* Stops at the first repeat, since threads that wake each other in turn make a cycle. */
static void copy_chain(struct stall *stall, const struct thread *thread)
{
	struct sched_thread *sched = sched_thread(thread);

	for (uint8_t i = 0; i < sched->chain_length; i++) {
		const struct actor *link = &sched->chain[i];

		if (link->kind == ACTOR_THREAD && link->id == stall->victim.id)
			return;
		for (uint8_t j = 0; j < i; j++)
			if (actor_equal(link, &sched->chain[j]))
				return;
		stall->chain[i] = *link;
		stall->chain_reasons[i] = sched->chain_reasons[i];
		stall->chain_length++;
	}
}

static struct stall *add(struct model *model, struct thread *thread, enum stall_kind kind,
			 bool ongoing)
{
	struct stall *stall = stall_new(thread, kind, thread->began_ns,
					model->now_ns - thread->began_ns, ongoing);

	stalls_keep(model, thread, stall);
	return stall;
}

static int find_culprit(const struct stall *stall, const struct actor *actor)
{
	for (int i = 0; i < stall->culprit_count; i++)
		if (actor_equal(&stall->culprits[i].by, actor))
			return i;
	return -1;
}

/*
 * The timeline is that of the last CPU. A cell that it cannot explain, such as one spent on another
 * CPU, goes to the culprit that is furthest short of its share of cells.
 */
static void draw_timeline(struct stall *stall, const struct cpu *cpu, uint64_t arrived_ns)
{
	uint64_t cell_ns = stall->duration_ns / STALL_CELLS;
	int64_t owed_ns[STALL_CULPRITS] = { 0 };
	int cells[STALL_CELLS], filler = 0;

	for (int i = 0; i < stall->culprit_count; i++)
		owed_ns[i] = (int64_t)stall->culprits[i].ns;
	for (int i = 0; i < STALL_CELLS; i++) {
		uint64_t time_ns = stall->start_ns + i * cell_ns + cell_ns / 2;
		struct actor holder =
			time_ns < arrived_ns ? actor_none() : cpu_holder_at(cpu, time_ns);

		cells[i] = time_ns < arrived_ns ? -1 : find_culprit(stall, &holder);
		if (cells[i] >= 0)
			owed_ns[cells[i]] -= (int64_t)cell_ns;
	}
	for (int i = 0; i < STALL_CELLS; i++) {
		if (cells[i] < 0) {
			for (int j = 0;
			     owed_ns[filler] < (int64_t)cell_ns / 2 && j < stall->culprit_count;
			     j++)
				if (owed_ns[j] > owed_ns[filler])
					filler = j;
			cells[i] = filler;
			owed_ns[filler] -= (int64_t)cell_ns;
		}
		stall->timeline[i] = cells[i];
	}
}

void stalls_add_wait(struct model *model, struct thread *thread, const struct shares *shares,
		     bool ongoing)
{
	struct sched_thread *sched = sched_thread(thread);
	struct stall *stall = add(model, thread, STALL_WAIT, ongoing);

	shares_rank(shares, stall);
	draw_timeline(stall, model->cpus[thread->cpu], sched->arrived_ns);
	if (sched->arrived_ns > thread->began_ns &&
	    sched->longest_part_ns > model->now_ns - sched->arrived_ns)
		stall->cpu = sched->longest_part_cpu;
	if (sched->woken)
		copy_chain(stall, thread);
	if (sched->irq_entry_ns && !ongoing)
		stall->irq_latency_ns = model->now_ns - sched->irq_entry_ns;
}

static void blame_disk(struct model *model, struct stall *stall, const struct thread *thread,
		       uint32_t device)
{
	struct shares shares;

	stall->device = label_ref(name_table_disk(&model->names, device));
	disk_tracker_blame(model, thread, device, &shares);
	shares_rank(&shares, stall);
	draw_timeline(stall, model->cpus[thread->cpu], UINT64_MAX);
}

static void blame_lock_holders(const struct model *model, const struct thread *thread,
			       struct stall *stall)
{
	const struct lock_hold *last = locks_last_hold(model, thread), *hold;
	uint64_t cell_ns = stall->duration_ns / STALL_CELLS, to_ns = model->now_ns;
	struct actor others = actor_others();
	struct shares shares;

	shares_init(&shares);
	for (hold = last; hold && to_ns > stall->start_ns; hold = locks_hold_before(model, hold)) {
		uint64_t from_ns = MAX(hold->from_ns, stall->start_ns);

		shares_add(&shares, &hold->holder, hold->command, to_ns - from_ns);
		to_ns = from_ns;
	}
	shares.others_ns += to_ns - stall->start_ns;
	shares_rank(&shares, stall);

	hold = last;
	for (int i = STALL_CELLS - 1; i >= 0; i--) {
		while (hold && hold->from_ns > stall->start_ns + i * cell_ns + cell_ns / 2)
			hold = locks_hold_before(model, hold);

		int at = hold ? find_culprit(stall, &hold->holder) : -1;

		for (int j = 0; at < 0 && hold && j < stall->culprit_count; j++)
			if (stall->culprits[j].by.kind == ACTOR_COMMAND &&
			    stall->culprits[j].command == hold->command)
				at = j;
		stall->timeline[i] = at < 0 ? MAX(find_culprit(stall, &others), 0) : at;
	}
}

void stalls_offer_sleep(struct model *model, struct thread *thread, const struct actor *waker)
{
	enum stall_kind kind = thread->state == STATE_BLOCKED ? STALL_BLOCKED : STALL_LOCK;

	if ((kind == STALL_LOCK && thread->reason != REASON_LOCK) ||
	    model->now_ns - thread->began_ns < STALL_SLEEP_NS ||
	    !stalls_admit(model, thread, kind, !waker))
		return;

	struct stall *stall = add(model, thread, kind, !waker);

	stall->reason = thread->reason;
	stall->culprit_count = 1;
	stall->culprits[0] =
		(struct share){ waker ? *waker : actor_none(), stall->duration_ns, NULL };
	stall->command_count = 1;
	stall->commands[0] = stall->culprits[0];
	if (kind == STALL_LOCK && waker && waker->kind == ACTOR_THREAD)
		blame_lock_holders(model, thread, stall);
	if (waker)
		copy_chain(stall, thread);
	if (disk_tracker_device_of(thread))
		blame_disk(model, stall, thread, disk_tracker_device_of(thread));
	stall->file = label_ref(open_syscall_path(&thread->syscall));
}
