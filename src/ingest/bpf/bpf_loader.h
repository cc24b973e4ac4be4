/* SPDX-License-Identifier: MIT */
/*
 * Loads the probes into the kernel, and controls them. The loader owns their file descriptors and
 * the mappings of the rings; nothing is pinned, so nothing outlives the process. The BPF source
 * opens and closes it on the main thread. In between, each function says which thread calls it.
 */
#pragma once

#include "ingest/bpf/bpf_ring_reader.h"

struct bpf_map;
struct bpf_program;

struct bpf_loader {
	struct bpf_rings rings;
	uint32_t capabilities; /* with the syscall probes attached */
	bool has_backups;
	bool runs_hooks; /* as in probe_settings */
	char *refused; /* the programs that the kernel would not take, as a list to show; or NULL */
	struct probe_globals *globals; /* mapped from the kernel */

	struct probes_bpf *object;
	GArray *probes; /* of struct bpf_probe */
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

/* ---- Any thread. A name is that of a function or a map in the BPF code. ---- */

/* NULL if the program was left out. */
struct bpf_program *bpf_loader_program(const struct bpf_loader *loader, const char *name);
struct bpf_map *bpf_loader_map(const struct bpf_loader *loader, const char *name);
/* An fd that runs the iterator as it is read. -1 with errno set, to ENOENT if it was left out. */
int bpf_loader_open_iterator(const struct bpf_loader *loader, const char *name);
