/* SPDX-License-Identifier: MIT */
/* The rules about memory that has run out or is short. */
#include "findings/rules.h"
#include "state/public/memory_report.h"

/* "2 GiB", "46.9 MiB" */
static struct units_text size_text(uint64_t bytes)
{
	static const char *const units[] = { "bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	struct units_text out;
	char digits[G_ASCII_DTOSTR_BUF_SIZE];
	double number = (double)bytes;
	size_t unit = 0;

	for (; number >= 1024; unit++)
		number /= 1024;
	g_ascii_formatd(digits, sizeof(digits), number < 999.5 ? "%.3g" : "%.0f", number);
	g_snprintf(out.text, sizeof(out.text), "%s %s", digits, units[unit]);
	return out;
}

static void report_kill(struct finding_ctx *ctx, const struct oom_kill *kill)
{
	const struct actor *cause = kill->grower.kind != ACTOR_NONE ? &kill->grower : &kill->victim;
	g_autoptr(GString) text = g_string_new(NULL);

	g_string_printf(text, "The kernel killed %s, which had %s resident, ",
			actor_text(&kill->victim).text, size_text(kill->rss_bytes).text);
	if (kill->limit_bytes)
		g_string_append_printf(text, "at the %s limit of %s",
				       size_text(kill->limit_bytes).text,
				       kill->cgroup ? kill->cgroup : "its cgroup");
	else
		g_string_append(text, "when the machine ran out of memory");
	if (kill->grower.kind != ACTOR_NONE)
		g_string_append_printf(
			text, "; %s had grown by %s in %s",
			actor_equal(cause, &kill->victim) ? "it" : actor_text(cause).text,
			size_text(kill->grown_bytes).text, units_time(kill->grown_in_ns).text);
	else if (kill->allocator.kind != ACTOR_NONE && !actor_equal(&kill->allocator, cause))
		g_string_append_printf(text, "; %s had asked for more",
				       actor_text(&kill->allocator).text);
	finding_report(
		ctx,
		&(struct finding_facts){
			.about = kill->victim.id,
			.victims = 1,
			.process_id = kill->victim.id,
			.pid = kill->victim.tid,
			.cause_process_id = cause->id,
			.cause_pid = cause->tid,
			.hint = kill->limit_bytes
					? "Look for a leak in the process that grew, or raise memory.max (MemoryMax=)."
					: "Look for a leak in the process that grew, or limit it with MemoryMax=.",
			.start_ns = kill->time_ns,
			.duration_ns = 1,
		},
		"%s", text->str);
}

static void oom_kills(struct finding_ctx *ctx)
{
	const GArray *kills = ctx->snapshot->memory ? ctx->snapshot->memory->kills : NULL;

	for (guint i = 0; kills && i < kills->len; i++)
		if (g_array_index(kills, struct oom_kill, i).selected)
			report_kill(ctx, &g_array_index(kills, struct oom_kill, i));
}

static bool exceeds_share(const struct finding_ctx *ctx, uint64_t ns)
{
	return ns && ctx->length_ns >= SHARE_MIN_INTERVAL_NS &&
	       ns >= finding_threshold_share_ns(ctx);
}

/* Says which limit makes memory short, and returns whether that is a cgroup's. */
static bool append_limit(GString *text, const struct snapshot *snapshot, const char *cgroup)
{
	const struct cgroup_memory *memory = memory_report_cgroup(snapshot->memory, cgroup);

	if (!memory)
		return false;
	if (memory->high_bytes && memory->used_bytes >= memory->high_bytes / 10 * 9)
		g_string_append_printf(text, "; %s uses %s, and its memory.high is %s", cgroup,
				       size_text(memory->used_bytes).text,
				       size_text(memory->high_bytes).text);
	else if (memory->limit_bytes && memory->limit_used_bytes >= memory->limit_bytes / 10 * 9)
		g_string_append_printf(text, "; %s is at a limit of %s", cgroup,
				       size_text(memory->limit_bytes).text);
	else
		return false;
	return true;
}

/* Faults on pages that are read for the first time, and reclaim by itself, are no thrashing. */
static void thrashing(struct finding_ctx *ctx, const struct thread_record *thread)
{
	const struct thread_identity *identity = &thread->identity;
	uint64_t evicted_ns = memory_figure(&thread->stats, MEMORY_EVICTED_NS);
	uint64_t high_ns = memory_figure(&thread->stats, MEMORY_HIGH_NS);
	uint64_t lost_ns = evicted_ns + high_ns + thread->stats.counters.reclaim_ns;

	if (thread->folded || !exceeds_share(ctx, lost_ns) ||
	    !exceeds_share(ctx, 2 * (evicted_ns + high_ns)))
		return;

	g_autoptr(GString) text = g_string_new(NULL);
	const char *how = "reading back pages that had been evicted";

	if (high_ns > evicted_ns)
		how = "held back by memory.high";
	else if (memory_figure(&thread->stats, MEMORY_SWAP_IN_NS) > evicted_ns / 2)
		how = "waiting for pages from swap";
	g_string_printf(text, "%s lost %u%% of the time to a shortage of memory, %u%% %s",
			actor_text(&identity->self).text, MIN(finding_percent(ctx, lost_ns), 100),
			finding_percent(ctx, MAX(evicted_ns, high_ns)), how);

	bool limited = append_limit(text, ctx->snapshot, identity->cgroup);

	finding_report(
		ctx,
		&(struct finding_facts){
			.about = limited ? g_str_hash(identity->cgroup) : 0,
			.lost_ns = lost_ns,
			.victim = &identity->self,
			.hint = limited ? "The cgroup's working set does not fit: raise its limit, or make it use less."
					: NULL,
		},
		"%s", text->str);
}

/* What one process did to the page cache in an interval. */
struct dirtier {
	const struct thread_record *busiest;
	uint64_t bytes;
};

/*
 * Whoever fills a disk's share of the cache is throttled too, which rules out other disks' writers.
 */
static struct dirtier find_dirtier(const struct snapshot *snapshot)
{
	g_autoptr(GHashTable) by_process = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	struct dirtier most = { 0 };

	for (uint32_t i = 0; i < snapshot->record_count; i++) {
		const struct thread_record *thread = snapshot->records[i];
		void *key = GUINT_TO_POINTER(thread->identity.process_id);
		uint64_t bytes = thread->stats.counters.dirtied_bytes;

		if (!bytes || thread->folded || !memory_figure(&thread->stats, MEMORY_DIRTY_NS))
			continue;

		struct dirtier *sum = g_hash_table_lookup(by_process, key);

		if (!sum)
			g_hash_table_insert(by_process, key, sum = g_new0(struct dirtier, 1));
		if (!sum->busiest || bytes > sum->busiest->stats.counters.dirtied_bytes)
			sum->busiest = thread;
		sum->bytes += bytes;
		if (sum->bytes > most.bytes)
			most = *sum;
	}
	return most;
}

static void report_throttled(struct finding_ctx *ctx, const struct thread_record *thread,
			     const struct dirtier *dirtier)
{
	const struct actor *cause = dirtier->busiest ? &dirtier->busiest->identity.self : NULL;
	uint64_t ns = memory_figure(&thread->stats, MEMORY_DIRTY_NS);
	g_autoptr(GString) text = g_string_new(NULL);

	g_string_printf(text, "%s was held back %u%% of the time until dirty pages were written",
			actor_text(&thread->identity.self).text, finding_percent(ctx, ns));
	if (cause)
		g_string_append_printf(text, "; %s dirtied the most, %s in %s",
				       thread == dirtier->busiest ? "it" : actor_text(cause).text,
				       size_text(dirtier->bytes).text,
				       units_time(ctx->length_ns).text);
	finding_report(ctx,
		       &(struct finding_facts){
			       .lost_ns = ns,
			       .victim = &thread->identity.self,
			       .cause = cause,
		       },
		       "%s", text->str);
}

static void dirty_throttle(struct finding_ctx *ctx)
{
	const struct snapshot *snapshot = ctx->snapshot;
	struct dirtier dirtier = find_dirtier(snapshot);
	const struct thread_record *itself = NULL;
	bool has_bystander = false;

	for (uint32_t i = 0; i < snapshot->record_count; i++) {
		const struct thread_record *thread = snapshot->records[i];

		if (!thread->identity.selected || thread->folded ||
		    !exceeds_share(ctx, memory_figure(&thread->stats, MEMORY_DIRTY_NS)))
			continue;
		if (thread == dirtier.busiest) {
			itself = thread;
		} else {
			report_throttled(ctx, thread, &dirtier);
			has_bystander = true;
		}
	}
	/* The heavy writer's own wait is less news than a bystander's. */
	if (itself && !has_bystander)
		report_throttled(ctx, itself, &dirtier);
}

const struct finding_rule memory_rules[] = {
	{ "oom-kill",
	  "The kernel killed a process because a cgroup or the machine had no memory left.",
	  .needs = CAPABILITY_MEMORY, .comes_first = true, .on_interval = oom_kills },
	{ "thrashing",
	  "A thread lost {} of the interval to memory that is short: reading evicted pages back, reclaiming, or held back by memory.high.",
	  .hint = "The working set does not fit. The Memory view shows who has the memory and who is growing.",
	  .needs = CAPABILITY_MEMORY, .threshold_percent = 20, .on_thread = thrashing },
	{ "dirty-throttle",
	  "A thread was held back for {} of the interval until dirty pages were written.",
	  .hint = "Pages are dirtied faster than the disk takes them: slow the heavy writer down with io.max, or have it use O_DIRECT.",
	  .needs = CAPABILITY_MEMORY, .threshold_percent = 10, .on_interval = dirty_throttle },
	{ 0 },
};
