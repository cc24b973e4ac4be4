/* SPDX-License-Identifier: MIT */
/*
 * Decides which socket probes the traffic allows. They may take a small share of the busiest CPU,
 * and more in a burst. Beyond that the most frequent are detached, and sweeps do what they can in
 * their place. It reads no clock. The socket source owns it, on the capture thread.
 */
#pragma once

#include <stdint.h>

#include "base/socket_terms.h"

struct probe_budget {
	enum socket_coverage coverage; /* the decision */
	int64_t credit_ns;
	uint64_t charged_ns; /* the time up to which `credit_ns` is counted */
	uint64_t retry_ns; /* when all probes are tried again, while some are detached */
	uint64_t peak_segments_per_s; /* since then */
};

void probe_budget_init(struct probe_budget *budget, uint64_t now_ns);
/* `cost_ns[coverage]` is what the probes that it adds have cost one CPU since the last call. */
void probe_budget_charge(struct probe_budget *budget, const uint64_t cost_ns[COVERAGE_COUNT],
			 uint64_t now_ns);
/* What a sweep has counted. It shows when the traffic that was too dear has ebbed. */
void probe_budget_note_traffic(struct probe_budget *budget, uint64_t segments_per_s);
/* Falls to this coverage until the next trial. */
void probe_budget_shed(struct probe_budget *budget, enum socket_coverage coverage);
