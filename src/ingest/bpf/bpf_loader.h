/* SPDX-License-Identifier: MIT */
/*
 * Loads the probes into the kernel, and controls them. The loader owns their file descriptors and
 * the mappings of the rings; nothing is pinned, so nothing outlives the process. The BPF source
 * opens it on the main thread and then uses it on the capture thread.
 */
#pragma once

#include "ingest/bpf/bpf_ring_reader.h"

struct bpf_loader {
	struct bpf_rings rings;
	uint32_t capabilities; /* with the syscall probes attached */

	struct probes_bpf *object;
	struct bpf_link *syscall_links[2];
	GPtrArray *links;
	struct bpf_link *listing_link;
};

/* Attaches all but the syscall probes. The rings stay off. */
struct bpf_loader *bpf_loader_open(const struct source_config *config, GError **error);
void bpf_loader_close(struct bpf_loader *loader);

/* Attaches or detaches the syscall probes. Returns whether they are attached. */
bool bpf_loader_trace_syscalls(struct bpf_loader *loader, bool on);
/* Makes an interrupted ring resume now, if it has room and its CPU is online. */
void bpf_loader_resume_ring(const struct bpf_loader *loader, uint32_t cpu);
/* Chooses the one thread whose stacks are taken; 0 for none. */
void bpf_loader_watch(struct bpf_loader *loader, int32_t local_tid);
/* How often the kernel has skipped a probe because that probe was already running on the CPU. */
uint64_t bpf_loader_misses(const struct bpf_loader *loader);

/* An fd that gives a task_info_record for every thread, or for the watched one. Negative on
 * failure. */
int bpf_loader_open_listing(struct bpf_loader *loader, bool watched_only);
