/* SPDX-License-Identifier: MIT */
/*
 * What earlier events established and later ones rely on: names, threads, files, counters, stacks
 * and the thread on each CPU. A recording or a segment that starts in mid-capture starts with this
 * state, written out as events, and so is complete in itself.
 *
 * A statedump owns copies of all that it holds. One thread at a time may use it: the flight
 * buffer's is updated on the capture thread, and each record job's on the writer.
 */
#pragma once

#include "event/task_table.h"
#include "export/record/statedump_stacks.h"

/* What a statedump knows of a thread beyond its identity. The members are as in task_info. */
struct statedump_task {
	struct task task;
	uint8_t state;
	uint8_t policy;
	uint8_t file_kind;
	int16_t prio;
	uint16_t cpu;
	struct call call;
	char *affinity;
	uint64_t switched_out_ns; /* or 0 */
};

struct statedump;

struct statedump *statedump_new(void);
struct statedump *statedump_copy(const struct statedump *dump);
void statedump_free(struct statedump *dump);

/* An event_sink whose context is the statedump. */
void statedump_apply(void *dump, const struct event *events, uint32_t count);
/* Emits uncounted events that rebuild the state, but for EVENT_BEGIN and definitions of stacks. */
void statedump_emit(const struct statedump *dump, uint64_t time_ns, event_sink *sink,
		    void *context);
/* Emits an event of this type on each CPU that is online and is not losing events. */
void statedump_emit_per_cpu(const struct statedump *dump, enum event_type type, uint64_t time_ns,
			    event_sink *sink, void *context);

bool statedump_has_begun(const struct statedump *dump);
/* How many names of cgroups and descriptions of binaries it has dropped to bound its memory. */
uint64_t statedump_left_out(const struct statedump *dump);
int64_t statedump_wall_offset_ns(const struct statedump *dump);
const struct statedump_stacks *statedump_stacks(const struct statedump *dump);
/* These return NULL for what is unknown, and for the idle task. */
const char *statedump_name(const struct statedump *dump, enum name_space space, uint64_t id);
const struct statedump_task *statedump_find_task(const struct statedump *dump, int32_t tid);
const struct statedump_task *statedump_current(const struct statedump *dump, uint16_t cpu);
