/* SPDX-License-Identifier: MIT */
#include "state/sched/stalls.h"

#include <stdlib.h>
#include <string.h>

#include "state/io/disks.h"
#include "state/io/files.h"

#define PER_THREAD 5
#define KINDS 3
/* Of each kind, so that a crowd on one lock does not push out the waits. */
#define KEPT_SELECTED 64
#define KEPT_UNSELECTED 16
#define PRUNE_AT (2 * KINDS * (KEPT_SELECTED + KEPT_UNSELECTED))

struct stalls {
	GPtrArray *list;
	uint64_t floor_ns[2][KINDS]; /* by selection and kind: what a stall has to beat */
};

struct stall *stall_ref(struct stall *stall)
{
	return g_atomic_rc_box_acquire(stall);
}

static void stall_clear(void *stall)
{
	label_unref(((struct stall *)stall)->device);
	label_unref(((struct stall *)stall)->file);
}

void stall_unref(void *stall)
{
	if (stall)
		g_atomic_rc_box_release_full(stall, stall_clear);
}

struct stalls *stalls_new(void)
{
	struct stalls *stalls = g_new0(struct stalls, 1);

	stalls->list = g_ptr_array_new_with_free_func(stall_unref);
	return stalls;
}

void stalls_free(struct stalls *stalls)
{
	g_ptr_array_unref(stalls->list);
	g_free(stalls);
}

static int longest_first(const void *a, const void *b)
{
	const struct stall *x = *(struct stall *const *)a, *y = *(struct stall *const *)b;

	if (x->duration_ns != y->duration_ns)
		return x->duration_ns > y->duration_ns ? -1 : 1;
	return x->start_ns < y->start_ns ? -1 : x->start_ns > y->start_ns;
}

static void prune(GPtrArray *list, unsigned int scale, uint64_t floor_ns[2][KINDS])
{
	unsigned int counts[2][KINDS] = { 0 };
	struct intmap per_thread = { 0 };
	guint kept = 0;

	g_ptr_array_sort(list, longest_first);
	for (guint i = 0; i < list->len; i++) {
		struct stall *stall = g_steal_pointer(&list->pdata[i]);
		unsigned int limit = scale * (stall->selected ? KEPT_SELECTED : KEPT_UNSELECTED);
		unsigned int *count = &counts[stall->selected][stall->kind];
		size_t own = GPOINTER_TO_SIZE(intmap_get(&per_thread, stall->victim.id));

		if (own == PER_THREAD || *count == limit) {
			stall_unref(stall);
			continue;
		}
		intmap_put(&per_thread, stall->victim.id, GSIZE_TO_POINTER(own + 1));
		list->pdata[kept++] = stall;
		if (++*count == limit && floor_ns)
			floor_ns[stall->selected][stall->kind] = stall->duration_ns;
	}
	g_ptr_array_set_size(list, (gint)kept);
	intmap_clear(&per_thread, NULL);
}

void stalls_prune(GPtrArray *list, unsigned int scale)
{
	prune(list, scale, NULL);
}

GPtrArray *stalls_take(struct stalls *stalls)
{
	GPtrArray *list = stalls->list;

	prune(list, 1, NULL);
	*stalls = (struct stalls){ .list = g_ptr_array_new_with_free_func(stall_unref) };
	return list;
}

static size_t mildest(const struct thread *thread)
{
	size_t at = 0;

	for (size_t i = 1; i < PER_THREAD; i++)
		if (thread->worst_stalls_ns[i] < thread->worst_stalls_ns[at])
			at = i;
	return at;
}

bool stalls_would_keep(const struct state *state, const struct thread *thread, enum stall_kind kind,
		       uint64_t duration_ns)
{
	return duration_ns >= (kind == STALL_WAIT ? STALL_WAIT_NS : STALL_SLEEP_NS) &&
	       duration_ns > state->stalls->floor_ns[thread->identity.selected][kind] &&
	       duration_ns > thread->worst_stalls_ns[mildest(thread)];
}

bool stalls_admit(struct state *state, struct thread *thread, enum stall_kind kind)
{
	uint64_t duration_ns = state->now_ns - thread->began_ns;

	if (thread->identity.selected && duration_ns > state->worst_stall_ns) {
		state->worst_stall_ns = duration_ns;
		state->worst_stall_start_ns = thread->began_ns;
	}
	return stalls_would_keep(state, thread, kind, duration_ns);
}

uint64_t state_take_worst_stall(struct state *state, uint64_t *start_ns)
{
	uint64_t duration_ns = state->worst_stall_ns;

	*start_ns = state->worst_stall_start_ns;
	state->worst_stall_ns = 0;
	return duration_ns;
}

/* Threads that wake each other in turn would repeat for ever. */
static void copy_chain(struct stall *stall, const struct thread *thread)
{
	for (uint8_t i = 0; i < thread->chain_length; i++) {
		const struct actor *link = &thread->chain[i];

		if (link->kind == ACTOR_THREAD && link->id == stall->victim.id)
			return;
		for (uint8_t j = 0; j < i; j++)
			if (link->kind == thread->chain[j].kind && link->id == thread->chain[j].id)
				return;
		stall->chain[i] = *link;
		stall->chain_reasons[i] = thread->chain_reasons[i];
		stall->chain_length++;
	}
}

static struct stall *add(struct state *state, struct thread *thread, enum stall_kind kind,
			 bool ongoing)
{
	struct stalls *stalls = state->stalls;
	struct stall *stall = g_atomic_rc_box_new0(struct stall);

	stall->victim = thread->identity.self;
	stall->process_id = thread->process->id;
	stall->pid = thread->process->shown_pid;
	stall->selected = thread->identity.selected;
	stall->ongoing = ongoing;
	stall->kind = kind;
	stall->cpu = thread->cpu;
	stall->start_ns = thread->began_ns;
	stall->duration_ns = state->now_ns - thread->began_ns;
	thread->worst_stalls_ns[mildest(thread)] = stall->duration_ns;
	if (stalls->list->len >= PRUNE_AT)
		prune(stalls->list, 1, stalls->floor_ns);
	g_ptr_array_add(stalls->list, stall);
	return stall;
}

static int largest_first(const void *a, const void *b)
{
	const struct share *x = a, *y = b;

	if (x->ns != y->ns)
		return x->ns > y->ns ? -1 : 1;
	return x->by.id < y->by.id ? -1 : x->by.id > y->by.id;
}

static void set_culprits(struct stall *stall, const struct shares *shares)
{
	struct shares sorted = *shares;
	uint32_t named = sorted.count;

	qsort(sorted.items, sorted.count, sizeof(*sorted.items), largest_first);
	if (named + !!sorted.others_ns > STALL_CULPRITS)
		named = STALL_CULPRITS - 1;
	for (uint32_t i = named; i < sorted.count; i++)
		sorted.others_ns += sorted.items[i].ns;
	memcpy(stall->culprits, sorted.items, named * sizeof(*sorted.items));
	if (sorted.others_ns)
		stall->culprits[named++] = (struct share){ actor_others(), sorted.others_ns };
	stall->culprit_count = named;
	qsort(stall->culprits, named, sizeof(*stall->culprits), largest_first);
}

static int find_culprit(const struct stall *stall, const struct actor *actor)
{
	for (int i = 0; i < stall->culprit_count; i++)
		if (stall->culprits[i].by.kind == actor->kind &&
		    stall->culprits[i].by.id == actor->id)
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
		struct actor holder = timeline_holder_at(cpu, time_ns);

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

void stalls_add_wait(struct state *state, struct thread *thread, const struct shares *shares,
		     bool ongoing)
{
	struct stall *stall = add(state, thread, STALL_WAIT, ongoing);

	set_culprits(stall, shares);
	draw_timeline(stall, state->cpus[thread->cpu], thread->arrived_ns);
	if (thread->woken)
		copy_chain(stall, thread);
	if (thread->irq_entry_ns && !ongoing)
		stall->irq_latency_ns = state->now_ns - thread->irq_entry_ns;
}

void stalls_offer_sleep(struct state *state, struct thread *thread, const struct actor *waker)
{
	enum stall_kind kind = thread->state == STATE_BLOCKED ? STALL_BLOCKED : STALL_LOCK;

	if ((kind == STALL_LOCK && thread->reason != REASON_LOCK) ||
	    state->now_ns - thread->began_ns < STALL_SLEEP_NS || !stalls_admit(state, thread, kind))
		return;

	struct stall *stall = add(state, thread, kind, !waker);

	stall->reason = thread->reason;
	stall->culprit_count = 1;
	stall->culprits[0] = (struct share){ waker ? *waker : actor_none(), stall->duration_ns };
	if (waker)
		copy_chain(stall, thread);
	if (thread->reason == REASON_DISK || thread->reason == REASON_FAULT)
		stall->device = label_ref(disks_name(state, thread->device));
	stall->file = label_ref(files_path_of_call(thread));
}
