/* SPDX-License-Identifier: MIT */
#include "core/finding_trigger.h"

#include "base/clock.h"

/* One that goes on for hours would otherwise push its own start out of --record-size. */
#define FOLLOW_NS (10 * NS_PER_S)

struct followed_finding {
	uint64_t id;
	uint64_t first_seen_ns;
};

struct finding_trigger {
	char *const *kinds;
	GArray *followed; /* struct followed_finding: those of the last interval */
};

struct finding_trigger *finding_trigger_new(char *const *kinds)
{
	struct finding_trigger *trigger = g_new(struct finding_trigger, 1);

	trigger->kinds = kinds;
	trigger->followed = g_array_new(FALSE, FALSE, sizeof(struct followed_finding));
	return trigger;
}

void finding_trigger_free(struct finding_trigger *trigger)
{
	if (trigger)
		g_array_unref(trigger->followed);
	g_free(trigger);
}

static uint64_t first_seen_ns(const GArray *followed, uint64_t id, uint64_t now_ns)
{
	for (guint i = 0; i < followed->len; i++)
		if (g_array_index(followed, struct followed_finding, i).id == id)
			return g_array_index(followed, struct followed_finding, i).first_seen_ns;
	return now_ns;
}

void finding_trigger_examine(struct finding_trigger *trigger, const struct snapshot *interval,
			     struct recorder *recorder)
{
	GArray *followed = g_array_new(FALSE, FALSE, sizeof(struct followed_finding));
	uint64_t from_ns = UINT64_MAX, until_ns = 0;
	const char *worst_kind = NULL;

	for (uint32_t i = 0; i < interval->finding_count; i++) {
		const struct finding *finding = &interval->findings[i];
		struct followed_finding seen = {
			finding->id, first_seen_ns(trigger->followed, finding->id, interval->end_ns)
		};

		if (!g_strv_contains((const char *const *)trigger->kinds, finding->kind))
			continue;
		g_array_append_val(followed, seen);
		if (interval->end_ns - seen.first_seen_ns > FOLLOW_NS)
			continue;
		from_ns = MIN(from_ns, finding->start_ns);
		until_ns = MAX(until_ns, finding->start_ns + finding->duration_ns);
		worst_kind = worst_kind ?: finding->kind;
	}
	g_array_unref(trigger->followed);
	trigger->followed = followed;
	if (worst_kind)
		recorder_trigger_on_finding(recorder, worst_kind, from_ns, until_ns - from_ns);
}
