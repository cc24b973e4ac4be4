/* SPDX-License-Identifier: MIT */
#include "base/process_details.h"

#include "base/label.h"

struct process_details *process_details_new(const struct process_details *old,
					    const struct process_details *values)
{
	struct process_details *details = g_atomic_rc_box_new(struct process_details);

	*details = *values;
	details->version = old ? old->version + 1 : 0;
	label_ref(details->cmdline);
	return details;
}

struct process_details *process_details_ref(struct process_details *details)
{
	return details ? g_atomic_rc_box_acquire(details) : NULL;
}

static void clear_details(void *details)
{
	label_unref(((struct process_details *)details)->cmdline);
}

void process_details_unref(struct process_details *details)
{
	if (details)
		g_atomic_rc_box_release_full(details, clear_details);
}

void process_details_take(struct process_details **place, struct process_details *details)
{
	process_details_unref(*place);
	*place = details;
}
