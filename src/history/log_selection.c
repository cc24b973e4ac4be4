/* SPDX-License-Identifier: MIT */
#include "history/log_selection.h"

#include <fnmatch.h>
#include <string.h>

#include "base/intmap.h"
#include "state/public/exit_report.h"
#include "state/public/idle_threads.h"
#include "state/public/lock_report.h"
#include "state/public/net_report.h"
#include "state/public/process_report.h"

#define ANCESTOR_LIMIT 64

struct log_choice {
	const struct state_config *config;
	struct snapshot *snapshot;
	struct intmap parents; /* by pid */
	struct intmap roots; /* the pids that --pid or --comm names; their descendants count too */
	struct intmap of_users; /* the ids of the processes that --user names */
	struct intmap processes; /* the ids of those with a selected thread */
	struct idle_threads *idle_threads;
};

static bool names(const struct state_config *config, int32_t id, const char *comm)
{
	for (uint32_t i = 0; i < config->pid_count; i++)
		if (config->pids[i] == id)
			return true;
	/* The kernel truncates names, and users type them whole. */
	for (char **glob = config->comms; glob && *glob && *comm; glob++)
		if (!fnmatch(*glob, comm, 0) ||
		    (strlen(comm) == COMM_SIZE - 1 && g_str_has_prefix(*glob, comm)))
			return true;
	return false;
}

static bool is_in_cgroup(char **paths, const char *cgroup)
{
	for (; paths && *paths && cgroup; paths++)
		if (!strcmp(*paths, "/") ||
		    (g_str_has_prefix(cgroup, *paths) && strchr("/", cgroup[strlen(*paths)])))
			return true;
	return false;
}

static bool is_of_user(const struct log_choice *choice, const struct process_details *details)
{
	const char *const *users = (const char *const *)choice->config->users;

	if (!users || !details || !(details->known & PROCESS_UID))
		return false;

	const char *name = process_report_user(choice->snapshot->processes, details->uid);
	g_autofree char *number = g_strdup_printf("%u", details->uid);

	return g_strv_contains(users, number) || (name && g_strv_contains(users, name));
}

static void note_process(void *context, const struct thread_record *record, bool idle G_GNUC_UNUSED)
{
	struct log_choice *choice = context;
	const struct thread_identity *identity = &record->identity;

	if (identity->pid <= 0)
		return;
	if (identity->ppid > 0)
		intmap_put(&choice->parents, identity->pid, GINT_TO_POINTER(identity->ppid));
	if (names(choice->config, identity->pid, identity->process_comm))
		intmap_put(&choice->roots, identity->pid, choice);
	/* Only the leader has the details that say whose it is. */
	if (is_of_user(choice, identity->details))
		intmap_put(&choice->of_users, identity->process_id, choice);
}

static bool descends_from_root(const struct log_choice *choice, int32_t pid)
{
	for (int i = 0; pid > 0 && i < ANCESTOR_LIMIT; i++) {
		if (intmap_get(&choice->roots, pid))
			return true;
		pid = GPOINTER_TO_INT(intmap_get(&choice->parents, pid));
	}
	return false;
}

static bool has_process(const struct log_choice *choice, uint32_t process_id)
{
	return process_id && intmap_get(&choice->processes, process_id);
}

static void select_thread(struct log_choice *choice, struct thread_identity *identity)
{
	identity->selected = intmap_get(&choice->of_users, identity->process_id) ||
			     descends_from_root(choice, identity->pid) ||
			     names(choice->config, identity->self.tid, identity->self.name) ||
			     is_in_cgroup(choice->config->cgroups, identity->cgroup);
	if (identity->selected)
		intmap_put(&choice->processes, identity->process_id, choice);
}

static void select_idle(void *context, const struct thread_record *record, bool idle G_GNUC_UNUSED)
{
	struct log_choice *choice = context;
	struct thread_identity identity = record->identity;

	select_thread(choice, &identity);
	idle_threads_add(choice->idle_threads, &identity, record->state, record->reason,
			 record->cpu);
}

static void select_threads(struct log_choice *choice)
{
	struct snapshot *snapshot = choice->snapshot;

	snapshot_for_each_thread(snapshot, note_process, choice);
	for (uint32_t i = 0; i < snapshot->record_count; i++)
		select_thread(choice, &snapshot->records[i]->identity);
	choice->idle_threads = idle_threads_new();
	idle_threads_for_each(snapshot->idle_threads, 0, select_idle, choice);
	idle_threads_free(snapshot->idle_threads);
	snapshot->idle_threads = choice->idle_threads;
}

static void select_owner(const struct log_choice *choice, struct app_owner *owner)
{
	owner->selected = has_process(choice, owner->process_id) ||
			  names(choice->config, owner->pid, owner->comm);
}

static void select_apps(const struct log_choice *choice, struct app_report *apps)
{
	for (uint32_t i = 0; i < apps->counter_count; i++)
		select_owner(choice, &apps->counters[i].owner);
	for (uint32_t i = 0; i < apps->event_count; i++)
		select_owner(choice, &apps->events[i].owner);
	for (uint32_t i = 0; i < apps->span_count; i++)
		select_owner(choice, &apps->spans[i].owner);
}

/* A finding without a process is about the machine, and stays. */
static void select_findings(const struct log_choice *choice, struct snapshot *snapshot)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < snapshot->finding_count; i++) {
		struct finding *finding = &snapshot->findings[i];

		if (!finding->process_id || has_process(choice, finding->process_id) ||
		    has_process(choice, finding->cause_process_id))
			snapshot->findings[kept++] = *finding;
		else
			finding_clear(finding);
	}
	snapshot->finding_count = kept;
}

void log_select(struct snapshot *snapshot, const struct state_config *config)
{
	struct log_choice choice = { .config = config, .snapshot = snapshot };

	if (!config->pid_count && !config->comms && !config->users && !config->cgroups)
		return;
	select_threads(&choice);
	for (uint32_t i = 0; i < snapshot->stall_count; i++)
		snapshot->stalls[i]->selected =
			has_process(&choice, snapshot->stalls[i]->process_id);
	for (uint32_t i = 0; snapshot->locks && i < snapshot->locks->count; i++)
		snapshot->locks->records[i].selected =
			has_process(&choice, snapshot->locks->records[i].process_id);
	for (uint32_t i = 0; snapshot->net && i < snapshot->net->count; i++)
		snapshot->net->peers[i].selected =
			has_process(&choice, snapshot->net->peers[i].process.id);
	for (guint i = 0; snapshot->exits && i < snapshot->exits->records->len; i++) {
		struct exit_record *exit = snapshot->exits->records->pdata[i];

		exit->selected = has_process(&choice, exit->process.id) ||
				 names(config, exit->process.tid, exit->process.name) ||
				 descends_from_root(&choice, exit->ppid);
	}
	if (snapshot->apps)
		select_apps(&choice, snapshot->apps);
	select_findings(&choice, snapshot);
	intmap_clear(&choice.parents, NULL);
	intmap_clear(&choice.roots, NULL);
	intmap_clear(&choice.of_users, NULL);
	intmap_clear(&choice.processes, NULL);
}
