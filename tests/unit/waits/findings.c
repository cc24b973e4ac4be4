/* SPDX-License-Identifier: MIT */
/* The rules about waits, and how findings are ranked, followed, logged and configured. */
#include <signal.h>
#include <string.h>

#include "findings/rule_set.h"
#include "state/public/finding_log.h"
#include "unit/waits/wait_script.h"

enum {
	WEB = 10,
	API = 11,
	CRON = 12,
	CACHE = 20,
	STORE = 30,
	SHELL = 40,
	HOG = 50
};

static void stop_services(struct script *s)
{
	script_thread(s, WEB, WEB, "web");
	script_thread(s, API, API, "api");
	script_thread(s, CRON, CRON, "cron");
	script_thread(s, CACHE, CACHE, "cache");
	script_thread(s, STORE, STORE, "store");
	script_thread(s, SHELL, SHELL, "bash");
	stop_from(s, 0, SHELL, CACHE, SIGSTOP);
	stop_from(s, 0, SHELL, STORE, SIGSTOP);
}

static const struct snapshot *web_waits_until(struct script *s, uint64_t from_ms, uint64_t ms)
{
	add_edge(s, ms, reply_edge(s, WEB, CACHE, from_ms));
	return end_at(s, ms);
}

static void test_ranked_by_time_lost(struct script *s)
{
	stop_services(s);
	add_edge(s, 1000, reply_edge(s, CRON, STORE, 100));
	add_edge(s, 1000, reply_edge(s, API, CACHE, 500));

	const struct snapshot *snapshot = web_waits_until(s, 400, 1000);
	const struct finding *first = snapshot->findings;

	g_assert_cmpuint(snapshot->finding_count, ==, 2);
	g_assert_cmpstr(
		first->text, ==,
		"web (10) and 1 other thread have waited 600 ms for cache (20), stopped by SIGSTOP from bash (40)");
	g_assert_nonnull(strstr(first->hint, "kill -CONT 20"));
	g_assert_cmpuint(first->victims, ==, 2);
	g_assert_cmpint(first->cause_pid, ==, CACHE);
	assert_ms(first->lost_ns, 1100);
	assert_ms(snapshot->findings[1].lost_ns, 900);
}

static void test_ongoing_finding_stays_one(struct script *s)
{
	stop_services(s);

	uint64_t id = web_waits_until(s, 0, 1000)->findings->id;

	web_waits_until(s, 0, 2000);
	g_assert_cmpuint(web_waits_until(s, 0, 3000)->findings->id, ==, id);

	const struct snapshot *totals = script_totals(s);

	g_assert_cmpuint(totals->finding_count, ==, 1);
	g_assert_true(totals->findings->ongoing);
	assert_ms(totals->findings->duration_ns, 3000);
	assert_ms(totals->findings->lost_ns, 3000);
}

static void test_two_kinds_of_evidence_count_once(struct script *s)
{
	const struct snapshot *snapshot = NULL;

	stop_services(s);
	for (uint64_t ms = 1000; ms <= 3000; ms += 1000) {
		struct wait_edge unread = reply_edge(s, WEB, CACHE, 10);

		unread.evidence = WAIT_UNREAD;
		add_edge(s, ms, unread);
		snapshot = web_waits_until(s, 0, ms);
	}
	g_assert_cmpuint(snapshot->findings->victims, ==, 1);
	assert_ms(snapshot->findings->lost_ns, 3000);
}

static void test_headline_has_both_ends(struct script *s)
{
	stop_services(s);
	sleep_in(s, 0, API, "recvfrom");
	add_edge(s, 1000, reply_edge(s, API, CACHE, 1));
	add_edge(s, 1000, reply_edge(s, WEB, API, 0));

	struct phrase headline = finding_headline(end_at(s, 1000)->findings);

	g_assert_cmpstr(
		headline.text, ==,
		"web (10) and 1 more have waited 1 s, in the end for cache (20), stopped by SIGSTOP from bash (40)");
}

static void test_log_keeps_the_past(struct script *s)
{
	stop_services(s);

	const struct finding_log *during = web_waits_until(s, 0, 1000)->finding_log;
	const struct snapshot *after = end_at(s, 2000);

	g_assert_cmpuint(after->finding_count, ==, 0);
	g_assert_true(during->entries[0]->finding.ongoing);
	g_assert_false(after->finding_log->entries[0]->finding.ongoing);
	g_assert_true(end_at(s, 3000)->finding_log == after->finding_log);

	const struct finding_log *again = web_waits_until(s, 3500, 4000)->finding_log;

	g_assert_cmpuint(again->count, ==, 1);
	g_assert_cmpuint(again->entries[0]->times, ==, 2);
	assert_ms(again->entries[0]->finding.lost_ns, 1500);
	assert_ms(again->entries[0]->worst_ns - SCRIPT_START_NS, 1000);
	for (uint64_t ms = 100000; ms <= UINT64_C(100000) * (FINDING_LOG_LIMIT + 5); ms += 100000) {
		end_at(s, ms - 1000);
		again = web_waits_until(s, ms - 500, ms)->finding_log;
	}
	g_assert_cmpuint(again->count, ==, FINDING_LOG_LIMIT);
	g_assert_cmpuint(again->entries[0]->last_ns, ==, s->now_ns);
}

static void test_threshold_and_muting(struct script *s)
{
	struct rule_set *rules = rule_set_new();

	findings_use_rules(s->findings, rules);
	g_assert_true(rule_set_threshold(rules, "stopped", "1.5s", NULL));
	stop_services(s);
	g_assert_cmpuint(web_waits_until(s, 0, 1000)->finding_count, ==, 0);
	g_assert_cmpuint(web_waits_until(s, 0, 2000)->finding_count, ==, 1);
	g_assert_true(rule_set_mute(rules, "stopped", NULL));

	const struct snapshot *muted = web_waits_until(s, 0, 3000);
	g_autofree char *coverage = findings_coverage_text(muted);

	g_assert_cmpuint(muted->finding_count, ==, 0);
	g_assert_nonnull(strstr(coverage, "Muted in the settings: stopped."));
	findings_use_rules(s->findings, NULL);
	rule_set_free(rules);
}

static void test_coverage_names_what_is_lacking(struct script *s)
{
	script_emit(s, (struct event){ .type = EVENT_CAPTURE,
				       .capture.capabilities =
					       SCRIPT_CAPABILITIES & ~CAPABILITY_BLOCK });
	end_at(s, 1000);

	g_autofree char *coverage = findings_coverage_text(end_at(s, 2000));

	g_assert_true(g_regex_match_simple("^Checked: [^.]*cpu-starved", coverage, 0, 0));
	g_assert_true(
		g_regex_match_simple("block events: slow-disk, stuck-request", coverage, 0, 0));
}

enum crowd {
	ONE_COMMAND,
	MIXED,
	ITS_SERVER
};

/* `web` and `hogs` other threads take turns of 5 ms on CPU 0. */
static const struct snapshot *share_a_cpu(struct script *s, int hogs, enum crowd crowd)
{
	static const char *const commands[] = { "gzip", "backup", "indexer" };
	const struct snapshot *snapshot = NULL;

	script_thread(s, WEB, WEB, "web");
	for (int i = 0; i < hogs; i++) {
		if (crowd == MIXED)
			script_thread(s, HOG + i, HOG + i, commands[i]);
		else
			script_thread(s, HOG + i, HOG, "stress");
		script_wake(s, HOG + i, 0);
	}
	script_run(s, WEB);
	for (int turn = 1; turn <= 400; turn++) {
		int place = turn % (hogs + 1);
		bool web_sleeps = crowd == ITS_SERVER && place == 1;

		script_at(s, turn * UINT64_C(5000), 0);
		script_switch(s, web_sleeps ? TASK_SLEEPING : TASK_RUNNABLE,
			      place ? HOG + place - 1 : WEB);
		if (web_sleeps)
			script_wake(s, WEB, 0);
		if (turn % 200 == 0)
			snapshot = end_at(s, turn * UINT64_C(5));
	}
	return snapshot;
}

static void test_starved(struct script *s)
{
	g_assert_true(g_str_has_prefix(
		finding_text(share_a_cpu(s, 3, ONE_COMMAND), "cpu-starved"),
		"web (10) waited for a CPU 75% of the time, 100% of that behind 3 threads of stress"));
}

static void test_starved_by_a_crowd(struct script *s)
{
	const struct snapshot *snapshot = share_a_cpu(s, 3, MIXED);

	g_assert_nonnull(strstr(finding_text(snapshot, "cpu-starved"),
				"75% of the time, 33% of that behind "));
	g_assert_cmpuint(snapshot->findings->victims, ==, 4);
}

static void test_even_shares_starve_nobody(struct script *s)
{
	g_assert_null(finding_text(share_a_cpu(s, 1, ONE_COMMAND), "cpu-starved"));
}

static void test_client_is_not_starved_by_its_server(struct script *s)
{
	g_assert_null(finding_text(share_a_cpu(s, 3, ITS_SERVER), "cpu-starved"));
}

/* `cache` wakes `web` every 20 ms for 2 s, and then not for a second. */
static const char *miss_a_beat(struct script *s, bool feeder_is_busy)
{
	script_thread(s, WEB, WEB, "web");
	script_thread(s, CACHE, CACHE, "cache");
	for (uint64_t ms = 0; ms < 2000; ms += 20) {
		sleep_in(s, ms, WEB, "futex");
		wake_from(s, ms + 20, CACHE, WEB, 0);
	}
	sleep_in(s, 2000, WEB, "futex");
	end_at(s, 2000);
	script_run(s, CACHE);
	if (!feeder_is_busy) {
		script_enter(s, "epoll_wait", 0, 0, 0);
		script_switch(s, TASK_SLEEPING, 0);
		wake_from(s, 3000, CACHE, WEB, 0);
	} else {
		/* Another task has the CPU for a moment, and the switch to it is not traced. */
		script_at(s, 2700000, 0);
		script_irq_enter(s, IRQ_HARD, 1);
		script_irq_exit(s, IRQ_HARD, 1);
		s->current[0] = HOG;
		script_at(s, 2703000, 0);
		script_switch(s, TASK_SLEEPING, CACHE);
		script_at(s, 3000000, 0);
		script_wake(s, WEB, 1);
	}
	return finding_text(end_at(s, 3000), "unusual-sleep");
}

static void test_broken_rhythm(struct script *s)
{
	g_assert_cmpstr(
		miss_a_beat(s, true), ==,
		"web (10) slept 1 s, usually 20 ms, waiting for cache (20), which was running");
}

static void test_idle_feeder_breaks_no_rhythm(struct script *s)
{
	g_assert_null(miss_a_beat(s, false));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	script_add_test("/waits/findings/ranked-by-time-lost", test_ranked_by_time_lost);
	script_add_test("/waits/findings/ongoing-finding-stays-one",
			test_ongoing_finding_stays_one);
	script_add_test("/waits/findings/log-keeps-the-past", test_log_keeps_the_past);
	script_add_test("/waits/findings/threshold-and-muting", test_threshold_and_muting);
	script_add_test("/waits/findings/coverage-names-what-is-lacking",
			test_coverage_names_what_is_lacking);
	script_add_test("/waits/findings/starved", test_starved);
	script_add_test("/waits/findings/even-shares-starve-nobody",
			test_even_shares_starve_nobody);
	script_add_test("/waits/findings/client-is-not-starved-by-its-server",
			test_client_is_not_starved_by_its_server);
	script_add_test("/waits/findings/broken-rhythm", test_broken_rhythm);
	script_add_test("/waits/findings/idle-feeder-breaks-no-rhythm",
			test_idle_feeder_breaks_no_rhythm);
	script_add_test("/waits/findings/two-kinds-of-evidence-count-once",
			test_two_kinds_of_evidence_count_once);
	script_add_test("/waits/findings/starved-by-a-crowd", test_starved_by_a_crowd);
	script_add_test("/waits/findings/headline-has-both-ends", test_headline_has_both_ends);
	return g_test_run();
}
