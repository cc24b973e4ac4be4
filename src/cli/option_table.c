/* SPDX-License-Identifier: MIT */
#include "cli/option_table.h"

#include <glib.h>
#include <stdio.h>
#include <string.h>

#define FLAG(id, letter, name, help)                                       \
	{                                                                  \
		name, letter, POPT_ARG_NONE, NULL, OPTION_##id, help, NULL \
	}
#define VALUE(id, letter, name, value, help)                                  \
	{                                                                     \
		name, letter, POPT_ARG_STRING, NULL, OPTION_##id, help, value \
	}

#define HELP_INDENT 27
#define HELP_WIDTH 80

const struct poptOption option_table[] = {
	FLAG(BATCH, 'b', "batch",
	     "No screen: one report an interval. Implied when standard output is no terminal."),
	FLAG(SUMMARY, 0, "summary",
	     "No screen: one report for the whole run, also when SIGINT or SIGTERM ends it."),
	VALUE(FORMAT, 'f', "format", "FORMAT",
	      "Report as text, csv, json or prometheus, which implies --batch unless --summary is given; CSV takes one table. folded and pprof give the stacks of the whole run, and perfetto its events as a trace for ui.perfetto.dev. findings gives one line for each new finding."),
	VALUE(OUTPUT, 'o', "output", "FILE", "Write reports to FILE. Implies --batch likewise."),
	VALUE(DELAY, 'd', "delay", "TIME",
	      "The interval, 1s by default. A TIME is like 1, 0.5, 250ms, 2s or 1m."),
	VALUE(ITERATIONS, 'n', "iterations", "N", "Stop after N intervals."),
	VALUE(TABLE, 'T', "table", "NAME,...",
	      "The tables to report, or all; processes by default."),
	VALUE(STACK_KIND, 0, "stack-kind", "KIND",
	      "The rows of the stacks table: cpu, sleep or all. -f folded and -f pprof give cpu by default."),
	VALUE(SORT, 's', "sort", "KEY", "Sort by the column with this key."),
	VALUE(LIMIT, 0, "limit", "N",
	      "At most N rows a table, or all with 0. Text shows 20 by default, the other formats all."),
	VALUE(PID, 'p', "pid", "PID,...",
	      "Rows of these processes and their descendants only. The whole machine is still traced, so blame can name outsiders."),
	VALUE(COMM, 0, "comm", "GLOB", "Likewise, by name. Repeatable."),
	VALUE(USER, 0, "user", "NAME", "Rows of this user only, by name or number. Repeatable."),
	VALUE(CGROUP, 0, "cgroup", "PATH",
	      "Rows of this cgroup and those below it only. Repeatable."),
	FLAG(ALL, 'a', "all", "With COMMAND, report the whole machine and not only its tree."),
	VALUE(SOURCE, 0, "source", "SOURCE",
	      "Where kernel events come from: bpf, perf or, by default, auto, which takes perf if BPF is not to be had."),
	VALUE(BUFFER_SIZE, 0, "buffer-size", "SIZE",
	      "The ring of each CPU, such as 64K or 8M; rounded up to a power of two."),
	VALUE(SYSCALLS, 0, "syscalls", "WHEN",
	      "Trace every syscall: on, off or, by default, auto, which does while --max-overhead allows."),
	VALUE(MAX_OVERHEAD, 0, "max-overhead", "PERCENT",
	      "Stop tracing syscalls while tracetop costs any CPU more than this; 100 never does. The default is 3, or 10 with COMMAND, --record, --dump, or a table or view of syscalls or files."),
	VALUE(STACKS, 0, "stacks", "WHEN",
	      "Take user and kernel stacks: off or, by default, auto."),
	VALUE(SAMPLE_RATE, 0, "sample-rate", "HZ", "CPU samples a second on each busy CPU."),
	FLAG(DEBUGINFOD, 0, "debuginfod",
	     "Allow downloads of symbols from the servers in DEBUGINFOD_URLS."),
	VALUE(EVENT, 'e', "event", "SYSTEM:NAME",
	      "Also count this kernel tracepoint. Repeatable, with globs; a leading ! excludes."),
	VALUE(UST, 'u', "ust", "PROVIDER:NAME",
	      "Capture these LTTng-UST events, by the same rules."),
	VALUE(USDT, 0, "usdt", "PROVIDER:NAME",
	      "Capture these USDT probes of the selected processes, by the same rules. PROVIDER:NAME(query:str,rows:int) says what the arguments are."),
	VALUE(SPAN, 0, "span", "BEGIN,END",
	      "Time from one event to another on the same thread, or with FILE:FUNCTION each call of a function. Repeatable."),
	VALUE(PRESET, 0, "preset", "NAME",
	      "Time a well-known span, such as postgres-queries, jvm-collections or python-collections. Repeatable."),
	VALUE(PERF_COUNTER, 0, "perf-counter", "NAME",
	      "Count for each thread, by perf's names: page-faults, cycles. Repeatable."),
	FLAG(NO_COUNTERS, 0, "no-counters", "Do not look for applications' counters."),
	VALUE(RECORD, 0, "record", "DIR", "Also write every event to DIR, as CTF."),
	VALUE(RECORD_SIZE, 0, "record-size", "SIZE",
	      "With --record: keep at most this much, 1G by default; the oldest goes first."),
	VALUE(TRIGGER, 0, "trigger", "WHAT,...",
	      "With --record: write only the seconds around each stall longer than a TIME, each finding of a kind such as deadlock, or with findings, any that holds something up."),
	FLAG(COMPRESS, 0, "compress",
	     "Compress what --record and the w key write, with zstd. tracetop reads it as it is."),
	VALUE(FLIGHT_SIZE, 0, "flight-size", "SIZE",
	      "The most memory for the last seconds of events, which w and --trigger save; 12M by default, or 256M with --trigger."),
	FLAG(DUMP, 0, "dump", "Print events one a line, in time order."),
	VALUE(LOG, 0, "log", "DIR",
	      "Also keep every interval's figures, findings and stacks in DIR, compressed. tracetop DIR shows them."),
	VALUE(LOG_SIZE, 0, "log-size", "SIZE",
	      "With --log: keep at most this much, 1G by default; the oldest goes first."),
	VALUE(FROM, 0, "from", "TIME",
	      "Only the part of a trace or a log from this time on: 14:02:10, '2026-12-31 03:00', 90s from the start, -2m from the end, or 50%."),
	VALUE(TO, 0, "to", "TIME", "Only the part up to this time, likewise."),
	VALUE(COMPARE, 0, "compare", "TRACE",
	      "Show what has changed since this trace, recording or log: rates by command, function, syscall and peer, and new findings."),
	VALUE(COMPARE_FROM, 0, "compare-from", "TIME",
	      "Compare with its part from this time on. Without --compare, that is another part of the same TRACE."),
	VALUE(COMPARE_TO, 0, "compare-to", "TIME",
	      "Compare with its part up to this time, likewise."),
	VALUE(HISTORY, 0, "history", "TIME", "How far back the screen can step; 10m by default."),
	VALUE(HISTORY_SIZE, 0, "history-size", "SIZE",
	      "The most memory that this may take; 24M by default."),
	VALUE(CONFIG, 0, "config", "FILE", "Take settings from FILE, and save them there."),
	FLAG(CHECK, 0, "check",
	     "Say which sources and features work on this machine, and what to do about the rest."),
	FLAG(HELP, 'h', "help", "Show this help."),
	FLAG(VERSION, 'V', "version", "Show the version."),
	POPT_TABLEEND,
};

/* --help groups the options by task. Each heading is above the first option of its group. */
static const char *const headings[OPTION_COUNT] = {
	[OPTION_BATCH] = "Writing reports",
	[OPTION_PID] = "Choosing processes",
	[OPTION_SOURCE] = "Capturing the kernel's events, and what that may cost",
	[OPTION_STACKS] = "Naming functions",
	[OPTION_EVENT] = "Counting and timing further events",
	[OPTION_RECORD] = "Keeping every event",
	[OPTION_LOG] = "Looking back",
	[OPTION_COMPARE] = "Comparing two runs",
	[OPTION_HISTORY] = "The screen's history, and settings",
	[OPTION_CHECK] = "Getting help",
};

const char *option_name(enum option option)
{
	const struct poptOption *entry = option_table;

	while (entry->longName && entry->val != (int)option)
		entry++;
	return entry->longName;
}

static void print_entry(const struct poptOption *entry)
{
	g_auto(GStrv) words = g_strsplit(entry->descrip, " ", -1);
	int column = entry->shortName ? printf("  -%c, ", entry->shortName) : printf("      ");

	column += printf("--%s%s%s", entry->longName, entry->argDescrip ? "=" : "",
			 entry->argDescrip ? entry->argDescrip : "");
	for (char **word = words; *word; word++) {
		if (word == words ? column > HELP_INDENT
				  : column + 1 + (int)strlen(*word) >= HELP_WIDTH)
			column = printf("\n") - 1;
		column += printf("%*s %s", MAX(HELP_INDENT - column, 0), "", *word);
	}
	printf("\n");
}

void option_table_print_help(void)
{
	printf("Usage: tracetop [OPTION...]                      the whole machine, live\n"
	       "       tracetop [OPTION...] -- COMMAND [ARG...]  run COMMAND, stop when it ends\n"
	       "       tracetop [OPTION...] TRACE                a CTF trace, recording or log\n"
	       "       tracetop [OPTION...] net://HOST[/...]     an LTTng live tracing session\n\n"
	       "Shows what each thread waits for, who holds it up, and in which function.\n");
	for (const struct poptOption *entry = option_table; entry->longName; entry++) {
		if (headings[entry->val])
			printf("\n%s:\n", headings[entry->val]);
		print_entry(entry);
	}
	printf("\nOn the screen, ? lists the keys. tracetop(1) has the tables and their columns.\n");
}
