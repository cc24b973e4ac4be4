/* SPDX-License-Identifier: MIT */
/* Findings that have a thread as their victim. docs/figures.md lists the thresholds. */
#include <sched.h>

#include "base/units.h"
#include "findings/findings.h"

#define LONG_WAIT_NS (20 * NS_PER_MS)
#define LONG_LOCK_NS (100 * NS_PER_MS)
#define STUCK_NS NS_PER_S
#define THROTTLED_NS (20 * NS_PER_MS)
#define STARVED_NS (100 * NS_PER_MS)
#define RECLAIM_NS (10 * NS_PER_MS)
#define SLOW_SYNC_NS (100 * NS_PER_MS)
#define NAMED_CULPRITS 3

/* A stall is lost time in one piece, which hurts more than the same time spread thin. */
#define STALL_WEIGHT 10.0

static char *list_culprits(const struct stall *stall)
{
	GString *text = g_string_new(NULL);
	int named = 1;

	while (named < MIN(stall->culprit_count, NAMED_CULPRITS) &&
	       stall->culprits[named].ns >= stall->duration_ns / 20)
		named++;
	for (int i = 0; i < named; i++) {
		const struct actor *by = &stall->culprits[i].by;

		g_string_append_printf(
			text, "%s%s %s",
			!i		 ? ""
			: i + 1 == named ? " and "
					 : ", ",
			by->kind == ACTOR_THREAD && by->name[0] ? by->name : actor_text(by).text,
			units_time(stall->culprits[i].ns).text);
	}
	return g_string_free(text, false);
}

static void long_wait(struct inquiry *inquiry, const struct stall *stall)
{
	/* SCHED_IDLE asks to wait, and a quota has a finding of its own. */
	if (stall->duration_ns < LONG_WAIT_NS || stall->victim.policy == SCHED_IDLE ||
	    stall->culprits[0].by.kind == ACTOR_QUOTA)
		return;

	g_autofree char *culprits = list_culprits(stall);

	inquiry_find(inquiry, "long-wait", &stall->victim, stall->victim.id,
		     STALL_WEIGHT * (double)stall->duration_ns, "%s %s %s for CPU %u, behind %s",
		     actor_text(&stall->victim).text, stall->ongoing ? "has waited" : "waited",
		     units_time(stall->duration_ns).text, stall->cpu, culprits);
}

static void long_sleep(struct inquiry *inquiry, const struct stall *stall)
{
	bool lock = stall->kind == STALL_LOCK;

	/* Some daemons idle on a lock for good, and a vfork parent is blocked by design. */
	if (stall->duration_ns < (lock ? LONG_LOCK_NS : STUCK_NS) || (lock && stall->ongoing) ||
	    stall->reason == REASON_CHILD)
		return;

	g_autoptr(GString) text = g_string_new(actor_text(&stall->victim).text);

	g_string_append_printf(text,
			       lock		? " slept %s on a lock"
			       : stall->ongoing ? " has been stuck uninterruptible for %s"
						: " was stuck uninterruptible for %s",
			       units_time(stall->duration_ns).text);
	if (stall->reason == REASON_FAULT)
		g_string_append(text, " in a page fault");
	if (stall->file)
		g_string_append_printf(text, " on %s", stall->file);
	if (stall->device)
		g_string_append_printf(text, ", waiting for %s", stall->device);
	if (stall->chain_length)
		g_string_append_printf(text, ", until %s woke it",
				       actor_text(&stall->chain[0]).text);
	inquiry_find(inquiry, lock ? "long-lock" : "stuck", &stall->victim, stall->victim.id,
		     (lock ? 1 : STALL_WEIGHT) * (double)stall->duration_ns, "%s", text->str);
}

static void throttled(struct inquiry *inquiry, const struct thread_record *record,
		      const struct stat_entry *entry)
{
	const struct thread_identity *identity = &record->identity;
	bool of_cgroup = identity->cgroup && !g_str_equal(identity->cgroup, "/") &&
			 !actor_is_realtime(&identity->self);

	if (entry->time.total_ns < THROTTLED_NS)
		return;
	inquiry_find(inquiry, "throttled", &identity->self,
		     of_cgroup ? g_str_hash(identity->cgroup) : identity->self.id,
		     STALL_WEIGHT * (double)entry->time.total_ns,
		     "%s was throttled for %s of %s by %s%s%s", actor_text(&identity->self).text,
		     units_time(entry->time.total_ns).text, units_time(inquiry->length_ns).text,
		     actor_text(&entry->wait.by).text, of_cgroup ? " on or above " : "",
		     of_cgroup ? identity->cgroup : "");
}

static void starved(struct inquiry *inquiry, const struct thread_record *record,
		    const struct stat_entry *entry)
{
	const struct actor *by = &entry->wait.by, *victim = &record->identity.self;
	uint64_t ns = entry->time.total_ns;

	if (!actor_is_realtime(by) || ns < MAX(STARVED_NS, inquiry->length_ns / 4))
		return;
	inquiry_find(inquiry, "rt-starvation", victim, by->id, 1.5 * STALL_WEIGHT * (double)ns,
		     "real-time thread %s, %s %d, kept %s off the CPU for %s of %s",
		     actor_text(by).text, policy_name(by->policy), by->priority,
		     actor_text(victim).text, units_time(ns).text,
		     units_time(inquiry->length_ns).text);
}

static void slow_sync(struct inquiry *inquiry, const struct thread_record *record,
		      const struct stat_entry *entry)
{
	const struct actor *self = &record->identity.self;

	if (entry->io.sync_max_ns >= SLOW_SYNC_NS)
		inquiry_find(inquiry, "slow-fsync", self, self->id,
			     STALL_WEIGHT / 2 * (double)entry->io.sync_max_ns,
			     "%s spent %s in one fsync of %s", actor_text(self).text,
			     units_time(entry->io.sync_max_ns).text,
			     entry->label ? entry->label : "a file");
}

static void examine_thread(struct inquiry *inquiry, const struct thread_record *record)
{
	const struct actor *self = &record->identity.self;
	uint64_t reclaim_ns = record->stats.counters.reclaim_ns;

	stat_table_for_each(entry, &record->stats.stat_table)
	{
		if (stat_kind(entry) == STAT_FILE)
			slow_sync(inquiry, record, entry);
		else if (stat_kind(entry) == STAT_WAIT && stat_variant(entry) == REASON_THROTTLED)
			throttled(inquiry, record, entry);
		else if (stat_kind(entry) == STAT_WAIT && stat_variant(entry) == REASON_CPU)
			starved(inquiry, record, entry);
	}
	if (reclaim_ns >= MAX(RECLAIM_NS, inquiry->length_ns / 100))
		inquiry_find(inquiry, "reclaim", self, self->id,
			     STALL_WEIGHT / 2 * (double)reclaim_ns,
			     "%s was held up for %s of %s in direct reclaim: memory is short",
			     actor_text(self).text, units_time(reclaim_ns).text,
			     units_time(inquiry->length_ns).text);
}

void findings_of_scheduler(struct inquiry *inquiry)
{
	const struct snapshot *snapshot = inquiry->snapshot;

	for (uint32_t i = 0; i < snapshot->stall_count; i++) {
		const struct stall *stall = snapshot->stalls[i];

		if (stall->selected)
			(stall->kind == STALL_WAIT ? long_wait : long_sleep)(inquiry, stall);
	}
	for (uint32_t i = 0; i < snapshot->record_count; i++)
		if (snapshot->records[i]->identity.selected)
			examine_thread(inquiry, snapshot->records[i]);
}
