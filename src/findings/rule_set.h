/* SPDX-License-Identifier: MIT */
/*
 * The rules with the user's changes: thresholds, and kinds that are muted. The settings own a set
 * and fill it in before the capture starts. After that any thread may read it.
 */
#pragma once

#include "base/error.h"
#include "findings/rules.h"

struct rule_set {
	guint count;
	struct finding_rule *rules; /* in the order of finding_rules() */
	uint64_t muted; /* a bit for each of them */
};

/* Every rule, with its default threshold. */
struct rule_set *rule_set_new(void);
void rule_set_free(struct rule_set *set);

/* These fail with an ERROR_USAGE that says what to write. A kind may have '_' for '-'. */
struct finding_rule *rule_set_find(const struct rule_set *set, const char *kind, GError **error);
bool rule_set_mute(struct rule_set *set, const char *kind, GError **error);
/* `text` is a time, a percentage or a count, as the rule's own threshold is. */
bool rule_set_threshold(struct rule_set *set, const char *kind, const char *text, GError **error);
