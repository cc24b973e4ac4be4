/* SPDX-License-Identifier: MIT */
#include "history/log_findings.h"

#include "base/compare.h"
#include "base/intmap.h"

#define PER_KIND_IN_TOTALS 10

struct gathered_finding {
	struct logged_finding *entry;
	uint64_t file;
};

struct log_findings {
	GHashTable *gathered; /* by serial */
};

static void gathered_free(void *gathered)
{
	logged_finding_unref(((struct gathered_finding *)gathered)->entry);
	g_free(gathered);
}

struct log_findings *log_findings_new(void)
{
	struct log_findings *findings = g_new(struct log_findings, 1);

	findings->gathered =
		g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, gathered_free);
	return findings;
}

void log_findings_free(struct log_findings *findings)
{
	g_hash_table_unref(findings->gathered);
	g_free(findings);
}

void log_findings_add(struct log_findings *findings, const struct logged_finding *entry,
		      uint64_t file)
{
	struct gathered_finding *gathered = g_new(struct gathered_finding, 1);

	*gathered = (struct gathered_finding){ logged_finding_new(entry), file };
	g_hash_table_replace(findings->gathered, &gathered->entry->serial, gathered);
}

static gboolean is_before(void *serial G_GNUC_UNUSED, void *gathered, void *file)
{
	return ((struct gathered_finding *)gathered)->file < *(uint64_t *)file;
}

void log_findings_drop_before(struct log_findings *findings, uint64_t file)
{
	g_hash_table_foreach_remove(findings->gathered, is_before, &file);
}

static int worst_first(const void *a, const void *b)
{
	const struct logged_finding *x = *(void *const *)a, *y = *(void *const *)b;

	return LARGER_FIRST(!x->finding.merely_busy, !y->finding.merely_busy)
		       ?: LARGER_FIRST(x->finding.lost_ns, y->finding.lost_ns)
		       ?: LARGER_FIRST(x->serial, y->serial);
}

static int newest_first(const void *a, const void *b)
{
	const struct logged_finding *x = *(void *const *)a, *y = *(void *const *)b;

	return LARGER_FIRST(x->last_ns, y->last_ns) ?: worst_first(a, b);
}

/* Copies that the caller may change. */
static GPtrArray *copy_entries(const struct log_findings *findings, const struct time_extent *part,
			       uint64_t end_ns)
{
	GPtrArray *entries = g_ptr_array_new_with_free_func(logged_finding_unref);
	GHashTableIter iter;
	void *value;

	g_hash_table_iter_init(&iter, findings->gathered);
	while (g_hash_table_iter_next(&iter, NULL, &value)) {
		const struct logged_finding *entry = ((struct gathered_finding *)value)->entry;

		if (entry->last_ns <= part->start_ns || entry->finding.start_ns >= part->end_ns)
			continue;

		struct logged_finding *copy = logged_finding_new(entry);

		copy->finding.ongoing &= entry->last_ns == end_ns;
		g_ptr_array_add(entries, copy);
	}
	return entries;
}

struct finding_log *log_findings_list(const struct log_findings *findings,
				      const struct time_extent *part, uint64_t end_ns)
{
	g_autoptr(GPtrArray) entries = copy_entries(findings, part, end_ns);

	g_ptr_array_sort(entries, worst_first);
	g_ptr_array_set_size(entries, (gint)MIN(entries->len, STORED_FINDING_LIMIT));
	g_ptr_array_sort(entries, newest_first);
	return finding_log_new((struct logged_finding **)entries->pdata, entries->len);
}

void log_findings_add_interval(struct log_findings *findings, const struct snapshot *interval,
			       uint64_t start_ns)
{
	for (uint32_t i = 0; i < interval->finding_count; i++) {
		const struct logged_finding *logged =
			finding_log_entry_of(interval, &interval->findings[i]);

		if (!logged)
			continue;

		struct logged_finding entry = *logged;

		/* Its worst moment is not a part of these totals. */
		if (entry.worst_ns <= start_ns)
			entry.finding = interval->findings[i];
		log_findings_add(findings, &entry, 0);
	}
}

/* Adds each later episode of a finding to its first in the array, and removes it. */
static void merge_episodes(GPtrArray *entries)
{
	struct intmap by_id = { 0 };

	for (guint i = 0; i < entries->len;) {
		const struct finding *episode =
			&((struct logged_finding *)entries->pdata[i])->finding;
		struct finding *worst = intmap_get(&by_id, episode->id);

		if (!worst) {
			intmap_put(&by_id, episode->id, (void *)episode);
			i++;
			continue;
		}
		worst->lost_ns += episode->lost_ns;
		worst->victims = MAX(worst->victims, episode->victims);
		worst->ongoing |= episode->ongoing;
		g_ptr_array_remove_index(entries, i);
	}
	intmap_clear(&by_id, NULL);
}

static int most_severe_first(const void *a, const void *b)
{
	const struct logged_finding *x = *(void *const *)a, *y = *(void *const *)b;

	return LARGER_FIRST(x->severity, y->severity) ?: worst_first(a, b);
}

void log_findings_summarize(const struct log_findings *findings, struct snapshot *totals)
{
	g_autoptr(GPtrArray) entries = copy_entries(
		findings, &(struct time_extent){ .end_ns = UINT64_MAX }, totals->end_ns);
	g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);

	g_ptr_array_sort(entries, most_severe_first);
	merge_episodes(entries);
	g_ptr_array_sort(entries, worst_first);
	totals->findings = g_new(struct finding, entries->len);
	for (guint i = 0; i < entries->len; i++) {
		const struct finding *finding =
			&((struct logged_finding *)entries->pdata[i])->finding;
		guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, finding->kind));

		if (count == PER_KIND_IN_TOTALS) {
			totals->left_out[LEFT_OUT_FINDINGS]++;
			continue;
		}
		g_hash_table_insert(counts, (char *)finding->kind, GUINT_TO_POINTER(count + 1));
		finding_hold(finding);
		totals->findings[totals->finding_count++] = *finding;
	}
}
