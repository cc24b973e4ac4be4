/* SPDX-License-Identifier: MIT */
#include "state/sched/short_lived_tracker.h"

#include <stdlib.h>

#include "base/clock.h"
#include "state/model/traced_thread.h"

#define SHORT_LIFE_NS NS_PER_S
#define ANCESTOR_LIMIT 32
/* Past this, new commands are summed as "(others)". */
#define COMMAND_LIMIT 1024

struct short_lived_sum {
	struct short_lived_command command;
	/* The ancestors of the first process, nearest first. All share those from `common` on. */
	uint32_t common;
	uint32_t depth;
	struct actor ancestors[ANCESTOR_LIMIT];
};

struct short_lived_sums {
	struct tracker tracker;
	struct intmap by_command;
};

static struct short_lived_sum *sum_of(struct short_lived_sums *sums, const char *command)
{
	if (!command || (sums->by_command.count >= COMMAND_LIMIT &&
			 !intmap_get(&sums->by_command, (uintptr_t)command)))
		command = g_intern_static_string("(others)");

	struct short_lived_sum *sum = intmap_get(&sums->by_command, (uintptr_t)command);

	if (!sum) {
		sum = g_new0(struct short_lived_sum, 1);
		sum->command = (struct short_lived_command){ .command = command, .parent = true };
		intmap_put(&sums->by_command, (uintptr_t)command, sum);
	}
	return sum;
}

static const struct process *parent_of(const struct model *model, const struct process *process)
{
	return process_find(model, process->group.ppid);
}

static void list_ancestors(const struct model *model, struct short_lived_sum *sum,
			   const struct process *process)
{
	while (sum->depth < ANCESTOR_LIMIT && (process = parent_of(model, process))) {
		struct actor *actor = &sum->ancestors[sum->depth++];

		*actor = (struct actor){ process->id,  process->shown_pid, "",
					 ACTOR_THREAD, POLICY_UNKNOWN,	   0 };
		g_strlcpy(actor->name, process->group.comm, sizeof(actor->name));
	}
}

/* Drops the ancestors that this process does not have. */
static void keep_shared_ancestors(const struct model *model, struct short_lived_sum *sum,
				  const struct process *process)
{
	for (int up = 0; up < ANCESTOR_LIMIT && (process = parent_of(model, process)); up++) {
		for (uint32_t at = sum->common; at < sum->depth; at++) {
			if (sum->ancestors[at].id == process->id) {
				sum->common = at;
				sum->command.parent &= !up && !at;
				return;
			}
		}
	}
	sum->common = sum->depth;
}

static bool is_short_lived(const struct thread *leader)
{
	return leader && leader->state == STATE_EXITED && leader->task.forked &&
	       !leader->task.process->live_tasks &&
	       leader->began_ns - leader->task.known_since_ns < SHORT_LIFE_NS;
}

static void thread_end_interval(void *self, struct thread *thread)
{
	if (thread->state != STATE_EXITED || !thread->identity.selected)
		return;

	const struct model *model = tracker_model(self);
	const struct process *process = thread_process(thread);
	const struct thread *leader = thread->task.tid == process->group.pid
					      ? thread
					      : thread_lookup(model, process->group.pid);

	if (!is_short_lived(leader) || thread_process(leader) != process ||
	    !(model->capabilities & CAPABILITY_SCHED))
		return;

	struct short_lived_sum *sum = sum_of(self, process->command);

	sum->command.run_ns += thread_counters_run_ns(&thread->stats.counters);
	if (thread != leader)
		return;
	if (sum->command.processes++)
		keep_shared_ancestors(model, sum, process);
	else
		list_ancestors(model, sum, process);
}

static void clear(void *self)
{
	intmap_clear(&((struct short_lived_sums *)self)->by_command, g_free);
}

static int busiest_first(const void *a, const void *b)
{
	const struct short_lived_command *x = a, *y = b;

	if (x->run_ns != y->run_ns)
		return x->run_ns > y->run_ns ? -1 : 1;
	return g_strcmp0(x->command, y->command);
}

static void end_interval(void *self, struct snapshot *snapshot)
{
	struct short_lived_sums *sums = self;

	if (!sums->by_command.count)
		return;
	snapshot->short_lived = g_new(struct short_lived_command, sums->by_command.count);
	intmap_for_each(entry, &sums->by_command) {
		struct short_lived_sum *sum = entry->value;

		sum->command.ancestor =
			sum->common < sum->depth ? sum->ancestors[sum->common] : actor_none();
		sum->command.parent &= sum->common < sum->depth;
		snapshot->short_lived[snapshot->short_lived_count++] = sum->command;
	}
	qsort(snapshot->short_lived, snapshot->short_lived_count, sizeof(*snapshot->short_lived),
	      busiest_first);
	snapshot->bytes += snapshot->short_lived_count * sizeof(*snapshot->short_lived);
	clear(sums);
}

const struct tracker_ops short_lived_tracker = {
	.size = sizeof(struct short_lived_sums),
	.clear = clear,
	.begin = clear,
	.end_interval = end_interval,
	.thread_end_interval = thread_end_interval,
};
