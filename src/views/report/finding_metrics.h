/* SPDX-License-Identifier: MIT */
/*
 * Counts findings by kind over a run of reports, for Prometheus. The kinds are a fixed list, so the
 * series are bounded. format_prometheus.c owns it, on the main thread.
 */
#pragma once

#include "state/public/snapshot.h"

enum finding_figure {
	FINDINGS_BEGUN,
	FINDINGS_ACTIVE,
	FINDINGS_LOST_SECONDS,
	FINDING_FIGURE_COUNT
};

struct kind_figures {
	const char *name;
	bool known; /* the newest report could be checked for this kind, or had one */
	double figures[FINDING_FIGURE_COUNT];
};

struct finding_metrics;

struct finding_metrics *finding_metrics_new(void);
void finding_metrics_free(struct finding_metrics *metrics);

/* Takes each interval in turn, or the totals once. */
void finding_metrics_add(struct finding_metrics *metrics, const struct snapshot *snapshot);
/* NULL past the last kind. */
const struct kind_figures *finding_metrics_at(const struct finding_metrics *metrics, guint index);
