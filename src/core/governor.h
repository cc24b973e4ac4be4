/* SPDX-License-Identifier: MIT */
/*
 * The governor estimates what the kernel source's probes cost each CPU. It decides when to shed
 * (detach) the syscall probes, to stay within --max-overhead, and when to try them again. It reads
 * no clock and detaches nothing itself. The source set owns it and calls it on the capture thread.
 */
#pragma once

#include "ingest/source.h"

struct governor;

/* Both arguments must outlive it. It posts its notices to `host`. */
struct governor *governor_new(struct source_host *host, struct source_load *load);
void governor_free(struct governor *governor);

/* Takes and clears the load's counts. Returns whether syscalls should be traced from now on. */
bool governor_decide(struct governor *governor, uint64_t now_ns);
/* If syscalls are shed, the next decision tries them again. */
void governor_retry(struct governor *governor);
/*
 * tracetop's cost since the last call, as a fraction of one CPU: the probes on the worst-hit CPU
 * plus the growth of `own_cpu_ns`, the CPU time of the process. Negative on the first call.
 * `end_ns` is the end of an interval, not the present: after a pause, many intervals end at once.
 */
double governor_overhead(struct governor *governor, uint64_t end_ns, uint64_t own_cpu_ns);
