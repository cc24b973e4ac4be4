/* SPDX-License-Identifier: MIT */
/* Completes the options from the settings file, and derives what no option sets directly. */
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/options_internal.h"
#include "cli/presets.h"
#include "cli/settings.h"
#include "cli/span_events.h"
#include "cli/trigger_option.h"

#define HISTORY_COUNT_LIMIT 100000

/* An option replaces the file's list, also for a later save. Otherwise the file's list is used. */
static void merge_list(char ***option, char ***saved, bool applies)
{
	if (*option) {
		g_strfreev(*saved);
		*saved = g_strdupv(*option);
	} else if (applies) {
		*option = g_strdupv(*saved);
	}
}

/* A preset counts as its own --span and --usdt. */
static bool apply_presets(const struct parse *parse, struct settings *settings)
{
	struct options *options = parse->options;

	settings->presets = presets_load(parse->error);
	if (!settings->presets)
		return false;
	options->sources.usdt_declarations = presets_probes(settings->presets);
	for (char **name = options->preset_names; name && *name; name++) {
		const struct preset *preset = presets_find(settings->presets, *name, parse->error);

		if (!preset)
			return false;
		preset_add_to(preset, &options->pipeline.state.spans,
			      &options->sources.usdt_events);
	}
	return true;
}

static bool check_usdt_chooses(const struct parse *parse)
{
	char **specs = parse->options->sources.usdt_events;

	while (specs && *specs && **specs == '!')
		specs++;
	return !specs || *specs ||
	       error_set(
		       parse->error, ERROR_USAGE,
		       "--usdt only excludes; add what to capture, such as --usdt='postgresql:*'");
}

static bool apply_settings(const struct parse *parse)
{
	struct options *options = parse->options;
	struct settings *settings = settings_load(parse->config, parse->error);

	if (!settings)
		return false;
	options->view.settings = settings;
	if (!apply_presets(parse, settings))
		return false;
	options->pipeline.rules = settings->rules;
	if (options->view.interval_ns)
		settings->interval_ns = options->view.interval_ns;
	options->view.interval_ns = settings->interval_ns ? settings->interval_ns : NS_PER_S;
	merge_list(&options->sources.kernel_events, &settings->kernel_events,
		   !options->sources.input);
	merge_list(&options->sources.ust_events, &settings->ust_events, !options->sources.input);
	merge_list(&options->sources.usdt_events, &settings->usdt_events, !options->sources.input);
	merge_list(&options->pipeline.state.spans, &settings->spans, true);
	return true;
}

static void configure_pipeline(struct options *options, bool dump)
{
	struct pipeline_config *pipeline = &options->pipeline;
	const struct view_config *view = &options->view;
	const char *input = options->sources.input;

	pipeline->sources.sources = &options->sources;
	if (input)
		pipeline->sources.open_only =
			strstr(input, "://") ? relay_source_open : trace_source_open;
	pipeline->sources.kernel_optional = view->on_screen || views_want_applications(view) ||
					    (dump && options->sources.ust_events);
	pipeline->interval_ns = view->interval_ns;
	pipeline->on_screen = view->on_screen;
	pipeline->summary = view->summary;
	pipeline->dump = dump;
}

/* Turns the names of --user into numbers. A recording has the names of its own machine. */
static bool resolve_users(const struct parse *parse)
{
	char **users = parse->options->pipeline.state.users;

	for (; users && *users && !parse->options->sources.input; users++) {
		const struct passwd *entry = getpwnam(*users);
		guint64 uid = entry ? entry->pw_uid : 0;

		if (!entry && !g_ascii_string_to_unsigned(*users, 10, 0, UINT32_MAX, &uid, NULL))
			return error_set(parse->error, ERROR_USAGE,
					 "--user: this machine has no user '%s'", *users);
		g_free(*users);
		*users = g_strdup_printf("%u", (unsigned int)uid);
	}
	return true;
}

/* It needs the settings, and to know whether there is a screen. */
static bool configure_recorder(const struct parse *parse)
{
	struct options *options = parse->options;
	struct recorder_config *recorder = &options->pipeline.recorder;
	bool can_save = options->view.on_screen &&
			(!options->sources.input || strstr(options->sources.input, "://"));

	recorder->compress = parse->given[OPTION_COMPRESS];
	if (recorder->compress && !recorder->directory && !can_save)
		return error_set(parse->error, ERROR_USAGE,
				 "--compress needs --record=DIR, or a live screen for its w key");
	if (recorder->flight_bytes && !options->triggers && !can_save)
		return error_set(parse->error, ERROR_USAGE,
				 "--flight-size needs --trigger, or a live screen for its w key");
	return !options->triggers ||
	       trigger_option_parse(options->triggers, options->pipeline.rules, recorder,
				    parse->error);
}

static bool has_selection(const struct parse *parse)
{
	const bool *given = parse->given;

	return given[OPTION_PID] || given[OPTION_COMM] || given[OPTION_USER] ||
	       given[OPTION_CGROUP] || (parse->options->command && !given[OPTION_ALL]);
}

/* Works out the configurations that no option sets directly. */
static void derive(const struct parse *parse)
{
	struct options *options = parse->options;
	struct view_config *view = &options->view;
	const bool *given = parse->given;

	view->summary = given[OPTION_SUMMARY];
	view->on_screen = !given[OPTION_BATCH] && !view->summary && !view->format &&
			  !view->output && !given[OPTION_DUMP] && isatty(STDOUT_FILENO);
	/* Two runs are compared as wholes, unless intervals are asked for. */
	view->summary |= view->compares && !view->on_screen && !given[OPTION_BATCH] &&
			 (options->sources.input || options->command);
	view->recorded = options->sources.input;
	view->command = options->command ? options->command[0] : NULL;
	options->sources.command = options->command;
	options->sources.no_counters = given[OPTION_NO_COUNTERS];
	options->sources.whole_args = given[OPTION_DUMP];
	options->pipeline.perfetto = views_want_events(view);
	options->sources.exact_args =
		given[OPTION_DUMP] || given[OPTION_RECORD] || options->pipeline.perfetto;
	options->sources.wants_detail =
		options->sources.exact_args || options->command || views_want_detail(view);
	options->sources.debuginfod = given[OPTION_DEBUGINFOD];
	view->summary = views_want_totals(view);
	options->sources.wants_sleep_stacks =
		views_want_sleep_stacks(view) ||
		((given[OPTION_RECORD] || options->pipeline.perfetto) && has_selection(parse));
	view->stacks_off = options->sources.no_stacks;
	view->debuginfod = options->sources.debuginfod;
	view->syscalls_off = options->sources.syscalls == SYSCALLS_OFF;
	if (!options->sources.input)
		span_events_capture(&options->sources, options->pipeline.state.spans,
				    view->settings->presets,
				    given[OPTION_USDT] && !given[OPTION_UST]);
	options->pipeline.state.pids = (const int32_t *)(void *)options->pids->data;
	options->pipeline.state.pid_count = options->pids->len;
	options->pipeline.state.select_command =
		options->command && !given[OPTION_ALL] && !options->pids->len &&
		!options->pipeline.state.users && !options->pipeline.state.comms &&
		!options->pipeline.state.cgroups;
	options->pipeline.state.keep_totals = view->on_screen || views_want_totals(view);
	options->pipeline.recorder.interval_ns = view->interval_ns;
	options->snapshots.history_count =
		MIN(parse->history_ns / view->interval_ns + 1, HISTORY_COUNT_LIMIT);
	options->snapshots.in_order = !view->on_screen;
	configure_pipeline(options, given[OPTION_DUMP] || options->pipeline.perfetto);
}

bool options_derive_config(const struct parse *parse)
{
	if (!resolve_users(parse) || !apply_settings(parse))
		return false;
	derive(parse);
	return check_usdt_chooses(parse) && configure_recorder(parse);
}
