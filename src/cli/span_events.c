/* SPDX-License-Identifier: MIT */
#include "cli/span_events.h"

#include "base/patterns.h"
#include "base/span_spec.h"
#include "base/usdt_spec.h"
#include "cli/presets.h"

/* The list that the name belongs in, or NULL if one has it already. */
static char ***list_for(struct source_config *sources, const char *name, const GPtrArray *presets,
			bool prefers_usdt)
{
	static char *kernel_systems[] = { "sched:*", "syscalls:*", "raw_syscalls:*",
					  "irq:*",   "block:*",	   NULL };

	if (patterns_match(sources->kernel_events, name, false) ||
	    patterns_match(sources->ust_events, name, false) ||
	    usdt_specs_match(sources->usdt_events, name, false))
		return NULL;
	if (patterns_choose(kernel_systems, name))
		return &sources->kernel_events;
	if ((prefers_usdt || presets_know_provider(presets, name)) &&
	    usdt_spec_parse(name, NULL, NULL))
		return &sources->usdt_events;
	return &sources->ust_events;
}

void span_events_capture(struct source_config *sources, char **spans, const GPtrArray *presets,
			 bool prefers_usdt)
{
	for (; spans && *spans; spans++) {
		if (span_is_function(*spans)) {
			patterns_add(&sources->probed_functions, *spans);
			continue;
		}

		g_auto(GStrv) names = g_strsplit(*spans, ",", 2);

		for (char **name = names; *name; name++) {
			char ***list = list_for(sources, *name, presets, prefers_usdt);

			if (list)
				patterns_add(list, *name);
		}
	}
}
