/* SPDX-License-Identifier: MIT */
/*
 * Loads the probes into the kernel, and controls them. The loader owns their file descriptors and
 * the mappings of the rings; nothing is pinned, so nothing outlives the process. The BPF source
 * opens and closes it on the main thread. In between, each function says which thread calls it.
 */
#pragma once

#include "ingest/bpf/bpf_ring_reader.h"

struct bpf_loader {
	struct bpf_rings rings;
	uint32_t capabilities; /* with the syscall probes attached */
	bool has_backups;
	struct probe_globals *globals; /* mapped from the kernel */

	struct probes_bpf *object;
	GArray *probes; /* of struct bpf_probe */
	struct bpf_link *listing_link;
	uint64_t untraced_skips; /* atomic: skips of a probe that was being attached or detached */
};

/* Attaches all but the syscall probes. The rings stay off. */
struct bpf_loader *bpf_loader_open(const struct source_config *config, GError **error);
void bpf_loader_close(struct bpf_loader *loader);

/* The attach worker. The first returns an errno, or 0. */
int bpf_loader_attach_syscalls(struct bpf_loader *loader);
void bpf_loader_detach(struct bpf_loader *loader, bool only_syscalls);

/* Capture thread. Makes an interrupted ring resume now, if it has room and its CPU is online. */
void bpf_loader_resume_ring(const struct bpf_loader *loader, uint32_t cpu);
/*
 * Capture thread. The events so far that reached no ring, mostly since their probe was skipped.
 * With backups it is too high for as long as a thread is on its way from one copy to the next.
 */
uint64_t bpf_loader_dropped(const struct bpf_loader *loader);

/*
 * The listing worker. An fd that gives a task_info_record for every thread, or for the watched one.
 * Negative, with errno set, on failure.
 */
int bpf_loader_open_listing(struct bpf_loader *loader, bool watched_only);
