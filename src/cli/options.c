/* SPDX-License-Identifier: MIT */
#include "cli/options.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/span_spec.h"
#include "base/units.h"
#include "base/usdt_spec.h"
#include "cli/option_table.h"
#include "cli/presets.h"
#include "cli/settings.h"
#include "cli/span_events.h"
#include "cli/trigger_option.h"
#include "history/log_file.h"

#define SAMPLE_RATE_LIMIT_HZ 10000
#define SHORTEST_INTERVAL_NS NS_PER_MS
#define LONGEST_TIME_NS (3600 * NS_PER_S * 24 * 7)
#define HISTORY_COUNT_LIMIT 100000

/* The state of one pass over the command line. */
struct parse {
	struct options *options;
	enum option option;
	const char *value;
	GError **error;
	bool given[OPTION_COUNT];
	const char *config;
	uint64_t history_ns;
};

static bool refuse(const struct parse *parse, const char *expected)
{
	return error_set(parse->error, ERROR_USAGE, "--%s: '%s' is not %s",
			 option_name(parse->option), parse->value, expected);
}

static void append(char ***list, const char *word)
{
	guint length = *list ? g_strv_length(*list) : 0;

	*list = g_renew(char *, *list, length + 2);
	(*list)[length] = g_strdup(word);
	(*list)[length + 1] = NULL;
}

static bool take_word(const struct parse *parse, char ***list)
{
	append(list, parse->value);
	return true;
}

static bool take_text(const struct parse *parse, const char **text)
{
	*text = parse->value;
	return true;
}

static bool take_time(const struct parse *parse, uint64_t least_ns, uint64_t *ns)
{
	g_autofree char *expected =
		g_strdup_printf("a time from %s to 168h, such as 1, 0.5, 250ms, 2s or 1m",
				units_time(least_ns).text);

	return (units_parse_time(parse->value, ns) && *ns >= least_ns && *ns <= LONGEST_TIME_NS) ||
	       refuse(parse, expected);
}

static bool take_moment(const struct parse *parse, struct time_spec *spec)
{
	return time_spec_parse(parse->value, spec) ||
	       refuse(parse, "a time such as " TIME_SPEC_EXAMPLES);
}

static bool take_size(const struct parse *parse, uint64_t least, uint64_t most,
		      const char *expected, uint64_t *bytes)
{
	return (units_parse_size(parse->value, bytes) && *bytes >= least && *bytes <= most) ||
	       refuse(parse, expected);
}

static bool take_count(const struct parse *parse, uint64_t least, uint64_t *count)
{
	return g_ascii_string_to_unsigned(parse->value, 10, least, INT64_MAX, count, NULL) ||
	       refuse(parse, least ? "a whole number from 1 up" : "a whole number from 0 up");
}

static bool take_pids(const struct parse *parse)
{
	g_auto(GStrv) words = g_strsplit(parse->value, ",", -1);

	for (char **word = words; *word; word++) {
		uint64_t number;

		if (!g_ascii_string_to_unsigned(g_strstrip(*word), 10, 1, INT32_MAX, &number, NULL))
			return refuse(parse, "a process id, or several with commas between them");
		g_array_append_vals(parse->options->pids, &(int32_t){ (int32_t)number }, 1);
	}
	return true;
}

/* Takes the path as /proc/PID/cgroup or the file system shows it. */
static bool take_cgroup(const struct parse *parse)
{
	static const char *const mounts[] = { "/sys/fs/cgroup/unified", "/sys/fs/cgroup" };
	g_autofree char *whole = g_canonicalize_filename(parse->value, "/");
	const char *path = whole;

	for (size_t i = 0; path == whole && i < G_N_ELEMENTS(mounts); i++)
		if (g_str_has_prefix(whole, mounts[i]) && strchr("/", whole[strlen(mounts[i])]))
			path += strlen(mounts[i]);
	append(&parse->options->pipeline.state.cgroups, path[0] ? path : "/");
	return true;
}

static bool take_overhead(const struct parse *parse)
{
	char *end;
	double percent = g_ascii_strtod(parse->value, &end);

	parse->options->sources.max_overhead = percent / 100;
	return (end != parse->value && (!*end || !strcmp(end, "%")) && percent >= 0 &&
		percent <= 100) ||
	       refuse(parse, "a percentage from 0 to 100");
}

static bool take_span(const struct parse *parse)
{
	if (!span_is_valid(parse->value))
		return refuse(parse,
			      "two event names, such as app:begin,app:end, or a FILE:FUNCTION");
	return take_word(parse, &parse->options->pipeline.state.spans);
}

static bool take_usdt_events(const struct parse *parse)
{
	if (usdt_spec_parse(parse->value, NULL, parse->error))
		return take_word(parse, &parse->options->sources.usdt_events);
	g_prefix_error(parse->error, "--usdt: ");
	return false;
}

static bool take_source(const struct parse *parse)
{
	parse->options->pipeline.sources.kernel_source = parse->value;
	return g_strv_contains((const char *const[]){ "auto", "bpf", "perf", NULL },
			       parse->value) ||
	       refuse(parse, "one of auto, bpf, perf");
}

static bool take_syscalls(const struct parse *parse)
{
	static const char *const words[] = {
		[SYSCALLS_AUTO] = "auto", [SYSCALLS_ON] = "on", [SYSCALLS_OFF] = "off"
	};

	for (size_t mode = 0; mode < G_N_ELEMENTS(words); mode++) {
		if (!strcmp(parse->value, words[mode])) {
			parse->options->sources.syscalls = mode;
			return true;
		}
	}
	return refuse(parse, "one of auto, on, off");
}

static bool take_stacks(const struct parse *parse)
{
	parse->options->sources.no_stacks = !strcmp(parse->value, "off");
	return parse->options->sources.no_stacks || !strcmp(parse->value, "auto") ||
	       refuse(parse, "one of auto, off");
}

static bool take_sample_rate(const struct parse *parse)
{
	guint64 rate_hz;

	if (!g_ascii_string_to_unsigned(parse->value, 10, 1, SAMPLE_RATE_LIMIT_HZ, &rate_hz, NULL))
		return refuse(parse, "a number from 1 to " G_STRINGIFY(SAMPLE_RATE_LIMIT_HZ));
	parse->options->sources.sample_rate_hz = rate_hz;
	return true;
}

/* In top and htop, -u chooses a user. The name of every UST event has a colon in it. */
static bool take_ust_events(const struct parse *parse)
{
	const char *value = parse->value;

	if (!strpbrk(value, ":*?[") && (getpwnam(value) || !value[strspn(value, "0123456789")]))
		return error_set(
			parse->error, ERROR_USAGE,
			"-u takes LTTng-UST events, as PROVIDER:NAME; for a user's processes, give --user=%s",
			value);
	return take_word(parse, &parse->options->sources.ust_events);
}

static bool take_value(struct parse *parse)
{
	struct options *options = parse->options;
	uint64_t number = 0;
	bool taken;

	switch (parse->option) {
	case OPTION_FORMAT:
		return take_text(parse, &options->view.format);
	case OPTION_OUTPUT:
		return take_text(parse, &options->view.output);
	case OPTION_DELAY:
		return take_time(parse, SHORTEST_INTERVAL_NS, &options->view.interval_ns);
	case OPTION_ITERATIONS:
		return take_count(parse, 1, &options->pipeline.iterations);
	case OPTION_TABLE:
		return take_word(parse, &options->view.tables);
	case OPTION_STACK_KIND:
		return take_text(parse, &options->view.stack_kind);
	case OPTION_SORT:
		return take_text(parse, &options->view.sort);
	case OPTION_LIMIT:
		taken = take_count(parse, 0, &number);
		options->view.limit = (int64_t)number;
		return taken;
	case OPTION_PID:
		return take_pids(parse);
	case OPTION_COMM:
		return take_word(parse, &options->pipeline.state.comms);
	case OPTION_USER:
		return take_word(parse, &options->pipeline.state.users);
	case OPTION_CGROUP:
		return take_cgroup(parse);
	case OPTION_SOURCE:
		return take_source(parse);
	case OPTION_BUFFER_SIZE:
		return take_size(parse, 4096, 1 << 30, "a size from 4K to 1G, such as 64K or 8M",
				 &options->sources.buffer_bytes);
	case OPTION_SYSCALLS:
		return take_syscalls(parse);
	case OPTION_MAX_OVERHEAD:
		return take_overhead(parse);
	case OPTION_STACKS:
		return take_stacks(parse);
	case OPTION_SAMPLE_RATE:
		return take_sample_rate(parse);
	case OPTION_EVENT:
		return take_word(parse, &options->sources.kernel_events);
	case OPTION_UST:
		return take_ust_events(parse);
	case OPTION_USDT:
		return take_usdt_events(parse);
	case OPTION_PRESET:
		return take_word(parse, &options->preset_names);
	case OPTION_SPAN:
		return take_span(parse);
	case OPTION_PERF_COUNTER:
		return take_word(parse, &options->sources.perf_counters);
	case OPTION_RECORD:
		return take_text(parse, &options->pipeline.recorder.directory);
	case OPTION_RECORD_SIZE:
		return take_size(parse, RECORDER_MIN_BYTES, UINT64_MAX,
				 "a size from 1M up, such as 500M or 2G",
				 &options->pipeline.recorder.max_bytes);
	case OPTION_TRIGGER:
		return take_word(parse, &options->triggers);
	case OPTION_FLIGHT_SIZE:
		return take_size(parse, 1 << 20, UINT64_C(1) << 40,
				 "a size from 1M to 1024G, such as 400M",
				 &options->pipeline.recorder.flight_bytes);
	case OPTION_LOG:
		return take_text(parse, &options->pipeline.log.directory);
	case OPTION_LOG_SIZE:
		return take_size(parse, LOG_MIN_BYTES, INT64_MAX,
				 "a size from 1M up, such as 500M or 2G",
				 &options->pipeline.log.max_bytes);
	case OPTION_FROM:
		return take_moment(parse, &options->pipeline.from);
	case OPTION_TO:
		return take_moment(parse, &options->pipeline.to);
	case OPTION_COMPARE:
		return take_text(parse, &options->compare.input);
	case OPTION_COMPARE_FROM:
		return take_moment(parse, &options->compare.from);
	case OPTION_COMPARE_TO:
		return take_moment(parse, &options->compare.to);
	case OPTION_HISTORY:
		return take_time(parse, NS_PER_S, &parse->history_ns);
	case OPTION_HISTORY_SIZE:
		taken = take_size(parse, 1 << 20, SIZE_MAX, "a size from 1M up, such as 64M",
				  &number);
		options->snapshots.history_bytes = number;
		return taken;
	default:
		return take_text(parse, &parse->config);
	}
}

static char *own(struct options *options, char *text)
{
	g_ptr_array_add(options->texts, text);
	return text;
}

static bool read_arguments(struct parse *parse, poptContext context)
{
	struct options *options = parse->options;
	int code;

	while ((code = poptGetNextOpt(context)) > 0) {
		parse->option = code;
		parse->value = own(options, poptGetOptArg(context));
		parse->given[code] = true;
		if (parse->value && !parse->value[0])
			return error_set(parse->error, ERROR_USAGE, "--%s needs a value",
					 option_name(code));
		if (parse->value && !take_value(parse))
			return false;
	}
	if (code < -1)
		return error_set(
			parse->error, ERROR_USAGE, "%s: %s; tracetop --help lists the options",
			poptBadOption(context, POPT_BADOPTION_NOALIAS), poptStrerror(code));
	options->sources.input = own(options, g_strdup(poptGetArg(context)));
	if (poptPeekArg(context))
		return error_set(
			parse->error, ERROR_USAGE,
			"'%s' is one argument too many: give one trace, or put -- before a command",
			poptPeekArg(context));
	return true;
}

static bool check_pairs(const struct parse *parse)
{
	static const enum option needs_record[] = { OPTION_TRIGGER, OPTION_RECORD_SIZE };
	static const enum option not_dumped[] = {
		OPTION_SUMMARY, OPTION_FORMAT, OPTION_TABLE,
		OPTION_SORT,	OPTION_LIMIT,  OPTION_STACK_KIND
	};
	static const enum option live_only[] = { OPTION_SOURCE,	      OPTION_BUFFER_SIZE,
						 OPTION_EVENT,	      OPTION_UST,
						 OPTION_PERF_COUNTER, OPTION_SYSCALLS,
						 OPTION_STACKS,	      OPTION_SAMPLE_RATE,
						 OPTION_DEBUGINFOD,   OPTION_USDT };
	const char *input = parse->options->sources.input;

	for (size_t i = 0; i < G_N_ELEMENTS(needs_record); i++)
		if (parse->given[needs_record[i]] && !parse->given[OPTION_RECORD])
			return error_set(parse->error, ERROR_USAGE, "--%s needs --record=DIR",
					 option_name(needs_record[i]));
	for (size_t i = 0; i < G_N_ELEMENTS(not_dumped); i++)
		if (parse->given[not_dumped[i]] && parse->given[OPTION_DUMP])
			return error_set(parse->error, ERROR_USAGE,
					 "--dump prints events and no report, so it takes no --%s",
					 option_name(not_dumped[i]));
	for (size_t i = 0; i < G_N_ELEMENTS(live_only); i++)
		if (parse->given[live_only[i]] && input)
			return error_set(
				parse->error, ERROR_USAGE,
				"--%s is for a live capture, and '%s' has its events already",
				option_name(live_only[i]), input);
	if (input && parse->options->command)
		return error_set(parse->error, ERROR_USAGE,
				 "give either the trace '%s' or a command, not both", input);
	if (parse->options->command && !parse->options->command[0])
		return error_set(parse->error, ERROR_USAGE, "a command must follow --");
	for (guint i = 0; !input && i < parse->options->pids->len; i++) {
		int32_t pid = g_array_index(parse->options->pids, int32_t, i);

		if (kill(pid, 0) && errno == ESRCH)
			return error_set(parse->error, ERROR_USAGE, "--pid: there is no process %d",
					 pid);
	}
	return true;
}

/* Also finds out whether the input is a log. */
static bool check_log_options(const struct parse *parse)
{
	static const enum option need_events[] = { OPTION_DELAY, OPTION_SPAN, OPTION_RECORD,
						   OPTION_DUMP, OPTION_LOG };
	struct options *options = parse->options;
	const char *input = options->sources.input;
	const bool *given = parse->given;
	bool has_part = given[OPTION_FROM] || given[OPTION_TO];

	if (given[OPTION_LOG_SIZE] && !given[OPTION_LOG])
		return error_set(parse->error, ERROR_USAGE, "--log-size needs --log=DIR");
	if (given[OPTION_LOG] && given[OPTION_RECORD] &&
	    !strcmp(options->pipeline.log.directory, options->pipeline.recorder.directory))
		return error_set(parse->error, ERROR_USAGE,
				 "give --log and --record a folder each");
	if (has_part && (!input || strstr(input, "://")))
		return error_set(parse->error, ERROR_USAGE,
				 "--from and --to need a trace or a log on disk");
	if (given[OPTION_FROM] && given[OPTION_RECORD])
		return error_set(parse->error, ERROR_USAGE,
				 "--record copies a trace from its start, so it takes no --from");
	options->pipeline.reads_log = input && log_is_at(input);
	if (!options->pipeline.reads_log)
		return true;
	for (size_t i = 0; i < G_N_ELEMENTS(need_events); i++)
		if (given[need_events[i]])
			return error_set(parse->error, ERROR_USAGE,
					 "--%s needs events, and the log '%s' has only figures",
					 option_name(need_events[i]), input);
	return !views_want_events(&options->view) ||
	       error_set(parse->error, ERROR_USAGE,
			 "--format=%s needs events, and the log '%s' has only figures",
			 options->view.format, input);
}

/* Also makes the trace its own baseline, if only times are given. */
static bool check_compare_options(const struct parse *parse)
{
	struct options *options = parse->options;
	const char **baseline = &options->compare.input;
	const bool *given = parse->given;
	bool by_pid = given[OPTION_PID] ||
		      (options->command && !given[OPTION_ALL] && !given[OPTION_COMM] &&
		       !given[OPTION_USER] && !given[OPTION_CGROUP]);

	if (!given[OPTION_COMPARE] && !given[OPTION_COMPARE_FROM] && !given[OPTION_COMPARE_TO])
		return true;
	*baseline = *baseline ?: options->sources.input;
	options->view.compares = true;
	if (!*baseline || strstr(*baseline, "://"))
		return error_set(parse->error, ERROR_USAGE,
				 "--compare needs a trace, a recording or a log on disk");
	if (given[OPTION_DUMP])
		return error_set(parse->error, ERROR_USAGE,
				 "--dump prints events and no report, so it takes no --compare");
	if (by_pid && g_strcmp0(*baseline, options->sources.input) != 0)
		return error_set(
			parse->error, ERROR_USAGE,
			"--compare cannot find the same pids in another run; select with --comm, --user or --cgroup, or give --all with a command");
	return true;
}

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

static bool apply_settings(struct parse *parse)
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

bool options_parse(struct options *options, int argc, char **argv, GError **error)
{
	struct parse parse = { .options = options, .error = error, .history_ns = 600 * NS_PER_S };
	int own_count = 1;

	options->pipeline.sources.kernel_source = "auto";
	options->sources.max_overhead = -1;
	options->snapshots.history_bytes = 24 << 20;
	options->view.limit = -1;
	options->texts = g_ptr_array_new_with_free_func(g_free);
	options->pids = g_array_new(false, false, sizeof(int32_t));
	while (own_count < argc && strcmp(argv[own_count], "--") != 0)
		own_count++;
	options->command = own_count < argc ? argv + own_count + 1 : NULL;

	poptContext context = poptGetContext("tracetop", own_count, (const char **)argv,
					     option_table, POPT_CONTEXT_NO_EXEC);
	bool read = read_arguments(&parse, context);

	poptFreeContext(context);
	if (!read)
		return false;
	if (parse.given[OPTION_HELP])
		option_table_print_help();
	else if (parse.given[OPTION_VERSION])
		printf("tracetop %s\n", PACKAGE_VERSION);
	if (parse.given[OPTION_HELP] || parse.given[OPTION_VERSION] || parse.given[OPTION_CHECK]) {
		options->mode = parse.given[OPTION_HELP] || parse.given[OPTION_VERSION]
					? MODE_DONE
					: MODE_CHECK;
		return true;
	}
	if (!check_pairs(&parse) || !check_log_options(&parse) || !check_compare_options(&parse) ||
	    !resolve_users(&parse) || !apply_settings(&parse))
		return false;
	derive(&parse);
	return check_usdt_chooses(&parse) && configure_recorder(&parse) &&
	       views_check(&options->view, error) &&
	       (!options->view.on_screen || screen_check(&options->view, error));
}

void options_clear(struct options *options)
{
	g_strfreev(options->sources.kernel_events);
	g_strfreev(options->sources.ust_events);
	g_strfreev(options->sources.usdt_events);
	g_strfreev(options->sources.usdt_declarations);
	g_strfreev(options->sources.probed_functions);
	g_strfreev(options->preset_names);
	g_strfreev(options->sources.perf_counters);
	g_strfreev(options->pipeline.state.comms);
	g_strfreev(options->pipeline.state.users);
	g_strfreev(options->pipeline.state.cgroups);
	g_strfreev(options->pipeline.state.spans);
	g_strfreev(options->pipeline.recorder.trigger_kinds);
	g_strfreev(options->triggers);
	g_strfreev(options->view.tables);
	g_clear_pointer(&options->view.settings, settings_free);
	g_ptr_array_unref(options->texts);
	g_array_unref(options->pids);
}
