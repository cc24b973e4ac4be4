/* SPDX-License-Identifier: MIT */
#include "state/profile/profile_tracker.h"

#include "state/model/traced_thread.h"
#include "state/profile/recent_stacks.h"

/* The probe that takes a waker's stack reads the clock a little after the one that reports it. */
#define WAKER_SLACK_NS 100000

struct profile_thread {
	uint64_t latest; /* its newest entry in `recent` */
};

struct stack_profile {
	struct tracker tracker;
	struct recent_stacks recent;
};

static struct recent_range range_of(const struct model *model, const struct thread *thread,
				    uint64_t from_ns, uint64_t to_ns)
{
	const struct stack_profile *profile = model_tracker(model, &profile_tracker);
	const struct profile_thread *own = thread ? tracker_thread_data(profile, thread) : NULL;

	return (struct recent_range){ &profile->recent, own ? own->latest : 0, from_ns,
				      MAX(from_ns, to_ns) };
}

struct callstack *profile_sleep_stack(const struct model *model, const struct thread *thread,
				      uint64_t from_ns, uint64_t to_ns)
{
	return recent_sleep_stack(range_of(model, thread, from_ns, to_ns), NULL);
}

struct callstack *profile_cpu_stack(const struct model *model, const struct thread *thread,
				    uint64_t from_ns, uint64_t to_ns)
{
	return recent_cpu_stack(range_of(model, thread, from_ns, to_ns));
}

struct callstack *profile_waker_stack(const struct model *model, const struct thread *thread,
				      const struct thread *woken, uint64_t from_ns, uint64_t to_ns)
{
	return recent_waker_stack(range_of(model, thread, from_ns, to_ns + WAKER_SLACK_NS),
				  woken ? woken->identity.self.id : 0);
}

const struct tracker_ops profile_tracker = {
	.size = sizeof(struct stack_profile),
	.thread_size = sizeof(struct profile_thread),
};
