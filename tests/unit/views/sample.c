/* SPDX-License-Identifier: MIT */
#include "sample.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/label.h"
#include "state/public/exit_report.h"
#include "state/public/lock_report.h"
#include "state/public/net_report.h"
#include "state/public/profile_report.h"
#include "state/public/stat_table.h"
#include "state/public/thread_record.h"
#include "state/public/wait_chain.h"

struct snapshot *sample_new(uint64_t sequence)
{
	struct snapshot *snapshot = g_atomic_rc_box_new0(struct snapshot);

	snapshot->sequence = sequence;
	snapshot->source = "bpf";
	snapshot->start_ns = 2 * NS_PER_S * sequence;
	snapshot->end_ns = snapshot->start_ns + 2 * NS_PER_S;
	snapshot->capabilities = ~0U;
	return snapshot;
}

struct actor sample_actor(int32_t tid, const char *name)
{
	struct actor actor = { .id = tid, .tid = tid, .kind = ACTOR_THREAD };

	g_strlcpy(actor.name, name, COMM_SIZE);
	return actor;
}

struct thread_record sample_thread(int32_t tid, int32_t pid, const char *name, uint64_t user_ns)
{
	struct thread_record record = {
		.identity = { .self = sample_actor(tid, name),
			      .process_id = pid,
			      .pid = pid,
			      .ppid = 1,
			      .leader = tid == pid,
			      .selected = true },
		.state = STATE_SLEEPING,
		.threads = 1,
		.stats.counters.user_ns = user_ns,
	};

	g_strlcpy(record.identity.process_comm, name, COMM_SIZE);
	return record;
}

struct stat_entry *sample_stat_entry(struct thread_record *record, enum stat_kind kind,
				     uint8_t variant, uint64_t id, const char *label)
{
	struct stat_entry *entry =
		stat_table_get(&record->stats.stat_table, stat_key(kind, variant, id));

	label_take(&entry->label, label_new(label));
	return entry;
}

void sample_wait(struct thread_record *record, enum reason reason, struct actor by, uint64_t ns)
{
	hist_note(&stat_table_get_wait(&record->stats.stat_table, reason, &by)->time, ns);
}

void sample_add(struct snapshot *snapshot, struct thread_record *record, const char *cgroup)
{
	record->identity.cgroup = label_new(cgroup);
	snapshot->records =
		g_renew(struct thread_record *, snapshot->records, snapshot->record_count + 1);
	snapshot->records[snapshot->record_count++] = thread_record_pack(record);
	thread_identity_clear(&record->identity);
	thread_stats_clear(&record->stats);
}

void sample_add_thread(struct snapshot *snapshot, int32_t tid, int32_t pid, const char *name,
		       uint64_t user_ns)
{
	struct thread_record record = sample_thread(tid, pid, name, user_ns);

	sample_add(snapshot, &record, NULL);
}

#define DEVICE (8 << 20)

static struct callstack *new_stack(const char *name)
{
	struct callframe *frame = callframe_new(&(struct callframe){ .function = (char *)name,
								     .binary = (char *)name,
								     .file = (char *)name,
								     .line = 7 });
	struct callstack *stack = callstack_new(&frame, 1, false);

	callframe_unref(frame);
	return stack;
}

static void add_stack(struct thread_record *record, const char *name)
{
	struct stat_entry *entry = sample_stat_entry(record, STAT_STACK, PROFILE_CPU, 1, NULL);

	entry->stack = new_stack(name);
	entry->time.count = 10;
	entry->time.total_ns = 100 * NS_PER_MS;
}

static void add_error(struct thread_record *record, const char *name)
{
	struct stat_entry *entry = sample_stat_entry(record, STAT_ERROR, 0, 1, name);

	entry->error.count = 3;
	entry->error.syscall = g_intern_string("openat");
	entry->error.number = ENOENT;
}

static void add_details(struct thread_record *record, const char *name)
{
	struct process_details details = { .known = PROCESS_UID | PROCESS_MEMORY,
					   .uid = 1000,
					   .rss_bytes = 1 << 20,
					   .cmdline = label_new(name) };

	record->identity.details = process_details_new(NULL, &details);
	label_unref(details.cmdline);
}

static struct wait_chain *new_chain(const char *name)
{
	struct wait_link link = { .thread = sample_actor(812, name),
				  .process_id = 812,
				  .pid = 812,
				  .on = label_new(name),
				  .stack = new_stack(name) };
	struct wait_root root = { .kind = ROOT_THREAD,
				  .state = STATE_RUNNING,
				  .actor = sample_actor(900, name),
				  .stack = link.stack };
	struct wait_chain *chain = wait_chain_new(&link, 1, &root);

	label_unref(link.on);
	callstack_unref(link.stack);
	return chain;
}

static void add_victim(struct snapshot *snapshot, const char *name)
{
	struct thread_record record = sample_thread(812, 812, name, 30 * NS_PER_MS);
	struct stat_entry *entry = sample_stat_entry(&record, STAT_SYSCALL, 0, 1, name);

	entry->syscall.calls = record.stats.counters.syscalls = 7;
	hist_add(&entry->time, 5000);
	sample_stat_entry(&record, STAT_FILE, FILE_REGULAR, 1, name)->io.read_bytes = 4096;
	sample_stat_entry(&record, STAT_DISK, 0, DEVICE, NULL)->io.write_bytes = 512;
	add_stack(&record, name);
	add_error(&record, name);
	add_details(&record, name);
	sample_stat_entry(&record, STAT_PERF, 0, 0, NULL)->count = 99;
	sample_wait(&record, REASON_CPU, sample_actor(900, name), 45 * NS_PER_MS);
	sample_wait(&record, REASON_CPU, sample_actor(901, "gzip"), 15 * NS_PER_MS);
	sample_wait(&record, REASON_TIMER, actor_none(), NS_PER_S);
	record.stats.counters.wait_ns = 60 * NS_PER_MS;
	hist_add(&record.stats.latency, 60 * NS_PER_MS);
	sample_add(snapshot, &record, name);

	struct stall *stall = g_atomic_rc_box_new0(struct stall);

	*stall = (struct stall){
		.victim = sample_actor(812, name),
		.process_id = 812,
		.pid = 812,
		.selected = true,
		.duration_ns = 60 * NS_PER_MS,
		.culprit_count = 2,
		.culprits = { { sample_actor(900, name), 45 * NS_PER_MS },
			      { sample_actor(901, "gzip"), 15 * NS_PER_MS } },
		.chain_length = 1,
		.chain = { sample_actor(900, name) },
		.chain_reasons = { REASON_PIPE },
		.file = label_new(name),
		.wait_chain = new_chain(name),
	};
	snapshot->stall_count = 1;
	snapshot->stalls = g_memdup2(&stall, sizeof(stall));
	snapshot->finding_count = 1;
	snapshot->findings = g_new(struct finding, 1);
	*snapshot->findings = (struct finding){ .kind = "long-wait",
						.subject = stall->victim,
						.text = label_new(name) };
}

static void add_machine(struct snapshot *snapshot, const char *name)
{
	snapshot->host = label_new(name);
	snapshot->perf_count = 1;
	snapshot->perf_names[0] = label_new("page-faults");
	snapshot->cpu_count = snapshot->disk_count = 1;
	snapshot->cpus = g_new(struct cpu_record, 1);
	*snapshot->cpus = (struct cpu_record){ .cpu = 3,
					       .online = true,
					       .current = sample_actor(812, name),
					       .user_ns = NS_PER_S,
					       .idle_ns = NS_PER_S };
	snapshot->disks = g_new(struct disk_record, 1);
	*snapshot->disks = (struct disk_record){
		.device = DEVICE,
		.name = label_new(name),
		.writes = 1,
		.write_bytes = 512,
		.slowest_count = 1,
		.slowest = { { .owner = sample_actor(812, name),
			       .op = BLOCK_WRITE,
			       .device_ns = 2000 } },
	};
	hist_add(&snapshot->disks->latency, 2000);
	stat_table_get(&snapshot->irqs, stat_key(STAT_IRQ, IRQ_HARD, 31))->label = label_new(name);
}

void sample_add_counter(struct snapshot *snapshot, int32_t pid, const char *name, int64_t value,
			bool exited)
{
	if (!snapshot->apps)
		snapshot->apps = g_new0(struct app_report, 1);

	struct app_report *apps = snapshot->apps;

	apps->counters = g_renew(struct counter_record, apps->counters, apps->counter_count + 1);
	apps->counters[apps->counter_count++] = (struct counter_record){
		.owner = { pid, pid, "shop", true },
		.id = pid,
		.provider = label_new(name),
		.name = label_new(name),
		.value = value,
		.exited = exited,
	};
}

static void add_applications(struct snapshot *snapshot, const char *name)
{
	const struct field last[] = {
		{ .name = "msg", .type = FIELD_STRING, .as_string = name, .length = strlen(name) },
		{ .name = "at", .type = FIELD_STRUCT },
		{ .name = "x", .type = FIELD_SIGNED, .as_signed = INT64_MIN },
		{ .name = "list", .type = FIELD_ARRAY },
		{ .type = FIELD_REAL, .as_real = 0.1 },
		{ .type = FIELD_REAL, .as_real = INFINITY },
		{ .type = FIELD_END },
		{ .type = FIELD_END },
		{ .name = "ptr", .type = FIELD_UNSIGNED, .hex = true, .as_unsigned = UINT64_MAX },
		{ .name = "mood", .type = FIELD_UNSIGNED, .enum_label = "GLAD" },
	};
	const struct field_stats stats = {
		label_new("n"), { .as_signed = -1 }, { .as_signed = 4 }, 3, 2
	};
	const struct event_record event = {
		.owner = { 812, 812, "shop", true },
		.name = label_new(name),
		.count = 2,
		.has_last = true,
		.last_count = G_N_ELEMENTS(last),
		.last = g_memdup2(last, sizeof(last)),
		.stats_count = 1,
		.stats = g_memdup2(&stats, sizeof(stats)),
	};
	struct span_record span = {
		.owner = event.owner,
		.name = label_new(name),
		.slowest_count = 1,
		.slowest = { { .thread = sample_actor(812, name), .duration_ns = 4000 } },
	};

	hist_add(&span.time, 4000);
	sample_add_counter(snapshot, 812, name, -5, false);
	snapshot->apps->event_count = snapshot->apps->span_count = 1;
	snapshot->apps->events = g_memdup2(&event, sizeof(event));
	snapshot->apps->spans = g_memdup2(&span, sizeof(span));
}

static void add_peer(struct snapshot *snapshot, const char *name)
{
	snapshot->net = g_malloc0(sizeof(struct net_report) + sizeof(struct peer_record));
	snapshot->net->coverage = COVERAGE_PACKETS;
	snapshot->net->count = 1;
	snapshot->net->peers[0] = (struct peer_record){ .process = sample_actor(812, name),
							.peer = sample_actor(900, name),
							.selected = true,
							.role = ROLE_CLIENT,
							.address = label_new(name),
							.open = 1,
							.counts.slow_replies = 3 };
}

static void add_lock(struct snapshot *snapshot, const char *name)
{
	snapshot->locks = g_malloc0(sizeof(struct lock_report) + sizeof(struct lock_record));
	snapshot->locks->count = 1;
	snapshot->locks->records[0] = (struct lock_record){ .kind = LOCK_KIND_FILE,
							    .selected = true,
							    .process_id = 812,
							    .pid = 812,
							    .command = g_intern_string(name),
							    .path = label_new(name),
							    .holder = sample_actor(900, name),
							    .holder_stack = new_stack(name) };
}

static void add_exit(struct snapshot *snapshot, const char *name)
{
	struct exit_record *record = exit_record_new();

	record->process = sample_actor(813, name);
	record->selected = record->has_status = record->has_alone = true;
	record->cmdline = label_new(name);
	record->last_failure = (struct failed_call){ "openat", ENOENT, label_new(name) };
	snapshot->exits = g_new0(struct exit_report, 1);
	snapshot->exits->records = g_ptr_array_new_with_free_func(exit_record_unref);
	g_ptr_array_add(snapshot->exits->records, record);
}

struct snapshot *sample_of_everything(const char *name)
{
	struct snapshot *snapshot = sample_new(0);

	add_victim(snapshot, name);
	add_machine(snapshot, name);
	add_applications(snapshot, name);
	add_peer(snapshot, name);
	add_lock(snapshot, name);
	add_exit(snapshot, name);
	return snapshot;
}

void sample_shed_syscalls(struct snapshot *snapshot)
{
	snapshot->shed = CAPABILITY_SYSCALLS;
	snapshot->capabilities &= ~(CAPABILITY_SYSCALLS | CAPABILITY_MODES | CAPABILITY_BYTES);
	for (uint32_t i = 0; i < snapshot->record_count; i++)
		snapshot->records[i]->stats.counters.untraced_runs = 1;
}
