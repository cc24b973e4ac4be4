/* SPDX-License-Identifier: MIT */
/* Wires the options, the capture thread and a view together, and decides the exit status. */
#include <locale.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/output.h"
#include "base/text.h"
#include "cli/baseline_reader.h"
#include "cli/check.h"
#include "cli/options.h"
#include "cli/out_of_memory.h"
#include "cli/supervisor.h"
#include "core/capture.h"
#include "views/compare/baseline.h"

#define EXIT_USAGE 2

struct run {
	struct options options;
	struct saved_state saved;
	struct command command;
	struct baseline *baseline;
	struct snapshot_queue *snapshots;
	struct supervisor *supervisor;
	struct report *report;
	struct output *dump;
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
	/* A failed write is then an error with a message. */
	sigaction(SIGPIPE, &ignore, &saved->on_pipe);
	sigaction(SIGXFSZ, &ignore, &saved->on_file_size);
	getrlimit(RLIMIT_NOFILE, &saved->files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ saved->files.rlim_max, saved->files.rlim_max });
}

/*
 * The output is opened second, so that a capture that cannot start leaves an earlier report alone.
 */
static bool open_capture_and_output(struct run *run, GError **error)
{
	const struct options *options = &run->options;
	/* No probe may be attached while there is nobody to read its ring. */
	int fifo = output_await_reader(options->view.output);

	run->capture = capture_open(&options->pipeline, run->snapshots, error);
	if (run->capture && options->pipeline.dump)
		run->dump = output_open(options->view.output, false, error);
	else if (run->capture && !options->view.on_screen)
		run->report = report_open(&options->view, error);
	if (fifo >= 0)
		close(fifo);
	return run->capture && (run->dump || run->report || options->view.on_screen);
}

/* No signal is handled yet, so Ctrl-C ends the wait for a long one. */
static bool read_baseline(struct run *run, GError **error)
{
	if (!run->options.compare.input)
		return true;
	run->baseline = baseline_read(&run->options, print_message, error);
	run->options.view.baseline = run->baseline;
	return run->baseline;
}

static bool start(struct run *run, GError **error)
{
	const struct options *options = &run->options;

	if (options->command && !command_find(&run->command, options->command, error))
		return false;
	if (!read_baseline(run, error))
		return false;
	prepare_process(run);
	run->snapshots = snapshot_queue_new(&options->snapshots);
	if (!snapshot_queue_check(run->snapshots, error))
		return false;
	run->supervisor = supervisor_start(run->snapshots, &run->command, error);
	if (!run->supervisor || !open_capture_and_output(run, error))
		return false;
	if (!options->command)
		return capture_start(run->capture, 0, error);
	if (!command_start(&run->command, &run->saved, options->view.on_screen, error))
		return false;

	bool started = capture_start(run->capture, run->command.pid, error);

	supervisor_watch_command(run->supervisor);
	return started;
}

static bool write_dump(struct run *run, GError **error)
{
	struct pollfd readable = { snapshot_queue_fd(run->snapshots), POLLIN, 0 };

	for (;;) {
		/* Read first, so that all that was published before the end is written below. */
		bool ended = snapshot_queue_status(run->snapshots).ended;
		GString *text = snapshot_queue_next_text(run->snapshots);

		supervisor_set_phase(run->supervisor, PHASE_DUMP_WRITE);
		print_notices(run, NULL);
		if (text) {
			bool written = output_write(run->dump, text, error);

			g_string_free(text, TRUE);
			if (!written)
				return false;
		} else if (ended) {
			return true;
		} else {
			supervisor_set_phase(run->supervisor, PHASE_NO_TIMEOUT);
			poll(&readable, 1, -1);
		}
	}
}

static bool show(struct run *run, GError **error)
{
	if (run->dump)
		return write_dump(run, error);
	supervisor_set_phase(run->supervisor, run->report ? PHASE_NO_TIMEOUT : PHASE_SCREEN);
	if (run->report)
		return report_run(run->report, run->snapshots, error);
	print_notices(run, "kernel");
	return screen_run(&run->options.view, run->snapshots, error);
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

	if (run->supervisor)
		supervisor_set_phase(run->supervisor, PHASE_NO_TIMEOUT);

	bool captured = run->capture && capture_join(run->capture, shown ? error : NULL);
	bool command_ended = run->supervisor && supervisor_end_command(run->supervisor);

	command_finish(&run->command);
	if (shown && captured && command_ended && run->options.view.on_screen)
		shown = print_summary(run, error);
	g_clear_pointer(&run->report, report_close);
	g_clear_pointer(&run->dump, output_close);
	g_clear_pointer(&run->capture, capture_close);
	return shown && captured;
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	struct run run = { 0 };
	int status = EXIT_SUCCESS;

	setlocale(LC_CTYPE, "");
	out_of_memory_prepare();
	if (options_parse(&run.options, argc, argv, &error)) {
		if (run.options.mode == MODE_CHECK)
			status = check_run();
		else if (run.options.mode != MODE_DONE && run_capture(&run, &error))
			status = run.command.exit_status;
	}
	if (error) {
		print_message(error->message);
		status = error_is(error, ERROR_USAGE) ? EXIT_USAGE : EXIT_FAILURE;
	}
	supervisor_stop(run.supervisor);
	snapshot_queue_free(run.snapshots);
	baseline_free(run.baseline);
	options_clear(&run.options);
	return status;
}
