/* SPDX-License-Identifier: MIT */
/* What the rules say of snapshots that the test fills in. */
#include "findings/rules.h"
#include "state/model/shares.h"
#include "state/public/stat_table.h"
#include "unit/lib/script.h"

#define MS NS_PER_MS

static struct actor thread_actor(int32_t tid, const char *name)
{
	struct actor actor = { tid, tid, "", ACTOR_THREAD, SCHED_OTHER, 0 };

	g_strlcpy(actor.name, name, sizeof(actor.name));
	return actor;
}

static void blame(struct shares *shares, int32_t tid, const char *command, uint64_t ns)
{
	struct actor by = thread_actor(tid, command);

	shares_add(shares, &by, g_intern_string(command), ns);
}

/* An empty interval of one second that the test may fill in. The caller unrefs it. */
static struct snapshot *blank(struct script *s)
{
	return state_end_interval(s->state, SCRIPT_START_NS + NS_PER_S);
}

static struct stall *add_stall(struct snapshot *snapshot, enum stall_kind kind,
			       const struct shares *shares)
{
	struct stall *stall = g_atomic_rc_box_new0(struct stall);

	*stall = (struct stall){ .victim = thread_actor(1 + (int32_t)snapshot->stall_count, "web"),
				 .selected = true,
				 .kind = kind,
				 .duration_ns = shares_total_ns(shares) };
	shares_rank(shares, stall);
	snapshot->stalls = g_renew(struct stall *, snapshot->stalls, snapshot->stall_count + 1);
	return snapshot->stalls[snapshot->stall_count++] = stall;
}

static void assert_finding(struct script *s, struct snapshot *snapshot, const char *kind,
			   const char *text)
{
	g_assert_cmpstr(finding_text(findings_examine(s->findings, snapshot), kind), ==, text);
	snapshot_unref(snapshot);
}

static void test_many_threads_outrank_a_bystander(struct script *s)
{
	struct snapshot *snapshot = blank(s);
	struct shares shares = { 0 };

	for (int32_t tid = 100; tid < 112; tid++)
		blame(&shares, tid, "stress", 10 * MS);
	blame(&shares, 50, "cron", 12 * MS);
	add_stall(snapshot, STALL_WAIT, &shares);
	assert_finding(s, snapshot, "long-wait",
		       "web (1) waited 132 ms for CPU 0, behind stress 120 ms and cron (50) 12 ms");
}

static void check_lock(struct script *s, const struct shares *holders, struct actor waker,
		       const char *text)
{
	struct snapshot *snapshot = blank(s);
	struct stall *stall = add_stall(snapshot, STALL_LOCK, holders);

	stall->chain[stall->chain_length++] = waker;
	assert_finding(s, snapshot, "long-lock", text);
}

static void test_lock_names_its_holder(struct script *s)
{
	struct shares holders = { 0 };

	blame(&holders, 77, "reloader", 299 * MS);
	check_lock(s, &holders, thread_actor(77, "reloader"),
		   "web (1) slept 299 ms on a lock, until reloader (77) woke it");
	blame(&holders, 78, "waiter", MS);
	check_lock(s, &holders, thread_actor(78, "waiter"),
		   "web (1) slept 300 ms on a lock that reloader (77) held for 299 ms");
}

static void test_lock_that_nobody_released(struct script *s)
{
	struct actor timeout = { .kind = ACTOR_TIMEOUT }, signal = { .kind = ACTOR_SIGNAL };
	struct shares shares = { 0 };

	shares_add(&shares, &timeout, NULL, 200 * MS);
	check_lock(s, &shares, timeout, "web (1) slept 200 ms on a lock, and timed out");
	shares.items[0].by = signal;
	check_lock(s, &shares, signal,
		   "web (1) slept 200 ms on a lock, until a signal interrupted it");
}

/* A source without CAPABILITY_THROTTLE infers a quota, and leaves throttled_ns at 0. */
static void test_inferred_throttling(struct script *s)
{
	struct thread_record record = { .identity = { .self = thread_actor(1, "web"),
						      .selected = true } };
	struct actor quota = { 0, NO_ID, "CPU quota", ACTOR_QUOTA, POLICY_UNKNOWN, 0 };
	struct snapshot *snapshot = blank(s);
	struct thread_record **own = snapshot->records;

	record.stats.counters.wait_ns = 90 * MS;
	stat_table_get_wait(&record.stats.stat_table, REASON_THROTTLED, &quota)->time.total_ns =
		90 * MS;
	snapshot->records = (struct thread_record *[]){ &record };
	snapshot->record_count = 1;
	findings_examine(s->findings, snapshot);
	g_assert_cmpstr(finding_text(snapshot, "throttled"), ==,
			"web (1) was throttled for 90 ms of 1 s by the CPU quota");
	snapshot->records = own;
	snapshot->record_count = 0;
	snapshot_unref(snapshot);
	thread_stats_clear(&record.stats);
}

static void test_findings_past_the_limit_are_counted(struct script *s)
{
	struct snapshot *snapshot = blank(s);
	struct shares shares = { 0 };

	blame(&shares, 50, "backup", 50 * MS);
	for (int i = 0; i < 8; i++)
		add_stall(snapshot, STALL_WAIT, &shares)->duration_ns += i % 3;
	findings_examine(s->findings, snapshot);
	g_assert_cmpuint(snapshot->finding_count, ==, 5);
	g_assert_cmpuint(snapshot->left_out[LEFT_OUT_FINDINGS], ==, 3);
	g_assert_cmpuint(script_totals(s)->left_out[LEFT_OUT_FINDINGS], ==, 3);
	snapshot_unref(snapshot);
}

static void test_every_rule_is_whole(void)
{
	g_autoptr(GPtrArray) rules = finding_rules();

	for (guint i = 0; i < rules->len; i++) {
		const struct finding_rule *rule = rules->pdata[i];

		g_assert_cmpint(!!rule->on_stall + !!rule->on_thread + !!rule->on_cpu +
					!!rule->on_disk + !!rule->on_interval + !!rule->on_cause,
				>=, 1);
		g_assert_cmpint(!!strstr(rule->help, "{}"), ==,
				!!rule->threshold_ns + !!rule->threshold_percent +
					!!rule->threshold_count);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	script_add_test("/findings/by-command", test_many_threads_outrank_a_bystander);
	script_add_test("/findings/lock-holder", test_lock_names_its_holder);
	script_add_test("/findings/lock-not-released", test_lock_that_nobody_released);
	script_add_test("/findings/inferred-throttling", test_inferred_throttling);
	script_add_test("/findings/left-out", test_findings_past_the_limit_are_counted);
	g_test_add_func("/findings/rules", test_every_rule_is_whole);
	return g_test_run();
}
