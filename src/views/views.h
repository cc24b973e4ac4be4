/* SPDX-License-Identifier: MIT */
/*
 * The two ways to show snapshots: on the screen, or as a stream of reports. Both read the snapshot
 * queue, which the caller owns, and run on the main thread.
 */
#pragma once

#include "base/error.h"
#include "core/snapshot_queue.h"

struct baseline;
struct settings;

/* What the user typed; NULL or 0 where they did not. */
struct view_config {
	const char *format;
	const char *output;
	char **tables;
	const char *stack_kind;
	const char *sort;
	int64_t limit; /* negative if not given */
	bool summary;
	bool on_screen;
	bool syscalls_off;
	bool stacks_off;
	bool debuginfod;
	uint64_t interval_ns;
	bool recorded; /* a trace or a relay: not this machine's kernel or clock */
	bool compares; /* --compare */
	const struct baseline *baseline; /* once main() has read it */
	struct settings *settings; /* the screen's */
	const char *command; /* the name of COMMAND, whose end ends the capture */
};

/* Refuses wrong formats, tables and sort keys with ERROR_USAGE, naming the valid ones. */
bool views_check(const struct view_config *config, GError **error);
/* Whether any of the tables asked for has rows without kernel events. */
bool views_want_applications(const struct view_config *config);
/* Whether a table that was asked for needs syscalls. The screen sends REQUEST_DETAIL instead. */
bool views_want_detail(const struct view_config *config);
/* Whether a report shows where threads sleep. The screen sends REQUEST_SLEEP_STACKS instead. */
bool views_want_sleep_stacks(const struct view_config *config);
/* Whether the format is one that is written from the events, in place of reports. */
bool views_want_events(const struct view_config *config);
/* Whether the reports are made from totals rather than from intervals. */
bool views_want_totals(const struct view_config *config);

struct report;

/* Opens the output, so that a bad one is known before the capture starts. */
struct report *report_open(const struct view_config *config, GError **error);
/* Writes reports, and notices to standard error, until the capture has ended. */
bool report_run(struct report *report, struct snapshot_queue *snapshots, GError **error);
void report_close(struct report *report);

/* Refuses a terminal or settings that the screen cannot use, before the capture starts. */
bool screen_check(const struct view_config *config, GError **error);
/*
 * Runs until the user quits, the terminal goes away or the queue's status says to quit. The capture
 * thread handles SIGINT, SIGTERM, SIGHUP, SIGQUIT and SIGCHLD. SIGWINCH, SIGTSTP and SIGCONT must
 * be blocked in every thread, so that the screen can read them from a signalfd.
 */
bool screen_run(const struct view_config *config, struct snapshot_queue *snapshots, GError **error);
/*
 * Restores the terminal, if the screen has it, for a process that is about to _exit(). Any thread
 * or signal handler may call it. It waits 200 ms at most, even for a terminal that does not read.
 */
void screen_abort(void);
