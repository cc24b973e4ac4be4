/* SPDX-License-Identifier: MIT */
#include "ingest/ust/ust_classes.h"

#include <fnmatch.h>

#include "base/clock.h"
#include "event/event_queue.h"

struct ust_pattern {
	char *glob;
	char *topic;
	uint64_t given_ns;
	bool excludes;
	bool overrides; /* it wins over any exclusion */
	bool matched;
	bool reported;
};

struct ust_classes {
	struct source_host *host;
	struct event_queue *names;
	uint64_t opened_ns;
	GArray *patterns;
	GHashTable *ids; /* by name */
	GPtrArray *traces;
};

static void add_pattern(struct ust_classes *classes, const char *text, bool overrides)
{
	struct ust_pattern pattern = {
		.glob = g_strdup(text + (text[0] == '!')),
		.topic = g_strconcat("ust ", text, NULL),
		.given_ns = clock_now_ns(),
		.excludes = text[0] == '!',
		.overrides = overrides,
	};

	g_array_append_val(classes->patterns, pattern);
}

static void clear_pattern(void *pattern)
{
	g_free(((struct ust_pattern *)pattern)->glob);
	g_free(((struct ust_pattern *)pattern)->topic);
}

static void free_trace(void *pointer)
{
	struct ctf_trace *trace = pointer;

	for (guint i = 0; i < trace->events->len; i++)
		g_free(((struct ctf_event_class *)trace->events->pdata[i])->user);
	ctf_trace_free(trace);
}

struct ust_classes *ust_classes_new(struct source_host *host)
{
	struct ust_classes *classes = g_new(struct ust_classes, 1);

	*classes = (struct ust_classes){
		.host = host,
		.names = event_queue_new(host->merge, RANK_SETUP),
		.opened_ns = clock_now_ns(),
		.patterns = g_array_new(false, false, sizeof(struct ust_pattern)),
		.ids = g_hash_table_new(g_str_hash, g_str_equal),
		.traces = g_ptr_array_new_with_free_func(free_trace),
	};
	g_array_set_clear_func(classes->patterns, clear_pattern);
	for (char **text = host->config->ust_events; text && *text; text++)
		add_pattern(classes, *text, false);
	return classes;
}

void ust_classes_free(struct ust_classes *classes)
{
	event_queue_free(classes->names);
	g_array_unref(classes->patterns);
	g_hash_table_unref(classes->ids);
	g_ptr_array_unref(classes->traces);
	g_free(classes);
}

static bool is_wanted(struct ust_classes *classes, const char *name)
{
	bool included = false, excluded = false, chosen = false;

	for (guint i = 0; i < classes->patterns->len; i++) {
		struct ust_pattern *pattern =
			&g_array_index(classes->patterns, struct ust_pattern, i);

		if (fnmatch(pattern->glob, name, 0) != 0)
			continue;
		if (pattern->reported && !pattern->matched)
			classes->host->notify(classes->host, pattern->topic, NULL);
		pattern->matched = true;
		included |= !pattern->excludes;
		excluded |= pattern->excludes;
		chosen |= pattern->overrides;
	}
	return chosen || (included && !excluded);
}

static uint32_t id_of(struct ust_classes *classes, const char *name)
{
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(classes->ids, name));

	if (!id) {
		id = source_new_event_id(classes->host);
		g_hash_table_insert(classes->ids, (void *)name, GUINT_TO_POINTER(id));
		/*
		 * The merge moves this early time up to now, still ahead of the first such event.
		 */
		event_queue_name(classes->names, classes->opened_ns, NAME_EVENT, id, name);
	}
	return id;
}

static void update_class(struct ust_classes *classes, struct ctf_event_class *class)
{
	static const char *const binary_events[] = { UST_BINARY_EVENTS, NULL };
	struct ust_class *ust = class->user;

	if (!ust) {
		class->user = ust = g_new0(struct ust_class, 1);
		ctf_ust_bind(&ust->contexts, class);
		ust->time_ns = ctf_find_context(class, "time_ns");
		ust->locates_binary = g_strv_contains(binary_events, class->name);
	}
	ust->wanted = is_wanted(classes, class->name);
	if (ust->wanted || ust->locates_binary)
		ust->name = id_of(classes, class->name);
}

void ust_classes_enable(struct ust_classes *classes, const char *pattern)
{
	add_pattern(classes, pattern, true);
	for (guint i = 0; i < classes->traces->len; i++) {
		struct ctf_trace *trace = classes->traces->pdata[i];

		for (guint j = 0; j < trace->events->len; j++)
			update_class(classes, trace->events->pdata[j]);
	}
}

struct ctf_trace *ust_classes_new_trace(struct ust_classes *classes)
{
	struct ctf_trace *trace = ctf_trace_new();

	g_ptr_array_add(classes->traces, trace);
	return trace;
}

bool ust_classes_parse(struct ust_classes *classes, struct ctf_trace *trace, const void *metadata,
		       size_t size, GError **error)
{
	guint known = trace->events->len;
	bool parsed = ctf_trace_parse(trace, metadata, size, error);

	for (guint i = known; i < trace->events->len; i++)
		update_class(classes, trace->events->pdata[i]);
	return parsed;
}

void ust_classes_report_unmatched(struct ust_classes *classes, uint64_t since_ns)
{
	for (guint i = 0; i < classes->patterns->len; i++) {
		struct ust_pattern *pattern =
			&g_array_index(classes->patterns, struct ust_pattern, i);

		if (pattern->excludes || pattern->matched || pattern->reported ||
		    pattern->given_ns >= since_ns)
			continue;
		pattern->reported = true;
		source_notice(classes->host, pattern->topic,
			      "'%s' matches no LTTng-UST event of any program so far",
			      pattern->glob);
	}
}
