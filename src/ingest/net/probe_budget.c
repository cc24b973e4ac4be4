/* SPDX-License-Identifier: MIT */
#include "ingest/net/probe_budget.h"

#include <glib.h>

#include "base/clock.h"

/* The probes may take one part in so many of a CPU. */
#define SHARE 250
#define BURST_NS ((int64_t)(25 * NS_PER_MS))
#define RETRY_NS (5 * NS_PER_S)
/* Less TCP traffic than this is not what made the probes dear. */
#define BUSY_SEGMENTS_PER_S 2000
#define EBB_FACTOR 4

void probe_budget_init(struct probe_budget *budget, uint64_t now_ns)
{
	*budget = (struct probe_budget){ .coverage = COVERAGE_PACKETS,
					 .credit_ns = BURST_NS,
					 .charged_ns = now_ns };
}

void probe_budget_shed(struct probe_budget *budget, enum socket_coverage coverage)
{
	budget->coverage = coverage;
	budget->credit_ns = 0;
	budget->retry_ns = budget->charged_ns + RETRY_NS;
	budget->peak_segments_per_s = 0;
}

void probe_budget_charge(struct probe_budget *budget, const uint64_t cost_ns[COVERAGE_COUNT],
			 uint64_t now_ns)
{
	uint64_t earned_ns = (now_ns - budget->charged_ns) / SHARE, spent_ns = 0;
	enum socket_coverage affordable = COVERAGE_SWEEPS;

	for (enum socket_coverage each = COVERAGE_SWEEPS; each < COVERAGE_COUNT; each++) {
		spent_ns += cost_ns[each];
		if (spent_ns <= earned_ns && each <= budget->coverage)
			affordable = each;
	}
	budget->charged_ns = now_ns;
	budget->credit_ns =
		MIN(budget->credit_ns + (int64_t)earned_ns - (int64_t)spent_ns, BURST_NS);
	if (budget->credit_ns < 0) {
		probe_budget_shed(budget, affordable);
	} else if (budget->coverage < COVERAGE_PACKETS && now_ns >= budget->retry_ns) {
		/* With no credit, the trial ends at the next call if the traffic is as it was. */
		budget->coverage = COVERAGE_PACKETS;
		budget->credit_ns = 0;
	}
}

void probe_budget_note_traffic(struct probe_budget *budget, uint64_t segments_per_s)
{
	budget->peak_segments_per_s = MAX(budget->peak_segments_per_s, segments_per_s);
	if (budget->peak_segments_per_s >= BUSY_SEGMENTS_PER_S &&
	    segments_per_s < budget->peak_segments_per_s / EBB_FACTOR)
		budget->retry_ns = 0;
}
