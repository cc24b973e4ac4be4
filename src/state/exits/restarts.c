/* SPDX-License-Identifier: MIT */
#include "state/exits/restarts.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"

#define COMMAND_LIMIT 4096
/* A command that is started again later than this runs on a schedule. */
#define RESTART_WITHIN_NS (30 * NS_PER_S)
#define QUICK_ANSWER_NS (100 * NS_PER_MS)

struct restart_series {
	int status;
	uint32_t count;
	uint64_t first_start_ns;
	uint64_t last_end_ns;
};

static bool is_crash(const struct exit_record *record)
{
	if (!exit_record_failed(record))
		return false;
	/* grep -q, test and pgrep answer "no" like this, and scripts poll them. */
	if (WIFEXITED(record->status))
		return WEXITSTATUS(record->status) != 1 || record->wrote ||
		       exit_record_duration_ns(record) >= QUICK_ANSWER_NS;

	int signal = WTERMSIG(record->status);

	if (signal == SIGPIPE || signal == SIGINT || signal == SIGTERM || signal == SIGHUP)
		return false;
	return signal != SIGKILL || !actor_equal(&record->killer, &record->parent);
}

void restarts_note(struct intmap *restarts, struct exit_record *record)
{
	/* Without the arguments, a compiler that fails on ten files would pass for a crash loop. */
	if (record->parent.kind == ACTOR_NONE || !record->start_ns || !record->cmdline)
		return;

	uint64_t key = (uint64_t)record->parent.id << 32 | g_str_hash(record->cmdline);
	struct restart_series *series = intmap_get(restarts, key);

	if (!is_crash(record)) {
		g_free(intmap_remove(restarts, key));
		return;
	}
	if (!series && restarts->count >= COMMAND_LIMIT)
		return;
	if (!series)
		intmap_put(restarts, key, series = g_new0(struct restart_series, 1));
	if (!series->count || series->status != record->status ||
	    record->start_ns > series->last_end_ns + RESTART_WITHIN_NS)
		*series = (struct restart_series){ record->status, 1, record->start_ns, 0 };
	/* Workers that were started together and died together have not been restarted. */
	else if (record->start_ns >= series->last_end_ns)
		series->count++;
	series->last_end_ns = MAX(series->last_end_ns, record->end_ns);
	record->failures_in_a_row = series->count;
	record->failing_since_ns = series->first_start_ns;
}

void restarts_expire(struct intmap *restarts, uint64_t now_ns)
{
	struct intmap kept = { 0 };

	intmap_for_each(entry, restarts) {
		struct restart_series *series = entry->value;

		/* The next run may have started in time, and be running still. */
		if (now_ns < series->last_end_ns + 4 * RESTART_WITHIN_NS)
			intmap_put(&kept, entry->key, series);
		else
			g_free(series);
	}
	intmap_clear(restarts, NULL);
	*restarts = kept;
}
