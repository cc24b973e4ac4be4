/* SPDX-License-Identifier: MIT */
/*
 * What earlier events told and later ones rely on: names, threads, files and who is on each CPU.
 * Told again, it makes a recording that starts in mid-capture complete in itself. One thread at a
 * time may use a scene.
 */
#pragma once

#include "event/event.h"

struct scene;

struct scene *scene_new(void);
void scene_free(struct scene *scene);

/* An event_sink whose context is the scene. */
void scene_absorb(void *scene, const struct event *events, uint32_t count);
/* Gives uncounted events that would make another scene the same, but for EVENT_BEGIN. */
void scene_tell(const struct scene *scene, uint64_t time_ns, event_sink *sink, void *context);
struct scene *scene_copy(const struct scene *scene);
/* Gives an event of this type for each CPU that is online and not in a loss of its own. */
void scene_tell_cpus(const struct scene *scene, enum event_type type, uint64_t time_ns,
		     event_sink *sink, void *context);

bool scene_has_begun(const struct scene *scene);
int64_t scene_wall_offset_ns(const struct scene *scene);
/* These return NULL for what it has not been told. */
const char *scene_name(const struct scene *scene, enum name_space space, uint64_t id);
const struct task_info *scene_thread(const struct scene *scene, int32_t tid);
const struct task_info *scene_current(const struct scene *scene, uint16_t cpu);
