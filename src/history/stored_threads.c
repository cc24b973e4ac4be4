/* SPDX-License-Identifier: MIT */
/* How threads are stored, with their statistics and their stacks. */
#include "base/hist_buckets.h"
#include "base/label.h"
#include "base/syscall_signatures.h"
#include "history/stored_interval.h"
#include "history/stored_types.h"
#include "state/public/callstack.h"
#include "state/public/profile_report.h"
#include "state/public/stat_table.h"
#include "state/public/thread_record.h"

/* ---- Histograms ---- */

static uint64_t get_total_past_max(const void *object)
{
	const struct hist *hist = object;

	return hist->total_ns - hist->max_ns;
}

static bool set_total_past_max(void *hist, uint64_t ns)
{
	((struct hist *)hist)->total_ns = ns;
	return true;
}

static bool add_max_to_total(void *object, const struct rebase *rebase G_GNUC_UNUSED)
{
	struct hist *hist = object;

	hist->total_ns += hist->max_ns;
	return true;
}

/*
 * From the bucket of the maximum down. Each bucket in use is its count, doubled, plus 1 if a number
 * follows that says how many empty buckets lie before it.
 */
static void pack_buckets(const void *object, GString *out)
{
	const struct hist *hist = object;
	uint64_t counts[HIST_BUCKET_LIMIT];
	uint32_t expected = hist_bucket(hist->max_ns);

	if (!hist->used && !hist->recent_count)
		return;
	hist_count_buckets(hist, counts);
	for (uint32_t bucket = expected; bucket; bucket--) {
		if (!counts[bucket])
			continue;
		wire_put(out, counts[bucket] << 1 | (bucket != expected));
		if (bucket != expected)
			wire_put(out, expected - bucket);
		expected = bucket - 1;
	}
}

static bool unpack_buckets(void *object, struct wire_input bytes)
{
	struct hist *hist = object;
	uint64_t expected = hist_bucket(hist->max_ns), number;

	hist->cells = g_new(uint64_t, MIN(wire_left(&bytes), HIST_BUCKET_LIMIT));
	while (wire_left(&bytes)) {
		uint64_t empty = 0;

		if (!wire_take(&bytes, &number) || (number & 1 && !wire_take(&bytes, &empty)) ||
		    empty >= expected || !hist_append_bucket(hist, expected - empty, number >> 1))
			return false;
		expected -= empty + 1;
	}
	return true;
}

/* clang-format off */
#define STORED struct hist
const struct stored_type stored_hist = { FIELDS(
	ONE(1, count, NUMBER),
	ONE(2, max_ns, NUMBER),
	{ 3, STORED_COMPUTED, .get = get_total_past_max, .set = set_total_past_max },
	{ 4, STORED_PACKED, .pack = pack_buckets, .unpack = unpack_buckets }),
	.finish = add_max_to_total };
#undef STORED
/* clang-format on */

/* ---- Actors ---- */

static bool finish_actor(void *object, const struct rebase *rebase)
{
	struct actor *actor = object;

	if (actor->kind == ACTOR_THREAD)
		actor->id = rebase_serial(rebase, actor->id, sizeof(actor->id));
	return true;
}

/* clang-format off */
#define STORED struct actor
const struct stored_type stored_actor = { FIELDS(
	ONE(1, kind, BELOW(ACTOR_DISK + 1)),
	ONE(2, id, NUMBER),
	ONE(3, tid, SIGNED),
	ONE(4, name, CHARS),
	ONE(5, policy, NUMBER),
	ONE(6, priority, SIGNED)),
	.shared = true, .finish = finish_actor };
#undef STORED
/* clang-format on */

/* ---- Stacks ---- */

static void *build_frame(void *draft)
{
	return callframe_new(draft);
}

static void clear_frame(void *draft)
{
	struct callframe *frame = draft;

	label_unref(frame->function);
	label_unref(frame->binary);
	label_unref(frame->file);
}

/* clang-format off */
#define STORED struct callframe
static const struct stored_type stored_callframe = { FIELDS(
	ONE(1, function, LABEL),
	ONE(2, binary, LABEL),
	ONE(3, file, LABEL),
	ONE(4, line, NUMBER),
	ONE(5, kernel, FLAG),
	ONE(6, inlined, FLAG),
	ONE(7, script, FLAG),
	ONE(8, unnamed, FLAG)),
	.shared = true, .build = build_frame, .clear_draft = clear_frame, .unref = callframe_unref };
#undef STORED
/* clang-format on */

static void *build_stack(void *object)
{
	struct callstack *draft = object;
	struct callstack *stack = callstack_new(draft->frames, draft->depth, draft->truncated);

	if (stack)
		stack->hint = label_ref(draft->hint);
	return stack;
}

static void clear_stack(void *object)
{
	struct callstack *draft = object;

	for (uint32_t i = 0; i < draft->depth; i++)
		callframe_unref(draft->frames[i]);
	label_unref(draft->hint);
}

/* clang-format off */
#define STORED struct callstack
const struct stored_type stored_callstack = { FIELDS(
	FLEXIBLE(1, frames, depth, TO(callframe), .capacity = 4096),
	ONE(2, truncated, FLAG),
	ONE(3, hint, LABEL)),
	.shared = true, .build = build_stack, .clear_draft = clear_stack, .unref = callstack_unref };
#undef STORED
/* clang-format on */

/* ---- Stat tables ---- */

static bool is_syscall(const void *entry)
{
	return stat_kind(entry) == STAT_SYSCALL;
}

static bool is_error(const void *entry)
{
	return stat_kind(entry) == STAT_ERROR;
}

static bool is_wait(const void *entry)
{
	return stat_kind(entry) == STAT_WAIT;
}

static bool is_io(const void *entry)
{
	return stat_kind(entry) == STAT_FILE || stat_kind(entry) == STAT_DISK;
}

static bool is_stack(const void *entry)
{
	return stat_kind(entry) == STAT_STACK;
}

static bool is_count(const void *entry)
{
	return !is_syscall(entry) && !is_error(entry) && !is_wait(entry) && !is_io(entry) &&
	       !is_stack(entry);
}

/* The id is left out where finish_entry() can work it out. */
static uint64_t get_key(const void *object)
{
	const struct stat_entry *entry = object;
	uint64_t id = is_wait(entry) || (is_stack(entry) && entry->stack) ? 0 : stat_id(entry);

	return id << 16 | stat_variant(entry) << 8 | stat_kind(entry);
}

static bool set_key(void *object, uint64_t number)
{
	struct stat_entry *entry = object;

	entry->key = stat_key(number & 0xff, number >> 8 & 0xff, number >> 16);
	return true;
}

static bool finish_entry(void *object, const struct rebase *rebase)
{
	struct stat_entry *entry = object;

	switch (stat_kind(entry)) {
	case STAT_WAIT:
		entry->key = wait_key(stat_variant(entry), &entry->wait.by);
		return stat_variant(entry) < REASON_COUNT;
	case STAT_STACK:
		if (entry->stack)
			entry->key = stat_key_of_stack(stat_variant(entry), entry->stack);
		return true;
	case STAT_SYSCALL:
		if (entry->label && rebase->keys_by_name)
			entry->key = stat_key(STAT_SYSCALL, 0, g_str_hash(entry->label));
		return true;
	case STAT_ERROR:
		if (entry->error.syscall && rebase->keys_by_name)
			entry->key = stat_key(STAT_ERROR, 0,
					      (uint64_t)g_str_hash(entry->error.syscall) << 16 |
						      entry->error.number);
		return true;
	case STAT_IRQ:
		return stat_variant(entry) < IRQ_KIND_COUNT;
	default:
		return stat_kind(entry) && stat_kind(entry) < STAT_KIND_COUNT;
	}
}

/* clang-format off */
#define STORED struct stat_entry
static const struct stored_type stored_stat_entry = { FIELDS(
	{ 1, STORED_COMPUTED, .get = get_key, .set = set_key },
	ONE(2, label, LABEL),
	ONE(3, stack, TO(callstack), .applies = is_stack),
	ONE(4, wait.by, OF(actor), .applies = is_wait),
	ONE(5, wait.command, INTERNED, .applies = is_wait),
	ONE(6, time, OF(hist)),
	ONE(7, wait.earlier_ns, NUMBER, .applies = is_wait),
	ONE(8, count, NUMBER, .applies = is_count),
	ONE(9, syscall.calls, NUMBER, .applies = is_syscall),
	ONE(10, syscall.errors, NUMBER, .applies = is_syscall),
	ONE(11, syscall.failures, NUMBER, .applies = is_syscall),
	ONE(12, io.read_bytes, NUMBER, .applies = is_io),
	ONE(13, io.write_bytes, NUMBER, .applies = is_io),
	ONE(14, io.reads, NUMBER, .applies = is_io),
	ONE(15, io.writes, NUMBER, .applies = is_io),
	ONE(16, io.syncs, NUMBER, .applies = is_io),
	ONE(17, io.sync_max_ns, NUMBER, .applies = is_io),
	ONE(18, error.count, NUMBER, .applies = is_error),
	ONE(19, error.syscall, INTERNED, .applies = is_error),
	ONE(20, error.open_file_limit, NUMBER, .applies = is_error),
	ONE(21, error.number, NUMBER, .applies = is_error),
	ONE(22, error.class, BELOW(ERROR_EXHAUSTION + 1), .applies = is_error),
	ONE(23, error.sampled, FLAG, .applies = is_error),
	ONE(24, error.repeats, NUMBER, .applies = is_error),
	ONE(25, error.repeats_since_ns, MOMENT, .applies = is_error),
	ONE(26, error.repeats_partial, FLAG, .applies = is_error)),
	.finish = finish_entry };
#undef STORED

#define STORED struct stat_table
const struct stored_type stored_stat_table = { FIELDS(
	ALLOCATED(1, rows, count, OF(stat_entry))) };
#undef STORED
/* clang-format on */

/* ---- Threads ---- */

/* clang-format off */
#define STORED struct thread_counters
static const struct stored_type stored_thread_counters = { FIELDS(
	ONE(1, syscalls, NUMBER),
	ONE(2, syscall_errors, NUMBER),
	ONE(3, user_ns, NUMBER),
	ONE(4, system_ns, NUMBER),
	ONE(5, interrupted_ns, NUMBER),
	ONE(6, wait_ns, NUMBER),
	ONE(7, throttled_ns, NUMBER),
	ONE(8, sleep_ns, NUMBER),
	ONE(9, blocked_ns, NUMBER),
	ONE(10, unknown_ns, NUMBER),
	ONE(11, switches, NUMBER),
	ONE(12, preemptions, NUMBER),
	ONE(13, wakeups, NUMBER),
	ONE(14, migrations, NUMBER),
	ONE(15, read_bytes, NUMBER),
	ONE(16, write_bytes, NUMBER),
	ONE(17, reads, NUMBER),
	ONE(18, writes, NUMBER),
	ONE(19, async_submits, NUMBER),
	ONE(20, async_completions, NUMBER),
	ONE(21, unsized_transfers, NUMBER),
	ONE(22, io_ns, NUMBER),
	ONE(23, syncs, NUMBER),
	ONE(24, sync_ns, NUMBER),
	ONE(25, disk_read_bytes, NUMBER),
	ONE(26, disk_write_bytes, NUMBER),
	ONE(27, disk_reads, NUMBER),
	ONE(28, disk_writes, NUMBER),
	ONE(29, reclaim_ns, NUMBER),
	ONE(30, dirtied_bytes, NUMBER),
	ONE(31, minor_faults, NUMBER),
	ONE(32, major_faults, NUMBER),
	ONE(33, held_up_ns, NUMBER),
	ONE(34, untraced_runs, NUMBER)) };
#undef STORED

#define STORED struct process_details
static const struct stored_type stored_process_details = { FIELDS(
	ONE(1, known, NUMBER),
	ONE(2, uid, NUMBER),
	ONE(3, cmdline, LABEL),
	ONE(4, virtual_bytes, NUMBER),
	ONE(5, peak_rss_bytes, NUMBER),
	ONE(6, shared_bytes, NUMBER),
	ONE(7, swap_bytes, NUMBER),
	ONE(8, rss_bytes, NUMBER),
	ONE(9, cpu_time_ns, NUMBER),
	ONE(10, version, NUMBER)),
	.counted = true };
#undef STORED

#define STORED struct thread_identity
static const struct stored_type stored_thread_identity = { FIELDS(
	ONE(1, self, OF(actor)),
	ONE(2, process_id, SERIAL),
	ONE(3, pid, SIGNED),
	ONE(4, ppid, SIGNED),
	ONE(5, process_comm, CHARS),
	ONE(6, leader, FLAG),
	ONE(7, kernel, FLAG),
	ONE(8, selected, FLAG),
	ONE(9, start_ns, MOMENT),
	ONE(10, cgroup, LABEL),
	ONE(11, affinity, LABEL),
	ONE(12, details, TO(process_details))),
	.shared = true };
#undef STORED
/* clang-format on */

static void *build_record(void *draft)
{
	return thread_record_pack(draft);
}

static void clear_record(void *draft)
{
	struct thread_record *record = draft;

	thread_identity_clear(&record->identity);
	thread_stats_clear(&record->stats);
}

/* clang-format off */
#define STORED struct thread_record
const struct stored_type stored_thread_record = { FIELDS(
	ONE(1, identity, OF(thread_identity)),
	ONE(2, state, BELOW(STATE_STOPPED + 1)),
	ONE(3, reason, BELOW(REASON_COUNT)),
	ONE(4, cpu, NUMBER),
	ONE(5, folded, FLAG),
	ONE(6, threads, NUMBER),
	ONE(7, processes, NUMBER),
	ONE(8, stats.counters, OF(thread_counters)),
	ONE(9, stats.latency, OF(hist)),
	ONE(10, stats.irq_latency, OF(hist)),
	ONE(11, stats.stat_table, OF(stat_table))),
	.build = build_record, .clear_draft = clear_record };
#undef STORED

#define STORED struct idle_thread
const struct stored_type stored_idle_thread = { FIELDS(
	ONE(1, identity, OF(thread_identity)),
	ONE(2, state, BELOW(STATE_STOPPED + 1)),
	ONE(3, reason, BELOW(REASON_COUNT)),
	ONE(4, cpu, NUMBER)) };
#undef STORED
/* clang-format on */
