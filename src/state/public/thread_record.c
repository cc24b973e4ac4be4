/* SPDX-License-Identifier: MIT */
#include "state/public/thread_record.h"

#include "base/label.h"
#include "state/public/stat_table.h"

void thread_identity_copy(struct thread_identity *copy, const struct thread_identity *from)
{
	*copy = *from;
	process_details_ref(copy->details);
	label_ref(copy->cgroup);
	label_ref(copy->affinity);
}

void thread_identity_clear(struct thread_identity *identity)
{
	process_details_unref(identity->details);
	label_unref(identity->cgroup);
	label_unref(identity->affinity);
}

struct thread_record *thread_record_pack(const struct thread_record *from)
{
	struct thread_record *record =
		g_atomic_rc_box_alloc(sizeof(*record) + thread_stats_packed_size(&from->stats));

	*record = *from;
	thread_identity_copy(&record->identity, &from->identity);
	thread_stats_pack(&record->stats, &from->stats, record + 1);
	return record;
}

struct thread_record *thread_record_ref(struct thread_record *record)
{
	return g_atomic_rc_box_acquire(record);
}

static void record_clear(void *record)
{
	thread_identity_clear(&((struct thread_record *)record)->identity);
	thread_stats_release_packed(&((struct thread_record *)record)->stats);
}

void thread_record_unref(void *record)
{
	if (record)
		g_atomic_rc_box_release_full(record, record_clear);
}

size_t thread_record_size(const struct thread_record *record)
{
	return g_atomic_rc_box_get_size((void *)record);
}
