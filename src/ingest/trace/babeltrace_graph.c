/* SPDX-License-Identifier: MIT */
#include "ingest/trace/babeltrace_graph.h"

#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(bt_query_executor, bt_query_executor_put_ref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(bt_value, bt_value_put_ref)

#define QUIET BT_LOGGING_LEVEL_NONE

/* A relay hides its CTF 2 sessions from a viewer that could not read them. */
#if GRAPH_MIP_VERSION
#define HIDDEN_SESSIONS ""
#else
#define HIDDEN_SESSIONS \
	"\nThis tracetop was built with Babeltrace 2.0, and cannot see sessions in CTF 2. With LTTng 2.15 or later, create the session with --trace-format=ctf-1.8"
#endif

struct builder {
	bt_graph *graph;
	const bt_plugin *ctf;
	const bt_plugin *utils;
	const bt_component_class_source *source_class;
	const bt_component_filter *muxer;
	uint64_t source_count;
	uint64_t port_count;
};

bool graph_take_error(GError **error)
{
	const bt_error *failure = bt_current_thread_take_error();
	const char *cause = "it gives no reason";

	if (failure && bt_error_get_cause_count(failure))
		cause = bt_error_cause_get_message(bt_error_borrow_cause_by_index(failure, 0));
	g_set_error(error, TRACETOP_ERROR, ERROR_FAILED, "libbabeltrace2 failed: %.*s",
		    (int)strcspn(cause, "\n"), cause);
	if (failure)
		bt_error_release(failure);
	return false;
}

/* Only the system's own plugins: tracetop often runs as root, in a user's environment. */
static bool find_plugin(const char *name, const bt_plugin **plugin, GError **error)
{
	if (bt_plugin_find(name, false, false, true, true, false, plugin) ==
	    BT_PLUGIN_FIND_STATUS_OK)
		return true;
	bt_current_thread_clear_error();
	return error_set(error, ERROR_FAILED, "libbabeltrace2's %s plugin is not installed", name);
}

static bool begin(struct builder *builder, const char *source, GError **error)
{
	bt_logging_set_global_level(QUIET);
	if (!find_plugin("ctf", &builder->ctf, error) ||
	    !find_plugin("utils", &builder->utils, error))
		return false;
	builder->source_class =
		bt_plugin_borrow_source_component_class_by_name_const(builder->ctf, source);
	builder->graph = bt_graph_create(GRAPH_MIP_VERSION);
	if (!builder->source_class || !builder->graph ||
	    bt_graph_add_filter_component(
		    builder->graph,
		    bt_plugin_borrow_filter_component_class_by_name_const(builder->utils, "muxer"),
		    "muxer", NULL, QUIET, &builder->muxer))
		return graph_take_error(error);
	return true;
}

static bool add_source(struct builder *builder, const bt_value *parameters, GError **error)
{
	g_autofree char *name =
		g_strdup_printf("source%" G_GUINT64_FORMAT, builder->source_count++);
	const bt_component_source *source;

	if (bt_graph_add_source_component(builder->graph, builder->source_class, name, parameters,
					  QUIET, &source))
		return graph_take_error(error);
	for (uint64_t i = 0; i < bt_component_source_get_output_port_count(source); i++)
		if (bt_graph_connect_ports(
			    builder->graph,
			    bt_component_source_borrow_output_port_by_index_const(source, i),
			    bt_component_filter_borrow_input_port_by_index_const(
				    builder->muxer, builder->port_count++),
			    NULL))
			return graph_take_error(error);
	return true;
}

static bool add_sink(struct builder *builder, struct graph_sink sink, GError **error)
{
	const bt_component_sink *component;

	if (bt_graph_add_simple_sink_component(builder->graph, "tracetop", NULL, sink.consume, NULL,
					       sink.context, &component) ||
	    bt_graph_connect_ports(
		    builder->graph,
		    bt_component_filter_borrow_output_port_by_index_const(builder->muxer, 0),
		    bt_component_sink_borrow_input_port_by_index_const(component, 0), NULL))
		return graph_take_error(error);
	return true;
}

static void release(struct builder *builder)
{
	bt_graph_put_ref(builder->graph);
	bt_plugin_put_ref(builder->ctf);
	bt_plugin_put_ref(builder->utils);
}

static bt_graph *finish(struct builder *builder, bool built, struct graph_sink sink, GError **error)
{
	bt_graph *graph =
		built && add_sink(builder, sink, error) ? g_steal_pointer(&builder->graph) : NULL;

	release(builder);
	return graph;
}

static bt_value *query(const struct builder *builder, const char *object,
		       const bt_value *parameters, GError **error)
{
	g_autoptr(bt_query_executor) executor = bt_query_executor_create(
		bt_component_class_source_as_component_class_const(builder->source_class), object,
		parameters);
	const bt_value *result = NULL;

	if (!executor || bt_query_executor_query(executor, &result))
		graph_take_error(error);
	return (bt_value *)result;
}

static const char *text_in(const bt_value *map, const char *key)
{
	const bt_value *value = map && bt_value_is_map(map)
					? bt_value_map_borrow_entry_value_const(map, key)
					: NULL;

	return value && bt_value_is_string(value) ? bt_value_string_get(value) : NULL;
}

static bt_value *new_parameters(void)
{
	bt_value *parameters = bt_value_map_create();

	bt_value_map_insert_empty_array_entry(parameters, "inputs", NULL);
	return parameters;
}

static void add_input(bt_value *parameters, const char *input)
{
	bt_value_array_append_string_element(bt_value_map_borrow_entry_value(parameters, "inputs"),
					     input);
}

/* A key that is equal for the folders that hold parts of one trace. */
static char *group_of(const struct builder *builder, const char *folder)
{
	g_autoptr(bt_value) parameters = bt_value_map_create();
	g_autoptr(bt_value) answer = NULL;

	bt_value_map_insert_string_entry(parameters, "input", folder);
	bt_value_map_insert_string_entry(parameters, "type", "directory");
	answer = query(builder, "babeltrace.support-info", parameters, NULL);
	return g_strdup(text_in(answer, "group") ?: folder);
}

bt_graph *graph_of_files(const GPtrArray *folders, struct graph_sink sink, GError **error)
{
	g_autoptr(GHashTable) by_group =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GPtrArray) sources =
		g_ptr_array_new_with_free_func((GDestroyNotify)bt_value_put_ref);
	struct builder builder = { 0 };
	bool built = begin(&builder, "fs", error);

	for (guint i = 0; built && i < folders->len; i++) {
		char *group = group_of(&builder, folders->pdata[i]);
		bt_value *parameters = g_hash_table_lookup(by_group, group);

		if (!parameters)
			g_ptr_array_add(sources, parameters = new_parameters());
		g_hash_table_insert(by_group, group, parameters);
		add_input(parameters, folders->pdata[i]);
	}
	for (guint i = 0; built && i < sources->len; i++)
		built = add_source(&builder, sources->pdata[i], error);
	return finish(&builder, built, sink, error);
}

/* `wanted` is nothing, "SESSION", "host/HOST" or "host/HOST/SESSION". */
static bool fits(const char *wanted, const char *host, const char *session)
{
	g_autofree char *on_host = g_strconcat("host/", host, NULL);
	g_autofree char *in_full = g_strconcat(on_host, "/", session, NULL);

	return !*wanted || !strcmp(wanted, session) || !strcmp(wanted, on_host) ||
	       !strcmp(wanted, in_full);
}

static char *choose_session(const bt_value *sessions, const char *relay, const char *wanted,
			    GError **error)
{
	g_autoptr(GString) all = g_string_new(NULL);
	g_autofree char *chosen = NULL;
	unsigned int count = 0;

	for (uint64_t i = 0; i < bt_value_array_get_length(sessions); i++) {
		const bt_value *entry = bt_value_array_borrow_element_by_index_const(sessions, i);
		const char *host = text_in(entry, "target-hostname") ?: "";
		const char *session = text_in(entry, "session-name") ?: "";
		g_autofree char *url = g_strdup_printf("%s/host/%s/%s", relay, host, session);

		g_string_append_printf(all, "%s%s", i ? ", " : "", url);
		if (fits(wanted, host, session) && !count++)
			chosen = g_steal_pointer(&url);
	}
	if (count == 1)
		return g_steal_pointer(&chosen);
	if (!all->len)
		g_set_error(
			error, TRACETOP_ERROR, ERROR_FAILED,
			"%s has no live session; start one with: lttng create --live" HIDDEN_SESSIONS,
			relay);
	else
		g_set_error(error, TRACETOP_ERROR, ERROR_FAILED, "%s has %s; name one of: %s%s",
			    relay, count ? "several live sessions" : "no such live session",
			    all->str, count ? "" : HIDDEN_SESSIONS);
	return NULL;
}

static char *find_session(const struct builder *builder, const char *url, GError **error)
{
	const char *authority = strstr(url, "://") ?: url;
	const char *path = strchrnul(authority + strspn(authority, ":/"), '/');
	g_autofree char *relay = g_strndup(url, path - url);
	g_autofree char *wanted = g_strdup(path + (*path == '/'));
	g_autoptr(bt_value) parameters = bt_value_map_create();
	g_autoptr(bt_value) sessions = NULL;

	if (g_str_has_suffix(wanted, "/"))
		wanted[strlen(wanted) - 1] = '\0';
	bt_value_map_insert_string_entry(parameters, "url", relay);
	sessions = query(builder, "sessions", parameters, error);
	if (!sessions) {
		g_prefix_error(error,
			       "cannot reach a relay daemon at %s (is lttng-relayd running, "
			       "and is this its live port?): ",
			       relay);
		return NULL;
	}
	return choose_session(sessions, relay, wanted, error);
}

char *graph_find_session(const char *url, GError **error)
{
	struct builder builder = { 0 };
	char *session =
		begin(&builder, "lttng-live", error) ? find_session(&builder, url, error) : NULL;

	release(&builder);
	return session;
}

bt_graph *graph_of_session(const char *full_url, struct graph_sink sink, GError **error)
{
	g_autoptr(bt_value) parameters = new_parameters();
	struct builder builder = { 0 };
	bool built;

	add_input(parameters, full_url);
	bt_value_map_insert_string_entry(parameters, "session-not-found-action", "end");
	built = begin(&builder, "lttng-live", error) && add_source(&builder, parameters, error);
	return finish(&builder, built, sink, error);
}
