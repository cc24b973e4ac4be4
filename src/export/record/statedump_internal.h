/* SPDX-License-Identifier: MIT */
/* The insides of a scene, which scene.c fills and scene_tell.c reads. */
#pragma once

#include "export/record/statedump.h"
#include "export/record/statedump_apps.h"
#include "export/record/statedump_fds.h"

#define NAME_SPACES (NAME_HOST + 1)

struct scene_thread {
	struct task_info info; /* it owns the affinity */
	uint32_t listing; /* the last one that it was seen in or since */
};

struct scene_cpu {
	int32_t tid; /* or ID_UNKNOWN */
	bool known;
	bool online;
	bool losing;
	bool has_steal;
	uint64_t steal_ns;
};

struct scene_file {
	uint8_t kind;
	char *path;
};

struct scene {
	struct event capture; /* of another type until there has been one */
	bool begun;
	uint32_t listing;
	uint32_t cpu_count;
	struct scene_cpu *cpus;
	struct intmap threads;
	struct intmap names[NAME_SPACES];
	struct intmap files;
	struct scene_apps apps;
	struct scene_fds fds;
};
