/* SPDX-License-Identifier: MIT */
/* File handles and block requests, from synthetic events as a trace would give them. */
#include "unit/lib/script.h"

#define VDA (254 << 20)

static void transfer(struct script *s, const char *call, int32_t fd, int64_t result)
{
	script_enter(s, call, fd, 0, 0);
	script_exit(s, result);
}

static uint64_t written(const struct snapshot *snapshot, const char *comm, const char *path)
{
	return stat_table_labelled(&record_named(snapshot, comm)->stats.stat_table, path)
		->io.write_bytes;
}

static void start_writer(struct script *s)
{
	struct task_info worker = script_task_info(2, 2, "kworker/0:1H");

	script_name(s, NAME_DISK, VDA, "vda");
	script_thread(s, 1, 1, "writer");
	worker.flags = THREAD_KERNEL;
	script_emit(s, (struct event){ .type = EVENT_THREAD, .thread = &worker });
	script_run(s, 1);
}

static void test_handles(struct script *s)
{
	start_writer(s);
	script_open(s, 3, FILE_REGULAR, "/a");
	transfer(s, "write", 3, 10);
	/* A syscall keeps its file, though the handle is given to another meanwhile. */
	script_enter(s, "write", 3, 0, 0);
	script_open(s, 3, FILE_REGULAR, "/b");
	script_exit(s, 5);
	transfer(s, "write", 3, 20);
	transfer(s, "write", 5, 40);
	transfer(s, "write", 77, -9);

	const struct snapshot *snapshot = script_end_interval(s, 1000);

	g_assert_cmpuint(written(snapshot, "writer", "/a"), ==, 15);
	g_assert_cmpuint(written(snapshot, "writer", "/b"), ==, 20);
	g_assert_cmpuint(written(snapshot, "writer", "(unknown fd 5)"), ==, 40);
	g_assert_cmpuint(record_named(snapshot, "writer")->stats.counters.writes, ==, 4);
}

static void test_a_million_files(struct script *s)
{
	uint64_t bytes = 0;

	start_writer(s);
	for (int i = 0; i < 1000000; i++) {
		char path[16];

		g_snprintf(path, sizeof(path), "/%d", i);
		script_open(s, 3, FILE_REGULAR, path);
		transfer(s, "write", 3, i == 17 ? 1000 : 1);
	}

	const struct snapshot *snapshot = script_end_interval(s, 1000);
	const struct stat_table *stat_table = &record_named(snapshot, "writer")->stats.stat_table;

	stat_table_for_each(entry, stat_table)
		bytes += stat_kind(entry) == STAT_FILE ? entry->io.write_bytes : 0;
	g_assert_cmpuint(stat_table->count, <=, 4096);
	g_assert_cmpuint(bytes, ==, 1000999);
	g_assert_cmpuint(written(snapshot, "writer", "/17"), ==, 1000);
}

static void block(struct script *s, uint64_t at_us, enum event_type type, enum block_op op,
		  uint64_t sector, uint32_t sectors)
{
	script_at(s, at_us, 0);
	script_emit(s,
		    (struct event){ .type = type,
				    .block = { 0, sector, VDA, sectors * 512, op, BLOCK_WAITED } });
}

static void test_partial_and_requeued(struct script *s)
{
	start_writer(s);
	block(s, 0, EVENT_BLOCK_ISSUE, BLOCK_READ, 1000, 256);
	block(s, 100, EVENT_BLOCK_COMPLETE, BLOCK_READ, 1000, 128);
	block(s, 200, EVENT_BLOCK_COMPLETE, BLOCK_READ, 1128, 128);
	block(s, 300, EVENT_BLOCK_ISSUE, BLOCK_WRITE, 8, 8);
	block(s, 310, EVENT_BLOCK_REQUEUE, BLOCK_WRITE, 8, 8);
	block(s, 320, EVENT_BLOCK_ISSUE, BLOCK_WRITE, 8, 8);
	block(s, 400, EVENT_BLOCK_COMPLETE, BLOCK_WRITE, 8, 8);

	const struct disk_record *disk = script_end_interval(s, 1000)->disks;

	g_assert_true(disk->reads == 1 && disk->read_bytes == 131072);
	g_assert_true(disk->writes == 1 && disk->write_bytes == 4096 && !disk->in_flight);
	assert_us(disk->latency.total_ns, 300);
}

static void test_flushes(struct script *s)
{
	start_writer(s);
	/* A journal commit: its data, a flush, and its own second completion. */
	block(s, 0, EVENT_BLOCK_ISSUE, BLOCK_WRITE, 500, 2);
	block(s, 10, EVENT_BLOCK_COMPLETE, BLOCK_WRITE, 500, 2);
	block(s, 20, EVENT_BLOCK_ISSUE, BLOCK_FLUSH, 0, 0);
	block(s, 30, EVENT_BLOCK_COMPLETE, BLOCK_FLUSH, UINT64_MAX, 0);
	block(s, 30, EVENT_BLOCK_COMPLETE, BLOCK_WRITE, 500, 0);
	/* A bare fsync, whose empty request /proc/diskstats counts as a write. */
	block(s, 40, EVENT_BLOCK_ISSUE, BLOCK_FLUSH, 0, 0);
	block(s, 50, EVENT_BLOCK_COMPLETE, BLOCK_FLUSH, UINT64_MAX, 0);
	block(s, 50, EVENT_BLOCK_COMPLETE, BLOCK_WRITE, 0, 0);

	const struct disk_record *disk = script_end_interval(s, 1000)->disks;

	g_assert_true(disk->writes == 2 && disk->write_bytes == 1024 && disk->flushes == 2);
	g_assert_cmpuint(disk->in_flight, ==, 0);
}

static void test_bare_flush_beside_sector_0(struct script *s)
{
	start_writer(s);
	block(s, 0, EVENT_BLOCK_ISSUE, BLOCK_WRITE, 0, 16);
	block(s, 10, EVENT_BLOCK_COMPLETE, BLOCK_WRITE, 0, 0);
	block(s, 20, EVENT_BLOCK_COMPLETE, BLOCK_WRITE, 0, 16);

	const struct disk_record *disk = script_end_interval(s, 1000)->disks;

	g_assert_true(disk->writes == 2 && disk->write_bytes == 8192);
}

static void test_owner_is_who_queued(struct script *s)
{
	start_writer(s);
	script_open(s, 3, FILE_REGULAR, "/data/db");
	script_enter(s, "fsync", 3, 0, 0);
	block(s, 0, EVENT_BLOCK_QUEUE, BLOCK_WRITE, 64, 8);
	script_wake(s, 2, 0);
	script_switch(s, TASK_BLOCKED, 2);
	block(s, 700, EVENT_BLOCK_ISSUE, BLOCK_WRITE, 64, 8);
	script_emit(s, (struct event){ .type = EVENT_BLOCK_ISSUE,
				       .block = { 0, 900, VDA, 8192, BLOCK_WRITE, 0 } });
	script_at(s, 200700, 0);
	script_irq_enter(s, IRQ_HARD, 25);
	block(s, 200700, EVENT_BLOCK_COMPLETE, BLOCK_WRITE, 64, 8);
	script_wake(s, 1, 0);
	script_irq_exit(s, IRQ_HARD, 25);
	script_switch(s, TASK_SLEEPING, 1);
	script_exit(s, 0);

	const struct snapshot *snapshot = script_end_interval(s, 2000700);

	g_assert_cmpuint(record_named(snapshot, "writer")->stats.counters.disk_write_bytes, ==,
			 4096);
	assert_us(snapshot->disks->queue.max_ns, 700);
	assert_us(snapshot->disks->latency.max_ns, 200000);
	g_assert_cmpstr(snapshot->stalls[0]->device, ==, "vda");
	g_assert_cmpstr(snapshot->stalls[0]->file, ==, "/data/db");
	g_assert_cmpstr(finding_text(snapshot, "stuck-request"), ==,
			"writeback has been in flight on vda for 2 s");
	g_assert_cmpstr(finding_text(snapshot, "slow-disk"), ==,
			"vda is slow: median 200 ms, and a write by writer (1) took 200 ms");
	g_assert_cmpstr(finding_text(snapshot, "slow-fsync"), ==,
			"writer (1) spent 201 ms in one fsync of /data/db");
}

static void drop_an_event(struct script *s, uint64_t at_us)
{
	script_at(s, at_us, EVENT_NO_CPU);
	script_emit(s, (struct event){ .type = EVENT_DROPPED, .value = 1 });
}

static void test_dropped_completion_is_not_stuck(struct script *s)
{
	start_writer(s);
	block(s, 0, EVENT_BLOCK_ISSUE, BLOCK_READ, 64, 8);
	drop_an_event(s, 100);

	const struct snapshot *snapshot = script_end_interval(s, 5000000);

	g_assert_cmpuint(snapshot->disks->in_flight, ==, 0);
	g_assert_null(finding_text(snapshot, "stuck-request"));
	block(s, 6000000, EVENT_BLOCK_COMPLETE, BLOCK_READ, 64, 8);
	snapshot = script_end_interval(s, 7000000);
	assert_us(snapshot->disks->latency.max_ns, 6000000);
	g_assert_cmpuint(snapshot->disks->in_flight, ==, 0);
}

static void test_dropped_completion_is_not_busy(struct script *s)
{
	struct event reused = { .type = EVENT_BLOCK_ISSUE,
				.block = { 7, 64, VDA, 4096, BLOCK_READ, BLOCK_WAITED } };

	start_writer(s);
	block(s, 0, EVENT_BLOCK_ISSUE, BLOCK_READ, 64, 8);
	drop_an_event(s, 100);
	block(s, 5000, EVENT_BLOCK_ISSUE, BLOCK_READ, 128, 8);
	block(s, 5030, EVENT_BLOCK_COMPLETE, BLOCK_READ, 128, 8);
	assert_us(script_end_interval(s, 1000000)->disks->busy_ns, 130);

	/* Here it is the next use of its identity that shows it to be over. */
	script_at(s, 1000000, 0);
	script_emit(s, reused);
	drop_an_event(s, 1000100);
	script_at(s, 1300000, 0);
	script_emit(s, reused);
	script_at(s, 1300050, 0);
	reused.type = EVENT_BLOCK_COMPLETE;
	script_emit(s, reused);
	assert_us(script_end_interval(s, 2000000)->disks->busy_ns, 150);
}

static void test_requests_that_outlast_a_drop_are_busy(struct script *s)
{
	start_writer(s);
	block(s, 0, EVENT_BLOCK_ISSUE, BLOCK_READ, 64, 8);
	block(s, 50, EVENT_BLOCK_ISSUE, BLOCK_READ, 128, 8);
	drop_an_event(s, 100);
	block(s, 200, EVENT_BLOCK_ISSUE, BLOCK_READ, 256, 8);
	block(s, 300, EVENT_BLOCK_COMPLETE, BLOCK_READ, 256, 8);
	block(s, 400, EVENT_BLOCK_COMPLETE, BLOCK_READ, 128, 8);
	block(s, 300000, EVENT_BLOCK_COMPLETE, BLOCK_READ, 64, 8);
	block(s, 990000, EVENT_BLOCK_ISSUE, BLOCK_READ, 64, 8);
	drop_an_event(s, 991000);
	assert_us(script_end_interval(s, 1000000)->disks->busy_ns, 310000);
	block(s, 1020000, EVENT_BLOCK_COMPLETE, BLOCK_READ, 64, 8);
	assert_us(script_end_interval(s, 2000000)->disks->busy_ns, 20000);
}

static void test_stall_names_no_earlier_disk(struct script *s)
{
	start_writer(s);
	block(s, 0, EVENT_BLOCK_ISSUE, BLOCK_READ, 64, 8);
	script_switch(s, TASK_BLOCKED, 0);
	block(s, 10, EVENT_BLOCK_COMPLETE, BLOCK_READ, 64, 8);
	script_run(s, 1);
	script_open(s, 3, FILE_REGULAR, "/nfs/x");
	script_enter(s, "read", 3, 0, 0);
	script_switch(s, TASK_BLOCKED, 0);
	g_assert_null(script_end_interval(s, 2000000)->stalls[0]->device);
}

static void test_discards(struct script *s)
{
	start_writer(s);
	block(s, 0, EVENT_BLOCK_ISSUE, BLOCK_DISCARD, 0, 2048);
	block(s, 100, EVENT_BLOCK_COMPLETE, BLOCK_DISCARD, 0, 2048);
	block(s, 200, EVENT_BLOCK_ISSUE, BLOCK_OTHER, 0, 1);
	block(s, 300, EVENT_BLOCK_COMPLETE, BLOCK_OTHER, 0, 1);

	const struct snapshot *snapshot = script_end_interval(s, 1000);
	const struct disk_record *disk = snapshot->disks;
	const struct thread_stats *stats = &record_named(snapshot, "writer")->stats;

	g_assert_true(disk->discards == 1 && disk->discard_bytes == 1 << 20 && disk->others == 1);
	g_assert_true(!disk->writes && !stats->counters.disk_write_bytes);
	g_assert_cmpuint(stat_table_labelled(&stats->stat_table, "vda")->io.discards, ==, 1);
}

/* The writer's fsync takes 200 ms, in one request that the BLOCK softirq completes. */
static const struct snapshot *slow_fsync_beside(struct script *s, int32_t neighbours)
{
	start_writer(s);
	script_open(s, 3, FILE_REGULAR, "/journal");
	script_enter(s, "fsync", 3, 0, 0);
	block(s, 0, EVENT_BLOCK_ISSUE, BLOCK_WRITE, 0, 8);
	script_switch(s, TASK_BLOCKED, 0);
	for (int32_t tid = 100; tid < 100 + neighbours; tid++) {
		script_thread(s, tid, tid, "fio");
		script_run(s, tid);
		block(s, 0, EVENT_BLOCK_ISSUE, BLOCK_WRITE, tid * 1000, 256);
		script_switch(s, TASK_SLEEPING, 0);
	}
	/* Every second one is still in flight at the end. */
	for (int32_t tid = 100; tid < 100 + neighbours; tid += 2)
		block(s, 200000, EVENT_BLOCK_COMPLETE, BLOCK_WRITE, tid * 1000, 256);
	script_at(s, 200000, 0);
	script_irq_enter(s, IRQ_SOFT, 4);
	block(s, 200000, EVENT_BLOCK_COMPLETE, BLOCK_WRITE, 0, 8);
	script_wake(s, 1, 0);
	script_irq_exit(s, IRQ_SOFT, 4);
	script_switch(s, TASK_RUNNABLE, 1);
	script_exit(s, 0);
	return script_end_interval(s, 300000);
}

static uint64_t blamed_ns(const struct stall *stall, const char *name)
{
	uint64_t ns = 0;

	for (int i = 0; i < stall->culprit_count; i++)
		ns += g_str_equal(stall->culprits[i].by.name, name) ? stall->culprits[i].ns : 0;
	return ns;
}

static void test_slow_request_is_blamed_on_heavy_users(struct script *s)
{
	const struct snapshot *snapshot = slow_fsync_beside(s, 99);

	assert_us(blamed_ns(snapshot->stalls[0], "fio"), 198000);
	g_assert_cmpstr(
		finding_text(snapshot, "slow-fsync"), ==,
		"writer (1) spent 200 ms in one fsync of /journal, while fio had 99% of vda");
}

static void test_slow_request_alone_is_blamed_on_the_disk(struct script *s)
{
	const struct snapshot *snapshot = slow_fsync_beside(s, 0);

	assert_us(blamed_ns(snapshot->stalls[0], "vda"), 200000);
	g_assert_cmpstr(finding_text(snapshot, "slow-fsync"), ==,
			"writer (1) spent 200 ms in one fsync of /journal");
	g_assert_cmpstr(finding_text(snapshot, "slow-disk"), ==,
			"vda is slow: median 200 ms, and a write by writer (1) took 200 ms");
}

static void test_slowest_request_names_the_heavy_user(struct script *s)
{
	const struct disk_record *disk = slow_fsync_beside(s, 3)->disks;
	uint32_t checked = 0;

	for (const struct disk_request *request = disk->slowest;
	     request < disk->slowest + disk->slowest_count; request++) {
		bool victim = request->owner.tid == 1;

		g_assert_cmpstr(request->behind.name, ==, victim ? "fio" : "");
		g_assert_cmpuint(request->behind_percent, ==, victim ? 75 : 0);
		checked += victim;
	}
	g_assert_cmpuint(checked, ==, 1);
}

static void test_a_process_named_like_a_worker_is_no_writeback(struct script *s)
{
	start_writer(s);
	script_thread(s, 3, 3, "kworker/9:9");
	script_run(s, 3);
	script_emit(s, (struct event){ .type = EVENT_BLOCK_ISSUE,
				       .block = { 0, 8, VDA, 4096, BLOCK_WRITE, 0 } });
	g_assert_false(script_end_interval(s, 1000)->disks->slowest[0].writeback);
}

static void uring_sleep(struct script *s, uint64_t until_us)
{
	script_enter(s, "io_uring_enter", 3, 1, 1);

	struct switch_event sw = script_switch_event(s, TASK_SLEEPING, 0);

	sw.flags |= SWITCH_IOWAIT;
	script_play_switch(s, sw);
	script_at(s, until_us, 0);
	script_run(s, 1);
	script_exit(s, 1);
}

static void test_uring_waits_for_a_disk_only_with_a_request(struct script *s)
{
	start_writer(s);
	uring_sleep(s, 100);
	block(s, 100, EVENT_BLOCK_ISSUE, BLOCK_READ, 8, 8);
	uring_sleep(s, 120);
	block(s, 120, EVENT_BLOCK_COMPLETE, BLOCK_READ, 8, 8);
	uring_sleep(s, 500);

	const struct thread_record *record = record_named(script_end_interval(s, 1000), "writer");

	assert_us(record_wait_ns(record, REASON_POLL, NULL), 480);
	assert_us(record_wait_ns(record, REASON_DISK, NULL), 20);
	g_assert_true(thread_counters_lack_bytes(&record->stats.counters));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	script_add_test("/files/handles", test_handles);
	script_add_test("/files/a-million", test_a_million_files);
	script_add_test("/disks/partial-and-requeued", test_partial_and_requeued);
	script_add_test("/disks/flushes", test_flushes);
	script_add_test("/disks/bare-flush-beside-sector-0", test_bare_flush_beside_sector_0);
	script_add_test("/disks/owner-is-who-queued", test_owner_is_who_queued);
	script_add_test("/disks/stall-names-no-earlier-disk", test_stall_names_no_earlier_disk);
	script_add_test("/disks/dropped-completion", test_dropped_completion_is_not_stuck);
	script_add_test("/disks/dropped-completion-busy", test_dropped_completion_is_not_busy);
	script_add_test("/disks/outlasting-a-drop", test_requests_that_outlast_a_drop_are_busy);
	script_add_test("/disks/discards", test_discards);
	script_add_test("/disks/blame-heavy-users", test_slow_request_is_blamed_on_heavy_users);
	script_add_test("/disks/blame-alone", test_slow_request_alone_is_blamed_on_the_disk);
	script_add_test("/disks/slowest-behind", test_slowest_request_names_the_heavy_user);
	script_add_test("/disks/false-worker", test_a_process_named_like_a_worker_is_no_writeback);
	script_add_test("/disks/uring", test_uring_waits_for_a_disk_only_with_a_request);
	return g_test_run();
}
