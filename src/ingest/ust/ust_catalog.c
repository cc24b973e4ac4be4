/* SPDX-License-Identifier: MIT */
#include "ingest/ust/ust_catalog.h"

#include <fnmatch.h>

#include "base/clock.h"
#include "event/queue.h"

struct pattern {
	char *glob;
	char *topic;
	uint64_t given_ns;
	bool excludes;
	bool overrides; /* any exclusion */
	bool matched;
	bool reported;
};

struct ust_catalog {
	struct source_host *host;
	struct queue *names;
	uint64_t opened_ns;
	GArray *patterns;
	GHashTable *ids; /* by name */
	GPtrArray *traces;
};

static void add_pattern(struct ust_catalog *catalog, const char *text, bool overrides)
{
	struct pattern pattern = {
		.glob = g_strdup(text + (text[0] == '!')),
		.topic = g_strconcat("ust ", text, NULL),
		.given_ns = clock_now_ns(),
		.excludes = text[0] == '!',
		.overrides = overrides,
	};

	g_array_append_val(catalog->patterns, pattern);
}

static void clear_pattern(void *pattern)
{
	g_free(((struct pattern *)pattern)->glob);
	g_free(((struct pattern *)pattern)->topic);
}

static void free_trace(void *pointer)
{
	struct ctf_trace *trace = pointer;

	for (guint i = 0; i < trace->events->len; i++)
		g_free(((struct ctf_event_class *)trace->events->pdata[i])->user);
	ctf_trace_free(trace);
}

struct ust_catalog *ust_catalog_new(struct source_host *host)
{
	struct ust_catalog *catalog = g_new(struct ust_catalog, 1);

	*catalog = (struct ust_catalog){
		.host = host,
		.names = queue_new(host->merge, RANK_SETUP),
		.opened_ns = clock_now_ns(),
		.patterns = g_array_new(false, false, sizeof(struct pattern)),
		.ids = g_hash_table_new(g_str_hash, g_str_equal),
		.traces = g_ptr_array_new_with_free_func(free_trace),
	};
	g_array_set_clear_func(catalog->patterns, clear_pattern);
	for (char **text = host->config->ust_events; text && *text; text++)
		add_pattern(catalog, *text, false);
	return catalog;
}

void ust_catalog_free(struct ust_catalog *catalog)
{
	queue_free(catalog->names);
	g_array_unref(catalog->patterns);
	g_hash_table_unref(catalog->ids);
	g_ptr_array_unref(catalog->traces);
	g_free(catalog);
}

static bool is_wanted(struct ust_catalog *catalog, const char *name)
{
	bool included = false, excluded = false, chosen = false;

	for (guint i = 0; i < catalog->patterns->len; i++) {
		struct pattern *pattern = &g_array_index(catalog->patterns, struct pattern, i);

		if (fnmatch(pattern->glob, name, 0) != 0)
			continue;
		if (pattern->reported && !pattern->matched)
			catalog->host->notify(catalog->host, pattern->topic, NULL);
		pattern->matched = true;
		included |= !pattern->excludes;
		excluded |= pattern->excludes;
		chosen |= pattern->overrides;
	}
	return chosen || (included && !excluded);
}

static uint32_t id_of(struct ust_catalog *catalog, const char *name)
{
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(catalog->ids, name));

	if (!id) {
		id = source_new_event_id(catalog->host);
		g_hash_table_insert(catalog->ids, (void *)name, GUINT_TO_POINTER(id));
		/* The merge moves it up to now, and still before any event that is to come. */
		queue_name(catalog->names, catalog->opened_ns, NAME_EVENT, id, name);
	}
	return id;
}

static void describe(struct ust_catalog *catalog, struct ctf_event_class *class)
{
	static const char *const binary_events[] = { UST_BINARY_EVENTS, NULL };
	struct ust_class *ust = class->user;

	if (!ust) {
		class->user = ust = g_new0(struct ust_class, 1);
		ctf_ust_bind(&ust->contexts, class);
		ust->about_binaries = g_strv_contains(binary_events, class->name);
	}
	ust->wanted = is_wanted(catalog, class->name);
	if (ust->wanted || ust->about_binaries)
		ust->name = id_of(catalog, class->name);
}

void ust_catalog_choose(struct ust_catalog *catalog, const char *pattern)
{
	add_pattern(catalog, pattern, true);
	for (guint i = 0; i < catalog->traces->len; i++) {
		struct ctf_trace *trace = catalog->traces->pdata[i];

		for (guint j = 0; j < trace->events->len; j++)
			describe(catalog, trace->events->pdata[j]);
	}
}

struct ctf_trace *ust_catalog_new_trace(struct ust_catalog *catalog)
{
	struct ctf_trace *trace = ctf_trace_new();

	g_ptr_array_add(catalog->traces, trace);
	return trace;
}

bool ust_catalog_parse(struct ust_catalog *catalog, struct ctf_trace *trace, const void *metadata,
		       size_t size, GError **error)
{
	guint known = trace->events->len;
	bool parsed = ctf_trace_parse(trace, metadata, size, error);

	for (guint i = known; i < trace->events->len; i++)
		describe(catalog, trace->events->pdata[i]);
	return parsed;
}

void ust_catalog_report_unmatched(struct ust_catalog *catalog, uint64_t since_ns)
{
	for (guint i = 0; i < catalog->patterns->len; i++) {
		struct pattern *pattern = &g_array_index(catalog->patterns, struct pattern, i);

		if (pattern->excludes || pattern->matched || pattern->reported ||
		    pattern->given_ns >= since_ns)
			continue;
		pattern->reported = true;
		source_notice(catalog->host, pattern->topic,
			      "'%s' matches no LTTng-UST event of any program so far",
			      pattern->glob);
	}
}
