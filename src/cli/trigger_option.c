/* SPDX-License-Identifier: MIT */
#include "cli/trigger_option.h"

#include <string.h>

#define ANY_FINDING "findings"
#define LONGEST_STALL_NS (3600 * NS_PER_S * 24 * 7)

static bool is_muted(const struct rule_set *rules, const struct finding_rule *rule)
{
	return rules->muted >> (rule - rules->rules) & 1;
}

static bool take_stall_time(const char *word, uint64_t *ns, GError **error)
{
	if (units_parse_time(word, ns) && *ns >= NS_PER_MS && *ns <= LONGEST_STALL_NS)
		return true;
	return error_set(error, ERROR_USAGE,
			 "'%s' is not a time from 1 ms to 168h, such as 50ms or 2s", word);
}

static bool take_kind(const char *word, const struct rule_set *rules, GPtrArray *kinds,
		      GError **error)
{
	const struct finding_rule *rule = rule_set_find(rules, word, error);

	if (!rule)
		return false;
	if (is_muted(rules, rule))
		return error_set(error, ERROR_USAGE, "%s is muted in the settings", rule->kind);
	g_ptr_array_add(kinds, g_strdup(rule->kind));
	return true;
}

/* A thread that is merely busy, or tracetop's own loss, is no incident to record. */
static void take_every_kind(const struct rule_set *rules, GPtrArray *kinds)
{
	for (guint i = 0; i < rules->count; i++)
		if (!rules->rules[i].merely_busy &&
		    strcmp(rules->rules[i].kind, "lost-events") != 0)
			g_ptr_array_add(kinds, g_strdup(rules->rules[i].kind));
}

bool trigger_option_parse(char **values, const struct rule_set *rules,
			  struct recorder_config *config, GError **error)
{
	g_autofree char *joined = g_strjoinv(",", values);
	g_auto(GStrv) words = g_strsplit(joined, ",", -1);
	g_autoptr(GPtrArray) kinds = g_ptr_array_new_with_free_func(g_free);
	bool taken = true;

	for (char **word = words; taken && *word; word++) {
		if (!strcmp(g_strstrip(*word), ANY_FINDING))
			take_every_kind(rules, kinds);
		else if (g_ascii_isalpha(**word))
			taken = take_kind(*word, rules, kinds, error);
		else
			taken = take_stall_time(*word, &config->trigger_ns, error);
	}
	if (!taken)
		g_prefix_error(error, "--trigger: ");
	if (kinds->len) {
		g_ptr_array_add(kinds, NULL);
		config->trigger_kinds = (char **)g_ptr_array_steal(kinds, NULL);
	}
	return taken;
}
