/* SPDX-License-Identifier: MIT */
#include "state/public/finding_log.h"

#include <glib.h>

struct logged_finding *logged_finding_new(const struct logged_finding *like)
{
	finding_hold(&like->finding);
	return g_atomic_rc_box_dup(sizeof(*like), (void *)like);
}

void logged_finding_unref(void *entry)
{
	g_atomic_rc_box_release_full(entry, finding_clear);
}

struct finding_log *finding_log_new(struct logged_finding *const *entries, uint32_t count)
{
	if (!count)
		return NULL;

	struct finding_log *log = g_atomic_rc_box_alloc(sizeof(*log) + count * sizeof(void *));

	log->count = count;
	for (uint32_t i = 0; i < count; i++)
		log->entries[i] = g_atomic_rc_box_acquire(entries[i]);
	return log;
}

struct finding_log *finding_log_ref(struct finding_log *log)
{
	return log ? g_atomic_rc_box_acquire(log) : NULL;
}

static void clear(void *pointer)
{
	struct finding_log *log = pointer;

	for (uint32_t i = 0; i < log->count; i++)
		logged_finding_unref(log->entries[i]);
}

void finding_log_unref(struct finding_log *log)
{
	if (log)
		g_atomic_rc_box_release_full(log, clear);
}

const struct logged_finding *finding_log_entry_of(const struct snapshot *interval,
						  const struct finding *finding)
{
	const struct finding_log *log = interval->finding_log;

	for (uint32_t i = 0; log && i < log->count; i++)
		if (log->entries[i]->finding.id == finding->id &&
		    log->entries[i]->last_ns == interval->end_ns)
			return log->entries[i];
	return NULL;
}
