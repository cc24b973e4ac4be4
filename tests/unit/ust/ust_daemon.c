/* SPDX-License-Identifier: MIT */
/* How the session daemon is started, as a script in its place sees it. */
#include <glib/gstdio.h>
#include <lttng/lttng.h>
#include <sched.h>
#include <sys/resource.h>

#include "ingest/ust/ust_daemon.h"

/* Fields 19 and 41 of stat are the nice value and the policy. */
static const char script[] = "#!/bin/sh\n"
			     "read -r stat </proc/$$/stat\n"
			     "set -- ${stat##*) }\n"
			     "echo \"policy ${39} nice ${17}\" >\"$0.seen\"\n";

/* In place of liblttng-ctl's, so that a daemon of this machine is never asked. */
int lttng_session_daemon_alive(void)
{
	return 0;
}

static void test_starts_as_an_ordinary_process(void)
{
	g_autofree char *folder = g_dir_make_tmp("tracetop-test-XXXXXX", NULL);
	g_autofree char *daemon = g_build_filename(folder, "lttng-sessiond", NULL);
	g_autofree char *report = g_strconcat(daemon, ".seen", NULL);
	g_autofree char *seen = NULL;
	bool may_favour = !setpriority(PRIO_PROCESS, 0, -5);
	bool started = false;

	g_assert_cmpint(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 }), ==, 0);
	g_assert_true(g_file_set_contents(daemon, script, -1, NULL));
	g_assert_cmpint(g_chmod(daemon, 0700), ==, 0);
	g_setenv("PATH", folder, true);

	g_assert_false(ust_daemon_ensure(&started, NULL));
	g_assert_true(started);
	g_assert_true(g_file_get_contents(report, &seen, NULL, NULL));
	g_assert_true(g_str_has_prefix(seen, "policy 0 "));
	g_assert_cmpint(sched_getscheduler(0), ==, SCHED_BATCH);
	if (may_favour) {
		g_assert_cmpstr(seen, ==, "policy 0 nice 0\n");
		g_assert_cmpint(getpriority(PRIO_PROCESS, 0), ==, -5);
	}
	g_unlink(report);
	g_unlink(daemon);
	g_rmdir(folder);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/ust_daemon/starts_as_an_ordinary_process",
			test_starts_as_an_ordinary_process);
	return g_test_run();
}
