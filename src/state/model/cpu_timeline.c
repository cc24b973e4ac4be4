/* SPDX-License-Identifier: MIT */
#include "state/model/cpu_timeline.h"

void timeline_init(struct cpu_timeline *timeline)
{
	*timeline = (struct cpu_timeline){ .slices = g_new0(struct cpu_slice, TIMELINE_SLICES),
					   .irqs = g_new0(struct irq_slice, TIMELINE_IRQS) };
}

void timeline_clear(struct cpu_timeline *timeline)
{
	g_free(timeline->slices);
	g_free(timeline->irqs);
}

void timeline_index_runs(struct cpu_timeline *timeline)
{
	uint64_t oldest = timeline_oldest(timeline->slice_count, TIMELINE_SLICES);

	for (uint64_t at = MAX(timeline->indexed_count, oldest); at < timeline->slice_count; at++) {
		struct cpu_slice *slice = timeline_slice(timeline, at);
		const struct cpu_slice *before = timeline_slice(timeline, at - 1);
		bool continues = at > oldest && slice->command && slice->command == before->command;

		slice->run = before->run + !continues;
		slice->run_length = continues ? MIN(before->run_length + 1, TIMELINE_SLICES) : 1;
	}
	timeline->indexed_count = timeline->slice_count;
}

uint64_t timeline_slice_after(const struct cpu_timeline *timeline, uint64_t time_ns)
{
	uint64_t low = timeline_oldest(timeline->slice_count, TIMELINE_SLICES),
		 high = timeline->slice_count;

	while (low < high) {
		uint64_t middle = (low + high) / 2;

		if (timeline_slice(timeline, middle)->end_ns > time_ns)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

uint64_t timeline_irq_ns_at(const struct cpu_timeline *timeline, uint64_t time_ns,
			    const struct irq **irq)
{
	/* A slice's length comes from the one before it, which must be there too. */
	uint64_t low = timeline_oldest(timeline->irq_count, TIMELINE_IRQS - 1),
		 high = timeline->irq_count;

	*irq = NULL;
	while (low < high) {
		uint64_t middle = (low + high) / 2;

		if (timeline_irq(timeline, middle)->end_ns > time_ns)
			high = middle;
		else
			low = middle + 1;
	}
	if (low == timeline->irq_count)
		return timeline->irq_ns;

	const struct irq_slice *slice = timeline_irq(timeline, low);
	uint64_t before_ns = low ? timeline_irq(timeline, low - 1)->irq_ns : 0;

	if (slice->end_ns - time_ns > slice->irq_ns - before_ns)
		return before_ns;
	*irq = slice->irq;
	return slice->irq_ns - (slice->end_ns - time_ns);
}
