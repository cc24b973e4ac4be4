/* SPDX-License-Identifier: MIT */
/* Time lost to memory, growth and the findings about them, from synthetic events. */
#include "state/public/memory_report.h"
#include "unit/lib/script.h"

#define MIB (UINT64_C(1) << 20)
#define SECOND_US UINT64_C(1000000)

static void start(struct script *s, int32_t pid, const char *comm, uint64_t cgroup)
{
	struct task_info info = script_task_info(pid, pid, comm);

	info.state = TASK_SLEEPING;
	info.cgroup = cgroup;
	script_emit(s, (struct event){ .type = EVENT_THREAD, .thread = &info });
}

static void block(struct script *s, int32_t tid, uint64_t at_us, enum memory_wait reasons)
{
	script_at(s, at_us, 0);
	script_run(s, tid);
	script_emit(s, (struct event){ .type = EVENT_MEMORY_WAIT, .value = reasons });
	script_switch(s, TASK_BLOCKED, 0);
}

static void set_size(struct script *s, int32_t tid, uint64_t rss_bytes, uint64_t swap_bytes)
{
	const struct process_sample sample = { .tid = tid,
					       .known = PROCESS_MEMORY,
					       .rss_bytes = rss_bytes,
					       .swap_bytes = swap_bytes };

	script_emit(s, (struct event){ .type = EVENT_PROCESS, .process = &sample });
}

static void set_dirtied(struct script *s, int32_t tid, uint64_t bytes)
{
	const struct task_usage usage = { .tid = tid,
					  .known = USAGE_DISK_BYTES,
					  .dirtied_bytes = bytes };

	script_emit(s, (struct event){ .type = EVENT_USAGE, .usage = &usage });
}

static uint64_t figure(const struct snapshot *snapshot, const char *comm, enum memory_figure which)
{
	return memory_figure(&record_named(snapshot, comm)->stats, which);
}

static void each_wait_has_its_reason(struct script *s)
{
	start(s, 10, "db", 0);
	block(s, 10, 0, MEMORY_WAIT_FAULT);
	block(s, 10, 100, MEMORY_WAIT_FAULT | MEMORY_WAIT_SWAP | MEMORY_WAIT_REFAULT);
	block(s, 10, 300, 0);
	block(s, 10, 700, MEMORY_WAIT_HIGH);

	const struct snapshot *first = script_end_interval(s, 1000);

	assert_us(figure(first, "db", MEMORY_FAULT_NS), 300);
	assert_us(figure(first, "db", MEMORY_SWAP_IN_NS), 200);
	assert_us(figure(first, "db", MEMORY_HIGH_NS), 300);
	assert_us(memory_stalled_ns(&record_named(first, "db")->stats), 600);
	assert_us(figure(script_end_interval(s, 2000), "db", MEMORY_HIGH_NS), 1000);

	script_at(s, 2050, 0);
	script_run(s, 10);
	script_emit(s, (struct event){ .type = EVENT_COMPACTION, .value = true });
	script_at(s, 2075, 0);
	script_emit(s, (struct event){ .type = EVENT_COMPACTION, .value = false });
	script_switch(s, TASK_SLEEPING, 0);
	script_end_interval(s, 3000);
	assert_us(figure(script_totals(s), "db", MEMORY_HIGH_NS), 1350);
	assert_us(figure(script_totals(s), "db", MEMORY_COMPACTION_NS), 25);
}

static void swapping_is_no_growth(struct script *s)
{
	start(s, 10, "db", 0);
	set_size(s, 10, 100 * MIB, 0);
	set_size(s, 10, 70 * MIB, 40 * MIB);
	g_assert_cmpint(figure(script_end_interval(s, 1000), "db", MEMORY_GROWTH_BYTES), ==,
			10 * MIB);
	set_size(s, 10, 20 * MIB, 0);
	g_assert_cmpint(figure(script_end_interval(s, 2000), "db", MEMORY_GROWTH_BYTES), ==,
			-90 * MIB);
	g_assert_cmpint(figure(script_totals(s), "db", MEMORY_GROWTH_BYTES), ==, -80 * MIB);
}

static void a_kill_names_who_grew_under_the_limit(struct script *s)
{
	const struct oom_kill_event kill = {
		.tid = 10, .rss_bytes = 1536 * MIB, .limit_bytes = 2048 * MIB, .cgroup = 1
	};

	script_name(s, NAME_CGROUP, 1, "/shop");
	script_name(s, NAME_CGROUP, 2, "/shop/jobs");
	script_name(s, NAME_CGROUP, 3, "/shopping");
	start(s, 10, "java", 1);
	start(s, 11, "export", 2);
	start(s, 12, "stranger", 3);
	set_size(s, 10, 1500 * MIB, 0);
	set_size(s, 11, 10 * MIB, 0);
	set_size(s, 12, 10 * MIB, 0);
	script_at(s, SECOND_US / 2, 0);
	set_size(s, 11, 510 * MIB, 0);
	set_size(s, 12, 9000 * MIB, 0);
	script_run(s, 10);
	script_emit(s, (struct event){ .type = EVENT_OOM_KILL, .oom_kill = &kill });
	g_assert_cmpstr(
		finding_text(script_end_interval(s, SECOND_US), "oom-kill"), ==,
		"The kernel killed java (10), which had 1.5 GiB resident, at the 2 GiB limit of /shop; export (11) had grown by 500 MiB in 500 ms");
	g_assert_null(finding_text(script_end_interval(s, 2 * SECOND_US), "oom-kill"));
}

static void only_evicted_pages_are_thrashing(struct script *s)
{
	const struct cgroup_memory_sample full = { "/shop", 63 * MIB, 0, 64 * MIB, 63 * MIB };

	script_name(s, NAME_CGROUP, 1, "/shop");
	start(s, 10, "db", 1);
	script_emit(s, (struct event){ .type = EVENT_CGROUP_MEMORY, .cgroup_memory = &full });
	block(s, 10, 0, MEMORY_WAIT_FAULT);
	g_assert_null(finding_text(script_end_interval(s, SECOND_US), "thrashing"));
	block(s, 10, 1400000, MEMORY_WAIT_FAULT | MEMORY_WAIT_REFAULT);
	g_assert_cmpstr(
		finding_text(script_end_interval(s, 2 * SECOND_US), "thrashing"), ==,
		"db (10) lost 60% of the time to a shortage of memory, 60% reading back pages that had been evicted; /shop is at a limit of 64 MiB");
}

static void a_throttled_bystander_names_the_heavy_writer(struct script *s)
{
	static const char *const names[] = { "web", "backup", "elsewhere" };
	static const uint64_t dirtied[] = { MIB, 200 * MIB, 900 * MIB };

	for (int i = 0; i < 3; i++) {
		start(s, 10 + i, names[i], 0);
		set_dirtied(s, 10 + i, 0);
		set_dirtied(s, 10 + i, dirtied[i]);
	}
	block(s, 11, 0, MEMORY_WAIT_DIRTY);
	block(s, 10, 700000, MEMORY_WAIT_DIRTY);
	g_assert_cmpstr(
		finding_text(script_end_interval(s, SECOND_US), "dirty-throttle"), ==,
		"web (10) was held back 30% of the time until dirty pages were written; backup (11) dirtied the most, 200 MiB in 1 s");
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	script_add_test("/memory/each-wait-has-its-reason", each_wait_has_its_reason);
	script_add_test("/memory/swapping-is-no-growth", swapping_is_no_growth);
	script_add_test("/memory/a-kill-names-who-grew", a_kill_names_who_grew_under_the_limit);
	script_add_test("/memory/only-evicted-pages-are-thrashing",
			only_evicted_pages_are_thrashing);
	script_add_test("/memory/a-throttled-bystander",
			a_throttled_bystander_names_the_heavy_writer);
	return g_test_run();
}
