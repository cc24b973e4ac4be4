/* SPDX-License-Identifier: MIT */
/*
 * Converts the times of UST events from other time namespaces to tracetop's clock. A worker finds
 * each namespace's offset in /proc. Until it has, and if no process is left in the namespace, the
 * offset is estimated from when events were read. The UST source owns it, on the capture thread.
 */
#pragma once

#include "base/intmap.h"
#include "base/worker.h"
#include "ingest/perf/time_namespace.h"

struct ust_clocks {
	struct time_namespace own;
	struct intmap offsets; /* by the namespace's inode number */
	struct worker worker;
	bool started; /* when the first other namespace is seen */
	uint64_t waited_ns;
	bool estimated; /* some namespace's offset could not be found */
};

/* Reads /proc. */
void ust_clocks_init(struct ust_clocks *clocks);
void ust_clocks_clear(struct ust_clocks *clocks);
/* Takes the offsets that the worker has found. */
void ust_clocks_poll(struct ust_clocks *clocks);

/* Converts the time of an event from process `pid` in namespace `inode`, read at `read_ns`. An
 * estimate errs on the late side, so it is limited to `latest_ns`. */
uint64_t ust_clocks_convert(struct ust_clocks *clocks, uint32_t inode, int32_t pid,
			    uint64_t time_ns, uint64_t read_ns, uint64_t latest_ns);
