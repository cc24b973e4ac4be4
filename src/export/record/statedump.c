/* SPDX-License-Identifier: MIT */
/* How a scene follows events. */
#include <glib.h>
#include <string.h>

#include "export/record/statedump_internal.h"

/* Cgroups come and go, and a source names one again whenever it is in doubt. */
#define CGROUP_LIMIT (1U << 18)

struct scene *scene_new(void)
{
	return g_new0(struct scene, 1);
}

static void free_thread(void *data)
{
	struct scene_thread *thread = data;

	if (thread)
		g_free((char *)thread->info.affinity);
	g_free(thread);
}

static void free_file(void *data)
{
	struct scene_file *file = data;

	if (file)
		g_free(file->path);
	g_free(file);
}

void scene_free(struct scene *scene)
{
	if (!scene)
		return;
	for (int space = 0; space < NAME_SPACES; space++)
		intmap_clear(&scene->names[space], g_free);
	intmap_clear(&scene->threads, free_thread);
	intmap_clear(&scene->files, free_file);
	scene_apps_clear(&scene->apps);
	scene_fds_clear(&scene->fds);
	g_free(scene->cpus);
	g_free(scene);
}

bool scene_has_begun(const struct scene *scene)
{
	return scene->begun;
}

int64_t scene_wall_offset_ns(const struct scene *scene)
{
	return scene->capture.capture.wall_offset_ns;
}

const char *scene_name(const struct scene *scene, enum name_space space, uint64_t id)
{
	return intmap_get(&scene->names[space], id);
}

const struct task_info *scene_thread(const struct scene *scene, int32_t tid)
{
	return intmap_get(&scene->threads, (uint32_t)tid);
}

const struct task_info *scene_current(const struct scene *scene, uint16_t cpu)
{
	if (cpu >= scene->cpu_count || !scene->cpus[cpu].known)
		return NULL;
	return scene_thread(scene, scene->cpus[cpu].tid);
}

static struct scene_cpu *cpu_of(struct scene *scene, uint16_t number)
{
	if (G_UNLIKELY(number >= scene->cpu_count)) {
		scene->cpus = g_renew(struct scene_cpu, scene->cpus, number + 1);
		while (scene->cpu_count <= number)
			scene->cpus[scene->cpu_count++] = (struct scene_cpu){ .tid = ID_UNKNOWN };
	}
	scene->cpus[number].known = true;
	scene->cpus[number].online = true;
	return &scene->cpus[number];
}

static struct task_info *thread_of(struct scene *scene, int32_t tid)
{
	struct scene_thread *thread = intmap_get(&scene->threads, (uint32_t)tid);

	if (G_UNLIKELY(!thread)) {
		thread = g_new(struct scene_thread, 1);
		thread->info = task_info_of(tid);
		intmap_put(&scene->threads, (uint32_t)tid, thread);
	}
	thread->listing = scene->listing;
	return &thread->info;
}

static int32_t local_tid_of(const struct task_info *info)
{
	return info->local_tid == ID_UNKNOWN ? info->tid : info->local_tid;
}

static void forget_thread(struct scene *scene, int32_t tid)
{
	struct scene_thread *thread = intmap_remove(&scene->threads, (uint32_t)tid);

	if (thread)
		scene_apps_unload(&scene->apps, local_tid_of(&thread->info));
	free_thread(thread);
	scene_fds_exit(&scene->fds, tid);
}

static inline void set_comm(struct task_info *info, const char *comm)
{
	if (!comm)
		return;
	memcpy(info->comm, comm, COMM_SIZE);
	info->comm[COMM_SIZE - 1] = 0;
}

static void absorb_facts(struct scene *scene, const struct task_info *told)
{
	const struct task_info *old = scene_thread(scene, told->tid);
	struct task_info *info;

	if (old && old->start_ns && told->start_ns && old->start_ns != told->start_ns)
		forget_thread(scene, told->tid);
	info = thread_of(scene, told->tid);
#define TAKE(member, untold) (info->member = told->member == (untold) ? info->member : told->member)
	TAKE(pid, ID_UNKNOWN);
	TAKE(ppid, ID_UNKNOWN);
	TAKE(local_tid, ID_UNKNOWN);
	TAKE(local_pid, ID_UNKNOWN);
	TAKE(local_ppid, ID_UNKNOWN);
	TAKE(state, TASK_UNKNOWN);
	TAKE(policy, POLICY_UNKNOWN);
	TAKE(prio, PRIO_UNKNOWN);
	TAKE(cpu, EVENT_NO_CPU);
	TAKE(start_ns, 0);
	TAKE(cgroup, 0);
#undef TAKE
	info->flags |= told->flags & THREAD_KERNEL;
	set_comm(info, told->comm[0] ? told->comm : NULL);
	if (told->affinity) {
		g_free((char *)info->affinity);
		info->affinity = g_strdup(told->affinity);
	}
	if (told->call.id != SYSCALL_UNKNOWN) {
		info->call = told->call;
		info->file_kind = told->file_kind;
		/* By the time it is told again, a handle may mean another file. */
		info->call.in_file = info->call.out_file = 0;
	}
}

static void absorb_fork(struct scene *scene, const struct event *event)
{
	const struct task_info *told = event->thread, *parent;
	struct task_info *child;

	forget_thread(scene, told->tid);
	absorb_facts(scene, told);
	child = thread_of(scene, told->tid);
	child->state = TASK_RUNNABLE;
	parent = scene_current(scene, event->cpu);
	if (!parent)
		return;
	if (!child->cgroup)
		child->cgroup = parent->cgroup;
	if (told->pid == told->tid)
		scene_fds_fork(&scene->fds, parent->pid, told->pid);
}

static void absorb_exec(struct scene *scene, const struct event *event)
{
	int32_t tid = event->exec.tid, old_tid = event->exec.old_tid;
	struct task_info *info = thread_of(scene, tid);
	struct scene_thread *old = NULL;

	if (old_tid != tid)
		old = intmap_remove(&scene->threads, (uint32_t)old_tid);
	if (old) {
		free_thread(intmap_put(&scene->threads, (uint32_t)tid, old));
		info = &old->info;
		info->tid = tid;
		info->local_tid = info->local_pid;
		if (event->cpu < scene->cpu_count && scene->cpus[event->cpu].tid == old_tid)
			scene->cpus[event->cpu].tid = tid;
	}
	set_comm(info, event->exec.comm);
	scene_fds_exec(&scene->fds, tid);
	scene_apps_unload(&scene->apps, local_tid_of(info));
}

static inline void absorb_switch(struct scene *scene, const struct event *event)
{
	const struct switch_event *sw = &event->sw;
	struct task_info *info;

	cpu_of(scene, event->cpu)->tid = sw->next_tid;
	if (sw->prev_state == TASK_DEAD) {
		forget_thread(scene, sw->prev_tid);
	} else if (sw->prev_tid) {
		info = thread_of(scene, sw->prev_tid);
		info->state = sw->prev_state;
		info->file_kind = sw->file_kind;
		info->call = (struct call){ .id = sw->syscall,
					    .has_args = sw->syscall < SYSCALL_ID_LIMIT,
					    .args = { -1, sw->args[0], sw->args[1] } };
		set_comm(info, sw->prev_comm);
	}
	if (!sw->next_tid)
		return;
	info = thread_of(scene, sw->next_tid);
	info->state = TASK_RUNNABLE;
	info->cpu = event->cpu;
	info->call.id = SYSCALL_UNKNOWN;
	info->flags |= sw->flags & SWITCH_NEXT_KERNEL ? THREAD_KERNEL : 0;
	if (sw->next_pid != ID_UNKNOWN)
		info->pid = sw->next_pid;
	if (sw->next_prio != PRIO_UNKNOWN)
		info->prio = sw->next_prio;
	if (sw->next_policy != POLICY_UNKNOWN)
		info->policy = sw->next_policy;
	set_comm(info, sw->next_comm);
}

static inline void absorb_task(struct scene *scene, const struct event *event)
{
	struct task_info *info;

	if (!event->task.tid)
		return;
	info = thread_of(scene, event->task.tid);
	if (event->type == EVENT_WAKE)
		info->state = TASK_RUNNABLE;
	if (event->type != EVENT_RENAME && event->task.cpu != EVENT_NO_CPU)
		info->cpu = event->task.cpu;
	set_comm(info, event->task.comm);
}

static void absorb_cgroup(struct scene *scene, const struct event *event)
{
	struct task_info *moved = thread_of(scene, event->cgroup.tid);

	moved->cgroup = event->cgroup.id;
	if (!event->cgroup.whole_process || moved->pid == ID_UNKNOWN)
		return;
	intmap_for_each(entry, &scene->threads) {
		struct task_info *info = entry->value;

		if (info->pid == moved->pid)
			info->cgroup = event->cgroup.id;
	}
}

static void forget_unlisted(struct scene *scene)
{
	g_autoptr(GArray) gone = g_array_new(FALSE, FALSE, sizeof(int32_t));

	intmap_for_each(entry, &scene->threads) {
		struct scene_thread *thread = entry->value;

		if (thread->listing != scene->listing)
			g_array_append_val(gone, thread->info.tid);
	}
	for (guint i = 0; i < gone->len; i++)
		forget_thread(scene, g_array_index(gone, int32_t, i));
}

static void absorb_name(struct scene *scene, const struct event *event)
{
	uint8_t space = event->naming.space;

	if (space == NAME_EVENT)
		scene_apps_name(&scene->apps, event->naming.id, event->naming.text);
	if (space == NAME_CGROUP && scene->names[space].count >= CGROUP_LIMIT)
		intmap_clear(&scene->names[space], g_free);
	g_free(intmap_put(&scene->names[space], space == NAME_HOST ? 0 : event->naming.id,
			  g_strdup(event->naming.text)));
}

static void absorb_file(struct scene *scene, const struct event *event)
{
	struct scene_file file = { event->file.kind, g_strdup(event->file.path) };

	free_file(intmap_put(&scene->files, event->file.handle, g_memdup2(&file, sizeof(file))));
}

static void absorb_fd(struct scene *scene, const struct event *event)
{
	const struct task_info *current = scene_current(scene, event->cpu);
	int32_t pid = event->fd.pid == ID_UNKNOWN && current ? current->pid : event->fd.pid;

	if (pid != ID_UNKNOWN)
		scene_fds_absorb(&scene->fds, pid, event);
}

static void absorb_cpu_event(struct scene *scene, const struct event *event)
{
	struct scene_cpu *cpu = cpu_of(scene, event->cpu);

	if (event->type == EVENT_CURRENT) {
		cpu->tid = event->thread->tid;
		if (cpu->tid)
			absorb_facts(scene, event->thread);
	} else if (event->type == EVENT_CPU) {
		cpu->online = event->value;
		cpu->tid = cpu->online ? cpu->tid : ID_UNKNOWN;
	} else {
		cpu->losing = event->type == EVENT_LOSS_BEGIN;
		cpu->tid = ID_UNKNOWN;
	}
}

static void absorb_rare(struct scene *scene, const struct event *event)
{
	switch (event->type) {
	case EVENT_CAPTURE:
		scene->capture = (struct event){ .type = EVENT_CAPTURE };
		scene->capture.capture = event->capture;
		break;
	case EVENT_BEGIN:
		scene->begun = true;
		break;
	case EVENT_NAME:
		absorb_name(scene, event);
		break;
	case EVENT_LOSS_BEGIN:
	case EVENT_LOSS_END:
	case EVENT_CPU:
	case EVENT_CURRENT:
		if (event->cpu != EVENT_NO_CPU)
			absorb_cpu_event(scene, event);
		break;
	case EVENT_STEAL:
		if (event->cpu < scene->cpu_count) {
			scene->cpus[event->cpu].has_steal = true;
			scene->cpus[event->cpu].steal_ns = event->value;
		}
		break;
	case EVENT_THREAD:
		absorb_facts(scene, event->thread);
		break;
	case EVENT_LISTING:
		if (event->value)
			forget_unlisted(scene);
		else
			scene->listing++;
		break;
	case EVENT_FORK:
		absorb_fork(scene, event);
		break;
	case EVENT_EXEC:
		absorb_exec(scene, event);
		break;
	case EVENT_MIGRATE:
	case EVENT_RENAME:
		absorb_task(scene, event);
		break;
	case EVENT_CGROUP:
		absorb_cgroup(scene, event);
		break;
	case EVENT_FILE:
		absorb_file(scene, event);
		break;
	case EVENT_FD:
		absorb_fd(scene, event);
		break;
	case EVENT_APP:
	case EVENT_COUNTER:
		scene_apps_absorb(&scene->apps, event);
		break;
	default:
		break;
	}
}

void scene_absorb(void *scene, const struct event *events, uint32_t count)
{
	for (const struct event *event = events; event < events + count; event++) {
		if (event->type == EVENT_SWITCH && event->cpu != EVENT_NO_CPU)
			absorb_switch(scene, event);
		else if (event->type == EVENT_WAKE)
			absorb_task(scene, event);
		else
			absorb_rare(scene, event);
	}
}
