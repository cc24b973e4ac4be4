/* SPDX-License-Identifier: MIT */
#include "state/model/selection.h"

#include <fnmatch.h>
#include <string.h>

#include "base/clock.h"

#define ANCESTOR_LIMIT 1024
#define REMEMBERED_NS (5 * NS_PER_S)

bool selection_takes_all(const struct state_config *config)
{
	return !config->pid_count && !config->comms && !config->users && !config->cgroups &&
	       !config->select_command;
}

static bool comm_matches(char **globs, const char *comm)
{
	for (; globs && *globs && comm[0]; globs++) {
		/* The kernel truncates names, and users type them whole. */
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

/* A wanted id matches only once, because the kernel reuses ids. */
static bool take_wanted(struct model *model, int32_t id)
{
	for (guint i = 0; id != NO_ID && i < model->wanted_pids->len; i++) {
		if (g_array_index(model->wanted_pids, int32_t, i) != id)
			continue;
		if (intmap_get(&model->found_pids, (uint32_t)id))
			return false;
		intmap_put(&model->found_pids, (uint32_t)id, model);
		return true;
	}
	return false;
}

static void update(struct model *model, struct thread *thread)
{
	if (thread->frozen)
		return;
	thread->chosen |= thread_process(thread)->selected;

	bool selected = thread->chosen || thread_process(thread)->user_selected ||
			cgroup_matches(model->config.cgroups, thread->identity.cgroup);

	if (selected != thread->identity.selected)
		thread_touch(model, thread);
	thread->identity.selected = selected;
}

static void select_process(struct model *model, struct process *process)
{
	struct thread *thread;

	process->selected = true;
	process_for_each_thread(thread, process)
		update(model, thread);
}

void selection_check(struct model *model, struct thread *thread)
{
	struct process *process = thread_process(thread);

	if (selection_takes_all(&model->config)) {
		thread->identity.selected = true;
		return;
	}
	if (!process->selected) {
		thread->chosen = thread->chosen || take_wanted(model, thread->identity.self.tid) ||
				 comm_matches(model->config.comms, thread->identity.self.name);
		if ((thread->chosen && thread->task.tid == process->group.pid) ||
		    (process->group.pid != ID_UNKNOWN &&
		     comm_matches(model->config.comms, process->group.comm) &&
		     !thread_find(model, process->group.pid)) ||
		    take_wanted(model, process->shown_pid))
			select_process(model, process);
	}
	update(model, thread);
}

static bool user_matches(const struct model *model, const struct process_details *details)
{
	if (!model->config.users || !details || !(details->known & PROCESS_UID))
		return false;

	const char *const *users = (const char *const *)model->config.users;
	const char *name = name_table_find(&model->names, NAME_USER, details->uid);
	char number[sizeof("4294967295")];

	g_snprintf(number, sizeof(number), "%u", details->uid);
	return g_strv_contains(users, number) || (name && g_strv_contains(users, name));
}

void selection_check_user(struct model *model, struct process *process)
{
	struct thread *thread;

	if (process->user_selected == user_matches(model, process->group.details))
		return;
	process->user_selected = !process->user_selected;
	process_for_each_thread(thread, process)
		update(model, thread);
}

static bool has_selected_ancestor(const struct model *model, const struct process *process)
{
	for (int i = 0; process && i < ANCESTOR_LIMIT; i++) {
		if (process->selected)
			return true;
		process = process_find(model, process->group.ppid);
	}
	return false;
}

void selection_spread(struct model *model)
{
	if (!model->selection_stale || selection_takes_all(&model->config))
		return;
	model->selection_stale = false;
	intmap_for_each(entry, &model->tasks.processes) {
		struct process *process = entry->value;

		if (!process->selected && has_selected_ancestor(model, process))
			select_process(model, process);
	}
}

void selection_remember(struct model *model, const struct thread *removed)
{
	uint32_t pid = (uint32_t)thread_process(removed)->shown_pid;

	if (selection_takes_all(&model->config) ||
	    removed->task.tid != removed->task.process->pid || pid == (uint32_t)NO_ID)
		return;
	if (model->now_ns - model->exited_pids_since_ns > REMEMBERED_NS) {
		intmap_clear(&model->exited_pids[1], NULL);
		model->exited_pids[1] = model->exited_pids[0];
		model->exited_pids[0] = (struct intmap){ 0 };
		model->exited_pids_since_ns = model->now_ns;
	}
	/* The pid may have been a selected process's before. */
	intmap_remove(&model->exited_pids[1], pid);
	if (removed->identity.selected)
		intmap_put(&model->exited_pids[0], pid, model);
	else
		intmap_remove(&model->exited_pids[0], pid);
}

bool selection_matches(const struct model *model, int32_t local_pid, const char *comm)
{
	const struct state_config *config = &model->config;

	if (selection_takes_all(config))
		return true;
	if (!comm[0] && local_pid == NO_ID)
		return false;
	/* Without forks, any process may descend from COMMAND. Show all rather than hide those. */
	if (config->select_command && !(model->capabilities & CAPABILITY_SCHED))
		return true;
	for (guint i = 0; i < model->wanted_pids->len; i++)
		if (g_array_index(model->wanted_pids, int32_t, i) == local_pid)
			return true;
	for (size_t i = 0; i < G_N_ELEMENTS(model->exited_pids); i++)
		if (intmap_get(&model->exited_pids[i], (uint32_t)local_pid) &&
		    !thread_lookup_local(model, local_pid))
			return true;
	return comm_matches(config->comms, comm);
}

void selection_add_pid(struct model *model, int32_t pid)
{
	struct thread *thread = thread_lookup_local(model, pid);

	g_array_append_val(model->wanted_pids, pid);
	if (thread && thread->state != STATE_EXITED)
		selection_check(model, thread);
	model->selection_stale = true;
}

bool selection_has_cgroup(const struct model *model, const char *path)
{
	char *paths[] = { (char *)path, NULL };

	intmap_for_each(entry, &model->names.labels[NAME_CGROUP])
		if (cgroup_matches(paths, entry->value))
			return true;
	return false;
}
