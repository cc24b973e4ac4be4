/* SPDX-License-Identifier: MIT */
/*
 * The governor estimates what tracetop costs each CPU: the probes there, plus tracetop's own
 * threads, which may run anywhere. It decides when to shed (detach) the syscall probes to stay
 * within the budget, and when to try them again. USDT and function probes are shed in the same way,
 * by their own cost alone. It reads no clock and detaches nothing itself. The source set owns it
 * and calls it on the capture thread.
 */
#pragma once

#include "ingest/source.h"

/*
 * What an event costs a real program, in units of what it costs a tight loop of getppid. Between
 * two events a server has pushed the probe out of the caches, and most syscalls are on a file.
 */
#define SYSCALL_EVENT_FACTOR 2.0
#define OTHER_EVENT_FACTOR 1.5

struct governor;

/* Both arguments must outlive it. It posts its notices to `host`. */
struct governor *governor_new(struct source_host *host, struct source_load *load);
void governor_free(struct governor *governor);

/*
 * Takes and clears the load's counts. `own_cpu_ns` is the CPU time of the process so far. Returns
 * whether syscalls should be traced from now on, and sets the host's `uprobes_shed`.
 */
bool governor_decide(struct governor *governor, uint64_t now_ns, uint64_t own_cpu_ns);
/* How soon it needs to decide again, so that a trial does not overrun; UINT64_MAX if no sooner. */
uint64_t governor_poll_in_ns(const struct governor *governor);
/* Whether the screen shows what only traced syscalls give, which has the larger budget. */
void governor_set_detail(struct governor *governor, bool shown);
/* The next decision tries whatever is shed again. */
void governor_retry(struct governor *governor);
/*
 * tracetop's cost since the last call, as a fraction of one CPU: the probes on the worst-hit CPU
 * plus the growth of `own_cpu_ns`. Negative on the first call.
 * `end_ns` is the end of an interval, not the present: after a pause, many intervals end at once.
 */
double governor_overhead(struct governor *governor, uint64_t end_ns, uint64_t own_cpu_ns);
