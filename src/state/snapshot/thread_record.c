/* SPDX-License-Identifier: MIT */
#include "state/snapshot/thread_record.h"

#define SHORT_LIFE_NS NS_PER_S

void identity_copy(struct thread_identity *copy, const struct thread_identity *from)
{
	*copy = *from;
	label_ref(copy->cgroup);
	label_ref(copy->affinity);
}

void identity_clear(struct thread_identity *identity)
{
	label_unref(identity->cgroup);
	label_unref(identity->affinity);
}

struct thread_record *record_pack(const struct thread_record *from)
{
	struct thread_record *record =
		g_atomic_rc_box_alloc(sizeof(*record) + thread_stats_packed_size(&from->stats));

	*record = *from;
	identity_copy(&record->identity, &from->identity);
	thread_stats_pack(&record->stats, &from->stats, record + 1);
	return record;
}

struct thread_record *record_of(struct thread *thread, const struct thread_stats *stats)
{
	bool stand_in = thread->tid == ID_UNKNOWN;
	const struct thread_record record = {
		.identity = *thread_identity(thread),
		.state = stand_in ? STATE_UNKNOWN : thread->state,
		.reason = thread->reason,
		.cpu = thread->cpu,
		.short_lived = thread->state == STATE_EXITED && thread->forked &&
			       thread->began_ns - thread->known_since_ns < SHORT_LIFE_NS,
		.threads = !stand_in,
		.stats = *stats,
	};

	return record_pack(&record);
}

struct thread_record *record_ref(struct thread_record *record)
{
	return g_atomic_rc_box_acquire(record);
}

static void record_clear(void *record)
{
	identity_clear(&((struct thread_record *)record)->identity);
	thread_stats_release_packed(&((struct thread_record *)record)->stats);
}

void record_unref(void *record)
{
	if (record)
		g_atomic_rc_box_release_full(record, record_clear);
}

size_t record_size(const struct thread_record *record)
{
	return g_atomic_rc_box_get_size((void *)record);
}

void record_open_sleep(const struct thread *thread, struct thread_stats *stats, uint64_t from_ns,
		       uint64_t to_ns)
{
	struct actor nobody = actor_none();

	if ((thread->state == STATE_SLEEPING || thread->state == STATE_BLOCKED) && to_ns > from_ns)
		stat_table_get_wait(&stats->stat_table, thread->reason, &nobody)->time.total_ns +=
			to_ns - from_ns;
}

struct snapshot *snapshot_new(const struct state *state)
{
	struct snapshot *snapshot = g_atomic_rc_box_new0(struct snapshot);

	snapshot->source = state->config.source;
	snapshot->host = label_ref(intmap_get(&state->names[NAME_HOST], 0));
	snapshot->end_ns = state->now_ns;
	snapshot->wall_offset_ns = state->wall_offset_ns;
	snapshot->cpus = g_new0(struct cpu_record, state->cpu_end);
	snapshot->bytes = sizeof(*snapshot) + state->cpu_end * sizeof(*snapshot->cpus);
	for (uint32_t i = 0; i < PERF_COUNTER_LIMIT; i++) {
		snapshot->perf_names[i] = label_ref(intmap_get(&state->names[NAME_PERF], i));
		if (snapshot->perf_names[i])
			snapshot->perf_count = i + 1;
	}
	for (uint32_t i = 0; i < snapshot->perf_count; i++)
		if (!snapshot->perf_names[i])
			snapshot->perf_names[i] = label_new("");
	return snapshot;
}

void snapshot_set_records(struct snapshot *snapshot, GPtrArray *records)
{
	snapshot->record_count = records->len;
	snapshot->records = (struct thread_record **)g_ptr_array_free(records, false);
	for (uint32_t i = 0; i < snapshot->record_count; i++)
		snapshot->bytes += record_size(snapshot->records[i]) + 8 * sizeof(void *);
}

void snapshot_set_stalls(struct snapshot *snapshot, GPtrArray *stalls)
{
	snapshot->stall_count = stalls->len;
	snapshot->stalls = (struct stall **)g_ptr_array_free(stalls, false);
	snapshot->bytes += snapshot->stall_count * (sizeof(struct stall) + 8 * sizeof(void *));
}

void snapshot_add_cpu(struct snapshot *snapshot, const struct cpu *cpu,
		      const struct cpu_record *counters)
{
	struct cpu_record *record = &snapshot->cpus[snapshot->cpu_count++];

	*record = *counters;
	record->online = cpu->record.online;
	record->current = record->online ? cpu_holder(cpu) : actor_none();
	record->busiest_irq = cpu->leading_irq ? cpu->leading_irq->actor : actor_none();
	if (!(snapshot->capabilities & CAPABILITY_SYSCALLS)) {
		record->user_ns += record->system_ns;
		record->system_ns = 0;
	}
}
