/* SPDX-License-Identifier: MIT */
/* Loads the probes into the kernel and controls them. Closing its fds leaves nothing behind. */
#pragma once

#include "base/error.h"
#include "ingest/bpf/records.h"
#include "ingest/source.h"

struct probes {
	uint32_t cpu_count; /* the possible ones */
	uint64_t ring_bytes;
	uint32_t chunks_per_ring;
	uint32_t tag_cookie;
	struct control *controls; /* by CPU */
	struct chunk *chunks;
	uint32_t capabilities; /* with the syscall probes attached */
	bool namespaced;
	int64_t clock_offset_ns; /* from the kernel's clock to that of tracetop's time namespace */

	struct probes_bpf *object;
	struct bpf_link *syscall_links[2];
	GPtrArray *links;
	struct bpf_link *listing_link;
};

/* Attaches all but the syscall probes. The rings stay off. */
struct probes *probes_load(const struct source_config *config, GError **error);
void probes_free(struct probes *probes);

bool probes_trace_syscalls(struct probes *probes, bool on);
/* Makes an interrupted ring resume now, if it has room and its CPU is online. */
void probes_nudge(const struct probes *probes, uint32_t cpu);
void probes_watch(struct probes *probes, int32_t local_tid);
/* How often a probe has been skipped because it was running already. */
uint64_t probes_misses(const struct probes *probes);

/* An fd from which to read a thread_record_tail for every thread or the watched one; negative if
 * none. */
int probes_open_listing(struct probes *probes, bool watched_only);
