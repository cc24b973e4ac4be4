/* SPDX-License-Identifier: MIT */
/*
 * One cpu-clock perf event on each CPU. With a BPF program, that program takes the samples; without
 * one, perf copies the stacks itself. Either way the events' rings carry perf's side-band records,
 * which say what each process has mapped. It is opened on the main thread, and then belongs to the
 * stack namer's worker.
 */
#pragma once

#include "base/error.h"
#include "ingest/stacks/stack_record.h"
#include "symbols/unwinder.h"

struct cpu_sampler;

/* `program_fd` is -1 if there is no BPF program. */
struct cpu_sampler *cpu_sampler_open(uint32_t cpu_count, uint32_t period_ns, int program_fd,
				     GError **error);
void cpu_sampler_close(struct cpu_sampler *sampler);

/*
 * Empties the rings. It tells the unwinder of the changes, and appends perf's samples to `copies`,
 * each a struct stack_copy for g_free(). Returns how many samples were lost.
 */
uint64_t cpu_sampler_read(struct cpu_sampler *sampler, struct unwinder *unwinder, GQueue *copies);

/* Closes the events of all CPUs for good. */
void cpu_sampler_detach(struct cpu_sampler *sampler);
/* Opens the events of CPUs that have come online, or come back. Call it every few seconds. */
void cpu_sampler_follow_hotplug(struct cpu_sampler *sampler);
