/* SPDX-License-Identifier: MIT */
#include "ingest/ust/ust_daemon.h"

#include <fcntl.h>
#include <lttng/lttng.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/worker.h"

#define DAEMON "lttng-sessiond"
/* Set in the environment of a daemon that we start, so that the last tracetop can stop it. */
#define MARK "STARTED_BY_TRACETOP"
#define STOP_TIMEOUT_MS 5000

/* liblttng-ctl's switch for its own messages, which would land on the screen. */
extern int lttng_opt_quiet __attribute__((weak));

bool ust_daemon_alive(void)
{
	if (&lttng_opt_quiet)
		lttng_opt_quiet = 1;
	return lttng_session_daemon_alive() == 1;
}

/* With --daemonize, the child exits once the daemon is ready. */
static int spawn_daemon(void)
{
	char *const arguments[] = { DAEMON, "--daemonize", "--no-kernel", "--quiet", NULL };
	g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), MARK, "1", true);
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t none, all;
	int failure;
	pid_t child;

	environment = g_environ_unsetenv(environment, "LD_PRELOAD");
	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
	posix_spawn_file_actions_init(&files);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_RDWR, 0);
	failure = posix_spawnp(&child, DAEMON, &files, &attributes, arguments, environment);
	if (!failure)
		waitpid(child, NULL, 0);
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	return failure;
}

/*
 * The daemon would inherit our policy and nice value, and its threads can spin under a real-time
 * policy. Linux keeps both per thread, so this short-lived thread resets its own and then spawns.
 * The affinity is kept: it is how a user keeps all of tracetop's work off a CPU.
 */
static void *spawn_as_ordinary(void *failure)
{
	pthread_setschedparam(pthread_self(), SCHED_OTHER, &(struct sched_param){ 0 });
	setpriority(PRIO_PROCESS, gettid(), 0);
	*(int *)failure = spawn_daemon();
	return NULL;
}

bool ust_daemon_ensure(bool *started, GError **error)
{
	struct worker spawner = { 0 };
	int failure = 0;

	if (ust_daemon_alive())
		return true;
	if (!worker_start(&spawner, "lttng-spawn", spawn_as_ordinary, &failure, error))
		return false;
	worker_join(&spawner, WORKER_UNLIMITED);
	if (failure)
		return error_set(error, ERROR_FAILED,
				 "cannot run " DAEMON ": %s; UST events need lttng-tools installed",
				 g_strerror(failure));
	*started = true;
	return ust_daemon_alive() ||
	       error_set(error, ERROR_FAILED, DAEMON " did not start; run it by hand to see why%s",
			 getuid() ? ", and check that $LTTNG_HOME or $HOME is writable" : "");
}

static char *pid_file(void)
{
	const char *home = g_getenv("LTTNG_HOME") ?: g_get_home_dir();
	g_autofree char *chosen =
		g_getenv("LTTNG_RUNDIR")
			? g_build_filename(g_getenv("LTTNG_RUNDIR"), DAEMON ".pid", NULL)
			: NULL;

	/* Only newer releases go by LTTNG_RUNDIR. */
	if (chosen && !access(chosen, F_OK))
		return g_steal_pointer(&chosen);
	return getuid() ? g_build_filename(home, ".lttng", DAEMON ".pid", NULL)
			: g_strdup("/var/run/lttng/" DAEMON ".pid");
}

static bool is_marked(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/environ", pid);
	g_autofree char *environment = NULL;
	gsize size;

	return g_file_get_contents(path, &environment, &size, NULL) &&
	       memmem(environment, size, MARK "=1", sizeof(MARK "=1"));
}

static bool is_unused(void)
{
	char **sessions = ust_daemon_sessions();
	bool unused = sessions && !sessions[0];

	g_strfreev(sessions);
	return unused;
}

void ust_daemon_release(void)
{
	g_autofree char *path = pid_file();
	g_autofree char *text = NULL;
	struct pollfd daemon = { .events = POLLIN };
	pid_t pid;

	if (!g_file_get_contents(path, &text, NULL, NULL) || (pid = strtol(text, NULL, 10)) <= 0)
		return;
	daemon.fd = syscall(SYS_pidfd_open, pid, 0);
	if (is_marked(pid) && is_unused() && !kill(pid, SIGTERM) && daemon.fd >= 0)
		poll(&daemon, 1, STOP_TIMEOUT_MS);
	if (daemon.fd >= 0)
		close(daemon.fd);
}

char **ust_daemon_sessions(void)
{
	struct lttng_session *sessions = NULL;
	int count = ust_daemon_alive() ? lttng_list_sessions(&sessions) : -1;
	char **names = count < 0 ? NULL : g_new0(char *, count + 1);

	for (int i = 0; i < count; i++)
		names[i] = g_strndup(sessions[i].name, sizeof(sessions[i].name));
	free(sessions);
	return names;
}

static int by_name(const void *a, const void *b)
{
	return strncmp(((const struct lttng_event *)a)->name, ((const struct lttng_event *)b)->name,
		       LTTNG_SYMBOL_NAME_LEN);
}

char **ust_daemon_tracepoints(GError **error)
{
	struct lttng_domain domain = { .type = LTTNG_DOMAIN_UST };
	struct lttng_handle *handle = lttng_create_handle(NULL, &domain);
	struct lttng_event *events = NULL;
	int count = lttng_list_tracepoints(handle, &events), kept = 0;
	char **names;

	lttng_destroy_handle(handle);
	if (count < 0) {
		g_set_error(error, TRACETOP_ERROR, ERROR_FAILED, "cannot list UST tracepoints: %s",
			    lttng_strerror(count));
		return NULL;
	}
	if (count)
		qsort(events, count, sizeof(*events), by_name);
	names = g_new0(char *, count + 1);
	for (int i = 0; i < count; i++)
		if (!i || by_name(&events[i - 1], &events[i]))
			names[kept++] = g_strndup(events[i].name, sizeof(events[i].name));
	free(events);
	return names;
}
