/* SPDX-License-Identifier: MIT */
/*
 * Estimates what a live kernel source costs each CPU, and decides when its syscall probes have to
 * go and when to try them again. It only decides: the source counts the events and does the
 * detaching.
 */
#pragma once

#include "event/queue.h"
#include "ingest/source.h"

struct governor;

struct governor *governor_new(struct source_host *host, uint32_t cpu_count);
void governor_free(struct governor *governor);

/* The time of one cheap syscall now. Take it before and after attaching the syscall probes. */
double governor_time_syscall(void);
void governor_calibrate(struct governor *governor, double before_ns, double after_ns);

/* Events that a CPU has produced since the last call, lost ones included. */
void governor_count(struct governor *governor, uint32_t cpu, uint64_t syscall_events,
		    uint64_t other_events);

/* Whether syscalls should be traced from now on. Call it at each poll; it posts the notices. */
bool governor_wants_syscalls(struct governor *governor, uint64_t now_ns);
/* REQUEST_RETRY. */
void governor_retry(struct governor *governor);
/* Queues the EVENT_OVERHEAD of the time since the last one. */
void governor_sample(struct governor *governor, struct queue *queue, uint64_t time_ns);
