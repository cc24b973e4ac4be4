/* SPDX-License-Identifier: MIT */
#include "event/task_table.h"

#include <glib.h>
#include <string.h>

#include "base/clock.h"
#include "base/label.h"

/* /proc gives start times in ticks, and a fork is seen a little after the child's start. */
#define START_SLACK_NS (50 * NS_PER_MS)

#define notify(table, function, ...)                                         \
	do {                                                                 \
		if ((table)->ops->function)                                  \
			(table)->ops->function((table)->owner, __VA_ARGS__); \
	} while (0)

void task_table_init(struct task_table *table, const struct task_table_ops *ops, void *owner)
{
	*table = (struct task_table){ .ops = ops, .owner = owner };
	CDS_INIT_LIST_HEAD(&table->exited);
}

void task_table_clear(struct task_table *table)
{
	task_table_remove_exited(table);

	struct intmap live = table->tasks;

	table->tasks = (struct intmap){ 0 };
	intmap_for_each(entry, &live)
		task_table_remove(table, entry->value);
	intmap_clear(&live, NULL);
	intmap_clear(&table->processes, NULL);
}

/* A later task or process may have taken the id. */
static void unmap(struct intmap *map, int32_t id, const void *value)
{
	if (intmap_get(map, (uint32_t)id) == value)
		intmap_remove(map, (uint32_t)id);
}

static struct task_process *process_new(const struct task_table *table, uint64_t now_ns)
{
	struct task_process *process = g_malloc0(MAX(table->ops->process_size, sizeof(*process)));

	process->pid = process->ppid = process->local_pid = process->local_ppid = ID_UNKNOWN;
	process->program_ns = now_ns;
	process->old_max_rss_bytes = UINT64_MAX;
	CDS_INIT_LIST_HEAD(&process->tasks);
	return process;
}

static void join_process(struct task *task, struct task_process *process)
{
	task->process = process;
	process->live_tasks++;
	cds_list_add_tail(&task->process_link, &process->tasks);
	if (!process->comm[0] || task->tid == process->pid)
		memcpy(process->comm, task->comm, COMM_SIZE);
}

static void leave_process(struct task_table *table, struct task *task)
{
	struct task_process *process = task->process;

	process->live_tasks -= !task->exited;
	cds_list_del(&task->process_link);
	if (!cds_list_empty(&process->tasks))
		return;
	notify(table, process_removed, process);
	unmap(&table->processes, process->pid, process);
	process_details_unref(process->details);
	g_free(process);
}

struct task *task_table_add(struct task_table *table, int32_t tid, uint64_t now_ns,
			    uint64_t start_ns)
{
	struct task *task = g_malloc0(MAX(table->ops->task_size, sizeof(*task)));

	task->tid = tid;
	task->local_tid = ID_UNKNOWN;
	task->known_since_ns = now_ns;
	CDS_INIT_LIST_HEAD(&task->exited_link);
	join_process(task, process_new(table, now_ns));
	if (tid != ID_UNKNOWN)
		intmap_put(&table->tasks, (uint32_t)tid, task);
	notify(table, task_added, task, start_ns);
	return task;
}

void task_table_exit(struct task_table *table, struct task *task)
{
	if (task->exited)
		return;
	task->exited = true;
	task->process->live_tasks--;
	cds_list_add_tail(&task->exited_link, &table->exited);
	table->exited_count++;
}

void task_table_remove(struct task_table *table, struct task *task)
{
	notify(table, task_removed, task);
	unmap(&table->tasks, task->tid, task);
	leave_process(table, task);
	cds_list_del(&task->exited_link);
	table->exited_count -= task->exited;
	g_free(task);
}

void task_table_remove_exited(struct task_table *table)
{
	struct task *task, *next;

	cds_list_for_each_entry_safe(task, next, &table->exited, exited_link)
		task_table_remove(table, task);
}

static void copy_comm(char *into, const char *comm)
{
	memset(into, 0, COMM_SIZE);
	memcpy(into, comm, strnlen(comm, COMM_SIZE - 1));
}

void task_table_rename(struct task_table *table, struct task *task, const char *comm)
{
	struct task_process *process = task->process;

	if (!comm || !comm[0] || !strncmp(task->comm, comm, COMM_SIZE - 1))
		return;
	copy_comm(task->comm, comm);
	if (task->tid == process->pid || process->pid == ID_UNKNOWN || !process->comm[0])
		memcpy(process->comm, task->comm, COMM_SIZE);
	notify(table, task_changed, task);
}

void task_table_set_pid(struct task_table *table, struct task *task, int32_t pid)
{
	if (pid <= 0 || task->process->pid == pid)
		return;

	struct task_process *process = intmap_get(&table->processes, (uint32_t)pid);

	/* A leader never joins a process whose tasks have all exited: the pid has been reused. */
	if (!process || (!process->live_tasks && task->tid == pid)) {
		process = task->process->pid == ID_UNKNOWN
				  ? task->process
				  : process_new(table, task->known_since_ns);
		process->pid = pid;
		intmap_put(&table->processes, (uint32_t)pid, process);
	}
	if (process != task->process) {
		leave_process(table, task);
		join_process(task, process);
	}
	notify(table, task_changed, task);
}

static void set_cgroup(struct task_table *table, struct task *task, uint64_t id)
{
	task->cgroup = id;
	notify(table, cgroup_set, task);
}

static void set_id(int32_t *id, int32_t value)
{
	if (value != ID_UNKNOWN)
		*id = value;
}

static void apply_info(struct task_table *table, struct task *task, const struct task_info *info)
{
	task_table_set_pid(table, task, info->pid);
	set_id(&task->local_tid, info->local_tid);
	set_id(&task->process->ppid, info->ppid);
	set_id(&task->process->local_pid, info->local_pid);
	set_id(&task->process->local_ppid, info->local_ppid);
	task->kernel |= !!(info->flags & THREAD_KERNEL);
	if (info->start_ns)
		task->start_ns = info->start_ns;
	task_table_mark_seen(table, task);
	task_table_rename(table, task, info->comm);
	/* A leader that exited before the capture is known only through its process's other tasks.
	 */
	if (info->process_comm[0] && !task_table_find(table, info->pid))
		copy_comm(task->process->comm, info->process_comm);
	if (info->cgroup)
		set_cgroup(table, task, info->cgroup);
	notify(table, task_changed, task);
}

static void supersede(struct task_table *table, struct task *task)
{
	if (!task->exited)
		notify(table, task_superseded, task);
	task_table_exit(table, task);
}

struct task *task_table_describe(struct task_table *table, const struct task_info *info,
				 uint64_t now_ns)
{
	if (info->tid <= 0)
		return NULL;

	struct task *task = task_table_lookup(table, info->tid);

	if (task && info->start_ns > task->known_since_ns + START_SLACK_NS) {
		supersede(table, task);
		task = NULL;
	}
	if (task && task->exited)
		return NULL;
	if (!task)
		task = task_table_add(table, info->tid, now_ns, info->start_ns);
	apply_info(table, task, info);
	return task;
}

/* Takes over the user of `from`, and its command line if the program is the same. */
static void inherit_details(struct task_process *process, const struct process_details *from,
			    bool same_program)
{
	if (!from)
		return;

	const struct process_details values = { .known = from->known & PROCESS_UID,
						.uid = from->uid,
						.cmdline = same_program ? from->cmdline : NULL };

	process_details_take(&process->details, process_details_new(process->details, &values));
}

struct task *task_table_fork(struct task_table *table, const struct task *parent,
			     const struct task_info *info, uint64_t now_ns)
{
	struct task *child = task_table_find(table, info->tid);

	if (info->tid <= 0 || (child && child == parent))
		return NULL;
	/* A listing that ran at the time of the fork may have added the child already. */
	if (child && child->known_since_ns + START_SLACK_NS < now_ns) {
		supersede(table, child);
		child = NULL;
	}
	if (!child)
		child = task_table_add(table, info->tid, now_ns, now_ns);
	child->forked = true;
	child->start_ns = now_ns;
	apply_info(table, child, info);
	if (child->tid == child->process->pid) {
		child->process->old_max_rss_bytes = 0;
		inherit_details(child->process, parent ? parent->process->details : NULL, true);
	}
	if (parent && !child->comm[0])
		task_table_rename(table, child, parent->comm);
	if (parent && !child->cgroup && parent->cgroup)
		set_cgroup(table, child, parent->cgroup);
	return child;
}

static void set_tid(struct task_table *table, struct task *task, int32_t tid, int32_t local_tid)
{
	unmap(&table->tasks, task->tid, task);
	task->tid = tid;
	task->local_tid = local_tid;
	intmap_put(&table->tasks, (uint32_t)tid, task);
	notify(table, task_changed, task);
}

static void trade_ids(struct task_table *table, struct task *a, struct task *b)
{
	int32_t tid = a->tid, local_tid = a->local_tid;

	set_tid(table, a, b->tid, b->local_tid);
	set_tid(table, b, tid, local_tid);
}

bool task_table_detect_exec(struct task_table *table, struct task *current, struct task *named)
{
	if (!current || !named || current == named || named->process != current->process)
		return false;

	const struct task *leader = named->tid == named->process->pid ? named : current;
	const struct task *caller = leader == named ? current : named;

	if (leader->tid != leader->process->pid || !leader->exiting || caller->exiting)
		return false;
	trade_ids(table, current, named);
	return true;
}

struct task *task_table_exec(struct task_table *table, const struct event *event, uint64_t now_ns)
{
	int32_t tid = event->exec.tid;

	if (tid <= 0)
		return NULL;

	struct task *leader = task_table_lookup(table, tid);
	struct task *caller = task_table_find(table, event->exec.old_tid);

	/* If task_table_detect_exec() has made the trade, `caller` is the old leader, and exiting.
	 */
	if (caller && caller != leader && !caller->exiting) {
		if (leader)
			trade_ids(table, caller, leader);
		else
			set_tid(table, caller, tid, caller->process->local_pid);
	}

	struct task *task = task_table_get(table, tid, now_ns);

	task->kernel = false;
	task_table_set_pid(table, task, tid);
	task_table_rename(table, task, event->exec.comm);
	memcpy(task->process->comm, task->comm, COMM_SIZE);
	task->process->program_ns = now_ns;
	task->process->old_max_rss_bytes = UINT64_MAX;
	inherit_details(task->process, task->process->details, false);
	notify(table, task_changed, task);
	return task;
}

static int32_t pid_of_local(const struct task_table *table, int32_t local_pid)
{
	const struct task_process *process = intmap_get(&table->processes, (uint32_t)local_pid);

	if (process && process->local_pid == local_pid)
		return local_pid;
	intmap_for_each(entry, &table->processes) {
		process = entry->value;
		if (process->local_pid == local_pid && process->live_tasks)
			return process->pid;
	}
	return ID_UNKNOWN;
}

static void set_parent(struct task_table *table, struct task *task, int32_t local_ppid)
{
	if (local_ppid <= 0 || local_ppid == task->process->local_ppid)
		return;
	task->process->local_ppid = local_ppid;
	set_id(&task->process->ppid, pid_of_local(table, local_ppid));
	notify(table, task_changed, task);
}

static struct process_details with_sample(const struct task_process *process,
					  const struct process_sample *sample)
{
	struct process_details values =
		process->details ? *process->details : (struct process_details){ 0 };

	values.known |= sample->known;
	if (sample->known & PROCESS_UID)
		values.uid = sample->uid;
	if (sample->known & PROCESS_MEMORY) {
		values.rss_bytes = sample->rss_bytes;
		values.shared_bytes = sample->shared_bytes;
		values.swap_bytes = sample->swap_bytes;
		values.virtual_bytes = sample->virtual_bytes;
	}
	if (sample->known & PROCESS_CPU_TIME)
		values.cpu_time_ns = sample->cpu_time_ns;
	values.peak_rss_bytes = MAX(values.peak_rss_bytes, sample->peak_rss_bytes);
	if (sample->max_rss_bytes > process->old_max_rss_bytes)
		values.peak_rss_bytes = MAX(values.peak_rss_bytes, sample->max_rss_bytes);
	return values;
}

static bool same_figures(const struct process_details *a, const struct process_details *b)
{
	return a->known == b->known && a->uid == b->uid && a->rss_bytes == b->rss_bytes &&
	       a->shared_bytes == b->shared_bytes && a->swap_bytes == b->swap_bytes &&
	       a->virtual_bytes == b->virtual_bytes && a->peak_rss_bytes == b->peak_rss_bytes &&
	       a->cpu_time_ns == b->cpu_time_ns;
}

struct task_process *task_table_sample(struct task_table *table,
				       const struct process_sample *sample)
{
	struct task *task = task_table_find(table, sample->tid);

	if (!task || (sample->asked_ns && sample->asked_ns < task->process->program_ns))
		return NULL;

	struct task_process *process = task->process;

	if (sample->at_exec)
		process->old_max_rss_bytes = sample->max_rss_bytes;

	struct process_details values = with_sample(process, sample);
	char *cmdline = label_new(sample->cmdline);

	values.cmdline = cmdline ? cmdline : values.cmdline;
	if (cmdline || !process->details || !same_figures(process->details, &values))
		process_details_take(&process->details,
				     process_details_new(process->details, &values));
	label_unref(cmdline);
	set_parent(table, task, sample->local_ppid);
	return process;
}

void task_table_move_cgroup(struct task_table *table, const struct event *event)
{
	struct task *task = task_table_find(table, event->cgroup.tid), *member;

	if (!task)
		return;
	cds_list_for_each_entry(member, &task->process->tasks, process_link)
		if (member == task || event->cgroup.whole_process)
			set_cgroup(table, member, event->cgroup.id);
}

void task_table_begin_listing(struct task_table *table, uint64_t now_ns, bool losing)
{
	table->listing++;
	table->listing_start_ns = now_ns;
	table->listing_incomplete = losing;
}

struct task_info task_table_info(const struct task *task)
{
	struct task_info info = task_info_of(task->tid);

	info.pid = task->process->pid;
	info.ppid = task->process->ppid;
	info.local_tid = task->local_tid;
	info.local_pid = task->process->local_pid;
	info.local_ppid = task->process->local_ppid;
	info.flags = task->kernel ? THREAD_KERNEL : 0;
	info.start_ns = task->start_ns;
	info.cgroup = task->cgroup;
	memcpy(info.comm, task->comm, COMM_SIZE);
	memcpy(info.process_comm, task->process->comm, COMM_SIZE);
	return info;
}

struct process_sample task_table_restate(const struct task *task)
{
	const struct process_details *details = task->process->details;

	return (struct process_sample){
		.tid = task->tid,
		.known = details->known,
		.uid = details->uid,
		.rss_bytes = details->rss_bytes,
		.shared_bytes = details->shared_bytes,
		.swap_bytes = details->swap_bytes,
		.virtual_bytes = details->virtual_bytes,
		.peak_rss_bytes = details->peak_rss_bytes,
		.cpu_time_ns = details->cpu_time_ns,
		.cmdline = details->cmdline,
		.max_rss_bytes = task->process->old_max_rss_bytes,
		.at_exec = true,
	};
}

struct task *task_table_main_task(const struct task_table *table,
				  const struct task_process *process)
{
	struct task *task = task_table_find(table, process->pid);

	if (task && task->process == process)
		return task;
	cds_list_for_each_entry(task, &process->tasks, process_link)
		if (!task->exited)
			return task;
	return NULL;
}
