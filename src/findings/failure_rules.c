/* SPDX-License-Identifier: MIT */
/* The rules about syscalls that keep failing and programs that keep dying. */
#include <errno.h>
#include <inttypes.h>
#include <sys/wait.h>

#include "base/intmap.h"
#include "base/syscall_signatures.h"
#include "base/units.h"
#include "findings/rules.h"
#include "state/public/exit_report.h"

/* The thread that had a process's latest failure of one syscall with one errno. */
struct latest_failure {
	const struct thread_identity *thread;
	const struct stat_entry *entry;
};

/* "1,024" */
static void append_count(GString *text, uint64_t count)
{
	size_t start = text->len;

	g_string_append_printf(text, "%" PRIu64, count);
	for (size_t end = text->len; end > start + 3; end -= 3)
		g_string_insert_c(text, (gssize)end - 3, ',');
}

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

static void report_failures(struct finding_ctx *ctx, const struct latest_failure *failure)
{
	const struct stat_entry *entry = failure->entry;
	const struct thread_identity *identity = failure->thread;
	uint64_t count = entry->error.repeats;
	struct actor process = identity->self;
	g_autoptr(GString) text = g_string_new(entry->error.syscall);

	if (needs_repeats(entry) && count < ctx->rule->threshold_count)
		return;
	process.tid = identity->pid;
	if (identity->process_comm[0])
		g_strlcpy(process.name, identity->process_comm, sizeof(process.name));
	if (entry->label)
		g_string_append_printf(text, " %s %s", strcmp(text->str, "connect") ? "on" : "to",
				       entry->label);
	g_string_append(text, entry->error.repeats_partial ? " failed at least " : " failed ");
	if (count > 1)
		append_count(text, count);
	g_string_append_printf(text, "%s with %s in %s", count > 1 ? " times" : "once",
			       errno_name(entry->error.number).text, actor_text(&process).text);
	if (entry->error.open_file_limit) {
		g_string_append(text, ", whose limit is ");
		append_count(text, entry->error.open_file_limit);
		g_string_append(text, " open files");
	}
	finding_report(ctx,
		       &(struct finding_facts){
			       .about = (uint64_t)identity->process_id << 32 | entry->error.number,
			       .victim = &identity->self,
			       .process_id = identity->process_id,
			       .pid = identity->pid,
			       .hint = failure_hint(entry),
			       .start_ns = entry->error.repeats_since_ns,
			       .duration_ns = ctx->snapshot->end_ns - entry->error.repeats_since_ns,
			       .ongoing = true,
		       },
		       "%s", text->str);
}

/* A process that has run out of something fails in many syscalls. The most frequent tells it. */
static void failing_calls(struct finding_ctx *ctx)
{
	g_autoptr(GArray) failures = g_array_new(false, true, sizeof(struct latest_failure));
	struct intmap places = { 0 }; /* 1 + an index into `failures`, by process and errno */

	for (uint32_t i = 0; i < ctx->snapshot->record_count; i++) {
		const struct thread_record *thread = ctx->snapshot->records[i];

		stat_table_for_each(entry, &thread->stats.stat_table) {
			if (stat_kind(entry) != STAT_ERROR || !entry->error.repeats ||
			    !thread->identity.selected)
				continue;

			uint64_t key =
				(uint64_t)thread->identity.process_id << 32 | entry->error.number;
			guint place = GPOINTER_TO_UINT(intmap_get(&places, key));

			if (!place) {
				place = g_array_set_size(failures, failures->len + 1)->len;
				intmap_put(&places, key, GUINT_TO_POINTER(place));
			}

			struct latest_failure *kept =
				&g_array_index(failures, struct latest_failure, place - 1);

			if (!kept->entry || entry->error.repeats > kept->entry->error.repeats)
				*kept = (struct latest_failure){ &thread->identity, entry };
		}
	}
	intmap_clear(&places, NULL);
	for (guint i = 0; i < failures->len; i++)
		report_failures(ctx, &g_array_index(failures, struct latest_failure, i));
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

static void report_crash_loop(struct finding_ctx *ctx, const struct exit_record *record,
			      uint64_t about)
{
	uint64_t ns = record->end_ns - record->failing_since_ns;
	g_autofree char *ending = ending_text(record);

	finding_report(ctx,
		       &(struct finding_facts){
			       .about = about,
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

/* The exits come newest first, so the first of a loop's has its whole count. */
static void crash_loop(struct finding_ctx *ctx)
{
	const struct exit_report *exits = ctx->snapshot->exits;
	struct intmap reported = { 0 }; /* a set */

	for (guint i = 0; exits && i < exits->records->len; i++) {
		const struct exit_record *record = exits->records->pdata[i];
		uint64_t about =
			(uint64_t)record->parent.id << 32 | g_str_hash(record->process.name);

		if (record->selected &&
		    record->failures_in_a_row >= MAX(ctx->rule->threshold_count, 1) &&
		    !intmap_put(&reported, about, ctx))
			report_crash_loop(ctx, record, about);
	}
	intmap_clear(&reported, NULL);
}

const struct finding_rule failure_rules[] = {
	{ "failing-calls",
	  "A syscall failed because something has run out: open files, disk space, a quota or threads. Or it failed {} times within seconds of each other for want of memory or local ports, or with a refused connection.",
	  .needs = CAPABILITY_SYSCALLS, .threshold_count = 5, .on_interval = failing_calls },
	{ "crash-loop",
	  "A parent started one command line {} times in a row, and it failed in the same way each time.",
	  .hint = "Read its log or its core dump. The Exits view and the exits table have each run's last failed call.",
	  .needs = CAPABILITY_PROCESSES, .threshold_count = 4, .on_interval = crash_loop },
	{ 0 },
};
