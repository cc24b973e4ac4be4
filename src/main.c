/* SPDX-License-Identifier: MIT */
/* Wires the options, the capture thread and a view together, and decides the exit status. */
#include <locale.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/check.h"
#include "cli/command.h"
#include "cli/options.h"
#include "core/capture.h"

#define EXIT_USAGE 2

struct run {
	struct options options;
	struct saved_state saved;
	struct command command;
	struct snapshot_queue *snapshots;
	struct report *report;
	struct capture *capture;
	uint64_t printed_serial;
};

static void print_message(const char *message)
{
	g_autoptr(GString) line = g_string_new("tracetop: ");
	g_auto(GStrv) lines = g_strsplit(message, "\n", -1);

	for (char **part = lines; *part; part++) {
		text_append(line, *part, -1, text_locale_charset());
		g_string_append_c(line, '\n');
	}
	fputs(line->str, stderr);
}

/* Prints the notices that no view is there to show. `topic` may be NULL for all. */
static void print_notices(struct run *run, const char *topic)
{
	g_autoptr(GPtrArray) notices = snapshot_queue_notices(run->snapshots);

	for (guint i = 0; i < notices->len; i++) {
		const struct notice *notice = notices->pdata[i];

		if (notice->serial <= run->printed_serial ||
		    (topic && strcmp(topic, notice->topic) != 0))
			continue;
		print_message(notice->text);
		if (!topic)
			run->printed_serial = notice->serial;
	}
}

static void prepare_process(struct run *run)
{
	struct saved_state *saved = &run->saved;
	const struct sigaction ignore = { .sa_handler = SIG_IGN };
	sigset_t screen_signals;

	sigemptyset(&screen_signals);
	if (run->options.view.on_screen) {
		sigaddset(&screen_signals, SIGWINCH);
		sigaddset(&screen_signals, SIGTSTP);
		sigaddset(&screen_signals, SIGCONT);
	}
	pthread_sigmask(SIG_BLOCK, &screen_signals, &saved->blocked);
	capture_block_signals();
	/* A failed write is then an error with a message. */
	sigaction(SIGPIPE, &ignore, &saved->on_pipe);
	sigaction(SIGXFSZ, &ignore, &saved->on_file_size);
	getrlimit(RLIMIT_NOFILE, &saved->files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ saved->files.rlim_max, saved->files.rlim_max });
}

static bool start(struct run *run, GError **error)
{
	const struct options *options = &run->options;

	if (options->command && !command_find(&run->command, options->command, error))
		return false;
	prepare_process(run);
	run->snapshots = snapshot_queue_new(&options->snapshots);
	run->capture = capture_open(&options->pipeline, run->snapshots, error);
	if (!run->capture)
		return false;
	/* Only now, so that a capture that cannot start leaves an earlier report alone. */
	if (!options->pipeline.dump && !options->view.on_screen &&
	    !(run->report = report_open(&options->view, error)))
		return false;
	if (options->command &&
	    !command_start(&run->command, &run->saved, options->view.on_screen, error))
		return false;
	capture_start(run->capture, options->command ? &run->command.child : NULL);
	return true;
}

static bool show(struct run *run, GError **error)
{
	if (run->report)
		return report_run(run->report, run->snapshots, error);
	if (run->options.view.on_screen) {
		print_notices(run, "kernel");
		return screen_run(&run->options.view, run->snapshots, error);
	}
	/* A dump is written by the capture thread. */
	for (bool ended = false; !ended;) {
		poll(&(struct pollfd){ snapshot_queue_fd(run->snapshots), POLLIN, 0 }, 1, 1000);
		capture_exit_if_signal_is_stuck();
		ended = snapshot_queue_status(run->snapshots).ended;
		print_notices(run, NULL);
	}
	return true;
}

/* The screen closes when COMMAND ends, so the figures are printed in its place. */
static bool print_summary(struct run *run, GError **error)
{
	char *tables[] = { "processes", "findings", NULL };
	const struct view_config view = { .tables = tables, .limit = -1, .summary = true };

	run->report = report_open(&view, error);
	return run->report && report_run(run->report, run->snapshots, error);
}

static bool run_capture(struct run *run, GError **error)
{
	bool shown = start(run, error) && show(run, error);
	bool captured = run->capture && capture_join(run->capture, shown ? error : NULL);
	bool command_ended = run->options.command && !run->command.child.pid;

	command_finish(&run->command);
	if (shown && captured && command_ended && run->options.view.on_screen)
		shown = print_summary(run, error);
	if (run->report)
		report_close(run->report);
	if (run->capture)
		capture_close(run->capture);
	snapshot_queue_free(run->snapshots);
	return shown && captured;
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	struct run run = { 0 };
	int status = EXIT_SUCCESS;

	setlocale(LC_CTYPE, "");
	if (options_parse(&run.options, argc, argv, &error)) {
		if (run.options.mode == MODE_CHECK)
			status = check_run();
		else if (run.options.mode != MODE_DONE && run_capture(&run, &error))
			status = run.command.child.exit_status;
	}
	if (error) {
		print_message(error->message);
		status = error_is(error, ERROR_USAGE) ? EXIT_USAGE : EXIT_FAILURE;
	}
	options_clear(&run.options);
	return status;
}
