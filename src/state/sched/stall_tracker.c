/* SPDX-License-Identifier: MIT */
#include "state/sched/stall_tracker.h"

#include <string.h>

#include "base/label.h"
#include "state/io/disk_tracker.h"
#include "state/sched/lock_tracker.h"

#define PER_THREAD 5
#define KINDS STALL_KIND_COUNT
/* These limits are for each kind, so that a crowd on one lock does not push out the waits. */
#define KEPT_SELECTED 64
#define KEPT_UNSELECTED 16
#define PRUNE_AT (2 * KINDS * (KEPT_SELECTED + KEPT_UNSELECTED))
/* The totals keep this many times as many. */
#define TOTALS_SCALE 8

struct stall_lists {
	struct tracker tracker;
	GPtrArray *list; /* of this interval */
	uint64_t floor_ns[2][KINDS]; /* by selection and kind: a stall must be longer to be kept */
	uint64_t worst_ns;
	uint64_t worst_start_ns;
	uint64_t seen[2]; /* selected threads' stalls in this interval, by whether they go on */

	/* For the totals. */
	GPtrArray *ended;
	GPtrArray *ongoing;
	uint64_t total_seen[2];
};

/* The durations of a thread's stalls in this interval, in no order. */
struct thread_stalls {
	uint64_t worst_ns[PER_THREAD];
};

static int longest_first(const void *a, const void *b)
{
	const struct stall *x = *(struct stall *const *)a, *y = *(struct stall *const *)b;

	if (x->duration_ns != y->duration_ns)
		return x->duration_ns > y->duration_ns ? -1 : 1;
	return x->start_ns < y->start_ns ? -1 : x->start_ns > y->start_ns;
}

/* Sorts the list, longest first, and drops all but the worst. */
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

/* The place of the shortest of the thread's stalls. */
static uint64_t *mildest(const struct stall_lists *stalls, const struct thread *thread)
{
	struct thread_stalls *own = tracker_thread_data(stalls, thread);
	size_t at = 0;

	for (size_t i = 1; i < PER_THREAD; i++)
		if (own->worst_ns[i] < own->worst_ns[at])
			at = i;
	return &own->worst_ns[at];
}

bool stalls_would_keep(const struct model *model, const struct thread *thread, enum stall_kind kind,
		       uint64_t duration_ns)
{
	const struct stall_lists *stalls = model_tracker(model, &stall_tracker);

	return duration_ns >= (kind == STALL_WAIT ? STALL_WAIT_NS : STALL_SLEEP_NS) &&
	       duration_ns > stalls->floor_ns[thread->identity.selected][kind] &&
	       duration_ns > *mildest(stalls, thread);
}

bool stalls_admit(struct model *model, struct thread *thread, enum stall_kind kind, bool ongoing)
{
	struct stall_lists *stalls = model_tracker(model, &stall_tracker);
	uint64_t duration_ns = model->now_ns - thread->began_ns;

	/* A trace of only some tasks has switches, but they do not show who else had the CPU. */
	if (!(model->capabilities & CAPABILITY_SCHED))
		return false;
	stalls->seen[ongoing] += thread->identity.selected;
	if (thread->identity.selected && duration_ns > stalls->worst_ns) {
		stalls->worst_ns = duration_ns;
		stalls->worst_start_ns = thread->began_ns;
	}
	return stalls_would_keep(model, thread, kind, duration_ns);
}

uint64_t stalls_take_worst(struct model *model, uint64_t *start_ns)
{
	struct stall_lists *stalls = model_tracker(model, &stall_tracker);
	uint64_t duration_ns = stalls->worst_ns;

	*start_ns = stalls->worst_start_ns;
	stalls->worst_ns = 0;
	return duration_ns;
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
	struct stall_lists *stalls = model_tracker(model, &stall_tracker);
	struct stall *stall = g_atomic_rc_box_new0(struct stall);

	stall->victim = thread->identity.self;
	stall->process_id = thread_process(thread)->id;
	stall->pid = thread_process(thread)->shown_pid;
	stall->selected = thread->identity.selected;
	stall->ongoing = ongoing;
	stall->kind = kind;
	stall->cpu = thread->cpu;
	stall->start_ns = thread->began_ns;
	stall->duration_ns = model->now_ns - thread->began_ns;
	*mildest(stalls, thread) = stall->duration_ns;
	if (stalls->list->len >= PRUNE_AT)
		prune(stalls->list, 1, stalls->floor_ns);
	g_ptr_array_add(stalls->list, stall);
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

static GPtrArray *list_new(void)
{
	return g_ptr_array_new_with_free_func(stall_unref);
}

static void init(void *self)
{
	struct stall_lists *stalls = self;

	stalls->list = list_new();
	stalls->ended = list_new();
	stalls->ongoing = list_new();
}

static void clear(void *self)
{
	struct stall_lists *stalls = self;

	g_ptr_array_unref(stalls->list);
	g_ptr_array_unref(stalls->ended);
	g_ptr_array_unref(stalls->ongoing);
}

static void reset_thread(void *self, struct thread *thread)
{
	*(struct thread_stalls *)tracker_thread_data(self, thread) = (struct thread_stalls){ 0 };
}

static void begin(void *self)
{
	struct stall_lists *stalls = self;
	struct thread *thread;

	cds_list_for_each_entry(thread, &stalls->tracker.model->active, link)
		reset_thread(stalls, thread);
	g_ptr_array_set_size(stalls->list, 0);
	memset(stalls->floor_ns, 0, sizeof(stalls->floor_ns));
	memset(stalls->seen, 0, sizeof(stalls->seen));
	stalls->worst_ns = 0;
}

/* Takes over the list. */
static void report(GPtrArray *list, unsigned int scale, const uint64_t seen[2],
		   struct snapshot *snapshot)
{
	prune(list, scale, NULL);
	snapshot->stall_count = list->len;
	snapshot->stalls = (struct stall **)g_ptr_array_free(list, false);
	snapshot->bytes += snapshot->stall_count * (sizeof(struct stall) + 8 * sizeof(void *));
	snapshot->left_out[LEFT_OUT_STALLS] = seen[false] + seen[true];
	for (uint32_t i = 0; i < snapshot->stall_count; i++)
		snapshot->left_out[LEFT_OUT_STALLS] -= snapshot->stalls[i]->selected;
}

static void end_interval(void *self, struct snapshot *snapshot)
{
	struct stall_lists *stalls = self;

	report(stalls->list, 1, stalls->seen, snapshot);
	stalls->total_seen[false] += stalls->seen[false];
	stalls->total_seen[true] = stalls->seen[true];
	memset(stalls->seen, 0, sizeof(stalls->seen));
	stalls->list = list_new();
	memset(stalls->floor_ns, 0, sizeof(stalls->floor_ns));
	if (!stalls->tracker.model->config.keep_totals)
		return;
	g_ptr_array_set_size(stalls->ongoing, 0);
	for (uint32_t i = 0; i < snapshot->stall_count; i++) {
		struct stall *stall = snapshot->stalls[i];

		g_ptr_array_add(stall->ongoing ? stalls->ongoing : stalls->ended, stall_ref(stall));
	}
	if (snapshot->stall_count)
		prune(stalls->ended, TOTALS_SCALE, NULL);
}

static void totals(void *self, struct snapshot *snapshot)
{
	const struct stall_lists *stalls = self;
	GPtrArray *list = list_new();

	for (guint i = 0; i < stalls->ended->len; i++)
		g_ptr_array_add(list, stall_ref(stalls->ended->pdata[i]));
	for (guint i = 0; i < stalls->ongoing->len; i++)
		g_ptr_array_add(list, stall_ref(stalls->ongoing->pdata[i]));
	report(list, TOTALS_SCALE, stalls->total_seen, snapshot);
}

const struct tracker_ops stall_tracker = {
	.size = sizeof(struct stall_lists),
	.thread_size = sizeof(struct thread_stalls),
	.init = init,
	.clear = clear,
	.begin = begin,
	.end_interval = end_interval,
	.totals = totals,
	.thread_end_interval = reset_thread,
};
