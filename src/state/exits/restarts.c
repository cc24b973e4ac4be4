/* SPDX-License-Identifier: MIT */
#include "state/exits/restarts.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"

#define COMMAND_LIMIT 4096
/* A command that is started again later than this runs on a schedule. */
#define RESTART_WITHIN_NS (30 * NS_PER_S)
#define QUICK_ANSWER_NS (100 * NS_PER_MS)
/* A parent that runs more commands than this between two tries is at work, as configure is. */
#define SUCCESSES_BETWEEN 4

struct restart_series {
	int status;
	uint32_t count;
	uint64_t first_start_ns;
	uint64_t last_end_ns;
	guint successes; /* its parent's, as of then */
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

static bool continues(const struct restart_series *series, const struct exit_record *record,
		      guint successes)
{
	return series->count && series->status == record->status &&
	       record->start_ns <= series->last_end_ns + RESTART_WITHIN_NS &&
	       (WIFSIGNALED(record->status) || successes - series->successes <= SUCCESSES_BETWEEN);
}

void restarts_note(struct restarts *restarts, struct exit_record *record)
{
	/* Without the arguments, a compiler that fails on ten files would pass for a crash loop. */
	if (record->parent.kind == ACTOR_NONE || !record->start_ns || !record->cmdline)
		return;

	uint64_t key = (uint64_t)record->parent.id << 32 | g_str_hash(record->cmdline);
	struct restart_series *series = intmap_get(&restarts->series, key);
	guint successes = GPOINTER_TO_UINT(intmap_get(&restarts->successes, record->parent.id));

	if (!is_crash(record)) {
		g_free(intmap_remove(&restarts->series, key));
		if (successes)
			intmap_put(&restarts->successes, record->parent.id,
				   GUINT_TO_POINTER(MAX(successes + 1, 1)));
		return;
	}
	if (!series && restarts->series.count >= COMMAND_LIMIT)
		return;
	if (!series)
		intmap_put(&restarts->series, key, series = g_new0(struct restart_series, 1));
	successes = MAX(successes, 1);
	intmap_put(&restarts->successes, record->parent.id, GUINT_TO_POINTER(successes));
	if (!continues(series, record, successes))
		*series = (struct restart_series){ .status = record->status,
						   .count = 1,
						   .first_start_ns = record->start_ns };
	/* Workers that were started together and died together have not been restarted. */
	else if (record->start_ns >= series->last_end_ns)
		series->count++;
	series->last_end_ns = MAX(series->last_end_ns, record->exiting_ns);
	series->successes = successes;
	record->failures_in_a_row = series->count;
	record->failing_since_ns = series->first_start_ns;
}

void restarts_expire(struct restarts *restarts, uint64_t now_ns)
{
	struct restarts kept = { 0 };

	intmap_for_each(entry, &restarts->series) {
		struct restart_series *series = entry->value;
		uint64_t parent = entry->key >> 32;

		/* The next run may have started in time, and be running still. */
		if (now_ns < series->last_end_ns + 4 * RESTART_WITHIN_NS) {
			intmap_put(&kept.series, entry->key, series);
			intmap_put(&kept.successes, parent,
				   intmap_get(&restarts->successes, parent));
		} else {
			g_free(series);
		}
	}
	intmap_clear(&restarts->series, NULL);
	intmap_clear(&restarts->successes, NULL);
	*restarts = kept;
}

void restarts_clear(struct restarts *restarts)
{
	intmap_clear(&restarts->series, g_free);
	intmap_clear(&restarts->successes, NULL);
}
