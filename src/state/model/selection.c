/* SPDX-License-Identifier: MIT */
/* Which threads the user asked about: those named, and their descendants. */
#include <fnmatch.h>
#include <string.h>

#include "state/machine.h"

#define ANCESTOR_LIMIT 1024

bool selection_takes_all(const struct state_config *config)
{
	return !config->pid_count && !config->comms && !config->cgroups && !config->select_command;
}

static bool selection_matches_comm(char **globs, const char *comm)
{
	for (; globs && *globs && comm[0]; globs++) {
		/* The kernel cuts names short, and users type them whole. */
		if (strlen(comm) == COMM_SIZE - 1 && g_str_has_prefix(*globs, comm))
			return true;
		if (!fnmatch(*globs, comm, 0))
			return true;
	}
	return false;
}

static bool cgroup_matches(char **paths, const char *cgroup)
{
	for (; paths && *paths && cgroup; paths++) {
		size_t length = strlen(*paths);

		if (!strcmp(*paths, "/") || (!strncmp(cgroup, *paths, length) &&
					     (!cgroup[length] || cgroup[length] == '/')))
			return true;
	}
	return false;
}

/* An id is wanted once: whoever has it next is somebody else. */
static bool take_wanted(struct state *state, int32_t id)
{
	for (guint i = 0; id != NO_ID && i < state->wanted_pids->len; i++) {
		if (g_array_index(state->wanted_pids, int32_t, i) != id)
			continue;
		if (intmap_get(&state->found_pids, (uint32_t)id))
			return false;
		intmap_put(&state->found_pids, (uint32_t)id, state);
		return true;
	}
	return false;
}

static void update(struct state *state, struct thread *thread)
{
	thread->picked |= thread->process->selected;

	bool selected =
		thread->picked || cgroup_matches(state->config.cgroups, thread->identity.cgroup);

	if (selected != thread->identity.selected)
		thread_touch(state, thread);
	thread->identity.selected = selected;
}

static void select_process(struct state *state, struct process *process)
{
	struct thread *thread;

	process->selected = true;
	cds_list_for_each_entry(thread, &process->threads, process_link)
		update(state, thread);
}

void selection_check(struct state *state, struct thread *thread)
{
	struct process *process = thread->process;

	if (selection_takes_all(&state->config)) {
		thread->identity.selected = true;
		return;
	}
	if (!process->selected) {
		thread->picked =
			thread->picked || take_wanted(state, thread->identity.self.tid) ||
			selection_matches_comm(state->config.comms, thread->identity.self.name);
		if ((thread->picked && thread->tid == process->pid) ||
		    take_wanted(state, process->shown_pid))
			select_process(state, process);
	}
	update(state, thread);
}

static bool has_selected_ancestor(const struct state *state, const struct process *process)
{
	for (int i = 0; process && i < ANCESTOR_LIMIT; i++) {
		if (process->selected)
			return true;
		process = intmap_get(&state->processes, (uint32_t)process->parent_pid);
	}
	return false;
}

/* A listing can give a child before its parent. */
void selection_spread(struct state *state)
{
	if (!state->selection_stale || selection_takes_all(&state->config))
		return;
	state->selection_stale = false;
	intmap_for_each(entry, &state->processes) {
		struct process *process = entry->value;

		if (!process->selected && has_selected_ancestor(state, process))
			select_process(state, process);
	}
}

bool state_selects(const struct state *state, int32_t local_pid, const char *comm)
{
	const struct state_config *config = &state->config;

	if (selection_takes_all(config))
		return true;
	if (!comm[0] && local_pid == NO_ID)
		return false;
	/* COMMAND's descendants cannot be told from strangers, and hiding them would be worse. */
	if (config->select_command && !(state->capabilities & CAPABILITY_SCHED))
		return true;
	for (guint i = 0; i < state->wanted_pids->len; i++)
		if (g_array_index(state->wanted_pids, int32_t, i) == local_pid)
			return true;
	return selection_matches_comm(config->comms, comm);
}

void state_select_pid(struct state *state, int32_t pid)
{
	struct thread *thread = thread_find_local(state, pid);

	g_array_append_val(state->wanted_pids, pid);
	if (thread && thread->state != STATE_EXITED)
		selection_check(state, thread);
	state->selection_stale = true;
}
