/* SPDX-License-Identifier: MIT */
#include "views/compare/baseline.h"

#include <string.h>

#include "findings/findings.h"
#include "findings/rules.h"
#include "state/public/finding_log.h"
#include "views/cell.h"

#define DIGITS "0123456789"

struct baseline *baseline_new(const char *name, struct snapshot *totals)
{
	struct baseline *baseline = g_new(struct baseline, 1);

	baseline->name = g_strdup(name);
	baseline->totals = totals;
	for (size_t i = 0; i < COMPARISON_COUNT; i++)
		rate_set_init(&baseline->sets[i], &comparisons[i], totals,
			      scope_of(SCOPE_SELECTED, 0));
	return baseline;
}

void baseline_free(struct baseline *baseline)
{
	if (!baseline)
		return;
	for (size_t i = 0; i < COMPARISON_COUNT; i++)
		rate_set_clear(&baseline->sets[i]);
	snapshot_unref(baseline->totals);
	g_free(baseline->name);
	g_free(baseline);
}

/* Which of a pool's threads it was, worker-3 or worker-12, is chance. */
static bool is_same_but_for_numbers(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, DIGITS);
		b += strspn(b, DIGITS);
		if (*a != *b || !*a)
			return *a == *b;
	}
}

static const char *name_at_fault(const struct finding *finding)
{
	return finding->cause.kind == ACTOR_NONE ? finding->subject.name : finding->cause.name;
}

static bool is_same_trouble(const struct finding *a, const struct finding *b)
{
	return !strcmp(a->kind, b->kind) &&
	       is_same_but_for_numbers(name_at_fault(a), name_at_fault(b)) &&
	       (!a->function || !b->function || !strcmp(a->function, b->function));
}

static bool was_checked(const struct snapshot *totals, const char *kind)
{
	g_autoptr(GPtrArray) rules = finding_rules();

	for (guint i = 0; i < rules->len; i++)
		if (!strcmp(((const struct finding_rule *)rules->pdata[i])->kind, kind))
			return findings_could_check(totals, rules, i);
	return false;
}

bool baseline_lacks_finding(const struct baseline *baseline, const struct finding *finding)
{
	const struct snapshot *totals = baseline->totals;
	const struct finding_log *log = totals->finding_log;

	/* The totals have the worst few of each kind, and the log the most recent. */
	for (uint32_t i = 0; i < totals->finding_count; i++)
		if (is_same_trouble(&totals->findings[i], finding))
			return false;
	for (uint32_t i = 0; log && i < log->count; i++)
		if (is_same_trouble(&log->entries[i]->finding, finding))
			return false;
	return was_checked(totals, finding->kind);
}

char *baseline_describe(const struct baseline *baseline)
{
	const struct snapshot *totals = baseline->totals;

	return g_strdup_printf("Compared with %s: %s up to %s%s.", baseline->name,
			       units_time(totals->end_ns - totals->start_ns).text,
			       cell_moment(totals, totals->end_ns).text,
			       totals->incomplete ? ", in which events were lost" : "");
}
