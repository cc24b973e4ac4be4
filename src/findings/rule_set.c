/* SPDX-License-Identifier: MIT */
#include "findings/rule_set.h"

#include <string.h>

/* A share of several threads' time, or of several CPUs, can pass 100%. */
#define PERCENT_LIMIT 100000

struct rule_set *rule_set_new(void)
{
	g_autoptr(GPtrArray) rules = finding_rules();
	struct rule_set *set = g_new0(struct rule_set, 1);

	g_assert(rules->len <= 8 * sizeof(set->muted));
	set->count = rules->len;
	set->rules = g_new(struct finding_rule, rules->len);
	for (guint i = 0; i < rules->len; i++)
		set->rules[i] = *(const struct finding_rule *)rules->pdata[i];
	return set;
}

void rule_set_free(struct rule_set *set)
{
	if (set)
		g_free(set->rules);
	g_free(set);
}

struct finding_rule *rule_set_find(const struct rule_set *set, const char *kind, GError **error)
{
	g_autofree char *name = g_strdelimit(g_ascii_strdown(kind, -1), "_", '-');
	g_autoptr(GString) kinds = g_string_new(NULL);

	for (guint i = 0; i < set->count; i++) {
		if (!strcmp(set->rules[i].kind, name))
			return &set->rules[i];
		g_string_append_printf(kinds, "%s%s", i ? ", " : "", set->rules[i].kind);
	}
	g_set_error(error, TRACETOP_ERROR, ERROR_USAGE,
		    "'%s' is no kind of finding; the kinds are %s", kind, kinds->str);
	return NULL;
}

bool rule_set_mute(struct rule_set *set, const char *kind, GError **error)
{
	const struct finding_rule *rule = rule_set_find(set, kind, error);

	if (rule)
		set->muted |= UINT64_C(1) << (rule - set->rules);
	return rule;
}

static bool parse_threshold(struct finding_rule *rule, char *text)
{
	uint64_t number;

	if (rule->threshold_ns) {
		/* With no unit, 500 could as well be meant as milliseconds. */
		if (g_ascii_isdigit(text[strlen(text) - 1]))
			return false;
		return units_parse_time(text, &rule->threshold_ns) && rule->threshold_ns;
	}
	if (rule->threshold_count)
		return g_ascii_string_to_unsigned(text, 10, 1, UINT32_MAX, &rule->threshold_count,
						  NULL);
	if (g_str_has_suffix(text, "%"))
		text[strlen(text) - 1] = '\0';
	if (!g_ascii_string_to_unsigned(g_strchomp(text), 10, 1, PERCENT_LIMIT, &number, NULL))
		return false;
	rule->threshold_percent = number;
	return true;
}

bool rule_set_threshold(struct rule_set *set, const char *kind, const char *text, GError **error)
{
	struct finding_rule *rule = rule_set_find(set, kind, error);

	if (!rule)
		return false;

	struct units_text usual = finding_rule_threshold(rule);
	const char *form = rule->threshold_ns	   ? "a time with its unit"
			   : rule->threshold_count ? "a whole number"
						   : "a whole percentage";
	g_autofree char *copy = g_strdup(text);

	if (!*usual.text)
		return error_set(error, ERROR_USAGE,
				 "%s has no threshold; to silence it, write mute=%s", rule->kind,
				 rule->kind);
	if (!*copy || !parse_threshold(rule, copy))
		return error_set(
			error, ERROR_USAGE,
			"'%s' is no threshold of %s; write %s above 0, such as %s, or mute=%s",
			text, rule->kind, form, usual.text, rule->kind);
	return true;
}
