/* SPDX-License-Identifier: MIT */
/* How the reports of processes, stacks, locks, sockets, exits and memory are stored. */
#include <stdlib.h>

#include "base/compare.h"
#include "base/label.h"
#include "history/stored_types.h"
#include "state/public/exit_report.h"
#include "state/public/lock_report.h"
#include "state/public/memory_report.h"
#include "state/public/net_report.h"
#include "state/public/process_report.h"
#include "state/public/profile_report.h"

/* ---- The machine and its users ---- */

/* clang-format off */
#define STORED struct machine_status
static const struct stored_type stored_machine_status = { FIELDS(
	FIXED(1, load, REAL),
	ONE(2, uptime_ns, NUMBER),
	ONE(3, total_bytes, NUMBER),
	ONE(4, available_bytes, NUMBER),
	ONE(5, cache_bytes, NUMBER),
	ONE(6, dirty_bytes, NUMBER),
	ONE(7, swap_total_bytes, NUMBER),
	ONE(8, swap_used_bytes, NUMBER),
	ONE(9, interface, CHARS),
	ONE(10, receive_rate, NUMBER),
	ONE(11, send_rate, NUMBER)) };
#undef STORED
/* clang-format on */

struct user_name {
	uint32_t uid;
	char *name;
};

/* clang-format off */
#define STORED struct user_name
static const struct stored_type stored_user_name = { FIELDS(
	ONE(1, uid, NUMBER),
	ONE(2, name, LABEL)) };
#undef STORED
/* clang-format on */

static void collect_user(void *uid, void *name, void *items)
{
	g_array_append_vals(items, &(struct user_name){ GPOINTER_TO_UINT(uid), name }, 1);
}

static void collect_users(const void *users, GArray *items)
{
	g_hash_table_foreach((GHashTable *)users, collect_user, items);
}

static void insert_user(void *users, void *item)
{
	struct user_name *user = item;

	g_hash_table_insert(users, GUINT_TO_POINTER(user->uid), user->name);
}

static void prepare_processes(void *report)
{
	((struct process_report *)report)->users =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)label_unref);
}

/* clang-format off */
#define STORED struct process_report
const struct stored_type stored_process_report = { FIELDS(
	ONE(1, has_machine, FLAG),
	ONE(2, machine, OF(machine_status)),
	COLLECTION(3, users, struct user_name, collect_users, insert_user, OF(user_name))),
	.prepare = prepare_processes };
#undef STORED
/* clang-format on */

/* ---- Stacks ---- */

/* clang-format off */
#define STORED struct open_sleep
static const struct stored_type stored_open_sleep = { FIELDS(
	ONE(1, thread_id, SERIAL),
	ONE(2, stack, TO(callstack)),
	ONE(3, since_ns, MOMENT)) };
#undef STORED

#define STORED struct span_stacks
static const struct stored_type stored_span_stacks = { FIELDS(
	ONE(1, thread_id, SERIAL),
	ONE(2, start_ns, MOMENT),
	ONE(3, duration_ns, NUMBER),
	ONE(4, cpu, TO(callstack)),
	ONE(5, sleep, TO(callstack))) };
#undef STORED
/* clang-format on */

static int by_thread(const void *a, const void *b)
{
	const struct open_sleep *x = a, *y = b;

	return COMPARE(x->thread_id, y->thread_id);
}

/* Serials that have been rebased may have wrapped around. */
static bool sort_sleeps(void *object, const struct rebase *rebase)
{
	struct profile_report *report = object;

	if (rebase->run && report->sleep_count)
		qsort(report->sleeps, report->sleep_count, sizeof(*report->sleeps), by_thread);
	return true;
}

/* clang-format off */
#define STORED struct profile_report
const struct stored_type stored_profile_report = { FIELDS(
	ALLOCATED(1, sleeps, sleep_count, OF(open_sleep)),
	ALLOCATED(2, spans, span_count, OF(span_stacks))),
	.finish = sort_sleeps };
#undef STORED
/* clang-format on */

/* ---- Locks ---- */

/* clang-format off */
#define STORED struct lock_record
static const struct stored_type stored_lock_record = { FIELDS(
	ONE(1, id, NUMBER),
	ONE(2, address, NUMBER),
	ONE(3, kind, BELOW(LOCK_KIND_COUNT)),
	ONE(4, selected, FLAG),
	ONE(5, process_id, SERIAL),
	ONE(6, pid, SIGNED),
	ONE(7, command, INTERNED),
	ONE(8, path, LABEL),
	ONE(9, holder, OF(actor)),
	ONE(10, held_in_turns, FLAG),
	ONE(11, holder_stack, TO(callstack)),
	ONE(12, waiter_stack, TO(callstack)),
	ONE(13, waits, NUMBER),
	ONE(14, total_ns, NUMBER),
	ONE(15, max_ns, NUMBER),
	ONE(16, waiting, NUMBER)) };
#undef STORED

#define STORED struct lock_report
const struct stored_type stored_lock_report = { FIELDS(
	FLEXIBLE(1, records, count, OF(lock_record))) };
#undef STORED
/* clang-format on */

/* ---- Sockets ---- */

/* clang-format off */
#define STORED struct peer_counts
static const struct stored_type stored_peer_counts = { FIELDS(
	ONE(1, closed, NUMBER),
	ONE(2, read_bytes, NUMBER),
	ONE(3, write_bytes, NUMBER),
	ONE(4, slow_replies, NUMBER),
	ONE(5, segments, NUMBER),
	ONE(6, retransmits, NUMBER),
	ONE(7, resets, NUMBER),
	ONE(8, drops, NUMBER),
	ONE(9, overflows, NUMBER),
	ONE(10, delayed_acks, NUMBER),
	ONE(11, delayed_ack_ns, NUMBER),
	ONE(12, reply_max_ns, NUMBER),
	ONE(13, unread_max_ns, NUMBER),
	ONE(14, connect_max_ns, NUMBER),
	ONE(15, accept_max_ns, NUMBER),
	ONE(16, write_max_ns, NUMBER)) };
#undef STORED

#define STORED struct episode
static const struct stored_type stored_episode = { FIELDS(
	ONE(1, count, NUMBER),
	ONE(2, amount, NUMBER),
	ONE(3, start_ns, MOMENT),
	ONE(4, last_ns, MOMENT)) };
#undef STORED

#define STORED struct peer_record
static const struct stored_type stored_peer_record = { FIELDS(
	ONE(1, id, NUMBER),
	ONE(2, process, OF(actor)),
	ONE(3, peer, OF(actor)),
	ONE(4, selected, FLAG),
	ONE(5, exited, FLAG),
	ONE(6, listens, FLAG),
	ONE(7, transport, BELOW(TRANSPORT_COUNT)),
	ONE(8, role, BELOW(ROLE_NONE + 1)),
	ONE(9, address, LABEL),
	ONE(10, service, NUMBER),
	ONE(11, open, NUMBER),
	ONE(12, queue_length, NUMBER),
	ONE(13, queue_limit, NUMBER),
	ONE(14, usual_reply_ns, NUMBER),
	ONE(15, counts, OF(peer_counts)),
	ONE(16, retransmits, OF(episode)),
	ONE(17, overflows, OF(episode)),
	ONE(18, delayed_acks, OF(episode))) };
#undef STORED

#define STORED struct net_report
const struct stored_type stored_net_report = { FIELDS(
	ONE(1, coverage, BELOW(COVERAGE_COUNT)),
	FLEXIBLE(2, peers, count, OF(peer_record))) };
#undef STORED
/* clang-format on */

/* ---- Exits ---- */

/* clang-format off */
#define STORED struct exit_record
static const struct stored_type stored_exit_record = { FIELDS(
	ONE(1, process, OF(actor)),
	ONE(2, parent, OF(actor)),
	ONE(3, killer, OF(actor)),
	ONE(4, ppid, SIGNED),
	ONE(5, selected, FLAG),
	ONE(6, has_status, FLAG),
	ONE(7, wrote, FLAG),
	ONE(8, start_seen, FLAG),
	ONE(9, status, SIGNED),
	ONE(10, cmdline, LABEL),
	ONE(11, last_failure.syscall, INTERNED),
	ONE(12, last_failure.error, SIGNED),
	ONE(13, last_failure.path, LABEL),
	ONE(14, start_ns, MOMENT),
	ONE(15, end_ns, MOMENT),
	ONE(16, run_ns, NUMBER),
	ONE(17, has_alone, FLAG),
	ONE(18, alone_ns, NUMBER),
	ONE(19, alone_since_ns, MOMENT),
	ONE(20, failures_in_a_row, NUMBER),
	ONE(21, failing_since_ns, MOMENT),
	ONE(22, exiting_ns, MOMENT)),
	.counted = true };
#undef STORED
/* clang-format on */

static void collect_exits(const void *container, GArray *items)
{
	const GPtrArray *records = container;

	g_array_append_vals(items, records->pdata, records->len);
}

static void insert_exit(void *records, void *item)
{
	g_ptr_array_add(records, *(void **)item);
}

static void prepare_exits(void *report)
{
	((struct exit_report *)report)->records = g_ptr_array_new_with_free_func(exit_record_unref);
}

/* clang-format off */
#define STORED struct exit_report
const struct stored_type stored_exit_report = { FIELDS(
	COLLECTION(1, records, void *, collect_exits, insert_exit, TO(exit_record))),
	.prepare = prepare_exits };
#undef STORED
/* clang-format on */

/* ---- Memory. Only the rules read the OOM kills, so their findings stand for them. ---- */

struct named_cgroup {
	char *path;
	struct cgroup_memory memory;
};

/* clang-format off */
#define STORED struct named_cgroup
static const struct stored_type stored_named_cgroup = { FIELDS(
	ONE(1, path, LABEL),
	ONE(2, memory.high_bytes, NUMBER),
	ONE(3, memory.limit_bytes, NUMBER),
	ONE(4, memory.used_bytes, NUMBER),
	ONE(5, memory.limit_used_bytes, NUMBER),
	ONE(6, memory.read_ns, MOMENT)) };
#undef STORED
/* clang-format on */

static void collect_cgroup(void *path, void *memory, void *items)
{
	g_array_append_vals(items, &(struct named_cgroup){ path, *(struct cgroup_memory *)memory },
			    1);
}

static void collect_cgroups(const void *cgroups, GArray *items)
{
	g_hash_table_foreach((GHashTable *)cgroups, collect_cgroup, items);
}

static void insert_cgroup(void *cgroups, void *item)
{
	struct named_cgroup *cgroup = item;

	if (cgroup->path)
		g_hash_table_insert(cgroups, cgroup->path,
				    g_memdup2(&cgroup->memory, sizeof(cgroup->memory)));
}

static void prepare_memory(void *report)
{
	((struct memory_report *)report)->cgroups =
		g_hash_table_new_full(g_str_hash, g_str_equal, (GDestroyNotify)label_unref, g_free);
}

/* clang-format off */
#define STORED struct memory_report
const struct stored_type stored_memory_report = { FIELDS(
	COLLECTION(1, cgroups, struct named_cgroup, collect_cgroups, insert_cgroup, OF(named_cgroup))),
	.prepare = prepare_memory };
#undef STORED
/* clang-format on */
