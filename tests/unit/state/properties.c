/* SPDX-License-Identifier: MIT */
/*
 * Seeded random streams with loss, reordering and reused ids. Whatever they say, the parts add up
 * and nothing is negative; under a sanitizer, nothing leaks either.
 */
#include "unit/lib/script.h"

#define CPUS 3
#define TIDS 12
#define SEEDS 300
#define STEPS 4000

struct chaos {
	struct script *script;
	GRand *random;
	uint64_t time_us;
	int disorder; /* one event in this many contradicts the ones before */
	GHashTable *lives; /* by serial: the sum of the thread's parts over all intervals */
	const struct snapshot *snapshot;
};

static int below(struct chaos *chaos, int limit)
{
	return g_rand_int_range(chaos->random, 0, limit);
}

static int32_t any_tid(struct chaos *chaos)
{
	return below(chaos, TIDS + 1);
}

static void play_switch(struct chaos *chaos)
{
	static const uint8_t states[] = { TASK_RUNNABLE, TASK_RUNNABLE, TASK_SLEEPING,
					  TASK_SLEEPING, TASK_BLOCKED,	TASK_DEAD,
					  TASK_UNKNOWN,	 TASK_STOPPED };
	struct switch_event sw = script_switch_event(
		chaos->script, states[below(chaos, G_N_ELEMENTS(states))], any_tid(chaos));

	if (!below(chaos, chaos->disorder))
		sw.prev_tid = any_tid(chaos);
	else
		script_wake(chaos->script, sw.next_tid, chaos->script->cpu);
	sw.flags = below(chaos, 10) ? 0 : below(chaos, 8);
	sw.next_pid = below(chaos, 20) ? ID_UNKNOWN : any_tid(chaos);
	sw.syscall = below(chaos, 2)   ? SYSCALL_UNKNOWN
		     : below(chaos, 2) ? SYSCALL_NONE
				       : below(chaos, 5);
	script_play_switch(chaos->script, sw);
}

static void play_rare(struct chaos *chaos)
{
	static const uint8_t types[] = { EVENT_LOSS_BEGIN, EVENT_LOSS_END,	EVENT_LOSS_END,
					 EVENT_LOSS_END,   EVENT_CURRENT,	EVENT_THREAD,
					 EVENT_LISTING,	   EVENT_FORK,		EVENT_EXEC,
					 EVENT_EXIT,	   EVENT_THROTTLE,	EVENT_CGROUP,
					 EVENT_STACK,	   EVENT_RECLAIM_BEGIN, EVENT_RECLAIM_END,
					 EVENT_CAPTURE,	   EVENT_FILE,		EVENT_PERF,
					 EVENT_DROPPED,	   EVENT_USAGE,		EVENT_SIGNALLED,
					 EVENT_SLEEP };
	static const uint64_t addresses[] = { 1, 2 };
	static const char programs[2][COMM_SIZE] = { "one", "two" };
	const struct task_usage usage = { .tid = any_tid(chaos),
					  .known = USAGE_TIMES,
					  .user_ns = chaos->time_us * below(chaos, 1000),
					  .system_ns = chaos->time_us * NS_PER_US };
	struct task_info info = script_task_info(any_tid(chaos), any_tid(chaos), "any");
	struct event event = { .type = types[below(chaos, G_N_ELEMENTS(types))],
			       .value = below(chaos, TIDS) };

	info.state = below(chaos, 5);
	info.cpu = below(chaos, CPUS);
	info.start_ns = below(chaos, 4) ? 0 : chaos->script->now_ns;
	if (event.type == EVENT_CURRENT || event.type == EVENT_THREAD || event.type == EVENT_FORK)
		event.thread = &info;
	else if (event.type == EVENT_LISTING)
		event.value %= 2;
	else if (event.type == EVENT_EXEC)
		event.exec = (struct exec_event){ event.exec.tid,
						  below(chaos, 2) ? event.exec.tid : any_tid(chaos),
						  programs[below(chaos, 2)] };
	else if (event.type == EVENT_SLEEP)
		event.sleep = (struct sleep_event){ below(chaos, 3), below(chaos, 4) };
	else if (event.type == EVENT_USAGE)
		event.usage = &usage;
	else if (event.type == EVENT_STACK)
		event.stack = (typeof(event.stack)){ addresses, 2, any_tid(chaos) };
	else if (event.type == EVENT_FILE)
		event.file = (typeof(event.file)){ 1 + below(chaos, 4), below(chaos, 5), "f" };
	else if (event.type == EVENT_PERF)
		event.perf = (typeof(event.perf)){ 0, any_tid(chaos) - 2, chaos->time_us };
	else if (event.type == EVENT_CAPTURE)
		event.capture = (typeof(event.capture)){
			SCRIPT_CAPABILITIES &
				~(below(chaos, 2) * (CAPABILITY_SYSCALLS | CAPABILITY_THROTTLE)),
			0, false, 0
		};
	script_emit(chaos->script, event);
}

static void play_block(struct chaos *chaos)
{
	static const uint8_t types[] = { EVENT_BLOCK_QUEUE, EVENT_BLOCK_ISSUE, EVENT_BLOCK_REQUEUE,
					 EVENT_BLOCK_MERGE, EVENT_BLOCK_COMPLETE };
	struct event event = { .type = types[below(chaos, G_N_ELEMENTS(types))] };

	event.block =
		(typeof(event.block)){ below(chaos, 3),	      below(chaos, 4), 1 + below(chaos, 2),
				       512 * below(chaos, 3), below(chaos, 4), below(chaos, 4) };
	script_emit(chaos->script, event);
}

static void play(struct chaos *chaos)
{
	static const char *const calls[] = { "read", "sendfile", "futex", "fsync", "flock" };
	struct script *script = chaos->script;
	int kind = below(chaos, 20);

	chaos->time_us += below(chaos, 50) ? below(chaos, 200) : below(chaos, 30000);
	script_at(script,
		  chaos->time_us - (below(chaos, chaos->disorder) ? 0 : MIN(chaos->time_us, 500)),
		  below(chaos, CPUS));
	if (kind < 5)
		play_switch(chaos);
	else if (kind < 8)
		script_wake(script, any_tid(chaos), below(chaos, CPUS));
	else if (kind < 9)
		script_emit(script,
			    (struct event){ .type = EVENT_MIGRATE,
					    .task = { any_tid(chaos), below(chaos, CPUS), NULL } });
	else if (kind < 11)
		script_enter(script, calls[below(chaos, 5)], below(chaos, 4), below(chaos, 4), 2);
	else if (kind < 13)
		script_exit(script, below(chaos, 100) - 20);
	else if (kind < 17)
		(kind < 15 ? script_irq_enter : script_irq_exit)(script, below(chaos, 3),
								 2 + below(chaos, 2));
	else if (kind < 19)
		play_block(chaos);
	else if (!below(chaos, MAX(chaos->disorder / 20, 1)))
		play_rare(chaos);
}

static uint64_t life_ns(const struct thread_counters *counters)
{
	return thread_counters_run_ns(counters) + counters->wait_ns + counters->sleep_ns +
	       counters->blocked_ns + counters->unknown_ns;
}

static void check_thread(void *context, const struct thread_record *record, bool idle)
{
	struct chaos *chaos = context;
	const struct snapshot *snapshot = chaos->snapshot;
	const struct thread_counters *counters = &record->stats.counters;
	uint64_t length_ns = snapshot->end_ns - snapshot->start_ns, waited_ns = 0, slept_ns = 0;
	void *serial = GUINT_TO_POINTER(record->identity.self.id);
	void *before;
	bool known = g_hash_table_lookup_extended(chaos->lives, serial, NULL, &before);

	(void)idle;
	for (size_t i = 0; i < sizeof(*counters) / sizeof(uint64_t); i++)
		g_assert_cmpuint(((const uint64_t *)counters)[i], <=,
				 snapshot->end_ns - SCRIPT_START_NS + 1000000);
	stat_table_for_each(entry, &record->stats.stat_table)
		if (stat_kind(entry) == STAT_WAIT)
			*(stat_variant(entry) < REASON_LOCK ? &waited_ns : &slept_ns) +=
				entry->time.total_ns;
	g_assert_cmpuint(waited_ns, ==, counters->wait_ns);
	g_assert_cmpuint(slept_ns, ==, counters->sleep_ns + counters->blocked_ns);
	g_assert_cmpuint(counters->throttled_ns, <=, counters->wait_ns);
	g_assert_cmpuint(life_ns(counters), <=, length_ns);
	if (!record->threads)
		return;
	if (snapshot->cumulative) {
		g_assert_cmpuint(life_ns(counters), >=, GPOINTER_TO_SIZE(known ? before : NULL));
		return;
	}
	if (known && record->state != STATE_EXITED)
		g_assert_cmpuint(life_ns(counters), ==, length_ns);
	g_hash_table_insert(
		chaos->lives, serial,
		GSIZE_TO_POINTER(GPOINTER_TO_SIZE(known ? before : NULL) + life_ns(counters)));
}

static void check(struct chaos *chaos, const struct snapshot *snapshot)
{
	uint64_t length_ns = snapshot->end_ns - snapshot->start_ns;

	chaos->snapshot = snapshot;
	snapshot_for_each_thread(snapshot, check_thread, chaos);
	g_assert_cmpuint(snapshot->cpu_count, ==, CPUS);
	for (const struct cpu_record *cpu = snapshot->cpus; cpu < snapshot->cpus + CPUS; cpu++)
		g_assert_cmpuint(cpu->user_ns + cpu->system_ns + cpu->irq_ns + cpu->softirq_ns +
					 cpu->idle_ns + cpu->unknown_ns,
				 ==, length_ns);
	for (uint32_t i = 0; i < snapshot->stall_count; i++) {
		const struct stall *stall = snapshot->stalls[i];
		uint64_t sum_ns = 0;

		for (int j = 0; j < stall->culprit_count; j++) {
			g_assert_cmpuint(stall->culprits[j].ns, <=, stall->duration_ns);
			sum_ns += stall->culprits[j].ns;
		}
		g_assert_cmpuint(sum_ns, ==, stall->duration_ns);
		g_assert_cmpuint(stall->start_ns + stall->duration_ns, <=, snapshot->end_ns);
	}
	for (uint32_t i = 0; i < snapshot->disk_count; i++) {
		g_assert_cmpuint(snapshot->disks[i].in_flight, <=, STEPS);
		g_assert_cmpuint(snapshot->disks[i].busy_ns, <=, length_ns);
	}
}

static void test_random_streams(void)
{
	for (guint32 seed = 0; seed < SEEDS; seed++) {
		struct chaos chaos = { script_new(CPUS, NULL), g_rand_new_with_seed(seed),   0,
				       seed % 2 ? 5 : 200,     g_hash_table_new(NULL, NULL), NULL };

		for (int step = 0; step < STEPS; step++) {
			play(&chaos);
			if (!below(&chaos, seed % 3 ? 150 : 10))
				check(&chaos, script_end_interval(chaos.script, chaos.time_us));
			if (chaos.snapshot && !below(&chaos, 500))
				check(&chaos, script_totals(chaos.script));
		}
		script_free(chaos.script);
		g_rand_free(chaos.random);
		g_hash_table_unref(chaos.lives);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/properties/random-streams", test_random_streams);
	return g_test_run();
}
