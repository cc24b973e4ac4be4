/* SPDX-License-Identifier: MIT */
/*
 * Lists the machine's threads through the BPF task iterator, as EVENT_THREADs. That takes long on a
 * big machine, so a worker reads them and the capture thread only queues what it has read. The BPF
 * source owns the struct, and makes these calls on the capture thread unless they say otherwise.
 */
#pragma once

#include "base/worker.h"
#include "ingest/bpf/bpf_loader.h"

struct bpf_listing {
	struct source_host *host;
	struct bpf_loader *loader;
	struct event_queue *queue;
	struct worker worker;
	bool started;

	/* The source sets these to ask for a listing of all threads, or of the watched one. */
	bool wants_all;
	bool wants_watched;

	uint64_t start_ns; /* of the listing in progress; 0 if there is none */
	uint64_t queued_ns; /* its events up to this time have been queued */
	uint64_t next_ns; /* before this, all threads are not listed again */
	bool named_syscalls[SYSCALL_IDS];
};

/* Main thread. `listing` starts as zeroes, and is to be cleared whatever the result. */
bool bpf_listing_init(struct bpf_listing *listing, struct source_host *host,
		      struct bpf_loader *loader, GError **error);
void bpf_listing_clear(struct bpf_listing *listing);
/* Main thread, before the capture starts: lists all threads without the worker. */
void bpf_listing_run_now(struct bpf_listing *listing);

/* Starts a listing, if one is wanted and due and none is in progress. */
void bpf_listing_start(struct bpf_listing *listing, uint64_t now_ns);
/* Queues what has been read. Returns the time up to which the merge may go, or UINT64_MAX. */
uint64_t bpf_listing_poll(struct bpf_listing *listing);
