/* SPDX-License-Identifier: MIT */
/* The perf source's file names, looked up in this process's own /proc. */
#include <fcntl.h>
#include <unistd.h>

#include "ingest/perf/fds.h"

struct scene {
	struct merge *merge;
	struct backlog backlog;
	struct procfs procfs;
	struct fds fds;
	struct fd_user user;
	int fd;
};

static void set_up(struct scene *scene, const void *data G_GNUC_UNUSED)
{
	scene->merge = merge_new();
	backlog_init(&scene->backlog, scene->merge, 0);
	g_assert_true(procfs_open(&scene->procfs, NULL));
	fds_init(&scene->fds, &scene->backlog, &scene->procfs);
	scene->user = (struct fd_user){ fd_map_new(&scene->fds, NULL), getpid(), 0, 100 };
	scene->fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static void tear_down(struct scene *scene, const void *data G_GNUC_UNUSED)
{
	close(scene->fd);
	fd_map_unref(scene->user.table);
	fds_clear(&scene->fds);
	procfs_close(&scene->procfs);
	backlog_clear(&scene->backlog);
	merge_free(scene->merge);
}

static uint32_t use(struct scene *scene, int fd)
{
	return fds_use(&scene->user, fd, FILE_UNKNOWN);
}

static const char *first_path(struct scene *scene)
{
	g_assert_cmpuint(fds_settle(&scene->fds, UINT64_MAX), ==, UINT64_MAX);
	return scene->backlog.first->events[0].file.path;
}

static void test_confirmed(struct scene *scene, const void *data G_GNUC_UNUSED)
{
	uint32_t handle = use(scene, scene->fd);

	g_assert_cmpuint(fds_settle(&scene->fds, 200), ==, 100);
	g_assert_null(scene->backlog.first->events[0].file.path);
	g_assert_cmpstr(first_path(scene), ==, "/dev/null");
	g_assert_cmpuint(use(scene, scene->fd), ==, handle);
	g_assert_cmpuint(scene->backlog.first->count, ==, 1);
}

static void test_closed_before_the_look(struct scene *scene, const void *data G_GNUC_UNUSED)
{
	use(scene, scene->fd);
	fds_settle(&scene->fds, 200);
	fd_map_close(scene->user.table, 0, UINT32_MAX);
	g_assert_null(first_path(scene));
}

/* As a shell redirects: the look may have seen the file that had the fd in between. */
static void test_moved_away_and_back(struct scene *scene, const void *data G_GNUC_UNUSED)
{
	use(scene, scene->fd);
	fds_settle(&scene->fds, 200);
	fd_map_dup(scene->user.table, scene->fd, 900);
	fd_map_close(scene->user.table, scene->fd, scene->fd);
	fd_map_dup(scene->user.table, 900, scene->fd);
	g_assert_null(first_path(scene));
}

static void test_found_through_a_copy(struct scene *scene, const void *data G_GNUC_UNUSED)
{
	uint32_t handle = use(scene, 900);

	fd_map_dup(scene->user.table, 900, scene->fd);
	fd_map_close(scene->user.table, 900, 900);
	g_assert_cmpuint(use(scene, scene->fd), ==, handle);
	fds_settle(&scene->fds, 200);
	g_assert_cmpstr(first_path(scene), ==, "/dev/null");
}

static void test_closed_by_a_child(struct scene *scene, const void *data G_GNUC_UNUSED)
{
	use(scene, scene->fd);
	fds_settle(&scene->fds, 200);
	fd_map_unref(fd_map_new(&scene->fds, scene->user.table));
	g_assert_cmpstr(first_path(scene), ==, "/dev/null");
}

int main(int argc, char **argv)
{
	static const struct {
		const char *path;
		void (*test)(struct scene *, const void *);
	} tests[] = {
		{ "/perf-fds/confirmed", test_confirmed },
		{ "/perf-fds/closed-before-the-look", test_closed_before_the_look },
		{ "/perf-fds/moved-away-and-back", test_moved_away_and_back },
		{ "/perf-fds/found-through-a-copy", test_found_through_a_copy },
		{ "/perf-fds/closed-by-a-child", test_closed_by_a_child },
	};

	g_test_init(&argc, &argv, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(tests); i++)
		g_test_add(tests[i].path, struct scene, NULL, set_up, tests[i].test, tear_down);
	return g_test_run();
}
