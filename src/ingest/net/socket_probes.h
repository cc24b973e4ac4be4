/* SPDX-License-Identifier: MIT */
/*
 * Loads the socket probes (sockets.bpf.c) into the kernel, and reads their records. The socket
 * sweeper owns them. It opens and attaches them on the main thread, and then leaves every call to
 * its worker. Any thread may read `shared`, and the capture thread uses `wakeup`.
 */
#pragma once

#include <stdint.h>

#include "ingest/bpf/wakeup_listener.h"
#include "ingest/net/socket_record.h"

/* The record has a name only if its `name_length` is not 0. */
typedef void socket_record_sink(void *context, const struct named_socket_record *record);

struct socket_probes {
	struct sockets_bpf *object;
	struct socket_globals *shared; /* mapped from the kernel */
	struct ring_buffer *ring;
	struct wakeup_listener wakeup;
	socket_record_sink *sink;
	void *context;
};

/* Those that return an int give an errno, or 0. `probes` starts as zeroes, and must be closed. */
int socket_probes_open(struct socket_probes *probes, socket_record_sink *sink, void *context);
void socket_probes_close(struct socket_probes *probes);

/* Attaches the sweep, and all probes. */
int socket_probes_attach(struct socket_probes *probes);
/* Attaches and detaches probes. After a failure, shared->coverage is what has been reached. */
int socket_probes_cover(struct socket_probes *probes, enum socket_coverage coverage);

/* These give the sink what the probes have written, and a record for every open socket. */
void socket_probes_drain(struct socket_probes *probes);
int socket_probes_sweep(struct socket_probes *probes);
/* Sweeps the descriptors of one thread, for another sink. Before Linux 6.1 it sweeps all. */
int socket_probes_sweep_thread(struct socket_probes *probes, int32_t local_tid,
			       socket_record_sink *sink, void *context);
