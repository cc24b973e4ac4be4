/* SPDX-License-Identifier: MIT */
/* Takes each option's value, and checks what can be checked without the other options. */
#include <pwd.h>
#include <string.h>

#include "base/clock.h"
#include "base/span_spec.h"
#include "base/units.h"
#include "base/usdt_spec.h"
#include "cli/options_internal.h"
#include "history/log_file.h"

#define SAMPLE_RATE_LIMIT_HZ 10000
#define SHORTEST_INTERVAL_NS NS_PER_MS
#define LONGEST_TIME_NS (3600 * NS_PER_S * 24 * 7)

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

bool options_read_values(struct parse *parse, int argc, char **argv)
{
	poptContext context = poptGetContext("tracetop", argc, (const char **)argv, option_table,
					     POPT_CONTEXT_NO_EXEC);
	bool read = read_arguments(parse, context);

	poptFreeContext(context);
	return read;
}
