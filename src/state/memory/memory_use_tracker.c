/* SPDX-License-Identifier: MIT */
#include "state/memory/memory_use_tracker.h"

#include <string.h>

#include "base/clock.h"
#include "base/label.h"
#include "state/model/cpu_state.h"
#include "state/public/memory_report.h"

/* "Who was growing" looks back between one and two of these. */
#define GROWTH_WINDOW_NS (60 * NS_PER_S)
#define NOTABLE_GROWTH_BYTES (1 << 20)
#define CGROUP_LIMIT 4096
#define CGROUP_EXPIRY_NS (600 * NS_PER_S)
#define KILL_LIMIT 64

struct size_at {
	uint64_t bytes; /* resident and swapped */
	uint64_t time_ns;
};

/* A process has this once it has been sized. */
struct size_history {
	struct size_at latest;
	struct size_at newer; /* it becomes `older` when it is GROWTH_WINDOW_NS old */
	struct size_at older;
};

struct memory_use_state {
	struct tracker tracker;
	struct intmap histories; /* by the address of the process */
	GHashTable *cgroups;
	bool cgroups_shared; /* with a snapshot */
	GArray *kills;
};

/* ---- Growth ---- */

static void start_history(struct memory_use_state *state, const struct process *process,
			  uint64_t bytes)
{
	const struct size_at size = { bytes, state->tracker.model->now_ns };
	const struct size_history history = { size, size, size };

	g_free(intmap_put(&state->histories, (uintptr_t)process,
			  g_memdup2(&history, sizeof(history))));
}

static void note_size(struct memory_use_state *state, struct thread *thread, uint64_t bytes)
{
	struct model *model = state->tracker.model;
	struct size_history *history =
		intmap_get(&state->histories, (uintptr_t)thread_process(thread));

	if (!history) {
		start_history(state, thread_process(thread), bytes);
		return;
	}
	if (model->now_ns - history->newer.time_ns >= GROWTH_WINDOW_NS) {
		history->older = history->newer;
		history->newer = history->latest;
	}
	if (bytes != history->latest.bytes) {
		thread_touch(model, thread);
		stat_table_get(&thread->stats.stat_table,
			       stat_key(STAT_MEMORY, MEMORY_GROWTH_BYTES, 0))
			->count += bytes - history->latest.bytes;
	}
	history->latest = (struct size_at){ bytes, model->now_ns };
}

static void on_process(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	const struct process_sample *sample = event->process;
	struct thread *thread = thread_find(tracker_model(self), sample->tid);

	if (thread && sample->known & PROCESS_MEMORY &&
	    !(sample->asked_ns && sample->asked_ns < thread->task.process->program_ns))
		note_size(self, thread, sample->rss_bytes + sample->swap_bytes);
}

static void on_exec(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	const struct thread *thread = thread_find(tracker_model(self), event->exec.tid);

	if (thread)
		start_history(self, thread_process(thread), 0);
}

static void process_removed(void *self, struct process *process)
{
	g_free(intmap_remove(&((struct memory_use_state *)self)->histories, (uintptr_t)process));
}

/* ---- The OOM killer ---- */

static bool is_under(const char *path, const char *ancestor)
{
	size_t length = strlen(ancestor);

	return path && !strncmp(path, ancestor, length) &&
	       (length == 1 || !path[length] || path[length] == '/');
}

/* Whether the thread's memory counts towards what ran out. */
static bool shares_limit(const struct oom_kill *kill, struct thread *thread)
{
	uint32_t id = thread_process(thread)->id;

	if (!kill->limit_bytes || id == kill->victim.id || id == kill->allocator.id)
		return true;
	return kill->cgroup && is_under(thread_identity(thread)->cgroup, kill->cgroup);
}

static void find_grower(const struct memory_use_state *state, struct oom_kill *kill)
{
	const struct model *model = state->tracker.model;
	const struct thread *grower = NULL;

	intmap_for_each(entry, &model->tasks.processes) {
		const struct size_history *history =
			intmap_get(&state->histories, (uintptr_t)entry->value);
		struct thread *thread =
			(struct thread *)task_table_main_task(&model->tasks, entry->value);

		if (!history || !thread ||
		    history->latest.bytes <=
			    history->older.bytes + MAX(kill->grown_bytes, NOTABLE_GROWTH_BYTES) ||
		    !shares_limit(kill, thread))
			continue;
		grower = thread;
		kill->grown_bytes = history->latest.bytes - history->older.bytes;
		kill->grown_in_ns = model->now_ns - history->older.time_ns;
	}
	if (grower) {
		kill->grower = actor_of_process(thread_process(grower));
		kill->selected |= grower->identity.selected;
	}
}

static void kill_clear(void *kill)
{
	label_unref(((struct oom_kill *)kill)->cgroup);
}

static void on_oom_kill(void *self, struct cpu *cpu, const struct event *event)
{
	struct memory_use_state *state = self;
	struct model *model = tracker_model(self);
	const struct oom_kill_event *told = event->oom_kill;
	struct thread *victim = thread_lookup(model, told->tid);

	if (!victim || (state->kills && state->kills->len >= KILL_LIMIT))
		return;

	struct oom_kill kill = {
		.time_ns = model->now_ns,
		.selected = victim->identity.selected ||
			    (cpu->current && cpu->current->identity.selected),
		.victim = actor_of_process(thread_process(victim)),
		.allocator = cpu->current ? actor_of_process(thread_process(cpu->current))
					  : actor_none(),
		.grower = actor_none(),
		.rss_bytes = told->rss_bytes,
		.limit_bytes = told->limit_bytes,
		.cgroup = label_ref(name_table_find(&model->names, NAME_CGROUP, told->cgroup)),
	};

	if (victim->state != STATE_EXITED)
		note_size(state, victim, told->rss_bytes + told->swap_bytes);
	find_grower(state, &kill);
	if (!state->kills) {
		state->kills = g_array_new(false, false, sizeof(kill));
		g_array_set_clear_func(state->kills, kill_clear);
	}
	g_array_append_val(state->kills, kill);
}

/* ---- Cgroups ---- */

static GHashTable *cgroups_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, (GDestroyNotify)label_unref,
				     g_atomic_rc_box_release);
}

/* No event says that a cgroup is gone, so the copy leaves out those that are no longer read. */
static void unshare_cgroups(struct memory_use_state *state)
{
	g_autoptr(GHashTable) shared = state->cgroups;
	GHashTableIter iter;
	void *path, *memory;

	state->cgroups = cgroups_new();
	state->cgroups_shared = false;
	g_hash_table_iter_init(&iter, shared);
	while (g_hash_table_iter_next(&iter, &path, &memory))
		if (((struct cgroup_memory *)memory)->read_ns + CGROUP_EXPIRY_NS >
		    state->tracker.model->now_ns)
			g_hash_table_insert(state->cgroups, label_ref(path),
					    g_atomic_rc_box_acquire(memory));
}

static void on_cgroup_memory(void *self, struct cpu *cpu G_GNUC_UNUSED, const struct event *event)
{
	struct memory_use_state *state = self;
	const struct cgroup_memory_sample *sample = event->cgroup_memory;
	struct cgroup_memory memory = {
		.read_ns = tracker_model(self)->now_ns,
		.used_bytes = sample->used_bytes,
		.high_bytes = sample->high_bytes,
		.limit_bytes = sample->limit_bytes,
		.limit_used_bytes = sample->limit_used_bytes,
	};

	if (state->cgroups_shared)
		unshare_cgroups(state);
	if (g_hash_table_size(state->cgroups) < CGROUP_LIMIT ||
	    g_hash_table_contains(state->cgroups, sample->path))
		g_hash_table_insert(state->cgroups, label_new(sample->path),
				    g_atomic_rc_box_dup(sizeof(memory), &memory));
}

/* ---- Snapshots ---- */

static void add_report(struct memory_use_state *state, struct snapshot *snapshot, GArray *kills)
{
	guint count = g_hash_table_size(state->cgroups);

	if (!count && !kills)
		return;
	snapshot->memory = g_new(struct memory_report, 1);
	*snapshot->memory = (struct memory_report){ g_hash_table_ref(state->cgroups), kills };
	if (!state->cgroups_shared)
		snapshot->bytes += count * sizeof(struct cgroup_memory);
	state->cgroups_shared = true;
}

static void end_interval(void *self, struct snapshot *snapshot)
{
	add_report(self, snapshot, g_steal_pointer(&((struct memory_use_state *)self)->kills));
}

static void totals(void *self, struct snapshot *snapshot)
{
	add_report(self, snapshot, NULL);
}

static void init(void *self)
{
	((struct memory_use_state *)self)->cgroups = cgroups_new();
}

static void clear(void *self)
{
	struct memory_use_state *state = self;

	intmap_clear(&state->histories, g_free);
	g_hash_table_unref(state->cgroups);
	g_clear_pointer(&state->kills, g_array_unref);
}

const struct tracker_ops memory_use_tracker = {
	.size = sizeof(struct memory_use_state),
	.events =
		(const struct subscription[]){
			{ EVENT_PROCESS, on_process, CPU_OPTIONAL },
			{ EVENT_EXEC, on_exec, CPU_OPTIONAL },
			{ EVENT_OOM_KILL, on_oom_kill, CPU_REQUIRED },
			{ EVENT_CGROUP_MEMORY, on_cgroup_memory, CPU_OPTIONAL },
			{ 0 },
		},
	.init = init,
	.clear = clear,
	.end_interval = end_interval,
	.totals = totals,
	.process_removed = process_removed,
};
