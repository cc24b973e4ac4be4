/* SPDX-License-Identifier: MIT */
#include "views/report/finding_metrics.h"

#include <string.h>

#include "findings/findings.h"
#include "findings/rules.h"

/* A finding that goes on can be outranked by others of its kind, and show again later. */
#define REMEMBERED_REPORTS 64

struct counted_finding {
	uint64_t id;
	uint64_t start_ns;
	uint64_t lost_ns;
	uint64_t report; /* the last that had it */
};

struct finding_metrics {
	GPtrArray *rules;
	struct kind_figures *kinds; /* one for each rule */
	GHashTable *counted; /* struct counted_finding, by its id */
	uint64_t reports;
};

struct finding_metrics *finding_metrics_new(void)
{
	struct finding_metrics *metrics = g_new0(struct finding_metrics, 1);

	metrics->rules = finding_rules();
	metrics->kinds = g_new0(struct kind_figures, metrics->rules->len);
	for (guint i = 0; i < metrics->rules->len; i++)
		metrics->kinds[i].name =
			((const struct finding_rule *)metrics->rules->pdata[i])->kind;
	metrics->counted = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
	return metrics;
}

void finding_metrics_free(struct finding_metrics *metrics)
{
	if (!metrics)
		return;
	g_hash_table_unref(metrics->counted);
	g_ptr_array_unref(metrics->rules);
	g_free(metrics->kinds);
	g_free(metrics);
}

/* One that goes on keeps its id and its start, and its lost time includes the earlier intervals. */
static void count_finding(struct finding_metrics *metrics, struct kind_figures *kind,
			  const struct finding *finding)
{
	struct counted_finding *counted = g_hash_table_lookup(metrics->counted, &finding->id);

	if (!counted || finding->start_ns > counted->start_ns) {
		counted = g_new0(struct counted_finding, 1);
		counted->id = finding->id;
		g_hash_table_replace(metrics->counted, &counted->id, counted);
		kind->figures[FINDINGS_BEGUN]++;
	}
	if (!finding->merely_busy && finding->lost_ns > counted->lost_ns) {
		kind->figures[FINDINGS_LOST_SECONDS] +=
			(double)(finding->lost_ns - counted->lost_ns) / NS_PER_S;
		counted->lost_ns = finding->lost_ns;
	}
	counted->start_ns = finding->start_ns;
	counted->report = metrics->reports;
}

static gboolean is_forgotten(G_GNUC_UNUSED void *id, void *counted, void *metrics)
{
	return ((struct counted_finding *)counted)->report + REMEMBERED_REPORTS <
	       ((struct finding_metrics *)metrics)->reports;
}

void finding_metrics_add(struct finding_metrics *metrics, const struct snapshot *snapshot)
{
	metrics->reports++;
	for (guint index = 0; index < metrics->rules->len; index++) {
		struct kind_figures *kind = &metrics->kinds[index];

		kind->known = findings_could_check(snapshot, metrics->rules, index);
		kind->figures[FINDINGS_ACTIVE] = 0;
		for (uint32_t i = 0; i < snapshot->finding_count; i++) {
			const struct finding *finding = &snapshot->findings[i];

			if (strcmp(finding->kind, kind->name) != 0)
				continue;
			kind->known = true;
			kind->figures[FINDINGS_ACTIVE] += !snapshot->cumulative || finding->ongoing;
			count_finding(metrics, kind, finding);
		}
	}
	g_hash_table_foreach_remove(metrics->counted, is_forgotten, metrics);
}

const struct kind_figures *finding_metrics_at(const struct finding_metrics *metrics, guint index)
{
	return index < metrics->rules->len ? &metrics->kinds[index] : NULL;
}
