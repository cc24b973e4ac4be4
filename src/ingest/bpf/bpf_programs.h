/* SPDX-License-Identifier: MIT */
/*
 * Chooses the programs of the BPF object that suit this kernel, and remembers those that it has
 * refused, so that the loader can try again without them. The loader owns the struct, and uses it
 * on the main thread while it opens.
 *
 * A probe is known by its name: that of its tracepoint, with "__" and a topic after it for an
 * EXTRA_PROBE. Any other program is known by the name of its function.
 */
#pragma once

#include "ingest/bpf/bpf_kernel.h"
#include "ingest/source.h"

struct bpf_object;

struct bpf_programs {
	const struct bpf_kernel *kernel;
	const struct source_config *config;
	GPtrArray *refused; /* names */
	bool refused_hooks; /* see probe_settings.runs_hooks */
};

/* Sets which programs libbpf loads, and lists the struct bpf_probes. Returns their capabilities. */
uint32_t bpf_programs_choose(const struct bpf_programs *programs, struct bpf_object *object,
			     GArray *probes);

/* Makes libbpf silent unless TRACETOP_DEBUG is set, and notes which program it complains of. */
void bpf_programs_watch_libbpf(void);
/* After a failed load: leaves out what the kernel refused. False if a capture needs that. */
bool bpf_programs_drop_refused(struct bpf_programs *programs, const struct bpf_object *object);
/* Leaves out a probe that could not be attached. False if a capture needs it. */
bool bpf_programs_drop(struct bpf_programs *programs, const char *name);
/* The capabilities that are lost without this probe. */
uint32_t bpf_programs_capabilities_of(const char *name);

/*
 * For opening any object. They keep libbpf from searching the modules' BTF for a type that this
 * kernel lacks, which is slow, and before libbpf 1.3 fails the load without CAP_SYS_ADMIN.
 */
const struct bpf_object_open_opts *bpf_programs_open_options(void);
