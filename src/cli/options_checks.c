/* SPDX-License-Identifier: MIT */
/* Refuses options that contradict each other or the input. */
#include <errno.h>
#include <signal.h>
#include <string.h>

#include "cli/options_internal.h"
#include "history/log_file.h"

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

bool options_check_combinations(const struct parse *parse)
{
	return check_pairs(parse) && check_log_options(parse) && check_compare_options(parse);
}
