/* SPDX-License-Identifier: MIT */
#include "state/snapshot/snapshot_builder.h"

#include "base/clock.h"
#include "base/label.h"
#include "state/public/thread_record.h"

struct thread_record *snapshot_record_of(struct thread *thread, const struct thread_stats *stats)
{
	bool placeholder = thread->task.tid == ID_UNKNOWN && !thread->frozen;
	const struct thread_record record = {
		.identity = *thread_identity(thread),
		.state = thread_shown_state(thread),
		.reason = thread->reason,
		.cpu = thread->cpu,
		.threads = !placeholder,
		.stats = *stats,
	};

	return thread_record_pack(&record);
}

void snapshot_add_open_sleep(const struct thread *thread, struct thread_stats *stats,
			     uint64_t from_ns, uint64_t to_ns)
{
	struct actor nobody = actor_none();

	if (thread_is_asleep(thread) && to_ns > from_ns)
		stat_table_get_wait(&stats->stat_table, thread->reason, &nobody)->time.total_ns +=
			to_ns - from_ns;
}

struct snapshot *snapshot_new(const struct model *model)
{
	struct snapshot *snapshot = g_atomic_rc_box_new0(struct snapshot);

	snapshot->source = model->config.source;
	snapshot->host = label_ref(name_table_find(&model->names, NAME_HOST, 0));
	snapshot->end_ns = model->now_ns;
	snapshot->wall_offset_ns = model->wall_offset_ns;
	snapshot->cpus = g_new0(struct cpu_record, model->cpu_end);
	snapshot->bytes = sizeof(*snapshot) + model->cpu_end * sizeof(*snapshot->cpus);
	return snapshot;
}

uint32_t snapshot_capabilities(const struct model *model, uint32_t of_source)
{
	return of_source | model->usage_capabilities |
	       (of_source & CAPABILITY_SYSCALLS ? CAPABILITY_MODES | CAPABILITY_BYTES : 0);
}

void snapshot_set_records(struct snapshot *snapshot, GPtrArray *records)
{
	snapshot->record_count = records->len;
	snapshot->records = (struct thread_record **)g_ptr_array_free(records, false);
	for (uint32_t i = 0; i < snapshot->record_count; i++)
		snapshot->bytes += thread_record_size(snapshot->records[i]) + 8 * sizeof(void *);
}

void snapshot_add_cpu(struct snapshot *snapshot, const struct cpu *cpu,
		      const struct cpu_record *counters)
{
	struct cpu_record *record = &snapshot->cpus[snapshot->cpu_count++];

	*record = *counters;
	record->online = cpu->record.online;
	record->current = record->online ? cpu_holder(cpu) : actor_none();
	record->busiest_irq = cpu->leading_irq ? cpu->leading_irq->actor : actor_none();
	if (!(snapshot->capabilities & CAPABILITY_MODES)) {
		record->user_ns += record->system_ns;
		record->system_ns = 0;
	}
}
