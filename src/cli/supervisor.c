/* SPDX-License-Identifier: MIT */
#include "cli/supervisor.h"

#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/worker.h"
#include "views/views.h"

/* How long COMMAND has to end by a signal. */
#define COMMAND_GRACE_NS (2 * NS_PER_S)
/* A process is reaped a moment before its last switch. */
#define LAST_SWITCH_NS NS_PER_MS
/* How long a phase may last after a signal, before the supervisor ends the process. */
#define PHASE_TIMEOUT_NS (2 * NS_PER_S)
#define STARTING_TIMEOUT_NS (5 * NS_PER_S)
/* `timeout` and sudo can deliver one signal twice. */
#define DUPLICATE_NS (100 * NS_PER_MS)
/* After a second signal: enough for a run that is not stuck to write its last report. */
#define SECOND_SIGNAL_NS NS_PER_S
#define TICK_NS (50 * NS_PER_MS)

struct supervisor {
	struct worker worker; /* its lock guards all that follows, and the command while watched */
	struct snapshot_queue *snapshots;
	struct command *command;
	pthread_t main_thread;
	int signal_fd;
	bool watching;
	enum supervisor_phase phase;
	int signal; /* the last ending signal, or 0 */
	uint64_t first_signal_ns;
	uint64_t waiting_since_ns; /* the start of the time that counts toward the timeout */
	uint64_t stop_at_ns; /* when to stop the capture; 0 if that is not planned */
	uint64_t exit_at_ns; /* set by a second signal */
};

static sigset_t handled_signals(void)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD };
	struct sigaction action;
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
		/* A shell ignores SIGINT in a background job, which scripts still send it to. */
		if (signals[i] != SIGHUP || sigaction(SIGHUP, NULL, &action) ||
		    action.sa_handler != SIG_IGN)
			sigaddset(&set, signals[i]);
	return set;
}

static void take_signal(struct supervisor *self, const struct signalfd_siginfo *info,
			uint64_t now_ns)
{
	bool first = !self->signal;

	if (self->signal == (int)info->ssi_signo && now_ns - self->first_signal_ns < DUPLICATE_NS)
		return;
	self->signal = (int)info->ssi_signo;
	self->stop_at_ns = now_ns;
	if (!first) {
		self->exit_at_ns = self->exit_at_ns ?: now_ns + SECOND_SIGNAL_NS;
		return;
	}
	self->first_signal_ns = self->waiting_since_ns = now_ns;
	if (self->watching && self->command->pid) {
		/* A signal from the terminal has reached COMMAND already. */
		if (info->ssi_code != SI_KERNEL)
			kill(self->command->pid, self->signal);
		self->stop_at_ns += COMMAND_GRACE_NS;
	}
}

static bool has_timed_out(struct supervisor *self, uint64_t now_ns)
{
	if (self->exit_at_ns && now_ns >= self->exit_at_ns)
		return true;
	if (self->phase == PHASE_NO_TIMEOUT || self->stop_at_ns ||
	    (self->phase == PHASE_SCREEN && !snapshot_queue_peek_status(self->snapshots).ended))
		self->waiting_since_ns = now_ns;
	return now_ns - self->waiting_since_ns >
	       (self->phase == PHASE_STARTING ? STARTING_TIMEOUT_NS : PHASE_TIMEOUT_NS);
}

static G_NORETURN void park(int number G_GNUC_UNUSED)
{
	for (;;)
		pause();
}

static G_NORETURN void force_exit(const struct supervisor *self)
{
	/* A blocked write holds the terminal's write lock, so the main thread has to leave it. */
	sigaction(SIGRTMIN, &(struct sigaction){ .sa_handler = park }, NULL);
	pthread_kill(self->main_thread, SIGRTMIN);
	screen_abort();
	_exit(128 + self->signal);
}

static void act(struct supervisor *self)
{
	uint64_t now_ns = clock_now_ns();
	struct signalfd_siginfo info;

	while (read(self->signal_fd, &info, sizeof(info)) == sizeof(info))
		if (info.ssi_signo != SIGCHLD)
			take_signal(self, &info, now_ns);
	if (self->watching && self->command->pid && command_reap(self->command)) {
		self->stop_at_ns = clock_now_ns() + LAST_SWITCH_NS;
		pthread_cond_broadcast(&self->worker.changed);
	}
	if (self->watching)
		command_read_output(self->command);
	if (self->stop_at_ns && now_ns >= self->stop_at_ns) {
		self->stop_at_ns = 0;
		snapshot_queue_request(
			self->snapshots,
			&(struct request){ .type = REQUEST_STOP, .number = self->signal });
	}
	if (self->signal && has_timed_out(self, now_ns))
		force_exit(self);
}

static void *supervise(void *context)
{
	struct supervisor *self = context;

	pthread_mutex_lock(&self->worker.lock);
	while (!self->worker.stopping) {
		struct pollfd fds[] = { { self->signal_fd, POLLIN, 0 },
					{ self->watching ? self->command->output_fd : -1, POLLIN,
					  0 } };
		uint64_t now_ns = clock_now_ns(), rest_ns = TICK_NS;
		bool timed = self->signal || self->stop_at_ns;

		if (self->stop_at_ns)
			rest_ns = MIN(rest_ns, MAX(self->stop_at_ns, now_ns) - now_ns);
		pthread_mutex_unlock(&self->worker.lock);
		ppoll(fds, G_N_ELEMENTS(fds), timed ? &(struct timespec){ 0, (long)rest_ns } : NULL,
		      NULL);
		pthread_mutex_lock(&self->worker.lock);
		act(self);
	}
	pthread_mutex_unlock(&self->worker.lock);
	return NULL;
}

/* The supervisor treats SIGCHLD only as a reason to look at everything again. */
static void wake(struct supervisor *self)
{
	pthread_kill(self->worker.thread, SIGCHLD);
}

struct supervisor *supervisor_start(struct snapshot_queue *snapshots, struct command *command,
				    GError **error)
{
	struct supervisor *self = g_new0(struct supervisor, 1);
	sigset_t set = handled_signals();

	signal(SIGCHLD, SIG_DFL);
	self->snapshots = snapshots;
	self->command = command;
	self->main_thread = pthread_self();
	self->signal_fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	if (self->signal_fd < 0) {
		(void)error_set(error, ERROR_FAILED, "cannot wait for signals: %s",
				limits_strerror(errno));
	} else if (worker_start(&self->worker, "tracetop-signal", supervise, self, error)) {
		pthread_sigmask(SIG_BLOCK, &set, NULL);
		return self;
	} else {
		close(self->signal_fd);
	}
	g_free(self);
	return NULL;
}

void supervisor_set_phase(struct supervisor *self, enum supervisor_phase phase)
{
	pthread_mutex_lock(&self->worker.lock);
	self->phase = phase;
	self->waiting_since_ns = clock_now_ns();
	pthread_mutex_unlock(&self->worker.lock);
}

void supervisor_watch_command(struct supervisor *self)
{
	pthread_mutex_lock(&self->worker.lock);
	self->watching = true;
	if (self->signal)
		kill(self->command->pid, self->signal);
	pthread_mutex_unlock(&self->worker.lock);
	wake(self);
}

bool supervisor_end_command(struct supervisor *self)
{
	uint64_t deadline_ns = clock_now_ns() + COMMAND_GRACE_NS;
	struct command *command = self->command;
	bool had_ended;

	pthread_mutex_lock(&self->worker.lock);
	had_ended = self->watching && !command->pid;
	if (command->pid) {
		kill(command->pid, SIGTERM);
		while (command->pid && !self->exit_at_ns && worker_wait(&self->worker, deadline_ns))
			continue;
		command->exit_status = 0;
	}
	self->watching = false;
	pthread_mutex_unlock(&self->worker.lock);
	wake(self);
	return had_ended;
}

void supervisor_stop(struct supervisor *self)
{
	if (!self)
		return;
	/* With the lock held, so that the thread is still there to be woken. */
	pthread_mutex_lock(&self->worker.lock);
	self->worker.stopping = true;
	wake(self);
	pthread_mutex_unlock(&self->worker.lock);
	worker_join(&self->worker, WORKER_UNLIMITED);
	close(self->signal_fd);
	g_free(self);
}
