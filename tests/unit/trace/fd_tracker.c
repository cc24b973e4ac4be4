/* SPDX-License-Identifier: MIT */
/* Which file a syscall's fd is, through dup, close, fork, exec and exit, as the kernel has it. */
#include "ingest/trace/fd_tracker.h"

#include "base/intmap.h"

#define PARENT 100
#define CHILD 200

struct fd_script {
	struct fd_tracker *tracker;
	struct intmap paths; /* by handle, as the EVENT_FILEs gave them */
	int32_t current;
};

static void switch_to(struct fd_script *s, int32_t tid, enum task_state leaves)
{
	fd_tracker_follow(s->tracker, &(struct event){ .type = EVENT_SWITCH,
						       .sw = { .prev_tid = s->current,
							       .next_tid = tid,
							       .prev_state = leaves } });
	s->current = tid;
}

static void describe(struct fd_script *s, enum event_type type, int32_t tid, int32_t pid,
		     uint8_t flags)
{
	struct task_info info = task_info_of(tid);

	info.pid = pid;
	info.flags = flags;
	fd_tracker_follow(s->tracker, &(struct event){ .type = type, .thread = &info });
}

static void change(struct fd_script *s, enum fd_change_op op, int32_t fd, int32_t other,
		   bool cloexec, const char *path)
{
	fd_tracker_change(
		s->tracker, 0,
		&(struct fd_change){ op, FILE_REGULAR, cloexec, ID_UNKNOWN, fd, other, path });
}

static const char *read_from(struct fd_script *s, int32_t fd)
{
	struct event_buffer buffer = { 0 };
	uint32_t handle =
		fd_tracker_handle(s->tracker, fd, &(struct trace_batch){ .buffer = &buffer });

	for (const struct event *event = buffer.events; event != buffer.end; event++)
		g_free(intmap_put(&s->paths, event->file.handle, g_strdup(event->file.path)));
	event_buffer_clear(&buffer);
	return intmap_get(&s->paths, handle);
}

static void set_up(struct fd_script *s, const void *unused G_GNUC_UNUSED)
{
	s->tracker = fd_tracker_new();
	describe(s, EVENT_THREAD, PARENT, PARENT, 0);
	switch_to(s, PARENT, TASK_RUNNABLE);
	change(s, FD_CHANGE_OPEN, 3, -1, false, "/srv/a");
}

static void tear_down(struct fd_script *s, const void *unused G_GNUC_UNUSED)
{
	fd_tracker_free(s->tracker);
	intmap_clear(&s->paths, g_free);
}

static void test_dup_and_close(struct fd_script *s, const void *unused G_GNUC_UNUSED)
{
	change(s, FD_CHANGE_DUP, 4, 3, false, NULL);
	change(s, FD_CHANGE_OPEN, 5, 3, false, "../b");
	change(s, FD_CHANGE_CLOSE, 3, 3, false, NULL);
	g_assert_null(read_from(s, 3));
	g_assert_cmpstr(read_from(s, 4), ==, "/srv/a");
	g_assert_cmpstr(read_from(s, 5), ==, "/srv/b");
	change(s, FD_CHANGE_CLOSE, 5, INT32_MAX, false, NULL);
	g_assert_null(read_from(s, 5));
	g_assert_cmpstr(read_from(s, 4), ==, "/srv/a");
}

static void test_fork_and_exec(struct fd_script *s, const void *unused G_GNUC_UNUSED)
{
	change(s, FD_CHANGE_OPEN, 4, -1, true, "/secret");
	describe(s, EVENT_FORK, CHILD, CHILD, 0);
	change(s, FD_CHANGE_OPEN, 3, -1, false, "/later");
	switch_to(s, CHILD, TASK_SLEEPING);
	g_assert_cmpstr(read_from(s, 4), ==, "/secret");
	fd_tracker_follow(s->tracker,
			  &(struct event){ .type = EVENT_EXEC, .exec = { CHILD, CHILD } });
	g_assert_null(read_from(s, 4));
	g_assert_cmpstr(read_from(s, 3), ==, "/srv/a");
	switch_to(s, PARENT, TASK_DEAD);
	g_assert_cmpstr(read_from(s, 4), ==, "/secret");
	/* Another process that is given the same id starts with nothing. */
	switch_to(s, CHILD, TASK_SLEEPING);
	g_assert_null(read_from(s, 3));
}

static void test_shared_table(struct fd_script *s, const void *is_thread)
{
	describe(s, EVENT_FORK, CHILD, is_thread ? PARENT : CHILD,
		 is_thread ? 0 : THREAD_SHARES_FDS);
	change(s, FD_CHANGE_OPEN, 4, -1, false, "/later");
	switch_to(s, CHILD, TASK_DEAD);
	g_assert_cmpstr(read_from(s, 4), ==, "/later");
}

static void test_handles_are_reused(struct fd_script *s, const void *unused G_GNUC_UNUSED)
{
	for (int i = 0; i < 10000; i++) {
		g_autofree char *path = g_strdup_printf("/%d", i);

		change(s, FD_CHANGE_OPEN, 4, -1, false, path);
		g_assert_cmpstr(read_from(s, 4), ==, path);
		g_assert_cmpstr(read_from(s, 3), ==, "/srv/a");
	}
	g_assert_cmpuint(s->paths.count, <, 2000);
}

#define ADD(name, test, data) \
	g_test_add("/fds/" name, struct fd_script, data, set_up, test, tear_down)

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	ADD("dup-and-close", test_dup_and_close, NULL);
	ADD("fork-and-exec", test_fork_and_exec, NULL);
	ADD("clone-files", test_shared_table, NULL);
	ADD("thread-outlives-leader", test_shared_table, "");
	ADD("handles-are-reused", test_handles_are_reused, NULL);
	return g_test_run();
}
