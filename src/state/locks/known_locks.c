/* SPDX-License-Identifier: MIT */
#include "state/locks/known_locks.h"

#include "base/compare.h"
#include "base/hash.h"
#include "base/label.h"
#include "state/profile/profile_tracker.h"

#define REPORT_LIMIT 500
#define HOLDERS_PER_LOCK 4
/* When the table fills up, the locks that were waited for less than this go first. */
#define NOTABLE_TOTAL_NS (10 * NS_PER_MS)

struct holder_share {
	struct thread_ref thread;
	uint64_t ns;
	struct period longest; /* of its holds */
	bool slept; /* through most of that one */
};

struct lock_usage {
	struct lock_record record;
	struct thread_ref longest_waiter;
	struct period longest_wait;
	struct thread_ref largest_sum_waiter;
	uint64_t largest_sum_ns;
	uint64_t held_ns;
	struct holder_share holders[HOLDERS_PER_LOCK];
};

struct lock_total {
	struct lock_record record;
	uint64_t lead_ns; /* of record.holder, in a running majority vote */
};

static uint64_t id_of(const struct thread *waiter, const struct lock_wait_event *wait)
{
	uint64_t scope = wait->flags & LOCK_WAIT_SHARED ? (uint64_t)wait->scope << 32
							: thread_process(waiter)->id;

	return hash_mix(hash_mix(wait->kind, scope), wait->address) ?: 1;
}

struct known_lock *known_locks_find(const struct contention *contention,
				    const struct thread *waiter, const struct lock_wait_event *wait)
{
	return intmap_get(&contention->locks, id_of(waiter, wait));
}

struct known_lock *known_locks_get(struct contention *contention, const struct thread *waiter,
				   const struct lock_wait_event *wait)
{
	struct known_lock *lock = known_locks_find(contention, waiter, wait);

	if (lock)
		return lock;
	if (contention->locks.count >= KNOWN_LOCK_LIMIT) {
		tracker_model(contention)->left_out[LEFT_OUT_LOCKS]++;
		return NULL;
	}
	lock = g_new0(struct known_lock, 1);
	lock->id = id_of(waiter, wait);
	lock->address = wait->address;
	lock->kind = wait->kind;
	CDS_INIT_LIST_HEAD(&lock->waiters);
	intmap_put(&contention->locks, lock->id, lock);
	return lock;
}

static void free_lock(void *pointer)
{
	struct known_lock *lock = pointer;

	if (lock->total)
		lock_record_clear(&lock->total->record);
	label_unref(lock->path);
	g_free(lock->total);
	g_free(lock->usage);
	g_free(lock);
}

static struct lock_usage *usage_of(struct contention *contention, struct known_lock *lock)
{
	if (!lock->usage) {
		lock->usage = g_new0(struct lock_usage, 1);
		g_ptr_array_add(contention->used, lock);
	}
	return lock->usage;
}

/* A lock that several processes wait for is shown under one that the user has selected. */
static bool names_the_process(const struct lock_record *record, bool selected, uint64_t wait_ns)
{
	return selected != record->selected ? selected : wait_ns >= record->max_ns;
}

void known_lock_add_wait(struct contention *contention, struct lock_waiter *waiter, uint64_t to_ns,
			 bool ongoing)
{
	const struct model *model = tracker_model(contention);
	const struct thread *thread = waiter->thread;
	struct lock_usage *usage = usage_of(contention, waiter->lock);
	struct lock_record *record = &usage->record;
	struct period whole = { MAX(waiter->from_ns, model->begin_ns), to_ns };
	struct period fresh = { MAX(waiter->charged_ns, model->interval_start_ns), to_ns };

	if (names_the_process(record, thread->identity.selected, period_ns(whole))) {
		usage->longest_waiter = thread_ref_of(thread);
		usage->longest_wait = whole;
		record->selected = thread->identity.selected;
	}
	record->waits += !waiter->counted;
	record->waiting += ongoing;
	record->total_ns += period_ns(fresh);
	record->max_ns = MAX(record->max_ns, period_ns(whole));
	waiter->counted = true;
	waiter->charged_ns = to_ns;
}

void known_lock_note_sum(const struct wait_sum *sum, const struct thread *waiter)
{
	struct lock_usage *usage = sum->lock->usage;

	if (usage && sum->ns > usage->largest_sum_ns) {
		usage->largest_sum_ns = sum->ns;
		usage->largest_sum_waiter = thread_ref_of(waiter);
	}
}

void known_lock_add_hold(struct contention *contention, struct known_lock *lock,
			 const struct thread *holder, struct period hold)
{
	struct lock_usage *usage = usage_of(contention, lock);
	struct holder_share *share = usage->holders, *least = share;

	for (; share < usage->holders + HOLDERS_PER_LOCK && !thread_ref_is(&share->thread, holder);
	     share++)
		if (share->ns < least->ns)
			least = share;
	if (share == usage->holders + HOLDERS_PER_LOCK)
		*(share = least) = (struct holder_share){ .thread = thread_ref_of(holder) };
	share->ns += period_ns(hold);
	usage->held_ns += period_ns(hold);
	if (period_ns(hold) > period_ns(share->longest)) {
		share->longest = hold;
		share->slept = covers_half(last_sleep(contention, holder), hold);
	}
}

static const struct holder_share *top_share(const struct lock_usage *usage,
					    const struct thread *except)
{
	const struct holder_share *top = NULL;

	for (int i = 0; usage && i < HOLDERS_PER_LOCK; i++)
		if (usage->holders[i].ns > (top ? top->ns : 0) &&
		    !(except && thread_ref_is(&usage->holders[i].thread, except)))
			top = &usage->holders[i];
	return top;
}

const struct thread_ref *known_lock_top_holder(const struct known_lock *lock,
					       const struct thread *waiter)
{
	const struct holder_share *top = top_share(lock->usage, waiter);

	return top ? &top->thread : NULL;
}

static bool is_most_of_interval(const struct model *model, uint64_t ns)
{
	return ns > (model->now_ns - model->interval_start_ns) / 2;
}

/* Where it was in its longest hold, or else where it released the lock, or else where it mostly
 * was. */
static struct callstack *holder_stack(const struct model *model, const struct thread *holder,
				      const struct holder_share *share)
{
	struct period hold = share->longest;
	typeof(profile_cpu_stack) *stack_in =
		share->slept ? profile_sleep_stack : profile_cpu_stack;
	struct callstack *stack = stack_in(model, holder, hold.from_ns, hold.to_ns);

	if (!stack)
		stack = profile_waker_stack(model, holder, NULL, hold.to_ns, hold.to_ns);
	if (!stack && is_most_of_interval(model, share->ns))
		stack = stack_in(model, holder, model->interval_start_ns, model->now_ns);
	return stack;
}

static void complete_record(const struct known_lock *lock)
{
	struct lock_usage *usage = lock->usage;
	const struct holder_share *top = top_share(usage, NULL);
	struct lock_record *record = &usage->record;

	record->id = lock->id;
	record->address = lock->address;
	record->kind = lock->kind;
	record->path = lock->path;
	record->process_id = usage->longest_waiter.process_id;
	record->pid = usage->longest_waiter.pid;
	record->command = usage->longest_waiter.command;
	record->holder = top ? top->thread.actor : actor_none();
	record->held_in_turns = top && top->ns < usage->held_ns / 3 * 2;
}

static void find_stacks(struct model *model, const struct known_lock *lock)
{
	struct lock_usage *usage = lock->usage;
	const struct holder_share *top = top_share(usage, NULL);
	const struct thread *holder = top ? thread_ref_get(model, &top->thread) : NULL;
	const struct thread *waiter = thread_ref_get(model, &usage->longest_waiter);

	usage->record.waiter_stack = profile_sleep_stack(model, waiter, usage->longest_wait.from_ns,
							 usage->longest_wait.to_ns);
	if (!usage->record.waiter_stack && is_most_of_interval(model, usage->largest_sum_ns))
		usage->record.waiter_stack = profile_sleep_stack(
			model, thread_ref_get(model, &usage->largest_sum_waiter),
			model->interval_start_ns, model->now_ns);
	usage->record.holder_stack = holder ? holder_stack(model, holder, top) : NULL;
}

static void replace_stack(struct callstack **place, struct callstack *stack)
{
	callstack_ref(stack);
	callstack_unref(*place);
	*place = stack;
}

static void vote_for_holder(struct lock_total *total, const struct lock_record *part, uint64_t ns)
{
	if (actor_equal(&total->record.holder, &part->holder)) {
		if (part->holder_stack && (!total->record.holder_stack || ns > total->lead_ns / 16))
			replace_stack(&total->record.holder_stack, part->holder_stack);
		total->lead_ns += ns;
	} else if (ns > total->lead_ns) {
		total->record.holder = part->holder;
		replace_stack(&total->record.holder_stack, part->holder_stack);
		total->lead_ns = ns - total->lead_ns;
	} else {
		total->lead_ns -= ns;
	}
}

static void add_to_total(struct known_lock *lock)
{
	const struct lock_record *part = &lock->usage->record;
	const struct holder_share *top = top_share(lock->usage, NULL);

	if (!lock->total) {
		lock->total = g_new(struct lock_total, 1);
		*lock->total = (struct lock_total){ .record = { .id = part->id,
								.address = part->address,
								.kind = part->kind,
								.holder = actor_none() } };
	}

	struct lock_record *sum = &lock->total->record;
	bool is_longest = names_the_process(sum, part->selected, part->max_ns);

	if (is_longest) {
		sum->selected = part->selected;
		sum->process_id = part->process_id;
		sum->pid = part->pid;
		sum->command = part->command;
	}
	if (part->waiter_stack && (is_longest || !sum->waiter_stack))
		replace_stack(&sum->waiter_stack, part->waiter_stack);
	label_take(&sum->path, label_ref(part->path));
	sum->waits += part->waits;
	sum->total_ns += part->total_ns;
	sum->max_ns = MAX(sum->max_ns, part->max_ns);
	sum->waiting = part->waiting;
	if (top)
		vote_for_holder(lock->total, part, top->ns);
}

static int most_notable_first(const struct lock_record *a, const struct lock_record *b)
{
	if (a->selected != b->selected)
		return b->selected - a->selected;
	return LARGER_FIRST(a->total_ns, b->total_ns) ?: COMPARE(a->id, b->id);
}

static int compare_records(const void *a, const void *b)
{
	return most_notable_first(*(struct lock_record *const *)a, *(struct lock_record *const *)b);
}

static int compare_usage(const void *a, const void *b)
{
	return most_notable_first(&(*(struct known_lock *const *)a)->usage->record,
				  &(*(struct known_lock *const *)b)->usage->record);
}

/* `records` are in order. */
static struct lock_report *report_of(const GPtrArray *records, uint64_t *left_out)
{
	uint32_t count = MIN(records->len, REPORT_LIMIT);
	struct lock_report *report =
		count ? g_malloc(sizeof(*report) + count * sizeof(*report->records)) : NULL;

	for (uint32_t i = 0; i < count; i++) {
		report->records[i] = *(struct lock_record *)records->pdata[i];
		lock_record_hold(&report->records[i]);
		report->count = i + 1;
	}
	for (guint i = count; i < records->len; i++)
		*left_out += ((struct lock_record *)records->pdata[i])->selected;
	return report;
}

/* Forgets the locks that nobody waits for now and that were waited for less than `total_ns`. */
static void evict(struct contention *contention, uint64_t total_ns)
{
	g_autoptr(GPtrArray) evicted = g_ptr_array_new_with_free_func(free_lock);

	intmap_for_each(entry, &contention->locks) {
		struct known_lock *lock = entry->value;

		if (cds_list_empty(&lock->waiters) &&
		    (!lock->total || lock->total->record.total_ns < total_ns))
			g_ptr_array_add(evicted, lock);
	}
	for (guint i = 0; i < evicted->len; i++) {
		const struct known_lock *lock = evicted->pdata[i];

		contention->evicted += lock->total && lock->total->record.selected;
		intmap_remove(&contention->locks, lock->id);
	}
}

static void make_room(struct contention *contention)
{
	if (contention->locks.count < KNOWN_LOCK_LIMIT / 4 * 3)
		return;
	for (uint64_t total_ns = NOTABLE_TOTAL_NS;
	     contention->locks.count > KNOWN_LOCK_LIMIT / 2 && total_ns < UINT64_MAX / 16;
	     total_ns *= 16)
		evict(contention, total_ns);
}

void known_locks_reset(struct contention *contention)
{
	for (guint i = 0; i < contention->used->len; i++)
		g_clear_pointer(&((struct known_lock *)contention->used->pdata[i])->usage, g_free);
	g_ptr_array_set_size(contention->used, 0);
}

struct lock_report *known_locks_end_interval(struct contention *contention, uint64_t *left_out)
{
	struct model *model = tracker_model(contention);
	g_autoptr(GPtrArray) records = g_ptr_array_new();

	for (guint i = 0; i < contention->used->len; i++)
		complete_record(contention->used->pdata[i]);
	g_ptr_array_sort(contention->used, compare_usage);
	for (guint i = 0; i < contention->used->len; i++) {
		struct known_lock *lock = contention->used->pdata[i];

		if (!lock->usage->record.process_id || lock->kind == LOCK_KIND_SAFEPOINT)
			continue;
		if (records->len < REPORT_LIMIT)
			find_stacks(model, lock);
		if (model->config.keep_totals)
			add_to_total(lock);
		g_ptr_array_add(records, &lock->usage->record);
	}

	struct lock_report *report = report_of(records, left_out);

	known_locks_reset(contention);
	make_room(contention);
	return report;
}

struct lock_report *known_locks_totals(const struct contention *contention, uint64_t *left_out)
{
	g_autoptr(GPtrArray) records = g_ptr_array_new();

	intmap_for_each(entry, &contention->locks) {
		struct known_lock *lock = entry->value;

		if (!lock->total)
			continue;
		if (cds_list_empty(&lock->waiters))
			lock->total->record.waiting = 0;
		g_ptr_array_add(records, &lock->total->record);
	}
	g_ptr_array_sort(records, compare_records);
	*left_out += contention->evicted;
	return report_of(records, left_out);
}

void known_locks_clear(struct contention *contention)
{
	intmap_clear(&contention->locks, free_lock);
}
