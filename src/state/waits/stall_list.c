/* SPDX-License-Identifier: MIT */
#include "state/waits/stall_list.h"

#include <string.h>

#include "base/compare.h"
#include "state/public/wait_chain.h"

#define PER_THREAD 5
/* These limits are for each kind, so that a crowd on one lock does not push out the waits. */
#define KEPT_SELECTED 64
#define KEPT_UNSELECTED 16
#define PRUNE_AT ((STALL_KIND_COUNT + 1) * (KEPT_SELECTED + KEPT_UNSELECTED))
/* The totals keep this many times as many. */
#define TOTALS_SCALE 8

struct stall_lists {
	struct tracker tracker;
	GPtrArray *list; /* of this interval */
	uint64_t floor_ns[2][STALL_KIND_COUNT]; /* by selection and kind: a stall must be longer to
						   be kept */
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

	return LARGER_FIRST(x->duration_ns, y->duration_ns) ?: COMPARE(x->start_ns, y->start_ns);
}

/* Sorts the list, longest first, and drops all but the worst. */
static void prune(GPtrArray *list, unsigned int scale, uint64_t floor_ns[2][STALL_KIND_COUNT])
{
	unsigned int counts[2][STALL_KIND_COUNT] = { 0 };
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

struct stall *stall_new(const struct thread *thread, enum stall_kind kind, uint64_t start_ns,
			uint64_t duration_ns, bool ongoing)
{
	struct stall *stall = g_atomic_rc_box_new0(struct stall);

	stall->victim = thread ? thread->identity.self : actor_none();
	stall->process_id = thread ? thread_process(thread)->id : 0;
	stall->pid = thread ? thread_process(thread)->shown_pid : NO_ID;
	stall->selected = thread && thread->identity.selected;
	stall->ongoing = ongoing;
	stall->kind = kind;
	stall->cpu = thread ? thread->cpu : NO_CPU;
	stall->start_ns = start_ns;
	stall->duration_ns = duration_ns;
	stall->waits = 1;
	return stall;
}

void stalls_count(struct model *model, const struct thread *thread, bool ongoing)
{
	struct stall_lists *stalls = model_tracker(model, &stall_tracker);

	stalls->seen[ongoing] += thread->identity.selected;
}

void stalls_keep(struct model *model, const struct thread *thread, struct stall *stall)
{
	struct stall_lists *stalls = model_tracker(model, &stall_tracker);

	*mildest(stalls, thread) = stall->duration_ns;
	if (stalls->list->len >= PRUNE_AT)
		prune(stalls->list, 1, stalls->floor_ns);
	g_ptr_array_add(stalls->list, stall);
}

GPtrArray *stalls_of_interval(struct model *model)
{
	struct stall_lists *stalls = model_tracker(model, &stall_tracker);

	prune(stalls->list, 1, stalls->floor_ns);
	return stalls->list;
}

void stalls_note_length(struct model *model, const struct thread *thread, uint64_t start_ns,
			uint64_t duration_ns)
{
	struct stall_lists *stalls = model_tracker(model, &stall_tracker);

	if (thread->identity.selected && duration_ns > stalls->worst_ns) {
		stalls->worst_ns = duration_ns;
		stalls->worst_start_ns = start_ns;
	}
}

uint64_t stalls_take_worst(struct model *model, uint64_t *start_ns)
{
	struct stall_lists *stalls = model_tracker(model, &stall_tracker);
	uint64_t duration_ns = stalls->worst_ns;

	*start_ns = stalls->worst_start_ns;
	stalls->worst_ns = 0;
	return duration_ns;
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
	for (uint32_t i = 0; i < snapshot->stall_count; i++) {
		snapshot->bytes += wait_chain_size(snapshot->stalls[i]->wait_chain);
		snapshot->left_out[LEFT_OUT_STALLS] -= snapshot->stalls[i]->selected;
	}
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
