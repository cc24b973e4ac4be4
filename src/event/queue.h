/* SPDX-License-Identifier: MIT */
/* A stream for the occasional events that a source makes itself, such as names and samples. */
#pragma once

#include <glib.h>

#include "event/merge.h"

struct queue;

/* It joins the merge, and leaves it when freed. */
struct queue *queue_new(struct merge *merge, uint32_t rank);
void queue_free(struct queue *queue);

/* Appends an uncounted event on no CPU, for the caller to fill in at once. */
struct event *queue_push(struct queue *queue, enum event_type type, uint64_t time_ns);
/* A copy that lasts until the event last pushed has been delivered. */
void *queue_keep(struct queue *queue, const void *data, size_t size);
const char *queue_keep_text(struct queue *queue, const char *text);

void queue_name(struct queue *queue, uint64_t time_ns, enum name_space space, uint64_t id,
		const char *text);
void queue_thread(struct queue *queue, uint64_t time_ns, const struct task_info *info);
