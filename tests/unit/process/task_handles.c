/* SPDX-License-Identifier: MIT */
/* A handle reaches the process that was meant, and no other that has its id. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "views/tui/task_handle.h"

/* It ends by itself if the test fails. */
static pid_t start_child(void)
{
	pid_t child = fork();

	g_assert_cmpint(child, >=, 0);
	if (!child) {
		sleep(60);
		_exit(0);
	}
	return child;
}

static void assert_exited(GError **error)
{
	g_assert_nonnull(*error);
	g_assert_cmpstr((*error)->message, ==, "it has exited");
	g_clear_error(error);
}

static void test_reused_id(void)
{
	uint64_t before_ns = clock_now_ns();
	pid_t child = start_child();
	uint64_t after_ns = clock_now_ns();
	g_autoptr(GError) error = NULL;
	struct task_handle handle;
	int status;

	/* To a handle for an earlier process with this id, the child is one that has reused it. */
	g_assert_false(task_handle_open(&handle, child, -1, before_ns - NS_PER_S, &error));
	assert_exited(&error);

	g_assert_true(task_handle_open(&handle, child, -1, after_ns, &error));
	g_assert_true(task_handle_signal(&handle, SIGKILL, &error));
	g_assert_cmpint(waitpid(child, &status, 0), ==, child);
	g_assert_cmpint(WTERMSIG(status), ==, SIGKILL);

	g_assert_false(task_handle_signal(&handle, 0, &error));
	assert_exited(&error);
	g_assert_false(task_handle_set_nice(&handle, 19, &error));
	assert_exited(&error);
	task_handle_close(&handle);
}

static void test_foreign_thread(void)
{
	pid_t child = start_child(), other = start_child();
	g_autoptr(GError) error = NULL;
	struct task_handle handle;

	g_assert_true(task_handle_open(&handle, child, other, clock_now_ns(), &error));
	g_assert_false(task_handle_set_nice(&handle, 19, &error));
	assert_exited(&error);
	task_handle_close(&handle);
	kill(child, SIGKILL);
	kill(other, SIGKILL);
	waitpid(child, NULL, 0);
	waitpid(other, NULL, 0);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/task-handle/reused-id", test_reused_id);
	g_test_add_func("/task-handle/foreign-thread", test_foreign_thread);
	return g_test_run();
}
