/* SPDX-License-Identifier: MIT */
/* How a scene is told again as events. */
#include "export/record/statedump_internal.h"

struct teller {
	const struct scene *scene;
	uint64_t time_ns;
	event_sink *sink;
	void *context;
};

static void tell(const struct teller *teller, uint16_t cpu, struct event event)
{
	event.time_ns = teller->time_ns;
	event.flags = EVENT_UNCOUNTED;
	event.cpu = cpu;
	teller->sink(teller->context, &event, 1);
}

static void tell_names_and_files(const struct teller *teller)
{
	for (int space = 0; space < NAME_SPACES; space++)
		intmap_for_each(entry, &teller->scene->names[space])
			tell(teller, EVENT_NO_CPU,
			     (struct event){ .type = EVENT_NAME,
					     .naming = { entry->key, entry->value, space } });
	intmap_for_each(entry, &teller->scene->files) {
		const struct scene_file *file = entry->value;

		tell(teller, EVENT_NO_CPU,
		     (struct event){ .type = EVENT_FILE,
				     .file = { entry->key, file->kind, file->path } });
	}
}

static void tell_threads(const struct teller *teller)
{
	if (!teller->scene->threads.count)
		return;
	tell(teller, EVENT_NO_CPU, (struct event){ .type = EVENT_LISTING, .value = 0 });
	intmap_for_each(entry, &teller->scene->threads)
		tell(teller, EVENT_NO_CPU,
		     (struct event){ .type = EVENT_THREAD, .thread = entry->value });
	tell(teller, EVENT_NO_CPU, (struct event){ .type = EVENT_LISTING, .value = 1 });
}

static void tell_cpu(const struct teller *teller, uint16_t number)
{
	const struct scene_cpu *cpu = &teller->scene->cpus[number];
	const struct task_info *known = scene_thread(teller->scene, cpu->tid);
	struct task_info info = known ? *known : task_info_of(cpu->tid);

	if (!cpu->known)
		return;
	/* Syscalls are not followed, and it may have made any number since it was last seen. */
	info.call.id = SYSCALL_UNKNOWN;
	tell(teller, number, (struct event){ .type = EVENT_CPU, .value = cpu->online });
	/* Once figures count, a sample from before would add time that is not this recording's. */
	if (cpu->has_steal && !teller->scene->begun)
		tell(teller, number, (struct event){ .type = EVENT_STEAL, .value = cpu->steal_ns });
	if (cpu->online && cpu->losing)
		tell(teller, number, (struct event){ .type = EVENT_LOSS_BEGIN });
	else if (cpu->tid != ID_UNKNOWN)
		tell(teller, number, (struct event){ .type = EVENT_CURRENT, .thread = &info });
}

void scene_tell(const struct scene *scene, uint64_t time_ns, event_sink *sink, void *context)
{
	const struct teller teller = { scene, time_ns, sink, context };

	if (scene->capture.type == EVENT_CAPTURE)
		tell(&teller, EVENT_NO_CPU, scene->capture);
	tell_names_and_files(&teller);
	/* Before the listing, to which a running thread would be one that waits. */
	for (uint32_t cpu = 0; cpu < scene->cpu_count; cpu++)
		tell_cpu(&teller, cpu);
	tell_threads(&teller);
	scene_fds_tell(
		&scene->fds,
		(struct event){ .time_ns = time_ns, .flags = EVENT_UNCOUNTED, .cpu = EVENT_NO_CPU },
		sink, context);
	scene_apps_tell(&scene->apps, time_ns, sink, context);
}

void scene_tell_cpus(const struct scene *scene, enum event_type type, uint64_t time_ns,
		     event_sink *sink, void *context)
{
	const struct teller teller = { scene, time_ns, sink, context };

	for (uint32_t cpu = 0; cpu < scene->cpu_count; cpu++)
		if (scene->cpus[cpu].online && !scene->cpus[cpu].losing)
			tell(&teller, cpu, (struct event){ .type = type });
}

struct scene *scene_copy(const struct scene *scene)
{
	struct scene *copy = scene_new();

	scene_tell(scene, 0, scene_absorb, copy);
	copy->begun = scene->begun;
	return copy;
}
