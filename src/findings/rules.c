/* SPDX-License-Identifier: MIT */
#include "findings/rules.h"

GPtrArray *finding_rules(void)
{
	static const struct finding_rule *const groups[] = {
		wait_rules, lock_rules,	   net_rules,	 starvation_rules, thread_rules,
		code_rules, failure_rules, memory_rules, machine_rules,	   disk_rules
	};
	GPtrArray *rules = g_ptr_array_new();

	for (size_t i = 0; i < G_N_ELEMENTS(groups); i++)
		for (const struct finding_rule *rule = groups[i]; rule->kind; rule++)
			g_ptr_array_add(rules, (void *)rule);
	return rules;
}

struct units_text finding_rule_threshold(const struct finding_rule *rule)
{
	bool in_seconds = rule->threshold_ns % NS_PER_S == 0;
	struct units_text out = { "" };

	if (rule->threshold_count)
		g_snprintf(out.text, sizeof(out.text), "%" G_GUINT64_FORMAT, rule->threshold_count);
	else if (rule->threshold_percent)
		g_snprintf(out.text, sizeof(out.text), "%u%%", rule->threshold_percent);
	else if (rule->threshold_ns)
		g_snprintf(out.text, sizeof(out.text), "%g %s",
			   (double)rule->threshold_ns / (in_seconds ? 1e9 : 1e6),
			   in_seconds ? "s" : "ms");
	return out;
}

char *finding_rule_help(const struct finding_rule *rule)
{
	GString *help = g_string_new(rule->help);

	g_string_replace(help, "{}", finding_rule_threshold(rule).text, 0);
	return g_string_free(help, false);
}

unsigned int finding_percent(const struct finding_ctx *ctx, uint64_t ns)
{
	return (unsigned int)(100.0 * (double)ns / (double)MAX(ctx->length_ns, 1) + 0.5);
}
