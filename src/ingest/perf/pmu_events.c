/* SPDX-License-Identifier: MIT */
#include "ingest/perf/pmu_events.h"

#include <string.h>

#define SOFT(name)                                       \
	{                                                \
		PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name \
	}
#define HARD(name)                                       \
	{                                                \
		PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name \
	}

static const struct {
	const char *name;
	const char *alias;
	struct pmu_event kind;
} counters[] = {
	{ "page-faults", "faults", SOFT(PAGE_FAULTS) },
	{ "minor-faults", NULL, SOFT(PAGE_FAULTS_MIN) },
	{ "major-faults", NULL, SOFT(PAGE_FAULTS_MAJ) },
	{ "context-switches", "cs", SOFT(CONTEXT_SWITCHES) },
	{ "cpu-migrations", "migrations", SOFT(CPU_MIGRATIONS) },
	{ "alignment-faults", NULL, SOFT(ALIGNMENT_FAULTS) },
	{ "emulation-faults", NULL, SOFT(EMULATION_FAULTS) },
	{ "cpu-clock", NULL, SOFT(CPU_CLOCK) },
	/* cpu-clock is charged to the outgoing thread at each switch, which makes it task-clock. */
	{ "task-clock", NULL, SOFT(CPU_CLOCK) },
	{ "cycles", "cpu-cycles", HARD(CPU_CYCLES) },
	{ "instructions", NULL, HARD(INSTRUCTIONS) },
	{ "cache-references", NULL, HARD(CACHE_REFERENCES) },
	{ "cache-misses", NULL, HARD(CACHE_MISSES) },
	{ "branches", "branch-instructions", HARD(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", NULL, HARD(BRANCH_MISSES) },
	{ "bus-cycles", NULL, HARD(BUS_CYCLES) },
	{ "ref-cycles", NULL, HARD(REF_CPU_CYCLES) },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", HARD(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", "idle-cycles-backend", HARD(STALLED_CYCLES_BACKEND) },
};

/* In the order of the kernel's numbers: caches, then operations with their two results. */
static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
				      "iTLB",	   "branch",	"node" };
static const char *const accesses[][2] = {
	{ "loads", "load-misses" },
	{ "stores", "store-misses" },
	{ "prefetches", "prefetch-misses" },
};

static bool parse_cache(const char *name, struct pmu_event *kind)
{
	for (size_t cache = 0; cache < G_N_ELEMENTS(caches); cache++) {
		for (size_t i = 0; i < 2 * G_N_ELEMENTS(accesses); i++) {
			g_autofree char *full =
				g_strjoin("-", caches[cache], accesses[i / 2][i % 2], NULL);

			*kind = (struct pmu_event){ PERF_TYPE_HW_CACHE,
						    cache | (i / 2) << 8 | (i % 2) << 16 };
			if (!strcmp(name, full))
				return true;
		}
	}
	return false;
}

static bool parse_raw(const char *name, struct pmu_event *kind)
{
	guint64 config;

	if (name[0] != 'r' ||
	    !g_ascii_string_to_unsigned(name + 1, 16, 0, G_MAXUINT64, &config, NULL))
		return false;
	*kind = (struct pmu_event){ PERF_TYPE_RAW, config };
	return true;
}

char *pmu_event_names(uint32_t type)
{
	GString *names = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(counters); i++)
		if (counters[i].kind.type == type)
			g_string_append_printf(names, "%s%s", names->len ? ", " : "",
					       counters[i].name);
	return g_string_free(names, false);
}

bool pmu_event_parse(const char *name, struct pmu_event *kind, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(counters); i++) {
		*kind = counters[i].kind;
		if (!strcmp(name, counters[i].name) || !g_strcmp0(name, counters[i].alias))
			return true;
	}
	if (parse_cache(name, kind) || parse_raw(name, kind))
		return true;

	g_autofree char *software = pmu_event_names(PERF_TYPE_SOFTWARE);
	g_autofree char *hardware = pmu_event_names(PERF_TYPE_HARDWARE);

	return error_set(
		error, ERROR_USAGE,
		"unknown perf counter '%s'. Software: %s. Hardware: %s, cache counters such as LLC-load-misses, and raw codes such as r01c2",
		name, software, hardware);
}
