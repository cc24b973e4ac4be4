/* SPDX-License-Identifier: MIT */
#include "core/capture.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"

/* The rings must be read in time on a machine whose CPUs are all busy. */
#define LIVE_NICE (-10)
/* How long COMMAND has to end by a signal that was passed on to it. */
#define COMMAND_GRACE_NS (2 * NS_PER_S)
/* A process is reaped a moment before its last switch. */
#define LAST_SWITCH_NS NS_PER_MS
#define STUCK_SIGNAL_CHECKS 20
#define PROGRESS_STEP 0.01

struct capture {
	const struct pipeline_config *config;
	struct snapshot_queue *snapshots;
	struct pipeline *pipeline;
	struct child *child;
	pthread_t thread;
	bool started;
	atomic_bool joining;
	int signal_fd;
	GError *error;
	struct snapshot_queue_status status;
	bool interrupted;
	uint64_t stop_at_ns; /* 0 if no end is planned */
	int64_t seek_to; /* -1 if none is wanted */
};

static sigset_t ending_signals(void)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
	struct sigaction action;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
		/* A shell ignores SIGINT in a background job, which scripts still send it to. */
		if (signals[i] != SIGHUP || sigaction(SIGHUP, NULL, &action) ||
		    action.sa_handler != SIG_IGN)
			sigaddset(&set, signals[i]);
	return set;
}

void capture_block_signals(void)
{
	sigset_t set = ending_signals();

	signal(SIGCHLD, SIG_DFL);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
}

static int pending_signal(void)
{
	sigset_t pending, ending = ending_signals();

	sigpending(&pending);
	for (int number = 1; number <= SIGTERM; number++)
		if (sigismember(&pending, number) && sigismember(&ending, number))
			return number;
	return 0;
}

void capture_exit_if_signal_is_stuck(void)
{
	for (int i = 0; pending_signal(); i++) {
		if (i == STUCK_SIGNAL_CHECKS)
			_exit(128 + pending_signal());
		g_usleep(G_USEC_PER_SEC / 10);
	}
}

struct capture *capture_open(const struct pipeline_config *config, struct snapshot_queue *snapshots,
			     GError **error)
{
	struct pipeline *pipeline = pipeline_open(config, snapshots, false, error);
	sigset_t set = ending_signals();

	if (!pipeline)
		return NULL;

	struct capture *capture = g_new0(struct capture, 1);

	capture->config = config;
	capture->snapshots = snapshots;
	capture->pipeline = pipeline;
	capture->signal_fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	capture->seek_to = -1;
	capture->status.seekable = capture->status.loading = pipeline->sources->seekable;
	snapshot_queue_set_status(snapshots, &capture->status);
	return capture;
}

static void take_request(void *context, const struct request *request)
{
	struct capture *capture = context;
	struct pipeline *pipeline = capture->pipeline;

	if (request->type == REQUEST_STOP) {
		pipeline_stop(pipeline);
	} else if (request->type == REQUEST_TOTALS) {
		pipeline->wants_totals = request->number;
		if (request->number && !pipeline->ended && !pipeline->sources->seekable)
			pipeline_publish_totals(pipeline);
	} else if (request->type == REQUEST_SEEK) {
		capture->seek_to = capture->status.seekable ? request->number : -1;
	} else if (request->type == REQUEST_SAVE && pipeline->recorder) {
		recorder_save(pipeline->recorder);
	} else if (request->type == REQUEST_SAVE) {
		snapshot_queue_notify(capture->snapshots, "record",
				      "nothing to save: these events are on disk already");
	} else if (!pipeline->ended) {
		source_set_request(pipeline->sources, request);
	}
}

static void take_signal(struct capture *capture, const struct signalfd_siginfo *info)
{
	struct child *child = capture->child;

	if (info->ssi_signo == SIGCHLD) {
		if (child && child->pid && child_reap(child))
			capture->stop_at_ns = clock_now_ns() + LAST_SWITCH_NS;
		return;
	}
	/* A second signal while the last report is blocked on its reader. */
	if (capture->interrupted && capture->status.ended && !capture->config->on_screen)
		_exit(128 + (int)info->ssi_signo);
	if (child && child->pid && !capture->interrupted) {
		/* A signal from the terminal has reached COMMAND already. */
		if (info->ssi_code != SI_KERNEL)
			child_signal(child, (int)info->ssi_signo);
		capture->stop_at_ns = clock_now_ns() + COMMAND_GRACE_NS;
	} else {
		pipeline_stop(capture->pipeline);
	}
	capture->interrupted = true;
}

static void wait_for_input(struct capture *capture, uint64_t rest_ns)
{
	struct pollfd fds[] = { { capture->signal_fd, POLLIN, 0 },
				{ snapshot_queue_request_fd(capture->snapshots), POLLIN, 0 } };
	struct signalfd_siginfo info;

	if (capture->stop_at_ns) {
		uint64_t now_ns = clock_now_ns();

		rest_ns = MIN(rest_ns, MAX(capture->stop_at_ns, now_ns) - now_ns);
	}

	struct timespec timeout = { (time_t)(rest_ns / NS_PER_S), (long)(rest_ns % NS_PER_S) };

	ppoll(fds, G_N_ELEMENTS(fds), rest_ns == UINT64_MAX ? NULL : &timeout, NULL);
	while (fds[0].revents && read(capture->signal_fd, &info, sizeof(info)) == sizeof(info))
		take_signal(capture, &info);
	if (fds[1].revents)
		snapshot_queue_take_requests(capture->snapshots, take_request, capture);
	if (capture->stop_at_ns && clock_now_ns() >= capture->stop_at_ns) {
		capture->stop_at_ns = 0;
		pipeline_stop(capture->pipeline);
	}
}

/* Reads the trace again from its start: the state at any time depends on all earlier events. */
static void seek(struct capture *capture)
{
	uint64_t target = capture->seek_to, reach = snapshot_queue_held(capture->snapshots) / 3;
	struct pipeline *pipeline =
		pipeline_open(capture->config, capture->snapshots, true, &capture->error);

	capture->seek_to = -1;
	if (!pipeline)
		return;
	pipeline_close(capture->pipeline);
	capture->pipeline = pipeline;
	pipeline->publish_from = target - MIN(reach, target);
	pipeline->interval_limit = target + reach + 1;
}

static void update_status(struct capture *capture)
{
	const struct pipeline *pipeline = capture->pipeline;
	struct snapshot_queue_status status = capture->status;
	bool over = pipeline->ended || capture->error;
	bool reached_limit = capture->config->iterations && !status.seekable &&
			     pipeline->intervals >= capture->config->iterations;

	status.ended |= over;
	status.quit = capture->error || (over && (capture->interrupted || reached_limit));
	status.loading = status.seekable && !over;
	if (ABS(pipeline->fraction - status.progress) >= PROGRESS_STEP)
		status.progress = pipeline->fraction;
	if (status.ended != capture->status.ended || status.quit != capture->status.quit ||
	    status.loading != capture->status.loading ||
	    status.progress != capture->status.progress)
		snapshot_queue_set_status(capture->snapshots, &status);
	capture->status = status;
}

static void *run(void *context)
{
	struct capture *capture = context;

	pthread_setname_np(pthread_self(), "tracetop-ingest");
	if (!capture->pipeline->sources->recorded)
		setpriority(PRIO_PROCESS, gettid(), MIN(LIVE_NICE, getpriority(PRIO_PROCESS, 0)));
	snapshot_queue_writer_begin(capture->snapshots);
	for (;;) {
		struct pipeline *pipeline = capture->pipeline;
		bool reader_is_behind = pipeline->sources->seekable && !pipeline->stop_ns &&
					snapshot_queue_is_backed_up(capture->snapshots);
		uint64_t rest_ns = UINT64_MAX;

		if (!pipeline->ended && !capture->error && !reader_is_behind)
			pipeline_step(pipeline, &rest_ns, &capture->error);
		update_status(capture);
		if (pipeline->ended || capture->error) {
			if (atomic_load(&capture->joining))
				break;
			rest_ns = UINT64_MAX;
		}
		if (capture->seek_to >= 0 && !capture->error &&
		    (pipeline->ended || pipeline->is_seek))
			seek(capture);
		else
			wait_for_input(capture, rest_ns);
	}
	snapshot_queue_writer_end(capture->snapshots);
	return NULL;
}

void capture_start(struct capture *capture, struct child *child)
{
	capture->child = child;
	if (child && capture->config->state.select_command)
		state_select_pid(capture->pipeline->state, child->pid);

	int code = pthread_create(&capture->thread, NULL, run, capture);

	capture->started = !code;
	if (code) {
		g_set_error(&capture->error, TRACETOP_ERROR, ERROR_FAILED,
			    "cannot start a thread: %s", g_strerror(code));
		update_status(capture);
	}
}

bool capture_join(struct capture *capture, GError **error)
{
	atomic_store(&capture->joining, true);
	snapshot_queue_request(capture->snapshots, &(struct request){ .type = REQUEST_STOP });
	if (capture->started)
		pthread_join(capture->thread, NULL);
	capture->started = false;
	if (!capture->error)
		return true;
	g_propagate_error(error, g_steal_pointer(&capture->error));
	return false;
}

void capture_close(struct capture *capture)
{
	pipeline_close(capture->pipeline);
	close(capture->signal_fd);
	g_free(capture);
}
