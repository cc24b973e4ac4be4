/* SPDX-License-Identifier: MIT */
#include "state/model/model.h"

#include <string.h>

#include "state/model/cpu_state.h"
#include "state/public/idle_threads.h"

/* Adds room for a tracker's data to the size of a thread or CPU, and returns its offset. */
static size_t reserve(size_t *size, size_t more)
{
	size_t offset = *size;

	*size += (more + sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t);
	return offset;
}

void model_init(struct model *model, const struct state_config *config,
		const struct tracker_ops *const *trackers)
{
	GPtrArray *instances = g_ptr_array_new();

	model->config = *config;
	model->task_ops = thread_task_ops;
	model->cpu_size = sizeof(struct cpu);
	for (; *trackers; trackers++) {
		struct tracker *tracker = g_malloc0(MAX((*trackers)->size, sizeof(*tracker)));

		tracker->ops = *trackers;
		tracker->model = model;
		tracker->thread_offset =
			reserve(&model->task_ops.task_size, tracker->ops->thread_size);
		tracker->cpu_offset = reserve(&model->cpu_size, tracker->ops->cpu_size);
		g_ptr_array_add(instances, tracker);
	}
	g_ptr_array_add(instances, NULL);
	model->trackers = (struct tracker **)g_ptr_array_free(instances, false);
	model->cpu_memory = g_malloc0_n(CPU_LIMIT, model->cpu_size);
	task_table_init(&model->tasks, &model->task_ops, model);
	CDS_INIT_LIST_HEAD(&model->active);
	CDS_INIT_LIST_HEAD(&model->idle);
	model->idle_threads = idle_threads_new();
	model->wanted_pids = g_array_new(false, false, sizeof(int32_t));
	g_array_append_vals(model->wanted_pids, config->pids, config->pid_count);
	name_table_init(&model->names);
	trackers_call(model, init);
}

void model_clear(struct model *model)
{
	struct thread *thread, *next;

	cds_list_splice(&model->idle, &model->active);
	cds_list_for_each_entry_safe(thread, next, &model->active, link)
		thread_remove(model, thread);
	task_table_clear(&model->tasks);
	trackers_call(model, clear);
	for (struct tracker **tracker = model->trackers; *tracker; tracker++)
		g_free(*tracker);
	g_free(model->trackers);
	model_for_each_cpu(cpu, model)
		timeline_clear(&cpu->timeline);
	g_free(model->cpu_memory);
	name_table_clear(&model->names);
	intmap_clear(&model->local_threads, NULL);
	intmap_clear(&model->found_pids, NULL);
	intmap_clear(&model->exited_pids[0], NULL);
	intmap_clear(&model->exited_pids[1], NULL);
	intmap_clear(&model->kept_serials, NULL);
	g_array_unref(model->wanted_pids);
	idle_threads_free(model->idle_threads);
}

void model_advance(struct model *model, uint64_t time_ns)
{
	model->now_ns = MAX(model->now_ns, time_ns);
	if (G_UNLIKELY(!model->started)) {
		model->started = true;
		model->begin_ns = model->interval_start_ns = model->now_ns;
	}
}

void model_start_interval(struct model *model)
{
	model->interval_start_ns = model->now_ns;
	model->events = model->lost_events = 0;
	memset(model->left_out, 0, sizeof(model->left_out));
	model->overhead_sum = model->overhead_samples = 0;
	model->incomplete = model->lossy_cpus;
	model->interval_capabilities = model->capabilities;
	model->interval_shed = model->shed;
	model_for_each_cpu(cpu, model)
		if (cpu->current)
			cpu->current->stats.counters.untraced_runs += model->syscalls_untraced;
}

uint32_t model_new_serial(struct model *model)
{
	while (intmap_get(&model->kept_serials, ++model->last_serial))
		continue;
	return model->last_serial;
}

void model_keep_serial(struct model *model, uint32_t serial)
{
	intmap_put(&model->kept_serials, serial, model);
}

static void keep_serials_of(struct model *model, struct cds_list_head *threads)
{
	struct thread *thread;

	cds_list_for_each_entry(thread, threads, link) {
		model_keep_serial(model, thread->identity.self.id);
		model_keep_serial(model, thread_identity(thread)->process_id);
	}
}

void model_wrap_serials(struct model *model)
{
	model->last_serial = 0;
	intmap_clear(&model->kept_serials, NULL);
	keep_serials_of(model, &model->active);
	keep_serials_of(model, &model->idle);
	trackers_call(model, keep_serials);
}
