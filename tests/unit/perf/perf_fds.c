/* SPDX-License-Identifier: MIT */
/* The perf source's file names, looked up in this process's own /proc. */
#include <fcntl.h>
#include <unistd.h>

#include "ingest/perf/perf_files.h"

struct fixture {
	struct merge *merge;
	struct event_queue *output;
	struct procfs procfs;
	struct perf_files fds;
	struct perf_fd_use usage;
	int fd;
};

static void set_up(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	fixture->merge = merge_new();
	fixture->output = event_queue_new(fixture->merge, 0);
	g_assert_true(procfs_open(&fixture->procfs, NULL));
	perf_files_init(&fixture->fds, fixture->output);
	g_assert_true(perf_files_start(&fixture->fds, &fixture->procfs, NULL));
	fixture->usage = (struct perf_fd_use){ fd_table_new(&fixture->fds.pool), getpid(), 0, 100 };
	fixture->fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static void tear_down(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	close(fixture->fd);
	fd_table_release(fixture->usage.table);
	perf_files_clear(&fixture->fds);
	procfs_close(&fixture->procfs);
	event_queue_free(fixture->output);
	merge_free(fixture->merge);
}

static uint32_t use(struct fixture *fixture, int fd)
{
	return perf_files_handle(&fixture->usage, fd, FILE_UNKNOWN);
}

/* Has the worker read the paths, while syscalls are known only up to time 200. */
static uint64_t look_up(struct fixture *fixture)
{
	uint64_t held_ns = perf_files_resolve(&fixture->fds, 200);

	perf_files_take_paths(&fixture->fds, WORKER_UNLIMITED);
	return held_ns;
}

static const char *first_path(struct fixture *fixture)
{
	g_assert_cmpuint(perf_files_resolve(&fixture->fds, UINT64_MAX), ==, UINT64_MAX);
	return fixture->output->buffer->events[0].file.path;
}

static void test_confirmed(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	uint32_t handle = use(fixture, fixture->fd);

	g_assert_cmpuint(look_up(fixture), ==, 100);
	g_assert_null(fixture->output->buffer->events[0].file.path);
	g_assert_cmpstr(first_path(fixture), ==, "/dev/null");
	g_assert_cmpuint(use(fixture, fixture->fd), ==, handle);
	g_assert_cmpuint(event_buffer_count(fixture->output->buffer), ==, 1);
}

static void test_closed_before_the_look(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	use(fixture, fixture->fd);
	look_up(fixture);
	fd_table_close(fixture->usage.table, 0, UINT32_MAX);
	g_assert_null(first_path(fixture));
}

/* As a shell redirects: the look-up may have seen the file that had the fd in between. */
static void test_moved_away_and_back(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	use(fixture, fixture->fd);
	look_up(fixture);
	fd_table_set(fixture->usage.table, 900, fd_table_get(fixture->usage.table, fixture->fd),
		     false);
	fd_table_close(fixture->usage.table, fixture->fd, fixture->fd);
	fd_table_set(fixture->usage.table, fixture->fd, fd_table_get(fixture->usage.table, 900),
		     false);
	g_assert_null(first_path(fixture));
}

static void test_found_through_a_copy(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	uint32_t handle = use(fixture, 900);

	fd_table_set(fixture->usage.table, fixture->fd, fd_table_get(fixture->usage.table, 900),
		     false);
	fd_table_close(fixture->usage.table, 900, 900);
	g_assert_cmpuint(use(fixture, fixture->fd), ==, handle);
	look_up(fixture);
	g_assert_cmpstr(first_path(fixture), ==, "/dev/null");
}

static void test_closed_by_a_child(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	use(fixture, fixture->fd);
	look_up(fixture);
	fd_table_release(perf_files_copy_table(fixture->usage.table));
	g_assert_cmpstr(first_path(fixture), ==, "/dev/null");
}

static void test_closed_during_the_lookup(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	use(fixture, fixture->fd);
	perf_files_resolve(&fixture->fds, 200);
	fd_table_close(fixture->usage.table, fixture->fd, fixture->fd);
	perf_files_take_paths(&fixture->fds, WORKER_UNLIMITED);
	g_assert_null(first_path(fixture));
}

static void test_overload_is_counted(struct fixture *fixture, const void *data G_GNUC_UNUSED)
{
	uint32_t unnamed = 0;

	for (int fd = 1000; fd < 11000; fd++)
		unnamed += !use(fixture, fd);
	g_assert_cmpuint(unnamed, >, 0);
	g_assert_cmpuint(fixture->fds.overload_count, ==, unnamed);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *path;
		void (*test)(struct fixture *, const void *);
	} tests[] = {
		{ "/perf-fds/confirmed", test_confirmed },
		{ "/perf-fds/closed-before-the-lookup", test_closed_before_the_look },
		{ "/perf-fds/closed-during-the-lookup", test_closed_during_the_lookup },
		{ "/perf-fds/overload-is-counted", test_overload_is_counted },
		{ "/perf-fds/moved-away-and-back", test_moved_away_and_back },
		{ "/perf-fds/found-through-a-copy", test_found_through_a_copy },
		{ "/perf-fds/closed-by-a-child", test_closed_by_a_child },
	};

	g_test_init(&argc, &argv, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(tests); i++)
		g_test_add(tests[i].path, struct fixture, NULL, set_up, tests[i].test, tear_down);
	return g_test_run();
}
