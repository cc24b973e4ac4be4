/* SPDX-License-Identifier: MIT */
/* The part of a scene that follows EVENT_FD, for sources whose calls carry no handles. */
#pragma once

#include "base/intmap.h"
#include "event/event.h"

/* All zeroes is empty. */
struct scene_fds {
	struct intmap tables; /* by pid */
};

void scene_fds_clear(struct scene_fds *fds);
void scene_fds_absorb(struct scene_fds *fds, int32_t pid, const struct event *event);
void scene_fds_fork(struct scene_fds *fds, int32_t parent, int32_t child);
void scene_fds_exec(struct scene_fds *fds, int32_t pid);
void scene_fds_exit(struct scene_fds *fds, int32_t pid);
/* `event` has the time and flags to tell them with. */
void scene_fds_tell(const struct scene_fds *fds, struct event event, event_sink *sink,
		    void *context);
