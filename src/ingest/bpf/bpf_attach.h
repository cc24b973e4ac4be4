/* SPDX-License-Identifier: MIT */
/*
 * Attaches one probe, with its backups, to its tracepoint. The loader owns the probes. Attaching
 * and detaching wait for the kernel, so during a capture only the attach worker does either.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "ingest/bpf/records.h"

struct bpf_program;

struct bpf_probe {
	const char *name; /* as in bpf_programs.h; the BPF object owns it */
	bool sheddable; /* it is attached only while syscalls are traced */
	unsigned int copy_count;
	struct bpf_program *copies[PROBE_COPIES];
	struct bpf_link *links[PROBE_COPIES];
	/* If not 0, the one copy is attached through a perf event on the tracepoint with this id.
	 */
	uint64_t perf_id;
	int perf_fd; /* or -1 */
};

/* Finds a tracepoint's id and opens the perf event. False if tracetop may not do both. */
bool bpf_probe_use_perf(struct bpf_probe *probe, const char *system_and_name);

/* False, with errno set, if some copy could not be attached. */
bool bpf_probe_attach(struct bpf_probe *probe);
void bpf_probe_detach(struct bpf_probe *probe);

/* How often the kernel has skipped the first copy. Any thread. */
uint64_t bpf_probe_misses(const struct bpf_probe *probe);

/*
 * An fd that runs a task iterator's program as it is read: over one thread, over one process, or
 * over all if both local ids are 0 or the kernel is older than 6.1. Any thread. -1 on failure.
 */
int bpf_open_task_iterator(int program_fd, int32_t pid, int32_t tid);
