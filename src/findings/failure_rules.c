/* SPDX-License-Identifier: MIT */
/* The rules about syscalls that keep failing and programs that keep dying. */
#include <errno.h>
#include <inttypes.h>
#include <sys/wait.h>

#include "base/syscall_signatures.h"
#include "base/units.h"
#include "findings/rules.h"
#include "state/public/exit_report.h"

/* One process's failures of one syscall with one errno. */
struct failure_sum {
	const struct thread_record *thread;
	const struct stat_entry *entry;
	uint64_t count;
	bool partial;
};

static const char *failure_hint(const struct stat_entry *entry)
{
	switch (entry->error.number) {
	case EMFILE:
		return "Look for a leak in /proc/PID/fd, or raise the limit with prlimit --nofile or LimitNOFILE=.";
	case ENFILE:
		return "The machine has run out of open files: see /proc/sys/fs/file-nr.";
	case ENOSPC:
		return "Check df and df -i. For inotify, the limit is fs.inotify.max_user_watches.";
	case EDQUOT:
		return "The user's disk quota is used up: see quota -u.";
	case ENOMEM:
		return "Check ulimit -v, vm.max_map_count and vm.overcommit_memory.";
	case EADDRNOTAVAIL:
		return "A connect has run out of local ports, or a bind names an address that is not here: see ss -s.";
	case ECONNREFUSED:
		return "Nothing listens there: see ss -l, and whether that service is running.";
	default:
		return "No more threads are allowed: check ulimit -u, the cgroup's pids.max and kernel.pid_max.";
	}
}

/* Programs try an address that the machine may lack, such as ::1, and then go on to the next. */
static bool needs_repeats(const struct stat_entry *entry)
{
	return entry->error.number == ECONNREFUSED || entry->error.number == EADDRNOTAVAIL ||
	       entry->error.number == ENOMEM;
}

static void report_failures(struct finding_ctx *ctx, const struct failure_sum *sum)
{
	const struct stat_entry *entry = sum->entry;
	const struct thread_identity *identity = &sum->thread->identity;
	struct actor process = identity->self;
	g_autoptr(GString) text = g_string_new(entry->error.syscall);

	if (needs_repeats(entry) && sum->count < ctx->rule->threshold_count)
		return;
	process.tid = identity->pid;
	if (identity->process_comm[0])
		g_strlcpy(process.name, identity->process_comm, sizeof(process.name));
	if (entry->label)
		g_string_append_printf(text, " %s %s", strcmp(text->str, "connect") ? "on" : "to",
				       entry->label);
	g_string_append(text, sum->partial ? " failed at least " : " failed ");
	if (sum->count == 1)
		g_string_append(text, "once");
	else
		g_string_append_printf(text, "%" PRIu64 " times", sum->count);
	g_string_append_printf(text, " with %s in %s", errno_name(entry->error.number).text,
			       actor_text(&process).text);
	if (entry->error.open_file_limit)
		g_string_append_printf(text, ", whose limit is %u open files",
				       entry->error.open_file_limit);
	/* Work that fails is lost whole, so each failure counts for much. */
	finding_report(ctx,
		       &(struct finding_facts){
			       .about = (uint64_t)identity->process_id << 32 | entry->error.number,
			       .lost_ns = MIN(sum->count * 100 * NS_PER_MS, ctx->length_ns),
			       .victim = &identity->self,
			       .process_id = identity->process_id,
			       .pid = identity->pid,
			       .hint = failure_hint(entry),
		       },
		       "%s", text->str);
}

static void failing_calls(struct finding_ctx *ctx)
{
	g_autoptr(GHashTable) sums = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GPtrArray) in_order = g_ptr_array_new_with_free_func(g_free);

	for (uint32_t i = 0; i < ctx->snapshot->record_count; i++) {
		const struct thread_record *thread = ctx->snapshot->records[i];

		stat_table_for_each(entry, &thread->stats.stat_table) {
			if (stat_kind(entry) != STAT_ERROR || !thread->identity.selected ||
			    (entry->error.class != ERROR_EXHAUSTION &&
			     entry->error.number != ECONNREFUSED))
				continue;

			char *key = g_strdup_printf("%u %" PRIu64, thread->identity.process_id,
						    entry->key);
			struct failure_sum *sum = g_hash_table_lookup(sums, key);

			if (!sum)
				g_ptr_array_add(in_order, sum = g_new0(struct failure_sum, 1));
			g_hash_table_insert(sums, key, sum);
			*sum = (struct failure_sum){ thread, entry, sum->count + entry->error.count,
						     sum->partial ||
							     thread->stats.counters.untraced_runs };
		}
	}
	for (guint i = 0; i < in_order->len; i++)
		report_failures(ctx, in_order->pdata[i]);
}

static char *ending_text(const struct exit_record *record)
{
	const struct failed_call *last = &record->last_failure;
	GString *text = g_string_new(NULL);

	if (WIFSIGNALED(record->status))
		g_string_printf(text, "died of %s", signal_name(WTERMSIG(record->status)).text);
	else
		g_string_printf(text, "exited with status %d", WEXITSTATUS(record->status));
	g_string_append(text, " each time");
	if (record->killer.kind != ACTOR_NONE && !actor_equal(&record->killer, &record->process))
		g_string_append_printf(text, ", last sent by %s", actor_text(&record->killer).text);
	if (WIFEXITED(record->status) && last->syscall)
		g_string_append_printf(text, "; its last failed call was %s%s%s, with %s",
				       last->syscall, last->path ? " on " : "", last->path ?: "",
				       errno_name(last->error).text);
	return g_string_free(text, false);
}

static void crash_loop(struct finding_ctx *ctx)
{
	const struct exit_report *exits = ctx->snapshot->exits;

	for (guint i = 0; exits && i < exits->records->len; i++) {
		const struct exit_record *record = exits->records->pdata[i];
		uint64_t ns = record->end_ns - record->failing_since_ns;

		if (!record->selected ||
		    record->failures_in_a_row < MAX(ctx->rule->threshold_count, 1))
			continue;

		g_autofree char *ending = ending_text(record);

		finding_report(
			ctx,
			&(struct finding_facts){
				.about = (uint64_t)record->parent.id << 32 |
					 g_str_hash(record->process.name),
				/* The latest run is the worst, and gives the text. */
				.lost_ns = MIN(ns, ctx->length_ns) + record->failures_in_a_row,
				.process_id = record->process.id,
				.pid = record->process.tid,
				.victims = 1,
				.cause = &record->parent,
				.cause_process_id = record->parent.id,
				.cause_pid = record->parent.tid,
				.start_ns = record->failing_since_ns,
				.duration_ns = ns,
				.ongoing = true,
			},
			"%s was started %u times in %s by %s and %s", record->process.name,
			record->failures_in_a_row, units_time(ns).text,
			actor_text(&record->parent).text, ending);
	}
}

const struct finding_rule failure_rules[] = {
	{ "failing-calls",
	  "A syscall failed because something has run out: open files, disk space, a quota or threads. Or it failed {} times in an interval for want of memory or local ports, or with a refused connection.",
	  .needs = CAPABILITY_SYSCALLS, .threshold_count = 5, .on_interval = failing_calls },
	{ "crash-loop",
	  "A parent started one command line {} times in a row, and it failed in the same way each time.",
	  .hint = "Read its log or its core dump. The exits table has each run's last failed call.",
	  .needs = CAPABILITY_PROCESSES, .threshold_count = 4, .on_interval = crash_loop },
	{ 0 },
};
