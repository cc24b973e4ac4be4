/* SPDX-License-Identifier: MIT */
#include "ingest/usdt/usdt_classes.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/span_spec.h"
#include "ingest/usdt/usdt_payload.h"

enum pattern_role {
	PATTERN_CHOOSES,
	PATTERN_EXCLUDES,
	PATTERN_OVERRIDES, /* it wins over any exclusion */
	PATTERN_DECLARES, /* a preset's, which only says what the arguments are */
	PATTERN_FUNCTION,
};

struct usdt_pattern {
	char *glob;
	enum pattern_role role;
	struct usdt_arguments arguments;
	uint64_t given_ns;
	bool matched;
	bool reported;
};

struct usdt_classes {
	pthread_mutex_t lock;
	GArray *patterns;
	GHashTable *by_name;
	struct usdt_class *by_id[USDT_CLASS_LIMIT]; /* atomic */
};

static void clear_pattern(void *pattern)
{
	g_free(((struct usdt_pattern *)pattern)->glob);
}

static void free_class(void *class)
{
	g_free(((struct usdt_class *)class)->name);
	g_free(class);
}

static void add_pattern(struct usdt_classes *classes, const char *spec, enum pattern_role role)
{
	bool excludes = *spec == '!';
	struct usdt_pattern pattern = {
		.glob = role == PATTERN_FUNCTION ? g_strdup(spec)
						 : usdt_spec_pattern(spec + excludes),
		.role = excludes ? PATTERN_EXCLUDES : role,
		.given_ns = clock_now_ns(),
	};

	if (role != PATTERN_FUNCTION)
		usdt_spec_parse(spec, &pattern.arguments, NULL);
	g_array_append_val(classes->patterns, pattern);
}

static void add_patterns(struct usdt_classes *classes, char **specs, enum pattern_role role)
{
	for (; specs && *specs; specs++)
		add_pattern(classes, *specs, role);
}

struct usdt_classes *usdt_classes_new(const struct source_config *config)
{
	struct usdt_classes *classes = g_new0(struct usdt_classes, 1);

	pthread_mutex_init(&classes->lock, NULL);
	classes->patterns = g_array_new(false, false, sizeof(struct usdt_pattern));
	classes->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_class);
	g_array_set_clear_func(classes->patterns, clear_pattern);
	add_patterns(classes, config->usdt_declarations, PATTERN_DECLARES);
	add_patterns(classes, config->usdt_events, PATTERN_CHOOSES);
	add_patterns(classes, config->probed_functions, PATTERN_FUNCTION);
	return classes;
}

void usdt_classes_free(struct usdt_classes *classes)
{
	g_array_unref(classes->patterns);
	g_hash_table_unref(classes->by_name);
	pthread_mutex_destroy(&classes->lock);
	g_free(classes);
}

void usdt_classes_enable(struct usdt_classes *classes, const char *spec)
{
	pthread_mutex_lock(&classes->lock);
	add_pattern(classes, spec, PATTERN_OVERRIDES);
	pthread_mutex_unlock(&classes->lock);
}

static struct usdt_pattern *pattern_at(const struct usdt_classes *classes, guint index)
{
	return &g_array_index(classes->patterns, struct usdt_pattern, index);
}

/* Notes which patterns match. The last that declares arguments gives them. */
static bool is_chosen(struct usdt_classes *classes, const char *name,
		      struct usdt_arguments *arguments)
{
	bool roles[PATTERN_FUNCTION] = { false };

	usdt_spec_parse("*", arguments, NULL);
	for (guint i = 0; i < classes->patterns->len; i++) {
		struct usdt_pattern *pattern = pattern_at(classes, i);

		if (pattern->role == PATTERN_FUNCTION || fnmatch(pattern->glob, name, 0) != 0)
			continue;
		pattern->matched = roles[pattern->role] = true;
		if (pattern->arguments.count)
			*arguments = pattern->arguments;
	}
	return roles[PATTERN_OVERRIDES] || (roles[PATTERN_CHOOSES] && !roles[PATTERN_EXCLUDES]);
}

static const struct usdt_class *class_of(struct usdt_classes *classes, const char *name,
					 const struct usdt_arguments *arguments)
{
	struct usdt_class *class = g_hash_table_lookup(classes->by_name, name);
	uint32_t id = g_hash_table_size(classes->by_name);

	if (class || id == USDT_CLASS_LIMIT)
		return class;
	class = g_new(struct usdt_class, 1);
	*class = (struct usdt_class){ { usdt_payload_decode }, id, g_strdup(name), *arguments };
	g_hash_table_insert(classes->by_name, class->name, class);
	/* Pairs with the load in usdt_classes_by_id(). */
	__atomic_store_n(&classes->by_id[id], class, __ATOMIC_RELEASE);
	return class;
}

const struct usdt_class *usdt_classes_of_probe(struct usdt_classes *classes, const char *name)
{
	const struct usdt_class *class = NULL;
	struct usdt_arguments arguments;

	pthread_mutex_lock(&classes->lock);
	if (is_chosen(classes, name, &arguments))
		class = class_of(classes, name, &arguments);
	pthread_mutex_unlock(&classes->lock);
	return class;
}

const struct usdt_class *usdt_classes_of_function(struct usdt_classes *classes, const char *span,
						  const char *ending)
{
	g_autofree char *name = g_strconcat(span, ending, NULL);
	struct usdt_arguments arguments;

	pthread_mutex_lock(&classes->lock);
	for (guint i = 0; i < classes->patterns->len; i++)
		if (pattern_at(classes, i)->role == PATTERN_FUNCTION)
			pattern_at(classes, i)->matched |=
				!strcmp(pattern_at(classes, i)->glob, span);
	is_chosen(classes, name, &arguments);

	const struct usdt_class *class = class_of(classes, name, &arguments);

	pthread_mutex_unlock(&classes->lock);
	return class;
}

const struct usdt_class *usdt_classes_by_id(struct usdt_classes *classes, uint32_t id)
{
	return id < USDT_CLASS_LIMIT ? __atomic_load_n(&classes->by_id[id], __ATOMIC_ACQUIRE)
				     : NULL;
}

static void report(struct usdt_pattern *pattern, struct source_host *host)
{
	g_autofree char *topic = g_strconcat("usdt ", pattern->glob, NULL);

	pattern->reported = !pattern->matched;
	if (pattern->matched)
		host->notify(host, topic, NULL);
	else if (pattern->role == PATTERN_FUNCTION)
		source_notice(host, topic,
			      "'%s' is no FILE:FUNCTION that can be timed in a selected process so "
			      "far; to time events, give --span=BEGIN,END",
			      pattern->glob);
	else
		source_notice(host, topic,
			      "'%s' matches no USDT probe of a selected process so far",
			      pattern->glob);
}

void usdt_classes_report_unmatched(struct usdt_classes *classes, struct source_host *host,
				   uint64_t since_ns)
{
	pthread_mutex_lock(&classes->lock);
	for (guint i = 0; i < classes->patterns->len; i++) {
		struct usdt_pattern *pattern = pattern_at(classes, i);

		if (pattern->role != PATTERN_EXCLUDES && pattern->role != PATTERN_DECLARES &&
		    pattern->given_ns < since_ns && pattern->reported == pattern->matched)
			report(pattern, host);
	}
	pthread_mutex_unlock(&classes->lock);
}
