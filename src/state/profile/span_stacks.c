/* SPDX-License-Identifier: MIT */
#include "state/profile/span_stacks.h"

#include "state/model/traced_thread.h"
#include "state/profile/profile_tracker.h"

#define LONGEST_KEPT 1024

GArray *span_stacks_new(void)
{
	GArray *spans = g_array_new(false, false, sizeof(struct span_stacks));

	g_array_set_clear_func(spans, span_stacks_clear);
	return spans;
}

static void add_instance(GArray *spans, const struct model *model,
			 const struct span_instance *instance)
{
	const struct thread *thread = thread_lookup_local(model, instance->thread.tid);
	uint64_t from_ns = instance->start_ns, to_ns = from_ns + instance->duration_ns;

	if (!thread || thread->identity.self.id != instance->thread.id)
		return;

	struct span_stacks stacks = {
		instance->thread.id,
		instance->start_ns,
		instance->duration_ns,
		callstack_ref(profile_cpu_stack(model, thread, from_ns, to_ns)),
		callstack_ref(profile_sleep_stack(model, thread, from_ns, to_ns)),
	};

	if (stacks.cpu || stacks.sleep)
		g_array_append_val(spans, stacks);
}

void span_stacks_find(GArray *spans, const struct model *model, const struct app_report *apps)
{
	for (uint32_t i = 0; i < apps->span_count; i++)
		for (uint32_t k = 0; k < apps->spans[i].slowest_count; k++)
			add_instance(spans, model, &apps->spans[i].slowest[k]);
}

static int longest_span_first(const void *a, const void *b)
{
	const struct span_stacks *x = a, *y = b;

	return (x->duration_ns < y->duration_ns) - (x->duration_ns > y->duration_ns);
}

void span_stacks_keep_longest(GArray *longest, const GArray *spans)
{
	if (!spans->len)
		return;
	for (guint i = 0; i < spans->len; i++) {
		struct span_stacks stacks = g_array_index(spans, struct span_stacks, i);

		callstack_ref(stacks.cpu);
		callstack_ref(stacks.sleep);
		g_array_append_val(longest, stacks);
	}
	g_array_sort(longest, longest_span_first);
	g_array_set_size(longest, MIN(longest->len, LONGEST_KEPT));
}
