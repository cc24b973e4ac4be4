/* SPDX-License-Identifier: MIT */
/* What a statedump holds. statedump.c updates it from events, and statedump_emit.c reads it. */
#pragma once

#include "export/record/statedump.h"
#include "export/record/statedump_apps.h"

struct statedump_cpu {
	struct task *current; /* NULL if the CPU is idle or its thread is unknown */
	bool idle;
	bool known;
	bool online;
	bool losing;
	bool has_steal;
	uint64_t steal_ns;
};

struct statedump {
	struct event capture; /* of another type until there has been one */
	bool begun;
	uint64_t now_ns;
	uint64_t swept_ns; /* when exited tasks were last removed */
	uint64_t left_out; /* beside the applications' own count */
	uint32_t cpu_count;
	struct statedump_cpu *cpus;
	struct task_table tasks;
	struct intmap names[NAME_SPACE_COUNT];
	struct intmap files; /* by handle: a copy of its EVENT_FILE */
	struct statedump_apps apps;
	struct statedump_stacks stacks;
};

static inline int32_t local_tid_of(const struct task *task)
{
	return task->local_tid == ID_UNKNOWN ? task->tid : task->local_tid;
}
